//! Whether NVIDIA's driver and CUDA work. No other check reads NVML's facts.

use super::{Case, Draft, Problem, Subject, access, warning_if, wholly_unreachable};
use crate::{
    Api, FindingCode as Code, Severity, Status, Vendor,
    facts::{Access, Facts, NvmlError, Source, SourceId, backend::Backend},
    machine::{ggml::routes, resolve::Card},
    runtimes::PROFILES,
};

/// What an error code of `cuInit` means, and what to do about it.
pub fn cuda_advice(code: Option<u32>, tegra_release: Option<u32>) -> (&'static str, String) {
    let for_jetson = |release| PROFILES.iter().find_map(|it| (it.advice.for_jetson)(release));
    let (meaning, fix) = match (code, tegra_release.and_then(for_jetson)) {
        (Some(35), Some(advice)) => {
            return (
                "the program was not built for this Jetson's JetPack release",
                format!("Use a build for JetPack. {advice}"),
            );
        }
        (Some(35), None) => (
            "the driver is older than the CUDA runtime",
            "Update NVIDIA's driver, or use a build for an older CUDA.",
        ),
        (Some(34), _) => (
            "the libcuda that was loaded is the CUDA toolkit's placeholder, not the driver's",
            "Take the toolkit's `stubs` folder out of LD_LIBRARY_PATH.",
        ),
        (Some(46), _) => (
            "the devices are busy or unavailable",
            "Another process holds the GPU in exclusive mode; `nvidia-smi` shows which.",
        ),
        (Some(100), _) => (
            "it finds no device",
            "Check CUDA_VISIBLE_DEVICES, and that /dev/nvidia* exist and can be opened.",
        ),
        (Some(802), _) => (
            "the links between the GPUs are not set up",
            "Start the nvidia-fabricmanager service. Its version must match the driver's.",
        ),
        (Some(803 | 804), _) => (
            "libcuda and the kernel module are of different versions",
            "Reboot. If that does not help, remove the copy of libcuda that another driver version left behind.",
        ),
        (Some(999), _) => (
            "an unknown error, which is common after the machine has been suspended",
            "Reload nvidia_uvm (`rmmod nvidia_uvm && modprobe nvidia_uvm`, as root), or reboot.",
        ),
        _ => ("its initialisation failed", "Reboot; if it persists, reinstall NVIDIA's driver."),
    };
    (meaning, fix.to_owned())
}

/// Whether this source is a part of NVIDIA's driver.
pub fn owns(source: &Source) -> bool {
    source.is(SourceId::Nvml) || source.is(SourceId::Cuda)
}

pub fn driver_version(facts: &Facts) -> Option<&str> {
    facts.nvml.as_ref()?.driver_version.as_deref()
}

pub fn is_in_mig_mode_without_a_slice(card: &Card) -> bool {
    card.nvml().is_some_and(|it| it.mig_enabled && it.mig_slices.is_empty())
}

/// Whether NVIDIA's kernel module drives the GPU, but its libraries do not see it.
pub fn lacks_libraries(case: &Case, subject: Subject) -> bool {
    let error = case.facts.nvml.as_ref().and_then(|it| it.init_error);
    subject.kernel_driver() == Some("nvidia")
        && !subject.card.has(Api::Nvml)
        && error != Some(NvmlError::VERSION_MISMATCH)
        && case.facts.is_complete()
}

/// NVIDIA's container runtime mounts only the libraries that `NVIDIA_DRIVER_CAPABILITIES` asks for.
pub fn container_lacks(case: &Case, subject: Subject, backend: Backend) -> Option<Draft> {
    let Subject { row, card, gpu } = subject;
    let capability = match backend {
        Backend::Vulkan if !card.has(Api::Vulkan) => "graphics",
        Backend::Cuda if case.facts.status(SourceId::Cuda) == Some(Status::Absent) => "compute",
        _ => return None,
    };
    let by_default = case.facts.variable("NVIDIA_VISIBLE_DEVICES").map(|_| "compute,utility");
    let granted = case.facts.variable("NVIDIA_DRIVER_CAPABILITIES").or(by_default)?;
    let is_granted = granted.split(',').map(str::trim).any(|it| it == "all" || it == capability);
    if is_granted || !card.has(Api::Nvml) || case.facts.host.wsl {
        return None;
    }
    let severity = case.severity_of_losing(row, backend, warning_if(backend == Backend::Cuda));
    let message = format!(
        "NVIDIA_DRIVER_CAPABILITIES is `{granted}`. Without `{capability}` the container gets no {backend} driver."
    );
    let fix = "Start the container with `-e NVIDIA_DRIVER_CAPABILITIES=compute,graphics,utility`.";
    let draft = Draft::new(Code::ContainerLacksGpu, severity, message, fix);
    Some(draft.about(gpu).cause_of([Problem::Unreachable(row, backend)]))
}

