//! One round of questions: asks some sources side by side, and stores their answers.

use std::time::{Duration, Instant};

use super::{
    Answer, Job, Observation, Question, Reply, Sequel, Session,
    culprit::Search,
    manifests,
    runner::{Failure, JobEnd, Runner, Ticket},
    silent::NO_DEADLINE,
};
use crate::facts::{Culprit, Facts, SourceId, Status, Variables, VulkanFacts};

/// How often a culprit search looks for trials that have run too long.
const SEARCH_TICK: Duration = Duration::from_millis(20);

struct Round<'s> {
    session: &'s mut Session,
    question: Question,
    deadline: Instant,
    /// The time from the start of the round to its deadline.
    budget: Duration,
    pending: Vec<Attempt>,
    /// Vulkan has failed in a way that one driver or layer could have caused.
    needs_search: bool,
}

#[derive(Clone, Copy)]
struct Attempt {
    source: SourceId,
    ticket: Ticket,
    worker: Worker,
}

#[derive(Clone, Copy, PartialEq)]
enum Worker {
    New,
    /// It was already open, so its handles may have gone bad while it was idle.
    Reused,
    /// It asks Vulkan under the session's [`Cure`].
    Cured,
}

/// What a culprit search found: variables under which Vulkan works. While Vulkan itself waits for
/// its next attempt, it is asked under these, so that the other GPUs keep fresh figures.
pub struct Cure {
    settings: Variables,
    culprits: Vec<Culprit>,
}

impl Cure {
    fn found_in(facts: &Facts) -> Option<Self> {
        // An unordered list was put together from several trials, so no one setting gives it.
        let vulkan = facts.vulkan.as_ref().filter(|it| !it.unordered)?;
        Some(Self { settings: vulkan.settings.clone(), culprits: facts.vulkan_culprits.clone() })
    }
}

impl Session {
    /// Asks the sources side by side, each through its open worker if it has one. Workers that
    /// answer well stay open. A source that failed a moment ago is not asked, and its failure is
    /// reported again.
    pub fn ask(&mut self, sources: &[SourceId], question: Question, deadline: Instant) {
        self.silent.tend(&mut self.runner);
        let started = Instant::now();
        let budget = deadline.saturating_duration_since(started);
        let mut round = Round {
            session: self,
            question,
            deadline,
            budget,
            pending: Vec::new(),
            needs_search: false,
        };
        sources.iter().for_each(|&source| round.send(source));
        round.wait(started + budget.mul_f32(0.3).min(Duration::from_secs(3)));
    }
}

