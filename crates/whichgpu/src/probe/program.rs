//! Finds an outside program, runs it under a deadline, and keeps what it prints.

use std::{
    convert::Infallible,
    io::{self, Read, Write},
    path::{Path, PathBuf},
    process::{Command, ExitStatus, Stdio},
    sync::{Arc, Mutex, mpsc},
    thread,
    time::{Duration, Instant},
};

use super::{
    contained::{Contained, GONE_WITHIN},
    kin,
};

/// For each stream. The rest is read and dropped, so that the program never blocks.
const MAX_OUTPUT_BYTES: usize = 4 << 20;

/// How long a program's children may go on printing after it has exited, as a script's `tee` does.
const LINGER: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    /// `None` if it had not finished by the deadline, and was killed.
    pub status: Option<ExitStatus>,
}

impl Output {
    /// Standard error, then standard output. A program that logs as it starts and prints its result
    /// last is seen in that order on a terminal too.
    pub fn both_streams(&self) -> String {
        let gap = if self.stderr.is_empty() || self.stderr.ends_with('\n') { "" } else { "\n" };
        format!("{}{gap}{}", self.stderr, self.stdout)
    }
}

/// Runs a program with no standard input, and waits for it. Any thread may call this.
///
/// Before it returns, the program and all that it started are killed. On Unix, a child that has
/// left the process group, as a daemon does, is out of reach.
pub fn run(mut command: Command, deadline: Instant) -> io::Result<Output> {
    command.stdin(Stdio::null());
    run_with_own_input(command, deadline)
}

/// Like [`run`], but past the deadline it goes on for as long as the program is seen to be waiting
/// for a processor or a disk, as it is on a busy machine.
pub fn run_patiently(mut command: Command, deadline: Instant) -> io::Result<Output> {
    const LONGEST_DELAY: Duration = Duration::from_secs(600);
    command.stdin(Stdio::null());
    wait_for(command, deadline, deadline + LONGEST_DELAY)
}

/// Like [`run`], with a few lines on standard input. They must fit in a pipe's buffer.
pub fn run_with_input(mut command: Command, input: &str, deadline: Instant) -> io::Result<Output> {
    let (stdin, mut feed) = io::pipe()?;
    // Written before the program starts, so that it cannot close the pipe under us.
    feed.write_all(input.as_bytes())?;
    drop(feed);
    command.stdin(stdin);
    run_with_own_input(command, deadline)
}

/// Like [`run`], with the standard input that the command was given.
pub fn run_with_own_input(command: Command, deadline: Instant) -> io::Result<Output> {
    wait_for(command, deadline, deadline)
}

fn wait_for(mut command: Command, deadline: Instant, last_deadline: Instant) -> io::Result<Output> {
    /// A working program sleeps now and then, so it is looked at several times.
    const LOOKS: u32 = 10;
    const LOOK_EVERY: Duration = Duration::from_millis(50);
    die_with_parent(&mut command);
    let mut program = Contained::spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let pipes = program.child.stdout.take().zip(program.child.stderr.take());
    let (pid, wait_for_exit) = (program.child.id(), program.exit_waiter());
    // From here on, an early return kills the program.
    let program = program.share();
    let (wait_for_exit, (stdout, stderr)) =
        (wait_for_exit?, pipes.ok_or(io::ErrorKind::BrokenPipe)?);
    let (is_open, both_closed) = mpsc::channel();
    let stdout = Buffer::fill_from(stdout, is_open.clone())?;
    let stderr = Buffer::fill_from(stderr, is_open)?;
    let (report, ended) = mpsc::channel();
    let followed = program.clone();
    thread::Builder::new().spawn(move || {
        wait_for_exit();
        let _ = both_closed.recv_timeout(LINGER);
        // This also ends whatever the program has left running.
        let _ = report.send(followed.reap());
    })?;

    let mut end = ended.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok();
    let mut idle_looks = 0;
    while end.is_none() && idle_looks < LOOKS && Instant::now() < last_deadline {
        idle_looks = if kin::is_family_working(pid) { 0 } else { idle_looks + 1 };
        end = ended.recv_timeout(LOOK_EVERY).ok();
    }
    if end.is_none() {
        drop(program);
        // This waits for the killed program to be gone, and so for the last of its output.
        let _ = ended.recv_timeout(GONE_WITHIN);
    }
    Ok(Output { stdout: stdout.text(), stderr: stderr.text(), status: end.transpose()? })
}

/// What a program has printed so far on one stream.
#[derive(Clone, Default)]
struct Buffer(Arc<Mutex<Vec<u8>>>);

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

    fn text(&self) -> String {
        self.0.lock().map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).unwrap_or_default()
    }
}

impl Write for &Buffer {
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

/// The file that running `program` would run: a bare name is looked up in `PATH`. `None` if there
/// is none, or if it is not executable.
pub fn locate(program: &Path) -> Option<PathBuf> {
    which::which(program).ok()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::{fs, os::unix::fs::PermissionsExt};

    use super::*;

    fn shell(script: &str, seconds: u64) -> Output {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, Instant::now() + Duration::from_secs(seconds)).unwrap()
    }

    /// Its new parent may never reap it, so a zombie counts as gone.
    fn assert_gone(pid: &str) {
        let stat = format!("/proc/{}/stat", pid.trim().parse::<u32>().unwrap());
        let limit = Instant::now() + Duration::from_secs(20);
        while fs::read_to_string(&stat).is_ok_and(|it| !it.contains(") Z ")) {
            assert!(Instant::now() < limit, "{pid} still runs");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    #[test]
    fn the_streams_come_apart_with_the_status_and_there_is_no_input() {
        let output = shell("cat; echo result; printf log >&2; exit 3", 60);
        assert_eq!((output.stdout.as_str(), output.stderr.as_str()), ("result\n", "log"));
        assert_eq!(output.status.and_then(|it| it.code()), Some(3));
        assert_eq!(output.both_streams(), "log\nresult\n");
    }

    #[test]
    fn a_program_that_hangs_is_killed_with_its_children_and_its_output_kept() {
        let output = shell("sleep 600 & echo $!; wait", 2);
        assert_eq!(output.status, None);
        assert_gone(&output.stdout);
    }

    #[test]
    fn a_child_left_in_the_background_is_killed_and_costs_no_status() {
        for script in ["sleep 600 & echo $!", "sleep 600 >/dev/null 2>&1 & echo $!"] {
            let output = shell(script, 60);
            assert!(output.status.is_some_and(|it| it.success()), "{script}");
            assert_gone(&output.stdout);
        }
    }

    #[test]
    fn a_flood_on_both_streams_is_cut_and_does_not_block() {
        let output = shell("head -c 9000000 /dev/zero >&2; head -c 9000000 /dev/zero", 60);
        assert!(output.status.is_some_and(|it| it.success()));
        assert!([output.stdout, output.stderr].iter().all(|it| it.len() >> 20 == 4));
    }

    #[test]
    fn only_an_executable_file_is_a_program() {
        let file = tempfile::NamedTempFile::new().unwrap();
        assert_eq!(locate(file.path()), None);
        fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
        assert_eq!(locate(file.path()).as_deref(), Some(file.path()));
    }
}
