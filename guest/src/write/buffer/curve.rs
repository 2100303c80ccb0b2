//! A row's place along a space-filling curve. Values map to coordinates as in Paimon 2.1's `ZIndexer` and
//! `HilbertIndexer`, so that both engines put the same rows together.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::BinaryBuilder;

use crate::base::error::Result;
use crate::model::datum::{Cells, Datum};
use crate::model::schema::Curve;
use crate::model::types::TypeKind;

const SIGN: u64 = 1 << 63;

/// Bytes that sort as the rows lie on the curve.
pub(super) fn places(curve: Curve, kinds: &[TypeKind], columns: &[ArrayRef]) -> Result<ArrayRef> {
    let cells = columns.iter().map(|column| Cells::new(column)).collect::<Result<Vec<_>>>()?;
    let (mut places, mut place) = (BinaryBuilder::new(), Vec::new());
    let (mut coordinates, mut point) = (vec![Vec::new(); kinds.len()], Vec::new());
    for row in 0..columns[0].len() {
        let values = kinds.iter().zip(&cells).map(|(kind, cells)| (kind, cells.get(row)));
        coordinates.iter_mut().for_each(Vec::clear);
        match curve {
            Curve::Z(width) => values.zip(&mut coordinates).for_each(|((kind, it), to)| z_bytes(kind, it, width, to)),
            Curve::Hilbert => {
                point.clear();
                point.extend(values.map(|(kind, value)| hilbert_number(kind, value) & !SIGN));
                transpose(&mut point);
                point.iter().zip(&mut coordinates).for_each(|(number, to)| to.extend(number.to_be_bytes()));
            }
        }
        interleave(&coordinates, &mut place);
        places.append_value(&place);
    }
    Ok(Arc::new(places.finish()))
}

/// One bit of each in turn, the highest first. A shorter one drops out.
fn interleave(coordinates: &[Vec<u8>], place: &mut Vec<u8>) {
    place.clear();
    let mut gathered = 1_u16;
    for byte in 0..coordinates.iter().map(Vec::len).max().unwrap_or(0) {
        for bit in (0..8).rev() {
            for value in coordinates.iter().filter_map(|bytes| bytes.get(byte)) {
                gathered = gathered << 1 | u16::from(value >> bit & 1);
                if gathered > 0xff {
                    place.push(std::mem::replace(&mut gathered, 1) as u8);
                }
            }
        }
    }
}

fn whole(kind: &TypeKind, value: i128) -> u64 {
    (if matches!(kind, TypeKind::Timestamp { .. }) { value.div_euclid(1_000_000) } else { value }) as u64
}

fn float_bits(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() }
}

fn z_bytes(kind: &TypeKind, value: Datum, text_width: usize, bytes: &mut Vec<u8>) {
    let width = match kind {
        TypeKind::Decimal { precision, .. } => (10_u128.pow((*precision).into()).ilog2() as usize + 1) / 8 + 1,
        TypeKind::Char(_) | TypeKind::VarChar(_) | TypeKind::Binary(_) | TypeKind::VarBinary(_) => text_width,
        _ => 8,
    };
    match (value, kind) {
        (Datum::Null, _) => {}
        (Datum::Bytes(text), _) => bytes.extend(text.iter().take(width)),
        (Datum::Int(value), TypeKind::Boolean) => bytes.push(if value == 0 { 1 } else { 0x81 }),
        (Datum::Int(value), TypeKind::Decimal { .. }) => {
            bytes.extend(&(value ^ 1 << (8 * width - 1)).to_be_bytes()[size_of::<i128>() - width..]);
        }
        (Datum::Int(value), _) => bytes.extend((whole(kind, value) ^ SIGN).to_be_bytes()),
        (Datum::Float(value), _) => {
            let bits = float_bits(value);
            bytes.extend((bits ^ ((bits as i64 >> 31) as u64 | SIGN)).to_be_bytes());
        }
    }
    bytes.resize(width, 0);
}

fn hilbert_number(kind: &TypeKind, value: Datum) -> u64 {
    match (value, kind) {
        (Datum::Null, _) => u64::MAX,
        (Datum::Bytes(bytes), _) => bytes.iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte)),
        (Datum::Int(value), TypeKind::TinyInt) => (value as u8).into(),
        (Datum::Int(value), TypeKind::Decimal { scale, .. }) => (value / 10_i128.pow((*scale).into())) as u64,
        (Datum::Int(value), _) => whole(kind, value),
        (Datum::Float(value), _) => float_bits(value),
    }
}

/// Turns coordinates of 63 bits into numbers whose interleaved bits are the Hilbert index, by the method of
/// John Skilling's "Programming the Hilbert curve" (2004).
fn transpose(point: &mut [u64]) {
    for bit in (1..63).rev() {
        let lower = (1 << bit) - 1;
        for axis in 0..point.len() {
            if point[axis] >> bit & 1 == 1 {
                point[0] ^= lower;
            } else {
                let differing = (point[0] ^ point[axis]) & lower;
                point[0] ^= differing;
                point[axis] ^= differing;
            }
        }
    }
    (1..point.len()).for_each(|axis| point[axis] ^= point[axis - 1]);
    let last = point.last().copied().unwrap_or(0);
    let flips = (1..63).filter(|bit| last >> bit & 1 == 1).fold(0, |flips, bit| flips ^ ((1 << bit) - 1));
    point.iter_mut().for_each(|number| *number ^= flips);
}
