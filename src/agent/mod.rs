//! Launches an agent and watches it. Jobs, investigations and the knowledge graph all start theirs here.

mod ask;
mod launch;
pub mod prompt;
mod watch;

pub use ask::{Answer, Question, ask};
pub use launch::{API_KEY, Request, Session, resume_command, start};
pub use watch::{Ended, Watch};
