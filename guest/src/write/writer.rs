//! Writes one transaction after another to a table.

use std::rc::Rc;

use arrow_array::ArrayRef;
use lakelet_contract::WriterSettings;

use super::adopt::{Adopted, Adoption};
use super::buffer::pieces::Target;
use super::pipeline::{Payload, Pipeline};
use super::route::{Destinations, RouteJob, converter, route};
use super::{Finished, Input, RowFormat, Setup, Spooled, State, Workspace, changes};
use crate::base::env::{Id, MemoryStore, Pool, Storage};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_BATCH_BYTES;
use crate::format::foreign::Footer;
use crate::format::ranged::RangedFile;
use crate::format::tree::batch_of;
use crate::model::schema::{BucketMode, Layout, Schema};
use crate::rows::compute::Rules;
use crate::rows::convert::{RowConverter, count_json_rows, peek_ipc, read_ipc};
use crate::rows::events::Decoder;
use crate::table::Table;
use crate::table::transaction::Transaction;

pub struct TableWriter {
    /// Between transactions, a commit may use it.
    pub workspace: Workspace,
    /// Read again for each new schema.
    settings: WriterSettings,
    setup: Rc<Setup>,
    /// For the rows of `input`.
    converter: RowConverter,
    input: Input,
    state: State<Pipeline>,
}

impl TableWriter {
    pub fn new(
        table: &Table,
        settings: WriterSettings,
        scratch: Option<Storage>,
        pool: Option<Rc<dyn Pool>>,
    ) -> Result<Self> {
        let workspace = Workspace::new(settings.rows.memory, scratch, pool)?;
        Self::with_layout(table, table.layout_for_writers()?, workspace, settings)
    }

    pub fn with_layout(table: &Table, layout: Layout, workspace: Workspace, settings: WriterSettings) -> Result<Self> {
        let setup = Rc::new(Setup::new(table, layout, workspace.clone(), &settings)?);
        let converter = converter(&setup.layout, setup.plan.rules.clone(), "")?;
        Ok(Self { workspace, settings, setup, converter, input: Input::default(), state: State::Idle })
    }

    pub fn table(&self) -> &Table {
        &self.setup.table
    }

    /// That of its latest transaction.
    pub fn layout(&self) -> &Layout {
        &self.setup.layout
    }

    pub fn schema(&self) -> &Schema {
        &self.layout().schema
    }

    pub fn has_blobs(&self) -> bool {
        self.setup.without_blobs.is_some()
    }

    /// The table's rules and the writer's own, with the clock at the present.
    pub fn computed(&self) -> Rules {
        Rules { now: self.table().platform().now(), ..self.setup.plan.rules.computed.clone() }
    }

    /// What `now()` is in the open transaction.
    pub fn now(&self) -> i64 {
        if let State::Open(pipeline) = &self.state { pipeline.began } else { self.table().platform().now() }
    }

    /// Whether columns that the input lacks may erase stored values.
    pub fn allows_gaps(&self) -> bool {
        self.setup.gaps_are_meant
    }

    /// Takes up another schema, between transactions. A failure changes nothing.
    pub fn set_layout(&mut self, layout: Layout) -> Result<()> {
        let setup = Setup::new(self.table(), layout, self.workspace.clone(), &self.settings)?;
        self.converter = converter(&setup.layout, setup.plan.rules.clone(), self.input.path())?;
        self.setup = setup.into();
        Ok(())
    }

    /// The rows that follow in this transaction come from `path`, whose `key=value` folders give the columns that they
    /// lack.
    pub fn begin_file(&mut self, path: &str) -> Result<()> {
        self.flush_events().and_then(|()| self.set_input(Input::of_file(path))).inspect_err(|error| {
            self.abort();
            self.state = State::Failed(error.clone());
        })
    }

    pub fn write(&mut self, format: RowFormat, rows: Vec<u8>) -> Result<()> {
        self.open()?;
        let input = self.input.clone();
        if self.setup.events.format.is_some() {
            return self.step(|pipeline| pipeline.write_events(input.path(), format, &rows));
        }
        if matches!(format, RowFormat::Arrow) && changes::may_keep_values(&self.setup, &rows) {
            return self.step(|pipeline| pipeline.write_keeping_values(input.path(), rows));
        }
        let size = self.count(format, &rows);
        self.step(|pipeline| pipeline.write(&input, format, Payload::Given(rows), size?))?;
        self.input.advance(format);
        Ok(())
    }

