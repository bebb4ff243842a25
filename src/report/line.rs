//! Reports on the landing line: a job's position in it, long waits, and flaky gates.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;

use super::conflicts;
use super::phrases::{count, roughly};
use super::trouble::Trouble;
use crate::config::Config;
use crate::job::{CheckResult, Hold, Job, Reason, Slug, Stage, Status};
use crate::policy::advice::remedy::{self, Context, Remedy};
use crate::policy::merge_queue::State;
use crate::repo::confine;
use crate::store::Store;
use crate::util::time::Time;

/// A wait in line of this length is reported. So is a shorter one, if jobs waited longer than their
/// agents ran.
const LONG: Duration = Duration::from_secs(10 * 60);
const NEGLIGIBLE: Duration = Duration::from_secs(5);

/// How many jobs a gate must flake on before it is reported.
const OFTEN: usize = 2;

/// Where a job stands in the line for its base.
#[derive(Serialize)]
pub struct LinePosition {
    /// The position, where 1 is the next job to land.
    pub place: usize,
    of: usize,
    /// The job whose candidate commit this job's candidate is built on.
    #[serde(skip_serializing_if = "Option::is_none")]
    on: Option<Slug>,
}

pub fn position(store: &Store, job: &Job) -> Option<LinePosition> {
    if !job.stage().is_landing() {
        return None;
    }
    let mut places = store.line(job.project()).places;
    places.retain(|place| Some(&place.base) == job.base.as_ref());
    let own = places.iter().position(|place| place.slug == job.slug)?;
    let ahead = places[..own].iter().rfind(|place| place.state != State::Out);
    let on = ahead.filter(|_| places[own].state != State::Unbuilt).map(|place| place.slug.clone());
    Some(LinePosition { place: own + 1, of: places.len(), on })
}

impl LinePosition {
    pub fn sentence(&self, job: &Job) -> String {
        let doing = match job.stage() {
            Stage::Rebase { .. } => "; it waits for its turn at the gate",
            Stage::Wait { fault: None, .. } => "; it is green",
            Stage::Wait { .. } => "; it failed, which counts once those ahead have landed",
            Stage::Check { .. } if job.work.gate_reruns > 0 => "; its red gate is run again",
            _ => "",
        };
        let on = self.on.as_ref().map(|slug| format!(", on top of {slug}")).unwrap_or_default();
        let base = job.base.as_deref().unwrap_or_default();
        format!("{} of {} in line for {base}{on}{doing}", self.place, self.of)
    }
}

/// Warnings about long waits in line after `since`, flaky gates and files that keep conflicting.
pub fn warnings(jobs: &[Job], config: &Config, context: Context, since: Time) -> Vec<Trouble> {
    let mut projects: BTreeMap<&Path, Vec<&Job>> = BTreeMap::new();
    jobs.iter().for_each(|job| projects.entry(job.project()).or_default().push(job));
    let mut found = Vec::new();
    for (project, mut jobs) in projects {
        let mut own = flaky_gates(project, &jobs);
        own.extend(conflicts::warning(project, &jobs, config, context));
        jobs.retain(|job| job.status != Status::Completed || job.finished_at >= Some(since));
        own.extend(long_waits(&jobs).map(|(waited, longest)| {
            let slots = confine::gates_at_once(config, project);
            let edit = remedy::for_queue(&Hold::new(Reason::Slots, ""), context).into_iter();
            let does = "raise gate_slots, if gates can share the machine";
            let subject = format!("Jobs in {} waited long in line", project.display());
            let (waited, longest) = (count(waited, "job"), roughly(longest));
            let detail =
                format!("{waited} waited for the gate, up to {longest}; gate_slots is {slots}");
            Trouble::other("long_line", subject, detail)
                .with(edit.map(|edit| Remedy { does, ..edit }))
        }));
        found.extend(own.into_iter().map(|warning| warning.about(project)));
    }
    found
}

/// How many of `jobs` waited, and the longest wait, if that is long.
fn long_waits(jobs: &[&Job]) -> Option<(usize, Duration)> {
    let waits = || jobs.iter().map(|job| job.line_seconds).filter(|seconds| *seconds > 0);
    let longest = Duration::from_secs(waits().max()?);
    let in_line: f64 = waits().map(|seconds| seconds as f64).sum();
    let at_work: f64 = jobs.iter().map(|job| job.agent_seconds).sum();
    let is_long = longest >= LONG || (longest >= NEGLIGIBLE && in_line > at_work);
    is_long.then(|| (waits().count(), longest))
}

fn flaky_gates(project: &Path, jobs: &[&Job]) -> Vec<Trouble> {
    let mut gates: BTreeMap<&[String], (usize, Vec<&str>)> = BTreeMap::new();
    for job in jobs.iter().filter(|job| !job.evidence.is_empty()) {
        let (gated, flakes) = gates.entry(job.gate_commands()).or_default();
        *gated += 1;
        let flaky = job.evidence.iter().filter(|evidence| evidence.result == CheckResult::Flaky);
        flakes.extend(flaky.map(|evidence| evidence.detail.as_str()));
    }
    let often = gates.into_values().filter(|(_, flakes)| flakes.len() >= OFTEN);
    let trouble = |(gated, flakes): (usize, Vec<&str>)| {
        let (red, last) = (flakes.len(), flakes.last().unwrap_or(&""));
        let detail = format!("it was red and then green for {red} of {gated} jobs: {last}");
        Trouble::other("flaky", format!("A gate of {} is flaky", project.display()), detail)
    };
    often.map(trouble).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_long_by_the_clock_or_beside_the_work() {
        let table = [
            (600, 9000.0, true),
            (599, 9000.0, false),
            (20, 19.0, true),
            (4, 0.0, false),
            (0, 0.0, false),
        ];
        for (line_seconds, agent_seconds, is_long) in table {
            let job = Job { line_seconds, agent_seconds, ..Job::default() };
            assert_eq!(long_waits(&[&job]).is_some(), is_long, "{line_seconds}");
        }
    }
}
