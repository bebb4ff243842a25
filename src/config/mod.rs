//! Settings. Every key is optional, and one that we don't know is an error with a suggestion.

mod agents;
mod forge;
mod load;
mod network;
mod paths;
pub mod patterns;
mod phone;
mod project;
#[cfg(test)]
mod schema;
mod settings;
mod shared_file;
mod tables;
pub mod toolchains;

pub use agents::{Account, Agent, Billing, DEFAULT_AGENT};
pub use forge::{ForgeKind, GITEA_TOKEN, Merge, forge_tokens, withheld_variables};
pub use network::{Destination, line_to_allow};
pub use paths::{Paths, config_home, expand_home, home, is_inside, is_outside, variable, xdg};
pub use phone::{AccessToken, Phone, Server, Topic};
pub use project::{
    Isolation, Land, Project, Reviewer, Rule, SandboxConfig, SandboxMode, is_passed,
};
pub use settings::*;
pub use shared_file::{
    SHARED_FILE, TRUST_COMMAND, TrustChange, Trusted, TrustedCopy, read_shared_file, shared_keys,
    shared_text,
};

// The one import that points up the layers. Each agent's folder holds its own `Profile`, so that
// adding an agent changes nothing here, and the lower layers read those facts through this type.
pub use crate::agent::AgentKind;
