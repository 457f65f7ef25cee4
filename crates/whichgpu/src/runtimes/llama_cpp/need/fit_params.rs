//! Runs `llama-fit-params`, which sizes a model without reading its weights.

use std::{
    ffi::OsString,
    ops::Add,
    path::{Path, PathBuf},
    process::Command,
    sync::{Condvar, Mutex, OnceLock, PoisonError},
};

use super::{files, forward::WITHHELD_VARIABLES, padding, sizer::words};
use crate::{
    probe::program,
    runtimes::{
        allocation::Layout,
        asking::{Asking, failure_of},
        command_line::CommandLine,
        invocation::Invocation,
        llama_cpp::{
            build::Binary,
            programs::{UNIFIED, helper_command},
        },
        need::NOT_DOWNLOADED,
    },
    util::size::MIB,
};

/// For a program that needs no GPU. It would start each GPU's driver first, which is slow.
pub const NO_GPUS: [(&str, &str); 3] =
    [("CUDA_VISIBLE_DEVICES", "-1"), ("HIP_VISIBLE_DEVICES", "-1"), ("GGML_DISABLE_VULKAN", "1")];

/// CUDA's driver sets up eight work queues by default, for one process at a time. Sizing uses none.
const ONE_WORK_QUEUE: (&str, &str) = ("CUDA_DEVICE_MAX_CONNECTIONS", "1");

pub struct FitParams<'a> {
    asking: &'a Asking<'a>,
    tool: CommandLine,
    pads_experts: OnceLock<bool>,
}

/// How many of the tool's processes are running, and the signal that one has ended.
static RUNNING: (Mutex<u64>, Condvar) = (Mutex::new(0), Condvar::new());

/// What a model takes on one device, or in RAM.
#[derive(Clone, Copy, Debug, Default)]
pub struct Row {
    pub model: u64,
    pub context: u64,
    pub compute: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Table {
    /// In the order of the model's devices.
    pub devices: Vec<Row>,
    pub host: Row,
    pub trained_tokens: Option<u64>,
    /// The output layer is one.
    pub layers: Option<u64>,
    /// How many experts a token uses, and how many there are.
    pub experts: Option<(u64, u64)>,
    /// The model's file, which `-hf` finds in the cache.
    pub file: Option<PathBuf>,
    /// Options that keep the vocabulary's size and skip its text, which takes most of each sizing's time.
    pub shortcut: Vec<OsString>,
}

impl Row {
    pub fn total(self) -> u64 {
        self.model + self.context + self.compute
    }
}

impl Add for Row {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            model: self.model + other.model,
            context: self.context + other.context,
            compute: self.compute + other.compute,
        }
    }
}

impl Table {
    /// Its devices together.
    pub fn on_gpus(&self) -> Row {
        self.devices.iter().copied().fold(Row::default(), Row::add)
    }
}

impl<'a> FitParams<'a> {
    /// The tool from the same build as `binary`.
    pub fn beside(
        Binary { install, command }: &Binary,
        asking: &'a Asking<'a>,
    ) -> Result<Self, String> {
        let tool = match install.tool("llama-fit-params") {
            _ if command.name() == UNIFIED => CommandLine::new(&install.program, ["fit-params"]),
            Some(program) => CommandLine::of(program),
            None => {
                return Err(format!(
                    "there is no llama-fit-params beside {}",
                    install.program.display()
                ));
            }
        };
        Ok(Self { asking, tool, pads_experts: OnceLock::new() })
    }

