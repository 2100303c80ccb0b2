//! Removes rows from every file of a table. `docs/guides/erase.md` has the rules, and `docs/internals/cleaning.md` the
//! protocol.
//!
//! Each round surveys all that is stored, and takes the next step against what it finds. Only a survey that finds
//! nothing ends the call with success.

mod bounds;
mod consumers;
mod copy;
mod doubts;
mod graph;
mod hashes;
mod iceberg;
mod obstacles;
mod orphans;
mod probe;
mod rewrite;
mod search;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::rc::Rc;

use lakelet_contract::{CleanSettings, EraseReport, EraseSettings, Millis, Settings};
use serde::{Deserialize, Serialize};

use self::doubts::Sweep;
use self::search::Search;
use self::survey::Survey;
use super::clean::clean_with;
use super::expire::{expire_before, finish_expiry};
use crate::base::env::{Id, Pool, Storage};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::paths::file_name;
use crate::model::schema::Layout;
use crate::rows::expression::Statement;
use crate::table::Table;
use crate::table::transaction::records;
use crate::write::Workspace;

const RECORDS: &str = "_lakelet/erasures";
const DEFAULT_WAIT: i64 = 30_000;
const POLL_MILLIS: u32 = 100;

/// An undisturbed call takes three or four.
const ROUNDS: usize = 12;

/// How often a survey starts again because others removed what it was reading.
const TRIES: usize = 8;

/// Lets a later call finish this one. The id in its path is that of a transaction whose files may be removed at once.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Record {
    /// The names of committed files that must go. Half of a history may no longer show that they hold the rows.
    files: BTreeSet<String>,
}

struct Erasure<'a> {
    table: &'a Table,
    layout: &'a Layout,
    search: Search,
    workspace: Workspace,
    timeout: Option<i64>,
    older_than: i64,
    wait: i64,
    matching_only: bool,
    sweep: Sweep,
    /// The paths of files that go although nothing shows that they have any of the rows.
    doubted: BTreeSet<String>,
    /// The same of uncommitted files, unless they are committed meanwhile.
    doubted_orphans: BTreeSet<String>,
    /// The ids of this call's records, and of those that it found.
    owners: BTreeSet<Id>,
    /// The files of those records.
    condemned: BTreeSet<String>,
    /// The tickets with requests in them that the first survey found. Later ones hold rows that came after the erasure.
    tickets: Option<BTreeSet<String>>,
    /// The partitions that had any of the rows.
    partitions: BTreeSet<Vec<u8>>,
    report: EraseReport,
}

