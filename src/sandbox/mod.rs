//! What a confined process may read and write. Nothing here touches the machine: `exec::sandbox`
//! gathers the facts, and `exec::sys` has the kernel enforce the result.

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
