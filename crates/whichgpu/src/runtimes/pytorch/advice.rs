//! What `doctor` knows of the programs on PyTorch.

use crate::runtimes::{
    advice::{Advice, COMPUTE, GENERAL, WEIGHTS},
    log::rules::{Meaning::*, rule},
};

pub const ADVICE: Advice = Advice {
    name: "PyTorch",
    processes: &["python", "pt_"],
    signs: &["PyTorch", "pytorch", "torch.cuda", "torch._C", "/torch/", "\\torch\\", "torch.OutOfMemoryError", "Torch not compiled", "TORCH_USE_"],
    likely_signs: &["torch", "CUDA out of memory", "HIP out of memory", "GPUs are available", "NVIDIA driver on your system", "RuntimeError: CUDA", "RuntimeError: HIP", "cuDNN error", "Allocation on device", "FP16 is not supported"],
    rules: &[
        // Its `c10/cuda/CUDAFunctions.cpp`.
        rule("NVIDIA driver on your system is too old", OldDriver),
        rule("Found no NVIDIA driver", NoGpu)
            .cure("Install NVIDIA's driver, or give the container the GPU (`--gpus all`). For another maker's GPU, install the PyTorch that was built for it."),
        rule("No CUDA GPUs are available", NoCuda(Some(100))),
        rule("No HIP GPUs are available", NoGpu),
        rule("CUDA unknown error", NoCuda(Some(999))),
        rule("CUDA driver initialization failed", NoCuda(None)),
        // Its `torch/cuda/__init__.py` and `torch/serialization.py`.
        rule("with CUDA capability sm_", NoKernels),
        rule("PyTorch no longer supports this GPU", NoKernels),
        rule("Torch not compiled with ", NoBackend),
        rule("torch.cuda.is_available() is False", NoGpu),
        // Its allocators: `c10/core/impl/alloc_cpu.cpp`, `c10/cuda`, `c10/xpu` and `aten/src/ATen/mps`.
        rule("DefaultCPUAllocator: ", NoRam),
        rule("CUDA out of memory", NoMemory(None)),
        rule("HIP out of memory", NoMemory(None)),
        rule("XPU out of memory", NoMemory(None)),
        rule("MPS backend out of memory", NoMemory(None)),
        rule("Allocation on device", NoMemory(None)),
        rule("^OutOfMemoryError: ", NoMemory(None)),
        rule("torch.OutOfMemoryError: ", NoMemory(None)),
        rule("cuda.OutOfMemoryError: ", NoMemory(None)),
        // Ray's `memory_monitor`, under vLLM.
        rule("node running low on memory", NoRam),
        // Stable Diffusion web UI's `modules/launch_utils.py`, and Whisper's `transcribe.py`.
        rule("Torch is not able to use GPU", NoGpu),
        rule("FP16 is not supported on CPU", UsesCpu),
        // Gradio and uvicorn, which serve many such programs.
        rule("Running on local URL", Works),
        rule("Application startup complete", Works),
    ],
    savings: &[
        (COMPUTE, "use a smaller batch or shorter inputs"),
        (WEIGHTS, "load the model in half precision or quantised"),
    ],
    drop_pipeline: None,
    ask_for_gpu: None,
    other_build: "install a PyTorch that was built for this GPU and its driver, from pytorch.org; a Blackwell card such as an RTX 50 needs one for CUDA 12.8 or later, and a Pascal or older card one for CUDA 12.6 or earlier",
    show_more: "run `whichgpu memory --processes` while it runs",
    ..GENERAL
};
