//! A model that its own options place, and that fits only if what we allow for is not all used.

use super::{Placed, Placing, Refusal, allocate::Allotment};
use crate::{
    launch::{
        case::Case,
        choose::{Need, Ranking, Request, choose},
        inquiry::Query,
    },
    runtimes::need::ModelNeed,
};

fn is_alone(request: &Request, ranking: &Ranking) -> bool {
    let Ok(choice) = &ranking.choice else { return false };
    let mut claims = request.used(&choice.members).into_iter().map(|it| it.1.room.claim);
    claims.all(|it| (it.leases == 0 || it.leased == 0) && it.queued == 0)
}

impl<'c> Case<'c> {
    /// Bare it would be tried, and so it is here once no other lease can suffer. `unmet` is why it
    /// has no room for all that is allowed for.
    pub(super) fn squeeze(
        &self,
        on_cards: &Request,
        model: Option<&ModelNeed>,
        unmet: &Ranking<'c>,
    ) -> Result<Option<Placing<'c>>, Query> {
        // With `--or-cpu` the user wants a start that is sure.
        let Some(model) = model.filter(|it| it.control.is_pinned() && !self.selection.or_cpu)
        else {
            return Ok(None);
        };
        let certain = &model.without_allowances();
        let request = &Request {
            need: Some(Need::exactly(certain.least())),
            need_each: on_cards.need_each.max(Some(model.overhead)),
            ..self.to_spill(on_cards, model)
        };
        let (ranking, later) = (self.choose_now(request), &self.prospects.after_leases);
        if !is_alone(request, &ranking) {
            let will_be_alone = is_alone(request, &choose(self.survey, request, later));
            return Ok(self.wanted(request, later).filter(|_| will_be_alone).map(|it| {
                let (ranking, wanted) = (unmet.clone(), Some(it.filling()));
                Placing::Refused(Refusal { ranking, wanted, could_spill: false })
            }));
        }
        let (Allotment::Granted(mut allocation) | Allotment::Overcommitted(mut allocation)) =
            self.allot(&ranking, Some(certain), false)?
        else {
            return Ok(None);
        };
        for portion in allocation.portions.iter_mut().filter(|it| it.bytes > 0) {
            let allowed = model.overhead.saturating_add(model.allowances());
            portion.bytes = portion.bytes.saturating_add(allowed).min(portion.room);
        }
        allocation.warnings.push(
            "With its own options the model leaves less than the usual room for the driver and other buffers. If it runs out of memory, use a shorter context or keep more of it in RAM."
                .to_owned(),
        );
        Ok(Some(Placing::Now(Placed { ranking, allocation })))
    }
}
