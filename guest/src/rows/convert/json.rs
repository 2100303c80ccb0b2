//! JSON as input. Each level is cut into the texts of its values, so numbers keep
//! their digits, and nothing recurses deeper than the table's own types.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::StringBuilder;
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_select::concat::concat;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::column::{self, Source};
use super::fault::{Flaw, index_of, shortened, within};
use super::names::Names;
use super::nested::{Groups, build_array, build_map, build_row, member_names};
use super::size::{Tally, ensure_fits};
use super::variant;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_JSON_NESTING;
use crate::model::types::{DataType, TypeKind};

/// The number of rows, which is that of the lines that are not blank.
pub fn count_json_rows(lines: &[u8]) -> usize {
    filled_lines(lines).count()
}

pub fn filled_lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut start = 0;
    memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]).filter_map(move |end| {
        let line = &bytes[start..end];
        start = end + 1;
        // Files that were joined end to end have a byte order mark in the middle.
        Some(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line).trim_ascii()).filter(|line| !line.is_empty())
    })
}

/// One source for each name, from the first lines.
pub fn split_lines<'a>(lines: &'a [u8], rows: usize, names: &Names) -> Result<Vec<Source<'a>>> {
    let mut objects = Objects::new(names, rows);
    for (index, line) in filled_lines(lines).take(rows).enumerate() {
        let added = match str::from_utf8(line) {
            Ok(line) if line.starts_with('{') => objects.add(index, line),
            Ok(line) => {
                Err(Error::invalid(format!("expected one JSON object on the line but found {}", shortened(line))))
            }
            Err(error) => Err(Error::invalid(format!("the line is not UTF-8 at byte {}", error.valid_up_to() + 1))),
        };
        added.map_err(|error| error.at_index(index))?;
    }
    Ok(objects.into_sources().collect())
}

/// Converts cells that are each valid JSON, or empty.
pub fn convert(cells: &[&str], kind: &TypeKind, mask: Option<&NullBuffer>) -> Result<ArrayRef> {
    let values = cells.iter().enumerate().map(|(index, &cell)| {
        (!cell.is_empty() && cell != "null" && mask.is_none_or(|mask| mask.is_valid(index))).then_some(cell)
    });
    if *kind == TypeKind::Variant || kind.is_nested() && !cells.iter().any(|cell| cell.starts_with('"')) {
        return convert_containers(&values.map(Option::unwrap_or_default).collect::<Vec<_>>(), kind);
    }
    let mut texts = StringBuilder::with_capacity(cells.len(), cells.iter().map(|cell| cell.len()).sum());
    for (index, cell) in values.enumerate() {
        texts.append_option(cell.map(unquoted).transpose().map_err(|error| error.at_index(index))?);
    }
    column::convert(&(Arc::new(texts.finish()) as ArrayRef), kind, None)
}

/// A string's contents, and any other value as it was written.
pub fn unquoted(cell: &str) -> Result<Cow<'_, str>> {
    match cell.as_bytes() {
        [b'"', inner @ .., b'"'] if !inner.contains(&b'\\') => Ok(cell[1..cell.len() - 1].into()),
        [b'"', ..] => serde_json::from_str::<String>(cell).map(Cow::Owned).map_err(|error| not_json(cell, &error)),
        [b'[' | b'{', ..] if depth(cell) > MAX_JSON_NESTING => {
            Err(Error::invalid(format!("JSON nests at most {MAX_JSON_NESTING} deep")))
        }
        _ => Ok(cell.into()),
    }
}

fn depth(json: &str) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0_usize, 0, false);
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', _) => in_string = !in_string,
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

/// Converts arrays and objects that are not yet known to be valid. An empty cell is null.
pub fn convert_containers(cells: &[&str], kind: &TypeKind) -> Result<ArrayRef> {
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(cells.len(), |index| !cells[index].is_empty()));
    let nulls = Some(nulls).filter(|nulls| nulls.null_count() > 0);
    let misshapen = |cell: &str| Flaw::Spelling.error(kind, &shortened(cell));
    match kind {
        TypeKind::Variant => variant::from_json(cells),
        TypeKind::Row(members) => {
            let names = member_names(members);
            let mut objects = Objects::new(&names, cells.len());
            for (index, &cell) in cells.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
                let added = if cell.starts_with('{') { objects.add(index, cell) } else { Err(misshapen(cell)) };
                added.map_err(|error| {
                    if error.place.column.is_some() { within(error, ".") } else { error }.at_index(index)
                })?;
            }
            build_row(members, objects.into_sources(), nulls, cells.len())
        }
        TypeKind::Array(element) => {
            let mut elements = Blocks::new(element);
            let offsets = split_each(cells, &mut |cell| {
                if !cell.starts_with('[') {
                    return Err(misshapen(cell));
                }
                split(cell, Elements(&mut |element| elements.push(element))).map(|()| elements.len())
            })?;
            build_array(element, Groups { offsets, nulls }, elements.finish())
        }
        _ => {
            let mut entries = Vec::new();
            let offsets = split_each(cells, &mut |cell| {
                if !cell.starts_with('{') {
                    return Err(misshapen(cell));
                }
                split(cell, Members(&mut entries))?;
                ensure_fits(size_of_val(entries.as_slice()) as u64).map(|()| entries.len())
            })?;
            let (keys, values) = entries.into_iter().map(|(key, value): (&RawValue, _)| (key.get(), value)).unzip();
            build_map(kind, Groups { offsets, nulls }, &Source::Json(keys), &Source::Json(values))
        }
    }
}

