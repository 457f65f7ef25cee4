//! The failures that a log states, and the reasons that it gives for leaving a GPU out.

use super::{
    Case, Draft, Problem, error_if,
    memory::page_file_advice,
    nvidia,
    outcome::{WHO_HOLDS, evidence, leaves_whereabouts_open},
};
use crate::{
    Api, FindingCode as Code, Gpu, Runtime, Severity,
    doctor::whereabouts::{Whereabouts, of_model},
    facts::{BufferUse, Cause, Fate, Fault, RuntimeFacts},
    machine::survey::rocm_target::{OVERRIDE_VARIABLE, usual_override},
    runtimes::{Profile, advice::Advice, build::how_to_get, log::rules},
    util::size::readable,
};

/// What ended the model's last load, or an earlier one.
pub fn failure(case: &Case, runtime: &RuntimeFacts) -> Option<Draft> {
    let outcome = &runtime.outcome;
    let fault = outcome.failure.as_ref().or(outcome.earlier_failure.as_ref())?;
    if fault.cause == Cause::Other && runtime.run_error.is_some() {
        return None;
    }
    let (code, message, fix) = describe(case, runtime, &[fault]);
    let message = of_model(runtime, &message);
    let has_worked_since = outcome.is_past
        || outcome.load.finished
        || outcome.load.is_placed()
        || matches!(fault.cause, Cause::LibraryMissing { .. });
    Some(if outcome.failure.is_some() {
        let explains_all = case.models.len() == 1 && !leaves_whereabouts_open(outcome);
        Draft::new(code, Severity::Error, message, fix)
            .cause_of(explains_all.then_some(Problem::NoGpuInUse))
    } else if has_worked_since {
        let message =
            format!("An earlier attempt failed, and the last one shows no such failure. {message}");
        Draft::new(code, Severity::Info, message, format!("Only if it happens again: {fix}"))
    } else {
        // What follows may be only the output of `--version`, or a service's restart.
        let is_service = Profile::of_log(runtime).service.is_some();
        Draft::new(code, error_if(!is_service), message, fix)
    })
}

/// One finding for each kind of refusal, however many GPUs it hit.
pub fn refusals(case: &Case) -> Vec<Draft> {
    let Some(runtime) = case.runtime() else { return Vec::new() };
    let mut groups: Vec<(Severity, Vec<&Fault>)> = Vec::new();
    for fault in &runtime.outcome.refusals {
        let Some(severity) = severity_of(runtime, fault) else { continue };
        let is_alike = |other: &Fault| match (&other.cause, &fault.cause) {
            (Cause::LacksKernels { .. }, Cause::LacksKernels { .. }) => other.api == fault.api,
            (theirs, ours) => theirs == ours,
        };
        match groups.iter_mut().find(|(it, group)| *it == severity && is_alike(group[0])) {
            Some((_, group)) => group.push(fault),
            None => groups.push((severity, vec![fault])),
        }
    }
    let draft = |(severity, group): (Severity, Vec<&Fault>)| {
        let (code, message, fix) = describe(case, runtime, &group);
        Draft::new(code, severity, message, fix)
            .cause_of((severity == Severity::Error).then_some(Problem::NoGpuInUse))
            .cause_of((severity != Severity::Info).then_some(Problem::GpuRefused))
    };
    groups.into_iter().map(draft).collect()
}

/// `None` if another library of the same backend took the GPU, as a service has several for CUDA.
fn severity_of(runtime: &RuntimeFacts, fault: &Fault) -> Option<Severity> {
    let (outcome, whereabouts) = (&runtime.outcome, Whereabouts::of(runtime));
    let is_taken = |(api, name): &(Api, String)| {
        Some(*api) == fault.api && fault.device.as_ref().is_none_or(|it| it == name)
    };
    let is_vague =
        |it: &Fault| matches!(it.cause, Cause::LibraryMissing { .. } | Cause::SearchFailed);
    // A service tries every vendor's libraries, so a reason that names a GPU is the better one.
    let is_outranked = Profile::of_log(runtime).service.is_some()
        && is_vague(fault)
        && (!outcome.refusals.iter().all(is_vague)
            || runtime.devices.iter().any(|it| it.fate == Some(Fate::DroppedAsIntegrated)));
    Some(if outcome.offered.iter().any(is_taken) {
        return None;
    } else if is_outranked || whereabouts.is_chosen(outcome) && !whereabouts.uses_gpu() {
        Severity::Info
    } else if outcome.offered.is_empty() && !whereabouts.uses_gpu() {
        Severity::Error
    } else if fault.api == Some(Api::Cuda) && fault.device.is_some() {
        // The card is idle, or on Vulkan, which is slower. What ROCm refuses is often a spare.
        Severity::Warning
    } else {
        Severity::Info
    })
}

