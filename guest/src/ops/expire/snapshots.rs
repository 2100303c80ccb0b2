//! Raises the floor, and deletes the snapshots below it and the files that only they need.
//!
//! The floor's record comes first and names what is to go, so whoever finds it unfinished can finish it.

use std::ops::RangeInclusive;

use lakelet_contract::{ExpireReport, Millis};

use super::retention::{Consumers, Retention};
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::ledger_after;
use crate::format::names;
use crate::format::snapshot::{EARLIEST_HINT, LATEST_HINT, Snapshot, parse_hint};
use crate::ops::tags::{expire_tags, expired_tags};
use crate::table::garbage::Candidates;
use crate::table::transaction::copies;
use crate::table::transaction::note::Note;
use crate::table::transaction::records::{self, Expiry};
use crate::table::transaction::references::References;
use crate::table::{Floor, Table};

/// The most snapshots under one record.
const MOST_AT_ONCE: u64 = 100;

/// How many expired snapshots a stalled committer can still ask about.
const MOST_CHECKSUMS: usize = 1024;

/// How often to start again because another expiry got in the way.
const TRIES: usize = 4;

/// In a long log, one commit in so many snapshots looks at their ages.
const LOOK_EVERY: u64 = 8;

/// Whether a commit should run an expiry. `made` are its snapshots, and `previous_millis` is the time of their parent.
///
/// A run has dozens of requests however few snapshots it takes. So it waits until it can take its limit, or until the
/// oldest is overdue by its retention, though by no more than an hour or a sixtieth of a long one.
pub fn is_due(
    table: &Table,
    retention: &Retention,
    made: RangeInclusive<u64>,
    previous_millis: Option<i64>,
) -> Result<bool> {
    let (earliest, now) = (table.earliest_seen(), table.platform().now());
    let count = (made.end() + 1).saturating_sub(earliest);
    if count <= retention.fewest || count > retention.most {
        return Ok(count > retention.fewest);
    }
    let (batch, slack) =
        (retention.limit.min(MOST_AT_ONCE), retention.millis.min(Millis::HOUR).max(retention.millis / 60));
    let has_batch = count - retention.fewest >= batch;
    let period = |millis: i64| millis.checked_div(slack / 4);
    let is_busy = period(now).is_some() && previous_millis.and_then(period) == period(now);
    if has_batch && batch > 2 * LOOK_EVERY && is_busy && (made.start() - 1) / LOOK_EVERY == made.end() / LOOK_EVERY {
        return Ok(false);
    }
    let is_older = |id: u64, millis: i64| {
        let is_old = |superseded: i64| superseded <= now.saturating_sub(millis) || table.is_future(superseded);
        Ok::<_, Error>(table.time_of(id + 1)?.is_none_or(is_old))
    };
    Ok(is_older(earliest, retention.millis)?
        && (is_older(earliest, retention.millis.saturating_add(slack))?
            || has_batch && is_older(earliest + batch - 1, retention.millis)?))
}

/// Also expires consumers and tags, which would hold snapshots and files back.
pub fn expire_snapshots(table: &Table, retention: &Retention) -> Result<ExpireReport> {
    // Deleting a file that does not exist tests our permission, before the floor hides any snapshot.
    table.storage.delete(&[records::lease_path(Id::random(&**table.platform()))])?;
    let Consumers { slowest, expired: consumers } = Consumers::read(table)?;
    let mut run = Run { table, report: ExpireReport { consumers, ..ExpireReport::default() } };
    for tag in expire_tags(table)? {
        run.report.tags.push(tag.name);
        run.report.files += tag.files;
        run.report.bytes += tag.bytes;
    }
    let mut tries = 1;
    loop {
        match run.step(retention, slowest.as_ref()) {
            Ok(true) => {}
            Ok(false) => return Ok(run.report),
            Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Conflict) && tries < TRIES => tries += 1,
            Err(error) => return Err(error),
        }
    }
}

