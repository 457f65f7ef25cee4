//! How far each driver's identifiers can be trusted, and how drivers rank.

use uuid::Uuid;

use crate::facts::{DeviceType, DriverId, VulkanDevice, intel_address, intel_device_id, vendor_id};

/// What a UUID tells apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UuidScope {
    /// One board, the same under every NVIDIA interface.
    NvidiaBoard,
    /// One unit or slot.
    Unit,
    /// A model: identical cards share it.
    Model,
}

pub fn uuid_scope(driver: Option<DriverId>, uuid: Uuid) -> UuidScope {
    match driver {
        Some(DriverId::NVIDIA) => UuidScope::NvidiaBoard,
        // Dozen hashes the PCI ids, MoltenVK packs them, and Mali and Adreno name the chip.
        Some(
            DriverId::DOZEN
            | DriverId::MOLTENVK
            | DriverId::KOSMICKRISP
            | DriverId::ARM
            | DriverId::QUALCOMM,
        ) => UuidScope::Model,
        // Older Intel drivers for Windows leave the address zero.
        _ if intel_device_id(uuid).is_some() && intel_address(uuid).is_none() => UuidScope::Model,
        _ => UuidScope::Unit,
    }
}

/// Drivers that put Vulkan on top of another API for the same GPU.
pub fn is_translation_layer(driver: Option<DriverId>) -> bool {
    matches!(driver, Some(DriverId::DOZEN | DriverId::MOLTENVK | DriverId::KOSMICKRISP))
}

/// ggml's preference among a vendor's drivers, lower first (`ggml_vk_instance_init`).
pub fn ggml_driver_rank(vendor: Option<u32>, driver: Option<DriverId>) -> Option<u8> {
    let ranking: &[DriverId] = match vendor? {
        vendor_id::AMD => &[DriverId::RADV, DriverId::AMDVLK, DriverId::AMD_PROPRIETARY],
        vendor_id::INTEL => &[DriverId::ANV, DriverId::INTEL_WINDOWS],
        vendor_id::NVIDIA => &[DriverId::NVIDIA, DriverId::NVK],
        vendor_id::QUALCOMM => &[DriverId::QUALCOMM, DriverId::TURNIP],
        _ => &[],
    };
    (1..).zip(ranking).find(|&(_, &known)| Some(known) == driver).map(|(rank, _)| rank)
}

/// A driver's id, or for a device too old to give one, what its name gives away.
pub fn driver_of(device: &VulkanDevice) -> Option<DriverId> {
    (device.driver_id)
        .or_else(|| DriverId::from_driver_name(device.driver_name.as_deref()?))
        .or_else(|| driver_in_device_name(&device.name))
}

/// Some drivers put their own name in the device's.
pub fn driver_in_device_name(name: &str) -> Option<DriverId> {
    const MARKS: [(&str, DriverId); 6] = [
        ("Microsoft Direct3D12 (", DriverId::DOZEN),
        ("Virtio-GPU Venus (", DriverId::VENUS),
        ("llvmpipe", DriverId::LLVMPIPE),
        ("SwiftShader", DriverId::SWIFTSHADER),
        ("(RADV ", DriverId::RADV),
        ("(NVK ", DriverId::NVK),
    ];
    MARKS.iter().find(|(mark, _)| name.contains(mark)).map(|&(_, driver)| driver)
}

pub fn is_software_driver(driver: Option<DriverId>) -> bool {
    matches!(driver, Some(DriverId::LLVMPIPE | DriverId::SWIFTSHADER))
}

pub fn is_software(device: &VulkanDevice) -> bool {
    device.device_type == Some(DeviceType::Cpu)
        || is_software_driver(driver_of(device))
        || is_basic_render_driver(device.vendor_id, device.device_id)
}

/// Windows' WARP, which a headless machine can list without the software flag.
pub fn is_basic_render_driver(vendor: Option<u32>, device: Option<u32>) -> bool {
    (vendor, device) == (Some(vendor_id::MICROSOFT), Some(0x8c))
}

/// Why a display adapter is no GPU, by its ids in the PCI ID Repository's `pci.ids`.
pub fn display_only(vendor: Option<u32>, device: Option<u32>) -> Option<&'static str> {
    const BMC: &str = "a server's management controller (BMC), which only drives a display";
    const EMULATED: &str = "an emulated display adapter";
    Some(match (vendor?, device) {
        // ASPEED, Matrox, XGI, Silicon Motion and Huawei's iBMC.
        (0x1a03 | 0x102b | 0x18ca | 0x126f, _) | (0x19e5, Some(0x1711)) => BMC,
        // The ES1000 and Rage XL of older servers.
        (vendor_id::AMD, Some(0x515e | 0x4752)) => BMC,
        // QEMU, Cirrus, Red Hat, VMware, VirtualBox, Xen, Amazon, Google and Parallels.
        (0x1234 | 0x1013 | 0x1b36 | 0x15ad | 0x80ee | 0x5853 | 0x1d0f | 0x1ae0 | 0x1ab8, _) => {
            EMULATED
        }
        (vendor_id::VIRTIO, _) => EMULATED,
        (vendor_id::MICROSOFT, _) => "Microsoft's virtual display adapter",
        _ => return None,
    })
}

/// The version as the vendor itself prints it.
pub fn driver_version(device: &VulkanDevice) -> Option<String> {
    let Some(raw) = device.driver_version else { return device.driver_version_text.clone() };
    let driver = driver_of(device);
    let is_nvidia =
        driver.map_or(device.vendor_id == Some(vendor_id::NVIDIA), |id| id == DriverId::NVIDIA);
    Some(match driver {
        _ if is_nvidia => match (raw >> 22, raw >> 14 & 0xff, raw >> 6 & 0xff) {
            (major, minor, 0) => format!("{major}.{minor:02}"),
            (major, minor, patch) => format!("{major}.{minor:02}.{patch:02}"),
        },
        Some(DriverId::INTEL_WINDOWS) => format!("{}.{}", raw >> 14, raw & 0x3fff),
        Some(DriverId::MOLTENVK) => format!("{}.{}.{}", raw / 10000, raw / 100 % 100, raw % 100),
        _ => format!("{}.{}.{}", raw >> 22, raw >> 12 & 0x3ff, raw & 0xfff),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_vendor_packs_its_version_in_its_own_way() {
        for (driver, raw, expected) in [
            (DriverId::NVIDIA, 2435612928, "580.178.04"),
            (DriverId::NVIDIA, 2416377856, "576.28"),
            (DriverId::INTEL_WINDOWS, 1659286, "101.4502"),
            (DriverId::MOLTENVK, 10211, "1.2.11"),
            (DriverId::NVK, 104865798, "25.2.6"),
        ] {
            let device = VulkanDevice {
                driver_id: Some(driver),
                driver_version: Some(raw),
                ..Default::default()
            };
            assert_eq!(driver_version(&device).unwrap(), expected);
        }
    }
}
