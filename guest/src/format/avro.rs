//! Avro container files of flat-typed records, whose fields are found by name.

use std::io::Read;

use apache_avro::types::Value;
use apache_avro::{Codec as AvroCodec, DeflateSettings, Reader, Schema, Writer, ZstandardSettings};

use super::{orc, varint};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::model::schema::Codec;

/// A cause, still without the file's name.
pub type Parsed<T> = std::result::Result<T, String>;

pub type LazySchema = std::sync::LazyLock<Result<Schema>>;

pub fn parse_schema(json: &str) -> Result<Schema> {
    Schema::parse_str(json).map_err(Error::internal)
}

pub fn library_codec(codec: Codec) -> AvroCodec {
    match codec {
        Codec::Zstd(level) => AvroCodec::Zstandard(ZstandardSettings::new(level as u8)),
        Codec::Snappy => AvroCodec::Snappy,
        Codec::Gzip => AvroCodec::Deflate(DeflateSettings::default()),
        Codec::None | Codec::Lz4 => AvroCodec::Null,
    }
}

/// Writes records until the file has reached `target_bytes`, and says how many that took.
pub fn write(
    schema: &Schema,
    codec: Codec,
    marker: Id,
    target_bytes: u64,
    records: impl Iterator<Item = Value>,
) -> Result<(Vec<u8>, usize)> {
    let builder =
        Writer::builder().schema(schema).writer(Vec::new()).codec(library_codec(codec)).marker(marker.to_bytes());
    let mut writer = builder.build().map_err(Error::internal)?;
    let mut count = 0;
    for record in records {
        writer.unvalidated_append_value_ref(&record).map_err(Error::internal)?;
        count += 1;
        if writer.get_ref().len() as u64 >= target_bytes {
            break;
        }
    }
    Ok((writer.into_inner().map_err(Error::internal)?, count))
}

/// The start of a container file, for a schema that must be stored exactly as it is given. The library stores its own
/// spelling of a schema, which in version 0.23 drops Iceberg's `adjust-to-utc` from a timestamp.
pub fn header(schema: &str, codec: Codec, more: &[(&str, &str)], marker: &[u8; 16]) -> Vec<u8> {
    let metadata = [&[("avro.schema", schema), ("avro.codec", library_codec(codec).into())], more].concat();
    let mut out = b"Obj\x01".to_vec();
    varint::put_signed(&mut out, metadata.len() as i128);
    metadata.iter().flat_map(|(key, value)| [key, value]).for_each(|text| put_bytes(&mut out, text.as_bytes()));
    out.push(0);
    out.extend(marker);
    out
}

pub fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    varint::put_signed(out, bytes.len() as i128);
    out.extend_from_slice(bytes);
}

/// An uncompressed file whose [`header`] has this schema and further metadata.
pub fn write_with_metadata(
    schema: &str,
    metadata: &[(&str, &str)],
    marker: Id,
    records: &mut dyn Iterator<Item = Result<Value>>,
) -> Result<Vec<u8>> {
    let (parsed, marker) = (parse_schema(schema)?, marker.to_bytes());
    let start = header(schema, Codec::None, metadata, &marker);
    let mut writer = Writer::append_to(&parsed, start, marker).map_err(Error::internal)?;
    for record in records {
        writer.unvalidated_append_value_ref(&record?).map_err(Error::internal)?;
    }
    writer.into_inner().map_err(Error::internal)
}

pub fn read<T>(path: &str, bytes: &[u8], parse: impl Fn(Record) -> Parsed<T>) -> Result<Vec<T>> {
    if bytes.starts_with(orc::MAGIC) {
        let records = orc::read_records(path, bytes)?.into_iter().map(|value| parse(Record::from_avro(value)?));
        return records.collect::<Parsed<_>>().map_err(|cause| Error::corrupt(path, cause));
    }
    let reader = open(path, Box::new(bytes))?;
    let records = reader.map(|value| parse(Record::from_avro(value.map_err(|cause| cause.to_string())?)?));
    records.collect::<Parsed<_>>().map_err(|cause| Error::corrupt(path, cause))
}

/// One type for every source, since each would add a copy of the decoder to the component.
pub type Values<'a> = Reader<'static, Box<dyn Read + 'a>>;

