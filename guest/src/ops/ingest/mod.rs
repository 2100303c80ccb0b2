//! Loads the marked files of a stage folder, each exactly once. `docs/guides/ingest.md` has the protocol.

mod contents;
mod folder;
mod records;
mod removal;
mod round;

use std::rc::Rc;

use lakelet_contract::{
    BadFile, CommitReport, CommitterSettings, IngestReport, IngesterSettings, Millis, PublishSettings, RowSettings,
    Settings, Size, WriterSettings,
};

use self::folder::{Bounds, Listing};
use self::records::{BINDING, Binding, Plan, Staged};
use self::removal::Finisher;
use self::round::{Progress, Round};
use crate::base::env::{Pool, Retry, Storage};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::live_writers::is_refusal;
use crate::commit::retry_policy;
use crate::ops::Committer;
use crate::table::{Table, transaction};
use crate::write::{RowFormat, TableWriter};

/// How often a round is begun again after a conflict that no rival ingester explains.
const MOST_CONFLICTS: u32 = 2;

/// A staged file, by its path in the stage folder.
pub struct File {
    pub name: String,
    pub size: u64,
}

/// What the host does next.
pub enum Step {
    /// Gives this file's rows to `write`, and then calls `end_file`.
    Decode(File),
    Done(Box<IngestReport>),
}

struct Setup {
    table: Table,
    stage: Storage,
    /// The stage's own path, whose `key=value` folders count for every file.
    folder: String,
    bounds: Bounds,
    timeout: Option<i64>,
    rows: RowSettings,
    publish: PublishSettings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
}

impl Setup {
    /// One for each round, since the table's columns may have changed.
    fn writer(&self, is_beside_messages: bool) -> Result<TableWriter> {
        // Its transactions are then judged as messages are, by their leases.
        let ttl = is_beside_messages.then_some(Millis(Millis::HOUR));
        let settings = WriterSettings { rows: self.rows.clone(), ttl, ..Default::default() };
        TableWriter::new(&self.table, settings, self.scratch.clone(), self.pool.clone())
    }

    fn committer(&self, binding: &Binding) -> Result<Committer> {
        Committer::new(
            &self.table,
            CommitterSettings { user: Some(binding.user()), publish: self.publish.clone() }.into(),
        )
    }
}

pub struct Ingester {
    setup: Rc<Setup>,
    round: Option<Round>,
    tally: Tally,
}

/// What has happened since `begin`.
#[derive(Default)]
struct Tally {
    /// From the first setback on.
    retry: Option<Retry>,
    conflicts: u32,
    recovered: usize,
    set_aside: Vec<BadFile>,
    forbidden: Vec<Staged>,
    left_unmarked: Vec<Staged>,
    waiting: usize,
    unmarked: usize,
    strays: Vec<String>,
}

enum Opening {
    Round(Box<Round>),
    Idle,
    Overtaken,
}

impl Ingester {
    pub fn new(
        table: &Table,
        stage: Storage,
        settings: Settings,
        scratch: Option<Storage>,
        pool: Option<Rc<dyn Pool>>,
    ) -> Result<Self> {
        let IngesterSettings { max_files, max_bytes, folder, rows, publish } = settings.parse()?;
        let bounds =
            Bounds { files: max_files.unwrap_or(u64::MAX), bytes: max_bytes.map_or(u64::MAX, |Size(bytes)| bytes) };
        let folder = folder.unwrap_or_default();
        if bounds.files == 0 {
            return Err(Error::invalid("`max-files` must be at least 1"));
        }
        // A backup has its source's identity, so the source's stage folders would accept it as their table.
        if table.storage.read_one(transaction::records::BACKUP_ORIGIN)?.is_some() {
            return Err(Error::invalid("this table is a backup; restore it, and ingest into the restored table"));
        }
        let timeout = publish.timeout.map(|Millis(millis)| millis);
        let setup = Setup { table: table.clone(), stage, folder, bounds, timeout, rows, publish, scratch, pool };
        // Bad settings must fail here, and never be put down to a file.
        setup.writer(false)?.begin_file(&format!("{}/", setup.folder))?;
        Committer::new(table, setup.publish.clone().into())?;
        Ok(Self { setup: setup.into(), round: None, tally: Tally::default() })
    }

