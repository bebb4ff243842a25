//! Judges each command of a shell script: whether it is a known check, and how a room would run it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use itertools::Itertools;
use regex_lite::{Captures, Regex};

use super::expression::{SECRET, UNKNOWN};
use super::tools::{self, Home, Kind, OWN_TESTS, Tool, tool};
use super::{Project, is_among, packages, pre_commit, python, recipes, tasks, tox, within};
use crate::prd::gate::{Chain, chains};
use crate::util::text::{clip, has_any, shell_word};
use crate::verify::diff::{is_named_as_a_check, is_named_as_tests};

/// How deep scripts may call each other.
const MOST_DEPTH: usize = 8;
const MOST_VALUE_BYTES: usize = 2000;

/// The variables of a whole job that change what a check finds.
const TELLING_VARIABLES: &str = "RUSTFLAGS RUSTDOCFLAGS GOFLAGS CGO_ENABLED NODE_ENV NODE_OPTIONS \
    RAILS_ENV MIX_ENV DJANGO_SETTINGS_MODULE PYTHONPATH PYTHONWARNINGS TZ";
/// What a variable's name holds if it serves CI alone, or would change which programs run.
const CI_VARIABLES: &[&str] = &[
    "COLOR", "TOKEN", "TOX", "UV_", "PIP_", "VERSION", "COVERAGE", "GITHUB", "PATH", "HOME", "LD_",
    "BASH", "PROXY", "SKIP", "UPDATE", "CACHE",
];

/// The commands that run the rest of their line, each with those of its flags that take a value. A
/// `+` joins the words of a name.
const RUNNERS: &[(&str, &str)] = &[
    (
        "uv+run",
        "--group --only-group --no-group --extra --with --with-requirements --python -p --directory --project --package --resolution",
    ),
    ("uv+tool+run uvx", "--with --from --python -p"),
    ("pipx+run", "--spec --python"),
    ("poetry+run pdm+run pipenv+run bundle+exec pnpm+exec yarn+exec npm+exec", ""),
    ("npx bunx", "-p --package"),
    (
        "nyc c8",
        "-r --reporter -x --exclude -n --include --lines --branches --functions --statements -o",
    ),
    ("coverage+run", "--source --include --omit --rcfile --data-file --context"),
    ("cross-env env xvfb-run exec shx xargs", "-n -P -I"),
];

const GOFMT: Tool = tool("gofmt", Kind::Format, Home::Toolchain);

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Why {
    #[error("it runs on no push to a branch, and no pull request")]
    NotOnPush,
    #[error("its `if` keeps it from an ordinary run")]
    Condition,
    #[error("its failure is ignored")]
    MayFail,
    #[error("it runs on Windows or macOS")]
    OtherSystem,
    #[error("its job checks out another repository")]
    OtherRepository,
    #[error("it needs services that CI starts: {0}")]
    Services(String),
    #[error("it needs the secret {0}")]
    Secret(String),
    #[error("it releases, publishes, deploys or uploads")]
    Release,
    #[error("it installs packages")]
    Installs,
    #[error("as it is written, it rewrites files or can't run in a room")]
    Rewrites,
    #[error("it needs a value or a path that only CI has")]
    Variable,
    #[error("it is part of a longer shell construct")]
    Entangled,
    #[error("it needs another toolchain or target")]
    OtherToolchain,
    #[error("{0} is not installed")]
    Missing(String),
    #[error("only pre-commit can run it, which clones it from the network")]
    NeedsPreCommit,
    #[error("pre-commit clones from the network, so its hooks are judged one by one")]
    RunsHooks,
    #[error("it is no known check")]
    Unknown,
    #[error("it runs `{0}`, and {1}")]
    Reaches(String, Box<Why>),
}

