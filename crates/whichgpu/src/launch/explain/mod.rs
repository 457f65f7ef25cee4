//! A placement or a refusal as a [`Pick`]: the public types, and the words.

mod cautions;
mod describe;
mod failure;
mod outlook;
mod spill;

use super::{
    case::Case,
    choose::Unmet,
    place::{Placed, Refusal},
};
use crate::{
    ErrorCode, Outlook, Pick,
    runtimes::{allocation::Allocation, masks::Settings},
};

impl Case<'_> {
    /// The pick has failed if the choice cannot be enforced.
    pub(super) fn describe_grant(&self, Placed { ranking, allocation }: &Placed) -> Pick {
        let mut pick = self.without_choice(ranking);
        let members = ranking.choice.as_ref().map_or(&[][..], |it| &it.members);
        let settings = match (&ranking.choice, self.blamed_on_build(ranking)) {
            (Ok(choice), _) => {
                pick.reason = Some(spill::reason(allocation).unwrap_or(&choice.reason).to_owned());
                self.settings_for(members, allocation)
            }
            // Nothing is hidden from these, in case we are wrong about what they will use.
            (Err(Unmet::CpuAskedFor), _) => {
                pick.reason = Some("the CPU, as the command asks".to_owned());
                Ok(Settings::default())
            }
            (Err(_), Some(cause)) if self.selection.is_default() => {
                pick.reason = Some("the CPU, as the build can drive no GPU here".to_owned());
                pick.warnings.push(format!("The command gets no GPU: {cause}."));
                Ok(Settings::default())
            }
            (Err(unmet), _) => {
                Ok(self.hide_every_gpu(&mut pick, allocation, &self.failure(unmet, ranking, &[])))
            }
        };
        match settings {
            Ok(settings) => self.add_allocation(&mut pick, members, allocation, settings),
            Err(failure) if self.selection.or_cpu => {
                let nothing = &Allocation::of(Vec::new());
                let settings = self.hide_every_gpu(&mut pick, nothing, &failure);
                self.add_allocation(&mut pick, &[], nothing, settings);
            }
            Err(failure) => {
                (pick.reason, pick.outlook) = (None, Outlook::Never);
                pick.fail(ErrorCode::NothingFits, failure);
            }
        }
        self.with_doubts(pick)
    }

    fn hide_every_gpu(&self, pick: &mut Pick, allocation: &Allocation, failure: &str) -> Settings {
        pick.reason = Some("the CPU, as no GPU qualifies".to_owned());
        pick.warnings
            .push(format!("The command runs on the CPU, with every GPU hidden: {failure}."));
        self.settings_for(&[], allocation).unwrap_or_default()
    }

    pub(super) fn describe_refusal(&self, refusal: &Refusal) -> Pick {
        let mut pick = self.without_choice(&refusal.ranking);
        self.add_outlook(&mut pick, refusal);
        self.with_doubts(pick)
    }

    fn with_doubts(&self, mut pick: Pick) -> Pick {
        if let Some(Err(why)) = &self.answers.build {
            pick.warnings.insert(
                0,
                format!("The build's backends are unknown, so the choice may not suit it: {why}."),
            );
        }
        if !self.survey.facts.is_complete() {
            pick.warnings.push(
                "Discovery was incomplete, so a GPU may be missing; `whichgpu doctor` says why."
                    .to_owned(),
            );
        }
        pick
    }
}
