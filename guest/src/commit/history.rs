//! What the snapshot log says of transactions and users. It is the only arbiter.

use std::collections::{BTreeMap, BTreeSet};

use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::snapshot::Snapshot;
use crate::table::transaction::jobs::Sightings;
use crate::table::transaction::note::{CommitInfo, Ledger, Note};
use crate::table::transaction::records::{self, Expiry, LastCommit};
use crate::table::transaction::{Base, Header, copies};
use crate::table::{Head, Table};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Open,
    Committed(CommitInfo),
    Aborted,
    /// Snapshots that might have committed or aborted it have expired, or were rolled back.
    Unknown,
}

pub struct History {
    /// The snapshots on which transactions began, and that are yet to be found again.
    sought: BTreeSet<Base>,
    /// Those of `sought` that were found, and after which no snapshot is missing.
    anchored: BTreeSet<Base>,
    seen: Option<Base>,
    settled: BTreeMap<Id, Status>,
    ledger: Ledger,
    /// Counts the barriers, seen or possibly missed. After each, `clean` may delete files that no snapshot refers to.
    pub barriers: u64,
    /// Whether nobody else can commit the transactions, so that only a barrier can settle them.
    pub is_private: bool,
}

impl History {
    pub fn since(bases: impl IntoIterator<Item = Base>) -> Self {
        let (anchored, settled, ledger) = Default::default();
        Self {
            sought: bases.into_iter().collect(),
            anchored,
            seen: None,
            settled,
            ledger,
            barriers: 0,
            is_private: false,
        }
    }

    pub fn catch_up(&mut self, table: &Table, head: &Head) -> Result<()> {
        let newest = Base::of(head.0.as_ref());
        let oldest = self.seen.or(self.sought.first().copied()).unwrap_or(newest);
        let (mut found, mut ledger, mut missing) = (BTreeSet::new(), None, None);
        let (settled, mut sightings) = (self.settled.clone(), Sightings::default());
        while let Some(snapshot) = &head.0 {
            let last_void = || Note::of(snapshot).ok()??.last_void;
            let may_skip = self.is_private && oldest.id < snapshot.id && last_void().is_some_and(|id| id <= oldest.id);
            let mut read = |snapshot: &Snapshot| {
                found.insert(Base::of(Some(snapshot)));
                self.read(snapshot, &mut ledger)?;
                if ledger.is_none() && self.seen.is_none_or(|seen| snapshot.id > seen.id) {
                    sightings.add(table, snapshot);
                }
                Ok(true)
            };
            read(snapshot)?;
            if may_skip {
                found.extend(self.seen.into_iter().chain(self.sought.iter().copied().filter(|it| it.id < snapshot.id)));
                break;
            }
            missing = table.walk_back(oldest.id..=snapshot.id - 1, |snapshot| read(&snapshot))?;
            // The last that we read may be a stalled committer's, under an expired id. Its note is then untrue.
            match missing {
                Some(missing) if missing + 1 < snapshot.id && table.is_below_floor(missing + 1)? => {
                    (found, ledger, self.settled) = (BTreeSet::new(), None, settled.clone());
                    sightings = Sightings::default();
                }
                _ => break,
            }
        }
        if missing.is_none() {
            found.insert(Base::of(None));
        }
        match self.seen.replace(newest) {
            None => self.anchored = self.sought.intersection(&found).copied().collect(),
            Some(seen) if found.contains(&seen) => ledger = ledger.or_else(|| Some(self.ledger.clone())),
            // Expiry or a rollback took snapshots that we have not read.
            Some(_) => {
                self.anchored.clear();
                self.barriers += 1;
            }
        }
        self.ledger = match ledger {
            Some(mut ledger) => sightings.update(table, &mut ledger.jobs, false).map(|()| ledger)?,
            None => find_ledger(table, head)?,
        };
        Ok(())
    }

    /// Snapshots come newest first, so a commit replaces the barrier that named it too late.
    fn read(&mut self, snapshot: &Snapshot, newest_ledger: &mut Option<Ledger>) -> Result<()> {
        let Some(note) = Note::of(snapshot)? else { return Ok(()) };
        let committed = Status::Committed(CommitInfo::new(snapshot, note.result));
        self.settled.extend(note.transactions.into_iter().map(|id| (id, committed)));
        self.barriers += u64::from(note.void.is_some() && self.seen.is_none_or(|seen| snapshot.id > seen.id));
        for id in note.void.into_iter().flatten() {
            self.settled.entry(id).or_insert(Status::Aborted);
        }
        newest_ledger.get_or_insert(note.ledger);
        Ok(())
    }

    pub fn status(&self, transaction: &Header) -> Status {
        match self.settled.get(&transaction.id) {
            Some(&committed @ Status::Committed(_)) => committed,
            // Even one that a barrier names may have been committed before it.
            _ if !self.anchored.contains(&transaction.base) => Status::Unknown,
            settled => settled.copied().unwrap_or(Status::Open),
        }
    }

