//! Gathers PostgreSQL's values as Arrow. The component then converts them, where that loses nothing.

use std::ffi::CStr;
use std::mem::take;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, ListArray, PrimitiveArray, RecordBatch, StringArray, StructArray,
};
use arrow_buffer::{NullBuffer, NullBufferBuilder, OffsetBuffer};
use arrow_schema::{ArrowError, DataType, Field};
use lakelet_plugin::PREVIOUS_PREFIX;
use pgrx::pg_sys::{self, Datum, Oid};

use super::{Column, Element, matched, numeric};
use crate::errors::{Code, raise};
use crate::pg;

/// From 1970 to 2000, where PostgreSQL counts from.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * 86_400_000_000;

enum Values {
    Boolean(Vec<bool>),
    /// With the bytes of the type.
    Integer(Vec<i64>, u8),
    Float(Vec<f32>),
    Double(Vec<f64>),
    Decimal(Vec<i128>, u8, i8),
    Date(Vec<i32>),
    Time(Vec<i64>),
    /// With whether they are instants.
    Timestamp(Vec<i64>, bool),
    Varying(Spelling, Vec<i32>, Vec<u8>),
    Array(Element, Vec<i32>, Box<Builder>),
    Row(Vec<(usize, Builder)>),
}

enum Spelling {
    Bytes,
    Text,
    /// Spaces at the end of a `char(n)` mean nothing.
    Padded,
    /// With whether settings such as DateStyle change it.
    Output(Box<pg_sys::FmgrInfo>, bool),
}

struct Builder {
    name: String,
    /// For errors, as in `address.zip`.
    path: String,
    kind: Oid,
    nulls: NullBufferBuilder,
    values: Values,
}

/// Some columns of a foreign table's rows.
pub struct Batch {
    columns: Vec<(usize, Builder)>,
    /// How many of them are the row's own. The others are of the row that it replaces.
    own: usize,
    depends_on_settings: bool,
    pub rows: usize,
    pub bytes: usize,
}

pub unsafe fn spelled(kind: Oid, value: Datum) -> String {
    let (mut function, mut is_varying) = (pg_sys::InvalidOid, false);
    pg_sys::getTypeOutputInfo(kind, &mut function, &mut is_varying);
    pg::text(pg_sys::OidOutputFunctionCall(function, value))
}

/// Whether the column is written as text, which may differ from the text that it was read from.
pub unsafe fn may_respell(Column { attribute, field, .. }: &Column) -> bool {
    let builder = Builder::new(attribute.atttypid, field, String::new());
    matches!(builder.values, Values::Varying(Spelling::Output(..) | Spelling::Padded, ..))
}

/// A row to write, with the one that it replaces or else itself.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub slot: *mut pg_sys::TupleTableSlot,
    pub previous: *mut pg_sys::TupleTableSlot,
    /// What to write in place of some columns' values, by their indexes.
    pub texts: &'a [(usize, String)],
}

unsafe fn bytes_of<'a>(value: Datum) -> &'a [u8] {
    let mut value = value.cast_mut_ptr::<pg_sys::varlena>();
    if pgrx::varatt_is_1b_e(value) || !pgrx::varatt_is_1b(value) && !pgrx::varatt_is_4b_u(value) {
        value = pg_sys::pg_detoast_datum_packed(value);
    }
    std::slice::from_raw_parts(pgrx::vardata_any(value).cast(), pgrx::varsize_any_exhdr(value))
}

