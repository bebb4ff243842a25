//! A job: what the store keeps of it, and the stream carries.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize, Serializer};

use super::json::unset;
use super::{
    ActivityChange, Commit, Completion, Criterion, Evidence, Goal, Hold, JobId, LaunchRecord, Next,
    Parked, Phase, PullRequest, Range, Reason, RequestState, ResumePoint, RunId, Runtime,
    SchedulerState, SessionId, Slug, Stage, Status, StoryEntry, StoryEvent, TaskVersion, Tested,
    TimeSpent, Workspace,
};
use crate::config::DEFAULT_AGENT;
use crate::util::money::add_usd;
use crate::util::sparse::Sparse;
use crate::util::stream::Object;
use crate::util::time::Time;

/// One job. Only `slug` and `status` are required, so that rows from elsewhere can be read.
///
/// `status`, `reason`, `error`, `next` and `runtime.phase` only show its [`Stage`] to scripts.
#[serde_with::apply(_ => #[serde(default, skip_serializing_if = "unset")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Row"))]
#[serde(remote = "Self", rename_all = "camelCase")]
pub struct Job {
    #[serde_with(skip_apply)]
    pub slug: Slug,
    #[serde_with(skip_apply)]
    pub status: Status,
    pub title: Option<String>,
    /// Where the agent works.
    pub cwd: Option<PathBuf>,
    /// The root of the repository that holds `cwd`.
    pub project: Option<PathBuf>,
    pub prd: Option<PathBuf>,
    /// The branch that the job lands on.
    pub base: Option<String>,
    pub branch: Option<String>,
    pub pull_request: Option<PullRequest>,
    /// Set where `cwd` is outside git, so that there can be no worktree.
    pub in_place: bool,

    pub depends_on: Vec<String>,
    pub parallel_group: Option<i64>,
    pub quiet_machine: bool,
    pub tag: Option<String>,
    pub estimate_minutes: Option<serde_json::Number>,
    pub agent_type: Option<String>,
    /// The agent that the task names.
    pub asked_agent: Option<String>,
    /// The agent that last worked on the job, and owns its session. Until then, `asked_agent`.
    pub agent: Option<String>,
    /// The agent that the job has moved up to, on the ladder of the one that it asks for.
    pub escalated_to: Option<String>,
    pub model: Option<String>,
    pub is_fix_plan: bool,
    /// The job that this fix plan completes by landing.
    pub fix_for: Option<Slug>,
    /// The job whose commits this one takes back.
    pub reverts: Option<Slug>,
    /// The job that takes this one's earlier work back. The next run waits until that has landed, or
    /// is cancelled.
    pub reversal: Option<Slug>,
    /// Makes creation repeatable: a second spec with this key returns this job.
    pub key: Option<String>,
    /// The version of the PRD that the row was last updated from.
    pub prd_stamp: Option<String>,
    /// The PRD names a gate, so the project's gate is added only with `gate_always`.
    pub has_own_gate: bool,
    /// Copied in at the first claim, so that the agent can't change it.
    pub gate: Option<Gate>,

    pub queued_at: Option<Time>,
    pub started_at: Option<Time>,
    pub finished_at: Option<Time>,
    pub not_before: Option<Time>,
    /// When a person ran `first` on the job. The latest goes before the others.
    pub first_at: Option<Time>,

    pub run_id: Option<RunId>,
    pub log: Option<PathBuf>,
    pub session_id: Option<SessionId>,
    pub worktree: Option<PathBuf>,
    /// Present for as long as a process of the run may be alive, which can outlast a cancel.
    pub runtime: Option<Runtime>,
    pub next: Option<Next>,

