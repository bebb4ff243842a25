//! Chooses among the checks that were found, so that the gate runs each tool once.

use itertools::Itertools;

use super::expression::{SECRET, UNKNOWN};
use super::finding::{Check, Finding, Why, is_worth_naming};
use super::tools::{Home, Kind, Tool};
use super::{LeftOut, Project, Proposal, Proposed, is_among, packages, python, within};
use crate::config::toolchains::TOOLCHAINS;
use crate::prd::gate::slip;
use crate::util::text::{clip, has_any, one_line, shell_word};
use crate::verify::diff::is_named_as_a_check;

const MOST_CHECKS: usize = 30;
const MOST_LEFT_OUT: usize = 200;
/// Nobody reads a longer command before agreeing to it.
const MOST_COMMAND_BYTES: usize = 600;

struct Chosen {
    check: Check,
    line: String,
    source: String,
}

pub struct Choice<'a> {
    project: &'a Project<'a>,
    chosen: Vec<Chosen>,
    left_out: Vec<LeftOut>,
    /// The tools that CI gives a secret or a service, so that no guess may bring them back.
    needy: Vec<&'static Tool>,
}

impl<'a> Choice<'a> {
    pub fn new(project: &'a Project<'a>) -> Self {
        Choice { project, chosen: Vec::new(), left_out: Vec::new(), needy: Vec::new() }
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.chosen.iter().any(|it| has_kind(&it.check, kind))
    }

    /// Takes what one job runs. A job may run a tool in several ways, but not one that an earlier job
    /// has run. With `explains`, the checks that are not taken are noted.
    pub fn add(&mut self, source: &str, found: Vec<Finding>, explains: bool) {
        let earlier = self.chosen.len();
        for mut finding in found {
            finding.rule_out(finding.check().and_then(fault).as_ref());
            let (what, why) = match finding {
                Finding::Check(check) => match self.take(check, source, earlier) {
                    Some(passed_over) => passed_over,
                    None => continue,
                },
                Finding::Unfit { what, why, tools } => {
                    if matches!(why, Why::Secret(_) | Why::Services(_)) {
                        self.needy.extend(&tools);
                    }
                    if !is_worth_naming(&what, &why, &tools) {
                        continue;
                    }
                    (what, why.to_string())
                }
            };
            if explains {
                self.note(&what, source, why);
            }
        }
        // A build is no check, and stays only for the tests that follow it.
        let last_test = self.chosen.iter().rposition(|it| has_kind(&it.check, Kind::Tests));
        let mut places = 0..;
        self.chosen.retain(|it| {
            let at = places.next();
            at < Some(earlier)
                || at < last_test
                || it.check.tools.iter().any(|it| it.kind != Kind::Build)
        });
    }

    /// Takes what a guessed command runs, if that is of the `kind` that was wanted.
    pub fn add_guess(&mut self, file: &str, kind: Kind, mut found: Vec<Finding>) {
        let is_wanted = |finding: &Finding| match finding {
            Finding::Check(check) => {
                (has_kind(check, kind) || has_kind(check, Kind::Build) || kind == Kind::Lint)
                    && !check.tools.iter().any(|it| self.needy.contains(it))
            }
            Finding::Unfit { why, .. } => *why != Why::Unknown,
        };
        found.retain(is_wanted);
        self.add(file, found, true);
    }

    /// Returns the command and the reason, if it is passed over for another.
    fn take(&mut self, check: Check, source: &str, earlier: usize) -> Option<(String, String)> {
        let line = self.line(&check);
        let is_here = |it: &&Chosen| it.check.directory == check.directory;
        if self
            .chosen
            .iter()
            .filter(is_here)
            .any(|it| (&it.check.command, &it.check.files) == (&check.command, &check.files))
        {
            return None;
        }
        let has = |tool: &&Tool| {
            self.chosen[..earlier].iter().filter(is_here).any(|it| {
                it.check.tools.contains(tool)
                    && [Vec::new(), selection(&check)].contains(&selection(&it.check))
            })
        };
        let is_one_line = line.len() <= MOST_COMMAND_BYTES && !line.contains(['\n', '\t']);
        let why = match slip(std::slice::from_ref(&line)) {
            _ if check.tools.iter().all(|tool| tool.kind == Kind::Build && has(tool)) => {
                return None;
            }
            _ if check.tools.iter().all(has) => {
                format!(
                    "the gate already runs {}",
                    check.tools.iter().map(|it| it.name).unique().join(", ")
                )
            }
            _ if check.command.starts_with("ctest") && !self.has_built_with_cmake() => {
                "the build that it needs can't be run".into()
            }
            _ if self.chosen.len() >= MOST_CHECKS => "the gate is long enough".into(),
            None if is_one_line => {
                let source = check.source.clone().unwrap_or_else(|| source.into());
                self.chosen.push(Chosen { check, line, source });
                return None;
            }
            _ => "it is too long, or holds a character that could hide part of it".into(),
        };
        Some((check.command, why))
    }

    fn has_built_with_cmake(&self) -> bool {
        let runs =
            self.chosen.iter().map(|it| &it.check.command).filter(|it| it.starts_with("cmake"));
        // One run configures, and another builds.
        runs.map(|command| command.contains("--build")).unique().count() == 2
    }

