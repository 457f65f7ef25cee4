//! What stands between whichgpu and the runtime: nothing, a wrapper, or a container.

use std::{ffi::OsString, path::Path};

use super::{Profile, command_line::CommandLine, install::Install, invocation::Environment};
use crate::Runtime;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Launcher {
    Direct,
    /// A program such as `env` or `srun`. The runtime's own program is the argument at this place.
    Wrapper(usize),
    /// docker or podman. Variables do not reach the runtime, and it is no descendant of the command.
    Container(Runtime),
}

/// Programs that start the rest of their command line here, and pass variables on to it.
const WRAPPERS: &[&str] = &[
    "chrt", "env", "ionice", "nice", "nohup", "numactl", "setsid", "stdbuf", "taskset", "time",
    "timeout",
];

/// The commands that a well-known wrapper may be starting.
pub fn wrapped(command: &CommandLine) -> impl Iterator<Item = CommandLine> {
    let count = if WRAPPERS.contains(&&*command.name()) { command.arguments.len() } else { 0 };
    (0..count).map(|at| command.starting_at(at))
}

/// The commands in a shell's `-c` line, read roughly: only their programs can be relied on.
pub fn in_shell_line(command: &CommandLine) -> Vec<CommandLine> {
    const BEFORE_A_PROGRAM: [&str; 8] = ["exec", "if", "then", "else", "while", "until", "do", "{"];
    if !["sh", "bash", "dash", "zsh"].contains(&&*command.name()) {
        return Vec::new();
    }
    let is_option_c = |it: &str| it.starts_with('-') && !it.starts_with("--") && it.contains('c');
    let arguments = command.arguments.iter().filter_map(|it| it.to_str());
    let line = arguments.skip_while(|it| !is_option_c(it)).find(|it| !it.starts_with('-'));
    let read = |text: &str| {
        let words = text.split_whitespace().map(|it| it.trim_matches(['"', '\'']));
        let mut words = words.skip_while(|it| BEFORE_A_PROGRAM.contains(it) || it.contains('='));
        Some(CommandLine::new(words.next()?, words))
    };
    line.unwrap_or_default().split([';', '&', '|', '(', ')', '\n']).filter_map(read).collect()
}

/// These words with each wrapper's path in full, if they are only well-known wrappers and their options.
pub fn located_wrappers(words: &[OsString]) -> Option<Vec<OsString>> {
    let located = |(at, word): (usize, &OsString)| match Install::of_program(Path::new(word)) {
        Some(it) if WRAPPERS.contains(&&*CommandLine::of(word).name()) => Some(it.program.into()),
        None if at > 0 => Some(word.clone()),
        _ => None,
    };
    words.iter().enumerate().map(located).collect()
}

impl Launcher {
    /// `runtime` is the one that the settings are for.
    pub fn of(runtime: Option<Runtime>, command: &CommandLine) -> Self {
        let is_known = |command: &CommandLine| {
            runtime.is_some() && Profile::of_command(command).runtime == runtime
        };
        let is_engine = |it: &Runtime| matches!(it, Runtime::Docker | Runtime::Podman);
        let as_root = (matches!(&*command.name(), "sudo" | "doas")
            && !command.arguments.is_empty())
        .then(|| command.starting_at(0));
        let mut commands = [command.clone()].into_iter().chain(as_root).chain(wrapped(command));
        let own_engine = commands.find_map(|it| it.name().parse().ok().filter(is_engine));
        match runtime.filter(is_engine).or(own_engine) {
            Some(engine) => Self::Container(engine),
            None if is_known(command) => Self::Direct,
            None => (0..command.arguments.len())
                .find(|&at| is_known(&command.starting_at(at)))
                .map_or(Self::Direct, Self::Wrapper),
        }
    }

    pub fn is_container(self) -> bool {
        matches!(self, Self::Container(_))
    }

    /// Whether the runtime's program finds the same libraries and GPUs as it would with no wrapper.
    pub fn is_transparent(self, command: &CommandLine) -> bool {
        let Self::Wrapper(at) = self else { return self == Self::Direct };
        let mut wrapper = command.name();
        let is_harmless = |word: &OsString| {
            let (name, word) = (CommandLine::of(word).name(), word.to_string_lossy());
            if WRAPPERS.contains(&&*name) {
                wrapper = name;
                return true;
            }
            match &*wrapper {
                "env" => word.starts_with("LLAMA_ARG_"),
                // Another program might start it elsewhere.
                _ => Install::of_program(Path::new(&*word)).is_none(),
            }
        };
        WRAPPERS.contains(&&*command.name()) && command.arguments[..at].iter().all(is_harmless)
    }

    /// The wrapper's `NAME=VALUE` words.
    pub fn assignments(self, command: &CommandLine) -> impl Iterator<Item = (&str, &str)> {
        let count = if let Self::Wrapper(at) = self { at } else { 0 };
        let pairs = command.arguments[..count].iter().filter_map(|it| it.to_str()?.split_once('='));
        pairs.filter(|(name, _)| !name.starts_with('-'))
    }

    /// The runtime's own command, so that `srun -c 8` is not read as a context size. A wrapper's
    /// `NAME=VALUE` words go into `environment`, as under `env`.
    pub fn unwrap(self, command: &CommandLine, environment: &mut Environment) -> CommandLine {
        let Self::Wrapper(at) = self else { return command.clone() };
        for pair in command.arguments[..at].windows(2).filter(|_| command.name() == "env") {
            if pair[0] == "-u" || pair[0] == "--unset" {
                environment.remove(&*pair[1].to_string_lossy());
            }
        }
        environment
            .extend(self.assignments(command).map(|(name, it)| (name.to_owned(), it.into())));
        command.starting_at(at)
    }
}

/// Where among a container engine's arguments the GPUs go, or why they have no place there.
pub fn place_of_devices(command: &CommandLine) -> Result<usize, String> {
    let at = command.arguments.iter().position(|it| it == "run" || it == "create");
    let is_compose =
        |at: &usize| command.arguments[..*at].iter().any(|it| it == "compose" || it == "exec");
    at.filter(|at| !is_compose(at))
        .map(|at| at + 1)
        .ok_or_else(|| "the GPUs can be added only to a `run` or `create` command".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn llama_cpp_is_found_where_a_shell_would_start_it() {
        let is_found = |options: &str, line: &str| {
            let command = CommandLine::new("bash", options.split(' ').chain([line]));
            Profile::behind_wrappers(&command).runtime == Some(Runtime::LlamaCpp)
        };
        for options in ["-lc", "-ce", "--login -c", "-o pipefail -c --"] {
            assert!(is_found(options, "llama-server -m a"), "{options}");
        }
        for line in ["while true; do llama-server; done", "cd a && (A=1 exec nice ./llama-server)"]
        {
            assert!(is_found("-c", line), "{line}");
        }
        assert!(!is_found("-c", "pkill llama-server; python train.py"));
        assert!(!is_found("--norc", "llama-server"));
    }
}
