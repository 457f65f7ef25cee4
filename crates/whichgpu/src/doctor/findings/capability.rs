//! Fast paths that are lost, and whether the GPU, a switch, the build or the compiler is to blame.

use super::{Case, Draft, Problem, Subject, nvidia, packages, warning_if};
use crate::{
    CompilerStatus, FindingCode as Code, GgmlVulkan, KernelPath, Route, Severity, Vendor,
    doctor::shader_gate,
    facts::{Facts, Origin, VulkanDevice, backend::Backend, extension},
    machine::{
        ggml::{routes, vulkan_paths},
        pasted,
    },
};

const REBUILD: &str = "Use an official release of the runtime, or rebuild it in a clean folder with a current Vulkan SDK: \
    `cmake -B build -DGGML_VULKAN=ON -DVulkan_GLSLC_EXECUTABLE=PATH`.";

/// The fast paths that are on, by name.
fn paths(ggml: &GgmlVulkan) -> Vec<&'static str> {
    let flags = [
        ("fp16", ggml.fp16),
        ("dot2", ggml.dot2),
        ("bf16", ggml.bf16),
        ("fp4", ggml.fp4),
        ("int dot", ggml.integer_dot),
        ("coopmat2 vector decoding", ggml.decode_vector),
        ("coopmat maintenance1", ggml.coopmat_maintenance1),
    ];
    let matrices =
        ggml.matrix_path.filter(|it| matches!(it, KernelPath::Coopmat | KernelPath::Coopmat2));
    let on = flags.into_iter().filter(|(_, flag)| *flag == Some(true)).map(|(name, _)| name);
    matrices.map(KernelPath::as_str).into_iter().chain(on).collect()
}

/// The Vulkan device through which ggml would drive this GPU, and what ggml uses of it.
fn vulkan_use<'a>(
    Subject { card, gpu, .. }: Subject<'a>,
) -> Option<(&'a VulkanDevice, &'a GgmlVulkan)> {
    let mut devices = card.vulkan_devices().map(|(_, it)| it);
    let device = devices.find(|it| routes::vulkan_shortfall(it).is_none());
    device.zip(gpu.capabilities.ggml.as_ref()).filter(|_| gpu.works_on(Backend::Vulkan))
}

/// A backend lists the GPU, but ggml cannot use it there. One finding for each GPU at most.
pub fn unusable_routes(case: &Case) -> Vec<Draft> {
    let of_gpu = |subject| unusable_routes_of(case, subject);
    case.subjects().flat_map(of_gpu).collect()
}

fn unusable_routes_of(case: &Case, Subject { row, card, gpu }: Subject) -> Vec<Draft> {
    let draft = |route: &Route| {
        // ROCm is closed only by a lack of access, which has a check of its own.
        let backend = Backend::of(route.api).filter(|&it| it != Backend::Rocm)?;
        let fix = match gpu.routes.first().filter(|best| best.is_usable()) {
            Some(best) => format!("Use a {} build of the runtime.", best.api.title()),
            None if nvidia::is_in_mig_mode_without_a_slice(card) => {
                "Create a MIG slice with `nvidia-smi mig -cgi PROFILE -C`, or turn MIG off."
                    .to_owned()
            }
            None => "A newer driver may help. Otherwise run on the CPU, with `--device none`."
                .to_owned(),
        };
        let severity = match case.is_spare(gpu) {
            true => Severity::Info,
            false => case.severity_of_losing(row, backend, Severity::Info),
        };
        let message = format!("{}: {}", gpu.name, route.reason);
        let draft = Draft::new(Code::UnusableForGgml, severity, message, fix).about(gpu);
        Some(draft.first_to_explain(Problem::Unreachable(row, backend)).merged_by(row))
    };
    gpu.routes.iter().filter(|route| !route.is_usable()).filter_map(draft).collect()
}

pub fn cpu_may_be_faster(case: &Case, Subject { gpu, .. }: Subject) -> Option<Draft> {
    let is_small = matches!(gpu.vendor, Vendor::Arm | Vendor::Broadcom | Vendor::Imagination);
    (is_small && gpu.is_usable()).then(|| {
        let message =
            format!("{} is usable, but on GPUs of its class the CPU is often faster.", gpu.name);
        let fix = "Run llama-bench twice and compare: once as it is, and once on the CPU, with `--device none`.";
        Draft::new(Code::CpuMayBeFaster, warning_if(!case.is_spare(gpu)), message, fix).about(gpu)
    })
}

/// Each `GGML_VK_DISABLE_*` variable that costs a GPU a fast path.
pub fn switched_off(case: &Case) -> Vec<Draft> {
    let mut drafts = Vec::new();
    for subject @ Subject { row, gpu, .. } in case.subjects() {
        let Some((device, used)) = vulkan_use(subject) else { continue };
        for switch in used.switches.iter().filter(|it| it.starts_with("GGML_VK_DISABLE_")) {
            let mut lost = paths_without(case.facts, switch, device);
            lost.retain(|it| !paths(used).contains(it));
            if lost.is_empty() {
                continue;
            }
            let message = format!(
                "{switch} turns off {} on {}. The GPU itself supports it.",
                lost.join(" and "),
                gpu.name
            );
            let fix = format!(
                "Unset {}. Setting it to 0 is not enough: any value turns the path off.",
                pasted::word(switch)
            );
            let may_matter = case.runtime_devices(row).next().is_none() || case.runs_on_vulkan(row);
            drafts.push(
                Draft::new(Code::FastPathDisabled, warning_if(may_matter), message, fix).about(gpu),
            );
        }
    }
    drafts
}

