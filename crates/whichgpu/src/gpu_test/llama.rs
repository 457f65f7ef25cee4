//! Runs a fixed input through the user's llama.cpp, and reads how far two devices disagree.

use std::{
    io,
    path::{Path, PathBuf},
    process::{Command, ExitStatus},
    time::{Duration, Instant},
};

use serde::Deserialize;

use super::{logits_file::LogitsFile, model_file};
use crate::{
    Api, Error, Pick,
    probe::program::{self, Output},
    runtimes::{
        command_line::CommandLine,
        install::Install,
        llama_cpp::{
            listing,
            programs::{helper_command, withhold_users_options},
        },
        log::parse,
    },
};

const TEXT: &str = "The river rose in the night, and by morning the lower field was a lake. We \
                    counted the sheep twice.";

/// `llama-results` aborts, as it saves, unless the number of tokens is a multiple of 4. Tokenizers
/// keep a digit apart from a full stop, so each of these has one token more than the last.
const ENDINGS: [&str; 5] = ["", "1", "1.", "1.1", "1.1."];
const BAD_LENGTH: &str = "GGML_ASSERT(obj_new)";

/// The program that compares two devices' logits.
#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Results,
    Perplexity,
}

impl Tool {
    fn name(self) -> &'static str {
        match self {
            Self::Results => "llama-results",
            Self::Perplexity => "llama-perplexity",
        }
    }

    pub fn measure(self) -> &'static str {
        match self {
            Self::Results => "normalised mean squared error",
            Self::Perplexity => "KL divergence",
        }
    }

    /// The largest error of a healthy GPU, with room to spare. `docs/internals/performance.md` has the measurements.
    pub fn limit(self) -> f64 {
        match self {
            Self::Results => 0.05,
            Self::Perplexity => 0.15,
        }
    }

    fn outcome(self, output: &Output) -> Result<f64, Stop> {
        let (text, status) = (output.both_streams(), output.status.ok_or(Stop::OutOfTime)?);
        // A failure to pin host memory is only a warning, and explains no later failure.
        let lines = || text.lines().filter(|it| !it.contains("pinned"));
        let says = |signs: &[&str]| lines().any(|it| signs.iter().any(|sign| it.contains(sign)));
        Err(match self.error_in(&text) {
            Some(error) => return Ok(error),
            None if says(&["non-finite logits"]) => return Ok(f64::NAN),
            None if says(&["DeviceLost", "DEVICE_LOST"]) => Stop::DeviceLost,
            None if says(&["OutOfDeviceMemory", "out of memory", "failed to allocate"]) => {
                Stop::OutOfMemory
            }
            None if status.success() || output.stdout.contains("FAIL") => Stop::Silent,
            None if was_killed(status) => Stop::Killed,
            None => Stop::Failed(status.to_string()),
        })
    }

    /// The tools' own verdicts are not used: they fail healthy GPUs, and can pass a NaN.
    fn error_in(self, output: &str) -> Option<f64> {
        let figure = match self {
            Self::Results => output.rsplit_once("NMSE=")?.1.split_whitespace().next(),
            // A row of its table: the chunk, then perplexity, its ratio and divergence, each ± another.
            Self::Perplexity => {
                let rows = output.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
                { rows }
                    .rfind(|row| row.len() > 8 && row[0].parse::<u32>().is_ok())
                    .map(|row| row[7])
            }
        }?;
        // Microsoft's C library prints such as `-nan(ind)`.
        if figure.contains("nan") { Some(f64::NAN) } else { figure.parse().ok() }
    }
}

/// These signals come from outside the program, so they say nothing of the GPU.
#[cfg(unix)]
fn was_killed(status: ExitStatus) -> bool {
    use std::os::unix::process::ExitStatusExt;
    matches!(status.signal(), Some(libc::SIGKILL | libc::SIGTERM))
}

#[cfg(not(unix))]
fn was_killed(_: ExitStatus) -> bool {
    false
}

