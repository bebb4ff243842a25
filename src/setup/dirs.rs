//! The directories that the environment names.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use crate::config::home;

pub fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

pub fn xdg(name: &str, default: &str) -> Result<PathBuf> {
    variable(name).filter(|path| path.is_absolute()).map_or_else(|| Ok(home()?.join(default)), Ok)
}

pub fn config_home() -> Result<PathBuf> {
    xdg("XDG_CONFIG_HOME", ".config")
}
