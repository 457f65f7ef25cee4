//! What `doctor` knows of the programs of llama.cpp and its forks.

use super::options::{CONTEXT as CONTEXT_SIZE, FIT, FIT_TARGET, for_each_device};
use crate::runtimes::{
    advice::{Advice, COMPUTE, CONTEXT, GENERAL, SMALLER_MODEL, WEIGHTS},
    invocation::Invocation,
    log::rules::{Meaning::*, rule},
};

pub const ADVICE: Advice = Advice {
    name: "llama.cpp",
    // Its programs were once called `main` and `server`.
    processes: &["llama", "main", "server"],
    // The lines of libllama are no sign, since every program that is built on it prints them.
    signs: &[
        "llama-server",
        "llama_server",
        "llama-cli",
        "llama-bench",
        "llama-completion",
        "srv  ",
        "| task ",
        "common_init",
        "common_param",
        "llama_params_fit",
        "llama_init_from_gpt_params",
        "main: build",
        "main: llama",
        "--gpu-layers",
        "--n-gpu-layers",
        " -ngl ",
        "Available devices",
    ],
    likely_signs: &[
        "llama.cpp",
        "main: ",
        "build: ",
        "build_info:",
        "system_info: ",
        "llama_perf_",
        " I llama_",
        " I load_",
        " E llama_",
        " E ggml_",
    ],
    // Its `tools/server` and `common/common.cpp`.
    rules: &[
        rule("couldn't bind HTTP server socket", Explained)
            .cure("Another program has that port. Stop it, or give another with `--port`."),
        rule("error while handling argument", Explained),
        rule("exiting due to ", Stopped),
        rule("failed to create context with model", Stopped),
        rule("unable to load model", Stopped),
        rule("print_timing: id", Works),
    ],
    savings: &[
        (CONTEXT, "shorten the context (`-c 4096`)"),
        (WEIGHTS, "lower `-ngl`"),
        (WEIGHTS, "leave `-ngl` out so that it fits the model itself"),
        (COMPUTE, "use smaller batches (`-ub 128`)"),
    ],
    drop_pipeline: Some(
        "do without pipeline parallelism, which multiplies this buffer (use one GPU with `--split-mode none`, or rebuild with `-DGGML_SCHED_MAX_COPIES=1`)",
    ),
    fit_more: &["keep less memory spare (`--fit-target 256`)", SMALLER_MODEL],
    futile_options,
    ask_for_gpu: Some("give `-ngl 999`, and no `--device none`"),
    other_build: "use the build that `whichgpu builds` names",
    has_cmake_options: true,
    show_more: "run `whichgpu doctor` while the server is up, or load a model with `-lv 4` (`-v` in older builds) and give the whole log",
    ..GENERAL
};

fn futile_options(invocation: &Invocation, by_user: &Invocation) -> Vec<&'static str> {
    // A context of 0 is the model's longest.
    let is_short = matches!(invocation.number(CONTEXT_SIZE), Ok(Some(1..=4096)));
    let is_narrow = |margin: &str| matches!(margin.trim().parse(), Ok(0..=256));
    // A launch switches the fit off after its own plan, which does follow the margin.
    let has_no_spare = by_user.is_on(FIT) == Some(false)
        || invocation.text(FIT_TARGET).is_some_and(|it| for_each_device(it).all(is_narrow));
    is_short
        .then_some("-c 4096")
        .into_iter()
        .chain(has_no_spare.then_some("--fit-target 256"))
        .collect()
}
