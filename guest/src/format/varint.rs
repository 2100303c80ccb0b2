//! Numbers in groups of seven bits, the lowest first, as Avro, ORC and Paimon's own formats spell them.

pub fn put(out: &mut Vec<u8>, mut value: u128) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

pub fn put_signed(out: &mut Vec<u8>, value: i128) {
    put(out, zigzag(value));
}

pub fn put_with_length(out: &mut Vec<u8>, bytes: &[u8]) {
    put(out, bytes.len() as u128);
    out.extend_from_slice(bytes);
}

pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let groups = bytes.split_off(..length)?;
    Some(groups.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

pub fn take_with_length<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take(bytes)?.try_into().ok()?;
    bytes.split_off(..length)
}

pub fn zigzag(value: i128) -> u128 {
    (value << 1 ^ value >> 127) as u128
}

pub fn unzigzag(value: u128) -> i128 {
    (value >> 1) as i128 ^ -((value & 1) as i128)
}

/// Delta encoding: each number is stored as its difference from the one before.
pub fn of_steps(numbers: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let (mut out, mut last) = (Vec::new(), 0_i64);
    for number in numbers {
        put_signed(&mut out, number.wrapping_sub(last).into());
        last = number;
    }
    out
}

pub fn from_steps(mut bytes: &[u8]) -> Option<Vec<i64>> {
    let (mut numbers, mut last) = (Vec::new(), 0_i64);
    while !bytes.is_empty() {
        last = last.wrapping_add(unzigzag(take(&mut bytes)?.into()) as i64);
        numbers.push(last);
    }
    Some(numbers)
}
