//! The component's side of the boundary.

use std::cell::RefCell;
use std::rc::Rc;

use serde::Serialize;

use super::imported;
use super::operations::operations;
use super::wit::exports::lakelet::paimon::{tables, worker};
use super::wit::lakelet::paimon::runtime::Pool;
use super::wit::lakelet::paimon::storage::Store;
use super::wit::lakelet::paimon::types::{Error, Settings};
use crate::base::env;
use crate::base::worker::{JobKind, open_job};
use crate::model::types::{Field, arrow_schema, fields_from_arrow, parse_columns};
use crate::ops::ingest::{Ingester, Step};
use crate::ops::{self, Committer, Writer, backup};
use crate::rows::convert::{peek_ipc, write_ipc};
use crate::rows::events;
use crate::table::read::Reader;
use crate::table::{Table, consumers, read};
use crate::write::{self, RowFormat, compact};

type Result<T> = std::result::Result<T, Error>;

pub struct Component;

fn report(result: crate::base::error::Result<impl Serialize>) -> Result<String> {
    Ok(serde_json::to_string(&result?).map_err(crate::base::error::Error::internal)?)
}

fn step(result: crate::base::error::Result<Step>) -> Result<tables::IngestStep> {
    Ok(match result? {
        Step::Decode(file) => tables::IngestStep::Decode((file.name, file.size)),
        Step::Done(round) => tables::IngestStep::Done(report(Ok(round))?),
    })
}

fn fields_of(columns: tables::Columns) -> crate::base::error::Result<Vec<Field>> {
    match columns {
        tables::Columns::Sql(sql) => parse_columns(&sql),
        tables::Columns::Arrow(stream) => fields_from_arrow(peek_ipc(&stream)?.0.fields()),
    }
}

fn unpack(rows: tables::Rows) -> (RowFormat, Vec<u8>) {
    match rows {
        tables::Rows::Arrow(stream) => (RowFormat::Arrow, stream),
        tables::Rows::JsonLines(lines) => (RowFormat::JsonLines, lines),
    }
}

fn shared(pool: Pool) -> Rc<dyn env::Pool> {
    Rc::new(pool)
}

impl worker::Guest for Component {
    fn work(job: Vec<u8>, payload: Vec<u8>, table: &Store, scratch: &Store) -> Result<Vec<u8>> {
        Ok(match open_job(&job)? {
            (JobKind::Write, job) => write::work(job, payload, &imported::borrowed(scratch)),
            (JobKind::Scan, job) => read::work(job, imported::borrowed(table)),
            (JobKind::EditFiles, job) => {
                crate::ops::edit_files(job, imported::borrowed(table), &imported::borrowed(scratch))
            }
            (JobKind::Compact, task) => compact::work(task, imported::borrowed(table), &imported::borrowed(scratch)),
            (JobKind::Find, job) => ops::find_rows(job, imported::borrowed(table), &imported::borrowed(scratch)),
        }?)
    }
}

impl tables::Guest for Component {
    type Table = Table;
    type Writer = RefCell<Writer>;
    type Committer = Committer;
    type Reader = RefCell<Reader>;
    type Ingester = RefCell<Ingester>;

    fn survey(events: Vec<u8>, settings: Settings) -> Result<String> {
        report(write::check_size(&events).and_then(|()| events::survey(&events, settings.into())))
    }
}

impl tables::GuestTable for Table {
    operations!();

    fn create(store: Store, columns: tables::Columns, settings: Settings) -> Result<tables::Table> {
        let storage = imported::owned(store);
        Ok(tables::Table::new(ops::create(storage, fields_of(columns), settings.into())?))
    }

    fn open(store: Store, settings: Settings) -> Result<tables::Table> {
        Ok(tables::Table::new(Table::open(imported::owned(store), settings.into())?))
    }

    fn check_definition(&self, columns: Option<tables::Columns>, settings: Settings) -> Result<()> {
        Ok(ops::check_definition(self, columns.map(fields_of), settings.into())?)
    }

    fn describe(&self) -> Result<String> {
        report(ops::describe(self))
    }

    fn arrow_schema(&self) -> Result<Vec<u8>> {
        self.recent_head()?;
        Ok(write_ipc(&arrow_schema(&self.schema_for_writers()?.fields), &[])?)
    }

    fn alter(&self, changes: Settings) -> Result<String> {
        report(ops::alter(self, &changes))
    }

    fn merge_schema(&self, columns: tables::Columns, settings: Settings) -> Result<String> {
        report(ops::merge_schema(self, fields_of(columns)?, settings.into()))
    }

    fn support(&self) -> Result<String> {
        report(ops::support(self))
    }

    fn purge(&self, settings: Settings) -> Result<String> {
        report(ops::purge(self, settings.into()))
    }

    fn scan(&self, settings: Settings) -> Result<tables::Reader> {
        Ok(tables::Reader::new(RefCell::new(Reader::new(self, settings.into())?)))
    }

    fn changes(&self, settings: Settings) -> Result<tables::Reader> {
        Ok(tables::Reader::new(RefCell::new(Reader::changes(self, settings.into())?)))
    }

    fn consumer(&self, id: String, next: Option<u64>) -> Result<Option<u64>> {
        Ok(consumers::consumer(self, &id, next)?)
    }

