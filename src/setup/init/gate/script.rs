//! Judges each command of a shell script: whether it is a known check, and how a room would run it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::{Captures, Regex};

use super::call::{
    Call, assignment, is_name, is_named_as_a_test_program, speaks_of_release, split,
    substitution_in, unquoted,
};
use super::expression::{SECRET, UNKNOWN};
use super::failure::{Strictness, is_only_logged};
use super::finding::{Check, Finding, Why};
use super::tools::{self, Home, Kind, OWN_TESTS, Tool, tool};
use super::{Project, is_among, packages, pre_commit, python, recipes, tasks, tox, within};
use crate::prd::gate::{Chain, chains};
use crate::util::text::{clip, has_any, shell_word};
use crate::verify::diff::is_named_as_tests;

/// How deep scripts may call each other.
const MOST_DEPTH: usize = 8;
const MOST_VALUE_BYTES: usize = 2000;

/// The variables of a whole job that change what a check finds.
const TELLING_VARIABLES: &str = "RUSTFLAGS RUSTDOCFLAGS GOFLAGS CGO_ENABLED NODE_ENV NODE_OPTIONS \
    RAILS_ENV MIX_ENV DJANGO_SETTINGS_MODULE PYTHONPATH PYTHONWARNINGS TZ";
/// What a variable's name holds if it serves CI alone, or would change which programs run.
const CI_VARIABLES: &[&str] = &[
    "COLOR", "TOKEN", "TOX", "UV_", "PIP_", "VERSION", "COVERAGE", "GITHUB", "PATH", "HOME", "LD_",
    "BASH", "PROXY", "SKIP", "UPDATE", "CACHE", "PREFIX",
];

const GOFMT: Tool = tool("gofmt", Kind::Format, Home::Toolchain);

/// The state of the shell that a script runs in.
#[derive(Clone)]
pub struct Scope<'a> {
    pub project: &'a Project<'a>,
    /// From the project's top. `None` if it is unknown, or outside.
    pub directory: Option<String>,
    /// Where `popd` and `cd -` lead back to.
    earlier_directories: Vec<Option<String>>,
    pub strictness: Strictness,
    /// Each value, and whether a check must be given it.
    variables: BTreeMap<String, (String, bool)>,
    /// How many scripts lead here.
    depth: usize,
}

impl<'a> Scope<'a> {
    pub fn new(project: &'a Project<'a>) -> Self {
        let (earlier_directories, strictness, variables) = Default::default();
        Scope {
            project,
            directory: Some(String::new()),
            earlier_directories,
            strictness,
            variables,
            depth: 0,
        }
    }

