//! Runs jobs side by side, each under a deadline, where they cannot take the caller down.
//!
//! A job runs in a worker process. Where the program has no worker binary it runs on a thread,
//! which contains a hang but not a crash.

mod backoff;
mod link;
mod on_thread;
mod pipe;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::mpsc,
    time::{Duration, Instant},
};

pub use self::backoff::Failure;
#[cfg(any(fuzzing, test))]
pub use self::link::relay;
use self::{backoff::Backoff, link::Link, on_thread::OnThread};
use super::{Job, Reply, contained::GONE_WITHIN};
use crate::facts::Variables;

/// How long a runner waits, when it is dropped, for the processes that it killed to be gone. A
/// driver's tear-down can take far longer than its answer, so the usual wait is very short.
const BRIEF_WAIT: Duration = Duration::from_micros(200);

/// Names one worker, from its start until it is stopped or dies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

/// What became of a job.
#[derive(Debug)]
pub enum JobEnd {
    /// The worker stays open for another job, until it is stopped.
    Replied(Reply),
    /// The worker is gone; the text says how.
    Died(String),
    /// The worker binary could not be started or is not one, which says nothing about any driver.
    NotAWorker(String),
    /// The deadline passed, and the worker has been stopped.
    NoAnswer,
}

pub struct Runner {
    /// Says when a source that has failed may have a new worker.
    pub backoff: Backoff,
    /// `None` runs jobs on threads.
    worker_binary: Option<PathBuf>,
    /// How long a thread's drivers may take to tear down.
    teardown_limit: Duration,
    open: BTreeMap<Ticket, Slot>,
    last_ticket: u64,
    sender: mpsc::Sender<(Ticket, JobEnd)>,
    /// Each thread that follows a process holds a sender, so this disconnects after the last.
    outcomes: mpsc::Receiver<(Ticket, JobEnd)>,
    exit_wait: Duration,
}

struct Slot {
    link: Link,
    /// `None` while the worker is idle.
    deadline: Option<Instant>,
}

/// How a thread that follows one worker reports to the runner.
#[derive(Clone)]
struct Reporter {
    ticket: Ticket,
    sender: mpsc::Sender<(Ticket, JobEnd)>,
}

impl Reporter {
    /// False once the runner has gone.
    fn send(&self, outcome: JobEnd) -> bool {
        self.sender.send((self.ticket, outcome)).is_ok()
    }
}

impl Runner {
    pub fn new(worker_binary: Option<PathBuf>, teardown_limit: Duration) -> Self {
        let (sender, outcomes) = mpsc::channel();
        Self {
            backoff: Backoff::default(),
            worker_binary,
            teardown_limit,
            open: BTreeMap::new(),
            last_ticket: 0,
            sender,
            outcomes,
            exit_wait: BRIEF_WAIT,
        }
    }

    /// Whether jobs run in processes.
    pub fn is_isolated(&self) -> bool {
        self.worker_binary.is_some()
    }

    /// Gives the job to a new worker. `label` names the worker in the debug log. A thread shares
    /// the caller's environment, and so ignores `variables` and the job's masks.
    pub fn start(
        &mut self,
        label: &str,
        job: Job,
        variables: &Variables,
        deadline: Instant,
    ) -> Ticket {
        match variables {
            none if none.is_empty() => tracing::debug!("{label}: starting"),
            settings => tracing::debug!("{label}: starting with {settings:?}"),
        }
        self.last_ticket += 1;
        let reporter = Reporter { ticket: Ticket(self.last_ticket), sender: self.sender.clone() };
        let link = match &self.worker_binary {
            Some(binary) => {
                Link::to_process(binary, variables, job.masks(), label, reporter.clone())
                    .map_err(|error| format!("{}: {error}", binary.display()))
            }
            None => OnThread::spawn(self.teardown_limit, reporter.clone())
                .map(Link::Thread)
                .map_err(|error| error.to_string()),
        };
        let mut link = link.unwrap_or_else(|why| {
            reporter.send(JobEnd::NotAWorker(why));
            Link::Broken
        });
        link.send(job);
        self.open.insert(reporter.ticket, Slot { link, deadline: Some(deadline) });
        reporter.ticket
    }

    /// Gives another job to a worker that is open and idle.
    pub fn resume(&mut self, ticket: Ticket, job: Job, deadline: Instant) {
        if let Some(slot) = self.open.get_mut(&ticket) {
            slot.link.send(job);
            slot.deadline = Some(deadline);
        }
    }

    pub fn is_open(&self, ticket: Ticket) -> bool {
        self.open.contains_key(&ticket)
    }

    /// Ends a worker. Its job, if it has one, gets no outcome.
    pub fn stop(&mut self, ticket: Ticket) {
        self.open.remove(&ticket);
    }

    /// Makes this runner wait, when it is dropped, until its processes are gone: 0.3 s at most.
    pub fn await_exits_when_dropped(&mut self) {
        self.exit_wait = GONE_WITHIN;
    }

    /// Waits for the next outcome of any job. `None` if no job is running, or `until` comes first.
    pub fn next(&mut self, until: Instant) -> Option<(Ticket, JobEnd)> {
        loop {
            let running =
                self.open.iter().filter_map(|(&ticket, slot)| Some((slot.deadline?, ticket)));
            let (deadline, first) = running.min()?;
            let now = Instant::now();
            if now >= deadline {
                self.stop(first);
                self.await_exits_when_dropped();
                return Some((first, JobEnd::NoAnswer));
            }
            if now >= until {
                return None;
            }
            if let Ok((ticket, outcome)) = self.outcomes.recv_timeout(deadline.min(until) - now)
                && self.accept(ticket, &outcome)
            {
                return Some((ticket, outcome));
            }
        }
    }

    /// Updates the worker's state. False if no job waited for this: the worker was idle or stopped.
    fn accept(&mut self, ticket: Ticket, outcome: &JobEnd) -> bool {
        let Some(slot) = self.open.get_mut(&ticket) else { return false };
        let was_busy = slot.deadline.is_some();
        match outcome {
            JobEnd::Replied(reply) if was_busy && reply.is_interim() => {}
            JobEnd::Replied(_) if was_busy => slot.deadline = None,
            _ => self.stop(ticket),
        }
        was_busy
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        self.open.clear();
        // Gives up our own sender, so that only the threads' clones are left.
        self.sender = mpsc::channel().0;
        let limit = Instant::now() + self.exit_wait;
        let time_left = || limit.saturating_duration_since(Instant::now());
        while self.is_isolated() && self.outcomes.recv_timeout(time_left()).is_ok() {}
    }
}
