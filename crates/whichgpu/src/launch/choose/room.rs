//! The memory that a unit has for a new launch.

use std::fmt;

use crate::{Pool, lease::claim::Claim, util::size::readable};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Room {
    pub pool: Pool,
    pub claim: Claim,
}

impl Room {
    /// Its free memory or, if that is unknown, its total.
    pub fn free(self) -> u64 {
        self.pool.free_bytes.or(self.pool.total_bytes).unwrap_or(0)
    }

    /// What of that no lease is owed, and no earlier waiter will need.
    pub fn bytes(self) -> u64 {
        let free = self
            .free()
            .saturating_add(self.claim.returned)
            .min(self.pool.total_bytes.unwrap_or(u64::MAX));
        free.saturating_sub(self.claim.promised).saturating_sub(self.claim.queued)
    }

    pub fn is_known(self) -> bool {
        self.pool.free_bytes.is_some()
    }
}

impl fmt::Display for Room {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (bytes, Claim { promised, queued, .. }) = (readable(self.bytes()), self.claim);
        match self.pool {
            _ if queued > 0 => write!(
                f,
                "{bytes} available, as earlier launches are waiting for {}",
                readable(queued)
            ),
            _ if promised > 0 => {
                write!(f, "{bytes} available, as {} is promised to leases", readable(promised))
            }
            _ if self.bytes() > self.free() => match self.pool.total_bytes {
                Some(total) if total > self.bytes() => {
                    let in_use = readable(total - self.bytes());
                    write!(f, "room for at most {bytes}, as {in_use} is in use")
                }
                _ => write!(f, "room for at most {bytes}"),
            },
            Pool { free_bytes: Some(_), .. } => write!(f, "{bytes} free"),
            Pool { total_bytes: Some(_), .. } => write!(f, "{bytes} in all"),
            _ => write!(f, "an unknown amount of memory"),
        }
    }
}
