//! Dates and times as people spell them.
//!
//! chrono's parser is about as fast if it is told the one layout (64 ns a value, against 53 ns here), but would have to
//! try hundreds. It also reads 3/4/24 as the year 24, and drops a tenth digit of a second without an error.

use std::fmt::{self, Display, Formatter};

use chrono::{Datelike, Month, NaiveDate, Weekday};

use super::number::split_digits;
use crate::input::DateOrder;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::input) struct Moment<'a> {
    pub date: NaiveDate,
    pub clock: Option<Clock<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(in crate::input) struct Clock<'a> {
    pub seconds: u32,
    /// The digits of a second's fraction, without trailing zeros.
    pub fraction: &'a str,
    /// Minutes east of UTC.
    pub offset: Option<i32>,
}

/// Whether the text is a date, or a date and time, that the component reads as it stands.
pub(in crate::input) fn is_iso(text: &str) -> bool {
    fn after<'a>(bytes: &'a [u8], pattern: &[u8]) -> Option<&'a [u8]> {
        let (start, rest) = bytes.split_at_checked(pattern.len())?;
        let fits = |(byte, wanted): (&u8, &u8)| if *wanted == b'0' { byte.is_ascii_digit() } else { byte == wanted };
        start.iter().zip(pattern).all(fits).then_some(rest)
    }
    let zone = match after(text.as_bytes(), b"0000-00-00") {
        Some([]) => return true,
        Some([b'T' | b' ', clock @ ..]) => match after(clock, b"00:00:00") {
            Some([b'.', rest @ ..]) => &rest[rest.iter().take_while(|byte| byte.is_ascii_digit()).count()..],
            Some(rest) => rest,
            None => return false,
        },
        _ => return false,
    };
    match zone {
        [] | [b'Z'] => true,
        [b'+' | b'-', offset @ ..] => after(offset, b"00:00") == Some(&[]),
        _ => false,
    }
}

/// A quick test that every date passes whose meaning may depend on the date order.
pub(super) fn may_need_order(text: &str) -> bool {
    let (digits, rest) = split_digits(text.trim_start_matches(|c: char| !c.is_ascii_digit()));
    digits.len() <= 2 && rest.trim_start_matches(|c: char| c.is_ascii_alphabetic()).starts_with(['/', '-'])
}

/// Whether the text begins like 3/25/24, whose century nothing tells.
pub(super) fn has_short_year(text: &str) -> bool {
    let mut scan = Scanner(text);
    let mut parts = || {
        scan.number(1, 2)?;
        let separator = scan.one_of(&['/', '.', '-'])?;
        scan.number(1, 2).or_else(|| scan.month())?;
        scan.one_of(&[separator])?;
        scan.number(2, 2)
    };
    parts().is_some()
}

impl<'a> Moment<'a> {
    /// `order` serves for dates like 03/04/2024. Nobody puts the month first in 03.04.2024.
    pub fn parse(text: &'a str, order: DateOrder) -> Option<Self> {
        let mut scan = Scanner(text);
        let date = scan.date(order)?;
        if scan.0.is_empty() {
            return Some(Self { date, clock: None });
        }
        scan.one_of(&[',']);
        scan.one_of(&['T', 't']).or_else(|| scan.spaces())?;
        Some(Self { date, clock: Some(Clock::parse(scan.0)?) })
    }
}

impl<'a> Clock<'a> {
    pub fn is_midnight(&self) -> bool {
        self.seconds == 0 && self.fraction.is_empty()
    }

    pub fn parse(text: &'a str) -> Option<Self> {
        let mut scan = Scanner(text);
        let mut hour = scan.number(1, 2)?;
        scan.one_of(&[':'])?;
        let minute = scan.number(2, 2)?;
        let (mut second, mut fraction) = (0, "");
        if scan.one_of(&[':']).is_some() {
            second = scan.number(2, 2)?;
            if scan.one_of(&['.', ',']).is_some() {
                (fraction, scan.0) = Some(split_digits(scan.0)).filter(|(digits, _)| !digits.is_empty())?;
            }
        }
        scan.spaces();
        for (words, hours) in [(["am", "a.m."], 0), (["pm", "p.m."], 12)] {
            if words.iter().any(|word| scan.word(word)) {
                hour = (1..=12).contains(&hour).then_some(hour % 12 + hours)?;
                scan.spaces();
                break;
            }
        }
        let offset = if scan.0.is_empty() { None } else { Some(scan.offset()?) };
        let clock =
            Self { seconds: hour * 3600 + minute * 60 + second, fraction: fraction.trim_end_matches('0'), offset };
        (scan.0.is_empty() && hour < 24 && minute < 60 && second < 60).then_some(clock)
    }
}

