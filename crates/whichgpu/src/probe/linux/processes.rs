//! Who holds GPU memory, from DRM's `fdinfo` (the kernel's `drm-usage-stats.rst`) and from KFD.

use std::{
    collections::{HashMap, HashSet},
    fs,
    io::ErrorKind,
    path::Path,
};

use super::{
    files::{field, link_name, names, number, path, text},
    kfd,
};
use crate::{
    facts::{Holder, LinuxDevice, PciAddress, ProcessList},
    probe::users::user_name,
};

const ACCOUNTING_DRIVERS: [&str; 3] = ["amdgpu", "i915", "xe"];

pub fn holders(devices: &[LinuxDevice]) -> Vec<ProcessList> {
    let watched: Vec<_> = devices
        .iter()
        .filter(|it| {
            !it.asleep && it.driver.as_deref().is_some_and(|it| ACCOUNTING_DRIVERS.contains(&it))
        })
        .collect();
    let mut lists: Vec<_> =
        watched.iter().map(|it| ProcessList { pci: it.pci, ..ProcessList::default() }).collect();
    if lists.is_empty() {
        return lists;
    }
    // Reading a descriptor's fdinfo calls into its GPU's driver.
    let sleeping: Vec<_> =
        devices.iter().filter(|it| it.asleep).filter_map(|it| it.node.as_ref()).collect();
    let mut complete = true;
    let mut clients = HashSet::new();
    // The GPUs with a descriptor whose form is not known.
    let mut unreadable = HashSet::new();
    for pid in names(path("/proc")).iter().filter_map(|name| name.parse::<u32>().ok()) {
        let process = path(&format!("/proc/{pid}"));
        let descriptors = fs::read_dir(process.join("fd"));
        complete &=
            !descriptors.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
        for descriptor in descriptors.into_iter().flatten().flatten() {
            let node = fs::read_link(descriptor.path()).ok().filter(|target| {
                target.starts_with("/dev/dri")
                    && sleeping.iter().all(|node| target.as_os_str() != node.path.as_str())
            });
            let Some(node) = node else { continue };
            let Some(info) = text(process.join("fdinfo").join(descriptor.file_name())) else {
                continue;
            };
            let Some((address, client, holder)) = parse(pid, &info) else {
                unreadable.insert(address_of(&node));
                continue;
            };
            // Copies of one descriptor have the same client id, and their memory must be counted
            // once.
            if let Some(list) = lists
                .iter_mut()
                .find(|it| it.pci == Some(address))
                .filter(|_| clients.insert((address, client)))
            {
                add(&mut list.holders, holder);
            }
        }
    }
    add_rocm_processes(&mut lists);
    lists.iter_mut().for_each(|list| list.complete = complete && !unreadable.contains(&list.pci));
    lists
}

fn add_rocm_processes(lists: &mut [ProcessList]) {
    for (location, holder) in kfd::allocations() {
        // A compute partition has its number in place of the card's function.
        let list_at = |address| lists.iter().position(|it| it.pci == Some(address));
        if let Some(at) = list_at(location).or(list_at(PciAddress { function: 0, ..location })) {
            add(&mut lists[at].holders, holder);
        }
    }
}

fn address_of(node: &Path) -> Option<PciAddress> {
    link_name(path("/sys/class/drm").join(node.file_name()?).join("device"))?.parse().ok()
}

fn add(holders: &mut Vec<Holder>, new: Holder) {
    let sum = |a: Option<u64>, b: Option<u64>| a.into_iter().chain(b).reduce(u64::saturating_add);
    match holders.iter_mut().find(|known| known.pid == new.pid) {
        Some(known) => {
            known.computes = known.computes.or(new.computes);
            known.dedicated_bytes = sum(known.dedicated_bytes, new.dedicated_bytes);
            known.shared_bytes = sum(known.shared_bytes, new.shared_bytes);
            known.kfd_bytes = sum(known.kfd_bytes, new.kfd_bytes);
            known.evicted_bytes = sum(known.evicted_bytes, new.evicted_bytes);
        }
        None => holders.push(new),
    }
}

