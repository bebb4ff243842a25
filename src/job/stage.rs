//! Where a job stands. Each stage holds exactly what its step needs, and nothing outlives its stage.

use serde::{Deserialize, Serialize};

use super::json::unset;
use super::{
    Approval, Candidate, Cleared, Commit, Completion, Ending, Fault, Landing, Launch, Next, Parked,
    Phase, Purpose, Range, Reason, Status, Why,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Stage {
    /// It may not run until a person has read it.
    Quarantined {
        errand: Errand,
        why: Option<Why>,
    },
    /// It waits for a supervisor, and for the `awaited` paths of someone else's to be clean.
    Queued {
        #[serde(default, skip_serializing_if = "unset")]
        errand: Errand,
        #[serde(default, skip_serializing_if = "unset")]
        why: Option<Why>,
        #[serde(default, skip_serializing_if = "unset")]
        awaited: Vec<String>,
    },

    /// Make the site, or find it again.
    Prepare(Goal),
    /// Write the prompt, unless something holds the agent.
    Brief(Purpose),
    /// An agent is at work, or is about to be.
    Agent(Launch),
    /// See what is in the site.
    Collect(Occasion),
    /// Wait in line, and replay `own` on the candidate ahead, or else on the base.
    Rebase {
        approval: Approval,
        own: Range,
        tries: u32,
        /// The room holds an earlier candidate.
        #[serde(default, skip_serializing_if = "unset")]
        is_again: bool,
    },
    /// Run the gate on the candidate.
    Check {
        approval: Approval,
        candidate: Candidate,
    },
    /// The gate is green. See whether that is because the job changed the tests.
    Examine {
        approval: Approval,
        candidate: Candidate,
    },
    /// Wait for the jobs ahead to land. Only then may the candidate land, or its `fault` count.
    Wait {
        approval: Approval,
        candidate: Candidate,
        fault: Option<Fault>,
    },
    /// Run the gate in the person's directory, where the work already is.
    CheckInPlace(Approval),
    /// The gate was red with this `output`. See whether it is red on the base alone.
    CheckBase {
        approval: Approval,
        candidate: Candidate,
        why: Why,
        output: String,
        /// The answer decides how the job is parked, so no earlier one will do.
        is_final: bool,
    },
    /// Hand green work that waits for review to the project's `publish` command.
    Publish {
        cleared: Cleared,
        why: Why,
    },
    /// Find how the base can be moved.
    Route(Cleared),
    /// Move it.
    Land(Landing),
    /// Keep the artifacts, and remove the room.
    Cleanup(Completion),
    /// Write the report of a job that is about to be parked.
    Report(Parked),
    /// Work out when a job that met trouble may try again.
    BackOff {
        errand: Errand,
        why: Why,
    },

    /// A person has stopped it. End its processes, count `launch`, and put the room back at `restore`.
    Stopping {
        order: Order,
        launch: Option<Launch>,
        restore: Option<Commit>,
    },
    /// A person decides.
    Parked(Parked),
    Done {
        end: End,
        why: Option<Why>,
    },
}

/// What the next supervisor of a job starts with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Errand {
    Prepare(Goal),
    /// The launch may have ended, or never have started.
    Watch(Launch),
    Judge(Ending),
    /// It may have reached the base, or been cut short.
    Land(Box<Landing>),
    Cleanup(Completion),
}

/// What a site is prepared for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Goal {
    Launch(Purpose),
    /// A disturbed room holds what a rebase or a gate left, and goes back to the approved commit.
    Land {
        approval: Approval,
        is_disturbed: bool,
    },
}

/// Why a site is looked at.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Occasion {
    Ended(Ending),
    /// Approved work has waited, and a person may have changed it meanwhile.
    Approved(Approval),
    /// The job may have no more agent time.
    Spent(Why),
}

/// What a person stopped a run for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Order {
    Cancel,
    Take,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum End {
    Completed,
    Cancelled,
    Skipped,
}

impl Default for Stage {
    fn default() -> Stage {
        Stage::queued(Errand::default(), None)
    }
}

impl Default for Errand {
    fn default() -> Errand {
        Errand::Prepare(Goal::Launch(Purpose::Work))
    }
}

