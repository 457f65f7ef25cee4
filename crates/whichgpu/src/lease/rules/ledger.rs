//! What the leases on one unit are owed.
//!
//! Leases that share a meter are credited together: those of one process, and all of those whose
//! use cannot be seen. A group is owed its bytes, less what its meter has risen by since the
//! baseline that the newest grant wrote.

use super::{File, Gauge, clamped};
use crate::{
    lease::record::{Record, Share},
    probe::process::ProcessId,
};

/// One lease's share.
pub struct Account<'r> {
    /// Its place in the list of files.
    pub file: usize,
    name: &'r str,
    pub record: &'r Record,
    pub share: &'r Share,
}

#[derive(Default)]
struct Group<'r> {
    /// `None` for the leases whose use cannot be seen.
    process: Option<&'r ProcessId>,
    /// Places in the list of accounts.
    members: Vec<usize>,
    /// What they hold of their bytes.
    credit: i128,
    /// What they hold beyond their bytes.
    surplus: i128,
    /// What their inner launches hold of their bytes, beyond those launches' own leases.
    lent: i128,
    /// The part of the surplus that outer leases cover in that way.
    borrowed: i128,
}

pub struct Book<'r> {
    gauge: &'r Gauge,
    view: &'r str,
    /// In order of their grants.
    pub accounts: Vec<Account<'r>>,
    groups: Vec<Group<'r>>,
}

impl<'r> Book<'r> {
    pub fn new(files: &'r [File], gauge: &'r Gauge, view: &'r str) -> Self {
        let mut accounts = Vec::new();
        for (file, File { name, record, .. }) in
            files.iter().enumerate().filter(|it| !it.1.record.is_waiter())
        {
            let shares = record.shares().filter(|it| it.key.is_same(&gauge.key));
            accounts.extend(shares.map(|share| Account { file, name, record, share }));
        }
        accounts.sort_by_key(|it| it.record.since_unix_ns);
        let mut book = Self { gauge, view, accounts, groups: Vec::new() };
        let own_bytes = book.own_bytes(&|_| false);
        for (at, account) in book.accounts.iter().enumerate() {
            let process = Some(&account.record.process)
                .filter(|it| !account.record.detached && book.meter(it).is_some());
            match book.groups.iter_mut().find(|it| it.process == process) {
                Some(group) => group.members.push(at),
                None => book.groups.push(Group { process, members: vec![at], ..Group::default() }),
            }
        }
        for at in 0..book.groups.len() {
            let group = &book.groups[at];
            let creditable = |&it: &usize| {
                (own_bytes[it] - i128::from(book.accounts[it].share.mapped_bytes)).max(0)
            };
            let rise = book.rise(group).max(0);
            let credit = rise.min(group.members.iter().map(creditable).sum());
            let surplus = if group.process.is_some() { rise - credit } else { 0 };
            (book.groups[at].credit, book.groups[at].surplus) = (credit, surplus);
        }
        book.cover_surpluses(&own_bytes);
        book
    }

    /// An inner launch that takes more than it leased takes it from its outer leases first.
    fn cover_surpluses(&mut self, own_bytes: &[i128]) {
        for inner in 0..self.groups.len() {
            let record = self.accounts[self.groups[inner].members[0]].record;
            for name in
                record.outers().filter(|_| self.groups[inner].surplus > 0).collect::<Vec<_>>()
            {
                let Some(account) = self.accounts.iter().position(|it| it.name == name) else {
                    continue;
                };
                let Some(outer) = self.groups.iter().position(|it| it.members == [account]) else {
                    continue;
                };
                let mapped = i128::from(self.accounts[account].share.mapped_bytes);
                let (lender, borrower) = (&self.groups[outer], &self.groups[inner]);
                let unused = own_bytes[account] - mapped - lender.credit - lender.lent;
                let bytes = unused.min(borrower.surplus - borrower.borrowed).max(0);
                self.groups[outer].lent += bytes;
                self.groups[inner].borrowed += bytes;
            }
        }
    }

    fn meter(&self, process: &ProcessId) -> Option<i128> {
        self.gauge.meters.iter().find(|(it, _)| it == process).map(|&(_, bytes)| bytes.into())
    }

    /// All the use that this reader can put down to some process.
    fn seen_use(&self) -> i128 {
        let metered: i128 = self.gauge.meters.iter().map(|&(_, bytes)| i128::from(bytes)).sum();
        metered + i128::from(self.gauge.outsider_bytes)
    }

    fn newest_baseline(&self) -> Option<(i128, &'r Share)> {
        self.accounts.iter().rev().find_map(|it| Some((it.share.baseline_bytes?.into(), it.share)))
    }

    /// How far a group's meter stands above its baseline.
    fn rise(&self, group: &Group) -> i128 {
        // Where the driver gives no free figure, an allocation has lowered nothing.
        let Some(free) = self.gauge.pool.free_bytes.map(i128::from) else { return 0 };
        if let Some(now) = group.process.and_then(|it| self.meter(it)) {
            let before = group
                .members
                .iter()
                .rev()
                .find_map(|&it| self.accounts[it].share.held_before_bytes);
            return now - i128::from(before.unwrap_or(0));
        }
        self.newest_baseline().map_or(0, |(baseline, share)| {
            // The outsiders that this reader can see are taken out of both sides.
            let outsiders_then = share.outsiders.get(self.view).copied().unwrap_or(0);
            baseline + i128::from(outsiders_then) - (free + self.seen_use())
        })
    }

