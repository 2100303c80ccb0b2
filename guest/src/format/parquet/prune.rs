//! The rows of a file that may hold given values, by the bounds of its row groups and pages.

use std::ops::Range;

use arrow_schema::DataType as Arrow;
use parquet::arrow::arrow_reader::RowSelection;
use parquet::basic::{LogicalType, TimeUnit};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::page_index::column_index::ColumnIndexMetaData as PageBounds;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

use super::ParquetFile;
use crate::model::datum::Datum;
use crate::model::types::{Field, TypeKind};

/// A least and a greatest value, as Parquet stores them.
enum Bounds<'a> {
    Ints(i64, i64),
    Bytes(&'a [u8], &'a [u8]),
}

impl ParquetFile {
    /// Each column comes with its wanted values in rising order. Call `load_page_index` first.
    pub fn rows_that_may_hold(&self, columns: &[(&str, Vec<Datum>)]) -> Vec<Range<usize>> {
        let total = self.rows() as usize;
        let mut selection = RowSelection::from_consecutive_ranges(std::iter::once(0..total), total);
        for (name, wanted) in columns.iter().filter(|(_, wanted)| !wanted.iter().any(Datum::is_null)) {
            let leaves = self.metadata.file_metadata().schema_descr().columns();
            if let Some(leaf) = leaves.iter().position(|leaf| leaf.path().parts() == [*name]) {
                let ranges = self.ranges_with(leaf, &|bounds| may_hold(&leaves[leaf], bounds, wanted));
                selection = selection.intersection(&RowSelection::from_consecutive_ranges(ranges.into_iter(), total));
            }
        }
        let mut start = 0;
        let ranges = selection.iter().filter_map(|rows| {
            start += rows.row_count;
            (!rows.skip).then(|| start - rows.row_count..start)
        });
        ranges.collect()
    }

    /// The rows whose bounds of a column pass a test. Call `load_page_index` first.
    pub fn rows_within(&self, field: &Field, passes: &dyn Fn(&Datum, &Datum) -> bool) -> Vec<Range<usize>> {
        let leaves = self.metadata.file_metadata().schema_descr().columns();
        let is_comparable = |leaf: &ColumnDescriptor| match (&field.data_type.kind, leaf.logical_type_ref()) {
            (TypeKind::Decimal { scale, .. }, Some(LogicalType::Decimal(_))) => leaf.type_scale() == i32::from(*scale),
            (TypeKind::Timestamp { .. }, logical) => matches!(logical, Some(LogicalType::Timestamp(_))),
            (TypeKind::Decimal { .. } | TypeKind::Time(_), _) => false,
            _ => true,
        };
        let found = leaves.iter().position(|leaf| leaf.path().parts() == [field.name.as_str()] && is_comparable(leaf));
        let Some(leaf) = found else { return std::iter::once(0..self.rows() as usize).collect() };
        let is_bytes = matches!(field.data_type.kind.arrow_type(), Arrow::Utf8 | Arrow::Binary);
        let sample = if is_bytes { Datum::Bytes(b"".into()) } else { Datum::Int(0) };
        self.ranges_with(leaf, &|bounds| {
            decoded(&leaves[leaf], bounds, Some(&sample)).is_none_or(|(least, greatest)| passes(&least, &greatest))
        })
    }

    fn ranges_with(&self, leaf: usize, may_hold: &dyn Fn(Option<Bounds>) -> bool) -> Vec<Range<usize>> {
        let (mut ranges, mut end) = (Vec::new(), 0);
        for (place, group) in self.metadata.row_groups().iter().enumerate() {
            let (start, rows) = (end, group.num_rows() as usize);
            end += rows;
            if !may_hold(group.column(leaf).statistics().and_then(chunk_bounds)) {
                continue;
            }
            let index = self.metadata.page_index_for_row_group(place);
            let firsts = index.page_locations(leaf).into_iter().flatten().map(|page| page.first_row_index as usize);
            let edges: Vec<_> = firsts.chain([rows]).collect();
            match index.column_index(leaf) {
                Some(pages) if edges[0] == 0 && edges.is_sorted() && pages.num_pages() + 1 == edges.len() as u64 => {
                    let wanted = (0..edges.len() - 1).filter(|&page| may_hold(page_bounds(pages, page)));
                    ranges.extend(wanted.map(|page| start + edges[page]..start + edges[page + 1]));
                }
                _ => ranges.push(start..end),
            }
        }
        ranges
    }
}

