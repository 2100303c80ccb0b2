//! Tries to publish the next snapshot until one try wins.

mod queue;
mod snapshot;

use std::cell::RefCell;
use std::rc::Rc;

pub use self::queue::{has_yielded, tells_of_queue};
use super::confirm::{Confirmation, confirm};
use super::engine_check::EngineCheck;
use super::global_index::GlobalIndexes;
use super::history::History;
use super::live_writers::LiveWriters;
use super::manifests::Delta;
use super::replaced::is_inherited;
use super::statistics::partition_statistics;
use super::{iceberg, retry_policy, row_ids, schema_change};
use crate::base::env::{Id, Retry};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::index::{self, IndexFile};
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::format::snapshot::Snapshot;
use crate::model::schema::{Layout, Schema};
use crate::table::transaction::keys::KeyCache;
use crate::table::transaction::note::{Ledger, Note};
use crate::table::transaction::{Transaction, copies};
use crate::table::{Head, Table, Winner, other_engine_millis, publish_settled};
use crate::write::Start;

/// How often an attempt is repeated because a file has vanished, as when another writer expires our head.
const VANISHED_TRIES: u32 = 3;

/// How old the last look at the table may be when a snapshot is published.
pub const FRESH_NANOS: u64 = 1_000_000_000;

/// What to do on top of a given head.
pub enum Step<T> {
    Publish(Box<Draft>),
    Finish(T),
}

#[derive(Clone, Default)]
pub struct Draft {
    /// A commit user and its identifier.
    pub series: Option<(String, i64)>,
    /// Idempotency keys.
    pub keys: Vec<String>,
    /// By name, to be stored or else forgotten.
    pub positions: Vec<(String, Option<String>)>,
    /// That of a branch whose rows it takes over, so that a repeat of one of those commits has no effect here either.
    pub inherited: Option<Ledger>,
    pub kind: Kind,
    /// The deletions come first.
    pub entries: Vec<Entry>,
    pub changelog: Vec<Entry>,
    /// All index files, if they change.
    pub index: Option<Vec<IndexFile>>,
    /// Hash index files that replace those of their buckets, in `index` or else in the head's index.
    pub hashes: Vec<IndexFile>,
    /// Whether it brings back an earlier state, with that state's row ids and indexes.
    pub restores: bool,
    /// Whether its manifests keep no entry of a file that was removed before.
    pub purges_manifests: bool,
    /// Whether it leaves out the table's statistics, which another engine has gathered.
    pub drops_statistics: bool,
    /// The schema file that must be stored before any later commit.
    pub next_schema: Option<String>,
    /// The publisher adds the ledger.
    pub note: Note,
}

impl Draft {
    pub fn changes_ledger(&self) -> bool {
        self.series.is_some() || !self.keys.is_empty() || !self.positions.is_empty()
    }
}

#[derive(Clone, Copy, Default)]
pub enum Kind {
    #[default]
    Append,
    Overwrite,
    Compact,
}

pub enum Outcome<T> {
    Published(Box<Snapshot>, Box<Draft>),
    Finished(T),
}

/// Gives nothing if there is nothing to publish on this head.
type Plan<'a> = &'a mut dyn FnMut(Attempt) -> Result<Option<Box<Draft>>>;

/// How a series of attempts ended.
enum End {
    Finished,
    Won(Box<Snapshot>, Box<Draft>),
    /// Another engine's rename replaced our snapshot of this id.
    Replaced(u64, Box<Draft>),
}

/// What a plan may use in an attempt.
pub struct Attempt<'a> {
    pub layout: &'a Layout,
    pub head: &'a Head,
    pub history: &'a History,
    /// Files to remove at the end, unless the snapshot needs them.
    pub written: &'a mut Vec<String>,
}

