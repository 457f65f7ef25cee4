//! The things that can be picked: whole GPUs, MIG slices and compute partitions.

use super::Survey;
use crate::{Error, Gpu, Memory, Partition, Pool, facts::backend::Backend, report::find};

/// A whole GPU, or one of its MIG slices or compute partitions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Unit {
    /// The GPU's place in the list.
    pub row: usize,
    /// The place in that GPU's `partitions`; `None` for the whole GPU.
    pub part: Option<usize>,
}

impl Unit {
    pub fn whole(row: usize) -> Self {
        Self { row, part: None }
    }

    /// Whether they have any hardware in common.
    pub fn overlaps(self, other: Self) -> bool {
        self.row == other.row && self.part.zip(other.part).is_none_or(|(a, b)| a == b)
    }
}

/// A unit that was chosen, with the backends that may be shown it.
#[derive(Clone, Debug)]
pub struct Assignment {
    pub unit: Unit,
    /// The one that the runtime is expected to use comes first. Never empty.
    pub backends: Vec<Backend>,
}

impl Assignment {
    pub fn has(&self, backend: Backend) -> bool {
        self.backends.contains(&backend)
    }
}

/// A route that the runtime has to a GPU, although discovery saw none.
#[derive(Clone)]
pub struct PresumedRoute {
    pub row: usize,
    pub backend: Backend,
    /// The runtime's own name for the device, such as `Vulkan0`.
    pub device_name: Option<String>,
}

impl Memory {
    /// All of it as one pool.
    pub(crate) fn whole(&self) -> Pool {
        Pool { total_bytes: self.total_bytes, free_bytes: self.free_bytes }
    }
}

impl Survey<'_> {
    /// The value of ROCm's gfx override, if it is set where it has an effect.
    pub fn override_in_force(&self) -> Option<&str> {
        let value = self.facts.variable(super::rocm_target::OVERRIDE_VARIABLE);
        value.filter(|_| self.facts.is_on(crate::Os::Linux))
    }

    /// The GPU's gfx target, if neither these `targets` nor an override give it kernels.
    pub fn unsupported_target(&self, row: usize, targets: &[&str]) -> Option<&str> {
        let own = self.machine.cards[row].chip.gfx_target.as_deref()?;
        let is_overridden = self
            .override_in_force()
            .is_some_and(|it| super::rocm_target::suits(it, own) == Some(true));
        // ROCr numbers its per-GPU overrides in an order that we do not see.
        let mut names = self.facts.environment.iter().flat_map(|all| all.keys());
        let may_have_its_own = names.any(|it| it.starts_with("HSA_OVERRIDE_GFX_VERSION_"));
        (!targets.contains(&own) && !is_overridden && !may_have_its_own).then_some(own)
    }

    /// The unit that `query` names, by the rules of [`Report::find`](crate::Report::find).
    pub fn find_unit(&self, query: &str) -> Result<Unit, Error> {
        let row = find(self.gpus.iter().map(Gpu::identifiers), query)?;
        let part = self.gpus[row].partitions.iter().position(|it| it.is_named(query));
        Ok(Unit { row, part })
    }

    pub fn parts_of(&self, row: usize) -> impl Iterator<Item = Unit> + use<> {
        (0..self.gpus[row].partitions.len()).map(move |part| Unit { row, part: Some(part) })
    }

    pub fn partition(&self, unit: Unit) -> Option<&Partition> {
        self.gpus[unit.row].partitions.get(unit.part?)
    }

    /// Whether the GPU is under MIG, so that a program can use only its slices.
    pub fn is_sliced(&self, row: usize) -> bool {
        self.gpus[row].partitions.iter().any(|it| it.id.starts_with("MIG-"))
    }

    pub fn unit_id(&self, unit: Unit) -> &str {
        self.partition(unit).map_or(&self.gpus[unit.row].id, |it| &it.id)
    }

    /// The GPU's name, and for a part of it, which part.
    pub fn unit_name(&self, unit: Unit) -> String {
        let gpu = &self.gpus[unit.row].name;
        match self.partition(unit) {
            Some(part) if self.is_sliced(unit.row) => format!("{gpu}, slice {}", part.id),
            Some(part) => format!("{gpu}, partition {}", part.id),
            None => gpu.clone(),
        }
    }

    /// The memory of a unit that a backend can reach.
    pub fn pool(&self, unit: Unit, backend: Backend) -> Pool {
        let gpu = &self.gpus[unit.row];
        if let Some(part) = self.partition(unit) {
            return part.memory;
        }
        // The route of a partitioned GPU describes only its first partition.
        let route = gpu.route(backend).filter(|_| gpu.partitions.is_empty());
        route.map(|it| it.memory).filter(|it| *it != Pool::default()).unwrap_or(gpu.memory.whole())
    }
}
