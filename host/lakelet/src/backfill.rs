//! Columns that the source of some change events has added with a default. It gave its earlier rows that value without
//! an event, so the table's stored rows must get it too.

use crate::contract::{BACKFILL_DUE, BACKFILL_PREFIX, SourceTable, UpdateSettings, columns_sql, quoted_name};
use crate::{Result, Settings, Table};

/// Joins the survey of later events, which began with the columns of the earlier one.
pub fn continued(earlier: Option<SourceTable>, mut later: SourceTable) -> SourceTable {
    if let Some(earlier) = earlier {
        later.is_typed |= earlier.is_typed;
        later.columns.iter_mut().zip(earlier.columns).for_each(|(column, earlier)| column.default = earlier.default);
    }
    later
}

/// The table options that give the defaults to events from before their columns.
pub fn options(found: &SourceTable) -> impl Iterator<Item = (String, String)> {
    found.columns.iter().filter_map(|it| Some((format!("{BACKFILL_PREFIX}{}", it.name), it.default.clone()?)))
}

/// Adds the columns that have a default. An option remembers each until the stored rows have got it.
pub fn add_columns(table: &Table, found: &SourceTable) -> Result<()> {
    let columns = found.columns.iter().filter(|column| column.default.is_some());
    for (column, (key, value)) in columns.zip(options(found)) {
        let changes = Settings::new().with("add-column", columns_sql([column])).with("set", key).with("to", value);
        match table.alter(&changes.with("set", BACKFILL_DUE).with("to", &column.name)) {
            // Another process has come first.
            Err(_) if table.describe()?.columns.iter().any(|known| known.name == column.name) => {}
            altered => drop(altered?),
        }
        finish(table)?;
    }
    Ok(())
}

/// Fills the column that was added last, if that is still due. It must come before any more events.
pub fn finish(table: &Table) -> Result<()> {
    let description = table.describe()?;
    let Some(column) = description.options.get(BACKFILL_DUE) else { return Ok(()) };
    if let Some(value) = description.options.get(&format!("{BACKFILL_PREFIX}{column}")) {
        let mut update =
            UpdateSettings { set: vec![format!("{} = $value", quoted_name(column))], ..Default::default() };
        update.edit.filter.parameters = vec![("value".into(), value.as_str().into())];
        // Whoever repeats it must not reach rows that have come since.
        update.edit.identity.key = vec![format!("backfill of schema {}", description.schema_id)];
        table.update(&update.into())?;
    }
    table.alter(&Settings::new().with("unset", BACKFILL_DUE)).map(drop)
}
