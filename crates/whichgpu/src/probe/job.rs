//! What a worker can be asked to do, and what it replies. Both cross the pipe as JSON lines.
//!
//! A new kind of job is one variant in each enum, and one arm in `Prober::reply`.

use serde::{Deserialize, Serialize};

use super::{Answer, Prober, Question, Sequel, compute, compute_test, level_zero, vulkan_setup};
use crate::facts::SourceId;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Job {
    Probe(SourceId, Question),
    /// Loads a Vulkan driver's library, to learn why the loader could not.
    LoadDriver(String),
    /// One step of a compute test.
    Test(compute_test::Step),
}

impl Job {
    /// The variables that its worker must not inherit: a probe lists every device, whatever the
    /// caller's masks hide.
    pub fn masks(&self) -> &'static [&'static str] {
        match self {
            Self::Probe(SourceId::Cuda | SourceId::Hip, _) => &compute::MASKS,
            Self::Probe(SourceId::LevelZero, _) => &level_zero::MASKS,
            _ => &[],
        }
    }
}

/// Each job gets the reply of the same name.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Probe(Box<Answer>),
    /// The system's error message, if the library did not load.
    LoadDriver(Result<(), String>),
    Test(Result<compute_test::Done, compute_test::Fault>),
}

impl Reply {
    /// Whether the job goes on, and will send another reply.
    pub fn is_interim(&self) -> bool {
        matches!(self, Self::Probe(answer) if answer.sequel == Sequel::Interim)
    }
}

impl Prober {
    pub(super) fn reply(&mut self, job: &Job, interim: &mut dyn FnMut(Reply)) -> Reply {
        match job {
            Job::Probe(source, question) => {
                let mut interim = |answer| interim(Reply::Probe(Box::new(answer)));
                Reply::Probe(Box::new(self.answer(*source, *question, &mut interim)))
            }
            Job::LoadDriver(library) => Reply::LoadDriver(vulkan_setup::load_driver(library)),
            Job::Test(step) => Reply::Test(compute_test::perform(&mut self.tested, step)),
        }
    }
}
