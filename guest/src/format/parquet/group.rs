//! A stored row group, whose unchanged columns can go into another file as they are.

use std::ops::Range;
use std::slice;

use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::prune::stored_bounds;
use super::{ParquetFile, schema};
use crate::format::stats::ColumnStats;
use crate::model::types::Field;

pub struct RowGroup<'a> {
    pub(super) file: &'a ParquetFile,
    metadata: &'a RowGroupMetaData,
    /// The positions of its rows in the file.
    pub rows: Range<usize>,
}

impl ParquetFile {
    pub fn row_groups(&self) -> Vec<RowGroup<'_>> {
        let mut end = 0_usize;
        let groups = self.metadata.row_groups().iter().map(|metadata| {
            let start = end;
            end = end.saturating_add(metadata.num_rows() as usize);
            RowGroup { file: self, metadata, rows: start..end }
        });
        groups.collect()
    }
}

impl<'a> RowGroup<'a> {
    pub(super) fn leaves_of(&self, field: &Field) -> &'a [ColumnChunkMetaData] {
        let is_its = |leaf: &ColumnChunkMetaData| leaf.column_path().parts().first() == Some(&field.name);
        let all = self.metadata.columns();
        let from_first = &all[all.iter().position(is_its).unwrap_or(all.len())..];
        &from_first[..from_first.iter().take_while(|leaf| is_its(leaf)).count()]
    }

    /// Whether it stores the column just as we would, page offsets included.
    pub fn can_splice(&self, field: &Field) -> bool {
        let theirs = self.metadata.schema_descr().root_schema().get_fields();
        let is_ours = schema::message(slice::from_ref(field)).is_ok_and(|ours| theirs.contains(&ours.get_fields()[0]));
        is_ours && self.leaves_of(field).iter().all(|leaf| leaf.offset_index_range().is_some())
    }

    /// Those of a column that it can splice, if its footer has them. Writers differ on NaN, so floats have none.
    pub fn stats_of(&self, field: &Field) -> Option<ColumnStats> {
        let [leaf] = self.leaves_of(field) else { return None };
        if field.data_type.kind.is_nested() || leaf.column_type() == Physical::BOOLEAN {
            return None;
        }
        let nulls = leaf.statistics()?.null_count_opt()?;
        let bounds = if nulls == self.rows.len() as u64 { None } else { Some(stored_bounds(leaf, field)?) };
        Some(ColumnStats { bounds, nulls })
    }
}
