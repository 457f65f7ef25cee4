//! whisper.cpp.

mod log;

use super::{
    Profile, Runtime, UNKNOWN,
    advice::{Advice, GENERAL, SMALLER_MODEL, WEIGHTS},
    llama_cpp,
    log::{
        common_rules::BAD_FILE,
        rules::{Meaning::*, rule},
    },
};
use crate::runtimes::{
    invocation::{Setting, Syntax},
    masks::MaskStyle,
    wishes::{DeviceName, Spread, Wishes},
};

const PROGRAMS: [&str; 6] = [
    "whisper-cli",
    "whisper-server",
    "whisper-bench",
    "whisper-stream",
    "whisper-command",
    "whisper-talk-llama",
];

const MODEL: Setting = Setting::value(&["-m", "--model"], &[]);
const DEVICE: Setting = Setting::value(&["-dev", "--device"], &["WHISPER_ARG_DEVICE"]);
const NO_GPU: Setting = Setting::switch(&["-ng", "--no-gpu"], &[], &[]);

pub const PROFILE: Profile = Profile {
    runtime: Some(Runtime::WhisperCpp),
    is_its_program: |command| PROGRAMS.contains(&command.name().as_str()),
    rocm_targets: llama_cpp::PROFILE.rocm_targets,
    has_fit_margin: false,
    syntax: |_| &Syntax {
        settings: &[&[MODEL, DEVICE, NO_GPU]],
        joins_with_equals: false,
        ..Syntax::NONE
    },
    model_settings: &[MODEL],
    layers_asked_for: |invocation| invocation.has(NO_GPU).then_some(0),
    // It takes the first GPU that it sees, even an integrated one.
    wishes: |invocation| Wishes {
        spread: Spread::One,
        wants_cpu: invocation.has(NO_GPU),
        uses: Vec::from_iter(
            invocation.text(DEVICE).and_then(|it| it.parse().ok()).map(DeviceName::Listed),
        ),
        spellings: invocation.spellings(&[DEVICE]),
        ..Wishes::default()
    },
    masks: Some(MaskStyle::GGML),
    // It answers `--list-devices` with its usage, and status 0.
    ask_build: Some(|_| Err("whisper.cpp has no option that lists devices".to_owned())),
    add_settings: |_, _| {},
    log: Some(&log::LINES),
    advice: &ADVICE,
    ..UNKNOWN
};

pub const ADVICE: Advice = Advice {
    name: "whisper.cpp",
    processes: &["whisper"],
    signs: &[
        "whisper.cpp",
        "whisper-cli",
        "whisper-server",
        "whisper_init_",
        "whisper_model_load",
        "whisper_backend_",
        "whisper_full",
        "whisper_print_",
    ],
    // Its `src/whisper.cpp` and `examples/cli/cli.cpp`.
    rules: &[
        rule("invalid model data", Explained).cure(BAD_FILE),
        rule("not all tensors loaded", Explained).cure(BAD_FILE),
        rule("has wrong size in model file", Explained).cure(BAD_FILE),
        rule("has wrong shape in model file", Explained).cure(BAD_FILE),
        rule("no_state: failed to open", Explained),
        rule("failed to load Core ML model", Explained),
        rule(": failed to encode", Stopped),
        rule("failed to process audio", Stopped),
    ],
    savings: &[(WEIGHTS, SMALLER_MODEL)],
    ask_for_gpu: Some("check that `--device` is the number of a GPU that it lists"),
    other_build: "rebuild it with a GPU backend, such as `-DGGML_CUDA=ON` or `-DGGML_VULKAN=ON`",
    has_cmake_options: true,
    show_more: "run it without `-np`, and give the whole log",
    prefer_card: |_, name| {
        let number: u32 = name.strip_prefix("Vulkan")?.parse().ok()?;
        Some(format!("set GGML_VK_VISIBLE_DEVICES={number}"))
    },
    ..GENERAL
};
