//! The facts gathered so far, and the workers that are kept open to be asked again.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    time::{Duration, Instant},
};

use super::{
    Question, environment,
    round::Cure,
    runner::{Runner, Ticket},
    silent::Silent,
};
use crate::facts::{Facts, Origin, SourceId, Variables};

pub struct Session {
    pub facts: Facts,
    /// Variables for the Vulkan worker that leave some drivers out. The device numbers that it
    /// reports then hold only under the same variables.
    pub vulkan_settings: Variables,
    pub(super) runner: Runner,
    /// Each source's latest worker, which may have died since.
    pub(super) workers: BTreeMap<SourceId, Ticket>,
    pub(super) vulkan_cure: Option<Cure>,
    pub(super) silent: Silent,
}

impl Session {
    pub fn new(worker: Option<PathBuf>, timeout: Duration, variables: &[&str]) -> Self {
        let runner = Runner::new(worker, timeout);
        let facts = Facts {
            host: super::host(),
            isolated: Some(runner.is_isolated()),
            environment: Some(environment::read(variables)),
            ..Facts::new(Origin::Live)
        };
        Self {
            facts,
            vulkan_settings: Variables::new(),
            runner,
            workers: BTreeMap::new(),
            vulkan_cure: None,
            silent: Silent::default(),
        }
    }

    pub fn is_open(&self, source: SourceId) -> bool {
        self.workers.get(&source).is_some_and(|&ticket| self.runner.is_open(ticket))
    }

    /// Stops a source's worker, which closes its handles. Its facts stay.
    pub fn close(&mut self, source: SourceId) {
        if let Some(ticket) = self.workers.remove(&source) {
            self.runner.stop(ticket);
        }
    }

    /// The sources whose workers are open.
    pub fn open_sources(&self) -> impl Iterator<Item = SourceId> {
        self.workers.keys().copied().filter(|&source| self.is_open(source))
    }

    /// False while a source that has failed must wait for its next attempt.
    pub fn may_retry(&self, source: SourceId) -> bool {
        self.runner.backoff.holds_back(source, Instant::now()).is_none()
    }

    /// Lets a source that has failed be asked again at once.
    pub fn reset_backoff(&mut self, source: SourceId) {
        self.runner.backoff.reset(source);
    }

    /// Ends the workers. They are waited for only if `await_exits`, or if one had to be killed in
    /// the middle of a job.
    pub fn finish(mut self, await_exits: bool) -> Facts {
        if await_exits {
            self.runner.await_exits_when_dropped();
        }
        self.facts
    }

    /// Reads free memory again, and the processes if the question asks for them, through the workers
    /// that are still open. The device lists are not read again, so this is quick.
    pub fn reread_memory(&mut self, question: Question, deadline: Instant) {
        self.facts.host.ram = super::ram();
        self.facts.processes.clear();
        let open: Vec<_> = self.open_sources().filter(|it| it.reads_free_memory()).collect();
        self.ask(&open, Question { memory_only: true, ..question }, deadline);
    }
}
