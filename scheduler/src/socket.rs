//! Creates the socket's file with the right permissions, and replaces one that a dead scheduler
//! left.

use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use rustix::fs::Mode;
use rustix::process::umask;

/// A socket that is listened on. Dropping it removes its file.
pub struct Socket {
    pub(crate) listener: UnixListener,
    path: PathBuf,
    inode: u64,
}

impl Socket {
    /// Its file has the permissions `mode` from the start. That changes the process's mask for a
    /// moment, so no other thread may be making files.
    pub fn bind(path: &Path, mode: u32) -> io::Result<Self> {
        let address = address(path)?;
        // Of two schedulers that start at once, one must not take the other's for stale.
        let folder = path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."));
        let _alone = File::open(folder).inspect(lock_briefly);
        remove_if_stale(path)?;

        let usual = umask(Mode::from_raw_mode(!mode & 0o777));
        let listener = UnixListener::bind_addr(&address);
        umask(usual);
        let socket =
            Self { listener: listener?, path: path.to_owned(), inode: fs::metadata(path)?.ino() };
        socket.listener.set_nonblocking(true)?;
        Ok(socket)
    }
}

/// Any program can lock a folder such as `/tmp`, and for good, so this gives up after a second.
fn lock_briefly(folder: &File) {
    for _ in 0..100 {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_millis(10)),
            _ => return,
        }
    }
}

pub(crate) fn address(path: &Path) -> io::Result<SocketAddr> {
    SocketAddr::from_pathname(path)
        .map_err(|_| io::Error::other("the path of a socket may have at most 107 bytes"))
}

fn remove_if_stale(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        Ok(found) if !found.file_type().is_socket() => {
            return Err(io::Error::other("it exists, and is no socket"));
        }
        other => other?,
    };
    match UnixStream::connect(path) {
        Ok(_) => {
            Err(io::Error::other("a scheduler, or another program, is listening there already"))
        }
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => fs::remove_file(path),
        Err(error) => Err(error),
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            let _ = fs::remove_file(&self.path);
        }
    }
}
