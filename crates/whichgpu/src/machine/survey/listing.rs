//! What each backend lists in this environment. A variable that narrows the list is called a mask.

use std::collections::HashMap;

use super::{sycl, unit::Unit};
use crate::{
    Vendor,
    facts::{Access, Api, backend::Backend},
    machine::{
        ggml::{routes, vulkan_list},
        resolve::{Card, Detail, Entry, Machine, memory::kfd},
    },
};

pub const CUDA_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
pub const HIP_VARIABLE: &str = "HIP_VISIBLE_DEVICES";
pub const ROCR_VARIABLE: &str = "ROCR_VISIBLE_DEVICES";
pub const ORDINAL_VARIABLE: &str = "GPU_DEVICE_ORDINAL";

/// One device of a backend.
#[derive(Clone, Copy, PartialEq)]
pub struct Slot {
    /// The GPU that it is, if any.
    pub row: Option<usize>,
    /// Its entry's place in its source's list.
    pub position: usize,
    /// The MIG slice or compute partition that it is, if it is not the whole GPU.
    pub part: Option<usize>,
}

impl Slot {
    pub fn unit(self) -> Option<Unit> {
        Some(Unit { row: self.row?, part: self.part })
    }

    pub fn overlaps(self, unit: Unit) -> bool {
        self.unit().is_some_and(|own| own.overlaps(unit))
    }
}

#[derive(Default)]
pub struct Listing {
    /// Every device that the backend could be given, in the order that its variable counts them.
    pub all: Vec<Slot>,
    /// What it lists. `None` if the facts do not say.
    pub visible: Option<Vec<Slot>>,
    /// Whether the order of `visible` is known too.
    pub ordered: bool,
    /// The variable that narrows it.
    pub variable: Option<&'static str>,
    /// What is wrong with that variable's value.
    pub fault: Option<String>,
    /// The devices that `ROCR_VISIBLE_DEVICES` leaves, within which HIP's own variable counts.
    /// Only ROCm's listing has any.
    pub under_rocr: Vec<Slot>,
    /// The backend's number for each position that is listed.
    numbers: HashMap<usize, usize>,
    /// How often each GPU is listed.
    counts: HashMap<usize, usize>,
}

impl Listing {
    fn indexed(mut self) -> Self {
        for (number, slot) in self.visible.iter().flatten().enumerate() {
            self.numbers.entry(slot.position).or_insert(number);
            if let Some(row) = slot.row {
                *self.counts.entry(row).or_default() += 1;
            }
        }
        self
    }

    pub fn times_listed(&self, row: usize) -> Option<usize> {
        self.visible.as_ref().map(|_| self.counts.get(&row).copied().unwrap_or(0))
    }

    pub fn shows(&self, row: usize) -> Option<bool> {
        self.times_listed(row).map(|count| count > 0)
    }

    pub fn lists_position(&self, position: usize) -> bool {
        self.numbers.contains_key(&position)
    }

