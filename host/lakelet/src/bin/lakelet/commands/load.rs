//! What the commands that load files have in common.

use lakelet::contract::AlterReport;
use lakelet::{Load, LoadEvent};
use serde_json::json;

use super::{Outcome, alter, create, show};
use crate::args::{InputFlags, Rows};
use crate::context::Context;
use crate::failure::Failure;
use crate::interrupt;

pub fn of_files(files: &[String], input: &InputFlags, location: &str, context: &Context) -> Load {
    told(files, location, context).input(input.options())
}

/// A load into the table at `location` that shows its steps on the terminal.
pub fn told(files: &[String], location: &str, context: &Context) -> Load {
    let (progress, misplaced) = (context.progress.clone(), create::warning_about_place(location, context));
    progress.activity("opening the table");
    Load::new(files).on_event(move |event| match event {
        LoadEvent::Warning(text) => progress.warn(text),
        LoadEvent::Opened(table) => table.warnings.iter().for_each(|text| progress.warn(text)),
        LoadEvent::Creating(table) => {
            table.warnings.iter().chain(&misplaced).for_each(|text| progress.warn(text));
            progress.note(&format!("New table:\n{}", show::definition(table)));
        }
        LoadEvent::Inferring => progress.activity("inferring the columns"),
        LoadEvent::Writing => interrupt::defer(),
        LoadEvent::Read { bytes, total } => progress.reading(bytes, total),
        LoadEvent::Finishing => progress.activity("writing files"),
        LoadEvent::Restarting(cause) => progress.note(cause),
        _ => {}
    })
}

pub fn of_rows(rows: &Rows, location: &str, context: &Context) -> Load {
    of_files(&rows.files, &rows.input, location, context)
        .writer_settings(rows.settings())
        .merge_schema(rows.merge_schema)
        .blob_paths(&rows.blob_paths)
}

pub fn lacks_table(error: &lakelet::Error) -> bool {
    error.setting() == Some("create")
}

/// For a command that cannot make the table.
pub fn explain(error: lakelet::Error, location: &str, context: &Context) -> Failure {
    if lacks_table(&error) { context.no_table(location) } else { error.into() }
}

/// Adds what `--merge-schema` changed.
pub fn with_schema_changes(mut outcome: Outcome, schema: Option<&AlterReport>) -> Outcome {
    if let Some(schema) = schema {
        outcome.text = alter::summary(schema).into_iter().chain([outcome.text]).collect::<Vec<_>>().join("\n");
        outcome.report["schema_changes"] = json!(schema.changes);
    }
    outcome
}
