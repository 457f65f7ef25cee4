//! Puts each process's use of a GPU down to a lease or to an outsider, where that can be seen.

use std::collections::{HashMap, HashSet};

use super::{
    record::LEASE_VARIABLE,
    rules::{Figures, File, Gauge, Role},
    store::register::Register,
};
use crate::{
    GpuMemory, Kind, MemoryReport, Os, Pool, Process,
    facts::UnitKey,
    probe::{
        kin,
        process::{ProcessId, living},
    },
};

const MAX_GENERATIONS: usize = 64;

/// Who may own a process.
#[derive(Default)]
struct Holders<'h> {
    leases: Vec<&'h File>,
    /// The processes here that took those leases, after the one that asks. Their descendants are theirs.
    running: Vec<&'h ProcessId>,
    /// Those, and the ones that have ended and left a process behind.
    local: Vec<&'h ProcessId>,
    /// Each process that was left behind, with the one that took its lease.
    heirs: Vec<(u32, &'h ProcessId)>,
}

/// `report` has the free memory and the processes as they were just before. `after` has the
/// processes just after: memory that came or went in between must count as still owed.
pub fn figures(
    register: Option<&Register>,
    asker: &ProcessId,
    report: &MemoryReport,
    after: &[GpuMemory],
) -> Figures {
    Holders::of(register, asker).figures(report, after)
}

/// For each process on a GPU that runs under a lease, or under the asker, the process that took it.
pub fn owners(
    register: Option<&Register>,
    asker: &ProcessId,
    report: &MemoryReport,
) -> HashMap<u32, ProcessId> {
    let holders = Holders::of(register, asker);
    let processes = report.gpus.iter().flat_map(listed);
    processes.filter_map(|it| Some((it.pid, holders.owner_of(it.pid)?.clone()))).collect()
}

/// The figures where no process belongs to a lease. It looks at nothing but the report, which may
/// be of another machine.
pub fn of_strangers(report: &MemoryReport) -> Figures {
    Holders::default().figures(report, &report.gpus)
}

impl<'h> Holders<'h> {
    fn of(register: Option<&'h Register>, asker: &'h ProcessId) -> Self {
        let mut holders = Self { running: vec![asker], local: vec![asker], ..Self::default() };
        for (file, keeper) in
            register.into_iter().flat_map(Register::holders).filter(|(it, _)| !it.record.detached)
        {
            let process = &file.record.process;
            let is_running = process.is_alive_as(keeper.owner);
            holders.leases.push(file);
            holders.running.extend(is_running.then_some(process));
            holders.heirs.extend(keeper.heir.iter().map(|it| (it.pid, process)));
            let is_new = !holders.local.contains(&process);
            holders
                .local
                .extend((is_new && (is_running || keeper.heir.is_some())).then_some(process));
        }
        holders
    }

    fn figures(&self, report: &MemoryReport, after: &[GpuMemory]) -> Figures {
        let asker = self.running.first().copied();
        let mut gauges = Vec::new();
        for gpu in &report.gpus {
            let whole = self.gauge_of(gpu, after.iter().find(|it| it.id == gpu.id));
            let parts = self.gauges_of_parts(gpu, &whole, gauges.len());
            gauges.push(whole);
            gauges.extend(parts);
        }
        let pool = Pool {
            total_bytes: report.host.ram_total_bytes,
            free_bytes: report.host.ram_available_bytes,
        };
        if pool.free_bytes.is_some() {
            let has_ram = |it: &&&ProcessId| {
                Some(**it) == asker
                    || self
                        .leases
                        .iter()
                        .any(|lease| lease.record.host.is_some() && lease.record.process == ***it)
            };
            let mut meters: Vec<_> = self
                .running
                .iter()
                .filter(has_ram)
                .filter_map(|&it| Some((it.clone(), kin::ram_of_family(it.pid)?)))
                .collect();
            meters.sort_by_key(|(it, _)| it.pid);
            meters.dedup_by_key(|(it, _)| it.pid);
            gauges.push(Gauge {
                key: UnitKey::ram(),
                pool,
                room_if_alone: pool.total_bytes.filter(|_| report.host.os == Some(Os::Macos)),
                role: Role::Ram,
                meters,
                ..Gauge::default()
            });
        }
        Figures { view: asker.map(ProcessId::view).unwrap_or_default(), gauges }
    }

