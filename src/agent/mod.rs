//! Launches an agent and watches it. Jobs, investigations and the knowledge graph all start theirs here.

mod adapter;
mod ask;
mod claude;
mod claude_settings;
mod command;
mod enclosure;
mod files;
mod kinds;
mod launch;
mod one_off;
pub mod prompt;
mod terms;
mod trial;
mod watch;

pub use adapter::{Request, Session};
pub use ask::{Answer, Question, ask};
pub use claude::API_KEY;
pub use enclosure::Enclosure;
pub use kinds::adapter;
pub use launch::{resumption, start};
pub use terms::{Breach, terms};
pub use trial::trial;
pub use watch::Watch;
