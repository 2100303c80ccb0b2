//! Parquet's footer: mends what old writers got wrong, and finds the annotations that Arrow's reader drops.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use arrow_cast::base64::{BASE64_STANDARD, Engine};
use arrow_schema::{DataType, Field, IntervalUnit};
use parquet::arrow::ARROW_SCHEMA_META_KEY;
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};
use thrift::protocol::{TCompactInputProtocol, TInputProtocol};

use crate::input::columnar::arrow::{CONTINUATION, check_schema};
use crate::input::columnar::calendar::Hybrid;
use crate::input::columnar::leaves;
use crate::input::ranges::Ranges;

const ENCRYPTION_FIELD: i16 = 8;

/// What a leaf's annotation says beyond the type that Arrow's reader gives it.
#[derive(Clone, Copy)]
pub(super) enum Annotation {
    None,
    Text,
    Interval,
    Extension(&'static str),
    VariantMetadata,
    Calendar(Option<Hybrid>),
}

impl Annotation {
    pub fn apply(self, mut leaf: Field) -> (Field, Option<Hybrid>) {
        match self {
            Self::None => {}
            Self::Text => leaf.set_data_type(DataType::Utf8),
            Self::Interval => leaf.set_data_type(DataType::Interval(IntervalUnit::MonthDayNano)),
            Self::Extension(name) => leaf = leaves::extended(leaf, name),
            Self::VariantMetadata => drop(leaf.metadata_mut().insert(crate::contract::VARIANT_KEY, "true")),
            Self::Calendar(calendar) => return (leaf, calendar),
        }
        (leaf, None)
    }
}

/// Also gives each leaf's annotation.
pub(super) fn read(ranges: &Ranges) -> Result<(ParquetMetaData, Vec<Annotation>)> {
    let footer_end = ranges.size().saturating_sub(8);
    let tail = ranges.read(footer_end..ranges.size())?;
    let Some((length, b"PAR1")) = tail.split_first_chunk() else { bail!("it is truncated, or still being written") };
    let pages_end = footer_end.saturating_sub(u32::from_le_bytes(*length).into());
    let footer = ranges.read(pages_end..footer_end)?;
    // Thrift ends with a zero. In a file with encrypted columns a signature follows.
    let is_encrypted = footer.last() != Some(&0) && has_field(&footer, ENCRYPTION_FIELD).unwrap_or(false);
    ensure!(!is_encrypted, "it has encrypted columns; decrypt it first");
    let metadata = ParquetMetaDataReader::decode_metadata(&footer).map_err(|error| {
        // It used a field that the format has since given to Bloom filters.
        match memchr::memmem::find(&footer, b"dremio.version") {
            Some(_) => anyhow!("its footer has an old layout of Dremio's own; read and write it again with pyarrow"),
            None => anyhow!("its footer is damaged ({error})"),
        }
    })?;
    ensure!(!is_joined(ranges, &metadata, pages_end)?, "it is several files joined end to end; give them one by one");
    mend(&metadata, pages_end)
}

/// The last file's offsets would lead into the first. They fall short of its footer by the length of the others.
fn is_joined(ranges: &Ranges, metadata: &ParquetMetaData, pages_end: u64) -> Result<bool> {
    let chunks = metadata.row_groups().iter().flat_map(RowGroupMetaData::columns);
    let parts = chunks.flat_map(|chunk| {
        let start = chunk.dictionary_page_offset().filter(|&start| start > 0).unwrap_or(chunk.data_page_offset());
        [
            Some((start, chunk.compressed_size())),
            chunk.column_index_offset().zip(chunk.column_index_length().map(i64::from)),
            chunk.offset_index_offset().zip(chunk.offset_index_length().map(i64::from)),
            chunk.bloom_filter_offset().zip(chunk.bloom_filter_length().map(i64::from)),
        ]
    });
    let end = parts.flatten().map(|(start, length)| start.saturating_add(length)).max().unwrap_or(4);
    let seam = pages_end.saturating_sub(end.unsigned_abs());
    Ok(seam > 8 && ranges.read(seam - 4..seam + 4)? == b"PAR1PAR1"[..])
}

fn has_field(footer: &[u8], wanted: i16) -> thrift::Result<bool> {
    let mut protocol = TCompactInputProtocol::new(footer);
    protocol.read_struct_begin()?;
    loop {
        let field = protocol.read_field_begin()?;
        match field.id {
            Some(id) if id != wanted => protocol.skip(field.field_type)?,
            id => return Ok(id.is_some()),
        }
    }
}

fn mend(metadata: &ParquetMetaData, pages_end: u64) -> Result<(ParquetMetaData, Vec<Annotation>)> {
    let file = metadata.file_metadata();
    if let Some(message) = value_of(file, ARROW_SCHEMA_META_KEY).and_then(|text| BASE64_STANDARD.decode(text).ok()) {
        let message = message.strip_prefix(&CONTINUATION).and_then(|rest| rest.get(4..)).unwrap_or(&message);
        let schema = arrow_ipc::root_as_message(message).ok().and_then(|message| message.header_as_schema());
        schema.map(check_schema).transpose()?;
    }
    let mut groups = metadata.row_groups().to_vec();
    let rows = groups.iter().map(RowGroupMetaData::num_rows).fold(0, i64::saturating_add);
    // Early versions of parquet-rs left the total at zero.
    ensure!(file.num_rows() == rows || file.num_rows() == 0, "its row counts disagree");
    mend_chunks(&mut groups, file.created_by().unwrap_or_default(), pages_end)?;

    let mut annotations = Vec::new();
    let schema = annotate(&file.schema_descr().root_schema_ptr(), false, file, &mut annotations)?;
    let file = FileMetaData::new(
        file.version(),
        rows,
        file.created_by().map(str::to_owned),
        file.key_value_metadata().cloned(),
        Arc::new(SchemaDescriptor::new(schema)),
        file.column_orders().cloned(),
    );
    Ok((ParquetMetaData::new(file, groups), annotations))
}

pub(super) fn value_of<'a>(file: &'a FileMetaData, key: &str) -> Option<&'a str> {
    let pair = file.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
    Some(pair.value.as_deref().unwrap_or_default())
}

