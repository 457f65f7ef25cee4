//! Random launches on a made-up machine, whose true state is known. After each step the rules are
//! held to that truth, which is worked out here by brute force.

use super::*;
use crate::{LeaseState, lease::record::Want};

const CAPACITY: u64 = 24;
const VIEWS: [&str; 2] = ["host", "container"];

#[derive(Clone)]
struct Job {
    file: File,
    /// On each card, in GiB.
    used: Vec<u64>,
    peak: Vec<u64>,
}

struct Outsider {
    card: usize,
    gibibytes: u64,
    /// `None` if no reader can see it.
    process: Option<ProcessId>,
    /// It came while a lease was there, so a reader that cannot see it may take it for that lease.
    is_late: bool,
}

struct World {
    random: fastrand::Rng,
    cards: usize,
    has_nesting: bool,
    has_unseen_use: bool,
    /// Like a Mac, it swaps its outsiders out for a launch that is alone.
    swaps: bool,
    /// The fault of crediting a lease with the most that it ever held.
    credits_peaks: bool,
    jobs: Vec<Job>,
    outsiders: Vec<Outsider>,
    step: u64,
    grants: usize,
    passes: usize,
}

type Checked = Result<(), String>;

fn ensure(holds: bool, fault: &str) -> Checked {
    if holds { Ok(()) } else { Err(fault.to_owned()) }
}

fn key(card: usize) -> UnitKey {
    UnitKey::whole(&card.to_string(), None)
}

fn share_on(record: &Record, card: usize) -> Option<&Share> {
    record.units.iter().find(|it| it.key.is_same(&key(card)))
}

fn gibibytes_on(record: &Record, card: usize) -> u64 {
    share_on(record, card).map_or(0, |it| it.bytes / GIB)
}

/// Whether a request fits beside these leases, on any set of its cards.
fn fits(request: &Record, cards: &[u64], leases: &[&Record]) -> bool {
    let want = request.want();
    (1..1_usize << cards.len()).any(|set| {
        let chosen: Vec<_> = (0..cards.len()).filter(|it| set >> it & 1 == 1).collect();
        let is_open = |&card: &usize| {
            let mut others = leases.iter().filter(|it| share_on(it, card).is_some());
            share_on(request, card).is_some()
                && others.all(|it| !it.exclusive && !request.exclusive)
        };
        let room = |&card: &usize| {
            let leased = leases.iter().filter_map(|it| share_on(it, card)).map(|it| it.bytes);
            (cards[card] * GIB).saturating_sub(leased.sum())
        };
        want.counts().contains(&chosen.len())
            && chosen.iter().all(is_open)
            && chosen.iter().map(room).sum::<u64>() >= want.bytes
    })
}

