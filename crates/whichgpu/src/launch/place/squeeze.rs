//! A model that its own options place, and that fits only if what we allow for is not all used.

use super::{Placed, Wanted, allocate::Allotment};
use crate::{
    launch::{
        case::Case,
        choose::{Need, Request},
        inquiry::Query,
    },
    runtimes::need::{Control, ModelNeed},
};

pub enum Squeeze<'s> {
    Now(Placed<'s>),
    /// Once other leases have ended.
    Later(Wanted),
    Never,
}

impl<'c> Case<'c> {
    /// Bare it would be tried. So it is here, with all of the room, where no other lease can suffer.
    pub(super) fn squeeze(
        &self,
        on_cards: &Request,
        model: Option<&ModelNeed>,
    ) -> Result<Squeeze<'c>, Query> {
        let is_pinned = |it: &&ModelNeed| {
            matches!(it.control, Control::Typed | Control::Benchmark { margin: None })
        };
        let Some(model) = model.filter(is_pinned).filter(|_| !self.selection.or_cpu) else {
            return Ok(Squeeze::Never);
        };
        let certain = model.least().saturating_sub(model.overhead + model.allowances);
        let request =
            Request { need: Some(Need::exactly(certain)), ..self.to_spill(on_cards, model) };
        let ranking = self.choose_now(&request);
        let members = ranking.choice.as_ref().map_or(&[][..], |it| &it.members);
        let used = self.request.used(members);
        if used.is_empty() || used.iter().any(|(_, it)| it.room.has_neighbours()) {
            let later = &self.prospects.after_leases;
            let wanted = self.wanted(&request, later).filter(|it| self.gains_room(it, later));
            return Ok(wanted.map_or(Squeeze::Never, |it| Squeeze::Later(it.filling())));
        }
        let mut budgets = Vec::from_iter(
            used.iter().map(|(_, it)| it.room.bytes().saturating_add(model.overhead)),
        );
        budgets.iter_mut().take(1).for_each(|it| *it = it.saturating_add(model.allowances));
        let (Allotment::Granted(mut allocation) | Allotment::Overcommitted(mut allocation)) =
            self.allot_model(members, model, &budgets, false)?
        else {
            return Ok(Squeeze::Never);
        };
        allocation.warnings.push(
            "With its own options the model leaves less than the usual room for the driver and other buffers. If it runs out of memory, use a shorter context or keep more of it in RAM."
                .to_owned(),
        );
        Ok(Squeeze::Now(Placed { ranking, allocation }))
    }
}
