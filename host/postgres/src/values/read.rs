//! Makes PostgreSQL's values of the text in which the component spells Paimon's.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr::null_mut;

use arrow_schema::{DataType, Field};
use lakelet::contract::is_variant;
use pgrx::pg_sys::{self, Datum, Oid};
use serde_json::value::RawValue;

use super::{Column, Element, matched, numeric_shape};
use crate::errors::{Code, raise};
use crate::pg;

pub struct Input {
    path: String,
    /// Whether its text is JSON.
    is_nested: bool,
    form: Form,
    /// With what PostgreSQL caches for its checks.
    domain: Option<(Oid, *mut c_void, pg_sys::MemoryContext)>,
}

enum Form {
    Scalar(Box<Scalar>),
    Array(Element, Box<Input>),
    Row(pg_sys::TupleDesc, Vec<(Input, Column)>),
}

struct Scalar {
    kind: Oid,
    function: pg_sys::FmgrInfo,
    parameter: Oid,
    modifier: i32,
    /// How many digits it keeps after the point. PostgreSQL would round more in silence.
    digits: Option<i32>,
    is_hex: bool,
}

fn parse<'a, T: serde::Deserialize<'a>>(json: &'a str) -> T {
    serde_json::from_str(json).unwrap_or_else(|error| raise(Code::ERRCODE_INTERNAL_ERROR, format!("lakelet: {error}")))
}

impl Input {
    pub unsafe fn of(Column { attribute, field, .. }: &Column, prefix: &str) -> Self {
        Self::new((attribute.atttypid, attribute.atttypmod), field, format!("{prefix}{}", field.name()))
    }

    unsafe fn new((declared, modifier): (Oid, i32), source: &Field, path: String) -> Self {
        pg_sys::check_stack_depth();
        let (kind, modifier) = pg::base_type(declared, modifier);
        let form = match source.data_type() {
            DataType::List(item) if let Some(element) = Element::of(kind) => {
                Form::Array(element, Self::new((element.kind, modifier), item, path.clone()).into())
            }
            DataType::Struct(fields) if pg_sys::type_is_rowtype(kind) && !is_variant(fields) => {
                let (descriptor, prefix) = (pg_sys::lookup_rowtype_tupdesc_copy(kind, -1), format!("{path}."));
                let members = matched(descriptor, fields, pg::name_of).into_iter();
                Form::Row(descriptor, members.map(|member| (Self::of(&member, &prefix), member)).collect())
            }
            source => {
                let digits = match kind {
                    pg_sys::NUMERICOID => numeric_shape(modifier).map(|(_, scale)| scale),
                    pg_sys::TIMEOID | pg_sys::TIMESTAMPOID | pg_sys::TIMESTAMPTZOID => {
                        Some(if modifier < 0 { 6 } else { modifier })
                    }
                    _ => None,
                };
                let is_hex = kind == pg_sys::BYTEAOID && *source == DataType::Binary;
                let (mut function, parameter) = (pg_sys::InvalidOid, pg_sys::InvalidOid);
                let mut scalar =
                    Box::new(Scalar { kind, function: Default::default(), parameter, modifier, digits, is_hex });
                pg_sys::getTypeInputInfo(kind, &mut function, &mut scalar.parameter);
                pg_sys::fmgr_info(function, &mut scalar.function);
                Form::Scalar(scalar)
            }
        };
        let domain = (declared != kind).then_some((declared, null_mut(), pg_sys::CurrentMemoryContext));
        Self { path, is_nested: source.data_type().is_nested(), form, domain }
    }

    pub unsafe fn value(&mut self, text: Option<&str>) -> Option<Datum> {
        let value = text.map(|text| match &mut self.form {
            Form::Scalar(scalar) => scalar.value(text, &self.path),
            Form::Array(element, input) => {
                let (mut values, mut nulls) = apart(parse::<Vec<_>>(text).into_iter().map(|json| input.member(json)));
                let (Element { kind, length, is_by_value, alignment }, mut count) = (*element, values.len() as i32);
                let (values, nulls) = (values.as_mut_ptr(), nulls.as_mut_ptr());
                pg_sys::construct_md_array(
                    values,
                    nulls,
                    1,
                    &mut count,
                    &mut 1,
                    kind,
                    length.into(),
                    is_by_value,
                    alignment,
                )
                .into()
            }
            Form::Row(descriptor, members) => {
                let (given, mut row) = (parse::<HashMap<String, _>>(text), vec![None; (**descriptor).natts as usize]);
                for (input, Column { index, field, .. }) in members {
                    row[*index] = input.member(given.get(field.name()).copied().flatten());
                }
                let (mut values, mut nulls) = apart(row.into_iter());
                pg_sys::HeapTupleHeaderGetDatum(
                    (*pg_sys::heap_form_tuple(*descriptor, values.as_mut_ptr(), nulls.as_mut_ptr())).t_data,
                )
            }
        });
        if let Some((domain, cache, context)) = &mut self.domain {
            pg_sys::domain_check(value.unwrap_or(0.into()), value.is_none(), *domain, cache, *context);
        }
        value
    }

    unsafe fn member(&mut self, json: Option<&RawValue>) -> Option<Datum> {
        match json.map(RawValue::get) {
            Some(json) if json.starts_with('"') && !self.is_nested => self.value(Some(&parse::<String>(json))),
            other => self.value(other),
        }
    }
}

fn apart(values: impl Iterator<Item = Option<Datum>>) -> (Vec<Datum>, Vec<bool>) {
    values.map(|value| (value.unwrap_or(0.into()), value.is_none())).unzip()
}

impl Scalar {
    unsafe fn value(&mut self, text: &str, path: &str) -> Datum {
        if let Some((most, (_, fraction))) = self.digits.zip(text.split_once('.')) {
            let digits =
                fraction.split(|it: char| !it.is_ascii_digit()).next().unwrap_or_default().trim_end_matches('0');
            if digits.len() as i32 > most {
                let message = format!("column {path}: {text} would be rounded; give the column a wider type, or text");
                raise(Code::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, message);
            }
        }
        let text = match self.kind {
            pg_sys::INT4OID if let Ok(number) = text.parse::<i32>() => return number.into(),
            pg_sys::INT8OID if let Ok(number) = text.parse::<i64>() => return number.into(),
            _ if self.is_hex => pg::c_text(&format!("\\x{}", text.trim_start_matches("0x"))),
            // ISO's year 0 is PostgreSQL's 1 BC.
            pg_sys::DATEOID | pg_sys::TIMESTAMPOID | pg_sys::TIMESTAMPTZOID
                if let Some(rest) = text.strip_prefix("0000-") =>
            {
                pg::c_text(&format!("0001-{rest} BC"))
            }
            _ => pg::c_text(text),
        };
        pg_sys::InputFunctionCall(&mut self.function, text, self.parameter, self.modifier)
    }
}
