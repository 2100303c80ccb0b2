//! Kafka as a source. Records are read for a while, and then committed as one round.

mod client;
mod plain;
mod progress;
mod record;
mod rejects;
mod round;
mod settings;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

pub(super) use self::client::Address;
use self::client::{Client, Partition};
use self::progress::Progress;
use self::record::Record;
use super::retry::{Backoff, Timer, may_pass};
use super::warehouse::{COMMITS_AT_ONCE, side_by_side};
use super::{Run, random};
use crate::input::Registry;
use crate::{Error, ErrorKind, Format, Result, Surveyor};

/// Between looks for new topics and partitions, and at their ends.
const METADATA_INTERVAL: Duration = Duration::from_secs(3);

/// One table gets its bookmarks so often, which bounds the requests that an idle mirror makes.
const BOOKMARK_INTERVAL: Duration = Duration::from_secs(1);

/// How long the first half of a change of key waits for the second.
const LONGEST_MOVE: Duration = Duration::from_secs(600);

struct Session<'a> {
    run: &'a Run,
    client: Client,
    format: Option<Format>,
    registry: Option<Registry>,
    surveyor: Mutex<Surveyor>,
    /// All of the topics', and those that this process reads.
    partitions: BTreeSet<Partition>,
    own: BTreeSet<Partition>,
    progress: Progress,
    /// For each of its own, the offset past what was read.
    offsets: BTreeMap<Partition, i64>,
    /// With `once`, their ends at the start.
    target: Option<BTreeMap<Partition, i64>>,
    /// The table that got bookmarks last.
    bookmarked: String,
}

pub(super) fn follow(run: &Run, address: &Address) -> Result<()> {
    let format = run.mirror.input.format;
    if format.is_some_and(|format| format.events().is_none() && !matches!(format, Format::Json | Format::Jsonl)) {
        return Err(Error::invalid(
            "Kafka's --format is debezium-json, debezium-avro, canal-json, maxwell-json or json",
        ));
    }
    run.warehouse.check_options()?;
    run.mirror.rejects.iter().try_for_each(|name| run.warehouse.with_table(name, |_| Ok(())))?;
    let client = Client::new(address, &run.mirror)?;
    let (partitions, surveyor) = (client.partitions()?, Surveyor::new(&run.options)?.into());
    if partitions.is_empty() {
        let message = "Kafka shows this user no topic that fits";
        if run.mirror.once { return Err(Error::invalid(message)) } else { run.monitor.warn(message) }
    }
    let (own, progress, offsets, bookmarked) = Default::default();
    let mut session = Session {
        run,
        client,
        format,
        registry: None,
        surveyor,
        partitions,
        own,
        progress,
        offsets,
        target: None,
        bookmarked,
    };
    session.follow_topics()?;
    let mut backoff = Backoff::default();
    loop {
        let started = Instant::now();
        let is_race = |error: &Error| matches!(error.kind(), ErrorKind::Conflict | ErrorKind::AlreadyExists);
        let error = match session.read() {
            Err(error) if error.setting() == Some("run") => return Err(error),
            Err(error) if (may_pass(&error) || is_race(&error)) && !(run.mirror.once && backoff.is_hopeless()) => error,
            ended => return ended,
        };
        run.wait_out(&error, &mut backoff, started.elapsed())?;
    }
}

