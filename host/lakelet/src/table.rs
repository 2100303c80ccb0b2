use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use wasmtime::component::{Resource, ResourceAny};

use crate::bindings::tables::{self, GuestTable};
#[cfg(doc)]
use crate::contract;
use crate::contract::{AlterReport, BackupReport, CreateSettings, Description, RestoreReport, Support};
use crate::reader::Source;
use crate::sandbox::{Answer, Call, Pool, StoreHandle, WasmStore};
use crate::session::{Definition, Session};
use crate::{Committer, Error, JsonLines, Options, Reader, Report, Result, Settings, Writer, catalog, ipc, storage};

/// Columns for a new table, or to merge into one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Columns {
    /// Such as `id BIGINT NOT NULL, tags ARRAY<STRING>, n INT DEFAULT 0`.
    Sql(String),
    /// The fields of an Arrow schema.
    Arrow(SchemaRef),
}

impl Columns {
    pub(crate) fn encoded(self) -> Result<tables::Columns> {
        Ok(match self {
            Self::Sql(text) => tables::Columns::Sql(text),
            Self::Arrow(schema) => tables::Columns::Arrow(ipc::encode(&RecordBatch::new_empty(schema), Vec::new())?),
        })
    }
}

/// A Paimon table.
///
/// Its clones, writers, committers and readers share one instance of the component, so their
/// calls take turns. Open the table again for work that should run at the same time.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) session: Arc<Session>,
}

impl Table {
    /// Makes a table at a path, or at a `file`, `s3`, `oss`, `gs`, `az`, `abfss` or `hdfs` URL. With [`Options::catalog`],
    /// `location` is `database.table`, here and for [`open`](Self::open).
    ///
    /// It takes [`contract::CreateSettings`].
    pub fn create(location: &str, columns: Columns, settings: &Settings, options: &Options) -> Result<Self> {
        // After a trap, the table is opened again on the branch of its options.
        if settings.get("branch").is_some() {
            return Err(Error::invalid("give the branch with `Options::branch`, and not as a setting"));
        }
        if options.catalog.is_some()
            && let Ok(settings @ CreateSettings { if_not_exists: true, .. }) = settings.clone().parse()
        {
            return catalog::find_or_register(location, columns, settings, options);
        }
        let definition = Definition { columns: columns.encoded()?, settings: settings.clone() };
        Ok(Self { session: Session::start(location, Some(definition), options)? })
    }

    /// Opens a table, also one that this build cannot write.
    pub fn open(location: &str, options: &Options) -> Result<Self> {
        Ok(Self { session: Session::start(location, None, options)? })
    }

    /// Fails with [`ErrorKind::AlreadyExists`] unless the table has these columns, keys, options and comment. What is
    /// left out always agrees. It takes [`contract::CheckDefinitionSettings`].
    pub fn check_definition(&self, columns: Option<Columns>, settings: &Settings) -> Result<()> {
        let columns = columns.map(Columns::encoded).transpose()?;
        self.ask(|store, guest, table| guest.call_check_definition(store, table, columns.as_ref(), &settings.pairs))
    }

