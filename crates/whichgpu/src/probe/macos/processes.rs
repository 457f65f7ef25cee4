//! The programs that are running.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use super::living;
use crate::probe::running::{LaunchedWith, Running};

/// The processes whose executable's name is wanted.
pub fn running(is_wanted: impl Fn(&str) -> bool) -> Vec<Running> {
    let mut system = System::new();
    let details = ProcessRefreshKind::nothing()
        .with_cmd(UpdateKind::Always)
        .with_environ(UpdateKind::Always)
        .with_cwd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
    let describe = |(pid, process): (&Pid, &sysinfo::Process)| {
        let name = process.name().to_str().filter(|it| is_wanted(it))?;
        let living = living(pid.as_u32())?;
        let launch = process.cmd().split_first().map(|(_, arguments)| LaunchedWith {
            arguments: arguments.to_vec(),
            environment: process.environ().iter().map(|it| it.to_string_lossy().into()).collect(),
            folder: process.cwd().map(Into::into).unwrap_or_default(),
        });
        Some(Running {
            pid: pid.as_u32(),
            parent: living.parent,
            name: name.to_owned(),
            started: UNIX_EPOCH.checked_add(Duration::from_micros(living.started)),
            launch,
        })
    };
    system.processes().iter().filter_map(describe).collect()
}

/// Metal is in the system's shared cache, so a process's files would not show whether it uses a GPU.
pub fn mapped_files(_: u32) -> Option<BTreeMap<String, u64>> {
    None
}
