//! Loads files into a table, as one transaction.

mod blob_files;
mod convert;
mod create;
mod feed;
mod merge_schema;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use self::convert::Converted;
pub use self::create::NewColumns;
use crate::contract::{
    AlterReport, CommitSettings, CommitterSettings, DefinitionSettings, Description, MergeSchemaSettings, RowKind,
    WriterSettings,
};
use crate::input::{InputOptions, Inputs};
use crate::{Columns, Error, ErrorKind, Options, Prepared, Report, Result, Table, Writer};

type Listener = Arc<dyn Fn(LoadEvent<'_>) + Send + Sync>;

/// Files, folders and globs on their way into a table: CSV, JSON, workbooks, Parquet, Arrow, Avro and ORC.
///
/// ```no_run
/// use lakelet::contract::DefinitionSettings;
/// use lakelet::{Load, NewColumns, Options};
///
/// # fn main() -> lakelet::Result<()> {
/// let definition = DefinitionSettings { primary_key: Some(vec!["id".into()]), ..Default::default() };
/// let load = Load::new(["orders.csv", "more/*.parquet"]).create(NewColumns::Inferred, definition);
/// println!("{} rows", load.commit("warehouse/shop.db/orders", &Options::new())?.rows);
/// # Ok(())
/// # }
/// ```
///
/// All files land together or not at all. A fault in one has its [`input_file`](Error::input_file).
#[derive(Clone, Default)]
#[must_use]
pub struct Load {
    files: Vec<String>,
    input: InputOptions,
    create: Option<(NewColumns, DefinitionSettings)>,
    merge_schema: bool,
    blob_paths: Vec<String>,
    writer: WriterSettings,
    committer: CommitterSettings,
    commit: CommitSettings,
    listener: Option<Listener>,
}

/// What a load did. It dereferences to its `outcome`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded<T = Report> {
    /// The commit's report, or the prepared transaction.
    pub outcome: T,
    /// With [`Load::merge_schema`], how the schema changed.
    pub schema: Option<AlterReport>,
}