impl Session<'_> {
    fn follow_topics(&mut self) -> Result<()> {
        if self.run.mirror.group.is_some() {
            self.client.subscribe(&self.partitions)
        } else {
            self.own.clone_from(&self.partitions);
            Ok(())
        }
    }

    /// Only the warehouse knows what has landed, so this is how every start and every recovery begins.
    fn seek(&mut self) -> Result<()> {
        self.own = self.client.take_assigned().unwrap_or(std::mem::take(&mut self.own));
        let progress = Progress::read(self.run, &self.own)?;
        let (latest, ours) = (progress.latest_run(), self.progress.run);
        if ours != 0 && latest > ours && self.run.mirror.group.is_none() {
            let message =
                "a later process has taken this mirror over; to divide the partitions, give each the same --group";
            return Err(Error::new(ErrorKind::Conflict, message).with_detail("setting", "run"));
        }
        self.progress = progress;
        // The low bits tell apart two that start at once.
        self.progress.run = if ours == 0 { ((latest >> 16) + 1) << 16 | random() >> 48 } else { ours };
        let ends = self.ends()?;
        let start = |(partition, ends): (&Partition, &(i64, i64))| {
            Ok((partition.clone(), self.progress.start(partition, *ends)?))
        };
        self.offsets = ends.iter().map(start).collect::<Result<_>>()?;
        if self.run.mirror.once {
            self.target.get_or_insert(ends.into_iter().map(|(partition, ends)| (partition, ends.1)).collect());
        }
        self.progress.names().for_each(|name| self.run.monitor.table(name, |_| {}));
        self.run.monitor.change(|status| status.connected = true);
        // An assignment in the middle of a rebalance would be taken for our answer to it.
        if self.offsets.is_empty() { Ok(()) } else { self.client.seek(&self.offsets) }
    }

    fn ends(&self) -> Result<BTreeMap<Partition, (i64, i64)>> {
        let (own, client) = (Vec::from_iter(self.own.iter().cloned()), &self.client);
        let ends = side_by_side(&own, COMMITS_AT_ONCE, |partition| client.ends(partition));
        own.into_iter().zip(ends).map(|(partition, ends)| Ok((partition, ends?))).collect()
    }

    fn read(&mut self) -> Result<()> {
        self.seek()?;
        let ([mut commit, mut metadata, mut bookmark, mut status], mirror) =
            ([(); 4].map(|()| Timer::new()), &self.run.mirror);
        let (mut records, mut bytes) = (Vec::<Record>::new(), 0);
        loop {
            self.run.check_cancelled()?;
            let polled = self.client.poll()?;
            if self.client.is_reassigned() {
                (records, bytes) = (Vec::new(), 0);
                self.seek()?;
                continue;
            }
            match polled {
                Some(mut record) if let Some(next) = self.offsets.get_mut(&record.partition) => {
                    *next = record.offset + 1;
                    // An Avro record takes far more room as a line. If it is bad, the round finds that again.
                    self.restate(&mut record)?;
                    bytes += record.bytes();
                    records.push(record);
                }
                Some(_) => {}
                None => self.client.catch_up(&mut self.offsets),
            }
            let has_arrived =
                self.target.as_ref().is_some_and(|it| it.iter().all(|(it, end)| self.offsets.get(it) >= Some(end)));
            // The first round settles the format, so it is kept small.
            let size = if self.format.is_some() { mirror.commit_size } else { mirror.commit_size.min(4 << 20) };
            if has_arrived || bytes >= size || commit.is_due(mirror.commit_interval) {
                records = self.commit_whole_changes(records)?;
                bytes = 0;
            }
            if records.is_empty() && (has_arrived || bookmark.is_due(BOOKMARK_INTERVAL)) {
                self.bookmark(has_arrived)?;
            }
            if has_arrived {
                return Ok(());
            }
            if records.is_empty() && self.target.is_none() && metadata.is_due(METADATA_INTERVAL) {
                self.look_at_topics()?;
            }
            if status.is_due(Duration::from_secs(1)) {
                let oldest = records.iter().filter_map(|record| u64::try_from(record.millis?).ok()).next();
                let lag =
                    oldest.and_then(|it| SystemTime::now().duration_since(UNIX_EPOCH + Duration::from_millis(it)).ok());
                self.run.monitor.change(|status| status.lag_seconds = lag.unwrap_or_default().as_secs_f64());
                self.run.monitor.show_progress();
            }
        }
    }

    /// Gives back the first halves of changes of key. The second may need values from the row that the first deletes.
    fn commit_whole_changes(&mut self, mut records: Vec<Record>) -> Result<Vec<Record>> {
        let (read, mut settled) = (self.offsets.clone(), BTreeSet::new());
        for record in records.iter().rev() {
            if self.is_divided(record) || settled.contains(&record.partition) {
                continue;
            }
            if record.begins_move.is_some_and(|read| read.elapsed() < LONGEST_MOVE) {
                self.offsets.insert(record.partition.clone(), record.offset);
            } else if record.filled().is_some() {
                settled.insert(&record.partition);
            }
        }
        let is_held = |record: &mut Record| self.offsets.get(&record.partition).is_some_and(|it| record.offset >= *it);
        let held = records.extract_if(.., is_held).collect();
        self.commit_round(records)?;
        self.client.confirm(&std::mem::replace(&mut self.offsets, read));
        Ok(held)
    }

    /// Whether its topic has several partitions.
    fn is_divided(&self, record: &Record) -> bool {
        self.partitions.contains(&(record.partition.0.clone(), 1))
    }

    fn look_at_topics(&mut self) -> Result<()> {
        let ends =
            self.ends()?.into_iter().map(|(partition, ends)| ends.1 - self.offsets.get(&partition).unwrap_or(&ends.1));
        let unread = ends.map(|count| count.max(0).unsigned_abs()).sum();
        self.run.monitor.change(|status| status.lag_records = Some(unread));
        let partitions = self.client.partitions()?;
        if partitions.is_subset(&self.partitions) {
            return Ok(());
        }
        self.partitions = partitions;
        self.follow_topics().and_then(|()| self.seek())
    }

    /// Moves on the tables that have had no records for a while: all of them, or the next in turn.
    fn bookmark(&mut self, all: bool) -> Result<()> {
        let (earlier, later): (Vec<_>, Vec<_>) =
            self.progress.names().cloned().partition(|name| *name <= self.bookmarked);
        for name in later.into_iter().chain(earlier) {
            let steps = self.progress.steps(&name, &self.offsets);
            if steps.is_empty() {
                continue;
            }
            let (settings, warehouse) = (self.progress.settings(&name, &steps).into(), &self.run.warehouse);
            let warning = warehouse.with_existing(&name, |table| {
                table.advance(&settings).map(|_| warehouse.keep_up(&name, table, false))
            })?;
            warning.into_iter().for_each(|warning| self.run.monitor.warn(&warning));
            self.progress.saved(&name, steps, false);
            self.bookmarked = name;
            if !all {
                break;
            }
        }
        Ok(())
    }
}