/// The code, message and fix for faults of one kind. There must be at least one.
fn describe(case: &Case, runtime: &RuntimeFacts, faults: &[&Fault]) -> (Code, String, String) {
    let fault = faults[0];
    let devices = listed(faults.iter().filter_map(|it| it.device.clone()));
    let gpu = devices.as_deref().unwrap_or("the GPU");
    let advice = Advice::of(runtime);
    let (code, message, fix) = match &fault.cause {
        &Cause::OutOfMemory { bytes, in_ram, purpose } => {
            let place = if in_ram { "RAM".to_owned() } else { format!("memory on {gpu}") };
            let size =
                bytes.map_or(String::new(), |it| format!(" when it asked for {}", readable(it)));
            let what = match purpose {
                Some(BufferUse::Weights) => " for the model's weights",
                Some(BufferUse::Context) => " for the context (the KV cache)",
                Some(BufferUse::Compute) => " for a compute buffer",
                Some(BufferUse::Vae) => " for decoding the image (the VAE)",
                None => "",
            };
            let message = format!("The runtime ran out of {place}{size}{what}.");
            let fix = if in_ram && purpose != Some(BufferUse::Vae) {
                advice.use_less_ram(runtime)
            } else {
                format!("{} {WHO_HOLDS}", advice.use_less(runtime, bytes, purpose))
            };
            (Code::OutOfMemory, message, fix + page_file_advice(case))
        }
        Cause::LacksKernels { .. } => {
            let targets = listed(faults.iter().filter_map(|it| target_of(runtime, it)));
            let named = targets.as_ref().map_or(String::new(), |it| format!(" ({it})"));
            let message = format!("This build of the runtime has no code for {gpu}{named}.");
            (
                Code::BuildLacksKernels,
                message,
                other_build(case, runtime, fault, targets.as_deref()),
            )
        }
        Cause::DriverTooOld { found, needed } => {
            let is_amd = fault.api == Some(Api::Rocm);
            let maker = if is_amd { "AMD" } else { "NVIDIA" };
            let found = found.as_deref().or(nvidia::driver_version(case.facts).filter(|_| !is_amd));
            let found = found.map_or(String::new(), |it| format!(" {it}"));
            let (need, release) = match needed {
                Some(needed) => (format!(", which needs {needed} for {gpu}"), needed.as_str()),
                None => (String::new(), "its current release"),
            };
            let message =
                format!("{maker}'s driver{found} is too old for this build of the runtime{need}.");
            let fix = format!(
                "Update {maker}'s driver to {release}, and reboot. Or use a build of {} for an older driver.",
                advice.name
            );
            (Code::DriverTooOld, message, fix)
        }
        Cause::LibraryMissing { library } => (
            Code::RuntimeLibraryMissing,
            format!("The runtime needs the library {library}, which it cannot find."),
            format!(
                "{}.",
                how_to_get(
                    library,
                    runtime.runtime == Some(Runtime::LlamaCpp) && runtime.front_end.is_none()
                )
            ),
        ),
        Cause::DeviceLost => (
            Code::DeviceLost,
            format!("The runtime lost {gpu}, which was reset or hung while in use."),
            format!(
                "Restart it. If it happens again, run `whichgpu test`, look for the reset in the system's log (`sudo dmesg` on Linux), and update the driver. Less work at a time helps if the driver's time limit was hit. {}",
                advice.use_less(runtime, None, Some(BufferUse::Compute))
            ),
        ),
        &Cause::CudaFailed { error } => {
            let (meaning, fix) = nvidia::cuda_advice(error, case.facts.host.tegra_release);
            let code = if matches!(error, Some(803 | 804)) {
                Code::NvidiaVersionMismatch
            } else {
                Code::CudaInitFailed
            };
            (code, format!("{} cannot start CUDA: {meaning}.", advice.subject()), fix)
        }
        Cause::NoGpu => (
            Code::RuntimeLacksGpu,
            format!("{} found no GPU.", advice.subject()),
            advice.find_gpu(),
        ),
        Cause::NoBackend => (
            Code::RuntimeLacksGpu,
            format!("This build of {} has no GPU backend that works here.", advice.name),
            advice.tell(&[advice.other_build]),
        ),
        Cause::SearchFailed => (
            Code::RuntimeDiscoveryFailed,
            format!(
                "{}'s search for GPUs failed with {}.",
                advice.subject(),
                fault.api.unwrap_or(Api::Other).title()
            ),
            advice.find_gpu(),
        ),
        Cause::Other => (
            Code::RuntimeFailed,
            format!("{} failed.", advice.subject()),
            format!(
                "Read the log around that line, and search the reports of {} for it.",
                advice.name
            ),
        ),
    };
    let own_cure = rules::find(&fault.quote.text).and_then(|(rule, _)| rule.cure);
    let mut fix = own_cure.map_or(fix, str::to_owned);
    if let Some(tokens) =
        runtime.outcome.request.fitting_tokens.filter(|_| code == Code::OutOfMemory)
    {
        fix += &format!(" The log says that {tokens} tokens would fit.");
    }
    (code, message + &evidence(&fault.quote), fix)
}

