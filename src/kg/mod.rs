//! One graph a project of what a developer has been asking for, built from their own prompts.

mod hook;
mod log;
mod mask;
mod noise;
mod prompt;

pub use hook::rotate_prompt_log;

/// Held by whoever changes a graph, a journal or an offset.
const INGEST_LOCK: &str = "kg";
