//! Sizes one command at any context, by the rules of the tool that it runs.

use std::ffi::OsString;

use super::{
    extras,
    fit_params::{FitParams, Table},
};
use crate::{
    runtimes::{invocation::Invocation, llama_cpp::options::*, need::Growth, wishes::DeviceName},
    util::threads::side_by_side,
};

const DEFAULT_FIT_CONTEXT: u64 = 4096;
const DEFAULT_BATCH: u64 = 2048;
/// llama.cpp rounds each cache up to a multiple of this many tokens.
const CACHE_STEP: u64 = 256;

pub struct Sizer<'a> {
    pub fit_params: FitParams<'a>,
    pub invocation: &'a Invocation,
    /// The options that describe the model, with none that place it.
    arguments: Vec<OsString>,
    slots: u64,
    /// Whether the slots share one cache.
    is_unified: bool,
    /// `None` if llama.cpp chooses it. 0 is the trained context.
    pub fixed_tokens: Option<u64>,
}

pub struct Size {
    pub main: Table,
    /// Divided as the model is, or on one device if its own are named.
    pub draft: Table,
}

impl Size {
    pub fn total(&self) -> u64 {
        self.main.on_gpus().total() + self.draft.on_gpus().total()
    }
}

pub fn words<T: ToString>(words: impl IntoIterator<Item = T>) -> Vec<OsString> {
    words.into_iter().map(|it| it.to_string().into()).collect()
}

/// Overrides with each GPU's name replaced by its backend's first, for sizing on one device.
pub fn on_first_device(overrides: &str) -> String {
    let on_first = |item: &str| match item
        .rsplit_once('=')
        .filter(|(_, to)| !DeviceName::all_in(to).is_empty())
    {
        Some((pattern, to)) => {
            format!("{pattern}={}0", to.trim_end_matches(|it: char| it.is_ascii_digit()))
        }
        None => item.to_owned(),
    };
    overrides.split(',').map(on_first).collect::<Vec<_>>().join(",")
}

impl<'a> Sizer<'a> {
    pub fn new(
        fit_params: FitParams<'a>,
        invocation: &'a Invocation,
        tool: &str,
        mut arguments: Vec<OsString>,
    ) -> Result<Self, String> {
        let positive = |setting| {
            Ok::<_, String>(
                invocation
                    .number(setting)?
                    .and_then(|it| u32::try_from(it).ok())
                    .filter(|&it| it > 0)
                    .map(u64::from),
            )
        };
        let (given_slots, batch) = (positive(SLOTS)?, positive(BATCH)?.unwrap_or(DEFAULT_BATCH));
        let (mut slots, mut is_unified) =
            (given_slots.unwrap_or(1), invocation.is_on(UNIFIED_CACHE) == Some(true));
        let mut fixed_tokens = invocation
            .number(CONTEXT)?
            .map(i64::unsigned_abs)
            .or((invocation.is_on(FIT) == Some(false)).then_some(0));
        match tool {
            "server" if given_slots.is_none() => (slots, is_unified) = (4, true),
            "server" | "cli" | "completion" | "mtmd-cli" | "results" => {}
            // They run as many sequences as fill a batch (`tools/perplexity`, `tools/imatrix`).
            "perplexity" | "imatrix" => {
                let tokens = positive(CONTEXT)?.unwrap_or(512);
                slots = (batch / tokens).max(1);
                fixed_tokens = Some(slots * tokens);
                arguments.extend(words(["-b".to_owned(), batch.min(slots * tokens).to_string()]));
            }
            // It reads a whole context at once (`examples/embedding`).
            "embedding" => {
                let batch = batch.max(fixed_tokens.unwrap_or(0)).to_string();
                // Only its own fit can shorten the context and leave the batch as it is.
                if !pinned_by(invocation).is_empty() {
                    fixed_tokens.get_or_insert(0);
                }
                arguments.extend(words(["-b", &batch]));
                if invocation.text(ATTENTION) != Some("causal") {
                    arguments.extend(words(["-ub", &batch]));
                }
            }
            _ => {
                return Err(format!(
                    "llama-{tool} sizes its context and batches by rules of its own"
                ));
            }
        }
        Ok(Self { fit_params, invocation, arguments, slots, is_unified, fixed_tokens })
    }

    /// The user's overrides. They add up, and the first that matches wins.
    pub fn overrides(&self) -> Option<String> {
        // The tool reads those of `config.ini` by itself.
        let given = self
            .invocation
            .all(OVERRIDES)
            .filter(|it| it.layer != crate::runtimes::invocation::Layer::File);
        given
            .map(|it| it.value.to_string_lossy().into_owned())
            .reduce(|all, it| format!("{all},{it}"))
    }

    fn caches(&self) -> u64 {
        if self.is_unified { 1 } else { self.slots }
    }

