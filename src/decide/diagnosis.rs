//! Why a job failed.
