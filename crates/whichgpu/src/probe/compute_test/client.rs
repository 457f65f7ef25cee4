//! The parent's hold on the worker that tests one GPU by one route.

use std::time::{Duration, Instant};

use super::{Done, Fault, Step};
use crate::{
    facts::Variables,
    probe::{
        Job, Reply, Session,
        runner::{JobEnd, Ticket},
    },
};

/// Dropping it ends the worker.
pub struct Worker<'s> {
    /// Its other workers stay open, so that memory can be read between steps.
    pub session: &'s mut Session,
    variables: Variables,
    /// The limit for each step.
    timeout: Duration,
    ticket: Option<Ticket>,
}

impl<'s> Worker<'s> {
    /// The worker starts with its first step.
    pub fn new(session: &'s mut Session, variables: Variables, timeout: Duration) -> Self {
        Self { session, variables, timeout, ticket: None }
    }

    pub fn perform(&mut self, step: Step) -> Result<Done, Fault> {
        let (job, deadline) = (Job::Test(step), Instant::now() + self.timeout);
        let runner = &mut self.session.runner;
        match self.ticket {
            Some(ticket) => runner.resume(ticket, job, deadline),
            None => self.ticket = Some(runner.start("test", job, &self.variables, deadline)),
        }
        let mut outcomes = std::iter::from_fn(|| runner.next(deadline));
        match outcomes.find(|(ticket, _)| Some(*ticket) == self.ticket).map(|(_, it)| it) {
            Some(JobEnd::Replied(Reply::Test(result))) => result,
            Some(JobEnd::Died(how)) => Err(Fault::Crashed(how)),
            Some(JobEnd::NoAnswer) => Err(Fault::Hung(self.timeout.as_secs_f64())),
            None => Err(Fault::Crashed("ended between two steps".to_owned())),
            Some(_) => Err(Fault::Unavailable("the worker program could not be used".to_owned())),
        }
    }
}

impl Drop for Worker<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.session.runner.stop(ticket);
        }
    }
}
