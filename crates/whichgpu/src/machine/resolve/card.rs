//! One physical GPU, with the entries that it was resolved from.

use uuid::Uuid;

use super::{
    Detail, Entry,
    identity::Group,
    kind, memory, names,
    silicon::{self, Chip},
};
use crate::{
    Evidence, Kind, Memory, Vendor,
    facts::{Api, Facts, Luid, PciAddress, VulkanDevice, vendor_id},
};

pub struct Card<'a> {
    /// Each source's entry for this GPU, the preferred one first. Never empty.
    pub entries: Vec<Entry<'a>>,
    /// Some unmatched entry may also be this GPU, so a driver that seems to be missing may not be.
    pub ambiguous: bool,
    pub id: String,
    pub name: String,
    pub vendor_id: Option<u32>,
    pub device_id: Option<u32>,
    pub pci: Option<PciAddress>,
    pub luid: Option<Luid>,
    pub chip: Chip,
    pub kind: Kind,
    pub kind_source: Option<&'static str>,
    pub memory: Memory,
    /// Figures that cannot be true, each as a sentence.
    pub impossible_figures: Vec<String>,
}

impl<'a> Card<'a> {
    pub(super) fn new(facts: &Facts, group: Group<'a>) -> Self {
        let (pci, luid) = (group.address(), group.first(|entry| entry.luid));
        let Group { mut entries, ambiguous } = group;
        entries.sort_by_key(Entry::preference);
        let mut card = Self {
            ambiguous,
            id: String::new(),
            name: String::new(),
            vendor_id: entries.iter().find_map(|entry| entry.vendor_id),
            device_id: entries.iter().find_map(|entry| entry.device_id),
            pci,
            luid,
            chip: silicon::identify(&entries),
            kind: Kind::Unknown,
            kind_source: None,
            memory: Memory::default(),
            impossible_figures: Vec::new(),
            entries,
        };
        card.name = card
            .entries
            .iter()
            .find_map(|it| it.name)
            .map_or_else(|| card.name_from_ids(), str::to_owned);
        (card.kind, card.kind_source) = kind::decide(facts, &card);
        (card.memory, card.impossible_figures) = memory::decide(facts, &card);
        card
    }

    fn name_from_ids(&self) -> String {
        let vendor = match self.vendor() {
            Vendor::Unknown => "Unknown".to_owned(),
            known => known.as_str().to_uppercase(),
        };
        match (self.vendor_id.zip(self.device_id), self.entries[0].driver) {
            (Some((maker, model)), _) => format!("{vendor} GPU [{maker:04x}:{model:04x}]"),
            (None, Some(driver)) => format!("{vendor} GPU [{driver}]"),
            (None, None) => format!("{vendor} GPU"),
        }
    }

    pub fn vendor(&self) -> Vendor {
        match self.vendor_id {
            // Mesa's driver for Apple silicon reports Mesa's own vendor id.
            _ if self.chip.architecture == Some("apple") => Vendor::Apple,
            Some(vendor_id::NVIDIA) => Vendor::Nvidia,
            Some(vendor_id::AMD) => Vendor::Amd,
            Some(vendor_id::INTEL) => Vendor::Intel,
            // The second is the ACPI id, "QCOM", which DXGI and Dozen report.
            Some(vendor_id::QUALCOMM | 0x4d4f_4351) => Vendor::Qualcomm,
            Some(0x13b5) => Vendor::Arm,
            Some(0x14e4) => Vendor::Broadcom,
            Some(0x1010) => Vendor::Imagination,
            Some(0x144d) => Vendor::Samsung,
            _ => Vendor::Unknown,
        }
    }

    pub fn uuid(&self) -> Option<Uuid> {
        self.entries.iter().find_map(|entry| entry.uuid)
    }

    pub fn nvidia_uuid(&self) -> Option<Uuid> {
        self.entries.iter().find_map(Entry::nvidia_uuid)
    }

    /// Whether any source gives it this name, once both are normalised.
    pub fn bears_name(&self, name: &str) -> bool {
        let wanted = names::normalised(name);
        self.entries.iter().filter_map(|it| it.name).any(|it| names::normalised(it) == wanted)
    }

    pub fn is_asleep(&self) -> bool {
        self.linux().is_some_and(|device| device.asleep)
    }

    /// What ties the entry at `at` to the others.
    pub fn evidence(&self, at: usize) -> Option<Evidence> {
        let shares = |same: &dyn Fn(&Entry, &Entry) -> bool| {
            let mut others = self.entries.iter().enumerate().filter(|&(other, _)| other != at);
            others.any(|(_, other)| same(&self.entries[at], other))
        };
        let address = |entry: &Entry| entry.pci.or(entry.inferred_pci);
        [
            (Evidence::Pci, shares(&|a, b| a.pci.is_some() && a.pci == b.pci)),
            (Evidence::Luid, shares(&|a, b| a.luid.is_some() && a.luid == b.luid)),
            (Evidence::Uuid, shares(&|a, b| a.unit_uuid().is_some() && a.uuid == b.uuid)),
            (
                Evidence::RenderNode,
                shares(&|a, b| a.render_minor.is_some() && a.render_minor == b.render_minor),
            ),
            (Evidence::Pci, shares(&|a, b| address(a).is_some() && address(a) == address(b))),
        ]
        .into_iter()
        .find_map(|(evidence, holds)| holds.then_some(evidence))
        .or(self.entries[at].eliminated_by)
        .or_else(|| shares(&|a, b| a.uuid.is_some() && a.uuid == b.uuid).then_some(Evidence::Uuid))
    }

    pub fn entries_of(&self, api: Api) -> impl Iterator<Item = &Entry<'a>> {
        self.entries.iter().filter(move |entry| entry.api == api)
    }

    pub fn has(&self, api: Api) -> bool {
        self.entries_of(api).next().is_some()
    }

    /// Its Vulkan devices, the preferred one first, each with its index in the loader's list.
    pub fn vulkan_devices(&self) -> impl Iterator<Item = (usize, &'a VulkanDevice)> {
        self.entries.iter().filter_map(|entry| match entry.detail {
            Detail::Vulkan(device) => Some((entry.position, device)),
            _ => None,
        })
    }
}