    #[serde_with(skip_apply)]
    #[serde(default)]
    pub attempts: u32,
    pub interruptions: u32,
    pub agent_seconds: f64,
    /// How long its reviewers have worked, which `limits.job_time` does not count.
    pub review_seconds: u64,
    /// How long the job has waited for its turn at the gate.
    pub line_seconds: u64,
    /// What its launches are known to have cost.
    pub cost_usd: Option<f64>,
    /// The tokens that the job has used, with the agents that count them.
    pub tokens: u64,
    pub launches: Vec<LaunchRecord>,
    pub timeline: Vec<ActivityChange>,
    pub time_spent: TimeSpent,
    pub landed_from: Option<String>,
    pub landed_commit: Option<String>,
    /// The job's own commits, if a person has changed them or mixed them with other work on the base.
    #[cfg_attr(test, schemars(with = "Option<std::collections::BTreeMap<String, String>>"))]
    pub own_commits: Option<Range>,
    /// Whether our gate passed on what landed.
    pub verified: Option<bool>,
    /// How much the gate proves of the source that the job changed.
    pub tested: Option<Tested>,
    pub evidence: Vec<Evidence>,
    /// What the latest review says of each acceptance criterion, until the work changes.
    pub criteria: Vec<Criterion>,
    /// Whether the job's latest run was sandboxed.
    pub sandboxed: Option<bool>,
    /// The hosts that the sandbox refused the job, each as `network` would list it.
    pub blocked_hosts: Vec<String>,
    /// The files of the person's checkout that changed while the agent ran unconfined.
    pub checkout_changes: Vec<String>,
    /// The names of the git hooks that its landing skipped or ended at their time limit, and the paths
    /// of the hook files that the work changes.
    pub skipped_hooks: Vec<String>,
    /// The files in which the work has conflicted.
    pub conflicts: Vec<String>,
    /// The files in which the work conflicted, though both sides had only added lines.
    pub union_candidates: Vec<String>,
    /// What the agent last said of its work.
    pub summary: Option<String>,
    /// What the agent said that the person must know.
    pub notes: Vec<String>,
    /// The whole answer of a task with `report: true`.
    pub findings: Option<String>,
    /// When the person marked the job as read, if no agent has worked on it since.
    pub read_at: Option<Time>,
    pub story: Vec<StoryEntry>,
    /// Messages from `sm-queue tell`, which appends to them even while a supervisor has the job.
    pub messages: Vec<Message>,

    pub reason: Option<Reason>,
    pub error: Option<String>,
    /// Why the job waits. Never stored.
    #[serde(deserialize_with = "Hold::from_anything")]
    pub hold: Option<Hold>,
    #[serde_with(skip_apply)]
    #[serde(default, skip_serializing_if = "SchedulerState::has_nothing_to_write")]
    pub work: Sparse<SchedulerState>,
    /// Keys that we don't know, kept as they came.
    #[serde_with(skip_apply)]
    #[serde(flatten)]
    pub extra: Object,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Message {
    pub at: Time,
    pub text: String,
    /// An agent has been given the message, and has answered.
    #[serde(default)]
    pub read: bool,
}

impl Serialize for Job {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Job::serialize(self, serializer)
    }
}

impl Job {
    pub fn stage(&self) -> &Stage {
        &self.work.stage
    }

    /// Stores a stage, and shows it in the row. Only `lifecycle::advance` calls this.
    pub fn set_stage(&mut self, stage: Stage) {
        let why = stage.why();
        self.status = stage.status();
        self.error = why.as_ref().map(|why| why.detail.clone()).filter(|text| !text.is_empty());
        self.reason = why.map(|why| why.reason);
        self.next = stage.next();
        if let (Some(runtime), Some(phase)) = (&mut self.runtime, stage.phase()) {
            runtime.phase = Some(phase);
        }
        if self.work.stage != stage {
            self.work.stage = stage;
        }
    }

    /// The row as it would look if the job were parked. This is for reports, and is never stored.
    pub fn into_parked(mut self, parked: &Parked) -> Job {
        self.runtime = None;
        self.set_stage(Stage::Parked(parked.clone()));
        self
    }

    /// The row as it would look in the last stage of landing.
    pub fn into_landing(mut self) -> Job {
        self.set_stage(Stage::Cleanup(Completion::of(None, false, false)));
        self
    }

