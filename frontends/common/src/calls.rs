//! The calls that findings may refer to, each with its backtrace.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexSet;
use procfs_core::FromRead;
use procfs_core::process::{MMPermissions, MMapPath, MemoryMap, MemoryMaps};
use rustc_hash::FxBuildHasher;

/// Names a [`CallSite`].
pub type CallId = u32;

/// A place from which the program calls an entry point.
#[derive(PartialEq, Eq, Hash)]
pub struct CallSite {
    /// The name of the entry point.
    pub entry: &'static str,
    /// The return addresses, from the innermost.
    pub frames: Vec<u64>,
    /// The kernel that it launches.
    pub kernel: Option<Arc<str>>,
}

/// The program's code at some addresses.
pub struct CodeMapping {
    start: u64,
    end: u64,
    /// The program or the library.
    pub file: PathBuf,
    /// The address of the file's first byte.
    pub base: u64,
}

impl CodeMapping {
    /// How many of its bytes lie at and after `address`.
    pub fn bytes_from(&self, address: u64) -> usize {
        (self.end - address) as usize
    }
}

/// The places from which one process has made calls.
pub struct Calls {
    process: u32,
    sites: IndexSet<CallSite, FxBuildHasher>,
    /// It is read while the process runs, since a finding may come after its end.
    code: Vec<CodeMapping>,
}

impl Calls {
    /// None yet, of the process with this id.
    pub fn new(process: u32) -> Self {
        Self { process, sites: IndexSet::default(), code: Vec::new() }
    }

    /// The id of `site`.
    pub fn add(&mut self, site: CallSite) -> CallId {
        let (index, is_new) = self.sites.insert_full(site);
        if is_new && self.sites[index].frames.iter().any(|&address| self.code_at(address).is_none())
        {
            self.read_code();
        }
        index as CallId
    }

    /// The site with this `id`.
    pub fn get(&self, id: CallId) -> &CallSite {
        &self.sites[id as usize]
    }

    /// The code that has the byte at `address`, if a call has come from there.
    pub fn code_at(&self, address: u64) -> Option<&CodeMapping> {
        self.code.iter().rfind(|code| (code.start..code.end).contains(&address))
    }

    fn read_code(&mut self) {
        let mut bases = Vec::<(PathBuf, u64)>::new();
        for MemoryMap { address: (start, end), perms, offset, pathname, .. } in self.mappings() {
            let MMapPath::Path(file) = pathname else { continue };
            bases.extend((offset == 0).then(|| (file.clone(), start)));
            if perms.contains(MMPermissions::EXECUTE)
                && self.code_at(start).is_none_or(|known| known.file != file)
                && let Some(&(_, base)) = bases.iter().rfind(|(known, _)| *known == file)
            {
                self.code.push(CodeMapping { start, end, file, base });
            }
        }
    }

    fn mappings(&self) -> Vec<MemoryMap> {
        MemoryMaps::from_file(format!("/proc/{}/maps", self.process))
            .map(|maps| maps.0)
            .unwrap_or_default()
    }

    fn mapping_at(&self, address: u64) -> Option<MemoryMap> {
        self.mappings().into_iter().find(|map| (map.address.0..map.address.1).contains(&address))
    }

    /// How many bytes the program can read at `address`, up to the end of their mapping.
    pub fn readable_at(&self, address: u64) -> usize {
        let mapping =
            self.mapping_at(address).filter(|map| map.perms.contains(MMPermissions::READ));
        mapping.map_or(0, |map| (map.address.1 - address) as usize)
    }

    /// Whether the program has memory for `len` bytes from `address`. Small sizes are not looked into,
    /// since that takes long, and they cannot exhaust the worker.
    pub fn may_have(&self, address: u64, len: usize) -> bool {
        len <= 64 << 20 || self.can_read(address, len)
    }

    /// Whether all `len` bytes at `address` are mapped.
    pub fn can_read(&self, address: u64, len: usize) -> bool {
        let next = |&found: &usize| {
            Some(found + NonZero::new(self.readable_at(address + found as u64))?.get())
        };
        std::iter::successors(Some(0), next).any(|found| found >= len)
    }

    /// The program or the library that has the byte at `address`.
    pub fn file_at(&self, address: u64) -> Option<PathBuf> {
        if let MMapPath::Path(file) = self.mapping_at(address)?.pathname {
            Some(file)
        } else {
            None
        }
    }
}
