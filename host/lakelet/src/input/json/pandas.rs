//! Recognises the JSON in which pandas saves a frame as one object.

use std::borrow::Cow;

use lakelet_contract::is_pandas_frame;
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

pub(super) fn is_whole_frame(members: &[(Cow<str>, &RawValue)]) -> bool {
    is_pandas_frame(&Vec::from_iter(members.iter().map(|(key, value)| (key.as_ref(), value.get()))))
}