    /// Each account's bytes, less what its inner leases draw from it.
    fn own_bytes(&self, has_ended: &dyn Fn(usize) -> bool) -> Vec<i128> {
        let bytes = |it: &Account| if has_ended(it.file) { 0 } else { it.share.bytes.into() };
        let mut own: Vec<i128> = self.accounts.iter().map(bytes).collect();
        for inner in self.accounts.iter().filter(|it| !has_ended(it.file)) {
            let mut wanted = i128::from(inner.share.drawn_bytes.unwrap_or(inner.share.bytes));
            for outer in inner
                .record
                .outers()
                .filter_map(|name| self.accounts.iter().position(|it| it.name == name))
            {
                let is_nearest = inner.record.outer.as_deref() == Some(self.accounts[outer].name);
                let beyond = if is_nearest { inner.share.drawn_from_beyond_bytes } else { 0 };
                let drawn = (wanted - i128::from(beyond)).max(0).min(own[outer]);
                own[outer] -= drawn;
                wanted -= drawn;
            }
        }
        own
    }

    /// The bytes that leases hold, allocated or not.
    pub fn leased(&self) -> i128 {
        self.own_bytes(&|_| false).iter().sum()
    }

    /// What to add to the free figure to get the available one, once some leases have ended. A
    /// launch may draw on what the leases that it is `inside` have certainly not allocated.
    pub fn change(&self, inside: &[usize], has_ended: &dyn Fn(usize) -> bool) -> i128 {
        let taken = |group: &Group| {
            let is_gone = group.members.iter().all(|&it| has_ended(self.accounts[it].file));
            group.credit + group.lent + if is_gone { group.surplus - group.borrowed } else { 0 }
        };
        self.groups.iter().map(taken).sum::<i128>() - self.kept(inside, has_ended)
    }

    /// What the leases that have not ended keep from such a launch, allocated or not.
    pub fn kept(&self, inside: &[usize], has_ended: &dyn Fn(usize) -> bool) -> i128 {
        let (now, then) = (self.own_bytes(&|_| false), self.own_bytes(has_ended));
        let of_group = |group: &Group| {
            let (outers, others): (Vec<usize>, Vec<usize>) =
                group.members.iter().partition(|&&it| inside.contains(&self.accounts[it].file));
            let credit = group.credit + group.lent;
            let held_by_outers = credit.min(outers.iter().map(|&it| now[it]).sum());
            held_by_outers + others.iter().map(|&it| then[it]).sum::<i128>()
        };
        self.groups.iter().map(of_group).sum()
    }

    /// The most that some leases give back by ending.
    pub fn given_back(&self, has_ended: &dyn Fn(usize) -> bool) -> i128 {
        let bytes = self.leased() - self.own_bytes(has_ended).iter().sum::<i128>();
        let credit = self.groups.iter().map(|it| it.credit).sum();
        // A free figure stops at zero, and then hides how much more they have allocated.
        if self.gauge.free() > 0 { bytes.min(credit) } else { bytes }
    }

    /// What those of these leases whose use cannot be seen may hold without credit. An outsider that
    /// leaves after their grant hides as much of their use.
    pub fn perhaps_held_by(&self, files: &[usize]) -> i128 {
        let Some(unseen) = self.groups.iter().find(|it| it.process.is_none()) else { return 0 };
        let accounts = unseen.members.iter().map(|&it| &self.accounts[it]);
        let theirs = accounts.filter(|it| files.contains(&it.file));
        (theirs.map(|it| i128::from(it.share.bytes)).sum::<i128>() - unseen.credit).max(0)
    }

    pub fn held_by(&self, file: usize) -> Option<u64> {
        let is_alone =
            |it: &&Group| matches!(it.members[..], [only] if self.accounts[only].file == file);
        let group = self.groups.iter().find(is_alone).filter(|it| it.process.is_some())?;
        Some(clamped(group.credit + group.surplus))
    }

    /// The baselines for a new lease of this process. They leave every group's credit as it is.
    pub fn baselines(&self, process: &ProcessId) -> Share {
        let credit_of = |is_counted: &dyn Fn(Option<&ProcessId>) -> bool| -> i128 {
            self.groups.iter().filter(|it| is_counted(it.process)).map(|it| it.credit).sum()
        };
        let baseline = self.gauge.free() + credit_of(&|_| true);
        let mut outsiders = std::collections::BTreeMap::new();
        if let Some((before, share)) = self.newest_baseline() {
            // Memory that has come back since may have been theirs, and we cannot look.
            let returned = clamped(baseline - before);
            outsiders = share.outsiders.clone();
            outsiders.values_mut().for_each(|it| *it = it.saturating_sub(returned));
        }
        outsiders
            .insert(self.view.to_owned(), clamped(self.seen_use() - credit_of(&|it| it.is_some())));
        outsiders.retain(|_, bytes| *bytes > 0);
        Share {
            held_before_bytes: self
                .meter(process)
                .map(|now| clamped(now - credit_of(&|it| it == Some(process)))),
            baseline_bytes: self.gauge.pool.free_bytes.map(|_| clamped(baseline)),
            outsiders,
            ..Share::default()
        }
    }
}
