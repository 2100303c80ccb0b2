//! Makes and deletes the tags that `tag.automatic-creation` asks for.

use chrono::DateTime;
use lakelet_contract::{Settings, TaggingReport};

use super::tags::{delete_tag, listed, tag_snapshot};
use crate::base::error::{ErrorKind, Result};
use crate::format::snapshot::Snapshot;
use crate::format::tag;
use crate::model::schema::{TagClock, TagSchedule};
use crate::table::{Head, Table};

const BATCH_PREFIX: &str = "batch-write-";
const SNAPSHOTS_AT_ONCE: usize = 64;

struct Tagging<'a> {
    table: &'a Table,
    schedule: TagSchedule,
    report: TaggingReport,
}

/// `ends_batch` says that a batch commit has just landed. Gives nothing if no tag was due.
pub fn tag_if_due(table: &Table, ends_batch: bool) -> Result<Option<TaggingReport>> {
    let Some(schedule) = TagSchedule::of(&table.schema().options)? else { return Ok(None) };
    let Head(Some(newest)) = table.head()? else { return Ok(None) };
    let mut tagging = Tagging { table, schedule, report: TaggingReport::default() };
    match tagging.schedule.clock {
        TagClock::Batch if ends_batch => tagging.tag_batch(&newest)?,
        TagClock::Batch => {}
        _ => tagging.tag_periods(&newest)?,
    }
    Ok(Some(tagging.report).filter(|report| !report.created.is_empty()))
}

impl Tagging<'_> {
    /// The schedule's own, the oldest first.
    fn names(&self) -> Result<Vec<String>> {
        let is_own = |name: &&str| match self.schedule.clock {
            TagClock::Batch => name.starts_with(BATCH_PREFIX),
            _ => self.schedule.start_of(name).is_some(),
        };
        let files = listed(self.table)?;
        let mut names = Vec::from_iter(files.iter().filter_map(|file| tag::name_of(&file.path).filter(is_own)));
        names.sort_unstable();
        Ok(names.into_iter().map(str::to_owned).collect())
    }

    fn time_of(&self, snapshot: &Snapshot) -> Option<i64> {
        let by_watermark = self.schedule.clock == TagClock::Watermark;
        self.schedule.wall_time(if by_watermark { snapshot.watermark? } else { snapshot.time_millis })
    }

    /// As in Java's `TagAutoCreation`, the first snapshot after a period gets that period's tag.
    fn tag_periods(&mut self, newest: &Snapshot) -> Result<()> {
        let TagSchedule { period, delay, completes, .. } = self.schedule;
        let last = self.names()?.pop();
        let mut next = last.as_ref().and_then(|name| self.schedule.start_of(name)).map(|start| start + period);
        let is_due = |next: Option<i64>, time: &i64| next.is_none_or(|next| time - delay >= next + period);
        if !self.time_of(newest).is_some_and(|time| is_due(next, &time)) {
            return Ok(());
        }
        let tagged = last.map_or(Ok(0), |name| self.table.tag(&name).map(|(tag, _)| tag.snapshot.id))?;
        let first = self.table.earliest_snapshot_id()?.unwrap_or(newest.id).max(tagged + 1);
        for from in (first..=newest.id).step_by(SNAPSHOTS_AT_ONCE) {
            let ids = from..=newest.id.min(from + SNAPSHOTS_AT_ONCE as u64 - 1);
            for snapshot in self.table.snapshots(ids)?.into_iter().flatten() {
                let Some(time) = self.time_of(&snapshot).filter(|time| is_due(next, time)) else { continue };
                let start = next.filter(|_| completes).unwrap_or(time / period * period - period);
                self.schedule.name(start).map_or(Ok(()), |name| self.create(name, &snapshot))?;
                next = Some(start + period);
            }
        }
        self.trim()
    }

    fn tag_batch(&mut self, newest: &Snapshot) -> Result<()> {
        let day = self.time_of(newest).and_then(DateTime::from_timestamp_millis).unwrap_or_default().date_naive();
        let own_name = self.table.schema().options.text("tag.batch.customized-name").map(str::to_owned);
        let name = own_name.unwrap_or_else(|| format!("{BATCH_PREFIX}{day}"));
        match delete_tag(self.table, &name, Settings::default()) {
            Err(error) if error.kind != ErrorKind::NotFound => return Err(error),
            _ => self.create(name, newest)?,
        }
        self.trim()
    }

    fn create(&mut self, name: String, snapshot: &Snapshot) -> Result<()> {
        let retain = self.table.schema().options.duration("tag.default-time-retained")?;
        match tag_snapshot(self.table, &name, snapshot, retain) {
            // Another writer has made it.
            Err(error) if error.kind == ErrorKind::AlreadyExists => Ok(()),
            made => made.map(|_| self.report.created.push(name)),
        }
    }

    fn trim(&mut self) -> Result<()> {
        let Some(most) = self.schedule.most else { return Ok(()) };
        let mut names = self.names()?;
        names.truncate(names.len().saturating_sub(most));
        for name in names {
            match delete_tag(self.table, &name, Settings::default()) {
                // It is gone already, or must wait for its branch.
                Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::InvalidInput) => {}
                deleted => deleted.map(|_| self.report.deleted.push(name))?,
            }
        }
        Ok(())
    }
}
