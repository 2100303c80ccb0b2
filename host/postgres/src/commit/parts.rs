//! A transaction's rows for one table, in parts that a rollback to a savepoint can drop.

use arrow_array::RecordBatch;
use lakelet::{CancelToken, ErrorKind, Settings, Writer};
use lakelet_plugin::{Failure, PREVIOUS_PREFIX, Result};
use pgrx::pg_sys::{self, SubTransactionId};

use super::entry::Change;
use super::intent::Intent;
use crate::remote::Remote;
use crate::threads::{Apart, blocking};

/// How long a transaction may be idle with rows that are not prepared.
const IDLE_TTL: &str = "1d";
/// A thousand years: PostgreSQL may commit them, and then stay down for any time.
const PREPARED_TTL: &str = "365000d";

/// What rows do to their table.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    Add,
    /// Each removes the row of its key.
    Delete,
    /// Each removes one equal row of an append table.
    Retract,
}

/// Rows share a writer only if they agree in this.
#[derive(Clone, PartialEq)]
pub struct Manner {
    pub effect: Effect,
    pub missing_columns: Option<String>,
    /// With one, a bad row fails the call that brings it. With more, the rows must be prepared to find that out.
    pub threads: usize,
}

enum Rows {
    Open {
        writer: Box<Apart<Writer>>,
        cancel: CancelToken,
        manner: Manner,
        role: u32,
        count: u64,
    },
    Prepared(Vec<u8>),
    Truncation,
    /// They are gone, so the transaction cannot commit unless it rolls back past them.
    Lost,
}

pub struct Parts {
    pub remote: Remote,
    /// Each with the subtransaction that it began in. Only the last can be open.
    parts: Vec<(SubTransactionId, Rows)>,
    intent: Option<Intent>,
    /// Whether the intent lists rows that are not to be committed.
    has_dropped: bool,
}

pub fn random_id() -> String {
    let mut bytes = [0; 12];
    // SAFETY: the length is the array's.
    if !unsafe { pg_sys::pg_strong_random(bytes.as_mut_ptr().cast(), bytes.len()) } {
        pgrx::error!("could not generate random values");
    }
    bytes.iter().map(|byte: &u8| format!("{byte:02x}")).collect()
}

impl Parts {
    pub fn new(remote: Remote) -> Self {
        Self { remote, parts: Vec::new(), intent: None, has_dropped: false }
    }

    /// The batch comes with the count of its statement's earlier rows.
    pub fn write(
        &mut self,
        remote: &Remote,
        rows: (&RecordBatch, u64),
        wanted: &Manner,
        level: SubTransactionId,
    ) -> Result<()> {
        // A trigger that has made the rows be written may catch the error.
        self.try_write(remote, rows, wanted, level).inspect_err(|_| self.parts.push((level, Rows::Lost)))
    }

    fn try_write(
        &mut self,
        remote: &Remote,
        (batch, earlier): (&RecordBatch, u64),
        wanted: &Manner,
        level: SubTransactionId,
    ) -> Result<()> {
        // Ids rise, so whatever rolls these rows back takes those of a later subtransaction too.
        let fits = matches!(self.parts.last(), Some((began, Rows::Open { manner, role, .. }))
            if manner == wanted && level <= *began && *role == remote.target.role);
        if !fits {
            self.prepare()?;
            self.parts.push((level, open(remote, wanted)?));
        }
        let Some((began, Rows::Open { writer, cancel, count, .. })) = self.parts.last_mut() else { return Err(lost()) };
        *began = level;
        let before = std::mem::replace(count, *count + batch.num_rows() as u64);
        let written = blocking(cancel, || {
            writer.write(batch)?;
            if wanted.threads == 1 {
                // It also sends what the writer has gathered.
                writer.begin_file("")?;
            }
            Ok(())
        });
        written.map_err(|failure| Failure {
            row: failure.row.and_then(|row| (row + earlier).checked_sub(before)),
            ..failure
        })
    }

    pub fn truncate(&mut self, level: SubTransactionId) -> Result<()> {
        self.prepare().map(|()| self.parts.push((level, Rows::Truncation)))
    }

    pub fn prepare(&mut self) -> Result<()> {
        let Some((_, rows @ Rows::Open { .. })) = self.parts.last_mut() else { return Ok(()) };
        let cannot_note = |error| Failure::new(ErrorKind::Storage, format!("cannot write to pg_lakelet: {error}"));
        // SAFETY: it only reads a global.
        let database = unsafe { pg_sys::MyDatabaseId }.to_u32();
        let intent = match &mut self.intent {
            Some(intent) => intent,
            none => none.insert(Intent::begin(database, &random_id(), &self.remote.target).map_err(cannot_note)?),
        };
        let Rows::Open { mut writer, cancel, .. } = std::mem::replace(rows, Rows::Lost) else { return Ok(()) };
        let messages = blocking(&cancel, || {
            let pieces = writer.prepare()?.messages;
            let messages = pieces.iter().map(|piece| piece.as_bytes()).collect::<Vec<_>>().concat();
            intent.add(&messages).map_err(cannot_note).map(|()| messages)
        });
        *rows = Rows::Prepared(messages.map_err(without_row)?);
        Ok(())
    }

    pub fn roll_back(&mut self, level: SubTransactionId) {
        while let Some((_, rows)) = self.parts.pop_if(|(began, _)| *began >= level) {
            self.has_dropped |= matches!(rows, Rows::Prepared(_));
        }
    }

    /// Prepares what is open. Gives nothing if the table is unchanged.
    pub fn change(&mut self) -> Result<Option<Change>> {
        self.prepare()?;
        let mut change = Change::default();
        for (_, rows) in &self.parts {
            match rows {
                Rows::Prepared(messages) => change.messages.extend(messages),
                Rows::Truncation => {
                    self.has_dropped |= !change.messages.is_empty();
                    change = Change { truncates: true, messages: Vec::new() };
                }
                Rows::Open { .. } | Rows::Lost => return Err(lost()),
            }
        }
        Ok((change.truncates || !change.messages.is_empty()).then_some(change))
    }

    /// Without this call, the worker aborts whatever has not landed.
    pub fn landed(self) {
        self.intent.filter(|_| !self.has_dropped).into_iter().for_each(Intent::remove);
    }
}

/// For a count of rows that spans statements.
pub fn without_row(failure: Failure) -> Failure {
    Failure { row: None, ..failure }
}

fn lost() -> Failure {
    Failure::new(ErrorKind::Conflict, "an earlier failure has discarded rows of this transaction; run it again")
}

fn open(remote: &Remote, manner: &Manner) -> Result<Rows> {
    let cancel = CancelToken::new();
    let mut settings =
        Settings::new().with("ttl", IDLE_TTL).with("prepared-ttl", PREPARED_TTL).with("memory", remote.memory);
    match manner.effect {
        Effect::Add => settings.set("previous-prefix", PREVIOUS_PREFIX),
        Effect::Delete => settings.set("row-kind", "delete"),
        Effect::Retract => settings.set("retract", true),
    }
    manner.missing_columns.iter().for_each(|value| settings.set("missing-columns", value));
    let writer = blocking(&cancel, || Ok(remote.open(&cancel, |it| it.threads(manner.threads))?.writer(&settings)?))?;
    Ok(Rows::Open {
        writer: Apart::new(writer).into(),
        cancel,
        manner: manner.clone(),
        role: remote.target.role,
        count: 0,
    })
}
