//! The part of `sm-setup init` that settles the project's gate: it shows the proposal, offers a trial,
//! and edits the config's text.

use std::path::Path;

use anyhow::Result;
use itertools::Itertools;
use toml_edit::{Array, DocumentMut};

use super::Options;
use super::checkout::CheckoutFiles;
use super::gate::{self, Proposal};
use super::trial::{self, Trial};
use crate::config::{Config, Isolation, SandboxMode};
use crate::repo::Checkout;
use crate::repo::provision::installs;
use crate::report::terminal::{Screen, Style};
use crate::sandbox::entry;
use crate::setup::change::{confirm, tell};
use crate::setup::config_file::set_for_project;
use crate::util::error::{refusal, set_failed};

/// The most reasons for leaving out that are shown, and the most commands for each.
const MOST_REASONS: usize = 15;
const MOST_ALIKE: usize = 8;

#[derive(Default)]
pub struct Settled {
    pub details: Vec<String>,
    /// The trial of the very gate that the config now has.
    pub trial: Option<Trial>,
}

/// Sets this project's gate in `document` where that is wanted.
pub fn settle(
    config: &Config,
    checkout: &Checkout,
    options: &Options,
    asks: bool,
    document: &mut DocumentMut,
) -> Result<Settled> {
    let Checkout { top, project } = checkout;
    let (settings, given) = (config.project(project), &options.gate);
    let untried = |detail: String| match options.tries {
        true => {
            Err(refusal(format!("there is nothing to try: {detail}"), "give a gate with --gate"))
        }
        false => Ok(Settled { details: vec![detail], trial: None }),
    };
    let is_kept = !settings.gate.is_empty() && (given.is_empty() || given == settings.gate);
    let is_proposed = !is_kept && given.is_empty();
    let (mut gate, mut setup) = (if is_kept { settings.gate } else { given }.to_vec(), Vec::new());
    if is_proposed {
        // A proposal would go in the user's config, and so override the team's `.sm.toml` once that
        // is trusted.
        if let Some(why) = config.projects.untrusted(project) {
            return untried(format!("no gate: {why}"));
        }
        let mut proposal = gate::propose(&CheckoutFiles { top });
        if settings.setup.is_none() && !proposal.installs.is_empty() {
            setup = installs::commands(&settings, top, Path::new(""));
            setup.append(&mut proposal.installs);
        }
        tell(|screen| show(screen, &proposal, &setup));
        gate = proposal.gate.into_iter().map(|it| it.command).collect();
    }
    if gate.is_empty() {
        return untried("no gate: work waits for review until `sm init --gate COMMAND`".into());
    }
    let with_gate = |gate: &[String]| -> Result<DocumentMut> {
        let mut edited = document.clone();
        for (key, lines) in [("gate", gate), ("setup", &setup)] {
            if !is_kept && !lines.is_empty() {
                set_for_project(&mut edited, project, key, one_a_line(lines))?;
            }
        }
        Ok(edited)
    };

    let is_offered = asks && !is_kept && !options.tries;
    let question = question(&Config::parse(&document.to_string())?, config, project);
    let tries = options.tries
        || question.filter(|_| is_offered).map_or(Ok(false), |it| confirm(it, true))?;
    let mut trial = tries
        .then(|| Trial::run(&with_gate(&gate)?.to_string(), top, project, &gate))
        .transpose()?;
    // A gate lets work land unreviewed, so a proposed one needs the user's consent.
    let is_saved = !is_proposed || asks || options.yes;
    if let Some(tried) = &trial {
        let kept =
            if asks && !is_kept { without_unwanted(&gate, &tried.red)? } else { gate.clone() };
        if options.tries && kept == gate && !(tried.is_complete && tried.red.is_empty()) {
            set_failed();
        }
        if kept != gate || !is_saved {
            tried.forget()?;
            (gate, trial) = (kept, None);
        }
    }

    let quoted = |lines: &[String]| format!("`{}`", lines.join("`, `"));
    let details = if gate.is_empty() {
        vec!["no gate: work waits for review until `sm init --gate COMMAND`".into()]
    } else if is_saved {
        *document = with_gate(&gate)?;
        let setup = (!setup.is_empty()).then(|| format!("its set-up: {}", quoted(&setup)));
        [format!("the gate of {}: {}", project.display(), quoted(&gate))]
            .into_iter()
            .chain(setup)
            .collect()
    } else {
        vec![format!("no gate: `sm init --yes` sets {}", quoted(&gate))]
    };
    Ok(Settled { details, trial })
}

