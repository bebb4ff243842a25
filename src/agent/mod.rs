//! Launches an agent and watches it. Jobs, the planner and the knowledge graph all start theirs here.

mod adapter;
mod ask;
mod claude;
mod claude_settings;
mod codex;
mod command;
mod files;
mod kinds;
mod launch;
mod one_off;
mod opencode;
mod planner;
pub mod prompt;
mod sandbox;
pub mod scope;
mod terms;
pub mod transcript;
mod trial;
mod watch;

pub use adapter::{READ_ONLY, Request, Session};
pub use ask::{Question, ask};
pub use kinds::adapter;
pub use launch::{resumption, start};
pub use one_off::Answer;
pub use planner::{PLANNING, Planning, plan};
pub use sandbox::{Enclosure, logins};
pub use terms::{Breach, terms};
pub use trial::trial;
pub use watch::Watch;
