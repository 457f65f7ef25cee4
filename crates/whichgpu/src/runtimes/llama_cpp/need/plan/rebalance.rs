//! Mends a split that overruns one card while another has room.

use std::cmp::Reverse;

/// How many layers llama.cpp gives each card for these weights (`src/llama-model.cpp`, `load_tensors`).
fn layers_of(weights: &[u64], layers: u64) -> Vec<u64> {
    let all = weights.iter().sum::<u64>().max(1);
    let until = |cards: usize| (weights[..cards].iter().sum::<u64>() * layers).div_ceil(all);
    (0..weights.len()).map(|card| until(card + 1) - until(card)).collect()
}

/// The layers for each card, with some moved from the most overrun one to the roomiest. `spare` is
/// what each card has left, and `rows` what it takes. `None` if no move could help.
pub fn rebalanced(weights: &[u64], layers: u64, rows: &[u64], spare: &[i128]) -> Option<Vec<u64>> {
    let mut counts = layers_of(weights, layers);
    let from = (0..counts.len()).min_by_key(|&it| spare[it])?;
    let to = (0..counts.len()).min_by_key(|&it| Reverse(spare[it]))?;
    if spare[from] >= 0 || spare[..counts.len()].iter().sum::<i128>() < 0 || counts[from] < 2 {
        return None;
    }
    let each = u128::from(rows[from] / counts[from]).max(1);
    let moved = (spare[from].unsigned_abs().div_ceil(each) as u64).min(counts[from] - 1);
    counts[from] -= moved;
    counts[to] += moved;
    Some(counts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_leave_the_overrun_card_only_if_the_others_have_room_for_them() {
        let moved = |spare: [i128; 3]| rebalanced(&[100, 100, 100], 10, &[400, 300, 300], &spare);
        assert_eq!(moved([-150, 20, 300]), Some(vec![2, 3, 5]));
        assert_eq!(moved([-150, 20, 100]), None);
    }
}
