//! `merge`, `update` and `delete`: each changes stored rows, in one commit.

use lakelet::contract::{CommitSettings, UpdateSettings};
use lakelet::{Report, Table};

use super::{Outcome, commit, load};
use crate::args::edit::{Edit, Merge, Update};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::interrupt;

pub fn merge(args: &Merge, context: &Context) -> Result<Outcome> {
    let location = &args.target.table;
    let loaded = load::of_files(&args.files, &args.input, location, context)
        .writer_settings(args.settings())
        .committer_settings(args.committing.settings(args.compacting.settings()))
        .commit_settings(CommitSettings { identity: args.committing.identity(), ..Default::default() })
        .merge_schema(args.merge_schema)
        .commit(location, &context.options)
        .map_err(|error| commit::advise(load::explain(error, location, context), &args.committing))?;
    Ok(load::with_schema_changes(commit::outcome(&loaded, "Merged", context), loaded.schema.as_ref()))
}

pub fn update(Update { set, edit }: &Update, context: &Context) -> Result<Outcome> {
    let settings = UpdateSettings { set: set.clone(), edit: edit.settings() };
    run(edit, "updating", context, |table| table.update(&settings.into()))
}

pub fn delete(args: &Edit, context: &Context) -> Result<Outcome> {
    if args.filter.condition.is_none() {
        return Err(Failure::usage("delete needs --where; to remove all rows, use `lakelet truncate`"));
    }
    run(args, "deleting", context, |table| table.delete_where(&args.settings().into()))
}

fn run(
    args: &Edit,
    activity: &'static str,
    context: &Context,
    statement: impl FnOnce(&Table) -> lakelet::Result<Report>,
) -> Result<Outcome> {
    let table = context.open(&args.target.table)?;
    context.progress.activity(activity);
    interrupt::defer();
    let report = statement(&table).map_err(|error| commit::advise(error.into(), &args.committing))?;
    Ok(commit::outcome(&report, "Changed", context))
}
