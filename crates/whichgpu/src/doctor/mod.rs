//! What to tell the user: findings, and how a runtime's view compares with ours.

mod answer;
pub mod builds;
mod comparison;
mod findings;
mod servers;
mod shader_gate;
mod whereabouts;

use self::{comparison::Comparison, findings::Case};
use crate::{
    Diagnosis, Report,
    facts::{Facts, RuntimeFacts},
    machine::{resolve, survey::Survey},
    report::SCHEMA,
};

/// How much of the doctor's work a report includes.
#[derive(Clone, Copy)]
pub enum Depth<'a> {
    Listing,
    /// With what the named runtime or log says, if there is one.
    Diagnosis(Option<&'a RuntimeFacts>),
}

pub fn report(facts: &Facts, depth: Depth) -> Report {
    let survey = Survey::new(facts);
    let named = match depth {
        Depth::Diagnosis(runtime) => runtime,
        Depth::Listing => None,
    };
    let servers_log = servers::running(facts).iter().find_map(|it| it.log.as_ref());
    let runtime = named.or(facts.log.as_ref()).or(servers_log);
    let comparison = runtime.map(|runtime| Comparison::new(&survey, runtime));
    let is_diagnosis = matches!(depth, Depth::Diagnosis(_));
    let case = Case::new(&survey, comparison.as_ref(), is_diagnosis);
    let findings = findings::all(&case);
    let diagnosis = is_diagnosis.then(|| {
        let servers: Vec<_> =
            case.servers.iter().map(|(it, state)| state.report(&survey, it)).collect();
        // A log that does not print its devices has not said that there are none.
        let listing = case
            .comparison
            .filter(|it| it.runtime.says_anything() || it.runtime.run_error.is_some());
        Diagnosis {
            not_run: findings::not_run(&case),
            runtime_devices: listing.map(|it| it.devices(&survey)),
            shader_compiler: shader_gate::table(&survey),
            answer: answer::answer(&case, &findings, &servers),
            servers,
        }
    });
    let ignored = survey.machine.set_aside.iter().map(|it| survey.ignored(it)).collect();
    Report {
        schema: SCHEMA,
        origin: facts.origin,
        complete: facts.is_complete(),
        isolated: facts.isolated,
        host: resolve::host(facts),
        gpus: survey.gpus,
        ignored,
        sources: facts.sources.clone(),
        findings,
        diagnosis,
    }
}
