//! The kernel's GPUs: display-class PCI devices and platform GPUs.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use super::{
    files::{field, link_name, names, node, number, path, text},
    ioctl,
};
use crate::facts::{Amdgpu, LinuxDevice, PciAddress, Sensors, parse_uuid, vendor_id};

/// The drivers of GPUs that are not on PCI, with their vendors. A list is needed because plain
/// display controllers have render nodes too.
const PLATFORM_DRIVERS: [(&str, Option<u32>); 12] = [
    ("v3d", Some(0x14e4)),
    ("panfrost", Some(0x13b5)),
    ("panthor", Some(0x13b5)),
    ("lima", Some(0x13b5)),
    ("msm", Some(vendor_id::QUALCOMM)),
    ("msm_dpu", Some(vendor_id::QUALCOMM)),
    ("msm_mdp", Some(vendor_id::QUALCOMM)),
    ("adreno", Some(vendor_id::QUALCOMM)),
    ("asahi", Some(vendor_id::APPLE)),
    ("powervr", Some(0x1010)),
    ("pvrsrvkm", Some(0x1010)),
    ("etnaviv", None),
];

fn pci_folder(address: PciAddress) -> PathBuf {
    path(&format!("/sys/bus/pci/devices/{address}"))
}

/// Reads only attributes that the kernel has cached, so it wakes no GPU.
pub fn list(no_wake: bool) -> Vec<LinuxDevice> {
    let addresses =
        names(path("/sys/bus/pci/devices")).into_iter().filter_map(|name| name.parse().ok());
    let mut devices: Vec<_> =
        addresses.filter_map(|address| pci_device(address, no_wake)).collect();
    devices.extend(names(path("/sys/class/drm")).iter().filter_map(|name| platform_device(name)));
    // Jetsons before Thor have their GPU neither on PCI nor under DRM.
    let lists_nvidia = devices.iter().any(|device| device.vendor_id == Some(vendor_id::NVIDIA));
    if !lists_nvidia && path("/etc/nv_tegra_release").exists() {
        devices.push(LinuxDevice {
            platform: Some("tegra".to_owned()),
            vendor_id: Some(vendor_id::NVIDIA),
            driver: Some("nvgpu".to_owned()),
            ..LinuxDevice::default()
        });
    }
    devices
}

fn render_minor(name: &str) -> Option<u32> {
    name.strip_prefix("renderD")?.parse().ok()
}

fn pci_device(address: PciAddress, no_wake: bool) -> Option<LinuxDevice> {
    let folder = pci_folder(address);
    let class = number::<u32>(folder.join("class"))?;
    let vendor_id = || number(folder.join("vendor"));
    // AMD's Instinct cards have the class of a processing accelerator.
    let is_gpu = class >> 16 == 0x03 || class >> 8 == 0x1200 && vendor_id() == Some(vendor_id::AMD);
    // An SR-IOV virtual function is part of a card that is already in the list.
    if !is_gpu || folder.join("physfn").exists() {
        return None;
    }
    let is =
        |attribute: &str, value: &str| text(folder.join(attribute)).is_some_and(|it| it == value);
    let render_minor = names(folder.join("drm")).iter().find_map(|name| render_minor(name));
    let driver = link_name(folder.join("driver"));
    Some(LinuxDevice {
        pci: Some(address),
        vendor_id: vendor_id(),
        device_id: number(folder.join("device")),
        can_suspend: is("power/control", "auto"),
        asleep: no_wake
            && text(folder.join("power/runtime_status"))
                .is_some_and(|it| it.starts_with("suspend")),
        removable: is("removable", "removable"),
        render_minor,
        // NVIDIA's driver works without a render node.
        node: render_minor
            .filter(|_| driver.as_deref() != Some("nvidia"))
            .map(|minor| node(&format!("/dev/dri/renderD{minor}"))),
        driver,
        virtual_functions: virtual_functions(&folder),
        ..LinuxDevice::default()
    })
}

/// The kernel links them as `virtfn0`, `virtfn1` and so on.
fn virtual_functions(folder: &Path) -> Vec<PciAddress> {
    (0..)
        .map_while(|number| link_name(folder.join(format!("virtfn{number}")))?.parse().ok())
        .collect()
}

