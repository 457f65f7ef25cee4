//! Matches the devices that a runtime lists to our GPUs. One that could be several is left unmatched.

use super::Survey;
use crate::{
    Kind, RuntimeDevice,
    facts::{Api, Banner, Fate, LoggedDevice, RuntimeFacts},
    machine::resolve::{Card, Detail, Entry, memory, names, quirks},
    runtimes::wishes::number_in,
};

pub struct Comparison<'a> {
    pub runtime: &'a RuntimeFacts,
    /// Whether our GPUs were themselves read from this log.
    pub is_only_source: bool,
    pub pairs: Vec<Pair<'a>>,
}

pub struct Pair<'a> {
    pub device: &'a LoggedDevice,
    pub matched: Match,
}

pub enum Match {
    Gpu {
        row: usize,
        by: &'static str,
    },
    /// It could be the GPU in any of these rows.
    Ambiguous(Vec<usize>),
    Nothing,
}

impl Pair<'_> {
    pub fn row(&self) -> Option<usize> {
        match self.matched {
            Match::Gpu { row, .. } => Some(row),
            _ => None,
        }
    }

    pub fn name(&self) -> &str {
        self.device.runtime_name.as_deref().unwrap_or(&self.device.description)
    }
}

impl<'a> Comparison<'a> {
    pub(super) fn new(survey: &Survey, runtime: &'a RuntimeFacts) -> Self {
        let is_only_source =
            survey.facts.log.as_ref().is_some_and(|log| std::ptr::eq(log, runtime));
        let pair = |(position, device)| match is_only_source {
            true => Pair { device, matched: owner(survey, position) },
            false => Pair { device, matched: find(survey, runtime, device) },
        };
        let pairs = runtime.devices.iter().enumerate().map(pair).collect();
        Self { runtime, is_only_source, pairs }
    }

    pub fn on(&self, row: usize) -> impl Iterator<Item = &Pair<'a>> {
        self.pairs.iter().filter(move |pair| pair.row() == Some(row))
    }

    /// Whether the runtime lists this GPU, or a device that may be it.
    pub fn may_list(&self, row: usize) -> bool {
        self.pairs.iter().any(|pair| {
            pair.row() == Some(row)
                || matches!(&pair.matched, Match::Ambiguous(rows) if rows.contains(&row))
        })
    }

    pub fn devices(&self, survey: &Survey) -> Vec<RuntimeDevice> {
        let loads_a_model = self.pairs.iter().any(|pair| pair.device.fate == Some(Fate::Used));
        let describe = |pair @ Pair { device, matched }: &Pair| RuntimeDevice {
            runtime_name: device.runtime_name.clone(),
            api: device.api.unwrap_or(Api::Other),
            description: device.description.clone(),
            gpu: pair.row().map(|row| survey.gpus[row].id.clone()),
            matched_by: match *matched {
                Match::Gpu { by, .. } => Some(by.to_owned()),
                _ => None,
            },
            kind: device
                .integrated
                .map_or(Kind::Unknown, |it| if it { Kind::Integrated } else { Kind::Discrete }),
            memory: memory::logged_pool(device, &mut Vec::new()),
            fast_paths: device.banner.as_ref().map(fast_paths),
            used: loads_a_model.then_some(device.fate == Some(Fate::Used)),
        };
        self.pairs.iter().map(describe).collect()
    }
}

fn fast_paths(banner: &Banner) -> Vec<String> {
    let cores =
        banner.matrix_cores.as_deref().and_then(|it| it.split_once('_')).map(|(_, kind)| kind);
    let flags = [
        ("fp16", banner.fp16),
        ("bf16", banner.bf16),
        ("fp4", banner.fp4),
        ("int dot", banner.integer_dot),
    ];
    let on = flags.into_iter().filter(|(_, flag)| *flag == Some(true)).map(|(name, _)| name);
    cores.into_iter().chain(on).map(str::to_owned).collect()
}

