//! The lease folder: its files, its lock, and how waiters are woken.

pub mod bell;
pub mod folder;
mod heirs;
pub mod pulse;
pub mod register;
pub mod turn;

use std::{fs::File, io, sync::Arc};

use self::folder::Folder;
use super::record::Record;

pub const LEASE_SUFFIX: &str = ".lease";

/// A file of ours in the folder. Dropping it removes the file.
pub struct Held {
    folder: Arc<Folder>,
    pub name: String,
    pub file: Arc<File>,
}

impl Held {
    pub fn of(folder: &Arc<Folder>, record: &Record) -> io::Result<Self> {
        Self::publish(folder, LEASE_SUFFIX, &serde_json::to_vec(record)?)
    }

    fn publish(folder: &Arc<Folder>, suffix: &str, content: &[u8]) -> io::Result<Self> {
        let name = folder::unique_name(suffix);
        let file = Arc::new(folder.publish(&name, content)?);
        Ok(Self { file, folder: Arc::clone(folder), name })
    }

    /// Shows that a waiter has not been stopped. False if someone has deleted its file.
    pub fn touch(&self) -> bool {
        pulse::touch(&self.file);
        !folder::is_deleted(&self.file)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // A child may still have the file open, and it must never be put back.
        let _ = self.file.set_len(0);
        if folder::is_deleted(&self.file) {
            // A copy may have been put back, into a new folder.
            Folder::open(&folder::location()).into_iter().for_each(|it| it.remove(&self.name));
        }
        self.folder.remove(&self.name);
    }
}

impl std::fmt::Debug for Held {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

/// A clause that says what is wrong with the folder.
pub fn unusable(error: &io::Error) -> String {
    format!("the lease folder {} cannot be used: {error}", folder::location().display())
}
