use lakelet::contract::{DefinitionSettings, MatchColumns};
use lakelet::{Columns, ErrorKind, Options, Table};

use crate::{Arguments, Failure, Result};

/// What a statement says of a table that it makes if need be.
#[derive(Clone)]
pub struct Definition {
    schema: Option<String>,
    settings: Arguments,
}

impl Definition {
    pub fn take(arguments: &mut Arguments) -> Self {
        let settings = arguments.take_declared::<DefinitionSettings>(&[]);
        Self { schema: arguments.take("schema"), settings }
    }

    /// The columns that this writer computes count as given.
    pub fn for_writer(mut self, writer: &Arguments) -> Self {
        writer.iter().filter(|(name, _)| *name == "compute").for_each(|(_, it)| self.settings.add("write-compute", it));
        self
    }

    pub fn is_empty(&self) -> bool {
        self.schema.is_none() && self.settings.is_empty()
    }

    pub fn columns(&self) -> Option<Columns> {
        self.schema.clone().map(Columns::Sql)
    }

    /// Makes the table, or else opens it if it is what the statement says.
    pub fn open_or_create(&self, location: &str, columns: Columns, deferred: bool, options: &Options) -> Result<Table> {
        // Columns that come from the rows, and not from `schema`, only need to fit a table that exists.
        let match_columns = if self.schema.is_some() { MatchColumns::Exact } else { MatchColumns::Any };
        let settings = self.settings.settings().with("if-not-exists", true).with("match-columns", match_columns);
        Ok(Table::create(location, columns, &settings.with("deferred", deferred), options)?)
    }

    pub fn check(&self, table: &Table) -> Result<()> {
        Ok(table.check_definition(self.columns(), &self.settings.settings())?)
    }
}

/// Opens a table. A statement may name several, so the error says which is missing.
pub fn open(location: &str, options: &Options) -> Result<Table> {
    Table::open(location, options).map_err(|error| match error.kind() {
        // A location with a credential in it is refused before it is looked for.
        ErrorKind::NotFound => Failure::new(ErrorKind::NotFound, format!("{location}: {error}")),
        _ => error.into(),
    })
}
