//! Lints a PRD against the disk, git and the config, as well as by its text.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Error, Result};
use itertools::Itertools;

use super::check::{self, check_lines, check_runnable};
use super::place::{Place, real_directory};
use crate::config::{self, Config, Isolation};
use crate::job::{Gate, Job};
use crate::prd::lint::Lint;
use crate::prd::{Finding, Spec, gate};
use crate::repo::{self, Checkout, Repo, project_root};
use crate::util::error::{warn, with_hint};
use crate::util::paths::is_under;
use crate::util::text::clip;

/// Directories that set-up or a build recreates in each worktree.
const REBUILT: [&str; 4] = ["node_modules", "target", ".venv", "venv"];

/// The most paths that git is asked about. A text with more is data rather than a task.
const MAX_PATHS: usize = 2000;
const MAX_PATH_LENGTH: usize = 500;

pub const UNKNOWN_AGENT: &str = "unknown-agent";

/// Every finding for a file, by line. A relative `cwd` starts from the current directory.
pub fn of_file(text: &str, config: &Config) -> Result<Vec<Finding>> {
    let mut lint = Lint::of(text);
    match real_directory(lint.spec.cwd.as_deref().unwrap_or(Path::new("."))) {
        Ok(cwd) => {
            let project = project_root(&cwd)?;
            // Leave out the gate and an unknown agent, which are reported under their own rules.
            let mut spec = Spec { gate: None, ..lint.spec.clone() };
            if let Some(name) = spec.agent.take_if(|it| config.agent_named(Some(it)).is_none()) {
                let line = lint.line_of("agent");
                lint.findings.push(Finding::error(line, UNKNOWN_AGENT, config.no_agent(&name)));
            }
            let fault = check_runnable(&spec, &project).err().filter(|_| !spec.title.is_empty());
            lint.findings.extend(fault.map(|error| finding(1, "cannot-run", &error)));
            check_gate(&mut lint, config.project(&project));
            if let Err(error) = check_branch_here(&lint.spec) {
                lint.findings.push(finding(lint.line_of("branch"), "misspelt-key", &error));
            }
            let mismatch = config.projects.mismatch(&project);
            lint.findings.extend(mismatch.map(|why| Finding::warning(1, "config-mismatch", why)));
            check_in_git(&mut lint, &cwd, config.project(&project))?;
        }
        Err(error) => {
            lint.findings.push(finding(lint.line_of("cwd"), "missing-cwd", &error));
            check_gate(&mut lint, config.project(Path::new("")));
        }
    }
    lint.findings.sort_by_key(|finding| finding.line);
    Ok(lint.findings)
}

/// Refuses a `branch` that is not the base which the task would get if it were queued from here.
pub fn check_branch_here(spec: &Spec) -> Result<()> {
    if spec.branch.is_none() {
        return Ok(());
    }
    let place = Place::find(spec.cwd.as_deref().unwrap_or(Path::new(".")), spec.base.as_deref())?;
    check::check_branch(spec, place.base.as_deref())
}

/// Prints lint findings as warnings, for a job that has already been accepted.
pub fn warn_about(job: &Job, text: &str, config: &Config) {
    let mut lint = Lint::of(text);
    let settings = config.project(job.project());
    check_gate(&mut lint, settings);
    if !job.in_place
        && let Err(error) = check_in_git(&mut lint, job.cwd(), settings)
    {
        warn(format_args!("{error:#}"));
    }
    for Finding { line, rule, message, .. } in lint.findings {
        let place = if line > 1 { format!(", line {line}") } else { String::new() };
        warn(format_args!("{}{place}: {message} [{rule}]", job.slug));
    }
}

/// An error and its hint as one finding.
pub fn finding(line: usize, rule: &'static str, error: &Error) -> Finding {
    Finding::error(line, rule, with_hint(error))
}

fn check_gate(lint: &mut Lint, settings: config::Project) {
    let (line, checked) = match lint.spec.gate {
        Some(_) => (lint.gate_line, check::check_gate(&lint.spec)),
        None => (1, check_lines("the config's gate", settings.gate)),
    };
    lint.findings.extend(checked.err().map(|error| finding(line, "bad-gate", &error)));
    if let Some(Gate::Commands(own)) = &lint.spec.gate
        && !settings.gate_always
        && !gate::includes(own, settings.gate)
        && !lint.spec.report
    {
        let message = format!(
            "its gate replaces the project's (`{}`), which it may then break; set gate_always = true under [project] to run both",
            clip(&settings.gate.join("; "), 80)
        );
        lint.findings.push(Finding::warning(lint.gate_line, "replaced-gate", message));
    }
    let is_reported = lint.findings.iter().any(|finding| finding.rule.ends_with("-gate"));
    if lint.spec.gate.is_none() && settings.gate.is_empty() && !is_reported && !lint.spec.report {
        let message = "there is no gate, so the work will wait for `sm accept`";
        lint.findings.push(Finding::warning(1, "no-gate", message));
    }
}

fn check_in_git(lint: &mut Lint, cwd: &Path, settings: config::Project) -> Result<()> {
    if settings.isolation == Isolation::None {
        return Ok(());
    }
    let git = Repo::new(cwd);
    // Outside a repository the git calls below fail, and their warnings do not apply.
    if let Some(base) = lint.spec.base.as_ref().filter(|base| matches!(git.commit(base), Ok(None)))
    {
        let message = format!("there is no branch {base} yet, and the job will wait for it");
        lint.warn_at("base", "missing-base", message);
    }
    let supplied = || settings.copy.iter().chain(settings.link.unwrap_or_default());
    let made = lint.spec.artifact_paths.iter().map(String::as_str).chain(REBUILT).map(Path::new);
    let made: HashSet<&Path> = made.collect();
    let may_be_missing = |path: &Path| {
        config::is_inside(path)
            && !path.ancestors().any(|path| made.contains(path))
            && !supplied().any(|entry| config::patterns::supplies(entry, path))
    };
    let named = lint.paths.iter().filter(|(_, path)| path.len() <= MAX_PATH_LENGTH);
    let mut paths = named.unique_by(|(_, path)| path).take(MAX_PATHS).collect_vec();
    paths.retain(|(_, path)| may_be_missing(Path::new(path.trim_start_matches("./"))));
    if paths.is_empty() {
        return Ok(());
    }
    let ignored = git.ignored_among(paths.iter().map(|(_, path)| *path))?;
    let mut ignored: HashSet<&str> = ignored.iter().map(String::as_str).collect();
    if let Some(Checkout { top, .. }) = Checkout::of(cwd)?.filter(|_| !ignored.is_empty()) {
        let subdir = cwd.strip_prefix(&top).unwrap_or(Path::new(""));
        let copied = repo::ignored_but_wanted(&git.at(&top), subdir)?;
        ignored.retain(|path| !is_under(&subdir.join(path.trim_start_matches("./")), &copied));
    }
    for (line, path) in paths.into_iter().filter(|(_, path)| ignored.remove(path)) {
        let message = format!(
            "git ignores {path}, so a worktree won't have it; add it to `copy` in the config, or give its absolute path"
        );
        lint.findings.push(Finding::warning(*line, "ignored-path", message));
    }
    Ok(())
}
