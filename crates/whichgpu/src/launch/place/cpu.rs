//! A launch that gets no GPU: its context, and its lease on the RAM.

use super::{Placed, Placing};
use crate::{
    launch::{case::Case, choose::Ranking},
    runtimes::{
        allocation::{Allocation, Hold, HostBytes, Layout},
        need::ModelNeed,
    },
};

impl<'c> Case<'c> {
    pub(super) fn on_cpu(&self, ranking: Ranking<'c>) -> Placing<'c> {
        let gpus_are_full = ranking.choice.as_ref().is_err_and(|it| it.is_lack_of_memory());
        let allocation = match self.model() {
            Some(model) => self.in_ram(model, gpus_are_full),
            None => Allocation::of(Vec::new()),
        };
        Placing::Now(Placed { ranking, allocation })
    }

    /// Beside full GPUs llama.cpp takes its least context. Once they are hidden it would take its
    /// largest, so it is told. With no GPU it gets the largest that the RAM holds.
    fn in_ram(&self, model: &ModelNeed, gpus_are_full: bool) -> Allocation {
        let ram = self.ram_under(&self.prospects.now).map(|it| it.bytes());
        let weights = model.part("model");
        let buffers =
            model.certain_parts.iter().map(|it| it.1).sum::<u64>().saturating_sub(weights);
        let (mapped, fixed) = (model.host.mapped + weights, model.host.fixed + buffers);
        // A command that asks for the CPU is given no settings.
        let may_shorten = model.may_set_context && !self.wishes.wants_cpu;
        let spare = ram.filter(|_| may_shorten).map(|it| it.saturating_sub(mapped + fixed));
        let budget = model.least().saturating_add(spare.unwrap_or(u64::MAX));
        let (context_tokens, bytes) = match may_shorten && gpus_are_full {
            true => (model.context_tokens, model.least()),
            false => model.within(1, budget, budget),
        };
        let room = ram.unwrap_or(0);
        let fixed = (fixed + (bytes - model.least())).min(room);
        Allocation {
            host: HostBytes { fixed, mapped: mapped.min(room - fixed) },
            hold: match may_shorten && (gpus_are_full || Some(bytes) != model.most()) {
                true => Hold::Layout(Layout { context_tokens, ..Layout::default() }),
                false => Hold::Nothing,
            },
            ..Allocation::of(Vec::new())
        }
    }
}
