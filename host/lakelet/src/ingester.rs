use std::collections::hash_map::{Entry, HashMap};
use std::fmt;
use std::sync::Arc;

use crate::bindings::tables::{IngestStep, Rows};
use crate::bindings::types;
use crate::contract::{Column, IngestReport};
use crate::input::{Format, InputError, InputOptions, Inputs, Origins, flag_hint, lines_of};
use crate::sandbox::{Call, Grant};
use crate::session::{Handle, OpenTable, Session, lost};
use crate::storage::{self, RemoteFile, Store, Writes};
use crate::{Error, ErrorKind, Report, Result, Settings, Table, batches, ipc};

type Listener = Arc<dyn Fn(&str) + Send + Sync>;
type Fitter = Box<dyn Fn(&str, &[String]) -> Result<()> + Send + Sync>;

/// Loads the files of a stage folder that have a marker `<name>.success`, each exactly once.
///
/// Any number of ingesters may share a folder, and any of them may die at any point.
pub struct Ingester {
    table: Table,
    session: Arc<Session>,
    stage: Arc<dyn Store>,
    settings: Settings,
    handle: Handle,
    writes: Arc<Writes>,
    flags: InputOptions,
    listener: Option<Listener>,
    fitter: Option<Fitter>,
}

impl Ingester {
    pub(crate) fn open(table: &Table, session: &Arc<Session>, stage: &str, settings: &Settings) -> Result<Self> {
        if session.sandbox.options.draft {
            return Err(Error::invalid(
                "this table keeps its writes to itself, so ingesting would lose the staged files",
            ));
        }
        let settings = settings.clone().with("folder", stage);
        // The component judges the format, and any of its own are read alike.
        let format = settings.get("format").map(|_| Format::DebeziumJson);
        let stage = storage::open_shared(stage, &session.sandbox.options)?;
        let handle = make(session, &mut *session.enter()?, &stage, &settings)?;
        Ok(Self {
            table: table.clone(),
            session: Arc::clone(session),
            stage,
            settings,
            handle,
            writes: session.sandbox.table.new_writes(),
            flags: InputOptions { format, ..InputOptions::default() },
            listener: None,
            fitter: None,
        })
    }

    #[doc(hidden)]
    pub fn reading(&mut self, flags: InputOptions, on_note: impl Fn(&str) + Send + Sync + 'static) -> Result<()> {
        // Bad flags must fail here, and never be put down to a file.
        Inputs::open(&[], &flags, &self.session.sandbox.options).map_err(|error| Error::invalid(error.to_string()))?;
        self.flags = flags;
        self.listener = Some(Arc::new(on_note));
        Ok(())
    }

    /// Calls `fit` with each file's name before it is read, and with those before it in its round. That may change the
    /// table's columns, as [`Load::fit_table`](crate::Load::fit_table) does. Its error is the file's.
    pub fn fit_table_with(&mut self, fit: impl Fn(&str, &[String]) -> Result<()> + Send + Sync + 'static) {
        self.fitter = Some(Box::new(fit));
    }

    /// Loads the oldest marked files as one commit, removes them, and sets the bad ones aside.
    ///
    /// After any failure it is safe to call this again.
    pub fn round(&mut self) -> Result<Report<IngestReport>> {
        let mut open = self.session.enter()?;
        // Between rounds an ingester holds nothing, so a new one serves after a trap.
        if open.find(self.handle).is_none() {
            self.handle = make(&self.session, &mut open, &self.stage, &self.settings)?;
        }
        let this = self.handle.resource;
        drop(open);
        let begin =
            || self.enter(|open| open.call(self.call(), |store, guest| guest.ingester().call_begin(store, this)));
        let (mut fitted, mut earlier, mut columns) = (HashMap::new(), Vec::new(), self.columns()?);
        let mut step = begin()?;
        loop {
            let (name, size) = match step {
                IngestStep::Decode(file) => file,
                IngestStep::Done(report) => return Report::parse(&report),
            };
            if let (Some(fit), Entry::Vacant(unseen)) = (&self.fitter, fitted.entry((name.clone(), size))) {
                let fit = unseen.insert(Grant::check_path(&name).and_then(|()| fit(&name, &earlier)).map_err(as_fault));
                earlier.extend(fit.is_ok().then(|| name.clone()));
            }
            let fit = fitted.get(&(name.clone(), size)).cloned().unwrap_or(Ok(()));
            // The round's writer has the columns that it began with, and a rival may have made the change.
            if std::mem::replace(&mut columns, self.columns()?) != columns {
                step = begin()?;
                continue;
            }
            let fault = match fit.and_then(|()| self.decode(&name, size)) {
                Err(trap) if trap.kind() == ErrorKind::Sandbox => return Err(trap),
                decoded => decoded.err().as_ref().map(fault_of),
            };
            step = self.enter(|open| {
                open.call(self.call(), |store, guest| guest.ingester().call_end_file(store, this, fault.as_ref()))
            })?;
        }
    }

