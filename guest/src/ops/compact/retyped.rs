//! Rewrites the files whose empty lists other engines would read as null, once such a column has its first type.

use lakelet_contract::{CompactReport, CompactSettings, Size, Step};

use super::compact_with;
use crate::model::schema::Schema;
use crate::table::Table;
use crate::table::read::needs_rewrite;
use crate::write::Workspace;

/// `before` was the schema when the change began. The change is stored, so nothing here may fail the call.
///
/// A full compaction takes every file that has a field whose id is gone.
pub fn rewrite_retyped(table: &Table, before: &Schema, workspace: &Workspace) -> Option<Step<CompactReport>> {
    let now = table.schema();
    if now.id <= before.id || !needs_rewrite(&before.fields, &now.fields) {
        return None;
    }
    let (memory, beside_live_writer) = (Some(Size(workspace.memory)), table.ignores_live_writers());
    let settings = CompactSettings { full: true, memory, beside_live_writer, ..Default::default() };
    Step::of(compact_with(table, settings, workspace.scratch.clone(), workspace.pool.clone()).map(Some))
}