    /// The variable, if it keeps this GPU out.
    pub fn hider(&self, row: usize) -> Option<&'static str> {
        self.variable.filter(|_| self.shows(row) == Some(false))
    }

    /// Whether all of a unit is listed. `None` if the facts do not say.
    pub fn shows_unit(&self, unit: Unit) -> Option<bool> {
        let visible = self.visible.as_ref()?;
        let includes = |part| visible.iter().any(|it| it.unit() == Some(Unit { part, ..unit }));
        let mut parts =
            self.all.iter().filter(|it| it.part.is_some() && it.overlaps(unit)).peekable();
        let has_each_part = parts.peek().is_some() && parts.all(|it| includes(it.part));
        Some(includes(None) || includes(unit.part) || has_each_part)
    }

    /// Where the mask puts a unit in its order.
    pub fn place_in_mask(&self, unit: Unit) -> Option<usize> {
        self.variable?;
        self.visible.as_ref()?.iter().position(|slot| slot.overlaps(unit))
    }

    /// Whether a variable shuts the whole backend off, rather than choosing among its devices.
    pub fn is_switched_off(&self) -> bool {
        self.variable.is_some()
            && self.fault.is_none()
            && self.visible.as_ref().is_some_and(Vec::is_empty)
    }

    /// Keeps the devices that a comma-separated list names. CUDA, ROCr and HIP all stop at the
    /// first entry that is invalid.
    fn narrow(
        &mut self,
        variable: &'static str,
        value: &str,
        by_name: impl Fn(&str) -> Option<Slot>,
    ) {
        let Some(offered) = self.visible.take() else { return };
        let is_stacked = self.variable.replace(variable).is_some();
        let (mut kept, mut ordinals) = (Vec::new(), 0);
        for token in value.split(',').map(str::trim) {
            let ordinal = token.parse::<usize>().ok();
            match ordinal.map_or_else(|| by_name(token), |it| offered.get(it).copied()) {
                Some(slot) if !kept.contains(&slot) => {
                    ordinals += usize::from(ordinal.is_some());
                    kept.push(slot);
                }
                _ if token.is_empty() || token == "-1" => break,
                found => {
                    let range = format!("is out of range, with {} to choose from", offered.len());
                    let problem = match (found, ordinal) {
                        (Some(_), _) => "repeats a device".to_owned(),
                        (_, None) => "names no device here".to_owned(),
                        _ if is_stacked => range + ", as it counts within the other mask",
                        _ => range,
                    };
                    self.fault =
                        Some(format!("`{token}` in {variable} {problem}, and the list ends there"));
                    break;
                }
            }
        }
        let is_uncertain = ordinals > 0 && !self.ordered;
        // Whatever the order, as many numbers as there are devices name them all.
        self.visible = (!is_uncertain || ordinals == offered.len()).then_some(kept);
        self.ordered = !is_uncertain;
    }
}

pub struct Listings {
    pub cuda: Listing,
    pub rocm: Listing,
    pub sycl: Listing,
    pub vulkan: Listing,
}

impl Listings {
    pub fn new(machine: &Machine) -> Self {
        Self {
            cuda: cuda(machine).indexed(),
            rocm: rocm(machine).indexed(),
            sycl: sycl::listing(machine.facts, in_order(machine, Api::Sycl)).indexed(),
            vulkan: vulkan(machine).indexed(),
        }
    }

    /// `None` for a backend whose visibility variable we do not model.
    pub fn of(&self, api: impl Into<Api>) -> Option<&Listing> {
        match Backend::of(api.into())? {
            Backend::Cuda => Some(&self.cuda),
            Backend::Rocm => Some(&self.rocm),
            Backend::Vulkan => Some(&self.vulkan),
            Backend::Sycl => Some(&self.sycl),
            Backend::Metal => None,
        }
    }

    pub fn runtime_name(&self, machine: &Machine, entry: &Entry) -> Option<String> {
        let backend = match entry.detail {
            Detail::Logged(device) => return device.runtime_name.clone(),
            Detail::Metal(device) => return device.system_default.then(|| "MTL0".to_owned()),
            Detail::Vulkan(_) if !machine.has_raw_indices() => return None,
            Detail::Nvml(_) => Backend::Cuda,
            _ => Backend::of(entry.api)?,
        };
        let listing = self.of(backend).filter(|listing| listing.ordered)?;
        Some(backend.device_name(*listing.numbers.get(&entry.position)?))
    }
}

fn slots<'m, 'a>(
    machine: &'m Machine<'a>,
    api: Api,
) -> impl Iterator<Item = (Slot, &'m Entry<'a>)> {
    let rows = machine
        .cards
        .iter()
        .enumerate()
        .flat_map(|(row, card)| card.entries.iter().map(move |entry| (Some(row), entry)));
    let entries = rows.chain(machine.set_aside.iter().map(|it| (None, &it.entry)));
    let is_live =
        move |entry: &Entry| entry.api == api && !matches!(entry.detail, Detail::Logged(_));
    entries.filter(move |(_, entry)| is_live(entry)).map(|(row, entry)| {
        let part = row.and_then(|row| compute_partition(&machine.cards[row], entry));
        (Slot { row, position: entry.position, part }, entry)
    })
}

/// An API's devices, in the order of its own list.
fn in_order(machine: &Machine, api: Api) -> Vec<Slot> {
    let mut all: Vec<_> = slots(machine, api).map(|(slot, _)| slot).collect();
    all.sort_by_key(|slot| slot.position);
    all
}

