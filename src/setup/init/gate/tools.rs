//! The commands that are known: checks and builds, and those that change nothing that matters.

use super::is_among;
use Home::*;
use Kind::*;

/// In the order in which a gate runs them: the quick ones first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Format,
    Lint,
    Types,
    Build,
    Tests,
}

/// Where a tool's program comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    /// The project's Python environment.
    Python,
    /// The project's `node_modules`.
    Node,
    /// What anyone who works on the project has.
    Toolchain,
    /// A program that CI installs, and that this machine may lack.
    Extra,
}

#[derive(Debug, PartialEq)]
pub struct Tool {
    /// The words that its command starts with.
    pub name: &'static str,
    pub kind: Kind,
    pub home: Home,
    /// The flags with which it rewrites files.
    writes: &'static str,
    /// If there are any, it rewrites files unless it has one of these.
    checks: &'static str,
}

pub const fn tool(name: &'static str, kind: Kind, home: Home) -> Tool {
    Tool { name, kind, home, writes: "", checks: "" }
}

const fn fixer(name: &'static str, home: Home, writes: &'static str) -> Tool {
    Tool { writes, ..tool(name, Lint, home) }
}

const fn formatter(name: &'static str, home: Home, checks: &'static str) -> Tool {
    Tool { checks, writes: "--write -w --in-place -i", ..tool(name, Format, home) }
}

const fn with_snapshots(name: &'static str, home: Home) -> Tool {
    Tool { writes: "-u --update --updateSnapshot --update-snapshots", ..tool(name, Tests, home) }
}

/// A program of the project's own that is named as its tests are, such as `node test/run.js`.
pub const OWN_TESTS: Tool = tool("the project's test program", Tests, Toolchain);

/// The first row that fits a command counts.
const TOOLS: &[Tool] = &[
    Tool { writes: "--snapshot-update", ..tool("pytest", Tests, Python) },
    tool("unittest", Tests, Python),
    tool("mypy", Types, Python),
    tool("pyright", Types, Python),
    tool("basedpyright", Types, Python),
    tool("ty check", Types, Python),
    tool("pyrefly check", Types, Python),
    formatter("ruff format", Python, "--check --diff"),
    fixer(
        "ruff check",
        Python,
        "--fix --fix-only --unsafe-fixes --show-fixes --exit-non-zero-on-fix --add-noqa",
    ),
    formatter("black", Python, "--check"),
    formatter("isort", Python, "--check-only --check -c"),
    tool("flake8", Lint, Python),
    tool("pyflakes", Lint, Python),
    tool("pycodestyle", Lint, Python),
    tool("pydocstyle", Lint, Python),
    tool("pylint", Lint, Python),
    tool("bandit", Lint, Python),
    tool("yamllint", Lint, Python),
    fixer("codespell", Python, "-w --write-changes"),
    with_snapshots("jest", Node),
    with_snapshots("vitest", Node),
    with_snapshots("ava", Node),
    with_snapshots("bun test", Toolchain),
    with_snapshots("react-scripts test", Node),
    tool("mocha", Tests, Node),
    tool("jasmine", Tests, Node),
    tool("tap", Tests, Node),
    tool("tape", Tests, Node),
    tool("uvu", Tests, Node),
    tool("borp", Tests, Node),
    tool("qunit", Tests, Node),
    tool("tsc", Types, Node),
    tool("tsgo", Types, Node),
    tool("vue-tsc", Types, Node),
    tool("svelte-check", Types, Node),
    tool("tsd", Types, Node),
    tool("tstyche", Types, Node),
    tool("flow check", Types, Node),
    fixer("eslint", Node, "--fix"),
    fixer("oxlint", Node, "--fix"),
    fixer("xo", Node, "--fix"),
    fixer("standard", Node, "--fix"),
    fixer("stylelint", Node, "--fix"),
    fixer("next lint", Node, "--fix"),
    fixer("markdownlint", Node, "--fix -f"),
    fixer("markdownlint-cli2", Node, "--fix"),
    fixer("knip", Node, "--fix"),
    fixer("biome", Node, "--write --fix --apply --apply-unsafe --unsafe"),
    formatter("prettier", Node, "--check -c --list-different -l"),
    formatter("oxfmt", Node, "--check"),
    tool("rollup", Build, Node),
    tool("tsup", Build, Node),
    tool("tsdown", Build, Node),
    tool("esbuild", Build, Node),
    tool("unbuild", Build, Node),
    tool("babel", Build, Node),
    tool("webpack", Build, Node),
    tool("vite build", Build, Node),
    tool("deno test", Tests, Toolchain),
    fixer("deno lint", Toolchain, "--fix"),
    tool("deno check", Types, Toolchain),
    formatter("deno fmt", Toolchain, "--check"),
    tool("cargo test", Tests, Toolchain),
    tool("cargo nextest run", Tests, Extra),
    tool("cargo check", Types, Toolchain),
    fixer("cargo clippy", Toolchain, "--fix --allow-dirty --allow-staged"),
    formatter("cargo fmt", Toolchain, "--check"),
    Tool { checks: "--check", ..tool("rustfmt", Format, Toolchain) },
    Tool { writes: "-update -u --update -golden", ..tool("go test", Tests, Toolchain) },
    tool("gotestsum", Tests, Extra),
    tool("go vet", Lint, Toolchain),
    fixer("golangci-lint run", Extra, "--fix"),
    tool("staticcheck", Lint, Extra),
    tool("rspec", Tests, Toolchain),
    tool("rails test", Tests, Toolchain),
    fixer(
        "rubocop",
        Toolchain,
        "-a -A -x --autocorrect --autocorrect-all --auto-correct --fix-layout --auto-gen-config --regenerate-todo",
    ),
    fixer("standardrb", Toolchain, "--fix --fix-unsafely"),
    tool("phpunit", Tests, Toolchain),
    tool("pest", Tests, Toolchain),
    tool("phpstan", Types, Toolchain),
    tool("phpcs", Lint, Toolchain),
    tool("mix test", Tests, Toolchain),
    tool("mix credo", Lint, Toolchain),
    formatter("mix format", Toolchain, "--check-formatted"),
    tool("dotnet test", Tests, Toolchain),
    formatter("dotnet format", Toolchain, "--verify-no-changes"),
    tool("swift test", Tests, Toolchain),
    tool("zig build test", Tests, Toolchain),
    tool("ctest", Tests, Toolchain),
    tool("cmake", Build, Toolchain),
    tool("bats", Tests, Extra),
    tool("shellcheck", Lint, Extra),
    fixer("typos", Extra, "-w --write-changes"),
];

