//! A job's life. Pure.

pub mod after_run;
