//! Tells versions such as 1.9 and 1.10 from numbers.
//!
//! A program prints numbers with one count of decimals, or else with no zero at their end. It never prints both
//! 1.9 and 1.10.

const SHORT: u8 = 1;
const PADDED: u8 = 2;

/// Enough for versions such as 2024.10.
const MAJOR_DIGITS: usize = 4;

#[derive(Default)]
pub(super) struct Versions {
    /// For each major version, which kinds of minor one it has had.
    seen: Vec<u8>,
    is_ruled_out: bool,
}

impl Versions {
    pub fn add(&mut self, text: &str) {
        if self.is_ruled_out {
            return;
        }
        let (major, minor) = text.split_once('.').unwrap_or((text, "0"));
        let major = major.parse::<usize>().ok().filter(|_| major.len() <= MAJOR_DIGITS);
        let (major, kind) = match (major, minor.as_bytes()) {
            (Some(major), [b'1'..=b'9']) => (major, SHORT),
            (Some(major), [b'1'..=b'9', b'0']) => (major, PADDED),
            (Some(_), [b'0'] | [b'1'..=b'9', b'1'..=b'9']) => return,
            _ => return self.is_ruled_out = true,
        };
        self.seen.resize(self.seen.len().max(major + 1), 0);
        self.seen[major] |= kind;
    }

    pub fn are_likely(&self) -> bool {
        !self.is_ruled_out && self.seen.contains(&(SHORT | PADDED))
    }
}
