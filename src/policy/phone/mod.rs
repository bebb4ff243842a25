//! What is sent to the person's phone, and what a reply from it may do.

pub mod message;
pub mod offer;
pub mod record;
pub mod reply;
