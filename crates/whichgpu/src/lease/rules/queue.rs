//! What earlier waiters leave for a later launch.
//!
//! 1. A launch may pass a waiter only if that would still fit once all that came before it has ended.
//! 2. A waiter that could start now but for later launches counts as holding its bytes.
//! 3. A waiter holds back only the units that it could use, and none if outsiders and services
//!    alone keep it out.

use super::{File, Portions, Rules, space::Space};
use crate::lease::record::Record;

/// How many units a launch takes. A waiter that could use either of two leaves each open to a
/// launch that takes one, so that is judged apart.
#[derive(Clone, Copy)]
pub enum Reach {
    One,
    Several,
}

/// What a later launch may have of one unit.
#[derive(Clone, Copy, Default)]
pub struct Limit {
    pub bytes: i128,
    pub is_closed: bool,
    pub is_wanted: bool,
}

#[derive(Clone)]
pub struct Limits {
    /// Each unit with no regard to the queue.
    now: Vec<Space>,
    by_reach: [Vec<Limit>; 2],
    /// For each unit, the waiters that leave less of it than there is.
    pub held_back_by: Vec<Vec<usize>>,
}

impl Limits {
    pub fn of(&self, reach: Reach) -> &[Limit] {
        &self.by_reach[reach as usize]
    }
}

/// The units as one waiter would find them.
struct Futures {
    now: Vec<Space>,
    without_leases: Vec<Space>,
    without_earlier: Vec<Space>,
    without_later: Vec<Space>,
}

/// One launch's way down the queue.
struct Walk<'w> {
    rules: &'w Rules<'w>,
    asker: &'w Record,
    limits: Limits,
    /// What it can draw from its outer leases, which only its siblings can keep from it.
    drawable: Vec<i128>,
    pinned: Vec<usize>,
    /// A waiter has been met that cannot start before the asker has. Those behind it may be waiting
    /// for it in turn, so an inner launch that waited for them would wait for ever.
    has_met_dependant: bool,
}

impl Rules<'_> {
    pub(super) fn limits(&self, asker: &Record) -> Limits {
        let skips = asker.want().skips_queue;
        let count = self
            .files
            .iter()
            .take_while(|it| !skips && it.record.number() < asker.number())
            .count();
        Walk::new(self, asker).down(count, |_, _| {})
    }

    /// Where a request could go now.
    pub(super) fn room_now(&self, request: &Record) -> Option<Portions> {
        let limits = self.limits(request);
        self.place_within(request, &limits.now, &limits)
    }

    /// The waiters that could start now, among those inside the same leases as `asker`.
    pub fn startable(&self, asker: &Record) -> Vec<usize> {
        let (mut found, walk) = (Vec::new(), Walk::new(self, asker));
        let open = walk.limits.clone();
        walk.down(self.files.len(), |at, limits| {
            let waiter = &self.files[at].record;
            let limits = if waiter.want().skips_queue { &open } else { limits };
            if waiter.outer == asker.outer
                && self.place_within(waiter, &limits.now, limits).is_some()
            {
                found.push(at);
            }
        });
        found
    }

    /// Where a request could go in these spaces, beside what earlier waiters need.
    fn place_within(
        &self,
        request: &Record,
        spaces: &[Space],
        limits: &Limits,
    ) -> Option<Portions> {
        let want = request.want();
        let place = |reach, counts| {
            let left = |((space, now), limit): ((&Space, &Space), &Limit)| Space {
                bytes: space.bytes - (now.bytes - limit.bytes),
                leases: space.leases + usize::from(limit.is_wanted && request.exclusive),
                is_exclusive: space.is_exclusive || limit.is_closed,
                ..*space
            };
            let spaces: Vec<_> =
                spaces.iter().zip(&limits.now).zip(limits.of(reach)).map(left).collect();
            want.place(&self.rooms(request, &spaces), counts)
        };
        let (fewest, most) = want.counts().into_inner();
        place(Reach::One, fewest..=1).or_else(|| place(Reach::Several, fewest.max(2)..=most))
    }
}

impl<'w> Walk<'w> {
    fn new(rules: &'w Rules, asker: &'w Record) -> Self {
        let now = rules.spaces(&rules.outers_of(asker), &|_| false);
        let outside = rules.spaces(&[], &|_| false);
        let open: Vec<_> =
            now.iter().map(|it| Limit { bytes: it.bytes, ..Limit::default() }).collect();
        Self {
            rules,
            asker,
            drawable: now
                .iter()
                .zip(outside)
                .map(|(own, others)| own.bytes - others.bytes)
                .collect(),
            pinned: rules.pinned(asker, |_| true),
            has_met_dependant: false,
            limits: Limits {
                held_back_by: vec![Vec::new(); now.len()],
                by_reach: [open.clone(), open],
                now,
            },
        }
    }

    /// Passes the waiters among the first `count` files, and shows each what is left for it.
    fn down(mut self, count: usize, mut visit: impl FnMut(usize, &Limits)) -> Limits {
        let mut last: Option<(&Record, Futures)> = None;
        for (at, File { record, is_responsive, .. }) in self.rules.files[..count].iter().enumerate()
        {
            if !record.is_waiter() {
                last = None;
            } else if *is_responsive {
                visit(at, &self.limits);
                // Waiters that follow each other have the same leases before and behind them.
                let known = last.take().filter(|(it, _)| it.outer == record.outer);
                let futures = known.map_or_else(|| self.futures(record), |(_, it)| it);
                self.pass(at, record, &futures);
                last = Some((record, futures));
            }
        }
        self.limits
    }

