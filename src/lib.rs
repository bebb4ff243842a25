//! Small Unix tools that run a queue of coding tasks overnight.
//!
//! The programs are the interface; this library is only what they share, and has no API of its own.
//! `docs/architecture.md` follows a job through the modules. Imports point only down this list,
//! and rightwards within a row:
//!
//! ```text
//! cli
//! setup  phone  commands  forge  retention  stats
//! tick
//! run  report
//! intake  queue  kg
//! verify  agent  repo
//! store  exec  sandbox
//! policy  prd
//! job  config  util
//! ```

mod agent;
mod cli;
mod commands;
mod config;
mod exec;
mod forge;
mod intake;
mod job;
mod kg;
mod phone;
mod policy;
mod prd;
mod queue;
mod repo;
mod report;
mod retention;
mod run;
mod sandbox;
mod setup;
mod stats;
mod store;
mod tick;
mod util;
mod verify;

#[doc(hidden)]
pub use cli::main;

// Links GCC's unwinder statically, so that the tools of a tick need not each load `libgcc_s`.
#[cfg(all(target_os = "linux", target_env = "gnu", not(target_feature = "crt-static")))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle,+whole-archive")]
#[allow(unsafe_code)]
unsafe extern "C" {}

/// Every property test tries the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
