//! `convert`.

use lakelet::contract::{CommitterSettings, DefinitionSettings, PublishSettings, RowSettings, WriterSettings};
use serde_json::json;

use super::{Outcome, commit, load};
use crate::args::Convert;
use crate::context::Context;
use crate::failure::Result;
use crate::terminal::text::{count, printable};

pub fn run(args: &Convert, context: &Context) -> Result<Outcome> {
    let (location, options, comment) = (&args.target.table, args.option.clone(), args.comment.clone());
    let partition_by = Some(args.partition_by.clone()).filter(|names| !names.is_empty());
    let rows = RowSettings { memory: args.resources.memory, ..Default::default() };
    let publish = PublishSettings { compact: Some(false), ..Default::default() };
    let converted = load::told(std::slice::from_ref(&args.folder), location, context)
        .writer_settings(WriterSettings { rows, adopt_as_is: args.as_is, ..Default::default() })
        .committer_settings(CommitterSettings { publish, ..Default::default() })
        .convert(
            DefinitionSettings { partition_by, options, comment, primary_key: None },
            location,
            &context.options,
        )?;
    let mut text = commit::tell(&converted.commit, "Converted", context);
    let files = |files: usize| (files > 0).then(|| count(files as u64, "file"));
    text.extend(files(converted.copied).map(|files| format!("\nCopied {files} unchanged.")));
    text.extend(files(converted.extended).map(|files| format!("\nAdded the partition columns to {files}.")));
    if let Some((files, first)) = files(converted.rewritten.len()).zip(converted.rewritten.first()) {
        text += &format!("\nRewrote {files} that the table could not hold unchanged, such as {}.", printable(first));
    }
    let mut report = json!(converted.commit);
    (report["copied"], report["rewritten"]) = (json!(converted.copied), json!(converted.rewritten));
    report["extended"] = json!(converted.extended);
    Ok(Outcome::of_json(report, text))
}
