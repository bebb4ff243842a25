//! Reads agent logs.
