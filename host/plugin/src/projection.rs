use arrow_array::RecordBatch;
use lakelet::arrow_schema::Schema;
use lakelet::contract::ReadReport;
use lakelet::{ErrorKind, Reader, Report, Settings, Table};

use crate::{Failure, Predicate, Result};

/// A scan of just the columns that a query uses, in its order.
pub struct Projection {
    reader: Reader,
    /// The index of each of the query's columns in the reader's schema.
    indices: Vec<usize>,
}

impl Projection {
    /// It may leave out rows for which one of the `terms` does not hold.
    pub fn open(table: &Table, settings: &Settings, names: &[&str], terms: &[Predicate]) -> Result<Self> {
        let mut settings = settings.clone();
        // `columns` is split at commas and trimmed. If that would change a name, all columns are read.
        if names.iter().all(|name| !name.contains(',') && name.trim() == *name) {
            settings.set("columns", names.join(","));
        }
        let reader = scan_skipping(table, &settings, terms)?;
        let schema = reader.schema();
        let dropped = |name| Failure::new(ErrorKind::Conflict, "the table no longer has this column").in_column(name);
        let indices =
            names.iter().map(|name| schema.index_of(name).map_err(|_| dropped(name))).collect::<Result<_>>()?;
        Ok(Self { reader, indices })
    }

    pub fn schema(&self) -> Result<Schema> {
        Ok(self.reader.schema().project(&self.indices)?)
    }

    pub fn report(&self) -> Result<Report<ReadReport>> {
        Ok(self.reader.report()?)
    }

    /// The next batch that has rows.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = self.reader.find(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0)).transpose()?;
        Ok(batch.map(|batch| batch.project(&self.indices)).transpose()?)
    }
}

/// A term that the component refuses, such as one with the 31st of February, is left to the database.
fn scan_skipping(table: &Table, settings: &Settings, terms: &[Predicate]) -> Result<Reader> {
    let attempt = |terms: &[Predicate]| match terms {
        [] => Ok(None),
        _ => match table.scan(&Predicate::added_to(settings, terms)) {
            Err(error) if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Unsupported) => Ok(None),
            reader => reader.map(Some),
        },
    };
    if let Some(reader) = attempt(terms)? {
        return Ok(reader);
    }
    let mut taken = Vec::new();
    for term in terms.iter().filter(|_| terms.len() > 1) {
        taken.extend(attempt(std::slice::from_ref(term))?.map(|_| term.clone()));
    }
    Ok(attempt(&taken)?.map_or_else(|| table.scan(settings), Ok)?)
}
