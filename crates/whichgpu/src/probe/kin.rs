//! What Linux's `/proc` says of a process's relatives and belongings. Other systems have no such
//! folder, so there every answer is "none".

use std::{fs, path::PathBuf, str::FromStr, time::Duration};

use super::process::{ProcessId, living};

/// A bound on the walk down a family, which a fork bomb could make endless.
const MAX_FAMILY: usize = 4096;

/// A process's folder in `/proc`.
pub struct ProcFolder(pub PathBuf);

impl ProcFolder {
    pub fn of(pid: u32) -> Self {
        Self(format!("/proc/{pid}").into())
    }

    pub fn text(&self, file: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.0.join(file)).ok()?).into_owned())
    }

    /// The numbers on a line of `status`.
    pub fn status<T: FromStr>(&self, key: &str) -> Vec<T> {
        let status = self.text("status").unwrap_or_default();
        let value = status.lines().find_map(|line| line.strip_prefix(key)).unwrap_or_default();
        value.split_whitespace().filter_map(|it| it.parse().ok()).collect()
    }

    /// Fields of `stat`, numbered as in `proc(5)`. They follow the name, which can hold anything.
    pub fn stat<const N: usize>(&self, numbers: [usize; N]) -> Option<[String; N]> {
        let stat = self.text("stat")?;
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        Some(numbers.map(|it| fields.get(it - 3).copied().unwrap_or_default().to_owned()))
    }

    /// The RAM that it holds, leaving out files that it has mapped.
    pub fn resident_bytes(&self) -> Option<u64> {
        let kibibytes = ["RssAnon:", "RssShmem:"].into_iter().flat_map(|it| self.status(it));
        kibibytes.reduce(u64::saturating_add)?.checked_mul(1024)
    }
}

fn numbered_entries(folder: &str) -> impl Iterator<Item = u32> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter_map(|it| it.file_name().to_str()?.parse().ok())
}

/// Whether a thread is running, or waiting for a processor or a disk.
fn is_working(id: u32) -> bool {
    ProcFolder::of(id).stat([3]).is_some_and(|[state]| matches!(&*state, "R" | "D"))
}

pub fn name_of(pid: u32) -> Option<String> {
    Some(ProcFolder::of(pid).text("comm")?.trim_end().to_owned())
}

pub fn group_of(pid: u32) -> Option<u32> {
    ProcFolder::of(pid).stat([5])?[0].parse().ok()
}

pub fn all() -> impl Iterator<Item = u32> {
    numbered_entries("/proc")
}

/// The living processes that started no earlier than this one did.
pub fn younger_than(elder: &ProcessId) -> impl Iterator<Item = u32> + use<> {
    let started = elder.started;
    all().filter(move |&pid| living(pid).is_some_and(|it| Some(it.started) >= started))
}

/// The value that a variable had when the process started. An error if it is another user's,
/// or if it has written a title for itself over its variables.
pub fn variable_of(pid: u32, name: &str) -> std::io::Result<Option<String>> {
    let read = || fs::read(format!("/proc/{pid}/environ"));
    let mut all = read()?;
    if all.is_empty() && is_working(pid) {
        // It is empty for a moment in the middle of an `exec`.
        std::thread::sleep(Duration::from_millis(2));
        all = read()?;
    }
    let all = String::from_utf8_lossy(&all);
    let mut entries = all.split_terminator('\0');
    let value = entries.clone().find_map(|it| it.strip_prefix(name)?.strip_prefix('='));
    if value.is_none() && entries.any(|it| !it.contains('=')) {
        return Err(std::io::ErrorKind::InvalidData.into());
    }
    Ok(value.map(str::to_owned))
}

/// Whether it is of this user and this process group, and has outlived its parent there.
pub fn is_orphan_of(pid: u32, user: Option<u32>, group: u32) -> bool {
    // A shell's pipeline is a group too, and the shell is in the same session.
    let session_of = |pid| ProcFolder::of(pid).stat([6]);
    let is_adopted = |parent| session_of(parent) != session_of(pid) || parent == 1;
    let is_orphan = living(pid).is_some_and(|it| {
        it.user == user && is_adopted(it.parent) && group_of(it.parent) != Some(group)
    });
    is_orphan && pid != group && group_of(pid) == Some(group)
}

/// Whether it runs in a PID namespace below ours, as in a container.
pub fn is_contained(pid: u32) -> bool {
    ProcFolder::of(pid).status::<u32>("NSpid:").len() > 1
}

/// A process's open files from this descriptor up to the first gap: for each, a path that opens it
/// again, and the name that it has or had.
pub fn open_files(pid: u32, first: u16) -> impl Iterator<Item = (PathBuf, PathBuf)> {
    let links = (first..u16::MAX).map(move |it| PathBuf::from(format!("/proc/{pid}/fd/{it}")));
    links.map_while(|link| Some((link.clone(), link.read_link().ok()?)))
}

/// A process and its descendants.
fn family(pid: u32) -> Vec<u32> {
    let (mut family, mut next) = (vec![pid], 0);
    while let Some(&parent) = family.get(next).filter(|_| next < MAX_FAMILY) {
        let threads = numbered_entries(&format!("/proc/{parent}/task"));
        let children_of = |thread| ProcFolder::of(parent).text(&format!("task/{thread}/children"));
        let lists: String = threads.filter_map(children_of).collect();
        family.extend(lists.split_whitespace().filter_map(|it| it.parse::<u32>().ok()));
        next += 1;
    }
    family
}

/// The RAM that a process and its descendants hold, leaving out files that they have mapped.
pub fn ram_of_family(pid: u32) -> Option<u64> {
    let each = family(pid).into_iter().filter_map(|it| ProcFolder::of(it).resident_bytes());
    each.reduce(u64::saturating_add)
}

/// Whether a process or a descendant is waiting for a processor or a disk, and so is not hung.
pub fn is_family_working(pid: u32) -> bool {
    let threads_of = |pid| numbered_entries(&format!("/proc/{pid}/task"));
    family(pid).into_iter().flat_map(threads_of).any(is_working)
}
