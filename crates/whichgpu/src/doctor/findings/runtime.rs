//! What the named runtime or log lists, against what we found.

use super::{Case, Draft, Problem, Subject, nvidia::cuda_advice, outcome::evidence, warning_if};
use crate::{
    Api, FindingCode as Code, Kind, Runtime, Severity,
    doctor::{
        comparison::{Comparison, Match, Pair},
        whereabouts::Whereabouts,
    },
    facts::{Fate, backend::Backend},
    machine::resolve::{Entry, quirks},
    runtimes::{
        advice::Advice,
        log::rules::{self, Meaning},
    },
};

const RUN_DOCTOR_AS_IT: &str =
    "Run `whichgpu doctor` under the runtime's own account and environment.";

/// The comparison, if the runtime said anything about devices.
fn answered<'a>(case: &Case<'a>) -> Option<&'a Comparison<'a>> {
    case.comparison.filter(|it| it.runtime.run_error.is_none() && it.runtime.says_anything())
}

pub fn gave_no_list(case: &Case) -> Option<Draft> {
    let runtime = case.runtime()?;
    let advice = Advice::of(runtime);
    let shows_outcome = case.models.iter().any(|it| {
        it.outcome.failure.is_some()
            || !it.outcome.refusals.is_empty()
            || !matches!(Whereabouts::of(it), Whereabouts::NotShown)
    });
    let draft = if let Some(error) = &runtime.run_error {
        let message = format!("The runtime gave no list of devices: {error}.");
        let fix = "Run it with `--list-devices` by hand. A llama.cpp from before December 2024 lacks that option: give its log with --log instead.";
        Draft::new(Code::RuntimeDiscoveryFailed, Severity::Error, message, fix)
    } else if !runtime.says_anything() && !shows_outcome {
        let message =
            "The log has no line about devices, so it does not show whether a GPU is used.";
        let fix = format!("To see that, {}.", advice.show_more);
        Draft::new(Code::LogLacksDevices, Severity::Info, message, fix)
    } else if runtime.discovery_timed_out {
        let name = advice.name;
        let message = format!(
            "{name}'s search for GPUs timed out, so the machine may have a GPU that {name} did not find."
        );
        let fix = format!(
            "Run `whichgpu doctor` where {name} runs. If a driver does not answer, it says which."
        );
        Draft::new(Code::RuntimeDiscoveryFailed, Severity::Error, message, fix)
    } else {
        return None;
    };
    Some(draft.cause_of([Problem::NoGpuInUse]))
}

/// The failures that a log shows, when the log is all that we know of the machine.
pub fn logged_failures(case: &Case) -> Vec<Draft> {
    let comparison =
        answered(case).filter(|it| it.is_only_source && !it.runtime.discovery_timed_out);
    let Some(Comparison { runtime, pairs, .. }) = comparison else { return Vec::new() };
    let whereabouts = Whereabouts::of(runtime);
    if runtime.failures.is_empty()
        && pairs.is_empty()
        && matches!(whereabouts, Whereabouts::NotShown)
    {
        let advice = Advice::of(runtime);
        let remark = runtime.outcome.remark.as_ref().map(evidence).unwrap_or_default();
        let (message, fix) =
            (format!("{} found no GPU.{remark}", advice.subject()), advice.find_gpu());
        return vec![
            Draft::new(Code::RuntimeLacksGpu, Severity::Warning, message, fix)
                .symptom_of([Problem::NoGpuInUse]),
        ];
    }
    let is_fatal = match whereabouts {
        Whereabouts::Cpu(_) => !whereabouts.is_chosen(&runtime.outcome),
        Whereabouts::NotShown => case.survey.gpus.is_empty(),
        _ => false,
    };
    let severity = if is_fatal { Severity::Error } else { Severity::Info };
    let draft = |(&api, why): (&Api, &String)| {
        let (code, fix) = failure_advice(case, api, why);
        let line = runtime
            .failure_lines
            .get(&api)
            .map_or(String::new(), |it| format!(" See line {it} of the log."));
        let doubt = if code == Code::DriverTooOld {
            " CUDA also says this when there is no driver, and gives no version."
        } else {
            ""
        };
        Draft::new(
            code,
            severity,
            format!("The runtime's {}.{doubt}{line}", failed_to_start(api, why)),
            fix,
        )
        .symptom_of(is_fatal.then_some(Problem::GpuRefused))
        .cause_of(is_fatal.then_some(Problem::NoGpuInUse))
    };
    runtime.failures.iter().map(draft).collect()
}

fn failed_to_start(api: Api, why: &str) -> String {
    format!("{} backend failed to start: {}", api.title(), why.trim_end_matches('.'))
}

