//! The memory that ROCm can reach, which KFD gives as one bank for each of its nodes.

use super::Reading;
use crate::{Kind, Pool, facts::KfdNode, machine::resolve::Card};

/// ROCm uses only one of an APU's two pools. The bank is either the carve-out, or RAM up to the
/// kernel's `ttm.pages_limit`, which need not be the size of the shared pool (GTT).
pub(super) fn apu_pool(card: &Card, node: &KfdNode) -> Pool {
    let (carve_out, shared) = (card.memory.dedicated, card.memory.shared);
    let Some(bank) = node.memory_bytes.filter(|&bytes| bytes > 0) else {
        let pools = shared.into_iter().chain(carve_out);
        return pools.max_by_key(|pool| pool.total_bytes).unwrap_or_default();
    };
    let is_the_bank =
        |pool: &Pool| pool.total_bytes.is_some_and(|it| it.abs_diff(bank) <= bank / 32);
    if let Some(carve_out) = carve_out.filter(is_the_bank) {
        return Pool::new(bank, carve_out.free_bytes);
    }
    let used = card.linux().and_then(|device| device.amdgpu.as_ref()?.gtt_used_bytes);
    let free = shared.and_then(|pool| pool.free_bytes);
    Pool::new(bank, free).capped(used.map(|used| bank.saturating_sub(used)))
}

/// Whether `whole` exceeds `banks` by more than what the driver reserves. A GPU has eight
/// partitions at most, so one that is missing makes a difference of a seventh or more.
fn is_well_above(whole: u64, banks: u64) -> bool {
    whole > banks.saturating_add(banks / 8)
}

/// The compute partitions that this process can see, in order, each with its number. Empty for a
/// GPU that is not partitioned.
pub fn partitions<'a>(card: &Card<'a>) -> Vec<(usize, &'a KfdNode)> {
    // The kernel ORs a partition's number into the function part of the card's address.
    let own_bits = card.pci.map_or(0, |address| address.function);
    let number =
        |node: &KfdNode| node.location.map_or(0, |it| usize::from(it.function & !own_bits));
    let mut nodes: Vec<_> = card.kfd_nodes().map(|node| (number(node), node)).collect();
    nodes.sort_by_key(|(_, node)| node.location);
    // A device cgroup hides the nodes of other jobs, so one node alone may be a partition too.
    if let [(0, only)] = nodes[..] {
        let vram = card.linux().and_then(|device| device.amdgpu.as_ref()?.vram_total_bytes);
        let sizes = vram.zip(only.memory_bytes).filter(|&(_, bank)| bank > 0);
        if card.kind != Kind::Discrete
            || sizes.is_none_or(|(vram, bank)| !is_well_above(vram, bank))
        {
            nodes.clear();
        }
    }
    // Some kernels give every partition the card's own address.
    if !nodes.is_sorted_by(|a, b| a.0 < b.0) {
        nodes.iter_mut().enumerate().for_each(|(place, (number, _))| *number = place);
    }
    nodes
}

/// amdgpu's figures are the whole card's. If only some of its partitions can be seen, a model can
/// use only their banks, and nothing says how much of those is free.
pub(super) fn within_visible_partitions(card: &Card, whole: Reading) -> Reading {
    let banks = partitions(card).into_iter().map(|(_, node)| node.memory_bytes);
    let visible = banks.reduce(|a, b| Some(a?.saturating_add(b?))).flatten();
    match visible.zip(whole.sum(|pool| pool.total_bytes)) {
        Some((banks, total)) if banks > 0 && is_well_above(total, banks) => {
            Reading::single(card, "kfd", whole.scope, Pool::new(banks, None))
        }
        _ => whole,
    }
}
