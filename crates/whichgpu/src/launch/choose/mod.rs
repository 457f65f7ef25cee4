//! Chooses units for a request. It is a pure function, and knows nothing of settings.

mod candidate;
mod idle;
mod numbering;
mod request;
mod room;
mod sets;
mod why;

use std::cmp::Reverse;

use self::candidate::{Admission, admit_gpu};
pub use self::{
    candidate::Candidate,
    idle::WORKING_BYTES,
    request::{Need, Request},
    room::Room,
    sets::{Choice, total_room},
    why::{Unmet, Why},
};
use crate::{
    Gpu, Kind, Status,
    facts::{SourceId, backend::Backend},
    launch::selection::{Count, Preference},
    lease::claim::Claims,
    machine::survey::{Survey, unit::Unit},
};

/// What was chosen or why nothing was, and what became of every other unit.
#[derive(Clone)]
pub struct Ranking<'s> {
    pub choice: Result<Choice<'s>, Unmet>,
    pub others: Vec<(Unit, Why)>,
    /// The units that only a shortage could have kept out.
    pub admitted: Vec<Candidate<'s>>,
}

pub fn choose<'s>(survey: &'s Survey, request: &Request, claims: &Claims) -> Ranking<'s> {
    let rows = 0..survey.gpus.len();
    let mut admissions: Vec<_> =
        rows.flat_map(|row| admit_gpu(survey, row, request, claims)).collect();
    if request.named.is_empty() {
        leave_out_unsupported_targets(&mut admissions);
    }
    let candidates = || admissions.iter().filter_map(|(_, it)| it.as_ref().ok());
    let choice = if !survey.gpus.iter().any(Gpu::is_usable) && request.presumed_routes.is_empty() {
        let skips_vulkan = !request.backends.contains(&Backend::Vulkan);
        Err(if skips_vulkan && survey.facts.status(SourceId::Vulkan) == Some(Status::Skipped) {
            Unmet::NoUsableGpuWithoutVulkan
        } else {
            Unmet::NoUsableGpu
        })
    } else if request.named.is_empty()
        || request.count == Some(Count::All) && candidates().next().is_none()
    {
        sets::among(candidates().cloned().collect(), request)
    } else {
        named(survey, &admissions, request).and_then(|members| sets::exactly(members, request))
    };
    let admitted = candidates().cloned().collect();
    let chosen = choice.as_ref().map_or(&[][..], |it| &it.members);
    let others =
        admissions.into_iter().filter(|(unit, _)| chosen.iter().all(|it| it.unit != *unit));
    let others = others
        .map(|(unit, it)| {
            (unit, it.map_or_else(|why| why, |loser| why_it_lost(&loser, chosen, request)))
        })
        .collect();
    Ranking { choice, others, admitted }
}

/// Whether each card that could be chosen has a known bandwidth.
pub fn knows_every_bandwidth(survey: &Survey, request: &Request) -> bool {
    let admissions =
        (0..survey.gpus.len()).flat_map(|row| admit_gpu(survey, row, request, &Claims::new()));
    let candidates = admissions.filter_map(|(_, it)| it.ok());
    candidates.filter(|it| it.gpu.kind == Kind::Discrete).all(|it| it.bandwidth().is_some())
}

/// One GPU without kernels fails a whole ROCm set, so it stays only if there is no other.
fn leave_out_unsupported_targets(admissions: &mut [Admission]) {
    let is_supported =
        |(_, it): &Admission| it.as_ref().is_ok_and(|it| it.unsupported_target.is_none());
    if !admissions.iter().any(is_supported) {
        return;
    }
    for (_, admission) in admissions {
        // An integrated GPU loses to a card anyway, and that is the plainer reason.
        let card = admission.as_ref().ok().filter(|it| it.gpu.kind == Kind::Discrete);
        if let Some(target) = card.and_then(|it| it.unsupported_target) {
            *admission = Err(Why::NoKernels(target.to_owned()));
        }
    }
}

/// The candidates that the user named. Naming a GPU that is divided by MIG gives its allowed slice
/// with the most free memory, and naming one in compute partitions gives all that are allowed.
fn named<'s>(
    survey: &Survey,
    admissions: &[Admission<'s>],
    request: &Request,
) -> Result<Vec<Candidate<'s>>, Unmet> {
    let mut members = Vec::new();
    for &name in &request.named {
        let meant = || admissions.iter().filter(|(unit, _)| unit.overlaps(name)).map(|(_, it)| it);
        let mut allowed: Vec<_> = meant().flatten().cloned().collect();
        // With `--count all`, the names only say which GPUs to consider.
        let is_required = request.count != Some(Count::All);
        if let Some(Err(why)) = meant().next().filter(|_| allowed.is_empty() && is_required) {
            return Err(Unmet::NamedUnusable { name: survey.unit_name(name), why: why.clone() });
        }
        allowed.sort_by_key(Candidate::place);
        if survey.is_sliced(name.row) {
            allowed.sort_by_key(|it| Reverse(it.room.bytes()));
            allowed.truncate(1);
        }
        members.extend(allowed);
    }
    Ok(members)
}

fn why_it_lost(loser: &Candidate, chosen: &[Candidate], request: &Request) -> Why {
    let kind = loser.gpu.kind;
    let is_short = loser.room.bytes() < request.need_on(1);
    let could_have_joined = |last: &Candidate| chosen.len() > 1 && last.gpu.kind == kind;
    let Some(last) = chosen.last().filter(|last| !is_short || could_have_joined(last)) else {
        return if is_short { Why::Holds(loser.room) } else { Why::NotEnoughAlone };
    };
    let wants_all = sets::wants_all(request);
    if kind == Kind::Integrated && last.gpu.kind != kind {
        Why::IntegratedBesideDiscrete
    } else if last.gpu.kind != kind {
        Why::KindsNotMixed(kind)
    } else if wants_all && kind == Kind::Discrete && !loser.is_slice {
        Why::NoSharedRoute
    } else if request.needs_memory() && !loser.room.is_known() && last.room.is_known() {
        Why::FreeMemoryUnknown
    } else if request.preference == Some(Preference::Smallest)
        && loser.room.bytes() > last.room.bytes()
    {
        Why::Larger
    } else if sets::is_slower(loser, last, request) {
        Why::LessBandwidth
    } else if loser.level > last.level && request.preference != Some(Preference::Memory) {
        Why::WorseVerdict { own: loser.level, chosen: last.level }
    } else if loser.room.claim.leases > last.room.claim.leases
        && loser.room.bytes() >= last.room.bytes()
    {
        Why::MoreLeases(loser.room.claim.leases)
    } else if loser.room.bytes() != last.room.bytes() {
        Why::Holds(loser.room)
    } else {
        Why::ComesLater
    }
}
