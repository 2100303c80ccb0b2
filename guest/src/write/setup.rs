//! A writer's settings, checked against its table.

use lakelet_contract::{EventSettings, Millis, MissingColumns, RowKind, RowSettings, WriterSettings};

use super::buffer::Budget;
use super::jobs::{Plan, Runner};
use super::{Workspace, changes, sort_columns};
use crate::base::error::{Error, Result};
use crate::model::schema::{BucketMode, EngineOptions, FileOptions, Layout, RowOrder};
use crate::rows::compute::Rules;
use crate::rows::convert::{Previous, RowKindSource, RowRules};
use crate::rows::events::KIND_COLUMN;
use crate::table::Table;
use crate::table::definition::retract_obstacle;

/// What stays the same from one transaction of a writer to the next.
pub(super) struct Setup {
    pub table: Table,
    pub layout: Layout,
    /// That of data files, if it is another.
    pub without_blobs: Option<Layout>,
    pub rules: EngineOptions,
    pub options: FileOptions,
    pub changelog_options: FileOptions,
    pub memory: u64,
    pub plan: Plan,
    pub runner: Runner,
    pub budget: Budget,
    pub ttl: Option<i64>,
    pub prepared_ttl: Option<i64>,
    pub worker: u32,
    pub sort_by: Option<RowOrder>,
    /// Whether absent columns may erase stored values.
    pub gaps_are_meant: bool,
    pub events: EventSettings,
    pub unchanged_column: Option<String>,
    pub retracts: bool,
    pub adopts_as_is: bool,
}

impl Setup {
    pub fn new(table: &Table, layout: Layout, workspace: Workspace, settings: &WriterSettings) -> Result<Self> {
        let [ttl, prepared_ttl] = [settings.ttl, settings.prepared_ttl].map(|ttl| ttl.map(|Millis(millis)| millis));
        let worker = settings.worker.unwrap_or(0);
        let merging = EngineOptions::new(&layout.schema)?;
        changes::check_settings(&layout, &merging, settings)?;
        let mut rules = row_rules(&layout, &merging, &settings.rows)?;
        rules.computed = Rules::new(&layout.schema, &settings.rows.compute, &settings.filter.parameters)?;
        if settings.retract {
            check_retracts(&layout, settings)?;
            (rules.computed, rules.ignores_defaults) = (Rules::default(), true);
        }
        let (places, descends) = (merging.sequence_fields.clone(), merging.sequence_descends);
        let prefix = settings.previous_prefix.clone().filter(|_| layout.has_key() && !places.is_empty());
        rules.previous = prefix.map(|prefix| Previous { prefix, places, descends });
        rules.computed.now = table.platform().now();
        rules.within = settings.filter.r#where.clone().map(|text| (text, settings.filter.parameters.clone()));
        let sort_by = match &sort_columns(&layout, settings.rows.sort_by.clone())?[..] {
            // Without a scratch store, a large write could not be sorted, and must not fail for that.
            [] => clustering_of_writes(&layout)?.filter(|_| workspace.scratch.is_some() && !settings.retract),
            columns => Some(RowOrder::by(columns)),
        };
        let gaps_are_meant = settings.rows.missing_columns == Some(MissingColumns::Null);
        if let Some((name, _)) = [("ttl", ttl), ("prepared-ttl", prepared_ttl)].iter().find(|it| it.1 == Some(0)) {
            return Err(Error::invalid(format!("`{name}` must be more than 0")).for_setting(name));
        }
        let budget = Budget::new(workspace.memory, workspace.scratch.is_some());
        let (own_memory, scratch, pool) = (workspace.own_memory(), workspace.scratch_or_memory(table), workspace.pool);
        let without_blobs = layout.without_blobs().map(|(_, layout)| layout);
        Ok(Self {
            table: table.clone(),
            rules: merging,
            options: without_blobs.as_ref().unwrap_or(&layout).file_options(0)?,
            without_blobs,
            changelog_options: layout.changelog_options()?,
            memory: own_memory,
            plan: Plan { schema: layout.schema.to_json()?, rules },
            runner: Runner { scratch, pool },
            layout,
            budget,
            ttl,
            prepared_ttl,
            worker,
            sort_by,
            gaps_are_meant,
            events: settings.rows.events.clone(),
            unchanged_column: settings.unchanged_column.clone(),
            retracts: settings.retract,
            adopts_as_is: settings.adopt_as_is,
        })
    }
}

fn clustering_of_writes(layout: &Layout) -> Result<Option<RowOrder>> {
    let is_left_to_compaction = layout.clusters_incrementally()?
        && !layout.schema.options.flag("clustering.incremental.optimize-write", false)?;
    Ok(layout.clustering()?.filter(|_| layout.mode == BucketMode::Unaware && !is_left_to_compaction))
}

fn check_retracts(layout: &Layout, settings: &WriterSettings) -> Result<()> {
    if let Some(cause) = retract_obstacle(&layout.schema) {
        return Err(Error::unsupported(format!("this table takes no `retract`: {cause}")).for_setting("retract"));
    }
    if settings.on.is_some() || settings.filter.r#where.is_some() || !settings.rows.compute.is_empty() {
        return Err(Error::invalid("`retract` takes no `on`, `where` or `compute`").for_setting("retract"));
    }
    Ok(())
}

/// Takes the setting `row-kind`.
fn row_rules(layout: &Layout, merging: &EngineOptions, settings: &RowSettings) -> Result<RowRules> {
    let options = &layout.schema.options;
    let deletes = settings.row_kind == Some(RowKind::Delete);
    let kinds = match (deletes, settings.row_kind_column.clone(), options.text("rowkind.field")) {
        _ if settings.events.format.is_some() => RowKindSource::Column(KIND_COLUMN.to_owned()),
        (true, Some(_), _) => return Err(Error::invalid("rows cannot both be deletes and have a column of row kinds")),
        (true, None, _) if !layout.has_key() => {
            return Err(Error::invalid("deleting rows needs a table with a primary key, or else a merge"));
        }
        (true, None, _) => RowKindSource::Delete,
        (false, Some(column), Some(field)) if column != field => {
            let message = format!("this table takes row kinds from `{field}`, as its `rowkind.field` says");
            return Err(Error::invalid(message).for_option("rowkind.field"));
        }
        (false, _, Some(field)) => RowKindSource::Field(field.to_owned()),
        (false, Some(column), None) if layout.fields().iter().any(|field| field.name == column) => {
            RowKindSource::Field(column)
        }
        (false, Some(column), None) => RowKindSource::Column(column),
        (false, None, None) => RowKindSource::Insert,
    };
    let sequence_fields = merging.sequence_fields.iter().map(|&place| &layout.fields()[place].name);
    Ok(RowRules {
        kinds,
        needed_to_retract: layout.schema.key_columns().iter().chain(sequence_fields).cloned().collect(),
        accepts_retractions: layout.has_key(),
        ignore_delete: merging.ignore_delete && !merging.refuses_deletes,
        ignore_update_before: options.flag("ignore-update-before", false)?,
        ..RowRules::default()
    })
}