    pub fn workspace(&self) -> &Workspace {
        &self.work.workspace
    }

    pub fn set_workspace(&mut self, workspace: Workspace) {
        self.worktree = workspace.room().and_then(|room| room.path.clone());
        self.work.workspace = workspace;
    }

    /// The project's root. Rows that name no directory share the empty path.
    pub fn project(&self) -> &Path {
        self.project.as_deref().or(self.cwd.as_deref()).unwrap_or(Path::new(""))
    }

    pub fn cwd(&self) -> &Path {
        self.cwd.as_deref().unwrap_or(self.project())
    }

    /// The top of the checkout that the job was queued in, which may be a person's linked worktree.
    pub fn checkout(&self, subdir: &Path) -> &Path {
        self.cwd().ancestors().nth(subdir.iter().count()).unwrap_or(self.cwd())
    }

    /// Like [`Job::checkout`], but finds the top by looking for `.git`.
    pub fn own_checkout(&self) -> &Path {
        self.cwd().ancestors().find(|top| top.join(".git").exists()).unwrap_or(self.project())
    }

    /// Where `cwd` is in its checkout.
    pub fn subdir(&self) -> &Path {
        self.cwd().strip_prefix(self.own_checkout()).unwrap_or(Path::new(""))
    }

    pub fn id(&self) -> JobId {
        JobId { project: self.project().to_owned(), slug: self.slug.clone() }
    }

    /// The name of the agent that last worked on the job, or is to.
    pub fn agent_name(&self) -> &str {
        self.agent.as_deref().unwrap_or(DEFAULT_AGENT)
    }

    pub fn title(&self) -> &str {
        self.title.as_deref().unwrap_or(self.slug.as_str())
    }

    pub fn next(&self) -> Next {
        self.next.unwrap_or(Next::Agent)
    }

    pub fn phase(&self) -> Option<Phase> {
        self.runtime.as_ref()?.phase
    }

    /// The job's `SM_SLOT`, which it keeps between runs for as long as it may return to its room.
    pub fn slot(&self) -> Option<u32> {
        let may_go_on = !self.status.is_finished() || self.status.is_parked();
        let kept = || self.workspace().room().filter(|_| may_go_on)?.slot;
        self.runtime.as_ref().and_then(|runtime| runtime.slot).or_else(kept)
    }

    /// The commit that has passed its gate, and now only waits for a person's review.
    pub fn offer(&self) -> Option<&Commit> {
        self.finished_work().filter(|_| self.reason == Some(Reason::AwaitingApproval))
    }

    /// Like [`Job::offer`], but includes work that has no gate. Both are rebuilt when the work
    /// below them changes.
    pub fn finished_work(&self) -> Option<&Commit> {
        let waits = self.status == Status::NeedsReview
            && matches!(self.reason, Some(Reason::AwaitingApproval | Reason::NoGate));
        self.workspace().room().filter(|_| waits)?.offered.as_ref()
    }

    /// The job's pull request, while that is in this state.
    pub fn request_in(&self, state: RequestState) -> Option<&PullRequest> {
        self.pull_request.as_ref().filter(|request| request.state == state)
    }

    /// The job's key, if it may be the link to an issue.
    pub fn issue_link(&self) -> Option<&str> {
        self.key.as_deref().filter(|key| key.contains("/issues/"))
    }

    /// How the `error` of a job with a question begins.
    pub const ASKS: &str = "the agent asks: ";

    /// The question that the job is parked for.
    pub fn question(&self) -> Option<&str> {
        let asks = self.status.is_parked() && self.reason == Some(Reason::Question);
        let error = self.error.as_deref().unwrap_or_default();
        asks.then(|| error.strip_prefix(Job::ASKS).unwrap_or(error))
    }

    /// Whether `sm-forge` has something to do for the job, if its project lands by pull request.
    pub fn awaits_forge(&self) -> bool {
        let may_be_remote = self.base.as_ref().is_some_and(|base| base.contains('/'));
        self.request_in(RequestState::Open).is_some()
            || self.reason == Some(Reason::Closed)
            || (self.offer().is_some() && may_be_remote)
            || (self.question().is_some() && self.issue_link().is_some())
    }

