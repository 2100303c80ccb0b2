//! `database` and `table`.

use lakelet::contract::DropDatabaseSettings;
use lakelet::{Catalog, ErrorKind};
use serde_json::json;

use super::{Outcome, create};
use crate::args::catalog::{Database, Table};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::printable;

pub fn database(command: &Database, context: &Context) -> Result<Outcome> {
    let catalog = required(context)?;
    match command {
        Database::List => Ok(listing("databases", catalog.databases()?, "The catalog has no databases.")),
        Database::Create { name, if_not_exists } => {
            let tolerated = if_not_exists.then_some(ErrorKind::AlreadyExists);
            change("database", name, "Created", tolerated, || catalog.create_database(name, &lakelet::Settings::new()))
        }
        Database::Drop { name, cascade, if_exists } => {
            let tolerated = if_exists.then_some(ErrorKind::NotFound);
            let settings = DropDatabaseSettings { cascade: *cascade }.into();
            change("database", name, "Dropped", tolerated, || catalog.drop_database(name, &settings))
        }
    }
}

pub fn table(command: &Table, context: &Context) -> Result<Outcome> {
    match command {
        Table::Create(args) => create::run(args, context),
        Table::List { database } => {
            Ok(listing("tables", required(context)?.tables(database)?, "The database has no tables."))
        }
        Table::Rename { table, new_name } => {
            let catalog = required(context)?;
            let renamed = change("table", table, "Renamed", None, || catalog.rename_table(table, new_name))?;
            if let Err(error) = follow_with_iceberg(new_name, context) {
                context.progress.warn(&format!("Iceberg's readers may need a run of `lakelet maintain`: {error}"));
            }
            Ok(renamed)
        }
        Table::Drop { table, if_exists } => {
            let catalog = required(context)?;
            change("table", table, "Dropped", if_exists.then_some(ErrorKind::NotFound), || catalog.drop_table(table))
        }
    }
}

/// Its metadata has the old URLs until the table's next commit or upkeep.
fn follow_with_iceberg(name: &str, context: &Context) -> lakelet::Result<()> {
    let table = lakelet::Table::open(name, &context.options)?;
    if table.describe()?.options.contains_key("metadata.iceberg.storage") {
        let failure = table.maintain(&lakelet::Settings::new())?.errors().into_iter().next();
        failure.into_iter().for_each(|failure| context.progress.warn(&failure));
    }
    Ok(())
}

fn required(context: &Context) -> Result<&Catalog> {
    if context.on_branch {
        return Err(Failure::usage("this command is about whole tables; leave out --branch"));
    }
    context.progress.activity("asking the catalog");
    context.catalog.as_ref().ok_or_else(|| Failure::usage("this command needs --catalog"))
}

fn listing(what: &str, names: Vec<String>, if_none: &str) -> Outcome {
    let lines: Vec<_> = names.iter().map(|name| printable(name)).collect();
    let text = if names.is_empty() { if_none.to_owned() } else { lines.join("\n") };
    Outcome::of_json(json!({what: names}), text)
}

fn change(
    what: &str,
    name: &str,
    verb: &str,
    tolerated: Option<ErrorKind>,
    run: impl FnOnce() -> lakelet::Result<()>,
) -> Result<Outcome> {
    interrupt::defer();
    let (changed, text) = match run() {
        Ok(()) => (true, format!("{verb} the {what} `{name}`.")),
        Err(error) if Some(error.kind()) == tolerated => (false, format!("Nothing to do: {error}.")),
        Err(error) if error.kind() == ErrorKind::UnknownOutcome => {
            return Err(Failure::from(error).hint(format!("`lakelet {what} list` shows how things stand")));
        }
        Err(error) => return Err(error.into()),
    };
    Ok(Outcome::of_json(json!({what: name, "changed": changed}), printable(&text).into_owned()))
}
