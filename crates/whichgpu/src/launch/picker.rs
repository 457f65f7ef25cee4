//! What a decision on this machine is made from: discovery and the runtime's answers, got side by side.

use std::time::{Duration, Instant};

use super::{
    decide::{self, Decision, Scene},
    inquiry::{Answers, Inquiry, Query},
};
use crate::{
    Error, GpuMemory, Pick, Scope, Selection,
    facts::{SourceId, Variables},
    gather::{self, Gatherer},
    lease::{
        record::{Record, Want, now},
        standing::Standing,
        store::{
            register::Register,
            turn::{INQUIRY, Turn},
            unusable,
        },
    },
    machine::resolve::Machine,
    probe::{Question, Session, kin, process::ProcessId},
    runtimes::asking::file_name,
    util::threads::side_by_side,
};

/// Its workers are open, so memory can be read again quickly.
pub struct Picker<'p> {
    gatherer: &'p Gatherer,
    pub selection: &'p Selection,
    inquiry: Inquiry<'p>,
    session: Session,
    answers: Answers,
    /// How many workers were open after discovery.
    workers: usize,
    discovered_at: Instant,
    /// The launch as the lease rules know it, before it has any units.
    pub asker: Record,
}

/// Chooses GPUs beside the leases, and takes none.
pub fn pick(gatherer: &Gatherer, selection: &Selection) -> Result<Pick, Error> {
    let mut picker = Picker::start(gatherer, selection, now())?;
    let pick = picker.pick();
    picker.finish();
    pick
}

impl<'p> Picker<'p> {
    /// `arrival` is the time since 1970 at which the launch began.
    pub fn start(
        gatherer: &'p Gatherer,
        selection: &'p Selection,
        arrival: Duration,
    ) -> Result<Self, Error> {
        let mut inquiry = Inquiry {
            selection,
            named_binary: selection.checked_install()?,
            workarounds: Variables::new(),
            timeout: gatherer.timeout,
        };
        let (session, mut answers) =
            side_by_side(|| discover(gatherer, selection), || inquiry.first_answers());
        // A Vulkan driver that broke discovery breaks the runtime too, until it is left out.
        inquiry.workarounds =
            session.facts.vulkan.as_ref().map(|it| it.settings.clone()).unwrap_or_default();
        if !inquiry.workarounds.is_empty() && matches!(answers.build, Some(Err(_))) {
            answers = inquiry.first_answers();
        }
        let (asker, workers) =
            (asker(selection, &answers, arrival), session.open_sources().count());
        Ok(Self {
            inquiry,
            gatherer,
            selection,
            session,
            answers,
            workers,
            discovered_at: Instant::now(),
            asker,
        })
    }

    /// Discovers the GPUs afresh, unless that has only just been done. The runtime's answers stay.
    pub fn look_again(&mut self) {
        const STILL_FRESH: Duration = Duration::from_millis(50);
        if self.discovered_at.elapsed() > STILL_FRESH || self.has_lost_a_worker() {
            self.close_workers();
            std::mem::replace(&mut self.session, discover(self.gatherer, self.selection))
                .finish(true);
            (self.workers, self.discovered_at) =
                (self.session.open_sources().count(), Instant::now());
        }
    }

    pub fn has_lost_a_worker(&self) -> bool {
        self.session.open_sources().count() < self.workers
    }

    pub fn close_workers(&mut self) {
        SourceId::ALL.into_iter().for_each(|it| self.session.close(it));
    }

    fn question(&self, processes: bool) -> Question {
        Question { processes, is_repeated: true, ..self.gatherer.question }
    }

    /// Each GPU's free memory, as cheaply as it can be had.
    pub fn memory_now(&mut self) -> Vec<GpuMemory> {
        self.session.reread_memory(self.question(false), self.gatherer.deadline());
        Machine::resolve(&self.session.facts).memory_report().gpus
    }

    /// The leases beside fresh figures. The runtime held memory of its own while it answered.
    pub fn standing(&mut self, register: Option<&Register>) -> Standing {
        let question = self.question(
            self.selection.idle
                || self.selection.needs_memory()
                || self.answers.need.is_some()
                || self.answers.router.is_some()
                || (self.selection.profile().wishes)(&self.answers.invocation).fills,
        );
        Standing::read(
            register,
            &self.asker.process,
            &mut self.session,
            question,
            self.gatherer.deadline(),
        )
    }

