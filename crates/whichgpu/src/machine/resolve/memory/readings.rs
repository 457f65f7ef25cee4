//! Each source's figures for one GPU.

use super::{Reading, heaps};
use crate::{
    Kind, Pool, Scope, Vendor,
    facts::{Api, DriverId, Facts, LoggedDevice, Os},
    machine::resolve::{Card, Detail, quirks},
    util::size::readable,
};

/// Every reading that has a total, the most trusted source first.
pub fn best_first(facts: &Facts, card: &Card, impossible: &mut Vec<String>) -> Vec<Reading> {
    let mut reader = Reader { facts, card, impossible };
    let readings = [
        reader.dxgi(),
        reader.unified_nvidia(),
        reader.nvml(),
        reader.amdgpu(),
        reader.intel(),
        reader.metal(),
        reader.vulkan(),
        reader.level_zero(),
        reader.log(),
    ];
    readings.into_iter().flatten().collect()
}

struct Reader<'r, 'a> {
    facts: &'r Facts,
    card: &'r Card<'a>,
    impossible: &'r mut Vec<String>,
}

impl Reader<'_, '_> {
    fn is_integrated(&self) -> bool {
        self.card.kind == Kind::Integrated
    }

    /// A pool from its total and its use. Use above the total is noted as impossible.
    fn less_use(&mut self, source: &str, total: u64, used: Option<u64>) -> Pool {
        if let Some(used) = used.filter(|&used| used > total && total > 0) {
            let (used, total) = (readable(used), readable(total));
            self.impossible.push(format!("{source} reports {used} in use in a pool of {total}"));
        }
        Pool::new(total, used.map(|used| total.saturating_sub(used)))
    }

    fn dxgi(&mut self) -> Option<Reading> {
        let adapter = self.card.adapters().next()?;
        let dedicated_use = self.card.pdh(self.facts, |it| it.dedicated_bytes);
        let shared_use = self.card.pdh(self.facts, |it| it.shared_bytes);
        let total = adapter.dedicated_video_bytes.saturating_add(adapter.dedicated_system_bytes);
        let dedicated = (total > 0).then(|| self.less_use("PDH", total, dedicated_use));
        let shared = (self.is_integrated() && adapter.shared_system_bytes > 0)
            .then(|| self.less_use("PDH", adapter.shared_system_bytes, shared_use));
        let reading =
            Reading { source: "dxgi+pdh", scope: Scope::System, dedicated, shared, pooled: false };
        reading.sum(|pool| pool.total_bytes)?;
        Some(match reading.sum(|pool| pool.free_bytes) {
            Some(_) => reading,
            None if self.facts.host.wsl => Reading { source: "dxg", ..reading },
            None => Reading { source: "dxgi", ..reading },
        })
    }

    /// GB10 and Jetson use the system's RAM, for which NVML gives no figure.
    fn unified_nvidia(&self) -> Option<Reading> {
        let applies = self.is_integrated()
            && self.card.vendor() == Vendor::Nvidia
            && self.facts.is_on(Os::Linux)
            && !self.card.is_asleep();
        let ram = self.facts.host.ram;
        let pool = Pool::new(ram.total_bytes.filter(|_| applies)?, ram.available_bytes);
        Some(Reading::single(self.card, "meminfo", Scope::System, pool))
    }

    fn nvml(&mut self) -> Option<Reading> {
        let device = self.card.nvml()?;
        // Under MIG a model can use only the slices, and the parent's figures need privileges.
        let slices: Option<Vec<_>> = device.mig_slices.iter().map(|slice| slice.memory).collect();
        let slices = slices.filter(|slices| !slices.is_empty()).map(|slices| {
            slices.iter().fold((0_u64, 0_u64), |(total, free), slice| {
                (total.saturating_add(slice.total_bytes), free.saturating_add(slice.free_bytes))
            })
        });
        let whole = device.memory.map(|memory| (memory.total_bytes, memory.free_bytes));
        let (total, free) = whole.or(slices).filter(|&(total, _)| total > 0)?;
        if free > total {
            let (free, total) = (readable(free), readable(total));
            self.impossible.push(format!("NVML reports {free} free of {total}"));
        }
        let pool = Pool::new(total, (free <= total).then_some(free));
        Some(Reading::single(self.card, "nvml", Scope::System, pool))
    }

    fn amdgpu(&mut self) -> Option<Reading> {
        let amdgpu = self.card.linux()?.amdgpu.as_ref()?;
        // Above TTM's limit, ROCm refuses to allocate, and the kernel swaps Vulkan's buffers out.
        let limit = self.facts.linux.as_ref().and_then(|it| it.ttm).map(|it| it.limit_bytes);
        let gtt_total = (amdgpu.gtt_total_bytes.filter(|_| self.is_integrated()))
            .map(|it| limit.into_iter().chain(self.facts.host.ram.total_bytes).fold(it, u64::min));
        let mut pool = |total: Option<u64>, used| {
            total.filter(|&total| total > 0).map(|total| self.less_use("amdgpu", total, used))
        };
        let dedicated = pool(amdgpu.vram_total_bytes, amdgpu.vram_used_bytes);
        let shared = pool(gtt_total, amdgpu.gtt_used_bytes);
        dedicated.or(shared)?;
        Some(Reading { source: "amdgpu", scope: Scope::System, dedicated, shared, pooled: false })
    }

