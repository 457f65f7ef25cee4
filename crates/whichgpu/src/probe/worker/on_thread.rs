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

use crate::probe::{Answer, Prober, Request};

pub struct OnThread {
    requests: mpsc::Sender<Request>,
    /// From a request until its last answer.
    is_busy: Arc<AtomicBool>,
    /// Disconnects once the drivers are torn down.
    torn_down: mpsc::Receiver<Infallible>,
    thread: JoinHandle<()>,
    patience: Duration,
}

impl OnThread {
    pub fn spawn(
        patience: Duration,
        mut send: impl FnMut(Answer) + Send + 'static,
    ) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel::<Request>();
        let (holds_drivers, torn_down) = mpsc::channel();
        let is_busy = Arc::new(AtomicBool::new(false));
        let busy = Arc::clone(&is_busy);
        let serve = move || {
            let mut prober = Prober::default();
            for request in inbox {
                let answer = prober.answer(&request, &mut send);
                busy.store(false, Ordering::SeqCst);
                send(answer);
            }
            drop(prober);
            drop(holds_drivers);
        };
        // Drivers expect a main thread's stack.
        let builder = thread::Builder::new().name("whichgpu".to_owned()).stack_size(8 << 20);
        Ok(Self { requests, is_busy, torn_down, thread: builder.spawn(serve)?, patience })
    }

    pub fn send(&self, request: Request) {
        self.is_busy.store(true, Ordering::SeqCst);
        let _ = self.requests.send(request);
    }

    /// Waits for the tear-down, as NVIDIA's driver crashes a process that exits during one.
    /// A thread that is stuck in a driver is left there.
    pub fn end(self) {
        drop(self.requests);
        if !self.is_busy.load(Ordering::SeqCst)
            && self.torn_down.recv_timeout(self.patience) == Err(RecvTimeoutError::Disconnected)
        {
            // A driver's thread-local destructors have yet to run.
            let _ = self.thread.join();
        }
    }
}
