//! A diagnosis in one sentence.

use super::{
    findings::{Case, is_about_the_model},
    whereabouts::{Whereabouts, counts_layers},
};
use crate::{
    Finding, FindingCode, RunningServer, Severity, facts::RuntimeFacts, runtimes::advice::Advice,
};

/// The worst finding, or else where the model is. It says that nothing is wrong only with what was seen.
pub fn answer(case: &Case, findings: &[Finding], servers: &[RunningServer]) -> String {
    let whereabouts = match servers {
        [] => logged_place(&case.models),
        [server] => Some(server.summary.clone()),
        _ => Some(format!("{} servers, or models of a server, are running.", servers.len())),
    };
    let worst = findings.first().filter(|it| it.severity != Severity::Info);
    match (worst, whereabouts, case.runtime()) {
        (Some(worst), Some(place), _)
            if worst.severity == Severity::Warning && !is_about_the_model(worst) =>
        {
            format!("{place} Warning: {}", first_sentence(&worst.message))
        }
        // Its first sentence says only that the runtime failed.
        (Some(worst), ..) if worst.code == FindingCode::RuntimeFailed => worst.message.clone(),
        (Some(worst), ..) => first_sentence(&worst.message).to_owned(),
        (None, Some(place), _) => place,
        (None, None, Some(runtime)) => {
            format!(
                "Whether a model reaches a GPU was not seen: {}.",
                Advice::of(runtime).show_more
            )
        }
        (None, None, None) if case.has_usable_gpu => {
            "A GPU is usable and no fault was found, but no model was seen running.".to_owned()
        }
        (None, None, None) => "No usable GPU was found.".to_owned(),
    }
}

/// The weights are placed early in a load, which can still fail in ways that we do not know.
fn logged_place(models: &[RuntimeFacts]) -> Option<String> {
    let place = |runtime: &RuntimeFacts| {
        let (place, load) = (Whereabouts::of(runtime).describe(runtime)?, &runtime.outcome.load);
        let is_cut = !load.finished && (counts_layers(runtime) || !load.is_placed());
        Some(place + if is_cut { " The log does not show that the load finished." } else { "" })
    };
    models.iter().filter_map(place).reduce(|all, next| format!("{all} {next}"))
}

fn first_sentence(text: &str) -> &str {
    text.find(". ").map_or(text, |end| &text[..=end])
}
