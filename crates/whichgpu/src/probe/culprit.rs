//! When Vulkan crashes or stalls, finds the driver or layer to blame and keeps the other GPUs.
//!
//! A trial runs the Vulkan probe with some drivers or layers turned off. From the trials so far,
//! `reason` works out the culprits and the trials to run next. It starts afresh whenever a trial
//! ends or becomes overdue, so a driver that was only slow is cleared once it answers.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{
    Job, Observation, Question, Reply, Sequel,
    manifests::{with_all_but, with_only, without_layers},
    runner::{JobEnd, Runner, Ticket},
};
use crate::facts::{
    Culprit, Facts, SourceId, Status, Variables, Version, VulkanFacts, VulkanSetup,
};

pub struct Search {
    setup: VulkanSetup,
    trials: BTreeMap<Variables, Trial>,
    /// How long a trial may run before the search goes on as if it had hung.
    patience: Duration,
    loader_version: Option<Version>,
    /// The loader may then ignore the variables that choose drivers.
    is_elevated: bool,
}

struct Trial {
    /// `None` once it has ended.
    ticket: Option<Ticket>,
    started: Instant,
    state: State,
    facts: Option<VulkanFacts>,
}

#[derive(Clone, PartialEq)]
enum State {
    Running,
    /// It listed devices, in this time.
    Listed(Duration),
    /// It ended in an ordinary error, as a driver does that has no hardware here.
    Declined,
    Broken {
        hung: bool,
        detail: String,
    },
}

#[derive(Default)]
struct Reasoning {
    wanted: Vec<Variables>,
    culprits: Vec<Culprit>,
    /// Variables under which Vulkan may list every working GPU. Those that turn off least come
    /// first.
    cures: Vec<Variables>,
}

fn merged<'a>(parts: impl IntoIterator<Item = &'a Variables>) -> Variables {
    parts.into_iter().flatten().map(|(name, value)| (name.clone(), value.clone())).collect()
}

impl Search {
    pub fn new(setup: VulkanSetup, budget: Duration, is_elevated: bool) -> Self {
        let patience = budget.mul_f32(0.15).min(Duration::from_millis(1500));
        Self { setup, trials: BTreeMap::new(), patience, loader_version: None, is_elevated }
    }

    pub fn is_running(&self) -> bool {
        self.trials.values().any(|trial| trial.ticket.is_some())
    }

    /// Starts the trials that are wanted now.
    pub fn advance(&mut self, runner: &mut Runner, deadline: Instant) {
        for settings in self.reason().wanted {
            self.trials.entry(settings).or_insert_with_key(|settings| {
                let job = Job::Probe(SourceId::Vulkan, Question::default());
                Trial {
                    ticket: Some(runner.start("vulkan retry", job, settings, deadline)),
                    started: Instant::now(),
                    state: State::Running,
                    facts: None,
                }
            });
        }
    }

    /// Stops the trials that still run.
    pub fn abandon(self, runner: &mut Runner) {
        self.trials.values().filter_map(|trial| trial.ticket).for_each(|it| runner.stop(it));
    }

    pub fn receive(&mut self, runner: &mut Runner, ticket: Ticket, outcome: JobEnd) {
        runner.stop(ticket);
        let is_its = |trial: &&mut Trial| trial.ticket == Some(ticket);
        let Some(trial) = self.trials.values_mut().find(is_its) else { return };
        trial.ticket = None;
        trial.state = match outcome {
            JobEnd::Died(detail) => State::Broken { hung: false, detail },
            // It may have started just before the deadline, so `state` judges it by its age.
            JobEnd::NoAnswer => State::Running,
            JobEnd::Replied(Reply::Probe(answer)) => {
                if let Some(Observation::Vulkan(facts)) = answer.observation {
                    self.loader_version = facts.loader_version;
                    trial.facts = Some(facts);
                }
                match (answer.status, answer.sequel) {
                    (Status::Ok, _) => State::Listed(trial.started.elapsed()),
                    (_, Sequel::Endless) => State::Broken {
                        hung: true,
                        detail: "returns VK_INCOMPLETE for ever".to_owned(),
                    },
                    _ => State::Declined,
                }
            }
            _ => State::Declined,
        };
    }

    /// A trial's state. One that is still running after `patience` plus `allowance` counts as hung.
    fn state(&self, settings: &Variables, allowance: Duration) -> State {
        match self.trials.get(settings) {
            Some(trial) if trial.state != State::Running => trial.state.clone(),
            Some(trial) if trial.started.elapsed() > self.patience + allowance => {
                State::Broken { hung: true, detail: "did not answer in time".to_owned() }
            }
            _ => State::Running,
        }
    }