/// Those of a chunk of integers, times, decimals or strings. A long string's are true but not exact.
pub(super) fn stored_bounds(chunk: &ColumnChunkMetaData, field: &Field) -> Option<(Datum<'static>, Datum<'static>)> {
    let is_bytes = matches!(field.data_type.kind.arrow_type(), Arrow::Utf8 | Arrow::Binary);
    let sample = if is_bytes { Datum::Bytes(b"".into()) } else { Datum::Int(0) };
    let (least, greatest) = decoded(chunk.column_descr(), chunk_bounds(chunk.statistics()?), Some(&sample))?;
    Some((least.into_owned(), greatest.into_owned()))
}

fn chunk_bounds(statistics: &Statistics) -> Option<Bounds<'_>> {
    Some(match statistics {
        Statistics::Int32(values) => Bounds::Ints((*values.min_opt()?).into(), (*values.max_opt()?).into()),
        Statistics::Int64(values) => Bounds::Ints(*values.min_opt()?, *values.max_opt()?),
        // Old writers compared bytes as signed.
        Statistics::ByteArray(_) | Statistics::FixedLenByteArray(_) if !statistics.is_min_max_deprecated() => {
            Bounds::Bytes(statistics.min_bytes_opt()?, statistics.max_bytes_opt()?)
        }
        _ => return None,
    })
}

fn page_bounds(pages: &PageBounds, page: usize) -> Option<Bounds<'_>> {
    Some(match pages {
        PageBounds::INT32(pages) => Bounds::Ints((*pages.min_value(page)?).into(), (*pages.max_value(page)?).into()),
        PageBounds::INT64(pages) => Bounds::Ints(*pages.min_value(page)?, *pages.max_value(page)?),
        PageBounds::BYTE_ARRAY(pages) | PageBounds::FIXED_LEN_BYTE_ARRAY(pages) => {
            Bounds::Bytes(pages.min_value(page)?, pages.max_value(page)?)
        }
        _ => return None,
    })
}

/// Bounds that we cannot read rule nothing out.
fn may_hold(leaf: &ColumnDescriptor, bounds: Option<Bounds>, wanted: &[Datum]) -> bool {
    let Some((least, greatest)) = decoded(leaf, bounds, wanted.first()) else { return true };
    wanted.get(wanted.partition_point(|value| *value < least)).is_some_and(|value| *value <= greatest)
}

/// As values like `sample`.
fn decoded<'a>(
    leaf: &ColumnDescriptor,
    bounds: Option<Bounds<'a>>,
    sample: Option<&Datum>,
) -> Option<(Datum<'a>, Datum<'a>)> {
    Some(match (bounds, leaf.logical_type_ref(), sample) {
        (Some(Bounds::Ints(least, greatest)), logical, Some(Datum::Int(_))) => {
            let nanos = match logical {
                Some(LogicalType::Timestamp(timestamp)) if timestamp.unit == TimeUnit::MILLIS => 1_000_000,
                Some(LogicalType::Timestamp(timestamp)) if timestamp.unit == TimeUnit::MICROS => 1_000,
                None if leaf.converted_type().to_string().starts_with("TIMESTAMP") => return None,
                _ => 1,
            };
            (Datum::Int(i128::from(least) * nanos), Datum::Int(i128::from(greatest) * nanos))
        }
        (Some(Bounds::Bytes(least, greatest)), _, Some(Datum::Bytes(_))) => {
            (Datum::Bytes(least.into()), Datum::Bytes(greatest.into()))
        }
        (Some(Bounds::Bytes(least, greatest)), Some(LogicalType::Decimal(_)), _) => {
            match [least, greatest].map(Datum::from_big_endian) {
                [Some(least), Some(greatest)] => (least, greatest),
                _ => return None,
            }
        }
        _ => return None,
    })
}
