//! The description of a job's pull request.

use anyhow::Result;
use itertools::Itertools;

use crate::job::{CheckResult, Commit, CriterionResult, Job};
use crate::policy::forge::markdown::{line, quoted};
use crate::prd::Spec;
use crate::repo::Repo;
use crate::report::checks;
use crate::util::text;

/// These keep a body well within GitHub's 65,536 characters.
const LONGEST_GOAL: usize = 6000;
const LONGEST_SECTION: usize = 8000;

/// The folders in which GitHub, Gitea or Forgejo look for a template.
const TEMPLATE_FOLDERS: [&str; 5] = [".forgejo/", ".gitea/", ".github/", "", "docs/"];
const TEMPLATE_NAMES: [&str; 3] =
    ["pull_request_template.md", "PULL_REQUEST_TEMPLATE.md", "PULL_REQUEST_TEMPLATE"];

/// The numbers that a description refers to.
pub struct Links {
    /// The requests whose work this one is built on.
    pub below: Vec<u64>,
    pub issue: Option<u64>,
    /// The request of the job that this fix plan is for.
    pub replaces: Option<u64>,
    pub reverts: Option<u64>,
}

pub fn of(job: &Job, task: &Spec, Links { below, issue, replaces, reverts }: &Links) -> String {
    let goal = task.goal.as_deref().filter(|_| reverts.is_none()).unwrap_or(job.title());
    // `Fixes` links to the issue, and a quoted link would lead nowhere.
    let goal = goal
        .split("\n\n")
        .filter(|part| issue.is_none() || Some(*part) != job.issue_link())
        .join("\n\n");
    let summary = job.work.forge.summary.as_ref().or(job.summary.as_ref());
    let notes = list(job.notes.iter().map(|note| ("", note.clone())));
    let evidence = checks::in_order(job).into_iter().map(|it| {
        let is_fine = it.result == CheckResult::Passed || checks::is_settled(job, it);
        (if is_fine { "✓ " } else { "⚠ " }, checks::finding(job, it))
    });
    let gate = match job.gate_commands() {
        [] => ("⚠ ", "no gate ran".to_owned()),
        commands => ("", format!("the gate is: {}", commands.join("; "))),
    };
    let sections = [
        ("Goal", quoted(&goal, LONGEST_GOAL)),
        ("Summary", quoted(summary.map_or("", String::as_str), LONGEST_SECTION)),
        ("Notes", notes),
        ("Criteria", criteria(job, task)),
        ("Evidence", list(evidence.chain([gate]))),
    ];
    let sections = sections.into_iter().filter(|(_, text)| !text.is_empty());
    let below = below.iter().map(|number| format!("#{number}")).join(", ");
    let ending = [
        (!below.is_empty())
            .then(|| format!("This builds on {below}, which should be merged first.")),
        reverts.map(|number| format!("This reverts #{number}.")),
        replaces.map(|number| format!("This replaces #{number}.")),
        issue.map(|number| format!("Fixes #{number}")),
        Some(format!(
            "An agent wrote this, as the job {}. It acts on a member's review, and on a comment that starts with `/sm`.",
            line(job.slug.as_str(), 200)
        )),
    ];
    sections
        .map(|(name, text)| format!("### {name}\n\n{text}"))
        .chain(ending.into_iter().flatten())
        .join("\n\n")
}

/// Each criterion with the reviewer's words. Only one that a reviewer has found to be met is ticked.
fn criteria(job: &Job, task: &Spec) -> String {
    let reviewed = job.criteria.iter().map(|it| {
        let mark = if it.result == CriterionResult::Met { "[x] " } else { "[ ] " };
        let text = if it.is_goal { "The goal is reached" } else { &it.text };
        (mark, [text, &it.detail].iter().filter(|it| !it.is_empty()).join(" — "))
    });
    let unreviewed = task.acceptance_criteria.iter().skip(job.criteria.len());
    list(
        reviewed
            .chain(unreviewed.map(|text| ("[ ] ", format!("{text} — no reviewer checked this")))),
    )
}

/// A list whose items share one section's length. Each is our own mark, and text that is not ours.
fn list<'a>(items: impl Iterator<Item = (&'a str, String)>) -> String {
    let items = items.collect_vec();
    let longest = (LONGEST_SECTION / items.len().max(1)).max(40);
    items.iter().map(|(mark, text)| format!("- {mark}{}", line(text, longest))).join("\n")
}

/// The project's template as its base has it, or nothing.
pub fn template(repo: &Repo, base: &Commit) -> Result<String> {
    for (folder, name) in TEMPLATE_FOLDERS.iter().cartesian_product(TEMPLATE_NAMES) {
        // A folder of this name holds several, among which the forge chooses none by itself.
        if repo.object_id(&format!("{base}:{folder}{name}/"))?.is_none()
            && let Some(bytes) = repo.file_at(base, &format!("{folder}{name}"))?
            && let Ok(template) = text::decode(&bytes)
        {
            return Ok(
                text::clip(&template.replace("\r\n", "\n"), 2 * LONGEST_SECTION).into_owned()
            );
        }
    }
    Ok(String::new())
}
