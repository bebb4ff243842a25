//! Launches an agent and watches it. Jobs, investigations and the knowledge graph all start theirs here.

mod adapter;
mod ask;
mod claude;
mod command;
mod kinds;
mod launch;
pub mod prompt;
mod watch;

pub use adapter::{Request, Session};
pub use ask::{Answer, Question, ask};
pub use claude::API_KEY;
pub use kinds::adapter;
pub use launch::{resumption, start};
pub use watch::Watch;