    pub fn is_named_void(&self, transaction: Id) -> bool {
        self.settled.get(&transaction) == Some(&Status::Aborted)
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn last_commit(&self, table: &Table, user: &str) -> Result<Option<CommitInfo>> {
        if let Some(landed) = self.ledger.last_commit(&table.storage, user)? {
            return Ok(Some(landed));
        }
        let path = [records::user_path(user)];
        let copy = records::read::<LastCommit>(&table.storage, &path)?.pop().map(|(_, copy)| copy.landed);
        // The copy counts only once its snapshot has expired; otherwise a rollback has undone it.
        let Some(copy) = copy.filter(|copy| self.seen.is_some_and(|seen| copy.snapshot < seen.id)) else {
            return Ok(None);
        };
        Ok((table.snapshots(copy.snapshot..=copy.snapshot)? == [None]).then_some(copy))
    }
}

/// Each user's last commit up to the head, also where only its copy is left.
pub fn last_commits(table: &Table, head: &Head) -> Result<BTreeMap<String, CommitInfo>> {
    let mut users = find_ledger(table, head)?.all_users(&table.storage)?;
    let paths: Vec<_> = table.storage.list(records::USERS)?.into_iter().map(|object| object.path).collect();
    let paths: Vec<_> = paths.into_iter().filter(|path| !path.ends_with(".tmp")).collect();
    for (_, LastCommit { user, landed }) in records::read(&table.storage, &paths)? {
        if !users.contains_key(&user) && table.snapshots(landed.snapshot..=landed.snapshot)? == [None] {
            users.insert(user, landed);
        }
    }
    // The head may be a tag's, and the copies may then tell of later commits.
    users.retain(|_, landed| landed.snapshot <= head.id());
    Ok(users)
}

/// Java's `FileStoreCommitImpl` does not pass our notes on, so the newest may lie under many of its snapshots.
pub fn find_ledger(table: &Table, head: &Head) -> Result<Ledger> {
    let mut sightings = Sightings::default();
    let (mut ledger, starts_log) = newest_ledger(table, head, &mut sightings)?;
    sightings.update(table, &mut ledger.jobs, starts_log).map(|()| ledger)
}

/// The ledger as it stands after these snapshots, the oldest of which comes first. With `starts_log`, other engines'
/// snapshots may be missing between the ledger and them.
pub fn ledger_after(
    table: &Table,
    (mut ledger, mut starts_log): (Ledger, bool),
    snapshots: &[Snapshot],
) -> Result<Ledger> {
    let mut sightings = Sightings::default();
    for snapshot in snapshots.iter().rev() {
        if let Some(note) = Note::of(snapshot)? {
            (ledger, starts_log) = (note.ledger, false);
            break;
        }
        sightings.add(table, snapshot);
    }
    sightings.update(table, &mut ledger.jobs, starts_log).map(|()| ledger)
}

/// `sightings` gets the snapshots that lie above it. Also says whether those go back to the start of the log.
fn newest_ledger(table: &Table, head: &Head, sightings: &mut Sightings) -> Result<(Ledger, bool)> {
    let Some(newest) = &head.0 else { return Ok(Default::default()) };
    if let Some(note) = Note::of(newest)? {
        return Ok((note.ledger, false));
    }
    sightings.add(table, newest);
    let mut found = None;
    let expired = table.walk_back(1..=newest.id - 1, |snapshot| {
        found = Note::of(&snapshot)?.map(|note| (snapshot.id, note.ledger));
        if found.is_none() {
            sightings.add(table, &snapshot);
        }
        Ok(found.is_none())
    })?;
    if (expired.is_some() || table.earliest_seen() > 1)
        && table.is_below_floor(found.as_ref().map_or(0, |(id, _)| *id))?
    {
        found = Expiry::read(table)?.map(|(floor, expiry)| (floor.id, expiry.ledger));
    }
    if let (None, Some(expired)) = (&found, expired) {
        return Ok((copies::recover(table, expired)?, true));
    }
    let starts_log = found.is_none();
    Ok((found.unwrap_or_default().1, starts_log))
}

/// The user's commit with an identifier below that of its `last`, if a snapshot still shows it.
pub fn find_earlier(table: &Table, user: &str, identifier: i64, last: CommitInfo) -> Result<Option<CommitInfo>> {
    let mut candidate = Some(last);
    if last.identifier > identifier {
        table.floor()?;
        // Many snapshots in a row name the same files.
        let (mut files, mut in_files) = (Vec::new(), None);
        table.walk_back(1..=last.snapshot.saturating_sub(1), |snapshot| {
            if let Some(Note { ledger, .. }) = Note::of(&snapshot)? {
                candidate = ledger.users.get(user).copied();
                if candidate.is_none() && ledger.user_files != files {
                    in_files = ledger.last_commit(&table.storage, user)?;
                    files = ledger.user_files;
                }
                candidate = candidate.or(in_files);
            }
            Ok(candidate.is_some_and(|landed| landed.identifier > identifier))
        })?;
    }
    Ok(candidate.filter(|landed| landed.identifier == identifier))
}
