//! The disk cache of compiled programs.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// Part of every key, so that entries of another layout are never read.
const FORMAT: &str = "coincide program cache 2";

/// One compiled program's entry in the disk cache.
///
/// The cache only saves time: a damaged entry is a miss, and a folder that cannot be written is
/// ignored.
#[derive(Debug)]
pub struct ProgramCache {
    entry: Option<PathBuf>,
}

impl ProgramCache {
    /// The entry for `source` as `compiler` builds it for `device` with `options`, in
    /// `COINCIDE_CACHE_DIR` or else the user's cache folder. `COINCIDE_NO_CACHE` turns it off.
    pub fn entry(source: &str, options: &str, compiler: &str, device: &str) -> Self {
        let folder = Self::folder();
        let is_on =
            env::var_os("COINCIDE_NO_CACHE").is_none_or(|value| value.is_empty() || value == "0");
        Self::entry_in(folder.as_deref().filter(|_| is_on), [source, options, compiler, device])
    }

    /// The folder of coincide's caches, if the user has one.
    #[doc(hidden)]
    pub fn folder() -> Option<PathBuf> {
        let chosen = env::var_os("COINCIDE_CACHE_DIR").filter(|folder| !folder.is_empty());
        chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("coincide")))
    }

    /// Disables this entry if the program `reads_unknown_files`, because the key cannot cover them.
    pub fn unless(self, reads_unknown_files: bool) -> Self {
        Self { entry: self.entry.filter(|_| !reads_unknown_files) }
    }

    fn entry_in(folder: Option<&Path>, key: [&str; 4]) -> Self {
        let mut hasher = blake3::Hasher::new_derive_key(FORMAT);
        for part in key {
            hasher.update(blake3::hash(part.as_bytes()).as_bytes());
        }
        let entry = folder.map(|folder| folder.join(hasher.finalize().to_hex().as_str()));
        Self { entry }
    }

    /// The stored signatures and binary, if they are there and whole.
    pub fn load(&self) -> Option<(String, Vec<u8>)> {
        let stored = fs::read(self.entry.as_ref()?).ok()?;
        let (checksum, payload) = stored.split_first_chunk::<32>()?;
        if blake3::hash(payload) != *checksum {
            return None;
        }
        let (length, rest) = payload.split_first_chunk()?;
        let length = usize::try_from(u64::from_le_bytes(*length)).ok()?;
        let (signatures, binary) = rest.split_at_checked(length)?;
        Some((str::from_utf8(signatures).ok()?.to_owned(), binary.to_vec()))
    }

    /// Stores a binary with the text that its kernels' signatures are read from, since drivers
    /// do not report those for a binary.
    pub fn store(&self, signatures: &str, binary: &[u8]) {
        if let Some(entry) = &self.entry {
            let length = (signatures.len() as u64).to_le_bytes();
            let _ = write_entry(entry, &[&length, signatures.as_bytes(), binary].concat());
        }
    }
}

fn write_entry(entry: &Path, payload: &[u8]) -> io::Result<()> {
    let folder = entry.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(blake3::hash(payload).as_bytes())?;
    file.write_all(payload)?;
    file.persist(entry)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: [&str; 4] = ["source", "options", "compiler", "device"];

    #[test]
    fn an_entry_is_found_only_under_its_whole_key() {
        let folder = tempfile::tempdir().unwrap();
        let entry = |key| ProgramCache::entry_in(Some(folder.path()), key);
        entry(KEY).store("signatures", b"binary");
        assert_eq!(entry(KEY).load(), Some(("signatures".into(), b"binary".into())));
        for part in 0..KEY.len() {
            let mut key = KEY;
            key[part] = "other";
            assert_eq!(entry(key).load(), None);
        }
    }

    #[test]
    fn a_damaged_entry_is_a_miss() {
        let folder = tempfile::tempdir().unwrap();
        let cache = ProgramCache::entry_in(Some(folder.path()), KEY);
        cache.store("signatures", b"binary");
        let path = cache.entry.as_ref().unwrap();
        let whole = fs::read(path).unwrap();
        for length in 0..whole.len() {
            fs::write(path, &whole[..length]).unwrap();
            assert_eq!(cache.load(), None);
        }
    }
}
