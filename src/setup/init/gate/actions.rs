//! Reads the workflows of GitHub, Gitea and Forgejo Actions.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};

use super::call::speaks_of_release;
use super::choice::Choice;
use super::expression::{SECRET, expand, holds};
use super::finding::{Finding, Why};
use super::script::Scope;
use super::tools::OWN_TESTS;
use super::yaml::{entries, list, text, texts};
use super::{Project, is_among, matrix, within};
use crate::util::text::{has_any, one_line};

const HOMES: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
const MOST_WORKFLOWS: usize = 100;
/// How deep workflows and actions may call each other.
const MOST_DEPTH: usize = 3;
/// The names of the workflow or job that holds a project's ordinary checks.
const USUAL_NAMES: &str = "ci test tests main build check checks lint unit";
/// What a variable's name holds if its secret is for CI's own services, and not for the checks.
const CI_SERVICES: &[&str] =
    &["CODECOV", "COVERALLS", "CC_TEST", "TURBO", "NX_", "DEVELOCITY", "GRADLE_"];

pub fn read(project: &Project, choice: &mut Choice) {
    let paths = HOMES.iter().flat_map(|home| {
        let names = project.files.list(home).into_iter();
        let names = names.filter(|name| name.ends_with(".yml") || name.ends_with(".yaml"));
        names.sorted_by_key(|name| rank(name)).map(move |name| format!("{home}/{name}"))
    });
    for path in paths.take(MOST_WORKFLOWS) {
        match project.yaml(&path) {
            Some(Ok(workflow)) => {
                let events = events(&workflow["on"]);
                Workflow { project, path: &path, file: &workflow, events: &events, depth: 0 }
                    .read(&json!({}), choice);
            }
            Some(Err(why)) => choice.note_unreadable(&path, why),
            None => {}
        }
    }
}

/// Of two runs of one tool the first is proposed, so the usual names come first, and then short ones.
fn rank(name: &str) -> (bool, usize) {
    let stem = name.split('.').next().unwrap_or_default().to_lowercase();
    if is_among(USUAL_NAMES, &stem) { (false, 0) } else { (true, stem.split(['-', '_']).count()) }
}

/// The `github` context of each event for new code that starts a workflow.
fn events(on: &Value) -> Vec<Value> {
    let has = |event: &str| !on[event].is_null() || texts(on).contains(&event);
    let filters = |name: &str| entries(&on["push"]).any(|(key, _)| key.starts_with(name));
    let mut events = Vec::new();
    if has("pull_request") {
        events.push(json!({"event_name": "pull_request", "ref": "refs/pull/1/merge"}));
    }
    if has("push") && (filters("branches") || !filters("tags")) {
        let branches = ["main", "master"].map(|name| format!("refs/heads/{name}"));
        events.extend(branches.map(|name| json!({"event_name": "push", "ref": name})));
    }
    for event in &mut events {
        event["workspace"] = ".".into();
        event["ref_type"] = "branch".into();
    }
    events
}

#[derive(Clone, Copy)]
struct Workflow<'a> {
    project: &'a Project<'a>,
    path: &'a str,
    file: &'a Value,
    events: &'a [Value],
    depth: usize,
}

