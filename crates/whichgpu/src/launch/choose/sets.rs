//! Chooses a set among the candidates.

use std::cmp::Reverse;

use super::{
    Request,
    candidate::Candidate,
    why::{Miss, Unmet},
};
use crate::{
    Kind,
    facts::backend::Backend,
    launch::selection::{Count, Preference},
    util::size::readable,
};

const KINDS: [Kind; 4] = [Kind::Discrete, Kind::Integrated, Kind::Virtual, Kind::Unknown];

/// The chosen candidates in their order of use, and why they were chosen.
#[derive(Clone)]
pub struct Choice<'s> {
    pub members: Vec<Candidate<'s>>,
    pub reason: String,
}

pub fn total_room<'c, 's: 'c>(members: impl IntoIterator<Item = &'c Candidate<'s>>) -> u64 {
    members.into_iter().fold(0, |sum: u64, it| sum.saturating_add(it.room.bytes()))
}

fn spanning_backends() -> impl Iterator<Item = Backend> {
    Backend::ALL.into_iter().filter(|it| it.can_span())
}

/// Whether the request is for every GPU that qualifies.
pub fn wants_all(request: &Request) -> bool {
    request.count == Some(Count::All)
        || request.count.is_none() && request.need.is_none() && !request.uses_one_gpu()
}

/// Whether bandwidth decides, and puts `one` after `other`.
pub fn is_slower(one: &Candidate, other: &Candidate, request: &Request) -> bool {
    request.preference == Some(Preference::Bandwidth) && one.bandwidth() < other.bandwidth()
}

/// Lower is better.
fn preference(candidate: &Candidate, request: &Request) -> Reverse<u64> {
    Reverse(match request.preference {
        Some(Preference::Bandwidth) => candidate.bandwidth().unwrap_or(0),
        Some(Preference::Memory) => candidate.room.bytes(),
        Some(Preference::Smallest) => u64::MAX - candidate.room.bytes(),
        None => 0,
    })
}

/// What counts before memory does; lower is better. Where memory is needed, a known fit comes
/// before a presumed one, and then one that holds all that the runtime would take.
fn class(candidate: &Candidate, request: &Request) -> impl Ord + use<> {
    let is_unknown = !candidate.room.is_known();
    let is_cramped =
        request.need.is_some_and(|it| it.most > it.least && candidate.room.bytes() < it.most);
    (
        request.needs_memory() && is_unknown,
        is_cramped,
        preference(candidate, request),
        candidate.level,
        is_unknown,
    )
}

/// Best first.
fn ranked<'s>(mut candidates: Vec<Candidate<'s>>, request: &Request) -> Vec<Candidate<'s>> {
    candidates.sort_by_key(|it| (class(it, request), Reverse(it.room.bytes()), it.place()));
    // Launches spread out: among those within 5% of the best, the one with the fewest leases goes first.
    for at in 0..candidates.len() {
        let (best, room) = (class(&candidates[at], request), candidates[at].room.bytes());
        let is_close =
            |it: &&Candidate| class(it, request) == best && it.room.bytes() >= room - room / 20;
        let close = candidates[at..].iter().take_while(is_close).enumerate();
        let least_leased =
            close.min_by_key(|(_, it)| it.room.claim.leases).map_or(0, |(offset, _)| offset);
        candidates[at..=at + least_leased].rotate_right(1);
    }
    candidates
}

pub fn among<'s>(candidates: Vec<Candidate<'s>>, request: &Request) -> Result<Choice<'s>, Unmet> {
    let ranked = ranked(candidates, request);
    KINDS
        .into_iter()
        .filter(|&kind| kind != Kind::Integrated || !request.leaves_out_integrated)
        .find_map(|kind| within_kind(&of_kind(&ranked, kind), kind, request))
        .ok_or_else(|| shortfall(&ranked, request))
}

fn of_kind<'c, 's>(ranked: &'c [Candidate<'s>], kind: Kind) -> Vec<&'c Candidate<'s>> {
    ranked.iter().filter(|it| it.gpu.kind == kind).collect()
}

fn within_kind<'s>(ranked: &[&Candidate<'s>], kind: Kind, request: &Request) -> Option<Choice<'s>> {
    let best = |size| best_set(ranked, size, request.need_on(size));
    let can_span = kind == Kind::Discrete && !request.uses_one_gpu() || request.count.is_some();
    let largest = if can_span { ranked.len() } else { 1 };
    let (mut members, reason) = match (request.count, request.need) {
        (Some(Count::Exactly(count)), _) => {
            (best(count)?, format!("the best {count} of the {kind} GPUs"))
        }
        (Some(Count::All), _) => {
            ((1..=largest).rev().find_map(best)?, format!("every {kind} GPU that qualifies"))
        }
        (None, Some(_)) => {
            let members = (1..=if request.may_split { largest } else { 1 }).find_map(best)?;
            let need = readable(request.need_on(members.len()));
            let reason = match members.len() {
                1 => format!("the best {kind} GPU that holds {need}"),
                _ => format!("the fewest {kind} GPUs that add up to {need}"),
            };
            (members, reason)
        }
        (None, None) if can_span => {
            ((1..=largest).rev().find_map(best)?, "every usable discrete GPU".to_owned())
        }
        (None, None) if kind == Kind::Discrete => {
            (best(1)?, "the best discrete GPU, as the runtime uses only one".to_owned())
        }
        (None, None) => (best(1)?, format!("the best {kind} GPU, as no discrete one qualifies")),
    };
    // A mask's order is kept. So is the list's by default, as free memory changes from run to run.
    if members.iter().any(|it| it.place_in_mask.is_some()) {
        members.sort_by_key(|it| it.place());
    } else if wants_all(request) {
        members.sort_by_key(|it| (preference(it, request), it.place()));
    }
    let used = request.used(&members);
    if total_room(used.iter().map(|(_, it)| **it)) < request.need_on(used.len()) {
        return None;
    }
    Some(Choice { members: members.into_iter().cloned().collect(), reason })
}

