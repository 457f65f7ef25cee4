//! What is asked of the runtime itself: its backends, its model's need, and its plans. The answers
//! are facts, like a driver's.

use std::time::Duration;

use crate::{
    Selection,
    facts::Variables,
    runtimes::{
        asking::Asking,
        build::Build,
        install::Install,
        invocation::{Invocation, own_environment},
        need::{Brief, ModelNeed, Plan, RoutedModel, Router},
    },
};

/// Each is `None` if it was not asked, and an error says why there was no answer.
#[derive(Clone, Default)]
pub struct Answers {
    pub invocation: Invocation,
    pub build: Option<Result<Build, String>>,
    pub need: Option<Result<ModelNeed, String>>,
    /// Whether the need, or a router's, was learnt without a GPU.
    pub is_estimate: bool,
    /// Oldest first. A plan is `None` if the model does not fit its brief.
    pub plans: Vec<(Brief, Result<Option<Plan>, String>)>,
    /// In place of `need`, for a router: its models, and the answers about each.
    pub router: Option<(Router, Vec<Answers>)>,
}

/// What a decision must learn before it can be made. Each takes too long to ask under the lock.
pub enum Query {
    Need(Brief),
    Plan(Brief),
    /// About the router's model at this place.
    OfModel(usize, Box<Query>),
}

/// How this launch's runtime is asked.
pub struct Inquiry<'i> {
    pub selection: &'i Selection,
    pub named_binary: Option<Install>,
    /// The variables that get past a broken Vulkan driver, once discovery has found them.
    pub workarounds: Variables,
    pub timeout: Duration,
}

impl Inquiry<'_> {
    fn asking<'a>(&'a self, invocation: &'a Invocation, brief: &'a Brief) -> Asking<'a> {
        Asking {
            command: &self.selection.command,
            invocation,
            named_binary: self.named_binary.as_ref(),
            ignores_masks: self.selection.ignore_env,
            brief,
            workarounds: &self.workarounds,
            timeout: self.timeout,
        }
    }

    /// What every launch asks.
    pub fn first_answers(&self) -> Answers {
        let (profile, command) = (self.selection.profile(), &self.selection.command);
        let (typed, nowhere) = (profile.invocation(command, own_environment()), &Brief::default());
        let invocation = (profile.read_files)(&self.asking(&typed, nowhere));
        let has_program = self.named_binary.is_some() || !command.program.as_os_str().is_empty();
        let build = match profile.ask_build.filter(|_| has_program) {
            Some(ask) => Some(ask(&self.asking(&invocation, nowhere))),
            None => {
                self.named_binary.as_ref().map(|_| Err("this runtime cannot be asked".to_owned()))
            }
        };
        Answers { invocation, build, ..Answers::default() }
    }

    fn size(&self, invocation: &Invocation, brief: &Brief) -> Sizes {
        let (profile, asking) = (self.selection.profile(), self.asking(invocation, brief));
        let unknown = "only llama.cpp's programs can be asked (--runtime PATH names the one behind a wrapper)";
        match (profile.learn_router)(&asking) {
            Some(Ok(router)) => {
                match router.models.iter().find(|it| it.need.is_ok()).or(router.models.first()) {
                    Some(RoutedModel { name, need: Err(why), .. }) => {
                        (Some(Err(format!("of {name}, {why}"))), None)
                    }
                    _ => {
                        let answers = |it: &RoutedModel| Answers {
                            invocation: it.invocation.clone(),
                            need: Some(it.need.clone()),
                            ..Answers::default()
                        };
                        let each = router.models.iter().map(answers).collect();
                        (None, Some((router, each)))
                    }
                }
            }
            Some(Err(why)) => (Some(Err(why)), None),
            None => (
                Some(profile.learn_need.map_or(Err(unknown.to_owned()), |learn| learn(&asking))),
                None,
            ),
        }
    }

    pub fn answer(&self, query: Query, answers: &mut Answers) {
        match (query, &answers.need, &mut answers.router) {
            (Query::OfModel(at, query), _, Some((_, each))) => self.answer(*query, &mut each[at]),
            (Query::Plan(brief), Some(Ok(need)), _) => {
                let asking = self.asking(&answers.invocation, &brief);
                let need = if brief.lacks_allowances { &need.without_allowances() } else { need };
                let plan = (self.selection.profile().plan)(&asking, need);
                tracing::debug!("the plan for {:?}: {plan:?}", brief.budgets);
                answers.plans.push((brief, plan));
            }
            (Query::Need(brief), ..) => {
                (answers.need, answers.router) = self.size(&answers.invocation, &brief);
                answers.is_estimate = brief.is_for_an_estimate();
            }
            // Only a known need is planned, and only a router has models.
            (Query::Plan(_) | Query::OfModel(..), ..) => {}
        }
    }
}

/// The fields `need` and `router` of the answers. One of them is set.
type Sizes = (Option<Result<ModelNeed, String>>, Option<(Router, Vec<Answers>)>);
