//! Whether waiting could help a request, and who is in its way.

use std::cmp::Reverse;

use crate::{
    ErrorCode, LeaseEntry, LeaseState, Outlook, Pick,
    launch::{case::Case, choose::Unmet, place::Refusal},
    util::size::readable,
};

impl Case<'_> {
    /// Fails the pick: with what is needed and what there is, who is in the way, and the next step.
    pub(super) fn add_outlook(
        &self,
        pick: &mut Pick,
        Refusal { ranking, wanted, could_spill }: &Refusal,
    ) {
        let (standing, rules) = (self.scene.standing, self.scene.standing.rules());
        let units: Vec<_> =
            wanted.iter().flat_map(|it| it.all_ids()).filter_map(|it| standing.unit(it)).collect();
        let blockers = rules.in_the_way(self.scene.asker, &units).into_iter();
        pick.blocked_by = blockers.map(|at| standing.describe(&rules, at)).collect();
        pick.outlook = if wanted.is_some() { Outlook::Later } else { Outlook::Never };
        let unmet = ranking.choice.as_ref().err().unwrap_or(&Unmet::NoneQualifies);
        let mut failure =
            self.failure(unmet, ranking, &pick.blocked_by) + &who_holds(&pick.blocked_by);
        if *could_spill && wanted.as_ref().is_some_and(|it| it.want.fills) {
            failure += ". Waiting will not make the model whole, but will keep less of it in RAM";
        }
        let waits = self.selection.wait.is_some();
        match wanted {
            Some(_) if waits && !self.scene.may_wait => {
                pick.fail(ErrorCode::TimedOut, format!("the wait ran out: {failure}"))
            }
            None if waits => pick.fail(
                ErrorCode::NothingFits,
                format!("waiting cannot help, so it was not queued: {failure}"),
            ),
            _ => pick.fail(ErrorCode::NothingFits, failure),
        }
        let queue = if waits { "wait for longer" } else { "add --wait to queue" };
        let (is_exclusive, are_all_services) = (
            pick.blocked_by.iter().any(|it| it.exclusive),
            pick.blocked_by.iter().all(|it| it.service),
        );
        pick.advice = Some(match pick.blocked_by[..] {
            _ if *could_spill => format!(
                "You can {queue}, or add --spill now to start with part of the model in RAM."
            ),
            [_, ..] if is_exclusive => {
                format!("You can {queue}, or add --no-lease to share the GPU all the same.")
            }
            [_, ..] if !are_all_services => format!("You can {queue}."),
            _ => self.advice(unmet, ranking),
        });
    }
}

/// Clauses to follow a failure: the largest leases, and how many launches are queued ahead.
fn who_holds(blockers: &[LeaseEntry]) -> String {
    let bytes =
        |it: &LeaseEntry| it.gpus.iter().fold(0, |sum: u64, it| sum.saturating_add(it.bytes));
    let (mut leases, waiters): (Vec<_>, Vec<_>) =
        blockers.iter().partition(|it| it.state == LeaseState::Held);
    leases.sort_by_key(|it| Reverse((it.exclusive, bytes(it))));
    let describe = |it: &&LeaseEntry| {
        let user = it.user.as_ref().map_or(String::new(), |user| format!(", of {user}"));
        let what = match bytes(it) {
            _ if it.exclusive => "an exclusive lease".to_owned(),
            0 => "a lease".to_owned(),
            bytes => format!("a lease on {}", readable(bytes)),
        };
        let user = user + if it.service { ", a service" } else { "" };
        format!("; {} (pid {}{user}) has {what}", it.label.as_ref().unwrap_or(&it.program), it.pid)
    };
    let queue = (!waiters.is_empty()).then(|| format!("; {} queued earlier", waiters.len()));
    leases.iter().take(3).map(describe).chain(queue).collect()
}
