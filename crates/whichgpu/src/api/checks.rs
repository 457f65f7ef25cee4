//! What a diagnosis examines beside the machine: a runtime, a log, a shader compiler.

use std::{
    io::Read,
    path::PathBuf,
    time::{Duration, Instant},
};

use crate::{
    Error, Report,
    doctor::{self, Depth},
    facts::{Facts, GlslcFacts, Load, RuntimeFacts, ServerFacts},
    gather::servers,
    import,
    probe::glslc,
    runtimes::{
        Profile, command_line::CommandLine, install::Install, llama_cpp::banner, log::parse,
    },
};

/// What a diagnosis examines beside the machine itself.
///
/// ```
/// let log = "Available devices:\n  (none)\n";
/// let checks = whichgpu::Checks::new().log(log.as_bytes())?;
/// let report = whichgpu::Options::new().diagnose(&checks)?;
/// assert_eq!(report.diagnosis.and_then(|it| it.runtime_devices), Some(vec![]));
/// # Ok::<(), whichgpu::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Checks {
    runtime: Option<PathBuf>,
    log: Option<RuntimeFacts>,
    glslc: Option<PathBuf>,
}

impl Checks {
    /// Nothing but the machine, and whatever glslc is installed.
    pub fn new() -> Self {
        Self::default()
    }

    /// A llama.cpp program, to be run with `--list-devices`, as is the `llama-bench` beside it.
    pub fn runtime(self, path: impl Into<PathBuf>) -> Self {
        Self { runtime: Some(path.into()), ..self }
    }

    /// A runtime's log. With a runtime too, the log's view is the one compared.
    ///
    /// # Errors
    ///
    /// If it cannot be read, is over 256 MiB, or is not such a log.
    pub fn log(self, input: impl Read) -> Result<Self, Error> {
        let log = import::parse(&import::read_unwrapped(input)?)?.log;
        let log = log.ok_or_else(|| Error::input("it is a Vulkan dump, not a runtime's log"))?;
        Ok(Self { log: Some(log), ..self })
    }

    /// The shader compiler that builds the runtime. What it lacks is then a warning.
    pub fn glslc(self, path: impl Into<PathBuf>) -> Self {
        Self { glslc: Some(path.into()), ..self }
    }

    pub(crate) fn compiler(&self, deadline: Instant) -> GlslcFacts {
        let named = self.glslc.is_some();
        let named_program = |path| Some(Install::named(path).ok()?.program);
        match self.glslc.as_deref().map_or_else(glslc::find, named_program) {
            Some(path) => glslc::inspect(&path, named, deadline),
            None => GlslcFacts { named, ..GlslcFacts::default() },
        }
    }

    fn names_a_runtime(&self) -> bool {
        self.runtime.is_some() || self.log.is_some()
    }

    /// The servers that are running, unless the user has said what to examine.
    pub(crate) fn servers(&self, deadline: Instant) -> Option<ServerFacts> {
        let with_log = |(mut server, text): servers::Found| {
            server.log =
                text.and_then(|it| parse::parse(&it).ok()).filter(RuntimeFacts::says_anything);
            if let Some(log) = server.log.as_mut().filter(|_| server.has_model == Some(false)) {
                // That model has been unloaded since.
                log.outcome.is_past |= log.outcome.load.finished;
                log.outcome.load = Load::default();
            }
            server
        };
        (!self.names_a_runtime()).then(|| ServerFacts {
            running: servers::find(deadline).into_iter().map(with_log).collect(),
            only_logs: false,
        })
    }

    pub(crate) fn runtime_view(&self, deadline: Instant) -> Result<Option<RuntimeFacts>, Error> {
        let Some(path) = &self.runtime else { return Ok(self.log.clone()) };
        let install = Install::named(path)?;
        let profile = Profile::of_command(&CommandLine::of(&install.program));
        if profile.service.is_some() {
            return Err(Error::argument(format!(
                "{} has no option that lists devices: give its log instead",
                profile.advice.name
            )));
        }
        let mut view = match &self.log {
            Some(log) => log.clone(),
            None => banner::view_of(&install, deadline)?,
        };
        // A backend that fails to start may print nothing.
        view.backends.extend(install.backend_files().iter().map(|(backend, _)| backend.api()));
        Ok(Some(view))
    }

    pub(crate) fn apply_to_recording(&self, mut facts: Facts) -> Result<Report, Error> {
        if self.runtime.is_some() {
            return Err(Error::argument(
                "a runtime on this machine cannot be compared with a file from another: give its log instead",
            ));
        }
        if self.names_a_runtime() {
            facts.servers = None;
        }
        if self.glslc.is_some() {
            facts.glslc = Some(self.compiler(Instant::now() + Duration::from_secs(10)));
        }
        Ok(doctor::report(&facts, Depth::Diagnosis(self.log.as_ref())))
    }
}
