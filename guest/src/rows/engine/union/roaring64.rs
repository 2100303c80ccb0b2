//! `rbm64`: Java's `Roaring64Bitmap`, which is not Roaring's portable 64-bit form. It stores a radix tree of the
//! numbers' high 48 bits, each node before its children, and then *containers* of the low 16 bits that leaves point to.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::{Cursor, Set};

/// Big-endian.
type Key = [u8; 6];

/// The kinds of inner node count from 0. Each has room for so many children, and takes so many bytes to list them.
const INNER_NODES: [(usize, usize); 4] = [(4, 4), (16, 16), (48, 256), (256, 32)];
const LEAF: u8 = 4;

const RUNS: u8 = 0;
const BITS: u8 = 1;
const ARRAY: u8 = 2;
const BITS_BYTES: usize = 8192;
const NOT_TRIMMED: u8 = 0xfe;

/// No container is empty.
pub(super) struct Bitmap(BTreeMap<Key, RoaringBitmap>);

impl Set for Bitmap {
    const NAME: &str = "a bitmap as Java's `Roaring64Bitmap` stores it";

    fn decode(mut bytes: Cursor) -> Option<Self> {
        let mut bitmap = BTreeMap::new();
        // Other forms of bitmap can begin with 0 too.
        match bytes.array()? {
            [0] => return bytes.0.is_empty().then_some(Self(bitmap)),
            [1] => bytes.take(8)?,
            _ => return None,
        };
        let mut leaves = read_leaves(&mut bytes)?;
        for list in 0..bytes.number(4)? {
            let (_trimmed, length) = (bytes.take(1)?, bytes.number(4)?);
            for place in 0..length {
                let container = match bytes.array()? {
                    [0] => continue,
                    [1] => read_container(&mut bytes)?,
                    _ => return None,
                };
                let key = leaves.remove(&(list << 32 | place)).filter(|_| !container.is_empty());
                bitmap.extend(key.map(|key| (key, container)));
            }
        }
        bytes.take(16).filter(|_| leaves.is_empty()).map(|_| Self(bitmap))
    }

    fn unite(mut self, later: Self) -> Self {
        later.0.into_iter().for_each(|(key, container)| *self.0.entry(key).or_default() |= container);
        self
    }

    fn encode(self) -> Vec<u8> {
        let count = self.0.len() as u64;
        if count == 0 {
            return vec![0];
        }
        let mut bytes = [&[1][..], &count.to_le_bytes()].concat();
        write_node(&self.0.keys().copied().zip(0..).collect::<Vec<_>>(), 0, &mut bytes);
        // One list of containers, their count, and the list and the place of the last.
        bytes.extend([1, 0, 0, 0, NOT_TRIMMED]);
        bytes.extend((count as u32).to_le_bytes());
        self.0.values().for_each(|container| write_container(container, &mut bytes));
        bytes.extend([count, (count - 1) << 32].into_iter().flat_map(u64::to_le_bytes));
        bytes
    }
}

/// By the place of their containers. A leaf has its whole key, so the other nodes are skipped.
fn read_leaves(bytes: &mut Cursor) -> Option<BTreeMap<u64, Key>> {
    let (mut leaves, mut awaited) = (BTreeMap::new(), 1);
    while awaited > 0 {
        let ([kind], children, prefix) = (bytes.array()?, bytes.number(2)?, bytes.number(1)?);
        bytes.take(prefix)?;
        if kind == LEAF {
            let key = bytes.array()?;
            leaves.insert(bytes.number(8)?, key);
        } else {
            bytes.take(INNER_NODES.get(usize::from(kind))?.1 as u64)?;
            awaited += children;
        }
        awaited -= 1;
    }
    Some(leaves)
}

fn read_container(bytes: &mut Cursor) -> Option<RoaringBitmap> {
    let ([kind], count, mut container) = (bytes.array()?, bytes.number(4)?, RoaringBitmap::new());
    match kind {
        ARRAY => container.extend(bytes.numbers(count, 2)?.into_iter().map(|number| number as u32)),
        BITS => container = RoaringBitmap::from_lsb0_bytes(0, bytes.take(BITS_BYTES as u64)?),
        RUNS => {
            for _ in 0..bytes.number(2)? {
                let (first, more) = (bytes.number(2)? as u16, bytes.number(2)? as u16);
                container.insert_range(u32::from(first)..=first.checked_add(more)?.into());
            }
        }
        _ => return None,
    }
    Some(container)
}

/// For sorted keys that agree before the byte `depth`, each with its container's place.
fn write_node(leaves: &[(Key, u64)], depth: usize, out: &mut Vec<u8>) {
    let ((first, place), (last, _)) = (leaves[0], leaves[leaves.len() - 1]);
    let Some(fork) = (depth..first.len()).find(|&byte| first[byte] != last[byte]) else {
        return out.extend([LEAF, 0, 0, 0].into_iter().chain(first).chain(place.to_le_bytes()));
    };
    let children: Vec<_> = leaves.chunk_by(|one, next| one.0[fork] == next.0[fork]).collect();
    let kind = INNER_NODES.partition_point(|&(room, _)| room < children.len());
    let (room, length) = INNER_NODES[kind];
    let mut index = vec![if room == 48 { u8::MAX } else { 0 }; length];
    for (place, byte) in children.iter().map(|child| child[0].0[fork]).enumerate() {
        match room {
            48 => index[usize::from(byte)] = place as u8,
            256 => index[usize::from(byte / 8)] |= 1 << (byte % 8),
            _ => index[place] = byte,
        }
    }
    // But for the bits of the largest node, Java packs these from the high end of numbers that it stores little-endian.
    index.chunks_mut(8).filter(|_| room < 256).for_each(<[u8]>::reverse);
    out.push(kind as u8);
    out.extend((children.len() as u16).to_le_bytes());
    out.push((fork - depth) as u8);
    out.extend(first[depth..fork].iter().chain(&index));
    children.into_iter().for_each(|child| write_node(child, fork + 1, out));
}

/// In its shortest form.
fn write_container(container: &RoaringBitmap, out: &mut Vec<u8>) {
    let numbers: Vec<_> = container.iter().map(|number| number as u16).collect();
    let runs: Vec<_> = numbers.chunk_by(|one, next| next - one == 1).collect();
    let (kind, words) = if 2 + 4 * runs.len() < BITS_BYTES.min(2 * numbers.len()) {
        let bounds = runs.iter().flat_map(|run| [run[0], (run.len() - 1) as u16]);
        (RUNS, [runs.len() as u16].into_iter().chain(bounds).collect())
    } else if 2 * numbers.len() > BITS_BYTES {
        let mut bits = vec![0_u16; BITS_BYTES / 2];
        numbers.iter().for_each(|number| bits[usize::from(number / 16)] |= 1 << (number % 16));
        (BITS, bits)
    } else {
        (ARRAY, numbers)
    };
    out.extend([1, kind]);
    out.extend((container.len() as u32).to_le_bytes());
    out.extend(words.into_iter().flat_map(u16::to_le_bytes));
}
