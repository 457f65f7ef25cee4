//! llama.cpp's own programs, and which files are safe to start with `--list-devices`.

use std::{fs::File, io::Read, path::Path, process::Command};

use crate::runtimes::command_line::CommandLine;

/// Each `llama-<tool>` that takes `--list-devices`.
const TOOLS: [&str; 30] = [
    "server",
    "cli",
    "completion",
    "bench",
    "batched-bench",
    "fit-params",
    "perplexity",
    "imatrix",
    "mtmd-cli",
    "tts",
    "results",
    "cvector-generator",
    "export-lora",
    "batched",
    "debug",
    "diffusion-cli",
    "embedding",
    "eval-callback",
    "finetune",
    "idle",
    "lookahead",
    "lookup",
    "lookup-create",
    "lookup-stats",
    "parallel",
    "passkey",
    "retrieval",
    "save-load-state",
    "speculative",
    "speculative-simple",
];

/// The one binary that holds several tools, each as a subcommand.
pub const UNIFIED: &str = "llama";

/// Which of llama.cpp's tools a command runs, such as `server`.
pub fn tool_of(command: &CommandLine) -> Option<&'static str> {
    let name = command.name();
    let tool = match name.strip_prefix("llama-") {
        Some(tool) => tool,
        // Its other subcommands are never repeated: `llama update` runs an installer.
        None => match command.subcommand().filter(|_| name == UNIFIED)? {
            "serve" => "server",
            "client" => "cli",
            "complete" => "completion",
            tool @ ("server" | "cli" | "completion" | "bench" | "batched-bench" | "fit-params"
            | "perplexity") => tool,
            _ => return None,
        },
    };
    TOOLS.into_iter().find(|&it| it == tool)
}

/// Whether the file is a script that may do its whole job whatever its arguments are. Only a script
/// that compares an argument with `--list-devices` is taken to answer it.
pub fn is_wrapper_script(path: &Path) -> bool {
    const MAX_SCRIPT_BYTES: u64 = 64 << 10;
    let mut start = Vec::new();
    // A program that cannot be read cannot be a script, as its interpreter must read it.
    let _ = File::open(path).and_then(|file| file.take(MAX_SCRIPT_BYTES).read_to_end(&mut start));
    let is_binary = start.contains(&0) && !start.starts_with(b"#!");
    !start.is_empty()
        && !is_binary
        && !String::from_utf8_lossy(&start).lines().any(tests_for_listing)
}

/// Whether a line has the option after `=`, or as a `case` pattern. One that only runs it does not.
fn tests_for_listing(line: &str) -> bool {
    let code = line.split(" #").next().filter(|it| !it.trim_start().starts_with('#'));
    code.and_then(|it| it.split_once("--list-devices")).is_some_and(|(before, after)| {
        let is_decoration = |c: char| " \t\"'*".contains(c);
        let before = before.trim_end_matches(is_decoration);
        let starts_a_pattern =
            before.is_empty() || before.ends_with(" in") || before.ends_with(";;");
        before.ends_with(" =")
            || before.ends_with(" ==")
            || starts_a_pattern && after.trim_start_matches(is_decoration).starts_with([')', '|'])
    })
}

/// A command that starts one of llama.cpp's programs for whichgpu's own purposes.
pub fn helper_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    // It would empty the file, which may be the log of a running server.
    command.env_remove("LLAMA_ARG_LOG_FILE").env_remove("LLAMA_LOG_FILE");
    // Otherwise ggml starts a debugger when it aborts.
    command.env("GGML_NO_BACKTRACE", "1");
    command
}

/// Keeps the user's options for a server from a helper, as they could name another model or device.
pub fn withhold_users_options(command: &mut Command) {
    let names = crate::runtimes::invocation::own_environment().into_keys();
    for name in names.filter(|it| it.starts_with("LLAMA_ARG_")) {
        command.env_remove(name);
    }
}
