//! Paimon's aggregate functions: their names, types and options.

use arrow_array::{Array, ArrayRef, new_empty_array};
use arrow_select::interleave::interleave;

use super::choose::{self, Choice};
use super::collection::{self, Collection, Nested, NullKeys};
use super::listagg;
use super::number::{self, Operator};
use super::script::{ActionFilter, Script};
use super::union::Union;
use crate::base::error::{Error, Result, suggestion};
use crate::model::schema::Options;
use crate::model::types::{Field, MAX_LENGTH, TypeKind};

const NAMES: &str = "sum product min max last_value last_non_null_value first_value first_non_null_value \
    first_not_null_value listagg bool_and bool_or collect merge_map merge_map_with_keytime nested_update \
    nested_partial_update rbm32 rbm64 hll_sketch theta_sketch primary-key";

#[derive(Clone, Debug)]
pub enum Function {
    Choose(Choice),
    Sum,
    Product,
    Listagg { delimiter: String, distinct: bool },
    Union(Union),
    Collection(Collection),
}

/// Fails unless Paimon has the function, whether or not this build does.
pub fn check_name(key: &str, name: &str) -> Result<()> {
    if NAMES.split(' ').any(|known| known == name) { Ok(()) } else { Err(lacks(key, name)) }
}

fn lacks(key: &str, name: &str) -> Error {
    let known = NAMES.split(' ').any(|known| known == name);
    let near = if known { String::new() } else { suggestion(name, NAMES.split(' ')) };
    Error::unsupported(format!("this build does not support the function in `{key}={name}`{near}")).for_option(key)
}

impl Function {
    /// `key` is the option that gave the name.
    pub fn new(key: &str, name: &str, field: &Field, options: &Options) -> Result<Self> {
        use TypeKind::*;
        let kind = &field.data_type.kind;
        let own = OwnOptions { options, column: &field.name };
        let unfit = |wanted: &str| {
            Options::fault(key, &format!("is {name}, which needs {wanted}, but `{}` is {kind}", field.name))
        };
        let numeric = matches!(kind, TinyInt | SmallInt | Int | BigInt | Float | Double | Decimal { .. });
        let within = |container: bool| match kind.children().last().map(|child| &child.kind) {
            Some(Row(members)) if container => Some(members),
            _ => None,
        };
        Ok(match name {
            "primary-key" => Self::Choose(Choice::Always),
            "last_value" => Self::Choose(Choice::Last),
            "last_non_null_value" => Self::Choose(Choice::LastNonNull),
            "first_value" => Self::Choose(Choice::First),
            "first_non_null_value" | "first_not_null_value" => Self::Choose(Choice::FirstNonNull),
            "min" | "max" if kind.is_nested() => return Err(unfit("a type that is not nested")),
            "bool_and" | "bool_or" if *kind != Boolean => return Err(unfit("BOOLEAN")),
            "min" | "bool_and" => Self::Choose(Choice::Least),
            "max" | "bool_or" => Self::Choose(Choice::Greatest),
            "sum" | "product" if !numeric => return Err(unfit("a number")),
            "sum" => Self::Sum,
            "product" => Self::Product,
            "listagg" if *kind != VarChar(MAX_LENGTH) => return Err(unfit("STRING")),
            "listagg" => Self::Listagg {
                delimiter: options.text(&own.key("list-agg-delimiter")).unwrap_or(",").to_owned(),
                distinct: own.distinct()?,
            },
            "rbm32" | "rbm64" | "hll_sketch" | "theta_sketch" => match kind {
                VarBinary(_) => Self::Union(Union::named(name).ok_or_else(|| lacks(key, name))?),
                _ => return Err(unfit("BYTES")),
            },
            "collect" if !matches!(kind, Array(_)) => return Err(unfit("an ARRAY")),
            "collect" if own.distinct()? => Self::Collection(Collection::Set),
            "collect" => Self::Collection(Collection::List),
            "merge_map" if !matches!(kind, Map(..)) => return Err(unfit("a MAP")),
            "merge_map" => Self::Collection(Collection::Map),
            "merge_map_with_keytime" => {
                let members = within(matches!(kind, Map(..))).filter(|members| members.len() >= 2);
                let members = members.ok_or_else(|| unfit("a MAP to a ROW of two or more members"))?;
                Self::Collection(Collection::TimedMap(own.time_member(members)?))
            }
            "nested_update" | "nested_partial_update" => {
                let members = within(matches!(kind, Array(_))).ok_or_else(|| unfit("an ARRAY of ROW"))?;
                Self::Collection(own.nested(members, name == "nested_partial_update")?)
            }
            _ => return Err(lacks(key, name)),
        })
    }

