//! The functions of text. Positions and lengths count Unicode's code points, from 1.

use super::cast::cast;
use super::{Computed, Function, MANY, disputed, ensure_room, integer_of, lenient, nested, patterns, strict, text_of};
use crate::base::error::{Error, Result};
use crate::model::datum::Datum;
use crate::model::types::TypeKind;
use crate::rows::expression::exact::Parts;
use crate::rows::expression::tree::{Family, STRING, Tree};

pub const FUNCTIONS: &[Function] = &[
    (&["length", "len", "char_length", "character_length"], 1..=1, |_, operands| match operands[0].kind {
        TypeKind::Array(_) => nested::count(operands[0].clone()),
        _ => measure(&operands, |values| values[0].text().chars().count()),
    }),
    (&["octet_length", "strlen"], 1..=1, |_, operands| {
        let operand =
            if Family::of(&operands[0].kind) == Family::Bytes { operands[0].clone() } else { text_of(&operands[0])? };
        Ok(strict(vec![operand], TypeKind::BigInt, |values| Ok(Datum::Int(values[0].bytes().len() as i128))))
    }),
    (&["strpos", "instr"], 2..=2, |_, operands| {
        measure(&operands, |values| {
            let text = values[0].text();
            text.find(values[1].text()).map_or(0, |start| text[..start].chars().count() + 1)
        })
    }),
    (&["lower", "lcase"], 1..=1, |_, operands| lower(&operands[0])),
    (&["upper", "ucase"], 1..=1, |_, operands| {
        of(&operands, "t", |values| owned(values[0].text().chars().map(capital).collect()))
    }),
    (&["trim"], 1..=2, |_, operands| {
        of(&operands, "tt", |values| copied(values[0].text().trim_matches(trimmed(values))))
    }),
    (&["ltrim"], 1..=2, |_, operands| {
        of(&operands, "tt", |values| copied(values[0].text().trim_start_matches(trimmed(values))))
    }),
    (&["rtrim"], 1..=2, |_, operands| {
        of(&operands, "tt", |values| copied(values[0].text().trim_end_matches(trimmed(values))))
    }),
    (&["substring", "substr"], 2..=3, |_, operands| of(&operands, "tii", substring)),
    (&["left"], 2..=2, |_, operands| of(&operands, "ti", |values| part(values[0].text(), 0, length(&values[1])?))),
    (&["right"], 2..=2, |_, operands| {
        of(&operands, "ti", |values| {
            let text = values[0].text();
            part(text, text.chars().count().saturating_sub(length(&values[1])?), usize::MAX)
        })
    }),
    (&["replace"], 3..=3, |_, operands| of(&operands, "ttt", replace)),
    (&["split_part"], 3..=3, |_, operands| of(&operands, "tti", split_part)),
    (&["lpad"], 3..=3, |_, operands| of(&operands, "tit", |values| padded(values, true))),
    (&["rpad"], 3..=3, |_, operands| of(&operands, "tit", |values| padded(values, false))),
    (&["repeat"], 2..=2, |_, operands| {
        of(&operands, "ti", |values| {
            let (text, times) = (values[0].text(), clamped(values[1].int()));
            ensure_room(text.len().saturating_mul(times))?;
            owned(text.repeat(times))
        })
    }),
    (&["concat"], 1..=MANY, |_, operands| {
        Ok(lenient(as_texts(operands)?, STRING, |values| match values.iter().any(Datum::is_null) {
            true => Err(disputed("concat() of a null", "write || to get a null, or concat_ws('', ...) to skip it")),
            false => join(values, b""),
        }))
    }),
    (&["concat_ws"], 2..=MANY, |_, operands| {
        Ok(lenient(as_texts(operands)?, STRING, |values| match &values[0] {
            Datum::Null => Ok(Datum::Null),
            separator => join(&values[1..], separator.bytes()),
        }))
    }),
    (&["starts_with", "ends_with", "contains"], 2..=2, patterns::holds_part),
    (&["regexp_matches", "regexp_like"], 2..=2, |_, operands| patterns::regex(operands)),
];

/// `shape` has a `t` for each operand that is text, and an `i` for each integer.
fn of(operands: &[Tree], shape: &str, compute: fn(&[Datum]) -> Computed) -> Result<Tree> {
    let checked =
        operands.iter().zip(shape.chars()).map(|(it, kind)| if kind == 't' { text_of(it) } else { integer_of(it) });
    Ok(strict(checked.collect::<Result<_>>()?, STRING, compute))
}

