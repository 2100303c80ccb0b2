//! VARIANT values, in the binary encoding that Parquet specifies.
//!
//! The crate `parquet-variant` is not used. In version 60.2, it takes 2 s to validate a 169-byte object whose members
//! share their bytes, and twice as long for every 7 bytes more, where `decode` refuses it at once. Its builder also
//! takes twice as long as `encode`: 1.6 against 0.7 µs for an object of eight members.

mod arrow;
mod decode;
mod encode;

#[cfg(test)]
mod tests;

use std::borrow::Cow;

pub use arrow::{Column, stored_value, unshredded, value_of};
pub use decode::decode;

#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Integer(i64),
    Float(f32),
    Double(f64),
    Decimal { unscaled: i128, scale: u8 },
    Date(i32),
    Time { micros: i64 },
    Timestamp { ticks: i64, in_nanos: bool, instant: bool },
    Uuid(u128),
    Bytes(&'a [u8]),
    Text(Cow<'a, str>),
    Array(Vec<Value<'a>>),
    Object(Vec<(Cow<'a, str>, Value<'a>)>),
}

/// The low two bits of a value's first byte.
mod basic {
    pub const PRIMITIVE: u8 = 0;
    pub const SHORT_TEXT: u8 = 1;
    pub const OBJECT: u8 = 2;
    pub const ARRAY: u8 = 3;
}

/// The other six bits, for a primitive.
mod tag {
    pub const NULL: u8 = 0;
    pub const TRUE: u8 = 1;
    pub const FALSE: u8 = 2;
    pub const INT8: u8 = 3;
    pub const INT64: u8 = 6;
    pub const DOUBLE: u8 = 7;
    pub const DECIMAL4: u8 = 8;
    pub const DECIMAL16: u8 = 10;
    pub const DATE: u8 = 11;
    pub const INSTANT_MICROS: u8 = 12;
    pub const TIMESTAMP_MICROS: u8 = 13;
    pub const FLOAT: u8 = 14;
    pub const BYTES: u8 = 15;
    pub const TEXT: u8 = 16;
    pub const TIME: u8 = 17;
    pub const INSTANT_NANOS: u8 = 18;
    pub const TIMESTAMP_NANOS: u8 = 19;
    pub const UUID: u8 = 20;
}

const VERSION: u8 = 1;
pub const MAX_DECIMAL_DIGITS: u8 = 38;
