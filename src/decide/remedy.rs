//! The command that moves a job on.
