//! Has launches take turns at the slow steps of starting.

use std::{
    fs::File,
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use super::{
    folder::{Folder, LOCK_LIMIT},
    pulse::{self, Pulse},
};

/// More than are used, since another user's leftover file cannot be removed, nor a stopped launch's.
const NAMES: usize = 64;
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Step {
    suffix: &'static str,
    most_at_once: usize,
}

/// A sweep would otherwise start the drivers hundreds of times at once, and each would miss its deadline.
pub const DISCOVERY: Step = Step { suffix: "turn", most_at_once: 4 };
/// A runtime's programs take GPU memory while they answer. Those of two launches could together take
/// what a lease is owed, and each launch would plan around the other's.
pub const INQUIRY: Step = Step { suffix: "inquiry", most_at_once: 1 };

/// It lasts until it is dropped.
pub struct Turn {
    folder: Arc<Folder>,
    /// `None` for a launch that goes on without one.
    file: Option<(String, Arc<File>, Pulse)>,
}

impl Turn {
    /// Waits for this launch's turn, unless turns cannot be had or its time runs out.
    pub fn take(folder: &Arc<Folder>, step: Step, give_up_at: Option<Instant>) -> Self {
        let mut pause = Duration::from_millis(5);
        loop {
            match Self::try_take(folder, step) {
                Ok(Some(turn)) => return turn,
                Ok(None) if give_up_at.is_none_or(|it| Instant::now() < it) => thread::sleep(pause),
                _ => return Self { folder: Arc::clone(folder), file: None },
            }
            pause = (pause * 3 / 2).min(LONGEST_PAUSE);
        }
    }

    fn try_take(folder: &Arc<Folder>, step: Step) -> io::Result<Option<Self>> {
        let names = || (0..NAMES).map(|number| format!("{number}.{}", step.suffix));
        let held = |name: &str| folder.open_file(name).ok().filter(|it| folder.is_held(name, it));
        let is_full = || {
            let files = names().filter_map(|it| held(&it)?.metadata().ok());
            files.filter(pulse::is_responsive).nth(step.most_at_once - 1).is_some()
        };
        // Taking the lock wakes the queue's watcher, so it looks without it first.
        if is_full() {
            return Ok(None);
        }
        let _lock = folder.lock(Instant::now() + LOCK_LIMIT);
        if is_full() {
            return Ok(None);
        }
        for name in names().filter(|it| held(it).is_none()) {
            folder.remove(&name);
            match folder.create_held(&name).map(Arc::new) {
                Ok(file) => {
                    let file = Some((name, Arc::clone(&file), Pulse::on(&file)));
                    return Ok(Some(Self { folder: Arc::clone(folder), file }));
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                // Another launch was just then trying whether it is held.
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => return Ok(None),
                Err(error) => return Err(error),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.file.iter().for_each(|(name, ..)| self.folder.remove(name));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn launches_that_race_never_share_a_turn() {
        let (path, inside) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let race = || {
            let folder = Arc::new(Folder::open(path.path()).unwrap());
            for _ in 0..50 {
                let turn = std::iter::repeat_with(|| Turn::try_take(&folder, INQUIRY).unwrap());
                let _turn = turn.flatten().next();
                assert_eq!(inside.fetch_add(1, SeqCst), 0);
                thread::yield_now();
                inside.fetch_sub(1, SeqCst);
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(race)));
    }
}
