//! The text of `vulkaninfo` and `vulkaninfo --summary`, from Vulkan 1.0 on.
//!
//! Pasting ruins indents and blank lines, so neither is relied on.

use std::collections::BTreeSet;

use super::{
    MAX_DEVICES,
    device::{DeviceBuilder, dotted, number},
    dump_facts,
};
use crate::{
    Error,
    facts::{Facts, Heap, Origin, Os, Version, VulkanDevice, VulkanFacts},
};

/// The last member of each core feature structure. A dump that has the version's properties is cut
/// unless it reaches this.
const LAST_FEATURES: [(&str, &str); 4] = [
    ("VkPhysicalDeviceLimits", "inheritedQueries"),
    ("VkPhysicalDeviceVulkan12Properties", "subgroupBroadcastDynamicId"),
    ("VkPhysicalDeviceVulkan13Properties", "maintenance4"),
    ("VkPhysicalDeviceVulkan14Properties", "pushDescriptor"),
];

/// The most extensions, flags, heaps and memory types that one dump may list. A GPU has a few hundred.
const MAX_ITEMS: usize = 100_000;

/// Several dumps of one machine give the fullest of them. Those of different machines are refused.
pub fn parse(text: &str) -> Result<Option<Facts>, Error> {
    let holds = |mark: &str| memchr::memmem::find(text.as_bytes(), mark.as_bytes()).is_some();
    if !holds("Vulkan Instance Version") && !holds("deviceName") {
        return Ok(None);
    }
    let fullness = |facts: &Facts| {
        let devices = facts.vulkan_devices();
        (!facts.truncated, devices.len(), devices.iter().any(|it| !it.heaps.is_empty()))
    };
    let (mut rest, mut best) = (text, None::<Facts>);
    while !rest.is_empty() {
        let (dump, later) = rest.split_at(end_of_dump(rest));
        rest = later;
        match (&best, parse_one(dump)?) {
            (Some(first), Some(next)) if !is_same_machine(first, &next) => {
                return Err(Error::input(
                    "it holds more than one vulkaninfo dump, and they list different GPUs: give one dump at a time",
                ));
            }
            (Some(first), Some(next)) if fullness(first) > fullness(&next) => {}
            (_, next) => best = next.or(best),
        }
    }
    Ok(best)
}

/// Each line with its break, which may be a lone carriage return. It is far quicker than a split.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).map(|at| at + 1);
    ends.chain([text.len()]).scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

fn unquoted(line: &str) -> &str {
    // Markdown quotes with `>`.
    line.trim_start_matches(|c: char| c == '>' || c.is_whitespace()).trim_end()
}

/// The number in a heading such as `GPU1:`.
fn heading(line: &str) -> Option<usize> {
    line.strip_prefix("GPU")?.trim_end_matches(':').parse().ok()
}

/// Where a second dump begins, or else the end.
fn end_of_dump(text: &str) -> usize {
    let (mut end, mut has_device) = (0, false);
    for whole in lines(text) {
        let line = unquoted(whole);
        if has_device && (heading(line) == Some(0) || line.starts_with("Vulkan Instance Version")) {
            break;
        }
        has_device |= line.starts_with("deviceName");
        end += whole.len();
    }
    end
}

fn is_same_machine(a: &Facts, b: &Facts) -> bool {
    let names = |facts: &Facts| -> Vec<String> {
        let mut names: Vec<_> = facts.vulkan_devices().iter().map(|it| it.name.clone()).collect();
        names.sort();
        names
    };
    let uuids = |facts: &Facts| -> BTreeSet<_> {
        facts.vulkan_devices().iter().filter_map(|it| it.uuid).collect()
    };
    let (ours, theirs) = (uuids(a), uuids(b));
    names(a) == names(b) && (ours.is_subset(&theirs) || theirs.is_subset(&ours))
}

