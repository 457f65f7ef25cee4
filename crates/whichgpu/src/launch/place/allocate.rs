//! How much of the chosen units and of the RAM a launch is given, and how it is held to that.

use crate::{
    Fit, Kind,
    facts::RAM,
    launch::{
        case::Case,
        choose::{Candidate, Ranking, Room, Unmet, total_room},
        inquiry::Query,
    },
    lease::claim::Claims,
    runtimes::{
        allocation::{Allocation, Hold, HostBytes, Portion, SpillCost},
        need::{Brief, Control, LEFT_FREE, ModelNeed, Plan},
    },
    util::size::{MIB, readable},
};

/// A plan is made again if a room has grown by more than this since.
const WORTH_A_NEW_PLAN: u64 = 256 * MIB;
/// After this many plans whose room went while they were made, a margin must do.
const MOST_PLANS: usize = 6;
/// A learnt need has room for this margin in its overhead.
pub(super) const SMALL_MARGIN: u64 = 64 * MIB;

pub enum Allotment {
    Granted(Allocation),
    /// Its mapped weights exceed the RAM, so it would run at the disk's pace, as it would bare.
    Overcommitted(Allocation),
    RamIsShort(ShortRam),
    /// The sums allow it, and the runtime's own plan does not.
    Overruns(Unmet),
    NoChoice,
}

/// A plan, or `None` if the model does not fit. An error says why the runtime gave no answer, if it was asked.
type Planned = Result<Option<Plan>, Option<String>>;

pub struct ShortRam {
    pub unmet: Unmet,
    /// `None` if the RAM could never hold it.
    pub to_wait_for: Option<u64>,
}

/// `bytes` in proportion to the rooms.
pub(super) fn divided(bytes: u64, used: &[(usize, &Candidate)]) -> Vec<u64> {
    let all = u128::from(total_room(used.iter().map(|it| it.1)).max(1));
    used.iter()
        .map(|(_, it)| (u128::from(bytes) * u128::from(it.room.bytes())).div_ceil(all) as u64)
        .collect()
}

