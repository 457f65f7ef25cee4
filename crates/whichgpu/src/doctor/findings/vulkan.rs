//! Why Vulkan does not list a GPU.

use super::{Case, Draft, Problem, Subject, packages, warning_if};
use crate::{
    Api, FindingCode as Code, Gpu, Severity, Status, Vendor,
    facts::{DriverManifest, Facts, SourceId, backend::Backend},
    machine::{ggml::routes, pasted, resolve::quirks},
};

/// Variables that replace or filter the loader's drivers.
const DRIVER_VARIABLES: [&str; 4] = [
    "VK_DRIVER_FILES",
    "VK_ICD_FILENAMES",
    "VK_LOADER_DRIVERS_SELECT",
    "VK_LOADER_DRIVERS_DISABLE",
];

/// Drivers that Mesa installs on every machine, though none of them drives a GPU on the PCI bus.
const OTHER_HARDWARE: [&str; 9] = [
    "lvp",
    "asahi",
    "broadcom",
    "freedreno",
    "panfrost",
    "powervr",
    "gfxstream",
    "dzn",
    "vk_swiftshader",
];

fn may_serve(manifest: &DriverManifest, gpu: &Gpu) -> bool {
    match manifest.vendor_id() {
        Some(vendor) => gpu.vendor_id == Some(vendor),
        None => {
            gpu.pci.is_none()
                || !OTHER_HARDWARE.iter().any(|name| manifest.file_name().starts_with(name))
        }
    }
}

fn manifests(facts: &Facts) -> impl Iterator<Item = &DriverManifest> {
    facts.vulkan_setup.iter().flat_map(|setup| &setup.drivers)
}

fn no_vulkan_on(subject: Subject) -> Problem {
    Problem::Unreachable(subject.row, Backend::Vulkan)
}

/// Whether Vulkan should list this GPU and does not. A Mac needs no Vulkan, unless the runtime does.
fn is_missing(case: &Case, Subject { row, card, .. }: Subject) -> bool {
    case.facts.is_probed()
        && !card.has(Api::Vulkan)
        && !card.is_asleep()
        && !card.ambiguous
        && (card.metal().is_none() || case.runtime_needs(row, Backend::Vulkan))
}

/// Under WSL2 an AMD GPU may work through ROCm, which no source there shows.
fn severity_without_vulkan(case: &Case, Subject { row, gpu, .. }: Subject) -> Severity {
    if case.facts.host.wsl && gpu.vendor == Vendor::Amd && !case.runtime_needs(row, Backend::Vulkan)
    {
        return Severity::Warning;
    }
    case.severity_of_losing(row, Backend::Vulkan, Severity::Info)
}

/// Whether Vulkan was asked, through a loader that ggml accepts. If not, its drivers do not matter.
fn has_fit_loader(facts: &Facts) -> bool {
    !matches!(facts.status(SourceId::Vulkan), None | Some(Status::Absent | Status::Skipped))
        && routes::outdated_loader(facts).is_none()
}

fn lists_only_software(facts: &Facts) -> bool {
    let devices = facts.vulkan_devices();
    !devices.is_empty() && devices.iter().all(quirks::is_software)
}

/// Sentences that say which other backends still work on these GPUs.
fn other_routes(case: &Case, victims: &[Subject]) -> String {
    let works = |backend: &Backend| {
        *backend != Backend::Vulkan && victims.iter().any(|it| it.gpu.works_on(*backend))
    };
    let sentence = |backend| {
        let was_started =
            backend == Backend::Cuda && case.facts.status(SourceId::Cuda) == Some(Status::Ok);
        format!(" {backend} {} without it.", if was_started { "works" } else { "should work" })
    };
    Backend::ALL.into_iter().filter(works).map(sentence).collect()
}

/// The loader is not installed, or is too old for ggml.
pub fn loader_unfit(case: &Case) -> Vec<Draft> {
    let (code, fault, victims): (_, _, Vec<_>) =
        if case.facts.status(SourceId::Vulkan) == Some(Status::Absent) {
            let victims = case.subjects().filter(|&it| is_missing(case, it)).collect();
            (Code::VulkanLoaderMissing, "is not installed".to_owned(), victims)
        } else if let Some(version) = routes::outdated_loader(case.facts) {
            let fault = format!("is version {version}, and ggml needs 1.2");
            (Code::VulkanTooOld, fault, case.subjects().collect())
        } else {
            return Vec::new();
        };
    let message = format!(
        "The Vulkan loader, the library through which programs reach Vulkan drivers, {fault}.{}",
        other_routes(case, &victims)
    );
    let fix = packages::loader(case.facts);
    let draft = |victim: Subject| {
        let severity = severity_without_vulkan(case, victim);
        // A loader would not help a GPU that is out of reach altogether.
        let deeper = (!victim.gpu.is_usable()).then_some(no_vulkan_on(victim));
        let draft = Draft::new(code, severity, &message, &fix);
        draft.symptom_of(deeper).cause_of([no_vulkan_on(victim)]).merged_by(0)
    };
    victims.into_iter().map(draft).collect()
}

