//! `create`.

use std::path::Path;

use lakelet::contract::CreateSettings;
use lakelet::{Columns, ErrorKind, Table};

use super::{Outcome, load, show};
use crate::args::Create;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::text::printable;

pub fn run(args: &Create, context: &Context) -> Result<Outcome> {
    let location = &args.target.table;
    let columns = match (&args.definition.like, &args.definition.schema) {
        (Some(file), _) => {
            let like = load::of_files(std::slice::from_ref(file), &args.input, location, context);
            Columns::Arrow(like.infer_schema(&args.definition.settings(), &context.options)?)
        }
        (None, Some(schema)) => Columns::Sql(schema.clone()),
        (None, None) => return Err(Failure::usage("give --schema or --like")),
    };
    context.progress.activity("creating the table");
    interrupt::defer();
    let (definition, compute) = (args.definition.settings(), args.compute.clone());
    let settings = CreateSettings { definition, compute, ..Default::default() }.into();
    let table = Table::create(location, columns, &settings, &context.options).map_err(|error| match error.kind() {
        ErrorKind::AlreadyExists => Failure::new(error.kind(), format!("there is already a table at {location}")),
        _ => error.into(),
    })?;
    let description = show::describe(&table, context)?;
    warning_about_place(location, context).iter().for_each(|warning| context.progress.warn(warning));
    Ok(Outcome::new(&description, |description| {
        format!("Created {}\n{}", printable(location), show::definition(description))
    }))
}

pub fn warning_about_place(location: &str, context: &Context) -> Option<String> {
    if context.catalog.is_some() {
        return None;
    }
    let path = match url::Url::parse(location) {
        Ok(url) if location.contains("://") => Ok(url.path().into()),
        _ => std::path::absolute(location),
    };
    let database = path.as_deref().ok().and_then(Path::parent).and_then(Path::extension);
    database.is_none_or(|extension| extension != "db").then(|| {
        format!(
            "{location} is not <warehouse>/<database>.db/<table>, so the catalogs of Flink, Spark and Doris will not find it"
        )
    })
}