/// The offer of a trial, unless jobs could not run anyway. `edited` has the answers given so far.
fn question(edited: &Config, config: &Config, project: &Path) -> Option<&'static str> {
    let settings = config.project(project);
    let mode = if edited.sandbox() == Some(SandboxMode::Auto) {
        SandboxMode::Auto
    } else {
        settings.sandbox
    };
    let is_sealed = mode != SandboxMode::Off && entry::check().is_ok();
    match () {
        // Such a gate would run among the person's own files.
        _ if settings.isolation == Isolation::None || !project.join(".git").exists() => None,
        _ if is_sealed => Some("Try the gate once now, in a sealed room?"),
        _ if mode == SandboxMode::On => None,
        _ => Some("Try the gate once now, in a room with no sandbox?"),
    }
}

/// Asks about each part of `gate` that was `red`.
fn without_unwanted(gate: &[String], red: &[usize]) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    for (at, part) in trial::parts(gate).into_iter().enumerate() {
        let question = format!("No work lands while `{}` is red. Leave it out?", part.join("; "));
        if !red.contains(&at) || !confirm(&question, false)? {
            kept.extend_from_slice(part);
        }
    }
    Ok(kept)
}

/// A long list gets a line for each item, so that one is easy to remove.
fn one_a_line(lines: &[String]) -> Array {
    let mut array = Array::from_iter(lines);
    if array.to_string().len() > 80 {
        array.iter_mut().for_each(|item| item.decor_mut().set_prefix("\n    "));
        array.set_trailing_comma(true);
        array.set_trailing("\n");
    }
    array
}

fn show(screen: &mut Screen, proposal: &Proposal, setup: &[String]) {
    if !proposal.gate.is_empty() {
        screen.line(0, [Style::Bold.on("The proposed gate")]);
        for alike in proposal.gate.chunk_by(|a, b| a.source == b.source) {
            alike.iter().for_each(|it| screen.line(2, [Style::Cyan.on(&it.command)]));
            screen.paragraph(6, Style::Dim, &format!("from {}", alike[0].source), 2);
        }
        if !proposal.gate.iter().any(|it| it.runs_tests) {
            screen.paragraph(
                2,
                Style::Yellow,
                "It runs no tests. To give your own gate, use --gate.",
                2,
            );
        }
        screen.blank();
    }
    if !setup.is_empty() {
        screen.line(0, [Style::Bold.on("The set-up that it needs")]);
        setup.iter().for_each(|line| screen.line(2, [Style::Cyan.on(line)]));
        screen.blank();
    }
    if proposal.left_out.is_empty() {
        return;
    }
    screen.line(0, [Style::Bold.on("Left out")]);
    let reasons = Vec::from_iter(proposal.left_out.iter().map(|it| &it.why).unique());
    for why in reasons.iter().take(MOST_REASONS) {
        let alike = Vec::from_iter(proposal.left_out.iter().filter(|it| it.why == **why));
        let more =
            alike.len().checked_sub(MOST_ALIKE + 1).map(|more| format!("and {} more", more + 1));
        let names = alike.iter().take(MOST_ALIKE).map(|it| &it.what).chain(&more).join(" · ");
        let sources = alike.iter().map(|it| &it.source).unique().take(3).join("; ");
        screen.paragraph(2, Style::Plain, &names, 6);
        screen.paragraph(6, Style::Dim, &format!("{why} ({sources})"), 4);
    }
    if let Some(more @ 1..) = reasons.len().checked_sub(MOST_REASONS) {
        screen.line(2, [Style::Dim.on(&format!("and others, for {more} more reasons"))]);
    }
    screen.blank();
}