fn measure(operands: &[Tree], compute: fn(&[Datum]) -> usize) -> Result<Tree> {
    let operands = operands.iter().map(text_of).collect::<Result<_>>()?;
    Ok(strict(operands, TypeKind::BigInt, move |values| Ok(Datum::Int(compute(values) as i128))))
}

pub fn owned(text: String) -> Computed {
    Ok(Datum::Bytes(text.into_bytes().into()))
}

fn copied(text: &str) -> Computed {
    owned(text.to_owned())
}

/// Each character stays one, as in DuckDB.
pub fn lower(tree: &Tree) -> Result<Tree> {
    of(std::slice::from_ref(tree), "t", |values| owned(lowered(values[0].text())))
}

pub fn lowered(text: &str) -> String {
    text.chars().map(|c| c.to_lowercase().next().unwrap_or(c)).collect()
}

fn capital(c: char) -> char {
    let mut capitals = c.to_uppercase();
    match (c, capitals.len()) {
        ('ß', _) => 'ẞ',
        (_, 1) => capitals.next().unwrap_or(c),
        _ => c,
    }
}

/// The given characters, or else spaces of any width.
fn trimmed<'a>(values: &'a [Datum]) -> impl Fn(char) -> bool + 'a {
    let given = values.get(1).map(Parts::text);
    move |c| {
        given.map_or(c.is_whitespace() && !c.is_control() && !"\u{2028}\u{2029}".contains(c), |all| all.contains(c))
    }
}

fn clamped(count: i128) -> usize {
    count.max(0).try_into().unwrap_or(usize::MAX)
}

fn length(value: &Datum) -> Result<usize> {
    if value.int() < 0 {
        Err(disputed("a negative length", "use greatest(length, 0)"))
    } else {
        Ok(clamped(value.int()))
    }
}

fn part(text: &str, skipped: usize, length: usize) -> Computed {
    owned(text.chars().skip(skipped).take(length).collect())
}

fn substring(values: &[Datum]) -> Computed {
    let (text, start) = (values[0].text(), values[1].int());
    let skipped = if start < 0 { text.chars().count() as i128 + start } else { start - 1 };
    if skipped < 0 {
        return Err(disputed("a substring that starts before the text", "count from 1, or use right()"));
    }
    part(text, clamped(skipped), values.get(2).map_or(Ok(usize::MAX), length)?)
}

fn replace(values: &[Datum]) -> Computed {
    let [text, from, to] = [0, 1, 2].map(|place| values[place].text());
    if from.is_empty() {
        return copied(text);
    }
    ensure_room(text.matches(from).count().saturating_mul(to.len()))?;
    owned(text.replace(from, to))
}

/// A negative position counts from the end.
fn split_part(values: &[Datum]) -> Computed {
    let (text, separator, position) = (values[0].text(), values[1].text(), values[2].int());
    let parts = || text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    let index = if position < 0 { parts().count() as i128 + position } else { position - 1 };
    copied(usize::try_from(index).ok().and_then(|index| parts().nth(index)).unwrap_or_default())
}

fn padded(values: &[Datum], at_start: bool) -> Computed {
    let (text, length, filler) = (values[0].text(), length(&values[1])?, values[2].text());
    let missing = length.saturating_sub(text.chars().count());
    if missing > 0 && filler.is_empty() {
        return Err(Error::invalid("there is no text to pad with"));
    }
    ensure_room(missing.saturating_mul(size_of::<char>()))?;
    let (filler, text) = (filler.chars().cycle().take(missing), text.chars().take(length));
    owned(if at_start { filler.chain(text).collect() } else { text.chain(filler).collect() })
}

fn as_texts(operands: Vec<Tree>) -> Result<Vec<Tree>> {
    operands.into_iter().map(|it| if it.kind.is_text() { Ok(it) } else { cast(it, &STRING) }).collect()
}

fn join(values: &[Datum], separator: &[u8]) -> Computed {
    let parts: Vec<_> = values.iter().filter(|value| !value.is_null()).map(Parts::bytes).collect();
    ensure_room(parts.iter().map(|part| part.len() + separator.len()).fold(0, usize::saturating_add))?;
    Ok(Datum::Bytes(parts.join(separator).into()))
}

/// The operator `||`.
pub fn joined(operands: Vec<Tree>) -> Result<Tree> {
    Ok(strict(as_texts(operands)?, STRING, |values| join(values, b"")))
}
