//! Limits what a process may read and write. `plan` computes a policy without touching the machine,
//! `prepared` gathers the facts for it, and `backend` has the kernel enforce it.

#[cfg_attr(target_os = "linux", path = "landlock.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(not(any(target_os = "linux", target_os = "macos")), path = "unsupported.rs")]
pub mod backend;
mod denial;
pub mod entry;
mod known;
mod plan;
mod policy;
pub mod prepared;
pub mod seatbelt;
#[cfg(test)]
mod tests;

pub use denial::explain;
pub use known::{Cache, Variables, caches, place};
pub use plan::{Host, Needs, plan};
pub use policy::{Access, Policy};
