//! Installs the tools on the user's machine, checks them there, and uninstalls them.
//!
//! Each part first plans its changes from what it finds, touching nothing. So a plan can be
//! shown before it is applied, a refusal leaves nothing half done, and a second run has no steps.

mod change;
pub mod claude_hook;
mod config_file;
pub mod cron;
pub mod doctor;
pub mod git_hook;
pub mod hosts;
pub mod init;
pub mod launchd;
pub mod log;
pub mod phone;
mod pull_requests;
pub mod shell;
pub mod skill;
pub mod systemd;
pub mod trust;
pub mod unattended;
pub mod uninstall;

pub use change::apply;
