//! What follows the snapshots of any operation. A commit of rows has further steps, in `committer::after_commit`.

use crate::commit::iceberg;
use crate::table::Table;

/// In their order.
const STEPS: [fn(&Table); 1] = [sync_iceberg];

/// Runs the steps if the handle has made snapshots since they last ran, also where the operation failed later.
pub fn follow<T>(table: &Table, result: T) -> T {
    if table.has_new_snapshots() {
        STEPS.iter().for_each(|step| step(table));
    }
    result
}

/// The snapshots stand whatever becomes of this, and the next operation makes up for a failure.
fn sync_iceberg(table: &Table) {
    drop(iceberg::sync(table));
}
