//! One transaction on its way through the routing jobs, the write buffer and into files.

use std::collections::VecDeque;
use std::rc::Rc;

use arrow_array::ArrayRef;

use super::adopt::{Adopted, Adoption};
use super::buffer::WriteBuffer;
use super::buffer::pieces::{PieceReader, object_path};
use super::gaps::GapFinder;
use super::jobs::{Job, RowFormat, wait};
use super::lease::LeaseKeeper;
use super::route::dynamic::BucketAssigner;
use super::route::{RouteJob, Routed, check_retractions, route_checked, stored_columns};
use super::{Basis, Finished, Input, Setup, Sorter, Spooled, Start, bytes_of, changes};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::base::worker::Ticket;
use crate::format::manifest::Entry;
use crate::model::schema::BucketMode;
use crate::rows::convert::Converted;
use crate::rows::events::Decoder;
use crate::table::transaction::{Gaps, Header, Transaction};

pub struct Pipeline {
    pub(super) setup: Rc<Setup>,
    /// Present if JSON lines are change events.
    pub(super) decoder: Option<Decoder>,
    pub(super) basis: Basis,
    header: Header,
    start: Start,
    /// In milliseconds since 1970.
    pub began: i64,
    storage_nanos_before: u64,
    /// Results are taken in the order of the input, whichever job ends first.
    routing: VecDeque<Routing>,
    /// For dynamic buckets.
    assigner: Option<BucketAssigner>,
    /// Under `sort-by`, all rows wait here first.
    sorter: Option<Sorter>,
    buffer: WriteBuffer,
    /// Present if absent columns could do harm.
    gaps: Option<GapFinder>,
    /// Until the input has had a row, or a header with as many columns as the table's files.
    is_blank: bool,
    /// They are counted apart, since an error's row counts only those that were written.
    adopted_rows: u64,
}

pub enum Payload {
    Given(Vec<u8>),
    Spooled(Spooled),
}

struct Routing {
    ticket: Ticket,
    bytes: u64,
    /// If these rows begin an input, the count of those before.
    begins_input: Option<u64>,
}

impl Pipeline {
    pub fn begin(setup: Rc<Setup>) -> Result<Self> {
        let table = &setup.table;
        let storage_nanos_before = table.storage.nanos();
        let (id, (head, tick)) = (Id::random(&**table.platform()), table.recent_head()?);
        let start = Start { tick, ..Start::at(table, head) };
        let mut buffer = WriteBuffer::new(setup.clone(), id, id.to_string(), start.clone());
        buffer.lease = Some(LeaseKeeper::new(&table.storage, id, setup.ttl));
        let Setup { layout, sort_by, runner, memory, budget, .. } = &*setup;
        let sorter =
            sort_by.as_ref().map(|order| Sorter::new(layout, order, &runner.scratch, *memory, budget.sort_bytes));
        Ok(Self {
            decoder: changes::decoder(&setup)?,
            basis: Basis::Any,
            sorter: sorter.transpose()?,
            gaps: (layout.has_key() && !setup.gaps_are_meant).then(|| GapFinder::new(layout)).transpose()?,
            is_blank: true,
            adopted_rows: 0,
            header: Header::begin(id, &start.head),
            began: table.platform().now(),
            storage_nanos_before,
            routing: VecDeque::new(),
            assigner: (setup.layout.mode == BucketMode::Dynamic).then(|| BucketAssigner::new(id, start.clone())),
            buffer,
            start,
            setup,
        })
    }

