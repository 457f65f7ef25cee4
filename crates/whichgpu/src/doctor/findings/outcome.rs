//! A model that is not wholly on a GPU, although the user did not ask for that.

use super::{Case, Draft, Problem};
use crate::{
    FindingCode as Code, Severity,
    doctor::whereabouts::Whereabouts,
    facts::{Cause, Outcome, Quote, RuntimeFacts, backend::Backend},
    runtimes::advice::Advice,
    util::size::readable,
};

pub const WHO_HOLDS: &str = "`whichgpu memory --processes` shows what else holds the GPU's memory.";

/// A sentence that quotes the log, with a space before it.
pub fn evidence(Quote { line, text }: &Quote) -> String {
    match text.is_empty() {
        true => format!(" See line {line} of the log."),
        false => format!(" Line {line}: {text}"),
    }
}

/// Whether a model's being on the CPU is a finding of its own, which no failure explains.
pub fn leaves_whereabouts_open(outcome: &Outcome) -> bool {
    let is_stated = outcome.no_gpu.is_some() || outcome.shortage.is_some();
    outcome.failure.as_ref().is_none_or(|it| it.cause == Cause::Other && is_stated)
}

pub fn not_on_gpu(case: &Case, runtime: &RuntimeFacts) -> Option<Draft> {
    let (outcome, whereabouts) = (&runtime.outcome, Whereabouts::of(runtime));
    let is_judged = leaves_whereabouts_open(outcome) && !whereabouts.is_chosen(outcome);
    let what = whereabouts.describe(runtime).filter(|_| is_judged)?;
    let quote = match whereabouts {
        Whereabouts::Partial(layers) => &layers.quote,
        Whereabouts::Overflowing(_, quote) => quote,
        Whereabouts::Cpu(quote) => return Some(on_cpu(case, runtime, &what, quote)),
        Whereabouts::Gpu | Whereabouts::NotShown => return None,
    };
    let (why, fix) = why_not_more(runtime, quote);
    Some(Draft::new(Code::PartialOffload, Severity::Warning, what + &why, fix))
}

fn on_cpu(case: &Case, runtime: &RuntimeFacts, what: &str, quote: &Quote) -> Draft {
    let (advice, outcome) = (Advice::of(runtime), &runtime.outcome);
    let has_gpu =
        outcome.no_gpu.is_none() && (!outcome.offered.is_empty() || outcome.shortage.is_some());
    let (why, fix) = if let Some((api, error)) = runtime.failures.first_key_value() {
        let why = format!(" The runtime's {} backend failed to start: {error}.", api.title());
        (why + &evidence(quote), advice.find_gpu())
    } else if has_gpu {
        why_not_more(runtime, quote)
    } else {
        let why = match outcome.no_gpu {
            Some(_) => format!(" {} found no GPU.", advice.subject()),
            None => " The log names no GPU, so it found none or was told to use none.".to_owned(),
        };
        // Older builds put no layer on a GPU unless they are asked to.
        let is_unasked = outcome.no_gpu.is_none()
            && outcome.load.layers.as_ref().is_some_and(|it| it.offloaded == 0);
        let ask = advice.ask_for_gpu.filter(|_| is_unasked).map(|it| advice.tell(&[it]) + " ");
        (
            why + &evidence(outcome.remark.as_ref().unwrap_or(quote)),
            ask.unwrap_or_default() + &advice.find_gpu(),
        )
    };
    // With no GPU to use, the CPU is the right place.
    let is_unavoidable = case.facts.is_probed() && case.survey.gpus.is_empty() && !has_gpu;
    let severity = if is_unavoidable { Severity::Info } else { Severity::Warning };
    let is_to_blame = |row: usize, backend: Backend| {
        !has_gpu
            && (!case.survey.gpus[row].is_usable() || runtime.backends.contains(&backend.api()))
    };
    let causes = (0..case.survey.gpus.len())
        .flat_map(|row| Backend::ALL.map(|backend| (row, backend)))
        .filter(|&(row, backend)| is_to_blame(row, backend))
        .map(|(row, backend)| Problem::Unreachable(row, backend));
    Draft::new(Code::ModelOnCpu, severity, format!("{what}{why}"), fix)
        .symptom_of(causes.chain([Problem::NoGpuInUse]))
}

/// Why a runtime that has a GPU did not put more on it, with the evidence, and the fix.
fn why_not_more(runtime: &RuntimeFacts, quote: &Quote) -> (String, String) {
    let outcome = &runtime.outcome;
    let free = match outcome.load.free_bytes.map(readable) {
        Some(size) if runtime.devices.len() > 1 => {
            format!(" The GPU with the most free memory had {size}.")
        }
        Some(size) => format!(" {size} of GPU memory was free."),
        None => String::new(),
    };
    let missing = outcome.request.missing_bytes;
    let why = free
        + &missing
            .map_or(String::new(), |it| format!(" The whole model needs {} more.", readable(it)));
    let quote = outcome.shortage.as_ref().unwrap_or(quote);
    let advice = Advice::of(runtime);
    if quote.text.contains("total=\"0 B\"") {
        let why = " It took the GPU's whole memory for 0 B, which is a wrong figure.";
        return (why.to_owned() + &evidence(quote), advice.tell(&[advice.other_build]));
    }
    let is_short = missing.is_some()
        || outcome.request.overflowing_layers.is_some()
        || outcome.shortage.is_some();
    let make_room = format!("{} {WHO_HOLDS}", advice.make_room(runtime));
    let fix = match advice.ask_for_gpu.filter(|_| !is_short) {
        Some(ask) => {
            format!("{make_room} If the GPU has room, and you did not choose this, {ask}.")
        }
        None => make_room,
    };
    (why + &evidence(quote), fix)
}
