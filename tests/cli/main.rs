//! The programs, end to end. One test binary keeps linking quick.

#![allow(clippy::unwrap_used)]

mod agents;
mod bounds;
mod check;
mod classify;
mod cost;
mod crash;
mod create;
mod docs;
mod evening;
mod gate_lines;
mod git_calls;
mod git_traps;
mod git_version;
mod import;
mod kg;
mod landing;
mod layers;
mod limits;
mod lint;
mod memgate;
mod morning;
mod night;
mod pick;
mod plan_import;
mod plans;
mod project_tables;
mod queue;
mod real_claude;
mod reap;
mod retention;
mod rooms;
mod sandbox;
mod scrutiny;
mod setup;
mod status;
mod steer;
mod supervise;
mod sync;
mod tick;
mod titles;
mod train;
mod unwell;
mod upgrade;
mod world;
