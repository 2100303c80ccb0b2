//! Judges another program's ORC file by its footer.

use super::proto::{self, IntegerBounds, TextBounds, kind};
use super::reader::read_footer;
use super::schema::types_of;
use crate::format::foreign::{FIRST_SURE_DAY, Footer};
use crate::format::ranged::RangedFile;
use crate::format::stats::ColumnStats;
use crate::model::datum::Datum;
use crate::model::types::Field;

pub(in crate::format) fn as_foreign(file: RangedFile, fields: &[Field]) -> Option<Footer> {
    let (_, script, proto::Footer { types, rows, statistics, .. }) = read_footer(file).ok()?;
    let place = |name: &String| fields.iter().position(|field| field.name == *name);
    let places: Vec<_> = types[0].field_names.iter().map(place).collect::<Option<_>>()?;
    let ours = types_of(&Vec::from_iter(places.iter().map(|&place| fields[place].clone()))).ok()?;
    let stats = |column: usize| stats_of(statistics.get(column)?, rows, script.writer_version);
    let is_alike = |(column, (theirs, ours)): (usize, (&proto::Type, &proto::Type))| {
        let is_late = || match statistics.get(column) {
            Some(proto::Statistics { dates: Some(dates), .. }) => i128::from(dates.least) >= FIRST_SURE_DAY,
            other => other.is_some_and(|it| it.values == 0),
        };
        (theirs.kind, &theirs.subtypes, &theirs.field_names) == (ours.kind, &ours.subtypes, &ours.field_names)
            && match theirs.kind {
                kind::DECIMAL => (theirs.precision, theirs.scale) == (ours.precision, ours.scale),
                kind::DATE => is_late(),
                // What these mean depends on the writer's zone, or on the reader's.
                kind::TIMESTAMP | kind::INSTANT => false,
                _ => true,
            }
    };
    // Java matches Hive's unnamed columns by their places.
    let is_in_order = places.is_sorted_by(|a, b| a < b);
    (is_in_order && types.len() == ours.len() && types.iter().zip(&ours).enumerate().all(is_alike)).then_some(())?;
    let columns = places.into_iter().zip(types[0].subtypes.iter().map(|&column| stats(column as usize)));
    Some(Footer { parquet: None, rows, columns: columns.collect() })
}

fn stats_of(stored: &proto::Statistics, rows: u64, writer_version: u32) -> Option<ColumnStats> {
    let bounds = match (stored.integers.as_ref().or(stored.dates.as_ref()), &stored.texts) {
        _ if stored.values == 0 => None,
        (Some(&IntegerBounds { least, greatest }), _) => Some((Datum::Int(least.into()), Datum::Int(greatest.into()))),
        // The first writers compared UTF-16.
        (_, Some(TextBounds { least: Some(least), greatest: Some(greatest), .. })) if writer_version > 0 => {
            Some((Datum::Bytes(least.clone().into()), Datum::Bytes(greatest.clone().into())))
        }
        _ => return None,
    };
    Some(ColumnStats { bounds, nulls: rows.checked_sub(stored.values)? })
}
