//! A Paimon table as one of PostgreSQL's snapshots sees it: with just the commits that it sees, and its own rows.

use lakelet::{CancelToken, ErrorKind, Settings, Table};
use lakelet_plugin::{Failure, Result};
use pgrx::pg_sys;

use super::entry::{Change, Entry, make_visible, without_upkeep};
use super::{ledger, transaction};
use crate::errors::{Code, OrRaise, raise};
use crate::remote::Remote;
use crate::threads::{Apart, blocking};

const TRIES: u32 = 20;

pub struct View {
    pub table: Apart<Table>,
    pub cancel: CancelToken,
    /// The settings of a scan. An empty table has none.
    pub scan: Option<Settings>,
}

fn number(entry: &Option<Entry>) -> i64 {
    entry.as_ref().map_or(0, |entry| entry.number)
}

fn head_of(table: &Table) -> Result<u64> {
    Ok(table.describe()?.snapshot.as_ref().map_or(0, |snapshot| snapshot.id))
}

fn unseen() -> Settings {
    without_upkeep().with("beside-live-writer", true)
}

impl View {
    /// Of a point in the table's history, which no transaction changes.
    pub fn of_history(remote: &Remote, scan: Settings) -> Self {
        let cancel = CancelToken::new();
        let table = blocking(&cancel, || remote.open(&cancel, |it| it)).or_raise(remote.name());
        Self { table: Apart::new(table), cancel, scan: Some(scan) }
    }

    /// With `locks`, the rows are read to be changed, so they are the newest and stay so.
    pub unsafe fn new(remote: &Remote, snapshot: pg_sys::Snapshot, locks: bool) -> Self {
        let is_repeatable = pg_sys::XactIsoLevel >= pg_sys::XACT_REPEATABLE_READ as i32;
        let mut seen = ledger::read(&remote.location, snapshot);
        if locks {
            let newest = transaction::take_turn(remote);
            if is_repeatable && number(&newest) != number(&seen) {
                raise(Code::ERRCODE_T_R_SERIALIZATION_FAILURE, "could not serialize access due to concurrent update");
            }
            seen = newest.map(|entry| Entry { change: None, ..entry });
        }
        let (own, pinned) = (transaction::own_change(remote), transaction::reads(remote, |it| it.pinned));
        for _ in 0..TRIES {
            let Some((view, base)) = Self::attempt(remote, (&seen, &own), pinned).or_raise(remote.name()) else {
                continue;
            };
            transaction::reads(remote, |reads| {
                reads.pinned = base.filter(|_| is_repeatable);
                reads.changed = reads.changed.or(base.filter(|_| locks));
            });
            return view;
        }
        raise(
            Code::ERRCODE_T_R_SERIALIZATION_FAILURE,
            format!("{} keeps changing; run the transaction again", remote.name()),
        )
    }

    /// Also gives the stored snapshot that holds all committed rows of the view, if there is one.
    unsafe fn attempt(
        remote: &Remote,
        (seen, own): (&Option<Entry>, &Option<Change>),
        pinned: Option<u64>,
    ) -> Result<Option<(Self, Option<u64>)>> {
        let cancel = CancelToken::new();
        let (table, head, is_ahead) = blocking(&cancel, || {
            let due = seen.as_ref().filter(|entry| entry.change.is_some() && pinned.is_none());
            let table = remote.open(&cancel, |it| it.draft(own.is_some() || due.is_some()))?;
            let report = due.map_or(Ok(None), |entry| entry.publish_if_due(&table, unseen()))?;
            report.iter().try_for_each(|report| make_visible(&table, report))?;
            head_of(&table).map(|head| (Apart::new(table), head, report.is_some()))
        })?;
        // Whatever is in `head` was committed before this look.
        let later = ledger::read_latest(&remote.location).filter(|entry| entry.number > number(seen));
        let found = blocking(&cancel, || {
            let base = match (pinned, later) {
                (Some(pinned), _) => pinned,
                (None, Some(later)) => before(&table, &later, number(seen))?.map_or(head, |id| id.min(head)),
                (None, None) => head,
            };
            let point = own.as_ref().map_or(Ok(Some(base)), |own| add_own(&table, own, (base, head)))?;
            point.map(|point| scan_of(&table, point).map(|scan| (base, scan))).transpose()
        })?;
        Ok(found.map(|(base, scan)| (Self { table, cancel, scan }, (!is_ahead).then_some(base))))
    }
}

fn scan_of(table: &Table, point: u64) -> Result<Option<Settings>> {
    let description = table.describe()?;
    // A snapshot is read with its own schema, which lacks the columns that were added since.
    let lacks_columns =
        description.snapshot.as_ref().is_some_and(|it| it.id == point && it.schema_id != description.schema_id);
    Ok((point > 0).then(|| if lacks_columns { Settings::new() } else { Settings::new().with("snapshot", point) }))
}

/// Commits to the draft on top of `base`. Gives its snapshot, or nothing if another commit has come between.
fn add_own(draft: &Table, own: &Change, (base, mut head): (u64, u64)) -> Result<Option<u64>> {
    if base != head && !own.truncates {
        match base {
            0 => drop(draft.committer(&unseen())?.truncate(&Settings::new())?),
            _ => drop(draft.rollback(&Settings::new().with("snapshot", base).with("beside-live-writer", true))?),
        }
        head = head_of(draft)?;
    }
    let report = own.commit(draft, &unseen(), Settings::new())?;
    if !own.truncates && report.snapshot.is_some_and(|id| id != head + 1) {
        return Ok(None);
    }
    make_visible(draft, &report).and_then(|()| head_of(draft)).map(Some)
}

/// The snapshot just before the first commit of `later`'s user that is past `seen`, if one has landed.
fn before(table: &Table, later: &Entry, seen: i64) -> Result<Option<u64>> {
    if later.last_landed(table)? <= seen {
        return Ok(None);
    }
    let mut limit = 8;
    loop {
        let log = table.log(&Settings::new().with("limit", limit))?;
        let ours = log.snapshots.iter().filter(|it| it.user == later.user && it.kind != "COMPACT");
        let numbered: Vec<_> = ours.filter_map(|it| Some((it.identifier?, it.id))).collect();
        let is_whole = log.snapshots.last().is_none_or(|oldest| oldest.id == 1);
        if is_whole || numbered.iter().any(|(number, _)| *number <= seen + 1) {
            return Ok(numbered.iter().rfind(|(number, _)| *number > seen).map(|(_, id)| id - 1));
        }
        if log.snapshots.len() < limit {
            return Err(Failure::new(ErrorKind::Conflict, "the snapshot that this transaction sees has expired"));
        }
        limit *= 4;
    }
}