/// Commands that a script may run beside its checks.
const HARMLESS: &str = ": [ [[ awk basename cat cc clang cp cut diff dirname echo exit false find \
    g++ gcc grep head ln ls mkdir mktemp printf pwd read return rimraf rm set shift sort tail tee \
    test touch tr true uniq unset wc which command coverage del-cli trap uname \
    cmp date expr jq nproc readlink realpath sed seq sleep \
    cargo+build cargo+doc go+build go+list go+env go+version go+mod+download go+mod+verify \
    go+tool+cover git+diff git+status git+ls-files git+rev-parse git+describe nyc+report c8+report \
    twine+check";

/// Commands that install what a room's set-up, or the machine, must already have.
const INSTALLS: &str = "apt apt-get apk dnf yum brew choco sudo pip pip3 npm+ci npm+install npm+i \
    pnpm+install pnpm+i pnpm+add yarn+install yarn+add bun+install uv+sync uv+pip uv+tool+install \
    poetry+install pdm+install bundle+install gem+install go+install go+get cargo+install rustup \
    pipx+install";

/// With one of these, a tool checks nothing, or never ends.
const IDLE_FLAGS: &str = "--version --help --watch --watchAll --ui --no-run --collect-only --exit-zero \
    --init --install --list --print-config -DskipTests -Dmaven.test.skip";

fn starts_with<'a>(words: &[String], name: impl IntoIterator<Item = &'a str>) -> bool {
    name.into_iter().enumerate().all(|(at, part)| words.get(at).is_some_and(|word| word == part))
}

/// Whether a command is in a list, in which `+` joins the words of one entry.
fn is_listed(list: &str, words: &[String]) -> bool {
    list.split_whitespace().any(|entry| starts_with(words, entry.split('+')))
}

pub fn is_harmless(words: &[String]) -> bool {
    let runs_another = words.iter().any(|it| it.starts_with("-exec") || it.contains("system("))
        || is_listed("command trap", words) && !is_listed("command+-v", words);
    let is_in_place = |it: &String| it.starts_with('-') && it.contains('i');
    let edits = is_listed("sed", words) && words.iter().any(is_in_place);
    is_listed(HARMLESS, words) && !runs_another && !edits
}

pub fn is_install(words: &[String]) -> bool {
    is_listed(INSTALLS, words)
}

pub fn is_idle(words: &[String]) -> bool {
    let is_flag = |word: &String| is_among(IDLE_FLAGS, word.trim_end_matches("=true"));
    words.iter().any(is_flag) || is_listed("vitest+watch vitest+bench vitest+dev", words)
}

pub fn find(words: &[String]) -> Option<&'static Tool> {
    TOOLS.iter().find(|tool| starts_with(words, tool.name.split(' ')))
}

impl Tool {
    /// The tool's `arguments`, changed so that it rewrites no file.
    pub fn checking_form(&self, arguments: &[String]) -> Vec<String> {
        let is_in =
            |list: &str, word: &str| is_among(list, word.split('=').next().unwrap_or_default());
        // A formatter's short flags may be joined, as in `-lw`.
        let joins_one = |word: &str| {
            let letters = word.strip_prefix('-').filter(|it| it.len() <= 3 && !it.starts_with('-'));
            let mut flags = letters.into_iter().flat_map(str::chars).map(|it| format!("-{it}"));
            self.kind == Format && flags.any(|flag| is_among(self.writes, &flag))
        };
        let writes = |word: &&String| is_in(self.writes, word) || joins_one(word);
        let mut kept = Vec::from_iter(arguments.iter().filter(|it| !writes(it)).cloned());
        if !kept.iter().any(|word| is_in(self.checks, word)) {
            kept.splice(..0, self.checks.split_whitespace().next().map(String::from));
        }
        kept
    }

    pub fn program(&self) -> &'static str {
        self.name.split(' ').next().unwrap_or_default()
    }
}
