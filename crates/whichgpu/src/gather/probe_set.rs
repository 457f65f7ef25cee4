//! Which sources each command uses. A live run gathers by a probe set, and a replay cuts a recording
//! down to the same probe set, so that both reach the same result.

use crate::{
    facts::{Facts, SourceId},
    machine::resolve::{Card, Machine},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Memory,
    Listing,
    Pick,
    /// A diagnosis, or a recording, which must be able to replay one.
    Diagnosis,
}

/// The system's own sources are in every probe set, so a probe set names only the drivers' libraries.
#[derive(Clone, Debug)]
pub struct ProbeSet {
    purpose: Purpose,
    drivers: Vec<SourceId>,
    /// Sources that the purpose would use but are left out, each with the reason to report.
    skipped: Vec<(SourceId, &'static str)>,
}

impl ProbeSet {
    pub fn of(purpose: Purpose) -> Self {
        let is_used = |source: &SourceId| match source {
            // Nothing else shows that SYCL can use a GPU.
            SourceId::LevelZero => purpose != Purpose::Memory,
            // Starting a compute runtime is slow. A pick needs HIP, since on Windows nothing else
            // knows the device numbers that steer ROCm.
            SourceId::Hip => matches!(purpose, Purpose::Pick | Purpose::Diagnosis),
            SourceId::Cuda => purpose == Purpose::Diagnosis,
            other => other.is_driver(),
        };
        let drivers = SourceId::ALL.into_iter().filter(is_used).collect();
        Self { purpose, drivers, skipped: Vec::new() }
    }

    /// Leaves a source out. It is reported as skipped, so that nothing reads its silence as "no GPU".
    pub fn skipping(mut self, source: SourceId, why: &'static str) -> Self {
        self.drivers.retain(|&it| it != source);
        self.skipped.push((source, why));
        self
    }

    /// The drivers' libraries to ask, in the order to start them.
    pub fn drivers(&self) -> &[SourceId] {
        &self.drivers
    }

    /// The driver to ask once the others have answered, because they leave a GPU's route open.
    pub fn follow_up(&self, facts: &Facts) -> Option<SourceId> {
        let is_included = self.drivers.contains(&SourceId::Cuda)
            || self.skipped.iter().any(|&(source, _)| source == SourceId::Cuda);
        (facts.depends_on_cudas_list() && !is_included).then_some(SourceId::Cuda)
    }

    /// Only a full report gives the driver's CUDA version, so a launch does not wait for it.
    pub fn wants_cuda_version(&self) -> bool {
        matches!(self.purpose, Purpose::Listing | Purpose::Diagnosis)
    }

    /// Drops the facts of the skipped sources, and records why they were skipped.
    pub fn mark_skipped(&self, facts: &mut Facts) {
        self.skipped.iter().for_each(|&(source, why)| facts.skip(source, why));
    }

    /// Whether to read the Vulkan manifests and load each driver apart. A listing does so only
    /// when that may explain why Vulkan lacks a GPU.
    pub fn inspects_vulkan_setup(&self, facts: &Facts) -> bool {
        facts.vulkan.is_some()
            && match self.purpose {
                Purpose::Memory | Purpose::Pick => false,
                Purpose::Listing => wants_vulkan_setup(&Machine::resolve(facts)),
                Purpose::Diagnosis => true,
            }
    }

    /// What a live run of this probe set would have gathered on the machine that was recorded.
    pub fn replay(&self, recorded: &Facts) -> Facts {
        let mut facts = recorded.clone();
        for source in SourceId::ALL {
            let is_kept = !source.is_driver() || self.follow_up(recorded) == Some(source);
            if !is_kept && !self.drivers.contains(&source) {
                facts.forget(source);
                facts.sources.retain(|it| !it.is(source));
            }
        }
        self.mark_skipped(&mut facts);
        if self.purpose != Purpose::Diagnosis {
            (facts.glslc, facts.servers) = (None, None);
        }
        if !self.inspects_vulkan_setup(&facts) {
            facts.vulkan_setup = None;
        }
        facts
    }
}

/// Whether to read the Vulkan drivers' manifests: Vulkan answered, but left out a GPU.
fn wants_vulkan_setup(machine: &Machine) -> bool {
    let lacks_entry =
        |card: &Card| !card.has(crate::Api::Vulkan) && !card.is_asleep() && card.metal().is_none();
    machine.facts.vulkan.is_some() && machine.cards.iter().any(lacks_entry)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Origin, Status};

    fn replayed(probes: &ProbeSet) -> Vec<String> {
        let mut facts = Facts::new(Origin::Recording);
        for source in [SourceId::Linux, SourceId::Nvml, SourceId::Cuda, SourceId::Vulkan] {
            facts.set_source(source, Status::Ok, None);
        }
        let sources = probes.replay(&facts).sources;
        sources.iter().map(|it| format!("{} {}", it.name, it.status)).collect()
    }

    #[test]
    fn only_a_diagnosis_keeps_cuda() {
        assert!(replayed(&ProbeSet::of(Purpose::Diagnosis)).contains(&"cuda ok".to_owned()));
        for purpose in [Purpose::Memory, Purpose::Listing, Purpose::Pick] {
            assert_eq!(replayed(&ProbeSet::of(purpose)), ["linux ok", "nvml ok", "vulkan ok"]);
        }
    }

    #[test]
    fn a_source_left_out_is_not_asked_and_is_reported_as_skipped() {
        let probes = ProbeSet::of(Purpose::Pick).skipping(SourceId::Vulkan, "it is never used");
        assert_eq!(probes.drivers(), [SourceId::Hip, SourceId::LevelZero, SourceId::Nvml]);
        assert_eq!(replayed(&probes), ["linux ok", "nvml ok", "vulkan skipped"]);
    }
}