    /// `schema` is their stream without its batches.
    pub fn write_spooled(&mut self, spooled: Spooled, schema: &[u8]) -> Result<()> {
        self.open()?;
        if self.setup.events.format.is_some() || changes::may_keep_values(&self.setup, schema) {
            let stream = self.step(|pipeline| spooled.take(&pipeline.setup.runner.scratch))?;
            return self.write(RowFormat::Arrow, stream);
        }
        let size = self.count(RowFormat::Arrow, schema).map(|(_, columns)| (spooled.rows as usize, columns));
        let input = self.input.clone();
        self.step(|pipeline| pipeline.write(&input, RowFormat::Arrow, Payload::Spooled(spooled), size?))?;
        self.input.advance(RowFormat::Arrow);
        Ok(())
    }

    /// In place of `write`, for the file that `begin_file` named.
    pub fn adopt(&mut self, source: &Storage, name: String, size: u64) -> Result<Adoption> {
        self.open()?;
        if !self.setup.takes_whole_files() {
            return Ok(Adoption::Declined);
        }
        let file = RangedFile::open_all(source, vec![(name, size)])?.pop();
        let footer = file.and_then(|file| Footer::read(file, self.setup.layout.fields()));
        let of_folders = self.converter.convert(&batch_of(Vec::new(), 1)?).ok().map(|row| row.columns);
        let adopted = footer.map_or(Ok(None), |footer| Adopted::judge(&self.setup, footer, of_folders))?;
        adopted.map_or(Ok(Adoption::Declined), |file| self.step(|pipeline| pipeline.adopt(file, size)))
    }

    /// In place of `write`, for a key table's rows as they are to be stored: its columns, and then the row kinds.
    pub fn write_checked(&mut self, columns: Vec<ArrayRef>) -> Result<()> {
        self.step(|pipeline| pipeline.write_checked(columns))
    }

    /// Takes a blob's next part. With the last, gives the value that stands for the blob in this transaction's rows.
    pub fn write_blob(&mut self, part: Vec<u8>, is_last: bool) -> Result<Option<Vec<u8>>> {
        self.step(|pipeline| check_size(&part).and_then(|()| pipeline.write_blob(part, is_last)))
    }

    pub fn keep_alive(&mut self) -> Result<()> {
        if matches!(self.state, State::Idle) { Ok(()) } else { self.step(Pipeline::keep_alive) }
    }

    /// Ends the transaction for a commit in two phases. If `hand_out` fails, the transaction's files are removed.
    pub fn prepare<T>(&mut self, hand_out: fn(&Table, &Layout, &Transaction) -> Result<T>) -> Result<T> {
        self.open().and_then(|()| self.end_events())?;
        let setup = self.setup.clone();
        let prepared = self.step(|pipeline| hand_out(&setup.table, &setup.layout, &pipeline.prepare()?))?;
        self.end_transaction().map(|()| prepared)
    }

    /// Ends the transaction for a commit in one phase.
    pub fn finish(&mut self) -> Result<Finished> {
        let finished = self.end_events().and_then(|()| self.step(Pipeline::finish))?;
        self.end_transaction().map(|()| finished)
    }

    pub fn abort(&mut self) {
        if let State::Open(pipeline) = std::mem::take(&mut self.state) {
            pipeline.discard();
        }
        if let Err(error) = self.end_transaction() {
            self.state = State::Failed(error);
        }
    }

    /// Fails as `write` would for any one of these rows, and gives their count. It touches no transaction.
    pub fn check(&self, format: RowFormat, rows: Vec<u8>) -> Result<u64> {
        if let Some(decoder) = changes::decoder(&self.setup)? {
            check_size(&rows).and_then(|()| changes::check_events(&self.setup, self.input.path(), decoder, &rows))?;
            return Ok(count_json_rows(&rows) as u64);
        }
        let ((count, _), platform) = (self.count(format, &rows)?, self.table().platform());
        let target =
            Target { transaction: Id::random(&**platform), object: 0, piece_bytes: u32::MAX.into(), row_weight: 1 };
        let (path, now) = (self.input.path().to_owned(), platform.now());
        let job = RouteJob { target, format, earlier_rows: 0, path, now, spooled: None };
        let nowhere = Rc::new(MemoryStore::default());
        route(&self.setup.layout, self.setup.plan.rules.clone(), &job, rows, &Storage::new(nowhere, platform.clone()))?;
        Ok(count as u64)
    }

