//! The lease rules: a pure function of the lease files, the drivers' figures and a request. It has
//! no clock, opens no file and never sleeps. `docs/reference/leases.md` gives the rules in words.

mod ledger;
mod queue;
mod space;
mod want;

use self::{ledger::Book, queue::Reach, space::Space};
use super::{
    claim::{Claim, Claims, Prospects},
    record::{Record, Share},
};
use crate::{Pool, facts::UnitKey, probe::process::ProcessId, util::size::GIB};

/// A driver keeps at most about this much of a card for itself.
const RESERVE: i128 = GIB as i128;

/// A live lease or waiter.
#[derive(Clone, Debug)]
pub struct File {
    pub name: String,
    pub record: Record,
    /// False for a waiter that has been stopped, which holds nobody back.
    pub is_responsive: bool,
}

/// What one reader sees of the machine at one moment.
#[derive(Clone, Debug, Default)]
pub struct Figures {
    /// The reader's PID namespace.
    pub view: String,
    pub gauges: Vec<Gauge>,
}

/// The memory of one GPU, of one part of a GPU, or of the RAM.
#[derive(Clone, Debug, Default)]
pub struct Gauge {
    pub key: UnitKey,
    pub pool: Pool,
    /// What a launch with no other lease beside it may take, if the system makes room by swapping.
    pub room_if_alone: Option<u64>,
    pub role: Role,
    /// What each process that took a lease holds here, with its descendants, where that can be seen.
    pub meters: Vec<(ProcessId, u64)>,
    /// What is seen to belong to no lease.
    pub outsider_bytes: u64,
    /// The part of that which compute processes hold.
    pub computing_bytes: u64,
    /// Whether every process that uses it is seen.
    pub is_complete: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    #[default]
    Card,
    /// A slice or partition of the GPU at this place in the list.
    PartOf(usize),
    /// Beyond what is free of its carve-out, it draws on the RAM.
    Integrated {
        carve_out_free: u64,
    },
    Ram,
}

/// Bytes on the unit at a place in the list of gauges.
pub type Portions = Vec<(usize, u64)>;

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// There is room now, on these units for example.
    Grant(Portions),
    Wait,
    /// Waiting could never help.
    Refuse,
}

pub struct Rules<'r> {
    /// In order of arrival.
    files: &'r [File],
    figures: &'r Figures,
    /// One for each gauge.
    books: Vec<Book<'r>>,
}

fn clamped(bytes: i128) -> u64 {
    bytes.clamp(0, u64::MAX.into()) as u64
}

impl<'r> Rules<'r> {
    pub fn new(files: &'r [File], figures: &'r Figures) -> Self {
        let books = figures.gauges.iter().map(|it| Book::new(files, it, &figures.view)).collect();
        Self { files, figures, books }
    }

    /// What becomes of a request, which is given as the file that it would have in the queue.
    pub fn decide(&self, request: &Record) -> Verdict {
        match self.room_now(request) {
            Some(portions) => Verdict::Grant(portions),
            None if self.fits(request, &self.empty(request)) => Verdict::Wait,
            None => Verdict::Refuse,
        }
    }

    /// Whether a request would fit once the leases and other compute processes had ended.
    pub fn has_hope(&self, request: &Record) -> bool {
        self.fits(request, &self.after_compute(request))
    }

    /// The share to record, if a request is given these bytes of a unit.
    pub fn share(&self, request: &Record, unit: usize, bytes: u64) -> Share {
        let (book, inside) = (&self.books[unit], self.outers_of(request));
        let from_outside = book.change(&[], &|_| false);
        let drawn_from =
            |outers| clamped(book.change(outers, &|_| false) - from_outside).min(bytes);
        let (drawn, from_nearest) =
            (drawn_from(&inside), drawn_from(&inside[..inside.len().min(1)]));
        let baselines = book.baselines(&request.process);
        Share {
            key: self.figures.gauges[unit].key.clone(),
            bytes,
            drawn_bytes: Some(drawn),
            drawn_from_beyond_bytes: drawn.saturating_sub(from_nearest),
            // For a lease with no bytes the processes may not have been read.
            baseline_bytes: baselines.baseline_bytes.filter(|_| bytes > 0),
            ..baselines
        }
    }

    pub fn unit(&self, key: &UnitKey) -> Option<usize> {
        self.figures.gauges.iter().position(|it| it.key.is_same(key))
    }

    /// What a lease's processes hold of a unit, if that can be told from every other lease's use.
    pub fn held_by(&self, file: usize, key: &UnitKey) -> Option<u64> {
        self.books[self.unit(key)?].held_by(file)
    }

    /// The claims as anyone sees them, with no regard to the queue.
    pub fn claims(&self, asker: &Record) -> Claims {
        self.claims_in(&self.spaces(&self.outers_of(asker), &|_| false))
    }

