//! From a choice and its settings to the public types.

use super::{cautions, spill};
use crate::{
    Fit, Gpu, LearntNeed, NeedPart, Pick, PickedUnit, PlacedBytes, PlacedModel, Placement,
    Rejection, Verdict,
    facts::{Facts, Variables, backend::Backend},
    launch::{
        case::Case,
        choose::{Candidate, Ranking, Why},
    },
    machine::survey::{Survey, unit::Unit},
    report::SCHEMA,
    runtimes::{
        allocation::{Allocation, ModelAllocation},
        masks::Settings,
        need::ModelNeed,
    },
};

impl Case<'_> {
    pub(super) fn without_choice(&self, ranking: &Ranking) -> Pick {
        let survey = self.survey;
        let rejection = |(unit, why): &(Unit, Why)| Rejection {
            id: survey.unit_id(*unit).to_owned(),
            row: unit.row,
            name: survey.gpus[unit.row].name.clone(),
            reason: why.to_string(),
            code: why.code(),
        };
        Pick {
            schema: SCHEMA,
            complete: survey.facts.is_complete(),
            gpus: Vec::new(),
            units: Vec::new(),
            failure: None,
            error: None,
            advice: None,
            outlook: crate::Outlook::Now,
            blocked_by: Vec::new(),
            placement: None,
            appended_arguments: Vec::new(),
            reason: None,
            need: self.model().map(|model| learnt_need(model, 1, None)),
            api: self.request.only_backend().map(Backend::api),
            environment: Variables::new(),
            unset: Vec::new(),
            workarounds: Vec::new(),
            arguments: Vec::new(),
            rejected: ranking.others.iter().map(rejection).collect(),
            warnings: Vec::new(),
            notes: Vec::new(),
            file: None,
            runtime: self.selection.profile().runtime,
        }
    }

    fn placed_models(
        &self,
        allocation: &Allocation,
        units: &[PickedUnit],
    ) -> Option<Vec<PlacedModel>> {
        let (router, _) = self.answers.router.as_ref()?;
        let describe = |ModelAllocation { model, allocation, .. }: &ModelAllocation| {
            let (model, used) = (
                &router.models[*model],
                units.iter().zip(&allocation.portions).filter(|it| it.1.bytes > 0),
            );
            PlacedModel {
                name: model.name.clone(),
                fit: allocation.fit,
                gpus: used
                    .map(|(unit, it)| PlacedBytes { id: unit.id.clone(), bytes: it.bytes })
                    .collect(),
                host_bytes: allocation.host.total(),
                context_tokens: allocation
                    .layout()
                    .and_then(|it| it.context_tokens.or(model.need.as_ref().ok()?.context_tokens)),
            }
        };
        Some(allocation.models.as_ref()?.each.iter().map(describe).collect())
    }

    pub(super) fn add_allocation(
        &self,
        pick: &mut Pick,
        chosen: &[Candidate],
        allocation: &Allocation,
        settings: Settings,
    ) {
        let (survey, model) = (self.survey, self.model());
        let is_backend_known = self.build().is_some() || self.request.only_backend().is_some();
        let unit =
            |(it, portion): (&Candidate, &crate::runtimes::allocation::Portion)| PickedUnit {
                bytes: portion.bytes,
                id: survey.unit_id(it.unit).to_owned(),
                gpu: it.gpu.id.clone(),
                backend: is_backend_known.then(|| it.backends[0].api()),
                memory: it.room.pool,
            };
        pick.units = chosen.iter().zip(&allocation.portions).map(unit).collect();
        pick.gpus = gpus_under(&settings, survey, chosen);
        let layout = allocation.layout();
        let context_tokens = layout.and_then(|it| it.context_tokens.or(model?.context_tokens));
        let is_shortened = |tokens: &u64| {
            model.is_some_and(|it| it.within(1, u64::MAX, u64::MAX).0 > Some(*tokens))
        };
        let gpus = allocation.portions.iter().filter(|it| it.bytes > 0).count();
        pick.need = model.map(|it| learnt_need(it, gpus, context_tokens.filter(is_shortened)));
        let layers = model.and_then(|it| it.layers);
        let on_gpu = layout.and_then(|it| it.gpu_layers.or(model?.typed_layers));
        let placement = Placement {
            fit: allocation.fit,
            gpus: pick
                .units
                .iter()
                .map(|it| PlacedBytes { id: it.id.clone(), bytes: it.bytes })
                .collect(),
            host_bytes: allocation.host.total(),
            layers,
            layers_on_gpu: layers.and_then(|all| {
                if allocation.fit == Fit::Cpu { Some(0) } else { Some(on_gpu?.min(all)) }
            }),
            context_tokens,
            models: self.placed_models(allocation, &pick.units),
            models_at_once: allocation.models.as_ref().map(|it| it.at_once),
            tokens_per_second: spill::rate(&self.request.used(chosen), allocation, layers),
        };
        pick.warnings.extend(spill::warnings(self, allocation, &placement));
        pick.warnings.extend(
            allocation.warnings.iter().cloned().chain(cautions::all(self, chosen, allocation)),
        );
        pick.placement = Some(placement);
        pick.appended_arguments = settings.appended;
        pick.file = settings.file;
        pick.workarounds =
            survey.facts.vulkan.iter().flat_map(|it| it.settings.keys().cloned()).collect();
        pick.environment = settings.environment;
        pick.unset = settings.unset.into_iter().collect();
        pick.arguments = settings.arguments;
        pick.warnings.extend(settings.warnings);
        pick.notes = settings.notes;
    }
}