    fn intel(&mut self) -> Option<Reading> {
        let device = self.card.linux()?;
        let source = if device.driver.as_deref() == Some("xe") { "xe" } else { "i915" };
        let regions =
            device.regions.iter().filter(|region| region.on_device != self.is_integrated());
        let (total, used) = regions.fold((0_u64, 0_u64), |(total, used), region| {
            (total.saturating_add(region.total_bytes), used.saturating_add(region.used_bytes))
        });
        // Without privileges both drivers say that nothing is used.
        let pool = (total > 0).then(|| self.less_use(source, total, (used > 0).then_some(used)))?;
        Some(Reading::single(self.card, source, Scope::System, pool))
    }

    fn metal(&self) -> Option<Reading> {
        let device = self.card.metal().filter(|device| device.working_set_bytes > 0)?;
        let (total, used) = if device.unified_memory {
            // Metal's limit follows the `iogpu.wired_limit_mb` setting, even above the installed
            // RAM.
            let ram = self.facts.host.ram.total_bytes.unwrap_or(u64::MAX);
            // A model that is idle may be allocated and not in use.
            let used = device.system_in_use_bytes.max(device.system_allocated_bytes);
            (device.working_set_bytes.min(ram), used)
        } else {
            (device.working_set_bytes, device.vram_used_bytes)
        };
        // Metal's working set is only a recommended limit, so use can exceed it.
        let pool = Pool::new(total, used.map(|used| total.saturating_sub(used)));
        let source = if used.is_some() { "metal+iokit" } else { "metal" };
        Some(Reading::single(self.card, source, Scope::System, pool))
    }

    fn vulkan(&mut self) -> Option<Reading> {
        let devices = self.card.vulkan_devices();
        let pools: Vec<_> = devices
            .filter_map(|(_, it)| heaps::pool(it, self.card.kind, self.impossible))
            .collect();
        let pool = *pools.iter().find(|pool| pool.free_bytes.is_some()).or(pools.first())?;
        let source = if pool.free_bytes.is_some() { "vulkan-budget" } else { "vulkan" };
        Some(Reading::single(self.card, source, Scope::Process, pool))
    }

    fn level_zero(&self) -> Option<Reading> {
        let pool = Pool::new(level_zero_total(self.card)?, None);
        Some(Reading::single(self.card, "level-zero", Scope::System, pool))
    }

    fn log(&mut self) -> Option<Reading> {
        let mut pools: Vec<_> =
            self.card.logged().map(|it| (it.api, logged_pool(it, self.impossible))).collect();
        // Prefer entries that have both figures. Among those put Vulkan last, since its total can
        // count the same memory twice.
        pools.sort_by_key(|&(api, pool)| {
            (pool.total_bytes.is_none(), pool.free_bytes.is_none(), api == Some(Api::Vulkan))
        });
        let &(api, pool) = pools.first().filter(|(_, pool)| *pool != Pool::default())?;
        let scope =
            if matches!(api, Some(Api::Cuda | Api::Rocm)) { Scope::System } else { Scope::Process };
        Some(Reading::single(self.card, "log", scope, pool))
    }
}

/// The sum over the GPU's tiles. Virtual functions share the memory that is already counted.
pub fn level_zero_total(card: &Card) -> Option<u64> {
    let sizes = card.entries.iter().filter_map(|entry| match entry.detail {
        Detail::LevelZero(device) if !entry.is_virtual_function => device.memory_bytes,
        _ => None,
    });
    sizes.reduce(u64::saturating_add)
}

/// The figures that a runtime printed, without those that cannot be real measurements.
pub fn logged_pool(device: &LoggedDevice, impossible: &mut Vec<String>) -> Pool {
    /// A larger figure is a negative number printed as unsigned: no GPU has this much memory.
    const ABSURD: u64 = 1 << 50;
    let total_bytes = device.total_bytes.filter(|total| (1..ABSURD).contains(total));
    let is_impossible = |free: u64| free > total_bytes.unwrap_or(ABSURD);
    let who = device.runtime_name.as_deref().unwrap_or("the runtime");
    match device.largest_free_bytes.max(device.free_bytes).filter(|&free| is_impossible(free)) {
        Some(ABSURD..) => {
            impossible.push(format!("{who} prints a free figure that has wrapped below zero"))
        }
        Some(free) => {
            let (free, total) = (readable(free), readable(total_bytes.unwrap_or(0)));
            impossible.push(format!("{who} prints {free} free of {total}"));
        }
        None => {}
    }
    // With no way to measure, ggml's Vulkan and SYCL backends print the total as free.
    let is_dozen = quirks::driver_in_device_name(&device.description) == Some(DriverId::DOZEN);
    let is_blind = is_dozen
        || device.total_bytes == Some(0)
        || matches!(device.api, Some(Api::Vulkan | Api::Sycl)) && device.free_bytes == total_bytes;
    Pool {
        total_bytes,
        free_bytes: device.free_bytes.filter(|&free| !is_blind && !is_impossible(free)),
    }
}