    /// The link to the job's pull request.
    pub fn link(&self) -> Option<&str> {
        self.pull_request.as_ref().map(|request| &*request.url)
    }

    /// Whether the job is on its way to the base, and needs no further approval.
    pub fn is_accepted(&self) -> bool {
        match self.stage().resume_point() {
            Some(ResumePoint::Prepare(Goal::Land { approval, .. })) => approval.is_by_person(),
            _ => self.stage().may_have_landed(),
        }
    }

    /// Whether the job was last built on work that had yet to be approved.
    pub fn is_stacked(&self) -> bool {
        self.workspace().room().is_some_and(|room| !room.below.is_empty() && !room.discard)
    }

    /// The gate as a PRD would give it: absent where the job has none at all.
    pub fn own_gate(&self) -> Option<Gate> {
        self.gate.clone().filter(|gate| *gate != Gate::Commands(Vec::new()))
    }

    /// The gate for a follow-up task. `None` if this job only used the project's gate, so that the new
    /// task uses the project's current gate and obeys its holds.
    pub fn gate_to_pass_on(&self) -> Option<Gate> {
        self.own_gate().filter(|_| self.has_own_gate)
    }

    /// The commands that must pass. Empty with `gate: none`, or with no gate.
    pub fn gate_commands(&self) -> &[String] {
        match &self.gate {
            Some(Gate::Commands(commands)) => commands,
            _ => &[],
        }
    }

    /// The next launch starts a new session, with the whole prompt.
    pub fn forget_session(&mut self) {
        self.session_id = None;
        self.work.briefed = false;
        self.work.session_usd = 0.0;
        self.work.session_tokens = 0;
        self.work.prepaid_usd = 0.0;
    }

    /// Forgets the attempts and failures so far. An earlier rejection no longer makes a dispute.
    pub fn renew_attempts(&mut self) {
        self.attempts = 0;
        self.interruptions = 0;
        self.work.failures.clear();
        self.work.rejections.iter_mut().for_each(|earlier| earlier.is_before_reset = true);
    }

    /// Records the version of the task that a launch is for. A session that may have seen another
    /// version is given the whole task again.
    pub fn note_task(&mut self, version: TaskVersion) {
        if self.work.task.as_ref() != Some(&version) {
            self.work.is_rewritten |= self.work.briefed;
            self.work.briefed = false;
            self.work.task = Some(version);
        }
    }

    pub fn unread_messages(&self) -> impl Iterator<Item = &Message> {
        self.messages.iter().filter(|message| !message.read)
    }

    /// Whether a message keeps the work from being accepted. A person who takes a job over sees to
    /// their own messages.
    pub fn has_message_to_read_first(&self) -> bool {
        self.unread_messages().next().is_some() && self.reason != Some(Reason::Taken)
    }

    /// Whether the job has a message that no launch has been given.
    pub fn has_new_message(&self) -> bool {
        self.messages.iter().skip(self.work.messages_given).any(|message| !message.read)
    }

    /// Whether the job has completed with notes that the person has yet to read.
    pub fn has_unread_notes(&self) -> bool {
        self.status == Status::Completed && !self.notes.is_empty() && self.read_at.is_none()
    }

    /// Whether the job's only result is its findings. A report task that names artifacts is judged
    /// by those.
    pub fn only_reports(&self) -> bool {
        self.work.is_report && self.work.artifacts.is_empty()
    }

    /// Whether the job's latest candidate changes the project's `.sm.toml`.
    pub fn changes_settings(&self) -> bool {
        self.work.scan.as_ref().is_some_and(|scan| scan.changes_settings)
    }

    pub fn add_cost(&mut self, usd: f64) {
        add_usd(&mut self.cost_usd, usd);
    }