#[derive(Clone, Debug)]
pub struct Check {
    /// From the project's top.
    pub directory: String,
    /// Each as `NAME=value`.
    pub variables: Vec<String>,
    /// A pipeline that lists the files to pass to the command.
    pub files: Option<String>,
    pub command: String,
    pub tools: Vec<&'static Tool>,
    /// Where the command must be run from, if it does not see to that itself.
    pub needs: Option<Home>,
    /// Whether it is the command as it was written.
    pub is_verbatim: bool,
    /// Where it came from, if that can be said more exactly than by its file.
    pub source: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Finding {
    Check(Check),
    /// A command that can't be in a gate. `tools` are the checks that it would have run.
    Unfit {
        what: String,
        why: Why,
        tools: Vec<&'static Tool>,
    },
}

impl Finding {
    pub fn unfit(what: &str, why: Why) -> Finding {
        Finding::Unfit { what: what.into(), why, tools: Vec::new() }
    }

    /// Makes a check unfit, if there is a reason.
    pub fn rule_out(&mut self, why: Option<&Why>) {
        if let (Finding::Check(check), Some(why)) = (&*self, why) {
            *self = Finding::Unfit {
                what: check.command.clone(),
                why: why.clone(),
                tools: check.tools.clone(),
            };
        }
    }

    pub fn check(&self) -> Option<&Check> {
        if let Finding::Check(check) = self { Some(check) } else { None }
    }
}

/// One simple command, split where its runners end.
pub struct Call<'a> {
    /// Such as `uv run --frozen`.
    pub runner: &'a [String],
    /// The program and its arguments, as they were written.
    pub words: &'a [String],
    /// The same without quotes, and without the program's path or version.
    pub plain: Vec<String>,
}

impl Call<'_> {
    pub fn text(&self) -> String {
        self.runner.iter().chain(self.words).join(" ")
    }
}

/// The state of the shell that a script runs in.
#[derive(Clone)]
pub struct Scope<'a> {
    pub project: &'a Project<'a>,
    /// From the project's top. `None` if it is unknown, or outside.
    pub directory: Option<String>,
    /// Each value, and whether a check must be given it.
    variables: BTreeMap<String, (String, bool)>,
    /// How many scripts lead here.
    depth: usize,
}

impl<'a> Scope<'a> {
    pub fn new(project: &'a Project<'a>) -> Self {
        Scope { project, directory: Some(String::new()), variables: BTreeMap::new(), depth: 0 }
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
        Scope { directory: self.path(directory), depth: self.depth + 1, ..self.clone() }
    }

    pub fn judge(&mut self, script: &str) -> Vec<Finding> {
        if self.depth > MOST_DEPTH {
            return vec![Finding::unfit(&clip(script, 80), Why::Unknown)];
        }
        let mut found = Vec::new();
        for Chain { text, commands, is_plain } in chains(script) {
            // Gofmt never fails by itself, so each project wraps it in some test of its own.
            if text.contains("gofmt ") && has_any(&text, &[" -l", " -d"]) {
                let flags = if text.contains(" -s") { "-s -l" } else { "-l" };
                let command = format!("! git ls-files -z '*.go' | xargs -0 gofmt {flags} | grep .");
                let check = self.check(command, vec![&GOFMT], None);
                found.push(Finding::Check(Check { is_verbatim: false, ..check }));
                continue;
            }
            let mut own = Vec::from_iter(commands.iter().flat_map(|words| self.command(words)));
            let is_forgiven = has_any(&text, &["|| true", "|| :", "|| exit 0"]);
            // A script that is called runs whole, whatever its logic.
            let is_entangled = !is_plain && self.depth == 0 && !is_only_logged(&text, &commands);
            let fault =
                is_forgiven.then_some(Why::MayFail).or(is_entangled.then_some(Why::Entangled));
            own.iter_mut().for_each(|finding| finding.rule_out(fault.as_ref()));
            found.append(&mut own);
        }
        found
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
            [cd, to] if cd == "cd" || cd == "pushd" => self.directory = self.path(&unquoted(to)),
            [source, file] if is_among("source .", source) && file.contains("/activate") => {}
            _ => found.extend(own.call(&split(words))),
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
            it.contains("test") || it == "manage.py" && is_named_as_tests(&call.text())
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
        if reached.is_none() && !is_rewritten {
            let needs = checks().find_map(|check| check.needs.filter(|home| *home == Home::Python));
            return Vec::from_iter((!tools.is_empty()).then(|| self.verbatim(call, tools, needs)));
        }
        let why = reached.unwrap_or(Why::Rewrites);
        // What a release script checks on its way is no part of the project's gate.
        let is_kept = !speaks_of_release(&call.plain.join(" "));
        let stand_ins =
            checks().filter(|_| is_kept).map(|check| Check { is_verbatim: false, ..check.clone() });
        let whole = Finding::Unfit { what: call.text(), why, tools };
        [whole].into_iter().chain(stand_ins.map(Finding::Check)).collect()
    }
}

