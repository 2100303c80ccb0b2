//! `--report`: what the readers of one command have read and skipped together.

use lakelet::contract::ReadReport;

use crate::terminal::text::{count, grouped, size};

pub fn add(totals: &mut ReadReport, more: &ReadReport) {
    totals.snapshot = more.snapshot.or(totals.snapshot);
    for (total, more) in [
        (&mut totals.rows, more.rows),
        (&mut totals.files, more.files),
        (&mut totals.stored_rows, more.stored_rows),
        (&mut totals.rows_read, more.rows_read),
        (&mut totals.skipped.manifests, more.skipped.manifests),
        (&mut totals.skipped.files, more.skipped.files),
        (&mut totals.skipped.rows, more.skipped.rows),
        (&mut totals.skipped.bytes, more.skipped.bytes),
    ] {
        *total = total.saturating_add(more);
    }
}

pub fn text(ReadReport { rows, files, stored_rows, rows_read, skipped, .. }: &ReadReport) -> String {
    format!(
        "Read {} of {} in {}, and gave {}.\nSkipped {} and {} ({}) with {}.",
        grouped(*rows_read as i64),
        count(*stored_rows, "stored row"),
        count(*files, "file"),
        count(*rows, "row"),
        count(skipped.manifests, "manifest"),
        count(skipped.files, "file"),
        size(skipped.bytes),
        count(skipped.rows, "stored row"),
    )
}
