//! A launch's place in the queue, and how it sleeps there.
//!
//! Of the waiters that want the same units, the first keeps watch: it follows the leases and the
//! drivers' figures, and rings those that could start. Each of the others only makes sure that the
//! waiter before it is still there, so a long queue costs little.

use std::{
    collections::HashMap,
    io, thread,
    time::{Duration, Instant},
};

use super::picker::Picker;
use crate::{
    GpuMemory,
    lease::{
        record::{Record, Want},
        rules::{File, Verdict},
        store::{
            Held,
            bell::{self, Bell, Ring},
            pulse::{PULSE, Pulse},
            register::Register,
        },
    },
    util::size::MIB,
};

const WATCH_TICK: Duration = Duration::from_millis(60);
/// The longest sleep. It is also how often the watcher looks at what changes with no sign, such as
/// a waiter that has been stopped.
const SLOW_TICK: Duration = PULSE;
const RETRY: Duration = Duration::from_secs(1);
/// A desktop's buffers change by less than this all the time.
const NOISE_BYTES: u64 = 32 * MIB;

pub struct Place {
    // It comes first, so that the pipe is gone before the file that it is named after.
    bell: Option<Bell>,
    file: Held,
    pub record: Record,
}

/// Why a sleep ended.
#[derive(Clone, Copy, PartialEq)]
enum Woken {
    ToLook,
    ToMoveUp,
}

/// What the watcher remembers from one round to the next.
#[derive(Default)]
struct Watch {
    /// Each unit's free memory.
    free: Vec<Option<u64>>,
    /// For each waiter, whether it would fit once leases and compute processes had ended.
    hopes: HashMap<String, bool>,
}

