//! The drivers and layers that the Vulkan loader would load, and which of them misbehaved.

use serde::{Deserialize, Serialize};

use super::{Variables, vendor_id};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VulkanSetup {
    pub drivers: Vec<DriverManifest>,
    /// The implicit layers that are switched on.
    pub layers: Vec<Layer>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DriverManifest {
    pub path: String,
    pub library: Option<String>,
    /// The variable that names this manifest, if one does.
    pub named_by: Option<String>,
    pub other_architecture: bool,
    /// Why the manifest could not be read, or its library loaded.
    pub error: Option<String>,
}

impl DriverManifest {
    /// By either separator, since a recording from Windows is read anywhere.
    pub fn file_name(&self) -> &str {
        self.path.rsplit(['/', '\\']).next().unwrap_or(&self.path)
    }

    /// The PCI vendor that the driver serves. A manifest does not say, so go by the file names
    /// that the vendors and Mesa ship.
    pub fn vendor_id(&self) -> Option<u32> {
        const PREFIXES: [(&str, u32); 8] = [
            ("nvidia", vendor_id::NVIDIA),
            ("nv-vk", vendor_id::NVIDIA),
            ("nouveau", vendor_id::NVIDIA),
            ("radeon", vendor_id::AMD),
            ("amd", vendor_id::AMD),
            ("intel", vendor_id::INTEL),
            ("igvk", vendor_id::INTEL),
            ("virtio", vendor_id::VIRTIO),
        ];
        let name = self.file_name().to_ascii_lowercase();
        let name = name.trim_start_matches(|c: char| !c.is_ascii_alphabetic());
        PREFIXES.iter().find(|(prefix, _)| name.starts_with(prefix)).map(|&(_, id)| id)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Layer {
    pub name: String,
    pub disable: Variables,
}

/// A driver or layer that failed when tried apart from the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Culprit {
    /// A layer's name, or a driver's manifest.
    pub name: String,
    pub is_layer: bool,
    pub hung: bool,
    pub detail: String,
    pub disable: Variables,
}
