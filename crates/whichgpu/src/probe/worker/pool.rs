//! The parent's side: starts workers, and gathers what they say on one channel.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::{Path, PathBuf},
    process::{ChildStdin, Command, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use super::{
    FLAG, GREETING, PROTOCOL, contained::Contained, on_thread::OnThread, pipe::write_without_signal,
};
use crate::{
    facts::Variables,
    probe::{Answer, Request},
};

const MAX_ANSWER_BYTES: u64 = 64 << 20;
const MAX_SHOWN_BYTES: u64 = 64 << 10;

pub enum Event {
    Answered(Box<Answer>),
    /// The worker is gone; the text says how.
    Died(String),
    /// It never became a worker, which says nothing about any driver.
    Unusable(String),
}

type Events = mpsc::Sender<(u64, Event)>;
/// Empty once the reader has taken the process to reap it.
type Process = Arc<Mutex<Option<Contained>>>;

pub struct Pool {
    /// `None` runs probes on threads.
    program: Option<PathBuf>,
    /// How long a thread's drivers may take to tear down.
    patience: Duration,
    sender: Events,
    receiver: mpsc::Receiver<(u64, Event)>,
    last_id: u64,
    /// Each reader holds a clone until its worker is reaped.
    unreaped: Arc<()>,
}

/// One worker. Dropping it kills a process without waiting, and waits for an idle thread.
pub struct Link {
    pub id: u64,
    channel: Option<Channel>,
}

enum Channel {
    Process(ChildStdin, Process),
    Thread(OnThread),
}

impl Pool {
    pub fn new(program: Option<PathBuf>, patience: Duration) -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { program, patience, sender, receiver, last_id: 0, unreaped: Arc::default() }
    }

    pub fn is_isolated(&self) -> bool {
        self.program.is_some()
    }

    /// Starts a worker. `settings` and `unset` change its environment, so threads ignore them.
    pub fn start(&mut self, label: &str, settings: &Variables, unset: &[&str]) -> Link {
        self.last_id += 1;
        let id = self.last_id;
        tracing::debug!(
            "{label}: starting{}",
            if settings.is_empty() { String::new() } else { format!(" with {settings:?}") }
        );
        let channel = match &self.program {
            Some(program) => {
                let mut command = Command::new(program);
                command.arg(FLAG).envs(settings);
                for name in unset {
                    command.env_remove(name);
                }
                self.start_process(id, label, program, command)
                    .map_err(|error| format!("{}: {error}", program.display()))
            }
            None => self.start_thread(id).map_err(|error| error.to_string()),
        };
        let channel = channel.map_err(|why| self.sender.send((id, Event::Unusable(why)))).ok();
        Link { id, channel }
    }

    fn start_process(
        &self,
        id: u64,
        label: &str,
        program: &Path,
        mut command: Command,
    ) -> io::Result<Channel> {
        let is_verbose = tracing::enabled!(tracing::Level::DEBUG);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(if is_verbose {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        let mut worker = Contained::spawn(&mut command)?;
        let (requests, answers) = worker
            .child
            .stdin
            .take()
            .zip(worker.child.stdout.take())
            .ok_or(io::ErrorKind::BrokenPipe)?;
        if let Some(chatter) = worker.child.stderr.take() {
            let (label, unreaped) = (label.to_owned(), Arc::clone(&self.unreaped));
            thread::Builder::new().spawn(move || {
                show_chatter(&label, chatter);
                drop(unreaped);
            })?;
        }
        let process = Arc::new(Mutex::new(Some(worker)));
        let (shared, events, unreaped) =
            (Arc::clone(&process), self.sender.clone(), Arc::clone(&self.unreaped));
        let program = program.display().to_string();
        thread::Builder::new().spawn(move || {
            let greeted = relay(id, answers, &events);
            let worker = shared.lock().ok().and_then(|mut slot| slot.take());
            let ending =
                worker.and_then(|it| it.reap().ok()).map_or("ended".to_owned(), describe_ending);
            let last = match greeted {
                Ok(()) => Event::Died(ending),
                Err(why) => Event::Unusable(format!("{program} {why}")),
            };
            // Nobody listens after the deadline.
            let _ = events.send((id, last));
            drop(unreaped);
        })?;
        Ok(Channel::Process(requests, process))
    }

    fn start_thread(&self, id: u64) -> io::Result<Channel> {
        let events = self.sender.clone();
        let send = move |answer| drop(events.send((id, Event::Answered(Box::new(answer)))));
        OnThread::spawn(self.patience, send).map(Channel::Thread)
    }

    /// The next event of any worker, past or present.
    pub fn next_event(&self, until: Instant) -> Option<(u64, Event)> {
        self.receiver.recv_timeout(until.saturating_duration_since(Instant::now())).ok()
    }

    /// Waits a little for ended workers to be gone.
    pub fn await_exits(&self, patience: Duration) {
        let until = Instant::now() + patience;
        while Arc::strong_count(&self.unreaped) > 1 && Instant::now() < until {
            thread::sleep(Duration::from_micros(50));
        }
    }
}

impl Link {
    /// A worker that has died cannot be written to, and its death arrives as an event.
    pub fn send(&mut self, request: Request) {
        match &mut self.channel {
            Some(Channel::Process(pipe, _)) => {
                if let Ok(line) = serde_json::to_string(&request) {
                    let _ = write_without_signal(pipe, (line + "\n").as_bytes());
                }
            }
            Some(Channel::Thread(thread)) => thread.send(request),
            None => {}
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        match self.channel.take() {
            Some(Channel::Process(_pipe, process)) => {
                if let Ok(mut slot) = process.lock()
                    && let Some(worker) = slot.as_mut()
                {
                    worker.kill();
                }
            }
            Some(Channel::Thread(thread)) => thread.end(),
            None => {}
        }
    }
}

/// Passes a worker's answers on until it stops making sense. Fails if it never greeted properly.
fn relay(id: u64, pipe: impl Read, events: &Events) -> Result<(), String> {
    let mut pipe = BufReader::new(pipe);
    let mut preamble = (&mut pipe).take(MAX_SHOWN_BYTES).split(b'\n').map_while(Result::ok);
    let version = preamble
        .find_map(|line| Some(String::from_utf8_lossy(&line).strip_prefix(GREETING)?.to_owned()));
    match version {
        None => return Err("is not a whichgpu worker".to_owned()),
        Some(other) if other != PROTOCOL.to_string() => {
            return Err(format!("speaks protocol {other}, and this library {PROTOCOL}"));
        }
        Some(_) => {}
    }
    let mut line = Vec::new();
    while (&mut pipe).take(MAX_ANSWER_BYTES).read_until(b'\n', &mut line).is_ok()
        && let Ok(answer) = serde_json::from_slice(&line)
        && events.send((id, Event::Answered(answer))).is_ok()
    {
        line.clear();
    }
    Ok(())
}

fn describe_ending(status: std::process::ExitStatus) -> String {
    if status.success() { "called exit(0)".to_owned() } else { format!("crashed ({status})") }
}

/// Logs the start of what a driver prints, and drains the rest so that it never blocks.
fn show_chatter(label: &str, pipe: impl Read) {
    let mut pipe = BufReader::new(pipe);
    for line in (&mut pipe).take(MAX_SHOWN_BYTES).split(b'\n').map_while(Result::ok) {
        tracing::debug!("{label} printed: {:?}", String::from_utf8_lossy(&line));
    }
    if let Ok(rest @ 1..) = io::copy(&mut pipe, &mut io::sink()) {
        tracing::debug!("{label} printed {rest} more bytes");
    }
}
