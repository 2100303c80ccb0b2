//! Looks values up in a file of the BTree global index.

use bytes::Bytes;
use roaring::RoaringTreemap;

use crate::base::error::Result;
use crate::format::ranged::RangedFile;
use crate::format::varint;
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::rows::expression::Clause;

const FOOTER_BYTES: u64 = 52;
/// The version, and the magic.
const END: [u8; 8] = [1, 0, 0, 0, 0x49, 0x54, 0x42, 0x50];
/// A block is followed by its codec and its checksum.
const TRAILER_BYTES: u64 = 5;
/// A clause that needs more is too wide to rule much out.
const MOST_BYTES: u64 = 4 << 20;

/// The ids, from the start of the file's range, of the rows that pass the clause. Gives nothing if the file cannot
/// tell cheaply, as when its blocks are compressed.
pub fn ids_passing(file: &RangedFile, kind: &TypeKind, clause: &Clause) -> Result<Option<RoaringTreemap>> {
    let footer = file.read_before(file.size, FOOTER_BYTES)?;
    let handle = |at: usize| {
        let (start, size) = (footer[at..].first_chunk()?, footer[at + 8..].first_chunk()?);
        Some((u64::from_le_bytes(*start), u64::from(u32::from_le_bytes(*size))))
    };
    let Some((index, nulls)) = handle(20).zip(handle(32)).filter(|_| footer.ends_with(&END)) else { return Ok(None) };
    let blocks = |places: &[(u64, u64)]| -> Result<Option<Vec<Bytes>>> {
        let ranges: Vec<_> =
            places.iter().map(|&(at, size)| at..at.saturating_add(size).saturating_add(TRAILER_BYTES)).collect();
        let bytes = places.iter().map(|place| place.1).fold(0, u64::saturating_add);
        (bytes <= MOST_BYTES).then(|| file.read(&ranges)).transpose()
    };
    let wanted = blocks(&[index])?.and_then(|index| {
        let (mut places, mut least) = (Vec::new(), Datum::Null);
        for (last, mut place) in entries(&index[0])? {
            let last = key(last, kind)?;
            let place = (varint::take(&mut place)?, varint::take(&mut place)?);
            places.extend(clause.values.meets(&least, &last).then_some(place));
            least = last;
        }
        Some(places)
    });
    let Some(blocks) = wanted.map(|places| blocks(&places)).transpose()?.flatten() else { return Ok(None) };
    let null_ids =
        (clause.null && nulls.1 > 0).then(|| file.read_one(nulls.0..nulls.0.saturating_add(nulls.1))).transpose()?;
    let collect = || {
        let mut ids =
            null_ids.map_or(Ok(RoaringTreemap::new()), |bytes| RoaringTreemap::deserialize_from(&bytes[..])).ok()?;
        for block in &blocks {
            for (value, mut rows) in entries(block)? {
                let is_wanted = clause.values.contains(&key(value, kind)?);
                for _ in 0..if is_wanted { varint::take(&mut rows)? } else { 0 } {
                    ids.insert(varint::take(&mut rows)?);
                }
            }
        }
        Some(ids)
    };
    Ok(collect())
}

/// Keys and their values.
fn entries(block: &[u8]) -> Option<Vec<(&[u8], &[u8])>> {
    let (checked, checksum) = block.split_last_chunk()?;
    let [body @ .., a, b, c, d, uneven @ (0 | 1), 0] = checked else { return None };
    let starts = usize::from(*uneven).checked_mul(u32::from_le_bytes([*a, *b, *c, *d]) as usize)?.checked_mul(4)?;
    let mut body =
        body.get(..body.len().checked_sub(starts)?).filter(|_| crc32fast::hash(checked).to_le_bytes() == *checksum)?;
    let mut entries = Vec::new();
    while !body.is_empty() {
        entries.push((varint::take_with_length(&mut body)?, varint::take_with_length(&mut body)?));
    }
    Some(entries)
}

fn key<'a>(bytes: &'a [u8], kind: &TypeKind) -> Option<Datum<'a>> {
    Some(match kind {
        _ if kind.is_text() => Datum::Bytes(bytes.into()),
        TypeKind::Float => Datum::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        TypeKind::Double => Datum::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        TypeKind::Decimal { precision: 19.., .. } => Datum::from_big_endian(bytes)?,
        TypeKind::Timestamp { precision, .. } => {
            let (millis, mut rest) = bytes.split_first_chunk()?;
            let nanos = if *precision > 3 { varint::take(&mut rest)? } else { 0 };
            Datum::Int(i128::from(i64::from_le_bytes(*millis)) * 1_000_000 + i128::from(nanos))
        }
        TypeKind::Binary(_) | TypeKind::VarBinary(_) => return None,
        _ => Datum::from_big_endian(&bytes.iter().rev().copied().collect::<Vec<_>>())?,
    })
}
