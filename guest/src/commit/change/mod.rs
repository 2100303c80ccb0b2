//! One commit of rows: decides on each head whether it is a duplicate, is refused, or goes ahead.

mod exactly_once;

use std::collections::BTreeSet;

use lakelet_contract::{CommitReport, Mismatch};

use super::history::find_earlier;
use super::input_log::CompletedLogs;
use super::placement::Placement;
use super::publisher::{Attempt, Draft, Kind, Outcome, Publisher, Step};
use super::rebase::Rebase;
use super::request::{Replaces, Request};
use super::retraction::{Retracted, Retractor};
use super::{Session, overwrite, rehearse, schema_change, validate};
use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::manifest::{BucketId, Entry};
use crate::format::paths;
use crate::model::schema::{Layout, STAGED, Schema};
use crate::table::transaction::note::{CommitInfo, Note, Tally};
use crate::table::transaction::records;
use crate::table::transaction::{Profile, Transaction, copies};
use crate::table::{Head, Scope, Table};
use crate::write::{Basis, Finished, Start, Workspace};

pub struct Change<'a> {
    session: &'a Session,
    table: &'a Table,
    request: Request,
    transactions: Vec<Transaction>,
    /// Whether the transactions came in messages, which others may hold too.
    prepared: bool,
    /// Present if the transaction comes straight from a writer.
    start: Option<Start>,
    placement: Option<Placement>,
    workspace: Workspace,
    /// Whether the caller ends the turn, if the commit succeeds after waiting for one.
    pub keeps_turn: bool,
}

pub struct Committed {
    pub report: CommitReport,
    /// The snapshot that this very call published.
    pub snapshot: Option<u64>,
    pub added: Added,
}

/// The files that a commit added, as far as a compaction after it needs to know.
pub enum Added {
    Nothing,
    /// The commit is a duplicate, so any files were added by an earlier call.
    Earlier,
    /// The new head, and the buckets that got files.
    To(Box<Head>, BTreeSet<BucketId>),
}

impl Committed {
    pub fn is_duplicate(&self) -> bool {
        matches!(self.added, Added::Earlier)
    }
}

/// Why a commit makes no snapshot.
enum Skipped {
    Empty,
    /// It was committed before. The details are lost if its snapshot has expired.
    Duplicate(Option<CommitInfo>),
}

/// What carries over from one attempt to the next.
struct Progress<'a> {
    retractor: Option<&'a mut dyn Retractor>,
    committer: Id,
    placement: Placement,
    rebase: Rebase,
    logs: CompletedLogs,
    files_checked: bool,
    marked: BTreeSet<Id>,
    /// Whether it repeats a commit of another count of rows.
    is_mismatch: bool,
}

impl<'a> Change<'a> {
    pub fn of_writer(session: &'a Session, mut request: Request, finished: Finished, workspace: Workspace) -> Self {
        let Finished { transaction, start, hashes, basis, .. } = finished;
        match basis {
            Basis::Empty => (request.replaces, request.truncates) = (Replaces::Fixed(Scope::Table), true),
            // Positions already keep out whoever else would change these keys.
            Basis::Snapshot(read) if request.moves.is_empty() => drop(request.read_snapshot.get_or_insert(read)),
            Basis::Snapshot(_) | Basis::Any => {}
        }
        let placement = Some(Placement::after_writer(workspace.clone(), &transaction, hashes));
        let change = Self::of_messages(session, request, vec![transaction], workspace);
        Self { prepared: false, start: Some(start), placement, ..change }
    }

    pub fn of_messages(
        session: &'a Session,
        request: Request,
        transactions: Vec<Transaction>,
        workspace: Workspace,
    ) -> Self {
        let table = &session.table;
        Self {
            session,
            table,
            request,
            transactions,
            prepared: true,
            start: None,
            placement: None,
            workspace,
            keeps_turn: false,
        }
    }

