//! `listagg`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};

use super::script::{ActionFilter, Reducer, Script};
use crate::base::error::{Error, Result};

struct Joiner<'a> {
    delimiter: &'a str,
    distinct: bool,
    /// Whether a joined text always splits back into the items that were joined.
    splits_back: bool,
    steps: &'a StringArray,
    results: StringBuilder,
}

struct Joined<'a> {
    text: Cow<'a, str>,
    /// The items of the text, kept so that a key with many rows does not split it for each.
    items: Option<BTreeSet<String>>,
}

/// `steps` holds the value of each step of the script.
pub fn fold(
    delimiter: &str,
    distinct: bool,
    steps: &ArrayRef,
    script: &Script,
    action_filter: ActionFilter,
) -> Result<ArrayRef> {
    let bytes = delimiter.as_bytes();
    let splits_back = !bytes.is_empty() && (1..bytes.len()).all(|length| !bytes.ends_with(&bytes[..length]));
    let mut joiner =
        Joiner { delimiter, distinct, splits_back, steps: steps.as_string(), results: StringBuilder::new() };
    script.play(action_filter, &mut joiner)?;
    Ok(Arc::new(joiner.results.finish()))
}

impl<'a> Reducer for Joiner<'a> {
    type Value = Joined<'a>;

    fn load(&self, step: usize) -> Option<Joined<'a>> {
        self.steps.is_valid(step).then(|| Joined { text: self.steps.value(step).into(), items: None })
    }

    fn add(&mut self, earlier: Option<Joined<'a>>, later: Option<Joined<'a>>) -> Result<Option<Joined<'a>>> {
        let Some(later) = later.filter(|later| !is_blank(&later.text)) else { return Ok(earlier) };
        let Some(Joined { mut text, items }) = earlier.filter(|earlier| !is_blank(&earlier.text)) else {
            return Ok(Some(later));
        };
        if !self.distinct {
            text.to_mut().extend([self.delimiter, &later.text]);
            return Ok(Some(Joined { text, items: None }));
        }
        // With no delimiter, Java's `FieldListaggAgg` looks for repeats among words.
        let separator = if self.delimiter.is_empty() { " " } else { self.delimiter };
        let mut items = items.unwrap_or_else(|| text.split(separator).map(str::to_owned).collect());
        for item in later.text.split(separator) {
            if !is_blank(item) && items.insert(item.to_owned()) {
                text.to_mut().extend([self.delimiter, item]);
            }
        }
        Ok(Some(Joined { text, items: self.splits_back.then_some(items) }))
    }

    fn finish(&mut self, value: Option<Joined<'a>>) -> Result<()> {
        let length = value.as_ref().map_or(0, |joined| joined.text.len());
        if self.results.values_slice().len().saturating_add(length) > i32::MAX as usize {
            return Err(Error::invalid("the joined texts exceed 2 GiB"));
        }
        self.results.append_option(value.map(|joined| joined.text));
        Ok(())
    }
}

/// By Java's `Character.isWhitespace`, which has the ASCII separators and lacks the spaces that do not break.
fn is_blank(text: &str) -> bool {
    text.chars().all(|c| match c {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => c.is_whitespace(),
    })
}
