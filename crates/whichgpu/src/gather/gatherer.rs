//! The caller's limits on how this machine is asked.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use super::probe_set::ProbeSet;
use crate::probe::{Question, Session, worker};
use crate::runtimes::PROFILES;

#[derive(Clone, Debug)]
pub struct Gatherer {
    pub timeout: Duration,
    pub question: Question,
    pub worker: Option<PathBuf>,
}

impl Default for Gatherer {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(10), question: Question::default(), worker: None }
    }
}

impl Gatherer {
    /// A new session that has carried out the probe set. Its workers are still open.
    pub fn gather(&self, probes: &ProbeSet, deadline: Instant) -> Session {
        let mut session = self.session();
        super::gather(&mut session, probes, self.question, deadline);
        session
    }

    pub fn session(&self) -> Session {
        let variables: Vec<_> = PROFILES.iter().flat_map(|it| it.variables).copied().collect();
        Session::new(self.worker.clone().or_else(worker::own_executable), self.timeout, &variables)
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }
}
