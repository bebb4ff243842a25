//! The specification: what follows what, and the promises that hold whatever happens.

mod promises;
mod stories;
mod world;
