//! Builds a device from Vulkan's own names and values, which all three dump formats use.

use serde_json::Value;

use crate::facts::{
    COMPUTE_STAGE, DeviceType, DriverId, Luid, PciAddress, SUBGROUP_OPERATIONS, Version,
    VulkanDevice, extension,
};

#[derive(Clone, Default)]
pub struct DeviceBuilder {
    pub device: VulkanDevice,
    luid_is_valid: Option<bool>,
    pci: [Option<u32>; 4],
    has_render_node: Option<bool>,
}

/// The first word as a decimal number, or a hexadecimal one after `0x`.
pub fn number<T: TryFrom<u64>>(text: &str) -> Option<T> {
    let word = text.split_whitespace().next()?.trim_end_matches(':');
    let value =
        word.strip_prefix("0x").map_or_else(|| word.parse(), |hex| u64::from_str_radix(hex, 16));
    value.ok()?.try_into().ok()
}

/// A JSON number, or a string that holds one. gpuinfo's sizes are either.
pub fn integer(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| number(value.as_str()?))
}

fn flag(text: &str) -> Option<bool> {
    match text {
        "true" | "1" => Some(true),
        "false" | "0" => Some(false),
        _ => None,
    }
}

/// The packed number in `4198526 (1.1.126)` or `1.4.312 (4211000)`.
fn packed(text: &str) -> Option<u32> {
    number(text).or_else(|| number(text.split_once('(')?.1.trim_end_matches(')')))
}

pub fn dotted(text: &str) -> Option<Version> {
    let mut parts = text.split_whitespace().next()?.split('.').map(|part| part.parse().ok());
    Some(Version(parts.next()??, parts.next()??, parts.next().flatten().unwrap_or(0)))
}

fn device_type(text: &str) -> Option<DeviceType> {
    let names = ["OTHER", "INTEGRATED_GPU", "DISCRETE_GPU", "VIRTUAL_GPU", "CPU"];
    let named = (0..).zip(names).find(|(_, name)| text.ends_with(name)).map(|(raw, _)| raw);
    named.or_else(|| number(text)).map(DeviceType::from_raw)
}

/// Sixteen hex digits in memory order. vulkaninfo 1.1.126 drops zeros, which cannot be undone.
fn luid(text: &str) -> Option<Luid> {
    let digits = text.replace('-', "");
    let value = u64::from_str_radix(&digits, 16).ok().filter(|_| digits.len() == 16)?;
    Some(Luid::from_bytes(value.to_be_bytes()))
}

/// Structures that reuse a name for something else: the host's device under Venus, and extensions
/// that a later one replaced.
fn is_misleading(structure: &str) -> bool {
    structure.contains("LayeredApi")
        || structure.ends_with("CooperativeMatrixFeaturesNV")
        || structure.ends_with("BufferDeviceAddressFeaturesEXT")
        || matches!(structure, "VK_NV_cooperative_matrix" | "VK_EXT_buffer_device_address")
}

/// The name under which a structure's member is stored, where Vulkan's own would be ambiguous.
fn canonical<'a>(structure: &str, key: &'a str) -> &'a str {
    let is_matrix_maintenance = structure.contains("CooperativeMatrixMaintenance1")
        || structure == extension::MATRIX_MAINTENANCE1;
    match key {
        // This extension's members have the same names as those of `VK_NV_cooperative_matrix2`.
        "cooperativeMatrixPerElementOperations" if is_matrix_maintenance => {
            "cooperativeMatrixMaintenance1PerElementOperations"
        }
        _ if is_matrix_maintenance => "",
        // Vulkan 1.2 added a prefix to the names of the subgroup masks.
        "supportedStages" if structure.contains("ubgroupProperties") => "subgroupSupportedStages",
        "supportedOperations" if structure.contains("ubgroupProperties") => {
            "subgroupSupportedOperations"
        }
        other => other,
    }
}

/// A dump gives many values twice. Keep the first that can be read.
fn fill<T>(slot: &mut Option<T>, value: Option<T>) {
    if slot.is_none() {
        *slot = value;
    }
}

