//! Gives the main branch the state of another branch, as a new snapshot.
//!
//! Java's `FileSystemBranchManager` deletes the main branch's later snapshots and copies the branch's over them, which
//! no crash or other writer may come between. So this restores the branch's newest snapshot, as a rollback would.

use lakelet_contract::{FastForwardSettings, Millis, RollbackReport, Settings};

use super::rollback::Restoration;
use super::tags::tags;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::change_schema;
use crate::format::tag::check_name;
use crate::model::schema::{ROW_TRACKING, Schema};
use crate::table::transaction::records::{self, Origin};
use crate::table::{Head, MAIN_BRANCH, ORIGIN, Table, no_such_branch};

pub fn fast_forward(table: &Table, name: &str, settings: Settings) -> Result<RollbackReport> {
    let FastForwardSettings { force, timeout, beside_live_writer } = settings.parse()?;
    if table.branch() != MAIN_BRANCH || name == MAIN_BRANCH {
        return Err(Error::invalid("a fast-forward gives the main branch the rows of another; name that one"));
    }
    check_name("branch", name)?;
    let table = &table.beside_live_writer(beside_live_writer);
    let branch = table.open_branch(name)?.ok_or_else(|| no_such_branch(&table.storage, name))?;
    let (head, target) = (table.head()?, branch.head()?);
    if target.0.is_none() {
        return Err(Error::invalid(format!("the branch `{name}` has no snapshot; to remove all rows, use `truncate`")));
    }
    if table.writable_layout()?.tracks_rows() {
        let message = format!("with `{ROW_TRACKING}`, the two branches may have given one id to two rows");
        return Err(Error::unsupported(message).for_option(ROW_TRACKING));
    }
    let start = start_of(table, &branch)?;
    // By these, a later call knows this one's snapshot.
    let (user, identifier) = (format!("fast-forward-{:016x}", branch.fingerprint().0), target.id() as i64);
    let check = |head: &Head| match last_forward(table, head, (start, name), &user) {
        Err(error) if force && error.kind == ErrorKind::Conflict => Ok(true),
        last => last.map(|last| last != Some(identifier)),
    };
    let newer = newer_schemas(table, &branch)?;
    if !newer.is_empty() {
        check(&head)?;
    }
    for schema in newer {
        let altered = || Error::conflict("the table was altered during the fast-forward");
        change_schema(
            table,
            |_, old| if old.id + 1 == schema.id { Ok((schema.clone(), false)) } else { Err(altered()) },
        )?;
    }
    Restoration {
        source: &branch,
        target,
        check: &check,
        series: Some((user.clone(), identifier)),
        timeout: timeout.map(|Millis(millis)| millis),
    }
    .run(table)
}

/// The main branch's snapshot at which a branch began, or 0.
fn start_of(table: &Table, branch: &Table) -> Result<u64> {
    let origin =
        branch.storage.read_one(ORIGIN)?.map(|json| records::from_json::<Origin>(ORIGIN, &json)).transpose()?;
    let (ours, theirs) = (tags(table, Settings::default())?.tags, tags(branch, Settings::default())?.tags);
    // A branch that another engine made is known by its copy of the tag.
    let start = ours.iter().rfind(|tag| match &origin {
        Some(origin) => origin.tag.as_ref() == Some(&tag.name),
        None => theirs.iter().any(|copy| (&copy.name, copy.time_millis) == (&tag.name, tag.time_millis)),
    });
    Ok(start.map_or(0, |tag| tag.snapshot))
}

/// The branch's snapshot that the main branch last got, if any. It is a conflict if its rows have changed since.
fn last_forward(table: &Table, head: &Head, (start, name): (u64, &str), user: &str) -> Result<Option<i64>> {
    let (mut changed, mut last) = (None, None);
    let expired = table.walk_back(start + 1..=head.id(), |snapshot| {
        let has_files = || Ok::<_, Error>(!table.read_lists(&snapshot.lists()[1..])?.concat().is_empty());
        let changes_rows = snapshot.commit_kind == "OVERWRITE" || snapshot.commit_kind == "APPEND" && has_files()?;
        last = (snapshot.commit_user == user).then_some(snapshot.commit_identifier);
        changed = (changes_rows && last.is_none()).then_some(snapshot.id);
        Ok(!changes_rows)
    })?;
    let cause = match (changed, expired) {
        (Some(id), _) => format!("snapshot {id} has changed the main branch's rows since `{name}` began"),
        (None, Some(id)) => format!("snapshot {id} has expired, and may have changed the rows since `{name}` began"),
        (None, None) => return Ok(last),
    };
    Err(Error::conflict(format!("{cause}, and a fast-forward would undo that; `force` does so")).for_setting("force"))
}

/// The branch's schemas that the main branch lacks. Its own rows are read by those until the snapshot lands.
fn newer_schemas(table: &Table, branch: &Table) -> Result<Vec<Schema>> {
    let (ours, mut newer) = (table.schema(), Vec::new());
    for id in 1..=branch.schema().id {
        let theirs = Schema::clone(&*branch.schema_at(id)?);
        let fits = if id <= ours.id {
            let own = table.schema_at(id)?;
            *own == Schema { time_millis: own.time_millis, ..theirs }
        } else {
            let only_adds = theirs.options == ours.options && ours.fields.iter().all(|it| theirs.fields.contains(it));
            newer.push(theirs);
            only_adds
        };
        if !fits {
            return Err(Error::invalid(format!(
                "schema {id} of the branch `{}` is not the main branch's; beyond adding columns, a branch's changes \
                must first be made to the main branch too, with `alter` and in the same order",
                branch.branch()
            )));
        }
    }
    Ok(newer)
}