/// A step of a load, for [`Load::on_event`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum LoadEvent<'a> {
    /// Something that the user should check, such as lines that were skipped as a title.
    Warning(&'a str),
    /// The table was there already.
    Opened(&'a Description),
    /// The table is missing, and will be stored with the rows.
    Creating(&'a Description),
    /// The files are being read for their columns.
    Inferring,
    /// The first file may now be written to the table.
    Writing,
    /// The writer has taken more rows.
    Read {
        /// So far, over all files.
        bytes: u64,
        /// It is unknown if an input is a pipe.
        total: Option<u64>,
    },
    /// All rows are read, and are being committed or prepared.
    Finishing,
    /// Another process came first, as the text says, and the rows are written again.
    Restarting(&'a str),
}

impl Load {
    /// Takes paths or store URLs of files, folders and globs, or `-` for standard input.
    pub fn new(files: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { files: files.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Says how to read the files, where that cannot be detected.
    pub fn input(self, input: InputOptions) -> Self {
        Self { input, ..self }
    }

    /// Makes the table if it is missing. One that exists must agree with the definition, and with stated columns.
    pub fn create(self, columns: NewColumns, definition: DefinitionSettings) -> Self {
        Self { create: Some((columns, definition)), ..self }
    }

    /// Adds and widens columns until the table holds the files. The change is stored only with their rows.
    pub fn merge_schema(self, merge_schema: bool) -> Self {
        Self { merge_schema, ..self }
    }

    /// Names input columns that hold paths of local files, whose bytes go in the BLOB columns of the same names.
    pub fn blob_paths(self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { blob_paths: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Says what the rows are, such as deletes or a merge.
    pub fn writer_settings(self, writer: WriterSettings) -> Self {
        Self { writer, ..self }
    }

    /// Says who commits, and whether to compact afterwards.
    pub fn committer_settings(self, committer: CommitterSettings) -> Self {
        Self { committer, ..self }
    }

    /// Gives the commit's identifier, or what it overwrites.
    pub fn commit_settings(self, commit: CommitSettings) -> Self {
        Self { commit, ..self }
    }

    /// Is told of warnings and of each step, on any thread.
    pub fn on_event(self, listener: impl Fn(LoadEvent<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), ..self }
    }

    /// Writes the files as one commit. `location` and `options` are those of [`Table::open`].
    pub fn commit(&self, location: &str, options: &Options) -> Result<Loaded> {
        let mut loaded = Run { load: self, location, options }.start(&|run, table, inputs| {
            let mut committer = table.committer(&self.committer.clone().into())?;
            run.transact(table, inputs, |writer| committer.commit_writer(writer, &self.commit.clone().into()))
        })?;
        if let Some(schema) = loaded.schema.as_mut().filter(|_| loaded.outcome.duplicate) {
            schema.changes.clear();
        }
        Ok(loaded)
    }

    /// Phase one: makes the files' rows durable but not visible. The table must exist.
    pub fn prepare(&self, location: &str, options: &Options) -> Result<Loaded<Prepared>> {
        if self.create.is_some() {
            return Err(Error::invalid("a prepared write cannot make its table; create the table first"));
        }
        Run { load: self, location, options }.start(&|run, table, inputs| run.transact(table, inputs, Writer::prepare))
    }

    /// Whether [`commit`](Self::commit) would leave the table's columns as they are. It changes nothing.
    pub fn fits_table(&self, location: &str, options: &Options) -> Result<bool> {
        let awaited = MergeSchemaSettings { deferred: true, ..Default::default() }.into();
        let nothing = || Columns::Arrow(arrow_schema::Schema::empty().into());
        let run = Run { load: self, location, options };
        Ok(run.start(&|_, table, _| Ok(table.merge_schema(nothing(), &awaited)?.changes.is_empty()))?.outcome)
    }

    /// Makes the table or merges its schema as [`commit`](Self::commit) would, but adds no rows. A bad row fails it
    /// before anything changes.
    pub fn fit_table(&self, location: &str, options: &Options) -> Result<()> {
        let fitted = Run { load: self, location, options }.start(&|run, table, inputs| {
            let Prepared { messages, .. } = run.transact(table, inputs, Writer::prepare)?;
            table.committer(&Default::default())?.abort(&messages)
        });
        fitted.map(drop)
    }

    fn open(&self, files: &[String], input: &InputOptions, options: &Options) -> Result<Inputs> {
        let same_columns = self.writer.merge.unwrap_or(self.writer.on.is_some());
        let inputs = Inputs::open(files, &InputOptions { same_columns, ..input.clone() }, options)?;
        Ok(match self.listener.clone() {
            Some(listener) => inputs.on_note(move |note| listener(LoadEvent::Warning(note))),
            None => inputs,
        })
    }

    fn tell(&self, event: LoadEvent<'_>) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }

    fn deletes(&self) -> bool {
        self.writer.rows.row_kind == Some(RowKind::Delete)
    }
}

/// A load into one table.
struct Run<'a> {
    load: &'a Load,
    location: &'a str,
    options: &'a Options,
}

/// Writes all input and ends the transaction. It runs again after a lost race.
type Write<'a, T> = dyn Fn(&Run<'_>, &Table, Inputs) -> Result<T> + 'a;

impl Run<'_> {
    fn start<T>(&self, write: &Write<'_, T>) -> Result<Loaded<T>> {
        let load = self.load;
        if load.files.is_empty() {
            return Err(Error::invalid("there is no file to load"));
        }
        if load.merge_schema && load.deletes() {
            return Err(Error::invalid("the keys to delete cannot change the schema"));
        }
        let inputs = load.open(&load.files, &load.input, self.options)?;
        match &load.create {
            Some((columns, definition)) => self.create_and_write((columns, definition), inputs, write),
            None => self.write_to(&self.announced(self.open()?)?, inputs, write),
        }
    }

    fn find(&self) -> Result<Option<Table>> {
        let is_on_branch = self.options.branch.as_ref().is_some_and(|name| name != "main");
        let mut options = self.options.clone();
        options.serves_one_load = true;
        match Table::open(self.location, &options) {
            Err(error) if error.kind() == ErrorKind::NotFound && !is_on_branch => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn open(&self) -> Result<Table> {
        self.find()?.ok_or_else(|| self.no_table().with_detail("setting", "create"))
    }

    fn no_table(&self) -> Error {
        Error::new(ErrorKind::NotFound, format!("there is no table at {}", self.location))
    }

    fn announced(&self, table: Table) -> Result<Table> {
        if self.load.listener.is_some() {
            self.load.tell(LoadEvent::Opened(&*table.describe()?));
        }
        Ok(table)
    }

    fn write_to<T>(&self, table: &Table, inputs: Inputs, write: &Write<'_, T>) -> Result<Loaded<T>> {
        match self.load.merge_schema {
            true => self.merge_schema_and_write(table, inputs, write),
            false => Ok(Loaded { outcome: write(self, table, inputs)?, schema: None }),
        }
    }
}

impl<T> Deref for Loaded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.outcome
    }
}

/// Leaves out the files, whose URLs may hold credentials.
impl fmt::Debug for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Load").field("input", &self.input).field("writer", &self.writer).finish_non_exhaustive()
    }
}
