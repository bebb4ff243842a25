//! Scans a candidate for what must never land.
