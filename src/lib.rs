//! Small Unix tools that run a queue of coding tasks overnight.
//!
//! The programs are the interface; this library is only what they share, and has no API of its own.
//! `docs/architecture.md` follows a job through the modules. Imports point only down this list,
//! and rightwards within a row:
//!
//! ```text
//! cli
//! supervisor  commands  upkeep  setup  retention
//! steps  report
//! intake  tick  queue  kg
//! agent  site  landing
//! check
//! store  git  exec
//! advice  lifecycle
//! schedule  transcript  prd  sandbox
//! job  config  stream  base
//! ```

mod advice;
mod agent;
mod base;
mod check;
mod cli;
mod commands;
mod config;
mod exec;
mod git;
mod intake;
mod job;
mod kg;
mod landing;
mod lifecycle;
mod prd;
mod queue;
mod report;
mod retention;
mod sandbox;
mod schedule;
mod setup;
mod site;
mod steps;
mod store;
mod stream;
mod supervisor;
mod tick;
mod transcript;
mod upkeep;

#[doc(hidden)]
pub use cli::main;

/// Every property test tries the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
