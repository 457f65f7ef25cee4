//! The folder that holds the leases, and its lock. Every user can write there, so nothing in it is
//! trusted: no link is followed, nothing blocks, and each read has a limit.

#[cfg(unix)]
#[path = "unix.rs"]
mod os;
#[cfg(windows)]
#[path = "windows.rs"]
mod os;

use std::{
    fs::File,
    io::{self, Read, Write},
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

pub use self::os::*;
use super::pulse::is_responsive;

/// On Unix a lease is held through a descriptor from this one up, as scripts reuse the low ones.
pub const FIRST_DESCRIPTOR: u16 = 100;
const MAX_FILE_BYTES: u64 = 256 << 10;
/// How long a launch stands in line for the lock, unless it was told to wait for longer.
pub const LOCK_LIMIT: Duration = Duration::from_secs(15);
/// A lock that does not change hands for this long is held by a stopped process.
const STUCK_AFTER: Duration = Duration::from_secs(3);

pub fn location() -> PathBuf {
    std::env::var_os("WHICHGPU_LEASE_DIR")
        .filter(|it| !it.is_empty())
        .map_or_else(os::default_location, PathBuf::from)
}

/// A name that no other file has had.
pub fn unique_name(suffix: &str) -> String {
    use std::hash::{BuildHasher, RandomState};
    format!(
        "{}-{:016x}{suffix}",
        std::process::id(),
        RandomState::new().hash_one(crate::lease::record::now())
    )
}

/// The content of a plain file that is small enough to be one of ours.
pub fn read(file: &File) -> Option<Vec<u8>> {
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_FILE_BYTES)?;
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes).ok()?;
    Some(bytes)
}

impl Folder {
    /// Makes a file appear whole, and already held. It stays held until the result is closed.
    pub fn publish(&self, name: &str, content: &[u8]) -> io::Result<File> {
        let draft = unique_name(".draft");
        let mut file = self.create_held(&draft)?;
        let written = file.write_all(content).and_then(|()| self.rename(&draft, name));
        written.inspect_err(|_| self.remove(&draft))?;
        Ok(file)
    }

    /// The file, if some process still holds it.
    pub fn open_if_held(&self, name: &str) -> Option<File> {
        self.open_file(name).ok().filter(|it| self.is_held(name, it))
    }

    /// Whether the launch that made a file is still there, and has not been stopped.
    pub fn is_kept_up(&self, name: &str) -> bool {
        self.open_if_held(name).is_some_and(|it| it.metadata().is_ok_and(|it| is_responsive(&it)))
    }

    /// Takes the folder's lock. `None` if its holder is stuck, or if `limit` passes first.
    pub fn lock(&self, limit: Instant) -> Option<Lock> {
        let (mut last_change, mut stamp) = (Instant::now(), self.modified());
        let mut pause = Duration::from_micros(200);
        loop {
            match self.try_lock() {
                Ok(Some(lock)) => return Some(lock),
                Ok(None) if last_change.elapsed() < STUCK_AFTER && Instant::now() < limit => {}
                _ => return None,
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(20));
            // Each holder changes the folder's time, so a long queue is not taken for a stuck one.
            let latest = self.modified();
            if latest != stamp {
                (last_change, stamp) = (Instant::now(), latest);
            }
        }
    }
}
