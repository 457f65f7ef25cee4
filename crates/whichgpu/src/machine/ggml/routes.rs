//! The ways that ggml can reach a GPU, and the verdict on each.

use super::capabilities;
use crate::{
    Capabilities, KernelPath, Level, Route, Verdict,
    facts::{Access, Api, ComputeCapability, Facts, KfdNode, Version, VulkanDevice},
    machine::resolve::{Card, Detail, Entry, memory, offer},
};

/// A route, with the entry that it goes through.
pub struct Way<'c, 'a> {
    pub route: Route,
    pub verdict: Verdict,
    pub entry: &'c Entry<'a>,
    pub capabilities: Capabilities,
}

/// Best first.
pub fn ways<'c, 'a>(facts: &Facts, card: &'c Card<'a>) -> Vec<Way<'c, 'a>> {
    let mut ways: Vec<Way> = Vec::new();
    for way in card.entries.iter().filter_map(|entry| way_through(facts, card, entry)) {
        // Keep one route for each backend: the preferred driver's, unless only a later one works.
        match ways.iter_mut().find(|known| known.route.api == way.route.api) {
            Some(known) if !known.route.is_usable() && way.route.is_usable() => *known = way,
            Some(_) => {}
            None => ways.push(way),
        }
    }
    // Among equals, a route that was seen to work comes before one that is presumed to.
    let tie_break =
        |way: &Way| (way.entry.is_layered(), !matches!(way.route.api, Api::Vulkan | Api::Metal));
    ways.sort_by_key(|way| (way.route.level, tie_break(way)));
    ways
}

impl Verdict {
    /// `what` is what ggml does through the API, such as "uses fp16 kernels".
    fn open(api: Api, level: Level, fast_path: &str, what: &str) -> Self {
        let reason = format!("Through {}, ggml {what}.", api.title());
        Self { level, route: Some(api), fast_path: Some(fast_path.to_owned()), reason }
    }

    fn closed(api: Api, level: Level, reason: impl Into<String>) -> Self {
        Self { level, route: Some(api), fast_path: None, reason: reason.into() }
    }
}

fn way_through<'c, 'a>(
    facts: &Facts,
    card: &'c Card<'a>,
    entry: &'c Entry<'a>,
) -> Option<Way<'c, 'a>> {
    let chip = &card.chip;
    let api = if entry.api == Api::Nvml { Api::Cuda } else { entry.api };
    let capabilities = match (api, entry.detail) {
        (_, Detail::Vulkan(device)) => capabilities::of_vulkan(facts, chip, device),
        (Api::Vulkan, Detail::Logged(device)) => {
            capabilities::of_banner(chip, entry.driver, &device.banner.clone().unwrap_or_default())
        }
        (Api::Cuda, _) => capabilities::of_cuda(chip),
        (Api::Rocm, _) => capabilities::of_rocm(chip),
        (Api::Metal, _) => capabilities::of_metal(chip),
        (_, Detail::LevelZero(_)) => capabilities::of_sycl(chip),
        (Api::Sycl | Api::Other, _) => {
            Capabilities { source: Some(api), ..capabilities::of_chip(chip) }
        }
        _ => return None,
    };
    let verdict = match (obstacle(facts, card, entry, &capabilities), entry.detail) {
        (Some(reason), _) => Verdict::closed(api, Level::Unusable, reason),
        (_, Detail::Vulkan(device)) if offer::matrix2(device).is_none() => {
            judge_without_matrix2(facts, card, device)
        }
        _ if api == Api::Vulkan => judge_vulkan(&capabilities),
        _ => judge_compute(api, &capabilities),
    };
    let flags = capabilities.ggml.as_ref().map(|ggml| (ggml.fp16, ggml.bf16, ggml.integer_dot));
    let (fp16, bf16, integer_dot) =
        flags.unwrap_or((capabilities.fp16, capabilities.bf16, capabilities.integer_dot));
    let route = Route {
        api,
        level: verdict.level,
        fast_path: verdict.fast_path.clone(),
        reason: verdict.reason.clone(),
        memory: memory::reach(card, entry),
        fp16,
        bf16,
        integer_dot,
        matrix_cores: match verdict.level {
            Level::Best | Level::Good => Some(true),
            Level::Unknown => None,
            _ if api == Api::Vulkan => Some(false),
            _ => capabilities.matrix_cores,
        },
    };
    Some(Way { route, verdict, entry, capabilities })
}

/// Whether this account can open a KFD node.
pub fn is_open(facts: &Facts, node: &KfdNode) -> bool {
    let kfd = facts.linux.as_ref().and_then(|linux| linux.kfd.as_ref());
    node.render_accessible && kfd.is_some_and(|kfd| kfd.access == Access::Granted)
}

/// The loader's version, if ggml refuses it.
pub fn outdated_loader(facts: &Facts) -> Option<Version> {
    facts.vulkan.as_ref()?.loader_version.filter(|&version| version < Version(1, 2, 0))
}

/// The code with which CUDA failed to start, unless a mask simply hid every device.
pub fn cuda_failure(facts: &Facts) -> Option<u32> {
    const NO_DEVICE: u32 = 100;
    let is_masked =
        facts.isolated == Some(false) && facts.variable("CUDA_VISIBLE_DEVICES").is_some();
    facts.cuda.as_ref()?.init_error.filter(|&code| code != NO_DEVICE || !is_masked)
}

