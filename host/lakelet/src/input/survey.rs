//! Reads the files once beforehand, for the columns of a new table or of one that may grow.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_schema::{Field, Fields, Schema, SchemaRef};

use super::detect::{self, Content};
use super::error::{InputError, Result};
use super::infer::{self, Columns, Growth, Measured, Nodes, Profiles};
use super::spelling::Mark;
use super::{File, InputOptions, Inputs, Rows, columnar, csv, json, loose_name, workbook};
use crate::{Error, ErrorKind};

/// What reading the files has shown.
struct Survey<'a> {
    flags: &'a InputOptions,
    keys: &'a [String],
    /// A new table has no columns.
    table: &'a Schema,
    columns: Columns,
    growth: Growth,
    /// The distinct schemas of Parquet and Arrow files, in their order.
    declared: Vec<Schema>,
    seen: HashSet<Fields>,
}

impl Inputs {
    /// Columns that hold every value of every file, and then those of its `key=value` folders. All are nullable, and
    /// one that has no value is of the null type. A pipe is copied to the scratch folder, to be read again.
    ///
    /// `keys` names the primary-key and partition columns, in which distinct spellings stay distinct values.
    pub fn infer_schema(&mut self, keys: &[String]) -> Result<SchemaRef> {
        let (mut columns, ..) = self.survey(keys, &Schema::empty())?;
        columns.keep_keys_distinct(keys);
        let fields = columns.into_fields();
        if let Some(first) = self.files.first().filter(|_| fields.is_empty()) {
            return Err(InputError::about(first.source.name(), "has no columns to make a table from"));
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    /// What to merge into a table, in turn, so that it holds every file. A pipe is copied as for `infer_schema`.
    ///
    /// Text asks of a column only what its values need. What `table` has as the null type is inferred as if it were
    /// new. The column named `unstored` is not added.
    pub fn columns_to_merge(&mut self, table: &Schema, unstored: Option<&str>) -> Result<Vec<crate::Columns>> {
        let (columns, growth, declared) = self.survey(&[], table)?;
        let is_new = |name: &str| !growth.knows(name) && unstored.is_none_or(|it| loose_name(it) != loose_name(name));
        let added = columns.into_fields().into_iter().filter(|field| is_new(field.name())).collect();
        let known = declared.iter().map(|schema| {
            schema.fields().iter().filter(|field| growth.follows(field)).map(|field| infer::loosened(field)).collect()
        });
        let (known, needed): (Vec<Vec<Field>>, _) = (known.collect(), growth.needed());
        let typed = [growth.into_found()].into_iter().chain(known).chain([added]).filter(|fields| !fields.is_empty());
        let typed = typed.map(|fields| crate::Columns::Arrow(Schema::new(fields).into()));
        Ok(needed.map(crate::Columns::Sql).into_iter().chain(typed).collect())
    }

    fn survey(&mut self, keys: &[String], table: &Schema) -> Result<(Columns, Growth, Vec<Schema>)> {
        for file in &mut self.files {
            file.source.make_repeatable()?;
        }
        let total = self.total_bytes().unwrap_or_default();
        let typed = table.fields().iter().filter(|field| !field.data_type().is_null()).cloned().collect();
        let (columns, declared, seen) = Default::default();
        let mut survey =
            Survey { flags: &self.flags, keys, table, columns, growth: Growth::of(&typed), declared, seen };
        let (mut of_folders, mut done) = (Columns::default(), 0);
        for file in &mut self.files {
            let source = file.source.clone();
            let checkpoint = || {
                self.options.report_progress("infer", done + source.bytes_read(), total);
                match self.options.cancel.is_cancelled() {
                    true => Err(Error::new(ErrorKind::Cancelled, "cancelled").into()),
                    false => Ok(()),
                }
            };
            let own = source.unless_changed(survey.read(file, checkpoint))?;
            of_folders.add(infer::of_folders(source.name(), &own));
            survey.columns.add(own);
            done += source.bytes_read();
        }
        if !survey.columns.is_empty() {
            survey.columns.add(of_folders);
        }
        Ok((survey.columns, survey.growth, survey.declared))
    }
}

impl Survey<'_> {
    /// Gives the file's columns.
    fn read(&mut self, file: &mut File, checkpoint: impl Fn() -> Result<()>) -> Result<Columns> {
        let File { source, conventions, notes } = file;
        let growth = &mut self.growth;
        let table = Some(self.table).filter(|table| !table.fields().is_empty());
        match detect::open(source, self.flags)? {
            Content::Events(_) => {
                Err(InputError::about(source.name(), "holds change events; make their table with `write --create`"))
            }
            Content::Delimited(text, format) => {
                let mut reader = csv::Reader::open(text, format, self.flags, table)?;
                notes.tell_of_titles(reader.title_note.as_deref());
                let delimiter = reader.delimiter();
                let profiles = match table {
                    None => Profiles::of_file(&mut reader, checkpoint),
                    Some(_) => {
                        let rows = &mut Measured { rows: &mut reader, growth, is_json: false };
                        Profiles::of_rows(rows, delimiter, checkpoint)
                    }
                };
                let columns = profiles?.into_columns(delimiter, self.keys, conventions)?;
                growth.settle(conventions.mark, Mark::usual_with(delimiter));
                Ok(columns)
            }
            Content::Json(text) => {
                let rows = &mut json::Reader::new(text, self.flags, None);
                let nodes = match table {
                    None => Nodes::of_file(rows, checkpoint),
                    Some(_) => Nodes::of_rows(&mut Measured { rows, growth, is_json: true }, checkpoint),
                };
                nodes?.into_columns(self.keys, conventions)
            }
            Content::Workbook(workbook) => {
                let rows = &mut workbook::Reader::open(workbook, self.flags, table)?;
                notes.tell_of_titles(rows.title_note.as_deref());
                let nodes = Nodes::of_rows(&mut Measured { rows, growth, is_json: true }, checkpoint);
                nodes?.into_columns(self.keys, conventions)
            }
            Content::Columnar(data) => {
                let mut reader = columnar::Reader::open(source, data)?;
                let schema = reader.schema();
                let next = || checkpoint().and_then(|()| Ok(reader.next_rows()?.map(|(batch, _)| batch)));
                let schema = infer::as_integers(&schema, |field| growth.has_integer_for(field), next)?;
                let columns = infer::typed(&schema);
                self.declared.extend(self.seen.insert(schema.fields().clone()).then_some(schema));
                Ok(columns)
            }
        }
    }
}
