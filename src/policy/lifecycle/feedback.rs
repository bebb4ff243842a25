//! What an agent is told when its work comes back.

use crate::job::{Reason, Why};
use crate::util::text::{fenced, unpunctuated};

/// Tells the agent why its work came back. `evidence` is a gate's output, or a command to run.
pub fn sent_back(why: &Why, evidence: &str) -> String {
    let advice = match why.reason {
        Reason::GateRed => {
            "Fix the cause and commit. The gate itself cannot be changed. Its output ended:"
        }
        Reason::MergeConflict => {
            "Rebase with this command, resolve the conflicts so that both sides' changes still work, and finish the rebase:"
        }
        Reason::UncommittedChanges => "Commit what belongs to the task, and remove the rest.",
        Reason::SharedPathCommitted => {
            "Take those out of git with `git rm -r --cached`, and commit."
        }
        Reason::ArtifactMissing => "Write each of those files.",
        Reason::ConflictMarkers => "Finish resolving those conflicts, and commit.",
        Reason::SecretCommitted => {
            "Take the secret out of those files, and commit. Your commits will be squashed, so that it never lands."
        }
        Reason::TestsWeakened => {
            "Put the tests and their runner back as they were, and make the code right. If the task cannot be done without changing them, say FAIL and why."
        }
        Reason::ReviewRejected => {
            "Put right what the reviewer found, and commit. If the task cannot be done properly, say FAIL and why. The reviewer said:"
        }
        Reason::Question => {
            "Go on with the task. If no answer follows, choose sensibly and say what you chose in a SCHEDULER_NOTE line."
        }
        Reason::ReportChanged => "Undo your changes and your commits, and give your findings.",
        Reason::SilentNoOp => "Give your findings in your last message.",
        Reason::AgentError => "Look at what is already done, then finish the task.",
        _ => "Finish whatever is left.",
    };
    let evidence = if evidence.trim().is_empty() {
        String::new()
    } else {
        format!("\n\n{}", fenced(evidence))
    };
    format!("Your work has not landed: {}.\n\n{advice}{evidence}", unpunctuated(&why.detail))
}

pub fn from_person(message: &str) -> String {
    format!("The person who queued this task says:\n\n{message}")
}

/// Whether `feedback` holds the whole of `message`, as the person's words.
pub fn quotes_person(feedback: &str, message: &str) -> bool {
    format!("{feedback}\n\n").contains(&(from_person(message) + "\n\n"))
}
