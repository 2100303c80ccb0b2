//! From the filters that DuckDB offers a scan to predicates.
//!
//! Only a column beside constants is taken. A collation, a time zone or a calendar shows as a function or a cast around
//! the column, so such a comparison stays DuckDB's alone. DuckDB and lakelet order NaN and the two zeros alike.

use std::ops::Range;

use arrow_array::temporal_conversions::timestamp_s_to_datetime;
use arrow_schema::Schema;
use lakelet::contract::Parameter;
use lakelet_plugin::{Operator, Predicate};

use super::api::ffi::DUCKDB_V2_CAST_MODE::DUCKDB_V2_CAST_MODE_NORMAL;
use super::api::{self, Expression, Factory, NodeId, Owned, Result, ScanFilters, Str, TypeId, Value};
use super::types::*;
use super::values;

macro_rules! node_ids {
    ($($name:ident),*) => {pastey::paste! {$(
        const $name: NodeId = NodeId::new(api::ffi::DUCKDB_V2_EXPRESSION_TYPE::[<DUCKDB_V2_EXPRESSION_TYPE_ $name>]);
    )*}};
}

node_ids! {
    BOUND_COLUMN_REF, BOUND_FUNCTION, COMPARE_BETWEEN, COMPARE_EQUAL, COMPARE_GREATERTHAN, COMPARE_GREATERTHANOREQUALTO,
    COMPARE_IN, COMPARE_LESSTHAN, COMPARE_LESSTHANOREQUALTO, COMPARE_NOTEQUAL, COMPARE_NOT_DISTINCT_FROM,
    CONJUNCTION_AND, CONJUNCTION_OR, OPERATOR_CAST, OPERATOR_IS_NOT_NULL, OPERATOR_IS_NULL, VALUE_CONSTANT
}

/// The levels of AND and OR that are followed.
const MOST_LEVELS: usize = 16;
const SECONDS_IN_DAY: i64 = 86_400;
/// The seconds since 1970 of the years 1 to 9999.
const SPELLED_SECONDS: Range<i64> = -62_135_596_800..253_402_300_800;

pub struct Filters<'a> {
    pub info: &'a ScanFilters,
    pub factory: &'a Factory,
    pub columns: &'a Schema,
}

