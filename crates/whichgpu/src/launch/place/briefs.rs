//! Where a runtime may size a model and plan it. Its programs take GPU memory to do that, so they
//! are shown only units that have it available.

use crate::{
    KernelPath,
    launch::{
        case::Case,
        choose::{Candidate, Request, choose},
        inquiry::Query,
    },
    runtimes::need::{Brief, Budget, cost_of_sizing},
};

impl Case<'_> {
    /// `bytes` has one figure for each used unit.
    pub(super) fn budgets(&self, members: &[Candidate], bytes: &[u64]) -> Vec<Budget> {
        let parts = &self.request.places_of_parts;
        let budget = |((place, it), &bytes): ((usize, &Candidate), &u64)| Budget {
            names: parts.iter().filter(|it| it.1 == place).map(|it| it.0.clone()).collect(),
            takes_layers: !self.request.places_without_layers.contains(&place),
            unit_id: self.survey.unit_id(it.unit).to_owned(),
            bytes,
            room: it.room.bytes(),
            free: it.room.free(),
        };
        self.request.used(members).into_iter().zip(bytes).map(budget).collect()
    }

    /// Fails if the runtime cannot be kept to these units.
    pub(super) fn brief(
        &self,
        members: &[Candidate],
        budgets: Vec<Budget>,
    ) -> Result<Brief, String> {
        let settings = self.settings_for(members, &self.spread(members, &[]))?;
        let has_coopmat2 = |it: &Candidate| {
            let route = it.gpu.route(it.backends[0]);
            route.is_some_and(|it| it.fast_path.as_deref() == Some(KernelPath::Coopmat2.as_str()))
        };
        Ok(Brief {
            budgets,
            has_coopmat2: members.iter().any(has_coopmat2),
            backend: self.build().and(members.first()).map(|it| it.backends[0]),
            environment: settings.environment,
            unset: settings.unset.into_iter().collect(),
            lacks_allowances: false,
        })
    }

    /// Asks for the model's need, unless it is known as well as the GPUs' room now allows.
    pub(super) fn learn_need(&self) -> Result<(), Query> {
        let answers = self.answers;
        let brief = match (&answers.need, &answers.router) {
            (None, None) => Some(self.brief_for_sizing()),
            _ if answers.is_estimate => {
                Some(self.brief_for_sizing()).filter(|it| !it.is_for_an_estimate())
            }
            // It may have failed because the room went meanwhile.
            (Some(Err(_)), _) => Some(self.brief_for_sizing()).filter(Brief::is_for_an_estimate),
            _ => None,
        };
        brief.map_or(Ok(()), |it| Err(Query::Need(it)))
    }

    /// For the roomiest unit that the launch could ever use, or for none if each is too full.
    fn brief_for_sizing(&self) -> Brief {
        let request =
            Request { used_places: None, keeps_numbering: false, ..self.request.unhindered() };
        let mut ever = choose(self.survey, &request, &self.prospects.empty).admitted;
        let backend_of = |it: &Candidate| self.build().map(|_| it.backends[0]);
        // The need must hold on any of them, so it has the overhead of the costliest.
        let backend = ever.iter().map(backend_of).max_by_key(|&it| cost_of_sizing(it)).flatten();
        for it in &mut ever {
            let claim = self.prospects.now.get(self.survey.unit_id(it.unit));
            it.room.claim = claim.copied().unwrap_or_default();
        }
        let roomiest = ever
            .into_iter()
            .filter(|it| !self.wishes.wants_cpu && !it.room.claim.is_exclusive)
            .filter(|it| it.room.bytes() >= cost_of_sizing(backend_of(it)))
            .max_by_key(|it| (backend_of(it) == backend, it.room.bytes()));
        let (case, members) = (Self { request, ..self.clone() }, Vec::from_iter(roomiest));
        let budgets = case.budgets(&members, &[0]);
        let brief = case.brief(&members, budgets.clone());
        Brief { backend, ..brief.unwrap_or(Brief { budgets, ..Brief::default() }) }
    }
}