fn failure_advice(case: &Case, api: Api, why: &str) -> (Code, String) {
    match Backend::of(api) {
        Some(Backend::Rocm) if why.contains("permission denied") => (
            Code::DeviceAccessDenied,
            "Add the account that the service runs under, which may differ from yours, to the group of /dev/kfd (`ls -l /dev/kfd`), and restart it.".to_owned(),
        ),
        Some(Backend::Cuda) => {
            let error = cuda_error_in(why);
            let code = match error {
                Some(803 | 804) => Code::NvidiaVersionMismatch,
                Some(35) if case.facts.host.tegra_release.is_none() => Code::DriverTooOld,
                _ => Code::CudaInitFailed,
            };
            (code, cuda_advice(error, case.facts.host.tegra_release).1)
        }
        _ if why.contains("Invalid device index") => (Code::VisibleDevicesMismatch, "Correct or unset GGML_VK_VISIBLE_DEVICES.".to_owned()),
        _ => (Code::RuntimeLacksGpu, RUN_DOCTOR_AS_IT.to_owned()),
    }
}

/// The number of the CUDA error that a log gives in words, or as its last word.
fn cuda_error_in(text: &str) -> Option<u32> {
    let of_rules = rules::all().filter_map(|rule| match rule.meaning {
        Meaning::NoCuda(error) => Some((rule.text(), error?)),
        _ => None,
    });
    // These are too vague for a rule, but not in the reason why CUDA did not start.
    let vague = [("insufficient", 35), ("unknown error", 999), ("version mismatch", 803)];
    let in_words = of_rules.chain(vague).find(|(phrase, _)| text.contains(phrase)).map(|it| it.1);
    in_words.or_else(|| text.rsplit(' ').next()?.parse().ok())
}

/// The runtime lists no device for a GPU that works.
pub fn lacks_gpu(case: &Case, Subject { row, gpu, .. }: Subject) -> Option<Draft> {
    let comparison = answered(case).filter(|it| gpu.is_usable() && !it.may_list(row))?;
    let runtime = Some(comparison.runtime).filter(|it| !it.discovery_timed_out)?;
    let routes: Vec<_> = gpu.routes.iter().filter(|it| it.is_usable()).map(|it| it.api).collect();
    let advice = Advice::of(runtime);
    let failure = routes.iter().find_map(|api| Some((*api, runtime.failures.get(api)?)));
    let (cause, fix) = if let Some((api, why)) = failure {
        (format!("Its {}", failed_to_start(api, why)), failure_advice(case, api, why).1)
    } else if let Some(more) = advice.explain_no_gpu {
        let fix = format!(
            "{more} Check the variables and the account of its service, which differ from your shell's."
        );
        ("No line that whichgpu knows says why".to_owned(), fix)
    } else if let Some(api) = routes.iter().find(|api| runtime.backends.contains(api)) {
        let cause = format!(
            "Its build has the {} backend, which failed to start or did not list this GPU",
            api.title()
        );
        (cause, RUN_DOCTOR_AS_IT.to_owned())
    } else {
        let backends = routes.iter().map(|api| api.title()).collect::<Vec<_>>().join(" or ");
        let cause = format!("Its build lacks the backend: there is no sign of {backends} in it");
        let is_llama_cpp =
            runtime.front_end.is_none() && runtime.runtime.is_none_or(|it| it == Runtime::LlamaCpp);
        let builds = if is_llama_cpp {
            case.build_advice(Some(gpu))
        } else {
            advice.tell(&[advice.other_build])
        };
        (cause, format!("Use a build with {backends}. {builds}"))
    };
    // Nobody misses an integrated GPU while the runtime has another GPU.
    let is_spare =
        gpu.kind != Kind::Discrete && comparison.pairs.iter().any(|pair| pair.row().is_some());
    let severity = if is_spare { Severity::Info } else { Severity::Error };
    let message = format!("The runtime lists no device for {}. {cause}.", gpu.name);
    // A build that shows no sign of any backend might have any that the GPU works on.
    let tried = if runtime.backends.is_empty() {
        routes
    } else {
        runtime.backends.iter().copied().collect()
    };
    let problems =
        tried.into_iter().filter_map(Backend::of).map(|it| Problem::Unreachable(row, it));
    let draft = Draft::new(Code::RuntimeLacksGpu, severity, message, fix).about(gpu);
    let unused = (comparison.pairs.is_empty()).then_some(Problem::NoGpuInUse);
    Some(draft.symptom_of(problems.chain([Problem::GpuRefused]).chain(unused)).cause_of(unused))
}

fn how_to_steer(case: &Case, Comparison { runtime, pairs, .. }: &Comparison) -> String {
    let is_card =
        |pair: &&Pair| pair.row().is_some_and(|row| case.survey.gpus[row].kind == Kind::Discrete);
    let mut cards = pairs.iter().filter(is_card);
    let prefer_card = Advice::of(runtime).prefer_card;
    let other_way = cards.find_map(|it| prefer_card(it.device.api?, it.name()));
    let other_way = other_way.map_or(String::new(), |it| format!(" Or {it}."));
    format!("Start it with `whichgpu run`, which shows it only the right GPUs.{other_way}")
}

