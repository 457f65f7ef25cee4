//! Asks the system and its drivers. A probe returns facts and decides nothing; all FFI is here.

mod compute;
pub mod compute_test;
mod contained;
mod culprit;
pub mod environment;
#[cfg(any(fuzzing, test))]
pub mod fuzzing;
pub mod glslc;
pub mod host_bandwidth;
mod job;
pub mod kin;
mod level_zero;
mod library;
pub mod manifests;
mod nvml;
pub mod process;
pub mod program;
mod recent;
mod round;
mod runner;
#[cfg(not(target_os = "linux"))]
pub mod running;
mod session;
mod silent;
pub mod users;
mod vulkan;
mod vulkan_setup;
pub mod worker;

#[cfg(target_os = "linux")]
#[path = "linux/mod.rs"]
mod system;
#[cfg(windows)]
#[path = "windows/mod.rs"]
mod system;
#[cfg(target_os = "macos")]
#[path = "macos/mod.rs"]
mod system;
#[cfg(not(any(target_os = "linux", windows, target_os = "macos")))]
#[path = "other.rs"]
mod system;

use serde::{Deserialize, Serialize};

pub use self::{
    job::{Job, Reply},
    session::Session,
    system::{SYSTEM_PROBES, host, ram},
};
use crate::facts::{
    Adapter, AdapterUse, CudaFacts, Facts, LevelZeroFacts, LinuxFacts, MetalDevice, NvmlFacts,
    PciAddress, ProcessList, SourceId, Status, VulkanFacts,
};

/// Whether a driver's library is worth asking on this system. On Linux, KFD tells what HIP would.
pub fn is_asked_here(driver: SourceId) -> bool {
    match driver {
        SourceId::Hip => cfg!(windows),
        SourceId::LevelZero => system::may_have_level_zero(),
        _ => true,
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Question {
    /// Leave sleeping GPUs asleep.
    pub no_wake: bool,
    /// Under `no_wake`, still read the load and sensors of a card that is awake with memory in use.
    pub asks_loaded_cards: bool,
    /// List the processes that hold memory too.
    pub processes: bool,
    /// Only memory is wanted, so what an earlier answer said of the devices may be reused.
    pub memory_only: bool,
    /// It is one of a series. So a figure that takes two samples is worth starting on, and a source
    /// that was silent before is not waited for.
    pub is_repeated: bool,
    /// Read the newest CUDA version that NVIDIA's driver supports, which loads CUDA's library.
    pub cuda_version: bool,
    /// Leave out NVML's nominal bandwidth, which is slow to read.
    pub skips_bandwidth: bool,
    /// Leave out NVML's utilisation, which is slow to read.
    pub skips_utilization: bool,
    /// Read temperature and power too.
    pub sensors: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Observation {
    Vulkan(VulkanFacts),
    Cuda(CudaFacts),
    Hip(Vec<Option<PciAddress>>),
    LevelZero(LevelZeroFacts),
    Nvml(NvmlFacts),
    Pdh(Vec<AdapterUse>),
    Dxgi(Vec<Adapter>),
    Metal(Vec<MetalDevice>),
    Linux(LinuxFacts),
}

impl Observation {
    fn store(self, facts: &mut Facts) {
        match self {
            Self::Vulkan(seen) => facts.vulkan = Some(seen),
            Self::Cuda(seen) => facts.cuda = Some(seen),
            Self::Hip(seen) => facts.hip = Some(seen),
            Self::LevelZero(seen) => facts.level_zero = Some(seen),
            Self::Nvml(seen) => facts.nvml = Some(seen),
            Self::Pdh(seen) => facts.pdh = Some(seen),
            Self::Dxgi(seen) => facts.dxgi = Some(seen),
            Self::Metal(seen) => facts.metal = Some(seen),
            Self::Linux(seen) => facts.linux = Some(seen),
        }
    }
}

/// What the caller should do after an answer, which its status alone does not say.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Sequel {
    /// Nothing more: the answer is final.
    Settled,
    /// A fuller answer follows, unless the driver hangs first.
    Interim,
    /// A handle has gone bad, so the next question needs a new worker.
    Stale,
    /// One Vulkan driver or layer may have caused the failure, so search for it.
    Suspect,
    /// Vulkan kept returning `VK_INCOMPLETE`, so search for the driver or layer that does.
    Endless,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Answer {
    pub status: Status,
    pub detail: Option<String>,
    pub observation: Option<Observation>,
    pub processes: Vec<ProcessList>,
    pub sequel: Sequel,
}

impl Answer {
    fn new(status: Status, detail: Option<String>) -> Self {
        Self { status, detail, observation: None, processes: Vec::new(), sequel: Sequel::Settled }
    }

    fn ok(observation: Observation) -> Self {
        Self::new(Status::Ok, None).with(observation)
    }

    fn absent(detail: impl ToString) -> Self {
        Self::new(Status::Absent, Some(detail.to_string()))
    }

    fn failed(detail: impl ToString) -> Self {
        Self::new(Status::Failed, Some(detail.to_string()))
    }

    fn with(self, observation: Observation) -> Self {
        Self { observation: Some(observation), ..self }
    }

    fn then(self, sequel: Sequel) -> Self {
        Self { sequel, ..self }
    }
}

/// Does jobs inside a worker, and keeps handles open between them.
#[derive(Default)]
struct Prober {
    vulkan: Option<vulkan::Instance>,
    nvml: Option<nvml::Nvml>,
    system: system::Prober,
    tested: Option<compute_test::Open>,
}

impl Prober {
    fn answer(
        &mut self,
        probe: SourceId,
        question: Question,
        interim: &mut dyn FnMut(Answer),
    ) -> Answer {
        let mut answer = match probe {
            SourceId::Vulkan => {
                reuse(&mut self.vulkan, vulkan::Instance::create, |it| it.observe(question))
            }
            SourceId::Nvml => reuse(&mut self.nvml, nvml::Nvml::start, |it| it.observe(question)),
            SourceId::Cuda => compute::cuda(),
            SourceId::Hip => compute::hip(),
            SourceId::LevelZero => level_zero::observe(),
            SourceId::Pdh | SourceId::Dxgi | SourceId::Metal | SourceId::Linux => {
                self.system.observe(probe, question, interim)
            }
            SourceId::Log => Answer::absent("a log is read from a file"),
        };
        system::name_processes(&mut answer.processes);
        answer
    }
}

/// Calls `observe` on the handle in `slot`, opening it first if there is none.
fn reuse<T>(
    slot: &mut Option<T>,
    open: impl FnOnce() -> Result<T, Box<Answer>>,
    observe: impl FnOnce(&mut T) -> Answer,
) -> Answer {
    match slot.take().map_or_else(open, Ok) {
        Ok(handle) => observe(slot.insert(handle)),
        Err(refusal) => *refusal,
    }
}
