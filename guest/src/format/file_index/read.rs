//! Looks values up in a data file's indexes. An index that we cannot read rules nothing out.

use std::ops::Range;

use bytes::Bytes;
use roaring::RoaringBitmap;

use super::bloom::may_contain;
use super::sliced::Slices;
use super::{MAGIC, VERSION, java_text};
use crate::base::error::Result;
use crate::format::ranged::RangedFile;
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::rows::expression::Clause;

/// A larger index costs more than it is likely to save.
const MOST_BYTES: u64 = 16 << 20;
const MOST_PROBED: usize = 10_000;
/// Each takes two passes over all slices.
const MOST_RANGES: usize = 256;

pub struct StoredIndexes {
    file: RangedFile,
    listed: Vec<Listed>,
}

/// An index's column and kind as Java spells them, and its place.
type Listed = (Vec<u8>, Vec<u8>, Range<u64>);

fn int(bytes: &mut &[u8]) -> Option<i32> {
    Some(i32::from_be_bytes(bytes.split_off(..4)?.try_into().ok()?))
}

fn text(bytes: &mut &[u8]) -> Option<Vec<u8>> {
    let length = u16::from_be_bytes(*bytes.first_chunk()?);
    bytes.split_off(..2 + usize::from(length)).map(<[u8]>::to_vec)
}

impl StoredIndexes {
    pub fn new(file: RangedFile) -> Result<Self> {
        let start = file.read_one(0..file.size.min(16))?;
        let known = [&MAGIC.to_be_bytes()[..], &VERSION.to_be_bytes()].concat();
        let length = start.strip_prefix(&known[..]).and_then(|mut rest| u64::try_from(int(&mut rest)?).ok());
        let head = length.filter(|length| *length <= file.size.min(MOST_BYTES)).map(|length| file.read_one(0..length));
        let listed = head.transpose()?.and_then(|head| Self::list(head.get(16..)?)).unwrap_or_default();
        Ok(Self { file, listed })
    }

    fn list(mut head: &[u8]) -> Option<Vec<Listed>> {
        let mut listed = Vec::new();
        for _ in 0..int(&mut head)? {
            let column = text(&mut head)?;
            for _ in 0..int(&mut head)? {
                let (kind, start, length) = (text(&mut head)?, int(&mut head)?, int(&mut head)?);
                if let (Ok(start), Ok(length)) = (u64::try_from(start), u64::try_from(length)) {
                    listed.push((column.clone(), kind, start..start + length));
                }
            }
        }
        Some(listed)
    }

    fn body(&self, name: &str, kind: &str) -> Result<Option<Bytes>> {
        let (name, kind) = (java_text(name)?, java_text(kind)?);
        let place = self.listed.iter().find(|it| it.0 == name && it.1 == kind).map(|it| it.2.clone());
        let place = place.filter(|place| place.end <= self.file.size && place.end - place.start <= MOST_BYTES);
        place.map(|place| self.file.read_one(place)).transpose()
    }

    /// Whether the Bloom filter of a column, or of a map's entry, has none of the clause's values.
    pub fn lacks(&self, name: &str, kind: &TypeKind, clause: &Clause) -> Result<bool> {
        let Some(members) = clause.values.members(MOST_PROBED).filter(|_| !clause.null) else { return Ok(false) };
        let Some(filter) = self.body(name, "bloom-filter")? else { return Ok(false) };
        let stored = |value| match value {
            Datum::Int(value) => Datum::Int(value.div_euclid(nanos_in_count(kind))),
            other => other,
        };
        Ok(!members.into_iter().any(|value| may_contain(&filter, kind, &stored(value))))
    }

