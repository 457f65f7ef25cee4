//! The runner's hold on one worker: starting it, writing to it, and ending it.

use std::{
    io::{self, BufRead, BufReader, Read},
    path::Path,
    process::{ChildStdin, Command, Stdio},
    thread,
};

use super::{JobEnd, Reporter, on_thread::OnThread, pipe::write_without_signal};
use crate::{
    facts::Variables,
    probe::{
        Job, Reply,
        contained::{Contained, Shared},
        worker::{FLAG, GREETING, PROTOCOL, file_to_run},
    },
};

const MAX_ANSWER_BYTES: u64 = 64 << 20;
const MAX_SHOWN_BYTES: u64 = 64 << 10;

/// Dropping it kills a process without waiting, and waits for a thread that is idle.
pub enum Link {
    Process {
        _killed_on_drop: Shared,
        jobs: ChildStdin,
    },
    Thread(OnThread),
    /// A worker that could not be started.
    Broken,
}

impl Link {
    pub fn to_process(
        binary: &Path,
        variables: &Variables,
        masks: &[&str],
        label: &str,
        reporter: Reporter,
    ) -> io::Result<Self> {
        let mut command = Command::new(file_to_run(binary));
        command.arg(FLAG).envs(variables);
        for name in masks {
            command.env_remove(name);
        }
        let is_verbose = tracing::enabled!(tracing::Level::DEBUG);
        let stderr = if is_verbose { Stdio::piped() } else { Stdio::null() };
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        let mut worker = Contained::spawn(&mut command)?;
        let pipes = worker.child.stdin.take().zip(worker.child.stdout.take());
        let (jobs, replies) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        if let Some(chatter) = worker.child.stderr.take() {
            let (label, still_here) = (label.to_owned(), reporter.clone());
            thread::Builder::new().spawn(move || {
                show_chatter(&label, chatter);
                drop(still_here);
            })?;
        }
        let worker = worker.share();
        let link = Self::Process { _killed_on_drop: worker.clone(), jobs };
        let binary = binary.display().to_string();
        thread::Builder::new().spawn(move || {
            let greeted = relay(replies, |reply| reporter.send(JobEnd::Replied(reply)));
            let ending = worker.reap().map_or("ended".to_owned(), describe_ending);
            reporter.send(match greeted {
                Ok(()) => JobEnd::Died(ending),
                Err(why) => JobEnd::NotAWorker(format!("{binary} {why}")),
            });
        })?;
        Ok(link)
    }

    /// Writing to a worker that has died fails silently here: its death arrives as an outcome.
    pub fn send(&mut self, job: Job) {
        match self {
            Self::Process { jobs, .. } => {
                if let Ok(line) = serde_json::to_string(&job) {
                    let _ = write_without_signal(jobs, (line + "\n").as_bytes());
                }
            }
            Self::Thread(thread) => thread.send(job),
            Self::Broken => {}
        }
    }
}

/// Passes a worker's replies on, until its pipe closes, a line is not a reply, or `pass_on` returns
/// false. Fails if the worker did not first announce our protocol version.
pub fn relay(pipe: impl Read, mut pass_on: impl FnMut(Reply) -> bool) -> Result<(), String> {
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
        && let Ok(reply) = serde_json::from_slice(&line)
        && pass_on(reply)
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
