//! Which jobs start.
