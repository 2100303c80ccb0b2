//! A COPY's options.

use lakelet::contract::{Description, PublishSettings, WriterSettings, find_name};
use lakelet::{ErrorKind, Settings};
use lakelet_plugin::{Arguments, Definition, Failure};

use crate::error::Result;
use crate::location::Location;
use crate::session::Session;
use crate::statement::Execution;

/// The writer's settings that MODE and MERGE_ON stand for, and those for commits in two phases.
const NOT_FOR_COPY: &[&str] =
    &["row-kind", "on", "merge", "ttl", "prepared-ttl", "worker", "retract", "previous-prefix"];

pub struct Plan {
    pub location: Location,
    /// Present if a missing table is to be made.
    pub definition: Option<Definition>,
    pub merges_schema: bool,
    pub names_mode: bool,
    merges_rows: bool,
    pub opening: Arguments,
    pub writer: Arguments,
    pub committer: Settings,
    pub commit: Settings,
}

impl Plan {
    /// `columns` are the names of the query's columns.
    pub fn bind(session: &dyn Session, location: &str, columns: &[String], arguments: Arguments) -> Result<Self> {
        let plan = Self::new(Location::resolve(session, location)?, arguments)?;
        if !plan.merges_rows && plan.writer.get("compute").is_none() {
            plan.check_partition_columns(session, columns)?;
        }
        Ok(plan)
    }

    fn new(location: Location, mut arguments: Arguments) -> lakelet_plugin::Result<Self> {
        // DuckDB keeps PARTITION_BY, PARTITIONED_BY and OVERWRITE to itself.
        arguments.rename("partition-keys", "partition-by");
        arguments.rename("options.", "option.");
        arguments.rename("commit-user", "user");
        arguments.rename("commit-id", "identifier");

        let creates = arguments.take_parsed("create", "true or false")?.unwrap_or(false);
        let merges_schema = arguments.take_parsed("merge-schema", "true or false")?.unwrap_or(false);
        let definition = Definition::take(&mut arguments);
        if !creates && !definition.is_empty() {
            return Err(Failure::invalid("SCHEMA, PRIMARY_KEY, PARTITION_KEYS, OPTIONS and COMMENT need CREATE"));
        }
        let mut writer = arguments.take_declared::<WriterSettings>(NOT_FOR_COPY);
        let mut commit = arguments.take_all(&["partition."]);
        let (mode, on) = (arguments.take("mode").map(|mode| mode.to_ascii_lowercase()), arguments.take("merge-on"));
        let (names_mode, merges_rows) = (mode.is_some(), mode.as_deref() == Some("merge"));
        if on.is_some() && !merges_rows {
            return Err(Failure::invalid("MERGE_ON needs MODE 'merge'"));
        }
        if writer.get("where").is_some() && !merges_rows && (mode.as_deref() != Some("overwrite") || !commit.is_empty())
        {
            return Err(Failure::invalid("WHERE needs MODE 'merge', or MODE 'overwrite' without PARTITION"));
        }
        match (mode.as_deref().unwrap_or("append"), commit.is_empty()) {
            ("append", true) => {}
            ("merge", true) => match on {
                Some(columns) => writer.add("on", columns),
                None => writer.add("merge", "true"),
            },
            ("delete", true) if creates => return Err(Failure::invalid("MODE 'delete' cannot CREATE a table")),
            ("delete", true) => writer.add("row-kind", "delete"),
            ("overwrite", true) => commit.add("overwrite", "table"),
            ("overwrite", false) => commit.add("overwrite", "true"),
            ("overwrite_partitions", true) => commit.add("overwrite", "dynamic"),
            (_, false) => return Err(Failure::invalid("PARTITION needs MODE 'overwrite'")),
            (other, true) => {
                let modes = "'append', 'merge', 'delete', 'overwrite' or 'overwrite_partitions'";
                return Err(Failure::invalid(format!("MODE must be {modes}, not '{other}'")));
            }
        }
        if let Some(identifier) = arguments.take("identifier") {
            commit.add("identifier", identifier);
        }
        let (opening, committer) = (arguments.take_all(&Arguments::OPENING), arguments.take_committer());
        arguments.finish(&known_options())?;
        let definition = creates.then(|| definition.for_writer(&writer));
        let commit = commit.settings();
        Ok(Self { location, definition, merges_schema, names_mode, merges_rows, opening, writer, committer, commit })
    }

    /// DuckDB's own PARTITION_BY takes these columns away, and would then fail with words that name no cause.
    fn check_partition_columns(&self, session: &dyn Session, given: &[String]) -> Result<()> {
        let execution = Execution::start(session, &self.location, &mut self.opening.clone())?;
        let partition_columns = execution.run(session, || match execution.open() {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(Vec::new()),
            table => {
                let Description { mut partition_by, row_rules, .. } = table?.describe()?.into_inner();
                let computed = row_rules.unwrap_or_default().computed_columns;
                partition_by.retain(|column| computed.iter().all(|it| it.name != *column));
                Ok(partition_by)
            }
        })?;
        let is_given = |column: &String| find_name(column, given.iter().map(String::as_str)).is_some();
        let Some(missing) = partition_columns.iter().find(|column| !is_given(column)) else { return Ok(()) };
        let advice = "the query must give this partition column; leave out PARTITION_BY, which the table does not need";
        Err(Failure::invalid(advice).in_column(missing).into())
    }
}

fn known_options() -> String {
    format!(
        "COPY takes MODE, PARTITION, CREATE, SCHEMA, PRIMARY_KEY, PARTITION_KEYS, OPTIONS, COMMENT, MERGE_ON, \
         MERGE_SCHEMA, {}, BRANCH, COMMIT_USER, COMMIT_ID, {}, MEMORY_LIMIT and THREADS",
        Arguments::list_declared::<WriterSettings>(NOT_FOR_COPY).to_uppercase(),
        Arguments::list_declared::<PublishSettings>(&[]).to_uppercase(),
    )
}
