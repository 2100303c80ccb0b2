//! LIKE, and other searches in text.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, StringArray};
use arrow_schema::ArrowError;
use arrow_string::like as kernels;
use arrow_string::regexp::regexp_is_match_scalar;

use super::text::{lower, lowered, owned};
use super::{constant_text, disputed, strict, text_of};
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_PATTERN_BYTES;
use crate::model::datum::Datum;
use crate::rows::expression::bind::connected;
use crate::rows::expression::evaluate::Values;
use crate::rows::expression::exact::Parts;
use crate::rows::expression::set::{ValueSet, successor};
use crate::rows::expression::tree::{Nature, Node, Op, STRING, Tree};

type Search = fn(&dyn arrow_array::Datum, &dyn arrow_array::Datum) -> std::result::Result<BooleanArray, ArrowError>;

fn searched(text: Tree, wanted: Tree, search: Search) -> Tree {
    let kernel =
        move |operands: &[Values], _| Ok(Arc::new(search(&operands[0], &operands[1]).map_err(bad_pattern)?) as _);
    Node::test(Op::Call(Rc::new(kernel), Nature::Infallible), vec![text, wanted])
}

fn bad_pattern(error: ArrowError) -> Error {
    let message = error.to_string();
    let cause = message.rsplit("error: ").next().unwrap_or_default();
    Error::invalid(format!("the pattern cannot be used: {}", crate::rows::convert::shortened(cause)))
}

fn check_length(pattern: &str) -> Result<()> {
    if pattern.len() <= MAX_PATTERN_BYTES {
        return Ok(());
    }
    Err(Error::invalid(format!("a pattern has at most {MAX_PATTERN_BYTES} bytes")))
}

/// The text, the pattern, and perhaps the character after ESCAPE.
pub fn like(operands: Vec<Tree>, ignores_case: bool) -> Result<Tree> {
    let escape = match operands.get(2).map(|it| constant_text(it, "ESCAPE")).transpose()? {
        Some(text) if text.chars().count() > 1 => return Err(Error::invalid("ESCAPE takes one character")),
        given => given.map(|text| text.chars().next()),
    };
    let translate = move |pattern: &str| {
        let (pattern, start) = for_arrow(pattern, escape)?;
        Ok::<_, Error>(if ignores_case { (lowered(&pattern), lowered(&start)) } else { (pattern, start) })
    };
    let text = if ignores_case { lower(&operands[0]) } else { text_of(&operands[0]) }?;
    let Some(pattern) = operands[1].text() else {
        let pattern = strict(vec![text_of(&operands[1])?], STRING, move |values| owned(translate(values[0].text())?.0));
        return Ok(searched(text, pattern, kernels::like));
    };
    let (pattern, start) = translate(&pattern)?;
    // A fixed start is a range of values, which statistics can rule out.
    let rest = pattern.strip_prefix(&start.replace('\\', "\\\\").replace('%', "\\%").replace('_', "\\_"));
    if rest == Some("") {
        let whole = Datum::Bytes(start.into_bytes().into());
        return Ok(Node::test(Op::Within(ValueSet::range(Some(whole.clone()), successor(&whole))), vec![text]));
    }
    let search =
        searched(text.clone(), Node::of_value(Datum::Bytes(pattern.as_bytes().into()), STRING)?, kernels::like);
    match rest {
        Some("%") => Ok(starting_with(text, start)),
        _ if start.is_empty() || ignores_case => Ok(search),
        _ => connected(vec![starting_with(text, start), search], true),
    }
}

/// The pattern with a backslash as its escape, and the text with which all matches start.
fn for_arrow(pattern: &str, escape: Option<Option<char>>) -> Result<(String, String)> {
    check_length(pattern)?;
    let (mut translated, mut start, mut is_fixed) = (String::new(), String::new(), true);
    let mut chars = pattern.chars();
    while let Some(c) = chars.next() {
        let plain = match c {
            _ if escape == Some(Some(c)) => {
                chars.next().ok_or_else(|| Error::invalid("the pattern ends in its escape"))?
            }
            '\\' if escape.is_none() => {
                return Err(disputed("a backslash in a pattern", r"add ESCAPE '\', or ESCAPE '' to take it as it is"));
            }
            '%' | '_' => {
                is_fixed = false;
                translated.push(c);
                continue;
            }
            _ => c,
        };
        translated.extend(matches!(plain, '\\' | '%' | '_').then_some('\\'));
        translated.push(plain);
        start.extend(is_fixed.then_some(plain));
    }
    Ok((translated, start))
}

fn starting_with(text: Tree, start: String) -> Tree {
    let mut past = start.clone().into_bytes();
    // No byte of UTF-8 is the greatest.
    let past = past.last_mut().map(|last| *last += 1).map(|()| Datum::Bytes(past.into()));
    Node::test(Op::Within(ValueSet::range(Some(Datum::Bytes(start.into_bytes().into())), past)), vec![text])
}

pub fn holds_part(name: &str, operands: Vec<Tree>) -> Result<Tree> {
    let (text, part) = (text_of(&operands[0])?, text_of(&operands[1])?);
    Ok(match (name, part.text()) {
        ("starts_with", Some(start)) => starting_with(text, start),
        ("starts_with", None) => searched(text, part, kernels::starts_with),
        ("ends_with", _) => searched(text, part, kernels::ends_with),
        _ => searched(text, part, kernels::contains),
    })
}

pub fn regex(operands: Vec<Tree>) -> Result<Tree> {
    let pattern = constant_text(&operands[1], "the pattern")?;
    check_length(&pattern)?;
    regexp_is_match_scalar(&StringArray::new_null(0), &pattern, None).map_err(bad_pattern)?;
    let kernel = move |operands: &[Values], _| {
        Ok(Arc::new(regexp_is_match_scalar(operands[0].array.as_string::<i32>(), &pattern, None).map_err(bad_pattern)?)
            as _)
    };
    Ok(Node::test(Op::Call(Rc::new(kernel), Nature::Infallible), vec![text_of(&operands[0])?]))
}
