//! The evening: `sm-status tonight`, and shaping the queue before the night.

mod shaping;
mod tonight;
