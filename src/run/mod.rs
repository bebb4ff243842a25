//! The supervisor, which takes one job from its claim to its end, and the step for each stage.
//!
//! A step does I/O and returns what it found; `lifecycle::advance` decides what follows. A step can
//! read the job but not change it. Every step must be safe to take twice, because a supervisor may
//! die before the outcome is stored.

mod agent;
pub mod awake;
mod back_off;
mod base;
mod brief;
mod check;
mod claim;
mod collect;
mod drive;
mod examine;
mod fix_plan;
mod handover;
mod land;
mod line;
pub mod notify;
mod prepare;
mod process;
mod publish;
pub mod recheck;
mod record_usage;
mod report;
mod stack;
mod stop;
mod supervisor;
mod turn;

pub use process::{NAME, main, start_or_report};
pub use stop::stop_unsupervised;
use supervisor::Run;