impl Workflow<'_> {
    fn read(&self, inputs: &Value, choice: &mut Choice) {
        for (name, job) in entries(&self.file["jobs"]).sorted_by_key(|(name, _)| rank(name)) {
            let source = format!("{}, job {name}", self.path);
            let rows = matrix::rows(&job["strategy"]["matrix"]).into_iter();
            let contexts = rows.take_while(|_| self.project.may_go_on()).map(|row| {
                let mut context =
                    json!({"matrix": row, "inputs": inputs, "runner": {"os": "Linux"}});
                context["github"] = self.events.first().cloned().unwrap_or_default();
                context["checkout"] = checkout_path(job).into();
                add_variables(&mut context, &self.file["env"]);
                add_variables(&mut context, &job["env"]);
                (self.fault_of_job(name, job, &context), context)
            });
            let contexts = contexts.sorted_by_key(|(fault, _)| fault.is_some());
            for (row, (fault, context)) in contexts.enumerate() {
                if row > 0 && fault.is_some() {
                    break;
                }
                if job["uses"].is_string() && fault.is_none() {
                    self.read_called(job, &context, choice);
                }
                let directories =
                    [job, self.file].map(|it| &it["defaults"]["run"]["working-directory"]);
                let directory = directories.into_iter().find_map(Value::as_str).unwrap_or_default();
                let mut found = self.steps(&job["steps"], directory, &context);
                for finding in &mut found {
                    // A job that has an environment deploys, so a script's name is too little to go by.
                    let is_guessed =
                        finding.check().is_some_and(|it| it.tools.contains(&&OWN_TESTS));
                    let may_deploy = is_guessed && !job["environment"].is_null();
                    finding.rule_out(fault.as_ref().or(may_deploy.then_some(&Why::Release)));
                }
                // A later combination counts only for the checks that it adds.
                choice.add(&source, found, row == 0);
            }
        }
    }

    /// Reads the project's own workflow that `job` calls.
    fn read_called(&self, job: &Value, context: &Value, choice: &mut Choice) {
        let Some(path) = self.own_path(&job["uses"]) else {
            return choice.note_foreign(self.path, text(&job["uses"]));
        };
        let file = &self.project.data(&path);
        let inputs = inputs(&file["on"]["workflow_call"]["inputs"], job, context);
        Workflow { path: &path, file, depth: self.depth + 1, ..*self }.read(&inputs, choice);
    }

    fn own_path(&self, uses: &Value) -> Option<String> {
        within("", text(uses).strip_prefix("./")?).filter(|_| self.depth < MOST_DEPTH)
    }

    fn fault_of_job(&self, name: &str, job: &Value, context: &Value) -> Option<Why> {
        let machine = expand(&texts(&job["runs-on"]).join(" "), context).to_lowercase();
        let is_of_another = |step: &Value| {
            let named = step["with"]["repository"].as_str();
            text(&step["uses"]).contains("/checkout@")
                && named.is_some_and(|it| !it.contains("github."))
        };
        // A job named `build-and-publish` may hold a project's only tests.
        let is_release = speaks_of_release(name) && !has_any(name, &["test", "build", "check"]);
        match () {
            _ if self.events.is_empty() => Some(Why::NotOnPush),
            _ if is_release => Some(Why::Release),
            _ if list(&job["steps"]).iter().any(is_of_another) => Some(Why::OtherRepository),
            _ if has_any(&machine, &["windows", "macos"]) => Some(Why::OtherSystem),
            _ => self.fault_of_step(job, context),
        }
        .or_else(|| {
            let services = entries(&job["services"]).map(|(name, _)| name).join(", ");
            (!services.is_empty()).then_some(Why::Services(services))
        })
    }

    /// Why a step or a job does not hold back new code.
    fn fault_of_step(&self, step: &Value, context: &Value) -> Option<Why> {
        let is_skipped = |event: &Value| {
            let mut context = context.clone();
            context["github"] = event.clone();
            holds(&step["if"], &context) == Some(false)
        };
        if step["if"].is_string() && self.events.iter().all(is_skipped) {
            return Some(Why::Condition);
        }
        (holds(&step["continue-on-error"], context) == Some(true)).then_some(Why::MayFail)
    }

    fn steps(&self, steps: &Value, directory: &str, context: &Value) -> Vec<Finding> {
        let mut found = Vec::new();
        for step in list(steps).iter().take_while(|_| self.project.may_go_on()) {
            let mut context = context.clone();
            add_variables(&mut context, &step["env"]);
            let is_missed = |(name, value): &(&String, &Value)| {
                text(value).contains(SECRET) && !has_any(name, CI_SERVICES)
            };
            let secret = entries(&context["env"]).find(is_missed);
            let secret = secret.map(|(name, _)| Why::Secret(name.clone()));
            let fault = self.fault_of_step(step, &context).or(secret);
            let mut own = self.step(step, directory, &context);
            own.iter_mut().for_each(|finding| finding.rule_out(fault.as_ref()));
            found.append(&mut own);
        }
        found
    }

    fn step(&self, step: &Value, directory: &str, context: &Value) -> Vec<Finding> {
        if let Some(path) = self.own_path(&step["uses"]) {
            let files = ["action.yml", "action.yaml"].map(|name| within(&path, name));
            let mut files = files.into_iter().flatten().map(|path| self.project.data(&path));
            let action = files.find(Value::is_object).unwrap_or_default();
            let mut inner = context.clone();
            inner["inputs"] = inputs(&action["inputs"], step, context);
            let called = Workflow { depth: self.depth + 1, ..*self };
            return called.steps(&action["runs"]["steps"], "", &inner);
        }
        let is_shell =
            step["shell"].as_str().is_none_or(|it| it.starts_with("bash") || it.starts_with("sh"));
        let (script, directory) = match step["run"].as_str() {
            Some(script) if is_shell => {
                (script.into(), step["working-directory"].as_str().unwrap_or(directory))
            }
            Some(_) => return Vec::new(),
            None => (command_of_action(step), text(&step["with"]["working-directory"])),
        };
        let mut scope = Scope::new(self.project);
        let directory = within("", &expand(directory, context));
        let inside = |it: String| {
            Some(Path::new(&it).strip_prefix(text(&context["checkout"])).ok()?.to_str()?.into())
        };
        scope.directory = directory.and_then(inside);
        for (name, value) in entries(&context["env"]) {
            scope.set(name, text(value), !step["env"][name].is_null());
        }
        scope.judge(&expand(&script, context))
    }
}

