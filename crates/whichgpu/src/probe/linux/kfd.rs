//! The KFD topology, which is ROCm's list of GPUs, and the memory of ROCm's processes.

use super::files::{field, names, node, number, path, text};
use crate::facts::{Access, DeviceNode, Holder, KfdNode, PciAddress};

const NODES: &str = "/sys/class/kfd/kfd/topology/nodes";
const PROCESSES: &str = "/sys/class/kfd/kfd/proc";

fn numbered_folders(parent: &str) -> Vec<u32> {
    let mut numbers: Vec<u32> =
        names(path(parent)).iter().filter_map(|name| name.parse().ok()).collect();
    numbers.sort_unstable();
    numbers
}

/// What each ROCm process has allocated on each node. Every user may read this. The ids are the
/// host's, even if we are in a container.
pub fn allocations() -> Vec<(PciAddress, Holder)> {
    let pids = numbered_folders(PROCESSES);
    if pids.is_empty() {
        return Vec::new();
    }
    let identify = |node: u32| {
        Some((number::<u32>(path(&format!("{NODES}/{node}/gpu_id")))?, gpu_node(node)?.location?))
    };
    let on_node = |(gpu_id, location)| {
        pids.iter().filter_map(move |&pid| {
            // A process has a file for every GPU. Some kernels let the count wrap below zero.
            let bytes: i64 = number(path(&format!("{PROCESSES}/{pid}/vram_{gpu_id}")))?;
            let kfd_bytes = Some(bytes as u64);
            let holder = Holder { pid, computes: Some(true), kfd_bytes, ..Holder::default() };
            (bytes > 0).then_some((location, holder))
        })
    };
    numbered_folders(NODES).into_iter().filter_map(identify).flat_map(on_node).collect()
}

pub fn topology() -> (Option<DeviceNode>, Vec<KfdNode>) {
    let nodes: Vec<_> = numbered_folders(NODES).into_iter().filter_map(gpu_node).collect();
    ((!nodes.is_empty()).then(|| node("/dev/kfd")), nodes)
}

/// `None` for a CPU's node, and for a GPU that a container's device list withholds.
fn gpu_node(number: u32) -> Option<KfdNode> {
    let read = |file: &str| text(path(&format!("{NODES}/{number}/{file}")));
    let properties = read("properties")?;
    let value = |key| field(&properties, key, ' ')?.parse::<u32>().ok();
    let nonzero = |key| value(key).filter(|&it| it != 0);
    let (device_id, render_minor) = nonzero("device_id").zip(nonzero("drm_render_minor"))?;
    let address = |id: u32| {
        PciAddress::new(value("domain").unwrap_or(0), id >> 8 & 0xff, id >> 3 & 0x1f, id & 7)
    };
    let unique_id = field(&properties, "unique_id", ' ')
        .and_then(|id| id.parse::<u64>().ok())
        .map(|id| format!("gpu-{id:016x}"));
    let is_named = |id: &String| {
        std::env::var("ROCR_VISIBLE_DEVICES").is_ok_and(|list| list.to_lowercase().contains(id))
    };
    Some(KfdNode {
        named_as: unique_id.filter(is_named),
        location: value("location_id").and_then(address),
        device_id: Some(device_id),
        gfx_target: nonzero("gfx_target_version").map(gfx_target),
        render_minor: Some(render_minor),
        render_accessible: node(&format!("/dev/dri/renderD{render_minor}")).access
            == Access::Granted,
        memory_bytes: read("mem_banks/0/properties")
            .and_then(|bank| field(&bank, "size_in_bytes", ' ')?.parse().ok()),
    })
}

fn gfx_target(version: u32) -> String {
    format!("gfx{}{:x}{:x}", version / 10000, version / 100 % 100, version % 100)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_minor_and_the_step_are_hexadecimal() {
        assert_eq!([110501, 90010].map(super::gfx_target), ["gfx1151", "gfx90a"]);
    }
}