    /// A transaction that retracts rows, if it has one. Its commit then needs a retractor.
    pub fn retracting(&self) -> Option<Id> {
        self.transactions.iter().find(|transaction| transaction.retracts).map(|transaction| transaction.header.id)
    }

    pub fn commit(self) -> Result<Committed> {
        self.commit_with(None)
    }

    pub fn commit_with(mut self, retractor: Option<&mut dyn Retractor>) -> Result<Committed> {
        let table = self.table;
        let (started, storage_before) = (table.platform().ticks(), table.storage.nanos());
        let layout = table.writable_layout()?;
        self.check_scope(&layout, &self.placed_partitions())?;
        table.store()?;

        let mut publisher = Publisher::new(table, &self.transactions, self.session.timeout)?;
        publisher.key_cache = self.session.key_cache.clone();
        publisher.indexes.workspace = self.workspace.clone();
        // Only a lost race shows that the writer's head is stale, and a commit without files may publish nothing.
        if let Some(start) = self.start.as_ref().filter(|_| self.entries().next().is_some()) {
            publisher.continue_from(start);
        }
        publisher.set_private(!self.prepared);
        (publisher.keeps_turn, publisher.yields) = (self.keeps_turn, self.session.yields);
        let leased = self.start.as_ref().is_none_or(|start| start.leased);
        let mut progress = Progress { retractor, ..self.progress(publisher.id) };
        let outcome = publisher.run(|attempt| self.plan(attempt, &mut progress))?;

        let (landed, duplicate, mut unused) = (outcome.landed(), outcome.is_duplicate(), publisher.take_unused());
        let leases = |transactions: &[Id]| {
            transactions.iter().filter(|_| leased).map(|&id| records::lease_path(id)).collect::<Vec<_>>()
        };
        let (mut published, mut added) = (None, Added::Nothing);
        match outcome {
            Outcome::Published(snapshot, draft) => {
                let buckets: BTreeSet<_> =
                    draft.entries.iter().filter(|entry| !entry.deletes).map(Entry::bucket_id).collect();
                published = Some(snapshot.id);
                if draft.changes_ledger() {
                    let _ = copies::confirm(table, &snapshot);
                }
                if !buckets.is_empty() {
                    added = Added::To(Head(Some(*snapshot)).into(), buckets);
                }
                // The markers of `mark_rebased` must stay for as long as the lease does.
                if table.storage.delete(&leases(&draft.note.transactions)).is_err() {
                    unused.retain(|path| records::kind_of(path).is_none());
                }
                unused.extend(self.left_out(&layout, &draft));
            }
            Outcome::Finished(Skipped::Empty) => {
                unused.extend(leases(&self.transactions.iter().map(|t| t.header.id).collect::<Vec<_>>()))
            }
            Outcome::Finished(Skipped::Duplicate(_)) => added = Added::Earlier,
        }
        table.discard_after_turn(unused);

        let mut profile = Profile { storage: table.storage.nanos() - storage_before, ..Profile::default() };
        self.transactions.iter().for_each(|transaction| profile.add(transaction.header.profile));
        let result = landed.map(|landed| landed.result).unwrap_or_default();
        let commit_nanos = table.platform().nanos_since(started);
        let report = CommitReport {
            snapshot: landed.map(|landed| landed.snapshot),
            rows: result.rows,
            files: result.files,
            bytes: result.bytes,
            files_removed: result.files_removed,
            visible: true,
            duplicate,
            mismatch: progress.is_mismatch.then(|| Mismatch {
                rows_committed: result.rows,
                rows_offered: self.rows(),
                other_statement: None,
            }),
            profile: profile.report(publisher.retry.retries, progress.rebase.files_rewritten, commit_nanos),
            ..CommitReport::default()
        };
        Ok(Committed { report, snapshot: published, added })
    }