impl Order {
    /// Where the job rests once it has stopped.
    pub fn stage(self) -> Stage {
        match self {
            Order::Cancel => {
                Stage::Done { end: End::Cancelled, why: Some(Why::new(Reason::Cancelled, "")) }
            }
            Order::Take => {
                let why = Why::new(Reason::Taken, "a person has taken it over");
                Stage::Parked(Parked { has_work: true, why: Some(why) })
            }
        }
    }
}

impl Errand {
    /// To land approved work, from a room that is as it should be.
    pub fn to_land(approval: Approval) -> Errand {
        Errand::Prepare(Goal::Land { approval, is_disturbed: false })
    }

    /// The stage that a supervisor starts it in.
    pub fn stage(self) -> Stage {
        match self {
            Errand::Prepare(goal) => Stage::Prepare(goal),
            Errand::Watch(launch) => Stage::Agent(launch),
            Errand::Judge(ending) => Stage::Collect(Occasion::Ended(ending)),
            Errand::Land(landing) => Stage::Land(*landing),
            Errand::Cleanup(completion) => Stage::Cleanup(completion),
        }
    }

    pub fn purpose(&self) -> Option<&Purpose> {
        match self {
            Errand::Prepare(Goal::Launch(purpose)) | Errand::Watch(Launch { purpose, .. }) => {
                Some(purpose)
            }
            Errand::Judge(_) => Some(&Purpose::Work),
            Errand::Prepare(Goal::Land { .. }) | Errand::Land(_) | Errand::Cleanup(_) => None,
        }
    }
}

impl Stage {
    pub fn queued(errand: Errand, why: Option<Why>) -> Stage {
        Stage::Queued { errand, why, awaited: Vec::new() }
    }

    /// What is left to do, if the run goes no further than this. A job at rest has nothing left.
    pub fn errand(&self) -> Option<Errand> {
        let to_land = |approval: &Approval, commit: &Commit| {
            let approval = Approval { commit: Some(commit.clone()), ..approval.clone() };
            Errand::Prepare(Goal::Land { approval, is_disturbed: true })
        };
        Some(match self {
            Stage::Quarantined { errand, .. }
            | Stage::Queued { errand, .. }
            | Stage::BackOff { errand, .. } => errand.clone(),
            Stage::Prepare(goal) => Errand::Prepare(goal.clone()),
            Stage::Brief(purpose) => Errand::Prepare(Goal::Launch(purpose.clone())),
            Stage::Agent(launch) => Errand::Watch(launch.clone()),
            Stage::Collect(Occasion::Ended(ending)) => Errand::Judge(ending.clone()),
            Stage::Collect(Occasion::Spent(_)) => Errand::default(),
            Stage::Collect(Occasion::Approved(approval)) | Stage::CheckInPlace(approval) => {
                Errand::to_land(approval.clone())
            }
            Stage::Rebase { approval, own, .. } => to_land(approval, &own.to),
            Stage::Check { approval, candidate }
            | Stage::Examine { approval, candidate }
            | Stage::Wait { approval, candidate, .. }
            | Stage::CheckBase { approval, candidate, .. } => {
                to_land(approval, candidate.resting_place())
            }
            Stage::Publish { cleared, .. } | Stage::Route(cleared) => {
                to_land(cleared.approval(), &cleared.candidate().tip)
            }
            Stage::Land(landing) => Errand::Land(Box::new(landing.clone())),
            Stage::Cleanup(completion) => Errand::Cleanup(completion.clone()),
            Stage::Report(_) | Stage::Stopping { .. } | Stage::Parked(_) | Stage::Done { .. } => {
                return None;
            }
        })
    }

    /// The commit to put the room back at, while a rebase, a gate or a reviewer may have disturbed it.
    pub fn restore_point(&self) -> Option<Commit> {
        match (self, self.errand()) {
            (Stage::Stopping { restore, .. }, _) => restore.clone(),
            (Stage::Agent(Launch { purpose: Purpose::Review(review), .. }), _) => {
                Some(review.work.to.clone())
            }
            (_, Some(Errand::Prepare(Goal::Land { approval, is_disturbed: true }))) => {
                approval.commit
            }
            _ => None,
        }
    }

    /// The launch that has yet to be counted.
    pub fn launch(&self) -> Option<&Launch> {
        match self {
            Stage::Agent(launch) | Stage::Queued { errand: Errand::Watch(launch), .. } => {
                Some(launch)
            }
            Stage::Stopping { launch, .. } => launch.as_ref(),
            _ => None,
        }
    }

