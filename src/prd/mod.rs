//! The task file.