/// The place of an entry's KFD node among the card's partitions.
fn compute_partition(card: &Card, entry: &Entry) -> Option<usize> {
    let Detail::Kfd(node) = entry.detail else { return None };
    kfd::partitions(card).iter().position(|&(_, it)| std::ptr::eq(it, node))
}

/// The NVIDIA cards that CUDA may see when NVML lists none: those whose device node can be opened.
fn cards_without_nvml<'m, 'a>(machine: &'m Machine<'a>) -> Vec<(Slot, &'m Entry<'a>)> {
    let is_reachable = |card: &Card| {
        let node = card.linux().and_then(|device| device.node.as_ref());
        card.vendor() == Vendor::Nvidia && node.is_none_or(|it| it.access == Access::Granted)
    };
    let cards = machine.cards.iter().enumerate().filter(|(_, card)| is_reachable(card));
    let slot = |(row, card): (usize, &'m Card<'a>)| {
        let with_uuid = card.entries.iter().find(|entry| entry.nvidia_uuid().is_some());
        (Slot { row: Some(row), position: row, part: None }, with_uuid.unwrap_or(&card.entries[0]))
    };
    cards.map(slot).collect()
}

fn cuda(machine: &Machine) -> Listing {
    let facts = machine.facts;
    let mut devices: Vec<_> = slots(machine, Api::Nvml).chain(slots(machine, Api::Cuda)).collect();
    let has_list = !devices.is_empty();
    if !has_list && facts.variable(CUDA_VARIABLE).is_some() {
        // A scheduler's mask still says which cards are ours.
        devices = cards_without_nvml(machine);
    }
    let probed = facts.cuda.as_ref().and_then(|cuda| cuda.order.as_ref()).filter(|order| {
        order.len() == devices.len()
            && devices.iter().all(|(_, entry)| entry.uuid.is_some_and(|it| order.contains(&it)))
    });
    // CUDA puts the fastest first by a rule of its own, and orders equals by address.
    devices.sort_by_key(|(_, entry)| {
        (probed.and_then(|order| order.iter().position(|&it| Some(it) == entry.uuid)), entry.pci)
    });
    let are_alike = devices
        .windows(2)
        .all(|pair| (pair[0].1.device_id, pair[0].1.name) == (pair[1].1.device_id, pair[1].1.name));
    let goes_by_address = are_alike || facts.variable("CUDA_DEVICE_ORDER") == Some("PCI_BUS_ID");
    let has_addresses = devices.len() < 2 || devices.iter().all(|(_, entry)| entry.pci.is_some());
    let all: Vec<_> = devices.iter().map(|&(slot, _)| slot).collect();
    let ordered = probed.is_some() || has_list && goes_by_address && has_addresses;
    let mut listing = Listing { visible: Some(all.clone()), all, ordered, ..Listing::default() };

    let by_uuid = |token: &str| {
        let names = devices.iter().flat_map(|&(slot, entry)| cuda_names(slot, entry));
        let start = token.to_lowercase();
        let mut matching = names.filter(|(_, name)| token.len() > 4 && name.starts_with(&start));
        matching.next().filter(|_| matching.next().is_none()).map(|(slot, _)| slot)
    };
    if let Some(value) = facts.variable(CUDA_VARIABLE).filter(|_| !devices.is_empty()) {
        listing.narrow(CUDA_VARIABLE, value, by_uuid);
    }
    listing
}

/// The UUIDs, in lower case, by which CUDA's mask can name a card and each of its MIG slices.
fn cuda_names(card: Slot, entry: &Entry) -> Vec<(Slot, String)> {
    let slices = match entry.detail {
        Detail::Nvml(device) => &device.mig_slices[..],
        _ => &[],
    };
    let slices = slices.iter().filter_map(|slice| slice.uuid).enumerate();
    let slices =
        slices.map(|(part, uuid)| (Slot { part: Some(part), ..card }, format!("mig-{uuid}")));
    entry
        .nvidia_uuid()
        .map(|uuid| (card, format!("gpu-{uuid}")))
        .into_iter()
        .chain(slices)
        .collect()
}