impl World {
    fn new(seed: u64, credits_peaks: bool) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let swaps = seed % 5 == 4;
        Self {
            cards: if swaps { 1 } else { random.usize(1..=4) },
            swaps,
            has_nesting: seed % 4 >= 2,
            has_unseen_use: seed % 2 == 1,
            random,
            credits_peaks,
            jobs: Vec::new(),
            outsiders: Vec::new(),
            step: 0,
            grants: 0,
            passes: 0,
        }
    }

    fn holders(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|it| !it.file.record.is_waiter())
    }

    fn any_job(&mut self, is_waiter: bool) -> Option<usize> {
        let places =
            (0..self.jobs.len()).filter(|&it| self.jobs[it].file.record.is_waiter() == is_waiter);
        self.random.choice(Vec::from_iter(places))
    }

    fn outsiders_on(&self, card: usize, counts: impl Fn(&Outsider) -> bool) -> u64 {
        self.outsiders
            .iter()
            .filter(|it| it.card == card && counts(it))
            .map(|it| it.gibibytes * GIB)
            .sum()
    }

    fn free(&self, card: usize) -> u64 {
        CAPACITY * GIB
            - self.outsiders_on(card, |_| true)
            - self.holders().map(|it| it.used[card] * GIB).sum::<u64>()
    }

    /// The most that a job may allocate, in GiB.
    fn entitlement(&self, job: &Job, card: usize) -> u64 {
        let inners =
            self.holders().filter(|it| it.file.record.outers().any(|name| *name == job.file.name));
        let drawn: u64 = inners.filter_map(|it| share_on(&it.file.record, card)?.drawn_bytes).sum();
        gibibytes_on(&job.file.record, card).saturating_sub(drawn.div_ceil(GIB))
    }

    fn figures(&self, asker: &Record) -> Figures {
        let is_host = asker.process.view() == VIEWS[0];
        let gauge = |card| {
            let mut meters: Vec<(ProcessId, u64)> = Vec::new();
            for process in self.holders().map(|it| &it.file.record.process).chain([&asker.process])
            {
                if is_host
                    && process.view() == VIEWS[0]
                    && meters.iter().all(|(it, _)| it != process)
                {
                    let jobs = self.holders().filter(|it| it.file.record.process == *process);
                    let used: u64 = jobs
                        .map(|it| if self.credits_peaks { it.peak[card] } else { it.used[card] })
                        .sum();
                    meters.push((
                        process.clone(),
                        used * GIB
                            + self.outsiders_on(card, |it| it.process.as_ref() == Some(process)),
                    ));
                }
            }
            let is_stranger =
                |process: &ProcessId| is_host && meters.iter().all(|(it, _)| it != process);
            Gauge {
                key: key(card),
                pool: Pool { total_bytes: Some(CAPACITY * GIB), free_bytes: Some(self.free(card)) },
                outsider_bytes: self
                    .outsiders_on(card, |it| it.process.as_ref().is_some_and(is_stranger)),
                room_if_alone: self
                    .swaps
                    .then(|| self.free(card) + self.outsiders_on(card, |_| true)),
                is_complete: is_host,
                meters,
                ..Gauge::default()
            }
        };
        Figures { view: asker.process.view(), gauges: (0..self.cards).map(gauge).collect() }
    }

    fn new_process(&mut self, may_be_contained: bool) -> ProcessId {
        let view = VIEWS[usize::from(may_be_contained && self.random.bool())];
        ProcessId {
            pid: self.step as u32,
            namespace: Some(view.to_owned()),
            ..ProcessId::default()
        }
    }

    fn arrive(&mut self) -> Checked {
        let mut cards: Vec<_> = (0..self.cards).filter(|_| self.random.u8(..4) > 0).collect();
        cards.extend(cards.is_empty().then_some(0));
        let most_units = if self.random.u8(..4) == 0 { cards.len() } else { 1 };
        let largest = if self.random.bool() { 6 } else { 22 * most_units as u64 };
        let want = Want {
            bytes: self.random.u64(0..=largest) * GIB,
            fewest_units: 1,
            most_units,
            ..Want::default()
        };
        let mut record = Record {
            state: LeaseState::Waiting,
            process: self.new_process(self.has_unseen_use),
            since_unix_ns: self.step,
            exclusive: self.random.u8(..12) == 0,
            service: self.random.u8(..12) == 0,
            units: cards.into_iter().map(|it| Share { key: key(it), ..Share::default() }).collect(),
            want: Some(want),
            ..Record::default()
        };
        record.number = Some(record.number());
        match (self.random.u8(..6), self.any_job(false).map(|it| &self.jobs[it].file)) {
            (0, Some(other)) => record.process = other.record.process.clone(),
            (1, _) => {
                record.process = self
                    .outsiders
                    .iter()
                    .find_map(|it| it.process.clone())
                    .unwrap_or(record.process)
            }
            (2 | 3, Some(outer)) if self.has_nesting => record.enter(&outer.name, &outer.record),
            _ => {}
        }
        let file = File { name: self.step.to_string(), record, is_responsive: true };
        let at = self.jobs.partition_point(|it| it.file.record.number() < file.record.number());
        self.jobs.insert(at, Job { file, used: vec![0; self.cards], peak: vec![0; self.cards] });
        self.look(at)
    }

    /// A waiter asks the rules, and does as they say.
    fn look(&mut self, at: usize) -> Checked {
        let request = self.jobs[at].file.record.clone();
        let (files, figures) =
            (Vec::from_iter(self.jobs.iter().map(|it| it.file.clone())), self.figures(&request));
        let rules = Rules::new(&files, &figures);
        let verdict = rules.decide(&request);
        let is_granted = matches!(verdict, Verdict::Grant(_));
        ensure(
            rules.startable(&request).contains(&at) == is_granted,
            "the watcher and the waiter disagree",
        )?;
        let is_exact = !self.has_nesting && !self.has_unseen_use;
        match verdict {
            Verdict::Grant(portions) => {
                let units = portions
                    .iter()
                    .map(|&(unit, bytes)| rules.share(&request, unit, bytes))
                    .collect();
                let lease =
                    Record { state: LeaseState::Held, since_unix_ns: self.step, units, ..request };
                self.check_is_really_there(&lease)?;
                ensure(
                    !is_exact
                        || self
                            .earlier_waiters(&lease)
                            .all(|it| !self.will_fit(it, None) || self.will_fit(it, Some(&lease))),
                    "it took what an earlier waiter will need",
                )?;
                self.grants += 1;
                self.passes += self.earlier_waiters(&lease).count().min(1);
                self.jobs[at].file.record = lease;
            }
            Verdict::Wait => ensure(
                !is_exact || !self.is_allowed(&request),
                "it waits although the rules allow it",
            )?,
            Verdict::Refuse => {
                ensure(
                    request.outer.is_some()
                        || !fits(&request, &vec![CAPACITY; self.cards], &[])
                        || self.has_unseen_use,
                    "it was refused, and could have run",
                )?;
                self.jobs.remove(at);
            }
        }
        Ok(())
    }

    fn check_is_really_there(&self, lease: &Record) -> Checked {
        for (card, share) in (0..self.cards).filter_map(|it| Some((it, share_on(lease, it)?))) {
            let (outers, others): (Vec<_>, Vec<_>) =
                self.holders().partition(|it| lease.outers().any(|name| *name == it.file.name));
            let owed: u64 = others
                .iter()
                .map(|it| self.entitlement(it, card).saturating_sub(it.used[card]) * GIB)
                .sum();
            let is_blind = lease.process.view() != VIEWS[0];
            let is_kin =
                |job: &&Job| job.file.record.outers().any(|it| lease.outers().any(|own| own == it));
            let is_swapped = self.swaps && others.iter().all(is_kin);
            let overlooked = self.outsiders_on(card, |it| {
                is_swapped || it.is_late && (is_blind || it.process.is_none())
            });
            ensure(
                share.bytes <= (self.free(card) + overlooked).saturating_sub(owed),
                "it was given memory that is not there",
            )?;
            let unused = |it: &&Job| {
                share_on(&it.file.record, card).map_or(0, |own| own.bytes - it.used[card] * GIB)
            };
            // An unseen outsider that leaves hides as much of what an unseen outer lease holds.
            ensure(
                self.has_unseen_use || share.drawn_bytes <= Some(outers.iter().map(unused).sum()),
                "it drew what its outer lease holds",
            )?;
            let mut neighbours =
                others.iter().map(|it| &it.file.record).filter(|it| share_on(it, card).is_some());
            ensure(
                neighbours.all(|it| !it.exclusive && !lease.exclusive),
                "it shares an exclusive card",
            )?;
        }
        Ok(())
    }

    fn earlier_waiters<'w>(&'w self, launch: &'w Record) -> impl Iterator<Item = &'w Record> {
        let responsive =
            self.jobs.iter().filter(|it| it.file.is_responsive).map(|it| &it.file.record);
        responsive.filter(|it| it.is_waiter() && it.number() < launch.number())
    }

    fn fits_beside(
        &self,
        request: &Record,
        stays: impl Fn(&Record) -> bool,
        more: Option<&Record>,
    ) -> bool {
        let leases = self.holders().map(|it| &it.file.record).filter(|it| it.service || stays(it));
        let leases = Vec::from_iter(leases.chain(more));
        let stay_in = |_: &Outsider| !self.swaps || !leases.is_empty();
        let cards = (0..self.cards).map(|it| CAPACITY - self.outsiders_on(it, stay_in) / GIB);
        fits(request, &Vec::from_iter(cards), &leases)
    }

    /// Whether a waiter fits once all that came before it has ended.
    fn will_fit(&self, waiter: &Record, more: Option<&Record>) -> bool {
        self.fits_beside(waiter, |it| it.number() > waiter.number(), more)
    }

    /// Whether a launch fits now, and on some card passes no waiter that it may not.
    fn is_allowed(&self, request: &Record) -> bool {
        let rivals: Vec<_> = self
            .earlier_waiters(request)
            .filter(|it| self.fits_beside(it, |_| false, None))
            .collect();
        let may_take = |share: &Share| {
            let lease = Record {
                units: vec![Share { bytes: request.want().bytes, ..share.clone() }],
                ..request.clone()
            };
            let may_pass = |waiter: &&Record| {
                !self.fits_beside(waiter, |it| it.number() < waiter.number(), None)
                    && self.will_fit(waiter, Some(&lease))
            };
            self.fits_beside(&lease, |_| true, None) && rivals.iter().all(may_pass)
        };
        rivals.is_empty() && self.fits_beside(request, |_| true, None)
            || request.units.iter().any(may_take)
    }

    fn allocate_or_free(&mut self, at: usize) {
        for card in 0..self.cards {
            let most = self
                .entitlement(&self.jobs[at], card)
                .min(self.jobs[at].used[card] + self.free(card) / GIB);
            let job = &mut self.jobs[at];
            job.used[card] = [0, most, most, self.random.u64(0..=most)][self.random.usize(..4)];
            job.peak[card] = job.peak[card].max(job.used[card]);
        }
    }

    fn add_outsider(&mut self) {
        let card = self.random.usize(..self.cards);
        let outsider = Outsider {
            card,
            gibibytes: self.random.u64(0..=10).min(self.free(card) / GIB),
            process: (!self.has_unseen_use || self.random.bool()).then(|| self.new_process(false)),
            is_late: self.holders().any(|it| share_on(&it.file.record, card).is_some()),
        };
        self.outsiders.push(outsider);
    }

    /// A process that frees what it held before its lease is owed more than it needs, as the rules
    /// intend. That is left out of the machines on which no launch may wait needlessly.
    fn remove_outsider(&mut self) {
        let has_lease = |it: &Outsider| {
            self.holders().any(|job| Some(&job.file.record.process) == it.process.as_ref())
        };
        if self.outsiders.first().is_some_and(|it| self.has_unseen_use || !has_lease(it)) {
            self.outsiders.remove(0);
        }
    }

    fn take_step(&mut self) -> Checked {
        self.step += 1;
        match (self.random.u8(..20), self.any_job(false), self.any_job(true)) {
            (0..=4, ..) if self.jobs.len() < 12 => return self.arrive(),
            (5..=9, _, Some(at)) if self.jobs[at].file.is_responsive => return self.look(at),
            (10..=13, Some(at), _) => self.allocate_or_free(at),
            (14..=15, Some(at), _) | (16, _, Some(at)) => drop(self.jobs.remove(at)),
            (17, _, Some(at)) => self.jobs[at].file.is_responsive ^= true,
            (18, ..) if self.outsiders.len() < 3 => self.add_outsider(),
            (19, ..) => self.remove_outsider(),
            _ => {}
        }
        Ok(())
    }

    /// Nobody else comes, and each command ends once its inner launches have.
    fn drain(&mut self) -> Checked {
        self.outsiders.clear();
        self.has_unseen_use = true;
        self.jobs.iter_mut().for_each(|it| it.file.is_responsive = true);
        while !self.jobs.is_empty() {
            let before = (self.jobs.len(), self.grants);
            for at in (0..self.jobs.len()).rev() {
                self.step += 1;
                let File { name, record, .. } = &self.jobs[at].file;
                if record.is_waiter() {
                    self.look(at)?;
                } else if self
                    .jobs
                    .iter()
                    .all(|it| it.file.record.outers().all(|outer| outer != name))
                {
                    self.jobs.remove(at);
                }
            }
            ensure(before != (self.jobs.len(), self.grants), "the waiters are deadlocked")?;
        }
        Ok(())
    }

    fn run(&mut self) -> Checked {
        (0..150).try_for_each(|_| self.take_step())?;
        self.drain()
    }
}

