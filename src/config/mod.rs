//! Settings. Every key is optional, and one that we don't know is an error with a suggestion.

mod checks;
mod hours;
mod load;
mod locate;
mod paths;
pub mod patterns;
mod project;
mod sandbox;
mod settings;
mod tables;

pub use checks::{Reviewer, Rule};
pub use paths::{Paths, expand_home, home, is_inside};
pub use project::{Isolation, Land, Project};
pub use sandbox::{SandboxMode, SandboxPaths};
pub use settings::*;