    /// The rows that pass the clause, if an index tells them.
    pub fn rows(&self, name: &str, kind: &TypeKind, clause: &Clause) -> Result<Option<RoaringBitmap>> {
        // The index keeps no nanoseconds.
        if matches!(kind, TypeKind::Timestamp { precision: 7.., .. }) {
            return Ok(None);
        }
        type Search = fn(&[u8], &TypeKind, &Clause) -> Option<RoaringBitmap>;
        let searches: [(_, Search); 3] = [("bitmap", rows_in), ("range-bitmap", rows_by_codes), ("bsi", rows_by_bits)];
        for (index, search) in searches {
            if let Some(rows) = self.body(name, index)?.and_then(|body| search(&body, kind, clause)) {
                return Ok(Some(rows));
            }
        }
        Ok(None)
    }
}

fn nanos_in_count(kind: &TypeKind) -> i128 {
    match kind {
        TypeKind::Timestamp { precision: ..=3, .. } => 1_000_000,
        TypeKind::Timestamp { .. } => 1000,
        _ => 1,
    }
}

fn value<'a>(bytes: &mut &'a [u8], kind: &TypeKind) -> Option<Datum<'a>> {
    let width = match kind {
        _ if kind.is_text() => usize::try_from(int(bytes)?).ok()?,
        TypeKind::Boolean | TypeKind::TinyInt => 1,
        TypeKind::SmallInt => 2,
        TypeKind::Int | TypeKind::Date | TypeKind::Time(_) | TypeKind::Float => 4,
        TypeKind::BigInt | TypeKind::Double | TypeKind::Timestamp { .. } | TypeKind::Decimal { .. } => 8,
        _ => return None,
    };
    let bytes = bytes.split_off(..width)?;
    Some(match kind {
        _ if kind.is_text() => Datum::Bytes(bytes.into()),
        TypeKind::Float => Datum::Float(f32::from_be_bytes(bytes.try_into().ok()?).into()),
        TypeKind::Double => Datum::Float(f64::from_be_bytes(bytes.try_into().ok()?)),
        _ => match Datum::from_big_endian(bytes)? {
            Datum::Int(count) => Datum::Int(count * nanos_in_count(kind)),
            other => other,
        },
    })
}

fn rows_in(mut body: &[u8], kind: &TypeKind, clause: &Clause) -> Option<RoaringBitmap> {
    let body = &mut body;
    let has_blocks = [false, true].get(usize::from(*body.split_off_first()?).checked_sub(1)?).copied()?;
    let (_rows, count, has_nulls) = (int(body)?, int(body)?, *body.split_off_first()? != 0);
    let place = |body: &mut &[u8]| int(body).filter(|_| !has_blocks || int(body).is_some());
    let mut places = Vec::new();
    if has_nulls {
        places.extend(Some(place(body)?).filter(|_| clause.null));
    }
    let blocks = if has_blocks { int(body)? } else { 1 };
    if has_blocks {
        (0..blocks).try_for_each(|_| value(body, kind).and_then(|_| int(body)).map(drop))?;
        int(body)?;
    }
    for _ in 0..blocks {
        for _ in 0..if has_blocks { int(body)? } else { count } {
            let is_wanted = clause.values.contains(&value(body, kind)?);
            places.extend(Some(place(body)?).filter(|_| is_wanted));
        }
    }
    let mut rows = RoaringBitmap::new();
    for place in places {
        match usize::try_from(place) {
            Ok(start) => rows |= RoaringBitmap::deserialize_from(body.get(start..)?).ok()?,
            // A lone row stands in place of an offset.
            Err(_) => rows.extend([!place as u32]),
        }
    }
    Some(rows)
}

fn count(bytes: &mut &[u8]) -> Option<usize> {
    int(bytes)?.try_into().ok()
}

/// What follows the version, if that is the first.
fn after_version<'a, 'b>(bytes: &'b mut &'a [u8]) -> Option<&'b mut &'a [u8]> {
    (*bytes.split_off_first()? == 1).then_some(bytes)
}

fn header<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = count(bytes)?;
    after_version(&mut bytes.split_off(..length)?).map(|rest| *rest)
}

