//! Fills a computed column of some input, and checks the values that the input gives for it.

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_select::take::take;
use arrow_select::zip::zip;

use super::column::Source;
use super::fault::{index_of, quoted};
use super::kinds::Kinds;
use super::spell::to_text;
use crate::base::error::{Error, Result};
use crate::model::types::Field;
use crate::rows::compute::{Formula, Rule, Rules};

/// A column that a rule reads or computes, for every row of the input.
pub struct Operand<'a> {
    pub field: Field,
    pub source: &'a Source<'a>,
    /// With its default in place of nulls.
    pub values: ArrayRef,
}

/// Gives nothing if the rule has nothing to add.
pub fn compute(
    (rule, rules): (&Rule, &Rules),
    target: &Operand,
    inputs: &[Operand],
    kinds: &Kinds,
) -> Result<Option<Source<'static>>> {
    let (given, rows) = (&target.values, target.values.len());
    let patch_keys = rules.patch_keys.as_ref().filter(|_| rule.is_stored);
    let is_key = |operand: &Operand| patch_keys.is_some_and(|keys| keys.contains(&operand.field.name));
    let patched: Vec<_> = inputs.iter().filter(|input| patch_keys.is_some() && !is_key(input)).collect();
    let is_set = |mask: &Option<NullBuffer>, row| mask.as_ref().is_none_or(|mask| mask.is_valid(row));
    let mut chosen = Vec::new();
    for row in (0..rows).filter(|&row| is_set(&kinds.kept, row)) {
        let applies = match patched.iter().find(|input| input.values.is_null(row)) {
            // A delete must reach a row that was stored before the rule, and its nulls may only be values left out.
            _ if !is_set(&kinds.additions, row) => {
                given.is_null(row) && inputs.iter().all(|it| it.values.is_valid(row) && !it.source.lacks(row))
            }
            None => true,
            Some(_) if given.is_valid(row) && is_key(target) => false,
            Some(_) if given.is_null(row) && patched.iter().all(|input| input.values.is_null(row)) => false,
            Some(absent) => {
                let reason = format!("computes `{}` from this column, which this partial update lacks", rule.column);
                return Err(rule.refusal(&reason).in_column(&absent.field.name).at_index(row));
            }
        };
        chosen.extend(applies.then_some(row as u32));
    }
    if chosen.is_empty() {
        return Ok(None);
    }
    let chosen = UInt32Array::from(chosen);
    let in_input = |error: Error| match index_of(&error) {
        Some(index) => error.at_index(chosen.value(index) as usize),
        None => error,
    };
    let of_chosen = |all: &ArrayRef| if chosen.len() == rows { Ok(all.clone()) } else { take(all, &chosen, None) };
    let fields: Vec<_> = inputs.iter().map(|input| input.field.clone()).collect();
    let values = inputs.iter().map(|input| Ok(of_chosen(&input.values)?)).collect::<Result<Vec<_>>>()?;
    let formula = Formula::new(rule, &fields, rules.now)?;
    let computed = formula.evaluate(rule, &target.field, &values, chosen.len()).map_err(in_input)?;
    check_same_values(&of_chosen(given)?, &computed, rule, &target.field).map_err(in_input)?;
    if !patched.is_empty()
        && !is_key(target)
        && let Some(index) = (0..computed.len()).find(|&index| computed.is_null(index))
    {
        let reason = "gives null, which this table's merge engine would take for no change";
        return Err(in_input(rule.refusal(reason).in_column(&rule.column).at_index(index)));
    }
    let values = if chosen.len() == rows { computed } else { spread(&computed, chosen.values(), given)? };
    let lacks = |row| {
        let lacks_input = || inputs.iter().any(|input| input.source.lacks(row));
        values.is_null(row)
            && target.source.lacks(row)
            && (lacks_input() || chosen.values().binary_search(&(row as u32)).is_err())
    };
    let lacking = BooleanBuffer::collect_bool(rows, lacks);
    Ok(Some(Source::Computed { values, lacking }))
}

/// `others`, with `values` in the rows `chosen`.
fn spread(values: &ArrayRef, chosen: &[u32], others: &ArrayRef) -> Result<ArrayRef> {
    let (mut picks, mut is_chosen) = (vec![0; others.len()], vec![false; others.len()]);
    for (index, &row) in chosen.iter().enumerate() {
        (picks[row as usize], is_chosen[row as usize]) = (index as u32, true);
    }
    Ok(zip(&BooleanArray::from(is_chosen), &take(values, &UInt32Array::from(picks), None)?, others)?)
}

/// A null in `given` asks for the computed value, as it does for a default.
pub fn check_same_values(given: &ArrayRef, computed: &ArrayRef, rule: &Rule, field: &Field) -> Result<()> {
    let is_same =
        |start, end| given.slice(start, end - start).to_data() == computed.slice(start, end - start).to_data();
    let runs = given.nulls().map_or_else(|| vec![(0, given.len())], |nulls| nulls.valid_slices().collect());
    let unequal = runs.into_iter().find(|&(start, end)| !is_same(start, end));
    let Some(row) = unequal.and_then(|(start, end)| (start..end).find(|&row| !is_same(row, row + 1))) else {
        return Ok(());
    };
    let shown = |values: &ArrayRef| -> Result<String> {
        let text = to_text(&values.slice(row, 1), &field.data_type.kind)?;
        Ok(if text.is_null(0) { "null".to_owned() } else { quoted(text.value(0)) })
    };
    let reason = format!("gives {}, but the row has {}", shown(computed)?, shown(given)?);
    Err(rule.refusal(&reason).in_column(&field.name).at_index(row))
}
