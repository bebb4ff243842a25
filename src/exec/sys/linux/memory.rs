//! Memory: the lower of what the machine and each cgroup above us allow.

use std::fs;
use std::path::Path;

use crate::exec::sys::backend::Memory;

/// Where one version of cgroups keeps its figures.
struct Cgroups {
    controller: &'static str,
    mount: &'static str,
    limits: &'static [&'static str],
    usage: &'static str,
    reclaimable: &'static [&'static str],
}

const CGROUPS: [Cgroups; 2] = [
    Cgroups {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limits: &["memory.limit_in_bytes"],
        usage: "memory.usage_in_bytes",
        reclaimable: &["total_inactive_file", "total_active_file"],
    },
    Cgroups {
        controller: "",
        mount: "sys/fs/cgroup",
        limits: &["memory.max", "memory.high"],
        usage: "memory.current",
        reclaimable: &["inactive_file", "active_file", "slab_reclaimable"],
    },
];

impl Memory {
    pub(super) fn under(root: &Path) -> Option<Memory> {
        let own = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
        let groups = CGROUPS.iter().flat_map(|version| {
            // In a container only the top of our path may be mounted, so every level is tried.
            let levels = version.own_path(&own).into_iter().flat_map(Path::ancestors);
            levels.filter_map(|level| version.memory(&root.join(version.mount).join(level)))
        });
        Memory::of_machine(root).into_iter().chain(groups).reduce(|a, b| Memory {
            total: a.total.min(b.total),
            available: a.available.min(b.available),
        })
    }

    fn of_machine(root: &Path) -> Option<Memory> {
        let table = fs::read_to_string(root.join("proc/meminfo")).ok()?;
        let bytes = |name| field(&table, name)?.checked_mul(1024);
        Some(Memory { total: bytes("MemTotal:")?, available: bytes("MemAvailable:")? })
    }
}

impl Cgroups {
    fn own_path<'a>(&self, table: &'a str) -> Option<&'a Path> {
        table.lines().find_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let ours = controllers.split(',').any(|name| name == self.controller);
            ours.then(|| Path::new(path.trim_start_matches('/')))
        })
    }

    fn memory(&self, group: &Path) -> Option<Memory> {
        let read = |name: &str| fs::read_to_string(group.join(name)).ok();
        let number = |name: &str| read(name)?.trim().parse::<u64>().ok();
        // Version 1 writes "no limit" as a number near 2^63.
        let total = self.limits.iter().filter_map(|name| number(name)).min();
        let total = total.filter(|limit| *limit < 1 << 60)?;
        let stat = read("memory.stat").unwrap_or_default();
        let cache: u64 = self.reclaimable.iter().filter_map(|name| field(&stat, name)).sum();
        let used = number(self.usage)?.saturating_sub(cache);
        Some(Memory { total, available: total.saturating_sub(used) })
    }
}

/// The number after `name` in a table of `name number` lines.
fn field(table: &str, name: &str) -> Option<u64> {
    let mut lines = table.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next()? == name).then(|| words.next()?.parse().ok())?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MEMINFO: (&str, &str) =
        ("proc/meminfo", "MemTotal:   16 kB\nMemFree: 1 kB\nMemAvailable:  8 kB\n");

    fn memory(files: &[(&str, &str)]) -> Option<(u64, u64)> {
        let root = tempfile::tempdir().unwrap();
        for (name, contents) in files {
            let path = root.path().join(name.replace("CG", "sys/fs/cgroup"));
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, contents).unwrap();
        }
        Memory::under(root.path()).map(|memory| (memory.total, memory.available))
    }

    #[test]
    fn with_no_limit_the_machine_decides_and_with_no_proc_nothing_is_known() {
        let own = ("proc/self/cgroup", "0::/a\n");
        let unlimited = [MEMINFO, own, ("CG/a/memory.max", "max\n"), ("CG/a/memory.current", "5")];
        assert_eq!(memory(&unlimited), Some((16_384, 8192)));
        assert_eq!(memory(&[]), None);
    }

    #[test]
    fn the_tightest_cgroup_above_us_decides_and_its_cache_is_free() {
        let files = [
            MEMINFO,
            ("proc/self/cgroup", "0::/a/b\n"),
            ("CG/a/b/memory.max", "5000\n"),
            ("CG/a/b/memory.current", "100\n"),
            ("CG/a/memory.max", "6000\n"),
            ("CG/a/memory.current", "5500\n"),
            ("CG/a/memory.stat", "anon 4000\nfile 1500\ninactive_file 700\nactive_file 300\n"),
        ];
        assert_eq!(memory(&files), Some((5000, 1500)));
    }

    #[test]
    fn a_version_1_container_is_read_at_the_top_of_its_mount() {
        let files = [
            MEMINFO,
            ("proc/self/cgroup", "5:cpu:/\n4:blkio,memory:/docker/abc\n0::/\n"),
            ("CG/memory/memory.limit_in_bytes", "4000\n"),
            ("CG/memory/memory.usage_in_bytes", "3900\n"),
            ("CG/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 900\n"),
        ];
        assert_eq!(memory(&files), Some((4000, 1000)));
    }
}
