//! Memory figures.

use serde::Serialize;

use super::{Host, Identifiers, Kind, Partition, find};
use crate::{
    Error, Origin, PciAddress, Source,
    facts::{UnitKey, address_in_uuid, parse_uuid},
    util::open_set::open_set,
};

/// The memory that a model can use on one GPU. Free never exceeds total.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Memory {
    /// The dedicated pool, plus the shared one on an integrated GPU.
    pub total_bytes: Option<u64>,
    /// What is free of that.
    pub free_bytes: Option<u64>,
    /// What leases hold on it, allocated or not. It is 0 in a report from a file.
    pub leased_bytes: Option<u64>,
    /// What is free, less what is promised to leases and not yet allocated.
    pub available_bytes: Option<u64>,
    /// Where the figures come from, such as `nvml`, `dxgi+pdh` or `vulkan-budget`.
    pub source: Option<String>,
    /// Whose use the free figure accounts for.
    pub scope: Option<Scope>,
    /// A card's own memory, or an integrated GPU's carve-out.
    pub dedicated: Option<Pool>,
    /// The RAM that an integrated GPU may take. Its free part is capped by available RAM.
    pub shared: Option<Pool>,
    /// The size of the window through which the CPU sees a card's memory, when that is small.
    pub small_bar_bytes: Option<u64>,
    /// A card's nominal memory bandwidth, from its bus width and highest memory clock. NVIDIA's
    /// is slow to read, so a report of memory alone leaves it out.
    pub bandwidth_bytes_per_second: Option<u64>,
}

/// One pool of memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Pool {
    /// Its size.
    pub total_bytes: Option<u64>,
    /// What is free of it.
    pub free_bytes: Option<u64>,
}

open_set! {
    /// Whose use a free figure accounts for.
    Scope {
        /// Every process's.
        System = "system",
        /// One process's budget, so an estimate.
        Process = "process",
    }
}

/// Every GPU's memory at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MemoryReport {
    /// The version of the JSON layout.
    pub schema: u32,
    /// What the report was made from.
    pub origin: Origin,
    /// When it was read, in milliseconds since 1970; `None` unless it is live.
    pub time_unix_ms: Option<u64>,
    /// False when a source crashed or timed out: a GPU may be missing.
    pub complete: bool,
    /// The machine.
    pub host: Host,
    /// In the order of a full report.
    pub gpus: Vec<GpuMemory>,
    /// How each source fared.
    pub sources: Vec<Source>,
}

impl MemoryReport {
    /// The GPU that `query` names, by the rules of [`Report::find`](crate::Report::find).
    pub fn find(&self, query: &str) -> Result<&GpuMemory, Error> {
        let by_address = |error| {
            // A GPU's UUID is unknown if Vulkan was not asked. AMD's and Intel's UUIDs encode the
            // PCI address, so match on that.
            let Some(uuid) = parse_uuid(query) else { return Err(error) };
            let spelt = |gpu: &GpuMemory| {
                gpu.pci.is_some() && gpu.pci == address_in_uuid(gpu.vendor_id, uuid)
            };
            self.gpus.iter().position(spelt).ok_or(error)
        };
        find(self.gpus.iter().map(GpuMemory::identifiers), query)
            .or_else(by_address)
            .map(|row| &self.gpus[row])
    }
}

/// One GPU's memory. Fields shared with [`Gpu`](crate::Gpu) mean the same.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct GpuMemory {
    /// The same id as in a full report.
    pub id: String,
    /// The name, from the sources that were asked.
    pub name: String,
    /// The PCI or Khronos vendor id.
    pub vendor_id: Option<u32>,
    /// Whether it has its own memory.
    pub kind: Kind,
    /// Its UUID, as `GPU-<uuid>`.
    pub uuid: Option<String>,
    /// Its PCI address.
    pub pci: Option<PciAddress>,
    /// Its LUID.
    pub luid: Option<String>,
    /// It is in runtime suspend, and was left so.
    pub asleep: bool,
    /// The share of the last second or so in which it was working, from 0 to 100.
    pub utilization_percent: Option<u32>,
    /// The chip's temperature; `None` unless sensors were asked for.
    pub temperature_celsius: Option<u32>,
    /// What it draws, which on an APU includes the CPU; `None` unless sensors were asked for.
    pub power_watts: Option<f64>,
    /// The memory that a model can use.
    pub memory: Memory,
    /// Its MIG slices or compute partitions.
    pub partitions: Vec<Partition>,
    /// Who holds the memory, largest first; `None` if not asked for, or if nothing can tell.
    pub processes: Option<Vec<Process>>,
    /// False when some processes could not be inspected.
    pub processes_complete: Option<bool>,
    /// The UUIDs and LUIDs by which other APIs know it.
    #[serde(skip)]
    pub(crate) aliases: Vec<String>,
    #[serde(skip)]
    pub(crate) room_if_alone: Option<u64>,
}

impl GpuMemory {
    /// Whether this is the same GPU as one in an earlier report. Its id can have changed form since,
    /// as when an NVIDIA card falls asleep.
    pub fn is_same_gpu(&self, earlier: &Self) -> bool {
        self.key().is_same(&earlier.key())
    }

    pub(crate) fn key(&self) -> UnitKey {
        UnitKey::whole(&self.id, self.pci)
    }

    fn identifiers(&self) -> Identifiers<'_> {
        let partitions = self.partitions.iter().map(|partition| &partition.id);
        let aliases = self.aliases.iter().chain(partitions).map(String::as_str).collect();
        Identifiers { id: &self.id, name: &self.name, pci: self.pci, aliases }
    }
}

/// A process that holds GPU memory.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Process {
    /// Its id, as the driver sees it: inside a container that may be the host's.
    pub pid: u32,
    /// Its name. Outside text: escape it before display.
    pub name: Option<String>,
    /// Its owner's name, or else the owner's number. Outside text: escape it before display.
    pub user: Option<String>,
    /// True if NVML or ROCm lists it as computing, and false if NVML lists it only as drawing.
    pub computes: Option<bool>,
    /// What it holds.
    pub used_bytes: Option<u64>,
}
