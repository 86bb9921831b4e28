//! What the system says about processes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, process};

use rustix::process::Pid;

/// `words` as a shell would take them.
pub fn quote(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    let words =
        Vec::from_iter(words.into_iter().map(|word| word.as_ref().to_string_lossy().into_owned()));
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// The command line of a process.
pub fn command_line(process: Pid) -> String {
    let line = fs::read(format!("/proc/{process}/cmdline")).unwrap_or_default();
    quote(line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0).map(OsStr::from_bytes))
}

/// The folder that a process works in, unless this one does too.
pub fn other_folder(process: Pid) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{process}/cwd"))
        .ok()
        .filter(|folder| std::env::current_dir().ok().as_ref() != Some(folder))
}

/// The children of this process.
pub fn children() -> Vec<Pid> {
    let child = |entry: fs::DirEntry| {
        let (id, status) =
            (entry.file_name().to_str()?.parse().ok()?, fs::read(entry.path().join("stat")).ok()?);
        // The state and the parent follow the name, which is in parentheses and may hold anything.
        let fields = str::from_utf8(status.rsplit(|&byte| byte == b')').next()?).ok()?;
        Pid::from_raw(id).filter(|_| {
            fields.split_whitespace().nth(1).and_then(|parent| parent.parse().ok())
                == Some(process::id())
        })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