impl Place {
    pub fn take(register: &Register, record: Record) -> io::Result<Self> {
        let file = Held::of(&register.folder, &record)?;
        Ok(Self { bell: Bell::hang(&register.folder, &file.name), file, record })
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn says_the_same(&self, other: &Record) -> bool {
        self.record.want == other.want && self.wants_the_units_of(other)
    }

    fn wants_the_units_of(&self, other: &Record) -> bool {
        self.record.units.iter().map(|it| &it.key.id).eq(other.units.iter().map(|it| &it.key.id))
    }

    /// Whether one watcher can serve this waiter and that one, as both see the machine alike.
    fn is_peer(&self, file: &File) -> bool {
        let (own, other) = (&self.record, &file.record);
        // Those that wait for idle GPUs take turns, which is fair only if they ask for the same.
        let is_alike = |theirs: &Want| match own.want() {
            ours if ours.idle => ours == *theirs && own.exclusive == other.exclusive,
            _ => !theirs.idle,
        };
        other.is_waiter()
            && file.is_responsive
            && file.name != self.name()
            && other.want.as_ref().is_some_and(is_alike)
            && (&own.outer, own.process.view()) == (&other.outer, other.process.view())
            && self.wants_the_units_of(other)
    }

    fn is_after(&self, file: &File) -> bool {
        (file.record.number(), &*file.name) < (self.record.number(), self.name())
    }

    /// Gives the place up, and tells the waiter behind it.
    pub fn leave(self, register: &Register) {
        let next = register.files.iter().find(|it| self.is_peer(it) && !self.is_after(it));
        drop(self);
        next.into_iter().for_each(|it| bell::ring(&register.folder, &it.name, Ring::MoveUp));
    }

    /// Keeps the waiter from being taken for stopped while it does something slow.
    pub fn pulse(&self) -> Pulse {
        Pulse::on(&self.file.file)
    }

    pub fn sit_out_trouble(&self) {
        thread::sleep(SLOW_TICK / 2);
    }

    /// Sleeps until it is worth trying again. Trouble with the folder ends the sleep too, and the
    /// next try meets it.
    pub fn wait(&self, register: &mut Register, picker: &mut Picker, give_up_at: Option<Instant>) {
        let mut has_just_tried = true;
        loop {
            let ahead: Vec<_> =
                register.files.iter().filter(|it| self.is_peer(it) && self.is_after(it)).collect();
            let woken = match ahead.last().filter(|_| self.bell.is_some()) {
                Some(before) => {
                    picker.close_workers();
                    // Those near the head must take over quickly if the watcher is killed.
                    let tick = (WATCH_TICK * ahead.len() as u32).min(SLOW_TICK);
                    self.sleep_until(tick, give_up_at, || {
                        (!register.folder.is_kept_up(&before.name)).then_some(Woken::ToMoveUp)
                    })
                }
                None => self.keep_watch(register, picker, give_up_at, has_just_tried),
            };
            has_just_tried = false;
            if woken == Woken::ToLook || register.refresh().is_err() {
                return;
            }
        }
    }

    fn sleep_until(
        &self,
        tick: Duration,
        give_up_at: Option<Instant>,
        mut check: impl FnMut() -> Option<Woken>,
    ) -> Woken {
        loop {
            let left = give_up_at
                .map_or(tick, |it| it.saturating_duration_since(Instant::now()).min(tick));
            let ring = match &self.bell {
                Some(bell) => bell.wait(left),
                None => {
                    thread::sleep(left);
                    None
                }
            };
            if left.is_zero() || ring == Some(Ring::Look) || !self.file.touch() {
                return Woken::ToLook;
            }
            if let Some(woken) = check() {
                return woken;
            }
        }
    }

    fn keep_watch(
        &self,
        register: &mut Register,
        picker: &mut Picker,
        give_up_at: Option<Instant>,
        has_just_tried: bool,
    ) -> Woken {
        if picker.has_lost_a_worker() {
            let _pulse = self.pulse();
            picker.look_again();
        }
        let mut watch = Watch::default();
        let first = self.survey_queue(&mut watch, register, picker);
        if let Some(woken) = first.filter(|&it| it == Woken::ToMoveUp || !has_just_tried) {
            return woken;
        }
        // A launch can be refused where the rules see room, as when a GPU is not idle. So one that
        // has just tried leaves a pause before it tries again.
        let mut next_survey = Instant::now() + if first.is_some() { RETRY } else { SLOW_TICK };
        self.sleep_until(WATCH_TICK, give_up_at, || {
            let has_changed = |(now, before): (&Option<u64>, &Option<u64>)| {
                now.is_some() != before.is_some()
                    || *now > before.map(|it| it.saturating_add(NOISE_BYTES))
            };
            let is_due = Instant::now() >= next_survey
                || register.has_changed()
                || self.free_on(&picker.memory_now()).iter().zip(&watch.free).any(has_changed);
            is_due.then(|| {
                next_survey = Instant::now() + SLOW_TICK;
                self.survey_queue(&mut watch, register, picker)
            })?
        })
    }

    fn free_on(&self, gpus: &[GpuMemory]) -> Vec<Option<u64>> {
        let free = |id: &str| {
            let parts = gpus.iter().flat_map(|it| &it.partitions).map(|it| (&it.id, it.memory));
            let mut pools = gpus.iter().map(|it| (&it.id, it.memory.whole())).chain(parts);
            pools.find(|(own, _)| *own == id)?.1.free_bytes
        };
        self.record.units.iter().map(|it| free(&it.key.id)).collect()
    }

    /// Rings each peer that could start or has lost its hope, and says whether this waiter should wake.
    fn survey_queue(
        &self,
        watch: &mut Watch,
        register: &mut Register,
        picker: &mut Picker,
    ) -> Option<Woken> {
        if register.refresh().is_err() || register.files.iter().all(|it| it.name != self.name()) {
            return Some(Woken::ToLook);
        }
        if self.bell.is_some()
            && register.files.iter().any(|it| self.is_peer(it) && self.is_after(it))
        {
            return Some(Woken::ToMoveUp);
        }
        let standing = picker.standing(Some(register));
        let (rules, gauges) = (standing.rules(), &standing.figures.gauges);
        let free = self.record.units.iter().map(|it| gauges[rules.unit(&it.key)?].pool.free_bytes);
        let before = std::mem::replace(&mut watch.free, free.collect());
        let has_lost_a_unit =
            before.iter().zip(&watch.free).any(|(then, now)| then.is_some() && now.is_none());
        // Only a waiter's own look can tell whether a GPU is idle, so those take their turns.
        let startable =
            if self.record.want().idle { Vec::new() } else { rules.startable(&self.record) };
        let (hopes_before, mut has_lost_hope) = (std::mem::take(&mut watch.hopes), false);
        for (at, file) in standing
            .files
            .iter()
            .enumerate()
            .filter(|(_, it)| self.is_peer(it) || it.name == self.name())
        {
            let has_hope = rules.has_hope(&file.record);
            let has_just_lost_it = !has_hope && hopes_before.get(&file.name) == Some(&true);
            watch.hopes.insert(file.name.clone(), has_hope);
            if file.name == self.name() {
                has_lost_hope = has_just_lost_it;
            } else if has_just_lost_it || startable.contains(&at) {
                bell::ring(&register.folder, &file.name, Ring::Look);
            }
        }
        let is_settled = rules.decide(&self.record) != Verdict::Wait;
        (is_settled || has_lost_hope || has_lost_a_unit || picker.has_lost_a_worker())
            .then_some(Woken::ToLook)
    }
}
