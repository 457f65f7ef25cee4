//! The lease folder on Unix. A file is held by `flock`, which the kernel ends with its last descriptor.

use std::{
    fs::File,
    io,
    os::unix::{
        fs::{FileTypeExt, MetadataExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Weak},
    time::{Duration, SystemTime},
};

use rustix::{
    event::{PollFd, PollFlags},
    fs::{self, AtFlags, FlockOperation, Mode, OFlags, Timespec, Timestamps},
    io::{Errno, FdFlags},
};

const READ: OFlags = OFlags::RDONLY
    .union(OFlags::NOFOLLOW)
    .union(OFlags::CLOEXEC)
    .union(OFlags::NONBLOCK)
    .union(OFlags::NOCTTY);

pub fn default_location() -> PathBuf {
    location_on(std::env::consts::OS, Path::is_dir).to_owned()
}

/// A folder that root has made comes first. `/dev/shm` is shared even with a service whose `/tmp` is private.
fn location_on(system: &str, exists: fn(&Path) -> bool) -> &'static Path {
    Path::new(match system {
        "linux" if exists(Path::new("/run/whichgpu")) => "/run/whichgpu",
        "linux" => "/dev/shm/whichgpu",
        // macOS deletes files in `/tmp` that nothing has touched for three days.
        _ => "/var/tmp/whichgpu",
    })
}

/// Linux stalls a process that has threads for about 20 ms each time its table of descriptors grows.
/// Leases use high descriptors, so this grows the table once, before a launch starts its threads.
pub fn make_room_for_descriptors() {
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile).current;
    let highest = limit.unwrap_or(u64::MAX).min(128).saturating_sub(1);
    if let Ok(root) = File::open("/") {
        let _ = rustix::io::fcntl_dupfd_cloexec(root, highest as i32);
    }
}

/// Whether a name failed to open because it has just gone, or is a link or a socket.
pub fn is_no_lease(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::LOOP | Errno::NXIO | Errno::OPNOTSUPP)
    )
}

pub fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|it| it.nlink() == 0)
}

pub fn give_to(file: &File, owner: Option<u32>) -> io::Result<()> {
    std::os::unix::fs::fchown(file, owner, None)
}

pub fn is_readable_within(pipe: &File, limit: Duration) -> bool {
    let mut wanted = [PollFd::new(pipe, PollFlags::IN)];
    rustix::event::poll(&mut wanted, limit.try_into().ok().as_ref()).is_ok_and(|it| it > 0)
}

pub struct Folder(File);

