//! The callbacks of the foreign-data wrapper.

mod import;
mod modify;
mod old_rows;
mod originals;
mod plan;
mod pushdown;
mod scan;

use lakelet::Settings;
use pgrx::{AllocatedByRust, PgBox, pg_sys};

use crate::options::get;

pub unsafe fn routine() -> *mut pg_sys::FdwRoutine {
    let mut routine = PgBox::<pg_sys::FdwRoutine, AllocatedByRust>::alloc_node(pg_sys::NodeTag::T_FdwRoutine);
    routine.GetForeignRelSize = Some(plan::estimate);
    routine.GetForeignPaths = Some(plan::add_path);
    routine.GetForeignPlan = Some(plan::make);
    routine.AddForeignUpdateTargets = Some(plan::add_old_row);
    routine.BeginForeignScan = Some(scan::begin);
    routine.IterateForeignScan = Some(scan::next);
    routine.ReScanForeignScan = Some(scan::restart);
    routine.EndForeignScan = Some(scan::restart);
    routine.ExplainForeignScan = Some(scan::explain);
    routine.BeginForeignModify = Some(modify::begin);
    routine.BeginForeignInsert = Some(modify::begin_routed);
    routine.ExecForeignInsert = Some(modify::insert);
    routine.ExecForeignUpdate = Some(modify::update);
    routine.ExecForeignDelete = Some(modify::delete);
    routine.EndForeignModify = Some(modify::end);
    routine.EndForeignInsert = Some(modify::end);
    routine.ExecForeignTruncate = Some(modify::truncate);
    routine.ImportForeignSchema = Some(import::statements);
    routine.into_pg()
}

/// The settings of a scan, if a foreign table's options choose a point in history.
fn point_in_history(options: &[(String, String)]) -> Option<Settings> {
    let given = ["snapshot", "tag", "as_of"].into_iter().filter_map(|name| Some((name, get(options, name)?)));
    Some(given.fold(Settings::new(), |all, (name, value)| all.with(name.replace('_', "-"), value)))
        .filter(|it| !it.pairs.is_empty())
}