fn rocm(machine: &Machine) -> Listing {
    let facts = machine.facts;
    let is_open =
        |entry: &Entry| !matches!(entry.detail, Detail::Kfd(node) if !routes::is_open(facts, node));
    let mut devices: Vec<_> =
        slots(machine, Api::Rocm).filter(|(_, entry)| is_open(entry)).collect();
    devices.sort_by_key(|(slot, _)| slot.position);
    let all: Vec<_> = devices.iter().map(|&(slot, _)| slot).collect();
    let mut listing =
        Listing { visible: Some(all.clone()), all, ordered: true, ..Listing::default() };
    if devices.is_empty() {
        return listing;
    }
    let by_id = |token: &str| {
        let is_named = |entry: &Entry| matches!(entry.detail, Detail::Kfd(node) if node.named_as == Some(token.to_lowercase()));
        devices.iter().find(|(_, entry)| is_named(entry)).map(|&(slot, _)| slot)
    };
    if let Some(value) = facts.variable(ROCR_VARIABLE).filter(|_| facts.hip.is_none()) {
        listing.narrow(ROCR_VARIABLE, value, by_id);
    }
    listing.under_rocr = listing.visible.clone().unwrap_or_default();
    // HIP counts within what ROCr shows, and obeys CUDA's variable when its own is unset. Old
    // releases took an empty value for unset, and current ones take it for no device.
    let set = |name| Some((name, facts.variable(name)?));
    if let Some((name, value)) =
        [HIP_VARIABLE, CUDA_VARIABLE, ORDINAL_VARIABLE].into_iter().find_map(set)
    {
        let earlier_fault = listing.fault.take();
        listing.narrow(name, value, by_id);
        // What CUDA's variable means for NVIDIA cards is judged with them.
        let is_meant_for_cuda =
            name == CUDA_VARIABLE && facts.nvml.as_ref().is_some_and(|it| !it.devices.is_empty());
        listing.fault = earlier_fault.or(listing.fault.take().filter(|_| !is_meant_for_cuda));
    }
    listing
}

fn vulkan(machine: &Machine) -> Listing {
    let facts = machine.facts;
    let Some(vulkan) = &facts.vulkan else { return Listing::default() };
    let mask = facts.variable(vulkan_list::VARIABLE);
    let variable = mask.map(|_| vulkan_list::VARIABLE);
    let names_no_index = |value: &str| matches!(value.trim(), "" | "-1");
    if vulkan.unordered || !machine.has_raw_indices() && mask.is_some() {
        // The mask counts in an order that discovery did not get to see.
        let visible = mask.is_some_and(names_no_index).then(Vec::new);
        return Listing { variable, visible, ..Listing::default() };
    }
    let all = in_order(machine, Api::Vulkan);
    if routes::outdated_loader(facts).is_some() {
        return Listing { all, visible: Some(Vec::new()), ordered: true, ..Listing::default() };
    }
    // Only a build that links the backend in obeys this, so ggml's names are then unknown.
    let may_be_disabled = facts.variable("GGML_DISABLE_VULKAN").is_some();
    let (indices, fault) = match mask.map(|value| masked(value, all.len())) {
        Some((indices, fault)) => (Some(indices), fault),
        None if may_be_disabled => (None, None),
        None => (vulkan_list::default_list(facts.vulkan_devices()), None),
    };
    let visible = indices.map(|list| list.into_iter().map(|index| all[index]).collect());
    Listing { all, visible, ordered: !may_be_disabled, variable, fault, ..Listing::default() }
}

fn masked(value: &str, count: usize) -> (Vec<usize>, Option<String>) {
    let variable = vulkan_list::VARIABLE;
    let (numbers, rest) = vulkan_list::parse_mask(value);
    match numbers.iter().find(|&&number| number >= count as u64) {
        // Some runtimes document -1 as "none".
        Some(_) if value.trim() == "-1" => (Vec::new(), None),
        Some(number) => {
            let fault = format!(
                "index {number} in {variable} is out of range, with {count} to choose from, so ggml drops Vulkan"
            );
            (Vec::new(), Some(fault))
        }
        None => {
            let fault = (!rest.is_empty()).then(|| {
                format!("ggml stops reading {variable} at `{rest}`: it takes only raw indices")
            });
            (numbers.into_iter().map(|number| number as usize).collect(), fault)
        }
    }
}
