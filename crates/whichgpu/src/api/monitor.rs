//! Free memory, again and again.

use std::time::{Duration, Instant, UNIX_EPOCH};

use crate::{
    Kind, MemoryReport, Overview, Status,
    facts::{Facts, Luid, SourceId},
    gather::{
        self,
        probe_set::{ProbeSet, Purpose},
    },
    lease::{
        Viewer,
        overview::overview,
        store::{register::Register, unusable},
    },
    machine::resolve::Machine,
    probe::{self, Question, SYSTEM_PROBES, Session},
};

/// How often the system's device list is read again.
const SCAN_INTERVAL: Duration = Duration::from_secs(1);

/// Reads free memory through handles that it keeps open.
///
/// It asks only the quickest sources that give a true figure. It sees GPUs arrive and leave within
/// a second, and replaces a dead worker or a lost handle by itself. A source that fails is tried
/// again after 0.1 s, then after twice as long each time, up to 30 s. Until it answers, each report
/// gives its failure, and the figures come from the next best source. One that hangs is waited for
/// once, and from then on tried in the background.
///
/// ```
/// let mut monitor = whichgpu::Options::new().monitor();
/// for gpu in monitor.refresh().gpus {
///     println!("{}: {:?} bytes free", gpu.name, gpu.memory.free_bytes);
/// }
/// ```
pub struct Monitor {
    session: Session,
    question: Question,
    timeout: Duration,
    /// `None` when the next refresh must scan.
    last_scan: Option<Instant>,
    /// The sources that gave figures at the last scan.
    in_use: Vec<SourceId>,
    /// An integrated GPU is present, whose free memory depends on the free RAM.
    shares_ram: bool,
    leases: Viewer,
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Monitor").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

impl Monitor {
    pub(crate) fn new(session: Session, question: Question, timeout: Duration) -> Self {
        Self {
            session,
            question,
            timeout,
            last_scan: None,
            in_use: Vec::new(),
            shares_ram: false,
            leases: Viewer::default(),
        }
    }

    /// Each GPU's memory now. The host's RAM is up to a second old unless a GPU shares it.
    pub fn refresh(&mut self) -> MemoryReport {
        self.read(self.question)
    }

    /// Like [`refresh`](Self::refresh), with the processes that hold the memory. That is slower.
    pub fn refresh_with_processes(&mut self) -> MemoryReport {
        self.read(Question { processes: true, ..self.question })
    }

    /// The whole machine now: each GPU and the RAM, the leases and processes on them, and the queue.
    ///
    /// Under [`no_wake`](crate::Options::no_wake) it reads the load and sensors of an AMD card
    /// that can suspend only while memory is in use there, since asking may keep the card awake.
    pub fn overview(&mut self) -> Overview {
        let register = Register::read().map_err(|error| unusable(&error));
        let question = Question { processes: true, asks_loaded_cards: true, ..self.question };
        let is_scan = self.ask(question, Instant::now() + self.timeout);
        if !is_scan {
            self.session.facts.host.ram = probe::ram();
        }
        self.conclude(is_scan, |machine| overview(machine, register))
    }

    fn read(&mut self, question: Question) -> MemoryReport {
        let deadline = Instant::now() + self.timeout;
        let is_scan = self.ask(question, deadline);
        let annotate = self.leases.annotator(&mut self.session, question, deadline);
        let mut report = self.conclude(is_scan, |machine| machine.memory_report());
        report.time_unix_ms =
            UNIX_EPOCH.elapsed().ok().and_then(|time| time.as_millis().try_into().ok());
        report.gpus.iter_mut().for_each(|gpu| annotate(&gpu.id, &mut gpu.memory));
        report
    }

    /// Brings the facts up to date. True if it read the device list again.
    fn ask(&mut self, question: Question, deadline: Instant) -> bool {
        let now = Instant::now();
        let session = &mut self.session;
        session.facts.processes.clear();
        let failing = failing_sources(&session.facts);
        // Under `no_wake`, each read must first learn whether a GPU has fallen asleep.
        let is_due = question.no_wake
            || self.last_scan.is_none_or(|last| now - last >= SCAN_INTERVAL)
            || failing.iter().any(|&source| session.may_retry(source));
        if is_due {
            session.facts.worker_error = None;
            scan(session, question, deadline);
            self.last_scan = Some(Instant::now());
        } else {
            if self.shares_ram {
                session.facts.host.ram = probe::ram();
            }
            let mut sources = self.in_use.clone();
            // The system may list processes even where it gives no figure.
            let listers =
                SYSTEM_PROBES.iter().filter(|&&it| question.processes && session.is_open(it));
            // A failing source is named so that no figure from before its failure is kept.
            sources.extend(listers.chain(&failing));
            sources.sort_unstable();
            sources.dedup();
            session.ask(&sources, Question { memory_only: true, ..question }, deadline);
        }
        is_due
    }

