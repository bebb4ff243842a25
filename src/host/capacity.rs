//! Memory, load and disk.
