//! A reader's report, for callers that have handed its rows to another library.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::RecordBatch;
use lakelet::Reader;

use crate::{Failure, Result};

/// The report as JSON, as of the latest batch. It outlives its reader.
#[derive(Clone, Default)]
pub struct LatestReport(Arc<Mutex<Option<String>>>);

impl LatestReport {
    /// Gives the reader's batches, and a report that follows them.
    pub fn follow(mut reader: Reader) -> Result<(impl Iterator<Item = Result<RecordBatch>> + Send + use<>, Self)> {
        let latest = Self::default();
        latest.update(&reader)?;
        let shared = latest.clone();
        let next = move || {
            let batch = reader.next();
            // A reader that cannot report fails its next read too, and with the cause.
            let _ = shared.update(&reader);
            batch.map(|batch| Ok(batch?))
        };
        Ok((std::iter::from_fn(next), latest))
    }

    fn update(&self, reader: &Reader) -> Result<()> {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(reader.report()?.to_string());
        Ok(())
    }

    pub fn json(&self) -> Result<String> {
        let json = self.0.lock().unwrap_or_else(PoisonError::into_inner).clone();
        json.ok_or_else(|| Failure::invalid("there has been no scan to report on"))
    }
}
