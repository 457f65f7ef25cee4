//! GPU memory that a driver has moved to RAM, where a model runs many times slower.

use super::{Case, Draft, Subject};
use crate::{
    FindingCode as Code, Kind, Severity, Vendor,
    doctor::servers::{evicted_from, running, title},
    facts::Server,
    util::size::{GIB, MIB, readable},
};

const USE_LESS: &str = "Put fewer layers on the GPU, or use a shorter context. \
    `whichgpu memory --processes` shows what else holds the card's memory.";

/// Drivers start to spill a little before the card is full. This is below the margin of 1 GiB that
/// llama.cpp leaves, so a model that keeps pinned weights in RAM on purpose is not taken for a spill.
const FULL_BELOW: u64 = 768 * MIB;
/// A desktop and a runtime's own buffers share less than this.
const USUAL_SHARED: u64 = GIB;

/// Windows does not say why memory is shared, so it counts as a spill only on a full card.
pub fn on_windows(case: &Case, Subject { card, gpu, .. }: Subject) -> Option<Draft> {
    let shared = card.pdh(case.facts, |it| it.shared_bytes).filter(|&it| it > USUAL_SHARED)?;
    let (total, free) = gpu.memory.total_bytes.zip(gpu.memory.free_bytes)?;
    if gpu.kind != Kind::Discrete || free >= FULL_BELOW.min(total / 10) {
        return None;
    }
    let message = format!(
        "{} is full, and programs have {} more of its memory in RAM, so a model on it probably runs slowly. That figure also counts buffers that a runtime has pinned in RAM on purpose.",
        gpu.name,
        readable(shared)
    );
    let fallback = match gpu.vendor {
        Vendor::Nvidia => {
            " To make CUDA fail and not slow down, set the Sysmem Fallback Policy in NVIDIA's Control Panel to Prefer No Sysmem Fallback."
        }
        _ => "",
    };
    let fix = format!("{USE_LESS}{fallback}");
    Some(Draft::new(Code::MemorySpilled, Severity::Warning, message, fix).about(gpu))
}

/// Metal's limit is only advice: a program may allocate beyond it, and macOS then pages.
pub fn on_a_mac(case: &Case, Subject { card, gpu, .. }: Subject) -> Option<Draft> {
    let allocated = card.metal().filter(|it| it.unified_memory)?.system_allocated_bytes?;
    let limit = gpu.memory.total_bytes.filter(|&it| allocated > it)?;
    let server = running(case.facts).iter().find(|it| it.has_model != Some(false))?;
    let message = format!(
        "{} may be slow, as programs have allocated {} on {}, whose limit is {}. macOS may swap the rest.",
        title(server),
        readable(allocated),
        gpu.name,
        readable(limit)
    );
    let fix = "Close other programs that use the GPU, or use a smaller model or a shorter context.";
    Some(Draft::new(Code::MemorySpilled, Severity::Warning, message, fix.to_owned()).about(gpu))
}

/// amdgpu counts, for each process, what it asked to have in VRAM and has in RAM.
pub fn under_amdgpu(case: &Case) -> Vec<Draft> {
    let draft = |server: &Server, (row, bytes): (usize, u64)| {
        let (gpu, card) = (&case.survey.gpus[row], &case.survey.machine.cards[row]);
        // A card that suspends moves everything to RAM, and takes it back when it is next used.
        let may_have_slept = card.linux().is_some_and(|it| it.can_suspend)
            && gpu.memory.free_bytes.is_some_and(|free| free >= bytes);
        let (severity, effect, fix) = match may_have_slept {
            true => (
                Severity::Info,
                "perhaps only while the card slept",
                "If the server stays slow once it is used again, restart it.",
            ),
            false => (Severity::Warning, "so its model runs slowly", USE_LESS),
        };
        let message = format!(
            "{} has {} in RAM that the driver has moved off {}, {effect}.",
            title(server),
            readable(bytes),
            gpu.name
        );
        Draft::new(Code::MemorySpilled, severity, message, fix).about(gpu)
    };
    let of_server = |server| evicted_from(case.survey, server).map(move |it| draft(server, it));
    running(case.facts).iter().flat_map(of_server).collect()
}
