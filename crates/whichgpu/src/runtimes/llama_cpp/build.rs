//! Asks a llama.cpp program which devices it can drive.

use super::{
    listing,
    programs::{self, UNIFIED, tool_of},
};
use crate::{
    Runtime,
    facts::backend::Backend,
    runtimes::{
        asking::{Asking, failure_of, file_name},
        build::{Build, missing_library_in},
        command_line::CommandLine,
        install::Install,
        launcher::{Launcher, in_shell_line},
        need::NO_PROGRAM,
    },
};

/// One of llama.cpp's programs that is safe to ask.
pub struct Binary {
    pub install: Install,
    /// With the subcommand that it needs.
    pub command: CommandLine,
}

impl Binary {
    /// `users` is the command that will be started, whose subcommand is kept.
    pub fn new(install: Install, users: &CommandLine) -> Self {
        let mut command = CommandLine::of(&install.program);
        if command.name() == UNIFIED {
            let own =
                users.subcommand().filter(|_| users.name() == UNIFIED && tool_of(users).is_some());
            command.arguments.push(own.unwrap_or("serve").into());
        }
        Self { install, command }
    }
}

/// The binary to ask. It fails if there is none that is safe.
pub fn binary(asking: &Asking) -> Result<Binary, String> {
    let launcher = Launcher::of(Some(Runtime::LlamaCpp), asking.command);
    let command = match launcher.is_transparent(asking.command) {
        true => &asking.invocation.command,
        false => asking.command,
    };
    let name = command.name();
    let is_script = |it: &Install| programs::is_wrapper_script(&it.program);
    let own = Install::of_program(&command.program);
    let install = match asking.named_binary {
        Some(named) if own.as_ref().is_some_and(|it| it.program == named.program) && is_script(named) => {
            return Err(format!("--runtime names the script {name}, and not the binary behind it"));
        }
        Some(named) => named.clone(),
        None if !in_shell_line(command).is_empty() => {
            return Err(
                "a shell's line starts llama.cpp, so put `whichgpu run` inside that line".to_owned(),
            );
        }
        None if own.is_none() && tool_of(command).is_some() => {
            return Err(format!("{NO_PROGRAM} {} that can be run", command.program.display()));
        }
        None => own.filter(|it| tool_of(command).is_some() && !is_script(it)).ok_or_else(|| {
            format!("{name} is not one of llama.cpp's own binaries (--runtime PATH names the one behind it)")
        })?,
    };
    Ok(Binary::new(install, &asking.invocation.command))
}

pub fn ask(asking: &Asking) -> Result<Build, String> {
    let binary = binary(asking)?;
    let output = listing::run(&binary.command, |command| asking.run(command))?;
    let mut build = Build { name: file_name(&binary.install.program), ..Build::default() };
    if let Some(failure) = failure_of(&binary.install.program, &output) {
        let linker_said =
            output.stderr.lines().find(|it| it.contains("error while loading shared libraries"));
        build.missing_library =
            Some(linker_said.and_then(missing_library_in).ok_or(failure)?.to_owned());
        return Ok(build);
    }
    let listed = crate::runtimes::log::parse::parse(&output.both_streams())
        .map_err(|error| error.to_string())?;
    if !listed.says_anything() {
        return Err(format!("{} printed no list of devices", build.name));
    }
    build.devices = listed.devices.into_iter().filter(|it| !it.is_cpu).collect();
    let lists = |backend: &Backend| build.devices.iter().any(|it| it.api == Some(backend.api()));
    build.backends = Backend::ALL.into_iter().filter(lists).collect();
    if let Some(other) = listing::first_gpu(&output).filter(|_| build.backends.is_empty()) {
        return Err(format!("its device {other} is on a backend that whichgpu does not know"));
    }
    let idle = listed
        .backends
        .iter()
        .filter_map(|&api| Backend::of(api))
        .filter(|it| !build.backends.contains(it));
    build.idle_backends = idle.map(|it| (it, listed.failures.get(&it.api()).cloned())).collect();
    find_unloaded_backends(asking, &binary, &mut build);
    Ok(build)
}

/// ggml skips a backend's file in silence when it does not load, unless a variable names that file.
fn find_unloaded_backends(asking: &Asking, binary: &Binary, build: &mut Build) {
    for (backend, file) in binary.install.backend_files() {
        let is_explained =
            build.idle_backends.iter().any(|(it, error)| *it == backend && error.is_some());
        if build.backends.contains(&backend) || is_explained {
            continue;
        }
        if !build.backends.is_empty() {
            // The build works through another backend, so the cause is not worth a second run.
            build.idle_backends.push((backend, None));
            continue;
        }
        let mut command = listing::command_with_whole_log(&binary.command);
        command.env("GGML_BACKEND_PATH", &file);
        let stderr = asking.run(command).map(|it| it.stderr).unwrap_or_default();
        let error =
            stderr.lines().find_map(|line| Some(line.split_once("failed to load ")?.1.to_owned()));
        build.idle_backends.retain(|(it, _)| *it != backend);
        build.idle_backends.push((backend, error));
    }
}