impl Filters<'_> {
    pub fn predicates(&self) -> Result<Vec<Predicate>> {
        let mut found = Vec::new();
        for index in 0..api::table_function_filter_pushdown_get_filter_count(self.info)? {
            found.extend(self.predicate(api::table_function_filter_pushdown_get_filter(self.info, index)?, 0)?);
        }
        Ok(found)
    }

    fn predicate(&self, node: &Expression, level: usize) -> Result<Option<Predicate>> {
        let children = (0..api::expression_get_child_count(node)?).map(|index| api::expression_get_child(node, index));
        let children = children.collect::<Result<Vec<_>>>()?;
        let terms = || children.iter().map(|child| self.predicate(child, level + 1)).collect::<Result<Vec<_>>>();
        Ok(match (api::expression_get_type(node)?, &children[..]) {
            _ if level > MOST_LEVELS => None,
            (CONJUNCTION_AND, _) => all(terms()?),
            (CONJUNCTION_OR, _) => terms()?.into_iter().collect::<Option<_>>().map(Predicate::Any),
            (BOUND_COLUMN_REF, _) => self.column(node)?.map(|it| Predicate::Compare(it, Operator::Equal, true.into())),
            (OPERATOR_IS_NULL, [subject]) => self.column(subject)?.map(Predicate::IsNull),
            (OPERATOR_IS_NOT_NULL, [subject]) => self.column(subject)?.map(Predicate::IsNotNull),
            (COMPARE_EQUAL | COMPARE_NOT_DISTINCT_FROM, [left, right]) => self.compare(left, Operator::Equal, right)?,
            (COMPARE_NOTEQUAL, [left, right]) => self.compare(left, Operator::Unequal, right)?,
            (COMPARE_LESSTHAN, [left, right]) => self.compare(left, Operator::Less, right)?,
            (COMPARE_LESSTHANOREQUALTO, [left, right]) => self.compare(left, Operator::AtMost, right)?,
            (COMPARE_GREATERTHAN, [left, right]) => self.compare(left, Operator::Greater, right)?,
            (COMPARE_GREATERTHANOREQUALTO, [left, right]) => self.compare(left, Operator::AtLeast, right)?,
            // The API does not say whether the bounds themselves are included.
            (COMPARE_BETWEEN, [subject, low, high]) => all(vec![
                self.compare(subject, Operator::AtLeast, low)?,
                self.compare(subject, Operator::AtMost, high)?,
            ]),
            (COMPARE_IN, [subject, members @ ..]) => {
                let members = members.iter().map(|member| self.parameter(member)).collect::<Result<Option<_>>>()?;
                self.column(subject)?.zip(members).map(|(column, members)| Predicate::In(column, members))
            }
            (BOUND_FUNCTION, [subject, start]) if is_prefix(node)? => match (self.column(subject)?, constant(start)?) {
                (Some(column), Some(start)) => Some(Predicate::StartsWith(column, values::text(self.factory, &start)?)),
                _ => None,
            },
            _ => None,
        })
    }

    fn compare(&self, left: &Expression, operator: Operator, right: &Expression) -> Result<Option<Predicate>> {
        let (left, operator, right) = match api::expression_get_type(left)? {
            VALUE_CONSTANT => (right, operator.mirrored(), left),
            _ => (left, operator, right),
        };
        if api::expression_get_type(left)? == OPERATOR_CAST && type_of(left)? == DATE {
            return self.compare_day(api::expression_get_child(left, 0)?, operator, right);
        }
        let sides = self.column(left)?.zip(self.parameter(right)?);
        Ok(sides.map(|(column, value)| Predicate::Compare(column, operator, value)))
    }

    /// For `CAST(subject AS DATE)` beside a date.
    fn compare_day(&self, subject: &Expression, operator: Operator, day: &Expression) -> Result<Option<Predicate>> {
        let is_local = matches!(type_of(subject)?, TIMESTAMP_SEC | TIMESTAMP_MS | TIMESTAMP);
        let Some((column, day)) = self.column(subject)?.zip(constant(day)?).filter(|_| is_local) else {
            return Ok(None);
        };
        let day = i64::from(api::value_get_date(&day)?);
        let bound = |operator, day: i64| {
            moment("timestamp", day * SECONDS_IN_DAY, 1)
                .map(|value| Predicate::Compare(column.clone(), operator, value))
        };
        Ok(match operator {
            Operator::Equal => all(vec![bound(Operator::AtLeast, day), bound(Operator::Less, day + 1)]),
            Operator::Unequal => None,
            Operator::Less | Operator::AtLeast => bound(operator, day),
            Operator::AtMost => bound(Operator::Less, day + 1),
            Operator::Greater => bound(Operator::AtLeast, day + 1),
        })
    }

    /// The name of the column that the node is, perhaps in a wider type.
    fn column(&self, mut node: &Expression) -> Result<Option<String>> {
        if api::expression_get_type(node)? == OPERATOR_CAST {
            let inner = api::expression_get_child(node, 0)?;
            if !keeps_values(self.factory, node, inner)? {
                return Ok(None);
            }
            node = inner;
        }
        if api::expression_get_type(node)? != BOUND_COLUMN_REF || type_of(node)? == VARIANT {
            return Ok(None);
        }
        let read = api::expression_column_ref_get_index(node)?;
        let declared = api::table_function_filter_pushdown_get_column_index(self.info, read)?;
        Ok(self.columns.fields().get(declared as usize).map(|field| field.name().clone()))
    }

    fn parameter(&self, node: &Expression) -> Result<Option<Parameter>> {
        let Some(value) = constant(node)? else { return Ok(None) };
        let spelled = |kind| values::text(self.factory, &value).map(|text| Some(Parameter::typed(kind, text)));
        Ok(match type_of(node)? {
            BOOLEAN => spelled("boolean")?,
            TINYINT | SMALLINT | INTEGER | BIGINT => spelled("integer")?,
            DECIMAL => spelled("decimal")?,
            VARCHAR => spelled("text")?,
            BLOB => Some(Parameter::bytes(api::value_get_blob(&value)?.bytes())),
            FLOAT | DOUBLE => Some(Parameter::typed("double", format_args!("{:?}", api::value_get_double(&value)?))),
            DATE => moment("timestamp", i64::from(api::value_get_date(&value)?) * SECONDS_IN_DAY, 1),
            TIMESTAMP_SEC => moment("timestamp", api::value_get_timestamp_sec(&value)?, 1),
            TIMESTAMP_MS => moment("timestamp", api::value_get_timestamp_ms(&value)?, 1_000),
            TIMESTAMP => moment("timestamp", api::value_get_timestamp(&value)?, 1_000_000),
            TIMESTAMP_NS => moment("timestamp", api::value_get_timestamp_ns(&value)?, 1_000_000_000),
            TIMESTAMP_TZ => moment("instant", api::value_get_timestamp_tz(&value)?, 1_000_000),
            TIMESTAMP_TZ_NS => moment("instant", api::value_get_timestamp_tz_ns(&value)?, 1_000_000_000),
            _ => None,
        })
    }
}