fn parse_one(text: &str) -> Result<Option<Facts>, Error> {
    let mut reader = Reader::default();
    let (whole_lines, rest) = text.rsplit_once(['\n', '\r']).unwrap_or(("", text));
    for line in lines(whole_lines) {
        reader.read(line);
        if reader.devices.len() > MAX_DEVICES {
            return Err(super::too_many_devices());
        } else if reader.items() > MAX_ITEMS {
            return Err(Error::input("the dump's lists have more than the limit of 100,000 items"));
        }
    }
    // A last line without its break may be only the start of a value.
    if reader.is_cut() {
        let mut hopeful = reader.clone();
        hopeful.read(rest);
        if !hopeful.is_cut() {
            reader = hopeful;
        }
    }
    let truncated = reader.is_cut() || reader.lacks_top;
    reader.end_device();
    let Reader { os, loader_version, devices, lacks_top, .. } = reader;
    if devices.is_empty() && loader_version.is_none() {
        return Ok(None);
    }
    let vulkan =
        VulkanFacts { loader_version, devices, unordered: lacks_top, ..VulkanFacts::default() };
    Ok(Some(dump_facts(Origin::Vulkaninfo, os, vulkan, truncated)))
}

#[derive(Clone, Default)]
struct Reader<'t> {
    os: Option<Os>,
    loader_version: Option<Version>,
    /// From the `GPU id` lines under layers and surfaces.
    announced_devices: usize,
    /// The first device is not `GPU0`, so some are missing and the places of the rest are wrong.
    lacks_top: bool,
    devices: Vec<VulkanDevice>,
    current: Option<Device<'t>>,
    /// How many list items the earlier devices had.
    earlier_items: usize,
}

#[derive(Clone, Default)]
struct Device<'t> {
    builder: DeviceBuilder,
    structure: &'t str,
    /// The key whose items, one to a line, are being read.
    list: Option<(&'t str, Vec<&'t str>)>,
    memory: Memory,
    /// How many list items, heaps and memory types have been read.
    items: usize,
    is_full_dump: bool,
    /// Keys that have not come yet. If the dump ends before them, it was cut.
    awaited: BTreeSet<&'static str>,
}

#[derive(Clone, Default)]
struct Memory {
    heaps: Vec<Heap>,
    /// Each memory type's heap and flags.
    types: Vec<(Option<usize>, Option<u32>)>,
    in_type: bool,
    /// Something followed the heaps, so all of them are there.
    heaps_ended: bool,
}

impl<'t> Reader<'t> {
    fn read(&mut self, line: &'t str) {
        let line = unquoted(line);
        if line.is_empty() || line.starts_with(['-', '=', '`']) {
            return;
        }
        if let Some(number) = heading(line).filter(|_| self.current.is_none()) {
            self.lacks_top = number > 0;
        }
        if heading(line).is_some() || self.current.is_none() && line.starts_with("apiVersion") {
            self.end_device();
            self.current = Some(Device { awaited: ["deviceName"].into(), ..Device::default() });
        }
        match &mut self.current {
            Some(device) => device.read(line, self.loader_version),
            None => self.read_preamble(line),
        }
    }

    fn read_preamble(&mut self, line: &str) {
        if let Some(version) = line.strip_prefix("Vulkan Instance Version:") {
            self.loader_version = dotted(version);
        } else if let Some(rest) = line.strip_prefix("GPU id") {
            let index = number::<usize>(rest.trim_start_matches(|c: char| !c.is_ascii_digit()));
            self.announced_devices =
                self.announced_devices.max(index.map_or(0, |it| it.saturating_add(1)));
        } else if line.contains("extension revision") {
            self.os = match line.split([' ', '\t', ':']).next() {
                Some("VK_KHR_win32_surface") => Some(Os::Windows),
                Some("VK_EXT_metal_surface") => Some(Os::Macos),
                Some("VK_KHR_xcb_surface" | "VK_KHR_wayland_surface") => {
                    self.os.or(Some(Os::Linux))
                }
                _ => self.os,
            };
        }
    }

    fn items(&self) -> usize {
        self.earlier_items + self.current.as_ref().map_or(0, |it| it.items)
    }

    fn is_cut(&self) -> bool {
        self.current.as_ref().is_none_or(|it| !it.awaited.is_empty())
            || self.devices.len() + 1 < self.announced_devices
    }

    /// A list or a set of heaps that is still open was cut, and is left out.
    fn end_device(&mut self) {
        self.earlier_items = self.items();
        let Some(Device { mut builder, memory, .. }) = self.current.take() else { return };
        if memory.heaps_ended {
            builder.device.heaps = memory.heaps;
        }
        for (heap, flags) in memory.types {
            builder.add_memory_type(heap, flags);
        }
        self.devices.extend(builder.finish());
    }
}