/// One finding for each manifest that matters here and whose library does not load.
pub fn drivers_that_do_not_load(case: &Case) -> Vec<Draft> {
    let matters = |it: &&DriverManifest| has_fit_loader(case.facts) && !is_spare(case.facts, it);
    let broken =
        manifests(case.facts).filter(matters).filter_map(|it| Some((it, it.error.as_ref()?)));
    let drafts = broken.enumerate().flat_map(|(key, (manifest, error))| {
        broken_driver(case, manifest, error).into_iter().map(move |it| it.merged_by(key))
    });
    drafts.collect()
}

/// A manifest for another CPU architecture is a fault only if a variable names nothing else.
fn is_spare(facts: &Facts, manifest: &DriverManifest) -> bool {
    let is_native_sibling =
        |it: &DriverManifest| it.named_by == manifest.named_by && !it.other_architecture;
    manifest.other_architecture
        && (manifest.named_by.is_none() || manifests(facts).any(is_native_sibling))
}

fn broken_driver(case: &Case, manifest: &DriverManifest, error: &str) -> Vec<Draft> {
    let served = || case.subjects().filter(|it| may_serve(manifest, it.gpu));
    let victims: Vec<_> = served().filter(|&it| is_missing(case, it)).collect();
    let fix = packages::library(case.facts, error).unwrap_or_else(|| match &manifest.named_by {
        Some(variable) => format!("Install what is missing. Or correct or unset {}, which names this driver.", pasted::word(variable)),
        None => "Install what is missing, or reinstall the driver. If you removed the driver, delete that leftover file too.".to_owned(),
    });
    let draft = |severity, others: &str| {
        let message =
            format!("The Vulkan driver {} does not load: {error}.{others}", manifest.path);
        Draft::new(Code::VulkanDriverFailed, severity, message, &fix)
    };
    let others = other_routes(case, &victims);
    let for_victim = |victim: Subject| {
        let severity = case.severity_of_losing(victim.row, Backend::Vulkan, Severity::Warning);
        draft(severity, &others).about(victim.gpu).first_to_explain(no_vulkan_on(victim))
    };
    // Even if it costs no GPU, `doctor` mentions a driver that the user asked for or could use.
    let is_named = manifest.named_by.is_some();
    let is_for_here = manifest.vendor_id().is_some() && served().next().is_some();
    let anyway =
        (case.thorough && (is_named || is_for_here)).then(|| draft(warning_if(is_named), ""));
    victims.into_iter().map(for_victim).chain(anyway).collect()
}

/// The system lists a GPU that Vulkan does not: something hides it, or it has no driver.
pub fn gpu_not_listed(case: &Case, subject: Subject) -> Option<Draft> {
    if !has_fit_loader(case.facts) || !is_missing(case, subject) {
        return None;
    }
    let severity = severity_without_vulkan(case, subject);
    let (name, others) = (&subject.gpu.name, other_routes(case, &[subject]));
    let bound = (subject.kernel_driver())
        .map_or(String::new(), |driver| format!(" has the kernel driver {driver} bound, but"));
    let lacks = format!("{name}{bound} has no working Vulkan driver");
    let get_a_driver = how_to_get_a_driver(case.facts, subject);
    let draft = if let Some((cause, fix)) = hider(case.facts) {
        let message = format!(
            "The system lists {name} and Vulkan does not, probably because of {cause}.{others}"
        );
        Draft::new(Code::VulkanDevicesHidden, severity, message, fix)
    } else if lists_only_software(case.facts) {
        let message = format!("{lacks}: Vulkan lists only a software renderer.{others}");
        Draft::new(Code::SoftwareRendererOnly, severity, message, get_a_driver)
            .cause_of([Problem::OnlySoftware])
    } else {
        Draft::new(Code::VulkanDriverMissing, severity, format!("{lacks}.{others}"), get_a_driver)
    };
    Some(draft.about(subject.gpu).first_to_explain(no_vulkan_on(subject)))
}

