//! One decision: a pure function of the facts, the selection, the runtime's answers and the leases.

use super::{
    case::Case,
    choose::Request,
    inquiry::{Answers, Query},
    place::Placing,
};
pub use super::{case::Scene, place::Wanted};
use crate::{
    Error, Pick, Selection, Status,
    facts::{Facts, SourceId},
    gather,
    machine::survey::Survey,
    runtimes::{
        allocation::Allocation,
        launcher::place_of_devices,
        need::{CANNOT_LOAD, NO_PROGRAM},
        wishes::Wishes,
    },
};

pub enum Decision {
    /// The pick describes the allocation, which is what to lease.
    Now(Pick, Allocation),
    /// With what to wait for, unless waiting could never help.
    Refused(Pick, Option<Wanted>),
    /// The runtime must be asked this first.
    Ask(Query),
}

pub fn decide(
    facts: &Facts,
    selection: &Selection,
    answers: &Answers,
    scene: &Scene,
) -> Result<Decision, Error> {
    let (survey, profile) = (&Survey::new(facts), selection.profile());
    if profile.masks.is_none() && !selection.command.program.as_os_str().is_empty() {
        place_of_devices(&selection.command).map_err(Error::argument)?;
    }
    let mut wishes = (profile.wishes)(&answers.invocation);
    // A device that a router's model names must keep its name too.
    for of_model in answers
        .router
        .iter()
        .flat_map(|(it, _)| &it.models)
        .map(|it| (profile.wishes)(&it.invocation))
    {
        wishes.mentions.extend(of_model.uses.into_iter().chain(of_model.mentions));
        wishes.spellings.extend(
            of_model
                .spellings
                .into_iter()
                .filter(|it| !wishes.spellings.contains(it))
                .collect::<Vec<_>>(),
        );
    }
    let (wishes, prospects) = (&wishes, &scene.standing.rules().prospects(scene.asker));
    let request = Request::new(
        survey,
        selection,
        wishes,
        answers.build.as_ref().and_then(|it| it.as_ref().ok()),
    )?;
    let case = Case { survey, selection, answers, wishes, scene, prospects, request };
    Ok(match case.place() {
        Err(query) => Decision::Ask(query),
        Ok(Placing::Now(placed)) => {
            case.check_need_is_known()?;
            match case.describe_grant(&placed) {
                pick if pick.failure.is_some() => Decision::Refused(pick, None),
                pick => Decision::Now(pick, placed.allocation),
            }
        }
        Ok(Placing::Refused(refusal)) => {
            refusal.wanted.as_ref().map_or(Ok(()), |_| case.check_need_is_known())?;
            Decision::Refused(case.describe_refusal(&refusal), refusal.wanted)
        }
    })
}

impl Case<'_> {
    /// A machine on which nothing could run is a better reason than a need that was not learnt there.
    fn check_need_is_known(&self) -> Result<(), Error> {
        let has_gpu = || {
            super::choose::choose(self.survey, &self.request, &self.prospects.empty).choice.is_ok()
        };
        match &self.answers.need {
            Some(Err(why))
                if self.selection.learns_need && has_gpu() && self.before_download().is_none() =>
            {
                if why.starts_with(CANNOT_LOAD) || why.starts_with(NO_PROGRAM) {
                    return Err(Error::argument(why.clone()));
                }
                Err(Error::argument(format!(
                    "the model's need cannot be learnt: {why}. Give a size, such as --need 20GiB, to start the command all the same"
                )))
            }
            _ => Ok(()),
        }
    }
}

/// Whether Vulkan was left out, and yet a name or a row number may mean a GPU that only it can place.
pub fn needs_vulkan_after_all(facts: &Facts, selection: &Selection) -> bool {
    let names_gpus = !selection.gpus.is_empty() || !selection.excluded.is_empty();
    if !names_gpus
        || selection.profile().starts_vulkan
        || facts.status(SourceId::Vulkan) != Some(Status::Skipped)
    {
        return false;
    }
    let survey = Survey::new(facts);
    !gather::is_settled_without_vulkan(&survey.machine)
        || Request::new(&survey, selection, &Wishes::default(), None).is_err()
}
