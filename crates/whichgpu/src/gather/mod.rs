//! Carries out a probe set on this machine. Probes only observe and the resolver only decides; this is
//! where what the resolver has decided so far steers the probes that run next.

mod gatherer;
pub mod probe_set;
pub mod servers;

use std::time::Instant;

pub use self::gatherer::Gatherer;
use self::probe_set::ProbeSet;
use crate::{
    Kind, Scope, Status, Vendor,
    facts::{Access, Facts, LinuxDevice, SourceId, Variables},
    machine::resolve::{Authority, Card, Machine},
    probe::{self, Question, SYSTEM_PROBES, Session, manifests},
};

/// Asks the probe set's drivers beside the system's own sources. Under `no_wake` the system is asked
/// first, to learn which GPUs are asleep, and then only the drivers that would wake none.
pub fn gather(session: &mut Session, probes: &ProbeSet, question: Question, deadline: Instant) {
    let question = Question { cuda_version: probes.wants_cuda_version(), ..question };
    probes.mark_skipped(&mut session.facts);
    let mut drivers = probes.drivers().to_vec();
    drivers.retain(|&driver| probe::is_asked_here(driver));
    if question.no_wake {
        session.ask(SYSTEM_PROBES, question, deadline);
        ask_drivers(session, &drivers, question, deadline);
    } else {
        session.ask(&[&drivers, SYSTEM_PROBES].concat(), question, deadline);
    }
    if let Some(driver) = probes.follow_up(&session.facts).filter(|_| Instant::now() < deadline) {
        ask_drivers(session, &[driver], question, deadline);
    }
    if probes.inspects_vulkan_setup(&session.facts) {
        let may_load = sleepers(&session.facts).next().is_none() && Instant::now() < deadline;
        session.inspect_vulkan_setup(may_load, deadline);
    }
}

/// Asks the drivers, but under `no_wake` skips any that would wake a GPU.
pub fn ask_drivers(
    session: &mut Session,
    drivers: &[SourceId],
    question: Question,
    deadline: Instant,
) {
    let allowed: Vec<_> = drivers
        .iter()
        .copied()
        .filter(|&probe| !question.no_wake || spare_sleepers(session, probe))
        .collect();
    session.ask(&allowed, question, deadline);
}

fn sleepers(facts: &Facts) -> impl Iterator<Item = &LinuxDevice> {
    facts.linux_devices().iter().filter(|device| device.asleep)
}

/// Whether the driver can be asked without waking a GPU. If it cannot, it is recorded as skipped.
/// Vulkan can often be, once it is told to load only the drivers of GPUs that are awake.
fn spare_sleepers(session: &mut Session, driver: SourceId) -> bool {
    const WOULD_WAKE: &str = "it would wake a sleeping GPU";
    let facts = &session.facts;
    let obstacle = if facts.status(SourceId::Linux).is_some() && facts.linux.is_none() {
        Some("nothing says which GPUs are asleep")
    } else if driver == SourceId::Vulkan {
        match vulkan_without_sleepers(facts) {
            Some(settings) => {
                session.vulkan_settings = settings;
                None
            }
            None => Some(WOULD_WAKE),
        }
    } else {
        let opens =
            |gpu: &LinuxDevice| driver.vendor_id().is_none_or(|id| gpu.vendor_id == Some(id));
        sleepers(facts).any(opens).then_some(WOULD_WAKE)
    };
    if let Some(why) = obstacle {
        session.close(driver);
        session.facts.skip(driver, why);
    }
    obstacle.is_none()
}

/// Variables that make Vulkan load only the drivers of vendors whose GPUs are all awake. `None` if
/// there is no such driver, or the variables cannot be set.
fn vulkan_without_sleepers(facts: &Facts) -> Option<Variables> {
    if sleepers(facts).next().is_none() {
        return Some(Variables::new());
    }
    let setup = manifests::read();
    let is_safe = |vendor| {
        let mut own = facts
            .linux_devices()
            .iter()
            .filter(|device| device.vendor_id == Some(vendor))
            .peekable();
        own.peek().is_some() && own.all(|device| !device.asleep)
    };
    let safe: Vec<_> =
        setup.drivers.iter().filter(|driver| driver.vendor_id().is_some_and(is_safe)).collect();
    let mut settings = manifests::without_layers(&setup.layers);
    settings.extend(manifests::with_only(&safe));
    // Only a worker process can be given variables: a thread shares the caller's environment.
    // And the loader ignores them in a process with raised privileges.
    (!safe.is_empty() && facts.isolated == Some(true) && !facts.host.elevated).then_some(settings)
}

/// Whether the quick sources already give every GPU's id, its row and its system-wide free memory,
/// so that Vulkan could add nothing to a memory report.
pub fn is_settled_without_vulkan(machine: &Machine) -> bool {
    let is_settled = |card: &Card| {
        let has_final_id = match card.vendor() {
            // Its id is a UUID, which the vendor's management library gives.
            Vendor::Nvidia => {
                card.entries.iter().any(|it| it.lister().authority == Authority::Management)
            }
            _ => card.pci.is_some() || card.metal().is_some(),
        };
        let has_kernel_driver = card
            .linux()
            .is_none_or(|device| device.driver.as_deref().is_some_and(|it| it != "vfio-pci"));
        let is_withheld = card.entries.len() == 1
            && card
                .linux()
                .and_then(|it| it.node.as_ref())
                .is_some_and(|it| matches!(it.access, Access::Missing | Access::Withheld));
        card.is_asleep()
            || !has_kernel_driver
            || is_withheld
            || has_final_id
                && card.kind != Kind::Unknown
                && card.memory.scope == Some(Scope::System)
    };
    let has_system_list =
        machine.facts.status(SourceId::Dxgi).is_none_or(|status| status == Status::Ok);
    !machine.cards.is_empty()
        && has_system_list
        && machine.doubts.is_empty()
        && machine.cards.iter().all(is_settled)
}
