//! `write`: files in, one commit out.

use lakelet::contract::WriterSettings;
use lakelet::{Columns, ErrorKind, NewColumns};

use super::{Outcome, commit, load};
use crate::args::Write;
use crate::context::Context;
use crate::failure::{Failure, Result};

pub fn run(args: &Write, context: &Context) -> Result<Outcome> {
    let location = &args.target.table;
    let mut load = load::of_rows(&args.rows, location, context)
        .writer_settings(WriterSettings { filter: args.filter.settings(), ..args.rows.settings() })
        .committer_settings(args.committing.settings(args.compacting.settings()))
        .commit_settings(args.overwrite.settings(&args.committing));
    if args.create {
        load = load.create(columns(args)?, args.definition.settings());
    }
    let loaded = load.commit(location, &context.options).map_err(|error| explain(error, args))?;
    let outcome = commit::outcome(&loaded, if args.rows.delete { "Wrote deletes for" } else { "Wrote" }, context);
    Ok(load::with_schema_changes(outcome, loaded.schema.as_ref()))
}

fn columns(args: &Write) -> Result<NewColumns> {
    let files = &args.rows.files;
    Ok(match (&args.definition.like, &args.definition.schema) {
        (Some(like), _) if like == "-" && files.len() > 1 && files.contains(like) => {
            return Err(Failure::usage("standard input cannot be both --like and one of several files"));
        }
        (Some(like), _) => NewColumns::Like(like.clone()),
        (None, Some(schema)) => NewColumns::Stated(Columns::Sql(schema.clone())),
        (None, None) => NewColumns::Inferred,
    })
}

fn explain(error: lakelet::Error, args: &Write) -> Failure {
    if load::lacks_table(&error) && !args.create {
        return Failure::from(error).hint("add --create to make it from the input");
    }
    // A lost race to make the table has a hint of its own.
    if error.kind() != ErrorKind::AlreadyExists || error.hint().is_some() {
        return commit::advise(error.into(), &args.committing);
    }
    let flag = match (error.setting(), error.option()) {
        (Some(setting), _) => format!("--{setting}"),
        (None, Some(option)) => format!("-o {option}"),
        (None, None) => if args.definition.like.is_some() { "--like" } else { "--schema" }.to_owned(),
    };
    Failure::from(error)
        .about(&flag)
        .hint("leave the flag out to write to the table as it is; `lakelet show` describes it")
}