    fn driver_trials(&self) -> Vec<Variables> {
        let no_layers = without_layers(&self.setup.layers);
        self.setup
            .drivers
            .iter()
            .map(|driver| merged([&no_layers, &with_only(&[driver])]))
            .collect()
    }

    fn reason(&self) -> Reasoning {
        let VulkanSetup { drivers, layers } = &self.setup;
        let no_layers = without_layers(layers);
        let mut reasoning = Reasoning { wanted: self.driver_trials(), ..Reasoning::default() };
        let alone: Vec<_> =
            reasoning.wanted.iter().map(|it| self.state(it, Duration::ZERO)).collect();
        reasoning.wanted.push(no_layers.clone());
        let is_broken = |at: usize| matches!(alone[at], State::Broken { .. });
        // If the variables were ignored, every trial loaded every driver, and so proves nothing.
        let proves_nothing = self.is_elevated && (0..alone.len()).all(is_broken);
        for (at, state) in alone.iter().enumerate().filter(|_| !proves_nothing) {
            if let State::Broken { hung, detail } = state.clone() {
                let disable = with_all_but(drivers, |other| other == at, self.loader_version);
                reasoning.culprits.push(Culprit {
                    name: drivers[at].path.clone(),
                    is_layer: false,
                    hung,
                    detail,
                    disable,
                });
            }
        }
        reasoning.cures.push(no_layers.clone());
        if alone.contains(&State::Running) {
            return reasoning;
        }

        let mut sound_drivers = with_all_but(drivers, is_broken, self.loader_version);
        let has_listed = |&at: &usize| matches!(alone[at], State::Listed(_));
        let listing: Vec<_> =
            (0..drivers.len()).filter(has_listed).map(|at| &drivers[at]).collect();
        let together = merged([&sound_drivers, &no_layers]);
        let state = self.state(&together, Duration::MAX / 2);
        reasoning.wanted.push(together);
        if !listing.is_empty() && matches!(state, State::Declined | State::Broken { .. }) {
            // Some loaders fail altogether when one driver returns an error. Use only the drivers
            // that listed devices.
            sound_drivers = with_only(&listing);
        }
        let baseline = merged([&sound_drivers, &no_layers]);
        reasoning.wanted.push(baseline.clone());

        let mut cure = sound_drivers.clone();
        for layer in layers {
            let others = layers.iter().map(|it| &it.disable).filter(|&it| *it != layer.disable);
            let trial = merged(others.chain([&sound_drivers]));
            // Blame a layer only if the same drivers work without it.
            let blame = match self.state(&baseline, Duration::ZERO) {
                State::Listed(took) => match self.state(&trial, took) {
                    State::Broken { hung, detail } => Some((hung, detail)),
                    State::Declined => Some((false, "makes Vulkan fail".to_owned())),
                    _ => None,
                },
                _ => None,
            };
            if let Some((hung, detail)) = blame {
                cure.extend(layer.disable.clone());
                reasoning.culprits.push(Culprit {
                    name: layer.name.clone(),
                    is_layer: true,
                    hung,
                    detail,
                    disable: layer.disable.clone(),
                });
            }
            reasoning.wanted.push(trial);
        }
        reasoning.wanted.push(cure.clone());
        reasoning.cures = vec![cure, baseline];
        reasoning
    }

    /// Stores the culprits, and the fullest list of devices that any trial gave.
    pub fn conclude(mut self, facts: &mut Facts) {
        let Reasoning { culprits, cures, .. } = self.reason();
        let driver_trials = self.driver_trials();
        let mut take = |settings: &Variables| {
            let trial = self
                .trials
                .remove(settings)
                .filter(|trial| matches!(trial.state, State::Listed(_)))?;
            Some(VulkanFacts { settings: settings.clone(), ..trial.facts? })
        };
        let cured = cures.iter().find_map(&mut take).unwrap_or_else(|| VulkanFacts {
            loader_version: self.loader_version,
            devices: driver_trials.iter().filter_map(take).flat_map(|it| it.devices).collect(),
            unordered: true,
            settings: merged(culprits.iter().map(|it| &it.disable)),
        });
        facts.vulkan = Some(cured);
        facts.vulkan_culprits = culprits;
    }
}