    fn futures(&self, waiter: &Record) -> Futures {
        let (rules, inside) = (self.rules, self.rules.outers_of(waiter));
        let without = |ends: &dyn Fn(&Record) -> bool| {
            rules.spaces(&inside, &|at| {
                let lease = &rules.files[at].record;
                ends(lease) && !lease.service && !inside.contains(&at) && !self.pinned.contains(&at)
            })
        };
        Futures {
            now: without(&|_| false),
            without_leases: without(&|_| true),
            without_earlier: without(&|it| it.number() < waiter.number()),
            without_later: without(&|it| it.number() > waiter.number()),
        }
    }

    fn pass(&mut self, at: usize, waiter: &Record, futures: &Futures) {
        let (rules, want) = (self.rules, waiter.want());
        if !rules.fits(waiter, &futures.without_leases) {
            self.has_met_dependant |= !self.pinned.is_empty()
                && rules.fits(
                    waiter,
                    &rules.spaces(&rules.outers_of(waiter), &|it| !rules.files[it].record.service),
                );
            return;
        }
        // Nothing says when a GPU will be idle.
        if want.idle || self.has_met_dependant {
            return;
        }
        let host = rules.ram().filter(|_| want.host_bytes > 0).map(|unit| (unit, want.host_bytes));
        // Its bytes are held where it really could start, if there is such a place.
        let mut places = [&futures.now, &futures.without_later].into_iter();
        if let Some(portions) = places.find_map(|it| rules.place_within(waiter, it, &self.limits)) {
            for (unit, bytes) in portions.into_iter().chain(host) {
                for reach in [Reach::One, Reach::Several] {
                    let left = self.limits.of(reach)[unit].bytes - i128::from(bytes);
                    self.restrict(at, reach, unit, left);
                }
            }
        }
        self.keep_its_future(at, futures, host);
    }

    /// The first rule.
    fn keep_its_future(&mut self, at: usize, futures: &Futures, host: Option<(usize, u64)>) {
        let (rules, waiter) = (self.rules, &self.rules.files[at].record);
        let want = waiter.want();
        // Whoever passes it will be beside it.
        let [future, unleased] = [&futures.without_earlier, &futures.without_leases]
            .map(|it| Vec::from_iter(it.iter().map(Space::in_company)));
        if !rules.fits(waiter, &unleased) {
            return self.close_all(at);
        }
        let rooms = rules.rooms(waiter, &future);
        let without = |rooms: &Portions, unit| {
            Vec::from_iter(rooms.iter().copied().filter(|it| it.0 != unit))
        };
        let planned = want.place(&rooms, want.counts());
        let ideal = rules.rooms(waiter, &unleased);
        // If later launches have already taken its room, it needs whatever it could use.
        let usable = if planned.is_some() { &rooms } else { &ideal };
        let needs = usable.iter().filter_map(|&(unit, room)| {
            let others = without(usable, unit);
            let least = want.least_beside(&others).filter(|&it| it <= room)?;
            match planned {
                Some(_) => want.place(&others, want.counts()).is_none().then_some((unit, least)),
                None => Some((unit, room)),
            }
        });
        let spare = |unit: usize, bytes: u64| {
            if want.fills { 0 } else { future[unit].bytes - i128::from(bytes) }
        };
        for (unit, bytes) in needs.chain(host) {
            self.restrict(at, Reach::One, unit, spare(unit, bytes));
            self.restrict(at, Reach::Several, unit, spare(unit, bytes));
        }
        for (unit, bytes) in planned.clone().into_iter().flatten() {
            self.restrict(at, Reach::Several, unit, spare(unit, bytes));
        }
    }

    /// For a waiter that fits only alone, even a lease with no bytes is in the way.
    fn close_all(&mut self, at: usize) {
        self.limits.held_back_by.iter_mut().for_each(|it| it.push(at));
        for limit in self.limits.by_reach.iter_mut().flatten() {
            *limit = Limit { bytes: limit.bytes.min(0), is_closed: true, is_wanted: true };
        }
    }

    /// Leaves at most `bytes` of a unit, for the sake of the waiter at this place.
    fn restrict(&mut self, at: usize, reach: Reach, unit: usize, mut bytes: i128) {
        let (rules, waiter) = (self.rules, &self.rules.files[at].record);
        let is_stranger = waiter.outer != self.asker.outer;
        if is_stranger && self.drawable[unit] > 0 {
            bytes = bytes.max(self.drawable[unit]);
        }
        let is_whole = waiter.exclusive && Some(unit) != rules.ram();
        if bytes < self.limits.now[unit].bytes || is_whole || self.asker.exclusive {
            self.limits.held_back_by[unit].push(at);
        }
        let limits = &mut self.limits.by_reach[reach as usize];
        let mut losses = vec![0; limits.len()];
        losses[unit] = (bytes - limits[unit].bytes).min(0);
        for (other, loss) in rules
            .across_parts(&losses)
            .into_iter()
            .enumerate()
            .filter(|it| rules.overlaps(unit, it.0))
        {
            limits[other].bytes += loss;
            limits[other].is_wanted = true;
            limits[other].is_closed |= is_whole;
        }
    }
}
