//! Does whatever upkeep a table needs, and remembers when there is none.

use std::collections::BTreeSet;
use std::rc::Rc;

use lakelet_contract::{
    CleanSettings, CompactReport, ExpireSettings, MaintainReport, MaintainSettings, Millis, Needs, Settings, Size, Step,
};

use super::after_commit::follow;
use super::clean::clean_with;
use super::compact::{Compaction, Resources, postponed};
use super::expire::{Retention, expire_with, is_idle};
use super::scheduled_tags::tag_if_due;
use super::tags::{described, listed};
use crate::base::env::{ObjectInfo, Pool, Storage};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::iceberg;
use crate::model::schema::BucketMode;
use crate::table::transaction::records::BACKUP_ORIGIN;
use crate::table::transaction::upkeep::{self, Upkeep};
use crate::table::{Head, Scope, Table};
use crate::write::Workspace;
use crate::write::compact::Urgency;

/// Rivals keep off for so long, or the table of a round that crashed would wait for good.
const ROUND_MILLIS: u64 = 5 * Millis::MINUTE as u64;
/// A writer that crashes leaves files without a snapshot, so even an unchanged table is cleaned now and then.
const IDLE_CLEANING: i64 = 7 * Millis::DAY;
/// Under these, something comes due at a time that only a closer look would tell.
const TIMED_OPTIONS: [&str; 5] = [
    "clustering.history-partition.idle-to-full-sort",
    "partition.expiration-time",
    "consumer.expiration-time",
    "record-level.expire-time",
    "compaction.optimization-interval",
];

/// What a few requests show of a table.
struct Look {
    head: Head,
    tags: Vec<ObjectInfo>,
    record: Upkeep,
    /// A backup must keep all that its points held.
    is_backup: bool,
}

impl Look {
    fn at(table: &Table) -> Result<Self> {
        let head = table.head()?;
        let found = table.storage.read_optional(&[upkeep::PATH.into(), BACKUP_ORIGIN.into()])?;
        Ok(Self {
            head,
            tags: listed(table)?,
            record: Upkeep::parse(found[0].as_deref()),
            is_backup: found[1].is_some(),
        })
    }

    fn checksum(&self, table: &Table) -> u32 {
        let tags = BTreeSet::from_iter(self.tags.iter().map(|tag| (&tag.path, tag.size)));
        let snapshot = self.head.0.as_ref().map(|snapshot| &snapshot.delta_manifest_list);
        let folder = table.location().map(|url| url.rsplit('/').take(2).collect::<String>());
        crc32fast::hash(format!("{snapshot:?} {} {tags:?} {folder:?}", table.schema().id).as_bytes())
    }

    fn needs(&self, table: &Table) -> Result<Needs> {
        let (Upkeep { settled, due_millis, cleaned_millis, .. }, now) = (self.record, table.platform().now());
        if self.is_backup || settled == Some(self.checksum(table)) && now < due_millis {
            return Ok(Needs::default());
        }
        let layout = table.writable_layout()?;
        let due = table.at_head(Some(self.head.clone()), |head| Compaction::due(table, &layout, head))?;
        let (earliest, kept) = Retention::of(&layout.schema.options)?.overdue(table, self.head.id())?;
        let cleaning = self.head.0.is_some() && now.abs_diff(cleaned_millis) >= Millis::DAY as u64;
        // Rows that nobody sees come before any that are only slow to read.
        let urgency = 1 + due.files + (kept - earliest) + 1000 * due.hidden_files;
        Ok(Needs { urgency, files: due.files, bytes: due.bytes, snapshots: kept - earliest, cleaning })
    }

    /// When time alone may bring more to do.
    fn next_due(&self, table: &Table, cleaned_millis: i64) -> Result<i64> {
        let (options, now, newest) = (&table.schema().options, table.platform().now(), self.head.id());
        let mut times = Vec::from_iter(described(table, &self.tags)?.iter().filter_map(|tag| tag.expires_millis));
        times.extend(Retention::of(options)?.next_due(table, newest)?);
        times.extend(TIMED_OPTIONS.iter().any(|key| options.text(key).is_some()).then_some(now + Millis::HOUR));
        let has_changed =
            self.head.0.as_ref().is_some_and(|snapshot| snapshot.time_millis > cleaned_millis - Millis::DAY);
        let cleaning = cleaned_millis.saturating_add(if has_changed { Millis::DAY } else { IDLE_CLEANING });
        Ok(times.into_iter().fold(cleaning, i64::min))
    }
}