    /// Fails as the commit would for its transactions' statuses and files, and commits nothing.
    pub fn check(mut self) -> Result<()> {
        let mut publisher = Publisher::new(self.table, &self.transactions, self.session.timeout)?;
        let mut progress = self.progress(publisher.id);
        publisher
            .run(|attempt| self.open_transactions(&attempt, &mut progress).map(|_| Step::Finish(Skipped::Empty)))
            .map(drop)
    }

    fn progress<'r>(&mut self, committer: Id) -> Progress<'r> {
        Progress {
            retractor: None,
            committer,
            placement: self.placement.take().unwrap_or_else(|| Placement::new(self.workspace.clone())),
            rebase: Rebase::default(),
            logs: CompletedLogs::default(),
            files_checked: false,
            marked: BTreeSet::new(),
            is_mismatch: false,
        }
    }

    /// Stores the schema of a writer's files, which is new after a deferred `merge_schema`, unless no row can land.
    pub fn store_schema(&self, written: &Schema) -> Result<()> {
        let layout = Layout::new(written.clone())?;
        self.check_scope(&layout, &self.placed_partitions())?;
        if let Some((user, identifier)) = self.request.series.as_ref().filter(|_| written.id > self.table.schema().id)
            && self.session.last_identifier(user)? >= Some(*identifier)
        {
            return Ok(());
        }
        self.request.check_early(self.table, written, &self.transactions)?;
        if let Some(start) = self.start.as_ref().filter(|_| written.id > self.table.schema().id) {
            let (table, open) = (&self.table.knowing(written), Vec::from_iter(&self.transactions));
            let entries: Vec<_> = self.entries().cloned().collect();
            let replaced = self.replaced((table, &layout), &open, &mut Placement::new(self.workspace.clone()));
            let rehearsed = replaced.and_then(|replaced| {
                table.at_head(Some(start.head.clone()), |head| {
                    rehearse(table, (&layout, head), (&entries, replaced.as_ref()), &self.workspace)
                })
            });
            if rehearsed.as_ref().is_err_and(|error| error.kind == ErrorKind::Corrupt) {
                // If `clean` has taken the writer's own files, the table is not to blame.
                validate::check_files(table, &layout, &open)?;
            }
            rehearsed?;
        }
        schema_change::store_schema(self.table, written)
    }

    fn rows(&self) -> u64 {
        self.transactions.iter().map(|transaction| transaction.header.rows).fold(0, u64::saturating_add)
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.transactions.iter().flat_map(|transaction| &transaction.entries)
    }

    fn placed_partitions(&self) -> BTreeSet<Vec<u8>> {
        self.entries().filter(|entry| entry.bucket != STAGED).map(|entry| entry.partition.clone()).collect()
    }

    fn check_scope(&self, layout: &Layout, partitions: &BTreeSet<Vec<u8>>) -> Result<()> {
        let Replaces::Fixed(scope) = &self.request.replaces else { return Ok(()) };
        for partition in partitions {
            if !scope.holds(layout, partition, 0)? {
                let pair = |(name, text): (_, Option<String>)| {
                    format!("{name}={}", text.as_ref().unwrap_or(&layout.null_partition_name))
                };
                let partition =
                    paths::partition_texts(layout, partition)?.into_iter().map(pair).collect::<Vec<_>>().join(", ");
                return Err(Error::invalid(format!(
                    "some rows are in {partition}, outside the partitions to overwrite"
                )));
            }
        }
        Ok(())
    }

    /// The transactions' files that the snapshot does not use: originals of rebased copies, and an overwrite's
    /// changelog.
    fn left_out(&self, layout: &Layout, draft: &Draft) -> Vec<String> {
        let committed: BTreeSet<_> = draft.note.transactions.iter().collect();
        let in_use: BTreeSet<_> = draft
            .entries
            .iter()
            .chain(&draft.changelog)
            .flat_map(|entry| entry.file.names())
            .map(String::as_str)
            .collect();
        let ours = self.transactions.iter().filter(|transaction| committed.contains(&transaction.header.id));
        let written = ours.flat_map(|transaction| transaction.paths(layout).unwrap_or_default());
        written.filter(|path| !in_use.contains(paths::file_name(path))).collect()
    }

