//! Data files of other programs, which a table can hold as they are if every reader would take them for its own.

use super::orc;
use super::parquet::ParquetFile;
use super::ranged::RangedFile;
use super::stats::ColumnStats;
use crate::model::types::{Field, MAX_LENGTH, TypeKind};

/// Ends the stem of such a file's name, where only hexadecimal digits may stand. Its columns have no ids.
pub const ADOPTED: &str = "-ad";

/// In days since 1970. Before 1900, old writers count in another calendar and with other offsets.
pub(super) const FIRST_SURE_DAY: i128 = -25_567;

/// What a file's footer says.
pub struct Footer {
    /// Absent for ORC.
    pub parquet: Option<ParquetFile>,
    pub rows: u64,
    /// For each of the file's columns, its place in the table and the statistics that are known.
    pub columns: Vec<(usize, Option<ColumnStats>)>,
}

impl Footer {
    /// Gives nothing unless each of the file's columns is one of `fields`, stored as Paimon stores it. Whoever then
    /// decodes the file's rows tells of any damage.
    pub fn read(file: RangedFile, fields: &[Field]) -> Option<Self> {
        let footer = match file.tail.ends_with(b"PAR1") {
            true => ParquetFile::new(file).ok()?.as_foreign(fields),
            false => orc::as_foreign(file, fields),
        };
        footer.filter(|footer| footer.columns.iter().all(|(place, _)| needs_no_check(&fields[*place].data_type.kind)))
    }
}

/// Whether any value that its physical type holds is right for it.
fn needs_no_check(kind: &TypeKind) -> bool {
    let is_bounded = |kind: &TypeKind| match kind {
        TypeKind::VarChar(length) | TypeKind::VarBinary(length) => *length != MAX_LENGTH,
        TypeKind::Timestamp { precision, .. } => !matches!(precision, 3 | 6),
        TypeKind::Char(_) | TypeKind::Binary(_) | TypeKind::Time(_) | TypeKind::Multiset(_) | TypeKind::Variant => true,
        _ => false,
    };
    kind.find(&is_bounded).is_none()
}
