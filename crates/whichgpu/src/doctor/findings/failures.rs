//! Sources that crashed, did not answer, or were cut short.

use super::{Case, Draft, Problem, error_if, nvidia, wholly_unreachable};
use crate::{
    FindingCode as Code, Severity, Status, Vendor,
    facts::{Culprit, Source, SourceId, backend::Backend},
    machine::pasted,
};

const MAY_BE_SLOW: &str = "It may be stuck, or only slow.";
const WAIT_LONGER: &str =
    "First try again with a longer --timeout. The rest applies only if it still does not answer.";

pub fn worker_failed(case: &Case) -> Option<Draft> {
    let error = case.facts.worker_error.as_ref()?;
    let message =
        format!("whichgpu could not use the worker process in which it loads drivers: {error}.");
    let fix = "Set the worker to a `whichgpu` binary of the same release as this library. If the system refused to start a process, raise its limit on processes.";
    let draft = Draft::new(Code::WorkerFailed, Severity::Error, message, fix);
    Some(draft.cause_of(case.subjects().flat_map(|it| wholly_unreachable(it.row))))
}

pub fn input_truncated(case: &Case) -> Option<Draft> {
    let message = "The dump is cut short, so GPUs or details may be missing.";
    let fix = "Save the whole output to a file, and give whichgpu that file.";
    case.facts.truncated.then(|| Draft::new(Code::InputTruncated, Severity::Warning, message, fix))
}

/// Every Vulkan program loads every driver and layer, so one bad one breaks Vulkan for all GPUs.
/// That is an error unless CUDA or Metal drives each of them.
fn vulkan_breakage(case: &Case, code: Code, message: String, fix: String) -> Draft {
    let rows = 0..case.survey.gpus.len();
    let needs_vulkan =
        |row| case.runtime_needs(row, Backend::Vulkan) || !case.does_without_vulkan(row);
    let is_fatal = rows.is_empty() || rows.clone().any(needs_vulkan);
    Draft::new(code, error_if(is_fatal), message, fix)
        .cause_of(rows.map(|row| Problem::Unreachable(row, Backend::Vulkan)))
}

/// The Vulkan drivers and layers that failed when each was tried apart from the others.
pub fn vulkan_culprits(case: &Case) -> Vec<Draft> {
    case.facts.vulkan_culprits.iter().map(|it| culprit(case, it)).collect()
}

fn culprit(case: &Case, Culprit { name, is_layer, hung, detail, disable }: &Culprit) -> Draft {
    let code = match (is_layer, hung) {
        (true, _) => Code::LayerCrashed,
        (false, true) => Code::DriverHung,
        (false, false) => Code::DriverCrashed,
    };
    let (what, cure) = match is_layer {
        true => ("layer", "Update or remove the program that installed the layer."),
        false => ("driver", "Update or remove the driver."),
    };
    // One that answers VK_INCOMPLETE for ever was seen to misbehave. One that is silent was not.
    let (message, cure) = if *hung && !detail.contains("VK_INCOMPLETE") {
        let source = case.facts.source(SourceId::Vulkan).filter(|it| it.status == Status::TimedOut);
        let waited =
            source.and_then(|it| it.detail.as_ref()).map(|it| format!(" ({it} from Vulkan)"));
        let message = format!(
            "The Vulkan {what} {name} {detail}{}. {MAY_BE_SLOW}",
            waited.unwrap_or_default()
        );
        (message, format!("{WAIT_LONGER} {cure}"))
    } else {
        let message = format!(
            "The Vulkan {what} {name} {detail}. Other Vulkan programs load it too, so they are likely to fail as well."
        );
        (message, cure.to_owned())
    };
    let switches = pasted::vulkan_switches(case.facts, disable);
    let meanwhile = switches.map(|it| format!(" Until then, set {it} to turn it off."));
    let fix = format!("{cure}{}", meanwhile.unwrap_or_default());
    vulkan_breakage(case, code, message, fix)
}

/// The sources that crashed or timed out, where no one driver or layer was found to be at fault.
pub fn sources_lost(case: &Case) -> Vec<Draft> {
    let is_lost = |it: &&Source| {
        matches!(it.status, Status::Crashed | Status::TimedOut)
            && (!it.is(SourceId::Vulkan) || case.facts.vulkan_culprits.is_empty())
    };
    case.facts.sources.iter().filter(is_lost).map(|it| lost_source(case, it)).collect()
}

fn lost_source(case: &Case, source: &Source) -> Draft {
    let (name, advice) = (source.name.to_uppercase(), advice_on(case, source));
    let detail = source.detail.as_deref().unwrap_or("no detail");
    let (code, message, fix) = match source.status {
        Status::Crashed => (
            Code::DriverCrashed,
            format!("{name} died while it was asked about GPUs: {detail}."),
            advice,
        ),
        _ => (
            Code::DriverHung,
            format!("Asking {name} about GPUs timed out: {detail}. {MAY_BE_SLOW}"),
            format!("{WAIT_LONGER} {advice}"),
        ),
    };
    if source.is(SourceId::Vulkan) {
        return vulkan_breakage(case, code, message, fix);
    }
    let victims =
        || case.subjects().filter(|it| nvidia::owns(source) && it.gpu.vendor == Vendor::Nvidia);
    let is_fatal = victims().any(|it| !it.gpu.is_usable());
    Draft::new(code, error_if(is_fatal), message, fix)
        .cause_of(victims().map(|it| Problem::Unreachable(it.row, Backend::Cuda)))
}

fn advice_on(case: &Case, source: &Source) -> String {
    let advice = if source.is(SourceId::Vulkan)
        && case.facts.variable("MESA_VK_DEVICE_SELECT") == Some("list")
    {
        "Unset MESA_VK_DEVICE_SELECT."
    } else if source.is(SourceId::Vulkan) && case.facts.host.elevated {
        "Run whichgpu without raised privileges: in an ordinary terminal on Windows, and without setuid or file capabilities on Linux. With them Vulkan ignores the variables that turn drivers off, so the one at fault cannot be found."
    } else if nvidia::owns(source) {
        "See whether `nvidia-smi` fails too, and look for NVIDIA's \"Xid\" errors in the system log. A reboot usually helps."
    } else if source.is(SourceId::Pdh) {
        "Rebuild Windows' performance counters with `lodctr /R`, as administrator."
    } else {
        "Run `whichgpu -v` to see what the driver printed."
    };
    advice.to_owned()
}