    /// `size` counts the rows, and the columns that their schema names.
    pub fn write(&mut self, input: &Input, format: RowFormat, rows: Payload, size: (usize, usize)) -> Result<()> {
        self.keep_alive()?;
        let (bytes, rows, spooled) = match rows {
            Payload::Given(rows) => (rows.len() as u64, rows, None),
            Payload::Spooled(spooled) => (spooled.bytes, Vec::new(), Some(spooled)),
        };
        let (target, earlier_rows, path) = (self.buffer.next_object(bytes), self.header.rows, input.path().to_owned());
        let job = RouteJob { target, format, earlier_rows, path, now: self.began, spooled };
        self.header.rows += size.0 as u64;
        let layout = &self.setup.layout;
        self.is_blank &= match (format, size) {
            (RowFormat::Arrow, (_, 0)) => true,
            (_, (0, 1..)) if self.setup.gaps_are_meant => false,
            // The header may be the start of one, or a program's error message.
            (_, (0, columns)) => columns < (layout.fields().len() - layout.partition.len()).max(1),
            _ => false,
        };
        let begins_input = input.begins_with(format).then_some(earlier_rows);
        self.routing.push_back(Routing { ticket: self.buffer.start(&Job::Route(job), rows)?, bytes, begins_input });
        while self.routing.front().is_some_and(|first| first.ticket.ready()) || self.routing_is_full() {
            self.take_routed()?;
        }
        self.buffer.take_ready_segments()
    }

    /// For a transaction that has only such rows: the table's columns, and then the row kinds.
    pub fn write_checked(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        self.keep_alive()?;
        self.header.rows += columns[0].len() as u64;
        self.is_blank = false;
        let target = self.buffer.next_object(bytes_of(&columns));
        self.add(route_checked(&self.setup.layout, columns, target, &self.setup.runner.scratch)?)?;
        self.buffer.take_ready_segments()
    }

    /// For rows that were converted here, and stand for so many of the input. An error's row is counted within them.
    pub(super) fn write_converted(&mut self, input_rows: usize, mut converted: Converted) -> Result<()> {
        self.keep_alive()?;
        self.take_all_routed()?;
        let Setup { layout, runner, events, .. } = &*self.setup;
        check_retractions(layout, &converted).map_err(|error| converted.locate(error))?;
        if events.format.is_some() {
            converted.presence.make_sparse();
        }
        self.gaps.iter_mut().for_each(|gaps| gaps.add(&converted.presence));
        (self.header.rows, self.is_blank) = (self.header.rows + input_rows as u64, false);
        let columns = stored_columns(layout, converted.clone());
        let target = self.buffer.next_object(bytes_of(&columns));
        self.add(route_checked(layout, columns, target, &runner.scratch).map_err(|error| converted.locate(error))?)?;
        self.buffer.take_ready_segments()
    }

    pub(super) fn adopt(&mut self, file: Adopted, size: u64) -> Result<Adoption> {
        self.keep_alive()?;
        (self.adopted_rows, self.is_blank) = (self.adopted_rows.saturating_add(file.rows), false);
        self.buffer.files.adopt(file, size)
    }

    pub(super) fn rows(&self) -> u64 {
        self.header.rows
    }

    /// Forgets the rows so far, and has the commit remove the stored ones.
    pub(super) fn truncate(&mut self) -> Result<()> {
        let fresh = Self::begin(self.setup.clone())?;
        let fresh = Self { decoder: self.decoder.take(), basis: Basis::Empty, began: self.began, ..fresh };
        std::mem::replace(self, fresh).discard();
        Ok(())
    }

    /// Puts all rows so far in files that can be read.
    pub(super) fn files_so_far(&mut self) -> Result<Vec<Entry>> {
        self.write_rest()?;
        self.setup.table.storage.flush_since(self.start.failed_flushes)?;
        Ok(self.buffer.files.entries.clone())
    }

    pub fn write_blob(&mut self, part: Vec<u8>, is_last: bool) -> Result<Option<Vec<u8>>> {
        self.keep_alive()?;
        let staged = &mut self.buffer.files.staged;
        staged.add_part(part).map(|()| is_last.then(|| staged.end()))
    }

    pub fn keep_alive(&mut self) -> Result<()> {
        self.buffer.keep_alive()
    }

    /// Ends the transaction for a message, which others may commit until it expires.
    pub fn prepare(&mut self) -> Result<Transaction> {
        if self.basis != Basis::Any {
            let message =
                "changes that truncate the table or keep stored values have one phase, and cannot be prepared";
            return Err(Error::invalid(message));
        }
        self.write_rest()?;
        let table = &self.setup.table;
        table.storage.flush_since(self.start.failed_flushes)?;
        // Whoever commits finds the hashes in the data files.
        table.storage.discard(&self.assigner.take().map(BucketAssigner::abandon).unwrap_or_default());
        table.store()?;
        if let Some(lease) = &mut self.buffer.lease {
            self.header.expires_millis = lease.renew(self.setup.prepared_ttl)?;
        }
        Ok(self.transaction())
    }

