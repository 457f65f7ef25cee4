//! What every check reads.

use std::cell::OnceCell;

use crate::{
    Api, BuildReport, Gpu, Kind, RuntimeBuild, Severity,
    doctor::{
        builds,
        comparison::{Comparison, Pair},
        servers::{self, State},
    },
    facts::{Facts, RuntimeFacts, Server, backend::Backend},
    machine::{resolve::Card, survey::Survey},
};

/// The machine under examination. Checks share it, and none can change it.
pub struct Case<'a> {
    pub survey: &'a Survey<'a>,
    pub facts: &'a Facts,
    /// The devices of the runtime or log that the user named, matched to our GPUs.
    pub comparison: Option<&'a Comparison<'a>>,
    /// That log, once for each of its models.
    pub models: Vec<RuntimeFacts>,
    /// Each running server, with where its model is.
    pub servers: Vec<(&'a Server, State)>,
    /// True for `doctor`, which makes some checks that `list` leaves out.
    pub thorough: bool,
    pub has_usable_gpu: bool,
    pub has_usable_discrete_gpu: bool,
    builds: OnceCell<BuildReport>,
}

/// One GPU of the case.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub row: usize,
    pub card: &'a Card<'a>,
    pub gpu: &'a Gpu,
}

impl<'a> Case<'a> {
    pub fn new(
        survey: &'a Survey<'a>,
        comparison: Option<&'a Comparison<'a>>,
        thorough: bool,
    ) -> Self {
        let running = servers::running(survey.facts).iter();
        Self {
            survey,
            facts: survey.facts,
            comparison,
            models: comparison.map_or(Vec::new(), |it| it.runtime.each_model()),
            servers: running.map(|it| (it, servers::state(survey, it))).collect(),
            thorough,
            has_usable_gpu: survey.gpus.iter().any(Gpu::is_usable),
            has_usable_discrete_gpu: survey.has_usable_card(),
            builds: OnceCell::new(),
        }
    }

    /// What the named runtime or log says.
    pub fn runtime(&self) -> Option<&'a RuntimeFacts> {
        self.comparison.map(|it| it.runtime)
    }

    pub fn subjects(&self) -> impl Iterator<Item = Subject<'a>> {
        self.survey.rows().map(|(row, card, gpu)| Subject { row, card, gpu })
    }

    /// The named runtime's devices that are this GPU.
    pub fn runtime_devices(&self, row: usize) -> impl Iterator<Item = &'a Pair<'a>> {
        self.comparison.into_iter().flat_map(move |it| it.on(row))
    }

    /// Whether the named runtime has this backend, and has not reached the GPU through another.
    pub fn runtime_needs(&self, row: usize, backend: Backend) -> bool {
        self.comparison
            .is_some_and(|it| it.runtime.backends.contains(&backend.api()) && !it.may_list(row))
    }

    /// How much it matters that the GPU cannot be used through this backend. It is an error if no
    /// other backend works, or if the named runtime needs this one.
    pub fn severity_of_losing(
        &self,
        row: usize,
        backend: Backend,
        otherwise: Severity,
    ) -> Severity {
        if self.survey.gpus[row].is_usable() && !self.runtime_needs(row, backend) {
            otherwise
        } else {
            Severity::Error
        }
    }

    /// Nobody misses an integrated GPU beside a card that works.
    pub fn is_spare(&self, gpu: &Gpu) -> bool {
        gpu.kind == Kind::Integrated && self.has_usable_discrete_gpu
    }

    /// Whether models on this GPU go through Vulkan, as far as can be told.
    pub fn runs_on_vulkan(&self, row: usize) -> bool {
        if self.runtime_devices(row).next().is_some() {
            return self.runtime_devices(row).all(|pair| pair.device.api == Some(Api::Vulkan));
        }
        self.survey.gpus[row].works_on(Backend::Vulkan) && !self.does_without_vulkan(row)
    }

    /// A sentence that names the best of llama.cpp's builds that drives this GPU, if one is known to.
    pub fn build_advice(&self, gpu: Option<&Gpu>) -> String {
        let drives = |build: &&RuntimeBuild| gpu.is_some_and(|gpu| build.gpus.contains(&gpu.id));
        let builds = self.builds.get_or_init(|| builds::rank(self.survey));
        match builds.builds.iter().find(drives).filter(|_| self.facts.is_probed()) {
            Some(build) => format!(
                "Of llama.cpp's builds, {}{} suits it; `whichgpu builds` lists the others.",
                build.title(),
                build.file.as_ref().map_or(String::new(), |it| format!(" ({it})"))
            ),
            None => "`whichgpu builds` says which builds suit the machine.".to_owned(),
        }
    }

    /// Whether CUDA or Metal drives this GPU. ROCm does not count, since we never see it work.
    pub fn does_without_vulkan(&self, row: usize) -> bool {
        let gpu = &self.survey.gpus[row];
        gpu.works_on(Backend::Cuda) || gpu.works_on(Backend::Metal)
    }
}

impl<'a> Subject<'a> {
    /// The Linux kernel driver that is bound to it.
    pub fn kernel_driver(self) -> Option<&'a str> {
        self.card.linux()?.driver.as_deref()
    }
}
