//! Where facts came from, and how each source fared.

use serde::{Deserialize, Serialize};

use super::vendor_id;
use crate::util::open_set::open_set;

open_set! {
    /// What a report was made from.
    Origin {
        /// This machine, now.
        Live = "live",
        /// A file written by `whichgpu record`.
        Recording = "recording",
        /// The text that `vulkaninfo` prints.
        Vulkaninfo = "vulkaninfo",
        /// Vulkan Profiles JSON.
        Profile = "profile",
        /// A vulkan.gpuinfo.org report.
        Gpuinfo = "gpuinfo",
        /// A runtime's log.
        Log = "log",
    }
}

open_set! {
    /// How a source fared.
    Status {
        /// It answered.
        Ok = "ok",
        /// It is not installed.
        Absent = "absent",
        /// It returned an error.
        Failed = "failed",
        /// Its worker died.
        Crashed = "crashed",
        /// It had not answered by the deadline.
        TimedOut = "timed_out",
        /// It was not asked.
        Skipped = "skipped",
    }
}

open_set! {
    /// An interface through which a GPU is listed or used.
    Api {
        /// Linux's own device list.
        Linux = "linux",
        /// Windows' own adapter list.
        Dxgi = "dxgi",
        /// Apple's Metal.
        Metal = "metal",
        /// NVIDIA's management library.
        Nvml = "nvml",
        /// NVIDIA's CUDA.
        Cuda = "cuda",
        /// AMD's ROCm, also called HIP.
        Rocm = "rocm",
        /// Vulkan.
        Vulkan = "vulkan",
        /// Intel's SYCL or oneAPI, as Level Zero or a log lists it.
        Sycl = "sycl",
        /// Another ggml backend, as seen in a log.
        Other = "other",
    }
}

impl Api {
    /// The name as it is written in prose.
    pub fn title(self) -> &'static str {
        match self {
            Self::Linux => "Linux",
            Self::Dxgi => "DXGI",
            Self::Metal => "Metal",
            Self::Nvml => "NVML",
            Self::Cuda => "CUDA",
            Self::Rocm => "ROCm",
            Self::Vulkan => "Vulkan",
            Self::Sycl => "SYCL",
            Self::Other => "another backend",
        }
    }
}

/// A source of facts. Each but `Log` has a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SourceId {
    Vulkan,
    Cuda,
    Hip,
    Nvml,
    Pdh,
    Dxgi,
    Metal,
    Linux,
    Log,
    LevelZero,
}

impl SourceId {
    /// In the order in which probes start: slowest first.
    pub const ALL: [Self; 10] = [
        Self::Vulkan,
        Self::Cuda,
        Self::Hip,
        Self::LevelZero,
        Self::Nvml,
        Self::Pdh,
        Self::Dxgi,
        Self::Metal,
        Self::Linux,
        Self::Log,
    ];

    /// Whether it is a driver's library. The operating system itself is always asked.
    pub fn is_driver(self) -> bool {
        match self {
            Self::Vulkan | Self::Cuda | Self::Hip | Self::LevelZero | Self::Nvml => true,
            Self::Pdh | Self::Dxgi | Self::Metal | Self::Linux | Self::Log => false,
        }
    }

    /// The PCI vendor id of the only GPUs that it opens, and so may wake.
    pub fn vendor_id(self) -> Option<u32> {
        match self {
            Self::Nvml | Self::Cuda => Some(vendor_id::NVIDIA),
            Self::Hip => Some(vendor_id::AMD),
            // Intel's driver opens every render node to learn whose it is.
            Self::LevelZero => None,
            Self::Vulkan | Self::Pdh | Self::Dxgi | Self::Metal | Self::Linux | Self::Log => None,
        }
    }

    /// Whether asking it again can give a new figure for free memory.
    pub fn reads_free_memory(self) -> bool {
        match self {
            Self::Vulkan | Self::Nvml | Self::Pdh | Self::Metal | Self::Linux => true,
            Self::Cuda | Self::Hip | Self::LevelZero | Self::Dxgi | Self::Log => false,
        }
    }

    /// Its name in a report and in a recording.
    pub fn name(self) -> &'static str {
        match self {
            Self::Vulkan => "vulkan",
            Self::Cuda => "cuda",
            Self::Hip => "hip",
            Self::LevelZero => "level-zero",
            Self::Nvml => "nvml",
            Self::Pdh => "pdh",
            Self::Dxgi => "dxgi",
            Self::Metal => "metal",
            Self::Linux => "linux",
            Self::Log => "log",
        }
    }
}

impl Source {
    pub(crate) fn is(&self, id: SourceId) -> bool {
        self.name == id.name()
    }
}

/// One source of facts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Source {
    /// `linux`, `dxgi`, `pdh`, `metal`, `nvml`, `cuda`, `hip`, `level-zero`, `vulkan` or `log`.
    pub name: String,
    /// How it fared.
    pub status: Status,
    /// The operation that failed and its error, or why the source was skipped.
    pub detail: Option<String>,
}