impl Why {
    pub fn is_release(&self) -> bool {
        matches!(self, Why::Release) || matches!(self, Why::Reaches(_, why) if why.is_release())
    }
}

/// Whether a command is one check whose output is also copied to a file.
fn is_only_logged(text: &str, commands: &[Vec<String>]) -> bool {
    matches!(commands, [first, tee] if tee[0] == "tee" && text.starts_with(&first[0]))
}

/// Splits a command where its runners end.
fn split(all: &[String]) -> Call<'_> {
    let mut start = 0;
    while let Some(length) =
        runner_length(&all[start..]).filter(|length| start + length < all.len())
    {
        start += length;
    }
    let (runner, words) = all.split_at(start);
    let mut plain = Vec::from_iter(words.iter().map(|word| unquoted(word)));
    if let Some(program) = plain.first_mut() {
        let bare = program.rsplit_once("bin/").map_or(&**program, |(_, name)| name);
        *program = bare.split(['@', '=']).next().unwrap_or_default().replace("py.test", "pytest");
    }
    Call { runner, words, plain }
}

/// How many of `words` are a runner with its flags, if they start with one.
fn runner_length(words: &[String]) -> Option<usize> {
    let first = words.first()?;
    if first.rsplit('/').next()?.starts_with("python") {
        let is_option = |word: &&String| word.starts_with('-') || is_among("dev error utf8", word);
        let options = words[1..].iter().take_while(is_option);
        return options.into_iter().position(|word| is_among("-m -Im", word)).map(|at| at + 2);
    }
    let names =
        RUNNERS.iter().flat_map(|(names, flags)| names.split(' ').map(move |it| (it, *flags)));
    let is_first =
        |(name, _): &(&str, _)| words.iter().take(name.split('+').count()).join("+") == *name;
    let (name, with_value) = names.into_iter().find(is_first)?;
    let mut length = name.split('+').count();
    while let Some(word) =
        words.get(length).filter(|it| it.starts_with('-') || assignment(it).is_some())
    {
        length += if is_among(with_value, word) { 2 } else { 1 };
    }
    words.get(length).is_some_and(|next| next != "report").then_some(length)
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| !c.is_ascii_digit())
        && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn assignment(word: &str) -> Option<(&str, &str)> {
    word.split_once('=').filter(|(name, _)| is_name(name))
}

fn unquoted(word: &str) -> String {
    word.replace(['\'', '"'], "")
}

/// The script between the first opening of a command substitution in `word`, and its last end.
fn substitution_in(word: &str) -> Option<&str> {
    let between = |open, close| Some(word.split_once(open)?.1.rsplit_once(close)?.0);
    let found = between("$(", ")").or_else(|| between("<(", ")")).or_else(|| between("`", "`"));
    found.filter(|script| !script.starts_with('('))
}

pub fn speaks_of_release(text: &str) -> bool {
    let words = "release publish deploy upload push twine goreleaser codecov coveralls rsync scp";
    let text = text.to_lowercase().replace("--release", "");
    let is_it = |part: &str| words.split(' ').any(|word| part.starts_with(word));
    text.split(|c: char| !c.is_alphanumeric()).any(is_it)
}

/// Whether a person would miss this command from their gate.
pub fn is_worth_naming(what: &str, why: &Why, tools: &[&Tool]) -> bool {
    match why {
        _ if !tools.is_empty() => tools.iter().any(|tool| tool.kind != Kind::Build),
        Why::Installs => false,
        Why::NeedsPreCommit | Why::Missing(_) => true,
        _ => !has_any(what, &["sed -", "gh pr "]) && is_named_as_a_check(what),
    }
}