    /// The gate's line for a check.
    fn line(&self, check: &Check) -> String {
        let Check { directory, command, .. } = check;
        let command = match check.needs {
            Some(Home::Python) => self
                .fetched_alone(check)
                .unwrap_or_else(|| python::in_environment(self.project, directory, command)),
            Some(Home::Node) => packages::with_its_programs(self.project, directory, command),
            _ => command.clone(),
        };
        let line = check.variables.iter().chain([&command]).join(" ");
        let line = match &check.files {
            Some(files) if line.split(' ').next().is_some_and(|it| it.contains('=')) => {
                format!("{files} | xargs -0 env {line}")
            }
            Some(files) => format!("{files} | xargs -0 {line}"),
            None => line,
        };
        in_directory(directory, &line)
    }

    /// The command of a Python linter that CI installs by itself, and that the project lacks.
    fn fetched_alone(&self, check: &Check) -> Option<String> {
        let [tool] = check.tools[..] else { return None };
        // Pylint imports the code, and a `.venv` may hold any tool.
        let stands_alone = tool.kind <= Kind::Lint
            && tool.name != "pylint"
            && !self.project.files.has(".venv/pyvenv.cfg");
        let rest = check.command.strip_prefix(tool.program()).filter(|_| stands_alone)?;
        let program = python::on_its_own(self.project, tool.program(), None, &[]).ok()?;
        (program != tool.program()).then(|| program + rest)
    }

    fn note(&mut self, what: &str, source: &str, why: String) {
        let what =
            clip(&one_line(what).replace(UNKNOWN, "…").replace(SECRET, "…"), 100).into_owned();
        if self.left_out.len() < MOST_LEFT_OUT && self.left_out.iter().all(|it| it.what != what) {
            self.left_out.push(LeftOut { what, source: source.into(), why });
        }
    }

    pub fn note_unreadable(&mut self, file: &str, why: String) {
        self.note(&format!("all of {file}"), file, why);
    }

    /// Notes a workflow of another repository, if it seems to run checks.
    pub fn note_foreign(&mut self, source: &str, uses: &str) {
        let name = uses.split('@').next().unwrap_or_default();
        if is_named_as_a_check(name) || name.contains("ci") {
            self.note(name, source, "it is in another repository".into());
        }
    }

    pub fn finish(mut self) -> Proposal {
        self.left_out.retain(|left| self.chosen.iter().all(|it| it.check.command != left.what));
        // Quick checks go first, unless a build shows that the order matters.
        if !self.has(Kind::Build) {
            self.chosen.sort_by_key(|it| it.check.tools.iter().map(|tool| tool.kind).max());
        }
        let inner =
            self.chosen.iter().flat_map(|it| &it.check.packages).filter(|it| !it.is_empty());
        let inner = inner
            .filter_map(|it| Some(in_directory(it, packages::install_by_lock(self.project, it)?)));
        let own = self.chosen.iter().filter_map(|it| self.missing_install(it));
        let installs = own.chain(inner).unique().collect();
        let proposed = |Chosen { check, line, source }| Proposed {
            command: line,
            source,
            runs_tests: has_kind(&check, Kind::Tests),
        };
        Proposal {
            gate: self.chosen.into_iter().map(proposed).collect(),
            installs,
            left_out: self.left_out,
        }
    }

    fn missing_install(&self, Chosen { check, .. }: &Chosen) -> Option<String> {
        let has =
            |name| within(&check.directory, name).is_some_and(|it| self.project.files.has(&it));
        let is_node = check.tools.iter().any(|tool| tool.home == Home::Node)
            || ["npm ", "pnpm ", "yarn "].iter().any(|it| check.command.starts_with(it));
        let install = match () {
            _ if is_node => packages::missing_install(self.project, &check.directory)?,
            _ if check.directory.is_empty() && has("Gemfile.lock") => return None,
            _ if check.command.contains("bundle exec") && has("Gemfile") => &bundle_install()?,
            _ => return None,
        };
        Some(in_directory(&check.directory, install))
    }
}

fn bundle_install() -> Option<String> {
    let mut all = TOOLCHAINS.iter();
    let bundler = all.find(|it| it.locks().contains("Gemfile.lock"))?;
    Some(format!("{}{}", bundler.in_room, bundler.install?))
}

fn has_kind(check: &Check, kind: Kind) -> bool {
    check.tools.iter().any(|tool| tool.kind == kind)
}

/// The words by which a check picks out some of the tests. Empty if it runs them all.
fn selection(check: &Check) -> Vec<&str> {
    let is_flag = |word| is_among("-k -run --doc --lib --test --package --tests", word);
    let is_path = |word: &str| {
        let top = word.trim_start_matches("./").trim_end_matches('/').split_once('/');
        word.contains("/test_") || top.is_some_and(|(top, _)| is_among("test tests spec", top))
    };
    let words = [""].into_iter().chain(check.command.split([' ', '='])).tuple_windows();
    let picks = words.filter(|(before, word)| is_flag(*before) || is_flag(*word) || is_path(word));
    picks.map(|(_, word)| word).filter(|_| has_kind(check, Kind::Tests)).collect()
}

fn in_directory(directory: &str, line: &str) -> String {
    if directory.is_empty() {
        line.into()
    } else {
        format!("(cd {} && {line})", shell_word(directory))
    }
}

/// Why a check can't stand alone, outside the script that it is in.
fn fault(check: &Check) -> Option<Why> {
    let unquoted = check.command.split('\'').step_by(2).join("").replace("$(go list ./...)", "");
    if unquoted.contains(SECRET) {
        return Some(Why::Secret("in its arguments".into()));
    }
    let needs_ci =
        unquoted.contains(['$', '`', '<']) || has_any(&unquoted, &["/home/runner", "{{"]);
    (needs_ci || check.command.contains("$CI_") || check.directory.contains('$'))
        .then_some(Why::Variable)
}
