//! Splits one record into fields, without copying.
//!
//! csv-core is as fast by whole records (0.6 ns a byte), but those do not tell `""` from an empty field, and by single
//! fields it takes 2.1 ns. It also reads `"a"b` as `ab`, and lets an unclosed quote swallow the file with no error.

use super::escapes;
use crate::input::Dialect;
use crate::input::text::count_line_ends;

/// Far above the limit on columns, since spreadsheets pad rows with empty fields.
const MAX_FIELDS: usize = 1 << 16;

#[derive(Clone, Copy)]
pub(super) struct Syntax {
    pub delimiter: u8,
    /// Unless the user names one, the file is read as CSV for as long as nothing speaks against that.
    pub dialect: Option<Dialect>,
    /// Whether spaces after a delimiter belong to it.
    spaced: bool,
    /// Whether a field may stand in quotes.
    quotes: bool,
    /// Whether a backslash escapes in a field without quotes.
    pub escapes: bool,
}

impl Syntax {
    pub fn new(delimiter: u8, dialect: Option<Dialect>, spaced: bool) -> Self {
        let quotes = match dialect {
            Some(Dialect::Unquoted | Dialect::Postgres) => false,
            // MySQL quotes only on request, which comes with another delimiter.
            Some(Dialect::Mysql) => delimiter != b'\t',
            _ => true,
        };
        let escapes = matches!(dialect, Some(Dialect::Postgres | Dialect::Mysql));
        Self { delimiter, dialect, spaced: spaced && !escapes, quotes, escapes }
    }
}

/// What stands for other characters within a field.
#[derive(Clone, Copy, PartialEq)]
enum Escaping {
    None,
    DoubledQuotes,
    Backslashes,
}

#[derive(Clone, Copy)]
pub(super) struct Field {
    start: usize,
    end: usize,
    quoted: bool,
    escaping: Escaping,
}

impl Field {
    /// The field as it stands in `text`, without its outer quotes.
    #[inline]
    pub fn raw<'a>(&self, text: &'a str) -> &'a str {
        &text[self.start..self.end]
    }

    #[inline]
    pub fn value<'a>(&self, text: &'a str, syntax: Syntax, scratch: &'a mut String) -> &'a str {
        let raw = self.raw(text);
        if self.escaping == Escaping::None {
            return raw;
        }
        scratch.clear();
        match self.escaping {
            Escaping::Backslashes => escapes::undo(raw, syntax.dialect, scratch),
            _ => scratch.extend(raw.split_inclusive('"').filter_map(skip_second_of_each_pair())),
        }
        scratch
    }

    pub fn is_quoted(&self) -> bool {
        self.quoted
    }

    pub fn follows_space(&self, text: &str) -> bool {
        text[..self.start - usize::from(self.is_quoted())].ends_with(' ')
    }
}

/// Inner quotes come in pairs, so every second piece that ends in one is that quote alone.
fn skip_second_of_each_pair() -> impl FnMut(&str) -> Option<&str> {
    let mut keep = false;
    move |piece| {
        keep = !keep;
        keep.then_some(piece)
    }
}

pub(super) struct Extent {
    pub bytes: usize,
    pub line_ends: u64,
}

/// Offsets are those of the opening quote, or of the backslash.
pub(super) enum Fault {
    /// The record goes on past the text.
    Incomplete,
    UnclosedQuote(usize),
    TextAfterQuote(usize),
    UnreadEscape(usize),
    TooManyFields,
}

/// Splits the record at the start of `text`. `ended` says that no more text follows.
pub(super) fn split(text: &str, ended: bool, syntax: Syntax, fields: &mut Vec<Field>) -> Result<Extent, Fault> {
    let bytes = text.as_bytes();
    let (mut at, mut line_ends) = (0, 0);
    fields.clear();
    loop {
        if syntax.spaced {
            at = skip_spaces(bytes, at);
        }
        let opens = syntax.quotes && bytes.get(at) == Some(&b'"');
        let quoted = if opens { quoted_field(bytes, at, ended, syntax)? } else { None };
        if let Some((field, end)) = quoted {
            line_ends += count_line_ends(field.raw(text));
            fields.push(field);
            at = end;
        } else if syntax.escapes {
            let end = escapes::field_end(bytes, at, ended, syntax)?;
            line_ends += count_line_ends(&text[at..end]);
            fields.push(Field { start: at, end, quoted: false, escaping: Escaping::Backslashes });
            at = end;
        } else {
            let end = field_end(bytes, at, syntax.delimiter);
            fields.push(Field { start: at, end, quoted: false, escaping: Escaping::None });
            at = end;
        }
        match bytes.get(at) {
            Some(byte) if *byte == syntax.delimiter && fields.len() < MAX_FIELDS => at += 1,
            Some(byte) if *byte == syntax.delimiter => return Err(Fault::TooManyFields),
            Some(_) => {
                let length = if bytes[at..].starts_with(b"\r\n") { 2 } else { 1 };
                return Ok(Extent { bytes: at + length, line_ends: line_ends + 1 });
            }
            None if ended => return Ok(Extent { bytes: at, line_ends }),
            None => return Err(Fault::Incomplete),
        }
    }
}

/// The field and where its delimiter is, or nothing if the quote is only part of the text.
fn quoted_field(bytes: &[u8], open: usize, ended: bool, syntax: Syntax) -> Result<Option<(Field, usize)>, Fault> {
    let closing = match syntax.dialect {
        Some(Dialect::Spark | Dialect::Mysql) => {
            escapes::closing_quote(bytes, open + 1).map(|close| (close, Escaping::Backslashes))
        }
        _ => closing_quote(bytes, open + 1),
    };
    let (close, escaping) = closing.ok_or(if ended { Fault::UnclosedQuote(open) } else { Fault::Incomplete })?;
    let end = if syntax.delimiter == b' ' { close + 1 } else { skip_spaces(bytes, close + 1) };
    if bytes.get(end).is_none_or(|byte| [syntax.delimiter, b'\n', b'\r'].contains(byte)) {
        return Ok(Some((Field { start: open + 1, end: close, quoted: true, escaping }, end)));
    }
    // Many programs write tab-separated files with no quoting at all.
    if syntax.dialect.is_none() && syntax.delimiter == b'\t' && field_end(bytes, open, b'\t') > close {
        return Ok(None);
    }
    Err(Fault::TextAfterQuote(open))
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<(usize, Escaping)> {
    let mut escaping = Escaping::None;
    loop {
        let quote = at + memchr::memchr(b'"', &bytes[at..])?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some((quote, escaping));
        }
        (escaping, at) = (Escaping::DoubledQuotes, quote + 2);
    }
}

fn skip_spaces(bytes: &[u8], at: usize) -> usize {
    at + bytes[at..].iter().take_while(|byte| **byte == b' ').count()
}

/// Tests eight bytes at a time. Most fields are too short to repay a call of `memchr`.
#[inline]
fn field_end(bytes: &[u8], mut at: usize, delimiter: u8) -> usize {
    const ONES: u64 = u64::from_ne_bytes([1; 8]);
    while let Some(chunk) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(*chunk);
        let marks = |byte: u8| {
            let zero_where_equal = word ^ (ONES * u64::from(byte));
            zero_where_equal.wrapping_sub(ONES) & !zero_where_equal & (ONES << 7)
        };
        match marks(delimiter) | marks(b'\n') | marks(b'\r') {
            0 => at += 8,
            found => return at + found.trailing_zeros() as usize / 8,
        }
    }
    at + bytes[at..].iter().take_while(|byte| ![delimiter, b'\n', b'\r'].contains(byte)).count()
}