/// What `expire_snapshots` would take.
pub fn preview(table: &Table, retention: &Retention) -> Result<ExpireReport> {
    let (Consumers { slowest, expired: consumers }, tags) = (Consumers::list(table)?, expired_tags(table)?);
    let mut run =
        Run { table, report: ExpireReport { consumers, tags, paths: Some(Vec::new()), ..Default::default() } };
    let Some(newest) = table.head()?.0 else { return Ok(run.report) };
    let (first, earlier) = match Expiry::read(table)? {
        Some((floor, expiry)) => (Some(floor.id), expiry),
        None => (table.start_of_log(newest.id)?, Expiry::default()),
    };
    let Some(first) = first else { return Ok(run.report) };
    let highest = (newest.id + 1).saturating_sub(retention.fewest).min(first.saturating_add(retention.limit));
    let snapshots = run.due_and_read(retention, first..=highest, newest.id, slowest.as_ref())?;
    let [_, .., kept] = &snapshots[..] else { return Ok(ExpireReport { earliest: Some(first), ..run.report }) };
    let (expiry, mut needed) = run.plan(&snapshots, &newest, earlier)?;
    needed.gather_beside_log(table)?;
    let (paths, sizes): (Vec<_>, Vec<_>) = expiry.files.into_iter().filter(|(path, _)| !needed.contains(path)).unzip();
    Ok(ExpireReport {
        snapshots: kept.id - first,
        earliest: Some(kept.id),
        files: paths.len() as u64,
        bytes: sizes.iter().sum(),
        paths: Some(paths),
        ..run.report
    })
}

/// Finishes an expiry that crashed, and removes the snapshots that stalled committers left below the floor.
pub fn finish_expiry(table: &Table) -> Result<()> {
    let mut recorded = table.recorded_floors()?;
    let Some((floor, expiry)) = Expiry::read_among(table, &mut recorded)? else { return Ok(()) };
    if floor.is_finished {
        table.storage.delete(&recorded.iter().filter(|other| **other != floor).map(Floor::path).collect::<Vec<_>>())?;
    } else {
        Run { table, report: ExpireReport::default() }.finish(floor, expiry, References::default(), &recorded)?;
    }
    let strays = table.snapshot_ids()?.into_iter().filter(|&id| id < floor.id);
    table.storage.delete(&strays.map(Snapshot::path).collect::<Vec<_>>())?;
    if table.storage.read_one(EARLIEST_HINT)?.as_deref().and_then(parse_hint) < Some(floor.id) {
        table.storage.replace(EARLIEST_HINT, floor.id.to_string().as_bytes())?;
    }
    mend_latest_hint(table, floor)
}

/// Java's `HintFileUtils` believes the hint if the snapshot after it is missing, even where that is because both
/// expired.
fn mend_latest_hint(table: &Table, floor: Floor) -> Result<()> {
    if table.storage.read_one(LATEST_HINT)?.as_deref().and_then(parse_hint).is_some_and(|hint| hint < floor.id) {
        table.storage.replace(LATEST_HINT, table.head()?.id().to_string().as_bytes())?;
    }
    Ok(())
}

struct Run<'a> {
    table: &'a Table,
    report: ExpireReport,
}

