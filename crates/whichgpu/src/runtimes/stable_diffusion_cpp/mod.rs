//! stable-diffusion.cpp.

mod log;

use super::{
    Profile, Runtime,
    advice::{Advice, COMPUTE, SMALLER_MODEL, WEIGHTS},
    log::{
        common_rules::BAD_FILE,
        rules::{Meaning::*, rule},
    },
    whisper_cpp,
};
use crate::runtimes::invocation::{Setting, Syntax};
use crate::{
    facts::BufferUse,
    runtimes::{
        invocation::Invocation,
        wishes::{DeviceName, Spread, Wishes},
    },
};

const MODEL: Setting = Setting::value(&["-m", "--model"], &[]);
const DIFFUSION_MODEL: Setting = Setting::value(&["--diffusion-model"], &[]);
const BACKEND: Setting = Setting::value(&["--backend"], &["SD_VK_DEVICE"]);
const AUTO_FIT: Setting = Setting::switch(&["--auto-fit"], &[], &[]);

pub const PROFILE: Profile = Profile {
    runtime: Some(Runtime::StableDiffusionCpp),
    // Its older name, `sd`, is also that of a common text tool.
    is_its_program: |command| matches!(command.name().as_str(), "sd-cli" | "sd-server"),
    syntax: |_| &Syntax {
        settings: &[&[MODEL, DIFFUSION_MODEL, BACKEND, AUTO_FIT]],
        joins_with_equals: false,
        ..Syntax::NONE
    },
    model_settings: &[MODEL, DIFFUSION_MODEL],
    // It has many such options, and loads its parts at different times.
    asks_for_part: |_| true,
    layers_asked_for: |invocation| (invocation.text(BACKEND) == Some("cpu")).then_some(0),
    wishes,
    ask_build: None,
    log: Some(&log::LINES),
    advice: &ADVICE,
    ..whisper_cpp::PROFILE
};

const ADVICE: Advice = Advice {
    name: "stable-diffusion.cpp",
    processes: &["sd"],
    signs: &["stable-diffusion.cpp", "ggml_extend", "new_sd_ctx", "sd-cli", "sd-server"],
    // Its `src/stable-diffusion.cpp`, `src/core/ggml_extend.hpp` and `examples/cli/main.cpp`.
    rules: &[
        rule("retrying with tiling", WorksAround),
        rule("likely out of memory); retrying", WorksAround),
        rule("alloc compute buffer failed", NoMemory(None)),
        rule("get sd version from file failed", Explained)
            .cure("Give a file that holds only the diffusion model with `--diffusion-model`, and its VAE and text encoders with their own options. If you did, update the program."),
        rule("init model loader from file failed", Explained).cure(BAD_FILE),
        rule("new_sd_ctx_t failed", Stopped),
        rule("generate failed", Stopped),
rule("^[ERROR] ", Stopped),
    ],
    savings: &[
        (&[BufferUse::Vae], "add `--vae-tiling`"),
        (&[BufferUse::Compute, BufferUse::Vae], "make a smaller image"),
        (COMPUTE, "add `--diffusion-fa`"),
        (WEIGHTS, "add `--offload-to-cpu`"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    ask_for_gpu: Some("name the GPU with `--backend`"),
    other_build: "use a build with a GPU backend, such as one made with `-DSD_CUDA=ON` or `-DSD_VULKAN=ON`",
    show_more: "run it with `-v`, and give the whole log",
    ..whisper_cpp::ADVICE
};

/// It uses one GPU, unless `--backend` names several or `--auto-fit` is given (`docs/backend.md`).
fn wishes(invocation: &Invocation) -> Wishes {
    if invocation.has(AUTO_FIT) {
        return Wishes { spread: Spread::Splits, ..Wishes::default() };
    }
    let backend = invocation.text(BACKEND).unwrap_or_default();
    // Its variable is a number among Vulkan's devices.
    let names = backend.parse::<usize>().map_or_else(
        |_| DeviceName::all_in(backend),
        |it| vec![DeviceName::Ggml(format!("Vulkan{it}"))],
    );
    Wishes {
        spread: if names.iter().any(|it| *it != names[0]) { Spread::Unknown } else { Spread::One },
        wants_cpu: backend == "cpu",
        uses: names,
        spellings: invocation.spellings(&[BACKEND]),
        ..Wishes::default()
    }
}
