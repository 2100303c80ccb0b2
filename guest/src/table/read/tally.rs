//! Counts for a reader's report. Manifests may claim any number, so no sum overflows.

use lakelet_contract::{ReadReport, Skipped};

use crate::format::manifest::Entry;

pub fn count_chosen(report: &mut ReadReport, files: &[Entry]) {
    report.files += files.len() as u64;
    report.stored_rows = files.iter().map(|entry| entry.file.rows).fold(report.stored_rows, u64::saturating_add);
}

pub fn count_skipped(skipped: &mut Skipped, entry: &Entry) {
    skipped.files += 1;
    skipped.rows = skipped.rows.saturating_add(entry.file.rows);
    skipped.bytes = skipped.bytes.saturating_add(entry.file.size);
}