    pub fn finish(&mut self) -> Result<Finished> {
        self.write_rest()?;
        let lease = self.buffer.lease.as_ref().and_then(LeaseKeeper::path);
        let start = Start { leased: lease.is_some(), ..self.start.clone() };
        let hashes = self.assigner.take().and_then(|assigner| assigner.index);
        let mut paths = std::mem::take(&mut self.buffer.files.paths);
        paths.extend(hashes.iter().flat_map(|index| index.written.clone()).chain(lease));
        Ok(Finished { transaction: self.transaction(), paths, start, hashes, basis: self.basis })
    }

    /// Removes all that the transaction wrote.
    pub fn discard(self) {
        // A job that still runs may yet write to scratch space.
        self.routing.into_iter().for_each(|job| drop(job.ticket.wait::<()>()));
        self.setup.table.storage.discard(&self.assigner.map(BucketAssigner::abandon).unwrap_or_default());
        self.buffer.discard();
    }

    fn transaction(&mut self) -> Transaction {
        self.header.rows = self.header.rows.saturating_add(std::mem::take(&mut self.adopted_rows));
        self.header.profile.encode = self.buffer.nanos;
        self.header.profile.storage = self.setup.table.storage.nanos() - self.storage_nanos_before;
        Transaction {
            header: self.header,
            entries: std::mem::take(&mut self.buffer.files.entries),
            changelog: std::mem::take(&mut self.buffer.files.changelog),
            retracts: self.setup.retracts,
            gaps: Gaps {
                is_blank: self.is_blank,
                are_meant: self.setup.gaps_are_meant,
                fields: self.gaps.as_mut().map(GapFinder::finish).unwrap_or_default(),
            },
        }
    }

    fn take_all_routed(&mut self) -> Result<()> {
        while !self.routing.is_empty() {
            self.take_routed()?;
        }
        Ok(())
    }

    fn write_rest(&mut self) -> Result<()> {
        self.take_all_routed()?;
        if let Some(assigner) = &mut self.assigner {
            assigner.assign(&mut self.buffer, &mut self.header.profile.convert)?;
        }
        if let Some(sorter) = self.sorter.take() {
            sorter.finish(&mut |rows| match rows {
                Some(columns) => self.buffer.write(columns, None),
                None => self.buffer.keep_alive(),
            })?;
        }
        self.buffer.drain()
    }

    fn routing_is_full(&self) -> bool {
        let bytes: u64 = self.routing.iter().map(|job| job.bytes).sum();
        self.routing.len() > self.setup.runner.threads() + 1 || bytes > self.setup.budget.jobs_bytes / 4
    }

    fn take_routed(&mut self) -> Result<()> {
        let Some(Routing { ticket, begins_input, .. }) = self.routing.pop_front() else { return Ok(()) };
        let routed: Routed = wait(ticket, &mut self.header.profile.convert)?;
        if let Some(gaps) = &mut self.gaps {
            begins_input.into_iter().for_each(|earlier_rows| gaps.begin_input(earlier_rows));
            gaps.add(&routed.presence);
        }
        self.add(routed)
    }

    fn add(&mut self, routed: Routed) -> Result<()> {
        if let Some(sorter) = &mut self.sorter {
            let (Setup { layout, runner, .. }, id) = (&*self.setup, self.buffer.scratch_id);
            let pieces: Vec<_> = routed.pieces.into_iter().map(|(_, piece)| piece).collect();
            for part in PieceReader::new(layout, &runner.scratch, id).parts(&pieces)? {
                sorter.add(part.into_columns()?)?;
            }
            return runner.scratch.delete(&Vec::from_iter(pieces.first().map(|piece| object_path(id, piece.object))));
        }
        let Some(assigner) = &mut self.assigner else { return self.buffer.add(routed.pieces) };
        assigner.add(routed);
        if assigner.is_due(&self.setup) {
            assigner.assign(&mut self.buffer, &mut self.header.profile.convert)?;
        }
        Ok(())
    }
}