impl Batch {
    pub unsafe fn new<'a>(columns: impl Iterator<Item = &'a Column>) -> Self {
        let columns = members(columns, "");
        let depends_on_settings = columns.iter().any(|(_, builder)| builder.depends_on_settings());
        Self { own: columns.len(), columns, depends_on_settings, rows: 0, bytes: 0 }
    }

    /// These are among its own.
    pub unsafe fn with_previous<'a>(mut self, columns: impl Iterator<Item = &'a Column>) -> Self {
        let renamed =
            |(index, it): (usize, Builder)| (index, Builder { name: format!("{PREVIOUS_PREFIX}{}", it.name), ..it });
        self.columns.extend(members(columns, "").into_iter().map(renamed));
        self
    }

    /// It allocates in the current memory context.
    pub unsafe fn add(&mut self, Row { slot: row, previous, texts }: Row) {
        for slot in [row, previous] {
            if i32::from((*slot).tts_nvalid) < (*(*slot).tts_tupleDescriptor).natts {
                pg_sys::slot_getallattrs(slot);
            }
        }
        let level = self.depends_on_settings.then(|| set_portable_styles());
        for (place, (index, builder)) in self.columns.iter_mut().enumerate() {
            let slot = if place < self.own { row } else { previous };
            if let Some((_, text)) = texts.iter().find(|(at, _)| at == index && slot == row)
                && let Values::Varying(_, ends, data) = &mut builder.values
            {
                builder.nulls.append(true);
                data.extend_from_slice(text.as_bytes());
                ends.push(data.len() as i32);
                self.bytes += text.len() + 4;
                continue;
            }
            let value = (!*(*slot).tts_isnull.add(*index)).then(|| *(*slot).tts_values.add(*index));
            self.bytes += builder.add(value);
        }
        level.into_iter().for_each(|level| pg_sys::AtEOXact_GUC(true, level));
        self.rows += 1;
    }

    pub fn take(&mut self) -> Result<RecordBatch, ArrowError> {
        (self.rows, self.bytes) = (0, 0);
        Ok(finish_row(&mut self.columns, None)?.into())
    }
}

/// So that any session reads the text back as the same value.
unsafe fn set_portable_styles() -> i32 {
    let level = pg_sys::NewGUCNestLevel();
    let styles =
        [(c"datestyle", c"ISO"), (c"intervalstyle", c"iso_8601"), (c"extra_float_digits", c"3"), (c"timezone", c"UTC")];
    for (name, value) in styles {
        let (context, source) = (pg_sys::GucContext::PGC_USERSET, pg_sys::GucSource::PGC_S_SESSION);
        pg_sys::set_config_option(
            name.as_ptr(),
            value.as_ptr(),
            context,
            source,
            pg_sys::GucAction::GUC_ACTION_SAVE,
            true,
            0,
            false,
        );
    }
    level
}

unsafe fn members<'a>(columns: impl Iterator<Item = &'a Column>, prefix: &str) -> Vec<(usize, Builder)> {
    let builder = |it: &Column| Builder::new(it.attribute.atttypid, &it.field, format!("{prefix}{}", it.field.name()));
    columns.map(|column| (column.index, builder(column))).collect()
}

fn finish_row(members: &mut [(usize, Builder)], nulls: Option<NullBuffer>) -> Result<StructArray, ArrowError> {
    let arrays = members.iter_mut().map(|(_, member)| member.finish()).collect::<Result<Vec<_>, _>>()?;
    let fields =
        members.iter().zip(&arrays).map(|((_, it), array)| Field::new(&it.name, array.data_type().clone(), true));
    StructArray::try_new(fields.collect(), arrays, nulls)
}

