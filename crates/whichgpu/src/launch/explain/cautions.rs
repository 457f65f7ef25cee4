//! What may go wrong with a choice.

use crate::{
    Kind, Os, Scope, Vendor,
    facts::backend::Backend,
    launch::{
        case::Case,
        choose::{Candidate, Request, Room, total_room},
    },
    machine::survey::{
        Survey,
        rocm_target::{OVERRIDE_VARIABLE, suits},
    },
    runtimes::allocation::Allocation,
    util::size::{GIB, readable},
};

/// llama.cpp's default `--fit-target`.
const MARGIN: u64 = GIB;

pub(super) fn all(case: &Case, chosen: &[Candidate], allocation: &Allocation) -> Vec<String> {
    let (survey, request) = (case.survey, &case.request);
    let about_each = chosen.iter().zip(&allocation.portions).flat_map(|(it, portion)| {
        let cautions = about_fit(it, portion.bytes)
            .map(str::to_owned)
            .chain(about_reach(survey, it, portion.bytes))
            .chain(about_kernels(survey, it, chosen));
        cautions.map(|what| format!("{}: {what}.", it.name))
    });
    let several_slices = (chosen.iter().filter(|it| it.is_slice).count() > 1).then(|| {
        "Under older NVIDIA drivers a program sees only the first of several MIG slices.".to_owned()
    });
    let used = request.used(chosen).len();
    let only_first = (used < chosen.len()).then(|| {
        format!(
            "The command uses only {} of these GPUs.",
            if used == 1 { "one".to_owned() } else { used.to_string() }
        )
    });
    // A learnt need comes with a margin that fits it.
    let has_llamas_margin = case.model().is_none()
        && case.answers.router.is_none()
        && case.selection.profile().has_fit_margin;
    let margin = thin_margin(chosen, request).filter(|_| has_llamas_margin);
    let paging = beyond_commit(survey, chosen, request).or(beyond_free(case, chosen, allocation));
    about_each.chain(several_slices).chain(only_first).chain(margin).chain(paging).collect()
}

/// On a Mac, a launch that is alone may be given more than is free, of the GPU or of the RAM.
fn beyond_free(case: &Case, chosen: &[Candidate], allocation: &Allocation) -> Option<String> {
    let only = chosen.first().filter(|_| case.survey.facts.is_on(Os::Macos))?;
    let bytes = allocation.portions.first()?.bytes;
    let in_ram = allocation.host.total() + bytes * u64::from(only.gpu.kind == Kind::Integrated);
    let ram = case.ram().and_then(|it| it.free_bytes).unwrap_or(u64::MAX);
    let excess = bytes.saturating_sub(only.room.free()).max(in_ram.saturating_sub(ram));
    (excess > 0).then(|| {
        format!(
            "This is {} more than is free, so macOS may compress or swap other programs' memory, which is slow.",
            readable(excess)
        )
    })
}

/// Windows commits RAM or page file for all GPU memory. It is no refusal, as a page file may grow.
fn beyond_commit(survey: &Survey, chosen: &[Candidate], request: &Request) -> Option<String> {
    let left = survey.facts.host.ram.commit_available_bytes?;
    let each = request.need_each.unwrap_or(0).saturating_mul(chosen.len() as u64);
    (request.need_on(chosen.len()).max(each) > left).then(|| {
        format!(
            "Windows reserves RAM or page file for GPU memory too, and has only {} left. If the model fails to load, enlarge the page file.",
            readable(left)
        )
    })
}

/// What makes a fit on this unit less than certain.
fn about_fit(chosen: &Candidate, bytes: u64) -> impl Iterator<Item = &'static str> + use<> {
    let gpu = chosen.gpu;
    // ROCm reaches only one of an integrated GPU's pools, which need not be the carve-out.
    let reaches_carve_out =
        chosen.backends[0] != Backend::Rocm || gpu.memory.dedicated == Some(chosen.room.pool);
    let carve_out = gpu.memory.dedicated.and_then(|it| it.free_bytes).filter(|_| reaches_carve_out);
    let needs = bytes > 0;
    let cautions = [
        (
            needs && !chosen.room.is_known(),
            "its free memory is unknown, so it was judged by its total",
        ),
        (
            needs && gpu.memory.scope == Some(Scope::Process),
            "its free memory is a per-process estimate",
        ),
        (
            needs && gpu.kind == Kind::Integrated && Some(bytes) > carve_out,
            "the fit depends on memory that is shared with the system",
        ),
        (
            matches!(gpu.vendor, Vendor::Arm | Vendor::Broadcom | Vendor::Imagination),
            "the CPU may be faster",
        ),
    ];
    cautions.into_iter().filter(|(applies, _)| *applies).map(|(_, what)| what)
}

/// The fit was judged through the first backend, and the command may use another.
fn about_reach(survey: &Survey, one: &Candidate, bytes: u64) -> Option<String> {
    one.backends.iter().skip(1).find_map(|&backend| {
        let pool = survey.pool(one.unit, backend);
        let room = Room { pool, ..one.room }.bytes();
        (pool.total_bytes.is_some() && room < bytes).then(|| {
            format!("a program that uses it through {backend} can have only {}", readable(room))
        })
    })
}

fn about_kernels(survey: &Survey, one: &Candidate, chosen: &[Candidate]) -> Option<String> {
    let own =
        one.gpu.capabilities.silicon.gfx_target.as_deref().filter(|_| one.has(Backend::Rocm))?;
    if survey.override_in_force().is_some_and(|value| suits(value, own) != Some(true)) {
        return Some(format!(
            "it is {own}, on which ROCm fails under your {OVERRIDE_VARIABLE}: unset it"
        ));
    }
    let target = one.unsupported_target?;
    let rows = chosen.iter().filter(|it| it.has(Backend::Rocm)).map(|it| it.unit.row);
    let cure = match survey.harmless_override(one.unit.row, rows) {
        Some(value) => {
            format!("Set {OVERRIDE_VARIABLE}={value} for this command, or use a Vulkan build")
        }
        None => "Use a Vulkan build, or a ROCm build for this target".to_owned(),
    };
    Some(format!("it is {target}, for which common ROCm builds have no kernels. {cure}"))
}

fn thin_margin(chosen: &[Candidate], request: &Request) -> Option<String> {
    let spare = total_room(chosen).checked_sub(request.need?.least)?;
    (spare < MARGIN * chosen.len() as u64).then(|| {
        format!(
            "This leaves {}, less than llama.cpp's own margin of 1 GiB per GPU.",
            readable(spare)
        )
    })
}