/// Of the terms that could be taken.
fn all(terms: Vec<Option<Predicate>>) -> Option<Predicate> {
    let terms: Vec<_> = terms.into_iter().flatten().collect();
    (!terms.is_empty()).then_some(Predicate::All(terms))
}

fn type_of(node: &Expression) -> Result<TypeId> {
    api::logical_type_get_id(&*api::expression_get_return_type(node)?)
}

/// The value of a constant that is not null.
fn constant(node: &Expression) -> Result<Option<Owned<Value>>> {
    if api::expression_get_type(node)? != VALUE_CONSTANT {
        return Ok(None);
    }
    let value = api::expression_constant_get_value(node)?;
    Ok((!api::value_is_null(&value)?).then_some(value))
}

/// DuckDB makes `prefix` of `LIKE 'abc%'`.
fn is_prefix(function: &Expression) -> Result<bool> {
    Ok(matches!(api::expression_function_get_name(function)?.bytes(), b"prefix" | b"starts_with"))
}

/// Whether the cast neither changes a value nor makes it null.
fn keeps_values(factory: &Factory, cast: &Expression, inner: &Expression) -> Result<bool> {
    const INTEGERS: [TypeId; 4] = [TINYINT, SMALLINT, INTEGER, BIGINT];
    const WIDENINGS: [&[TypeId]; 4] =
        [&INTEGERS, &[FLOAT, DOUBLE], &[DATE, TIMESTAMP], &[TIMESTAMP_SEC, TIMESTAMP_MS, TIMESTAMP]];
    let scale = |node| {
        let scale = api::logical_type_get_param(&*api::expression_get_return_type(node)?, 1, &mut Str::default())?;
        values::text(factory, &scale).map(|text| text.parse::<u8>().ok())
    };
    Ok(match (type_of(inner)?, type_of(cast)?) {
        _ if api::expression_cast_get_mode(cast)? != DUCKDB_V2_CAST_MODE_NORMAL => false,
        (DECIMAL, DECIMAL) => scale(inner)?.zip(scale(cast)?).is_some_and(|(from, to)| from <= to),
        (from, DECIMAL) => INTEGERS.contains(&from),
        (from, to) => WIDENINGS.iter().any(|ids| ids.iter().skip_while(|id| **id != from).skip(1).any(|id| *id == to)),
    })
}

/// It is spelled here, since DuckDB would do so in the session's time zone and calendar.
fn moment(kind: &str, count: i64, per_second: i64) -> Option<Parameter> {
    let seconds = Some(count.div_euclid(per_second)).filter(|seconds| SPELLED_SECONDS.contains(seconds))?;
    let nanos = count.rem_euclid(per_second) * (1_000_000_000 / per_second);
    let zone = if kind == "instant" { "Z" } else { "" };
    Some(Parameter::typed(kind, format_args!("{:?}.{nanos:09}{zone}", timestamp_s_to_datetime(seconds)?)))
}
