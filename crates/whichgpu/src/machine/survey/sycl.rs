//! What SYCL lists through Level Zero. The driver applies `ZE_AFFINITY_MASK` first, and SYCL's own
//! `ONEAPI_DEVICE_SELECTOR` then counts within what is left. Neither changes the order.

use super::listing::{Listing, Slot};
use crate::facts::Facts;

pub const AFFINITY_VARIABLE: &str = "ZE_AFFINITY_MASK";
pub const SELECTOR_VARIABLE: &str = "ONEAPI_DEVICE_SELECTOR";

/// Each driver counts its own devices for the affinity mask, so with two, a number names two GPUs.
pub fn has_one_numbering(facts: &Facts) -> bool {
    facts.level_zero_devices().windows(2).all(|pair| pair[0].driver == pair[1].driver)
}

pub(super) fn listing(facts: &Facts, all: Vec<Slot>) -> Listing {
    let set = |name| facts.variable(name).filter(|it| !it.is_empty() && !all.is_empty());
    let (mut visible, mut variable) = (Some(all.clone()), None);
    if let Some(mask) = set(AFFINITY_VARIABLE).filter(|&it| it != "default") {
        visible = visible.filter(|_| has_one_numbering(facts)).and_then(|it| by_affinity(it, mask));
        variable = Some(AFFINITY_VARIABLE);
    }
    if let Some(selector) = set(SELECTOR_VARIABLE) {
        let selected = visible.clone().and_then(|it| by_selector(it, selector));
        variable = variable.filter(|_| selected == visible).or(Some(SELECTOR_VARIABLE));
        visible = selected;
    }
    let mut listing = Listing::default();
    // ggml sorts SYCL's devices by a rule of its own, so only a lone device's name is certain.
    listing.ordered = visible.as_ref().is_some_and(|it| it.len() == 1);
    (listing.all, listing.visible, listing.variable) = (all, visible, variable);
    listing
}

fn keep(slots: Vec<Slot>, is_kept: impl Fn(usize) -> bool) -> Vec<Slot> {
    (0..).zip(slots).filter(|&(number, _)| is_kept(number)).map(|(_, slot)| slot).collect()
}

/// A number that is out of range is passed over. `None` for any other form, such as a tile's `0.1`.
fn by_affinity(slots: Vec<Slot>, mask: &str) -> Option<Vec<Slot>> {
    let numbers = mask.split(',').map(|it| it.trim().parse().ok()).collect::<Option<Vec<i64>>>()?;
    Some(keep(slots, |number| numbers.contains(&(number as i64))))
}

/// The selector is terms such as `level_zero:0,1` or `!*:cpu`, between semicolons. `None` if one
/// has a form that is not modelled, such as a sub-device's.
fn by_selector(slots: Vec<Slot>, selector: &str) -> Option<Vec<Slot>> {
    // Each is a device's number, or `None` for every GPU.
    let (mut accepted, mut discarded) = (Vec::new(), Vec::new());
    let selector = selector.to_lowercase();
    let terms = || selector.split(';').map(str::trim).filter(|it| !it.is_empty());
    for term in terms() {
        let list = if term.starts_with('!') { &mut discarded } else { &mut accepted };
        let (backend, devices) = term.trim_start_matches('!').split_once(':')?;
        for device in devices.split(',').filter(|_| matches!(backend, "level_zero" | "*")) {
            match device.trim() {
                "*" | "gpu" => list.push(None),
                "cpu" | "fpga" => {}
                number => list.push(Some(number.parse::<usize>().ok()?)),
            }
        }
    }
    if terms().all(|term| term.starts_with('!')) {
        accepted.push(None);
    }
    let has =
        |list: &[Option<usize>], number| list.iter().any(|it| it.is_none_or(|it| it == number));
    Some(keep(slots, |number| has(&accepted, number) && !has(&discarded, number)))
}
