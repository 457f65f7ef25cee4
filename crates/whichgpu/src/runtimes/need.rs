//! The memory that a command's model needs, and its plan for less, as its runtime reckons them.

use std::{collections::BTreeMap, ffi::OsString};

use super::{
    allocation::{HostBytes, Layout, SpillCost},
    invocation::Invocation,
    wishes::DeviceName,
};
use crate::{
    facts::{Variables, backend::Backend},
    util::size::MIB,
};

/// What a model that could fill a GPU leaves to the desktop. llama.cpp by itself leaves 1 GiB.
pub const LEFT_FREE: u64 = 512 * MIB;

/// How the reason starts where a need is unknown because the model is at fault. No size would help.
pub const CANNOT_LOAD: &str = "llama.cpp cannot load the model";

/// Likewise where the command's program is not there.
pub const NO_PROGRAM: &str = "there is no program";

/// Likewise where the runtime must first download the model.
pub const NOT_DOWNLOADED: &str = "llama.cpp has yet to download the model";

/// What the backend itself takes beside ggml's buffers. `docs/internals/performance.md` has the measurements.
pub fn overhead_of(backend: Option<Backend>) -> u64 {
    match backend {
        Some(Backend::Vulkan) => 192 * MIB,
        Some(Backend::Cuda) => 640 * MIB,
        // These have not been measured.
        Some(Backend::Metal) => 256 * MIB,
        Some(Backend::Rocm | Backend::Sycl) | None => 896 * MIB,
    }
}

/// What a program takes of a GPU even if it only sizes a model there. It fails with less.
pub fn cost_of_sizing(backend: Option<Backend>) -> u64 {
    if matches!(backend, Some(Backend::Vulkan | Backend::Metal)) { 0 } else { overhead_of(backend) }
}

#[derive(Clone, Debug, Default)]
pub struct ModelNeed {
    /// What it takes on one GPU, at the smallest context that it would accept.
    pub parts: Vec<(String, u64)>,
    /// What each further GPU adds, when the model is split.
    pub per_extra_gpu: u64,
    pub growth: Growth,
    pub control: Control,
    /// What it keeps in RAM even so.
    pub host: HostBytes,
    /// Whether the user's own options keep some of its layers in RAM.
    pub is_spilled: bool,
    /// The smallest context, if that is known, and whether it is ours to set.
    pub context_tokens: Option<u64>,
    pub may_set_context: bool,
    /// Its layers, of which the output is one, and how many of them the user's options put on a GPU.
    pub layers: Option<u64>,
    pub typed_layers: Option<u64>,
    /// The part of `parts` that every GPU pays for being used.
    pub overhead: u64,
    /// Whether the user says how much to leave free. That is among `parts`, and replaces `LEFT_FREE`.
    pub has_own_margin: bool,
    /// The `parts` that it is sure to take: no overhead, guess or margin.
    pub certain_parts: Vec<(String, u64)>,
    /// Whether `parts` has only those.
    pub lacks_allowances: bool,
    /// The options that describe the model to the runtime's sizing tool.
    pub arguments: Vec<OsString>,
    /// Further options with which that tool gives the same answers sooner, or else fails.
    pub shortcut: Vec<OsString>,
}

/// How far the runtime enlarges the context by itself when memory is free.
#[derive(Clone, Copy, Debug, Default)]
pub enum Growth {
    #[default]
    None,
    Range {
        least_tokens: u64,
        most_tokens: u64,
        extra_bytes: u64,
        /// The runtime rounds a context up to a multiple of this.
        step_tokens: u64,
    },
    /// It grows, but the size at its largest context could not be learnt.
    Unknown,
}

impl ModelNeed {
    pub fn least(&self) -> u64 {
        self.parts.iter().fold(0, |sum, (_, bytes)| sum.saturating_add(*bytes))
    }

    /// The same with nothing allowed for, at its least context.
    pub fn without_allowances(&self) -> Self {
        Self {
            parts: self.certain_parts.clone(),
            per_extra_gpu: self.per_extra_gpu.saturating_sub(self.overhead),
            growth: Growth::None,
            overhead: 0,
            lacks_allowances: true,
            ..self.clone()
        }
    }

    /// Its guesses and margins, apart from the overhead. They count towards `LEFT_FREE`.
    pub fn allowances(&self) -> u64 {
        let certain = self.certain_parts.iter().map(|it| it.1);
        certain.fold(self.least().saturating_sub(self.overhead), u64::saturating_sub)
    }

    pub fn part(&self, name: &str) -> u64 {
        self.parts.iter().find(|(own, _)| own == name).map_or(0, |&(_, bytes)| bytes)
    }

    pub fn least_on(&self, gpus: usize) -> u64 {
        self.least()
            .saturating_add(self.per_extra_gpu.saturating_mul(gpus.saturating_sub(1) as u64))
    }

