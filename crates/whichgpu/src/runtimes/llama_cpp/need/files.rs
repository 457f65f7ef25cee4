//! Whether a command's files are why its model could not be sized.

use std::{ffi::OsStr, path::Path};

use super::{extras, fit_params::NO_GPUS};
use crate::runtimes::{
    asking::Asking,
    invocation::Invocation,
    llama_cpp::{
        build::Binary,
        options::*,
        programs::{helper_command, tool_of},
    },
    need::CANNOT_LOAD,
};

/// The files of the models that the command does not download.
fn models(invocation: &Invocation) -> Vec<&OsStr> {
    let main = match tool_of(&invocation.command) {
        _ if invocation.has(MODEL_URL) || invocation.has(REPOSITORY) => Vec::new(),
        Some("bench") => tests_of(invocation, MODEL).into_iter().map(OsStr::new).collect(),
        _ => Vec::from_iter(invocation.value(MODEL)),
    };
    // A draft that cannot be sized cannot be loaded by itself either.
    let is_plain =
        !invocation.has(DRAFT_REPOSITORY) && extras::draft_allowance(invocation).is_none();
    main.into_iter().chain(invocation.value(DRAFT_MODEL).filter(|_| is_plain)).collect()
}

/// Whether sizing failed, with this log, because the command has yet to download a model. Each
/// build words that in its own way, but none has opened a model by then.
pub fn awaits_download(invocation: &Invocation, log: &str) -> bool {
    let other_causes = ["gguf_init", "llama_model_load", "while handling argument"];
    [REPOSITORY, MODEL_URL, DRAFT_REPOSITORY].iter().any(|&it| invocation.has(it))
        && invocation.is_on(OFFLINE) != Some(true)
        && (log.contains("failed to open GGUF file")
            || !other_causes.iter().any(|it| log.contains(it)))
}

/// `llama-fit-params` aborts on a bad model, mostly before its log has said why. `llama-tokenize`
/// checks the file in the same way, and reads no more than its vocabulary.
pub fn fault(asking: &Asking, binary: &Binary) -> Option<String> {
    let fault_of = |model: &OsStr| {
        let file = Path::new(model);
        if matches!(file.try_exists(), Ok(false)) {
            return Some(format!("{CANNOT_LOAD} ({} does not exist)", file.display()));
        }
        let mut tokenize = helper_command(&binary.install.tool("llama-tokenize")?);
        tokenize.envs(NO_GPUS).args(["-p", "a", "-m"]).arg(model);
        let log = asking.run(tokenize).ok()?.stderr;
        let is_reason = |it: &&str| it.contains("gguf_init") || it.contains("error loading model");
        let reason = String::from_iter(log.lines().find(is_reason)?.chars().take(200));
        Some(format!("{CANNOT_LOAD} {} ({reason})", file.display()))
    };
    models(asking.invocation).into_iter().find_map(fault_of)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtimes::{command_line::CommandLine, invocation::Environment};

    #[test]
    fn a_download_is_due_only_if_no_model_was_opened() {
        let command = CommandLine::new("llama-server", ["-mu", "URL"]);
        let invocation = Invocation::read(&SYNTAX, command, Environment::new());
        let logs = [
            "error: --model or -hf is required",
            "gguf_init_from_file: failed to open GGUF file 'a.gguf' (No such file or directory)",
            "gguf_init_from_file_ptr: invalid magic characters",
            "llama_model_loader: loaded meta data",
        ];
        assert_eq!(logs.map(|it| awaits_download(&invocation, it)), [true, true, false, false]);
    }
}