fn learnt_need(model: &ModelNeed, gpus: usize, context_tokens: Option<u64>) -> LearntNeed {
    let splitting = model.least_on(gpus) - model.least();
    let parts = model
        .parts
        .iter()
        .cloned()
        .chain((splitting > 0).then(|| ("splitting".to_owned(), splitting)));
    LearntNeed {
        bytes: model.least().saturating_add(splitting),
        most_bytes: model.most().map(|it| it.saturating_add(splitting)),
        parts: parts.map(|(name, bytes)| NeedPart { name, bytes }).collect(),
        context_tokens,
    }
}

/// The chosen GPUs as the command will find them: with the names that its settings give them, with
/// the verdict of the backend that it will use, and with only the chosen parts and their memory.
fn gpus_under(settings: &Settings, survey: &Survey, chosen: &[Candidate]) -> Vec<Gpu> {
    let mut facts: Facts = survey.facts.clone();
    facts.environment.get_or_insert_default().extend(settings.environment.clone());
    // The command runs under discovery's workarounds, so the indices are the ones that it sees.
    facts.vulkan.iter_mut().for_each(|vulkan| vulkan.settings.clear());
    let launched = Survey::new(&facts);
    let mut gpus: Vec<Gpu> = Vec::new();
    for (row, backend) in chosen.iter().map(|it| (it.unit.row, it.backends[0])) {
        let mut gpu = launched.gpus[row].clone();
        if let Some(route) = gpu.route(backend).cloned() {
            gpu.verdict = Verdict {
                level: route.level,
                route: Some(route.api),
                fast_path: route.fast_path,
                reason: route.reason,
            };
        }
        let own = chosen.iter().filter(|it| it.unit.row == row);
        let parts: Vec<_> = own.filter_map(|it| survey.partition(it.unit).cloned()).collect();
        if !parts.is_empty() {
            let sum = |bytes: fn(&crate::Pool) -> Option<u64>| {
                parts
                    .iter()
                    .try_fold(0, |sum: u64, it| Some(sum.saturating_add(bytes(&it.memory)?)))
            };
            gpu.memory.total_bytes = sum(|it| it.total_bytes);
            gpu.memory.free_bytes = sum(|it| it.free_bytes);
            gpu.memory.dedicated = Some(gpu.memory.whole());
            gpu.partitions = parts;
        }
        let own = || chosen.iter().filter(|it| it.unit.row == row);
        gpu.memory.leased_bytes =
            Some(own().fold(0, |sum: u64, it| sum.saturating_add(it.room.claim.leased)));
        let promised = own().fold(0, |sum: u64, it| sum.saturating_add(it.room.claim.promised));
        gpu.memory.available_bytes =
            gpu.memory.free_bytes.map(|free| free.saturating_sub(promised));
        if gpus.iter().all(|it| it.id != gpu.id) {
            gpus.push(gpu);
        }
    }
    gpus
}
