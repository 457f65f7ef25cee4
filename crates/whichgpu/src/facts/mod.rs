//! What each source observed, and nothing decided.
//!
//! A recording is these types, serialised. So the first change to any of them after a release needs
//! a new format version (see `import/recording`).

pub mod backend;
mod compute;
mod ids;
mod level_zero;
mod linux;
mod runtime;
mod runtime_name;
mod sensors;
mod servers;
mod source;
mod system;
mod unit_key;
mod uuid_layout;
mod vulkan;
mod vulkan_driver;
mod vulkan_setup;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{
    compute::*, ids::*, level_zero::*, linux::*, runtime::*, runtime_name::*, sensors::*,
    servers::*, source::*, system::*, unit_key::*, uuid_layout::*, vulkan::*, vulkan_driver::*,
    vulkan_setup::*,
};

/// Environment variables, by name.
pub type Variables = BTreeMap<String, String>;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Facts {
    pub origin: Origin,
    pub host: HostFacts,
    pub sources: Vec<Source>,
    /// Whether drivers ran in worker processes.
    pub isolated: Option<bool>,
    /// A worker could not be started, so its source says nothing about the machine.
    pub worker_error: Option<String>,
    /// An imported dump ends early.
    #[serde(default)]
    pub truncated: bool,
    /// The variables that steer GPUs. An import has none.
    pub environment: Option<Variables>,
    pub linux: Option<LinuxFacts>,
    pub dxgi: Option<Vec<Adapter>>,
    pub pdh: Option<Vec<AdapterUse>>,
    pub metal: Option<Vec<MetalDevice>>,
    pub nvml: Option<NvmlFacts>,
    pub cuda: Option<CudaFacts>,
    /// The address of each HIP device on Windows, by ordinal.
    pub hip: Option<Vec<Option<PciAddress>>>,
    pub level_zero: Option<LevelZeroFacts>,
    pub vulkan: Option<VulkanFacts>,
    pub vulkan_setup: Option<VulkanSetup>,
    #[serde(default)]
    pub vulkan_culprits: Vec<Culprit>,
    /// The log that is the only source of these facts.
    pub log: Option<RuntimeFacts>,
    pub glslc: Option<GlslcFacts>,
    pub servers: Option<ServerFacts>,
    /// Never recorded: what a person runs is private.
    #[serde(skip)]
    pub processes: Vec<ProcessList>,
}

impl Facts {
    pub fn new(origin: Origin) -> Self {
        Self {
            origin,
            host: HostFacts::default(),
            sources: Vec::new(),
            isolated: None,
            worker_error: None,
            truncated: false,
            environment: None,
            linux: None,
            dxgi: None,
            pdh: None,
            metal: None,
            nvml: None,
            cuda: None,
            hip: None,
            level_zero: None,
            vulkan: None,
            vulkan_setup: None,
            vulkan_culprits: Vec::new(),
            log: None,
            glslc: None,
            servers: None,
            processes: Vec::new(),
        }
    }

    pub fn variable(&self, name: &str) -> Option<&str> {
        self.environment.as_ref()?.get(name).map(String::as_str)
    }

    pub fn source(&self, id: SourceId) -> Option<&Source> {
        self.sources.iter().find(|source| source.is(id))
    }

    pub fn status(&self, id: SourceId) -> Option<Status> {
        self.source(id).map(|source| source.status)
    }

    /// Whether the source crashed or timed out, and so may have missed a GPU.
    pub fn has_lost(&self, id: SourceId) -> bool {
        matches!(self.status(id), Some(Status::Crashed | Status::TimedOut))
    }

    /// Records how a source fared, in place of any earlier outcome.
    pub fn set_source(&mut self, id: SourceId, status: Status, detail: Option<String>) {
        let name = id.name();
        let source = Source { name: name.to_owned(), status, detail };
        match self.sources.binary_search_by(|other| other.name.as_str().cmp(name)) {
            Ok(at) => self.sources[at] = source,
            Err(at) => self.sources.insert(at, source),
        }
    }

    /// Drops what a source observed earlier. Its status stays.
    pub fn forget(&mut self, id: SourceId) {
        match id {
            SourceId::Vulkan => (self.vulkan, self.vulkan_culprits) = (None, Vec::new()),
            SourceId::Cuda => self.cuda = None,
            SourceId::Hip => self.hip = None,
            SourceId::LevelZero => self.level_zero = None,
            SourceId::Nvml => self.nvml = None,
            SourceId::Pdh => self.pdh = None,
            SourceId::Dxgi => self.dxgi = None,
            SourceId::Metal => self.metal = None,
            SourceId::Linux => self.linux = None,
            SourceId::Log => self.log = None,
        }
    }

    /// Drops what a source observed earlier, and records why it was not asked.
    pub fn skip(&mut self, id: SourceId, why: &str) {
        self.forget(id);
        self.set_source(id, Status::Skipped, Some(why.to_owned()));
    }

    /// False when a GPU may be missing.
    pub fn is_complete(&self) -> bool {
        !self.truncated
            && self.worker_error.is_none()
            && self.vulkan_culprits.is_empty()
            && self.log.as_ref().is_none_or(RuntimeFacts::is_complete)
            && !self
                .sources
                .iter()
                .any(|it| matches!(it.status, Status::Crashed | Status::TimedOut))
    }

    /// Whether the machine itself was probed, now or for a recording.
    pub fn is_probed(&self) -> bool {
        matches!(self.origin, Origin::Live | Origin::Recording)
    }

    pub fn is_on(&self, os: Os) -> bool {
        self.host.os == Some(os)
    }

    /// Whether only CUDA itself can show that it drives the GPU: a Jetson may have no NVML.
    pub fn depends_on_cudas_list(&self) -> bool {
        self.host.tegra_release.is_some()
            && self.nvml.as_ref().is_none_or(|nvml| nvml.devices.is_empty())
    }

    pub fn vulkan_devices(&self) -> &[VulkanDevice] {
        self.vulkan.as_ref().map_or(&[], |vulkan| &vulkan.devices)
    }

    pub fn level_zero_devices(&self) -> &[LevelZeroDevice] {
        self.level_zero.as_ref().map_or(&[], |level_zero| &level_zero.devices)
    }

    pub fn linux_devices(&self) -> &[LinuxDevice] {
        self.linux.as_ref().map_or(&[], |linux| &linux.devices)
    }
}

/// Three-valued "and": false if any part is, else unknown if any part is.
pub fn all_of(parts: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut result = Some(true);
    for part in parts {
        match part {
            Some(false) => return Some(false),
            None => result = None,
            Some(true) => {}
        }
    }
    result
}