pub struct Publisher {
    table: Table,
    pub id: Id,
    pub retry: Retry,
    pub key_cache: Rc<RefCell<KeyCache>>,
    pub indexes: GlobalIndexes,
    /// A plan that can leave out a failing bucket takes this, and makes the check itself.
    pub engine_check: Option<EngineCheck>,
    /// Whether the caller ends the turn, if the commit succeeds after waiting for one.
    pub keeps_turn: bool,
    /// Whether it fails where it would wait for a turn.
    pub yields: bool,
    history: History,
    /// Whether to wait for a turn before the next attempt.
    must_queue: bool,
    /// When the table and its schemas were last looked at, if that look spares the attempt its own.
    schema_look: Option<u64>,
    first_head: Option<Head>,
    /// When that head was read.
    first_look: Option<u64>,
    failed_flushes: u64,
    written: Vec<String>,
    delta: Delta,
    changelog: Delta,
    delta_valid_for: Option<(Id, u64)>,
}

/// Whether it may be true only of the head on which it arose.
fn is_verdict(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Conflict | ErrorKind::InvalidInput | ErrorKind::Corrupt | ErrorKind::Unsupported)
}

impl Publisher {
    /// The plan will be told the statuses of these transactions.
    pub fn new(table: &Table, transactions: &[Transaction], timeout: Option<i64>) -> Result<Self> {
        Ok(Self {
            table: table.clone(),
            id: Id::random(&**table.platform()),
            retry: retry_policy(table, timeout)?,
            key_cache: Rc::default(),
            indexes: GlobalIndexes::default(),
            engine_check: Some(EngineCheck::default()),
            history: History::since(transactions.iter().map(|transaction| transaction.header.base)),
            keeps_turn: false,
            yields: false,
            must_queue: false,
            schema_look: None,
            first_head: None,
            first_look: None,
            failed_flushes: table.storage.failed_flushes(),
            written: Vec::new(),
            delta: Delta::default(),
            changelog: Delta::default(),
            delta_valid_for: None,
        })
    }

    /// Reuses the head that the writer read, and counts flush failures from its start. That saves two round trips.
    pub fn continue_from(&mut self, start: &Start) {
        self.first_head = start.head_if_fresh(&self.table);
        self.first_look = self.first_head.as_ref().map(|_| start.tick);
        self.schema_look = self.first_look.filter(|_| self.table.trusts_hint());
        self.must_queue = tells_of_queue(&start.head);
        self.failed_flushes = start.failed_flushes;
    }

    /// Says whether nobody else can commit the transactions.
    pub fn set_private(&mut self, is_private: bool) {
        self.history.is_private = is_private;
    }

    /// Makes the first attempt on a head that was the newest, and had the newest schema, at this tick.
    pub fn start_on(&mut self, head: &Head, tick: u64) {
        (self.first_head, self.schema_look) = (Some(head.clone()), Some(tick));
    }

    /// Afterwards `take_unused` has the files that can go.
    pub fn run<T>(&mut self, mut plan: impl FnMut(Attempt) -> Result<Step<T>>) -> Result<Outcome<T>> {
        let (mut finished, had_turn) = (None, self.table.has_turn());
        let published = self.publish(&mut |attempt| match plan(attempt)? {
            Step::Publish(draft) => Ok(Some(draft)),
            Step::Finish(result) => {
                finished = Some(result);
                Ok(None)
            }
        });
        if !had_turn && (!self.keeps_turn || published.is_err()) {
            self.table.end_turn();
        }
        match published? {
            Some((snapshot, draft)) => Ok(Outcome::Published(snapshot, draft)),
            None => finished.map(Outcome::Finished).ok_or_else(|| Error::internal("a plan ended with no result")),
        }
    }

    fn publish(&mut self, plan: Plan) -> Result<Option<(Box<Snapshot>, Box<Draft>)>> {
        let error = loop {
            match self.try_until_done(plan) {
                Ok(End::Finished) => return Ok(None),
                Ok(End::Won(snapshot, draft)) => return Ok(Some((snapshot, draft))),
                Ok(End::Replaced(id, draft)) => match self.recover(id, &draft) {
                    Ok(Some(snapshot)) => return Ok(Some((snapshot, draft))),
                    Ok(None) if self.retry.wait() => {}
                    Ok(None) => break self.out_of_tries(),
                    Err(Error { message, .. }) => {
                        let message = format!(
                            "another engine replaced snapshot {id}, and may have built on it first: {message}; \
                            nothing was deleted"
                        );
                        break Error::new(ErrorKind::UnknownOutcome, message);
                    }
                },
                Err(error) => break self.table.conflict_if_gone(error),
            }
        };
        let written = self.take_unused();
        if error.kind != ErrorKind::UnknownOutcome {
            self.table.storage.discard(&written);
        }
        Err(error)
    }

