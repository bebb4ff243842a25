//! The command lines: one module a tool, and the one `main` that they share.

mod check;
mod classify;
mod complete;
mod forge;
mod gate;
mod generated;
mod kg;
mod kg_ingest;
mod memgate;
mod phone;
mod pick;
mod plan;
mod prd_create;
mod prd_import;
mod prd_lint;
mod queue;
mod reap;
mod retention;
mod review;
mod run;
mod sandbox;
mod setup;
mod shared;
mod sm;
mod stats;
mod status;
mod tick;

use std::process::ExitCode;

/// Names each tool once, for its entry point, its man page and its completions.
macro_rules! tools {
    ($($module:ident),* $(,)?) => {
        /// The programs' entry points. They are for `src/bin` alone.
        pub mod main {
            use super::*;
            $(pub fn $module() -> ExitCode { shared::main::<$module::Args>() })*

            pub fn sm() -> ExitCode {
                shared::exit_code(super::sm::run())
            }
        }

        /// Every tool's name.
        const TOOLS: &[&str] = &[$(<$module::Args as shared::Tool>::NAME),*];

        /// Every tool's command line and examples.
        fn manuals() -> Vec<shared::Manual> {
            vec![$(shared::manual::<$module::Args>()),*]
        }
    };
}

tools!(
    check, classify, forge, gate, kg, kg_ingest, memgate, phone, pick, plan, prd_create,
    prd_import, prd_lint, queue, reap, retention, review, run, sandbox, setup, stats, status, tick,
);
