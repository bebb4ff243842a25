//! Follows a command into the scripts of `package.json` that it runs, and knows how a room gets a
//! package's programs.

use itertools::Itertools;
use regex_lite::Regex;
use serde_json::Value;

use super::call::Call;
use super::finding::{Finding, Why};
use super::script::Scope;
use super::yaml::{entries, text, texts};
use super::{Project, is_among, tools, within};
use crate::config::toolchains::{NODE_MODULES, TOOLCHAINS};

const MOST_MEMBERS: usize = 100;
/// The flags that choose a directory, and those that choose some members of a workspace.
const DIRECTORY_FLAGS: &str = "--prefix -C --dir --cwd";
const MEMBER_FLAGS: &str = "--filter -F --workspace";

pub fn judge(scope: &Scope, call: &Call) -> Option<Vec<Finding>> {
    let (program, arguments) = call.plain.split_first()?;
    let inside = match &**program {
        "npm" | "pnpm" | "yarn" | "bun" => of_manager(scope, program, arguments)?,
        "node" if arguments.first()? == "--run" => {
            scripts(&scope.inner(""), arguments.get(1)?, &[])?
        }
        "run-s" | "run-p" | "npm-run-all" | "npm-run-all2" => {
            let names = arguments.iter().filter(|word| !word.starts_with('-'));
            names
                .map(|name| scripts(&scope.inner(""), name, &[]))
                .collect::<Option<Vec<_>>>()?
                .concat()
        }
        "turbo" => of_turbo(scope, arguments)?,
        _ => return None,
    };
    Some(scope.wrapper(call, inside))
}

fn of_manager(scope: &Scope, program: &str, arguments: &[String]) -> Option<Vec<Finding>> {
    let (mut directory, mut is_recursive, mut name, mut rest) = ("", false, None, Vec::new());
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let (flag, value) =
            word.split_once('=').map_or((word, None), |(flag, it)| (flag, Some(it)));
        match word {
            "--" => rest.extend(words.by_ref()),
            _ if name.is_some() && program != "npm" => rest.push(word),
            _ if is_among(DIRECTORY_FLAGS, flag) => directory = value.or_else(|| words.next())?,
            _ if is_among(MEMBER_FLAGS, flag) || flag == "-w" && program == "npm" => {
                is_recursive = value.or_else(|| words.next()).is_some();
            }
            "-r" | "--recursive" | "--workspaces" | "-ws" => is_recursive = true,
            _ if word.starts_with('-') || name.is_none() && is_among("run run-script", word) => {}
            _ if name.is_some() => rest.push(word),
            "t" => name = Some("test"),
            _ => name = Some(word),
        }
    }
    let (scope, name) = (scope.inner(directory), name?);
    // The manager's own command of this name would run, and not the script.
    if is_among("publish deploy pack version", name) {
        return None;
    }
    if is_recursive {
        return Some(in_members(&scope, name, &rest));
    }
    scripts(&scope, name, &rest).or_else(|| {
        let words = Vec::from_iter([name].into_iter().chain(rest).map(String::from));
        let is_program = program != "npm" && (tools::find(&words).is_some() || name == "turbo");
        is_program.then(|| scope.clone().judge(&words.join(" ")))
    })
}

/// Turbo runs each task in every member, after the tasks that it depends on.
fn of_turbo(scope: &Scope, arguments: &[String]) -> Option<Vec<Finding>> {
    let settings = scope.project.data(&scope.path("turbo.json")?);
    let tasks = settings.get("tasks").or(settings.get("pipeline"))?;
    let named =
        arguments.iter().take_while(|word| !word.starts_with('-')).filter(|it| *it != "run");
    let mut names = Vec::from_iter(named.map(String::as_str));
    let mut next = 0;
    while let Some(&name) = names.get(next) {
        let own = entries(tasks).filter(|(key, _)| key.rsplit('#').next() == Some(name));
        for needed in own.flat_map(|(_, task)| texts(&task["dependsOn"])) {
            let needed = needed.rsplit(['#', '^']).next()?;
            if !names.contains(&needed) && scope.project.may_go_on() {
                names.push(needed);
            }
        }
        next += 1;
    }
    Some(names.iter().flat_map(|name| in_members(&scope.inner(""), name, &[])).collect())
}

/// What the script `name` runs in each member of the workspace.
fn in_members(scope: &Scope, name: &str, arguments: &[&str]) -> Vec<Finding> {
    let read = |name| scope.path(name).map(|path| scope.project.data(&path)).unwrap_or_default();
    let (package, pnpm) = (read("package.json"), read("pnpm-workspace.yaml"));
    let lists = [&package["workspaces"], &package["workspaces"]["packages"], &pnpm["packages"]];
    let members = lists.into_iter().flat_map(texts).flat_map(|glob| directories(scope, "", glob));
    let members = Vec::from_iter(members.unique().take(MOST_MEMBERS + 1));
    if members.len() > MOST_MEMBERS || !scope.project.may_go_on() {
        return vec![Finding::unfit(name, Why::Unknown)];
    }
    members.iter().flat_map(|it| scripts(&scope.inner(it), name, arguments)).flatten().collect()
}

