//! What lies within a ROW, an ARRAY or a MAP.

use std::rc::Rc;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int64Array, UInt32Array};
use arrow_select::nullif::nullif;
use arrow_select::take::take;

use super::cast::{adapted, cast, common};
use super::{disputed, integer_of, mismatch};
use crate::base::error::Result;
use crate::model::datum::Cells;
use crate::model::types::TypeKind;
use crate::rows::convert::Names;
use crate::rows::expression::compare::order;
use crate::rows::expression::evaluate::Values;
use crate::rows::expression::exact::Parts;
use crate::rows::expression::tree::{Family, Nature, Node, Op, Tree, is_integer};

pub fn member(row: Tree, name: &str) -> Result<Tree> {
    let TypeKind::Row(members) = &row.kind else { return Err(mismatch("a ROW before the dot", &row)) };
    let place = Names::of_members(members.iter().map(|member| member.name.as_str())).find(name)?;
    let kind = members[place].data_type.kind.clone();
    let kernel = move |operands: &[Values], _| {
        let rows = operands[0].array.as_struct();
        Ok(match rows.nulls() {
            Some(nulls) => nullif(rows.column(place), &BooleanArray::new(!nulls.inner(), None))?,
            None => rows.column(place).clone(),
        })
    };
    Ok(Node::tree(Op::Call(Rc::new(kernel), Nature::Infallible), vec![row], kind))
}

fn offsets(array: &ArrayRef) -> &[i32] {
    array.as_list_opt::<i32>().map_or_else(|| array.as_map().value_offsets(), |lists| lists.value_offsets())
}

pub fn count(tree: Tree) -> Result<Tree> {
    if !matches!(tree.kind, TypeKind::Array(_) | TypeKind::Map(..)) {
        return Err(mismatch("an ARRAY or a MAP", &tree));
    }
    let kernel = |operands: &[Values], _| {
        let counts = offsets(&operands[0].array).windows(2).map(|ends| i64::from(ends[1] - ends[0]));
        Ok(Arc::new(Int64Array::new(counts.collect(), operands[0].array.nulls().cloned())) as _)
    };
    Ok(Node::tree(Op::Call(Rc::new(kernel), Nature::Infallible), vec![tree], TypeKind::BigInt))
}

/// `array[position]` or `map[key]`. It is null if there is none.
pub fn element(whole: Tree, index: Tree) -> Result<Tree> {
    let (index, kind, nature) = match &whole.kind {
        TypeKind::Array(element) => (integer_of(&index)?, element.kind.clone(), Nature::Any),
        TypeKind::Map(key, value) if Family::of(&key.kind) != Family::Other => {
            let index = adapted(index, &key.kind)?;
            let both = if index.is_untyped() { None } else { Some(common(&index.kind, &key.kind)?) };
            let is_alike = both.is_some_and(|both| both.is_text() || is_integer(&both));
            (if is_alike { index } else { cast(index, &key.kind)? }, value.kind.clone(), Nature::Entry)
        }
        _ => return Err(mismatch("an ARRAY or a MAP before the bracket", &whole)),
    };
    Ok(Node::tree(Op::Call(Rc::new(pick), nature), vec![whole, index], kind))
}

fn pick(operands: &[Values], rows: usize) -> Result<ArrayRef> {
    let (wholes, indexes) = (operands[0].spread(rows)?, Cells::new(&operands[1].array)?);
    let keys = wholes.as_map_opt().map(|maps| Cells::new(maps.keys())).transpose()?;
    let place = |(row, ends): (usize, &[i32])| {
        let (mut places, index) = (ends[0] as u32..ends[1] as u32, indexes.get(operands[1].index(row)));
        Ok(match &keys {
            _ if wholes.is_null(row) || index.is_null() => None,
            // The last of equal keys counts, as in a file's index.
            Some(keys) => places.rfind(|&place| order(&keys.get(place as usize), &index).is_eq()),
            None if index.int() < 1 => return Err(disputed("a position below 1", "count from 1").at_index(row)),
            None => usize::try_from(index.int() - 1).ok().and_then(|skipped| places.nth(skipped)),
        })
    };
    let places = offsets(&wholes).windows(2).enumerate().map(place).collect::<Result<UInt32Array>>()?;
    let values = wholes.as_list_opt::<i32>().map_or_else(|| wholes.as_map().values(), |lists| lists.values());
    if values.is_empty() {
        return Ok(arrow_array::new_null_array(values.data_type(), rows));
    }
    Ok(take(values, &places, None)?)
}
