//! The reports of vulkan.gpuinfo.org's Hardware Capability Viewer.

use serde_json::Value;

use super::{
    device::{DeviceBuilder, integer},
    dump_facts, os_named, unordered,
};
use crate::facts::{Facts, Heap, Origin};

pub(super) fn read(document: &Value, truncated: bool) -> Option<Facts> {
    let mut builder = DeviceBuilder::default();
    for part in ["properties", "core11", "core12", "core13", "propertiesCore12"] {
        builder.set_json("", "", &document[part]);
    }
    for (list, value) in [("deviceproperties2", "value"), ("devicefeatures2", "supported")] {
        for item in items(&document["extended"][list]) {
            if let Some((extension, name)) = item["extension"].as_str().zip(item["name"].as_str()) {
                builder.set_json(extension, name, &item[value]);
            }
        }
    }
    let names = |all: &Vec<Value>| {
        all.iter().map(|it| Some(it["extensionName"].as_str()?.to_owned())).collect()
    };
    builder.device.extensions = document["extensions"].as_array().and_then(names);
    let heaps: Option<_> = items(&document["memory"]["memoryHeaps"]).map(heap).collect();
    builder.device.heaps = heaps.unwrap_or_default();
    for memory_type in items(&document["memory"]["memoryTypes"]) {
        let heap = integer(&memory_type["heapIndex"]).map(|it| it as usize);
        builder.add_memory_type(heap, integer(&memory_type["propertyFlags"]).map(|it| it as u32));
    }
    let device = builder.finish().filter(|device| truncated || device.vendor_id.is_some())?;
    let os = document["environment"]["name"].as_str().and_then(os_named);
    Some(dump_facts(Origin::Gpuinfo, os, unordered(vec![device]), truncated))
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn heap(heap: &Value) -> Option<Heap> {
    let device_local = integer(&heap["flags"]).map(|flags| flags & 1 == 1);
    Some(Heap { size_bytes: integer(&heap["size"])?, device_local, ..Heap::default() })
}
