//! The entry points for the machine that we run on.

use std::{
    path::PathBuf,
    time::{Duration, Instant},
};

use crate::{
    BuildReport, Checks, Error, LeaseReport, Monitor, Pick, Preference, Recording, Report,
    Selection, Test, TestReport,
    doctor::{self, Depth},
    facts::{Facts, SourceId},
    gather::{
        Gatherer,
        probe_set::{ProbeSet, Purpose},
        servers,
    },
    gpu_test,
    launch::{acquire::acquire, leased::Lease, picker},
    lease::{
        Viewer,
        standing::Standing,
        store::{register::Register, unusable},
    },
    machine::survey::Survey,
    probe::{Question, Session, process::ProcessId},
    report::SCHEMA,
    util::threads::side_by_side,
};

/// How to examine this machine.
///
/// ```
/// use std::time::Duration;
///
/// let report = whichgpu::Options::new().timeout(Duration::from_secs(3)).no_wake(true).discover();
/// assert_eq!(report.origin, whichgpu::Origin::Live);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    gatherer: Gatherer,
    has_lean_picks: bool,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The limit for a whole discovery, or for one refresh of a monitor. The default is 10 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        // A longer timeout could overflow when it is added to an `Instant`.
        self.gatherer.timeout = timeout.min(Duration::from_secs(365 * 24 * 3600));
        self
    }

    /// Leaves GPUs in runtime suspend asleep, and holds no handle on one that can suspend. Linux only.
    pub fn no_wake(mut self, no_wake: bool) -> Self {
        self.gatherer.question.no_wake = no_wake && cfg!(target_os = "linux");
        self
    }

    /// Also reads each GPU's temperature and power, in a report and in a monitor. That is slower.
    pub fn sensors(mut self, sensors: bool) -> Self {
        self.gatherer.question.sensors = sensors;
        self
    }

    /// Lets a pick or a lease leave NVIDIA's utilisation and bandwidth unknown, unless the choice
    /// depends on them. Each takes milliseconds to read.
    pub fn lean_picks(self, has_lean_picks: bool) -> Self {
        Self { has_lean_picks, ..self }
    }

    /// A `whichgpu` binary to run drivers in, for a program that cannot call
    /// [`enable_workers`](crate::enable_workers). One that cannot serve gives an incomplete report
    /// with the finding `worker-failed`.
    pub fn worker(self, path: impl Into<PathBuf>) -> Self {
        Self { gatherer: Gatherer { worker: Some(path.into()), ..self.gatherer }, ..self }
    }

    /// Lists the GPUs. It cannot fail: a source that does is part of the report.
    pub fn discover(&self) -> Report {
        let deadline = self.gatherer.deadline();
        let mut session = self.gatherer.gather(&ProbeSet::of(Purpose::Listing), deadline);
        let annotate = Viewer::default().annotator(&mut session, self.gatherer.question, deadline);
        let mut report = doctor::report(&session.finish(false), Depth::Listing);
        report.gpus.iter_mut().for_each(|gpu| annotate(&gpu.id, &mut gpu.memory));
        report
    }

    /// Like [`discover`](Self::discover), and also starts CUDA, loads each Vulkan driver apart,
    /// tries the shader compiler and compares the runtime's view.
    ///
    /// # Errors
    ///
    /// If `checks` names a runtime that cannot be run.
    pub fn diagnose(&self, checks: &Checks) -> Result<Report, Error> {
        let deadline = self.gatherer.deadline();
        let read_leases = |session: &mut Session| {
            Viewer::default().annotator(session, self.gatherer.question, self.gatherer.deadline())
        };
        let ((facts, annotate), runtime) = side_by_side(
            || self.all_facts(checks, deadline, read_leases),
            || checks.runtime_view(deadline),
        );
        let mut report = doctor::report(&facts, Depth::Diagnosis(runtime?.as_ref()));
        report.gpus.iter_mut().for_each(|gpu| annotate(&gpu.id, &mut gpu.memory));
        Ok(report)
    }

    /// Ranks llama.cpp's release builds for this machine. It starts each driver, as a diagnosis
    /// does, and uses no network.
    pub fn builds(&self) -> BuildReport {
        let probes = ProbeSet::of(Purpose::Diagnosis);
        let facts = self.gatherer.gather(&probes, self.gatherer.deadline()).finish(false);
        doctor::builds::rank(&Survey::new(&facts))
    }

    /// Gathers all that a diagnosis does, to be replayed elsewhere.
    pub fn record(&self) -> Recording {
        Recording::new(self.all_facts(&Checks::new(), self.gatherer.deadline(), |_| ()).0)
    }

    /// Chooses GPUs, and makes the settings for them. It honours leases, and takes none. Its workers
    /// are gone when it returns, so the caller may replace itself with the runtime.
    ///
    /// # Errors
    ///
    /// If the selection contradicts itself, names no GPU or several, or asks for a need
    /// that cannot be learnt. When nothing satisfies it,
    /// the result says so in [`Pick::failure`].
    pub fn pick(&self, selection: &Selection) -> Result<Pick, Error> {
        picker::pick(&self.gatherer_for(selection), selection)
    }

    /// Like [`pick`](Self::pick), and in the same step takes a lease, so that no later launch is
    /// given the same memory. With [`Selection::wait`] it blocks until there is room.
    ///
    /// # Errors
    ///
    /// As for `pick`. Also if the lease folder cannot be used and the selection asks for memory,
    /// [`exclusive`](Selection::exclusive) or [`wait`](Selection::wait). Otherwise that is a warning.
    pub fn lease(&self, selection: &Selection) -> Result<Lease, Error> {
        self.lease_reporting(selection, |_| {})
    }

    /// Like [`lease`](Self::lease). If it has to wait, it first tells `on_wait` what is missing and
    /// who holds it.
    pub fn lease_reporting(
        &self,
        selection: &Selection,
        mut on_wait: impl FnMut(&str),
    ) -> Result<Lease, Error> {
        self.lease_explaining(selection, |pick| {
            on_wait(pick.failure.as_deref().unwrap_or_default())
        })
    }

    /// Like [`lease_reporting`](Self::lease_reporting), but `on_wait` gets the pick that failed,
    /// whose [`blocked_by`](Pick::blocked_by) says what the launch waits for.
    pub fn lease_explaining(
        &self,
        selection: &Selection,
        mut on_wait: impl FnMut(&Pick),
    ) -> Result<Lease, Error> {
        acquire(&self.gatherer_for(selection), selection, &mut on_wait)
    }

    /// The leases on this machine, and the launches that wait for one. If there are leases, it asks
    /// the drivers what each has allocated.
    ///
    /// # Errors
    ///
    /// If the lease folder is there and cannot be read.
    pub fn leases(&self) -> Result<LeaseReport, Error> {
        let register = Register::read().map_err(|error| Error::input(unusable(&error)))?;
        let Some(register) = register.filter(|it| !it.files.is_empty()) else {
            return Ok(LeaseReport { schema: SCHEMA, leases: Vec::new() });
        };
        let quick =
            ProbeSet::of(Purpose::Memory).skipping(SourceId::Vulkan, "it lists no processes");
        let (own, deadline) = (ProcessId::of(std::process::id()), self.gatherer.deadline());
        let question = Question { processes: true, ..self.gatherer.question };
        let mut session = self.gatherer.gather(&quick, deadline);
        let standing = Standing::read(Some(&register), &own, &mut session, question, deadline);
        Ok(LeaseReport { schema: SCHEMA, leases: standing.entries() })
    }

    /// Runs small kernels on GPUs, checks their answers, and measures their speed. A GPU that fails
    /// is part of the report. The timeout holds for discovery, and again for each step on a GPU.
    ///
    /// # Errors
    ///
    /// If the query names no GPU or several, the API is no route, or the runtime cannot run the
    /// model on the CPU.
    pub fn test(&self, test: &Test) -> Result<TestReport, Error> {
        self.test_with_progress(test, |_| {})
    }

    /// Like [`test`](Self::test), and says what it is about to do. That text has GPUs' names: escape
    /// it before display.
    pub fn test_with_progress(
        &self,
        test: &Test,
        progress: impl FnMut(&str),
    ) -> Result<TestReport, Error> {
        gpu_test::run(&self.gatherer, test, progress)
    }

    /// A monitor of free memory. Nothing is opened until its first refresh.
    pub fn monitor(&self) -> Monitor {
        let question = Question { skips_bandwidth: true, ..self.gatherer.question };
        Monitor::new(self.gatherer.session(), question, self.gatherer.timeout)
    }

    fn gatherer_for(&self, selection: &Selection) -> Gatherer {
        // A model whose need is learnt is placed by bandwidth.
        let weighs_bandwidth = selection.preference == Some(Preference::Bandwidth)
            || selection.profile().learn_need.is_some();
        let question = Question {
            skips_bandwidth: self.has_lean_picks && !weighs_bandwidth,
            skips_utilization: self.has_lean_picks && !selection.idle,
            ..self.gatherer.question
        };
        Gatherer { question, ..self.gatherer.clone() }
    }

    /// `more` may ask the workers, which are still open.
    fn all_facts<T>(
        &self,
        checks: &Checks,
        deadline: Instant,
        more: impl FnOnce(&mut Session) -> T,
    ) -> (Facts, T) {
        let probe = || {
            let mut session = self.gatherer.gather(&ProbeSet::of(Purpose::Diagnosis), deadline);
            let extra = more(&mut session);
            let mut servers = checks.servers(deadline);
            for server in servers.iter_mut().flat_map(|it| &mut it.running) {
                let is_unasked = session.facts.processes.is_empty() && Instant::now() < deadline;
                if is_unasked && servers::may_hold_memory(server) {
                    let question = Question { processes: true, ..self.gatherer.question };
                    session.reread_memory(question, deadline);
                }
                servers::add_memory(server, &session.facts);
            }
            (Facts { servers, ..session.finish(false) }, extra)
        };
        let ((facts, extra), compiler) = side_by_side(probe, || checks.compiler(deadline));
        (Facts { glslc: Some(compiler), ..facts }, extra)
    }
}
