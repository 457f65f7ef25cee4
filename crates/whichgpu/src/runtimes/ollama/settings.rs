//! ollama's own variables, and the limits of its discovery.

use super::{ROCM_TARGETS, jetpack};
use crate::{
    Kind,
    facts::{Facts, backend::Backend},
    machine::{
        ggml::vulkan_list,
        survey::{listing::ROCR_VARIABLE, unit::Assignment},
    },
    runtimes::{
        Target,
        build::Build,
        masks::{
            Steering,
            inherited::{LLAMA_DEVICE, users_own},
        },
    },
};

pub const INTEGRATED: &str = "OLLAMA_IGPU_ENABLE";
pub const VULKAN: &str = "OLLAMA_VULKAN";

/// A switch as ollama reads it: by Go's rules, except that a value that it cannot read is true.
pub fn switch(facts: &Facts, name: &str) -> Option<bool> {
    let value = facts.variable(name).map(str::trim).filter(|it| !it.is_empty())?;
    Some(!matches!(value, "0" | "f" | "F" | "false" | "False" | "FALSE"))
}

fn wants_integrated(steering: &Steering) -> bool {
    let is_integrated =
        |it: &Assignment| steering.gpu(it).kind == Kind::Integrated && !it.has(Backend::Metal);
    steering.chosen.iter().any(is_integrated)
}

pub fn allow_integrated_gpus(steering: &mut Steering) {
    if wants_integrated(steering) {
        steering.set(INTEGRATED, "1");
    }
}

/// Whether ollama leaves this GPU out of ROCm by itself.
pub fn drops_from_rocm(steering: &Steering, row: usize) -> bool {
    let target = steering.survey.machine.cards[row].chip.gfx_target.as_deref();
    let keeps_integrated = wants_integrated(steering)
        || switch(steering.survey.facts, INTEGRATED).unwrap_or(target == Some("gfx1151"));
    steering.survey.unsupported_target(row, &ROCM_TARGETS).is_some()
        || steering.survey.gpus[row].kind == Kind::Integrated && !keeps_integrated
}

pub fn add(steering: &mut Steering, target: &Target) {
    let facts = steering.survey.facts;
    allow_integrated_gpus(steering);
    switch_vulkan(steering);
    for chosen in steering.chosen {
        let of_cuda = |it: &Build| it.objection(steering.survey, chosen.unit.row, Backend::Cuda);
        let has_cuda = steering.gpu(chosen).route(Backend::Cuda).is_some();
        if let Some(why) = steering.build.filter(|_| has_cuda).and_then(of_cuda) {
            steering.warn(format!("{why}. It will use {}.", chosen.backends[0]));
        }
    }
    if target.allocation.portions.iter().any(|it| it.bytes > 0) {
        steering.warn(
            "Nothing holds ollama to this need: it loads models into whatever is free. By default \
             it unloads them after five idle minutes, and a lease keeps their memory even then.",
        );
    }
    if let Some(jetpack) = facts.host.tegra_release.and_then(jetpack) {
        steering.set("JETSON_JETPACK", jetpack.to_string());
    }
    // ollama tests its Nth visible GPU by the number N, without going through the mask.
    let is_renumbered = |mask: &String| {
        mask != "-1" && mask.split(',').enumerate().any(|(at, it)| it != at.to_string())
    };
    if steering.settings.environment.get(ROCR_VARIABLE).is_some_and(is_renumbered) {
        let is_vulkan_on = steering.settings.environment.get(VULKAN).is_some_and(|it| it == "1");
        let sequel = if is_vulkan_on {
            "It can still use it through Vulkan"
        } else {
            "It then has no GPU, so leave Vulkan open: drop --api"
        };
        steering.warn(format!("Under {ROCR_VARIABLE} ollama may test the wrong AMD GPU, and then drop the chosen one from ROCm. {sequel}."));
    }
    if users_own(facts, LLAMA_DEVICE).is_some() {
        steering.warn(format!("{LLAMA_DEVICE} can make ollama find no GPU: unset it."));
    }
    steering.note(
        "These belong in the environment of ollama's server (`ollama serve`, or its service), not \
         of `ollama run`.",
    );
}

fn switch_vulkan(steering: &mut Steering) {
    // A presumed ROCm route may not be in ollama's build, so Vulkan stays on beside it.
    let needs_vulkan = (0..steering.chosen.len()).any(|place| {
        let is_shown_to = |backend| steering.backends_showing(place).any(|it| it == backend);
        is_shown_to(Backend::Vulkan) && !is_shown_to(Backend::Cuda)
    });
    let hides_vulkan =
        steering.settings.environment.get(vulkan_list::VARIABLE).is_some_and(|it| it == "-1");
    if needs_vulkan
        && !steering.ignores_masks
        && switch(steering.survey.facts, VULKAN) == Some(false)
    {
        steering.warn(format!(
            "Your {VULKAN} is kept, so ollama cannot use the chosen GPUs through Vulkan."
        ));
    } else if needs_vulkan || hides_vulkan {
        steering.set(VULKAN, if needs_vulkan { "1" } else { "0" });
    }
}
