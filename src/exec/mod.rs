//! Starting, watching and ending processes.

pub mod child;
pub mod crash;
pub mod editor;
pub mod env;
pub mod foreground;
pub mod http;
pub mod interrupt;
pub mod keeper;
pub mod output;
pub mod spec;
pub mod stopwatch;
pub mod sys;
pub mod wait;