    pub fn begin(&mut self) -> Result<Step> {
        self.abort();
        self.tally = Tally::default();
        self.drive(Ok(()))
    }

    pub fn write(&mut self, format: RowFormat, rows: Vec<u8>) -> Result<()> {
        self.round()?.write(format, rows)
    }

    pub fn end_file(&mut self, fault: Option<Error>) -> Result<Step> {
        let ended = self.round()?.end_file(fault);
        self.drive(ended)
    }

    pub fn abort(&mut self) {
        self.round.take().into_iter().for_each(Round::abandon);
    }

    fn round(&mut self) -> Result<&mut Round> {
        self.round.as_mut().ok_or_else(|| Error::invalid("the ingester has asked for no file; call `begin`"))
    }

    fn drive(&mut self, mut so_far: Result<()>) -> Result<Step> {
        loop {
            let mut round = match self.round.take() {
                Some(round) => round,
                None => match self.open()? {
                    Opening::Round(round) => *round,
                    Opening::Idle => return Ok(Step::Done(self.report(IngestReport::idle()))),
                    Opening::Overtaken => {
                        self.wait()?;
                        continue;
                    }
                },
            };
            let setback = match std::mem::replace(&mut so_far, Ok(())).and_then(|()| round.advance()) {
                Ok(Progress::Decode(file)) => {
                    self.round = Some(round);
                    return Ok(Step::Decode(file));
                }
                Ok(Progress::Committed(report)) => return Ok(Step::Done(self.close(&round, *report))),
                Ok(Progress::Overtaken) => Ok(()),
                Err(error) => self.retry_or_fail(&round, error),
            };
            round.abandon();
            setback.and_then(|()| self.wait())?;
        }
    }

    /// Ignores an error that a new round may avoid, and gives any other.
    fn retry_or_fail(&mut self, round: &Round, error: Error) -> Result<()> {
        match error.kind {
            ErrorKind::UnknownOutcome | ErrorKind::Cancelled => Err(error),
            _ if round.stands() == Ok(false) => Ok(()),
            ErrorKind::Conflict if self.tally.conflicts < MOST_CONFLICTS && !is_refusal(&error) => {
                self.tally.conflicts += 1;
                Ok(())
            }
            _ => Err(error),
        }
    }

    fn wait(&mut self) -> Result<()> {
        let Setup { table, timeout, .. } = &*self.setup;
        let retry = match &mut self.tally.retry {
            Some(retry) => retry,
            first => first.insert(retry_policy(table, *timeout)?),
        };
        if retry.wait() {
            return table.platform().check_cancelled();
        }
        Err(Error::conflict("other ingesters came first, or the staged files kept changing, until the commit's limit"))
    }

    /// The order matters: the last commit, then the rest of its removal, and only then the listing.
    /// So no listed file is in that commit or an earlier one, and a later one stops ours.
    fn open(&mut self) -> Result<Opening> {
        let setup = self.setup.clone();
        let Setup { table, stage, .. } = &*setup;
        let binding = match folder::read_binding(stage, table)? {
            Some(binding) => binding,
            None if self.survey(&Listing::of(stage)?).is_empty() => return Ok(Opening::Idle),
            None => folder::bind(stage, table)?,
        };
        let committer = setup.committer(&binding)?;
        let last = committer.last_identifier()?;
        if let Some(last) = last
            && let Some((_, plan)) = transaction::records::read::<Plan>(stage, &[binding.plan_path(last)])?.pop()
        {
            committer.make_visible(&setup.writer(false)?.workspace);
            let left = removal::finish(stage, &binding, last, &plan, Finisher::Successor).map_err(|error| {
                let message = format!("an earlier commit's files must be removed before more are loaded: {error}");
                Error::new(error.kind, message)
            })?;
            self.tally.left_unmarked.extend(left);
            self.tally.recovered += self.note_done(&plan);
        }
        let listing = Listing::of(stage)?;
        let Some(newest) = self.survey(&listing).iter().map(Staged::order).max() else { return Ok(Opening::Idle) };
        if let Some(identifier) = last
            && has_missed(stage, &listing, &binding, identifier)?
        {
            return if committer.last_identifier()? == last { Err(stale_copy()) } else { Ok(Opening::Overtaken) };
        }
        // A listing can miss a file that is marked while it runs, yet show a later one. The next misses none as old.
        let mut marked = self.survey(&Listing::of(stage)?);
        let has_any = !marked.is_empty();
        marked.retain(|file| file.order() <= newest);
        match folder::choose(stage, &marked, setup.bounds)? {
            Some(choice) if !marked.is_empty() || !has_any => {
                (self.tally.forbidden, self.tally.waiting) = (choice.forbidden, choice.waiting);
                if choice.files.is_empty() {
                    return Ok(Opening::Idle);
                }
                let plan = Plan { files: choice.files, bound: listing.find(BINDING).map(|record| record.modified) };
                Ok(Opening::Round(Round::begin(&setup, binding, last, plan)?.into()))
            }
            _ => Ok(Opening::Overtaken),
        }
    }

