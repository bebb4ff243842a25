//! The keeper: a small parent for each agent, gate and set-up command.
//!
//! It is a subreaper, so everything that its child starts stays below it, in whatever session, and
//! when the child ends it ends them all. It writes how the child ended to a file, so the outcome
//! doesn't depend on who is left to `wait` for it. TERM tells it to end the whole tree.
//!
//! Its command line is `sm-keeper tied|free RECORD PROGRAM [ARGUMENT...]`.

mod handle;
mod inside;
mod record;

pub use handle::{Files, Keeper, Life, is_kept_from};
pub use inside::main;
pub use record::{Exit, NAME, Record};
