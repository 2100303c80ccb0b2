//! Recognises the JSON in which pandas saves a frame as one object.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::Members;

/// With an index of texts or dates, a frame is known only by its shape: objects that all have the same keys.
/// A change event's `before` and `after` have it too, so this is asked only of a file's sole object.
pub(super) fn is_grid(members: &[(Cow<str>, &RawValue)]) -> bool {
    let keys = |(_, value): &(Cow<str>, &RawValue)| {
        let Members(inner) = serde_json::from_str(value.get()).ok()?;
        Some(inner.into_iter().map(|(key, _)| key.into_owned()).collect::<Vec<_>>()).filter(|keys| keys.len() > 1)
    };
    let [first, others @ ..] = members else { return false };
    !others.is_empty() && keys(first).is_some_and(|first| others.iter().all(|it| keys(it).as_ref() == Some(&first)))
}

/// By default each member is a column, keyed by row numbers. The others are the orients `index`, `split` and `table`.
pub(super) fn is_whole_frame(members: &[(Cow<str>, &RawValue)]) -> bool {
    let begins = |value: &RawValue, parts: &[&str]| {
        parts.iter().try_fold(value.get(), |rest, part| rest.trim_start().strip_prefix(part)).is_some()
    };
    match members {
        [] | [_] => false,
        [(first, names), .., (last, rows)] if first == "columns" && last == "data" => {
            begins(names, &["["]) && begins(rows, &["[", "["])
        }
        [(first, schema), (last, _)] if first == "schema" && last == "data" => begins(schema, &["{", "\"fields\""]),
        [(first, _), (second, _), ..] if first == "0" && second == "1" => {
            members.iter().all(|(_, row)| begins(row, &["{"]))
        }
        _ => members.iter().all(|(_, column)| begins(column, &["{", "\"0\""])),
    }
}