    /// The model's options for `llama-fit-params`, with as many slots as it has caches.
    pub fn arguments_for_fit(&self) -> Vec<OsString> {
        [&self.arguments[..], &words(["-np".to_owned(), self.caches().to_string()])].concat()
    }

    fn on_one_gpu(&self, tokens: u64) -> Result<Size, String> {
        let overrides = self.overrides().filter(|_| !self.fit_params.estimates());
        let overrides =
            overrides.into_iter().flat_map(|it| ["-ot".to_owned(), on_first_device(&it)]);
        self.at(tokens, &self.fit_params.on_one_device(), &words(overrides))
    }

    /// Its size with `dividing`, which a draft model follows too, and with `more` options of its own.
    /// 0 tokens is the trained context.
    pub fn at(
        &self,
        tokens: u64,
        dividing: &[OsString],
        more: &[OsString],
    ) -> Result<Size, String> {
        let table = |slots: u64| {
            let sizes =
                words(["-c".to_owned(), tokens.to_string(), "-np".to_owned(), slots.to_string()]);
            self.fit_params.table(&[&self.arguments, dividing, more, &sizes].concat(), true)
        };
        // The tool cannot share a cache among slots. A shared one computes as one slot does.
        let (mut main, shared) = match self.is_unified && self.slots > 1 {
            true => side_by_side(|| table(self.slots), || table(1).map(Some)),
            false => (table(self.slots), Ok(None)),
        };
        if let (Ok(main), Some(shared)) = (&mut main, shared?) {
            let rows = main
                .devices
                .iter_mut()
                .chain([&mut main.host])
                .zip(shared.devices.iter().chain([&shared.host]));
            rows.for_each(|(row, shared)| row.compute = row.compute.max(shared.compute));
        }
        let main = main?;
        let draft = extras::draft_arguments(self.invocation)
            .filter(|_| extras::draft_allowance(self.invocation).is_none())
            .map(|arguments| {
                // A draft model follows the main one's context, not its own trained one.
                let tokens = main.trained_tokens.filter(|_| tokens == 0).unwrap_or(tokens);
                let dividing = match self.invocation.has(DRAFT_DEVICE) {
                    true => self.fit_params.on_one_device(),
                    false => dividing.to_vec(),
                };
                let context = words(["-c", &tokens.to_string()]);
                self.fit_params.table(&[arguments, dividing, context].concat(), false)
            });
        Ok(Size { draft: draft.transpose()?.unwrap_or_default(), main })
    }

    /// The smallest context that llama.cpp would accept, the size there, and how far it can grow.
    pub fn range(&self) -> Result<(Option<u64>, Size, Growth), String> {
        if let Some(tokens) = self.fixed_tokens {
            let size = self.on_one_gpu(tokens)?;
            return Ok((
                Some(tokens).filter(|&it| it > 0).or(size.main.trained_tokens),
                size,
                Growth::None,
            ));
        }
        // Current builds give each slot that has its own cache a whole context. Others divide one.
        let divides_one = || {
            self.caches() > 1
                && self.fit_params.shrunk_context(&self.arguments_for_fit(), CACHE_STEP)
                    == Some(CACHE_STEP)
        };
        match side_by_side(|| self.range_of(self.caches()), divides_one) {
            (_, true) => self.range_of(1),
            (range, false) => range,
        }
    }

    /// The same for this many contexts together.
    fn range_of(&self, contexts: u64) -> Result<(Option<u64>, Size, Growth), String> {
        let step_tokens = CACHE_STEP * self.caches();
        let in_all = |each: u64| {
            each.saturating_mul(contexts).div_ceil(step_tokens).saturating_mul(step_tokens)
        };
        let least_each = self.invocation.number(FIT_CONTEXT)?.map(i64::unsigned_abs);
        let least_tokens = in_all(least_each.unwrap_or(DEFAULT_FIT_CONTEXT));
        let (least, trained) = side_by_side(
            || self.on_one_gpu(least_tokens),
            || (contexts == 1).then(|| self.on_one_gpu(0).ok()),
        );
        let least = least?;
        let most_tokens = least.main.trained_tokens.map(in_all);
        let most = most_tokens.and_then(|tokens| {
            Some((tokens, trained.unwrap_or_else(|| self.on_one_gpu(tokens).ok())?))
        });
        Ok(match most {
            Some((most_tokens, most)) if most_tokens <= least_tokens => {
                (Some(most_tokens), most, Growth::None)
            }
            Some((most_tokens, most)) => {
                let extra_bytes = most.total().saturating_sub(least.total());
                let growth = Growth::Range { least_tokens, most_tokens, extra_bytes, step_tokens };
                (Some(least_tokens), least, growth)
            }
            None => (Some(least_tokens), least, Growth::Unknown),
        })
    }
}
