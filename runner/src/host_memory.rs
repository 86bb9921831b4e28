//! Says whether the host has room for a large allocation. Linux grants more memory than it has, and
//! kills the process that then uses it, so a successful allocation proves nothing.

use std::fs;
use std::path::Path;

/// A need of at most this many bytes is not worth reading the system's files for.
const NEGLIGIBLE_BYTES: usize = 64 << 20;

/// The host has less memory than a task needs.
#[derive(Debug, thiserror::Error)]
#[error("about {} MiB of host memory, and only {} MiB are available", .needed >> 20, .available >> 20)]
pub struct HostMemoryShortage {
    needed: usize,
    available: usize,
}

/// Fails if this process cannot use `needed` further bytes. It succeeds if the system does not say.
pub fn require(needed: usize) -> Result<(), HostMemoryShortage> {
    if needed <= NEGLIGIBLE_BYTES {
        return Ok(());
    }
    match available(Path::new("/")) {
        Some(available) if available < needed => Err(HostMemoryShortage { needed, available }),
        _ => Ok(()),
    }
}

/// The least of what the machine has free and what this process's control groups leave it. A
/// container or a batch job is usually limited by such a group.
fn available(root: &Path) -> Option<usize> {
    let of_machine = number_after("MemAvailable:", &root.join("proc/meminfo"));
    let groups = fs::read_to_string(root.join("proc/self/cgroup")).unwrap_or_default();
    let of_groups = groups.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let (mount, [limit, usage, cache]) = match controllers {
            "" => ("", ["memory.max", "memory.current", "inactive_file"]),
            "memory" => (
                "memory",
                ["memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"],
            ),
            _ => return None,
        };
        let room_in = |group: &Path| {
            let folder = root.join("sys/fs/cgroup").join(mount).join(group);
            let number = |name| fs::read_to_string(folder.join(name)).ok()?.trim().parse().ok();
            let (limit, usage): (usize, usize) = (number(limit)?, number(usage)?);
            // The kernel drops cached files before it kills a process.
            let cache = number_after(cache, &folder.join("memory.stat")).unwrap_or(0);
            Some(limit.saturating_sub(usage.saturating_sub(cache)))
        };
        Path::new(group).ancestors().filter_map(room_in).min()
    });
    of_groups.chain(of_machine.map(|kibibytes| kibibytes.saturating_mul(1024))).min()
}

/// The number in the line of `file` whose first word is `key`.
fn number_after(key: &str, file: &Path) -> Option<usize> {
    fs::read_to_string(file).ok()?.lines().find_map(|line| {
        let mut words = line.split_whitespace();
        words.next().filter(|&word| word == key).and(words.next())?.parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_of_the_machine_and_the_control_groups_counts() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            let file = root.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        };
        assert_eq!(available(root.path()), None);
        write("proc/meminfo", "MemTotal: 900 kB\nMemAvailable:   100 kB\n");
        write("proc/self/cgroup", "4:memory:/old\n0::/job/step\n");
        write("sys/fs/cgroup/job/step/memory.max", "max\n");
        write("sys/fs/cgroup/job/step/memory.current", "10\n");
        assert_eq!(available(root.path()), Some(102_400));
        write("sys/fs/cgroup/job/memory.max", "5000\n");
        write("sys/fs/cgroup/job/memory.current", "3000\n");
        write("sys/fs/cgroup/job/memory.stat", "anon 2500\ninactive_file 500\n");
        assert_eq!(available(root.path()), Some(2500));
        write("sys/fs/cgroup/memory/old/memory.limit_in_bytes", "900\n");
        write("sys/fs/cgroup/memory/old/memory.usage_in_bytes", "200\n");
        assert_eq!(available(root.path()), Some(700));
    }
}
