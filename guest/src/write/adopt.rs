//! Takes another program's data file into a table as it is, by what its footer says.

use arrow_array::{ArrayRef, new_null_array};

use super::{Partitions, Setup};
use crate::base::error::Result;
use crate::format::foreign::Footer;
use crate::format::iceberg::schema::is_wanted;
use crate::format::parquet::ParquetFile;
use crate::format::stats::ColumnStats;
use crate::model::datum::{Cells, Datum};
use crate::model::schema::BucketMode;
use crate::model::types::Field;

/// What became of a file that was offered.
pub enum Adoption {
    /// The host must write its rows.
    Declined,
    Taken,
    /// The host must copy it to this path.
    Copy(String),
}

/// A file that is fit for one partition.
pub(super) struct Adopted {
    /// Absent for ORC.
    pub parquet: Option<ParquetFile>,
    /// The partition columns that are to be added, since Paimon's Rust reader would give nulls for them.
    pub lacking: Vec<(Field, Datum<'static>)>,
    pub partition: Vec<u8>,
    pub rows: u64,
    /// One for each of the table's columns.
    pub stats: Vec<Option<ColumnStats>>,
}

impl Setup {
    /// Whether the table asks nothing of a file that takes a look at its rows.
    pub(super) fn takes_whole_files(&self) -> bool {
        let Self { layout, options, plan, .. } = self;
        layout.mode == BucketMode::Unaware
            && !(layout.tracks_rows() || is_wanted(&layout.schema) || self.retracts || self.without_blobs.is_some())
            && (options.indexes.is_empty() && options.parquet_blooms.is_empty() && self.sort_by.is_none())
            && (plan.rules.computed.all.is_empty() && plan.rules.within.is_none() && self.events.format.is_none())
            && layout.fields().iter().all(|field| field.default_value.is_none())
    }
}

impl Adopted {
    /// `of_folders` is a row with the values that the file's path gives. Only partition columns may be left to it.
    pub fn judge(setup: &Setup, footer: Footer, of_folders: Option<Vec<ArrayRef>>) -> Result<Option<Self>> {
        let (layout, Footer { parquet, rows, columns }) = (&setup.layout, footer);
        let (mut stored, mut lacking) = (vec![None; layout.fields().len()], Vec::new());
        columns.into_iter().for_each(|(place, stats)| stored[place] = Some(stats));
        let mut row =
            Vec::from_iter(layout.fields().iter().map(|it| new_null_array(&it.data_type.kind.arrow_type(), 1)));
        for &place in &layout.partition {
            let field = &layout.fields()[place];
            let value = match (stored[place].take(), &of_folders) {
                (None, Some(of_folders)) => {
                    let value = Cells::new(&of_folders[place])?.get(0).into_owned();
                    lacking.extend((!setup.adopts_as_is).then(|| (field.clone(), value.clone())));
                    value
                }
                (Some(Some(ColumnStats { bounds: Some((least, greatest)), nulls: 0 })), _) if least == greatest => {
                    least
                }
                _ => return Ok(None),
            };
            row[place] = value.repeat(&field.data_type.kind, 1)?;
            let nulls = if value.is_null() { rows } else { 0 };
            stored[place] = Some(Some(ColumnStats { nulls, ..ColumnStats::of_value(value) }));
        }
        let is_fit = rows > 0 && (parquet.is_some() || lacking.is_empty());
        let Some(stats) = stored.into_iter().collect::<Option<_>>().filter(|_| is_fit) else { return Ok(None) };
        let mut partitions = Partitions::default();
        partitions.of(layout, &row)?;
        Ok(partitions.rows.pop().map(|partition| Self { parquet, lacking, partition: partition.to_vec(), rows, stats }))
    }
}
