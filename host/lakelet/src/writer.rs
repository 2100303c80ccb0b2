use std::io::Read;
use std::sync::Arc;
use std::{fmt, mem};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use wasmtime::component::ResourceAny;

use crate::batches::{self, Gathered};
use crate::bindings::tables::Rows;
use crate::contract::PrepareReport;
use crate::sandbox::Call;
use crate::session::{Handle, OpenTable, Session, lost};
use crate::storage::{ScratchStore, Writes};
use crate::{Committer, Error, ErrorKind, Message, Report, Result, Settings, ipc};

/// A transaction after phase one: durable, and not yet visible.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prepared {
    /// All of these must go to one [`Committer::commit`] or [`Committer::abort`].
    pub messages: Vec<Message>,
    /// What was written, and when it expires.
    pub report: Report<PrepareReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Transaction {
    Empty,
    Open,
    /// Its commit may have landed, so dropping the writer must delete nothing.
    InDoubt,
}

/// Writes one transaction after another.
///
/// Rows are checked in the background, so a bad one may fail a later call. A failure removes
/// the transaction's files, and every call then repeats it until [`abort`](Self::abort).
/// Dropping a writer aborts its open transaction.
pub struct Writer {
    session: Arc<Session>,
    settings: Settings,
    handle: Handle,
    scratch: Arc<ScratchStore>,
    /// Its own, so that another writer's flush never takes the news of a failed upload.
    writes: Arc<Writes>,
    transaction: Transaction,
    /// A failure in taking rows. The component may not know of it, yet must not commit the rest.
    failure: Option<Error>,
    /// The columns that the component took last. More of the same cannot fail as a whole, so they may wait.
    accepted: Option<SchemaRef>,
    gathered: Gathered,
    /// Kept between writes, which spares the page faults of a new one.
    buffer: Vec<u8>,
    anonymous: Option<Committer>,
}

impl Writer {
    pub(crate) fn open(session: &Arc<Session>, settings: &Settings) -> Result<Self> {
        let scratch = session.new_scratch(settings);
        let handle = make(&mut *session.enter()?, &scratch, settings)?;
        Ok(Self {
            session: Arc::clone(session),
            settings: settings.clone(),
            handle,
            scratch,
            writes: session.sandbox.table.new_writes(),
            transaction: Transaction::Empty,
            failure: None,
            accepted: None,
            gathered: Gathered::default(),
            buffer: Vec::new(),
            anonymous: None,
        })
    }

    /// Says that the rows which follow in this transaction come from `path`.
    ///
    /// Its `key=value` folders give the columns that they lack. The file's batches are judged together, so a column
    /// is missing only if none of them has it.
    pub fn begin_file(&mut self, path: &str) -> Result<()> {
        self.take_rows(|writer| {
            writer.send_gathered()?;
            writer.accepted = None;
            writer.enter(|open, call, this| {
                open.call(call, |store, guest| guest.writer().call_begin_file(store, this, path))
            })?;
            // After a trap, a new writer would not know the path.
            writer.mark_open();
            Ok(())
        })
    }

