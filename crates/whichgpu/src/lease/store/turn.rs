//! Has launches take turns at the slow steps of starting, in order of arrival. Each holds a file
//! while it stands in line, and waits for those that it found there.

use std::{
    io,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use super::{
    Held,
    folder::{Folder, LOCK_LIMIT},
    pulse::Pulse,
};

/// For each launch that is ahead.
const PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy)]
pub struct Step {
    suffix: &'static str,
    most_at_once: usize,
}

/// A sweep would otherwise start the drivers hundreds of times at once, and each would miss its deadline.
pub const DISCOVERY: Step = Step { suffix: ".turn", most_at_once: 4 };
/// A runtime's programs take GPU memory while they answer. Those of two launches could together take
/// what a lease is owed, and each launch would plan around the other's.
pub const INQUIRY: Step = Step { suffix: ".inquiry", most_at_once: 1 };

/// It lasts until it is dropped. It is empty where the folder cannot be written.
pub struct Turn {
    _place: Option<(Pulse, Held)>,
}

impl Turn {
    /// Waits for this launch's turn, or until `give_up_at`.
    pub fn take(folder: &Arc<Folder>, step: Step, give_up_at: Option<Instant>) -> Self {
        let Ok((file, mut ahead)) = Self::join(folder, step) else { return Self { _place: None } };
        let turn = Self { _place: Some((Pulse::on(&file.file), file)) };
        while give_up_at.is_none_or(|it| Instant::now() < it) {
            // Looking at the first few is enough to know that it must wait.
            let mut waiting = 0;
            ahead.retain(|name| {
                let stays = waiting >= step.most_at_once || folder.is_kept_up(name);
                waiting += usize::from(stays);
                stays
            });
            if waiting < step.most_at_once {
                break;
            }
            thread::sleep((PAUSE * waiting as u32).min(LONGEST_PAUSE));
        }
        turn
    }

    /// Its own file, and the names of those that are ahead.
    fn join(folder: &Arc<Folder>, step: Step) -> io::Result<(Held, Vec<String>)> {
        let _lock = folder.lock(Instant::now() + LOCK_LIMIT);
        let names = folder.names()?.flatten().filter(|it| it.ends_with(step.suffix));
        let (ahead, left_over) =
            names.partition::<Vec<_>, _>(|it| folder.open_if_held(it).is_some());
        left_over.iter().for_each(|it| folder.remove(it));
        Ok((Held::publish(folder, step.suffix, &[])?, ahead))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    };

    use super::*;

    #[test]
    fn launches_that_race_never_share_a_turn() {
        let (path, inside) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0));
        let race = || {
            let folder = Arc::new(Folder::open(path.path()).unwrap());
            for _ in 0..50 {
                let _turn = Turn::take(&folder, INQUIRY, None);
                assert_eq!(inside.fetch_add(1, SeqCst), 0);
                thread::yield_now();
                inside.fetch_sub(1, SeqCst);
            }
        };
        thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(race)));
    }

    #[test]
    fn turns_come_in_order_of_arrival() {
        let (path, order) = (tempfile::tempdir().unwrap(), Mutex::new(Vec::new()));
        let folder = &Arc::new(Folder::open(path.path()).unwrap());
        let in_line =
            || folder.names().unwrap().flatten().filter(|it| it.ends_with(INQUIRY.suffix));
        thread::scope(|scope| {
            let _first = Turn::take(folder, INQUIRY, None);
            for (number, order) in (0..6).map(|it| (it, &order)) {
                scope.spawn(move || {
                    let _turn = Turn::take(folder, INQUIRY, None);
                    order.lock().unwrap().push(number);
                });
                while in_line().count() < number + 2 {
                    thread::sleep(PAUSE);
                }
            }
        });
        assert_eq!(order.into_inner().unwrap(), [0, 1, 2, 3, 4, 5]);
    }
}