    /// Whether a reviewer is at work on it, or is the next to be.
    pub fn is_for_review(&self) -> bool {
        matches!(self.errand().as_ref().and_then(Errand::purpose), Some(Purpose::Review(_)))
    }

    pub fn awaited(&self) -> &[String] {
        match self {
            Stage::Queued { awaited, .. } => awaited,
            _ => &[],
        }
    }

    /// Whether it must be on disk before its step is taken. The steps of the others change nothing
    /// that the last stored stage would not find again.
    pub fn must_be_stored(&self) -> bool {
        !matches!(
            self,
            Stage::Brief(_)
                | Stage::Collect(_)
                | Stage::CheckBase { .. }
                | Stage::Route(_)
                | Stage::Report(_)
                | Stage::BackOff { .. }
        )
    }

    /// Whether it runs nothing heavy until other jobs have moved on.
    pub fn is_idle(&self) -> bool {
        matches!(self, Stage::Rebase { .. } | Stage::Wait { .. })
    }

    /// Whether it is between joining the line and the end of its landing. It then holds no slot.
    pub fn is_landing(&self) -> bool {
        matches!(
            self,
            Stage::Rebase { .. }
                | Stage::Check { .. }
                | Stage::Examine { .. }
                | Stage::Wait { .. }
                | Stage::CheckBase { .. }
                | Stage::Publish { .. }
                | Stage::Route(_)
                | Stage::Land(_)
                | Stage::Cleanup(_)
        )
    }

    /// Whether the row's `status`, `reason` and `error` say all of it, so that it isn't written twice.
    pub(super) fn is_shown_whole(&self) -> bool {
        match self {
            Stage::Parked(_) | Stage::Done { .. } => true,
            Stage::Quarantined { errand, .. } => unset(errand),
            Stage::Queued { errand, awaited, .. } => unset(errand) && awaited.is_empty(),
            _ => false,
        }
    }

    /// The row's `status`.
    pub fn status(&self) -> Status {
        match self {
            Stage::Quarantined { .. } => Status::Quarantined,
            Stage::Queued { .. } => Status::Pending,
            Stage::Stopping { order, .. } => order.stage().status(),
            Stage::Parked(Parked { has_work: true, .. }) => Status::NeedsReview,
            Stage::Parked(Parked { has_work: false, .. }) => Status::Failed,
            Stage::Done { end: End::Completed, .. } => Status::Completed,
            Stage::Done { end: End::Cancelled, .. } => Status::Cancelled,
            Stage::Done { end: End::Skipped, .. } => Status::Skipped,
            _ if self.next() == Some(Next::Investigate) => Status::Investigating,
            _ => Status::Running,
        }
    }

    /// The row's `reason` and `error`.
    pub fn why(&self) -> Option<Why> {
        match self {
            Stage::Quarantined { why, .. }
            | Stage::Queued { why, .. }
            | Stage::Parked(Parked { why, .. })
            | Stage::Done { why, .. } => why.clone(),
            Stage::Stopping { order, .. } => order.stage().why(),
            _ => None,
        }
    }

    /// The row's `next`, which is left out where it is the agent.
    pub fn next(&self) -> Option<Next> {
        match self.errand()?.purpose() {
            Some(Purpose::Work | Purpose::Review(_)) => None,
            Some(Purpose::Investigate { .. }) => Some(Next::Investigate),
            None => Some(Next::Land),
        }
    }

    /// The row's `runtime.phase`, where this stage begins one.
    pub fn phase(&self) -> Option<Phase> {
        Some(match self {
            Stage::Prepare(_) => Phase::Prepare,
            Stage::Agent(Launch { purpose: Purpose::Review(_), .. }) => Phase::Review,
            Stage::Agent(_) | Stage::Collect(Occasion::Ended(_)) => Phase::Agent,
            Stage::Rebase { .. } => Phase::Rebase,
            Stage::Check { .. } | Stage::Examine { .. } | Stage::CheckInPlace(_) => Phase::Gate,
            Stage::Land(_) => Phase::Land,
            Stage::Cleanup(_) => Phase::Cleanup,
            _ => return None,
        })
    }
}