    /// Adds rows, matched to the table's columns by name and converted where that loses nothing.
    ///
    /// A batch may have any size. An error about its columns comes from this very call.
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.take_rows(|writer| {
            if writer.accepted.as_ref() == Some(batch.schema_ref()) && writer.gathered.add_if_small(batch) {
                return if writer.gathered.is_full() { writer.send_gathered() } else { writer.keep_alive() };
            }
            writer.send_gathered()?;
            writer.send_batch(batch)
        })
    }

    /// Like `write`, for memory of our own: other threads read it after the call, which spares this one the copying.
    #[cfg(feature = "input")]
    pub(crate) fn write_owned(&mut self, batch: &RecordBatch) -> Result<()> {
        if batches::is_small(batch) {
            return self.write(batch);
        }
        self.take_rows(|writer| {
            writer.send_gathered()?;
            let schema = ipc::encode(&batch.slice(0, 0), Vec::new())?;
            for piece in batches::split(batch) {
                let piece = piece?;
                let (path, bytes) = writer.scratch.spool(ipc::encode_in_place(&piece)?);
                let rows = piece.num_rows() as u32;
                writer.enter(|open, call, this| {
                    open.call(call, |store, guest| {
                        guest.writer().call_write_spooled(store, this, &path, bytes, &schema, rows)
                    })
                })?;
                writer.mark_open();
            }
            writer.accepted = Some(batch.schema());
            Ok(())
        })
    }

    /// Adds whole lines of UTF-8, with one JSON object on each.
    pub fn write_json_lines(&mut self, lines: &[u8]) -> Result<()> {
        self.take_rows(|writer| {
            writer.send_gathered()?;
            for piece in batches::split_lines(lines) {
                let piece = piece?;
                let mut buffer = writer.take_buffer();
                buffer.extend_from_slice(piece);
                writer.send(Rows::JsonLines(buffer))?;
            }
            Ok(())
        })
    }

    /// Takes a blob of any size, and gives a short value that stands for it in a BLOB column of this transaction.
    pub fn write_blob(&mut self, mut blob: impl Read) -> Result<Vec<u8>> {
        const PART_BYTES: u64 = 1 << 20;
        let mut reference = None;
        self.take_rows(|writer| {
            while reference.is_none() {
                let mut part = Vec::new();
                let read = blob.by_ref().take(PART_BYTES).read_to_end(&mut part);
                let is_last = read.map_err(|cause| Error::invalid(format!("cannot read a blob: {cause}")))? == 0;
                reference = writer.enter(|open, call, this| {
                    open.call(call, |store, guest| guest.writer().call_write_blob(store, this, &part, is_last))
                })?;
                writer.mark_open();
            }
            Ok(())
        })?;
        Ok(reference.unwrap_or_default())
    }

    /// Offers a Parquet or ORC file in place of its rows.
    #[cfg(feature = "input")]
    pub(crate) fn adopt(
        &mut self,
        path: &str,
        file: &crate::storage::RemoteFile,
    ) -> Result<crate::bindings::tables::Adoption> {
        self.begin_file(path)?;
        let (source, name) = file.place();
        self.enter(|open, call, this| {
            open.call(call, |store, guest| {
                let source = store.data_mut().lend_to_read(source)?;
                guest.writer().call_adopt(store, this, source, name, file.len())
            })
        })
    }

    /// Gives each row a number, such that rows with the same one share their files. It writes nothing.
    ///
    /// Writers that divide rows by that number make no more files than one would.
    /// There are none if the table has neither partitions nor fixed buckets.
    pub fn route(&mut self, batch: &RecordBatch) -> Result<Option<Vec<u32>>> {
        let mut ask = |piece: &RecordBatch| {
            let rows = Rows::Arrow(ipc::encode(piece, Vec::new())?);
            self.enter(|open, call, this| open.call(call, |store, guest| guest.writer().call_route(store, this, &rows)))
        };
        let Some(mut numbers) = ask(&batch.slice(0, 0))? else { return Ok(None) };
        for piece in batches::split(batch) {
            numbers.extend(ask(&piece?)?.unwrap_or_default());
        }
        Ok(Some(numbers))
    }

    /// Extends the transaction's life, as a write does. It is cheap.
    pub fn keep_alive(&mut self) -> Result<()> {
        self.enter(|open, call, this| open.call(call, |store, guest| guest.writer().call_keep_alive(store, this)))
    }

    /// Phase one: makes the rows durable but not visible, and ends the transaction.
    pub fn prepare(&mut self) -> Result<Prepared> {
        let session = Arc::clone(&self.session);
        let (pieces, report) = self.end_with(&session, |open, call, this| {
            open.call(call, |store, guest| guest.writer().call_prepare(store, this))
        })?;
        Ok(Prepared {
            messages: pieces.into_iter().map(Message::from_bytes).collect(),
            report: Report::parse(&report)?,
        })
    }

    /// Commits the rows in one phase, with no user and default settings.
    /// For others, see [`Committer::commit_writer`].
    pub fn commit(&mut self) -> Result<Report> {
        let mut committer = match self.anonymous.take() {
            Some(committer) => committer,
            None => Committer::open(&self.session, &Settings::new())?,
        };
        let report = committer.commit_writer(self, &Settings::new());
        self.anonymous = Some(committer);
        report
    }

    /// Discards the rows since the last transaction ended, their files, and any failure.
    ///
    /// After a trap, the files are left for [`Table::clean`](crate::Table::clean).
    pub fn abort(&mut self) -> Result<()> {
        self.gathered = Gathered::default();
        let mut open = self.session.current();
        if let Some(this) = open.find(self.handle) {
            let call = self.call().cleaning_up();
            let aborted = open.call(call, |store, guest| guest.writer().call_abort(store, this));
            // If any rows remain, they must never be committed.
            aborted.inspect_err(|error| self.failure = Some(error.clone()))?;
        }
        self.writes.forget();
        self.failure = None;
        self.transaction = Transaction::Empty;
        Ok(())
    }

    /// Runs a call that ends the transaction, on behalf of a handle of `session`.
    pub(crate) fn end_with<T>(
        &mut self,
        session: &Arc<Session>,
        end: impl FnOnce(&mut OpenTable, Call, ResourceAny) -> Result<T>,
    ) -> Result<T> {
        if !Arc::ptr_eq(session, &self.session) {
            return Err(Error::invalid(
                "the writer and the committer come from different `Table` values; use `prepare` and `commit`",
            ));
        }
        self.take_rows(Self::send_gathered)?;
        let ended = self.enter(end);
        match &ended {
            Ok(_) => self.transaction = Transaction::Empty,
            Err(error) if error.kind() == ErrorKind::UnknownOutcome => self.transaction = Transaction::InDoubt,
            Err(_) => {}
        }
        ended
    }

    /// Runs a step that hands rows on. Its failure ends the transaction until `abort`.
    fn take_rows(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        self.repeat_failure()?;
        step(self).inspect_err(|error| {
            if self.transaction != Transaction::InDoubt {
                // The first failure is the one to tell; `clean` finds what a failed abort leaves.
                let _ = self.abort();
            }
            self.failure = Some(error.clone());
        })
    }

    fn repeat_failure(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn send_gathered(&mut self) -> Result<()> {
        mem::take(&mut self.gathered).join().iter().try_for_each(|batch| self.send_batch(batch))
    }

    fn send_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        for piece in batches::split(batch) {
            let stream = ipc::encode(&piece?, self.take_buffer())?;
            self.send(Rows::Arrow(stream))?;
        }
        self.accepted = Some(batch.schema());
        Ok(())
    }

    fn take_buffer(&mut self) -> Vec<u8> {
        self.buffer.clear();
        mem::take(&mut self.buffer)
    }

    fn send(&mut self, rows: Rows) -> Result<()> {
        self.enter(|open, call, this| open.call(call, |store, guest| guest.writer().call_write(store, this, &rows)))?;
        self.mark_open();
        let (Rows::Arrow(buffer) | Rows::JsonLines(buffer)) = rows;
        self.buffer = buffer;
        Ok(())
    }

    fn mark_open(&mut self) {
        if self.transaction == Transaction::Empty {
            self.transaction = Transaction::Open;
        }
    }

    fn call(&self) -> Call {
        Call::with_writes(&self.writes)
    }

    /// Reaches the component's writer. After a trap a new one serves, unless rows went with the old.
    fn enter<T>(&mut self, run: impl FnOnce(&mut OpenTable, Call, ResourceAny) -> Result<T>) -> Result<T> {
        self.repeat_failure()?;
        let mut open = self.session.enter()?;
        if open.find(self.handle).is_none() {
            self.handle = match self.transaction {
                Transaction::Empty => {
                    self.scratch = self.session.new_scratch(&self.settings);
                    make(&mut open, &self.scratch, &self.settings)?
                }
                Transaction::Open => return Err(lost("this writer's rows are gone; abort and write them again")),
                Transaction::InDoubt => {
                    let message = "the last commit may have landed, and this writer's rows are gone; \
                                   abort, then write and commit them again with the same user and identifier";
                    return Err(Error::new(ErrorKind::UnknownOutcome, message));
                }
            };
        }
        run(&mut open, self.call(), self.handle.resource)
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if self.transaction == Transaction::Open {
            // Nobody is left to tell; `clean` finds what a failed abort leaves.
            let _ = self.abort();
        }
        self.session.release(self.handle, self.call().cleaning_up());
        self.writes.forget();
    }
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("settings", &self.settings).finish_non_exhaustive()
    }
}

fn make(open: &mut OpenTable, scratch: &Arc<ScratchStore>, settings: &Settings) -> Result<Handle> {
    open.make(|store, guest, table| {
        let (scratch, pool) = store.data_mut().lend_workspace(scratch)?;
        guest.call_writer(store, table, &settings.pairs, Some(scratch), pool)
    })
}
