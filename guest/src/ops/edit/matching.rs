//! Checks a merge's settings against its table.

use lakelet_contract::{MergeClauses, RowKind, WriterSettings};

use crate::base::error::{Error, Result};
use crate::model::schema::{DATA_EVOLUTION, EngineOptions, Layout, Options};
use crate::model::types::TypeKind;
use crate::rows::convert::respelled;
use crate::rows::engine::Aggregator;
use crate::rows::sort_merge::{DELETE, Merger};

/// What a writer's settings say of its merges.
#[derive(Clone)]
pub struct Matching {
    pub on: Vec<usize>,
    pub deletes: bool,
}

impl Matching {
    pub fn from_settings(layout: &Layout, settings: &WriterSettings) -> Result<Option<Self>> {
        let (names, merges) = (settings.on.clone(), settings.merge);
        if names.is_none() && merges != Some(true) {
            if settings.clauses != MergeClauses::default() {
                return Err(Error::invalid("the clauses of a merge need `on`, or `merge=true`"));
            }
            return Ok(None);
        }
        if merges == Some(false) {
            return Err(Error::invalid("`on` is for a merge, and cannot go with `merge=false`"));
        }
        let columns = layout.fields().iter().map(|it| it.name.as_str());
        let named = names.map(|names| layout.schema.positions(&respelled(names, columns), "`on`")).transpose()?;
        let on = match named {
            named if layout.has_key() => whole_key(layout, named)?,
            Some(named) => named,
            None => {
                let message = "this table has no primary key, so name the columns on which rows match with `on`";
                return Err(Error::invalid(format!("{message} (`--on`)")));
            }
        };
        if on.is_empty() {
            return Err(Error::invalid("`on` names no column"));
        }
        if let Some(field) = on
            .iter()
            .map(|&place| &layout.fields()[place])
            .find(|it| it.data_type.kind.is_nested() || it.data_type.kind == TypeKind::BLOB)
        {
            return Err(
                Error::invalid(format!("rows cannot be matched on {}", field.data_type.kind)).in_column(&field.name)
            );
        }
        let deletes = settings.rows.row_kind == Some(RowKind::Delete);
        if settings.rows.row_kind_column.is_some() || settings.rows.sort_by.is_some() {
            return Err(Error::invalid("a merge takes neither `row-kind-column` nor `sort-by`"));
        }
        check_clauses(settings, deletes)?;
        let may_delete = deletes || settings.clauses.delete_if.is_some() || settings.clauses.delete_missing;
        if may_delete && layout.evolves() && !EngineOptions::new(&layout.schema)?.deletion_vectors {
            let message = format!("with `{DATA_EVOLUTION}`, deleting rows needs `deletion-vectors.enabled=true`");
            return Err(Error::unsupported(message).for_option("deletion-vectors.enabled"));
        }
        if layout.has_key() {
            check_row_kinds(layout, may_delete)?;
        }
        Ok(Some(Self { on, deletes }))
    }
}

fn check_clauses(WriterSettings { clauses, filter, .. }: &WriterSettings, deletes: bool) -> Result<()> {
    if filter.r#where.is_some() && !clauses.delete_missing {
        let message = "in a merge, `where` limits what `delete-missing` removes; \
            the conditions for other rows are `update-if`, `insert-if` and `delete-if`";
        return Err(Error::invalid(message).for_setting("where"));
    }
    if deletes && (clauses.update_if.is_some() || clauses.insert_if.is_some() || !clauses.set.is_empty()) {
        return Err(Error::invalid("a merge that only deletes takes no `update-if`, `insert-if` or `set`"));
    }
    Ok(())
}

/// The columns that tell a key table's rows apart. Unless keys move, the same one in two partitions is two rows.
fn whole_key(layout: &Layout, named: Option<Vec<usize>>) -> Result<Vec<usize>> {
    let key = layout.schema.positions(&layout.schema.key_columns(), "the primary key")?;
    if named.is_some_and(|named| named.len() != key.len() || named.iter().any(|place| !key.contains(place))) {
        let names: Vec<_> = key.iter().map(|&place| layout.fields()[place].name.as_str()).collect();
        let names = names.join(",");
        return Err(Error::invalid(format!(
            "a table with a primary key is merged on that key; leave `on` (`--on`) out, or give `{names}`"
        )));
    }
    Ok(key)
}

/// A merge must be able to say what becomes of each row.
fn check_row_kinds(layout: &Layout, deletes: bool) -> Result<()> {
    let (rules, refuse) = (EngineOptions::new(&layout.schema)?, |key: &str, reason| Err(Options::fault(key, reason)));
    if layout.schema.options.text("rowkind.field").is_some() {
        return refuse("rowkind.field", "lets each row say what it does, so this table takes writes and no merge");
    }
    if !deletes {
        return Ok(());
    }
    if rules.ignore_delete && !rules.refuses_deletes {
        return refuse("ignore-delete", "is set, so a merge cannot delete this table's rows");
    }
    if Aggregator::new(&layout.schema, &rules)?.is_some_and(|aggregator| !aggregator.delete_removes_row()) {
        return refuse(
            "merge-engine",
            "removes no row by its key without `remove-record-on-delete`; write the deletes",
        );
    }
    Merger::new(layout)?.check_retraction(DELETE)
}
