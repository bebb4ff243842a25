//! Makes jobs from specs.
//!
//! A job's PRD is written before its row, both under the store's lock. `sync` checks again under
//! that lock, so it never sees half a job. At worst a crash leaves a PRD with no row, which `sync`
//! quarantines.

mod check;
mod ledger;
pub mod links;
pub mod lint;
pub mod place;
mod plan;
mod read;
mod row;

use anyhow::Result;

use crate::agent::PLANNING;
use crate::util::error::refusal;

pub use check::{check_gate, check_lines, check_runnable, check_title, check_tools};
pub use plan::{Options, Plan, Task};
pub use read::{find_persona, markdown_files, read_bounded, read_prd, read_up_to, stamp_of};
pub use row::{
    add, apply, apply_notice, locate, mark_as_read, place_of, read_prd_of, reserve, update,
};

/// An agent must not queue work, release a draft or loosen its own gate.
pub fn refuse_inside_a_job() -> Result<()> {
    if std::env::var_os("SM_PURPOSE").is_some_and(|purpose| purpose == PLANNING) {
        let what = "a planner cannot queue or change jobs";
        return Err(refusal(what, "give the tasks in your answer"));
    }
    if std::env::var_os("SM_RUN_ID").is_none_or(|id| id.is_empty()) {
        return Ok(());
    }
    Err(refusal(
        "jobs cannot be queued or changed from inside a job (SM_RUN_ID is set)",
        "do the work here, or name what is left in your final message",
    ))
}