pub fn needs(table: &Table, settings: Settings) -> Result<Needs> {
    settings.parse::<()>()?;
    Look::at(table)?.needs(table)
}

pub fn maintain(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<MaintainReport> {
    let MaintainSettings { max_bytes, dry_run, memory, timeout } = settings.parse()?;
    let (workspace, look, began) = (Workspace::new(memory, scratch, pool)?, Look::at(table)?, table.platform().now());
    let mut report = MaintainReport { needs: look.needs(table)?, ..MaintainReport::default() };
    let is_taken = look.record.began_millis.is_some_and(|then| began.abs_diff(then) < ROUND_MILLIS);
    report.busy = is_taken && report.needs.urgency > 0 && !dry_run;
    if report.busy || report.needs.urgency == 0 {
        return Ok(report);
    }
    let mut record = Upkeep { settled: None, began_millis: None, ..look.record };
    if !dry_run {
        Upkeep { began_millis: Some(began), ..record }.write(&table.storage)?;
        let max_bytes = max_bytes.map_or(u64::MAX, |Size(bytes)| bytes);
        let resources = Resources { workspace, max_bytes, must_step: true, timeout: timeout.map(|Millis(it)| it) };
        let has_files = report.needs.files > 0;
        report.compaction =
            Step::of(if has_files { compact(table, resources, &mut report.bytes_read) } else { Ok(None) });
        // This also makes up for a writer that crashed before its metadata.
        report.compaction = Step::of(iceberg::sync(table).map(|_| None)).or(report.compaction);
        report.tagging = Step::of(tag_if_due(table, false));
    }
    let expired = expire_with(table, &ExpireSettings { dry_run, timeout, ..ExpireSettings::default() }, true);
    report.expiry = Step::of(expired.map(|expired| Some(expired).filter(|it| !is_idle(it))));
    if report.needs.cleaning || look.head.0.is_none() {
        let cleaned = clean_with(table, CleanSettings { older_than: None, dry_run, timeout }, &BTreeSet::new());
        record.cleaned_millis = if cleaned.is_ok() { began } else { record.cleaned_millis };
        report.cleaning = Step::of(cleaned.map(|it| Some(it).filter(|it| it.files + it.transactions > 0)));
    }
    if !dry_run {
        let settled = if report.errors().is_empty() { settle(table, look, &mut record) } else { Ok(()) };
        record.write(&table.storage).and(settled)?;
    }
    table.platform().check_cancelled().map(|()| report)
}

fn compact(table: &Table, mut resources: Resources, bytes_read: &mut u64) -> Result<Option<CompactReport>> {
    let (allowed, is_postponed) = (resources.max_bytes, table.writable_layout()?.mode == BucketMode::Postponed);
    let placed = is_postponed.then(|| postponed::place(table, (&Scope::Table, None), &mut resources)).transpose()?;
    // Unlike the others, this urgency bounds how often a row is rewritten, however often it is asked.
    let mut compaction = Compaction::new(table, Scope::Table, Urgency::AfterWrite, resources).expiring_rows();
    compaction.report = placed.map(|placed| placed.report).unwrap_or_default();
    let ran = follow(table, compaction.run(None));
    *bytes_read = allowed - compaction.bytes_left();
    ran.map(|()| compaction.found_work().then_some(compaction.report))
}

/// Notes that nothing is left to do, unless another commit has come between or a compaction is still due.
fn settle(table: &Table, before: Look, record: &mut Upkeep) -> Result<()> {
    let look = Look::at(table)?;
    let is_own = look.head.0 == before.head.0 || table.is_last_made(&look.head);
    let due = || Compaction::due(table, &table.writable_layout()?, &look.head);
    let is_compact = |error: Error| if error.kind == ErrorKind::Corrupt { Ok(false) } else { Err(error) };
    if is_own && due().map(|due| due.files == 0 && !due.is_left_to_others).or_else(is_compact)? {
        record.due_millis = look.next_due(table, record.cleaned_millis)?;
        record.settled = Some(look.checksum(table));
    }
    Ok(())
}
