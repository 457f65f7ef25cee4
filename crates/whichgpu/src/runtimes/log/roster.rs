//! Gathers a log's mentions into devices, so that restarts do not multiply them.
//!
//! Within one run a slot such as `Vulkan0` is one device. When a run's list ends, its devices are
//! paired one to one with those of earlier runs, and only the unpaired ones are new.

use std::collections::BTreeMap;

use crate::facts::{Api, Fate, LoggedDevice};

pub const MAX_DEVICES: usize = 256;

/// The parts of a program that each list devices in their own way.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reporter {
    Ggml,
    Supervisor,
    MetalFound,
    MetalPicked,
}

#[derive(Default)]
pub struct Roster {
    known: Vec<LoggedDevice>,
    open: BTreeMap<(Api, Reporter), Run>,
    clock: u64,
}

#[derive(Default)]
struct Run {
    slots: Vec<(String, LoggedDevice)>,
    last_seen: u64,
}

impl Roster {
    pub fn is_overfull(&self) -> bool {
        self.known.len() > MAX_DEVICES
            || self.open.values().any(|run| run.slots.len() > MAX_DEVICES)
    }

    pub fn count(&self, api: Api, reporter: Reporter) -> usize {
        self.open.get(&(api, reporter)).map_or(0, |run| run.slots.len())
    }

    pub fn see(&mut self, api: Api, reporter: Reporter, slot: &str, device: LoggedDevice) {
        let holder = self
            .open
            .get(&(api, reporter))
            .and_then(|run| run.slots.iter().find(|(name, _)| name == slot));
        // A slot that is named again starts a new run, unless ggml is saying more of the same device.
        if holder.is_some_and(|(_, held)| {
            reporter == Reporter::Supervisor || !may_be_same(held, &device)
        }) {
            self.end_run(api, reporter);
        }
        self.clock += 1;
        let run = self.open.entry((api, reporter)).or_default();
        run.last_seen = self.clock;
        match run.slots.iter_mut().find(|(name, _)| name == slot) {
            Some((_, held)) => update(held, device),
            None => run.slots.push((slot.to_owned(), device)),
        }
    }

    pub fn mark_used(&mut self, api: Api, slot: &str) {
        let run = self.open.get_mut(&(api, Reporter::Ggml)).into_iter();
        for (_, device) in run.flat_map(|it| &mut it.slots).filter(|(name, _)| name == slot) {
            device.fate = Some(Fate::Used);
        }
    }

    pub fn end_run(&mut self, api: Api, reporter: Reporter) {
        let Some(run) = self.open.remove(&(api, reporter)) else { return };
        let mut arrivals: Vec<_> = run.slots.into_iter().map(|(_, device)| device).collect();
        if arrivals.iter().any(|device| device.fate == Some(Fate::Used)) {
            let earlier = self
                .known
                .iter_mut()
                .filter(|it| it.api == Some(api) && it.fate == Some(Fate::Used));
            earlier.for_each(|device| device.fate = None);
        }
        let rules: [fn(&LoggedDevice, &LoggedDevice) -> bool; 4] = [
            |a, b| {
                (a.uuid.is_some() && a.uuid == b.uuid || a.pci.is_some() && a.pci == b.pci)
                    && agree(&a.driver, &b.driver)
            },
            |a, b| a.runtime_name == b.runtime_name && may_be_same(a, b),
            |a, b| a.description == b.description && may_be_same(a, b),
            may_be_same,
        ];
        let mut taken = vec![false; self.known.len()];
        for rule in rules {
            arrivals.retain_mut(|arrival| {
                let fits = |&at: &usize| {
                    !taken[at] && self.known[at].api == Some(api) && rule(&self.known[at], arrival)
                };
                let Some(at) = (0..taken.len()).find(fits) else { return true };
                taken[at] = true;
                update(&mut self.known[at], std::mem::take(arrival));
                false
            });
        }
        self.known.extend(arrivals);
    }

    pub fn finish(mut self, is_supervised: bool) -> Vec<LoggedDevice> {
        let mut open: Vec<_> = self.open.iter().map(|(&key, run)| (run.last_seen, key)).collect();
        open.sort_unstable();
        open.into_iter().for_each(|(_, (api, reporter))| self.end_run(api, reporter));
        self.known.sort_by(|a, b| (a.api, &a.runtime_name).cmp(&(b.api, &b.runtime_name)));
        // A supervisor rounds a total to 0.1 GiB, and the other lines to about a megabyte. A free figure
        // within that of the total is the more exact of the two.
        let rounding = if is_supervised { 53 << 20 } else { 2 << 20 };
        for device in &mut self.known {
            let free = device.largest_free_bytes.max(device.free_bytes).unwrap_or(0);
            if let Some(total @ 1..) = &mut device.total_bytes
                && free.saturating_sub(*total) <= rounding
            {
                *total = free.max(*total);
            }
        }
        self.known
    }
}

fn agree<T: PartialEq>(a: &Option<T>, b: &Option<T>) -> bool {
    a.is_none() || b.is_none() || a == b
}

/// Some logs call an AMD card `1002:744c`, and Metal's device nothing at all.
fn is_placeholder(description: &str) -> bool {
    description.is_empty() || description.len() == 9 && description.starts_with("1002:")
}

fn may_be_same(a: &LoggedDevice, b: &LoggedDevice) -> bool {
    let same_model = |a: &str, b: &str| {
        // SYCL's table drops trademark signs, and the memory breakdown drops the maker.
        let [a, b] = [a, b].map(|name| name.replace("(R)", "").replace("(TM)", ""));
        a.ends_with(&b) || b.ends_with(&a)
    };
    (agree(&a.pci, &b.pci)
        && agree(&a.uuid, &b.uuid)
        && agree(&a.driver, &b.driver)
        && agree(&a.gfx_target, &b.gfx_target))
        && (a.description == b.description
            || is_placeholder(&a.description)
            || is_placeholder(&b.description)
            || same_model(&a.description, &b.description))
}

/// Takes each field from the later mention, if it has one.
fn update(held: &mut LoggedDevice, later: LoggedDevice) {
    let earlier = std::mem::take(held);
    let fullness = |name: &String| (!is_placeholder(name), name.len());
    *held = LoggedDevice {
        api: later.api,
        runtime_name: later.runtime_name.or(earlier.runtime_name),
        description: std::cmp::max_by_key(earlier.description, later.description, fullness),
        driver: later.driver.or(earlier.driver),
        is_cpu: later.is_cpu || earlier.is_cpu,
        pci: later.pci.or(earlier.pci),
        uuid: later.uuid.or(earlier.uuid),
        integrated: later.integrated.or(earlier.integrated),
        total_bytes: later.total_bytes.or(earlier.total_bytes),
        free_bytes: later.free_bytes.or(earlier.free_bytes),
        largest_free_bytes: [
            later.largest_free_bytes,
            later.free_bytes,
            earlier.largest_free_bytes,
            earlier.free_bytes,
        ]
        .into_iter()
        .max()
        .flatten(),
        compute_capability: later.compute_capability.or(earlier.compute_capability),
        gfx_target: later.gfx_target.or(earlier.gfx_target),
        banner: later.banner.or(earlier.banner),
        fate: later.fate.or(earlier.fate),
    };
}
