//! A model that cannot be sized until the command has downloaded it.

use super::{Placed, Placing, Refusal};
use crate::{
    Spill,
    launch::{case::Case, choose::Request},
    runtimes::need::NOT_DOWNLOADED,
};

impl<'c> Case<'c> {
    /// Nothing can hold it to a size, so it gets all of the cards that have no lease, or waits for
    /// some. `None` for any other model, and for one that cannot be started so.
    pub fn before_download(&self) -> Option<Placing<'c>> {
        let selection = self.selection;
        let awaits_download = matches!(&self.answers.need, Some(Err(why)) if why == NOT_DOWNLOADED);
        if !awaits_download || !selection.learns_need || selection.spill == Some(Spill::Never) {
            return None;
        }
        let request =
            self.on_cards(&Request { need: None, exclusive: true, ..self.request.clone() });
        let ranking = self.choose_now(&request);
        let Ok(choice) = &ranking.choice else {
            let wanted = self.wanted(&request, &self.prospects.after_leases);
            let wanted = Some(wanted.filter(|_| selection.wait.is_some())?.filling());
            return Some(Placing::Refused(Refusal { ranking, wanted, could_spill: false }));
        };
        let mut allocation = self.spread(&choice.members, &vec![u64::MAX; choice.members.len()]);
        allocation.warnings.push(
            "The model cannot be sized until llama.cpp has downloaded it, so all of the GPU memory is leased. Restart the command after that, to lease only what it needs."
                .to_owned(),
        );
        Some(Placing::Now(Placed { ranking, allocation }))
    }
}
