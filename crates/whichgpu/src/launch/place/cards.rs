//! Which cards to try for a whole model, a split and a spill.

use crate::{
    Kind, Preference,
    launch::{
        case::Case,
        choose::{Candidate, Need, Ranking, Request, choose, total_room},
        selection::Count,
    },
    runtimes::{
        need::{LEFT_FREE, ModelNeed},
        wishes::Spread,
    },
};

/// A split must promise this share of one slow card's time, or less. Nominal bandwidths are rough.
const CLEARLY_FASTER: f64 = 0.85;

fn members<'r, 's>(ranking: &'r Ranking<'s>) -> &'r [Candidate<'s>] {
    ranking.choice.as_ref().map_or(&[], |it| &it.members)
}

impl<'c> Case<'c> {
    /// The request for discrete cards alone, if there is one that it could ever use.
    pub(super) fn on_cards(&self, request: &Request) -> Request {
        let ever = choose(self.survey, &request.unhindered(), &self.prospects.empty).admitted;
        let largest_card =
            ever.iter().filter(|it| it.gpu.kind == Kind::Discrete).map(|it| it.room.bytes()).max();
        // A program that we do not know may use just one GPU, so it waits for a card that holds it.
        let may_split = request.may_split
            && (request.spread != Spread::Unknown || largest_card < Some(request.need_on(1)));
        Request { may_split, leaves_out_integrated: largest_card.is_some(), ..request.clone() }
    }

    fn is_free_to_split(&self, request: &Request) -> bool {
        request.spread == Spread::Splits && request.count.is_none() && request.named.is_empty()
    }

    pub(super) fn whole_or_split(&self, request: &Request) -> Ranking<'c> {
        let fewest = self.choose_now(request);
        let Some(need) =
            request.need.filter(|_| self.is_free_to_split(request) && fewest.choice.is_ok())
        else {
            return fewest;
        };
        let holds_whole_context = need.most == u64::MAX
            || total_room(members(&fewest))
                >= need.on(members(&fewest).len()) + (need.most - need.least);
        if holds_whole_context {
            return self.faster_split(request, &fewest).unwrap_or(fewest);
        }
        // Its context would shrink on these. Bare, it would spread over more cards first.
        let for_whole_context =
            Request { need: Some(Need { least: need.most, ..need }), ..request.clone() };
        let on_all = Request {
            count: Some(Count::All),
            need_each: request.need_each.max(Some(need.per_extra_gpu + LEFT_FREE)),
            ..request.clone()
        };
        let is_wider = |it: &Ranking| {
            members(it).len() > members(&fewest).len() && members(it)[0].gpu.kind == Kind::Discrete
        };
        [for_whole_context, on_all]
            .iter()
            .map(|it| self.choose_now(it))
            .find(is_wider)
            .unwrap_or(fewest)
    }

    /// A split over faster cards, where the one card that holds a model is slow.
    fn faster_split(&self, request: &Request, whole: &Ranking<'c>) -> Option<Ranking<'c>> {
        let [only] = members(whole) else { return None };
        let (slow, need) = (only.bandwidth()?, request.need?);
        (self.request.preference.is_none() && request.preference == Some(Preference::Bandwidth))
            .then_some(())?;
        let slower =
            whole.admitted.iter().filter(|it| it.bandwidth() <= Some(slow)).map(|it| it.unit);
        let need = Some(Need {
            least: if need.most == u64::MAX { need.least } else { need.most },
            ..need
        });
        let fast_alone = Request {
            excluded: request.excluded.iter().copied().chain(slower).collect(),
            need,
            ..request.clone()
        };
        let with_slow = Request {
            excluded: fast_alone.excluded.iter().copied().filter(|&it| it != only.unit).collect(),
            count: Some(Count::All),
            need_each: request.need_each.max(need.map(|it| it.per_extra_gpu + LEFT_FREE)),
            ..fast_alone.clone()
        };
        // A token reads each card's share in turn, and the shares follow the rooms.
        let time = |cards: &[Candidate]| {
            let each =
                cards.iter().map(|it| it.room.bytes() as f64 / it.bandwidth().unwrap_or(1) as f64);
            each.sum::<f64>() / total_room(cards) as f64
        };
        let is_faster = |it: &Ranking| {
            members(it).len() > 1 && time(members(it)) < CLEARLY_FASTER / slow as f64
        };
        let mut split =
            [fast_alone, with_slow].iter().map(|it| self.choose_now(it)).find(is_faster)?;
        split.choice.iter_mut().for_each(|it| {
            it.reason =
                "several GPUs, which together are faster than the one that holds it".to_owned()
        });
        let is_slower =
            |unit: &crate::machine::survey::unit::Unit| !request.excluded.contains(unit);
        split
            .others
            .iter_mut()
            .filter(|(unit, why)| *why == crate::launch::choose::Why::Excluded && is_slower(unit))
            .for_each(|it| it.1 = crate::launch::choose::Why::LessBandwidth);
        Some(split)
    }

    /// The request for every card that is worth its overhead, as llama.cpp would use them bare.
    pub(super) fn to_spill(&self, on_cards: &Request, model: &ModelNeed) -> Request {
        // The user's margins differ from card to card, so only a plan can judge by them.
        let least = model.overhead + if model.has_own_margin { 0 } else { LEFT_FREE };
        let is_one = on_cards.uses_one_gpu() || !on_cards.leaves_out_integrated;
        let is_open = on_cards.count.is_none() && on_cards.named.is_empty();
        Request {
            need: Some(Need::exactly(least)),
            need_each: on_cards.need_each.max(on_cards.named.is_empty().then_some(least)),
            count: if is_open && !is_one { Some(Count::All) } else { on_cards.count },
            preference: if is_open && !is_one {
                None
            } else {
                self.request.preference.or(Some(Preference::Memory))
            },
            ..on_cards.clone()
        }
    }

    pub(super) fn might_be_whole(&self, ranking: &Ranking, model: Option<&ModelNeed>) -> bool {
        let used = self.request.used(members(ranking));
        used.len() > 1
            && model.is_some_and(|it| {
                it.least() + it.overhead * (used.len() as u64 - 1)
                    <= total_room(used.iter().map(|it| it.1))
            })
    }
}