    /// `None` if it is unknown.
    pub fn most(&self) -> Option<u64> {
        match self.growth {
            Growth::None => Some(self.least()),
            Growth::Range { extra_bytes, .. } => Some(self.least().saturating_add(extra_bytes)),
            Growth::Unknown => None,
        }
    }

    /// The largest context that it may have on these GPUs, and all that it then takes. A context
    /// that has to shrink leaves the desktop some of the `room`.
    pub fn within(&self, gpus: usize, budget: u64, room: u64) -> (Option<u64>, u64) {
        let least = self.least_on(gpus);
        let Growth::Range { least_tokens, most_tokens, extra_bytes, step_tokens } = self.growth
        else {
            return (self.context_tokens, least);
        };
        if least.saturating_add(extra_bytes) <= budget {
            return (Some(most_tokens), least.saturating_add(extra_bytes));
        }
        let left_free = if self.has_own_margin { 0 } else { LEFT_FREE * gpus as u64 };
        let left_free = left_free.saturating_sub(self.allowances());
        let extra = budget.min(room.saturating_sub(left_free)).saturating_sub(least);
        let span = u128::from(most_tokens.saturating_sub(least_tokens)).max(1);
        let step = u128::from(step_tokens.max(1));
        let more = span * u128::from(extra) / u128::from(extra_bytes.max(1)) / step * step;
        let bytes = (u128::from(extra_bytes) * more).div_ceil(span);
        (Some(least_tokens + more as u64), least.saturating_add(bytes as u64))
    }

    /// What it is told when it is all on GPUs.
    pub fn whole_layout(&self, context_tokens: Option<u64>) -> Layout {
        /// llama.cpp takes any number above the model's for all.
        const EVERY_LAYER: u64 = 999;
        Layout {
            context_tokens: context_tokens.filter(|_| self.may_set_context),
            gpu_layers: self.typed_layers.is_none().then(|| self.layers.unwrap_or(EVERY_LAYER)),
            ..Layout::default()
        }
    }
}

/// Who decides where a model's parts go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Control {
    /// We do, by the runtime's own plan.
    #[default]
    Ours,
    /// The user has, with options such as `-ngl`.
    Typed,
    /// The runtime does as it loads, and only a margin holds it.
    OwnFit,
    /// A benchmark, which reads no variables. It spills only if it has a margin of its own, and
    /// then takes all that is free but that.
    Benchmark { margin: Option<u64> },
}

impl Control {
    /// Whether the command's own options leave nothing that could be moved to RAM.
    pub fn is_pinned(self) -> bool {
        matches!(self, Self::Typed | Self::Benchmark { margin: None })
    }
}

/// The room in which a runtime is asked to size a model, or to plan.
#[derive(Clone, Debug, Default)]
pub struct Brief {
    /// One for each unit that it may use, in its order of devices. With none, it can only estimate.
    pub budgets: Vec<Budget>,
    /// The backend that it will use first, if that is known.
    pub backend: Option<Backend>,
    /// Whether it will use one of them through Vulkan's coopmat2 kernels.
    pub has_coopmat2: bool,
    /// The masks for those units, and the variables to remove.
    pub environment: Variables,
    pub unset: Vec<String>,
    /// Whether the plan is for the need without its allowances.
    pub lacks_allowances: bool,
}

impl Brief {
    pub fn is_for_an_estimate(&self) -> bool {
        self.budgets.is_empty()
    }

    /// How many of the runtime's programs the units have room for.
    pub fn programs_at_once(&self) -> u64 {
        let each = self.budgets.iter().map(|it| it.room.checked_div(cost_of_sizing(self.backend)));
        each.flatten().min().unwrap_or(u64::MAX).max(1)
    }
}

#[derive(Clone, Debug)]
pub struct Budget {
    pub unit_id: String,
    pub bytes: u64,
    /// The unit's available memory, and its free memory.
    pub room: u64,
    pub free: u64,
    /// What the command's own options call it.
    pub names: Vec<DeviceName>,
    /// False if it is only named for some other part, such as a draft model.
    pub takes_layers: bool,
}

/// A runtime's answer to a brief. It has been checked against the budgets.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub layout: Layout,
    /// What it takes on each unit, overhead and all.
    pub rows: Vec<u64>,
    pub host: HostBytes,
    /// Set if some of the model is in RAM.
    pub cost: Option<SpillCost>,
}

/// A server that starts a child for each of several models.
#[derive(Clone, Debug)]
pub struct Router {
    pub models: Vec<RoutedModel>,
    /// How many it keeps loaded, and whether the user chose that number.
    pub most_at_once: usize,
    /// How many models it loads as it starts. It exits if its limit is below that.
    pub loaded_at_start: usize,
    pub is_limit_given: bool,
    /// The user's preset, by section and then by key.
    pub preset: BTreeMap<String, BTreeMap<String, String>>,
}

#[derive(Clone, Debug)]
pub struct RoutedModel {
    pub name: String,
    /// What its child is told.
    pub invocation: Invocation,
    pub need: Result<ModelNeed, String>,
}
