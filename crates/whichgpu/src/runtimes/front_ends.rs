//! The programs that wrap a runtime, and have settings of their own in place of its options.
//!
//! A new one is an entry here, and a check in `a-cure-is-for-the-program-that-wrote-the-log.toml`.

use super::{
    advice::{Advice, COMPUTE, CONTEXT, GENERAL, SMALLER_MODEL, WEIGHTS},
    log::rules::{Meaning::*, rule},
    pytorch,
};
use crate::{Runtime, facts::BufferUse};

pub const FRONT_ENDS: &[(Runtime, Advice)] = &[
    (Runtime::LlamaCpp, LM_STUDIO),
    (Runtime::LlamaCpp, JAN),
    (Runtime::LlamaCpp, KOBOLDCPP),
    (Runtime::LlamaCpp, NODE_LLAMA_CPP),
    (Runtime::Pytorch, COMFYUI),
    (Runtime::LlamaCpp, LLAMA_CPP_PYTHON),
];

/// Its source is closed, so these come from public reports.
const LM_STUDIO: Advice = Advice {
    name: "LM Studio",
    processes: &["studio"],
    signs: &[
        "LM Studio",
        "LM STUDIO",
        "LM_Stu",
        "LM-Stu",
        "lmstudio-llama",
        "studio/extensions",
        "studio\\extensions",
        "studio/.internal",
        "llm_engine.node",
    ],
    likely_signs: &["lmstudio", "lm-studio", "(Exit code: ", "Failed to load the model"],
    rules: &[
        rule("due to insufficient system resources", NoRam),
        rule("Error loading model", Stopped),
        rule("Failed to load the model", Stopped),
    ],
    savings: &[
        (CONTEXT, "shorten the context length"),
        (WEIGHTS, "lower the GPU offload"),
        (WEIGHTS, "keep the model's experts on the CPU"),
        (COMPUTE, "lower the evaluation batch size"),
    ],
    ask_for_gpu: Some("raise the model's GPU offload"),
    other_build: "update the runtimes, and select one that suits the GPU, such as Vulkan",
    show_more: "give its developer log, from the load of the model on",
    ..GENERAL
};

const JAN: Advice = Advice {
    name: "Jan",
    signs: &[
        "tauri_plugin_llamacpp",
        "[llamacpp",
        "llamacpp error",
        "[CORTEX]",
        "[NITRO]",
        "Jan/data",
        "Jan\\data",
        "Jan\\\\data",
    ],
    likely_signs: &["/jan/", "\\jan\\", "/Jan/", "\\Jan\\", "cortex.llamacpp"],
    savings: &[
        (CONTEXT, "shorten the model's context size"),
        (WEIGHTS, "lower its GPU layers"),
        (COMPUTE, "lower its batch size"),
        (&[BufferUse::Weights, BufferUse::Context], "turn on Fit in the llama.cpp settings"),
    ],
    ask_for_gpu: Some("raise the model's GPU layers, and switch the GPU on under Hardware"),
    other_build: "choose a backend that suits the GPU, such as Vulkan, in the llama.cpp settings",
    show_more: "run `whichgpu doctor` while the server is up",
    ..GENERAL
};

const KOBOLDCPP: Advice = Advice {
    name: "KoboldCpp",
    processes: &["kobold"],
    signs: &["KoboldCpp", "koboldcpp", "Autofit Result", "Load Text Model OK"],
    // Its `koboldcpp.py` and `gpttype_adapter.cpp`.
    rules: &[
        rule("Autofit Result: ", Shortage),
        rule("Unable to detect VRAM", Remark),
        rule("Model OK: True", Works),
        rule("Model OK: False", Stopped),
    ],
    savings: &[
        (CONTEXT, "lower `--contextsize`"),
        (WEIGHTS, "lower `--gpulayers`"),
        (COMPUTE, "lower the batch size"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    fit_more: &["close what else holds the GPU's memory", "set `--gpulayers` yourself"],
    ask_for_gpu: Some("raise `--gpulayers`"),
    other_build: "use Vulkan (`--usevulkan`), or a release that supports this GPU",
    show_more: "give its whole output, from the start",
    ..GENERAL
};

const NODE_LLAMA_CPP: Advice = Advice {
    name: "node-llama-cpp",
    processes: &["node"],
    signs: &["node-llama-cpp", "InsufficientMemoryError", "NoBinaryFoundError"],
    // Its `src/bindings/getLlama.ts`, and `src/gguf/insights/utils`.
    rules: &[
        rule("falling back to using no GPU", NoBackend),
        rule("falling back to using ", Harmless),
        rule("is not compatible with the current system", NoBackend),
        rule("is detected, but using it failed", NoBackend),
        rule("is too large for the available VRAM", NoMemory(Some(BufferUse::Context))),
        rule("is too large for the available RAM", NoRam),
        rule("Not enough VRAM to fit the model", NoMemory(Some(BufferUse::Weights))),
    ],
    savings: &[
        (CONTEXT, "lower `contextSize` or `sequences`"),
        (WEIGHTS, "lower `gpuLayers`"),
        (COMPUTE, "lower `batchSize`"),
        (&[BufferUse::Weights, BufferUse::Context], SMALLER_MODEL),
    ],
    fit_more: &[],
    ask_for_gpu: Some("raise `gpuLayers`"),
    other_build: "choose another backend with the variable NODE_LLAMA_CPP_GPU (`cuda` or `vulkan`), or install the libraries that this one needs; `npx node-llama-cpp inspect gpu` tries each",
    show_more: "run `npx node-llama-cpp inspect gpu`",
    ..GENERAL
};

const LLAMA_CPP_PYTHON: Advice = Advice {
    name: "llama-cpp-python",
    signs: &[
        "llama-cpp-python",
        "llama_cpp_python",
        "/llama_cpp/",
        "\\llama_cpp\\",
        "llama_cpp.server",
    ],
    likely_signs: &["llama_cpp", "Failed to create llama_context"],
    savings: &[
        (CONTEXT, "lower `n_ctx`"),
        (WEIGHTS, "lower `n_gpu_layers`"),
        (COMPUTE, "lower `n_batch`"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    ask_for_gpu: Some("pass `n_gpu_layers=-1`"),
    other_build: "reinstall the package with a backend for this GPU, as with `CMAKE_ARGS=-DGGML_CUDA=on pip install --force-reinstall --no-cache-dir llama-cpp-python`",
    show_more: "pass `verbose=True`, and give the whole output",
    ..GENERAL
};

const COMFYUI: Advice = Advice {
    name: "ComfyUI",
    signs: &[
        "ComfyUI",
        "comfyui",
        "/comfy/",
        "\\comfy\\",
        "Set vram state to",
        "Prompt executed in",
        "Exception during processing",
        "Got an OOM",
        "To see the GUI go to",
    ],
    likely_signs: &["got prompt", ": cudaMallocAsync"],
    // Its `execution.py`, `main.py`, `nodes.py`, `server.py`, `comfy/sd.py` and `comfy/model_management.py`.
    rules: &[
        rule("retrying with tiled VAE", WorksAround),
        rule("Got an OOM", NoMemory(None)),
        rule("got prompt", BeginsJob),
        rule("Prompt executed in", EndsJob),
        rule("module for custom nodes", Works),
        rule("To see the GUI go to", Works),
        rule("Device: cuda:", UsesGpu),
        rule("^Device: cpu", UsesCpu),
    ],
    savings: &[
        (COMPUTE, "use a smaller image, fewer frames or a smaller batch"),
        (WEIGHTS, "add `--lowvram`"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    show_more: "give its whole output, from the start",
    ..pytorch::advice::ADVICE
};