/// Where a run goes: the settings, the device's name under them, and any switches.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub pick: &'a Pick,
    pub device: &'a str,
    pub switches: &'a [&'a str],
}

/// Why a run gave no figure.
pub enum Stop {
    OutOfTime,
    OutOfMemory,
    DeviceLost,
    Killed,
    /// It ended badly; the text is its exit status.
    Failed(String),
    /// It could not be started, or ended well without a figure.
    Silent,
}

pub struct Llama {
    pub tool: Tool,
    path: PathBuf,
    bench: Option<PathBuf>,
    model: PathBuf,
    pub model_bytes: u64,
    timeout: Duration,
    /// The CPU's logits.
    reference: LogitsFile,
    /// The input that those are of, once there are some.
    prompt: Option<String>,
}

fn refusal(path: &Path, why: impl std::fmt::Display) -> Error {
    Error::argument(format!("{}: {why}", path.display()))
}

impl Llama {
    pub fn new(runtime: &Path, model: &Path, timeout: Duration) -> Result<Self, Error> {
        let install = Install::named(runtime)?;
        let beside = |name| install.tool(name);
        let mut tools = [Tool::Results, Tool::Perplexity].into_iter();
        let (tool, path) =
            tools.find_map(|it| Some((it, beside(it.name())?))).ok_or_else(|| {
                refusal(runtime, "its folder has neither llama-results nor llama-perplexity")
            })?;
        let model_bytes = model_file::size(model).map_err(|error| refusal(model, error))?;
        let reference = LogitsFile::new().map_err(|error| refusal(&std::env::temp_dir(), error))?;
        let (bench, model) = (beside("llama-bench"), model.to_owned());
        Ok(Self { tool, path, bench, model, model_bytes, timeout, reference, prompt: None })
    }

    /// The name of the device that the build has for this route under these settings. Without one,
    /// llama.cpp would use the CPU, and agree with it.
    pub fn device(&self, pick: &Pick, api: Api) -> Result<String, String> {
        let mut command = listing::command(&CommandLine::of(&self.path));
        pick.apply(&mut command).map_err(|error| error.to_string())?;
        command.env_remove("LLAMA_ARG_DEVICE");
        let output = self.run(command).map_err(|_| "llama.cpp could not be started")?;
        let status = output.status.ok_or("llama.cpp did not list its devices in time")?;
        let listed = parse::parse(&output.both_streams()).map(|it| it.devices).unwrap_or_default();
        let mut devices = listed.into_iter().filter(|it| it.api == Some(api));
        let only = devices.next().filter(|_| devices.next().is_none());
        only.and_then(|it| it.runtime_name).ok_or_else(|| match status.success() {
            true => format!("this llama.cpp lists no {} device for it", api.title()),
            false => format!("llama.cpp failed as it listed its devices ({status})"),
        })
    }

    /// Saves the CPU's logits, unless that has been done. False if it did not finish in time.
    pub fn save_reference(&mut self) -> Result<bool, Error> {
        if self.prompt.is_some() {
            return Ok(true);
        }
        let mut complaint = String::new();
        for ending in ENDINGS {
            let prompt = match self.tool {
                Tool::Results => format!("{TEXT}{ending}"),
                Tool::Perplexity => [TEXT; 8].join(" "),
            };
            let mut command = self.comparison(&prompt, None);
            command.args(["-dev", "none"]);
            let output = self.run(command).map_err(|error| refusal(&self.path, error))?;
            let Some(status) = output.status else { return Ok(false) };
            if status.success() && self.reference.is_written() {
                self.prompt = Some(prompt);
                return Ok(true);
            }
            let last_line = output.stderr.lines().rfind(|it| !it.trim().is_empty());
            complaint = format!("{:.200} ({status})", last_line.unwrap_or("it printed nothing"));
            if !output.stderr.contains(BAD_LENGTH) {
                break;
            }
        }
        Err(refusal(
            &self.model,
            format!("{} cannot run it on the CPU: {complaint}", self.tool.name()),
        ))
    }

