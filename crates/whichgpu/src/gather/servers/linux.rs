//! What `/proc` shows of a process.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    process::Command,
    time::Instant,
};

use super::{
    examine::{Process, is_gpu_node, profile_of},
    log_file,
};
use crate::{
    probe::{kin::ProcFolder, program},
    runtimes::{Profile, Service, command_line::CommandLine},
};

pub type Source = ProcFolder;

pub fn processes() -> Vec<Process> {
    let root = PathBuf::from(std::env::var_os("WHICHGPU_TEST_ROOT").unwrap_or("/".into()));
    entries(&root.join("proc")).filter_map(read).collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
}

fn read(folder: PathBuf) -> Option<Process> {
    let pid = folder.file_name()?.to_str()?.parse().ok()?;
    let folder = ProcFolder(folder);
    let line = folder.text("cmdline")?;
    let mut words = line.split_terminator('\0');
    let command =
        CommandLine { program: words.next()?.into(), arguments: words.map(Into::into).collect() };
    profile_of(&command)?;
    Process::new(pid, command, folder.text("environ").unwrap_or_default().split('\0'), folder)
}

impl Process {
    pub fn parent(&self) -> Option<u32> {
        self.source.status("PPid:").first().copied()
    }

    /// Every user may read them.
    pub fn shows_its_arguments(&self) -> bool {
        true
    }

    /// How many bytes of each file are mapped, by the file's path.
    pub fn mapped_files(&self) -> Option<BTreeMap<String, u64>> {
        let maps = self.source.text("maps").filter(|it| !it.is_empty())?;
        let mut files = BTreeMap::new();
        for line in maps.lines() {
            let mut addresses = line.split(['-', ' ']).map(|it| u64::from_str_radix(it, 16));
            if let Some(path) = line.find('/').map(|at| &line[at..])
                && let (Some(Ok(start)), Some(Ok(end))) = (addresses.next(), addresses.next())
            {
                let bytes: &mut u64 = files.entry(path.to_owned()).or_default();
                *bytes = bytes.saturating_add(end.saturating_sub(start));
            }
        }
        Some(files)
    }

    pub fn open_files(&self) -> Vec<String> {
        let descriptors = entries(&self.source.0.join("fd"));
        descriptors.filter_map(|it| Some(fs::read_link(it).ok()?.to_str()?.to_owned())).collect()
    }

    /// A load shows in its open files.
    pub fn may_load_unseen(&self) -> bool {
        false
    }

    pub fn resident_bytes(&self) -> Option<u64> {
        self.source.resident_bytes()
    }

    /// In clock ticks since the boot.
    pub fn start_time(&self) -> Option<u64> {
        self.source.stat([22])?[0].parse().ok()
    }

    /// Where a path of this process leads.
    pub fn resolve(&self, path: &Path) -> PathBuf {
        match path.strip_prefix("/") {
            Ok(absolute) => self.source.0.join("root").join(absolute),
            Err(_) => self.source.0.join("cwd").join(path),
        }
    }

    pub fn is_cpu_build(&self) -> Option<bool> {
        let service = Profile::of(self.runtime).service?;
        let program = fs::read_link(self.source.0.join("exe")).ok()?;
        Some((service.is_cpu_build)(&self.resolve(program.parent()?)))
    }

    pub fn denied_nodes(&self) -> BTreeSet<String> {
        let Some(&user @ 1..) = self.source.status::<u32>("Uid:").get(1) else {
            return BTreeSet::new();
        };
        let groups = [self.source.status::<u32>("Gid:"), self.source.status("Groups:")].concat();
        let root = self.source.0.join("root");
        let denied = |path: PathBuf| {
            let name = format!("/{}", path.strip_prefix(&root).ok()?.to_str()?);
            let node = is_gpu_node(&name).then(|| path.metadata().ok())??;
            let shift = match node.uid() == user {
                true => 6,
                false if groups.contains(&node.gid()) => 3,
                false => 0,
            };
            // An access control list, as a desktop login gets, can grant more than the mode does.
            let has_list =
                rustix::fs::getxattr(&path, "system.posix_acl_access", &mut [0_u8; 0][..]).is_ok();
            ((node.mode() >> shift) & 0o6 != 0o6 && !has_list).then_some(name)
        };
        entries(&root.join("dev"))
            .chain(entries(&root.join("dev/dri")))
            .filter_map(denied)
            .collect()
    }

    /// The file that its standard error goes to, or else the journal of its service.
    pub fn log(&self, service: &Service, deadline: Instant) -> Option<String> {
        let unit = service.name;
        log_file(&self.source.0.join("fd/2")).or_else(|| {
            self.source.text("cgroup").filter(|it| it.contains(&format!("/{unit}.service")))?;
            let mut journal = Command::new(program::locate(Path::new("journalctl"))?);
            journal.args(["-u", unit, "-b", "-q", "--no-pager", "-o", "cat", "-n", "10000"]);
            Some(program::run(journal, deadline).ok()?.stdout)
        })
    }
}
