//! Whether ROCm has kernels for each AMD GPU, with or without `HSA_OVERRIDE_GFX_VERSION`.

use std::collections::BTreeMap;

use super::{Case, Draft, Problem, Subject, error_if, warning_if};
use crate::{
    Api, FindingCode as Code, Os, Severity,
    facts::backend::Backend,
    machine::survey::rocm_target::{OVERRIDE_VARIABLE, suits, target_named_by},
    runtimes::{COMMON_ROCM_BUILD, COMMON_ROCM_TARGETS, Profile},
};

const OTHER_BUILD: &str = "Use a Vulkan build of the runtime, or compile it for this gfx target.";

fn is_on_rocm(case: &Case, subject: Subject) -> bool {
    case.facts.is_probed() && subject.gpu.works_on(Backend::Rocm)
}

fn is_visible(case: &Case, subject: Subject) -> bool {
    is_on_rocm(case, subject) && case.survey.listings.rocm.hider(subject.row).is_none()
}

/// `HSA_OVERRIDE_GFX_VERSION_<n>` overrides one kernel node. The facts do not say which GPU that
/// is, so no GPU's target can be judged.
fn has_override_for_one_gpu(case: &Case) -> bool {
    let is_numbered = |name: &str| name.starts_with(OVERRIDE_VARIABLE) && name != OVERRIDE_VARIABLE;
    case.facts.is_on(Os::Linux)
        && case.facts.environment.iter().flatten().any(|(name, _)| is_numbered(name))
}

/// The override makes ROCm run another family's kernels on a visible GPU, or is not a version.
pub fn override_unsuitable(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, card, gpu } = subject;
    let value = case.survey.override_in_force().filter(|_| !has_override_for_one_gpu(case))?;
    let target = card.chip.gfx_target.as_deref().filter(|_| is_visible(case, subject))?;
    let name = &gpu.name;
    let (message, fix) = match target_named_by(value) {
        _ if suits(value, target) == Some(true) => return None,
        Some(named) => (
            format!(
                "{OVERRIDE_VARIABLE}={value} makes ROCm treat {name} as {named}, but it is {target}, which is of another family. A program that uses it may crash or give wrong results."
            ),
            format!(
                "Unset {OVERRIDE_VARIABLE}. If another GPU needs it, hide this one from ROCm: `whichgpu run --gpu GPU -- COMMAND` shows a command only the GPU that you name."
            ),
        ),
        None => (
            format!(
                "{OVERRIDE_VARIABLE} is \"{value}\", which names no gfx target, so ROCm cannot use {name}."
            ),
            format!("Unset {OVERRIDE_VARIABLE}, or give it three numbers with dots between them."),
        ),
    };
    let severity = error_if(case.runtime_needs(row, Backend::Rocm));
    let draft = Draft::new(Code::RocmOverrideUnsuitable, severity, message, fix);
    Some(draft.about(gpu).cause_of([Problem::Unreachable(row, Backend::Rocm)]))
}

/// GPUs whose gfx target common ROCm builds have no kernels for.
pub fn target_unsupported(case: &Case) -> Vec<Draft> {
    // An override's effect depends only on the target, so one GPU can stand for each.
    let visible = case.subjects().filter(|&it| is_visible(case, it));
    let visible: BTreeMap<_, _> = visible.map(|it| (&it.card.chip.gfx_target, it)).collect();
    let visible: Vec<_> = visible.into_values().collect();
    let draft = |Subject { row, card, gpu }: Subject| {
        let target = card.chip.gfx_target.as_deref();
        let target = target.filter(|it| !card.is_asleep() && lacks_kernels(case, row, it))?;
        let severity = if case.is_spare(gpu) {
            Severity::Info
        } else if case.runtime_needs(row, Backend::Rocm) {
            Severity::Error
        } else {
            warning_if(!gpu.works_on(Backend::Vulkan))
        };
        let message = format!(
            "{} is a {target} chip. Many ROCm builds, {}'s among them, have no kernels for it.",
            gpu.name, COMMON_ROCM_BUILD.advice.name
        );
        let draft =
            Draft::new(Code::RocmTargetUnsupported, severity, message, advice(case, row, &visible));
        Some(draft.about(gpu).cause_of([Problem::Unreachable(row, Backend::Rocm)]))
    };
    case.subjects().filter(|&it| is_on_rocm(case, it)).filter_map(draft).collect()
}

fn lacks_kernels(case: &Case, row: usize, target: &str) -> bool {
    // A service lists a GPU only once it has tried its kernels.
    let has_passed_trial = case.runtime().is_some_and(|it| Profile::of_log(it).service.is_some())
        && case.runtime_devices(row).any(|pair| pair.device.api == Some(Api::Rocm));
    // An override that does not suit the GPU has a finding of its own.
    let override_changes_it = case.survey.override_in_force().is_some_and(|value| {
        suits(value, target) != Some(true)
            || target_named_by(value).is_some_and(|it| COMMON_ROCM_TARGETS.contains(&it.as_str()))
    });
    !(COMMON_ROCM_TARGETS.contains(&target)
        || has_passed_trial
        || override_changes_it
        || has_override_for_one_gpu(case))
}

/// Advises an override only if it would break none of the visible GPUs.
fn advice(case: &Case, row: usize, visible: &[Subject]) -> String {
    let Some(value) = case.survey.harmless_override(row, []) else { return OTHER_BUILD.to_owned() };
    match visible.iter().find(|it| case.survey.harmless_override(row, [it.row]).is_none()) {
        None => format!(
            "Set {OVERRIDE_VARIABLE}={value}, so that ROCm uses the kernels of a similar chip. Or use a Vulkan build of the runtime."
        ),
        Some(victim) => format!(
            "{OTHER_BUILD} Do not set {OVERRIDE_VARIABLE}: it applies to every AMD GPU that ROCm sees, and could break {}.",
            victim.gpu.name
        ),
    }
}
