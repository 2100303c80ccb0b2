//! `if-not-exists` for a table with a name.
//!
//! At a path, the component opens or creates the table. Here only the catalog knows whether it has the name, and where
//! a new table's files will lie. The component still judges whether a table that exists agrees with the definition.

use crate::contract::{CheckDefinitionSettings, CreateSettings};
use crate::{Columns, ErrorKind, Options, Result, Settings, Table};

pub(crate) fn find_or_register(
    name: &str,
    columns: Columns,
    settings: CreateSettings,
    options: &Options,
) -> Result<Table> {
    let table = match Table::open(name, options) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            let new = Settings::from(CreateSettings { if_not_exists: false, ..settings.clone() });
            match Table::create(name, columns.clone(), &new, options) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Table::open(name, options)?,
                made => return made,
            }
        }
        opened => opened?,
    };
    let expected = CheckDefinitionSettings {
        definition: settings.definition,
        write_compute: Vec::new(),
        match_columns: settings.match_columns,
    };
    table.check_definition(Some(columns), &expected.into()).map(|()| table)
}