/// amdgpu in Linux 5.14 to 5.18 has keys of its own: `pdev`, `pasid` for the client, and `vram mem`
/// and `gtt mem` in `kB` that mean KiB.
fn parse(pid: u32, info: &str) -> Option<(PciAddress, u64, Holder)> {
    let size = |key: &str| {
        let value = field(info, key, ':')?;
        let (count, unit) = value.split_once(' ').unwrap_or((value, "B"));
        crate::parse_size(&format!("{count}{}", unit.replace("kB", "KiB"))).ok()
    };
    let region = |name: &&str| {
        ["resident", "memory", "total"]
            .iter()
            .find_map(|kind| size(&format!("drm-{kind}-{name}")))
            .or_else(|| size(&format!("{name} mem")))
    };
    let total = |regions: &[&str]| regions.iter().filter_map(region).reduce(u64::saturating_add);
    // RADV also allows GTT for each buffer, so amdgpu does not count one that lies there as evicted.
    let not_placed = size("amd-requested-vram")
        .zip(region(&"vram"))
        .map(|(asked, held)| asked.saturating_sub(held));
    let holder = Holder {
        pid,
        dedicated_bytes: total(&["vram", "vram0", "vram1", "local0"]),
        shared_bytes: total(&["gtt", "system", "system0"]),
        evicted_bytes: size("amd-evicted-vram").max(not_placed),
        ..Holder::default()
    };
    let either = |key, older| field(info, key, ':').or_else(|| field(info, older, ':'));
    Some((
        either("drm-pdev", "pdev")?.parse().ok()?,
        either("drm-client-id", "pasid")?.parse().ok()?,
        holder,
    ))
}

/// Whether this process is in the host's namespace of a kind. Those have fixed ids, such as the
/// kernel's `PROC_PID_INIT_INO`.
fn is_in_host_namespace(kind: &str, id: u32) -> bool {
    fs::read_link(path(&format!("/proc/self/ns/{kind}")))
        .ok()
        .is_none_or(|it| it.as_os_str() == format!("{kind}:[{id}]").as_str())
}

/// In a container, a driver may list only the container's processes, or give the host's ids.
pub fn sees_every_process() -> bool {
    is_in_host_namespace("pid", 0xefff_fffc)
}

/// The real user id of a process.
fn owner(pid: u32) -> Option<u32> {
    let status = text(path(&format!("/proc/{pid}/status")))?;
    let id = field(&status, "Uid", ':')?.split_whitespace().next()?.parse().ok()?;
    // A user namespace shows every user from outside it under one id, which is usually `nobody`'s.
    let outsider = || number(path("/proc/sys/kernel/overflowuid")).unwrap_or(65534);
    (is_in_host_namespace("user", 0xefff_fffd) || id != outsider()).then_some(id)
}

/// Adds each process's name and owner.
pub fn name_processes(lists: &mut [ProcessList]) {
    if lists.is_empty() {
        return;
    }
    let sees_all = sees_every_process();
    let mut users = HashMap::new();
    for list in lists {
        list.complete &= sees_all;
        // In a container NVML may give the host's process ids, which name other processes here.
        for holder in list.holders.iter_mut().filter(|holder| sees_all || has_gpu_open(holder.pid))
        {
            holder.name = text(path(&format!("/proc/{}/comm", holder.pid)));
            holder.user = owner(holder.pid)
                .map(|id| users.entry(id).or_insert_with(|| user_name(id)).clone());
        }
    }
}

fn has_gpu_open(pid: u32) -> bool {
    let descriptors =
        fs::read_dir(path(&format!("/proc/{pid}/fd"))).into_iter().flatten().flatten();
    descriptors.filter_map(|it| fs::read_link(it.path()).ok()).any(|target| {
        ["/dev/nvidia", "/dev/dri/", "/dev/dxg"]
            .iter()
            .any(|prefix| target.to_string_lossy().starts_with(prefix))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn resident_memory_is_preferred_and_units_are_applied() {
        let info = "drm-client-id:\t7\ndrm-pdev:\t0000:03:00.0\ndrm-total-vram0:\t9 MiB\ndrm-resident-vram0:\t2048 KiB\ndrm-memory-gtt:\t512";
        let (_, client, holder) = super::parse(1, info).unwrap();
        assert_eq!(
            (client, holder.dedicated_bytes, holder.shared_bytes),
            (7, Some(2 << 20), Some(512))
        );
    }
}
