//! What `doctor` knows of vLLM.

use crate::{
    facts::BufferUse::Context,
    runtimes::{
        advice::{Advice, COMPUTE, CONTEXT, SMALLER_MODEL, WEIGHTS},
        log::{
            common_rules::NEW_MODEL,
            rules::{Meaning::*, rule},
        },
        pytorch,
    },
};

const LONG_CONTEXT: &str = "In vLLM, lower `--max-model-len`, or raise `--gpu-memory-utilization`.";

pub const ADVICE: Advice = Advice {
    name: "vLLM",
    processes: &["vllm"],
    signs: &["vLLM", "vllm", "VLLM", "EngineCore", "(APIServer ", "gpu_memory_utilization", "GPU memory utilization", "max_model_len", "Bfloat16 is only supported on GPUs"],
    likely_signs: &["Failed to infer device type"],
    rules: &[
        // Its `v1/worker/gpu_worker.py` and `v1/core/kv_cache_utils.py`, and the older `worker/worker.py`.
        rule("on startup is less than desired", NoMemory(None))
            .cure("In vLLM, lower `--gpu-memory-utilization` below the share that is free, or stop what holds the memory."),
        rule("No available memory for the cache blocks", NoMemory(Some(Context)))
            .cure("The weights leave no room for the cache. In vLLM, raise `--gpu-memory-utilization`, lower `--max-model-len`, use more GPUs with `--tensor-parallel-size`, or use a smaller or a quantised model."),
        rule("To serve at least one request with", NoMemory(Some(Context))).cure(LONG_CONTEXT),
        rule("is larger than the maximum number of tokens", NoMemory(Some(Context))).cure(LONG_CONTEXT),
        // Its `platforms` and `config`.
        rule("Failed to infer device type", NoGpu),
        rule("No platform detected", NoGpu),
        rule("Bfloat16 is only supported on GPUs", Explained).cure("In vLLM, give `--dtype=half`."),
        rule("is not supported for the current GPU", Explained)
            .cure("This GPU is too old for that quantisation. Use the model in another."),
        rule("detected platform cpu", UsesCpu),
        rule("detected platform cuda", UsesGpu),
        rule("detected platform rocm", UsesGpu),
        // Its `model_executor/models/registry.py`, and Transformers' `configuration_auto.py`.
        rule("are not supported for now", Explained).cure(NEW_MODEL),
        rule("does not recognize this architecture", Explained).cure(NEW_MODEL),
        // Its `entrypoints/openai/api_server.py` and `v1/engine`.
        rule("vLLM API server version", Starts),
        rule("completions HTTP/1.1\" 200", Works),
        rule("EngineCore failed to start", Stopped),
        rule("Engine core initialization failed", Stopped),
    ],
    savings: &[
        (CONTEXT, "lower `--max-model-len`"),
        (COMPUTE, "lower `--max-num-seqs` or `--gpu-memory-utilization`"),
        (COMPUTE, "add `--enforce-eager`"),
        (WEIGHTS, "use more GPUs with `--tensor-parallel-size`"),
        (WEIGHTS, SMALLER_MODEL),
    ],
    other_build: "install a release that was built for this GPU and its driver, with the PyTorch that it comes with",
    show_more: "give the whole log, from the server's start",
    ..pytorch::advice::ADVICE
};