impl Display for Moment<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{:04}-{:02}-{:02}", self.date.year(), self.date.month(), self.date.day())?;
        self.clock.map_or(Ok(()), |clock| write!(out, " {clock}"))
    }
}

impl Display for Clock<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{:02}:{:02}:{:02}", self.seconds / 3600, self.seconds / 60 % 60, self.seconds % 60)?;
        if !self.fraction.is_empty() {
            write!(out, ".{}", self.fraction)?;
        }
        let Some(offset) = self.offset else { return Ok(()) };
        write!(out, "{}{:02}:{:02}", if offset < 0 { '-' } else { '+' }, offset.abs() / 60, offset.abs() % 60)
    }
}

/// Each method consumes what it recognises. The small ones consume nothing when they fail.
struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    fn date(&mut self, order: DateOrder) -> Option<NaiveDate> {
        if self.name::<Weekday>().is_some() {
            self.one_of(&[',']);
            self.spaces()?;
        }
        let (year, month, day) = if let Some(month) = self.month() {
            self.gap()?;
            let day = self.number(1, 2)?;
            self.ordinal_ending();
            self.gap()?;
            (self.number(4, 4)?, month, day)
        } else if let Some(year) = self.number(4, 4) {
            let separator = self.one_of(&['-', '/', '.'])?;
            let month = self.number(1, 2).or_else(|| self.month())?;
            self.one_of(&[separator])?;
            (year, month, self.number(1, 2)?)
        } else if let Some(digits) = self.number(8, 8) {
            ((1900..2200).contains(&(digits / 10_000)).then_some(digits / 10_000)?, digits / 100 % 100, digits % 100)
        } else {
            let (month, day) = self.before_year(order)?;
            (self.number(4, 4)?, month, day)
        };
        NaiveDate::from_ymd_opt(year as i32, month, day).filter(|_| year > 0)
    }

    /// The month and day of 25/03/2024 or 25 March 2024.
    fn before_year(&mut self, order: DateOrder) -> Option<(u32, u32)> {
        let first = self.number(1, 2)?;
        self.ordinal_ending();
        let separator = self.0.chars().next()?;
        self.gap()?;
        if let Some(month) = self.month() {
            self.gap()?;
            return Some((month, first));
        }
        let second = self.number(1, 2).filter(|_| ['/', '-', '.'].contains(&separator))?;
        self.one_of(&[separator])?;
        self.spaces();
        Some(if order == DateOrder::Dmy || separator == '.' { (second, first) } else { (first, second) })
    }

    fn offset(&mut self) -> Option<i32> {
        let named = self.word("utc") || self.word("gmt") || self.word("z");
        let Some(sign) = self.one_of(&['+', '-']) else { return named.then_some(0) };
        let (hours, minutes) = match self.number(4, 4) {
            Some(both) => (both / 100, both % 100),
            None => (self.number(1, 2)?, if self.one_of(&[':']).is_some() { self.number(2, 2)? } else { 0 }),
        };
        let offset = (hours * 60 + minutes) as i32;
        (minutes < 60 && offset <= 18 * 60).then_some(if sign == '-' { -offset } else { offset })
    }

    fn number(&mut self, min_digits: usize, max_digits: usize) -> Option<u32> {
        let (digits, rest) = split_digits(self.0);
        (min_digits..=max_digits).contains(&digits.len()).then(|| self.0 = rest)?;
        Some(digits.bytes().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    fn month(&mut self) -> Option<u32> {
        self.name::<Month>().map(|month| month.number_from_month()).or_else(|| self.word("sept").then_some(9))
    }

    /// An English name, in full or in three letters.
    fn name<T: std::str::FromStr>(&mut self) -> Option<T> {
        let (letters, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_alphabetic).count());
        let name = Some(letters).filter(|letters| !letters.is_empty())?.parse().ok()?;
        self.0 = rest;
        Some(name)
    }

    fn ordinal_ending(&mut self) {
        let _ = self.word("st") || self.word("nd") || self.word("rd") || self.word("th");
    }

    fn word(&mut self, word: &str) -> bool {
        let split = self.0.split_at_checked(word.len()).filter(|(start, _)| start.eq_ignore_ascii_case(word));
        split.map(|(_, rest)| self.0 = rest).is_some()
    }

    fn one_of(&mut self, wanted: &[char]) -> Option<char> {
        let next = self.0.chars().next().filter(|next| wanted.contains(next))?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }

    fn spaces(&mut self) -> Option<char> {
        let rest = self.0.trim_start();
        (rest.len() < self.0.len()).then(|| self.0 = rest).map(|()| ' ')
    }

    /// What stands between the parts of a date: a mark, spaces, or both.
    fn gap(&mut self) -> Option<char> {
        let mark = self.one_of(&['-', '/', '.', ',']);
        self.spaces().or(mark)
    }
}