fn mend_chunks(groups: &mut [RowGroupMetaData], writer: &str, pages_end: u64) -> Result<()> {
    // Until it stated its version, parquet-mr left a dictionary's header out of its chunk's size.
    let sizes_are_short = writer == "parquet-mr";
    let mut end = pages_end;
    for chunk in groups.iter_mut().flat_map(RowGroupMetaData::columns_mut).rev() {
        // Some writers give the offset zero for no dictionary.
        if chunk.dictionary_page_offset() == Some(0) {
            *chunk = chunk.clone().into_builder().set_dictionary_page_offset(None).build()?;
        }
        if sizes_are_short {
            let (start, size) = chunk.byte_range();
            let size = end.saturating_sub(start).max(size);
            *chunk = chunk.clone().into_builder().set_total_compressed_size(size.try_into()?).build()?;
            end = start;
        }
    }
    Ok(())
}

/// Gives the type without its INTERVAL annotations, whose months Arrow's reader would drop.
fn annotate(node: &TypePtr, in_variant: bool, file: &FileMetaData, found: &mut Vec<Annotation>) -> Result<TypePtr> {
    let info = node.get_basic_info();
    if let Type::GroupType { basic_info, fields } = node.as_ref() {
        let is_variant = matches!(info.logical_type_ref(), Some(LogicalType::Variant(_)));
        let fields = fields.iter().map(|field| annotate(field, is_variant, file, found)).collect::<Result<_>>()?;
        return Ok(Arc::new(Type::GroupType { basic_info: basic_info.clone(), fields }));
    }
    let calendar = |is_int96| {
        let of_hive = value_of(file, "writer.date.proleptic") == Some("false");
        let of_hive = of_hive.then_some(Hybrid { is_certain: true, in_utc: false });
        Annotation::Calendar(Hybrid::of_spark(|key| value_of(file, key), is_int96).or(of_hive))
    };
    let annotation = match (info.logical_type_ref(), info.converted_type()) {
        _ if in_variant && info.name() == "metadata" => Annotation::VariantMetadata,
        _ if node.get_physical_type() == Physical::INT96 => calendar(true),
        (Some(LogicalType::Timestamp(timestamp)), _) if !timestamp.is_adjusted_to_u_t_c => Annotation::None,
        (_, ConvertedType::DATE | ConvertedType::TIMESTAMP_MILLIS | ConvertedType::TIMESTAMP_MICROS) => calendar(false),
        (Some(LogicalType::Uuid), _) => Annotation::Extension("arrow.uuid"),
        (Some(LogicalType::Geometry(_) | LogicalType::Geography(_)), _) => Annotation::Extension("geoarrow.wkb"),
        (Some(LogicalType::_Unknown { .. }), _) => Annotation::Extension("parquet.unknown"),
        (_, ConvertedType::BSON) => Annotation::Extension("parquet.bson"),
        (_, ConvertedType::ENUM) => Annotation::Text,
        (_, ConvertedType::INTERVAL) => Annotation::Interval,
        _ => Annotation::None,
    };
    found.push(annotation);
    let Annotation::Interval = annotation else { return Ok(node.clone()) };
    let bytes = Type::primitive_type_builder(info.name(), Physical::FIXED_LEN_BYTE_ARRAY).with_length(12);
    Ok(Arc::new(bytes.with_repetition(info.repetition()).build()?))
}