    /// `is_own` says that the variable is set for this script alone.
    pub fn set(&mut self, name: &str, value: &str, is_own: bool) {
        let is_passed = is_among(TELLING_VARIABLES, name)
            || is_own && is_name(name) && name != "CI" && !has_any(name, CI_VARIABLES);
        let value = if value.len() < MOST_VALUE_BYTES { value } else { UNKNOWN };
        self.variables.insert(name.into(), (value.into(), is_passed));
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|(value, _)| &**value)
    }

    /// `name` from the project's top.
    pub fn path(&self, name: &str) -> Option<String> {
        within(self.directory.as_ref()?, name)
    }

    /// The scope of a script that this one calls in `directory`.
    pub fn inner(&self, directory: &str) -> Scope<'a> {
        let (directory, strictness) = (self.path(directory), Strictness::default());
        Scope { directory, strictness, depth: self.depth + 1, ..self.clone() }
    }

    pub fn judge(&mut self, script: &str) -> Vec<Finding> {
        if self.depth > MOST_DEPTH {
            return vec![Finding::unfit(&clip(script, 80), Why::Unknown)];
        }
        let chains = chains(script);
        let last = chains.iter().rposition(|chain| !chain.commands.is_empty());
        let judged = chains.iter().enumerate().map(|(at, it)| self.chain(it, Some(at) == last));
        judged.concat()
    }

    fn chain(&mut self, chain: &Chain, is_last: bool) -> Vec<Finding> {
        let Chain { text, commands, gaps } = chain;
        // Gofmt never fails by itself, so each project wraps it in some test of its own.
        let gofmt = (text.contains("gofmt ") && has_any(text, &[" -l", " -d"])).then(|| {
            let flags = if text.contains(" -s") { "-s -l" } else { "-l" };
            let command = format!("! git ls-files -z '*.go' | xargs -0 gofmt {flags} | grep .");
            Finding::Check(Check { is_verbatim: false, ..self.check(command, vec![&GOFMT], None) })
        });
        let is_forgiven = has_any(text, &["|| true", "|| :", "|| exit 0"]);
        // A script that is called runs whole, whatever its logic.
        let is_entangled = !chain.is_plain() && self.depth == 0 && !is_only_logged(chain);
        let fault = is_forgiven.then_some(Why::MayFail).or(is_entangled.then_some(Why::Entangled));

        let (mut found, mut outside) = (Vec::new(), Vec::new());
        for (at, words) in commands.iter().enumerate() {
            gaps[at].matches('(').for_each(|_| outside.push(self.directory.clone()));
            let is_gofmt = gofmt.is_some() && words.iter().any(|word| word == "gofmt");
            for mut finding in if is_gofmt { Vec::new() } else { self.command(words) } {
                finding.rule_out(fault.as_ref());
                if let Finding::Check(check) = &mut finding {
                    check.is_verbatim &= !self.strictness.may_hide_failure(chain, at, is_last);
                }
                found.push(finding);
            }
            // A subshell's `cd` ends with it.
            for _ in gaps[at + 1].matches(')') {
                self.directory = outside.pop().unwrap_or_else(|| self.directory.clone());
            }
        }
        gofmt.into_iter().chain(found).collect()
    }

    /// Whether a command writes outside the project, or over one of its files.
    fn writes_where_it_must_not(&self, written: &[String], call: &Call) -> bool {
        let pairs = written.iter().zip(written.iter().skip(1).map(Some).chain([None]));
        let redirected = pairs.filter_map(|(word, next)| {
            let bare = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
            let target = bare.strip_prefix('>')?.trim_start_matches('>');
            Some(unquoted(if target.is_empty() { next? } else { target }))
        });
        let mut paths = call.plain.iter().skip(1).filter(|word| !word.starts_with('-')).cloned();
        let (overwritten, removed) = match call.plain.first().map_or("", |program| program) {
            "cp" | "ln" => (Vec::from_iter(paths.next_back()), Vec::new()),
            "tee" => (paths.collect(), Vec::new()),
            "rm" | "rimraf" | "del-cli" => (Vec::new(), paths.collect()),
            _ => Default::default(),
        };
        let is_scratch =
            |path: &String| ["&", "/dev/", "/tmp/"].iter().any(|it| path.starts_with(it));
        let overwritten = redirected.chain(overwritten).map(|path| (path, true));
        let targets = overwritten.chain(removed.into_iter().map(|path| (path, false)));
        targets.filter(|(path, _)| !is_scratch(path)).any(|(path, is_overwritten)| {
            self.path(&path)
                .is_none_or(|it| is_overwritten && self.project.files.read(&it).is_some())
        })
    }

    fn command(&mut self, written: &[String]) -> Vec<Finding> {
        if !self.project.may_go_on() {
            return vec![Finding::unfit(&written.join(" "), Why::Unknown)];
        }
        let substituted = written.iter().filter_map(|word| substitution_in(word));
        let mut found = Vec::from_iter(substituted.flat_map(|script| self.inner("").judge(script)));
        found.retain(|finding| finding.check().is_none());

        let words = self.expanded(written);
        let is_export = words.first().is_some_and(|it| is_among("export local readonly", it));
        let words = &words[usize::from(is_export)..];
        let (assignments, words) =
            words.split_at(words.iter().take_while(|it| assignment(it).is_some()).count());
        let mut own = self.clone();
        for (name, value) in assignments.iter().filter_map(|word| assignment(word)) {
            let value = if value.contains(['$', '`']) { UNKNOWN.into() } else { unquoted(value) };
            own.set(name, &value, is_export || !words.is_empty());
        }
        match words {
            _ if is_export || words.is_empty() => *self = own,
            [back] if back == "popd" => self.directory = self.earlier_directories.pop().flatten(),
            [cd, to] if cd == "cd" && to == "-" => {
                self.directory = self.earlier_directories.pop().flatten();
            }
            [cd, to] if cd == "cd" || cd == "pushd" => {
                let to = self.path(&unquoted(to));
                self.earlier_directories.push(std::mem::replace(&mut self.directory, to));
            }
            [set, options @ ..] if set == "set" => self.strictness.set(options),
            [source, file] if is_among("source .", source) && file.contains("/activate") => {}
            _ => {
                let call = split(words);
                found.extend(own.call(&call));
                // In a step of CI's, only the check itself is taken.
                if self.depth > 0 && self.writes_where_it_must_not(written, &call) {
                    found.push(Finding::unfit(&written.join(" "), Why::Rewrites));
                }
            }
        }
        found
    }

    /// The words with the variables that are known put in, and without their redirections.
    fn expanded(&self, words: &[String]) -> Vec<String> {
        static VARIABLE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\$\{(\w+)\}|\$(\w+)").expect("it is valid"));
        let value = |found: &Captures| {
            let known = found.get(1).or(found.get(2)).and_then(|name| self.variable(name.as_str()));
            let is_inert = |value: &&str| {
                *value == SECRET || !value.contains(|c| "'\"\\;&|<>()`#\n".contains(c))
            };
            known.filter(is_inert).unwrap_or(&found[0]).to_owned()
        };
        let mut done = Vec::new();
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let bare = word.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
            if bare.starts_with('>') {
                if bare.ends_with('>') {
                    words.next();
                }
            } else if word.contains('\'') || matches!(&**word, "\"$@\"" | "$@") {
                done.extend(word.contains('\'').then(|| word.clone()));
            } else if word.contains(['"', '(', '\\']) || assignment(word).is_some() {
                done.push(VARIABLE.replace_all(word, value).into_owned());
            } else {
                done.extend(VARIABLE.replace_all(word, value).split_whitespace().map(String::from));
            }
        }
        done
    }

    fn call(&self, call: &Call) -> Vec<Finding> {
        let unfit = |why| vec![Finding::unfit(&call.text(), why)];
        if tools::is_install(&call.plain) {
            return unfit(Why::Installs);
        }
        if tools::is_idle(&call.plain) {
            let only_asks = matches!(&call.plain[..], [.., last] if last == "--version");
            return if only_asks { Vec::new() } else { unfit(Why::Unknown) };
        }
        let known = (tools::find(&call.plain).map(|tool| self.run_of(tool, call)))
            .or_else(|| tasks::judge(self, call))
            .or_else(|| tox::judge(self, call))
            .or_else(|| pre_commit::judge(call))
            .or_else(|| packages::judge(self, call))
            .or_else(|| recipes::judge(self, call));
        match known {
            Some(found) => found,
            None if tools::is_harmless(&call.plain) || call.plain.is_empty() => Vec::new(),
            None if speaks_of_release(&call.text()) => unfit(Why::Release),
            None if self.runs_own_tests(call) => {
                let needs = call.plain[0].starts_with("python").then_some(Home::Python);
                vec![self.verbatim(call, vec![&OWN_TESTS], needs)]
            }
            None if self.directory.is_none() => unfit(Why::Variable),
            None => unfit(Why::Unknown),
        }
    }

    fn runs_own_tests(&self, call: &Call) -> bool {
        let is_interpreted =
            is_among("python python3 node ruby tsx ts-node perl php", &call.plain[0]);
        let mut arguments = call.plain[1..].iter().filter(|word| !word.starts_with('-'));
        let file = if is_interpreted { arguments.next() } else { call.words.first() };
        let is_there =
            |file: &String| self.path(file).is_some_and(|it| self.project.files.has(&it));
        // A makefile runs the test programs that it has just built.
        let is_built = |file: &String| self.depth > 0 && file.starts_with("./");
        let has_test_name = file.is_some_and(|it| {
            is_named_as_a_test_program(it) || it == "manage.py" && is_named_as_tests(&call.text())
        });
        is_interpreted && call.plain.iter().any(|word| word == "--test")
            || file.is_some_and(|it| is_there(it) || is_built(it)) && has_test_name
    }

    /// A run of a known tool, in the form that rewrites nothing.
    fn run_of(&self, tool: &'static Tool, call: &Call) -> Vec<Finding> {
        let (name, arguments) = call.words.split_at(tool.name.split(' ').count());
        let mut checking = tool.checking_form(arguments);
        let has = |flags: &str| {
            checking.iter().any(|it| is_among(flags, it.split('=').next().unwrap_or(it)))
        };
        let is_foreign =
            tool.program() == "cargo" && (has("--target") || call.text().contains(" -Z"));
        let has_parent = checking.iter().any(|word| word.starts_with(".."));
        if tool.name == "ruff check" && python::ruff_fixes(self) && !has("--no-fix --diff") {
            checking.insert(0, "--no-fix".into());
        }
        let words = &[name, &checking].concat();
        let mut found = self.verbatim(
            &Call { runner: call.runner, words, plain: Vec::new() },
            vec![tool],
            Some(tool.home),
        );
        if let Finding::Check(check) = &mut found {
            check.is_verbatim = checking == arguments;
        }
        let program = tool.name.trim_end_matches(" run").replace(' ', "-");
        let is_missing = tool.home == Home::Extra && !self.project.files.has_program(&program);
        found.rule_out(is_missing.then_some(Why::Missing(program)).as_ref());
        // A build may have any target, and CTest can send its results to a dashboard.
        let ships = (tool.kind == Kind::Build || tool.name == "ctest")
            && has_any(
                &call.text(),
                &[
                    "deploy",
                    "publish",
                    "upload",
                    "target install",
                    "Submit",
                    "Experimental",
                    "Nightly",
                ],
            );
        found.rule_out(ships.then_some(&Why::Release));
        // `cmake ..` needs a directory that an earlier command has made.
        found.rule_out((tool.name == "cmake" && has_parent).then_some(&Why::Entangled));
        found.rule_out(is_foreign.then_some(Why::OtherToolchain).as_ref());
        vec![found]
    }

    /// `call` as a check that runs `tools`, whose programs come from `home`.
    pub fn verbatim(&self, call: &Call, tools: Vec<&'static Tool>, home: Option<Home>) -> Finding {
        let finds_it = call
            .runner
            .iter()
            .any(|it| is_among("uv uvx pipx poetry pdm pipenv npx bunx pnpm yarn npm", it))
            || call.words[0].contains("bin/");
        let needs = home.filter(|home| matches!(home, Home::Python | Home::Node) && !finds_it);
        let runner = python::portable_runner(self, call);
        let command = runner.iter().flatten().chain(call.words).join(" ");
        let mut found = Finding::Check(self.check(command, tools, needs));
        found.rule_out(runner.err().as_ref());
        found
    }

    pub fn check(&self, command: String, tools: Vec<&'static Tool>, needs: Option<Home>) -> Check {
        let passed = self.variables.iter().filter(|(_, (value, is_passed))| {
            *is_passed && !value.is_empty() && !value.contains('$')
        });
        Check {
            directory: self.directory.clone().unwrap_or_else(|| UNKNOWN.into()),
            variables: passed
                .map(|(name, (value, _))| format!("{name}={}", shell_word(value)))
                .collect(),
            files: None,
            command,
            tools,
            needs,
            packages: Vec::new(),
            is_verbatim: true,
            source: None,
        }
    }

    /// The findings for `call`, which runs a script in which `inside` was found. It is a check itself
    /// if all of that script is fit. Otherwise, the script's checks stand in for it.
    pub fn wrapper(&self, call: &Call, inside: Vec<Finding>) -> Vec<Finding> {
        let checks = || inside.iter().filter_map(Finding::check);
        let unfit = inside.iter().filter_map(|finding| match finding {
            Finding::Unfit { what, why, .. } => Some((what, why)),
            Finding::Check(_) => None,
        });
        let reached = unfit.min_by_key(|(_, why)| !why.is_release()).map(|(what, why)| match why {
            Why::Reaches(..) => why.clone(),
            _ => Why::Reaches(clip(what, 60).into(), why.clone().into()),
        });
        // The script may pass its own arguments on to a tool.
        let asks_to_write = call.plain.iter().any(|it| it.starts_with("--fix") || it == "--write");
        let is_rewritten = asks_to_write || checks().any(|check| !check.is_verbatim);
        let tools = Vec::from_iter(checks().flat_map(|check| check.tools.clone()));
        // What a release script checks on its way is no part of the project's gate.
        let is_release = speaks_of_release(&call.plain.join(" "));
        if is_release && tools.is_empty() {
            return vec![Finding::unfit(&call.text(), Why::Release)];
        }
        if reached.is_none() && !is_rewritten {
            let needs = checks().find_map(|check| check.needs.filter(|home| *home == Home::Python));
            let mut whole = (!tools.is_empty()).then(|| self.verbatim(call, tools, needs));
            if let Some(Finding::Check(whole)) = &mut whole {
                let by_node =
                    checks().filter(|it| it.needs == Some(Home::Node)).map(|it| &it.directory);
                whole.packages =
                    by_node.chain(checks().flat_map(|it| &it.packages)).unique().cloned().collect();
            }
            return Vec::from_iter(whole);
        }
        let why = reached.unwrap_or(Why::Rewrites);
        let stand_ins = checks()
            .filter(|_| !is_release)
            .map(|check| Check { is_verbatim: false, ..check.clone() });
        let whole = Finding::Unfit { what: call.text(), why, tools };
        [whole].into_iter().chain(stand_ins.map(Finding::Check)).collect()
    }
}