    pub fn prospects(&self, asker: &Record) -> Prospects {
        let (now, limits) = (self.spaces(&self.outers_of(asker), &|_| false), self.limits(asker));
        let within = |reach: Reach| {
            let mut claims = self.claims_in(&now);
            for ((gauge, space), limit) in
                self.figures.gauges.iter().zip(&now).zip(limits.of(reach))
            {
                let claim = claims.entry(gauge.key.id.clone()).or_default();
                claim.queued = clamped(space.bytes) - clamped(limit.bytes.min(space.bytes));
                (claim.is_closed, claim.is_wanted) = (limit.is_closed, limit.is_wanted);
            }
            claims
        };
        Prospects {
            now: within(Reach::One),
            now_for_several: within(Reach::Several),
            after_leases: self.claims_in(&self.after_leases(asker)),
            after_compute: self.claims_in(&self.after_compute(asker)),
            empty: self.claims_in(&self.empty(asker)),
        }
    }

    /// The leases and waiters that keep a launch from these units, as places in the list of files.
    pub fn in_the_way(&self, asker: &Record, units: &[usize]) -> Vec<usize> {
        let (inside, limits) = (self.outers_of(asker), self.limits(asker));
        let minds_any = asker.exclusive || asker.want().idle;
        let rivals =
            (0..self.books.len()).filter(|&it| units.iter().any(|&own| self.competes(own, it)));
        let mut files = Vec::new();
        for unit in rivals {
            let accounts = self.books[unit].accounts.iter();
            let matters = accounts.filter(|it| {
                minds_any
                    || it.share.bytes > 0
                    || it.record.exclusive
                    || self.books[unit].held_by(it.file) > Some(0)
            });
            files.extend(matters.map(|it| it.file).filter(|it| !inside.contains(it)));
            files.extend(&limits.held_back_by[unit]);
        }
        files.sort_by_key(|&it| (self.files[it].record.is_waiter(), it));
        files.dedup();
        files
    }

    fn claims_in(&self, spaces: &[Space]) -> Claims {
        let claim = |unit: usize| {
            let (gauge, space) = (&self.figures.gauges[unit], &spaces[unit]);
            let change = space.bytes - gauge.free();
            let claim = Claim {
                leased: self.leased(unit),
                promised: clamped(-change),
                returned: clamped(change),
                leases: space.leases,
                is_exclusive: space.is_exclusive,
                ..Claim::default()
            };
            (gauge.key.id.clone(), claim)
        };
        (0..spaces.len()).map(claim).collect()
    }

    /// The live leases that a launch runs under.
    fn outers_of(&self, record: &Record) -> Vec<usize> {
        let find = |name: &String| {
            self.files.iter().position(|it| it.name == *name && !it.record.is_waiter())
        };
        record.outers().filter_map(find).collect()
    }

    /// The leases that cannot end while a launch waits: its outers and, for an inner launch, those
    /// whose own inner launches wait. `counts` says which of those waiters to consider.
    fn pinned(&self, asker: &Record, counts: impl Fn(&Record) -> bool) -> Vec<usize> {
        let mut pinned = self.outers_of(asker);
        if !pinned.is_empty() {
            let waiters =
                self.files.iter().map(|it| &it.record).filter(|it| it.is_waiter() && counts(it));
            pinned.extend(waiters.flat_map(|it| self.outers_of(it)));
        }
        pinned
    }

    /// Of two inner launches that wait for each other's outer lease, the later one gives up.
    fn pinned_before(&self, asker: &Record) -> Vec<usize> {
        self.pinned(asker, |it| it.since_unix_ns < asker.since_unix_ns)
    }

    fn after_leases(&self, asker: &Record) -> Vec<Space> {
        let pinned = self.pinned_before(asker);
        self.spaces(&self.outers_of(asker), &|it| {
            !self.files[it].record.service && !pinned.contains(&it)
        })
    }

    fn after_compute(&self, asker: &Record) -> Vec<Space> {
        let mut spaces = self.after_leases(asker);
        for (space, gauge) in spaces.iter_mut().zip(&self.figures.gauges) {
            space.bytes += i128::from(gauge.computing_bytes);
        }
        spaces
    }

    fn empty(&self, asker: &Record) -> Vec<Space> {
        let pinned = self.pinned_before(asker);
        let mut spaces = self.spaces(&self.outers_of(asker), &|it| !pinned.contains(&it));
        let unleased = self.spaces(&[], &|_| true);
        for (unit, gauge) in self.figures.gauges.iter().enumerate() {
            let others =
                gauge.pool.total_bytes.map_or(0, |it| i128::from(it) - unleased[unit].bytes);
            let unexplained = (others - i128::from(gauge.outsider_bytes)).max(0);
            let reserve = if gauge.is_complete && unexplained <= RESERVE { unexplained } else { 0 };
            // What looks like an outsider's may be an outer lease's, which cannot end before this launch.
            let perhaps_outers = unexplained.min(self.books[unit].perhaps_held_by(&pinned));
            spaces[unit].bytes += others - reserve.max(perhaps_outers);
        }
        spaces
    }
}

impl Gauge {
    /// A unit whose free memory is unknown is judged by its total.
    fn free(&self) -> i128 {
        self.pool.free_bytes.or(self.pool.total_bytes).unwrap_or(0).into()
    }
}

#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
