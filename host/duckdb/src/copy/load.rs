//! One COPY's transaction.

use std::mem;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use arrow_select::concat::concat_batches;
use lakelet::contract::{Description, MergeSchemaSettings};
use lakelet::{Columns, Committer, ErrorKind, Table, Writer};
use lakelet_plugin::{Failure, warnings};

use super::plan::Plan;
use crate::error::Result;
use crate::session::Session;
use crate::statement::Execution;

/// Rows cross to the component in pieces of about this size.
const PIECE_BYTES: usize = 8 << 20;

pub struct Load {
    plan: Arc<Plan>,
    execution: Execution,
    writer: Writer,
    committer: Committer,
    table: Table,
    waiting: Vec<RecordBatch>,
    waiting_bytes: usize,
}

impl Load {
    /// `schema` is the query's. Without `shows_types` its values fit, but a new column of such a type would be wrong.
    pub fn begin(session: &dyn Session, plan: &Arc<Plan>, schema: &Schema, shows_types: bool) -> Result<Self> {
        let execution = Execution::start(session, &plan.location, &mut plan.opening.clone())?;
        let (writer, committer, warnings, table) = execution.run(session, || {
            let query_columns = || stored_columns(schema, shows_types, plan);
            let table = open_or_create(plan, &execution, query_columns)?;
            let description = (plan.definition.is_some() || !plan.names_mode).then(|| table.describe()).transpose()?;
            check_mode(plan, description.as_deref())?;
            if plan.merges_schema {
                let write_compute = plan.writer.get("compute").into_iter().map(str::to_owned).collect();
                let settings = MergeSchemaSettings { write_compute, deferred: true, ..Default::default() };
                table.merge_schema(query_columns()?, &settings.into())?;
            }
            let writer = table.writer(&plan.writer.settings())?;
            let warnings = description.filter(|_| plan.definition.is_some()).map(|it| it.into_inner().warnings);
            Ok((writer, table.committer(&plan.committer)?, warnings.unwrap_or_default(), table))
        })?;
        warnings.iter().try_for_each(|text| session.warn(text))?;
        Ok(Self { plan: Arc::clone(plan), execution, writer, committer, table, waiting: Vec::new(), waiting_bytes: 0 })
    }

    pub fn stored_schema(&self, session: &dyn Session) -> Result<SchemaRef> {
        self.execution.run(session, || Ok(self.table.arrow_schema()?))
    }

    /// Call it before any rows. Wrong columns then fail at once, and a query with no rows can still overwrite.
    pub fn declare(&mut self, session: &dyn Session, schema: &SchemaRef) -> Result<()> {
        let no_rows = RecordBatch::new_empty(Arc::clone(schema));
        self.execution.run(session, || Ok(self.writer.write(&no_rows)?))
    }

    pub fn add(&mut self, session: &dyn Session, batches: impl IntoIterator<Item = RecordBatch>) -> Result<()> {
        for batch in batches {
            self.waiting_bytes += batch.get_array_memory_size();
            self.waiting.push(batch);
        }
        self.writer.keep_alive().map_err(Failure::from)?;
        if self.waiting_bytes >= PIECE_BYTES { self.write_waiting(session) } else { Ok(()) }
    }

    pub fn commit(&mut self, session: &dyn Session) -> Result<()> {
        self.write_waiting(session)?;
        let commit = || match self.committer.commit_writer(&mut self.writer, &self.plan.commit) {
            Ok(report) => Ok(warnings::of_commit(&report)),
            Err(error) => Err(Failure::from(error)
                .advise_on_missing_columns("in DuckDB, give MISSING_COLUMNS 'null' or MODE 'merge'")
                .advise(ErrorKind::AlreadyExists, "another writer made it meanwhile, so run the statement again")
                .advise(ErrorKind::UnknownOutcome, "only a COPY with COMMIT_USER and COMMIT_ID is safe to repeat")),
        };
        session.warn_afterwards(&self.execution.run(session, commit)?);
        Ok(())
    }

    fn write_waiting(&mut self, session: &dyn Session) -> Result<()> {
        let batches = mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        let Some(first) = batches.first() else { return Ok(()) };
        self.execution.run(session, || Ok(self.writer.write(&concat_batches(first.schema_ref(), &batches)?)?))
    }
}

/// An extension cannot see DuckDB's own OVERWRITE option, so a COPY into a table with rows must name its mode.
fn check_mode(plan: &Plan, description: Option<&Description>) -> lakelet_plugin::Result<()> {
    let snapshot = description.and_then(|description| description.snapshot.as_ref());
    if plan.names_mode || snapshot.is_none_or(|snapshot| snapshot.total_rows == Some(0)) {
        return Ok(());
    }
    Err(Failure::invalid(
        "the table has rows, so give MODE 'append' to add to them or MODE 'overwrite' to replace them; \
         DuckDB does not pass on its own OVERWRITE and APPEND",
    ))
}

fn open_or_create(
    plan: &Plan,
    execution: &Execution,
    query_columns: impl FnOnce() -> lakelet_plugin::Result<Columns>,
) -> lakelet_plugin::Result<Table> {
    let Some(definition) = &plan.definition else {
        let advice = "add the option CREATE to make it from the query";
        return execution.open().map_err(|error| error.advise(ErrorKind::NotFound, advice));
    };
    let columns = definition.columns().map_or_else(query_columns, Ok)?;
    // Stored only with its commit, so a failed query leaves no table.
    definition.open_or_create(&plan.location.resolved, columns, true, &execution.options)
}

fn stored_columns(query: &Schema, shows_types: bool, plan: &Plan) -> lakelet_plugin::Result<Columns> {
    if !shows_types {
        return Err(Failure::invalid("the query cannot define columns while arrow_lossless_conversion is set"));
    }
    let mut fields = query.fields().to_vec();
    let names = query.fields().iter().map(|field| field.name().as_str());
    if let Some(place) = plan.writer.get("row-kind-column").and_then(|name| lakelet::contract::find_name(name, names)) {
        fields.remove(place);
    }
    Ok(Columns::Arrow(Schema::new(fields).into()))
}
