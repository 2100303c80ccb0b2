//! `merge`: changes the rows that match, in one commit.

use super::{Outcome, commit, load};
use crate::args::Merge;
use crate::context::Context;
use crate::failure::Result;

pub fn run(args: &Merge, context: &Context) -> Result<Outcome> {
    let location = &args.target.table;
    let loaded = load::of_files(&args.files, &args.input, location, context)
        .writer_settings(args.settings())
        .committer_settings(args.committer_settings())
        .merge_schema(args.merge_schema)
        .commit(location, &context.options)
        .map_err(|error| load::explain(error, location, context))?;
    Ok(load::with_schema_changes(commit::outcome(&loaded, "Merged", context), loaded.schema.as_ref()))
}