/// Where in its workspace a job checks the project out.
fn checkout_path(job: &Value) -> String {
    let checkout =
        list(&job["steps"]).iter().find(|step| text(&step["uses"]).contains("/checkout@"));
    checkout.and_then(|step| within("", text(&step["with"]["path"]))).unwrap_or_default()
}

fn add_variables(context: &mut Value, variables: &Value) {
    for (name, value) in entries(variables).take(100) {
        context["env"][name] = expand(text(value), context).into();
    }
}

/// The `inputs` context for what `caller` calls: its `with`, over the `declared` defaults.
fn inputs(declared: &Value, caller: &Value, context: &Value) -> Value {
    let defaults = entries(declared).map(|(name, input)| (name, &input["default"]));
    let all = defaults.chain(entries(&caller["with"]));
    Value::from_iter(all.map(|(name, value)| (name, expand(text(value), context))))
}

/// The command that a well-known action runs. Empty for any other.
fn command_of_action(step: &Value) -> String {
    let name = text(&step["uses"]).split('@').next().unwrap_or_default().to_lowercase();
    let with = |key: &str, default: &'static str| step["with"][key].as_str().unwrap_or(default);
    let words = match name.trim_start_matches("https://github.com/") {
        "pre-commit/action" | "j178/prek-action" => ["pre-commit run", with("extra_args", ""), ""],
        "astral-sh/ruff-action" | "chartboost/ruff-action" => {
            ["uvx ruff", with("args", "check"), with("src", ".")]
        }
        "psf/black" => ["uvx black", with("options", "--check"), with("src", ".")],
        "jakebailey/pyright-action" => ["pyright", with("extra-args", ""), ""],
        "golangci/golangci-lint-action" => ["golangci-lint run", with("args", ""), ""],
        "dominikh/staticcheck-action" => ["staticcheck ./...", "", ""],
        "crate-ci/typos" => ["typos", with("files", ""), ""],
        "actions-rs/cargo" => ["cargo", with("command", ""), with("args", "")],
        "actions-rs/clippy-check" => ["cargo clippy", with("args", ""), ""],
        "actions-rust-lang/rustfmt" => ["cargo fmt --all --check", "", ""],
        "gradle/gradle-build-action" => ["./gradlew", with("arguments", ""), ""],
        _ => return String::new(),
    };
    one_line(&words.join(" "))
}
