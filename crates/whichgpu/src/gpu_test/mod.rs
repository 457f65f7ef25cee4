//! Proves that a GPU computes, and how fast: with our own kernels, then with the user's runtime.

mod card;
mod kernels;
mod llama;
mod logits_file;
mod model_file;
mod output;
mod scorecard;
mod speed;

use std::{path::PathBuf, time::Duration};

use self::{output::OutputCheck, scorecard::Scorecard};
use crate::{
    Api, Error, Finding, FindingCode, Gpu, Lease, Selection, TestReport,
    doctor::{self, Depth},
    facts::Facts,
    gather::{
        Gatherer,
        probe_set::{ProbeSet, Purpose},
    },
    import::recording::scrub::User,
    launch::{acquire::acquire, picker},
    lease::Viewer,
    machine::survey::Survey,
    report::{SCHEMA, find},
};

/// A longer timeout could overflow when it is added to an `Instant`.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);

/// What [`Options::test`](crate::Options::test) tests. With nothing set: each route of each GPU that the visibility
/// variables allow.
///
/// ```no_run
/// whichgpu::enable_workers();
/// for test in whichgpu::Options::new().test(&whichgpu::Test::new())?.tests {
///     println!("{}: {}, {:?} bytes a second", test.name, test.status, test.bandwidth_bytes_per_second);
/// }
/// # Ok::<(), whichgpu::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Test {
    gpu: Option<String>,
    api: Option<Api>,
    runtime: Option<(PathBuf, PathBuf)>,
    runtime_timeout: Duration,
}

impl Default for Test {
    fn default() -> Self {
        Self { gpu: None, api: None, runtime: None, runtime_timeout: Duration::from_secs(120) }
    }
}

/// Is told, in a few words, what a test is about to do.
type Progress<'a> = &'a mut dyn FnMut(&str);

impl Test {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only this GPU, named as for [`Report::find`](crate::Report::find).
    pub fn gpu(self, query: impl Into<String>) -> Self {
        Self { gpu: Some(query.into()), ..self }
    }

    /// Only this route.
    pub fn api(self, api: Api) -> Self {
        Self { api: Some(api), ..self }
    }

    /// Also compares a model's output on each GPU with its output on the CPU. `program` is any of
    /// llama.cpp's programs, with `llama-results` or `llama-perplexity` in the same folder.
    pub fn runtime(self, program: impl Into<PathBuf>, model: impl Into<PathBuf>) -> Self {
        Self { runtime: Some((program.into(), model.into())), ..self }
    }

    /// The limit for each run of the runtime. The default is two minutes, as shaders compile.
    pub fn runtime_timeout(self, timeout: Duration) -> Self {
        Self { runtime_timeout: timeout.min(LONGEST_TIMEOUT), ..self }
    }

    /// A GPU with no route still gets a record, so that the report does not pass over it.
    fn scorecards_for<'g>(&self, gpu: &'g Gpu) -> Vec<Scorecard<'g>> {
        if self.api.is_some() || gpu.routes.is_empty() {
            return vec![Scorecard::new(gpu, self.api)];
        }
        gpu.routes.iter().map(|route| Scorecard::new(gpu, Some(route.api))).collect()
    }
}

pub fn run(
    gatherer: &Gatherer,
    test: &Test,
    mut progress: impl FnMut(&str),
) -> Result<TestReport, Error> {
    test.api.into_iter().fold(Selection::new(), Selection::api).backends()?;
    let mut output = (test.runtime.as_ref())
        .map(|(program, model)| OutputCheck::new(program, model, test.runtime_timeout))
        .transpose()?;
    progress("Looking for GPUs");
    let mut session = gatherer.gather(&ProbeSet::of(Purpose::Listing), gatherer.deadline());
    let annotate =
        Viewer::default().annotator(&mut session, gatherer.question, gatherer.deadline());
    let (complete, mut gpus) = (session.facts.is_complete(), Survey::new(&session.facts).gpus);
    gpus.iter_mut().for_each(|gpu| annotate(&gpu.id, &mut gpu.memory));
    let mut findings = failures_of_discovery(&session.facts);
    let named = test.gpu.as_ref().map(|it| find(gpus.iter().map(Gpu::identifiers), it));
    if let Some(row) = named.transpose()? {
        gpus = vec![gpus.swap_remove(row)];
    }
    speed::settle_utilization(gatherer, &mut session, &mut gpus);

    let mut scorecards: Vec<_> = gpus.iter().flat_map(|gpu| test.scorecards_for(gpu)).collect();
    for scorecard in &mut scorecards {
        progress(&format!("Testing {}", scorecard.subject()));
        scorecard.test.reason = card::test(gatherer, &mut session, scorecard).err();
    }
    // Our drivers' handles hold memory that the model may need.
    session.finish(output.is_some());
    if let Some(output) = &mut output {
        for scorecard in &mut scorecards {
            output.test(gatherer, scorecard, &mut progress)?;
        }
    }
    let (tests, found): (_, Vec<_>) = scorecards.into_iter().map(Scorecard::finish).unzip();
    for finding in found.concat() {
        // Two routes can find the same thing of one card, such as its link.
        if !findings.contains(&finding) {
            findings.push(finding);
        }
    }
    findings.sort_by_key(|it| it.severity);
    let mut report = TestReport { schema: SCHEMA, complete, findings, tests };
    take_out_names(&mut report);
    Ok(report)
}

/// A report is made to be shared, and a driver's path may be in a home folder.
fn take_out_names(report: &mut TestReport) {
    let user = User::current();
    for finding in &mut report.findings {
        user.scrub_paths(&mut finding.message);
        // A command with a changed path would not work.
        if user.scrub_paths(&mut finding.fix) {
            finding.fix = "`whichgpu doctor` gives the fix.".to_owned();
        }
    }
    for test in &mut report.tests {
        let details = test.checks.iter_mut().filter_map(|it| it.detail.as_mut());
        for text in details.chain(&mut test.reason) {
            user.scrub_paths(text);
        }
    }
}

/// A driver that dies before it lists its GPUs leaves none to test, and must not look like a pass.
fn failures_of_discovery(facts: &Facts) -> Vec<Finding> {
    use FindingCode::{DriverCrashed, DriverHung, LayerCrashed, WorkerFailed};
    let mut findings = doctor::report(facts, Depth::Listing).findings;
    findings
        .retain(|it| matches!(it.code, DriverCrashed | DriverHung | LayerCrashed | WorkerFailed));
    findings
}

/// A lease on one whole GPU by one route, or why it may not be used. The reason leaves
/// out who is using the GPU, since a report is made to be shared.
fn claim(gatherer: &Gatherer, gpu: &Gpu, selection: Selection) -> Result<Lease, String> {
    let selection = selection.gpu(&gpu.id);
    // A test is brief, and must work where the lease folder is read-only, as in many containers.
    let unleased = |_| picker::pick(gatherer, &selection).map(Lease::without_file);
    let lease = acquire(gatherer, &selection, &mut |_| {}).or_else(unleased).map_err(|error| {
        tracing::debug!("no lease: {error}");
        "no lease could be taken: -v shows why"
    })?;
    let pick = lease.pick();
    if pick.failure.is_some() {
        let own = pick.rejected.iter().find(|it| it.id == gpu.id);
        return Err(own.map_or("it cannot be had now".to_owned(), |it| it.reason.clone()));
    }
    if pick.units.iter().any(|unit| unit.id != gpu.id) {
        return Err("MIG slices and compute partitions are not tested".to_owned());
    }
    Ok(lease)
}