    /// Describes the machine, and notes which sources the next refresh must ask.
    fn conclude<T>(&mut self, is_scan: bool, describe: impl FnOnce(&Machine) -> T) -> T {
        let session = &self.session;
        let machine = Machine::resolve(&session.facts);
        if is_scan {
            self.in_use = sources_of_figures(session, &machine);
            self.shares_ram = machine.cards.iter().any(|card| card.kind == Kind::Integrated);
        }
        // A scan finds another source for the figures of one that has just been lost.
        if self.in_use.iter().any(|&source| !session.is_open(source)) {
            self.last_scan = None;
        }
        self.question.is_repeated = true;
        describe(&machine)
    }
}

/// The sources whose last attempt failed.
fn failing_sources(facts: &Facts) -> Vec<SourceId> {
    let failures = (facts.sources.iter())
        .filter(|it| matches!(it.status, Status::Failed | Status::Crashed | Status::TimedOut));
    failures.filter_map(|it| SourceId::ALL.into_iter().find(|&id| it.is(id))).collect()
}

/// What changes when a GPU arrives, leaves, sleeps or gets a driver.
fn fingerprint(facts: &Facts) -> impl PartialEq + use<> {
    let linux = facts.linux_devices().iter().map(|it| (it.pci, None, it.driver.clone(), it.asleep));
    let wsl = facts.linux.iter().flat_map(|linux| &linux.dxg_adapters);
    let windows = facts.dxgi.iter().flatten().chain(wsl).map(|it| (None, it.luid, None, false));
    let macos =
        facts.metal.iter().flatten().map(|it| (None, Some(Luid(it.registry_id)), None, false));
    linux.chain(windows).chain(macos).collect::<Vec<_>>()
}

/// Reads the device list afresh, and opens or closes the drivers to suit it. Vulkan is slow to
/// start, so it is asked only if the other sources leave a GPU's figures open.
fn scan(session: &mut Session, question: Question, deadline: Instant) {
    let all = ProbeSet::of(Purpose::Memory);
    let quick = all.clone().skipping(SourceId::Vulkan, "quicker sources cover every GPU");
    let before = fingerprint(&session.facts);
    let had_quick_driver = quick.drivers().iter().any(|&driver| session.is_open(driver));
    session.facts.host.ram = probe::ram();
    // The quick sources get half of the time, so that if one hangs, Vulkan can still answer.
    let now = Instant::now();
    gather::gather(session, &quick, question, now + deadline.saturating_duration_since(now) / 2);
    if fingerprint(&session.facts) != before {
        // The change may have cured a driver that was failing.
        all.drivers().iter().for_each(|&it| session.reset_backoff(it));
        // A driver's library lists only the devices that were there when it started.
        session.close(SourceId::Vulkan);
        if had_quick_driver {
            all.drivers().iter().for_each(|&it| session.close(it));
            session.facts.processes.clear();
            gather::gather(session, &quick, question, deadline);
        }
    }
    if gather::is_settled_without_vulkan(&Machine::resolve(&session.facts)) {
        session.close(SourceId::Vulkan);
    } else {
        gather::ask_drivers(session, &[SourceId::Vulkan], question, deadline);
    }
    // An open handle would keep a GPU from falling asleep.
    for &driver in all.drivers().iter().filter(|_| question.no_wake) {
        let mut sleepy = session.facts.linux_devices().iter().filter(|it| it.can_suspend);
        if sleepy.any(|gpu| driver.vendor_id().is_none_or(|id| gpu.vendor_id == Some(id))) {
            session.close(driver);
        }
    }
}

/// The open sources that a refresh must ask. Linux is left out if no figure comes from the kernel.
fn sources_of_figures(session: &Session, machine: &Machine) -> Vec<SourceId> {
    let takes_from_kernel = machine
        .cards
        .iter()
        .any(|card| card.linux().is_some_and(|it| it.amdgpu.is_some() || !it.regions.is_empty()));
    let is_needed = |source: &SourceId| {
        source.reads_free_memory() && (*source != SourceId::Linux || takes_from_kernel)
    };
    session.open_sources().filter(is_needed).collect()
}