/// The fast paths that the device would have if this variable were unset.
fn paths_without(facts: &Facts, switch: &str, device: &VulkanDevice) -> Vec<&'static str> {
    let mut environment = facts.environment.clone();
    environment.iter_mut().for_each(|all| drop(all.remove(switch)));
    let facts = Facts { host: facts.host.clone(), environment, ..Facts::new(Origin::Live) };
    paths(&vulkan_paths::describe(&facts, device))
}

/// The chip has matrix units, but ggml's own rule or the Vulkan driver keeps them idle.
pub fn matrix_units_unused(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, card, gpu } = subject;
    let (device, used) = vulkan_use(subject)?;
    if !card.chip.matrix_units? || !matches!(used.matrix_path?, KernelPath::Fp16 | KernelPath::Fp32)
    {
        return None;
    }
    let other =
        gpu.routes.iter().find(|route| route.is_usable() && route.matrix_cores == Some(true));
    let instead = other.map_or(String::new(), |route| {
        format!(" A {} build of the runtime does use them.", route.api.title())
    });
    let name = &gpu.name;
    let is_allowed = vulkan_paths::vendor_allows_matrices(device, used.tuning_class.as_deref());
    let (severity, message, fix) = if is_allowed == Some(false) {
        let message = format!(
            "{name} has matrix units, but ggml's Vulkan backend does not use them on this GPU and driver."
        );
        (Severity::Info, message, format!("No setting changes that.{instead}"))
    } else if device.has(extension::MATRIX) == Some(false) {
        let message = format!(
            "{name} has matrix units, but its Vulkan driver lacks {}. The driver is to blame, not the GPU.",
            extension::MATRIX
        );
        let fix = match case.facts.host.wsl {
            true => packages::vulkan_driver(case.facts, gpu.vendor, None),
            false => format!("Update the driver.{instead}"),
        };
        (warning_if(case.runs_on_vulkan(row)), message, fix)
    } else {
        return None;
    };
    Some(Draft::new(Code::FastPathDisabled, severity, message, fix).about(gpu))
}

/// The runtime's banner, the line that ggml prints for each Vulkan device, shows a fast path as off
/// although the GPU offers it.
pub fn build_lacks_feature(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, gpu, .. } = subject;
    let (_, used) = vulkan_use(subject)?;
    let own_driver = gpu.capabilities.driver.as_ref().and_then(|it| it.name.as_ref());
    let banner = (case.runtime_devices(row))
        .filter(|it| it.device.driver.is_none() || it.device.driver.as_ref() == own_driver)
        .find_map(|it| it.device.banner.as_ref())?;
    let is_off = |path: &&str| match (*path, banner.matrix_cores.as_deref()) {
        ("coopmat2", Some(cores)) => !cores.starts_with("NV_"),
        ("coopmat", Some(cores)) => cores == "none",
        ("bf16", _) => banner.bf16 == Some(false),
        ("fp4", _) => banner.fp4 == Some(false),
        ("int dot", _) => banner.integer_dot == Some(false),
        _ => false,
    };
    let lost: Vec<_> = paths(used).into_iter().filter(is_off).collect();
    if lost.is_empty() {
        return None;
    }
    let message = format!(
        "{} offers {}, which the runtime says that it does not use. The cause is the build, not the GPU, unless a GGML_VK_DISABLE_* variable was set for that run.",
        gpu.name,
        lost.join(", "),
    );
    Some(Draft::new(Code::BuildLacksFeature, Severity::Warning, message, REBUILD).about(gpu))
}

/// The glslc here would build ggml without a fast path. That is a warning only if the user named
/// it: a compiler that happens to be installed says nothing about a prebuilt runtime.
pub fn shader_compiler(case: &Case) -> Option<Draft> {
    let glslc = case.facts.glslc.as_ref().filter(|_| case.thorough)?;
    let table = shader_gate::table(case.survey);
    let path = table.path.unwrap_or_default();
    let rejected =
        table.extensions.iter().filter(|it| it.usable == Some(true) && it.compiles == Some(false));
    let rejected: Vec<_> = rejected.map(|it| it.name.as_str()).collect();
    let message = match table.status {
        CompilerStatus::NotFound if glslc.named => {
            "The shader compiler given with --glslc was not found.".to_owned()
        }
        CompilerStatus::Broken => format!(
            "{path} is broken: {}. ggml's build would wrongly conclude that it supports every extension, and then fail.",
            table.error.unwrap_or_default()
        ),
        _ if rejected.is_empty() => return None,
        _ => format!(
            "{path} rejects {}, which a GPU here could use. If you build ggml with this compiler, those fast paths are left out with no error.",
            rejected.join(", ")
        ),
    };
    Some(Draft::new(Code::GlslcLacksExtension, warning_if(glslc.named), message, REBUILD))
}
