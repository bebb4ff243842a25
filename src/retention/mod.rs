//! Keeps the store small.
