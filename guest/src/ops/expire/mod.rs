//! Expires partitions and then snapshots, on request and after commits.
//!
//! `docs/guides/history.md` has the rules, and `docs/internals/cleaning.md` the protocol.

mod partitions;
mod retention;
mod snapshots;
mod time_pattern;

use lakelet_contract::{ExpireReport, ExpireSettings, Millis, Partition, Settings};

pub use retention::Retention;
pub use snapshots::finish_expiry;

use self::partitions::{Occasion, PartitionExpiry};
use self::snapshots::{expire_snapshots, is_due};
use super::after_commit::follow;
use crate::base::error::Result;
use crate::commit::live_writers::is_refusal;
use crate::commit::publisher::{Draft, Kind, Outcome, Publisher, Step};
use crate::commit::{iceberg, overwrite};
use crate::format::paths;
use crate::table::transaction::note::{Note, Tally};
use crate::table::transaction::records::BACKUP_ORIGIN;
use crate::table::{Scope, Table};

pub fn expire(table: &Table, settings: Settings) -> Result<ExpireReport> {
    expire_with(table, &settings.parse()?, false)
}

/// With `is_unasked`, partitions go only where no reading of their values or other engine's job could object.
pub fn expire_with(table: &Table, settings: &ExpireSettings, is_unasked: bool) -> Result<ExpireReport> {
    let table = &table.beside_live_writer(settings.beside_live_writer);
    table.head()?;
    let layout = table.writable_layout()?;
    let retention = Retention::asked(&layout.schema.options, settings)?;
    let timeout = settings.timeout.map(|Millis(millis)| millis);
    table.main()?.check_no_snapshot_is_lost()?;
    let in_passing = is_unasked || settings.keep.is_some() || settings.older_than.is_some() || settings.limit.is_some();
    let rule = PartitionExpiry::of(&layout, if in_passing { Occasion::InPassing } else { Occasion::Asked })?;
    if settings.dry_run {
        let due = rule.map_or(Ok(Vec::new()), |rule| rule.due(table, &layout, &table.head()?))?;
        let partitions = due.iter().map(|it| Ok(paths::partition_texts(&layout, it)?.into_iter().collect()));
        return Ok(ExpireReport {
            partitions: partitions.collect::<Result<_>>()?,
            ..snapshots::preview(table, &retention)?
        });
    }
    let dropped = rule.map_or(Ok(None), |rule| drop_partitions(table, &rule, timeout));
    let dropped = if in_passing { unless_refused(dropped) } else { dropped }?;
    let expired = expire_snapshots(table, &retention)?;
    finish_expiry(table)?;
    iceberg::remove_expired(table)?;
    Ok(report(expired, dropped))
}

/// Expires the snapshots before this one whatever their age, as far as consumers allow.
pub(super) fn expire_before(table: &Table, kept_from: u64) -> Result<()> {
    let retention = Retention { fewest: 1, most: 1, millis: 0, limit: u64::MAX, kept_from, longer_changelog: None };
    expire_snapshots(table, &retention).map(drop)
}

/// Follows the commit of this snapshot. Gives nothing if nothing was due.
pub fn expire_if_due(
    table: &Table,
    snapshot: u64,
    is_batch: bool,
    timeout: Option<i64>,
) -> Result<Option<ExpireReport>> {
    let options = &table.schema().options;
    if options.write_only()? {
        return Ok(None);
    }
    let previous_millis = table.take_previous_commit_millis();
    let drop_due = || {
        let Some(rule) = PartitionExpiry::of(&table.writable_layout()?, Occasion::InPassing)? else { return Ok(None) };
        // No timer runs between commits, so the first commit in each interval does the check.
        let interval = |millis: i64| millis.div_euclid(rule.check_interval);
        let looks = rule.check_interval == 0
            || is_batch && options.flag("end-input.check-partition-expire", false)?
            || previous_millis.is_some_and(|then| interval(then) != interval(table.platform().now()));
        if looks { unless_refused(drop_partitions(table, &rule, timeout)) } else { Ok(None) }
    };
    // A failure here must not keep snapshots from expiring.
    let dropped = if options.text("partition.expiration-time").is_some() { drop_due() } else { Ok(None) };
    let retention = Retention::of(options)?;
    let newest = table.newest_seen().max(snapshot);
    let expired = if is_due(table, &retention, snapshot..=newest, previous_millis)? {
        expire_snapshots(table, &retention)?
    } else {
        ExpireReport::default()
    };
    let dropped = dropped?;
    Ok(Some(report(expired, dropped)).filter(|report| !is_idle(report)))
}

pub fn is_idle(report: &ExpireReport) -> bool {
    report.snapshots == 0 && report.tags.is_empty() && report.consumers.is_empty() && report.partitions.is_empty()
}

/// A live writer expires partitions by the same options, so those are left to it.
fn unless_refused<T>(dropped: Result<Option<T>>) -> Result<Option<T>> {
    dropped.or_else(|error| if is_refusal(&error) { Ok(None) } else { Err(error) })
}

fn report(expired: ExpireReport, dropped: Option<(u64, Vec<Partition>)>) -> ExpireReport {
    let (snapshot, partitions) = dropped.unzip();
    ExpireReport { snapshot, partitions: partitions.unwrap_or_default(), ..expired }
}

/// Gives the snapshot and the partitions, if any were due. Each attempt chooses anew, so a write meanwhile counts.
fn drop_partitions(
    table: &Table,
    rule: &PartitionExpiry,
    timeout: Option<i64>,
) -> Result<Option<(u64, Vec<Partition>)>> {
    // A backup has its source's options, but must keep what its points held.
    if table.storage.read_one(BACKUP_ORIGIN)?.is_some() {
        return Ok(None);
    }
    let (mut publisher, mut partitions) = (Publisher::new(table, &[], timeout)?, Vec::new());
    let owner = publisher.id;
    let outcome = publisher.run(|attempt| {
        let mut scope = std::collections::BTreeMap::new();
        partitions.clear();
        for partition in rule.due(table, attempt.layout, attempt.head)? {
            partitions.push(paths::partition_texts(attempt.layout, &partition)?.into_iter().collect());
            scope.insert(partition.clone(), (paths::partition_values(attempt.layout, &partition)?, None));
        }
        if scope.is_empty() {
            return Ok(Step::Finish(()));
        }
        let (entries, index) = overwrite::removals(table, &attempt, &Scope::Partitions(scope))?;
        let result = Tally::of(&[], entries.len());
        let note = Note { transactions: vec![owner], result, ..Note::default() };
        Ok(Step::Publish(Box::new(Draft { kind: Kind::Overwrite, entries, index, note, ..Draft::default() })))
    })?;
    table.storage.discard(&publisher.take_unused());
    follow(table, ());
    Ok(if let Outcome::Published(snapshot, _) = outcome { Some((snapshot.id, partitions)) } else { None })
}
