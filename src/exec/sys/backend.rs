//! Chooses the back end.

use std::env;
use std::sync::LazyLock;

use super::facts::Backend;
use super::portable::Portable;

pub fn is_portable() -> bool {
    static IS_ASKED: LazyLock<bool> =
        LazyLock::new(|| env::var_os("SM_PORTABLE").is_some_and(|value| value == "1"));
    !cfg!(target_os = "linux") || *IS_ASKED
}

pub fn backend() -> &'static dyn Backend {
    #[cfg(target_os = "linux")]
    if !is_portable() {
        return &super::linux::Linux;
    }
    &Portable
}
