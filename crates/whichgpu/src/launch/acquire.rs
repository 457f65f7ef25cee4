//! Decides and takes a lease in one step, under the folder's lock.

use std::{
    collections::HashSet,
    io,
    thread::sleep,
    time::{Duration, Instant},
};

use super::{
    decide::{Decision, Scene, Wanted},
    inquiry::Query,
    leased::Lease,
    picker::Picker,
    wait::Place,
};
use crate::{
    Error, ErrorCode, LeaseState, Pick, Selection,
    facts::RAM,
    gather::Gatherer,
    lease::{
        record::{LEASE_VARIABLE, Record, Share, Want, now},
        standing::Standing,
        store::{
            Held,
            folder::{self, LOCK_LIMIT},
            register::Register,
            turn::{DISCOVERY, INQUIRY, Turn},
            unusable,
        },
    },
    runtimes::allocation::HostBytes,
};

/// A file from further in the future than this does not come from a clock that was set back.
const CLOCK_SLACK: Duration = Duration::from_secs(3600);
const BACK_OFF: Duration = Duration::from_millis(100);
const MAX_CLASHES: u32 = 20;
/// How often a waiter asks drivers that have crashed or hung, before it takes a GPU for lost.
const MAX_INCOMPLETE_LOOKS: u32 = 3;

/// `on_wait` is given the refusal, once, if the launch has to queue.
pub fn acquire(
    gatherer: &Gatherer,
    selection: &Selection,
    on_wait: &mut dyn FnMut(&Pick),
) -> Result<Lease, Error> {
    if selection.no_lease {
        return super::picker::pick(gatherer, selection)
            .map(Lease::without_file)?
            .with_settings_file();
    }
    let (arrival, give_up_at) =
        (now(), selection.wait.flatten().and_then(|it| Instant::now().checked_add(it)));
    folder::make_room_for_descriptors();
    let register = Register::open_or_create();
    let take_turn = |step, limit| Some(Turn::take(&register.as_ref().ok()?.folder, step, limit));
    let inquires = selection.profile().learn_need.is_some() && selection.relies_on_lease();
    let turn = inquires.then(|| take_turn(INQUIRY, None)).flatten();
    let mut picker = {
        let is_one_of_many = selection.wait.is_some() && !inquires;
        let _turn = is_one_of_many.then(|| take_turn(DISCOVERY, give_up_at));
        Picker::start(gatherer, selection, arrival)?
    };
    let taken = register.map_err(Trouble::Folder).and_then(|register| {
        let warning = register.folder.lacks_sticky_bit().then(warning_of_open_folder);
        let mut lease = Taker { picker: &mut picker, register, give_up_at, turn }.take(on_wait)?;
        lease.pick.warnings.extend(warning);
        Ok(lease)
    });
    let lease = match taken {
        Ok(lease) => Ok(lease),
        Err(Trouble::Selection(error)) => Err(error),
        Err(Trouble::Folder(error)) if selection.relies_on_lease() => Err(Error::input(format!(
            "{}. Without a lease, another launch could be given the same memory. Mend the folder, name \
             another in WHICHGPU_LEASE_DIR, or add --no-lease",
            unusable(&error)
        ))),
        Err(Trouble::Folder(error)) => picker.pick().map(|mut pick| {
            pick.warnings.retain(|it| !it.starts_with("Leases are not honoured"));
            pick.warnings.push(format!("This launch has no lease, as {}.", unusable(&error)));
            Lease::without_file(pick)
        }),
    };
    tracing::debug!("chosen");
    picker.finish();
    tracing::debug!("the workers have ended");
    lease?.with_settings_file()
}

