//! What `doctor` knows of ollama.

use super::jetpack;
use crate::{
    Api,
    runtimes::{
        advice::{Advice, CONTEXT_AND_COMPUTE, GENERAL, SMALLER_MODEL, WEIGHTS},
        log::rules::{Meaning::*, rule},
    },
};

pub const ADVICE: Advice = Advice {
    name: "ollama",
    processes: &["ollama"],
    signs: &[
        "ollama[",
        "ollama  |",
        "ollama-1",
        "ollama run",
        "ollama serve",
        "ollama.service",
        "ollama/ollama",
        "ollama\\ollama",
        "lib/ollama",
        "lib\\ollama",
        "OLLAMA_",
        "llama runner",
        "model runner has",
        "source=server.go",
        "source=sched.go",
        "requires more system memory", "cuda driver library",
    ],
    likely_signs: &["ollama", "Ollama", "[GIN]"],
    // Its `llm/server.go`, `llm/llama_server.go`, `server/sched.go` and `discover`, from 0.1 on.
    rules: &[
        rule("evicting a model to make space", Harmless),
        rule("applying backoff", WorksAround),
        rule("requires more system memory", NoRam),
        rule("model request too large for system", NoRam),
        rule("memory layout cannot be allocated", NoMemory(None)),
        rule("failed to commit memory for model", NoMemory(None)),
        rule("failed to allocate memory for model", NoMemory(None)),
        rule("cuda driver library failed to get device context", NoCuda(None))
            .cure("Restart ollama, or its container. If a container keeps losing its GPU, set Docker's `exec-opts` to `native.cgroupdriver=cgroupfs`."),
        rule("unsupported Radeon iGPU detected", Remark),
        rule("_VISIBLE_DEVICES=-1", Remark),
        rule("disabling GPU support", Remark),
        rule("ot enough vram available", Shortage),
        rule("falling back to CPU", Remark),
        rule("runner terminated", Stopped),
        rule("llama-server terminated", Stopped),
        rule("timed out waiting for llama", Stopped),
        rule("runner has unexpectedly stopped", Stopped),
        rule("process has terminated", Stopped),
        rule("process no longer running", Stopped),
        rule("error was encountered while running the model", Stopped),
    ],
    savings: &[
        (CONTEXT_AND_COMPUTE, "shorten the context (`/set parameter num_ctx 4096`)"),
        (WEIGHTS, "lower `num_gpu`"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    drop_pipeline: None,
    ask_for_gpu: None,
    other_build: "install the current release, whole, and restart it; if that still refuses the GPU, set OLLAMA_VULKAN=1 in the server's environment to use it through Vulkan",
    show_more: "run a model, and give the log from the server's start to that point",
    explain_no_gpu: Some("With OLLAMA_DEBUG=1 its log says more."),
    prefer_card: |api, _| {
        matches!(api, Api::Cuda | Api::Rocm)
            .then(|| "set OLLAMA_VULKAN=0 in the server's environment".to_owned())
    },
    allow_integrated: "To use it, set OLLAMA_IGPU_ENABLE=1 in the server's environment.",
    for_jetson: |release| Some(format!("For ollama, set JETSON_JETPACK={}.", jetpack(release)?)),
    ..GENERAL
};
