//! Whether a GPU's memory and its link to the host are as fast as they should be.

use std::time::{Duration, Instant};

use super::scorecard::Scorecard;
use crate::{
    CheckName, FindingCode, Gpu, PcieLink, Severity, TestStatus,
    gather::Gatherer,
    machine::resolve::Machine,
    probe::{Session, compute_test::LinkState},
    util::size::{MIB, readable},
};

/// Healthy cards read well over this share of their nominal bandwidth, with ECC on too.
const LOW_SHARE: f64 = 0.6;
/// A GPU that was this busy before the test shares its memory's time with other work.
const BUSY_PERCENT: u32 = 10;
/// A driver gives its figure for the last period that has ended, which is a second at most.
const BUSY_FADES_IN: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(200);
const NO_CLOCK: &str = "the GPU has no clock to time it by";

fn gigabytes(bytes_per_second: u64) -> String {
    format!("{:.0} GB/s", bytes_per_second as f64 / 1e9)
}

/// Lets the utilisation of work that has just ended fade, such as that of an earlier test. What
/// remains is other work that goes on.
pub fn settle_utilization(gatherer: &Gatherer, session: &mut Session, gpus: &mut [Gpu]) {
    let is_busy = |gpu: &Gpu| gpu.utilization_percent >= Some(BUSY_PERCENT);
    let limit = Instant::now() + BUSY_FADES_IN;
    while gpus.iter().any(is_busy) && Instant::now() < limit {
        std::thread::sleep(LOOK_EVERY);
        session.reread_memory(gatherer.question, gatherer.deadline());
        for now in Machine::resolve(&session.facts).memory_report().gpus {
            if let Some(gpu) = gpus.iter_mut().find(|it| it.id == now.id && is_busy(it)) {
                gpu.utilization_percent = now.utilization_percent.or(gpu.utilization_percent);
            }
        }
    }
}

pub fn judge_bandwidth(scorecard: &mut Scorecard, measured: Option<u64>) {
    const NAME: CheckName = CheckName::Bandwidth;
    // Only a card with much memory has a large cache.
    let total = scorecard.gpu.memory.total_bytes.unwrap_or(u64::MAX);
    let buffer = scorecard.test.buffer_bytes.unwrap_or(0);
    if buffer < (total / 16).min(512 * MIB) {
        let why = format!("a buffer of {} would measure the GPU's cache", readable(buffer));
        return scorecard.skip(NAME, why);
    }
    let Some(measured) = measured else { return scorecard.skip(NAME, NO_CLOCK) };
    scorecard.test.bandwidth_bytes_per_second = Some(measured);
    let detail =
        scorecard.gpu.utilization_percent.filter(|&it| it >= BUSY_PERCENT).map(|percent| {
            format!("the GPU was {percent}% busy with other work, so the figure may be low")
        });
    let nominal = scorecard.test.nominal_bandwidth_bytes_per_second.filter(|_| detail.is_none());
    scorecard.check(NAME, TestStatus::Passed, detail);
    if let Some(nominal) = nominal.filter(|&it| (measured as f64) < it as f64 * LOW_SHARE) {
        let message = format!(
            "{} reads its memory at {}, and its nominal speed is {}. Tokens will come that much slower.",
            scorecard.subject(),
            gigabytes(measured),
            gigabytes(nominal),
        );
        let fix = "Test again while nothing else uses the GPU. Then look for a power-saving mode, a \
                   power or clock limit, or overheating.";
        scorecard.find(FindingCode::BandwidthLow, Severity::Warning, message, fix);
    }
}

/// The most that a link can carry, in bytes a second. Each generation at most doubles the last.
fn capacity(link: LinkState) -> f64 {
    250e6 * f64::from(link.width) * 2_f64.powf(f64::from(link.generation) - 1.0)
}

pub fn judge_link(scorecard: &mut Scorecard, measured: Option<u64>, link: Option<LinkState>) {
    scorecard.test.host_link_bytes_per_second = measured;
    match measured {
        Some(_) => scorecard.check(CheckName::HostLink, TestStatus::Passed, None),
        None => scorecard.skip(CheckName::HostLink, NO_CLOCK),
    }
    // A link that carried more than it can is not the one in use: a virtual machine may make one up.
    let is_true = |link: &LinkState| measured.is_none_or(|it| it as f64 <= capacity(*link));
    let Some(LinkState { width, generation, max_width, max_generation, slot_generation }) =
        link.filter(is_true)
    else {
        return;
    };
    scorecard.test.pcie = Some(PcieLink { width, generation, max_width, max_generation });
    if width < max_width || generation < max_generation {
        let message = format!(
            "Under load, {} has a PCIe {generation}.0 x{width} link, and it supports PCIe \
             {max_generation}.0 x{max_width}. This slows loading a model, and one that is split between \
             devices. A model that fits on the card runs at full speed.",
            scorecard.gpu.name
        );
        let (severity, fix) = if width >= max_width && Some(generation) == slot_generation {
            (Severity::Info, "Nothing needs doing: the slot is no faster.")
        } else {
            (
                Severity::Warning,
                "Look in the board's manual for a faster slot. Reseat the card and any riser, and \
                 check the firmware's PCIe settings. A laptop's link may be all that it has.",
            )
        };
        scorecard.find(FindingCode::LinkDegraded, severity, message, fix);
    }
}
