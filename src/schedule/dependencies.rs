//! What a job waits for.
