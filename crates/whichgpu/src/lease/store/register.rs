//! The live leases and waiters in the folder.

use std::{
    collections::{HashMap, HashSet},
    io,
    sync::Arc,
    time::{Duration, SystemTime},
};

use super::{
    LEASE_SUFFIX, bell,
    folder::{self, Folder},
    heirs,
    pulse::is_responsive,
};
use crate::{
    lease::{
        record::{LEASE_VARIABLE, Record, now},
        rules::File,
    },
    probe::process::{ProcessId, owner_of},
};

const MAX_NAMES: usize = 20_000;
/// A lease from another PID namespace may live on there, through a process that we cannot see.
const FOREIGN_KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

/// What the system says of a file, beside its content.
#[derive(Clone, Default)]
pub struct Keeper {
    pub owner: Option<u32>,
    /// A process that the command left behind, once the command itself has ended.
    pub heir: Option<ProcessId>,
    has_sought_heir: bool,
}

pub struct Register {
    pub folder: Arc<Folder>,
    /// In order of arrival.
    pub files: Vec<File>,
    /// One for each file.
    pub keepers: Vec<Keeper>,
    /// The files of ended leases that we may not remove.
    ended: HashSet<String>,
    /// The folder's time when it was last read.
    read_at: Option<SystemTime>,
}

impl Register {
    fn new(folder: Folder) -> Self {
        Self {
            folder: Arc::new(folder),
            files: Vec::new(),
            keepers: Vec::new(),
            ended: HashSet::new(),
            read_at: None,
        }
    }

    /// For a launch, which makes the folder if it is not there.
    pub fn open_or_create() -> io::Result<Self> {
        Folder::open_or_create(&folder::location()).map(Self::new)
    }

    /// For a reader. `None` if no lease was ever taken here.
    pub fn read() -> io::Result<Option<Self>> {
        Self::restore_deleted();
        Self::read_as_it_is()
    }

    /// Quicker, as it does not look through the machine's processes for deleted leases.
    pub fn read_as_it_is() -> io::Result<Option<Self>> {
        let mut register = match Folder::open(&folder::location()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            folder => Self::new(folder?),
        };
        register.refresh()?;
        Ok(Some(register))
    }

    /// Puts back the leases whose files someone has deleted.
    pub fn restore_deleted() {
        for lease in heirs::deleted() {
            Folder::open_or_create(&folder::location()).ok().and_then(|it| lease.restore(&it));
        }
    }

    pub fn holders(&self) -> impl Iterator<Item = (&File, &Keeper)> {
        self.files.iter().zip(&self.keepers).filter(|(it, _)| !it.record.is_waiter())
    }

    /// The live lease that this process runs under.
    pub fn outer(&self) -> Option<&File> {
        let name = std::env::var(LEASE_VARIABLE).ok()?;
        self.holders().map(|(it, _)| it).find(|it| it.name == name)
    }

    /// Whether a file has come or gone or a lease has ended since the last read. It is cheap.
    pub fn has_changed(&self) -> bool {
        let is_alive = |(file, keeper): (&File, &Keeper)| {
            keeper.heir.as_ref().unwrap_or(&file.record.process).is_alive_as(keeper.owner)
                || self.folder.open_if_held(&file.name).is_some()
        };
        self.folder.modified() != self.read_at || !self.holders().all(is_alive)
    }

    /// Reads the folder again, and removes the files of leases that have ended, where it may. It
    /// fails if a lease might have been missed.
    pub fn refresh(&mut self) -> io::Result<()> {
        self.read_at = self.folder.modified();
        let entries = self.files.drain(..).zip(self.keepers.drain(..));
        let mut known: HashMap<_, _> =
            entries.map(|(it, keeper)| (it.name, (it.record, keeper))).collect();
        let names = self.folder.names()?.take(MAX_NAMES + 1).collect::<io::Result<Vec<_>>>()?;
        if names.len() > MAX_NAMES {
            return Err(io::Error::other("it holds too many files"));
        }
        let mut live = Vec::new();
        for name in names.into_iter().filter(|it| it.ends_with(LEASE_SUFFIX)) {
            if !self.ended.contains(&name) {
                live.extend(self.examine(known.remove(&name), name)?);
            }
        }
        live.sort_by(|(a, _), (b, _)| {
            (a.record.number(), &a.name).cmp(&(b.record.number(), &b.name))
        });
        (self.files, self.keepers) = live.into_iter().unzip();
        Ok(())
    }

    /// `None` for a file that is no lease, or whose lease has ended.
    fn examine(
        &mut self,
        known: Option<(Record, Keeper)>,
        name: String,
    ) -> io::Result<Option<(File, Keeper)>> {
        let file = match self.folder.open_file(&name) {
            Err(error) if folder::is_no_lease(&error) => return Ok(None),
            file => {
                file.map_err(|error| io::Error::new(error.kind(), format!("{name}: {error}")))?
            }
        };
        let metadata = file.metadata()?;
        let read = || {
            Some((
                Record::read(&folder::read(&file)?)?,
                Keeper { owner: owner_of(&metadata), ..Keeper::default() },
            ))
        };
        let Some((record, mut keeper)) = known.or_else(read) else { return Ok(None) };
        let is_locked = self.folder.is_held(&name, &file);
        // A command may close its descriptors. A waiter is one of ours, and does not.
        let lives_on = !record.is_waiter() && {
            // Looking at processes takes descriptors too. Without them the lease would seem to have ended.
            drop((file.try_clone()?, file.try_clone()?));
            record.process.is_alive_as(keeper.owner) || keeper.find_heir(&name, &record, is_locked)
        };
        if is_locked || lives_on {
            return Ok(Some((
                File { name, record, is_responsive: is_responsive(&metadata) },
                keeper,
            )));
        }
        let age = now().saturating_sub(Duration::from_nanos(record.since_unix_ns));
        let process = &record.process;
        if process.counts_here()
            || process.is_from_another_boot()
            || record.is_waiter()
            || age > FOREIGN_KEPT_FOR
        {
            self.folder.remove(&name);
            self.folder.remove(&bell::name_for(&name));
        }
        if self.folder.open_file(&name).is_ok() {
            self.ended.insert(name);
        }
        Ok(None)
    }
}

impl Keeper {
    /// Whether the lease has a living heir. The search is slow, so its result is kept.
    fn find_heir(&mut self, name: &str, record: &Record, is_locked: bool) -> bool {
        let is_settled = match &self.heir {
            Some(heir) => heir.is_alive_as(self.owner),
            None => is_locked && (self.has_sought_heir || !record.process.counts_here()),
        };
        if !is_settled {
            self.heir = heirs::find(name, record, self.owner, is_locked);
            self.has_sought_heir = true;
        }
        self.heir.is_some()
    }
}