    /// For each row, a number that stands for its partition and bucket.
    pub fn route(&self, format: RowFormat, rows: Vec<u8>) -> Result<Option<Vec<u32>>> {
        self.count(format, &rows)?;
        let layout = &self.setup.layout;
        if layout.mode == BucketMode::CrossPartition || layout.buckets.is_none() && layout.partition.is_empty() {
            return Ok(None);
        }
        let batches = match format {
            RowFormat::JsonLines => vec![self.converter.convert_json_lines(&rows)],
            RowFormat::Arrow => read_ipc(rows.into())?.iter().map(|batch| self.converter.convert(batch)).collect(),
        };
        let mut numbers = Vec::new();
        for converted in batches {
            let earlier = numbers.len();
            let converted = converted.map_err(|error| error.after_rows(earlier as u64))?;
            let mut destinations = Destinations::default();
            destinations.add(layout, &converted.columns, None)?;
            // Rows that the table ignores may go anywhere.
            numbers.resize(earlier + converted.input_rows, 0);
            for (row, number) in destinations.numbers().enumerate() {
                numbers[earlier + converted.input_row(row)] = number;
            }
        }
        Ok(Some(numbers))
    }

    /// Counts the rows, and the columns that their schema names. A fault of the whole batch is found here and not in
    /// a job, so that the call that gave the batch reports it.
    fn count(&self, format: RowFormat, rows: &[u8]) -> Result<(usize, usize)> {
        check_size(rows)?;
        match format {
            RowFormat::JsonLines => Ok((count_json_rows(rows), 0)),
            RowFormat::Arrow => {
                let (schema, count) = peek_ipc(rows)?;
                self.converter.check_columns(&schema).map(|()| (count, schema.fields().len()))
            }
        }
    }

    fn flush_events(&mut self) -> Result<()> {
        let (State::Open(_), input) = (&self.state, self.input.clone()) else { return Ok(()) };
        self.step(|pipeline| pipeline.flush_events(input.path()))
    }

    fn end_events(&mut self) -> Result<()> {
        self.flush_events()?;
        self.step(|pipeline| pipeline.decoder.iter().try_for_each(Decoder::check_found))
    }

    fn set_input(&mut self, input: Input) -> Result<()> {
        if input.path() != self.input.path() {
            self.converter = converter(&self.setup.layout, self.setup.plan.rules.clone(), input.path())?;
        }
        self.input = input;
        Ok(())
    }

    fn end_transaction(&mut self) -> Result<()> {
        self.state = State::Idle;
        self.set_input(Input::default())
    }

    /// Begins a transaction unless one is open, which settles the schema.
    pub fn open(&mut self) -> Result<()> {
        self.step(|_| Ok(()))
    }

    /// Each transaction has the schema that is the newest when it begins.
    fn begin(&mut self) -> Result<Pipeline> {
        let pipeline = Pipeline::begin(self.setup.clone())?;
        if *self.table().schema_for_writers()? == *self.schema() {
            return Ok(pipeline);
        }
        self.set_layout(self.table().layout_for_writers()?)?;
        Pipeline::begin(self.setup.clone())
    }

    /// Works on the open transaction, which a failure ends.
    fn step<T>(&mut self, work: impl FnOnce(&mut Pipeline) -> Result<T>) -> Result<T> {
        let pipeline = self.state.take()?.map_or_else(|| self.begin().map(Box::new), Ok);
        let result = pipeline.and_then(|mut pipeline| match work(&mut pipeline) {
            Ok(value) => {
                self.state = State::Open(pipeline);
                Ok(value)
            }
            Err(error) => {
                pipeline.discard();
                Err(error)
            }
        });
        let result = result.map_err(|error| self.table().conflict_if_gone(error));
        result.inspect_err(|error| self.state = State::Failed(error.clone()))
    }
}

pub fn check_size(rows: &[u8]) -> Result<()> {
    if rows.len() > MAX_BATCH_BYTES {
        return Err(Error::invalid(format!("one call takes at most {} MiB of rows", MAX_BATCH_BYTES >> 20)));
    }
    Ok(())
}
