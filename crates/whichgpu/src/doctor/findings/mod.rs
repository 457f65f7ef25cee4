//! Findings, each a pure function of the facts. `docs/reference/findings.md` describes them.
//!
//! A check reads the [`Case`] and gives [`Draft`]s. A draft says which problems it is the cause of,
//! and which it is only a symptom of. To add a finding, write one function and list it in
//! [`CHECKS`].

mod access;
mod capability;
mod case;
mod draft;
mod failures;
mod faults;
mod identity;
mod memory;
mod not_run;
mod nvidia;
mod outcome;
pub(super) mod packages;
mod rocm;
mod runtime;
mod servers;
mod shared_limit;
mod spilled;
mod visibility;
mod vulkan;

use self::{
    Check::{EachGpu, EachModel, Once, Several},
    case::Subject,
    draft::{Draft, Problem, Sieve, error_if, warning_if, wholly_unreachable},
};
pub(super) use self::{case::Case, draft::is_about_the_model, not_run::not_run};

use crate::{
    Finding,
    facts::{RuntimeFacts, backend::Backend},
};

enum Check {
    /// Runs once.
    Once(fn(&Case) -> Option<Draft>),
    /// Runs once, and can find several things.
    Several(fn(&Case) -> Vec<Draft>),
    /// Runs once for each GPU.
    EachGpu(fn(&Case, Subject) -> Option<Draft>),
    /// Runs once for each model of the named runtime's log.
    EachModel(fn(&Case, &RuntimeFacts) -> Option<Draft>),
}

/// From the kernel up to the runtime, because a cause silences only the symptoms listed after it.
const CHECKS: &[Check] = &[
    EachGpu(access::kept_out_by_the_kernel),
    EachGpu(access::compute_node_closed),
    EachGpu(|case, subject| nvidia::container_lacks(case, subject, Backend::Vulkan)),
    EachGpu(|case, subject| nvidia::container_lacks(case, subject, Backend::Cuda)),
    Once(access::virtio_without_venus),
    Once(failures::worker_failed),
    Once(failures::input_truncated),
    Several(failures::vulkan_culprits),
    Several(failures::sources_lost),
    Once(nvidia::version_mismatch),
    EachGpu(nvidia::driver_failed),
    EachGpu(rocm::override_unsuitable),
    Several(rocm::target_unsupported),
    Several(vulkan::loader_unfit),
    Several(vulkan::drivers_that_do_not_load),
    EachGpu(vulkan::gpu_not_listed),
    Once(vulkan::software_and_no_gpu),
    Once(vulkan::works_only_with_fewer_drivers),
    Several(identity::doubts),
    Several(identity::uuid_collisions),
    Several(identity::duplicates),
    EachGpu(identity::vulkan_mistakes_the_kind),
    Several(visibility::misread_masks),
    EachGpu(visibility::hidden_from_one_backend_only),
    EachGpu(visibility::hidden_on_purpose),
    Once(visibility::too_little_left),
    Several(visibility::mask_names_no_gpu),
    EachGpu(memory::impossible_figures),
    EachGpu(memory::small_bar),
    EachGpu(memory::free_memory_unknown),
    EachGpu(memory::pooled),
    EachGpu(shared_limit::shared_limit),
    EachGpu(spilled::on_windows),
    EachGpu(spilled::on_a_mac),
    Several(spilled::under_amdgpu),
    Several(capability::unusable_routes),
    EachGpu(capability::cpu_may_be_faster),
    Several(capability::switched_off),
    EachGpu(capability::matrix_units_unused),
    EachGpu(capability::build_lacks_feature),
    Once(capability::shader_compiler),
    EachModel(faults::failure),
    Several(faults::refusals),
    Several(servers::not_on_gpu),
    Once(runtime::gave_no_list),
    Several(runtime::logged_failures),
    EachGpu(runtime::lacks_gpu),
    EachGpu(runtime::mistakes_the_kind),
    EachGpu(runtime::integrated_gpu_misjudged),
    Several(runtime::unmatched_devices),
    Once(runtime::only_software),
    EachModel(outcome::not_on_gpu),
];

pub(super) fn all(case: &Case) -> Vec<Finding> {
    let mut sieve = Sieve::default();
    for check in CHECKS {
        sieve.add(match check {
            Once(check) => Vec::from_iter(check(case)),
            Several(check) => check(case),
            EachModel(check) => case.models.iter().filter_map(|it| check(case, it)).collect(),
            EachGpu(check) => case.subjects().filter_map(|it| check(case, it)).collect(),
        });
    }
    sieve.into_findings()
}
