//! Running servers whose model is not wholly on a GPU, although one works.

use super::{Case, Draft, Problem, error_if, outcome::WHO_HOLDS};
use crate::{
    FindingCode as Code,
    doctor::servers::{State, title},
    facts::{RuntimeFacts, Server},
    machine::{pasted, resolve::processes::holders},
    runtimes::advice::Advice,
    util::size::{MIB, readable},
};

/// Merely opening a GPU, as whichgpu itself does, takes less.
const WORTH_NAMING: u64 = 32 * MIB;

pub fn not_on_gpu(case: &Case) -> Vec<Draft> {
    let draft = |&(server, ref state): &(&Server, State)| {
        let no_log = RuntimeFacts {
            runtime: server.runtime.parse().ok(),
            switches: server.futile_options.clone(),
            ..RuntimeFacts::default()
        };
        let advice = Advice::of(&no_log);
        let mut message = format!("{} {}.", title(server), state.describe(case.survey, server));
        let (code, fix) = match state {
            State::Spilled(_, rows) => {
                message.extend(rows.iter().map(|&row| who_holds(case, server, row)));
                (Code::PartialOffload, format!("Free the GPU's memory, and restart the server. {WHO_HOLDS} Or make the model fit. {}", advice.make_room(&no_log)))
            }
            State::CpuBuild => (Code::RuntimeLacksGpu, advice.tell(&[advice.other_build])),
            State::NoBackend => (Code::ModelOnCpu, format!("It is a build for the CPU only, or its backend failed to load. For llama.cpp, `whichgpu doctor --runtime PATH` says which. {}", advice.tell(&[advice.other_build]))),
            State::Hidden(_) => (Code::ModelOnCpu, "Unset or correct that variable where the server is started (for a systemd service, with `sudo systemctl edit NAME`), and restart it.".to_owned()),
            State::Denied(node) => (Code::DeviceAccessDenied, format!("Add the server's account to the group that `ls -l {}` shows, with `sudo usermod -aG GROUP ACCOUNT`, and restart it.", pasted::word(node))),
            State::NoGpuOpen => (Code::ModelOnCpu, "Its backend did not start, or found no GPU. Restart it, in case the driver was not ready, and give its log to `whichgpu doctor --log FILE`. In a container, check that it was given the GPU.".to_owned()),
            State::HoldsTooLittle => (Code::ModelOnCpu, format!("Give its log to `whichgpu doctor --log FILE`. {WHO_HOLDS}")),
            _ => return None,
        };
        let severity = error_if(matches!(state, State::Denied(_) | State::CpuBuild));
        let draft = Draft::new(code, severity, message, fix);
        // Its log, if that was read, is about the same problem.
        Some(match (&server.log, state) {
            (None, _) => draft,
            (_, State::Hidden(_) | State::Denied(_) | State::CpuBuild) => {
                draft.first_to_explain(Problem::NoGpuInUse)
            }
            _ => return None,
        })
    };
    let servers = case.servers.iter().filter(|_| case.thorough && case.has_usable_gpu);
    servers.filter_map(draft).collect()
}

/// A sentence on what is free on a GPU, and on its largest holders, with a space before it.
fn who_holds(case: &Case, server: &Server, row: usize) -> String {
    let Some(free) = case.survey.gpus[row].memory.free_bytes else { return String::new() };
    let (processes, _) = holders(case.facts, &case.survey.machine.cards[row]).unwrap_or_default();
    let others = processes.iter().filter(|it| server.pids.last() != Some(&it.pid));
    let named = others.filter(|it| it.used_bytes >= Some(WORTH_NAMING)).take(3).filter_map(|it| {
        let name = it.name.as_ref().map_or(String::new(), |name| format!(" ({name})"));
        Some(format!("; process {}{name} holds {}", it.pid, readable(it.used_bytes?)))
    });
    format!(" GPU {row} has {} free{}.", readable(free), named.collect::<String>())
}
