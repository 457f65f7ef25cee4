//! What the system says of a process: whether it is the one that took a lease, and whose it is.

use std::{fs::Metadata, sync::LazyLock};

use serde::{Deserialize, Serialize};

#[cfg(any(target_os = "macos", windows))]
pub use super::system::living;

/// A process, told apart from any that had or will have its id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProcessId {
    pub pid: u32,
    /// When it started, in the system's own units.
    pub started: Option<u64>,
    pub boot: Option<String>,
    /// The PID namespace in which the id counts.
    pub namespace: Option<String>,
}

/// A process that is alive. A zombie is not.
pub struct Living {
    /// 0 if it has none.
    pub parent: u32,
    pub(super) started: u64,
    /// `None` on Windows, as a file's owner is.
    pub(super) user: Option<u32>,
}

/// This boot, and this PID namespace.
static HERE: LazyLock<(Option<String>, Option<String>)> = LazyLock::new(|| {
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .ok()
        .map(|it| it.trim().to_owned());
    (boot, std::fs::read_link("/proc/self/ns/pid").ok().map(|it| it.display().to_string()))
});

impl ProcessId {
    pub fn of(pid: u32) -> Self {
        let (boot, namespace) = HERE.clone();
        Self { pid, started: living(pid).map(|it| it.started), boot, namespace }
    }

    /// Whether its id means here what it meant where it was written.
    pub fn counts_here(&self) -> bool {
        (&self.boot, &self.namespace) == (&HERE.0, &HERE.1)
    }

    /// A word for its PID namespace.
    pub fn view(&self) -> String {
        self.namespace.clone().unwrap_or_default()
    }

    pub fn is_from_another_boot(&self) -> bool {
        self.boot.is_some() && HERE.0.is_some() && self.boot != HERE.0
    }

    /// Whether it still runs, as the user who owns its file. Otherwise anyone could lease in its name.
    pub fn is_alive_as(&self, owner: Option<u32>) -> bool {
        let is_same = |it: Living| Some(it.started) == self.started && it.user == owner;
        self.counts_here() && living(self.pid).is_some_and(is_same)
    }
}

#[cfg(target_os = "linux")]
pub fn living(pid: u32) -> Option<Living> {
    let folder = super::kin::ProcFolder::of(pid);
    let [state, parent, started] = folder.stat([3, 4, 22])?;
    let user = owner_of(&folder.0.metadata().ok()?);
    let living = Living { parent: parent.parse().ok()?, started: started.parse().ok()?, user };
    (!matches!(&*state, "Z" | "X")).then_some(living)
}

/// Here a lease lasts only as long as its file is held.
#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
pub fn living(_: u32) -> Option<Living> {
    None
}

#[cfg(unix)]
pub fn owner_of(file: &Metadata) -> Option<u32> {
    Some(std::os::unix::fs::MetadataExt::uid(file))
}

#[cfg(not(unix))]
pub fn owner_of(_: &Metadata) -> Option<u32> {
    None
}

#[cfg(all(test, any(target_os = "linux", target_os = "macos", windows)))]
mod tests {
    use std::{
        process::{Command, Stdio},
        time::{Duration, Instant},
    };

    use super::*;

    #[test]
    fn a_child_has_its_parent_and_lives_until_it_ends() {
        let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let owner = owner_of(&tempfile::tempfile().unwrap().metadata().unwrap());
        let id = ProcessId::of(child.id());
        assert_eq!(living(child.id()).map(|it| it.parent), Some(std::process::id()));
        assert!(id.is_alive_as(owner));
        let namesake = ProcessId { started: id.started.map(|it| it + 1), ..id.clone() };
        assert!(!namesake.is_alive_as(owner));

        child.kill().unwrap();
        let limit = Instant::now() + Duration::from_secs(20);
        while id.is_alive_as(owner) {
            assert!(Instant::now() < limit, "it is taken for alive until it is reaped");
            std::thread::sleep(Duration::from_millis(10));
        }
        child.wait().unwrap();
    }
}
