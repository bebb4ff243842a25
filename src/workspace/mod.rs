//! Worktree, gate and landing.
