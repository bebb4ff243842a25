//! What a background process does to itself as it starts.

use std::fs;

/// Sets the name that `ps` and `pkill` see. Outside Linux, only `pkill -f` sees it.
pub fn take_name(name: &'static str) {
    super::error::set_program(name);
    if cfg!(target_os = "linux") {
        let _ = fs::write("/proc/self/comm", name);
    }
}

/// Closes every descriptor but the standard three, so that no caller's pipe or lock outlives the
/// caller. It must run before this process opens anything.
pub fn close_inherited() {
    let table = fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd"));
    let entries = table.into_iter().flatten().flatten();
    let open: Vec<i32> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        let _ = nix::unistd::close(descriptor);
    }
}
