//! The sandbox, on files that each test makes for it. Every world lies under `/tmp`.

mod tool;
mod world;