    /// After our snapshot of this id was replaced: gives a snapshot that records the draft, if its changes are in the
    /// table all the same. Otherwise they are not, and never will be.
    fn recover(&mut self, mut id: u64, draft: &Draft) -> Result<Option<Box<Snapshot>>> {
        // Whoever read our snapshot can build on it for as long as the next id is free.
        loop {
            match self.try_until_done(&mut |attempt| Ok((attempt.head.id() <= id).then(Box::default)))? {
                End::Replaced(fence, _) => id = fence,
                End::Won(..) => return Ok(None),
                End::Finished => break,
            }
        }
        if !is_inherited(&self.table, id + 1, draft, self.owner(draft))? {
            return Ok(None);
        }
        let record = Draft { entries: Vec::new(), index: None, hashes: Vec::new(), ..draft.clone() };
        loop {
            if let End::Won(snapshot, _) = self.try_until_done(&mut |_| Ok(Some(record.clone().into())))? {
                return Ok(Some(snapshot));
            }
        }
    }

    fn out_of_tries(&self) -> Error {
        let tries = self.retry.retries + 1;
        Error::conflict(format!("other writers came first in each of {tries} tries, and the commit's limit is reached"))
    }

    pub fn take_unused(&mut self) -> Vec<String> {
        std::mem::take(&mut self.written)
    }

    fn try_until_done(&mut self, plan: Plan) -> Result<End> {
        let mut vanished = 0;
        loop {
            let (head, is_unproven) = self.next_head()?;
            match self.attempt(&head, plan) {
                // Only publishing shows that such a head is the newest, so no other verdict rests on it.
                Ok(Some(End::Finished)) if is_unproven && self.table.head()?.0 != head.0 => {}
                Err(error) if is_unproven && is_verdict(&error) && self.table.head()?.0 != head.0 => {}
                Ok(Some(end)) => return Ok(end),
                Ok(None) if self.prepare_next_try() => vanished = 0,
                Ok(None) => return Err(self.out_of_tries()),
                Err(error) => {
                    let of_a_file =
                        error.place.path.is_some() && matches!(error.kind, ErrorKind::Corrupt | ErrorKind::Conflict);
                    vanished += 1;
                    if !of_a_file || vanished > VANISHED_TRIES || self.table.head()?.id() == head.id() {
                        return Err(error);
                    }
                }
            }
        }
    }