/// What a device lacks that ggml's Vulkan backend needs.
pub fn vulkan_shortfall(device: &VulkanDevice) -> Option<String> {
    if offer::storage_16bit(device) == Some(false) {
        return Some(
            "the driver lacks storageBuffer16BitAccess, without which ggml refuses it".into(),
        );
    }
    workgroup_shortfall(offer::size(device.limits.workgroup_memory))
}

/// Raspberry Pi's 16 KiB is too little for the smallest of ggml's matrix shaders.
pub fn workgroup_shortfall(bytes: Option<u64>) -> Option<String> {
    let kib = bytes.filter(|&bytes| bytes <= 16 << 10)? >> 10;
    Some(format!("its {kib} KiB of workgroup memory is too little for ggml's matrix shaders"))
}

fn obstacle(
    facts: &Facts,
    card: &Card,
    entry: &Entry,
    capabilities: &Capabilities,
) -> Option<String> {
    let why = match entry.detail {
        Detail::Vulkan(device) => vulkan_shortfall(device).or_else(|| {
            outdated_loader(facts)
                .map(|version| format!("the loader is version {version}, and ggml needs 1.2"))
        }),
        Detail::Logged(_) => {
            workgroup_shortfall(capabilities.driver.as_ref()?.workgroup_memory_bytes)
        }
        Detail::Kfd(node) if !is_open(facts, node) => {
            Some("this account cannot open its KFD node".into())
        }
        Detail::Nvml(device) => match (cuda_failure(facts), card.chip.compute_capability) {
            (Some(code), _) => Some(format!("CUDA fails to start, with error {code}")),
            (_, Some(old)) if old < ComputeCapability(5, 0) => {
                Some(format!("compute capability {old} is below ggml's 5.0"))
            }
            _ if device.mig_enabled && device.mig_slices.is_empty() => {
                Some("MIG is on and has no slice".into())
            }
            _ => device
                .memory_error
                .filter(|error| !error.is_refusal())
                .map(|error| error.to_string()),
        },
        _ => None,
    }?;
    Some(format!("{} cannot be used: {why}.", capabilities.source?.title()))
}

fn judge_vulkan(capabilities: &Capabilities) -> Verdict {
    let ggml = capabilities.ggml.clone().unwrap_or_default();
    let presumed =
        if ggml.shapes_checked { "" } else { ", if the driver has the usual matrix shapes" };
    let attention_too =
        matches!(ggml.flash_attention_path, Some(KernelPath::Coopmat | KernelPath::Coopmat2));
    let open = |level, path, what: &str| Verdict::open(Api::Vulkan, level, path, what);
    match ggml.matrix_path {
        Some(path @ (KernelPath::Coopmat | KernelPath::Coopmat2)) => {
            let (level, what) = match capabilities.silicon.matrix_units {
                Some(false) => (
                    Level::Ok,
                    "cooperative matrices that the driver emulates on silicon with no matrix units",
                ),
                _ if attention_too => (Level::Best, "matrix cores, for flash attention too"),
                _ if ggml.flash_attention_path.is_none() => (Level::Good, "matrix cores"),
                _ => (Level::Good, "matrix cores, though not for flash attention"),
            };
            open(level, path.as_str(), &format!("uses {what}{presumed}"))
        }
        Some(KernelPath::Fp16) => open(Level::Ok, "fp16", "uses fp16 shaders and no matrix cores"),
        Some(_) => open(Level::Slow, "fp32", "has only fp32 shaders"),
        None => Verdict::closed(
            Api::Vulkan,
            Level::Unknown,
            "Vulkan lists it, but the input does not show the features by which ggml chooses its kernels.",
        ),
    }
}

/// If the dump does not show whether coopmat2 works, rate the device without it. It may be better.
fn judge_without_matrix2(facts: &Facts, card: &Card, device: &VulkanDevice) -> Verdict {
    let mut plainer = device.clone();
    plainer.features.matrix_workgroup_scope = Some(false);
    let mut floor = judge_vulkan(&capabilities::of_vulkan(facts, &card.chip, &plainer));
    if floor.level != Level::Unknown {
        floor.reason += " The input does not show whether the faster coopmat2 path works.";
    }
    floor
}

fn judge_compute(api: Api, capabilities: &Capabilities) -> Verdict {
    let open = |level, path, what| Verdict::open(api, level, path, what);
    match (api, capabilities.matrix_cores, capabilities.fp16) {
        (Api::Cuda, Some(true), _) => {
            open(Level::Best, "tensor cores", "uses tensor cores, for flash attention too")
        }
        (Api::Rocm, Some(true), _) => open(
            Level::Good,
            "matrix cores",
            "uses matrix cores; for flash attention that depends on the build",
        ),
        (Api::Sycl, Some(true), Some(true)) => open(
            Level::Good,
            "matrix cores",
            "uses matrix cores by way of Intel's libraries, in a build for fp16",
        ),
        (Api::Metal, ..) => open(Level::Ok, "metal", "uses fp16 kernels"),
        (_, None, Some(true)) => {
            open(Level::Ok, "fp16", "uses fp16, and tensor cores if this model has them")
        }
        (_, _, Some(true)) => open(Level::Ok, "fp16", "uses fp16 and no matrix cores"),
        (_, _, Some(false)) => open(Level::Slow, "fp32", "has no fast fp16"),
        (_, _, None) => Verdict::closed(
            api,
            Level::Unknown,
            format!("{} lists it, but nothing says what it can do.", api.title()),
        ),
    }
}
