//! Programs of which we know at most the backend.

use super::{COMMON_ROCM_TARGETS, PROFILES, Profile, Runtime, Target, advice};
use crate::{
    facts::backend::Backend,
    runtimes::{
        invocation::Syntax,
        launcher::Launcher,
        masks::{MaskStyle, RocmMask, Steering},
    },
};

/// Any program. It gets only settings that no runtime that we know chokes on.
pub const UNKNOWN: Profile = Profile {
    runtime: None,
    is_its_program: |_| false,
    syntax: |_| &Syntax::NONE,
    read_files: |asking| asking.invocation.clone(),
    model_settings: &[],
    layers_asked_for: |_| None,
    asks_for_part: |_| false,
    backends: &Backend::ALL,
    rocm_targets: &COMMON_ROCM_TARGETS,
    starts_vulkan: true,
    presumed_routes: |_| Vec::new(),
    wishes: |_| Default::default(),
    has_fit_margin: true,
    ask_build: None,
    learn_need: None,
    learn_router: |_| None,
    plan: |_, _| Err("this runtime makes no plans".to_owned()),
    masks: Some(MaskStyle { rocm: RocmMask::Both, ..MaskStyle::GGML }),
    add_settings: |steering, target| {
        if let Launcher::Container(name) = target.launcher {
            steering.warn(format!("These settings do not reach a container: add --for {name}."));
        }
        PROFILES.iter().for_each(|it| (it.add_in_case)(steering));
    },
    add_in_case: |_| {},
    variables: &[],
    switched_off: |_| None,
    log: None,
    advice: &advice::GENERAL,
    service: None,
};

pub const CUDA: Profile = Profile {
    runtime: Some(Runtime::Cuda),
    backends: &[Backend::Cuda],
    add_settings: |_, _| {},
    ..UNKNOWN
};

pub const ROCM: Profile = Profile {
    runtime: Some(Runtime::Rocm),
    backends: &[Backend::Rocm],
    masks: Some(MaskStyle { rocm: RocmMask::Hip, ..MaskStyle::GGML }),
    add_settings: |_, _| {},
    ..UNKNOWN
};

pub const VULKAN: Profile = Profile {
    runtime: Some(Runtime::Vulkan),
    backends: &[Backend::Vulkan],
    masks: Some(MaskStyle::GGML),
    add_settings: note_driver_filter,
    ..UNKNOWN
};

fn note_driver_filter(steering: &mut Steering, _: &Target) {
    let Some(vendor) = steering.chosen.first().map(|it| steering.gpu(it).vendor) else { return };
    if steering.survey.gpus.iter().any(|gpu| gpu.vendor != vendor) {
        steering.note(
            "Only ggml obeys GGML_VK_VISIBLE_DEVICES. Another Vulkan program can be kept to one \
             driver with VK_LOADER_DRIVERS_SELECT, which changes the indices.",
        );
    }
}
