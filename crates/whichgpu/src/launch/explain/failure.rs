//! What to say when nothing was chosen.

use std::{cmp::Reverse, collections::BTreeSet};

use crate::{
    LeaseEntry, Process, Spill,
    facts::backend::Backend,
    launch::{
        case::Case,
        choose::{Ranking, Room, Unmet, WORKING_BYTES, Why, total_room},
    },
    machine::resolve::memory::{self, Pooled},
    runtimes::{
        need::{Control, LEFT_FREE},
        wishes::Spread,
    },
    util::size::{MIB, readable},
};

impl Case<'_> {
    /// The cause and the cure, if the choice failed because the build has no backend for any GPU that
    /// would otherwise do.
    pub fn blamed_on_build(&self, ranking: &Ranking) -> Option<String> {
        let reasons: Vec<&Why> = match ranking.choice.as_ref().err()? {
            Unmet::NamedUnusable { why, .. } => vec![why],
            Unmet::NoneQualifies => ranking.others.iter().map(|(_, why)| why).collect(),
            _ => return None,
        };
        let is_wanted = |backend: &Backend| {
            reasons.iter().any(|why| matches!(why, Why::NotInBuild(all) if all.contains(backend)))
        };
        let wanted: Vec<_> = Backend::ALL.into_iter().filter(is_wanted).collect();
        let objection = reasons.iter().find_map(|why| match why {
            Why::BuildObjects(why) => Some(why.clone()),
            _ => None,
        });
        objection.or(self.build().filter(|_| !wanted.is_empty()).map(|it| it.why_not(&wanted)))
    }

    /// Why nothing was chosen, with the largest holders of the memory that could have served,
    /// but for those that are named as `leases`.
    pub(super) fn failure(
        &self,
        unmet: &Unmet,
        ranking: &Ranking,
        leases: &[LeaseEntry],
    ) -> String {
        if let Some(cause) = self.blamed_on_build(ranking) {
            return cause;
        }
        let worker_error = self.survey.facts.worker_error.as_ref();
        if let Some(error) = worker_error.filter(|_| ranking.admitted.is_empty()) {
            return format!("{unmet}. The process that asks the drivers failed: {error}");
        }
        if let Some(cause) = self.nearest_miss(ranking).filter(|_| *unmet == Unmet::NoneQualifies) {
            return format!("{unmet}. The nearest is {cause}");
        }
        let machine = &self.survey.machine;
        let rows: BTreeSet<_> = ranking.admitted.iter().map(|it| it.unit.row).collect();
        let lists =
            rows.iter().filter_map(|&row| machine.gpu_memory(&machine.cards[row]).processes);
        let mut holders: Vec<_> =
            lists.flatten().filter(|it| it.used_bytes >= Some(WORKING_BYTES)).collect();
        holders.retain(|it| leases.iter().all(|lease| lease.pid != it.pid));
        holders.sort_by_key(|it| Reverse(it.used_bytes));
        let describe = |it: &Process| {
            let name = it.name.as_deref().unwrap_or("a process");
            format!("; {name} (pid {}) holds {}", it.pid, readable(it.used_bytes.unwrap_or(0)))
        };
        let held: String = holders.iter().take(3).map(describe).collect();
        let doubt = match self.answers.is_estimate && unmet.is_lack_of_memory() {
            true => " (the need is an estimate, as no GPU has room to size the model on)",
            false => "",
        };
        format!("{unmet}{doubt}{held}{}", self.pooled_memory(ranking).unwrap_or_default())
    }

    /// The finding `memory-pooled`, if a unit would hold the need but for that.
    fn pooled_memory(&self, ranking: &Ranking) -> Option<String> {
        let pooled = ranking.admitted.iter().find_map(|candidate| {
            let (unit, room) = (candidate.unit, candidate.room.bytes());
            memory::pooled(self.survey.facts, &self.survey.machine.cards[unit.row]).filter(|it| {
                room.saturating_add(it.bytes)
                    >= self.model().map_or(self.request.need_on(1), |it| it.least())
            })
        })?;
        let cure = Pooled::CURE.trim_end_matches('.');
        Some(format!(". {} (memory-pooled). {cure}", pooled.describe()))
    }

    /// A unit that only its size or other launches keep from qualifying, and why.
    fn nearest_miss(&self, ranking: &Ranking) -> Option<String> {
        let nearness = |why: &Why| match why {
            Why::QueuedFor | Why::LeasedExclusively | Why::Leased(_) => Some(u64::MAX),
            Why::BelowEach(room) => Some(room.bytes()),
            _ => None,
        };
        let near = ranking.others.iter().filter_map(|it| Some((nearness(&it.1)?, it)));
        let (_, (unit, why)) = near.min_by_key(|&(nearness, _)| Reverse(nearness))?;
        let needs = match why {
            Why::BelowEach(room) => self.needed_of(*room),
            _ => 0,
        };
        let needs = (needs > 0).then(|| format!(", and {} is needed", readable(needs)));
        Some(format!("{}, but {why}{}", self.survey.unit_name(*unit), needs.unwrap_or_default()))
    }

    /// The least that the command needs of each GPU, if it is like this one.
    fn needed_of(&self, room: Room) -> u64 {
        let whole = self.model().filter(|_| self.wishes.takes_turns).map_or(0, |it| it.least());
        self.request.least_of(room.pool.total_bytes).max(whole)
    }

    /// What would let a GPU with this room qualify, in the options that set the least on each.
    fn remedy_of_least(&self, room: Room) -> Option<String> {
        let (selection, total) = (self.selection, room.pool.total_bytes.unwrap_or(0) as f64);
        if selection.need_each > Some(room.bytes()) {
            return Some("lower --need-each".to_owned());
        }
        if self.request.fraction.is_some_and(|it| it * total > room.bytes() as f64) {
            let most = (room.bytes() as f64 / total * 100.0).floor() / 100.0;
            return (most > 0.0).then(|| format!("lower --gpu-memory-utilization to {most}"));
        }
        match (self.wishes.spread, selection.need) {
            _ if self.wishes.takes_turns => Some(
                "run the tests of each -dev, -sm, -mg or -ts apart, since together they need the whole model's room on each GPU".to_owned(),
            ),
            (Spread::Equally(count), Some(_)) if count < self.survey.gpus.len() => {
                Some(format!("lower --need, or use more GPUs (as with -tp {})", count * 2))
            }
            (_, need) => need.map(|_| "lower --need".to_owned()),
        }
    }

    /// What would help a model for which there is too little memory.
    fn remedy_of_model(&self, unmet: &Unmet, ranking: &Ranking) -> Option<String> {
        let (model, pinned_by) = (self.model()?, &self.wishes.pinned_by);
        let holds_weights = model.part("model") + model.overhead < total_room(&ranking.admitted);
        let reserved =
            ranking.admitted.iter().map(|it| it.room.free().saturating_sub(it.room.bytes()));
        Some(match model.control {
            _ if matches!(unmet, Unmet::RamIsShort { .. }) => {
                "use a smaller model, or let llama.cpp map its weights (no --no-mmap or --mlock)"
                    .to_owned()
            }
            Control::Typed if pinned_by.is_empty() => return None,
            Control::Typed => format!(
                "{}drop the command's own {}, so that llama.cpp can decide what goes to RAM",
                if holds_weights { "use a shorter context, or " } else { "" },
                pinned_by.join(" and ")
            ),
            _ if self.selection.spill == Some(Spill::Never) => "drop --spill never".to_owned(),
            Control::Benchmark { .. } => format!(
                "give llama-bench -fitt {}, to measure with part of the model in RAM",
                (reserved.max().unwrap_or(0) + LEFT_FREE).div_ceil(MIB)
            ),
            _ if self.selection.need.is_some() => {
                "give --need auto, which puts in RAM what does not fit".to_owned()
            }
            _ => return None,
        })
    }

    /// The options that would help.
    pub(super) fn advice(&self, unmet: &Unmet, ranking: &Ranking) -> String {
        if let Some(change) =
            self.remedy_of_model(unmet, ranking).filter(|_| unmet.is_lack_of_memory())
        {
            return format!("You can {change}.");
        }
        let for_all = match unmet {
            Unmet::TooFew(_) if self.selection.count.is_none() => {
                Some("lower the command's parallel sizes, such as -tp")
            }
            _ => unmet.remedy(),
        };
        let for_one = |why: &Why| match why {
            Why::BelowEach(room) => self.remedy_of_least(*room),
            _ => why.remedy().map(str::to_owned),
        };
        let mut changes = Vec::from_iter(for_all.map(str::to_owned));
        let mut whys: Vec<_> = ranking.others.iter().map(|(_, why)| why).collect();
        // Of the GPUs that are too small, only the roomiest is worth advice.
        let room_of =
            |why: &Why| if let Why::BelowEach(it) = why { Some(it.bytes()) } else { None };
        let roomiest = whys.iter().filter_map(|it| room_of(it)).max();
        whys.retain(|it| room_of(it).is_none_or(|it| Some(it) == roomiest));
        for remedy in whys.into_iter().filter_map(for_one) {
            if !changes.contains(&remedy) {
                changes.push(remedy);
            }
        }
        changes.push("add --or-cpu to run on the CPU".to_owned());
        format!("You can {}.", changes.join(", or "))
    }
}