fn warning_of_open_folder() -> String {
    let path = crate::machine::pasted::word(&folder::location().to_string_lossy()).into_owned();
    format!("Any user can delete the leases in {path}: as its owner, run `chmod +t {path}`.")
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error(transparent)]
    Selection(#[from] Error),
    #[error(transparent)]
    Folder(#[from] io::Error),
}

struct Taker<'t, 'p> {
    picker: &'t mut Picker<'p>,
    register: Register,
    give_up_at: Option<Instant>,
    /// Its turn to ask the runtime. It keeps that until it has its lease or its place in the queue.
    turn: Option<Turn>,
}

/// How one try under the lock ended.
#[expect(clippy::large_enum_variant, reason = "there is one at a time, on the stack")]
enum Try {
    /// With a lease, or a refusal.
    Settled(Lease),
    /// Another launch, without the lock, chose at the same time.
    Clashed,
    /// The runtime must be asked something, which is too slow to do under the lock.
    Ask(Query),
    /// With the reason, and a new place if it had none or its old one no longer says what it needs.
    Queued(Pick, Option<Place>),
}

impl Taker<'_, '_> {
    fn take(&mut self, on_wait: &mut dyn FnMut(&Pick)) -> Result<Lease, Trouble> {
        let (mut place, mut clashes, mut incomplete_looks) = (None::<Place>, 0, 0);
        loop {
            let pulse = place.as_ref().map(Place::pulse);
            if place.is_some() {
                let _turn = Turn::take(&self.register.folder, DISCOVERY, self.give_up_at);
                self.picker.look_again();
            }
            match self.try_once(place.as_ref()) {
                Ok(Try::Settled(Lease { pick, file: None, .. }))
                    if place.is_some()
                        && !pick.complete
                        && self.may_wait()
                        && incomplete_looks < MAX_INCOMPLETE_LOOKS =>
                {
                    incomplete_looks += 1;
                }
                Ok(Try::Settled(lease)) => {
                    drop(pulse);
                    place.into_iter().for_each(|it| it.leave(&self.register));
                    return Ok(lease);
                }
                Ok(Try::Ask(query)) if self.turn.is_some() => self.picker.answer(query),
                // The room may be gone when its turn comes, so it then decides again.
                Ok(Try::Ask(_)) => {
                    self.turn = Some(Turn::take(&self.register.folder, INQUIRY, None));
                }
                Ok(Try::Clashed) if clashes >= MAX_CLASHES && !self.may_wait() => {
                    return Err(io::Error::other("its lock is stuck").into());
                }
                Ok(Try::Clashed) => {
                    clashes += 1;
                    // At random, and for longer each time, so that the same two do not meet again.
                    sleep((BACK_OFF * clashes.min(MAX_CLASHES)).mul_f32(fastrand::f32()));
                }
                Ok(Try::Queued(pick, new_place)) => {
                    drop((pulse, self.turn.take()));
                    if place.is_none() {
                        on_wait(&pick);
                    }
                    self.picker.forget_old_plans();
                    (place, incomplete_looks) = (new_place.or(place), 0);
                    place
                        .iter()
                        .for_each(|it| it.wait(&mut self.register, self.picker, self.give_up_at));
                }
                // A waiter keeps its place through trouble that may pass.
                Err(Trouble::Folder(error)) if place.is_some() => {
                    if !self.may_wait() {
                        let message = format!("the wait ran out, as {}", unusable(&error));
                        return Err(Error::new(ErrorCode::TimedOut, message).into());
                    }
                    self.turn = None;
                    tracing::debug!("still waiting, as {}", unusable(&error));
                    place.iter().for_each(Place::sit_out_trouble);
                }
                Err(trouble) => return Err(trouble),
            }
        }
    }

    fn may_wait(&self) -> bool {
        self.picker.selection.wait.is_some() && self.give_up_at.is_none_or(|it| Instant::now() < it)
    }

    fn try_once(&mut self, place: Option<&Place>) -> Result<Try, Trouble> {
        if self.register.folder.is_stale() {
            self.register = Register::open_or_create()?;
        }
        let patience = if self.may_wait() { LOCK_LIMIT * 40 } else { LOCK_LIMIT };
        Register::restore_deleted();
        let _lock = self.register.folder.lock(Instant::now() + patience);
        self.register.refresh()?;
        let is_listed =
            |place: &&Place| self.register.files.iter().any(|it| it.name == place.name());
        let kept_place = place.filter(is_listed);
        let standing = self.picker.standing(Some(&self.register));
        let asker = place.map_or_else(|| self.newcomer(&standing), |it| it.record.clone());
        let may_wait = self.may_wait();
        match self.picker.decide(&Scene { standing: &standing, asker: &asker, may_wait })? {
            Decision::Ask(query) => Ok(Try::Ask(query)),
            Decision::Now(pick, allocation) => self.grant(pick, allocation.host, &standing, asker),
            Decision::Refused(pick, Some(wanted)) if may_wait => {
                let record = waiting(asker, &standing, wanted);
                let is_same = kept_place.is_some_and(|it| it.says_the_same(&record));
                let new_place =
                    (!is_same).then(|| Place::take(&self.register, record)).transpose()?;
                Ok(Try::Queued(pick, new_place))
            }
            Decision::Refused(pick, _) => Ok(Try::Settled(Lease::without_file(pick))),
        }
    }

    /// The present moment. It is later than every file's, even if the clock has been set back.
    fn stamp(&self) -> u64 {
        let limit = (now() + CLOCK_SLACK).as_nanos() as u64;
        let times = self.register.files.iter().map(|it| it.record.since_unix_ns);
        times
            .filter(|&it| it < limit)
            .fold(now().as_nanos() as u64, |latest, it| latest.max(it + 1))
    }

    fn newcomer(&self, standing: &Standing) -> Record {
        let (stamp, asker) = (self.stamp(), self.picker.asker.clone());
        let is_clock_behind = u128::from(stamp) > now().as_nanos();
        let number = if is_clock_behind { Some([stamp; 2]) } else { asker.number };
        standing.nested(Record { since_unix_ns: stamp, number, ..asker })
    }

    fn grant(
        &mut self,
        mut pick: Pick,
        host: HostBytes,
        standing: &Standing,
        asker: Record,
    ) -> Result<Try, Trouble> {
        let rules = standing.rules();
        let share = |id: &str, bytes| Some(rules.share(&asker, standing.unit(id)?, bytes));
        let units = pick.units.iter().filter_map(|it| share(&it.id, it.bytes)).collect();
        let host = share(RAM, host.total())
            .filter(|it| it.bytes > 0)
            .map(|it| Share { mapped_bytes: host.mapped, ..it });
        let record = Record {
            state: LeaseState::Held,
            since_unix_ns: self.stamp(),
            units,
            host,
            want: None,
            ..asker
        };
        let file = Held::of(&self.register.folder, &record)?;
        // Another launch may have gone on without the lock. Each writes its lease and then reads the
        // folder again, so at least one of the two notices.
        let known: HashSet<_> =
            standing.files.iter().map(|it| &it.name).chain([&file.name]).collect();
        self.register.refresh()?;
        if self.register.holders().any(|(it, _)| !known.contains(&it.name)) {
            return Ok(Try::Clashed);
        }
        if !pick.has_only_arguments() {
            pick.environment.insert(LEASE_VARIABLE.to_owned(), file.name.clone());
        }
        Ok(Try::Settled(Lease { file: Some(file), ..Lease::without_file(pick) }))
    }
}

/// The file of a launch that waits for these units.
fn waiting(asker: Record, standing: &Standing, Wanted { ids, want }: Wanted) -> Record {
    let key = |id: &String| Some(standing.figures.gauges[standing.unit(id)?].key.clone());
    let share = |key| Share { key, bytes: want.bytes.max(want.each), ..Share::default() };
    Record {
        state: LeaseState::Waiting,
        units: ids.iter().filter_map(key).map(share).collect(),
        want: Some(Want { skips_queue: asker.want().skips_queue, ..want }),
        ..asker
    }
}