    fn owner_of(&self, pid: u32) -> Option<&'h ProcessId> {
        let family = std::iter::successors(Some(pid), |&it| {
            living(it).map(|it| it.parent).filter(|&it| it != 0)
        });
        let owners = self.running.iter().map(|&it| (it.pid, it)).chain(self.heirs.iter().copied());
        let nearest =
            family.take(MAX_GENERATIONS).find_map(|pid| owners.clone().find(|it| it.0 == pid));
        nearest.map(|(_, owner)| owner).or_else(|| {
            // A daemon has left its family, and a container has its own ids. Both have the variable.
            let name = kin::variable_of(pid, LEASE_VARIABLE).ok()??;
            self.leases.iter().find(|it| it.name == name).map(|it| &it.record.process)
        })
    }

    fn gauge_of(&self, gpu: &GpuMemory, after: Option<&GpuMemory>) -> Gauge {
        let carve_out_free = gpu.memory.dedicated.and_then(|it| it.free_bytes).unwrap_or(0);
        let mut gauge = Gauge {
            key: gpu.key(),
            pool: gpu.memory.whole(),
            room_if_alone: gpu.room_if_alone,
            role: if gpu.kind == Kind::Integrated {
                Role::Integrated { carve_out_free }
            } else {
                Role::Card
            },
            is_complete: gpu.processes_complete == Some(true),
            ..Gauge::default()
        };
        // Where every process is seen, a command that has none here holds nothing.
        let idle = self.local.iter().filter(|_| gauge.is_complete);
        let mut meters: Vec<(&ProcessId, u64)> = idle.map(|&it| (it, 0)).collect();
        let (before, after) = (listed(gpu), after.map_or(Vec::new(), listed));
        let (mut unsized_owners, mut seen) = (Vec::new(), HashSet::new());
        for process in before.iter().chain(&after).filter(|it| seen.insert(it.pid)) {
            let bytes_in = |list: &[&Process]| {
                let own = list.iter().filter(|it| it.pid == process.pid);
                own.filter_map(|it| it.used_bytes).fold(0, u64::saturating_add)
            };
            let (one, other) = (bytes_in(&before), bytes_in(&after));
            let mut unowned = one.max(other);
            let is_live = !self.running.is_empty();
            match is_live.then(|| self.owner_of(process.pid)).flatten() {
                Some(owner) if process.used_bytes.is_none() => unsized_owners.push(owner),
                Some(owner) => {
                    unowned -= one.min(other);
                    match meters.iter_mut().find(|(it, _)| *it == owner) {
                        Some((_, bytes)) => *bytes = bytes.saturating_add(one.min(other)),
                        None => meters.push((owner, one.min(other))),
                    }
                }
                // It may belong to a lease that we cannot tie it to.
                None if is_live && kin::is_contained(process.pid) => continue,
                None if process.computes == Some(true) => {
                    gauge.computing_bytes = gauge.computing_bytes.saturating_add(unowned);
                }
                None => {}
            }
            gauge.outsider_bytes = gauge.outsider_bytes.saturating_add(unowned);
        }
        meters.retain(|(it, _)| !unsized_owners.contains(it));
        gauge.meters = meters.into_iter().map(|(it, bytes)| (it.clone(), bytes)).collect();
        gauge
    }

    /// The driver gives use for a whole GPU, which says nothing of each of a process's several parts.
    fn gauges_of_parts(&self, gpu: &GpuMemory, whole: &Gauge, place: usize) -> Vec<Gauge> {
        let keeps_to = |process: &ProcessId, id: &str| {
            let leases = self.leases.iter().filter(|it| it.record.process == *process);
            let mut own = leases
                .flat_map(|it| &it.record.units)
                .map(|it| &it.key.id)
                .filter(|id| gpu.partitions.iter().any(|it| it.id == **id))
                .peekable();
            own.peek().is_some() && own.all(|it| it == id)
        };
        let gauge = |part: &crate::Partition| Gauge {
            key: UnitKey::part(&part.id),
            pool: part.memory,
            role: Role::PartOf(place),
            meters: whole.meters.iter().filter(|(it, _)| keeps_to(it, &part.id)).cloned().collect(),
            ..Gauge::default()
        };
        gpu.partitions.iter().map(gauge).collect()
    }
}

/// In a container a process with no name has an id of the host's, which here is another process.
fn listed(gpu: &GpuMemory) -> Vec<&Process> {
    let is_complete = gpu.processes_complete == Some(true);
    gpu.processes.iter().flatten().filter(|it| is_complete || it.name.is_some()).collect()
}
