//! Reads `numeric` as it lies on disk, which `pg_upgrade` keeps stable. Going through text would double a load's time.

/// The value in units of ten to the minus `scale`, if that is exact and has at most `precision` digits.
pub fn to_decimal(bytes: &[u8], precision: u8, scale: i8) -> Option<i128> {
    let word = |bytes: &[u8]| Some(u16::from_ne_bytes(*bytes.first_chunk()?));
    let header = word(bytes)?;
    let (is_negative, weight, digits) = match header >> 14 {
        // NaN and the infinities.
        0b11 => return None,
        0b10 => (header & 0x2000 != 0, i32::from(header & 0x3f) - i32::from(header & 0x40), &bytes[2..]),
        sign => (sign == 1, i32::from(word(&bytes[2..])? as i16), &bytes[4..]),
    };
    let mut value = 0_i128;
    // Each digit counts ten thousands, and the first has the weight.
    for (digit, place) in digits.chunks_exact(2).zip(0..) {
        let (digit, power) = (word(digit)?, 4 * (weight - place) + i32::from(scale));
        let part = match power {
            _ if digit == 0 => 0,
            0.. => i128::from(digit).checked_mul(*POWERS.get(power as usize)?)?,
            -3.. => {
                Some(POWERS[-power as usize] as u16).filter(|unit| digit % unit == 0).map(|unit| digit / unit)?.into()
            }
            _ => return None,
        };
        value = value.checked_add(part)?;
    }
    (value < *POWERS.get(usize::from(precision))?).then_some(if is_negative { -value } else { value })
}

const POWERS: [i128; 39] = {
    let (mut powers, mut power) = ([1; 39], 1);
    while power < powers.len() {
        powers[power] = 10 * powers[power - 1];
        power += 1;
    }
    powers
};
