//! Which jobs fit.
