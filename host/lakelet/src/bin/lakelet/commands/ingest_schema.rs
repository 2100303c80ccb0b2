//! `ingest --create` and `--merge-schema`.

use lakelet::contract::{CreateSettings, RowSettings, WriterSettings};
use lakelet::{Columns, ErrorKind, Ingester, Load, NewColumns, Stage, Table};

use super::load;
use crate::args::Ingest;
use crate::context::Context;
use crate::failure::Result;
use crate::terminal::text::printable;

fn url(folder: &str, name: &str) -> String {
    format!("{}/{name}", folder.trim_end_matches('/'))
}

/// Gives nothing if the table is missing and no file is marked, unless it is to watch for one.
pub fn create(args: &Ingest, rows: &RowSettings, context: &Context) -> Result<Option<Table>> {
    let (location, options, definition) = (&args.target.table, &context.options, args.definition.settings());
    let load = |files: &[String]| {
        let writer = WriterSettings { rows: rows.clone(), ..Default::default() };
        load::of_files(files, &args.input, location, context).writer_settings(writer)
    };
    let stated = match (&args.definition.schema, &args.definition.like) {
        (Some(sql), _) => Some(Columns::Sql(sql.clone())),
        (_, Some(like)) => Some(Columns::Arrow(load(std::slice::from_ref(like)).infer_schema(&definition, options)?)),
        _ => None,
    };
    let (mut failure, mut tried) = (None, Vec::new());
    loop {
        // A rival may make the table and bind the folder to it at any time, so this look comes first.
        let stage = Stage::open(&args.folder, options)?;
        let is_free = stage.check_free_for(location, options);
        match (Table::open(location, options), &stated) {
            (Ok(table), _) => {
                let write_compute = args.compute.clone();
                let expected =
                    lakelet::contract::CheckDefinitionSettings { definition, write_compute, match_columns: None };
                let columns = stated.filter(|_| args.definition.schema.is_some() && !args.merge_schema);
                return Ok(table.check_definition(columns, &expected.into()).map(|()| Some(table))?);
            }
            (Err(error), _) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
            (_, Some(columns)) => {
                is_free?;
                let (definition, write_compute) = (definition.clone(), args.compute.clone());
                let settings = CreateSettings { definition, write_compute, if_not_exists: true, ..Default::default() };
                return Ok(Some(Table::create(location, columns.clone(), &settings.into(), options)?));
            }
            (_, None) => is_free?,
        }
        let marked = Vec::from_iter(stage.marked()?.iter().map(|it| url(&args.folder, it)));
        if marked != tried {
            // One bad file must not keep the table from the others.
            let mut choices = [&marked[..]].into_iter().chain(marked.chunks(1).filter(|_| marked.len() > 1));
            let make =
                |files| load(files).create(NewColumns::Inferred, definition.clone()).fit_table(location, options);
            let is_made = choices.any(|files| make(files).map_err(|error| _ = failure.get_or_insert(error)).is_ok());
            tried.clone_from(&marked);
            if is_made {
                failure = None;
                continue;
            }
        }
        match failure.take() {
            Some(error) if !args.watch => return Err(error.into()),
            Some(error) => context.progress.warn(&format!("the marked files make no table yet: {error}")),
            None if !args.watch || context.cancel.is_cancelled() => return Ok(None),
            None => std::thread::sleep(args.interval.min(std::time::Duration::from_secs(1))),
        }
    }
}

pub fn merge_schema(ingester: &mut Ingester, args: &Ingest, rows: RowSettings, context: &Context) {
    let (folder, location, input) = (args.folder.clone(), args.target.table.clone(), args.input.options());
    let (options, progress) = (context.options.clone(), context.progress.clone());
    ingester.fit_table_with(move |name, earlier| {
        let load = |files: &[String]| {
            let writer = WriterSettings { rows: rows.clone(), ..Default::default() };
            Load::new(files).input(input.clone()).writer_settings(writer).merge_schema(true)
        };
        let own = url(&folder, name);
        if load(std::slice::from_ref(&own)).fits_table(&location, &options)? {
            return Ok(());
        }
        // The new types must hold the earlier files' values too, which are not in the table yet.
        let mut files = Vec::from_iter(earlier.iter().map(|name| url(&folder, name)).chain([own.clone()]));
        while let Err(error) = load(&files).fit_table(&location, &options) {
            let bad = files.iter().position(|file| *file != own && Some(file.as_str()) == error.input_file());
            files.remove(bad.ok_or(error)?);
        }
        progress.note(&format!("Changed the table's columns to hold {}.", printable(name)));
        Ok(())
    });
}
