//! Gives each GPU a stable, unique id. `docs/reference/ids.md` says when each form of id changes.

use super::classes;
use crate::machine::resolve::{Card, names};

pub fn assign_ids(cards: &mut [Card]) {
    for card in cards.iter_mut() {
        card.id = natural_id(card);
    }
    for mut rows in classes(cards, |card| Some(card.id.clone())) {
        rows.sort_by_key(|&at| (cards[at].luid.map(|luid| luid.0), at));
        for (number, at) in (1..).zip(rows) {
            // No other id contains `~`, so the suffix cannot cause a new collision.
            cards[at].id += &format!("~{number}");
        }
    }
}

fn natural_id(card: &Card) -> String {
    // A Vulkan-on-Metal driver makes up its UUID, and may not be installed.
    let uuid = card.uuid().filter(|_| card.metal().is_none());
    match (card.nvidia_uuid(), card.pci, uuid) {
        (Some(board), ..) => format!("GPU-{board}"),
        (_, Some(address), _) => format!("pci-{address}"),
        (_, _, Some(uuid)) => format!("GPU-{uuid}"),
        _ => {
            let name = names::unwrapped(&card.name).to_ascii_lowercase();
            let name = name.replace("(r)", "").replace("(tm)", "");
            let words = name.split(|c: char| !c.is_ascii_alphanumeric());
            ["model"]
                .into_iter()
                .chain(words.filter(|word| !word.is_empty()))
                .collect::<Vec<_>>()
                .join("-")
        }
    }
}
