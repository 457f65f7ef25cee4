//! Whether one build would drive one GPU.

use crate::{
    Api, Gpu, Os, Status, Vendor,
    facts::{ComputeCapability, CudaVersion, Facts, SourceId},
    machine::resolve::Card,
    runtimes::llama_cpp::releases::{self, DRIVER_BRANCHES, Kernels},
};

/// Each text is a clause about the GPU, with no full stop.
#[derive(PartialEq)]
pub enum Fit {
    Drives,
    /// Through PTX, which the driver compiles at the first start.
    DrivesOnceCompiled,
    No(String),
    Unknown(String),
}

impl Fit {
    pub fn drives(&self) -> bool {
        matches!(self, Self::Drives | Self::DrivesOnceCompiled)
    }
}

/// The only maker whose GPUs a build is for, with its name.
pub fn maker(kernels: Kernels) -> Option<(Vendor, &'static str)> {
    match kernels {
        Kernels::Cuda(_) => Some((Vendor::Nvidia, "NVIDIA")),
        Kernels::Rocm(_) => Some((Vendor::Amd, "AMD")),
        Kernels::Sycl(_) => Some((Vendor::Intel, "Intel")),
        Kernels::Metal => Some((Vendor::Apple, "Apple")),
        Kernels::Vulkan | Kernels::Cpu => None,
    }
}

/// `os` is the system that the build is for.
pub fn judge(facts: &Facts, card: &Card, gpu: &Gpu, kernels: Kernels, os: Os) -> Fit {
    let through = |api, source| route(facts, gpu, api, source);
    match kernels {
        Kernels::Cuda(toolkit) => cuda(facts, card, toolkit, through(Api::Cuda, SourceId::Nvml)),
        Kernels::Rocm(_) => match (card.chip.gfx_target.as_deref(), gpu.route(Api::Rocm)) {
            (Some(target), _) if !releases::has_rocm_code(os, target) => {
                Fit::No(format!("it is a {target} chip, for which this build has no code"))
            }
            // There the build brings ROCm's runtime, and no kernel interface shows what it will find.
            (_, None) if facts.host.wsl || os == Os::Windows => {
                Fit::Unknown("nothing shows whether ROCm will find it".into())
            }
            (target, _) => match through(Api::Rocm, SourceId::Linux) {
                Fit::Drives if target.is_none() => Fit::Unknown("its gfx target is unknown".into()),
                fit => fit,
            },
        },
        Kernels::Sycl(_) if card.chip.architecture.is_some_and(|it| it.starts_with("gen")) => {
            Fit::No("it is older than Xe, the first generation that this build supports".into())
        }
        Kernels::Sycl(_) => through(Api::Sycl, SourceId::LevelZero),
        Kernels::Metal => through(Api::Metal, SourceId::Metal),
        Kernels::Vulkan => through(Api::Vulkan, SourceId::Vulkan),
        Kernels::Cpu => Fit::No("this build is for the CPU".into()),
    }
}

/// Whether the GPU can be reached through an API. `source` is the one that would have listed it.
fn route(facts: &Facts, gpu: &Gpu, api: Api, source: SourceId) -> Fit {
    let title = api.title();
    if let Some(route) = gpu.route(api) {
        let why = route.reason.trim_end_matches('.');
        return if route.is_usable() { Fit::Drives } else { Fit::No(why.to_owned()) };
    }
    let is_unsettled = gpu.verdict.route.is_none() && gpu.verdict.level == crate::Level::Unknown;
    let missing = match source {
        SourceId::Vulkan => "the Vulkan loader",
        SourceId::LevelZero => "Level Zero",
        SourceId::Nvml => "NVIDIA's driver",
        _ => title,
    };
    match facts.status(source) {
        _ if gpu.asleep => Fit::Unknown("it is asleep, and no driver was asked about it".into()),
        _ if !facts.is_probed() => Fit::Unknown(format!("the input does not show {title}")),
        Some(Status::Absent) if source == SourceId::Nvml && has_nvidias_module(facts) => {
            Fit::Unknown("the driver is loaded, but its library NVML is missing".into())
        }
        Some(Status::Absent) => Fit::No(format!("{missing} is not installed, or not loaded")),
        Some(Status::Ok | Status::Failed) if facts.is_complete() && !is_unsettled => {
            Fit::No(format!("{title} does not list it, and `whichgpu doctor` may say why"))
        }
        // Level Zero is not asked where its loader or its driver is missing.
        None if source == SourceId::LevelZero => Fit::Unknown("Level Zero does not list it".into()),
        _ => Fit::Unknown(format!("{title} gave no sure answer about it")),
    }
}