    /// The error against the CPU, when `batch` tokens are computed at once.
    pub fn error(&self, placement: Destination, batch: u32) -> Result<f64, Stop> {
        // llama.cpp does not wait for its logging thread, so its last lines can be lost.
        for _ in 0..3 {
            let prompt = self.prompt.as_deref().unwrap_or(TEXT);
            let mut command = self.comparison(prompt, Some(placement));
            command.args(["-ub", &batch.to_string()]).arg(match self.tool {
                Tool::Results => "--check",
                Tool::Perplexity => "--kl-divergence",
            });
            match self.tool.outcome(&self.run(command).map_err(|_| Stop::Silent)?) {
                Err(Stop::Silent) => {}
                outcome => return outcome,
            }
        }
        Err(Stop::Silent)
    }

    /// Tokens a second for a prompt and for generation, where there is a `llama-bench`.
    pub fn speeds(&self, placement: Destination) -> Option<[Option<f64>; 2]> {
        #[derive(Deserialize)]
        struct Row {
            n_gen: u32,
            avg_ts: f64,
        }
        let mut command = self.command(self.bench.as_ref()?, Some(placement));
        command.args(["-p", "128", "-n", "32", "-r", "2", "-o", "json"]);
        let rows: Vec<Row> = serde_json::from_str(&self.run(command).ok()?.stdout).ok()?;
        let speed = |writes| rows.iter().find(|it| (it.n_gen > 0) == writes).map(|it| it.avg_ts);
        Some([false, true].map(speed))
    }

    fn comparison(&self, prompt: &str, placement: Option<Destination>) -> Command {
        let mut command = self.command(&self.path, placement);
        command.args(["-p", prompt]).args(match self.tool {
            Tool::Results => &["-c", "512", "-o"][..],
            Tool::Perplexity => &["-c", "64", "-b", "64", "--chunks", "2", "--kl-divergence-base"],
        });
        command.arg(self.reference.path());
        command
    }

    fn command(&self, program: &Path, placement: Option<Destination>) -> Command {
        let mut command = helper_command(program);
        command.arg("-m").arg(&self.model);
        if let Some(Destination { pick, device, .. }) = placement {
            // A pick that failed has no placement.
            let _ = pick.apply(&mut command);
            command.args(["-dev", device, "-ngl", "999"]);
        }
        withhold_users_options(&mut command);
        command.env_remove("LLAMA_ARG_DEVICE");
        // Fitting would move layers to the CPU.
        command.env("LLAMA_ARG_FIT", "off");
        command
            .envs(placement.iter().flat_map(|it| it.switches).filter_map(|it| it.split_once('=')));
        command
    }

    fn run(&self, mut command: Command) -> io::Result<Output> {
        tracing::debug!("running {command:?}");
        command.stdin(self.reference.standard_input()?);
        let output = program::run_with_own_input(command, Instant::now() + self.timeout)?;
        tracing::debug!("it printed: {:?}", output.both_streams());
        Ok(output)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_error_is_read_whatever_the_verdict() {
        let results = |text| Tool::Results.error_in(text);
        assert_eq!(results("0.01 I main: NMSE=1.530e-04\nFAIL\n"), Some(1.53e-4));
        assert_eq!(results("main: worst-token NMSE=inf\n"), Some(f64::INFINITY));
        assert!(results("main: NMSE=-nan(ind)\nOK\n").is_some_and(f64::is_nan));
        assert_eq!(results("main: loading results\nOK\n"), None);

        let table = "chunk   PPL   ln(PPL(Q)/PPL(base))   KL Divergence   Δp RMS   Same top p\n\
            1  466.7 ± 131.9  0.1 ± 0.2  0.25000 ± 0.3  0.001 ± 0.000 %  100.000 ± 0.000 %\n\
            2  387.1 ±  81.6  0.1 ± 0.2  0.50000 ± 0.3  0.001 ± 0.000 %  100.000 ± 0.000 %\n\n";
        assert_eq!(Tool::Perplexity.error_in(table), Some(0.5));
    }
}
