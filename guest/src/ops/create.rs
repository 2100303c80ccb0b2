//! Makes a table, or opens the one that is there if it agrees with the definition.

use lakelet_contract::{CheckDefinitionSettings, CreateSettings, MatchColumns, OpenSettings, Settings};

use crate::base::env::Storage;
use crate::base::error::{Error, ErrorKind, Result};
use crate::model::types::Field;
use crate::table::definition::{check_same_columns, check_same_settings, with_computed};
use crate::table::{MAIN_BRANCH, Table};

/// A fault in `fields` counts only if they are needed: a table that exists may take input that could not define one.
pub fn create(storage: Storage, fields: Result<Vec<Field>>, settings: Settings) -> Result<Table> {
    let mut settings: CreateSettings = settings.parse()?;
    let CreateSettings { definition, compute, write_compute, .. } = &mut settings;
    let fields = fields.and_then(|mut it| with_computed(&mut it, definition, compute, write_compute).map(|()| it));
    let CreateSettings { definition, if_not_exists, match_columns, branch, location, locked, .. } = settings.clone();
    let make = |fields: Result<Vec<Field>>| match branch.as_deref() {
        None | Some(MAIN_BRANCH) => Table::create(storage.clone(), fields?, settings.into()),
        Some(_) => Err(Error::invalid("a new table has no branch but `main`").for_setting("branch")),
    };
    if !if_not_exists {
        return make(fields);
    }
    let opening = OpenSettings { branch: branch.clone(), location, locked, ..OpenSettings::default() };
    let open = || Table::open(storage.clone(), opening.clone().into());
    let table = match open() {
        Err(error) if error.kind == ErrorKind::NotFound => match make(fields.clone()) {
            Err(error) if error.kind == ErrorKind::AlreadyExists => open()?,
            made => return made,
        },
        opened => opened?,
    };
    let expected = CheckDefinitionSettings { definition, match_columns, ..Default::default() };
    check(&table, Some(fields), expected).map(|()| table)
}

pub fn check_definition(table: &Table, fields: Option<Result<Vec<Field>>>, settings: Settings) -> Result<()> {
    if fields.is_none() && settings.pairs.is_empty() {
        return Ok(());
    }
    let mut settings: CheckDefinitionSettings = settings.parse()?;
    let CheckDefinitionSettings { definition, write_compute, .. } = &mut settings;
    let completed = |mut fields| with_computed(&mut fields, definition, &[], write_compute).map(|()| fields);
    let fields = fields.map(|fields| fields.and_then(completed));
    // The newest schema is loaded with the head.
    table.head()?;
    check(table, fields, settings)
}

fn check(table: &Table, fields: Option<Result<Vec<Field>>>, settings: CheckDefinitionSettings) -> Result<()> {
    let schema = table.schema();
    check_same_settings(&schema, settings.definition)?;
    match (fields, settings.match_columns.unwrap_or_default()) {
        (None, _) | (_, MatchColumns::Any) => Ok(()),
        (Some(fields), how) => check_same_columns(&schema, fields?, how == MatchColumns::Exact),
    }
}
