//! Vulkan Profiles JSON, as `vulkaninfo --json` and vulkan.gpuinfo.org export it.

use serde_json::Value;

use super::{device::DeviceBuilder, dump_facts, os_named, unordered};
use crate::facts::{Facts, Origin, VulkanDevice};

pub(super) fn read(document: &Value, truncated: bool) -> Option<Facts> {
    let profiles = || document["profiles"].as_object().into_iter().flat_map(|all| all.values());
    // "<device> driver <version>[ on <system>]"
    let label =
        profiles().next().and_then(|profile| profile["label"].as_str()?.rsplit_once(" driver "));
    let blocks = document["capabilities"].as_object()?;
    let mut devices: Vec<_> = blocks.values().filter_map(device).collect();
    // A profile of requirements, such as Khronos' roadmap, names no vendor.
    devices.retain(|device| device.vendor_id.is_some() || truncated);
    let (version, system) = label.map_or(("", None), |(_, rest)| {
        rest.split_once(" on ").map_or((rest, None), |(version, system)| (version, Some(system)))
    });
    if let ([only], Some((name, _))) = (&mut devices[..], label)
        && only.name.is_empty()
    {
        // gpuinfo's exports have the name and the version nowhere else.
        only.name = name.to_owned();
        only.driver_version_text = Some(version.to_owned());
    }
    let os = system.and_then(os_named);
    (!devices.is_empty()).then(|| dump_facts(Origin::Profile, os, unordered(devices), truncated))
}

fn device(block: &Value) -> Option<VulkanDevice> {
    let mut builder = DeviceBuilder::default();
    // First, so that no other structure's `deviceID` or `deviceName` is taken for the device's.
    builder.set_json(
        "",
        "VkPhysicalDeviceProperties",
        &block["properties"]["VkPhysicalDeviceProperties"],
    );
    builder.set_json("", "", &block["properties"]);
    builder.set_json("", "", &block["features"]);
    builder.device.extensions =
        block["extensions"].as_object().map(|all| all.keys().cloned().collect());
    builder.finish()
}