    fn command(&self, arguments: &[OsString], with_variables: bool) -> Command {
        let mut command = helper_command(&self.tool.program);
        command.args(&self.tool.arguments).args(arguments);
        let Invocation { variables, inherited, .. } = self.asking.invocation;
        for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("LLAMA_ARG_")) {
            match with_variables
                && !WITHHELD_VARIABLES.contains(&name.as_str())
                && !name.contains("_LOG_")
            {
                true => command.env(name, value),
                false => command.env_remove(name),
            };
        }
        for name in inherited.iter().chain(&self.asking.brief.unset) {
            command.env_remove(name);
        }
        command.envs(&self.asking.brief.environment);
        command
    }

    /// The same for a run that only sizes a model, and starts sooner for it.
    fn sizing_command(&self, arguments: &[OsString], with_variables: bool) -> Command {
        let mut command = self.command(arguments, with_variables);
        command.envs([ONE_WORK_QUEUE]);
        command
    }

    /// Waits until the GPUs have room for one more process, and runs it.
    fn output(&self, command: Command) -> Result<program::Output, String> {
        let (count, has_ended) = &RUNNING;
        let running = || count.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = |it: &mut u64| *it >= self.asking.brief.programs_at_once();
        *has_ended.wait_while(running(), is_full).unwrap_or_else(PoisonError::into_inner) += 1;
        let output = Asking { ignores_masks: false, ..*self.asking }.run(command);
        *running() -= 1;
        has_ended.notify_all();
        output
    }

    /// The same, and it must succeed.
    fn run(&self, command: Command) -> Result<program::Output, String> {
        let output = self.output(command)?;
        match failure_of(&self.tool.program, &output) {
            Some(_) if files::awaits_download(self.asking.invocation, &output.stderr) => {
                Err(NOT_DOWNLOADED.to_owned())
            }
            Some(failure) => Err(failure),
            None => Ok(output),
        }
    }

    /// Whether no GPU has room for it. It then sizes a model on the CPU, and takes all of that for
    /// the GPU's part, which is a little too much.
    pub fn estimates(&self) -> bool {
        self.asking.brief.is_for_an_estimate()
    }

    /// The options that put all of a model on one device.
    pub fn on_one_device(&self) -> Vec<OsString> {
        match self.estimates() {
            // Repacked weights would be in no row.
            true => words(["-dev", "none", "--no-repack"]),
            false => words(["-sm", "none", "-mg", "0"]),
        }
    }

    /// For an option with which the tool only describes itself.
    fn command_about_itself(&self, option: &str) -> Command {
        let mut command = self.command(&[option.into()], false);
        command.envs(NO_GPUS);
        command
    }

    pub fn help(&self) -> Result<String, String> {
        Ok(self.run(self.command_about_itself("--help"))?.stdout)
    }

    fn pads_experts(&self) -> bool {
        let ask = || {
            let version = self.output(self.command_about_itself("--version"));
            !version.is_ok_and(|it| padding::is_mended(&it.both_streams()))
        };
        self.asking.brief.has_coopmat2 && *self.pads_experts.get_or_init(ask)
    }

    /// Sizes a model as the arguments place it. `with_variables` lets the user's `LLAMA_ARG_*` apply.
    pub fn table(&self, arguments: &[OsString], with_variables: bool) -> Result<Table, String> {
        // `--offline` keeps `-hf` to the cache, and only `-v` shows the model's figures.
        let arguments = [arguments, &words(["--offline", "-fitp", "on", "-v"])].concat();
        let size = || self.run(self.sizing_command(&arguments, with_variables));
        // llama.cpp can exit before its log has been printed.
        let last_needed = if self.asking.brief.has_coopmat2 { "n_ubatch" } else { "n_expert_used" };
        let lacks_figures =
            |it: &program::Output| !it.stderr.is_empty() && !it.stderr.contains(last_needed);
        let output = size()?;
        let output = if lacks_figures(&output) { size().unwrap_or(output) } else { output };
        let mut table = table_in(&output);
        if table.experts.is_some() && self.pads_experts() {
            let (padding, used) = (padding::bytes(&output.stderr), table.devices.iter_mut());
            used.filter(|it| it.total() > 0).for_each(|it| it.compute += padding);
        }
        if self.estimates() && table.host.model > 0 {
            table.devices.push(std::mem::take(&mut table.host));
        }
        match table.devices.is_empty() {
            true => Err("llama-fit-params put none of the model on a GPU".to_owned()),
            false => Ok(table),
        }
    }

    /// The context to which this build's fit shrinks where nothing fits, if `least` is the least allowed.
    pub fn shrunk_context(&self, arguments: &[OsString], least: u64) -> Option<u64> {
        // With `-ngl` it gives up after that step, and skips its slow search for a split.
        let options = format!("-fitc {least} -fitt 1000000 -ngl 999 -lv 4 --offline");
        let arguments = [arguments, &self.on_one_device(), &words(options.split(' '))].concat();
        let ask = || {
            let log = self.output(self.sizing_command(&arguments, true)).ok()?.stderr;
            let (_, change) = log.split_once("context size reduced from ")?;
            change.split(' ').nth(2)?.parse().ok()
        };
        // llama.cpp can exit before its log has been printed.
        ask().or_else(ask)
    }

    /// llama.cpp's own fit. A context of 0 is the trained one, and no layer count means all.
    pub fn fit(&self, arguments: &[OsString]) -> Result<Layout, String> {
        let output = self.run(self.command(&[arguments, &["--offline".into()]].concat(), true))?;
        layout_in(&output.stdout).ok_or_else(|| "llama-fit-params printed no plan".to_owned())
    }
}

