//! The checks that could not be made, and why.

use super::Case;
use crate::{
    Api, Level, Os, SkippedCheck, Status, Vendor,
    doctor::{comparison::Pair, servers::State, whereabouts::Whereabouts},
    facts::SourceId,
    runtimes::{Profile, Service, advice::Advice},
};

pub fn not_run(case: &Case) -> Vec<SkippedCheck> {
    let (facts, gpus) = (case.facts, &case.survey.gpus);
    let mut skipped = Vec::new();
    let mut skip = |check: &str, reason: &str| {
        skipped.push(SkippedCheck { check: check.to_owned(), reason: reason.to_owned() });
    };
    let unplaced = case.runtime().filter(|it| {
        matches!(Whereabouts::of(it), Whereabouts::NotShown) && it.outcome.failure.is_none()
    });
    if let Some(log) = unplaced.filter(|_| case.servers.is_empty()) {
        skip("whether a model reaches a GPU", Advice::of(log).show_more);
    }
    if facts.servers.as_ref().is_some_and(|it| it.only_logs) {
        let reason = "on this system only the log of a running service is read";
        skip("the processes of running servers", reason);
    }
    let states = || case.servers.iter().map(|(_, state)| state);
    if !facts.is_on(Os::Macos) && states().any(|it| matches!(it, State::Unreadable)) {
        let reason = match facts.is_on(Os::Linux) {
            true => "its process may not be read; run `sudo whichgpu doctor`",
            false => "its process may not be read; run `whichgpu doctor` as that account",
        };
        skip("a server of another account", reason);
    }
    if states().any(|it| matches!(it, State::Unknown | State::Offloaded(_))) {
        let reason =
            "no driver counts it for that process, as in a container; give its log with --log FILE";
        skip("how much GPU memory a server holds", reason);
    }
    let mut servers = case.servers.iter().map(|(server, _)| server);
    if servers.clone().all(|it| it.log.is_none())
        && let Some(Service { name, .. }) =
            servers.find_map(|it| Profile::of(it.runtime.parse().ok()?).service)
    {
        let reason = match facts.is_on(Os::Linux) {
            true => &format!(
                "it was not found, or may not be read; try `sudo journalctl -u {name} | whichgpu doctor --log -`"
            ),
            false => {
                "no log file has been written since the server started; save what it prints, and give that with --log FILE"
            }
        };
        skip(&format!("{name}'s log"), reason);
    }
    let why =
        |id| facts.source(id).and_then(|it| it.detail.as_deref()).unwrap_or("it was not asked");
    if !facts.is_probed() {
        let reason =
            "a dump or log does not show them; use the output of `whichgpu record` on that machine";
        skip("kernel drivers, device access, installed drivers and variables", reason);
    } else if gpus.iter().any(|gpu| gpu.vendor == Vendor::Nvidia)
        && matches!(facts.status(SourceId::Cuda), None | Some(Status::Absent | Status::Skipped))
    {
        skip("whether CUDA starts", why(SourceId::Cuda));
    }
    if facts.status(SourceId::Vulkan) == Some(Status::Skipped) {
        skip("Vulkan", why(SourceId::Vulkan));
    }
    if gpus.iter().any(|gpu| gpu.verdict.level == Level::Unknown) {
        skip("the fast paths of some GPUs", "the input does not list those GPUs' features");
    }
    let lacks_banner = |it: &Pair| it.device.api == Some(Api::Vulkan) && it.device.banner.is_none();
    match case.comparison {
        None => skip(
            "which GPUs the runtime itself finds",
            "name it with --runtime PATH, or give --log FILE",
        ),
        Some(it) if it.pairs.iter().any(lacks_banner) => skip(
            "which GPUs the runtime treats as integrated, and which fast paths it uses",
            "only llama-bench prints them: put it in the runtime's folder, or give --log FILE",
        ),
        Some(_) => {}
    }
    skipped
}
