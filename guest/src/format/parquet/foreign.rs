//! Judges another program's Parquet file by its footer.

use parquet::basic::{Compression, ConvertedType, Encoding, LogicalType, Repetition, Type as Physical};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::schema::types::Type;

use super::{ParquetFile, schema};
use crate::format::foreign::{FIRST_SURE_DAY, Footer};
use crate::format::stats::ColumnStats;
use crate::model::datum::Datum;
use crate::model::types::{Field, TypeKind};

impl ParquetFile {
    pub(in crate::format) fn as_foreign(&self, fields: &[Field]) -> Option<Footer> {
        let (ours, about) = (schema::message(fields).ok()?, self.metadata.file_metadata());
        let mut keys = about.key_value_metadata().into_iter().flatten().map(|pair| &pair.key);
        let may_be_hybrid = keys.any(|key| key.starts_with("org.apache.spark.") || key.starts_with("writer."));
        let (groups, mut columns) = (self.row_groups(), Vec::new());
        for theirs in about.schema().get_fields() {
            let place = fields.iter().position(|field| field.name == theirs.name())?;
            let (field, kind) = (&fields[place], &fields[place].data_type.kind);
            let stats = groups.iter().try_fold(ColumnStats::default(), |mut all, group| {
                all.merge(group.stats_of(field)?);
                Some(all)
            });
            let day = if *kind == TypeKind::Date { 1 } else { 86_400_000_000_000 };
            let is_late =
                |it: &ColumnStats| it.bounds.as_ref().is_none_or(|it| it.0 >= Datum::Int(FIRST_SURE_DAY * day));
            let has_times = kind.find(&|kind| matches!(kind, TypeKind::Date | TypeKind::Timestamp { .. })).is_some();
            let is_sure = !(may_be_hybrid && has_times) || stats.as_ref().is_some_and(is_late);
            let is_new = columns.iter().all(|(earlier, _)| *earlier != place);
            (is_new && is_sure && is_alike(theirs, &ours.get_fields()[place])).then_some(())?;
            columns.push((place, stats));
        }
        let is_readable = self.metadata.row_groups().iter().all(|group| group.columns().iter().all(is_common));
        is_readable.then(|| Footer { parquet: Some(self.clone()), rows: self.rows(), columns })
    }
}

/// Whether every release of Paimon decodes it.
fn is_common(chunk: &ColumnChunkMetaData) -> bool {
    use Compression::{GZIP, LZ4_RAW, SNAPPY, UNCOMPRESSED, ZSTD};
    use Encoding::{BYTE_STREAM_SPLIT, DELTA_BINARY_PACKED, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY};
    let is_newer =
        |it| matches!(it, DELTA_BINARY_PACKED | DELTA_LENGTH_BYTE_ARRAY | DELTA_BYTE_ARRAY | BYTE_STREAM_SPLIT);
    matches!(chunk.compression(), UNCOMPRESSED | SNAPPY | GZIP(_) | ZSTD(_) | LZ4_RAW)
        && !chunk.encodings().any(is_newer)
        && chunk.file_path().is_none()
}

fn is_alike(theirs: &Type, ours: &Type) -> bool {
    let (info, own) = (theirs.get_basic_info(), ours.get_basic_info());
    let repeats_alike = info.has_repetition()
        && (info.repetition() == own.repetition()
            || (info.repetition(), own.repetition()) == (Repetition::REQUIRED, Repetition::OPTIONAL));
    // Some readers go by ids where there are any.
    if theirs.name() != ours.name() || !repeats_alike || info.has_id() && !(own.has_id() && info.id() == own.id()) {
        return false;
    }
    match (theirs.is_primitive(), ours.is_primitive()) {
        (true, true) => holds_alike(theirs, ours),
        (false, false) => {
            let (members, wanted) = (theirs.get_fields(), ours.get_fields());
            info.converted_type() == own.converted_type()
                && members.len() == wanted.len()
                && members.iter().zip(wanted).all(|(theirs, ours)| is_alike(theirs, ours))
        }
        _ => false,
    }
}

fn holds_alike(theirs: &Type, ours: &Type) -> bool {
    let (info, own) = (theirs.get_basic_info(), ours.get_basic_info());
    let is_same_physical = theirs.get_physical_type() == ours.get_physical_type();
    match own.logical_type_ref() {
        Some(LogicalType::Decimal(_)) => {
            (is_same_physical || theirs.get_physical_type() == Physical::FIXED_LEN_BYTE_ARRAY)
                && info.converted_type() == ConvertedType::DECIMAL
                && (theirs.get_precision(), theirs.get_scale()) == (ours.get_precision(), ours.get_scale())
        }
        // Only the newer annotation tells instants from times on a clock.
        timestamp @ Some(LogicalType::Timestamp(_)) => is_same_physical && info.logical_type_ref() == timestamp,
        Some(_) => is_same_physical && info.converted_type() == own.converted_type(),
        None => {
            let is_plain = info.converted_type() == ConvertedType::NONE && info.logical_type_ref().is_none();
            is_same_physical
                && (is_plain || matches!(info.converted_type(), ConvertedType::INT_32 | ConvertedType::INT_64))
        }
    }
}