fn how_to_get_a_driver(facts: &Facts, subject: Subject) -> String {
    let under_wsl = |runtime: &str| {
        format!(
            "WSL2 has no native Vulkan driver. Install {runtime}, or a build of Mesa that includes Dozen, its Vulkan driver for Direct3D 12."
        )
    };
    let install = match subject.gpu.vendor {
        Vendor::Amd if facts.host.wsl => under_wsl("AMD's ROCm for WSL"),
        Vendor::Intel if facts.host.wsl => under_wsl("Intel's compute runtime for SYCL builds"),
        vendor => packages::vulkan_driver(facts, vendor, subject.kernel_driver()),
    };
    let installed = manifests(facts).find(|it| {
        it.error.is_none()
            && !it.other_architecture
            && it.vendor_id().is_some()
            && may_serve(it, subject.gpu)
    });
    if let Some(manifest) =
        installed.filter(|it| !it.file_name().starts_with("nouveau") && !facts.host.wsl)
    {
        format!(
            "{} loads but does not accept this GPU, so that driver may be too old or too new for it. {install}",
            manifest.path
        )
    } else if let Some(variable) = DRIVER_VARIABLES.iter().find(|it| facts.variable(it).is_some()) {
        format!(
            "Unset {variable}, which limits the drivers that Vulkan loads. If that does not help: {install}"
        )
    } else {
        install
    }
}

/// A variable or layer that is known to remove devices from Vulkan's list, and how to stop it.
fn hider(facts: &Facts) -> Option<(String, String)> {
    let hides = |(name, value): &(&String, &String)| match name.as_str() {
        "MESA_VK_DEVICE_SELECT" | "DRI_PRIME" => value.ends_with('!'),
        "MESA_VK_DEVICE_SELECT_FORCE_DEFAULT_DEVICE" => *value == "1",
        "__VK_LAYER_NV_optimus" => value.ends_with("_only"),
        other => other.ends_with("_ID_FILTER"),
    };
    if let Some((name, value)) = facts.environment.iter().flatten().find(hides) {
        return Some((format!("{name}={value}"), format!("Unset {}.", pasted::word(name))));
    }
    let mut layers = facts.vulkan_setup.iter().flat_map(|it| &it.layers);
    let layer = layers.find(|it| it.name.contains("AMD_switchable_graphics"))?;
    let fix = match pasted::vulkan_switches(facts, &layer.disable) {
        Some(switches) => format!("Set {switches} to turn the layer off."),
        None => "Update or remove the AMD driver that installed the layer.".to_owned(),
    };
    Some((format!("the layer {}", layer.name), fix))
}

/// No source lists a GPU, although Vulkan lists a software renderer or WSL2 may have a GPU.
pub fn software_and_no_gpu(case: &Case) -> Option<Draft> {
    let facts = case.facts;
    let has_no_gpu = case.survey.gpus.is_empty() && facts.is_complete();
    if let Some(error) =
        facts.linux.as_ref().and_then(|it| it.dxg_error.as_ref()).filter(|_| has_no_gpu)
    {
        let message = format!(
            "A GPU may be behind /dev/dxg, WSL2's way to Windows' GPUs, but asking it failed: {error}."
        );
        let fix = "In Windows, update the GPU's driver and run `wsl --update`. Here, install the GPU maker's runtime for WSL, or a build of Mesa that includes Dozen.";
        let draft = Draft::new(Code::VulkanDriverMissing, Severity::Warning, message, fix);
        return Some(draft.cause_of([Problem::OnlySoftware]));
    }
    if !(has_fit_loader(facts) && has_no_gpu && lists_only_software(facts)) {
        return None;
    }
    // Only the system's own list shows that the machine has no GPU, and a dump lacks that list.
    let fix = match facts.is_probed() {
        true => {
            "No GPU was found, so use a CPU build of the runtime: it is faster than this renderer."
        }
        false => {
            "If the machine has a GPU, install its Vulkan driver. Run `whichgpu doctor` on that machine to learn which."
        }
    };
    let message = "Vulkan lists only a software renderer, which runs on the CPU.";
    let draft =
        Draft::new(Code::SoftwareRendererOnly, warning_if(!facts.is_probed()), message, fix);
    Some(draft.cause_of([Problem::OnlySoftware]))
}

/// Vulkan as a whole failed with an error, and a retry with fewer drivers worked.
pub fn works_only_with_fewer_drivers(case: &Case) -> Option<Draft> {
    let facts = case.facts;
    let source = facts.source(SourceId::Vulkan).filter(|it| {
        it.status == Status::Failed && facts.vulkan_culprits.is_empty() && has_fit_loader(facts)
    })?;
    let retry =
        facts.vulkan.as_ref().filter(|it| !it.devices.is_empty() && !it.settings.is_empty())?;
    let detail = source.detail.as_deref().unwrap_or("it fails");
    let message = format!(
        "Vulkan works only when some of its drivers or layers are left out. With all of them, {detail}."
    );
    let fix = match pasted::vulkan_switches(facts, &retry.settings) {
        Some(switches) => format!("Set {switches} to leave out the ones that fail."),
        None => {
            "Update or remove the one that fails. `whichgpu -v` shows what each printed.".to_owned()
        }
    };
    Some(Draft::new(Code::VulkanDriverFailed, Severity::Warning, message, fix))
}