    /// Notes what else is in the folder, and gives the marked files.
    fn survey(&mut self, listing: &Listing) -> Vec<Staged> {
        (self.tally.unmarked, self.tally.strays) = (listing.unmarked(), listing.strays().cloned().collect());
        (self.tally.forbidden, self.tally.waiting) = Default::default();
        listing.marked()
    }

    /// Gives the count of files that the plan loaded.
    fn note_done(&mut self, plan: &Plan) -> usize {
        let bad: Vec<_> = plan.files.iter().filter(|file| file.error.is_some()).collect();
        self.tally.set_aside.extend(bad.iter().map(|file| aside_report(file, &removal::place_aside(file))));
        plan.files.len() - bad.len()
    }

    /// The rows are committed, so nothing here may fail the call.
    fn close(&mut self, round: &Round, commit: CommitReport) -> Box<IngestReport> {
        let removed =
            removal::finish(&self.setup.stage, &round.binding, round.identifier, &round.plan, Finisher::Maker);
        let removed = removed.map(|left| self.tally.left_unmarked.extend(left));
        let loaded = self.note_done(&round.plan);
        self.tally.waiting += round.put_off;
        let removal_error = removed.err().map(|error| error.to_string());
        self.report(IngestReport { commit, loaded: loaded as u64, removal_error, ..Default::default() })
    }

    fn report(&mut self, report: IngestReport) -> Box<IngestReport> {
        let Tally { recovered, mut set_aside, forbidden, left_unmarked, waiting, unmarked, strays, .. } =
            std::mem::take(&mut self.tally);
        set_aside.extend(forbidden.iter().chain(&left_unmarked).map(|file| aside_report(file, &file.name)));
        Box::new(IngestReport {
            recovered: recovered as u64,
            set_aside,
            waiting: waiting as u64,
            unmarked: unmarked as u64,
            stray_markers: folder::still_stray(&self.setup.stage, strays.clone()).unwrap_or(strays),
            ..report
        })
    }
}

/// Whether the folder lacks the receipt of its user's last commit. One that only 0.1.0 has worked on has no receipts.
fn has_missed(stage: &Storage, listing: &Listing, binding: &Binding, last: i64) -> Result<bool> {
    let receipt = binding.receipt_path(last);
    if listing.find(&receipt).is_some() || stage.read_one(&receipt)?.is_some() {
        return Ok(false);
    }
    let paths = listing.objects.iter().map(|object| object.path.clone());
    let earlier: Vec<_> = paths.filter(|path| binding.is_outdated(path, last)).collect();
    Ok(listing.objects.iter().any(|object| binding.is_receipt(&object.path))
        || transaction::records::read::<Plan>(stage, &earlier)?.iter().any(|(_, plan)| plan.bound.is_some()))
}

fn stale_copy() -> Error {
    Error::invalid(
        "this stage folder is a copy of one that has fed the table since, so its files may be loaded already; \
        take out those that are, and remove its `_lakelet`",
    )
}

fn aside_report(file: &Staged, place: &str) -> BadFile {
    BadFile { name: file.name.clone(), path: place.to_owned(), error: file.error.clone().unwrap_or_default() }
}