pub fn erase(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<EraseReport> {
    let EraseSettings { filter, dry_run, matching_only, older_than, wait, memory, timeout, beside_live_writer } =
        settings.parse()?;
    let text = filter.r#where.ok_or_else(|| Error::invalid("`where` must choose the rows").for_setting("where"))?;
    if table.storage.branch().is_some() {
        return Err(Error::invalid("rows are erased from a table with all its branches, so open it without one"));
    }
    let table = &table.beside_live_writer(beside_live_writer);
    table.head()?;
    let (layout, workspace) = (&table.writable_layout()?, Workspace::new(memory, scratch, pool)?);
    let statement = Statement::new(filter.parameters, table.platform().now());
    let search = Search::new(table, layout, (statement, text), workspace.own_memory() / 2)?;
    table.check_no_snapshot_is_lost()?;
    let millis = |given: Option<Millis>| given.map(|Millis(millis)| millis);
    let mut erasure = Erasure {
        table,
        layout,
        search,
        workspace,
        timeout: millis(timeout),
        older_than: millis(older_than).unwrap_or(Millis::DAY),
        wait: if dry_run { 0 } else { millis(wait).unwrap_or(DEFAULT_WAIT) },
        matching_only,
        sweep: Sweep::default(),
        doubted: BTreeSet::new(),
        doubted_orphans: BTreeSet::new(),
        owners: BTreeSet::new(),
        condemned: BTreeSet::new(),
        tickets: None,
        partitions: BTreeSet::new(),
        report: EraseReport { dry_run, ..EraseReport::default() },
    };
    erasure.run().map_err(|error| erasure.unfinished(error))?;
    Ok(erasure.report)
}

impl Erasure<'_> {
    fn run(&mut self) -> Result<()> {
        for round in 0..ROUNDS {
            let mut survey = self.steady_survey(round == 0)?;
            let obstacles = self.obstacles(&mut survey)?;
            if self.report.dry_run {
                self.report.obstacles = obstacles;
                return Ok(());
            }
            if !obstacles.is_empty() {
                return Err(obstacles::refusal(&obstacles));
            }
            if survey.needs_commit {
                let Some(has_removed) = self.commit()? else { continue };
                let has_compacted = self.compact()?;
                self.end_sweep();
                // A snapshot names the files that it removes, with their statistics. Only the next is rid of them.
                if has_removed || has_compacted {
                    self.commit()?;
                }
                crate::commit::iceberg::sync(self.table)?;
            } else if survey.is_clear() {
                return self.finish();
            } else {
                self.remove(&survey)?;
                self.end_sweep();
            }
        }
        Err(Error::conflict("other writers keep storing rows that match; stop them"))
    }

    fn steady_survey(&mut self, is_first: bool) -> Result<Survey> {
        let mut tries = 1;
        loop {
            match self.survey().and_then(|survey| if is_first { self.count(survey) } else { Ok(survey) }) {
                Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) && tries < TRIES => {
                    tries += 1
                }
                result => return result,
            }
        }
    }

    fn count(&mut self, mut survey: Survey) -> Result<Survey> {
        let sizes: Vec<_> = survey.doomed_paths().filter_map(|path| Some(survey.objects.get(path)?.size)).collect();
        (self.report.files, self.report.bytes) = (sizes.len() as u64, sizes.iter().sum());
        self.report.snapshots = survey.floor().map_or(0, |floor| floor.saturating_sub(survey.earliest));
        self.preview(&mut survey).map(|()| survey)
    }

    /// Deletes what the newest snapshot does not need.
    fn remove(&mut self, survey: &Survey) -> Result<()> {
        let storage = &self.table.storage;
        // These go first, since only the history tells which keys are meant.
        if !survey.suspects.is_empty() {
            clean_with(self.table, self.cleaning(false), &self.stale(survey))?;
        }
        survey.iceberg.iter().try_for_each(|paths| storage.delete(paths))?;
        storage.delete(&survey.leftovers)?;
        let Some(floor) = survey.floor() else { return Ok(()) };
        self.condemned.extend(survey.traces.iter().map(|path| file_name(path).to_owned()));
        self.condemned.extend(self.partition_marks()?);
        self.begin(&Record { files: self.condemned.clone() })?;
        self.move_consumers(floor)?;
        expire_before(self.table, floor)?;
        finish_expiry(self.table)?;
        // Readers of kept changelogs expect no gap, and list the folder if it has no hints.
        if !survey.changelogs.is_empty() {
            storage.delete(&["changelog/EARLIEST", "changelog/LATEST"].map(str::to_owned))?;
        }
        survey.changelogs.range(..floor).try_for_each(|id| storage.delete(&[format!("changelog/changelog-{id}")]))
    }

    fn finish(&self) -> Result<()> {
        // The surveys pass over the files that an unfinished expiry is to delete.
        self.table.all_branches()?.iter().try_for_each(finish_expiry)?;
        self.table.storage.delete(&self.owners.iter().map(|id| format!("{RECORDS}/{id}")).collect::<Vec<_>>())
    }

    /// Stores a record, and gives its id.
    fn begin(&mut self, record: &Record) -> Result<Id> {
        let id = Id::random(&**self.table.platform());
        self.owners.insert(id);
        records::write(&self.table.storage, &format!("{RECORDS}/{id}"), record).map(|()| id)
    }

    fn adopt_records(&mut self, paths: &[String]) -> Result<()> {
        for (path, Record { files }) in records::read(&self.table.storage, paths)? {
            self.owners.extend(Id::within(path));
            self.condemned.extend(files);
        }
        Ok(())
    }

    /// Files that hold none of the rows are left to `clean`'s usual age, whatever `older-than` says.
    fn cleaning(&self, dry_run: bool) -> CleanSettings {
        let older_than = Some(Millis(self.older_than.max(Millis::DAY)));
        CleanSettings { older_than, dry_run, timeout: self.timeout.map(Millis) }
    }

    /// Asks until the answer is yes, or `wait` has passed.
    fn wait_until(&self, is_done: &mut dyn FnMut() -> Result<bool>) -> Result<()> {
        let (platform, mut pause) = (self.table.platform(), POLL_MILLIS);
        let started = platform.ticks();
        while !is_done()? && platform.nanos_since(started) / 1_000_000 < self.wait.unsigned_abs() {
            platform.check_cancelled()?;
            platform.pause(pause);
            pause = (2 * pause).min(10 * POLL_MILLIS);
        }
        Ok(())
    }

    fn unfinished(&self, mut error: Error) -> Error {
        if let Some(snapshot) = self.report.snapshot {
            let cause = if error.kind == ErrorKind::Cancelled { "cancelled" } else { &error.message };
            error.message = format!(
                "the rows left the table by snapshot {snapshot}, but are not yet erased, so erase again: {cause}"
            );
        }
        error
    }
}
