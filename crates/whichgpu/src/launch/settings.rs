//! The variables and arguments that put a command on its allocation.

use super::{case::Case, choose::Candidate};
use crate::{
    Origin,
    machine::pasted::vulkan_switches,
    runtimes::{
        Profile, Target,
        allocation::Allocation,
        env_words,
        masks::{Settings, Steering},
    },
};

impl Case<'_> {
    /// Fails if the choice cannot be enforced.
    pub(super) fn settings_for(
        &self,
        members: &[Candidate],
        allocation: &Allocation,
    ) -> Result<Settings, String> {
        let (survey, request, profile) = (self.survey, &self.request, self.selection.profile());
        let chosen: Vec<_> = members.iter().map(Candidate::assignment).collect();
        let keeps_numbering = request.keeps_numbering && !members.is_empty();
        let mut steering = Steering {
            survey,
            chosen: &chosen,
            build: self.build(),
            ignores_masks: request.ignores_masks,
            only_backend: request.only_backend(),
            may_presume_routes: request.only_backend().is_none() && request.required.is_empty(),
            settings: Settings::default(),
            shown: Vec::new(),
        };
        if let Some(style) = profile.masks {
            repeat_workarounds(&mut steering);
            steering.drop_outer_launchs_variables(&self.answers.invocation);
            if keeps_numbering { steering.keep_numbering() } else { steering.set_masks(style) }
        }
        let wishes = self.wishes;
        let counts_devices =
            wishes.uses.len() + wishes.mentions.len() > 0 || wishes.first_devices.is_some();
        let is_renumbered = !members.iter().map(|it| it.unit.row).eq(0..members.len());
        if !keeps_numbering && counts_devices && is_renumbered {
            wishes.spellings.iter().for_each(|it| steering.warn_of_renumbering(it));
        }
        let target = Target {
            invocation: &self.answers.invocation,
            launcher: self.selection.launcher(),
            presumed_routes: &request.presumed_routes,
            keeps_numbering,
            allocation,
            router: self.answers.router.as_ref().map(|it| &it.0),
        };
        (profile.add_settings)(&mut steering, &target);
        self.warn_of_own_variables(&mut steering);
        if let Some(name) = steering.unreachable().map(|it| survey.unit_name(it.unit)) {
            if survey.facts.is_probed() {
                return Err(format!(
                    "cannot restrict the program to {name}: its device number is unknown; \
                     `whichgpu doctor` says why"
                ));
            }
            steering.warn(format!("This file holds no index or UUID that selects {name}. Run `whichgpu pick` on that machine."));
        }
        Ok(steering.settings)
    }

    fn warn_of_own_variables(&self, steering: &mut Steering) {
        let (command, runtimes) = (&self.selection.command, &self.answers.invocation.command);
        let words = [&[command.program.clone().into()], &command.arguments[..]].concat();
        // A runtime's own arguments, such as a prompt, change no variable.
        let is_runtime = Profile::of_command(runtimes).runtime.is_some();
        let words = &words[..words.len() - if is_runtime { runtimes.arguments.len() } else { 0 }];
        let names = steering.settings.environment.keys().map(String::as_str);
        if let Some(name) = env_words::first_changed(words, names) {
            steering.warn(format!(
                "The command changes {name} itself, and so may use GPU memory that it has not leased. Change it before whichgpu starts, or not at all."
            ));
        }
    }
}

/// Sets the variables with which discovery got past a broken Vulkan driver or layer. The command
/// would break likewise, and the Vulkan indices hold only under them.
fn repeat_workarounds(steering: &mut Steering) {
    let facts = steering.survey.facts;
    let Some(needed) = facts.vulkan.as_ref().map(|it| &it.settings).filter(|it| !it.is_empty())
    else {
        return;
    };
    let is_live = facts.origin == Origin::Live;
    for (name, value) in needed {
        // A file could name any variable, such as one that loads code. Only a layer's off switch,
        // which loads nothing, is taken from it.
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        let is_off_switch =
            is_plain && name.split('_').any(|word| word == "DISABLE") && value == "1";
        if is_live || is_off_switch {
            steering.set(name, value);
        }
    }
    let sequel =
        if is_live { "so the command does too" } else { "and so must the command on that machine" };
    let switches = vulkan_switches(facts, needed).map_or(".".to_owned(), |it| format!(": {it}"));
    steering
        .warn(format!("Discovery had to leave out a Vulkan driver or layer, {sequel}{switches}"));
}
