//! Judges Maven, Gradle and Rake by the names of their tasks, since their build files are programs.

use super::call::{Call, speaks_of_release};
use super::finding::{Finding, Why};
use super::is_among;
use super::script::Scope;
use super::tools::{Home, Kind, Tool, tool};
use crate::util::text::has_any;

const TESTS: Tool = tool("the build's tests", Kind::Tests, Home::Toolchain);
const LINT: Tool = tool("the build's linters", Kind::Lint, Home::Toolchain);

const WITH_VALUE: &str = "-pl --projects -P --activate-profiles -f --file -s --settings -T --threads \
    -D --define -x --exclude-task -p --project-dir --tests --warning-mode --console --max-workers";
const TESTING: &str = "test verify package install check build spec default ci";
const LINTING: &str = "lint rubocop standard detekt checkstyleMain checkstyleTest spotbugsMain";
const HARMLESS: &str = "clean compile test-compile validate assemble classes javadoc jar";

pub fn judge(scope: &Scope, call: &Call) -> Option<Vec<Finding>> {
    let (program, arguments) = call.plain.split_first()?;
    if !is_among("mvn ./mvnw gradle ./gradlew rake", program) {
        return None;
    }
    let is_value = |at: usize| at > 0 && is_among(WITH_VALUE, &arguments[at - 1]);
    let is_task = |(at, word): &(usize, &String)| {
        !word.starts_with('-') && !word.contains('=') && !is_value(*at)
    };
    let mut names = Vec::from_iter(arguments.iter().enumerate().filter(is_task).map(|it| &**it.1));
    let is_rake = program == "rake";
    if is_rake && names.is_empty() {
        names.push("default");
    }
    let unfit = |why| Some(vec![Finding::unfit(&call.text(), why)]);
    if speaks_of_release(&arguments.join(" ").replace("-P", "-P "))
        || is_rake && rake_releases(scope, &names)
    {
        return unfit(Why::Release);
    }
    let mut tools = Vec::new();
    for name in names {
        // Rake names a variant `test:unit`, Gradle `:app:test`, and Maven a goal `spotless:check`.
        let part = if is_rake { name.split(':').next() } else { name.rsplit(':').next() }?;
        let is_goal = program.contains("mvn") && name.contains(':');
        let rewrites = has_any(name, &["correct", "fix", "update", "Apply", "apply"]);
        match part {
            _ if rewrites || is_rake && is_among("install build package", part) => {
                return unfit(Why::Unknown);
            }
            _ if is_among(LINTING, part)
                || part.ends_with("Check")
                || is_goal && part == "check" =>
            {
                tools.push(&LINT)
            }
            _ if is_among(TESTING, part) || part.ends_with("Test") => tools.push(&TESTS),
            _ if is_among(HARMLESS, part) || name.contains("jacoco") => {}
            _ => return unfit(Why::Unknown),
        }
    }
    Some(Vec::from_iter((!tools.is_empty()).then(|| scope.verbatim(call, tools, None))))
}

/// Whether one of the tasks, or what it is declared to depend on, is named as a release.
fn rake_releases(scope: &Scope, names: &[&str]) -> bool {
    let text =
        scope.path("Rakefile").and_then(|path| scope.project.text(&path)).unwrap_or_default();
    // A list of prerequisites may go on over several lines.
    let text = text.replace("[\n", " ").replace(",\n", " ");
    let declared =
        text.lines().filter_map(|line| line.split('#').next()?.trim().strip_prefix("task"));
    let words = |line| {
        str::split(line, |c: char| !c.is_alphanumeric() && c != '_').filter(|it| !it.is_empty())
    };
    let mut reached = names.to_vec();
    let mut next = 0;
    while let Some(&name) = reached.get(next).filter(|_| next < 100) {
        let own = declared.clone().filter(|line| words(line).next() == Some(name));
        let new = Vec::from_iter(own.flat_map(words).filter(|it| !reached.contains(it)).take(100));
        reached.extend(new);
        next += 1;
    }
    reached.iter().any(|name| speaks_of_release(name))
}
