//! What a launch would wait for, in the terms of the queue.

use super::allocate::ShortRam;
use crate::{
    facts::RAM,
    launch::{
        case::Case,
        choose::{Candidate, Request, choose},
        selection::Count,
    },
    lease::{claim::Claims, record::Want},
};

#[derive(Clone, Debug)]
pub struct Wanted {
    /// The units that would do.
    pub ids: Vec<String>,
    pub want: Want,
}

impl Wanted {
    /// For a launch that will take all the room on each of them.
    pub(super) fn filling(self) -> Self {
        let units = self.want.most_units.min(self.ids.len());
        Self {
            want: Want { fills: true, fewest_units: units, most_units: units, ..self.want },
            ..self
        }
    }

    /// `None` if the RAM could never be enough.
    pub(super) fn with_ram(self, short: &ShortRam) -> Option<Self> {
        Some(Self { want: Want { host_bytes: short.to_wait_for?, ..self.want }, ..self })
    }

    /// Its units, and the RAM if it needs that.
    pub fn all_ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().map(String::as_str).chain((self.want.host_bytes > 0).then_some(RAM))
    }
}

impl Case<'_> {
    /// What a request would take under claims that it could wait for. `None` if it would not fit even then.
    pub(super) fn wanted(&self, request: &Request, claims: &Claims) -> Option<Wanted> {
        let unhindered = Request { wants_idle: false, ..request.clone() };
        let members = choose(self.survey, &unhindered, claims).choice.ok()?.members;
        let (first, used) = (members.first()?, request.used(&members));
        let is_named = !request.named.is_empty() && request.count != Some(Count::All);
        let is_fixed = is_named || matches!(request.count, Some(Count::Exactly(_)));
        let is_one = members.len() == 1
            && !(request.may_split && request.spread != crate::runtimes::wishes::Spread::Unknown);
        let is_useful = |it: &&Candidate| {
            let is_alike = it.gpu.kind == first.gpu.kind
                || !request.leaves_out_integrated && members.len() == 1;
            is_alike
                && (it.room.bytes() >= request.need_on(1)
                    || !is_one && it.has(first.backends[0]) && !it.is_slice)
        };
        let ever = choose(self.survey, &unhindered, &self.prospects.empty).admitted;
        let units: Vec<_> = if is_named {
            used.iter().map(|it| it.1).collect()
        } else {
            ever.iter().filter(is_useful).collect()
        };
        let can_join = units.iter().all(|it| {
            it.gpu.kind == crate::Kind::Discrete && it.has(first.backends[0]) && !it.is_slice
        });
        let fixed = if is_named { used.len() } else { members.len() };
        let want = Want {
            bytes: request.need_on(1),
            per_extra_unit: request.need_on(2) - request.need_on(1),
            each: units
                .iter()
                .map(|it| request.least_of(it.room.pool.total_bytes))
                .min()
                .unwrap_or(0),
            fewest_units: if is_fixed { fixed } else { 1 },
            most_units: if is_fixed || is_one || !can_join { fixed } else { units.len() },
            idle: request.wants_idle,
            ..Want::default()
        };
        Some(Wanted {
            ids: units.iter().map(|it| self.survey.unit_id(it.unit).to_owned()).collect(),
            want,
        })
    }

    /// Whether these claims leave more of one of the wanted units than today's do.
    pub(super) fn gains_room(&self, wanted: &Wanted, claims: &Claims) -> bool {
        /// A desktop's buffers, and the driver's own, are no reason to wait.
        const NOTHING_MUCH: u64 = 64 << 20;
        wanted.ids.iter().any(|id| {
            let [now, then] = [&self.prospects.now_for_several, claims]
                .map(|it| it.get(id).copied().unwrap_or_default());
            let owed = now.promised.saturating_add(now.queued);
            let gain = owed.saturating_sub(then.promised).saturating_add(then.returned);
            gain.saturating_sub(now.returned) > NOTHING_MUCH
                || owed > then.promised
                || now.is_closed
                || now.is_exclusive && !then.is_exclusive
                || (self.request.exclusive || self.request.wants_idle)
                    && (then.leases < now.leases || now.is_wanted)
        })
    }
}
