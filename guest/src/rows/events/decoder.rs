//! Makes the rows of one table out of events.

use lakelet_contract::{EventFormat, EventSettings};

use super::debezium::is_unavailable;
use super::encoding::{Encoding, write_text};
use super::{Change, Event, Image, Parser, TableName};
use crate::base::error::{Error, Result};
use crate::model::types::Field;
use crate::rows::convert::Names;
use crate::rows::convert::json::filled_lines;

/// The member of each decoded row that holds its kind.
pub const KIND_COLUMN: &str = "_lakelet_kind";

/// What decoding needs to know of the table.
pub struct Target<'a> {
    pub fields: &'a [Field],
    /// The places of the columns that tell rows apart.
    pub key: Vec<usize>,
    /// Those of them that a rule computes, and that events therefore lack.
    pub computed_key: Vec<usize>,
    /// Whether the row before an update is stored too, in the changelog.
    pub keeps_before: bool,
    /// Columns that the source has added, each with its value in earlier rows.
    pub backfills: Vec<(String, String)>,
}

/// Rows as JSON lines.
#[derive(Default)]
pub struct Decoded {
    pub lines: Vec<u8>,
    /// For each row, the index of its event in the transaction.
    pub events: Vec<u64>,
    /// Rows by their index, each with the places of the columns whose stored values it keeps.
    pub unchanged: Vec<(usize, Vec<usize>)>,
    /// Whether all earlier rows are removed first.
    pub truncates: bool,
}

/// Lasts for one transaction.
pub struct Decoder {
    parser: Parser,
    settings: EventSettings,
    names: Names,
    /// For each column, in events that state no types.
    usual: Vec<Encoding>,
    key: Vec<usize>,
    computed_key: Vec<usize>,
    keeps_before: bool,
    backfills: Vec<(String, String)>,
    events: u64,
    table: Option<TableName>,
    skipped: Option<TableName>,
    /// A delete that may be the first half of a change of key, with its place in the log.
    held: Option<(Decoded, String)>,
}

impl Decoder {
    pub fn new(format: EventFormat, settings: &EventSettings, target: Target) -> Self {
        let Target { fields, key, computed_key, keeps_before, backfills } = target;
        Self {
            parser: Parser::new(format),
            settings: settings.clone(),
            names: Names::of_columns(fields.iter().map(|field| field.name.as_str())),
            usual: fields.iter().map(|it| Encoding::usual(format, &it.data_type.kind, settings.decimals)).collect(),
            key,
            computed_key,
            keeps_before,
            backfills,
            events: 0,
            table: None,
            skipped: None,
            held: None,
        }
    }

    /// An error's row is its event, counted over all calls.
    pub fn decode(&mut self, lines: &[u8]) -> Result<Decoded> {
        let mut rows = Decoded::default();
        for line in filled_lines(lines) {
            let event = self.parser.parse(line);
            let added = event.and_then(|event| event.iter().try_for_each(|event| self.add(event, &mut rows)));
            added.map_err(|error| error.at_index(0).after_rows(self.events))?;
            self.events += 1;
        }
        Ok(rows)
    }

    /// The row that waits for the next event, if there is one.
    pub fn flush(&mut self) -> Decoded {
        self.held.take().map(|(row, _)| row).unwrap_or_default()
    }

    /// Refuses a `source-table` that has only skipped events, since it is most likely misspelt.
    pub fn check_found(&self) -> Result<()> {
        let (None, Some(other), Some(wanted)) = (&self.table, &self.skipped, &self.settings.source_table) else {
            return Ok(());
        };
        let message = format!("`source-table` is {wanted}, but all events are of other tables, such as {other}");
        Err(Error::invalid(message).for_setting("source-table"))
    }

    fn is_ours(&mut self, table: &TableName) -> Result<bool> {
        if self.settings.source_table.as_ref().is_some_and(|wanted| !table.is(wanted)) {
            self.skipped.get_or_insert_with(|| table.clone());
            return Ok(false);
        }
        let first = self.table.get_or_insert_with(|| table.clone());
        if first != table {
            let message =
                format!("this event is of {table}, and earlier ones of {first}; choose one with `source-table`");
            return Err(Error::invalid(message).for_setting("source-table"));
        }
        Ok(true)
    }