    /// Gives nothing if another writer took the snapshot's id, or changed the schema.
    fn attempt(&mut self, head: &Head, plan: Plan) -> Result<Option<End>> {
        schema_change::complete_pending(&self.table, head, &mut self.retry)?;
        let layout = self.table.writable_layout()?;
        iceberg::location(&self.table, &layout)?;
        self.history.catch_up(&self.table, head)?;
        let mut draft =
            match plan(Attempt { layout: &layout, head, history: &self.history, written: &mut self.written })? {
                Some(draft) => draft,
                // With no race to lose, nothing else would show that a stalled committer left this head
                // under an expired id.
                None if self.table.earliest_seen() > 1 && self.table.is_below_floor(head.id())? => {
                    return Ok(None);
                }
                None => return Ok(Some(End::Finished)),
            };
        if let Some(all) = &mut draft.index {
            index::renew_hashes(all, &std::mem::take(&mut draft.hashes));
        }
        LiveWriters::new(&self.table, &layout, &self.history.ledger().jobs).check(head, &draft)?;
        if let Some(engine_check) = self.engine_check.as_mut().filter(|_| !draft.restores) {
            let attempt = Attempt { layout: &layout, head, history: &self.history, written: &mut self.written };
            engine_check.check(&self.table, &attempt, &draft, &self.indexes.workspace)?;
        }
        let next_row_id = layout.tracks_rows().then(|| row_ids::assign(head, &mut draft.entries)).transpose()?;
        if layout.evolves() {
            let owner = self.owner(&draft);
            let mut attempt = Attempt { layout: &layout, head, history: &self.history, written: &mut self.written };
            self.indexes.keep_true(&self.table, &mut attempt, &mut draft, owner)?;
        }
        let (mut snapshot, mut needed) = self.write_snapshot_files(&layout, head, &draft)?;
        snapshot.next_row_id = next_row_id.or(snapshot.next_row_id);
        if !self.flush_if_current(&layout, head, &draft)? {
            return Ok(None);
        }
        self.table.platform().check_cancelled()?;

        let parent_uuid = head.0.as_ref().and_then(|parent| parent.uuid.clone());
        let mut context = vec![("partition-statistics".to_owned(), partition_statistics(&layout, &draft.entries)?)];
        context.extend(super::metastore::context(&self.table, &layout, head, &draft)?);
        context.extend(parent_uuid.map(|uuid| ("parent-uuid".to_owned(), uuid)));
        let path = Snapshot::path(snapshot.id);
        let json = snapshot.to_json()?;
        // A catalog writes the file in its own spelling. The delta list's random name shows whose it is.
        let is_ours = |found: Snapshot| found.delta_manifest_list == snapshot.delta_manifest_list;
        let winner = match publish_settled(&self.table.storage, &path, &json, &context, &mut self.retry)? {
            Winner::Rival(found) if Snapshot::parse(&path, &found).is_ok_and(is_ours) => Winner::We,
            winner => winner,
        };
        if let Winner::Rival(found) = &winner {
            self.must_queue = Snapshot::parse(&path, found).is_ok_and(|it| other_engine_millis(&it).is_none());
        }
        if let Some(window) = self.table.rename_window(&snapshot) {
            // The waits for renames already space the tries, and must not count as their cost.
            let longest = self.retry.shortest_millis.max(i64::from(window) / 4);
            self.retry.longest_millis = self.retry.longest_millis.min(longest);
        }
        let confirmation = confirm(&self.table, head, (&snapshot, &json), &winner, &mut self.retry)?;
        match confirmation {
            Confirmation::Lost => return Ok(None),
            Confirmation::Won => {
                self.table.made_snapshot(&snapshot, head);
                self.table.hint_at(&snapshot);
            }
            Confirmation::WonAndExpired => {}
            // Others may have seen the snapshot, so its files are left for `clean` to judge. Only its ledger is untrue.
            Confirmation::Replaced => drop(needed.remove(paths::file_name(&copies::path(&snapshot)))),
        }
        needed.extend(draft.entries.iter().chain(&draft.changelog).flat_map(|entry| entry.file.names()).cloned());
        needed.extend(draft.index.iter().flatten().chain(&draft.hashes).map(|file| file.name.clone()));
        self.written.retain(|path| !needed.contains(paths::file_name(path)));
        Ok(Some(match confirmation {
            Confirmation::Replaced => End::Replaced(snapshot.id, draft),
            _ => End::Won(snapshot.into(), draft),
        }))
    }

    /// Waits until the files are durable, and says whether the schema is still the newest. Fails if the table is gone.
    fn flush_if_current(&mut self, layout: &Layout, head: &Head, draft: &Draft) -> Result<bool> {
        // The writer's own look may still show that the table stands.
        let (table, earlier, checked) = (&self.table, self.first_look.take(), self.schema_look.take());
        let asked = checked.or(earlier).unwrap_or_else(|| table.platform().ticks());
        let is_unchanged = checked.is_some()
            || earlier.is_some() && table.storage.read_one(&Schema::path(layout.schema.id + 1))?.is_none();
        // This check overlaps with the uploads, so it adds no wait.
        if head.0.is_some() && !is_unchanged && !table.is_at_schema(layout.schema.id)? {
            return Ok(false);
        }
        table.storage.flush_since(self.failed_flushes)?;
        if head.0.is_some() && table.platform().nanos_since(asked) < FRESH_NANOS {
            return Ok(true);
        }
        if head.0.is_none() && draft.next_schema.is_none() {
            schema_change::preempt(table, &mut self.retry)?;
        }
        table.is_at_schema(layout.schema.id)
    }

    /// Whose name the commit's own files bear.
    fn owner(&self, draft: &Draft) -> Id {
        draft.note.transactions.first().copied().unwrap_or(self.id)
    }
}
