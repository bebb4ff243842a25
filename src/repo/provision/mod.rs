//! What a fresh room needs before anything can run in it: copies, links, set-up and build products.

mod cargo_target;
pub mod environment;
pub mod files;
pub mod installs;
mod products;
pub mod set_up;
pub mod share;
pub mod venv;
pub mod warm;