    fn plan(&self, mut attempt: Attempt, progress: &mut Progress) -> Result<Step<Skipped>> {
        progress.is_mismatch = false;
        self.table.read_enclosed(attempt.head.0.as_slice())?;
        let last_commit = self.request.series.as_ref().map(|(user, _)| attempt.history.last_commit(self.table, user));
        let last_commit = last_commit.transpose()?;
        if let (Some(expected), Some(last)) = (self.request.follows, last_commit)
            && last.map(|landed| landed.identifier) != expected
        {
            return Ok(Step::Finish(Skipped::Duplicate(None)));
        }
        let mut highest_identifier = None;
        if let Some((user, identifier)) = &self.request.series
            && let Some(last) = last_commit.flatten().filter(|last| last.identifier >= *identifier)
        {
            match find_earlier(self.table, user, *identifier, last)? {
                Some(first) => {
                    attempt.history.ledger().check_certain(first.snapshot)?;
                    progress.is_mismatch = self.differs_from(&attempt, &first);
                    return Ok(Step::Finish(Skipped::Duplicate(Some(first))));
                }
                None => highest_identifier = Some(last.identifier),
            }
        }
        if let Some(repeat) = self.duplicate_by_keys(&attempt, progress)? {
            return Ok(Step::Finish(repeat));
        }
        let (open, repeat) = self.open_transactions(&attempt, progress)?;
        let overwrites = !matches!(self.request.replaces, Replaces::Nothing);
        let ours: Vec<_> = open.iter().flat_map(|transaction| &transaction.entries).collect();
        let retracts = self.retracting().is_some();
        match repeat.filter(|_| self.request.follows.is_none()) {
            Some(repeat) if open.is_empty() || ours.is_empty() && !overwrites => return Ok(Step::Finish(repeat)),
            Some(_) if overwrites || retracts => {
                return Err(Error::conflict(
                    "an overwrite or a retraction cannot mix committed messages with new ones",
                ));
            }
            _ => {}
        }
        self.check_positions(&attempt)?;
        let replaced = self.replaced((self.table, attempt.layout), &open, &mut progress.placement)?;
        self.request.check(self.table, (attempt.layout, attempt.head), &open, replaced.as_ref())?;
        let read_snapshot = self.request.read_snapshot.filter(|_| !retracts);
        super::isolation::check_unchanged(self.table, &attempt, read_snapshot, &ours)?;
        let removals = replaced.as_ref().map(|scope| overwrite::removals(self.table, &attempt, scope)).transpose()?;
        let (mut entries, index) = removals.unwrap_or_default();
        // Unless it is recorded, a repeat of this overwrite could remove rows that came later.
        let must_be_recorded = matches!(self.request.replaces, Replaces::Fixed(_))
            && (self.request.series.is_some() || !self.request.keys.is_empty() || self.prepared && !open.is_empty());
        let is_conditional = self.request.follows.is_some() || !self.request.moves.is_empty();
        if entries.is_empty() && ours.is_empty() && !must_be_recorded && !is_conditional {
            return Ok(Step::Finish(Skipped::Empty));
        }
        if let (Some((user, identifier)), Some(highest)) = (&self.request.series, highest_identifier) {
            let message = format!(
                "identifier {identifier} is below {highest}, the last of the user `{user}`, and no snapshot shows it"
            );
            return Err(Error::conflict(message));
        }

        let (retracting, adding): (Vec<_>, Vec<_>) = open.iter().partition(|transaction| transaction.retracts);
        let mut placed =
            progress.placement.place(self.table, &mut attempt, &adding, (replaced.as_ref(), index.as_deref()))?;
        let retracted = self.retract(&mut attempt, progress, (&retracting, placed.entries), replaced.as_ref())?;
        placed.entries = retracted.added;
        let changes_rows = !retracted.removed.is_empty() || retracted.index.is_some();
        entries.extend(retracted.removed);
        super::folders::check_spellings(self.table, &attempt, &placed.entries)?;
        let in_place: Vec<_> = placed.entries.iter().collect();
        let mut added = progress.rebase.place(self.table, &mut attempt, &in_place, replaced.as_ref())?;
        if let Some(scope) = &replaced {
            placed.changelog.clear();
            added = overwrite::upgrade_to_top_level(
                self.table,
                &mut attempt,
                &mut progress.rebase.precompaction,
                added,
                scope,
            )?;
        }
        let changelog =
            progress.logs.complete(self.table, &mut attempt, &self.workspace, (&placed.entries, placed.changelog))?;
        self.mark_rebased(&mut attempt, progress, &ours, &added)?;
        let (rows, added) = (open.iter().map(|it| it.header.rows).sum(), [retracted.copies, added].concat());
        let result = Tally { rows, ..Tally::of(&added, entries.len()) };
        entries.extend(added);
        let note = Note {
            transactions: open.iter().map(|transaction| transaction.header.id).collect(),
            changes_rows: changes_rows || overwrites && self.request.statement.is_some(),
            statement: self.request.statement,
            result,
            ..Note::default()
        };
        Ok(Step::Publish(Box::new(Draft {
            series: self.request.series.clone(),
            keys: self.request.keys.clone(),
            positions: self.next_positions(&attempt),
            kind: if overwrites || changes_rows { Kind::Overwrite } else { Kind::Append },
            entries,
            changelog,
            index: retracted.index.or(index),
            hashes: placed.hashes,
            note,
            ..Draft::default()
        })))
    }