/// The packages that `glob` matches below `parent`, which is empty or ends with a `/`.
fn directories(scope: &Scope, parent: &str, glob: &str) -> Vec<String> {
    let has = |name: &str| scope.path(name).is_some_and(|path| scope.project.files.has(&path));
    if glob.is_empty() {
        return Vec::from_iter(has(&format!("{parent}package.json")).then(|| parent.to_owned()));
    }
    let (first, rest) = glob.split_once('/').unwrap_or((glob, ""));
    let Some(pattern) = glob::Pattern::new(first).ok().filter(|_| first.contains('*')) else {
        return directories(scope, &format!("{parent}{first}/"), rest);
    };
    let names = scope.path(parent).map(|it| scope.project.files.list(&it)).unwrap_or_default();
    let is_wanted = |name: &&String| {
        // Each file of a large tree must not cost a step.
        let may_lead_on = !name.contains('.') || has(&format!("{parent}{name}/package.json"));
        pattern.matches(name) && *name != NODE_MODULES && may_lead_on
    };
    let is_deep = first == "**";
    let below = names.iter().filter(is_wanted).take_while(|_| scope.project.may_go_on());
    let below = below.flat_map(|name| {
        directories(scope, &format!("{parent}{name}/"), if is_deep { glob } else { rest })
    });
    below.chain(if is_deep { directories(scope, parent, rest) } else { Vec::new() }).collect()
}

/// What the scripts that `pattern` names run, with their `pre` and `post` scripts. `None` if there is
/// no such script.
fn scripts(scope: &Scope, pattern: &str, arguments: &[&str]) -> Option<Vec<Finding>> {
    let package = scope.project.data(&scope.path("package.json")?);
    let all = &package["scripts"];
    let regex = pattern.strip_prefix('/').and_then(|it| Regex::new(it.strip_suffix('/')?).ok());
    let glob = glob::Pattern::new(&pattern.replace("**", "*")).ok();
    let is_named = |name: &&String| match &regex {
        Some(regex) => regex.is_match(name),
        None => glob.as_ref().is_some_and(|glob| glob.matches(name)),
    };
    let run = |name: &String| {
        let own = format!("{} {}", text(&all[name]), arguments.join(" "));
        let [pre, post] = ["pre", "post"].map(|when| text(&all[format!("{when}{name}")]));
        [pre, &own, post].map(|script| scope.clone().judge(script)).concat()
    };
    let names = Vec::from_iter(entries(all).map(|(name, _)| name).filter(is_named));
    (!names.is_empty()).then(|| names.into_iter().flat_map(run).collect())
}

/// The package manager of the package in `directory`.
pub fn manager(project: &Project, directory: &str) -> &'static str {
    let install = install_by_lock(project, directory).or_else(|| install_by_lock(project, ""));
    install.and_then(|it| it.split(' ').next()).unwrap_or("npm")
}

pub fn install_by_lock(project: &Project, directory: &str) -> Option<&'static str> {
    let has = |lock| within(directory, lock).is_some_and(|path| project.files.has(&path));
    let mut managers = TOOLCHAINS.iter().filter(|it| it.installs_into == Some(NODE_MODULES));
    managers.find(|it| it.locks().any(has))?.install
}

/// `command`, run with the programs of the package in `directory`.
pub fn with_its_programs(project: &Project, directory: &str, command: &str) -> String {
    let runner = match manager(project, directory) {
        "pnpm" => "pnpm exec",
        "yarn" => "yarn run",
        "bun" => "bun run",
        _ => "npx --no-install",
    };
    format!("{runner} {command}")
}

/// The install that the package in `directory` needs. A room runs only that of the top's lock file.
pub fn missing_install(project: &Project, directory: &str) -> Option<&'static str> {
    if let Some(install) = install_by_lock(project, directory) {
        return Some(install).filter(|_| !directory.is_empty());
    }
    let package = project.data(&within(directory, "package.json")?);
    let has_some = |key: &str| package[key].as_object().is_some_and(|it| !it.is_empty());
    let needs_one = has_some("dependencies") || has_some("devDependencies");
    (needs_one && install_by_lock(project, "").is_none()).then_some("npm install --no-package-lock")
}

pub fn has_script(project: &Project, name: &str) -> bool {
    matches!(project.data("package.json")["scripts"][name], Value::String(_))
}