impl Case<'_> {
    /// An allocation of these bytes on the used units, and of none on the other chosen ones.
    pub(super) fn spread(&self, members: &[Candidate], bytes: &[u64]) -> Allocation {
        let portion = |it: &Candidate| Portion {
            bytes: 0,
            room: it.room.bytes(),
            total: it.room.pool.total_bytes,
        };
        let mut portions: Vec<_> = members.iter().map(portion).collect();
        for ((place, _), &bytes) in self.request.used(members).into_iter().zip(bytes) {
            portions[place].bytes = bytes.min(portions[place].room);
        }
        Allocation::of(portions)
    }

    pub(super) fn allot(
        &self,
        ranking: &Ranking,
        model: Option<&ModelNeed>,
        may_spill: bool,
    ) -> Result<Allotment, Query> {
        let Ok(choice) = &ranking.choice else { return Ok(Allotment::NoChoice) };
        let rooms: Vec<_> =
            self.request.used(&choice.members).iter().map(|(_, it)| it.room.bytes()).collect();
        match model {
            Some(model) => self.allot_model(&choice.members, model, &rooms, may_spill),
            None => Ok(Allotment::Granted(self.allot_as_asked(&choice.members))),
        }
    }

    /// `budgets` has one figure for each used unit.
    pub(super) fn allot_model(
        &self,
        members: &[Candidate],
        model: &ModelNeed,
        budgets: &[u64],
        may_spill: bool,
    ) -> Result<Allotment, Query> {
        let used = self.request.used(members);
        let (budget, room) = (budgets.iter().sum::<u64>(), total_room(used.iter().map(|it| it.1)));
        let fits = model.least_on(used.len()) <= budget;
        let overruns = || {
            Allotment::Overruns(Unmet::SplitOverruns(
                used.iter().map(|(_, it)| (it.name.clone(), it.room)).collect(),
            ))
        };
        if used.iter().any(|(_, it)| it.room.bytes() < model.overhead) {
            return Ok(overruns());
        }
        if let Some(bytes) = self.taken_by_benchmark(&used, model) {
            if bytes.iter().zip(&used).any(|(&bytes, (_, it))| bytes > it.room.bytes()) {
                return Ok(overruns());
            }
            let (mut allocation, taken) = (self.spread(members, &bytes), bytes.iter().sum());
            let spilled = model.least().saturating_sub(taken);
            if spilled == 0 && !model.is_spilled {
                return Ok(Allotment::Granted(allocation));
            } else if spilled > 0 && !may_spill {
                return Ok(overruns());
            }
            allocation.host = HostBytes { mapped: model.host.mapped + spilled, ..model.host };
            (allocation.fit, allocation.cost) = (Fit::Spilled, Some(SpillCost::default()));
            return Ok(self.within_ram(members, allocation));
        }
        // A Mac's room can exceed what is free, but a longer context is not worth swapping for.
        let room = room.min(used.iter().map(|it| it.1.room.free()).fold(0, u64::saturating_add));
        let (tokens, bytes) = model.within(used.len(), budget.min(room), room);
        // A longer context also grows in RAM where some layers are there, and only a plan tells how much.
        let grows_in_ram = model.is_spilled && tokens != model.context_tokens;
        let is_known = fits && used.len() == 1 && !grows_in_ram;
        let plan = match model.control {
            Control::Ours | Control::Typed if is_known => Ok(Some(Plan {
                layout: model.whole_layout(tokens),
                rows: vec![bytes],
                host: model.host,
                cost: model.is_spilled.then(SpillCost::default),
            })),
            Control::Ours | Control::Typed if fits || used.len() > 1 || may_spill => {
                self.plan_for(members, model, budgets)?
            }
            _ => Err(None),
        };
        let mut allocation = match plan {
            Ok(Some(plan)) if may_spill || plan.cost.is_none() || model.is_spilled => {
                let on_gpus = self.spread(members, &plan.rows);
                Allocation {
                    hold: Hold::Layout(plan.layout),
                    host: plan.host,
                    cost: plan.cost,
                    ..on_gpus
                }
            }
            Ok(_) => return Ok(overruns()),
            Err(_) if !fits && !may_spill => return Ok(overruns()),
            Err(why) => {
                // A model that is left to its own fit may grow to fill its budget.
                let bytes = if fits && model.most().is_some() { bytes } else { budget };
                let mut allocation =
                    self.held_by_margins(members, model, &divided(bytes, &used), fits);
                allocation.warnings.extend(why.map(|why| {
                    let sequel = self.why_not_held();
                    let sequel =
                        sequel.as_deref().unwrap_or("so it is only told how much to leave free");
                    format!("llama.cpp gave no plan ({why}), {sequel}.")
                }));
                allocation
            }
        };
        if allocation.cost.is_none() {
            allocation.host = HostBytes::default();
            return Ok(Allotment::Granted(allocation));
        }
        allocation.fit = Fit::Spilled;
        Ok(self.within_ram(members, allocation))
    }

    /// The most that a benchmark takes on each unit, where its own options decide that. Nothing
    /// can overrule them: to `llama-bench`, an option that is given again is one more test.
    fn taken_by_benchmark(
        &self,
        used: &[(usize, &Candidate)],
        model: &ModelNeed,
    ) -> Option<Vec<u64>> {
        let Control::Benchmark { margin } = model.control else { return None };
        let on = |(_, it): &(usize, &Candidate)| {
            let most = margin.map_or(u64::MAX, |margin| it.room.free().saturating_sub(margin));
            let with_overhead = most.saturating_add(model.overhead).min(it.room.bytes());
            model.least().min(most.max(with_overhead))
        };
        (margin.is_some() || self.wishes.takes_turns).then(|| used.iter().map(on).collect())
    }

    fn held_by_margins(
        &self,
        members: &[Candidate],
        model: &ModelNeed,
        bytes: &[u64],
        fits: bool,
    ) -> Allocation {
        let fills = !fits || model.most().is_none();
        // On several GPUs only the margins keep llama.cpp from dividing it by what is free.
        let is_fixed = fits && model.most() == Some(model.least()) && bytes.len() == 1;
        let least = if fills { LEFT_FREE } else { SMALL_MARGIN };
        let margin = |((_, it), &bytes): ((usize, &Candidate), &u64)| match is_fixed {
            true => SMALL_MARGIN,
            false => it.room.free().saturating_sub(bytes).max(least),
        };
        let spilled = (model.least_on(bytes.len()) + LEFT_FREE).saturating_sub(bytes.iter().sum());
        Allocation {
            hold: Hold::Margins(
                self.request.used(members).into_iter().zip(bytes).map(margin).collect(),
            ),
            host: HostBytes {
                mapped: model.host.mapped + if fits { 0 } else { spilled },
                ..model.host
            },
            cost: (!fits || model.is_spilled).then(SpillCost::default),
            ..self.spread(members, bytes)
        }
    }

    /// The runtime's plan for these budgets, if it has made one that still suits them.
    fn plan_for(
        &self,
        members: &[Candidate],
        model: &ModelNeed,
        budgets: &[u64],
    ) -> Result<Planned, Query> {
        let lacks_allowances = model.lacks_allowances;
        let budgets = self.budgets(members, budgets);
        let is_for_them = |brief: &Brief| {
            brief.lacks_allowances == lacks_allowances
                && brief
                    .budgets
                    .iter()
                    .map(|it| &it.unit_id)
                    .eq(budgets.iter().map(|it| &it.unit_id))
        };
        for (brief, answer) in self.answers.plans.iter().rev().filter(|(it, _)| is_for_them(it)) {
            let mut pairs = brief.budgets.iter().zip(&budgets);
            // A neighbour that allocated meanwhile may have been counted twice.
            let is_current = pairs.all(|(then, now)| {
                now.bytes <= then.bytes + WORTH_A_NEW_PLAN
                    && now.free.abs_diff(then.free) <= WORTH_A_NEW_PLAN
            });
            let is_last_try = self.answers.plans.len() >= MOST_PLANS;
            match answer {
                Err(why) => return Ok(Err(Some(why.clone()))),
                Ok(Some(plan))
                    if (is_current || is_last_try)
                        && plan.rows.iter().zip(&budgets).all(|(row, it)| *row <= it.bytes) =>
                {
                    return Ok(Ok(Some(plan.clone())));
                }
                Ok(None) if is_current => return Ok(Ok(None)),
                Ok(_) => {}
            }
        }
        if self.answers.plans.len() >= MOST_PLANS {
            return Ok(Err(Some("the room kept changing while it planned".to_owned())));
        }
        match self.brief(members, budgets) {
            Ok(brief) => Err(Query::Plan(Brief { lacks_allowances, ..brief })),
            Err(why) => Ok(Err(Some(why))),
        }
    }

    pub(super) fn ram_under(&self, claims: &Claims) -> Option<Room> {
        Some(Room { pool: self.ram()?, claim: claims.get(RAM).copied().unwrap_or_default() })
    }

    fn within_ram(&self, members: &[Candidate], mut allocation: Allocation) -> Allotment {
        let (Some(room), Some(unleased)) =
            (self.ram_under(&self.prospects.now), self.ram_under(&self.prospects.after_leases))
        else {
            return Allotment::Granted(allocation);
        };
        // Beyond its carve-out, an integrated GPU takes the same RAM.
        let shared = |(it, portion): (&Candidate, &Portion)| match it.gpu.kind {
            Kind::Integrated => portion
                .bytes
                .saturating_sub(it.gpu.memory.dedicated.and_then(|it| it.free_bytes).unwrap_or(0)),
            _ => 0,
        };
        let on_gpus: u64 = members.iter().zip(&allocation.portions).map(shared).sum();
        let (host, [now, unleased]) =
            (allocation.host, [room, unleased].map(|it| it.bytes().saturating_sub(on_gpus)));
        if host.total() <= now {
            return Allotment::Granted(allocation);
        }
        let needs = if host.total() <= unleased { host.total() } else { host.fixed };
        if needs > now {
            let to_wait_for = Some(needs)
                .filter(|&it| room.pool.total_bytes.is_none_or(|all| it + on_gpus <= all));
            return Allotment::RamIsShort(ShortRam {
                unmet: Unmet::RamIsShort { needs, room },
                to_wait_for,
            });
        }
        allocation.host.mapped = now - host.fixed;
        allocation.warnings.push(format!(
            "The model needs {} of RAM, and {} is available. It will keep reading its weights from the disk, which is very slow.",
            readable(host.total()),
            readable(now)
        ));
        Allotment::Overcommitted(allocation)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        Selection,
        launch::{
            decide::{Decision, Scene, decide},
            inquiry::Answers,
        },
        lease::{record::Record, standing::Standing},
        machine::resolve::Machine,
        runtimes::need::{Growth, ModelNeed},
        util::size::{GIB, MIB},
    };

    #[test]
    fn a_mac_swaps_for_a_model_and_never_for_a_longer_context() {
        let gpu = json!({
            "name": "Apple M3", "registry_id": 5, "unified_memory": true, "system_default": true,
            "working_set_bytes": 11 * GIB, "system_in_use_bytes": 2 * GIB, "system_allocated_bytes": 6 * GIB,
        });
        let facts = json!({
            "origin": "recording", "host": {"os": "macos"}, "metal": [gpu],
            "sources": [{"name": "metal", "status": "ok"}],
        });
        let facts = serde_json::from_value(facts).unwrap();
        let standing = &Standing::unleased(&Machine::resolve(&facts));
        let scene = Scene { standing, asker: &Record::default(), may_wait: false };
        let taken = |least: u64| {
            let need = ModelNeed {
                parts: vec![("model".to_owned(), least)],
                certain_parts: vec![("model".to_owned(), least)],
                growth: Growth::Range {
                    least_tokens: 4096,
                    most_tokens: 8192,
                    extra_bytes: 2 * GIB,
                    step_tokens: 256,
                },
                ..ModelNeed::default()
            };
            let answers = Answers { need: Some(Ok(need)), ..Answers::default() };
            match decide(&facts, &Selection::new().need_auto(), &answers, &scene).unwrap() {
                Decision::Now(_, allocation) => allocation.portions[0].bytes / MIB,
                _ => panic!("it was not placed"),
            }
        };
        assert_eq!([2 * GIB, 4 * GIB, 6 * GIB].map(taken), [4096, 4608, 6144]);
    }
}