    fn retract(
        &self,
        attempt: &mut Attempt,
        progress: &mut Progress,
        (retracting, added): (&[&Transaction], Vec<Entry>),
        replaced: Option<&Scope>,
    ) -> Result<Retracted> {
        if retracting.is_empty() {
            return Ok(Retracted { added, ..Retracted::default() });
        }
        let (Some(retractor), None | Some(Scope::Table)) = (&mut progress.retractor, replaced) else {
            return Err(Error::invalid("rows are retracted only by a plain commit, or by an overwrite of all rows"));
        };
        let retracted = retractor.retract(attempt, retracting, added, replaced.is_some())?;
        if retracted.missing > 0 && self.request.read_snapshot.is_some() {
            let message = format!("{} of the rows to change are no longer as they were read", retracted.missing);
            return Err(Error::conflict(message).for_setting("retract"));
        }
        Ok(retracted)
    }

    fn replaced(
        &self,
        (table, layout): (&Table, &Layout),
        open: &[&Transaction],
        placement: &mut Placement,
    ) -> Result<Option<Scope>> {
        Ok(match &self.request.replaces {
            Replaces::Nothing => None,
            Replaces::Fixed(Scope::Table) => Some(Scope::Table),
            Replaces::Fixed(scope) => {
                self.check_scope(layout, placement.partitions(table, layout, open)?)?;
                Some(scope.clone())
            }
            Replaces::Touched => {
                Some(Scope::partitions(layout, placement.partitions(table, layout, open)?.iter().collect())?)
            }
        })
    }
}

impl Outcome<Skipped> {
    fn landed(&self) -> Option<CommitInfo> {
        match self {
            Self::Published(snapshot, draft) => Some(CommitInfo::new(snapshot, draft.note.result)),
            Self::Finished(Skipped::Duplicate(landed)) => *landed,
            Self::Finished(Skipped::Empty) => None,
        }
    }

    fn is_duplicate(&self) -> bool {
        matches!(self, Self::Finished(Skipped::Duplicate(_)))
    }
}