fn owner(survey: &Survey, position: usize) -> Match {
    let is_it = |it: &Entry| matches!(it.detail, Detail::Logged(_)) && it.position == position;
    let row = survey.machine.cards.iter().position(|card| card.entries.iter().any(is_it));
    row.map_or(Match::Nothing, |row| Match::Gpu { row, by: "log" })
}

fn find(survey: &Survey, runtime: &RuntimeFacts, device: &LoggedDevice) -> Match {
    let theirs = Entry::from_log(0, device);
    if device.is_cpu || quirks::is_software_driver(theirs.driver_id) {
        return Match::Nothing;
    }
    let rows = |fits: &dyn Fn(&Card) -> bool| -> Vec<_> {
        survey.rows().filter(|(_, card, _)| fits(card)).map(|(row, ..)| row).collect()
    };
    let conflicts = |card: &Card| {
        device.pci.zip(card.pci).is_some_and(|(a, b)| a != b)
            || theirs.nvidia_uuid().zip(card.nvidia_uuid()).is_some_and(|(a, b)| a != b)
    };
    if let [row] = rows(&|card| device.pci.is_some() && card.pci == device.pci)[..] {
        return Match::Gpu { row, by: "pci" };
    }
    let has_uuid = |it: &Entry| device.uuid.is_some() && it.uuid == device.uuid;
    if let [row] = rows(&|card| card.entries.iter().any(has_uuid))[..] {
        return Match::Gpu { row, by: "uuid" };
    }
    if let Some(row) =
        by_order(survey, runtime, device).filter(|&row| !conflicts(&survey.machine.cards[row]))
    {
        return Match::Gpu { row, by: "order" };
    }
    let same_target =
        |card: &Card| device.gfx_target.is_some() && card.chip.gfx_target == device.gfx_target;
    let other_target = |card: &Card| {
        device.gfx_target.is_some() && card.chip.gfx_target.is_some() && !same_target(card)
    };
    let named = rows(&|card| {
        !conflicts(card) && !other_target(card) && card.bears_name(&device.description)
    });
    let (by, found) = if named.is_empty() {
        ("gfx-target", rows(&|card| !conflicts(card) && same_target(card)))
    } else {
        ("name", named)
    };
    // If the runtime lists two devices with this name and driver, we cannot tell which is our GPU.
    let is_alike = |other: &&LoggedDevice| {
        (other.api, &other.driver, &other.description)
            == (device.api, &device.driver, &device.description)
    };
    match found[..] {
        [] => Match::Nothing,
        [row] if runtime.devices.iter().filter(is_alike).count() == 1 => Match::Gpu { row, by },
        _ => Match::Ambiguous(found),
    }
}

/// Matches by the number in a name such as `Vulkan1`. A log may come from a run with other masks, so
/// the number is trusted only if the list that we predict for the backend equals the runtime's.
fn by_order(survey: &Survey, runtime: &RuntimeFacts, device: &LoggedDevice) -> Option<usize> {
    let api = device.api.filter(|&api| api != Api::Vulkan || survey.machine.has_raw_indices())?;
    let slots = survey.listings.of(api).filter(|listing| listing.ordered)?.visible.as_ref()?;
    let slot_of = |device: &LoggedDevice| slots.get(number_in(device.runtime_name.as_ref()?)?);
    let fits = |device: &LoggedDevice| {
        slot_of(device).is_some_and(|slot| {
            match (api, slot.row.map(|row| &survey.machine.cards[row])) {
                (Api::Vulkan, _) => {
                    names::normalised(&survey.facts.vulkan_devices()[slot.position].name)
                        == names::normalised(&device.description)
                }
                // ROCm's names differ from other sources' and are often generic, so compare targets.
                (Api::Rocm, Some(card)) => {
                    device.gfx_target.is_none() || card.chip.gfx_target == device.gfx_target
                }
                (_, card) => card.is_some_and(|card| card.bears_name(&device.description)),
            }
        })
    };
    let listed = || runtime.devices.iter().filter(|other| other.api == Some(api));
    slot_of(device).filter(|_| listed().count() == slots.len() && listed().all(fits))?.row
}