impl DeviceBuilder {
    pub fn set(&mut self, structure: &str, key: &str, value: &str) {
        let device = &mut self.device;
        let text = || Some(value.to_owned());
        match canonical(structure, key) {
            _ if is_misleading(structure) => {}
            "deviceName" if device.name.is_empty() => device.name = value.to_owned(),
            "deviceType" => fill(&mut device.device_type, device_type(value)),
            "vendorID" => fill(&mut device.vendor_id, number(value)),
            "deviceID" => fill(&mut device.device_id, number(value)),
            "apiVersion" => fill(
                &mut device.api_version,
                packed(value).map(Version::unpack).or_else(|| dotted(value)),
            ),
            "driverVersion" => match packed(value) {
                None => fill(&mut device.driver_version_text, text()),
                raw => fill(&mut device.driver_version, raw),
            },
            "driverID" => fill(&mut device.driver_id, DriverId::from_enumerator(value)),
            "driverName" => fill(&mut device.driver_name, text()),
            "driverInfo" => fill(&mut device.driver_info, text()),
            "deviceUUID" => fill(&mut device.uuid, value.parse().ok()),
            "deviceLUID" => fill(&mut device.luid, luid(value)),
            "deviceLUIDValid" => fill(&mut self.luid_is_valid, flag(value)),
            "pciDomain" => fill(&mut self.pci[0], number(value)),
            "pciBus" => fill(&mut self.pci[1], number(value)),
            "pciDevice" => fill(&mut self.pci[2], number(value)),
            "pciFunction" => fill(&mut self.pci[3], number(value)),
            "hasRender" => fill(&mut self.has_render_node, flag(value)),
            "renderMinor" => fill(&mut device.render_minor, number(value)),
            other => {
                if let Some(slot) = device.features.slot(other) {
                    fill(slot, flag(value));
                } else if let Some(slot) = device.limits.slot(other) {
                    fill(slot, number(value));
                }
            }
        }
    }

    /// Sets a mask that is given as the names of its bits. Of the stages only compute is kept.
    pub fn set_mask<'a>(
        &mut self,
        structure: &str,
        key: &str,
        names: impl Iterator<Item = &'a str>,
    ) {
        let bit = |name: &str| {
            let name = name.trim_start_matches("VK_").split("_BIT").next().unwrap_or(name);
            match name.strip_prefix("SUBGROUP_FEATURE_") {
                Some(operation) => SUBGROUP_OPERATIONS
                    .iter()
                    .position(|it| it.eq_ignore_ascii_case(operation))
                    .map_or(0, |at| 1 << at),
                None if matches!(name, "SHADER_STAGE_COMPUTE" | "SHADER_STAGE_ALL") => {
                    COMPUTE_STAGE
                }
                None => 0,
            }
        };
        if let Some(slot) = self.device.limits.slot(canonical(structure, key)) {
            fill(slot, Some(names.map(bit).fold(0, |mask, bit| mask | bit)));
        }
    }

    /// Sets a JSON value, or everything inside an object, whose key is then their structure.
    pub fn set_json(&mut self, structure: &str, key: &str, value: &Value) {
        match value {
            Value::Object(members) if !is_misleading(key) => {
                members.iter().for_each(|(name, it)| self.set_json(key, name, it))
            }
            Value::Array(bytes) if key.ends_with("UID") => {
                let byte = |it| u8::try_from(integer(it)?).ok();
                let digits: Option<String> =
                    bytes.iter().map(|it| Some(format!("{:02x}", byte(it)?))).collect();
                self.set(structure, key, &digits.unwrap_or_default());
            }
            Value::Array(names) => {
                self.set_mask(structure, key, names.iter().filter_map(Value::as_str))
            }
            Value::String(text) => self.set(structure, key, text),
            Value::Bool(_) | Value::Number(_) => self.set(structure, key, &value.to_string()),
            Value::Object(_) | Value::Null => {}
        }
    }

    /// Adds a memory type to its heap, if the dump gives both that heap and the type's flags.
    pub fn add_memory_type(&mut self, heap: Option<usize>, flags: Option<u32>) {
        if let Some(heap) = heap.and_then(|at| self.device.heaps.get_mut(at)) {
            heap.memory_types.extend(flags);
        }
    }

    /// `None` if nothing was learnt of the device.
    pub fn finish(self) -> Option<VulkanDevice> {
        let Self { mut device, luid_is_valid, pci: [domain, bus, slot, function], has_render_node } =
            self;
        device.luid = device.luid.filter(|_| luid_is_valid == Some(true));
        device.render_minor = device.render_minor.filter(|_| has_render_node == Some(true));
        device.pci = (|| PciAddress::new(domain?, bus?, slot?, function?))();
        if device.vendor_id.is_none() {
            // Whether heaps add up depends on the vendor.
            device.heaps.clear();
        }
        let is_known = !device.name.is_empty()
            || device.vendor_id.is_some()
            || device.uuid.is_some()
            || device.extensions.is_some()
            || device.features.storage_16bit.is_some();
        is_known.then_some(device)
    }
}