impl Round<'_> {
    /// If Vulkan fails, or is still silent at `stalls_at`, a search for the culprit starts. A cold
    /// driver can take seconds, so the search runs beside the first attempt, and is dropped if that
    /// succeeds.
    fn wait(&mut self, stalls_at: Instant) {
        let may_search = self.session.runner.is_isolated() && !self.question.no_wake;
        let is_elevated = self.session.facts.host.elevated;
        let mut search: Option<Search> = None;
        loop {
            let vulkan_runs = self
                .pending
                .iter()
                .any(|it| it.source == SourceId::Vulkan && it.worker != Worker::Cured);
            let (runner, now) = (&mut self.session.runner, Instant::now());
            if !(vulkan_runs || self.needs_search) {
                search.take().into_iter().for_each(|search| search.abandon(runner));
            } else if may_search && (self.needs_search || now >= stalls_at) {
                let search = search.get_or_insert_with(|| {
                    Search::new(manifests::read(), self.budget, is_elevated)
                });
                if now < self.deadline {
                    search.advance(runner, self.deadline);
                }
            }
            if self.pending.is_empty() && !search.as_ref().is_some_and(Search::is_running) {
                break;
            }
            let wake = match &search {
                Some(_) => Instant::now() + SEARCH_TICK,
                None if may_search && vulkan_runs => stalls_at,
                None => self.deadline,
            };
            let Some((ticket, outcome)) = runner.next(wake) else { continue };
            if self.session.silent.receive(ticket, &outcome) {
                continue;
            }
            match (self.pending.iter().find(|it| it.ticket == ticket), &mut search) {
                (Some(&attempt), _) => self.receive(attempt, outcome),
                (None, Some(search)) => search.receive(runner, ticket, outcome),
                (None, None) => {}
            }
        }
        if let Some(search) = search {
            self.session.runner.await_exits_when_dropped();
            search.conclude(&mut self.session.facts);
            self.session.vulkan_cure = Cure::found_in(&self.session.facts);
        }
    }

    fn send(&mut self, source: SourceId) {
        if let Some(ticket) = self.session.silent.take_recovered(source) {
            self.session.close(source);
            self.session.workers.insert(source, ticket);
            self.session.vulkan_cure.take_if(|_| source == SourceId::Vulkan);
            self.session.reset_backoff(source);
        }
        let silence = self.session.silent.failure(source).filter(|_| self.question.is_repeated);
        if let Some(failure) = silence.cloned() {
            self.try_in_background(source);
            return self.repeat_failure(source, failure);
        }
        if let Some(failure) = self.session.runner.backoff.holds_back(source, Instant::now()) {
            return self.repeat_failure(source, failure.clone());
        }
        if source == SourceId::Vulkan && self.session.vulkan_cure.take().is_some() {
            self.session.close(source);
        }
        self.session.facts.forget(source);
        let worker = if self.session.is_open(source) { Worker::Reused } else { Worker::New };
        let ticket = self.submit(source);
        self.pending.push(Attempt { source, ticket, worker });
    }

    fn try_in_background(&mut self, source: SourceId) {
        if self.session.may_retry(source) && !self.session.silent.is_being_tried(source) {
            let Session { runner, vulkan_settings, silent, .. } = &mut *self.session;
            let deadline = Instant::now() + NO_DEADLINE;
            let ticket = start(runner, source, self.question, vulkan_settings, deadline);
            silent.note_attempt(source, ticket, self.budget);
        }
    }

    fn repeat_failure(&mut self, source: SourceId, failure: Failure) {
        let facts = &mut self.session.facts;
        // The system's bare device list, sent before the failure, has no figures to go out of date.
        // But it says which GPUs are asleep, and `no_wake` must not trust an old word on that.
        if source.is_driver() || self.question.no_wake {
            facts.forget(source);
        }
        if failure.is_workers {
            facts.worker_error.clone_from(&failure.detail);
        }
        facts.set_source(source, failure.status, failure.detail);
        if source == SourceId::Vulkan && self.session.vulkan_cure.is_some() {
            let ticket = self.submit(source);
            self.pending.push(Attempt { source, ticket, worker: Worker::Cured });
        }
    }

    /// Puts the question to the source's open worker, or else to a new one.
    fn submit(&mut self, source: SourceId) -> Ticket {
        let Session { runner, workers, vulkan_settings, vulkan_cure, .. } = &mut *self.session;
        if let Some(&ticket) = workers.get(&source).filter(|&&it| runner.is_open(it)) {
            runner.resume(ticket, Job::Probe(source, self.question), self.deadline);
            return ticket;
        }
        let settings = vulkan_cure.as_ref().map_or(&*vulkan_settings, |it| &it.settings);
        let ticket = start(runner, source, self.question, settings, self.deadline);
        workers.insert(source, ticket);
        ticket
    }

    fn receive(&mut self, attempt: Attempt, outcome: JobEnd) {
        let source = attempt.source;
        let is_workers = matches!(outcome, JobEnd::NotAWorker(_));
        let answer = self.answer_in(outcome);
        if answer.sequel != Sequel::Interim {
            self.pending.retain(|it| it.ticket != attempt.ticket);
            if attempt.worker == Worker::Cured {
                return self.receive_cured(answer);
            }
            if answer.status != Status::Ok || answer.sequel != Sequel::Settled {
                self.session.close(source);
                if attempt.worker == Worker::Reused && answer.status != Status::TimedOut {
                    return self.send(source);
                }
            }
            let backoff = &mut self.session.runner.backoff;
            match answer.status {
                Status::Ok => backoff.reset(source),
                status => {
                    let failure = Failure { status, detail: answer.detail.clone(), is_workers };
                    if status == Status::TimedOut {
                        self.session.silent.add(source, failure.clone());
                    }
                    backoff.note_failure(source, failure, Instant::now());
                }
            }
        }
        self.needs_search |= source == SourceId::Vulkan
            && matches!(answer.sequel, Sequel::Suspect | Sequel::Endless);
        let Session { facts, vulkan_settings, .. } = &mut *self.session;
        if let Some(observation) = answer.observation {
            observation.store(facts);
        }
        if let (SourceId::Vulkan, Some(vulkan)) = (source, &mut facts.vulkan) {
            vulkan.settings.clone_from(vulkan_settings);
        }
        facts.processes.extend(answer.processes);
        let (status, detail) = (answer.status, answer.detail);
        tracing::debug!("{}: {status} {:?}", source.name(), detail.as_deref().unwrap_or_default());
        facts.set_source(source, status, detail);
    }

    /// Vulkan's status stays that of its failure, which is not cured for other programs.
    fn receive_cured(&mut self, answer: Answer) {
        let session = &mut *self.session;
        match (answer.status, answer.observation, &session.vulkan_cure) {
            (Status::Ok, Some(Observation::Vulkan(seen)), Some(cure)) => {
                session.facts.vulkan =
                    Some(VulkanFacts { settings: cure.settings.clone(), ..seen });
                session.facts.vulkan_culprits.clone_from(&cure.culprits);
            }
            _ => {
                session.close(SourceId::Vulkan);
                session.vulkan_cure = None;
            }
        }
    }

    /// The worker's answer, or one that says why there is none.
    fn answer_in(&mut self, outcome: JobEnd) -> Answer {
        match outcome {
            JobEnd::Replied(Reply::Probe(answer)) => *answer,
            JobEnd::Died(how) => Answer::new(Status::Crashed, Some(how)).then(Sequel::Suspect),
            JobEnd::NoAnswer => {
                // The round's whole time, so that the words do not vary with a worker's late start.
                let detail = format!("no answer in {:.1} s", self.budget.as_secs_f32());
                Answer::new(Status::TimedOut, Some(detail)).then(Sequel::Suspect)
            }
            JobEnd::NotAWorker(why) => {
                self.session.facts.worker_error = Some(why.clone());
                Answer::failed(why)
            }
            JobEnd::Replied(_) => {
                Answer::failed("the worker replied to a job that it was not given")
            }
        }
    }
}

fn start(
    runner: &mut Runner,
    source: SourceId,
    question: Question,
    vulkan_settings: &Variables,
    deadline: Instant,
) -> Ticket {
    let variables = if source == SourceId::Vulkan { vulkan_settings } else { &Variables::new() };
    runner.start(source.name(), Job::Probe(source, question), variables, deadline)
}
