//! A worker that is a thread of the caller's own process.

use std::{
    convert::Infallible,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc::{self, RecvTimeoutError},
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{JobEnd, Reporter};
use crate::probe::{Job, Prober};

pub struct OnThread {
    jobs: mpsc::Sender<Job>,
    /// True from when a job is sent until its last reply.
    is_busy: Arc<AtomicBool>,
    /// Disconnects once the drivers are torn down.
    torn_down: mpsc::Receiver<Infallible>,
    thread: Option<JoinHandle<()>>,
    teardown_limit: Duration,
}

impl OnThread {
    pub fn spawn(teardown_limit: Duration, reporter: Reporter) -> io::Result<Self> {
        let (jobs, inbox) = mpsc::channel::<Job>();
        let (holds_drivers, torn_down) = mpsc::channel();
        let is_busy = Arc::new(AtomicBool::new(false));
        let busy = Arc::clone(&is_busy);
        let serve = move || {
            let mut send = |reply| _ = reporter.send(JobEnd::Replied(reply));
            let mut prober = Prober::default();
            for job in inbox {
                let reply = prober.reply(&job, &mut send);
                busy.store(false, Ordering::SeqCst);
                send(reply);
            }
            drop(prober);
            drop(holds_drivers);
        };
        // Drivers expect a main thread's stack.
        let builder = thread::Builder::new().name("whichgpu".to_owned()).stack_size(8 << 20);
        Ok(Self { jobs, is_busy, torn_down, thread: Some(builder.spawn(serve)?), teardown_limit })
    }

    pub fn send(&self, job: Job) {
        self.is_busy.store(true, Ordering::SeqCst);
        let _ = self.jobs.send(job);
    }
}

impl Drop for OnThread {
    /// Waits for the tear-down, as NVIDIA's driver crashes a process that exits during one.
    /// A thread that is stuck in a driver is left there.
    fn drop(&mut self) {
        // Closes the inbox.
        self.jobs = mpsc::channel().0;
        if !self.is_busy.load(Ordering::SeqCst)
            && self.torn_down.recv_timeout(self.teardown_limit)
                == Err(RecvTimeoutError::Disconnected)
        {
            // A driver's thread-local destructors have yet to run.
            self.thread.take().map(JoinHandle::join);
        }
    }
}
