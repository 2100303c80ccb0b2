//! The rows that a statement on an append table removed and added, without those that it only copied.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use arrow_array::{ArrayRef, BooleanArray};
use arrow_row::{RowConverter, SortField};
use arrow_select::filter::filter;
use xxhash_rust::xxh64::xxh64;

use super::{Projection, TableRows};
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::model::schema::{Layout, row_id_field};
use crate::table::{Deletions, Span, Table};

/// Hexadecimal, since `clean` knows a data file by a name that has only such counters.
const MARK: &str = "-0f-";
const MARK_LENGTH: usize = MARK.len() + 8;

/// A part of the name of each file that takes the place of this one, or lies over it.
pub fn copy_mark(original: &str) -> String {
    format!("{MARK}{:08x}", crc32fast::hash(original.as_bytes()))
}

/// The files of one snapshot, and what masks their rows.
pub struct Side {
    pub files: Vec<Entry>,
    pub deletions: Deletions,
}

/// Groups the files that differ between two snapshots, so that a row and its copy are in one group.
pub fn changed_files(table: &Table, layout: &Layout, sides: [&Side; 2]) -> Result<Vec<[Vec<Entry>; 2]>> {
    let mut spans = BTreeMap::<String, [Option<Span>; 2]>::new();
    for (place, side) in sides.into_iter().enumerate() {
        for span in Span::all(layout, side.files.clone())? {
            let name = span.anchor().file.name.clone();
            spans.entry(name).or_default()[place] = Some(span);
        }
    }
    let mut groups = BTreeMap::<String, [Vec<Entry>; 2]>::new();
    for (name, pair) in &spans {
        if pair[0] == pair[1] && sides[0].deletions.masks_alike(&sides[1].deletions, &table.storage, name)? {
            continue;
        }
        let of_original = name.rfind(MARK).and_then(|at| name.get(at..at + MARK_LENGTH)).filter(|_| pair[0].is_none());
        let group = groups.entry(of_original.map_or_else(|| copy_mark(name), str::to_owned)).or_default();
        for (files, span) in group.iter_mut().zip(pair) {
            files.extend(span.iter().flat_map(|span| span.files.iter().chain(&span.blobs)).cloned());
        }
    }
    Ok(groups.into_values().collect())
}

/// The rows that the first side has more often than the second.
pub struct Difference {
    /// They read all of the table's columns, and then any lineage.
    projections: [Rc<Projection>; 2],
    files: [Vec<Entry>; 2],
    /// How many of the columns tell rows apart: all but the sequence number.
    telling: usize,
    wanted: Vec<usize>,
    /// Once the sides are compared: the first one's rows, and by their hashes how many are yet to be given.
    compared: Option<(TableRows, Option<Surplus>)>,
}

type Surplus = HashMap<(u64, u64), i64>;

impl Difference {
    pub fn new(projections: [Rc<Projection>; 2], files: [Vec<Entry>; 2], wanted: &[usize]) -> Self {
        let telling = projections[0].fields.iter().take_while(|field| field.id <= row_id_field().id).count();
        Self { projections, files, telling, wanted: wanted.to_vec(), compared: None }
    }

    /// There may be no row in them.
    pub fn next_columns(&mut self) -> Result<Option<Vec<ArrayRef>>> {
        if self.compared.is_none() {
            let surplus = (!self.files[1].is_empty()).then(|| self.compare()).transpose()?;
            self.compared = Some((self.rows(0)?, surplus));
        }
        let Some((rows, surplus)) = &mut self.compared else { return Ok(None) };
        let is_spent = surplus.as_ref().is_some_and(HashMap::is_empty);
        let Some(columns) = (if is_spent { None } else { rows.next_columns()? }) else { return Ok(None) };
        let wanted = self.wanted.iter().map(|&place| &columns[place]);
        let Some(surplus) = surplus else { return Ok(Some(wanted.cloned().collect())) };
        let kept = hashes(&columns[..self.telling])?.into_iter().map(|hash| {
            let is_extra = surplus.contains_key(&hash);
            if is_extra {
                add(surplus, hash, -1);
            }
            is_extra
        });
        let kept = BooleanArray::from(kept.collect::<Vec<_>>());
        wanted.map(|column| Ok(filter(column, &kept)?)).collect::<Result<_>>().map(Some)
    }

    fn rows(&self, side: usize) -> Result<TableRows> {
        TableRows::new(&self.projections[side], self.files[side].clone())
    }

    /// Copies keep their order, so reading the sides abreast holds little more than the rows that differ.
    fn compare(&self) -> Result<Surplus> {
        let (mut sides, mut read, mut surplus) = ([self.rows(0)?, self.rows(1)?], [0, 0], Surplus::new());
        while read != [u64::MAX; 2] {
            self.projections[0].table.platform().check_cancelled()?;
            let side = usize::from(read[1] < read[0]);
            let Some(columns) = sides[side].next_columns()? else {
                read[side] = u64::MAX;
                continue;
            };
            read[side] += columns[0].len() as u64;
            hashes(&columns[..self.telling])?.into_iter().for_each(|hash| add(&mut surplus, hash, [1, -1][side]));
        }
        surplus.retain(|_, count| *count > 0);
        Ok(surplus)
    }
}

fn add(surplus: &mut Surplus, hash: (u64, u64), count: i64) {
    match surplus.entry(hash) {
        Slot::Occupied(slot) if *slot.get() == -count => drop(slot.remove()),
        slot => *slot.or_default() += count,
    }
}

fn hashes(columns: &[ArrayRef]) -> Result<Vec<(u64, u64)>> {
    let converter = RowConverter::new(columns.iter().map(|it| SortField::new(it.data_type().clone())).collect())?;
    Ok(converter.convert_columns(columns)?.iter().map(|row| (xxh64(row.data(), 0), xxh64(row.data(), 1))).collect())
}
