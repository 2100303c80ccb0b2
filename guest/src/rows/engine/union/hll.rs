//! `hll_sketch`: a HyperLogLog sketch. A small one lists *coupons*, each a 6-bit value above 26 bits of a hash. A
//! larger one has a power of two of *registers*, each with the greatest value of the coupons whose low bits name it.

use std::collections::BTreeSet;

use super::{Cursor, Set};

const VERSION: u8 = 1;
const FAMILY: u8 = 7;
const HASH_BITS: u32 = 26;
/// In a register of 4 bits, it says that the value follows the registers as a coupon.
const OVERFLOW: u8 = 15;

const LIST: u8 = 0;
const SET: u8 = 1;
const REGISTERS: u8 = 2;

const EMPTY: u8 = 4;
const COMPACT: u8 = 8;
/// Readers then estimate from the registers alone, and not from a running count that depends on the order of items.
const OUT_OF_ORDER: u8 = 16;

pub(super) struct Sketch {
    /// The logarithm of the count of registers.
    size: u8,
    coupons: BTreeSet<u32>,
    /// Empty while it has only coupons.
    registers: Vec<u8>,
}

impl Set for Sketch {
    const NAME: &str = "an HLL sketch of Apache DataSketches";

    fn decode(mut bytes: Cursor) -> Option<Self> {
        let [preamble, VERSION, FAMILY, size @ 4..=21, table, flags, count_or_least, mode] = bytes.array()? else {
            return None;
        };
        // Unless it is compact, coupons lie in a hash table.
        let slots =
            |count: u64| if flags & COMPACT == 0 && count > 0 { 1_u64.checked_shl(table.into()) } else { Some(count) };
        let (count, registers) = match (preamble & 63, mode & 3) {
            (2, LIST) if count_or_least < 8 => (count_or_least.into(), Vec::new()),
            (3, SET) if size >= 8 => (slots(bytes.number(4)?)?, Vec::new()),
            (10, REGISTERS) => {
                let (_estimates, overflows) = (bytes.take(28)?, bytes.number(4)?);
                (slots(overflows)?, read_registers(&mut bytes, 1 << size, mode >> 2 & 3, count_or_least)?)
            }
            _ => return None,
        };
        let coupons = bytes.numbers(count, 4)?.into_iter().filter(|&coupon| coupon != 0);
        Some(Self { size, coupons: coupons.map(|coupon| coupon as u32).collect(), registers })
    }

    /// As in Paimon's `HllSketchUtil`, the later one's size holds, unless the earlier has fewer registers.
    fn unite(mut self, later: Self) -> Self {
        self.size = if self.registers.is_empty() { later.size } else { self.size.min(later.size) };
        self.coupons.extend(later.coupons);
        let has_registers = !self.registers.is_empty() || !later.registers.is_empty();
        if has_registers || self.coupons.len() > self.most_coupons() {
            if self.registers.len() != 1 << self.size {
                let earlier = std::mem::replace(&mut self.registers, vec![0; 1 << self.size]);
                earlier.into_iter().enumerate().for_each(|(place, value)| self.raise(place, value));
            }
            later.registers.into_iter().enumerate().for_each(|(place, value)| self.raise(place, value));
            for coupon in std::mem::take(&mut self.coupons) {
                self.raise(coupon as usize, (coupon >> HASH_BITS) as u8);
            }
        }
        self
    }

    fn encode(self) -> Vec<u8> {
        let (size, count) = (self.size, self.coupons.len());
        let mut bytes = match count {
            _ if !self.registers.is_empty() => return self.encode_registers(),
            0 => vec![2, VERSION, FAMILY, size, 3, COMPACT | EMPTY, 0, LIST],
            1..8 => vec![2, VERSION, FAMILY, size, 3, COMPACT, count as u8, LIST],
            _ => {
                let table = (4 * count).div_ceil(3).next_power_of_two().ilog2().max(5) as u8;
                [&[3, VERSION, FAMILY, size, table, COMPACT, 0, SET][..], &(count as u32).to_le_bytes()].concat()
            }
        };
        bytes.extend(self.coupons.into_iter().flat_map(u32::to_le_bytes));
        bytes
    }
}

impl Sketch {
    /// Three quarters of a hash table that has an eighth of the registers' count.
    fn most_coupons(&self) -> usize {
        if self.size < 8 { 7 } else { 3 << (self.size - 5) }
    }

    fn raise(&mut self, place: usize, value: u8) {
        let register = &mut self.registers[place & ((1 << self.size) - 1)];
        *register = value.max(*register);
    }

    /// With 4 bits for each, counted from the least value.
    fn encode_registers(&self) -> Vec<u8> {
        let values = || self.registers.iter().copied();
        let least = values().min().unwrap_or(0);
        let overflows = values().zip(0..).filter(|(value, _)| value - least >= OVERFLOW);
        let overflows: Vec<u32> = overflows.map(|(value, place)| u32::from(value) << HASH_BITS | place).collect();
        // The sum of 2 to the power of minus each value is kept in two parts, so that neither loses a bit.
        let sum = |are_high: bool| {
            let part = values().filter(|&value| (value >= 32) == are_high);
            part.fold(0.0, |sum, value| sum + 1.0 / (1_u64 << value) as f64)
        };
        let mut bytes = vec![10, VERSION, FAMILY, self.size, 0, COMPACT | OUT_OF_ORDER, least, REGISTERS];
        bytes.extend([0.0, sum(false), sum(true)].into_iter().flat_map(f64::to_le_bytes));
        let counts = [values().filter(|&value| value == least).count(), overflows.len()];
        bytes.extend(counts.into_iter().flat_map(|count| (count as u32).to_le_bytes()));
        let nibble = |value: u8| (value - least).min(OVERFLOW);
        bytes.extend(self.registers.as_chunks().0.iter().map(|&[even, odd]| nibble(even) | nibble(odd) << 4));
        bytes.extend(overflows.into_iter().flat_map(u32::to_le_bytes));
        bytes
    }
}

/// `kind` is 0, 1 or 2 for registers of 4, 6 or 8 bits. Those of 4 count from `least`.
fn read_registers(bytes: &mut Cursor, count: usize, kind: u8, least: u8) -> Option<Vec<u8>> {
    let (bits, least, padding) = match kind {
        0 => (4, least, 0),
        1 => (6, 0, 1),
        2 => (8, 0, 0),
        _ => return None,
    };
    let packed = bytes.take((count * bits / 8 + padding) as u64)?;
    let register = |place: usize| {
        let (byte, shift) = (place * bits / 8, place * bits % 8);
        let pair = u16::from_le_bytes([packed[byte], packed.get(byte + 1).copied().unwrap_or(0)]);
        least.checked_add((pair >> shift & ((1 << bits) - 1)) as u8).filter(|&value| value < 64)
    };
    (0..count).map(register).collect()
}
