//! What a confined process may read and write. Nothing here touches the machine: `exec::sandbox`
//! gathers the facts, and `exec::sys` has the kernel enforce the result.

mod denial;
mod known;
mod plan;
mod policy;
pub mod seatbelt;
#[cfg(test)]
mod tests;

pub use denial::explain;
pub use known::{Cache, caches};
pub use plan::{Host, Needs, plan};
pub use policy::{Access, Policy};