    fn writer(&self, settings: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Result<tables::Writer> {
        let pool = pool.map(shared);
        Ok(tables::Writer::new(RefCell::new(Writer::new(self, settings.into(), scratch.map(imported::owned), pool)?)))
    }

    fn committer(&self, settings: Settings) -> Result<tables::Committer> {
        Ok(tables::Committer::new(Committer::new(self, settings.into())?))
    }

    fn backup(&self, destination: Store, settings: Settings, scratch: Option<Store>) -> Result<String> {
        report(backup::backup(self, imported::owned(destination), settings.into(), scratch.map(imported::owned)))
    }

    fn restore(&self, target: Store, settings: Settings) -> Result<String> {
        report(backup::restore(self, imported::owned(target), settings.into()))
    }

    fn ingester(
        &self,
        stage: Store,
        settings: Settings,
        scratch: Option<Store>,
        pool: Option<Pool>,
    ) -> Result<tables::Ingester> {
        let (stage, scratch) = (imported::owned(stage), scratch.map(imported::owned));
        Ok(tables::Ingester::new(RefCell::new(Ingester::new(self, stage, settings.into(), scratch, pool.map(shared))?)))
    }
}

impl tables::GuestWriter for RefCell<Writer> {
    fn begin_file(&self, path: String) -> Result<()> {
        Ok(self.borrow_mut().begin_file(&path)?)
    }

    fn write_blob(&self, part: Vec<u8>, last: bool) -> Result<Option<Vec<u8>>> {
        Ok(self.borrow_mut().write_blob(part, last)?)
    }

    fn write(&self, rows: tables::Rows) -> Result<()> {
        let (format, bytes) = unpack(rows);
        Ok(self.borrow_mut().write(format, bytes)?)
    }

    fn write_spooled(&self, path: String, bytes: u64, schema: Vec<u8>, rows: u32) -> Result<()> {
        Ok(self.borrow_mut().write_spooled(crate::write::Spooled { path, bytes, rows }, &schema)?)
    }

    fn adopt(&self, source: Store, name: String, size: u64) -> Result<tables::Adoption> {
        Ok(match self.borrow_mut().adopt(&imported::owned(source), name, size)? {
            crate::write::Adoption::Declined => tables::Adoption::Declined,
            crate::write::Adoption::Taken => tables::Adoption::Taken,
            crate::write::Adoption::Copy(path) => tables::Adoption::Copy(path),
        })
    }

    fn route(&self, rows: tables::Rows) -> Result<Option<Vec<u32>>> {
        let (format, bytes) = unpack(rows);
        Ok(self.borrow().route(format, bytes)?)
    }

    fn keep_alive(&self) -> Result<()> {
        Ok(self.borrow_mut().keep_alive()?)
    }

    fn prepare(&self) -> Result<(Vec<Vec<u8>>, String)> {
        let (messages, prepared) = self.borrow_mut().prepare()?;
        Ok((messages, report(Ok(prepared))?))
    }

    fn abort(&self) -> Result<()> {
        self.borrow_mut().abort();
        Ok(())
    }
}

impl tables::GuestCommitter for Committer {
    fn commit_writer(&self, writer: tables::WriterBorrow, settings: Settings) -> Result<String> {
        report(Committer::commit_writer(self, &mut writer.get::<RefCell<Writer>>().borrow_mut(), settings.into()))
    }

    fn commit(&self, messages: Vec<Vec<u8>>, settings: Settings) -> Result<String> {
        report(Committer::commit(self, &messages, settings.into()))
    }

    fn truncate(&self, settings: Settings) -> Result<String> {
        report(Committer::truncate(self, settings.into()))
    }

    fn abort(&self, messages: Vec<Vec<u8>>) -> Result<String> {
        report(Committer::abort(self, &messages))
    }

    fn last_identifier(&self) -> Result<Option<i64>> {
        Ok(Committer::last_identifier(self)?)
    }

    fn find_keys(&self, keys: Vec<String>) -> Result<Vec<Option<u64>>> {
        Ok(Committer::find_keys(self, &keys)?)
    }
}

impl tables::GuestIngester for RefCell<Ingester> {
    fn begin(&self) -> Result<tables::IngestStep> {
        step(self.borrow_mut().begin())
    }

    fn write(&self, rows: tables::Rows) -> Result<()> {
        let (format, bytes) = unpack(rows);
        Ok(self.borrow_mut().write(format, bytes)?)
    }

    fn end_file(&self, fault: Option<Error>) -> Result<tables::IngestStep> {
        step(self.borrow_mut().end_file(fault.map(Into::into)))
    }

    fn abort(&self) -> Result<()> {
        self.borrow_mut().abort();
        Ok(())
    }
}

impl tables::GuestReader for RefCell<Reader> {
    fn arrow_schema(&self) -> Result<Vec<u8>> {
        Ok(self.borrow().arrow_schema()?)
    }

    fn next(&self) -> Result<Option<Vec<u8>>> {
        Ok(self.borrow_mut().next_chunk()?)
    }

    fn use_pool(&self, pool: Pool) {
        self.borrow_mut().use_pool(shared(pool));
    }

    fn use_scratch(&self, scratch: Store) {
        self.borrow_mut().use_scratch(imported::owned(scratch));
    }

    fn report(&self) -> Result<String> {
        report(Ok(self.borrow().report()))
    }
}