    /// Nothing unless they may change.
    fn columns(&self) -> Result<Option<Vec<Column>>> {
        self.fitter.as_ref().map(|_| Ok(self.table.describe()?.into_inner().columns)).transpose()
    }

    fn decode(&self, name: &str, size: u64) -> Result<()> {
        Grant::check_path(name)?;
        let file = RemoteFile::new(&self.stage, name, size);
        let mut inputs = Inputs::of_object(name, file.clone(), &self.flags, &self.session.sandbox.options);
        if let Some(listener) = self.listener.clone() {
            inputs = inputs.on_note(move |note| listener(note));
        }
        let (mut origins, this) = (Origins::default(), self.handle.resource);
        let target = inputs.target(&self.table)?;
        let are_events = inputs.are_events();
        let write = |rows: Rows| {
            self.enter(|open| open.call(self.call(), |store, guest| guest.ingester().call_write(store, this, &rows)))
        };
        for batch in inputs.batches(target) {
            // Decoders word a failed read as they do a damaged file, and only the latter is the file's fault.
            let batch = batch.map_err(|error| file.failure().unwrap_or_else(|| blamed(&error)))?;
            origins.push(batch.origin);
            let written = if are_events {
                write(Rows::JsonLines(lines_of(&batch.rows).to_vec()))
            } else {
                batches::split(&batch.rows).try_for_each(|piece| write(Rows::Arrow(ipc::encode(&piece?, Vec::new())?)))
            };
            written.map_err(|error| placed(&error, name, &origins))?;
        }
        file.failure().map_or(Ok(()), Err)
    }

    fn call(&self) -> Call {
        Call::with_writes(&self.writes)
    }

    fn enter<T>(&self, run: impl FnOnce(&mut OpenTable) -> Result<T>) -> Result<T> {
        let mut open = self.session.current();
        open.find(self.handle).ok_or_else(|| lost("this round's rows are gone; begin another"))?;
        run(&mut open)
    }
}

impl Drop for Ingester {
    fn drop(&mut self) {
        self.session.release(self.handle, self.call().cleaning_up());
        self.writes.forget();
    }
}

impl fmt::Debug for Ingester {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ingester").finish_non_exhaustive()
    }
}

fn make(session: &Session, open: &mut OpenTable, stage: &Arc<dyn Store>, settings: &Settings) -> Result<Handle> {
    let scratch = session.new_scratch(settings);
    open.make(|store, guest, table| {
        let stage = store.data_mut().lend_other(stage)?;
        let (scratch, pool) = store.data_mut().lend_workspace(&scratch)?;
        guest.call_ingester(store, table, stage, &settings.pairs, Some(scratch), pool)
    })
}

/// A schema registry that cannot be reached is no fault of the file.
fn blamed(error: &InputError) -> Error {
    Error::new(
        if error.kind() == ErrorKind::Storage { error.kind() } else { ErrorKind::InvalidInput },
        error.to_string(),
    )
}

/// A table that cannot grow to hold a file is that file's fault.
fn as_fault(error: Error) -> Error {
    if error.kind() == ErrorKind::Unsupported { Error::invalid(error.to_string()) } else { error }
}

/// An error of the rows, with its file and line.
fn placed(error: &Error, name: &str, origins: &Origins) -> Error {
    if !matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) {
        return error.clone();
    }
    let traced = origins.trace(error).unwrap_or_else(|| InputError::refused(name, error));
    let flag = flag_hint(error).map(|flag| format!("; {flag}")).unwrap_or_default();
    Error::invalid(format!("{traced}{flag}"))
}

/// The component remembers its own failures, so only ours need their kind.
fn fault_of(error: &Error) -> types::Error {
    let kind = match error.kind() {
        ErrorKind::InvalidInput => types::ErrorKind::InvalidInput,
        _ => types::ErrorKind::Storage,
    };
    types::Error { kind, message: error.to_string(), details: Vec::new() }
}