    /// Reports the columns, keys, options, newest snapshot and any warnings.
    pub fn describe(&self) -> Result<Report<Description>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_describe(store, table))?)
    }

    /// Reports whether this build can `read` and `write` the table, and the `obstacles`.
    pub fn support(&self) -> Result<Report<Support>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_support(store, table))?)
    }

    /// The table's columns.
    pub fn arrow_schema(&self) -> Result<SchemaRef> {
        Ok(ipc::decode(self.ask(|store, guest, table| guest.call_arrow_schema(store, table))?)?.0)
    }

    /// Changes the definition: all changes, in order, as one new schema.
    ///
    /// ```no_run
    /// # fn grow(table: &lakelet::Table) -> lakelet::Result<()> {
    /// let changes = lakelet::Settings::new().with("add-column", "note STRING");
    /// table.alter(&changes.with("set-type", "quantity").with("to", "BIGINT"))?;
    /// # Ok(())
    /// # }
    /// ```
    pub fn alter(&self, changes: &Settings) -> Result<Report<AlterReport>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_alter(store, table, &changes.pairs))?)
    }

    /// Adds and widens columns until the table can hold these. It takes [`contract::MergeSchemaSettings`].
    pub fn merge_schema(&self, columns: Columns, settings: &Settings) -> Result<Report<AlterReport>> {
        let columns = columns.encoded()?;
        Report::parse(
            &self.ask(|store, guest, table| guest.call_merge_schema(store, table, &columns, &settings.pairs))?,
        )
    }

    /// Reads a snapshot as Arrow batches. It takes [`contract::ScanSettings`].
    pub fn scan(&self, settings: &Settings) -> Result<Reader> {
        Reader::open(&self.session, Source::Snapshot, settings)
    }

    /// Reads a snapshot as JSON lines. The settings are those of [`scan`](Self::scan), without `format`.
    pub fn scan_as_json_lines(&self, settings: &Settings) -> Result<JsonLines> {
        JsonLines::open(&self.session, Source::Snapshot, settings)
    }

    /// Reads what a streaming reader sees of a range of snapshots, with the further columns `_snapshot` and `_kind`.
    /// It takes [`contract::ChangesSettings`].
    pub fn changes(&self, settings: &Settings) -> Result<Reader> {
        Reader::open(&self.session, Source::Changes, settings)
    }

    /// Reads changes as JSON lines. The settings are those of [`changes`](Self::changes), without `format`.
    pub fn changes_as_json_lines(&self, settings: &Settings) -> Result<JsonLines> {
        JsonLines::open(&self.session, Source::Changes, settings)
    }

    /// The next snapshot that a consumer will read, or nothing for an unknown consumer.
    pub fn consumer(&self, id: &str) -> Result<Option<u64>> {
        self.ask(|store, guest, table| guest.call_consumer(store, table, id, None))
    }

    /// Stores the next snapshot that a consumer will read. Expiry keeps that one and all later ones.
    ///
    /// It works after a cancellation too, so that changes that were handled are not read again.
    pub fn set_consumer(&self, id: &str, next_snapshot: u64) -> Result<()> {
        let call = Call::default().cleaning_up();
        self.ask_as(call, |store, guest, table| guest.call_consumer(store, table, id, Some(next_snapshot))).map(drop)
    }

    /// Makes a writer. It takes [`contract::WriterSettings`].
    pub fn writer(&self, settings: &Settings) -> Result<Writer> {
        Writer::open(&self.session, settings)
    }

    /// Makes a committer. It takes [`contract::CommitterSettings`].
    pub fn committer(&self, settings: &Settings) -> Result<Committer> {
        Committer::open(&self.session, settings)
    }

    /// Copies one snapshot to a path or URL, as a restore point of the table there. After any failure, the same call
    /// resumes. It takes [`contract::BackupSettings`].
    pub fn backup(&self, destination: &str, settings: &Settings) -> Result<Report<BackupReport>> {
        let destination = storage::open(destination, &self.session.sandbox.options)?;
        let scratch = self.session.new_scratch(settings);
        Report::parse(&self.ask(|store, guest, table| {
            let (destination, scratch) =
                (store.data_mut().lend_other(&destination)?, store.data_mut().lend_scratch(&scratch)?);
            guest.call_backup(store, table, destination, &settings.pairs, Some(scratch))
        })?)
    }

    /// Makes a table at an empty path or URL from a restore point of this backup. It takes [`contract::RestoreSettings`].
    pub fn restore(&self, target: &str, settings: &Settings) -> Result<Report<RestoreReport>> {
        let target = storage::open(target, &self.session.sandbox.options)?;
        Report::parse(&self.ask(|store, guest, table| {
            let target = store.data_mut().lend_other(&target)?;
            guest.call_restore(store, table, target, &settings.pairs)
        })?)
    }

    /// Makes an ingester for the stage folder at a path or URL, where the component may read, write and delete.
    /// It takes [`contract::IngesterSettings`].
    #[cfg(feature = "input")]
    pub fn ingester(&self, stage: &str, settings: &Settings) -> Result<crate::Ingester> {
        crate::Ingester::open(self, &self.session, stage, settings)
    }

    pub(crate) fn ask<T>(
        &self,
        run: impl FnOnce(&mut WasmStore, GuestTable<'_>, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        self.ask_as(Call::default(), run)
    }

    /// For an operation that rewrites files, which is lent scratch space and threads.
    pub(crate) fn ask_with_workspace<T>(
        &self,
        settings: &Settings,
        run: impl FnOnce(
            &mut WasmStore,
            GuestTable<'_>,
            ResourceAny,
            Resource<StoreHandle>,
            Option<Resource<Pool>>,
        ) -> Answer<T>,
    ) -> Result<T> {
        let scratch = self.session.new_scratch(settings);
        self.ask(|store, guest, table| {
            let (scratch, pool) = store.data_mut().lend_workspace(&scratch)?;
            run(store, guest, table, scratch, pool)
        })
    }

    fn ask_as<T>(
        &self,
        call: Call,
        run: impl FnOnce(&mut WasmStore, GuestTable<'_>, ResourceAny) -> Answer<T>,
    ) -> Result<T> {
        let mut open = self.session.enter()?;
        let table = open.table;
        open.call(call, |store, guest| run(store, guest.table(), table))
    }
}
