//! Parquet's mix of runs and packed bits.

const GROUP: usize = 8;
/// The most groups that a header of one byte can count. Java's `RunLengthBitPackingHybridEncoder` has the same limit.
const MOST_GROUPS: usize = 63;

/// `width` is from 1 to 16 bits.
pub fn write(mut values: &[u32], width: u32, target: &mut Vec<u8>) {
    let is_mixed = |group: &&[u32; GROUP]| group.iter().fold(0, |bits, value| bits | value ^ group[0]) != 0;
    while let Some(&first) = values.first() {
        let (groups, tail) = values.as_chunks::<GROUP>();
        let mixed = groups.iter().take(MOST_GROUPS).take_while(is_mixed).count();
        let written = if mixed > 0 {
            write_groups(&groups[..mixed], width, target);
            mixed * GROUP
        } else if groups.is_empty() {
            write_groups(&[std::array::from_fn(|place| tail.get(place).copied().unwrap_or(0))], width, target);
            tail.len()
        } else {
            let count = values.iter().take_while(|&&value| value == first).count();
            write_run(first, count, width, target);
            count
        };
        values = &values[written..];
    }
}

pub fn write_run(value: u32, count: usize, width: u32, target: &mut Vec<u8>) {
    let mut header = count << 1;
    while header >= 0x80 {
        target.push(header as u8 | 0x80);
        header >>= 7;
    }
    target.extend([header as u8, value as u8]);
    target.extend((width > 8).then_some((value >> 8) as u8));
}

/// Values of one bit.
pub fn write_bitmap(bitmap: &[u8], target: &mut Vec<u8>) {
    for groups in bitmap.chunks(MOST_GROUPS) {
        target.push(header_of_groups(groups.len()));
        target.extend_from_slice(groups);
    }
}

fn header_of_groups(count: usize) -> u8 {
    (count as u8) << 1 | 1
}

fn write_groups(groups: &[[u32; GROUP]], width: u32, target: &mut Vec<u8>) {
    target.push(header_of_groups(groups.len()));
    let mut end = target.len();
    target.resize(end + groups.len() * width as usize + 16, 0);
    let bytes = target.as_mut_slice();
    let joined = |four: &[u32]| four.iter().rfold(0, |bits, &value| bits << width | u64::from(value));
    for group in groups {
        let (low, high, place) = (joined(&group[..4]), joined(&group[4..]), &mut bytes[end..end + 16]);
        place[..8].copy_from_slice(&(low | high.unbounded_shl(4 * width)).to_le_bytes());
        place[8..].copy_from_slice(&(high >> (u64::BITS - 4 * width)).to_le_bytes());
        end += width as usize;
    }
    target.truncate(end);
}
