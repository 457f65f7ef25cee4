//! What a launch is given when the user gave its size, or none at all.

use super::allocate::{Allotment, SMALL_MARGIN, divided};
use crate::{
    Fit, Spill,
    launch::{
        case::Case,
        choose::{Candidate, total_room},
        inquiry::Query,
    },
    runtimes::{
        allocation::{Allocation, Hold},
        need::ModelNeed,
    },
    util::size::{GIB, readable},
};

fn gpu_bytes(allocation: &Allocation) -> u64 {
    allocation.portions.iter().map(|it| it.bytes).sum()
}

/// A warning, if a model takes more than the user asked for.
pub(super) fn beyond_size(allocation: &Allocation, asked: &Allocation) -> Option<String> {
    let (taken, size) = (gpu_bytes(allocation), gpu_bytes(asked));
    let what = if allocation.fit == Fit::Spilled { "The rest of the model" } else { "The model" };
    (taken > size).then(|| {
        format!(
            "{what} takes {} of GPU memory, so that is leased, and not the {} that you gave.",
            readable(taken),
            readable(size)
        )
    })
}

/// For a runtime that takes the same part of each GPU's total. Raises each share to the part that
/// the neediest GPU calls for, and gives a warning if another has no room for that.
fn to_same_part(shares: &mut [u64], used: &[(usize, &Candidate)]) -> Option<String> {
    let totals = used.iter().map(|(_, it)| it.room.pool.total_bytes.filter(|&it| it > 0));
    let totals: Vec<_> = totals.collect::<Option<_>>()?;
    let scaled = |bytes: u64, from: usize, to: usize| {
        (u128::from(bytes) * u128::from(totals[to]) / u128::from(totals[from])) as u64
    };
    let smallest = (0..used.len()).min_by_key(|&it| totals[it])?;
    let allowed = |at: usize| scaled(used[at].1.room.bytes(), at, smallest);
    let (wanted, tightest) = (shares[smallest], (0..used.len()).min_by_key(|&it| allowed(it))?);
    let granted = wanted.min(allowed(tightest));
    for (at, share) in shares.iter_mut().enumerate() {
        *share = scaled(granted, smallest, at).max(*share);
    }
    (granted < wanted).then(|| {
        format!(
            "The command takes the same part of each GPU, and {} has {}. So it gets only {} of {}.",
            used[tightest].1.name,
            used[tightest].1.room,
            readable(granted),
            used[smallest].1.name
        )
    })
}

impl Case<'_> {
    /// For a command whose real need is not known.
    pub(super) fn allot_as_asked(&self, members: &[Candidate]) -> Allocation {
        let (request, used) = (&self.request, self.request.used(members));
        let takes_all =
            self.wishes.fills && !self.selection.needs_memory() && request.fraction.is_none();
        let is_equal = matches!(request.spread, crate::runtimes::wishes::Spread::Equally(_));
        let shares = divided(if is_equal { 0 } else { request.need_on(used.len()) }, &used)
            .into_iter()
            .zip(&used);
        let mut bytes: Vec<_> = shares
            .map(|(share, (_, it))| {
                if takes_all {
                    it.room.bytes()
                } else {
                    share.max(request.least_of(it.room.pool.total_bytes))
                }
            })
            .collect();
        let is_given_a_part = self.wishes.fills && !takes_all && request.fraction.is_none();
        let shortage = if is_given_a_part { to_same_part(&mut bytes, &used) } else { None };
        let mut allocation = self.spread(members, &bytes);
        allocation.warnings.extend(shortage);
        let can_be_held = self.selection.profile().learn_need.is_some();
        if can_be_held && used.iter().any(|(_, it)| it.room.bytes() < it.room.free()) {
            let margin = |((_, it), &bytes): (&(usize, &Candidate), &u64)| match bytes {
                0 => it.room.free() - it.room.bytes() + GIB,
                _ => it.room.free().saturating_sub(bytes).max(SMALL_MARGIN),
            };
            allocation.hold = Hold::Margins(used.iter().zip(&bytes).map(margin).collect());
            let why = self
                .answers
                .need
                .as_ref()
                .and_then(|it| it.as_ref().err())
                .map_or(String::new(), |why| format!(" ({why})"));
            let command = &self.answers.invocation.command;
            let unseen = match (self.selection.profile().is_its_program)(command) {
                true => "",
                false => ", which its own -ngl, -fitt or -dev would overrule",
            };
            let sequel = self.why_not_held().unwrap_or_else(|| {
                format!("so llama.cpp is only told to leave the other leases' memory free{unseen}. If they allocate it before it loads, it will use less of the GPU than it could")
            });
            allocation.warnings.push(format!("The model cannot be sized{why}, {sequel}."));
        }
        allocation
    }

    /// A clause for a command that has no plan, if a margin does not hold it either.
    pub(super) fn why_not_held(&self) -> Option<String> {
        let wishes = self.wishes;
        let options =
            if wishes.pinned_by.is_empty() { &wishes.spellings } else { &wishes.pinned_by };
        let cause = match &options[..] {
            [] => "this program cannot be told to leave memory free".to_owned(),
            _ => format!("llama.cpp's fit does not overrule its own {}", options.join(" or ")),
        };
        wishes.ignores_margins.then(|| format!("and {cause}, so nothing keeps it within its lease"))
    }

    /// For a model whose need is known, on the units that the user's own size chose. Alone it takes
    /// what it would bare. Beside others it keeps to that size, unless it would spill for nothing.
    pub(super) fn allot_beside_size(
        &self,
        members: &[Candidate],
        model: &ModelNeed,
        asked: &Allocation,
        has_neighbours: bool,
    ) -> Result<Allotment, Query> {
        let used = self.request.used(members);
        let (size, room) = (gpu_bytes(asked), total_room(used.iter().map(|it| it.1)));
        let least = model.least_on(used.len());
        // A budget is divided by the rooms, which would not suit a part that has a card of its own.
        let has_card_for_part = !self.request.places_without_layers.is_empty();
        let budget = if !has_neighbours || has_card_for_part && least <= room {
            room
        } else if least <= room {
            size.max(least)
        } else {
            size
        };
        let budgets = divided(budget.min(room), &used);
        let mut allotment = self.allot_model(
            members,
            model,
            &budgets,
            self.spill_policy(Some(model)) != Spill::Never,
        )?;
        if let Allotment::Overcommitted(allocation) = allotment {
            allotment = Allotment::Granted(allocation);
        }
        if let Allotment::Granted(allocation) = &mut allotment {
            if let Some(excess) = beyond_size(allocation, asked) {
                allocation.warnings.push(excess);
            } else if !matches!(allocation.hold, Hold::Margins(_)) {
                allocation
                    .portions
                    .iter_mut()
                    .zip(&asked.portions)
                    .for_each(|(it, asked)| it.bytes = it.bytes.max(asked.bytes));
            }
        }
        Ok(allotment)
    }
}
