//! What follows the snapshots of any operation. A commit of rows has further steps, in `committer::after_commit`.

use super::compact::{Compaction, Resources};
use crate::commit::iceberg;
use crate::format::iceberg::schema::needs_full_compaction;
use crate::table::{Scope, Table};
use crate::write::Workspace;
use crate::write::compact::Urgency;

/// In their order.
const STEPS: [fn(&Table); 1] = [sync_iceberg];

/// Runs the steps if the handle has made snapshots since they last ran, also where the operation failed later.
pub fn follow<T>(table: &Table, result: T) -> T {
    if table.has_new_snapshots() {
        STEPS.iter().for_each(|step| step(table));
    }
    result
}

/// Like `follow`, for an operation whose rows may lie where Iceberg's readers do not look.
pub fn follow_rows<T>(table: &Table, result: T) -> T {
    if table.has_new_snapshots() && needs_full_compaction(&table.schema()) {
        let resources = Resources::unbounded(Workspace::default(), None);
        drop(Compaction::new(table, Scope::Table, Urgency::AfterWrite, resources).run(None));
    }
    follow(table, result)
}

/// The snapshots stand whatever becomes of this, and the next operation makes up for a failure.
fn sync_iceberg(table: &Table) {
    drop(iceberg::sync(table));
}