/// From a line such as `-c 8192 -ngl 49 -ts 17,32 -ot "PATTERN=Vulkan1,PATTERN=CPU"`.
fn layout_in(printed: &str) -> Option<Layout> {
    let line = printed.lines().find(|it| it.starts_with("-c "))?;
    let (numbers, overrides) =
        line.split_once(" -ot ").map_or((line, None), |(it, rest)| (it, Some(rest)));
    let value = |option| numbers.split(' ').skip_while(|it| *it != option).nth(1);
    Some(Layout {
        context_tokens: Some(value("-c")?.parse().ok()?),
        gpu_layers: value("-ngl")?.parse().ok(),
        split: value("-ts")
            .into_iter()
            .flat_map(|it| it.split(','))
            .map(|it| it.parse().ok())
            .collect::<Option<_>>()?,
        overrides: overrides.map(|it| it.trim().trim_matches('"').to_owned()),
    })
}

/// Each row is `NAME model context compute` in MiB, and the last one is the host's.
fn table_in(output: &program::Output) -> Table {
    let mut table = Table::default();
    for line in output.stdout.lines() {
        let [name, model, context, compute] = line.split_whitespace().collect::<Vec<_>>()[..]
        else {
            continue;
        };
        let bytes = [model, context, compute]
            .map(|it| it.parse::<u32>().ok().map(|it| u64::from(it) * MIB));
        let [Some(model), Some(context), Some(compute)] = bytes else { continue };
        if name == "Host" {
            table.host = Row { model, context, compute };
        } else {
            table.devices.push(Row { model, context, compute });
        }
    }
    let after = |mark: &str| output.stderr.lines().find_map(|line| Some(line.split_once(mark)?.1));
    let text = |key: &str| after(&format!("print_info: {key} "))?.rsplit(' ').next();
    let number = |key| text(key)?.parse::<u32>().ok().map(u64::from);
    table.trained_tokens = number("n_ctx_train");
    table.layers = number("n_layer_all").or(number("n_layer")).map(|it| it + 1);
    table.experts = number("n_expert_used").zip(number("n_expert")).filter(|&(_, all)| all > 0);
    table.file = after(" tensors from ")
        .and_then(|it| Some(Path::new(it.rsplit_once(" (version")?.0).to_owned()));
    if let Some((architecture, tokens)) = text("arch").zip(number("n_vocab")) {
        let keys = format!("tokenizer.ggml.model=str:none,{architecture}.vocab_size=int:{tokens}");
        table.shortcut = words(["--override-kv", &keys]);
    }
    table
}