/// The runtime's device that takes this integrated GPU for discrete, or the reverse.
fn mistaken_device<'a>(case: &Case<'a>, Subject { row, gpu, .. }: Subject) -> Option<&'a Pair<'a>> {
    let is_integrated = match gpu.kind {
        Kind::Integrated => true,
        Kind::Discrete => false,
        _ => return None,
    };
    answered(case)?.on(row).find(|pair| pair.device.integrated == Some(!is_integrated))
}

pub fn mistakes_the_kind(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, gpu, .. } = subject;
    let device = mistaken_device(case, subject)?.name();
    let belief = if gpu.kind == Kind::Integrated { Kind::Discrete } else { Kind::Integrated };
    let message =
        format!("The runtime treats {device} ({}) as {belief}, but it is {}.", gpu.name, gpu.kind);
    let fix = how_to_steer(case, case.comparison?);
    let draft = Draft::new(Code::KindMismatch, Severity::Warning, message, fix);
    Some(draft.about(gpu).symptom_of([Problem::WrongKind(row)]))
}

/// Whether the runtime dropped a card from Vulkan as integrated, and gave its kind to this GPU, which
/// only Vulkan lists and which is then the integrated one.
fn has_kind_of_dropped_card(case: &Case, row: usize) -> bool {
    let was_dropped = |other| {
        mistaken_device(case, other)
            .is_some_and(|it| it.device.fate == Some(Fate::DroppedAsIntegrated))
    };
    case.comparison.is_some_and(|it| it.is_only_source)
        && case.survey.gpus.len() == 2
        && case.runtime_devices(row).all(|it| it.device.api == Some(Api::Vulkan))
        && case.subjects().any(|other| other.row != row && was_dropped(other))
}

/// The runtime uses an integrated GPU although a discrete one works, or leaves one out.
pub fn integrated_gpu_misjudged(case: &Case, subject: Subject) -> Option<Draft> {
    let Subject { row, gpu, .. } = subject;
    let comparison = answered(case)
        .filter(|_| gpu.kind == Kind::Integrated || has_kind_of_dropped_card(case, row))?;
    let (name, has_better) = (&gpu.name, case.has_usable_discrete_gpu);
    let has_fate = |fate| comparison.on(row).any(|pair| pair.device.fate == Some(fate));
    let is_chosen =
        has_fate(Fate::Used) || has_fate(Fate::Offered) && mistaken_device(case, subject).is_some();
    let draft = if is_chosen && has_better {
        let message =
            format!("The runtime uses the integrated {name}, although a discrete GPU is usable.");
        let fix = how_to_steer(case, comparison);
        Draft::new(Code::IntegratedGpuChosen, Severity::Warning, message, fix)
    } else if has_fate(Fate::DroppedAsIntegrated) && !has_fate(Fate::Offered) {
        let advice = Advice::of(comparison.runtime);
        let alone = if has_better { "" } else { ", which is the only GPU" };
        let message = format!("{} leaves out the integrated {name}{alone}.", advice.name);
        let fix = advice.allow_integrated;
        Draft::new(Code::IntegratedGpuDropped, warning_if(!has_better), message, fix)
            .cause_of((!has_better).then_some(Problem::NoGpuInUse))
    } else {
        return None;
    };
    Some(draft.about(gpu))
}

/// The runtime's devices that could each be more than one of our GPUs.
pub fn unmatched_devices(case: &Case) -> Vec<Draft> {
    let draft = |pair: &Pair| {
        let message = format!(
            "The runtime's {} ({}) could be more than one of this machine's GPUs, so it is left out of the comparison.",
            pair.name(),
            pair.device.description
        );
        let fix =
            "Load a model with -v, and give that log with --log. It has each device's PCI address.";
        Draft::new(Code::IdentityAmbiguous, Severity::Info, message, fix)
    };
    let pairs = answered(case).into_iter().flat_map(|it| &it.pairs);
    pairs.filter(|pair| matches!(pair.matched, Match::Ambiguous(_))).map(draft).collect()
}

pub fn only_software(case: &Case) -> Option<Draft> {
    let is_software =
        |pair: &Pair| quirks::is_software_driver(Entry::from_log(0, pair.device).driver_id);
    if !answered(case).is_some_and(|it| !it.pairs.is_empty() && it.pairs.iter().all(is_software)) {
        return None;
    }
    let message = "The runtime's only device is a software renderer, which is slower than the runtime's own CPU backend.";
    let fix = "Install the GPU's Vulkan driver, or run the model on the CPU.";
    let draft = Draft::new(Code::SoftwareRendererOnly, Severity::Warning, message, fix)
        .cause_of([Problem::NoGpuInUse]);
    Some(draft.symptom_of([Problem::OnlySoftware]))
}
