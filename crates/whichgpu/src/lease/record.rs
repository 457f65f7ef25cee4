//! The files of the lease folder. A release must open every earlier format, and other releases may
//! share the folder, so keys are only ever added and unknown ones are ignored.

use std::{
    collections::BTreeMap,
    time::{Duration, UNIX_EPOCH},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{LeaseState, facts::UnitKey, probe::process::ProcessId};

/// `crates/test-machines/leases` has a file of each format.
pub const FORMAT: u32 = 2;
/// Names the lease that a command runs under.
pub const LEASE_VARIABLE: &str = "WHICHGPU_LEASE";

/// A place in the order of arrival: the outermost launch's moment, and then the launch's own.
pub type Number = [u64; 2];

/// A lease, or a place in the queue. Its file never changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub whichgpu_lease: u32,
    pub state: LeaseState,
    pub process: ProcessId,
    /// The id of that process's group.
    pub group: Option<u32>,
    /// The program's name. Its arguments may hold keys, so they are never stored.
    pub program: String,
    pub label: Option<String>,
    /// When the file was written. Each is later than those that were there.
    pub since_unix_ns: u64,
    pub number: Option<Number>,
    pub exclusive: bool,
    /// It is not expected to end.
    pub service: bool,
    /// The GPU is used by a process that is no descendant, as under `docker run`.
    pub detached: bool,
    /// The name of the lease that this one was taken under.
    pub outer: Option<String>,
    /// The leases that that one was taken under, from the inside out.
    pub beyond_outer: Vec<String>,
    /// What it holds; for a waiter, each unit that it could use.
    pub units: Vec<Share>,
    /// What it holds in RAM.
    pub host: Option<Share>,
    /// What a waiter needs of its units.
    pub want: Option<Want>,
}

/// A lease's part of one unit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Share {
    #[serde(flatten)]
    pub key: UnitKey,
    pub bytes: u64,
    /// The part that is weights mapped from a file, which the system counts as available.
    pub mapped_bytes: u64,
    /// The part that it takes from its outer leases. Format 1 does not say, and takes all.
    pub drawn_bytes: Option<u64>,
    /// The part of that which the nearest outer lease could not give.
    pub drawn_from_beyond_bytes: u64,
    /// What its process held at the grant, beyond what the process's other leases explain.
    pub held_before_bytes: Option<u64>,
    /// What would have been free at the grant if no lease had allocated anything.
    pub baseline_bytes: Option<u64>,
    /// The use that was then seen to be no lease's, by the PID namespace in which it was seen.
    pub outsiders: BTreeMap<String, u64>,
}

/// A request in the terms of the queue, so that others can tell where it would fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Want {
    /// On all of its units together.
    pub bytes: u64,
    /// What each unit after the first adds.
    pub per_extra_unit: u64,
    /// The least on any one unit.
    pub each: u64,
    pub fewest_units: usize,
    pub most_units: usize,
    pub host_bytes: u64,
    /// It will take all the room that there is, so it waits until the leases there have ended.
    pub fills: bool,
    pub idle: bool,
    pub skips_queue: bool,
}

impl Default for Record {
    fn default() -> Self {
        Self {
            whichgpu_lease: FORMAT,
            state: LeaseState::Held,
            process: ProcessId::default(),
            group: None,
            program: String::new(),
            label: None,
            since_unix_ns: 0,
            number: None,
            exclusive: false,
            service: false,
            detached: false,
            outer: None,
            beyond_outer: Vec::new(),
            units: Vec::new(),
            host: None,
            want: None,
        }
    }
}

impl Record {
    /// As much of a file as can be read. A later release may have changed anything, and its lease
    /// must still count: a state that we do not know is taken as held.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().or_else(|| {
            let mut file: Value = serde_json::from_slice(bytes).ok()?;
            if let Some(units) = file.get_mut("units").and_then(Value::as_array_mut) {
                units.iter_mut().for_each(drop_unreadable_keys::<Share>);
                units.retain(Value::is_object);
            }
            file.get_mut("host").into_iter().for_each(drop_unreadable_keys::<Share>);
            drop_unreadable_keys::<Self>(&mut file);
            serde_json::from_value(file).ok()
        })
    }

    pub fn is_waiter(&self) -> bool {
        self.state == LeaseState::Waiting
    }

    pub fn number(&self) -> Number {
        self.number.unwrap_or([self.since_unix_ns; 2])
    }

    /// Makes this a launch inside another. It goes before those who wait for that one to end.
    pub fn enter(&mut self, name: &str, outer: &Self) {
        self.outer = Some(name.to_owned());
        self.beyond_outer = outer.outers().cloned().collect();
        // Nobody waits for a service or for a shell that holds nothing, and those may never end.
        if !outer.service && (outer.exclusive || outer.shares().any(|it| it.bytes > 0)) {
            self.number = Some([outer.number()[0], self.number()[1]]);
        }
    }

    /// From the inside out.
    pub fn outers(&self) -> impl Iterator<Item = &String> {
        self.outer.iter().chain(&self.beyond_outer)
    }

    pub fn shares(&self) -> impl Iterator<Item = &Share> {
        self.units.iter().chain(&self.host)
    }

    /// A waiter of format 1 gives only its whole need, on each unit that it could use.
    pub fn want(&self) -> Want {
        self.want.clone().unwrap_or_else(|| Want {
            bytes: self.units.first().map_or(0, |it| it.bytes),
            fewest_units: 1,
            most_units: self.units.len(),
            ..Want::default()
        })
    }
}

fn drop_unreadable_keys<T: for<'d> Deserialize<'d>>(object: &mut Value) {
    if let Value::Object(members) = object {
        members.retain(|key, it| serde_json::from_value::<T>(serde_json::json!({key: it})).is_ok());
    }
}

/// The time since 1970.
pub fn now() -> Duration {
    UNIX_EPOCH.elapsed().unwrap_or_default()
}