impl Builder {
    unsafe fn new(declared: Oid, target: &Field, path: String) -> Self {
        pg_sys::check_stack_depth();
        let kind = pg::base_type(declared, -1).0;
        let varying = |spelling| Values::Varying(spelling, vec![0], Vec::new());
        let values = match (kind, target.data_type()) {
            (pg_sys::BOOLOID, _) => Values::Boolean(Vec::new()),
            (pg_sys::INT2OID, _) => Values::Integer(Vec::new(), 2),
            (pg_sys::INT4OID, _) => Values::Integer(Vec::new(), 4),
            (pg_sys::INT8OID, _) => Values::Integer(Vec::new(), 8),
            (pg_sys::FLOAT4OID, _) => Values::Float(Vec::new()),
            (pg_sys::FLOAT8OID, _) => Values::Double(Vec::new()),
            (pg_sys::NUMERICOID, DataType::Decimal128(precision, scale)) => {
                Values::Decimal(Vec::new(), *precision, *scale)
            }
            (pg_sys::DATEOID, _) => Values::Date(Vec::new()),
            (pg_sys::TIMEOID, DataType::Time32(_)) => Values::Time(Vec::new()),
            (pg_sys::TIMESTAMPOID | pg_sys::TIMESTAMPTZOID, _) => {
                Values::Timestamp(Vec::new(), kind == pg_sys::TIMESTAMPTZOID)
            }
            (pg_sys::BYTEAOID, DataType::Binary) => varying(Spelling::Bytes),
            (pg_sys::TEXTOID | pg_sys::VARCHAROID | pg_sys::JSONOID, _) => varying(Spelling::Text),
            (pg_sys::BPCHAROID, _) => varying(Spelling::Padded),
            (_, DataType::List(item)) if let Some(element) = Element::of(kind) => {
                Values::Array(element, vec![0], Self::new(element.kind, item, path.clone()).into())
            }
            (_, DataType::Struct(fields)) if pg_sys::type_is_rowtype(kind) => {
                let descriptor = pg_sys::lookup_rowtype_tupdesc_copy(kind, -1);
                Values::Row(members(matched(descriptor, fields, pg::name_of).iter(), &format!("{path}.")))
            }
            _ => {
                let (mut function, mut is_varying, mut info) = (pg_sys::InvalidOid, false, Box::default());
                pg_sys::getTypeOutputInfo(kind, &mut function, &mut is_varying);
                pg_sys::fmgr_info(function, &mut *info);
                let plain = [pg_sys::NUMERICOID, pg_sys::UUIDOID, pg_sys::JSONBOID, pg_sys::TIMEOID];
                varying(Spelling::Output(info, !plain.contains(&kind) && !pg_sys::type_is_enum(kind)))
            }
        };
        Self { name: target.name().clone(), path, kind, nulls: NullBufferBuilder::new(0), values }
    }

    fn depends_on_settings(&self) -> bool {
        match &self.values {
            Values::Varying(Spelling::Output(_, depends), ..) => *depends,
            Values::Array(.., element) => element.depends_on_settings(),
            Values::Row(members) => members.iter().any(|(_, member)| member.depends_on_settings()),
            _ => false,
        }
    }

    /// Gives about how many bytes that takes.
    #[inline(always)]
    unsafe fn add(&mut self, value: Option<Datum>) -> usize {
        self.nulls.append(value.is_some());
        let (bits, path, kind) = (value.map_or(0, Datum::value), &self.path, self.kind);
        let unfit =
            |code, why: &str| -> ! { raise(code, format!("column {path}: {} {why}", spelled(kind, bits.into()))) };
        let endless = || unfit(Code::ERRCODE_DATETIME_FIELD_OVERFLOW, "is out of Paimon's range");
        match &mut self.values {
            Values::Boolean(values) => values.push(bits as u8 != 0),
            Values::Integer(values, 2) => values.push((bits as i16).into()),
            Values::Integer(values, 4) => values.push((bits as i32).into()),
            Values::Integer(values, _) | Values::Time(values) => values.push(bits as i64),
            Values::Float(values) => values.push(f32::from_bits(bits as u32)),
            Values::Double(values) => values.push(f64::from_bits(bits as u64)),
            Values::Decimal(values, precision, scale) => {
                let decimal = value.map_or(Some(0), |value| numeric::to_decimal(bytes_of(value), *precision, *scale));
                values.push(decimal.unwrap_or_else(|| {
                    unfit(
                        Code::ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE,
                        &format!("does not fit DECIMAL({precision}, {scale})"),
                    )
                }));
            }
            Values::Date(values) => {
                values.push(
                    (bits as i32).checked_add(EPOCH_DAYS).filter(|_| bits as i32 != i32::MIN).unwrap_or_else(endless),
                );
            }
            Values::Timestamp(values, _) => {
                let micros = (bits as i64).checked_add(EPOCH_MICROS).filter(|_| bits as i64 != i64::MIN);
                values.push(micros.unwrap_or_else(|| endless().into()));
            }
            Values::Varying(spelling, ends, data) => {
                let bytes = value.map_or(&[][..], |value| match spelling {
                    Spelling::Bytes | Spelling::Text => bytes_of(value),
                    Spelling::Padded => {
                        let padded = bytes_of(value);
                        &padded[..padded.iter().rposition(|byte| *byte != b' ').map_or(0, |last| last + 1)]
                    }
                    Spelling::Output(info, _) => {
                        CStr::from_ptr(pg_sys::OutputFunctionCall(&mut **info, value)).to_bytes()
                    }
                });
                data.extend_from_slice(bytes);
                ends.push(data.len() as i32);
                return bytes.len() + 4;
            }
            Values::Array(..) | Values::Row(..) => return self.add_nested(value),
        }
        8
    }

