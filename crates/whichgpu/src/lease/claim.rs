//! What the lease rules tell a launch about each unit.

use std::collections::HashMap;

/// By unit id.
pub type Claims = HashMap<String, Claim>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Claim {
    /// The bytes that leases hold, allocated or not.
    pub leased: u64,
    /// The part of the free memory that is owed to them.
    pub promised: u64,
    /// The part of the rest that earlier waiters will need.
    pub queued: u64,
    /// What will be free beyond today's figure, when others have ended or been swapped out.
    pub returned: u64,
    /// How many leases are on it, not counting those that the launch runs under.
    pub leases: usize,
    pub is_exclusive: bool,
    /// An earlier waiter needs it to itself.
    pub is_closed: bool,
    /// An earlier waiter needs some of it.
    pub is_wanted: bool,
}

/// The claims now, and at each moment that a launch could wait for.
#[derive(Clone, Debug, Default)]
pub struct Prospects {
    pub now: Claims,
    /// Also now, for a launch that takes several units. A waiter that could use either of two
    /// units leaves each of them open, but not both.
    pub now_for_several: Claims,
    /// Once the queue and the leases have ended, but for services.
    pub after_leases: Claims,
    /// Once the compute processes that have no lease have ended too.
    pub after_compute: Claims,
    /// With nobody there but the leases that the launch runs under.
    pub empty: Claims,
}
