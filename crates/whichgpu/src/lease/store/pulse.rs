//! How a launch shows that it has not been stopped: it keeps touching its file.

use std::{
    fs::{File, Metadata},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, Sender},
    },
    thread::{self, JoinHandle},
    time::{Duration, SystemTime},
};

pub const PULSE: Duration = Duration::from_secs(2);
const SILENT_AFTER: Duration = Duration::from_secs(5);

pub fn is_responsive(file: &Metadata) -> bool {
    // A time in the future is a clock that was set back, and counts for no longer.
    file.modified()
        .is_ok_and(|it| it.elapsed().unwrap_or_else(|early| early.duration()) < SILENT_AFTER)
}

pub fn touch(file: &File) {
    let _ = file.set_modified(SystemTime::now());
}

/// Keeps touching a file until it is dropped, for a launch that is busy with something slow.
pub struct Pulse(Option<(Sender<()>, JoinHandle<()>)>);

impl Pulse {
    pub fn on(file: &Arc<File>) -> Self {
        let (file, (is_busy, has_ended)) = (Arc::clone(file), mpsc::channel());
        touch(&file);
        let keep_touching = move || {
            while has_ended.recv_timeout(PULSE) == Err(RecvTimeoutError::Timeout) {
                touch(&file);
            }
        };
        // With no thread the launch still goes on.
        Self(thread::Builder::new().spawn(keep_touching).ok().map(|it| (is_busy, it)))
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        if let Some((is_busy, thread)) = self.0.take() {
            drop(is_busy);
            let _ = thread.join();
        }
    }
}
