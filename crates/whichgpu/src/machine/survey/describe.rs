//! From resolved cards to the public types, with ggml's verdict on each.

use super::Survey;
use crate::{
    Gpu, Ignored, Level, Vendor, Verdict, View,
    facts::{Api, SourceId},
    machine::{
        ggml::{capabilities, routes},
        resolve::{Card, Detail, Entry, SetAside, activity, memory, quirks, silicon, uuid_text},
    },
};

impl Survey<'_> {
    /// Its views are in the order of the card's entries.
    pub(super) fn describe(&self, card: &Card) -> Gpu {
        let ways = routes::ways(self.facts, card);
        let vulkan = ways.iter().find(|way| way.route.api == Api::Vulkan);
        let working = ways.first().filter(|way| way.route.is_usable());
        let described = vulkan.filter(|way| way.route.is_usable()).or(working).or(vulkan);
        let verdict = ways
            .first()
            .map_or_else(|| self.verdict_without_route(card), |way| way.verdict.clone());
        let is_detachable = card.adapters().find_map(|it| it.kernel_type).map(|it| it.detachable);
        Gpu {
            id: card.id.clone(),
            name: card.name.clone(),
            vendor: card.vendor(),
            vendor_id: card.vendor_id,
            device_id: card.device_id,
            kind: card.kind,
            kind_source: card.kind_source.map(str::to_owned),
            uuid: card.uuid().map(uuid_text),
            pci: card.pci,
            luid: card.luid.map(String::from),
            asleep: card.is_asleep(),
            removable: (card.metal().map(|device| device.removable))
                .or(is_detachable)
                .or(card.linux().and_then(|device| device.removable.then_some(true))),
            utilization_percent: activity::utilization_percent(self.facts, card),
            temperature_celsius: activity::temperature_celsius(card),
            power_watts: activity::power_watts(card),
            memory: card.memory.clone(),
            partitions: memory::partitions(card),
            capabilities: described
                .map_or_else(|| capabilities::of_chip(&card.chip), |way| way.capabilities.clone()),
            verdict,
            routes: ways.into_iter().map(|way| way.route).collect(),
            views: (0..card.entries.len()).map(|at| self.view(card, at)).collect(),
        }
    }

    fn verdict_without_route(&self, card: &Card) -> Verdict {
        let was_skipped = self.facts.status(SourceId::Vulkan) == Some(crate::Status::Skipped);
        let (level, reason) = if card.is_asleep() {
            (Level::Unknown, "It is asleep, and no driver was asked about it.")
        } else if card.ambiguous {
            (
                Level::Unknown,
                "A driver lists a card of this model, but nothing shows that it is this one.",
            )
        } else if self.facts.host.wsl && card.vendor() == Vendor::Amd {
            (
                Level::Unknown,
                "Vulkan does not list it, and under WSL2 nothing shows whether ROCm does.",
            )
        } else if was_skipped || !self.facts.is_complete() {
            (Level::Unknown, "No driver that answered lists it.")
        } else {
            (Level::Unusable, "The system lists it, but no driver that ggml can use does.")
        };
        Verdict { level, route: None, fast_path: None, reason: reason.to_owned() }
    }

    fn view(&self, card: &Card, at: usize) -> View {
        let entry = &card.entries[at];
        View {
            api: entry.api,
            index: self.index(entry),
            runtime_name: self.listings.runtime_name(&self.machine, entry),
            driver: entry.driver.map(str::to_owned),
            driver_version: entry.driver_version(self.facts),
            preferred: at == 0,
            joined_by: card.evidence(at),
            name: entry.name.map(str::to_owned),
            uuid: entry.uuid.map(uuid_text),
            luid: entry.luid.map(String::from),
            memory: memory::reach(card, entry),
        }
    }

    fn index(&self, entry: &Entry) -> Option<u32> {
        let is_vulkan = matches!(entry.detail, Detail::Vulkan(_));
        entry.index().filter(|_| self.machine.has_raw_indices() || !is_vulkan)
    }

    pub fn ignored(&self, SetAside { entry, reason }: &SetAside) -> Ignored {
        let (maker, model) = (entry.vendor_id.unwrap_or(0), entry.device_id.unwrap_or(0));
        Ignored {
            name: entry.name.map_or_else(|| format!("[{maker:04x}:{model:04x}]"), str::to_owned),
            api: entry.api,
            index: self.index(entry),
            runtime_name: self.listings.runtime_name(&self.machine, entry),
            reason: reason.to_string(),
            capabilities: match entry.detail {
                Detail::Vulkan(device) => {
                    let mut chip = silicon::identify(std::slice::from_ref(entry));
                    chip.matrix_units =
                        chip.matrix_units.or(quirks::is_software(device).then_some(false));
                    Some(capabilities::of_vulkan(self.facts, &chip, device))
                }
                _ => None,
            },
        }
    }
}
