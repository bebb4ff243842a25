//! Free disk space.

use std::path::Path;

use nix::sys::statvfs::statvfs;

pub fn free_disk_mb(path: &Path) -> Option<u64> {
    // Some network and FUSE file systems report no size at all.
    let disk = statvfs(path).ok().filter(|disk| disk.blocks() > 0)?;
    (u128::from(disk.blocks_available()) * u128::from(disk.fragment_size()) / (1 << 20))
        .try_into()
        .ok()
}

/// Whether the disk that holds `path` has too few bytes or inodes left to rely on.
pub fn is_full(path: &Path) -> bool {
    const FLOOR: u128 = 256 << 10;
    statvfs(path).is_ok_and(|disk| {
        let bytes = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
        (disk.blocks() > 0 && bytes < FLOOR) || (disk.files() > 0 && disk.files_available() == 0)
    })
}
