//! The statements that have no input: delete and update.

use std::rc::Rc;

use lakelet_contract::{CommitReport, EditSettings, Settings, UpdateSettings};

use super::ClauseText;
use crate::base::env::{Pool, Storage};
use crate::base::error::{Error, Result};
use crate::ops::Committer;
use crate::table::Table;
use crate::write::Workspace;

pub fn delete_where(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<CommitReport> {
    let settings: EditSettings = settings.parse()?;
    if settings.filter.r#where.is_none() {
        return Err(
            Error::invalid("a delete needs a condition; to remove all rows, use `truncate`").for_setting("where")
        );
    }
    run(table, settings, Vec::new(), (scratch, pool))
}

pub fn update(
    table: &Table,
    settings: Settings,
    scratch: Option<Storage>,
    pool: Option<Rc<dyn Pool>>,
) -> Result<CommitReport> {
    let UpdateSettings { set, edit } = settings.parse()?;
    if set.is_empty() {
        return Err(Error::invalid("an update needs new values, such as `total = 0`").for_setting("set"));
    }
    run(table, edit, set, (scratch, pool))
}

fn run(
    table: &Table,
    EditSettings { filter, memory, committer, identity }: EditSettings,
    set: Vec<String>,
    (scratch, pool): (Option<Storage>, Option<Rc<dyn Pool>>),
) -> Result<CommitReport> {
    let (committer, workspace) = (Committer::with(table, committer)?, Workspace::new(memory, scratch, pool)?);
    table.head()?;
    let layout = table.writable_layout()?;
    let clauses = ClauseText::of_filter(filter, set, table.platform().now()).bind(&layout)?;
    committer.commit_statement(&layout, &clauses, identity, &workspace)
}
