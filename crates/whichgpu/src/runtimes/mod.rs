//! All that we know of each runtime, as one profile. `docs/internals/extending.md` says how to add one.

pub mod advice;
pub mod allocation;
pub mod asking;
pub mod build;
pub mod command_line;
mod containers;
pub mod env_words;
mod front_ends;
mod generic;
pub mod install;
pub mod invocation;
pub mod launcher;
pub mod llama_cpp;
pub mod log;
pub mod masks;
pub mod need;
mod ollama;
mod pytorch;
mod stable_diffusion_cpp;
mod vllm;
mod whisper_cpp;
pub mod wishes;

pub use self::generic::UNKNOWN;
use self::{
    advice::Advice,
    allocation::Allocation,
    asking::Asking,
    build::Build,
    invocation::{Environment, Invocation, Setting, Syntax},
    launcher::Launcher,
    log::LogLines,
    need::{ModelNeed, Plan, Router},
    wishes::Wishes,
};
use crate::{
    facts::{Facts, Runtime, RuntimeFacts, backend::Backend},
    machine::survey::{Survey, unit::PresumedRoute},
    runtimes::{
        command_line::CommandLine,
        masks::{MaskStyle, Steering},
    },
};

/// Every profile. One comes before any whose log lines it also prints, as llama.cpp's or PyTorch's.
pub const PROFILES: &[&Profile] = &[
    &ollama::PROFILE,
    &whisper_cpp::PROFILE,
    &stable_diffusion_cpp::PROFILE,
    &llama_cpp::PROFILE,
    &vllm::PROFILE,
    &pytorch::PROFILE,
    &containers::DOCKER,
    &containers::PODMAN,
    &generic::CUDA,
    &generic::ROCM,
    &generic::VULKAN,
];

/// The runtime whose ROCm build stands for the common ones.
pub const COMMON_ROCM_BUILD: &Profile = &ollama::PROFILE;
pub use self::ollama::ROCM_TARGETS as COMMON_ROCM_TARGETS;

/// What we know of one runtime.
pub struct Profile {
    /// `None` for a program that we do not know.
    pub runtime: Option<Runtime>,
    /// Whether a command is one of its programs, going by exact names.
    pub is_its_program: fn(&CommandLine) -> bool,
    /// How a program of its reads options.
    pub syntax: fn(&CommandLine) -> &'static Syntax,
    /// Adds what its configuration files say to an invocation.
    pub read_files: fn(&Asking) -> Invocation,
    /// The settings that name its model. The first takes a file.
    pub model_settings: &'static [Setting],
    /// How many layers its options ask for on a GPU, if they say. 0 asks for the CPU.
    pub layers_asked_for: fn(&Invocation) -> Option<u32>,
    /// Whether its options may keep some weights in RAM on purpose.
    pub asks_for_part: fn(&Invocation) -> bool,
    /// The backends that its builds can have.
    pub backends: &'static [Backend],
    /// The gfx targets that its common ROCm builds have kernels for.
    pub rocm_targets: &'static [&'static str],
    /// Whether a pick asks Vulkan, which is the slowest source.
    pub starts_vulkan: bool,
    /// The routes that it has beside those that discovery sees.
    pub presumed_routes: fn(&Survey) -> Vec<PresumedRoute>,
    /// What a command's own options ask of the GPUs.
    pub wishes: fn(&Invocation) -> Wishes,
    /// Whether it may be llama.cpp, which wants 1 GiB left free on each GPU.
    pub has_fit_margin: bool,
    /// Learns which backends a build has.
    pub ask_build: Option<Ask<Build>>,
    /// Learns what a command's model needs.
    pub learn_need: Option<Ask<ModelNeed>>,
    /// Lists and sizes the models of a command that is a router. `None` if it is not one.
    pub learn_router: fn(&Asking) -> Option<Result<Router, String>>,
    /// Asks for its plan for a model within budgets. `None` if the model does not fit them.
    pub plan: Planner,
    /// `None` if the masks would not reach it.
    pub masks: Option<MaskStyle>,
    /// Adds its own settings, once the masks are set.
    pub add_settings: fn(&mut Steering, &Target),
    /// Adds those of its settings that suit any program, as a command that we do not know may start it.
    pub add_in_case: fn(&mut Steering),
    /// Its own variables that steer GPUs, which the facts keep.
    pub variables: &'static [&'static str],
    /// The backend that one of those variables switches off.
    pub switched_off: fn(&Facts) -> Option<Backend>,
    /// The lines that we read in its log.
    pub log: Option<&'static LogLines>,
    /// What `doctor` tells its users.
    pub advice: &'static Advice,
    /// Set if it is a server that outlives its models. It looks for GPUs itself, tries each of its
    /// backends on each, and starts a helper for each model.
    pub service: Option<Service>,
}

/// Where a server's installer sends its log.
#[derive(Clone, Copy)]
pub struct Service {
    /// Its program's name, and that of its systemd unit.
    pub name: &'static str,
    /// On Windows under `%LOCALAPPDATA%`, and on macOS under the home folder.
    #[cfg_attr(target_os = "linux", expect(dead_code))]
    pub desktop_log: &'static str,
    /// Whether the program in this folder is known to be installed with no GPU backend.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code))]
    pub is_cpu_build: fn(&std::path::Path) -> bool,
}

/// What is known of the program that the settings are for.
pub struct Target<'t> {
    pub invocation: &'t Invocation,
    pub launcher: Launcher,
    /// No masks are set, as the command names its devices itself.
    pub keeps_numbering: bool,

    pub presumed_routes: &'t [PresumedRoute],
    pub allocation: &'t Allocation,
    pub router: Option<&'t Router>,
}

/// Asks a runtime something. An error is a clause that says why there is no answer.
pub type Ask<T> = fn(&Asking) -> Result<T, String>;

pub type Planner = fn(&Asking, &ModelNeed) -> Result<Option<Plan>, String>;

impl Profile {
    /// What a command tells this runtime, but for configuration files.
    pub fn invocation(&self, command: &CommandLine, mut environment: Environment) -> Invocation {
        let launcher = Launcher::of(self.runtime, command);
        let own = launcher.unwrap(command, &mut environment);
        Invocation::read((self.syntax)(&own), own, environment)
            .set_by_wrapper(launcher.assignments(command).map(|it| it.0))
    }

    pub fn of(runtime: Runtime) -> &'static Self {
        PROFILES.iter().copied().find(|it| it.runtime == Some(runtime)).unwrap_or(&UNKNOWN)
    }

    /// The runtime that wrote a log.
    pub fn of_log(log: &RuntimeFacts) -> &'static Self {
        log.runtime.map_or(&UNKNOWN, Self::of)
    }

    /// It also sees through the likes of `nice` and `env`, and finds llama.cpp in a shell's line.
    pub fn behind_wrappers(command: &CommandLine) -> &'static Self {
        let commands = || launcher::wrapped(command).chain([command.clone()]);
        let in_shell = commands().flat_map(|it| launcher::in_shell_line(&it));
        // Only variables reach into a shell's line, and only llama.cpp takes a margin from one.
        let in_shell = in_shell
            .map(|it| Self::behind_wrappers(&it))
            .filter(|it| it.runtime == Some(Runtime::LlamaCpp));
        let mut known = commands().map(|it| Self::of_command(&it)).chain(in_shell);
        known.find(|it| it.runtime.is_some()).unwrap_or(&UNKNOWN)
    }

    pub fn of_command(command: &CommandLine) -> &'static Self {
        PROFILES.iter().copied().find(|it| (it.is_its_program)(command)).unwrap_or(&UNKNOWN)
    }
}