    pub fn answer(&mut self, query: Query) {
        self.inquiry.answer(query, &mut self.answers);
    }

    /// Keeps only the newest plans, so that a long wait may make more.
    pub fn forget_old_plans(&mut self) {
        let plans = &mut self.answers.plans;
        plans.drain(..plans.len().saturating_sub(2));
    }

    pub fn decide(&self, scene: &Scene) -> Result<Decision, Error> {
        decide::decide(&self.session.facts, self.selection, &self.answers, scene)
    }

    /// A pick that honours the leases, if it may and can, and takes none.
    pub fn pick(&mut self) -> Result<Pick, Error> {
        let mut turn = None;
        loop {
            let register = if self.selection.no_lease { Ok(None) } else { Register::read() };
            let standing = self.standing(register.as_ref().ok().and_then(Option::as_ref));
            let asker = &standing.nested(self.asker.clone());
            match self.decide(&Scene { standing: &standing, asker, may_wait: false })? {
                Decision::Ask(query) => match register {
                    Ok(Some(it)) if turn.is_none() => {
                        turn = Some(Turn::take(&it.folder, INQUIRY, None));
                    }
                    _ => self.answer(query),
                },
                Decision::Now(mut pick, _) | Decision::Refused(mut pick, _) => {
                    pick.warnings.extend(
                        register
                            .err()
                            .map(|it| format!("Leases are not honoured, as {}.", unusable(&it))),
                    );
                    return Ok(pick);
                }
            }
        }
    }

    /// Ends the workers and waits for them, so that a command inherits no child.
    pub fn finish(self) {
        self.session.finish(true);
    }
}

fn discover(gatherer: &Gatherer, selection: &Selection) -> Session {
    let deadline = gatherer.deadline();
    let mut session = gatherer.gather(&selection.probe_set(), deadline);
    if decide::needs_vulkan_after_all(&session.facts, selection) {
        gather::ask_drivers(&mut session, &[SourceId::Vulkan], gatherer.question, deadline);
    }
    // A driver's tear-down is slow, so it begins while the runtime still answers.
    close_workers_that_hold_gpus(&mut session);
    session
}

fn asker(selection: &Selection, answers: &Answers, arrival: Duration) -> Record {
    let own_program = || std::env::current_exe().unwrap_or_default();
    let program = Some(selection.command.program.clone()).filter(|it| !it.as_os_str().is_empty());
    // Every user can read the label, so it is a file's name alone, and never a folder or an address.
    let model =
        selection.profile().model_settings.first().and_then(|&it| answers.invocation.value(it));
    let model = model.map(std::path::Path::new).filter(|it| it.is_file());
    let (pid, arrival) =
        (selection.lease_holder.unwrap_or(std::process::id()), arrival.as_nanos() as u64);
    Record {
        process: ProcessId::of(pid),
        group: kin::group_of(pid),
        program: (program.as_deref().map(file_name))
            .or_else(|| kin::name_of(selection.lease_holder?))
            .unwrap_or_else(|| file_name(&own_program())),
        label: selection.label.clone().or(model.map(file_name)),
        since_unix_ns: arrival,
        number: Some([arrival; 2]),
        exclusive: selection.exclusive,
        service: selection.service,
        detached: selection.launcher().is_container(),
        // A script that asks for nothing is never refused for a waiter's sake.
        want: Some(Want {
            skips_queue: selection.skips_queue || selection.is_default(),
            idle: selection.idle,
            ..Want::default()
        }),
        ..Record::default()
    }
}

/// Vulkan's stays open if nothing else gives some GPU's free memory.
fn close_workers_that_hold_gpus(session: &mut Session) {
    let cards = Machine::resolve(&session.facts).cards;
    let needs_vulkan = cards.iter().any(|it| it.memory.scope == Some(Scope::Process));
    session.close(SourceId::Hip);
    if !needs_vulkan {
        session.close(SourceId::Vulkan);
    }
}
