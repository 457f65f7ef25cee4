//! How much memory a model can use on each GPU, and which source the figures come from.

pub mod heaps;
pub mod kfd;
mod ram;
mod readings;

pub use self::{
    ram::{Pooled, available_ram, is_decided_by_ram, pooled, ram_for},
    readings::logged_pool,
};
use super::{Card, Detail, Entry, activity};
use crate::{
    Kind, Memory, Partition, Pool, Scope,
    facts::{Api, Facts, NvmlMemory},
};

/// One source's figures for a GPU.
#[derive(Clone, Copy)]
struct Reading {
    source: &'static str,
    scope: Scope,
    dedicated: Option<Pool>,
    shared: Option<Pool>,
    /// `shared` is all of an integrated GPU's memory, carve-out included.
    pooled: bool,
}

impl Reading {
    /// A reading of a single pool, which is RAM on an integrated GPU.
    fn single(card: &Card, source: &'static str, scope: Scope, pool: Pool) -> Self {
        let pooled = card.kind == Kind::Integrated;
        let (dedicated, shared) = if pooled { (None, Some(pool)) } else { (Some(pool), None) };
        Self { source, scope, dedicated, shared, pooled }
    }

    /// The sum over its pools, unknown if any part is.
    fn sum(&self, part: fn(Pool) -> Option<u64>) -> Option<u64> {
        let pools = [self.dedicated, self.shared].into_iter().flatten();
        pools.map(part).reduce(|a, b| Some(a?.saturating_add(b?)))?
    }
}

impl Pool {
    fn new(total: u64, free: Option<u64>) -> Self {
        Self { total_bytes: Some(total), free_bytes: free.map(|free| free.min(total)) }
    }

    fn capped(self, limit: Option<u64>) -> Self {
        Self { free_bytes: self.free_bytes.map(|free| free.min(limit.unwrap_or(u64::MAX))), ..self }
    }
}

/// Takes the figures from the best source that knows the free memory, or else from the best that
/// knows the total. Also returns a sentence for each figure that cannot be true.
pub(super) fn decide(facts: &Facts, card: &Card) -> (Memory, Vec<String>) {
    let mut impossible = Vec::new();
    let readings = readings::best_first(facts, card, &mut impossible);
    let bandwidth_bytes_per_second = activity::nominal_bandwidth(card);
    let with_free = readings.iter().find(|reading| reading.sum(|pool| pool.free_bytes).is_some());
    let Some(mut reading) = with_free.or(readings.first()).copied() else {
        return (Memory { bandwidth_bytes_per_second, ..Memory::default() }, impossible);
    };
    // Free memory is capped by the available RAM. A carve-out (RAM that the firmware reserves for
    // the GPU) is not counted in that, so it is added to the cap.
    let carve_out =
        readings.iter().find_map(|it| it.dedicated?.total_bytes).filter(|_| reading.pooled);
    let limit = ram_for(facts, card).map(|ram| ram.saturating_add(carve_out.unwrap_or(0)));
    reading.shared = reading.shared.map(|pool| pool.capped(limit));
    let reading = kfd::within_visible_partitions(card, reading);
    let free_bytes = reading.sum(|pool| pool.free_bytes);
    let memory = Memory {
        total_bytes: reading.sum(|pool| pool.total_bytes),
        free_bytes,
        leased_bytes: Some(0),
        available_bytes: free_bytes,
        source: Some(reading.source.to_owned()),
        scope: free_bytes.map(|_| reading.scope),
        dedicated: reading.dedicated,
        shared: reading.shared,
        small_bar_bytes: (card.vulkan_devices().next())
            .filter(|_| card.kind == Kind::Discrete)
            .and_then(|(_, device)| heaps::small_bar(device)),
        bandwidth_bytes_per_second,
    };
    (memory, impossible)
}

/// What a launch that is alone can take of a Mac's GPU. macOS compresses or swaps whatever is
/// allocated and not in use.
pub(super) fn room_if_alone(card: &Card) -> Option<u64> {
    let device = card.metal().filter(|it| it.unified_memory)?;
    let in_use = device.system_in_use_bytes.or(device.system_allocated_bytes)?;
    Some(card.memory.total_bytes?.saturating_sub(in_use))
}

/// The part of the card's memory that a program can use through this entry's API.
pub fn reach(card: &Card, entry: &Entry) -> Pool {
    let memory = &card.memory;
    match entry.detail {
        Detail::Vulkan(device) => match heaps::pool(device, card.kind, &mut Vec::new()) {
            Some(Pool { total_bytes: Some(total), free_bytes: by_budget })
                if memory.scope == Some(Scope::System) =>
            {
                // Windows may page out a process that exceeds its budget.
                Pool::new(total, memory.free_bytes)
                    .capped(by_budget.filter(|_| card.has(Api::Dxgi)))
            }
            Some(own) => own.capped(memory.free_bytes),
            None => Pool::default(),
        },
        Detail::Kfd(node) if !kfd::partitions(card).is_empty() => {
            Pool { total_bytes: node.memory_bytes, free_bytes: None }
        }
        Detail::Kfd(node) if card.kind == Kind::Integrated => kfd::apu_pool(card, node),
        Detail::LevelZero(_) => readings::level_zero_total(card)
            .map_or(memory.whole(), |total| Pool::new(total, memory.free_bytes)),
        Detail::Logged(device) => logged_pool(device, &mut Vec::new()),
        _ => memory.whole(),
    }
}

pub fn partitions(card: &Card) -> Vec<Partition> {
    let slices =
        card.nvml().into_iter().flat_map(|device| &device.mig_slices).filter_map(|slice| {
            let pool = |memory: NvmlMemory| Pool::new(memory.total_bytes, Some(memory.free_bytes));
            Some(Partition {
                id: format!("MIG-{}", slice.uuid?),
                name: slice.name.clone(),
                memory: slice.memory.map(pool).unwrap_or_default(),
            })
        });
    let nodes = kfd::partitions(card).into_iter().map(|(number, node)| Partition {
        id: format!("{}-p{number}", card.id),
        name: node.gfx_target.clone(),
        memory: Pool { total_bytes: node.memory_bytes, free_bytes: None },
    });
    slices.chain(nodes).collect()
}
