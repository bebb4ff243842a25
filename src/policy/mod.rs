//! Every decision about jobs and the machine. Pure: the time and every fact are passed in.

pub mod advice;
pub mod attention;
pub mod declared;
pub mod forge;
pub mod gate_output;
pub mod lifecycle;
pub mod machine;
pub mod merge_queue;
pub mod phone;
mod repetition;
pub mod resemblance;
pub mod review_answer;
pub mod schedule;
pub mod tested;
pub mod union;
pub mod verdict;