fn listed(names: impl Iterator<Item = String>) -> Option<String> {
    let names: std::collections::BTreeSet<_> = names.collect();
    names.into_iter().reduce(|all, name| format!("{all} and {name}"))
}

/// The target that the line names, or else that of the device that failed.
fn target_of(runtime: &RuntimeFacts, fault: &Fault) -> Option<String> {
    if let Cause::LacksKernels { target: Some(target) } = &fault.cause {
        return Some(target.clone());
    }
    let mut suspects = runtime.devices.iter().filter(|it| {
        it.api == fault.api && (fault.device.is_none() || it.runtime_name == fault.device)
    });
    let device = suspects.next().filter(|_| suspects.next().is_none())?;
    let capability = device.compute_capability.map(|it| format!("compute capability {it}"));
    device.gfx_target.clone().or(capability)
}

fn other_build(case: &Case, runtime: &RuntimeFacts, fault: &Fault, target: Option<&str>) -> String {
    let target = target.filter(|it| !it.contains(" and "));
    let similar_chip = target.and_then(usual_override).map_or(String::new(), |it| {
        format!(" On Linux, {OVERRIDE_VARIABLE}={it} makes ROCm use the kernels of a similar chip.")
    });
    let program = Advice::of(runtime);
    if !program.has_cmake_options {
        return program.tell(&[program.other_build]) + &similar_chip;
    }
    // The advice must be for the GPU that failed, so it is given only if that one is known.
    let has_target = |gpu: &&Gpu| {
        let silicon = &gpu.capabilities.silicon;
        let capability =
            silicon.compute_capability.as_ref().map(|it| format!("compute capability {it}"));
        target.is_some() && silicon.gfx_target.clone().or(capability).as_deref() == target
    };
    let gpus = &case.survey.gpus;
    let gpu = gpus
        .iter()
        .find(has_target)
        .or(gpus.first().filter(|_| gpus.len() == 1 && target.is_none()));
    let builds = (runtime.runtime == Some(Runtime::LlamaCpp))
        .then(|| format!(" {}", case.build_advice(gpu)));
    let (name, advice) = (program.name, similar_chip + &builds.unwrap_or_default());
    let option = match target.map(|it| (it, it.strip_prefix("compute capability "))) {
        Some((_, Some(number))) => {
            format!("-DCMAKE_CUDA_ARCHITECTURES={}", number.replace('.', ""))
        }
        Some((gfx, None)) => format!("-DGPU_TARGETS={gfx}"),
        None if fault.api == Some(Api::Rocm) => {
            return format!("Use a Vulkan build of {name}, or rebuild it on this machine.{advice}");
        }
        None => "-DCMAKE_CUDA_ARCHITECTURES=native".to_owned(),
    };
    let option = crate::machine::pasted::word(&option);
    format!("Use a Vulkan build of {name}, or rebuild it with `{option}`.{advice}")
}
