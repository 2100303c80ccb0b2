//! A user's writer, whose transactions are either plain writes or merges.

use std::rc::Rc;

use lakelet_contract::{Filter, PrepareReport, Settings, WriterSettings};

use super::edit::{ClauseText, MergeInput, MergeSource};
use crate::base::env::{Pool, Storage};
use crate::base::error::{Error, Result};
use crate::commit::store_schema;
use crate::model::schema::Layout;
use crate::table::Table;
use crate::table::read::needs_rewrite;
use crate::table::transaction::{Transaction, message};
use crate::write::{Adoption, RowFormat, Spooled, TableWriter, Workspace, check_gaps};

pub struct Writer {
    pub(super) rows: TableWriter,
    /// Present if each transaction is a merge.
    merge: Option<MergeInput>,
    /// Present if each transaction replaces the rows that this chooses.
    pub(super) replaces: Option<Filter>,
}

impl Writer {
    pub fn new(
        table: &Table,
        settings: Settings,
        scratch: Option<Storage>,
        pool: Option<Rc<dyn Pool>>,
    ) -> Result<Self> {
        let mut settings: WriterSettings = settings.parse()?;
        let workspace = Workspace::new(settings.rows.memory, scratch, pool)?;
        let layout = table.layout_for_writers()?;
        let merge = MergeInput::from_settings(&layout, &settings)?;
        if merge.is_some() {
            // It says what becomes of the matched rows, and the plain writer gets none.
            settings.rows.row_kind = None;
        }
        let replaces = Some(settings.filter.clone()).filter(|filter| filter.r#where.is_some() && merge.is_none());
        if let Some(filter) = &replaces {
            // So that a fault in it is found before any row is written.
            ClauseText::of_filter(filter.clone(), Vec::new(), table.platform().now()).bind(&layout)?;
        }
        Ok(Self { rows: TableWriter::with_layout(table, layout, workspace, settings)?, merge, replaces })
    }

    /// The rows that follow in this transaction come from `path`, whose `key=value` folders give the columns that they lack.
    pub fn begin_file(&mut self, path: &str) -> Result<()> {
        match self.parts() {
            (rows, Some(merge)) => merge.begin_file(rows, path),
            (rows, None) => rows.begin_file(path),
        }
    }

    pub fn write(&mut self, format: RowFormat, bytes: Vec<u8>) -> Result<()> {
        match self.parts() {
            (rows, Some(merge)) => merge.write(rows, format, bytes),
            (rows, None) => rows.write(format, bytes),
        }
    }

    /// `schema` is their stream without its batches.
    pub fn write_spooled(&mut self, spooled: Spooled, schema: &[u8]) -> Result<()> {
        match self.parts() {
            (rows, Some(merge)) => match spooled.take(&rows.workspace.scratch_or_memory(rows.table())) {
                Ok(bytes) => merge.write(rows, RowFormat::Arrow, bytes),
                Err(error) => Err(merge.fail(error)),
            },
            (rows, None) => rows.write_spooled(spooled, schema),
        }
    }

    pub fn adopt(&mut self, source: &Storage, name: String, size: u64) -> Result<Adoption> {
        if self.merge.is_some() { Ok(Adoption::Declined) } else { self.rows.adopt(source, name, size) }
    }

    /// Takes a blob's next part. With the last, gives the value that stands for the blob in this transaction's rows.
    pub fn write_blob(&mut self, part: Vec<u8>, is_last: bool) -> Result<Option<Vec<u8>>> {
        if self.merge.is_some() || !self.rows.has_blobs() {
            return Err(Error::invalid("a blob in parts needs a plain write to a table with a BLOB column"));
        }
        self.rows.write_blob(part, is_last)
    }

    /// Fails as `write` would for any one of these rows. It touches no transaction.
    pub fn check(&self, format: RowFormat, bytes: Vec<u8>) -> Result<()> {
        self.rows.check(format, bytes).map(drop)
    }

    /// For each row, a number that stands for its partition and bucket.
    pub fn route(&self, format: RowFormat, bytes: Vec<u8>) -> Result<Option<Vec<u32>>> {
        self.rows.route(format, bytes)
    }

    pub fn keep_alive(&mut self) -> Result<()> {
        match self.parts() {
            (_, Some(merge)) => merge.check(),
            (rows, None) => rows.keep_alive(),
        }
    }

    /// Ends the transaction for a commit in two phases, and gives its messages and its report.
    pub fn prepare(&mut self) -> Result<(Vec<Vec<u8>>, PrepareReport)> {
        if self.replaces.is_some() {
            return Err(Error::invalid("an overwrite with `where` has one phase, and cannot be prepared"));
        }
        match self.parts() {
            (_, Some(merge)) => Err(merge.fail(Error::invalid("a merge has one phase, and cannot be prepared"))),
            (rows, None) => rows.prepare(to_messages),
        }
    }

    pub fn abort(&mut self) {
        match self.parts() {
            (rows, Some(merge)) => merge.reset(rows),
            (rows, None) => rows.abort(),
        }
    }

    /// Ends a merge's input. Gives nothing if this writer does not merge.
    pub(super) fn take_merge(&mut self) -> Result<Option<Box<MergeSource>>> {
        let (rows, merge) = self.parts();
        merge.map(|merge| merge.finish(rows)).transpose()
    }

    fn parts(&mut self) -> (&mut TableWriter, Option<&mut MergeInput>) {
        (&mut self.rows, self.merge.as_mut())
    }
}

fn to_messages(table: &Table, layout: &Layout, transaction: &Transaction) -> Result<(Vec<Vec<u8>>, PrepareReport)> {
    // The commit checks again, but a message that can never be committed is best not handed out.
    if !transaction.gaps.fields.is_empty() {
        table.at_head(None, |head| check_gaps(table, (layout, head), &[transaction], None))?;
    }
    if needs_rewrite(&table.schema().fields, &layout.schema.fields) {
        return Err(Error::invalid(
            "these rows give a nested type to lists that were empty so far, and the stored files must then be \
            rewritten; write the first such rows in one phase",
        ));
    }
    super::after_commit::follow(table, store_schema(table, &layout.schema))?;
    table.check_stands()?;
    let header = transaction.header;
    let report = PrepareReport {
        transaction: header.id.to_string(),
        rows: header.rows,
        files: transaction.entries.len() as u64,
        bytes: transaction.bytes(),
        expires_millis: header.expires_millis,
        profile: header.profile.report(0, 0, 0),
    };
    Ok((message::encode(table.fingerprint(), transaction)?, report))
}
