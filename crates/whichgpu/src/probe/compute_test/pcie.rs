//! The width and generation of a card's PCIe link: from NVML, or else from Linux's sysfs.

use std::{
    ffi::{CStr, CString, c_char, c_void},
    fs,
    path::{Path, PathBuf},
    ptr,
};

use super::LinkState;
use crate::{
    facts::PciAddress,
    probe::{library::call, nvml::Nvml},
};

pub fn link(nvml: Option<&Nvml>, address: PciAddress) -> Option<LinkState> {
    nvml.and_then(|it| by_nvml(it, address)).or_else(|| {
        // Tests put a made-up `/sys` under this folder.
        let root = std::env::var_os("WHICHGPU_TEST_ROOT").map_or("/".into(), PathBuf::from);
        by_sysfs(&root.join(format!("sys/bus/pci/devices/{address}")))
    })
}

fn by_nvml(nvml: &Nvml, address: PciAddress) -> Option<LinkState> {
    let (nvml, mut card) = (&nvml.library, ptr::null_mut());
    let address = CString::new(address.to_string()).ok()?;
    // SAFETY: the address is terminated, and `card` is writable.
    unsafe {
            call!(nvml, 1, c"nvmlDeviceGetHandleByPciBusId_v2", address.as_ptr() => *const c_char, &mut card => *mut *mut c_void)
        }
        .ok()?;
    let number = |function: &CStr| {
        let mut value = 0;
        // SAFETY: each of these functions takes a device and a writable `unsigned int`.
        unsafe { call!(nvml, 1, function, card => *mut c_void, &mut value => *mut u32) }.ok()?;
        Some(value).filter(|&it| it > 0)
    };
    Some(LinkState {
        width: number(c"nvmlDeviceGetCurrPcieLinkWidth")?,
        generation: number(c"nvmlDeviceGetCurrPcieLinkGeneration")?,
        max_width: number(c"nvmlDeviceGetMaxPcieLinkWidth")?,
        max_generation: number(c"nvmlDeviceGetGpuMaxPcieLinkGeneration")?,
        slot_generation: number(c"nvmlDeviceGetMaxPcieLinkGeneration"),
    })
}

fn by_sysfs(device: &Path) -> Option<LinkState> {
    let device = device.canonicalize().ok()?;
    let port = outer_port(&device);
    // Such as `16`, or `16.0 GT/s PCIe`.
    let number = |name: &str| -> Option<f64> {
        fs::read_to_string(port.join(name)).ok()?.split_whitespace().next()?.parse().ok()
    };
    let width = |name| number(name).map(|it| it as u32).filter(|it| (1..=32).contains(it));
    let generation = |name| {
        let speed = number(name)?;
        (1..).zip([2.5, 5.0, 8.0, 16.0, 32.0, 64.0]).find(|it| it.1 == speed).map(|it| it.0)
    };
    Some(LinkState {
        width: width("current_link_width")?,
        generation: generation("current_link_speed")?,
        max_width: width("max_link_width")?,
        max_generation: generation("max_link_speed")?,
        slot_generation: generation("../max_link_speed"),
    })
}

/// The port that faces the slot. AMD's and Intel's cards put the GPU behind a switch of their own,
/// whose inner link says nothing about the slot.
fn outer_port(gpu: &Path) -> &Path {
    let id = |device: &Path, name| fs::read_to_string(device.join(name)).ok();
    // Vega 10's two ports have the vendor id of AMD's processors.
    let is_vega_port = |port| {
        let ids = id(port, "vendor").zip(id(port, "device"));
        ids.is_some_and(|(vendor, device)| {
            vendor.trim() == "0x1022" && matches!(device.trim(), "0x1470" | "0x1471")
        })
    };
    let is_on_card = |port| id(port, "vendor") == id(gpu, "vendor") || is_vega_port(port);
    match gpu.ancestors().take(4).collect::<Vec<_>>()[..] {
        [_, inner, outer, slot]
            if id(slot, "vendor").is_some() && is_on_card(inner) && is_on_card(outer) =>
        {
            outer
        }
        _ => gpu,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes a chain of devices, each inside the last, and reads the innermost one's link.
    fn link_of(chain: &[(&str, u32, &str)]) -> Option<(u32, u32)> {
        let root = tempfile::tempdir().unwrap();
        let mut folder = root.path().to_owned();
        for (ids, width, speed) in chain {
            let (vendor, device) = ids.split_once(':').unwrap_or((ids, "0x0001"));
            folder.push("child");
            fs::create_dir(&folder).unwrap();
            for (name, text) in [
                ("vendor", vendor),
                ("device", device),
                ("current_link_width", &width.to_string()),
                ("current_link_speed", speed),
                ("max_link_width", "16"),
                ("max_link_speed", "16.0 GT/s PCIe"),
            ] {
                fs::write(folder.join(name), format!("{text}\n")).unwrap();
            }
        }
        by_sysfs(&folder).map(|link| (link.width, link.generation))
    }

    #[test]
    fn the_link_is_the_slots_and_not_that_of_a_switch_on_the_card() {
        let (slot, inner) = (("0x8086", 4, "8.0 GT/s PCIe"), ("0x8086", 1, "2.5 GT/s PCIe"));
        assert_eq!(link_of(&[slot, slot, inner, inner]), Some((4, 3)));
        assert_eq!(link_of(&[slot, ("0x8086", 8, "5.0 GT/s PCIe")]), Some((8, 2)));
        assert_eq!(link_of(&[slot, slot, slot, ("0x10de", 16, "16.0 GT/s PCIe")]), Some((16, 4)));
        assert_eq!(link_of(&[slot, ("0x1002", 0, "Unknown")]), None);
    }

    #[test]
    fn vega_10s_switch_is_known_although_it_has_another_vendor_id() {
        let outer = |ids| (ids, 4, "8.0 GT/s PCIe");
        let inner = |ids| (ids, 16, "8.0 GT/s PCIe");
        let behind =
            |up, down| link_of(&[outer("0x1022"), outer(up), inner(down), inner("0x1002")]);
        assert_eq!(behind("0x1022:0x1470", "0x1022:0x1471"), Some((4, 3)));
        // These are a chipset's ports, so the card's own link is the slot's.
        assert_eq!(behind("0x1022:0x57ad", "0x1022:0x57a3"), Some((16, 3)));
    }
}
