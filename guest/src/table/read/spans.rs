//! Reads rows whose columns lie in several files.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use arrow_array::ArrayRef;

use super::chain::Chain;
use super::file::{Projection, unmasked};
use crate::base::error::{Error, Result};
use crate::format::deletion::Vector;
use crate::format::manifest::Entry;
use crate::table::Span;

/// The rows of files, whether or not the table has data evolution.
pub struct TableRows {
    projection: Rc<Projection>,
    /// Each has one file, and they come next.
    plain: Option<Chain>,
    joined: Option<Joined>,
    spans: VecDeque<Span>,
}

struct Joined {
    parts: Vec<Part>,
    anchor: String,
    masked: Vector,
    position: u64,
}

/// The wanted columns that one file has.
struct Part {
    places: Vec<usize>,
    rows: Chain,
    held: Option<Vec<ArrayRef>>,
}

impl TableRows {
    pub fn new(projection: &Rc<Projection>, files: Vec<Entry>) -> Result<Self> {
        let spans = Span::all(&projection.layout, files)?.into();
        Ok(Self { projection: projection.clone(), plain: None, joined: None, spans })
    }

    /// At least one row.
    pub fn next_columns(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        loop {
            let columns = match (&mut self.plain, &mut self.joined) {
                (Some(chain), _) => chain.next_columns()?,
                (_, Some(joined)) => joined.next_columns()?,
                _ => None,
            };
            match columns {
                Some(columns) if columns[0].is_empty() => continue,
                Some(columns) => return Ok(Some(columns)),
                None => (self.plain, self.joined) = (None, None),
            }
            let alone = self.spans.iter().take_while(|span| span.files.len() + span.blobs.len() == 1).count();
            if alone > 0 {
                self.plain =
                    Some(Chain::new(&self.projection, self.spans.drain(..alone).flat_map(|it| it.files).collect()));
            } else if let Some(span) = self.spans.pop_front().filter(|_| self.projection.layout.evolves()) {
                self.joined = Some(Joined::new(&self.projection, &span)?);
            } else {
                return Ok(None);
            }
        }
    }
}

impl Joined {
    fn new(projection: &Projection, span: &Span) -> Result<Self> {
        let Projection { table, layout, fields, deletions, .. } = projection;
        let mut by_file = BTreeMap::<usize, Vec<usize>>::new();
        let mut sources = Vec::new();
        for (place, field) in fields.iter().enumerate() {
            let blobs = newest_blobs(projection, span, field.id)?;
            if !blobs.is_empty() {
                sources.push((blobs, vec![place]));
                continue;
            }
            let has_it = span.files.iter().map(|entry| table.has_column(&entry.file, field.id));
            // The newest file also gives the lineage, and nulls for a column that none has.
            let newest = has_it.collect::<Result<Vec<_>>>()?.into_iter().position(|has| has).unwrap_or(0);
            by_file.entry(newest).or_default().push(place);
        }
        sources.extend(by_file.into_iter().map(|(file, places)| (vec![span.files[file].clone()], places)));
        let part = |(files, places): (Vec<Entry>, Vec<usize>)| {
            let wanted: Vec<_> = places.iter().map(|&place| fields[place].clone()).collect();
            let projection = Projection::new(table, layout, &wanted, Default::default())?.into();
            Ok(Part { places, rows: Chain::new(&projection, files), held: None })
        };
        let anchor = span.anchor().file.name.clone();
        let masked = deletions.read(&table.storage, &[&anchor])?.pop().unwrap_or_default();
        Ok(Self { parts: sources.into_iter().map(part).collect::<Result<_>>()?, anchor, masked, position: 0 })
    }

    fn next_columns(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        for part in self.parts.iter_mut().filter(|part| part.held.is_none()) {
            part.held = part.rows.next_columns()?;
        }
        let counts = self.parts.iter().map(|part| part.held.as_ref().map_or(0, |columns| columns[0].len()));
        let rows = match (counts.clone().min(), counts.max()) {
            (Some(rows @ 1..), _) => rows,
            (_, Some(1..)) => return Err(Error::corrupt(&self.anchor, "the files of its rows differ in length")),
            _ => return Ok(None),
        };
        let mut placed = BTreeMap::new();
        for part in &mut self.parts {
            let columns = part.held.take().unwrap_or_default();
            placed.extend(part.places.iter().copied().zip(columns.iter().map(|column| column.slice(0, rows))));
            let left = columns[0].len() - rows;
            part.held = (left > 0).then(|| columns.iter().map(|column| column.slice(rows, left)).collect());
        }
        let positions = self.position..self.position + rows as u64;
        self.position = positions.end;
        unmasked(placed.into_values().collect(), &self.masked, positions).map(Some)
    }
}

/// The files that give a column's blobs, one after another.
pub fn newest_blobs(projection: &Projection, span: &Span, field_id: i32) -> Result<Vec<Entry>> {
    let (mut chosen, mut next) = (Vec::<Entry>::new(), span.ids().start);
    let mut is_whole = true;
    for entry in &span.blobs {
        if projection.table.has_column(&entry.file, field_id)? {
            let ids = entry.file.row_ids().unwrap_or_default();
            if ids.start == next {
                chosen.push(entry.clone());
                next = ids.end;
            }
            is_whole &=
                ids.end <= next && chosen.last().is_some_and(|it| it.file.max_sequence >= entry.file.max_sequence);
        }
    }
    if !is_whole || !chosen.is_empty() && next != span.ids().end {
        let name = &span.anchor().file.name;
        return Err(Error::unsupported(format!(
            "only some blobs of {name} were updated, which this build does not read"
        )));
    }
    Ok(chosen)
}
