//! A model that its own options place, and that fits only if what we allow for is not all used.

use super::{Placed, allocate::Allotment};
use crate::{
    launch::{case::Case, choose::Request, inquiry::Query},
    runtimes::need::{Control, ModelNeed},
};

impl<'c> Case<'c> {
    /// Bare it would be tried. So it is here, with all of the room, where no other lease can suffer.
    pub(super) fn squeezed(
        &self,
        on_cards: &Request,
        model: Option<&ModelNeed>,
    ) -> Result<Option<Placed<'c>>, Query> {
        let is_pinned = |it: &&ModelNeed| {
            matches!(it.control, Control::Typed | Control::Benchmark { margin: None })
        };
        let Some(model) = model.filter(is_pinned).filter(|_| !self.selection.or_cpu) else {
            return Ok(None);
        };
        let ranking = self.choose_now(&self.to_spill(on_cards, model));
        let Ok(choice) = &ranking.choice else { return Ok(None) };
        let used = self.request.used(&choice.members);
        if used.iter().any(|(_, it)| it.room.claim.leased > 0 || it.room.claim.queued > 0) {
            return Ok(None);
        }
        let mut budgets = Vec::from_iter(
            used.iter().map(|(_, it)| it.room.bytes().saturating_add(model.overhead)),
        );
        budgets.iter_mut().take(1).for_each(|it| *it = it.saturating_add(model.allowances));
        // No division could save a model whose own buffers exceed the rooms.
        if model.least() > budgets.iter().fold(0, |sum: u64, &it| sum.saturating_add(it)) {
            return Ok(None);
        }
        let (Allotment::Granted(mut allocation) | Allotment::Overcommitted(mut allocation)) =
            self.allot_model(&choice.members, model, &budgets, false)?
        else {
            return Ok(None);
        };
        allocation.warnings.push(
            "With its own options the model leaves less than the usual room for the driver and other buffers. If it runs out of memory, use a shorter context or keep more of it in RAM."
                .to_owned(),
        );
        Ok(Some(Placed { ranking, allocation }))
    }
}