    /// The command that a person must run before the job can continue, if there is one.
    pub fn repair(&self) -> Option<String> {
        self.stage().why()?.repair
    }

    /// The commits that hold the job's landed work and nothing else. The base may lack them.
    pub fn own_work(&self) -> Option<Range> {
        self.landed().map(|landed| self.own_commits.clone().unwrap_or(landed))
    }

    /// Whether a person has had the job run again, so that its work may have several versions.
    pub fn was_reset(&self) -> bool {
        self.last_reset_at().is_some()
    }

    /// When a person last had the job run again.
    pub fn last_reset_at(&self) -> Option<Time> {
        self.story.iter().rfind(|entry| entry.event.is_reset()).map(|entry| entry.at)
    }

    /// Whether the job has no run under way, being stopped or about to start.
    pub fn is_at_rest(&self) -> bool {
        !self.status.is_active() && !self.is_stopping() && self.stage().launch().is_none()
    }

    /// Whether the job is gone, or was and has yet to complete again.
    pub fn is_missed(&self) -> bool {
        let last_news = || {
            self.story.iter().rev().find_map(|entry| match &entry.event {
                StoryEvent::Became { status: Status::Completed, .. } => Some(false),
                StoryEvent::Became { reason: Some(Reason::Gone), .. } => Some(true),
                event => event.is_by(StoryEvent::REVERT).then_some(false),
            })
        };
        self.is_gone() || (self.status != Status::Completed && last_news() == Some(true))
    }

    /// The commits of its base that hold the job's work.
    pub fn landed(&self) -> Option<Range> {
        let (from, to) = self.landed_from.as_ref().zip(self.landed_commit.as_ref())?;
        Some(Range { from: Commit::new(from), to: Commit::new(to) })
    }

    /// Whether the job landed, and a person has since removed its commits from the base.
    pub fn is_gone(&self) -> bool {
        self.status == Status::Cancelled && self.reason == Some(Reason::Gone)
    }

    /// Whether the job is gone, and the person has yet to take note of that.
    pub fn is_gone_unread(&self) -> bool {
        self.is_gone() && self.read_at.is_none()
    }

    pub fn completion(&self) -> Option<Completion> {
        let reason = self.reason.clone().filter(|_| self.status == Status::Completed)?;
        let (own, verified) = (self.own_commits.clone(), self.verified == Some(true));
        Some(Completion { reason, range: self.landed(), own, verified })
    }

    /// Whether the job is active, and in that run. An imported row may be active with no run.
    pub fn is_active_in(&self, run: Option<&RunId>) -> bool {
        self.status.is_active() && self.run_id.as_ref() == run
    }

    /// Whether a process of the last run may still be alive, though the job's status says that it
    /// stopped.
    pub fn is_stopping(&self) -> bool {
        let has_process = self.runtime.is_some() && !self.status.is_active();
        has_process || matches!(self.stage(), Stage::Stopping { .. })
    }

    /// A key that is equal for two rows that record the same ending of a job.
    pub fn ending(&self) -> (Option<RunId>, Status, Option<Time>) {
        (self.run_id.clone(), self.status, self.finished_at)
    }
}

/// A job's gate. In JSON it is a list of commands, one command, or `"none"`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "GateForm", into = "GateForm")]
pub enum Gate {
    /// The person chose to land on the agent's word.
    None,
    Commands(Vec<String>),
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a list of commands, or \"none\"")]
enum GateForm {
    One(String),
    Many(Vec<String>),
}

impl From<GateForm> for Gate {
    fn from(form: GateForm) -> Gate {
        match form {
            GateForm::One(word) if word.trim().eq_ignore_ascii_case("none") => Gate::None,
            GateForm::One(command) => Gate::Commands(vec![command]),
            GateForm::Many(commands) => Gate::Commands(commands),
        }
    }
}

impl From<Gate> for GateForm {
    fn from(gate: Gate) -> GateForm {
        match gate {
            Gate::None => GateForm::One("none".into()),
            Gate::Commands(commands) => GateForm::Many(commands),
        }
    }
}