    unsafe fn add_nested(&mut self, value: Option<Datum>) -> usize {
        match &mut self.values {
            Values::Array(element, ends, builder) => {
                let Some(values) = value.map_or(Some(Vec::new()), |value| element.values(value)) else {
                    let message =
                        format!("column {}: Paimon's arrays have one dimension, which begins at 1", self.path);
                    raise(Code::ERRCODE_ARRAY_ELEMENT_ERROR, message)
                };
                let bytes: usize = values.into_iter().map(|value| builder.add(value)).sum();
                ends.push(builder.nulls.len() as i32);
                bytes + 4
            }
            Values::Row(members) => {
                let tuple = value.map(|value| pg_sys::pg_detoast_datum(value.cast_mut_ptr()).cast());
                let add = |(index, member): &mut (usize, Self)| {
                    let mut is_null = true;
                    let value = tuple.map(|tuple| pg_sys::GetAttributeByNum(tuple, *index as i16 + 1, &mut is_null));
                    member.add(value.filter(|_| !is_null))
                };
                members.iter_mut().map(add).sum()
            }
            _ => 0,
        }
    }

    fn finish(&mut self) -> Result<ArrayRef, ArrowError> {
        fn array<T: ArrowPrimitiveType>(values: &mut Vec<T::Native>, nulls: Option<NullBuffer>) -> PrimitiveArray<T> {
            PrimitiveArray::new(std::mem::replace(values, Vec::with_capacity(values.len())).into(), nulls)
        }
        let nulls = self.nulls.finish();
        let offsets = |ends: &mut Vec<i32>| OffsetBuffer::new(std::mem::replace(ends, vec![0]).into());
        Ok(match &mut self.values {
            Values::Boolean(values) => Arc::new(BooleanArray::new(take(values).into(), nulls)),
            Values::Integer(values, 8) => Arc::new(array::<Int64Type>(values, nulls)),
            Values::Integer(values, _) => {
                Arc::new(array::<Int64Type>(values, nulls).unary::<_, Int32Type>(|it| it as i32))
            }
            Values::Float(values) => Arc::new(array::<Float32Type>(values, nulls)),
            Values::Double(values) => Arc::new(array::<Float64Type>(values, nulls)),
            Values::Decimal(values, precision, scale) => {
                Arc::new(array::<Decimal128Type>(values, nulls).with_precision_and_scale(*precision, *scale)?)
            }
            Values::Date(values) => Arc::new(array::<Date32Type>(values, nulls)),
            Values::Time(values) => Arc::new(array::<Time64MicrosecondType>(values, nulls)),
            Values::Timestamp(values, is_instant) => Arc::new(
                array::<TimestampMicrosecondType>(values, nulls).with_timezone_opt(is_instant.then_some("UTC")),
            ),
            Values::Varying(Spelling::Bytes, ends, data) => {
                Arc::new(BinaryArray::try_new(offsets(ends), take(data).into(), nulls)?)
            }
            Values::Varying(_, ends, data) => Arc::new(StringArray::try_new(offsets(ends), take(data).into(), nulls)?),
            Values::Array(_, ends, element) => {
                let values = element.finish()?;
                let item = Field::new_list_field(values.data_type().clone(), true);
                Arc::new(ListArray::try_new(item.into(), offsets(ends), values, nulls)?)
            }
            Values::Row(members) => Arc::new(finish_row(members, nulls)?),
        })
    }
}