fn platform_device(name: &str) -> Option<LinuxDevice> {
    let minor = render_minor(name)?;
    let link = path("/sys/class/drm").join(name).join("device");
    let driver = link_name(link.join("driver"))?;
    let &(_, vendor_id) = PLATFORM_DRIVERS.iter().find(|(known, _)| *known == driver)?;
    Some(LinuxDevice {
        platform: link_name(&link),
        vendor_id,
        driver: Some(driver),
        render_minor: Some(minor),
        node: Some(node(&format!("/dev/dri/{name}"))),
        ..LinuxDevice::default()
    })
}

pub fn nvidia_module_version() -> Option<String> {
    text(path("/sys/module/nvidia/version")).or_else(|| {
        let banner = text(path("/proc/driver/nvidia/version"))?;
        let is_version = |word: &&str| {
            word.contains('.') && word.bytes().all(|it| it.is_ascii_digit() || it == b'.')
        };
        banner.split_whitespace().find(is_version).map(str::to_owned)
    })
}

/// Adds what only NVIDIA's driver knows.
pub fn ask_nvidia(device: &mut LinuxDevice, address: PciAddress) {
    let information =
        text(path(&format!("/proc/driver/nvidia/gpus/{address}/information"))).unwrap_or_default();
    let value = |key| field(&information, key, ':');
    device.name = value("Model").filter(|&model| model != "Unknown").map(str::to_owned);
    device.nvidia_uuid = value("GPU UUID").and_then(parse_uuid);
    device.node = value("Device Minor").map(|minor| node(&format!("/dev/nvidia{minor}")));
}

fn open_render_node(device: &LinuxDevice) -> Option<File> {
    File::options().read(true).write(true).open(path(&device.node.as_ref()?.path)).ok()
}

/// The facts that do not change while the driver is bound.
pub fn ask_amdgpu(device: &LinuxDevice, address: PciAddress) -> Amdgpu {
    let queried = open_render_node(device).and_then(|node| ioctl::amdgpu_device(&node));
    let folder = pci_folder(address);
    let is_northbridge = |sensor: &String| {
        text(folder.join("hwmon").join(sensor).join("in1_label")).is_some_and(|it| it == "vddnb")
    };
    let mut header = [0; 4];
    let metrics =
        File::open(folder.join("gpu_metrics")).and_then(|mut file| file.read_exact(&mut header));
    Amdgpu {
        has_northbridge_voltage: names(folder.join("hwmon")).iter().any(is_northbridge),
        metrics_revision: metrics.ok().map(|()| header[2]),
        vram_vendor: text(folder.join("mem_info_vram_vendor")),
        has_board_info: folder.join("board_info").exists(),
        ..queried.unwrap_or_default()
    }
}

/// On older kernels, reading it wakes the GPU and restarts its autosuspend delay.
pub fn amdgpu_busy_percent(address: PciAddress) -> Option<u32> {
    number(pci_folder(address).join("gpu_busy_percent"))
}

/// Like the load, these may wake the GPU. xe and the MI300 have no first temperature. amdgpu gives
/// its power as an average or, on newer chips, as it is now. Intel's drivers give only energy.
pub fn sensors(address: PciAddress) -> Sensors {
    let hwmon = pci_folder(address).join("hwmon");
    let chips = names(&hwmon);
    let first = |files: [&str; 2]| -> Option<u32> {
        files.iter().find_map(|file| chips.iter().find_map(|it| number(hwmon.join(it).join(file))))
    };
    Sensors {
        millidegrees: first(["temp1_input", "temp2_input"]),
        milliwatts: first(["power1_average", "power1_input"]).map(|microwatts| microwatts / 1000),
    }
}

pub fn read_memory(device: &mut LinuxDevice) {
    let Some(address) = device.pci.filter(|_| !device.asleep) else { return };
    if let Some(amdgpu) = &mut device.amdgpu {
        let bytes = |name| number(pci_folder(address).join(format!("mem_info_{name}")));
        (amdgpu.vram_total_bytes, amdgpu.vram_used_bytes) =
            (bytes("vram_total"), bytes("vram_used"));
        (amdgpu.gtt_total_bytes, amdgpu.gtt_used_bytes) = (bytes("gtt_total"), bytes("gtt_used"));
    }
    let query = match device.driver.as_deref() {
        Some("i915") => ioctl::i915_regions,
        Some("xe") => ioctl::xe_regions,
        _ => return,
    };
    device.regions = open_render_node(device).and_then(|node| query(&node)).unwrap_or_default();
}