#[test]
fn no_grant_overcommits_no_waiter_starves_and_none_waits_needlessly() {
    let seeds = std::env::var("SIMULATED_MACHINES").map_or(300, |it| it.parse().unwrap());
    let (mut grants, mut passes) = (0, 0);
    /// These nest leases whose use cannot be seen, in ways that few seeds reach.
    const RARE: [u64; 5] = [323, 1303, 2275, 7539, 7835];
    for seed in (0..seeds).chain(RARE) {
        let mut world = World::new(seed, false);
        if let Err(fault) = world.run() {
            let jobs = world.jobs.iter().map(|it| {
                format!("{} {:?} {}\n", it.file.name, it.used, serde_json::json!(it.file.record))
            });
            panic!("seed {seed}, step {}: {fault}\n{}", world.step, String::from_iter(jobs));
        }
        (grants, passes) = (grants + world.grants, passes + world.passes);
    }
    assert!(
        grants > 10 * seeds as usize && passes > grants / 10,
        "{grants} grants, {passes} past a waiter"
    );
}

#[test]
fn it_catches_a_lease_that_is_credited_with_memory_that_it_has_freed() {
    let fault = (0..40).find_map(|seed| World::new(seed, true).run().err());
    assert_eq!(fault.as_deref(), Some("it was given memory that is not there"));
}
