//! How a runtime's own programs are asked a question: they print, and exit.

use std::{
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use crate::{
    facts::Variables,
    machine::{
        ggml::vulkan_list,
        survey::listing::{CUDA_VARIABLE, HIP_VARIABLE, ORDINAL_VARIABLE, ROCR_VARIABLE},
    },
    probe::program::{self, Output},
    runtimes::{command_line::CommandLine, install::Install, invocation::Invocation, need::Brief},
};

#[derive(Clone, Copy)]
pub struct Asking<'a> {
    /// The command that will be started. Empty if none was given.
    pub command: &'a CommandLine,
    pub invocation: &'a Invocation,
    /// The runtime's own binary, if the user named it.
    pub named_binary: Option<&'a Install>,
    pub ignores_masks: bool,
    /// Where a model may be sized and planned.
    pub brief: &'a Brief,
    /// The variables that get past a broken Vulkan driver, once discovery has found them.
    pub workarounds: &'a Variables,
    /// The limit for each program, unless a busy machine holds it up.
    pub timeout: Duration,
}

impl Asking<'_> {
    /// Runs a program to its end. It fails, with a clause that says why, if there was no answer.
    pub fn run(&self, mut command: Command) -> Result<Output, String> {
        let name = file_name(Path::new(command.get_program()));
        if self.ignores_masks {
            for mask in [
                CUDA_VARIABLE,
                HIP_VARIABLE,
                ROCR_VARIABLE,
                ORDINAL_VARIABLE,
                vulkan_list::VARIABLE,
            ] {
                command.env_remove(mask);
            }
        }
        command.envs(self.workarounds);
        let output = program::run_patiently(command, Instant::now() + self.timeout)
            .map_err(|error| format!("{name} cannot be started: {error}"))?;
        match output.status {
            Some(_) => Ok(output),
            None => Err(format!("{name} did not answer in time (--timeout sets the limit)")),
        }
    }
}

pub fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// What follows a program's name in the clause of [`failure_of`].
pub const HAS_FAILED: &str = " failed (";

/// How a program failed, with its first error or else its last line. `None` if it succeeded.
pub fn failure_of(program: &Path, output: &Output) -> Option<String> {
    let status = output.status.filter(|it| !it.success())?;
    let lines = || output.stderr.lines().map(str::trim).filter(|line| !line.is_empty());
    let first_error = lines()
        .find_map(|line| Some(line.split_once(" E ")?.1))
        .or(lines().find(|line| line.starts_with("error")));
    // ggml aborts with `path/file.cpp:LINE: why`.
    let abort = lines().find_map(|line| Some(line.split_once(".cpp:")?.1.split_once(": ")?.1));
    // An abort can cut a line short after its time.
    let is_chatter = |line: &&str| {
        line.contains(" D ") || line.contains(" I ") || !line.contains(char::is_alphabetic)
    };
    let said: String = first_error
        .or(abort)
        .or(lines().rfind(|line| !is_chatter(line)))
        .unwrap_or("it printed no error")
        .chars()
        .take(200)
        .collect();
    Some(format!("{}{HAS_FAILED}{status}): {said}", file_name(program)))
}
