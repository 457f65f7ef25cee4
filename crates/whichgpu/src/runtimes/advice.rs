//! How `doctor` knows one program's log, and what it tells its users. Each program words its own cures.

use super::{PROFILES, Profile, front_ends::FRONT_ENDS, invocation::Invocation, log::rules::Rule};
use crate::facts::{Api, BufferUse, RuntimeFacts};

/// Cures are clauses, such as "shorten the context".
pub struct Advice {
    /// As a sentence names it.
    pub name: &'static str,
    /// Text that only its logs have: its lines, prefixes and folders.
    pub signs: &'static [&'static str],
    /// Text that other programs' logs can have too, such as the folder of its models.
    pub likely_signs: &'static [&'static str],
    /// Text in the name of a process that may be its own, in lower case.
    pub processes: &'static [&'static str],
    /// What its own lines mean.
    pub rules: &'static [Rule],
    /// The ways to use less GPU memory, each with what it saves on. One that says "add `SWITCH`" is
    /// left out if the log has that switch, and one that names 4096 if the context is no longer.
    pub savings: &'static [(&'static [BufferUse], &'static str)],
    /// How to do without the copies of its compute buffers that pipeline parallelism takes.
    pub drop_pipeline: Option<&'static str>,
    /// How to get more of the model onto a GPU that is short of memory, beside a shorter context.
    pub fit_more: &'static [&'static str],
    /// The options in those cures that would change nothing for a program that was started so.
    /// `by_user` lacks what a launch set.
    pub futile_options: fn(whole: &Invocation, by_user: &Invocation) -> Vec<&'static str>,
    /// How to ask for the whole model on the GPU. `None` if it always tries that.
    pub ask_for_gpu: Option<&'static str>,
    /// How to get a build that drives the GPU.
    pub other_build: &'static str,
    /// Whether its users build it with ggml's CMake options.
    pub has_cmake_options: bool,
    /// How to see where the model is.
    pub show_more: &'static str,
    /// A sentence on how to learn why it found no GPU, if it looks for them itself.
    pub explain_no_gpu: Option<&'static str>,
    /// How to keep it from an integrated GPU, given the backend and name of one of its discrete ones.
    pub prefer_card: fn(Api, &str) -> Option<String>,
    /// A sentence on how to make it use an integrated GPU that it leaves out.
    pub allow_integrated: &'static str,
    /// A sentence on how to choose its build for a Jetson's Tegra release.
    pub for_jetson: fn(u32) -> Option<String>,
}

pub const WEIGHTS: &[BufferUse] = &[BufferUse::Weights];
pub const CONTEXT: &[BufferUse] = &[BufferUse::Context];
pub const COMPUTE: &[BufferUse] = &[BufferUse::Compute];
pub const CONTEXT_AND_COMPUTE: &[BufferUse] = &[BufferUse::Context, BufferUse::Compute];
pub const SMALLER_MODEL: &str = "use a smaller or a more quantised model";

/// For a program that we do not know: it names each setting, and no flag.
pub const GENERAL: Advice = Advice {
    name: "the runtime",
    signs: &[],
    likely_signs: &[],
    processes: &[],
    rules: &[],
    savings: &[
        (CONTEXT, "shorten the context"),
        (WEIGHTS, "put fewer layers on the GPU"),
        (COMPUTE, "use smaller batches"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    drop_pipeline: Some("keep the model on one GPU, which ends pipeline parallelism"),
    fit_more: &[SMALLER_MODEL],
    futile_options: |_, _| Vec::new(),
    ask_for_gpu: Some("raise the number of layers on the GPU"),
    other_build: "use a build that supports this GPU, such as one for Vulkan",
    has_cmake_options: false,
    show_more: "run `whichgpu doctor` while the server is up, or give the whole log at its most verbose level",
    explain_no_gpu: None,
    prefer_card: |_, _| None,
    allow_integrated: "To use it, allow integrated GPUs in the program's settings.",
    for_jetson: |_| None,
};

/// No batch size explains a compute buffer of this size.
const VAST_BYTES: u64 = 64 << 30;

impl Advice {
    /// The programs that wrap a runtime come first, since their logs hold the runtime's lines too.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        FRONT_ENDS.iter().map(|it| &it.1).chain(PROFILES.iter().map(|it| it.advice))
    }

    pub fn of(log: &RuntimeFacts) -> &'static Self {
        let front_end = Self::all().find(|it| Some(it.name) == log.front_end.as_deref());
        front_end.unwrap_or(Profile::of_log(log).advice)
    }

    /// Its name at the start of a sentence.
    pub fn subject(&self) -> String {
        self.name.replacen("the ", "The ", 1)
    }

    /// A sentence that offers these cures.
    pub fn tell(&self, cures: &[&str]) -> String {
        let cures = match cures {
            [] => SMALLER_MODEL.to_owned(),
            [only] => (*only).to_owned(),
            [most @ .., last] => format!("{}, or {last}", most.join(", ")),
        };
        match cures.split_at_checked(1).filter(|_| self.name == GENERAL.name) {
            Some((first, rest)) => format!("{}{rest}.", first.to_uppercase()),
            None => format!("In {}, {cures}.", self.name),
        }
    }

    /// The savings on this use, or on any, that the log does not show to be made already.
    pub fn savings_on(&self, purpose: Option<BufferUse>, log: &RuntimeFacts) -> Vec<&'static str> {
        let apt =
            self.savings.iter().filter(|it| purpose.is_none_or(|purpose| it.0.contains(&purpose)));
        apt.map(|it| it.1).filter(|it| !is_made(it, log)).collect()
    }

    /// The cure for a GPU that had no room for `bytes`.
    pub fn use_less(
        &self,
        log: &RuntimeFacts,
        bytes: Option<u64>,
        purpose: Option<BufferUse>,
    ) -> String {
        let mut cures = self.savings_on(purpose, log);
        if purpose == Some(BufferUse::Compute) && log.outcome.request.is_pipelined {
            cures.retain(|_| bytes.is_none_or(|it| it < VAST_BYTES));
            cures.extend(self.drop_pipeline);
        }
        if cures.is_empty() {
            cures = self.savings_on(None, log);
        }
        self.tell(&cures)
    }

    pub fn use_less_ram(&self, log: &RuntimeFacts) -> String {
        let mut cures = self.savings_on(Some(BufferUse::Context), log);
        cures.retain(|it| *it != SMALLER_MODEL);
        self.tell(&[vec![SMALLER_MODEL], cures].concat()) + " Or close other programs."
    }

    /// The cure for a program that found no GPU.
    pub fn find_gpu(&self) -> String {
        let other_build = || {
            format!(
                "If that finds one, the build may be for the CPU only. {}",
                self.tell(&[self.other_build])
            )
        };
        format!(
            "Run `whichgpu doctor` where {} runs, under its account and with its variables. {}",
            self.name,
            self.explain_no_gpu.map_or_else(other_build, str::to_owned)
        )
    }

    /// The cure for a model that is partly in RAM for lack of room.
    pub fn make_room(&self, log: &RuntimeFacts) -> String {
        let mut cures = self.savings_on(Some(BufferUse::Context), log);
        cures.extend(self.fit_more.iter().filter(|it| !is_made(it, log)));
        self.tell(&cures)
    }
}

fn is_made(cure: &str, log: &RuntimeFacts) -> bool {
    let is_short = log.outcome.request.context_tokens.is_some_and(|it| it <= 4096);
    is_short && cure.contains("4096")
        || log.switches.iter().any(|it| cure.contains(&format!("`{it}`")))
}