fn has_nvidias_module(facts: &Facts) -> bool {
    facts.linux_devices().iter().any(|it| it.driver.as_deref() == Some("nvidia"))
}

/// For a GPU whose compute capability is unknown, as in a dump.
fn newest_of(architecture: &str) -> Option<ComputeCapability> {
    match architecture {
        "kepler" => Some(ComputeCapability(3, 7)),
        "maxwell" => Some(ComputeCapability(5, 3)),
        "pascal" => Some(ComputeCapability(6, 2)),
        "volta" => Some(ComputeCapability(7, 2)),
        _ => None,
    }
}

fn cuda(facts: &Facts, card: &Card, toolkit: CudaVersion, route: Fit) -> Fit {
    let capability = card.chip.compute_capability;
    let oldest = releases::oldest_gpu(toolkit);
    if let Some(old) = capability.filter(|&it| it < oldest) {
        return Fit::No(format!(
            "it has compute capability {old}, and builds with CUDA {} need {oldest}",
            toolkit.0
        ));
    } else if card.chip.architecture.and_then(newest_of).is_some_and(|it| it < oldest) {
        return Fit::No(format!(
            "it is older than compute capability {oldest}, which builds with CUDA {} need",
            toolkit.0
        ));
    } else if facts.host.tegra_release.is_some() {
        return Fit::Unknown("a Jetson's CUDA comes with JetPack, so build llama.cpp on it".into());
    } else if route != Fit::Drives {
        return route;
    } else if facts.status(SourceId::Cuda) == Some(Status::Absent) {
        return Fit::No("the driver's CUDA library is not installed".into());
    } else if facts.has_lost(SourceId::Cuda) {
        return Fit::Unknown("CUDA crashed or hung when it was started".into());
    }
    let Some(capability) = capability else {
        return Fit::Unknown("its compute capability is unknown".into());
    };
    let has_machine_code = releases::has_machine_code(toolkit, capability);
    let needed =
        if has_machine_code { releases::driver_for_machine_code(toolkit) } else { toolkit };
    match driver_supports(facts, needed) {
        None => Fit::Unknown(format!("nothing shows whether the driver supports CUDA {needed}")),
        Some((true, _)) if has_machine_code => Fit::Drives,
        Some((true, _)) => Fit::DrivesOnceCompiled,
        Some((false, driver)) => {
            let branch = DRIVER_BRANCHES.iter().find(|it| it.1 == needed);
            let branch = branch.map_or(String::new(), |it| format!(" ({} or later)", it.0));
            let why = if has_machine_code { "" } else { "the build has only PTX for it, so " };
            Fit::No(format!("{why}it needs a driver for CUDA {needed}{branch}, and {driver}"))
        }
    }
}

/// With a clause on what the driver is. An old recording has only the driver's own version.
fn driver_supports(facts: &Facts, needed: CudaVersion) -> Option<(bool, String)> {
    let nvml = facts.nvml.as_ref()?;
    if let Some(newest) = nvml.cuda_version {
        return Some((newest >= needed, format!("this one supports up to {newest}")));
    }
    let branch: u32 = nvml.driver_version.as_ref()?.split('.').next()?.parse().ok()?;
    let supports = match DRIVER_BRANCHES.iter().find(|it| it.1 >= needed) {
        Some(&(first, _)) => branch >= first,
        None if DRIVER_BRANCHES.iter().any(|it| it.0 >= branch) => false,
        None => return None,
    };
    Some((supports, format!("this one is {branch}")))
}
