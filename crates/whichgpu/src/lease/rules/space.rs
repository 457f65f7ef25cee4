//! What is available on each unit. Units overlap: a GPU has its parts, and integrated GPUs draw on the RAM.

use super::{Role, Rules, clamped, ledger::Book};

#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    /// Below zero if more is promised than is free.
    pub bytes: i128,
    /// The part of that which the system would swap out, and which any other lease takes away.
    pub only_if_alone: i128,
    /// How many leases are on it, not counting those that the launch runs under.
    pub leases: usize,
    /// Whether one of those holds bytes, and is no service.
    pub has_passing_lease: bool,
    pub is_exclusive: bool,
}

impl Space {
    pub fn in_company(&self) -> Self {
        Self { bytes: self.bytes - self.only_if_alone, only_if_alone: 0, ..*self }
    }
}

impl Rules<'_> {
    /// Each unit, for a launch that is `inside` some leases, once some others have ended.
    pub(super) fn spaces(&self, inside: &[usize], has_ended: &dyn Fn(usize) -> bool) -> Vec<Space> {
        let changes = self.across_units(|it| it.change(inside, has_ended));
        let lone_rooms = self.lone_rooms(inside, has_ended);
        let stays = |file: usize| !has_ended(file) && !inside.contains(&file);
        let space = |unit: usize| {
            let books = (0..self.books.len()).filter(|&it| self.overlaps(unit, it));
            let accounts = books.flat_map(|it| &self.books[it].accounts);
            let in_company = self.figures.gauges[unit].free() + changes[unit];
            let bytes = lone_rooms[unit].map_or(in_company, |it| it.max(in_company));
            let mut space = Space { bytes, only_if_alone: bytes - in_company, ..Space::default() };
            for account in accounts.filter(|it| stays(it.file)) {
                space.leases += 1;
                space.has_passing_lease |= account.share.bytes > 0 && !account.record.service;
                space.is_exclusive |= account.record.exclusive && self.role(unit) != Role::Ram;
            }
            space
        };
        (0..changes.len()).map(space).collect()
    }

    /// Each unit's room where the system swaps, if the launch is alone with its family: its outer
    /// leases, and those of their inner ones that say how much they take.
    fn lone_rooms(&self, inside: &[usize], has_ended: &dyn Fn(usize) -> bool) -> Vec<Option<i128>> {
        let gauges = &self.figures.gauges;
        let is_stranger = |file: usize| {
            let record = &self.files[file].record;
            let is_kin = record.shares().any(|it| it.bytes > 0)
                && self.outers_of(record).iter().any(|it| inside.contains(it));
            !has_ended(file) && !inside.contains(&file) && !is_kin
        };
        if gauges.iter().all(|it| it.room_if_alone.is_none())
            || self.books.iter().flat_map(|it| &it.accounts).any(|it| is_stranger(it.file))
        {
            return vec![None; gauges.len()];
        }
        let losses = self.across_units(|it| -it.kept(inside, has_ended));
        let room = |unit: usize| {
            let (room, total) = gauges[unit].room_if_alone.zip(gauges[unit].pool.total_bytes)?;
            let unused = i128::from(room) + self.books[unit].given_back(has_ended);
            Some(unused.min(total.into()) + losses[unit])
        };
        (0..gauges.len()).map(room).collect()
    }

    /// Each book's change, with its effect on the units that overlap it.
    fn across_units(&self, change: impl Fn(&Book) -> i128) -> Vec<i128> {
        let mut changes = self.across_parts(&Vec::from_iter(self.books.iter().map(change)));
        self.share_ram(&mut changes);
        changes
    }

    pub(super) fn leased(&self, unit: usize) -> u64 {
        clamped(self.across_parts(&Vec::from_iter(self.books.iter().map(|it| it.leased())))[unit])
    }

    fn role(&self, unit: usize) -> Role {
        self.figures.gauges[unit].role
    }

    pub(super) fn ram(&self) -> Option<usize> {
        self.figures.gauges.iter().position(|it| it.role == Role::Ram)
    }

    pub(super) fn overlaps(&self, one: usize, other: usize) -> bool {
        one == other
            || self.role(one) == Role::PartOf(other)
            || self.role(other) == Role::PartOf(one)
    }

    /// Whether what is taken on one unit may be missing on the other.
    pub(super) fn competes(&self, one: usize, other: usize) -> bool {
        let is_in_ram = |unit| matches!(self.role(unit), Role::Integrated { .. } | Role::Ram);
        self.overlaps(one, other) || is_in_ram(one) && is_in_ram(other)
    }

    /// A GPU's amount includes its parts', and falls evenly on each of them.
    pub(super) fn across_parts(&self, own: &[i128]) -> Vec<i128> {
        let parts_of =
            |whole| (0..own.len()).filter(move |&it| self.role(it) == Role::PartOf(whole));
        let amount = |unit: usize| match self.role(unit) {
            Role::PartOf(whole) => {
                own[unit] + own[whole].div_euclid(parts_of(whole).count() as i128)
            }
            _ => own[unit] + parts_of(unit).map(|it| own[it]).sum::<i128>(),
        };
        (0..own.len()).map(amount).collect()
    }

    /// Passes what is owed in RAM, or on an integrated GPU beyond its carve-out, on to the others.
    fn share_ram(&self, changes: &mut [i128]) {
        let gauges = &self.figures.gauges;
        let in_ram = |(unit, &change): (usize, &i128)| match self.role(unit) {
            Role::Integrated { carve_out_free } if change < 0 => {
                (change + i128::from(carve_out_free)).min(0)
            }
            Role::Integrated { .. } | Role::Ram => change,
            Role::Card | Role::PartOf(_) => 0,
        };
        let own: Vec<_> = changes.iter().enumerate().map(in_ram).collect();
        let ram_free = self.ram().and_then(|it| gauges[it].pool.free_bytes).map_or(0, i128::from);
        for (unit, gauge) in gauges.iter().enumerate() {
            let others = own.iter().sum::<i128>() - own[unit];
            changes[unit] += match gauge.role {
                Role::Ram => others,
                Role::Integrated { carve_out_free } => {
                    // The RAM that lies beyond this GPU's own limit is given away first.
                    let shared_free = (gauge.free() - i128::from(carve_out_free)).max(0);
                    let beyond_its_limit = (ram_free - shared_free).max(0);
                    if beyond_its_limit > 0 { (others + beyond_its_limit).min(0) } else { others }
                        .max(-shared_free)
                }
                Role::Card | Role::PartOf(_) => 0,
            };
        }
    }
}