fn bitmap(bytes: &mut &[u8]) -> Option<RoaringBitmap> {
    RoaringBitmap::deserialize_from(bytes).ok()
}

/// All of a file's rows if the clause takes nulls. Those with a value are then to be taken out.
fn with_nulls(rows: usize, clause: &Clause) -> RoaringBitmap {
    let mut all = RoaringBitmap::new();
    all.insert_range(0..if clause.null { rows as u32 } else { 0 });
    all
}

fn rows_by_bits(mut body: &[u8], kind: &TypeKind, clause: &Clause) -> Option<RoaringBitmap> {
    const BEYOND: i128 = 1 << 100;
    let (body, unit) = (after_version(&mut body)?, nanos_in_count(kind));
    let mut rows = with_nulls(count(body)?, clause);
    // The least stored count that is no less than the edge.
    let stored = |edge: Option<&Datum>| match edge {
        Some(Datum::Null) => Some(-BEYOND),
        Some(Datum::Int(value)) => Some(((*value).clamp(-BEYOND, BEYOND) + unit - 1).div_euclid(unit)),
        other => other.is_none().then_some(BEYOND),
    };
    let ranges = Some(clause.values.ranges()).filter(|ranges| ranges.len() <= MOST_RANGES)?;
    let ranges = ranges.map(|(start, end)| stored(Some(start)).zip(stored(end))).collect::<Option<Vec<_>>>()?;
    for is_negative in [false, true] {
        if *body.split_off_first()? == 0 {
            continue;
        }
        let least = i128::from(i64::from_be_bytes(*after_version(body)?.split_off(..16)?.first_chunk()?));
        let (present, width) = (bitmap(body)?, count(body).filter(|width| *width <= 64)?);
        let slices = Slices { present, bits: (0..width).map(|_| bitmap(body)).collect::<Option<_>>()? };
        rows -= &slices.present;
        for &(start, end) in &ranges {
            let (start, end) = if is_negative { (1 - end, 1 - start) } else { (start, end) };
            rows |= slices.within(start - least, end - least);
        }
    }
    Some(rows)
}

fn rows_by_codes(mut body: &[u8], kind: &TypeKind, clause: &Clause) -> Option<RoaringBitmap> {
    let (body, mut codes) = (&mut body, Vec::<Range<i128>>::new());
    let mut head = header(body)?;
    let length = count(&mut head.last_chunk::<4>()?.as_slice())?;
    let (rows, mut dictionary) = (with_nulls(count(&mut head)?, clause), body.split_off(..length)?);
    let mut head = header(&mut dictionary)?;
    let (chunks, starts_bytes, headers_bytes) = (count(&mut head)?, count(&mut head)?, count(&mut head)?);
    dictionary.split_off(..starts_bytes)?;
    let headers = &mut dictionary.split_off(..headers_bytes)?;
    for _ in 0..chunks {
        let first = value(after_version(headers)?, kind)?;
        let (code, start, others, length) = (int(headers)?, count(headers)?, count(headers)?, count(headers)?);
        int(headers)?;
        let keys = &mut dictionary.get(start.checked_add(if kind.is_text() { length } else { 0 })?..)?;
        for (code, key) in
            (i128::from(code)..).zip([Some(first)].into_iter().chain((0..others).map(|_| value(keys, kind))))
        {
            if clause.values.contains(&key?) {
                let start = codes.pop_if(|last| last.end == code).map_or(code, |last| last.start);
                codes.push(start..code + 1);
            }
        }
    }
    let width = Some(*header(body)?.first()?).filter(|width| *width <= 64 && codes.len() <= MOST_RANGES)?;
    let slices = Slices { present: bitmap(body)?, bits: (0..width).map(|_| bitmap(body)).collect::<Option<_>>()? };
    Some(codes.iter().fold(rows - &slices.present, |rows, codes| rows | slices.within(codes.start, codes.end)))
}