pub fn open<'a>(path: &str, source: Box<dyn Read + 'a>) -> Result<Values<'a>> {
    Reader::new(source).map_err(|cause| Error::corrupt(path, cause))
}

pub struct Record(Vec<(String, Value)>);

impl Record {
    /// An absent field reads as null.
    pub fn take<T: FromAvro>(&mut self, name: &str) -> Parsed<T> {
        let found = self.0.iter_mut().find(|(field, _)| field == name);
        let value = found.map_or(Value::Null, |(_, value)| std::mem::replace(value, Value::Null));
        T::from_avro(bare(value)).map_err(|cause| format!("{name}: {cause}"))
    }
}

pub fn bare(value: Value) -> Value {
    match value {
        Value::Union(_, inner) => *inner,
        value => value,
    }
}

pub fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Value::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// A value of the union `["null", T]`.
pub fn nullable(value: Option<Value>) -> Value {
    match value {
        None => Value::Union(0, Value::Null.into()),
        Some(value) => Value::Union(1, value.into()),
    }
}

pub trait FromAvro: Sized {
    fn from_avro(value: Value) -> Parsed<Self>;
}

pub trait ToAvro {
    fn avro(&self) -> Value;
}

macro_rules! scalars {
    ($($type:ty: $variant:ident $(| $other:ident)*),*) => {$(
        impl FromAvro for $type {
            fn from_avro(value: Value) -> Parsed<Self> {
                match value {
                    Value::$variant(value) $(| Value::$other(value))* => Ok(value),
                    _ => Err(concat!("expected ", stringify!($variant)).to_owned()),
                }
            }
        }

        impl ToAvro for $type {
            fn avro(&self) -> Value {
                Value::$variant(self.to_owned())
            }
        }
    )*};
}

scalars!(bool: Boolean, i32: Int, i64: Long | TimestampMillis | LocalTimestampMillis, String: String, Vec<u8>: Bytes);

/// Sizes, counts and ids, which Java's `DataFileMeta` and `ManifestFileMeta` keep as longs.
impl FromAvro for u64 {
    fn from_avro(value: Value) -> Parsed<Self> {
        i64::from_avro(value)?.try_into().map_err(|_| "it is negative".to_owned())
    }
}

impl ToAvro for u64 {
    fn avro(&self) -> Value {
        Value::Long(*self as i64)
    }
}

impl FromAvro for Record {
    fn from_avro(value: Value) -> Parsed<Self> {
        match bare(value) {
            Value::Record(fields) => Ok(Self(fields)),
            _ => Err("expected a record".to_owned()),
        }
    }
}

impl<T: FromAvro> FromAvro for Option<T> {
    fn from_avro(value: Value) -> Parsed<Self> {
        if matches!(value, Value::Null) { Ok(None) } else { T::from_avro(value).map(Some) }
    }
}

impl<T: ToAvro> ToAvro for Option<T> {
    fn avro(&self) -> Value {
        nullable(self.as_ref().map(T::avro))
    }
}

impl<T: FromAvro> FromAvro for Vec<T> {
    fn from_avro(value: Value) -> Parsed<Self> {
        match value {
            Value::Array(items) => items.into_iter().map(|item| T::from_avro(bare(item))).collect(),
            _ => Err("expected an array".to_owned()),
        }
    }
}

impl<T: ToAvro> ToAvro for Vec<T> {
    fn avro(&self) -> Value {
        Value::Array(self.iter().map(T::avro).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_keeps_what_the_library_drops_from_a_schema() {
        let schema = r#"{"type":"long","logicalType":"timestamp-micros","adjust-to-utc":true}"#;
        assert!(!serde_json::to_string(&parse_schema(schema).unwrap()).unwrap().contains("adjust-to-utc"));
        let marker = Id::parse("01234567-89ab-8def-a123-456789abcdef").unwrap();
        let file = write_with_metadata(schema, &[("a", "b")], marker, &mut [Ok(Value::Long(7))].into_iter()).unwrap();
        assert!(String::from_utf8_lossy(&file).contains(schema));
        let reader = open("file", Box::new(&file[..])).unwrap();
        assert_eq!(reader.user_metadata()["a"], b"b");
        assert_eq!(reader.map(|value| value.unwrap()).collect::<Vec<_>>(), [Value::TimestampMicros(7)]);
    }
}