    fn add(&mut self, event: &Event, rows: &mut Decoded) -> Result<()> {
        let is_first = self.table.is_none();
        if !self.is_ours(&event.table)? {
            return Ok(());
        }
        let follows_delete = self.held.as_ref().is_some_and(|(_, lsn)| event.lsn == Some(lsn));
        let held = self.flush();
        rows.lines.extend(held.lines);
        rows.events.extend(held.events);
        if event.truncates {
            *rows = Decoded { truncates: true, ..Decoded::default() };
        }
        for change in &event.changes {
            match change {
                Change::Insert(after) if follows_delete => self.write("+U", event, after, rows)?,
                // The first event's delete may be among those of an earlier check.
                Change::Insert(after)
                    if !is_first && let Some((name, _)) = after.iter().find(|it| self.is_gap(it.1)) =>
                {
                    let message = "the row's key has changed, and its value here is under the old key, whose delete \
                        is not the event before; give the source table REPLICA IDENTITY FULL";
                    return Err(Error::invalid(message).in_column(&*name.0));
                }
                Change::Insert(after) => self.write("+I", event, after, rows)?,
                _ if self.key.is_empty() => {
                    return Err(Error::invalid(
                        "the event changes a stored row, which needs a table with a primary key",
                    ));
                }
                Change::Delete(before) if let Some(lsn) = event.lsn => {
                    let mut row = Decoded::default();
                    self.write("-D", event, before, &mut row)?;
                    self.held = Some((row, lsn.to_owned()));
                }
                Change::Delete(before) => self.write("-D", event, before, rows)?,
                Change::Update(before, after) => {
                    let kind = before.as_ref().and_then(|before| self.retraction(before, after));
                    kind.zip(before.as_ref()).map_or(Ok(()), |(kind, before)| self.write(kind, event, before, rows))?;
                    // Only a +U takes its unchanged values from the key of the row before it.
                    let is_after_other = kind.is_none() && rows.ends_in_retraction();
                    self.write(if is_after_other { "+I" } else { "+U" }, event, after, rows)?;
                }
            }
        }
        Ok(())
    }

    /// The kind with which the row before an update is written, if it is needed.
    fn retraction(&self, before: &Image, after: &Image) -> Option<&'static str> {
        let mut is_moved = !self.computed_key.is_empty();
        for place in self.key.iter().filter(|place| !self.computed_key.contains(place)) {
            let was = self.value_at(before, *place).filter(|json| *json != "null")?;
            is_moved |= Some(was) != self.value_at(after, *place);
        }
        if is_moved { Some("-D") } else { self.keeps_before.then_some("-U") }
    }

    fn value_at<'a>(&self, image: &Image<'a>, place: usize) -> Option<&'a str> {
        image.iter().find(|(name, _)| self.place_of(&name.0) == Some(place)).map(|member| member.1)
    }

    /// Whether it stands for a value that the source has not sent.
    fn is_gap(&self, json: &str) -> bool {
        self.parser.format == EventFormat::Debezium && is_unavailable(json)
    }

    fn place_of(&self, name: &str) -> Option<usize> {
        self.names.find(name).ok()
    }

    fn write(&self, kind: &str, event: &Event, image: &Image, rows: &mut Decoded) -> Result<()> {
        let (out, mut unchanged) = (&mut rows.lines, Vec::new());
        out.push(b'{');
        for (position, (name, json)) in image.iter().enumerate() {
            let place = self.place_of(&name.0);
            write_text(&name.0, out)?;
            out.push(b':');
            if self.is_gap(json) {
                unchanged.extend(place.filter(|_| kind.starts_with('+')));
                out.extend(b"null");
            } else {
                let declared = event.declared(position, &name.0).map(|column| &column.encoding);
                let encoding = declared.or(place.map(|place| &self.usual[place])).unwrap_or(&Encoding::Plain);
                encoding.write(json, out).map_err(|error| error.in_column(&*name.0))?;
            }
            out.push(b',');
        }
        for (name, text) in self.backfills.iter().filter(|(name, _)| image.iter().all(|member| member.0.0 != *name)) {
            write_text(name, out).map(|()| out.push(b':'))?;
            write_text(text, out).map(|()| out.push(b','))?;
        }
        out.extend(["\"", KIND_COLUMN, "\":\"", kind, "\"}\n"].iter().flat_map(|text| text.bytes()));
        rows.unchanged.extend((!unchanged.is_empty()).then_some((rows.events.len(), unchanged)));
        rows.events.push(self.events);
        Ok(())
    }
}

impl Decoded {
    fn ends_in_retraction(&self) -> bool {
        self.lines.ends_with(b"-D\"}\n")
    }

    /// Restates an error's row as that of its event.
    pub fn locate(&self, mut error: Error) -> Error {
        error.place.row = error.place.row.and_then(|row| Some(self.events.get(row as usize - 1)? + 1));
        error
    }
}
