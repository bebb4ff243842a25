//! What a person asks of a job, or of the whole queue.

pub mod edit;
pub mod steer;