impl<'t> Device<'t> {
    fn read(&mut self, line: &'t str, loader_version: Option<Version>) {
        let word =
            line.split(|c: char| c == ':' || c == '=' || c.is_whitespace()).next().unwrap_or(line);
        let is_item = word == "None"
            || word.starts_with("VK_")
            || word.starts_with("SHADER_STAGE")
            || word.starts_with("SUBGROUP_FEATURE");
        let is_in_memory = word.starts_with("memoryHeaps[") || word.starts_with("memoryTypes[");
        self.items += usize::from(is_item && self.list.is_some() || is_in_memory);
        match &mut self.list {
            Some((_, items)) if is_item => return items.push(word),
            Some(_) => self.end_list(),
            None => {}
        }
        let rest = line[word.len()..].trim_start();
        let value = rest.strip_prefix('=').map(str::trim_start);
        if word.starts_with("Vk") && value.is_none() {
            self.structure = word;
            self.memory.heaps_ended |= !self.memory.heaps.is_empty();
            self.is_full_dump = true;
            let last_feature = LAST_FEATURES
                .iter()
                .find(|(name, _)| *name == word || word == "VkPhysicalDeviceProperties");
            self.awaited.extend(last_feature.map(|&(_, key)| key));
        } else if self.structure == "VkPhysicalDeviceMemoryProperties" {
            self.memory.read(word, value);
        } else if line.starts_with("Device Extensions") {
            self.list = Some(("extensions", Vec::new()));
        } else if let Some(value) = value.filter(|it| !it.ends_with(':')) {
            self.builder.set(self.structure, word, value);
            self.note_progress(word, value, loader_version);
        } else if word.ends_with("Stages") || word.ends_with("Operations") {
            self.list = Some((word, Vec::new()));
        }
    }

    fn note_progress(&mut self, key: &str, value: &str, loader_version: Option<Version>) {
        let is_whole = match key {
            "driverUUID" => value.len() == 36 || self.is_full_dump,
            "conformanceVersion" | "deviceName" => true,
            // An extension's structure can have a member of the same name.
            _ => {
                (self.structure == "VkPhysicalDeviceFeatures"
                    || self.structure.starts_with("VkPhysicalDeviceVulkan1"))
                    && matches!(value, "true" | "false" | "0" | "1")
            }
        };
        if is_whole {
            self.awaited.remove(key);
        }
        let is_recent = loader_version.is_some_and(|it| it >= Version(1, 3, 204))
            && self.builder.device.api_version >= Some(Version(1, 1, 0));
        match key {
            _ if self.is_full_dump => {}
            "deviceUUID" => drop(self.awaited.insert("driverUUID")),
            "deviceName" if is_recent => drop(self.awaited.insert("driverUUID")),
            "driverID" => drop(self.awaited.insert("conformanceVersion")),
            _ => {}
        }
    }

    fn end_list(&mut self) {
        match self.list.take() {
            Some(("extensions", names)) => {
                self.builder.device.extensions =
                    Some(names.into_iter().map(str::to_owned).collect())
            }
            Some((key, names)) => self.builder.set_mask(self.structure, key, names.into_iter()),
            None => {}
        }
    }
}

impl Memory {
    fn read(&mut self, word: &str, value: Option<&str>) {
        if word.starts_with("memoryHeaps[") {
            self.in_type = false;
            self.heaps.push(Heap::default());
        } else if word.starts_with("memoryTypes[") {
            self.in_type = true;
            self.heaps_ended |= !self.heaps.is_empty();
            self.types.push((None, None));
        } else if let Some((heap, flags)) = self.types.last_mut().filter(|_| self.in_type) {
            match word {
                "heapIndex" => *heap = value.and_then(number),
                "propertyFlags" => *flags = value.and_then(number),
                _ => {}
            }
        } else if let Some(heap) = self.heaps.last_mut() {
            let amount = value.and_then(number);
            match word {
                "size" => heap.size_bytes = amount.unwrap_or(0),
                "budget" => heap.budget_bytes = amount,
                "usage" => heap.usage_bytes = amount,
                "flags" => heap.device_local = Some(amount.is_some_and(|flags| flags & 1 == 1)),
                _ if word.contains("MEMORY_HEAP_DEVICE_LOCAL") => heap.device_local = Some(true),
                _ => {}
            }
        }
    }
}