impl Run<'_> {
    /// Raises the floor once, and says whether more may be due.
    fn step(&mut self, retention: &Retention, slowest: Option<&(u64, String)>) -> Result<bool> {
        let table = self.table;
        table.platform().check_cancelled()?;
        let Some(newest) = table.head()?.0 else { return Ok(false) };
        let mut recorded = table.recorded_floors()?;
        let (first, earlier) = match Expiry::read_among(table, &mut recorded)? {
            Some((floor, expiry)) if !floor.is_finished => {
                return self.finish(floor, expiry, References::default(), &recorded).map(|()| true);
            }
            Some((floor, expiry)) => (Some(floor.id), Some(expiry)),
            None => (table.start_of_log(newest.id)?, None),
        };
        let Some(first) = first else { return Ok(false) };
        self.report.earliest = Some(first);
        // Java's `FileSystemBranchManager` writes no hint for a branch, so every commit would come this far.
        if first > 1 && table.earliest_seen() == 1 && table.storage.branch().is_some() {
            table.storage.replace(EARLIEST_HINT, first.to_string().as_bytes())?;
        }
        let allowed = retention.limit.saturating_sub(self.report.snapshots);
        let highest = (newest.id + 1).saturating_sub(retention.fewest).min(first + allowed.min(MOST_AT_ONCE));
        let highest = highest.min(retention.kept_from);
        let snapshots = self.due_and_read(retention, first..=highest, newest.id, slowest)?;
        let [expiring @ .., kept] = &snapshots[..] else { return Ok(false) };
        if expiring.is_empty() {
            return Ok(false);
        }
        let earlier = match earlier {
            None if first > 1 => Expiry { ledger: copies::recover(table, first - 1)?, ..Expiry::default() },
            earlier => earlier.unwrap_or_default(),
        };
        let (expiry, references) = self.plan(&snapshots, &newest, earlier)?;
        // A rival has expired these ids meanwhile. What we read may then be the files of stalled committers, and
        // lacks the rival's ledger.
        if table.recorded_floors()?.iter().any(|floor| floor.id >= first && !recorded.contains(floor)) {
            return Ok(true);
        }
        self.end_leases(expiring)?;
        let floor = Floor::at(kept);
        expiry.write(&table.storage, floor)?;
        recorded.push(floor);
        self.finish(floor, expiry, references, &recorded)?;
        if retention.longer_changelog.is_some() {
            // The changelogs that Java's `ExpireSnapshotsImpl` kept are older still. `clean` takes their files.
            let mut kept: Vec<_> = table.storage.list("changelog")?.into_iter().map(|file| file.path).collect();
            kept.retain(|path| {
                let (folder, name) = names::split(path);
                names::record_kind(folder, name) == names::Kind::Record
            });
            table.storage.delete(&kept)?;
        }
        Ok(expiring.len() as u64 == MOST_AT_ONCE)
    }

    /// Like `due`, but it stops at the first snapshot that a consumer has yet to read.
    fn due_and_read(
        &mut self,
        retention: &Retention,
        ids: RangeInclusive<u64>,
        newest: u64,
        slowest: Option<&(u64, String)>,
    ) -> Result<Vec<Snapshot>> {
        let (first, highest) = ids.into_inner();
        let highest = slowest.map_or(highest, |(next, _)| highest.min(next.saturating_add(1).max(first + 1)));
        let mut snapshots = self.due(retention, first, highest, newest)?;
        if let Some((next, id)) = slowest.filter(|(next, _)| snapshots.last().is_some_and(|last| *next < last.id)) {
            snapshots.retain(|snapshot| snapshot.id <= *next);
            self.report.held_by = Some(id.clone());
        }
        // A statement's changes are read from the snapshot before it.
        if let Some(((next, id), last)) = slowest.zip(snapshots.last())
            && *next == last.id
            && Note::of(last)?.is_some_and(|note| note.changes_rows)
        {
            self.report.held_by = Some(id.clone());
            snapshots.pop();
        }
        Ok(snapshots)
    }

    /// The snapshots that are due from `first` on, and then the one that stays.
    fn due(&self, retention: &Retention, first: u64, highest: u64, newest: u64) -> Result<Vec<Snapshot>> {
        let cutoff = self.table.platform().now().saturating_sub(retention.millis);
        let surplus_end = (newest + 1).saturating_sub(retention.most);
        let mut found: Vec<Snapshot> = Vec::new();
        // The snapshots up to this one are old enough, whatever their own times.
        let (mut next, mut old_end) = (first, first.max(surplus_end));
        while next <= highest && first < highest {
            let last = highest.min(surplus_end.max(next + 1 + 3 * (next - first)));
            for (id, snapshot) in (next..).zip(self.table.snapshots(next..=last)?) {
                let snapshot = snapshot.ok_or_else(|| Error::corrupt(&Snapshot::path(id), "it is missing"))?;
                if id > old_end {
                    match self.table.first_dated(&snapshot, newest)? {
                        Some(dated) if dated.time_millis <= cutoff => old_end = dated.id,
                        _ => return Ok(found),
                    }
                }
                found.push(snapshot);
            }
            next = last + 1;
        }
        Ok(found)
    }

    /// The record for a floor at the last of the snapshots.
    fn plan(&self, snapshots: &[Snapshot], newest: &Snapshot, earlier: Expiry) -> Result<(Expiry, References)> {
        let (expiring, kept) = snapshots.split_at(snapshots.len() - 1);
        let layout = self.table.writable_layout()?;
        let mut candidates = Candidates::new(self.table, &layout);
        candidates.add_expiring(snapshots)?;
        candidates.add_keys(&earlier.ledger);
        let mut needed = candidates.references()?;
        // Another engine's rollback can bring files back.
        for snapshot in [&kept[0], newest] {
            self.table.read_enclosed(std::slice::from_ref(snapshot))?;
            needed.add_state(self.table, snapshot)?;
        }
        let mut checksums = earlier.checksums;
        let ledger = ledger_after(self.table, (earlier.ledger, checksums.is_empty()), snapshots)?;
        checksums.pop();
        checksums.extend(snapshots.iter().map(Snapshot::checksum));
        checksums.drain(..checksums.len().saturating_sub(MOST_CHECKSUMS));
        let holds_keys = |path: &str| ledger.file_names().any(|name| path.ends_with(name));
        let files =
            candidates.files.into_iter().filter(|(path, _)| !needed.contains(path) && !holds_keys(path)).collect();
        Ok((Expiry { first: expiring[0].id, checksums, ledger, files }, needed))
    }

    /// A committer that crashed leaves its leases, which would make its transactions pass for open once their notes are
    /// gone.
    fn end_leases(&self, expiring: &[Snapshot]) -> Result<()> {
        let mut ended = Vec::new();
        for snapshot in expiring {
            ended.extend(Note::of(snapshot)?.unwrap_or_default().transactions);
        }
        let leases = self.table.storage.list(records::LEASES)?.into_iter().map(|lease| lease.path);
        let leases: Vec<_> = leases.filter(|path| Id::within(path).is_some_and(|id| ended.contains(&id))).collect();
        self.table.storage.delete(&leases)
    }

    fn finish(&mut self, floor: Floor, mut expiry: Expiry, mut needed: References, recorded: &[Floor]) -> Result<()> {
        let (table, storage) = (self.table, &self.table.storage);
        table.saw_floor(floor);
        needed.gather_beside_log(table)?;
        storage.replace(EARLIEST_HINT, floor.id.to_string().as_bytes())?;
        mend_latest_hint(table, floor)?;
        // One by one: a committer whose parent still stands concludes that its id was never used.
        for id in expiry.first.max(floor.id.saturating_sub(MOST_AT_ONCE))..floor.id {
            table.platform().check_cancelled()?;
            storage.delete(&[Snapshot::path(id)])?;
            self.report.snapshots += 1;
            table.platform().progress("expire", id + 1 - expiry.first, floor.id - expiry.first);
        }
        let (paths, sizes): (Vec<_>, Vec<_>) =
            std::mem::take(&mut expiry.files).into_iter().filter(|(path, _)| !needed.contains(path)).unzip();
        storage.delete(&paths)?;
        expiry.write(storage, floor.finished())?;
        let stale = recorded.iter().filter(|other| **other != floor.finished());
        storage.delete(&stale.map(Floor::path).collect::<Vec<_>>())?;
        self.report.earliest = Some(floor.id);
        self.report.files += paths.len() as u64;
        self.report.bytes += sizes.iter().sum::<u64>();
        Ok(())
    }
}