/// The kernel module and the libraries are of different versions, as they are after an update.
pub fn version_mismatch(case: &Case) -> Option<Draft> {
    let facts = case.facts;
    let library = match (&facts.nvml, &facts.cuda) {
        (Some(nvml), _) if nvml.init_error == Some(NvmlError::VERSION_MISMATCH) => &nvml.library,
        (_, Some(cuda)) if matches!(cuda.init_error, Some(803 | 804)) => &cuda.library,
        _ => return None,
    };
    let module = facts.linux.as_ref().and_then(|it| it.nvidia_module_version.as_deref());
    let module = module.or(driver_version(facts)).unwrap_or("of an unknown version");
    let path = library.as_deref().unwrap_or("NVIDIA's library");
    let version = path.split_once(".so.").map(|(_, it)| it).filter(|it| it.contains('.'));
    let version = version.unwrap_or("of another version");
    let message = format!(
        "NVIDIA's kernel module is {module}, but {path} is {version}, so CUDA cannot start."
    );
    let fix = "After a driver update, reboot. If that does not help, the library is left over from another driver version: remove it, or reinstall the driver.";
    let victims = case.subjects().filter(|it| it.gpu.vendor == Vendor::Nvidia);
    let draft = Draft::new(Code::NvidiaVersionMismatch, Severity::Error, message, fix);
    Some(draft.cause_of(victims.flat_map(|it| wholly_unreachable(it.row))))
}

/// The first layer at which an NVIDIA GPU fails: its device file, NVML or CUDA.
pub fn driver_failed(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, card, gpu } = subject;
    if gpu.vendor != Vendor::Nvidia || card.is_asleep() {
        return None;
    }
    let (facts, name) = (case.facts, &gpu.name);
    let severity = case.severity_of_losing(row, Backend::Cuda, Severity::Warning);
    let (is_bound, is_listed) = (subject.kernel_driver() == Some("nvidia"), card.has(Api::Nvml));
    let error = match card.nvml() {
        Some(device) => device.memory_error.filter(|it| !it.is_refusal()),
        None => (facts.nvml.as_ref())
            .filter(|_| is_bound && !card.ambiguous)
            .and_then(|it| it.init_error.or(it.unopened.first().copied())),
    };
    let node = card.linux().and_then(|it| it.node.as_ref());
    let draft = if let Some(node) = node.filter(|it| it.access == Access::Denied && !is_listed) {
        access::denied(case, gpu, node, severity)
    } else if let Some(error) = error {
        let message = format!("NVML, NVIDIA's management library, cannot reach {name}: {error}.");
        let fix = "Look for NVIDIA's \"Xid\" errors in `dmesg`, then reboot. If it happens again, check the card's power cables and that it sits firmly in its slot.";
        Draft::new(Code::NvidiaDriverFailed, severity, message, fix)
            .cause_of(wholly_unreachable(row))
    } else if let Some(code) = routes::cuda_failure(facts).filter(|_| is_bound || is_listed) {
        let (meaning, fix) = cuda_advice(Some(code), facts.host.tegra_release);
        let message =
            format!("{name} is listed, but CUDA does not start: error {code}, {meaning}.");
        Draft::new(Code::CudaInitFailed, severity, message, fix)
    } else if is_bound && !gpu.is_usable() && facts.status(SourceId::Nvml) == Some(Status::Absent) {
        let message = format!(
            "NVIDIA's kernel module drives {name}, but the driver's libraries are not installed."
        );
        let fix =
            "Install the libraries of NVIDIA's driver, in the same version as the kernel module.";
        Draft::new(Code::NvidiaDriverFailed, severity, message, fix)
            .cause_of(wholly_unreachable(row))
    } else {
        return None;
    };
    Some(draft.about(gpu).first_to_explain(Problem::Unreachable(row, Backend::Cuda)))
}
