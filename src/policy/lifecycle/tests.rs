//! The specification: what follows what, and the promises that hold whatever happens.

mod ladder;
mod promises;
mod reviews;
mod stories;
mod world;
