//! Starts an outside program, and follows it on threads until it is gone.

use std::{
    convert::Infallible,
    io::{self, Read},
    process::{Command, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::Duration,
};

use super::{JobEnd, Reporter, link::Link};
use crate::probe::contained::Contained;

/// For each stream. The rest is read and dropped, so that the program never blocks.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// How long a program's children may go on printing after it has exited, as a script's `tee` does.
const LINGER: Duration = Duration::from_millis(500);

/// What a program has printed so far.
pub struct Printed {
    pub pid: u32,
    pub stdout: Buffer,
    pub stderr: Buffer,
}

#[derive(Clone, Default)]
pub struct Buffer(Arc<Mutex<Vec<u8>>>);

impl Buffer {
    /// Fills a buffer from `pipe` on a thread, which holds `is_open` until the pipe closes.
    fn fill_from(
        mut pipe: impl Read + Send + 'static,
        is_open: mpsc::Sender<Infallible>,
    ) -> io::Result<Self> {
        let buffer = Self::default();
        let sink = buffer.clone();
        thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut pipe, &mut &sink);
            drop(is_open);
        })?;
        Ok(buffer)
    }

    pub fn text(&self) -> String {
        self.0.lock().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
    }
}

impl io::Write for &Buffer {
    fn write(&mut self, chunk: &[u8]) -> io::Result<usize> {
        if let Some(mut bytes) = self.0.lock().ok().filter(|bytes| bytes.len() < MAX_OUTPUT_BYTES) {
            bytes.extend_from_slice(chunk);
        }
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(
    mut command: Command,
    reporter: Reporter,
    still_here: mpsc::Sender<Infallible>,
) -> io::Result<(Link, Printed)> {
    die_with_parent(&mut command);
    let mut program = Contained::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let pipes = program.child.stdout.take().zip(program.child.stderr.take());
    let pid = program.child.id();
    let wait_for_exit = program.exit_waiter();
    let program = program.share();
    // From here on, an early return drops the link, which kills the program.
    let link = Link::Program(program.clone());
    let (wait_for_exit, (stdout, stderr)) =
        (wait_for_exit?, pipes.ok_or(io::ErrorKind::BrokenPipe)?);
    let (is_open, both_closed) = mpsc::channel();
    let printed = Printed {
        pid,
        stdout: Buffer::fill_from(stdout, is_open.clone())?,
        stderr: Buffer::fill_from(stderr, is_open)?,
    };
    thread::Builder::new().spawn(move || {
        wait_for_exit();
        let _ = both_closed.recv_timeout(LINGER);
        // This also ends whatever the program has left running.
        reporter.send(match program.reap() {
            Ok(status) => JobEnd::Exited(status),
            Err(error) => JobEnd::Died(error.to_string()),
        });
        drop(still_here);
    })?;
    Ok((link, printed))
}

/// The signal comes when the starting thread ends, so that thread must wait for the program.
#[cfg(target_os = "linux")]
fn die_with_parent(command: &mut Command) {
    use rustix::process::{Signal, set_parent_process_death_signal};
    let ask_for_signal = || {
        // A sandbox may refuse it, and the program can run all the same.
        let _ = set_parent_process_death_signal(Some(Signal::KILL));
        Ok(())
    };
    // SAFETY: it makes one system call and allocates nothing, which is safe between fork and exec.
    unsafe { std::os::unix::process::CommandExt::pre_exec(command, ask_for_signal) };
}

/// On Windows the job object does this. macOS has no way to.
#[cfg(not(target_os = "linux"))]
fn die_with_parent(_: &mut Command) {}