/// Where each cell's items begin. `split` takes a cell's items, and gives the count of all so far.
fn split_each<'a>(cells: &[&'a str], split: &mut dyn FnMut(&'a str) -> Result<usize>) -> Result<OffsetBuffer<i32>> {
    let (mut offsets, mut items) = (Vec::with_capacity(cells.len() + 1), 0);
    offsets.push(0);
    for (index, cell) in cells.iter().enumerate() {
        if !cell.is_empty() {
            items = split(cell).map_err(|error| error.at_index(index))?;
        }
        offsets.push(items as i32);
    }
    Ok(OffsetBuffer::new(offsets.into()))
}

/// Converts the elements of arrays a block at a time, since a cell for each takes far more than its text.
struct Blocks<'a> {
    element: &'a DataType,
    cells: Vec<&'a str>,
    /// How many elements came before those.
    earlier: usize,
    converted: Result<Vec<ArrayRef>>,
    tally: Tally,
}

impl<'a> Blocks<'a> {
    const CELLS: usize = 1 << 18;

    fn new(element: &'a DataType) -> Self {
        Self { element, cells: Vec::new(), earlier: 0, converted: Ok(Vec::new()), tally: Tally::default() }
    }

    fn len(&self) -> usize {
        self.earlier + self.cells.len()
    }

    fn push(&mut self, cell: &'a str) {
        if self.cells.len() == Self::CELLS {
            self.convert();
        }
        self.cells.push(cell);
    }

    fn convert(&mut self) {
        let earlier = self.earlier;
        self.earlier = self.len();
        let source = Source::Json(std::mem::take(&mut self.cells));
        let Ok(converted) = &mut self.converted else { return };
        match source.convert_strictly(self.element, None).and_then(|block| self.tally.add(&block).map(|()| block)) {
            Ok(block) => converted.push(block),
            Err(error) => {
                self.converted = Err(match index_of(&error) {
                    Some(index) => error.at_index(earlier + index),
                    None => error,
                });
            }
        }
    }

    fn finish(mut self) -> Result<ArrayRef> {
        self.convert();
        Ok(concat(&self.converted?.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
    }
}

/// Sorts the members of objects into one list of cells for each name.
struct Objects<'a, 'n> {
    names: &'n Names,
    rows: usize,
    /// Empty for a name that no object has had yet.
    cells: Vec<Vec<&'a str>>,
    cell_bytes: u64,
    members: Vec<(Name<'a>, &'a str)>,
    /// The name and slot last seen at each place in an object. Most objects repeat them.
    usual: Vec<(Cow<'a, str>, usize)>,
}

impl<'a, 'n> Objects<'a, 'n> {
    fn new(names: &'n Names, rows: usize) -> Self {
        let cells = vec![Vec::new(); names.count()];
        Self { names, rows, cells, cell_bytes: 0, members: Vec::new(), usual: Vec::new() }
    }

    fn add(&mut self, index: usize, object: &'a str) -> Result<()> {
        self.members.clear();
        split(object, Members(&mut self.members))?;
        for (place, (Name(name), value)) in self.members.iter().enumerate() {
            match self.usual.get_mut(place) {
                Some(usual) if usual.0 == *name => {}
                Some(usual) => *usual = (name.clone(), self.names.find(name)?),
                None => self.usual.push((name.clone(), self.names.find(name)?)),
            }
            let slot = self.usual[place].1;
            let cells = &mut self.cells[slot];
            if cells.is_empty() {
                self.cell_bytes += self.rows as u64 * size_of::<&str>() as u64;
                ensure_fits(self.cell_bytes)?;
                cells.resize(self.rows, "");
            }
            if !std::mem::replace(&mut cells[index], value).is_empty() {
                let first = self.usual.iter().find(|usual| usual.1 == slot).map_or(name, |usual| &usual.0);
                return Err(self.names.given_twice(slot, first, name));
            }
        }
        Ok(())
    }

    fn into_sources(self) -> impl Iterator<Item = Source<'a>> + use<'a> {
        let rows = self.rows;
        self.cells
            .into_iter()
            .map(move |cells| if cells.is_empty() { Source::Absent(rows) } else { Source::Json(cells) })
    }
}

pub fn split<'a>(json: &'a str, visitor: impl Visitor<'a, Value = ()>) -> Result<()> {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.deserialize_any(visitor).and_then(|()| parser.end()).map_err(|error| not_json(json, &error))
}

pub fn not_json(json: &str, error: &serde_json::Error) -> Error {
    let cause = error.to_string().replace(" at line 1 column ", " at byte ");
    Error::invalid(format!("expected JSON but found {}: {cause}", shortened(json)))
}

pub struct Elements<'a, 'v>(pub &'v mut dyn FnMut(&'a str));

impl<'a> Visitor<'a> for Elements<'a, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut array: A) -> std::result::Result<(), A::Error> {
        while let Some(element) = array.next_element::<&RawValue>()? {
            self.0(element.get());
        }
        Ok(())
    }
}

/// Borrowed unless it has an escape.
#[derive(Clone, Deserialize)]
#[serde(transparent)]
pub struct Name<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An object's keys, and the texts of its values.
pub struct Members<'a, 'v, K>(pub &'v mut Vec<(K, &'a str)>);

impl<'a, K: Deserialize<'a>> Visitor<'a> for Members<'a, '_, K> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut object: A) -> std::result::Result<(), A::Error> {
        while let Some((key, value)) = object.next_entry::<K, &RawValue>()? {
            self.0.push((key, value.get()));
        }
        Ok(())
    }
}