    pub fn retracts(&self) -> bool {
        match self {
            Self::Choose(choice) => matches!(choice, Choice::Always | Choice::Last | Choice::LastNonNull),
            Self::Sum | Self::Product => true,
            Self::Listagg { .. } | Self::Union(_) | Self::Collection(Collection::TimedMap(_)) => false,
            Self::Collection(Collection::Keyed(nested)) => !nested.partial,
            Self::Collection(_) => true,
        }
    }

    /// An error's row is the index of its value.
    pub fn check_values(&self, values: &ArrayRef) -> Result<()> {
        match self {
            Self::Union(union) => union.check(values),
            Self::Collection(Collection::Keyed(nested)) => nested.check_keys(values),
            _ => Ok(()),
        }
    }

    pub fn fold(
        &self,
        kind: &TypeKind,
        parts: &[&dyn Array],
        script: &Script,
        action_filter: ActionFilter,
    ) -> Result<ArrayRef> {
        let by_step = || match script.rows.is_empty() {
            true => Ok(new_empty_array(&kind.arrow_type())),
            false => interleave(parts, &script.rows),
        };
        match self {
            Self::Choose(choice) => choose::fold(*choice, kind, parts, script, action_filter),
            Self::Sum => number::fold(Operator::Sum, kind, &by_step()?, script, action_filter),
            Self::Product => number::fold(Operator::Product, kind, &by_step()?, script, action_filter),
            Self::Listagg { delimiter, distinct } => {
                listagg::fold(delimiter, *distinct, &by_step()?, script, action_filter)
            }
            Self::Union(union) => union.fold(&by_step()?, script, action_filter),
            Self::Collection(collection) => collection::fold(collection, &by_step()?, script, action_filter),
        }
    }
}

/// The options under `fields.<column>.`.
struct OwnOptions<'a> {
    options: &'a Options,
    column: &'a str,
}

impl OwnOptions<'_> {
    fn key(&self, option: &str) -> String {
        format!("fields.{}.{option}", self.column)
    }

    fn distinct(&self) -> Result<bool> {
        self.options.flag(&self.key("distinct"), false)
    }

    fn time_member(&self, members: &[Field]) -> Result<usize> {
        let key = self.key("ts-field");
        let place = self.options.text(&key).map_or(Ok(members.len() - 1), |name| member(&key, name, members))?;
        if !members[place].data_type.kind.is_text() {
            return Err(Options::fault(&key, "(the last member unless set) must name a STRING member"));
        }
        Ok(place)
    }

    fn members(&self, key: &str, members: &[Field]) -> Result<Vec<usize>> {
        self.options.names(key).map(|name| member(key, name.trim(), members)).collect()
    }

    fn nested(&self, members: &[Field], partial: bool) -> Result<Collection> {
        let [key_option, nulls_option, sequence_option, limit_option] =
            ["nested-key", "nested-key-null-strategy", "nested-sequence-field", "count-limit"].map(|end| self.key(end));
        let strategies = [("merge", NullKeys::Merge), ("ignore", NullKeys::Ignore), ("error", NullKeys::Refuse)];
        let null_keys = self.options.choice(&nulls_option, &strategies)?.unwrap_or(NullKeys::Merge);
        let mut nested = Nested {
            key: self.members(&key_option, members)?,
            null_keys,
            partial,
            sequence: vec![],
            limit: usize::MAX,
        };
        if !partial {
            nested.sequence = self.members(&sequence_option, members)?;
            nested.limit = self.options.get(&limit_option)?.map_or(usize::MAX, |limit: i32| limit.max(0) as usize);
        }
        if !nested.key.is_empty() {
            return Ok(Collection::Keyed(nested));
        }
        if partial {
            return Err(Options::fault(&key_option, "must be set for nested_partial_update"));
        }
        match [nulls_option, sequence_option].iter().find(|option| self.options.text(option).is_some()) {
            Some(option) => Err(Options::fault(option, &format!("needs `{key_option}`"))),
            None => Ok(Collection::Rows { limit: nested.limit }),
        }
    }
}

fn member(key: &str, name: &str, members: &[Field]) -> Result<usize> {
    members.iter().position(|member| member.name == name).ok_or_else(|| {
        let near = suggestion(name, members.iter().map(|member| member.name.as_str()));
        Options::fault(key, &format!("names `{name}`, which is not a member of the ROW{near}"))
    })
}
