//! Masks, such as `CUDA_VISIBLE_DEVICES`, that do not do what they appear to.

use super::{Case, Draft, Problem, Subject, error_if, warning_if};
use crate::{
    FindingCode as Code, Severity,
    facts::backend::Backend,
    machine::{
        ggml::routes,
        resolve::quirks,
        survey::listing::{Listing, Slot},
    },
    runtimes::PROFILES,
};

const FIX: &str = "Run `whichgpu pick --ignore-env --gpu GPU`, with the GPU that you want. It prints the right variables for every backend.";

/// The backends that obey a mask, each with what it lists.
fn listings<'a>(case: &Case<'a>) -> impl Iterator<Item = (Backend, &'a Listing)> {
    let listings = &case.survey.listings;
    Backend::ALL.into_iter().filter_map(|backend| Some((backend, listings.of(backend)?)))
}

/// The backends that could drive this GPU if a mask did not hide it, each with that mask's name.
fn hiders<'a>(
    case: &Case<'a>,
    Subject { row, gpu, .. }: Subject,
) -> Vec<(Backend, &'a Listing, &'static str)> {
    let working = listings(case).filter(|&(backend, _)| gpu.works_on(backend));
    working.filter_map(|(backend, it)| Some((backend, it, it.hider(row)?))).collect()
}

fn mismatch(severity: Severity, message: String) -> Draft {
    Draft::new(Code::VisibleDevicesMismatch, severity, message, FIX)
}

/// Masks with an entry that their backend does not understand.
pub fn misread_masks(case: &Case) -> Vec<Draft> {
    let is_fatal = case.comparison.is_some_and(|it| it.pairs.is_empty()) && case.has_usable_gpu;
    let draft = |fault| {
        let message = format!("A variable that selects GPUs does not work as written: {fault}.");
        mismatch(error_if(is_fatal), message)
    };
    listings(case).filter_map(|(_, it)| it.fault.as_ref()).map(draft).collect()
}

/// A mask hides the GPU from one backend, while another backend has no mask and still lists it.
pub fn hidden_from_one_backend_only(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, gpu, .. } = subject;
    // An empty Vulkan mask is the way to switch that backend off, and is not meant to hide a GPU.
    let (closed, _, variable) = hiders(case, subject).into_iter().find(|(backend, it, _)| {
        it.fault.is_none() && !(*backend == Backend::Vulkan && it.is_switched_off())
    })?;
    let is_off = |backend| PROFILES.iter().any(|it| (it.switched_off)(case.facts) == Some(backend));
    let (open, _) = listings(case).find(|&(backend, it)| {
        gpu.works_on(backend)
            && it.shows(row) == Some(true)
            && it.variable.is_none()
            && !is_off(backend)
    })?;
    let message = format!(
        "{variable} hides {} from {closed}, but a program can still reach it through {open}.",
        gpu.name
    );
    // Most machines whose kernel offers ROCm have no ROCm runtime installed.
    Some(mismatch(warning_if(open != Backend::Rocm), message).about(gpu))
}

/// It is no fault of the runtime's if it lacks a GPU that a mask hides.
pub fn hidden_on_purpose(case: &Case, subject: Subject) -> Option<Draft> {
    let problems = listings(case).map(|(backend, _)| Problem::Unreachable(subject.row, backend));
    (!hiders(case, subject).is_empty()).then(|| Draft::intended(problems))
}

/// The masks leave no GPU, or only an integrated one although a discrete one works.
pub fn too_little_left(case: &Case) -> Option<Draft> {
    if listings(case).any(|(_, it)| it.fault.is_some()) {
        return None;
    }
    let is_visible = |it: &Subject| {
        hiders(case, *it).len() < it.gpu.routes.iter().filter(|route| route.is_usable()).count()
    };
    let visible: Vec<_> = case.subjects().filter(is_visible).map(|it| it.gpu).take(2).collect();
    let masks: Vec<_> = listings(case).filter_map(|(_, it)| it.variable).collect();
    let masks = masks.join(" and ");
    match visible[..] {
        [] if case.has_usable_gpu => {
            let severity = error_if(case.comparison.is_some());
            Some(mismatch(severity, format!("Every GPU is hidden, by {masks}.")))
        }
        [only] if case.is_spare(only) => {
            let message = format!(
                "Under {masks}, only the integrated {} is visible, although a discrete GPU is usable.",
                only.name
            );
            Some(Draft::new(Code::IntegratedGpuChosen, Severity::Warning, message, FIX).about(only))
        }
        _ => None,
    }
}

/// ggml takes whatever its Vulkan mask names, even a device that it would otherwise leave out.
pub fn mask_names_no_gpu(case: &Case) -> Vec<Draft> {
    let listing = &case.survey.listings.vulkan;
    let draft = |slot: &Slot| {
        let device = case.facts.vulkan_devices().get(slot.position)?;
        (quirks::is_software(device) || routes::vulkan_shortfall(device).is_some()).then(|| {
            let message = format!(
                "Index {} in GGML_VK_VISIBLE_DEVICES is {}, which is not a GPU that ggml can use. That variable counts every device that Vulkan lists, as `whichgpu --all` shows them: its numbers are raw indices, not the N of VulkanN.",
                slot.position, device.name,
            );
            mismatch(Severity::Warning, message)
        })
    };
    let named = listing.visible.iter().flatten().filter(|_| listing.variable.is_some());
    named.filter_map(draft).collect()
}
