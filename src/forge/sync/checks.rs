//! Acts on the checks and the approvals of a request that has the job's latest work.

use std::time::Duration;

use anyhow::Result;
use itertools::Itertools;

use super::publish::WAITS_FOR_REVIEW;
use super::session::{Session, fetch_base};
use crate::config::Merge;
use crate::forge::api::{Refused, Unavailable, is_transient};
use crate::job::{Cause, Commit, Job, Reason, RequestState};
use crate::policy::forge::Request;
use crate::policy::forge::ci::{self, Blame, CiCheck, CiState};
use crate::policy::lifecycle::{ForgeNews, Rules, no_attempt_left, step_for};
use crate::util::mask;
use crate::util::text::{abridge, clip, one_line, printable};
use crate::util::time::Time;

/// A request whose checks have all ended lets the others have their turns first, for this long.
const REST: Duration = Duration::from_secs(10 * 60);
/// How many red checks an agent is shown, and how much of each one's log.
const MOST_SHOWN: usize = 5;
const LAST_LINES: usize = 100;

impl Session<'_> {
    pub fn judge(&mut self, job: &mut Job, request: &Request) -> Result<()> {
        let checks_stamp = request.checks_stamp.clone().unwrap_or_default();
        let judged = (job.run_id.clone(), request.remarks_stamp.clone(), checks_stamp);
        if self.seen(job).judged == judged && !self.has_turn(job) {
            return Ok(());
        }
        let checks = self.forge.checks(&request.head)?;
        let red = checks.iter().filter(|it| it.state == CiState::Red).collect_vec();
        let same = &job.work.forge.same_change;
        let mut approved = self.seen(job).approved.clone();
        approved.retain(|commit| *commit == request.head || same.contains(commit));
        let has_ended = !checks.is_empty() && checks.iter().all(|it| it.state != CiState::Pending);
        let seen = self.seen(job);
        seen.judged = judged;
        seen.is_unsettled = !red.is_empty() || !approved.is_empty();
        let rests = has_ended && red.is_empty() && approved.is_empty();
        seen.turn = Some(Time::now().plus(if rests { REST } else { Duration::ZERO }));
        match approved.first() {
            _ if !red.is_empty() => self.handle_red(job, request, &red),
            Some(commit) => self.handle_approved(job, request, commit, &checks),
            None => self.report(job, WAITS_FOR_REVIEW.into()),
        }
    }

    fn handle_red(&mut self, job: &mut Job, request: &Request, red: &[&CiCheck]) -> Result<()> {
        let fork = job.workspace().fork().unwrap_or(&self.base.tip).clone();
        let tip = if job.is_stacked() { &fork } else { &self.base.tip };
        let on_base = self.forge.checks(tip)?;
        let on_fork = if *tip == fork { on_base.clone() } else { self.forge.checks(&fork)? };
        let mut blamed = red.iter().copied().into_group_map_by(|it| it.blame(&on_base, &on_fork));
        let Some((blame, red)) =
            blamed.keys().min().copied().and_then(|it| blamed.remove_entry(&it))
        else {
            return Ok(());
        };
        let names = red.iter().map(|it| one_line(&it.name)).join(", ");
        let why = Cause::new(
            Reason::CiRed,
            format!("CI is red on its pull request: {}", clip(&names, 300)),
        );
        let is_new = job.work.forge.red_head.as_ref() != Some(&request.head);
        let rules = Rules::new(self.config, &self.project, job);
        let standing = match (blame, no_attempt_left(job, &why, rules)) {
            (Blame::Base, _) => format!("{why}; that is red on the base too"),
            (Blame::Undecided, _) => format!("{why}; the base's own run of that has yet to end"),
            (Blame::OldBase, _) if is_new => {
                self.change(job, |job| job.work.forge.red_head = Some(request.head.clone()), None)?;
                let detail = format!("{why}; it is to be rebuilt, as the base has been repaired");
                return self.queue(job, ForgeNews::Outdated(Cause { detail, ..why }));
            }
            (Blame::OldBase, _) => {
                format!("{why}; the base has been repaired since, so update the branch")
            }
            (Blame::Work, _) if !is_new => {
                format!("{why}; its agent has seen that, and changed nothing")
            }
            (Blame::Work, Some(spent)) => spent.detail,
            (Blame::Work, None) => {
                let shown =
                    red.iter().take(MOST_SHOWN).map(|check| self.evidence(check, &request.head));
                let evidence = shown.collect::<Result<Vec<_>>>()?.join("\n\n");
                let moves_up = step_for(job, &why.reason, rules).map(String::from);
                return self.queue(job, ForgeNews::CiRed { why, evidence, moves_up });
            }
        };
        self.report(job, standing)
    }

    /// A check's name, its description and the end of its log. Only the forge's own logs are read.
    fn evidence(&self, check: &CiCheck, head: &Commit) -> Result<String> {
        let log = match check.log_key.as_ref().map(|key| self.forge.log(head, key)) {
            Some(Err(error)) if error.is::<Unavailable>() && !is_transient(&error) => {
                return Err(error);
            }
            Some(Err(error)) => format!("(its log can't be read: {error:#})"),
            Some(Ok(log)) => log_end(&log),
            None => String::new(),
        };
        let text =
            format!("== {}\n{}\n{log}", one_line(&check.name), abridge(&check.description, 4000));
        Ok(printable(&mask::secrets(text.trim_end())).into_owned())
    }

    /// `approved` is the request's head, or an earlier one that makes the same change.
    fn handle_approved(
        &mut self,
        job: &mut Job,
        request: &Request,
        approved: &Commit,
        checks: &[CiCheck],
    ) -> Result<()> {
        let earlier =
            if *approved == request.head { Vec::new() } else { self.forge.checks(approved)? };
        let waits = match () {
            () if !ci::is_green(checks, &earlier) => "waits for its checks",
            () if job.is_stacked() => "waits for the one below it",
            () if request.is_draft => "is a draft",
            () if self.project.merge == Merge::Never || request.base != self.base_branch => {
                "waits to be merged"
            }
            () if self.store.machine()?.is_paused(job) => "is merged once the pause ends",
            () => return self.merge(job, request),
        };
        self.report(job, format!("its pull request is approved, and {waits}"))
    }

    fn merge(&mut self, job: &mut Job, request: &Request) -> Result<()> {
        // This fails if a person has just cancelled or taken the job.
        self.change(job, |_| (), None)?;
        let may_catch_up =
            job.work.forge.theirs.is_none() && job.workspace().fork() != Some(&self.base.tip);
        match self.forge.merge(request.number, &request.head) {
            // Both forges use this word where a protection asks for an up-to-date branch.
            Err(error) if error.to_string().contains("behind") && may_catch_up => {
                let detail = format!(
                    "it is to be rebuilt, as it may not be merged while it is behind {}",
                    self.base.name
                );
                return self.queue(job, ForgeNews::Outdated(Cause::new(Reason::BaseBusy, detail)));
            }
            Err(error) if error.is::<Refused>() => {
                return self.report(
                    job,
                    format!(
                        "its pull request is approved, but the forge will not merge it: {error}"
                    ),
                );
            }
            asked => asked?,
        }
        let now = self.forge.requests(&[request.number])?.pop();
        self.base = fetch_base(self.repo, job)?;
        now.filter(|it| it.state == RequestState::Merged)
            .map_or(Ok(()), |merged| self.end(job, &merged))
    }
}

/// The last lines of a log, without colours or time stamps. GitHub goes on to log its clean-up, so the
/// end is taken to be its last error.
fn log_end(log: &str) -> String {
    let lines = log.trim_end().lines().collect_vec();
    let end =
        lines.iter().rposition(|line| line.contains("##[error]")).map_or(lines.len(), |at| at + 1);
    let plain = |line: &&str| {
        let stamped = line
            .split_once(' ')
            .filter(|(time, _)| time.ends_with('Z') && time.parse::<Time>().is_ok());
        let line = anstream::adapter::strip_str(stamped.map_or(line, |(_, rest)| rest)).to_string();
        clip(&line, 400).into_owned()
    };
    lines[end.saturating_sub(LAST_LINES)..end].iter().map(plain).join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_ends_at_its_last_error() {
        let log = "early\n".repeat(500)
            + "2026-01-01T00:00:00.0000000Z \x1b[31mFAIL\x1b[0m a\r\n##[error]exit 1\nclean-up\n";
        let end = log_end(&log);
        assert!(end.ends_with("early\nFAIL a\n##[error]exit 1"), "{end}");
        assert_eq!((end.lines().count(), log_end("only\n")), (LAST_LINES, "only".into()));
    }
}
