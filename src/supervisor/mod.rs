//! Runs one job.
