//! Where a launch goes. The first of these that applies: whole on one card; split over several; wait
//! or be refused, if that is all that leases keep it from; spilled into RAM; an integrated GPU; the CPU.

mod allocate;
mod asked;
mod briefs;
mod cards;
mod cpu;
mod download;
mod router;
mod shelves;
mod squeeze;
mod wanted;

pub use self::wanted::Wanted;
use self::{allocate::Allotment, asked::beyond_size};
use super::{
    case::Case,
    choose::{Need, Ranking, Request, Unmet, choose, knows_every_bandwidth, total_room},
    inquiry::Query,
};
use crate::{
    Fit, Preference, Spill,
    runtimes::{
        allocation::Allocation,
        need::{Control, ModelNeed},
    },
    util::size::GIB,
};

pub struct Placed<'s> {
    /// Its choice has failed if the launch goes to the CPU.
    pub ranking: Ranking<'s>,
    pub allocation: Allocation,
}

pub struct Refusal<'s> {
    pub ranking: Ranking<'s>,
    /// What to wait for. `None` if even empty GPUs and RAM would not do.
    pub wanted: Option<Wanted>,
    /// Whether `--spill now` would start it.
    pub could_spill: bool,
}

pub enum Placing<'s> {
    Now(Placed<'s>),
    Refused(Refusal<'s>),
}

impl<'c> Case<'c> {
    /// An error is something that the runtime must be asked first.
    pub fn place(&self) -> Result<Placing<'c>, Query> {
        let can_be_sized =
            self.answers.build.is_some() && self.selection.profile().learn_need.is_some();
        if self.selection.learns_need
            || can_be_sized && self.selection.needs_memory()
            || self.answers.is_estimate
        {
            self.learn_need()?;
        }
        if self.wishes.wants_cpu {
            let ranking = Ranking {
                choice: Err(Unmet::CpuAskedFor),
                others: Vec::new(),
                admitted: Vec::new(),
            };
            return Ok(self.on_cpu(ranking));
        }
        if let Some((router, each)) = &self.answers.router {
            return self.place_router(router, each);
        }
        let model = self.model();
        if let Some(placing) = self.before_download() {
            return Ok(placing);
        }
        if self.selection.learns_need {
            return self.in_order(model);
        }
        // Even a runtime that takes what is left must be left something.
        let least = (self.wishes.fills && !self.request.needs_memory()).then_some(GIB);
        let case = Self {
            request: Request {
                need_each: self.request.need_each.or(least),
                ..self.request.clone()
            },
            ..self.clone()
        };
        let placed = match case.in_order(None)? {
            // A script that asks for nothing has its command run, even by a build that can drive no GPU.
            Placing::Refused(it)
                if self.selection.is_default() && self.blamed_on_build(&it.ranking).is_some() =>
            {
                return Ok(self.on_cpu(it.ranking));
            }
            Placing::Now(placed) => placed,
            refused => return Ok(refused),
        };
        let members = placed.ranking.choice.as_ref().map_or(&[][..], |it| &it.members);
        let has_neighbours =
            members.iter().any(|it| it.room.claim.leased > 0 || it.room.claim.queued > 0);
        match model {
            // Alone, and with no need given, it does as it would bare.
            _ if members.is_empty() || !has_neighbours && !self.request.needs_memory() => {
                Ok(Placing::Now(placed))
            }
            None if can_be_sized => self.learn_need().map(|()| Placing::Now(placed)),
            None => Ok(Placing::Now(placed)),
            Some(model) if self.request.needs_memory() => {
                let used = self.request.used(members);
                // Alone, a model that outgrows the cards which its size chose spreads as it would bare.
                if !has_neighbours
                    && model.least_on(used.len()) > total_room(used.iter().map(|it| it.1))
                    && let Placing::Now(mut wider) = self.in_order(Some(model))?
                    && wider.allocation.fit != Fit::Cpu
                {
                    let excess = beyond_size(&wider.allocation, &placed.allocation);
                    wider.allocation.warnings.extend(excess);
                    return Ok(Placing::Now(wider));
                }
                match self.allot_beside_size(members, model, &placed.allocation, has_neighbours)? {
                    Allotment::Granted(allocation) => {
                        Ok(Placing::Now(Placed { allocation, ..placed }))
                    }
                    _ => self.in_order(Some(model)),
                }
            }
            Some(model) => Ok(match self.in_order(Some(model))? {
                // Bare, it would run on the CPU where no room is left.
                Placing::Refused(refusal)
                    if self.may_go_to_cpu(model)
                        && self.selection.wait.is_none()
                        && self.selection.spill.is_none() =>
                {
                    self.on_cpu(refusal.ranking)
                }
                placing => placing,
            }),
        }
    }

    /// Whether the command would bare, where no GPU has room. A device that it names must exist.
    fn may_go_to_cpu(&self, model: &ModelNeed) -> bool {
        let is_movable = matches!(model.control, Control::Ours | Control::OwnFit);
        (is_movable || model.typed_layers == Some(0)) && self.wishes.spellings.is_empty()
    }

    /// The request, with the model's need in place of the user's.
    fn request_for(&self, model: Option<&ModelNeed>) -> Request {
        let mut request = self.request.clone();
        if let Some(model) = model {
            request.need = Some(Need {
                least: model.least(),
                most: model.most().unwrap_or(u64::MAX),
                per_extra_gpu: model.per_extra_gpu,
            });
            if self.wishes.takes_turns {
                request.need_each = request.need_each.max(Some(model.least()));
            }
            // Bandwidth sets how fast tokens come.
            if request.preference.is_none() && knows_every_bandwidth(self.survey, &request) {
                request.preference = Some(Preference::Bandwidth);
            }
        }
        request
    }

    fn spill_policy(&self, model: Option<&ModelNeed>) -> Spill {
        let selection = self.selection;
        let is_unasked = !selection.needs_memory() && selection.wait.is_none();
        match model.map(|it| it.control).filter(|it| !it.is_pinned()) {
            None => Spill::Never,
            Some(Control::Benchmark { .. }) if selection.wait.is_none() => {
                selection.spill.unwrap_or(Spill::Now)
            }
            Some(_) => selection.spill.unwrap_or(if selection.or_cpu || is_unasked {
                Spill::Now
            } else {
                Spill::Auto
            }),
        }
    }

    fn in_order(&self, model: Option<&ModelNeed>) -> Result<Placing<'c>, Query> {
        let (anywhere, prospects, waits) =
            (self.request_for(model), self.prospects, self.selection.wait.is_some());
        let (on_cards, policy) = (self.on_cards(&anywhere), self.spill_policy(model));
        let mut ranking = self.whole_or_split(&on_cards);
        let mut short_ram = None;
        match self.allot(&ranking, model, false)? {
            Allotment::Granted(allocation) | Allotment::Overcommitted(allocation) => {
                return Ok(Placing::Now(Placed { ranking, allocation }));
            }
            Allotment::RamIsShort(it) => short_ram = Some(it),
            Allotment::Overruns(unmet) => ranking.choice = Err(unmet),
            Allotment::NoChoice => {}
        }

        let horizon = if waits { &prospects.after_compute } else { &prospects.after_leases };
        let worth_waiting = self
            .wanted(&on_cards, horizon)
            .filter(|it| short_ram.is_none() && self.gains_room(it, horizon));
        let spill_request = model.map(|it| self.to_spill(&on_cards, it));
        let mut overcommitted = None;
        if let Some(request) = spill_request
            .as_ref()
            .filter(|_| short_ram.is_none() && (policy == Spill::Now || worth_waiting.is_none()))
        {
            let first = self.wanted(request, &prospects.after_leases).filter(|it| {
                waits && policy == Spill::Auto && self.gains_room(it, &prospects.after_leases)
            });
            if let Some(wanted) = first.filter(|_| self.scene.may_wait || !self.selection.or_cpu) {
                return Ok(Placing::Refused(Refusal {
                    ranking,
                    wanted: Some(wanted.filling()),
                    could_spill: true,
                }));
            }
            let spill = self.choose_now(request);
            // Even where it may not spill, llama.cpp may find a split that our sums did not.
            let is_worth_a_plan = policy != Spill::Never || self.might_be_whole(&spill, model);
            match if is_worth_a_plan {
                self.allot(&spill, model, policy != Spill::Never)?
            } else {
                Allotment::NoChoice
            } {
                Allotment::Granted(allocation) => {
                    return Ok(Placing::Now(Placed { ranking: spill, allocation }));
                }
                Allotment::Overcommitted(allocation) => {
                    overcommitted = Some(Placed { ranking: spill, allocation })
                }
                Allotment::RamIsShort(it) => short_ram = Some(it),
                Allotment::Overruns(_) | Allotment::NoChoice => {}
            }
        }

        let falls_back = self.selection.or_cpu && !self.scene.may_wait;
        if worth_waiting.is_some() && !falls_back {
            let could_spill = policy == Spill::Auto
                && spill_request.is_some_and(|it| self.choose_now(&it).choice.is_ok());
            return Ok(Placing::Refused(Refusal { ranking, wanted: worth_waiting, could_spill }));
        }
        if short_ram.is_none()
            && let Some(placing) = self.squeeze(&on_cards, model, &ranking)?
        {
            return Ok(placing);
        }
        if on_cards.leaves_out_integrated {
            let integrated =
                self.choose_now(&Request { may_split: on_cards.may_split, ..anywhere.clone() });
            if let Allotment::Granted(allocation) = self.allot(&integrated, model, false)? {
                return Ok(Placing::Now(Placed { ranking: integrated, allocation }));
            }
        }
        if let Some(placed) = overcommitted {
            return Ok(Placing::Now(placed));
        }

        let spills = spill_request.clone().filter(|_| policy != Spill::Never);
        let gains_nothing = |request: &Request| {
            let later = self.wanted(request, &prospects.after_leases);
            !later.is_some_and(|it| self.gains_room(&it, &prospects.after_leases))
        };
        let has_no_layers = model.is_some_and(|it| it.typed_layers == Some(0));
        // Where no lease's end would make room for a single layer, the spill is all of the model.
        let spills_wholly = short_ram.is_none()
            && !waits
            && matches!(ranking.choice, Err(Unmet::NothingHolds { .. }))
            && model.is_some_and(|it| self.may_go_to_cpu(it))
            && (has_no_layers || spills.as_ref().is_some_and(gains_nothing));
        if spills_wholly {
            return Ok(self.on_cpu(ranking));
        }
        let wanted = match short_ram {
            Some(short) => {
                ranking.choice = Err(short.unmet.clone());
                self.wanted(spills.as_ref().unwrap_or(&on_cards), &prospects.empty)
                    .and_then(|it| it.with_ram(&short))
            }
            // An estimate is too high, so it never proves that a model cannot fit.
            None if self.answers.is_estimate => {
                self.hope(&anywhere, spill_request.as_ref(), &ranking)
            }
            None => self.hope(&anywhere, spills.as_ref(), &ranking),
        };
        if self.selection.or_cpu && !(self.scene.may_wait && wanted.is_some()) {
            return Ok(self.on_cpu(ranking));
        }
        Ok(Placing::Refused(Refusal { ranking, wanted, could_spill: false }))
    }

    /// What a request would wait for, if nobody who is there had to stay.
    fn hope(&self, anywhere: &Request, spills: Option<&Request>, now: &Ranking) -> Option<Wanted> {
        let empty = &self.prospects.empty;
        // Where the sums allow it and llama.cpp's plan did not, only more room could help.
        let is_overrun = matches!(now.choice, Err(Unmet::SplitOverruns(_)));
        let whole =
            self.wanted(anywhere, empty).filter(|it| !is_overrun || self.gains_room(it, empty));
        spills
            .and_then(|it| self.wanted(it, empty))
            .filter(|it| self.gains_room(it, empty))
            .or(whole)
    }

    fn choose_now(&self, request: &Request) -> Ranking<'c> {
        let (prospects, ranking) =
            (self.prospects, choose(self.survey, request, &self.prospects.now));
        let takes_several = ranking.choice.as_ref().is_ok_and(|it| it.members.len() > 1);
        match takes_several && prospects.now != prospects.now_for_several {
            true => choose(self.survey, request, &prospects.now_for_several),
            false => ranking,
        }
    }
}
