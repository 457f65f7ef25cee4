//! From resolved cards to the public types that describe memory.

use super::{Card, Machine, activity, memory, processes};
use crate::{GpuMemory, Host, MemoryReport, facts::Facts, report::SCHEMA};

pub fn host(facts: &Facts) -> Host {
    let host = &facts.host;
    Host {
        os: host.os,
        wsl: facts.is_probed().then_some(host.wsl),
        container: facts.is_probed().then_some(host.container),
        ram_total_bytes: host.ram.total_bytes,
        ram_available_bytes: memory::available_ram(facts),
        ram_reclaimable_bytes: host.ram.reclaimable_bytes,
        cuda_driver_version: facts
            .nvml
            .as_ref()
            .and_then(|it| it.cuda_version)
            .map(|it| it.to_string()),
    }
}

pub fn uuid_text(uuid: uuid::Uuid) -> String {
    format!("GPU-{uuid}")
}

impl Machine<'_> {
    pub fn memory_report(&self) -> MemoryReport {
        MemoryReport {
            schema: SCHEMA,
            origin: self.facts.origin,
            time_unix_ms: None,
            complete: self.facts.is_complete(),
            host: host(self.facts),
            gpus: self.cards.iter().map(|card| self.gpu_memory(card)).collect(),
            sources: self.facts.sources.clone(),
        }
    }

    pub fn gpu_memory(&self, card: &Card) -> GpuMemory {
        let (processes, processes_complete) = processes::holders(self.facts, card).unzip();
        let aliases =
            card.entries.iter().flat_map(|it| [it.uuid.map(uuid_text), it.luid.map(String::from)]);
        GpuMemory {
            id: card.id.clone(),
            name: card.name.clone(),
            vendor_id: card.vendor_id,
            kind: card.kind,
            uuid: card.uuid().map(uuid_text),
            pci: card.pci,
            luid: card.luid.map(String::from),
            asleep: card.is_asleep(),
            utilization_percent: activity::utilization_percent(self.facts, card),
            temperature_celsius: activity::temperature_celsius(card),
            power_watts: activity::power_watts(card),
            memory: card.memory.clone(),
            partitions: memory::partitions(card),
            processes,
            processes_complete,
            aliases: aliases.flatten().collect(),
            room_if_alone: memory::room_if_alone(card),
        }
    }
}