/// The best-ranked set of this size that holds what is needed and has a backend in common.
fn best_set<'c, 's>(
    ranked: &[&'c Candidate<'s>],
    size: usize,
    need: u64,
) -> Option<Vec<&'c Candidate<'s>>> {
    if size == 1 {
        return ranked.iter().find(|it| it.room.bytes() >= need).map(|&it| vec![it]);
    }
    let sets = spanning_backends().filter_map(|backend| {
        let members =
            (0..ranked.len()).filter(|&at| ranked[at].has(backend) && !ranked[at].is_slice);
        let rooms: Vec<_> = members.map(|at| (at, ranked[at].room.bytes())).collect();
        first_that_fits(&rooms, size, need)
    });
    Some(sets.min()?.into_iter().map(|at| ranked[at]).collect())
}

/// Goes down the ranking, and takes each member with which the set can still be completed. Each
/// member is its rank and its room, and the result is the ranks that were taken.
fn first_that_fits(members: &[(usize, u64)], size: usize, mut need: u64) -> Option<Vec<usize>> {
    let mut remaining: Vec<_> = members.iter().map(|&(_, room)| room).collect();
    remaining.sort_unstable();
    let mut chosen = Vec::new();
    for &(rank, room) in members.iter().filter(|_| members.len() >= size) {
        remaining.remove(remaining.binary_search(&room).ok()?);
        let others = size.checked_sub(chosen.len() + 1)?;
        let at_most =
            remaining.iter().rev().take(others).fold(room, |sum, &it| sum.saturating_add(it));
        if remaining.len() >= others && at_most >= need {
            need = need.saturating_sub(room);
            chosen.push(rank);
        }
        if chosen.len() == size {
            return Some(chosen);
        }
    }
    None
}

/// Checks the units that were named.
pub fn exactly<'s>(members: Vec<Candidate<'s>>, request: &Request) -> Result<Choice<'s>, Unmet> {
    let is_shared = |backend| members.iter().all(|it| it.has(backend));
    if members.len() > 1 && !spanning_backends().any(is_shared) {
        return Err(Unmet::NamedShareNoRoute);
    }
    let used: Vec<_> = request.used(&members).into_iter().map(|(_, it)| it).collect();
    let (hold, needs) = (total_room(used.iter().copied()), request.need_on(used.len()));
    match used[..] {
        _ if hold >= needs => Ok(Choice { members, reason: "as named".to_owned() }),
        [only] => Err(Unmet::NamedOneTooSmall { name: only.name.clone(), room: only.room, needs }),
        _ => Err(Unmet::NamedTooSmall { hold, needs }),
    }
}

fn shortfall(ranked: &[Candidate], request: &Request) -> Unmet {
    let is_candidate =
        |it: &&Candidate| it.gpu.kind != Kind::Integrated || !request.leaves_out_integrated;
    let Some(roomiest) = ranked.iter().filter(is_candidate).max_by_key(|it| it.room.bytes()) else {
        return Unmet::NoneQualifies;
    };
    let has_enough =
        |count| KINDS.iter().any(|&kind| best_set(&of_kind(ranked, kind), count, 0).is_some());
    let count = if let Some(Count::Exactly(count)) = request.count { Some(count) } else { None };
    if let Some(count) = count.filter(|&count| !has_enough(count)) {
        return Unmet::TooFew(count);
    }
    let cards = of_kind(ranked, Kind::Discrete);
    let mut set =
        (1..=cards.len()).rev().find_map(|size| best_set(&cards, size, 0)).unwrap_or_default();
    set.sort_by_key(|it| Reverse(it.room.bytes()));
    set.truncate(if request.uses_one_gpu() || !request.may_split && count.is_none() {
        1
    } else {
        count.unwrap_or(usize::MAX)
    });
    let hold = total_room(set.iter().copied());
    let nearest = match set.len() {
        size @ 2.. if hold > roomiest.room.bytes() || count.is_some() => {
            Miss::Several { count: size, hold, needs: request.need_on(size) }
        }
        _ => Miss::One { name: roomiest.name.clone(), room: roomiest.room },
    };
    Unmet::NothingHolds { needs: request.need_on(1), nearest }
}