/// Closing it releases the lock.
pub struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // A child that another thread is just starting may have a copy of the descriptor.
        let _ = fs::flock(&self.0, FlockOperation::Unlock);
    }
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        // A final slash would make the system follow a link after all.
        let path: PathBuf = path.components().collect();
        Ok(Self(fs::open(path, READ | OFlags::DIRECTORY, Mode::empty())?.into()))
    }

    pub fn open_or_create(path: &Path) -> io::Result<Self> {
        let shared = Mode::from_raw_mode(0o1777);
        let is_new = match fs::mkdir(path, shared) {
            Ok(()) => true,
            Err(Errno::EXIST) => false,
            Err(error) => return Err(error.into()),
        };
        let folder = Self::open(path)?;
        if is_new {
            fs::fchmod(&folder.0, shared)?;
        }
        Ok(folder)
    }

    /// Whether any user can delete any other's files.
    pub fn lacks_sticky_bit(&self) -> bool {
        self.0.metadata().is_ok_and(|it| it.mode() & 0o1002 == 0o002)
    }

    pub fn modified(&self) -> Option<SystemTime> {
        self.0.metadata().and_then(|it| it.modified()).ok()
    }

    /// Whether its path has come to mean another folder, or none.
    pub fn is_stale(&self) -> bool {
        let identity = |it: std::fs::Metadata| (it.dev(), it.ino());
        let named = Self::open(&super::location()).and_then(|it| it.0.metadata());
        named.map(identity).ok() != self.0.metadata().map(identity).ok()
    }

    pub fn names(&self) -> io::Result<impl Iterator<Item = io::Result<String>> + use<>> {
        Ok(fs::Dir::read_from(&self.0)?
            .map(|it| Ok(it?.file_name().to_string_lossy().into_owned())))
    }

    /// A named pipe that any user can write to. It is open for writing here too, so it never ends.
    #[cfg(target_os = "linux")]
    pub fn create_pipe(&self, name: &str) -> io::Result<File> {
        fs::mkfifoat(&self.0, name, Mode::from_raw_mode(0o600))?;
        let pipe = fs::openat(&self.0, name, READ | OFlags::RDWR, Mode::empty());
        let pipe = pipe.inspect_err(|_| self.remove(name))?;
        fs::fchmod(&pipe, Mode::from_raw_mode(0o622))?;
        Ok(pipe.into())
    }

    /// macOS before 13 cannot make a pipe in an open folder.
    #[cfg(not(target_os = "linux"))]
    pub fn create_pipe(&self, _: &str) -> io::Result<File> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn write_to_pipe(&self, name: &str, byte: u8) -> io::Result<()> {
        let mut file = File::from(fs::openat(&self.0, name, READ | OFlags::WRONLY, Mode::empty())?);
        match file.metadata()?.file_type().is_fifo() {
            true => io::Write::write_all(&mut file, &[byte]),
            false => Err(io::ErrorKind::InvalidInput.into()),
        }
    }

    pub fn open_file(&self, name: &str) -> io::Result<File> {
        Ok(fs::openat(&self.0, name, READ, Mode::empty())?.into())
    }

    pub fn create_held(&self, name: &str) -> io::Result<File> {
        let readable = Mode::from_raw_mode(0o644);
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let file = fs::openat(&self.0, name, flags, Mode::from_raw_mode(0o600))?;
        // It is locked before others may open it, so that none can lock it first.
        fs::flock(&file, FlockOperation::NonBlockingLockExclusive)?;
        fs::fchmod(&file, readable)?;
        Ok(rustix::io::fcntl_dupfd_cloexec(&file, super::FIRST_DESCRIPTOR.into())
            .unwrap_or(file)
            .into())
    }

    /// Whether the descriptor that created the file is still open in some process.
    pub fn is_held(&self, _name: &str, file: &File) -> bool {
        fs::flock(file, FlockOperation::NonBlockingLockShared) == Err(Errno::WOULDBLOCK)
    }

    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    /// It fails, harmlessly, on another user's file.
    pub fn remove(&self, name: &str) {
        let _ = fs::unlinkat(&self.0, name, AtFlags::empty());
    }

    /// The lock is on the folder itself, so no user owns it and none can replace it.
    pub fn try_lock(&self) -> io::Result<Option<Lock>> {
        let handle = File::from(fs::openat(&self.0, ".", READ, Mode::empty())?);
        match fs::flock(&handle, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => return Ok(None),
            other => other?,
        }
        let now = Timespec { tv_sec: 0, tv_nsec: fs::UTIME_NOW };
        let _ = fs::futimens(&handle, &Timestamps { last_access: now, last_modification: now });
        Ok(Some(Lock(handle)))
    }
}

/// Lets this one command inherit a lease's descriptor, if the lease still lasts when it starts.
pub fn inherit_into(command: &mut Command, file: &Arc<File>) {
    let file = Arc::downgrade(file);
    let keep_open = move || match Weak::upgrade(&file) {
        Some(file) => Ok(rustix::io::fcntl_setfd(&*file, FdFlags::empty())?),
        None => Ok(()),
    };
    // SAFETY: between fork and exec it makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(keep_open) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_macs_leases_are_not_in_tmp_which_it_cleans() {
        assert_eq!(location_on("macos", |_| true), Path::new("/var/tmp/whichgpu"));
    }

    #[test]
    fn linux_keeps_leases_in_roots_folder_or_in_shared_memory() {
        assert_eq!(location_on("linux", |_| true), Path::new("/run/whichgpu"));
        assert_eq!(location_on("linux", |_| false), Path::new("/dev/shm/whichgpu"));
    }
}
