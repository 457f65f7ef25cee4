//! `whichgpu run`.

mod events;
#[cfg(windows)]
mod job;
#[cfg(unix)]
mod restart;

use std::{
    ffi::OsString,
    io,
    path::PathBuf,
    process::{Command, ExitCode},
};

use clap::Args;
use whichgpu::{ErrorCode, ErrorReport, Lease};

use self::events::{EventArguments, Events};
use crate::{
    failure::{Ending, Failure},
    global::Global,
    output,
    selection::{LeaseArguments, SelectionArguments},
    status::{CANNOT_RUN, NOT_FOUND, OWN_FAILURE, TIMED_OUT},
    text,
};

#[derive(Args)]
pub struct RunArguments {
    #[command(flatten)]
    selection: SelectionArguments,
    #[command(flatten)]
    leasing: LeaseArguments,
    #[command(flatten)]
    events: EventArguments,
    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn run(
    global: &Global,
    RunArguments { selection, leasing, events, command: words }: RunArguments,
) -> Ending {
    // Before the events' pipes are opened, as they would not outlive a restart.
    #[cfg(unix)]
    restart::under_variables_of(&words)?;
    let events = Events::open(events)?;
    if global.from.is_some() {
        return Err(Failure::Usage(
            "run starts a command on this machine, so it cannot use --from; pick can".into(),
        ));
    }
    let (program, arguments) =
        words.split_first().ok_or(Failure::Usage("there is no command to run".into()))?;
    if is_duration(program) {
        return Err(Failure::Usage(format!(
            "{0} is taken for the command: write --wait={0}",
            program.display()
        )));
    }
    let selection = leasing.added_to(selection).command(program, arguments);
    // Only a listener is given the chosen GPUs' figures.
    let options = global.options().lean_picks(!events.has_listener());
    let lease = options.lease_explaining(&selection, |refused| {
        let why = refused.failure.as_deref().unwrap_or_default();
        output::complain(&format!("waiting, as {why}"));
        events.waiting(refused);
    })?;
    let pick = lease.pick();
    if pick.failure.is_some() {
        pick.explain_failure().iter().for_each(|line| output::complain(line));
        if global.json {
            output::print_failure(pick);
        }
        return Ok(ExitCode::from(if lease.timed_out() { TIMED_OUT } else { OWN_FAILURE }));
    }
    let command = lease.command(found(program), arguments)?;
    output::complain(&text::launch_line(pick));
    pick.warnings.iter().for_each(|warning| output::complain(&format!("warning: {warning}")));
    events.granted(pick);

    let error = hand_over(command, lease);
    let (code, status) = match error.kind() {
        io::ErrorKind::NotFound => (ErrorCode::CommandNotFound, NOT_FOUND),
        _ => (ErrorCode::CannotRun, CANNOT_RUN),
    };
    let message = format!("cannot run {}: {error}", program.display());
    output::complain(&message);
    if global.json {
        output::print_failure(&ErrorReport::new(code, message));
    }
    Ok(ExitCode::from(status))
}

/// `--wait 10m` would otherwise wait for ever, and then look for a program called `10m`.
fn is_duration(program: &OsString) -> bool {
    let has_wait = std::env::args_os().take_while(|it| it != "--").any(|it| it == "--wait");
    has_wait
        && program
            .to_str()
            .is_some_and(|it| humantime::parse_duration(it).is_ok() || it.parse::<f64>().is_ok())
}

/// Returns only if the command cannot be started.
#[cfg(unix)]
fn hand_over(mut command: Command, _inherited: Lease) -> io::Error {
    std::os::unix::process::CommandExt::exec(&mut command)
}

/// Returns only if the command cannot be started.
#[cfg(windows)]
fn hand_over(mut command: Command, lease: Lease) -> io::Error {
    // The console sends Ctrl-C to the command too, so we need only outlive it. Unlike ignoring the
    // event, a handler is not inherited.
    extern "system" fn survive(_: u32) -> windows::core::BOOL {
        true.into()
    }
    // SAFETY: the handler is a plain function. Without a console there is no Ctrl-C to handle.
    let _ = unsafe { windows::Win32::System::Console::SetConsoleCtrlHandler(Some(survive), true) };
    // Without a job the command still runs. It would only outlive us if we were killed.
    let job = job::Job::around_this_process()
        .inspect_err(|error| tracing::debug!("no job object: {error}"));
    let status = command.status();
    drop(lease);
    // What the command left running on purpose, such as a daemon, stays.
    job.into_iter().for_each(job::Job::release);
    match status {
        Ok(status) => std::process::exit(status.code().unwrap_or(OWN_FAILURE.into())),
        Err(error) => error,
    }
}

/// The system looks a bare name up in `PATH`.
#[cfg(unix)]
fn found(program: &OsString) -> PathBuf {
    program.into()
}

/// Windows would try our own folder and System32 before `PATH`, and find only an `.exe`. So the name
/// is looked up as a shell does, by `PATH` and `PATHEXT`.
#[cfg(windows)]
fn found(program: &OsString) -> PathBuf {
    let on_path = which::which(program).ok();
    let is_bare = std::path::Path::new(program).file_name() == Some(program.as_os_str());
    let here = PathBuf::from(".").join(program);
    let real = |path: Option<PathBuf>| path?.canonicalize().ok();
    // cmd would start the one in the current folder. PowerShell, for safety, would not.
    let local = real(which::which(&here).ok()).filter(|_| is_bare);
    if local.is_some() && local != real(on_path.clone()) {
        output::complain(&format!(
            "warning: the current folder is not searched. To run the {} that is in it, write {}",
            program.display(),
            here.display()
        ));
    }
    on_path.unwrap_or_else(|| program.into())
}
