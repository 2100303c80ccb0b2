//! Functions whose result is one of their inputs, which is therefore copied and never rebuilt.

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_select::interleave::interleave;

use super::RowAt;
use super::script::{ActionFilter, Reducer, Script};
use crate::base::error::Result;
use crate::model::datum::Cells;
use crate::model::types::TypeKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    /// The last value, even that of a retraction: for keys, and the sequences of groups.
    Always,
    Last,
    LastNonNull,
    First,
    FirstNonNull,
    Least,
    Greatest,
}

struct Chooser<'a> {
    choice: Choice,
    rows: &'a [RowAt],
    /// By batch, as are `cells`, which only comparisons need.
    nulls: Vec<Option<&'a NullBuffer>>,
    cells: Vec<Cells>,
    /// Whether the key has had its first value. As in Java's `FieldFirstValueAgg`, a delete does not clear this.
    settled: bool,
    chosen: Vec<RowAt>,
}

pub fn fold(
    choice: Choice,
    kind: &TypeKind,
    parts: &[&dyn Array],
    script: &Script,
    action_filter: ActionFilter,
) -> Result<ArrayRef> {
    let compared = if matches!(choice, Choice::Least | Choice::Greatest) { parts } else { &[] };
    let mut chooser = Chooser {
        choice,
        rows: &script.rows,
        nulls: parts.iter().map(|part| part.nulls()).collect(),
        cells: compared.iter().map(|&part| Cells::new(part)).collect::<Result<_>>()?,
        settled: false,
        chosen: Vec::with_capacity(script.keys()),
    };
    script.play(action_filter, &mut chooser)?;
    // Without a source of nulls, `interleave` can skip the validity bits.
    let needs_null = parts.is_empty() || chooser.chosen.iter().any(|&(batch, _)| batch == parts.len());
    let null = needs_null.then(|| new_null_array(&kind.arrow_type(), 1));
    let sources: Vec<_> = parts.iter().copied().chain(null.as_deref()).collect();
    Ok(interleave(&sources, &chooser.chosen)?)
}

impl Reducer for Chooser<'_> {
    type Value = RowAt;

    fn load(&self, step: usize) -> Option<RowAt> {
        let (batch, row) = self.rows[step];
        self.nulls[batch].is_none_or(|nulls| nulls.is_valid(row)).then_some((batch, row))
    }

    fn add(&mut self, earlier: Option<RowAt>, later: Option<RowAt>) -> Result<Option<RowAt>> {
        Ok(match (self.choice, earlier, later) {
            (Choice::Always | Choice::Last, ..) => later,
            (Choice::First, ..) | (Choice::FirstNonNull, _, Some(_)) if !self.settled => {
                self.settled = true;
                later
            }
            (Choice::First | Choice::FirstNonNull, ..) => earlier,
            (Choice::Least | Choice::Greatest, Some(a), Some(b)) => {
                let rises = self.cells[a.0].get(a.1) < self.cells[b.0].get(b.1);
                if rises == (self.choice == Choice::Greatest) { later } else { earlier }
            }
            _ => later.or(earlier),
        })
    }

    fn retract(&self, held: Option<RowAt>, gone: Option<RowAt>) -> Result<Option<RowAt>> {
        Ok(match self.choice {
            Choice::Always => gone,
            Choice::LastNonNull if gone.is_none() => held,
            _ => None,
        })
    }

    fn finish(&mut self, value: Option<RowAt>) -> Result<()> {
        self.settled = false;
        self.chosen.push(value.unwrap_or((self.nulls.len(), 0)));
        Ok(())
    }
}
