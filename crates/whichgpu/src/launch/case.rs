//! All that one decision is made from.

use super::{choose::Request, inquiry::Answers};
use crate::{
    Pool, Selection,
    lease::{claim::Prospects, record::Record, standing::Standing},
    machine::survey::Survey,
    runtimes::{build::Build, need::ModelNeed, wishes::Wishes},
};

/// The launch that asks, and the leases that it finds.
pub struct Scene<'s> {
    pub standing: &'s Standing,
    pub asker: &'s Record,
    /// Whether it would still queue if there were no room.
    pub may_wait: bool,
}

#[derive(Clone)]
pub struct Case<'c> {
    pub survey: &'c Survey<'c>,
    pub selection: &'c Selection,
    pub answers: &'c Answers,
    pub wishes: &'c Wishes,
    pub scene: &'c Scene<'c>,
    pub prospects: &'c Prospects,
    /// The selection in the chooser's terms. Its need is the one that the user gave.
    pub request: Request,
}

impl<'c> Case<'c> {
    pub fn build(&self) -> Option<&'c Build> {
        self.answers.build.as_ref()?.as_ref().ok()
    }

    /// What the runtime says that the command's model needs, if it has been asked and could say.
    pub fn model(&self) -> Option<&'c ModelNeed> {
        self.answers.need.as_ref()?.as_ref().ok()
    }

    pub fn ram(&self) -> Option<Pool> {
        let standing = self.scene.standing;
        Some(standing.figures.gauges[standing.unit(crate::facts::RAM)?].pool)
    }
}
