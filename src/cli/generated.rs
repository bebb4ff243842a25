//! Keeps `man/` and `completions/` in step with the command lines.
