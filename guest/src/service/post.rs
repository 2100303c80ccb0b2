//! One request's rows, on their way to a writer.

use std::slice::from_ref;

use lakelet_contract::{Settings, Size, Spelled};

use super::body::{self, Rows, SLICE_BYTES};
use super::call::{Call, TableName};
use super::response::{Failure, Outcome};
use super::{Head, Request};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_USER_BYTES;
use crate::model::schema::{Intake, UnknownFields};
use crate::ops::Writer;
use crate::rows::convert::write_ipc;
use crate::rows::reshape::{Reshaper, Times};
use crate::table::Table;
use crate::write::RowFormat;

const MEMORY: Size = Size(24 << 20);

/// A request whose body is yet to be unpacked.
pub struct Post {
    pub table: TableName,
    pub key: Option<String>,
    /// Those of its writer.
    pub settings: Settings,
    times: Times,
    query_hash: u32,
    pub request: Request,
}

/// A request with its rows.
pub struct Posted {
    pub table: TableName,
    pub key: Option<String>,
    pub settings: Settings,
    pub times: Times,
    /// Tells it from its repeats.
    pub id: Id,
    /// Whether other instances may write it too, so that its commit must record its id.
    pub is_handed_over: bool,
    /// Of the query and the unpacked body, if there is a key.
    pub digest: (u64, u64),
    pub rows: Rows,
    count: usize,
    /// The bad rows by their indexes, in rising order.
    pub rejects: Vec<(usize, Error)>,
    /// The indexes of those that are in the table of rejects.
    pub kept: Vec<usize>,
    /// What its unknown fields change in the table.
    pub schema_changes: Vec<String>,
    /// It is false once a change of the schema has failed, perhaps because stored values keep a column from widening.
    pub widens: bool,
}

fn idempotency_key(head: &Head) -> Result<Option<String>> {
    match head.header("idempotency-key") {
        // Bytes that are not UTF-8 all become this character, so different keys would count as one.
        Some(key) if key.contains(char::REPLACEMENT_CHARACTER) => {
            Err(Error::invalid("an Idempotency-Key must be UTF-8"))
        }
        Some(key) if !(1..=MAX_USER_BYTES).contains(&key.len()) => {
            Err(Error::invalid(format!("an Idempotency-Key has 1 to {MAX_USER_BYTES} bytes")))
        }
        key => Ok(key),
    }
}

impl Post {
    pub fn new(Call { table, query: mut settings, .. }: Call, request: Request) -> Outcome<Self> {
        let query: String = settings.pairs.iter().flat_map(|(name, value)| [name, "=", value, "&"]).collect();
        let query_hash = mur3::murmurhash3_x86_32(query.as_bytes(), 0);
        let mut take = |name| settings.pairs.extract_if(.., |(given, _)| given == name).next().map(|(_, text)| text);
        let epoch_scale = match take("epoch-unit").map(|unit| unit.to_lowercase()).as_deref() {
            None => None,
            Some("s") => Some(9),
            Some("ms") => Some(6),
            Some("us") => Some(3),
            Some("ns") => Some(0),
            Some(_) => return Err(Failure::invalid(400, "`epoch-unit` must be s, ms, us or ns")),
        };
        let truncates =
            take("truncate-fractions").map_or(Ok(false), |text| bool::parse_for("truncate-fractions", &text));
        let times = Times { epoch_scale, truncates: truncates.map_err(Error::from)? };
        if times != Times::default() && settings.get("format").is_some() {
            let message = "change events spell their times in their own way, so `format` takes neither `epoch-unit` \
                nor `truncate-fractions`";
            return Err(Failure::invalid(400, message));
        }
        Ok(Self { table, key: idempotency_key(&request.head)?, settings, times, query_hash, request })
    }

    pub fn unpack(self, id: Id) -> Outcome<Posted> {
        let Self { table, key, settings, times, query_hash, request } = self;
        let body = body::unpacked(&request.head, request.body, body::MOST_BYTES)?;
        let digest = key.as_ref().map_or((0, 0), |_| mur3::murmurhash3_x64_128(&body, query_hash));
        let rows = Rows::of(body)?;
        let count = rows.count();
        let (is_handed_over, rejects, kept, schema_changes) = Default::default();
        Ok(Posted {
            table,
            key,
            settings,
            times,
            id,
            is_handed_over,
            digest,
            rows,
            count,
            rejects,
            kept,
            schema_changes,
            widens: true,
        })
    }
}

impl Posted {
    pub fn good_rows(&self) -> usize {
        self.count - self.rejects.len()
    }

    pub fn writer(&self, table: &Table) -> Result<Writer> {
        Writer::new(table, self.settings.clone().with("memory", MEMORY), None, None)
    }

    /// Gives its good rows to the writer, as one input.
    pub fn write(&self, table: &Table, intake: &Intake, writer: &mut Writer) -> Result<()> {
        // Or one request's columns would hide those that another lacks.
        writer.begin_file("")?;
        if let Rows::Arrow(batches) = &self.rows {
            return batches
                .iter()
                .try_for_each(|it| writer.write(RowFormat::Arrow, write_ipc(it.schema_ref(), from_ref(it))?));
        }
        let (mut reshaper, mut slice) = (self.reshaper(table, intake)?, Vec::new());
        for (index, line) in self.good_lines().enumerate() {
            reshaper.write(line, &mut slice).map_err(|error| error.at_index(index))?;
            if slice.len() >= SLICE_BYTES {
                writer.write(RowFormat::JsonLines, std::mem::take(&mut slice))?;
            }
        }
        if slice.is_empty() { Ok(()) } else { writer.write(RowFormat::JsonLines, slice) }
    }

    /// Restates the row of an error of `write` as the request's.
    pub fn locate(&self, mut error: Error) -> Error {
        for (index, _) in &self.rejects {
            error.place.row = error.place.row.map(|row| row + u64::from(row > *index as u64));
        }
        error
    }

    /// As against change events.
    pub fn has_plain_rows(&self) -> bool {
        self.settings.get("format").is_none()
    }

    pub fn good_lines(&self) -> impl Iterator<Item = &[u8]> {
        let mut bad = self.rejects.iter().peekable();
        let lines = self.rows.lines().enumerate();
        lines.filter(move |(index, _)| bad.next_if(|(bad, _)| bad == index).is_none()).map(|(_, line)| line)
    }

    pub fn reshaper(&self, table: &Table, intake: &Intake) -> Result<Reshaper> {
        let unknown_fields = if self.has_plain_rows() { intake.unknown_fields.clone() } else { UnknownFields::Refuse };
        Ok(Reshaper::new(&table.schema_for_writers()?.fields, unknown_fields, self.times))
    }
}
