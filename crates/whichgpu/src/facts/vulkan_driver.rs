//! `VkDriverId`.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DriverId(pub u32);

/// The specification's name for each id from 1 up, without `VK_DRIVER_ID_`.
const NAMES: [&str; 28] = [
    "AMD_PROPRIETARY",
    "AMD_OPEN_SOURCE",
    "MESA_RADV",
    "NVIDIA_PROPRIETARY",
    "INTEL_PROPRIETARY_WINDOWS",
    "INTEL_OPEN_SOURCE_MESA",
    "IMAGINATION_PROPRIETARY",
    "QUALCOMM_PROPRIETARY",
    "ARM_PROPRIETARY",
    "GOOGLE_SWIFTSHADER",
    "GGP_PROPRIETARY",
    "BROADCOM_PROPRIETARY",
    "MESA_LLVMPIPE",
    "MOLTENVK",
    "COREAVI_PROPRIETARY",
    "JUICE_PROPRIETARY",
    "VERISILICON_PROPRIETARY",
    "MESA_TURNIP",
    "MESA_V3DV",
    "MESA_PANVK",
    "SAMSUNG_PROPRIETARY",
    "MESA_VENUS",
    "MESA_DOZEN",
    "MESA_NVK",
    "IMAGINATION_OPEN_SOURCE_MESA",
    "MESA_HONEYKRISP",
    "VULKAN_SC_EMULATION_ON_VULKAN",
    "MESA_KOSMICKRISP",
];

impl DriverId {
    pub const AMD_PROPRIETARY: Self = Self(1);
    pub const AMDVLK: Self = Self(2);
    pub const RADV: Self = Self(3);
    pub const NVIDIA: Self = Self(4);
    pub const INTEL_WINDOWS: Self = Self(5);
    pub const ANV: Self = Self(6);
    pub const QUALCOMM: Self = Self(8);
    pub const ARM: Self = Self(9);
    pub const SWIFTSHADER: Self = Self(10);
    pub const LLVMPIPE: Self = Self(13);
    pub const MOLTENVK: Self = Self(14);
    pub const TURNIP: Self = Self(18);
    pub const V3DV: Self = Self(19);
    pub const PANVK: Self = Self(20);
    pub const VENUS: Self = Self(22);
    pub const DOZEN: Self = Self(23);
    pub const NVK: Self = Self(24);
    pub const HONEYKRISP: Self = Self(26);
    pub const KOSMICKRISP: Self = Self(28);

    /// From a dump's `VK_DRIVER_ID_MESA_RADV`, `DRIVER_ID_MESA_RADV_KHR` or `3`.
    pub fn from_enumerator(text: &str) -> Option<Self> {
        let name = text.trim_start_matches("VK_").trim_start_matches("DRIVER_ID_");
        let name = name.trim_end_matches("_KHR");
        let listed = (1..).zip(NAMES).find(|(_, known)| *known == name).map(|(id, _)| id);
        listed.or_else(|| text.parse().ok()).filter(|&id| id != 0).map(Self)
    }

    /// From `driverName`, which is all that a log has.
    pub fn from_driver_name(name: &str) -> Option<Self> {
        Some(match name.to_ascii_lowercase().as_str() {
            "amd proprietary driver" => Self::AMD_PROPRIETARY,
            "amd open-source driver" => Self::AMDVLK,
            "radv" => Self::RADV,
            "nvidia" => Self::NVIDIA,
            "intel corporation" => Self::INTEL_WINDOWS,
            "intel open-source mesa driver" => Self::ANV,
            "qualcomm technologies inc. adreno vulkan driver" => Self::QUALCOMM,
            "swiftshader driver" => Self::SWIFTSHADER,
            "llvmpipe" => Self::LLVMPIPE,
            "moltenvk" => Self::MOLTENVK,
            "turnip mesa driver" => Self::TURNIP,
            "v3dv mesa" => Self::V3DV,
            "panvk" => Self::PANVK,
            "venus" => Self::VENUS,
            "dozen" => Self::DOZEN,
            "nvk" => Self::NVK,
            "honeykrisp" => Self::HONEYKRISP,
            "kosmickrisp" => Self::KOSMICKRISP,
            _ => return None,
        })
    }
}
