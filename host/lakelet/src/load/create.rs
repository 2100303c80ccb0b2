//! A load that makes its table, and the columns of that table.

use std::path::Path;
use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::{Load, LoadEvent, Loaded, Run, Write};
use crate::contract::{CheckDefinitionSettings, CreateSettings, DefinitionSettings, MatchColumns, find_name};
use crate::input::{InputOptions, Inputs, check_types};
use crate::{Columns, Error, ErrorKind, Options, Result, Table};

/// Where the columns of a table that a [`Load`] makes come from.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum NewColumns {
    /// They are inferred from all rows of the files.
    Inferred,
    /// They are inferred from this file, folder or glob.
    Like(String),
    /// They are these.
    Stated(Columns),
}

impl Load {
    /// The columns that hold every value of the files. It writes nothing.
    ///
    /// In the key and partition columns of `definition`, distinct spellings stay distinct values.
    pub fn infer_schema(&self, definition: &DefinitionSettings, options: &Options) -> Result<SchemaRef> {
        if self.files.is_empty() {
            return Err(Error::invalid("there is no file to infer columns from"));
        }
        self.infer(&mut self.open(&self.files, &self.input, options)?, definition)
    }

    fn infer(&self, inputs: &mut Inputs, definition: &DefinitionSettings) -> Result<SchemaRef> {
        self.tell(LoadEvent::Inferring);
        let mut schema = inputs.infer_schema(&key_columns(definition))?;
        let names = schema.fields().iter().map(|field| field.name().as_str());
        if let Some(unstored) = self.writer.rows.row_kind_column.as_ref().and_then(|name| find_name(name, names)) {
            let kept: Vec<_> = (0..schema.fields().len()).filter(|place| *place != unstored).collect();
            schema = Arc::new(schema.project(&kept).map_err(|cause| Error::invalid(cause.to_string()))?);
        }
        Ok(schema)
    }

    /// Also takes the key from the events, unless one is given.
    fn infer_from_events(&self, inputs: &mut Inputs, definition: &mut DefinitionSettings) -> Result<Columns> {
        self.tell(LoadEvent::Inferring);
        let table = inputs.survey_events(None)?;
        let table = table.ok_or_else(|| Error::invalid("there is no event with a row to make the table from"))?;
        check_types(&table, 0, self.input.events().format, &self.input)?;
        definition.options.extend(crate::backfill::options(&table));
        let has_key = definition.primary_key.is_some() || definition.options.iter().any(|it| it.0 == "primary-key");
        if !has_key && !table.primary_key.is_empty() {
            definition.primary_key = Some(table.primary_key);
        }
        Ok(Columns::Sql(table.sql))
    }
}

impl Run<'_> {
    pub(super) fn create_and_write<T>(
        &self,
        (columns, definition): (&NewColumns, &DefinitionSettings),
        mut inputs: Inputs,
        write: &Write<'_, T>,
    ) -> Result<Loaded<T>> {
        let found = self.find()?;
        let stated = match columns {
            NewColumns::Inferred => None,
            NewColumns::Like(like) => Some(Columns::Arrow(self.infer_like(like, &mut inputs, definition)?)),
            NewColumns::Stated(columns) => Some(columns.clone()),
        };
        let table = match found {
            Some(table) => table,
            None => match self.write_to_new(stated.clone(), definition, &mut inputs, write)? {
                Some(loaded) => return Ok(loaded),
                None => self.open()?,
            },
        };
        let table = self.announced(table)?;
        // Columns that are inferred from a file say nothing of NOT NULL or defaults.
        let match_columns = matches!(columns, NewColumns::Like(_)).then_some(MatchColumns::Types);
        let write_compute = self.load.writer.rows.compute.clone();
        let expected = CheckDefinitionSettings { definition: definition.clone(), write_compute, match_columns }.into();
        // Columns may have been merged in since this definition made the table.
        table.check_definition(stated.filter(|_| !self.load.merge_schema), &expected)?;
        self.write_to(&table, inputs, write)
    }

    /// Gives nothing if another process made the table first.
    pub(super) fn write_to_new<T>(
        &self,
        stated: Option<Columns>,
        definition: &DefinitionSettings,
        inputs: &mut Inputs,
        write: &Write<'_, T>,
    ) -> Result<Option<Loaded<T>>> {
        let load = self.load;
        let mut definition = definition.clone();
        let columns = match stated {
            Some(columns) => columns,
            None if load.deletes() => {
                return Err(self
                    .no_table()
                    .with_detail("hint", "--delete cannot make a table from the keys to delete"));
            }
            None if inputs.are_events() => load.infer_from_events(inputs, &mut definition)?,
            None => Columns::Arrow(load.infer(inputs, &definition)?),
        };
        let write_compute = load.writer.rows.compute.clone();
        let settings = CreateSettings { definition, write_compute, deferred: true, ..Default::default() }.into();
        let table = match Table::create(self.location, columns, &settings, self.options) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(None),
            made => made?,
        };
        load.tell(LoadEvent::Creating(&*table.describe()?));
        match self.write_to(&table, inputs.clone(), write) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                if inputs.total_bytes().is_none() {
                    let hint = "another process made the table first, and a pipe cannot be read twice; run this again";
                    return Err(error.with_detail("hint", hint));
                }
                load.tell(LoadEvent::Restarting("Another process made the table first; writing to that one."));
                Ok(None)
            }
            written => written.map(Some),
        }
    }

    fn infer_like(&self, like: &str, inputs: &mut Inputs, definition: &DefinitionSettings) -> Result<SchemaRef> {
        let load = self.load;
        if load.files == [like] {
            return load.infer(inputs, definition);
        }
        if like == "-" && load.files.iter().any(|file| file == like) {
            return Err(Error::invalid("standard input cannot both give the columns and be one of several files"));
        }
        // The options describe the rows. A file of another kind speaks for itself.
        let is_alike = |file: &String| Path::new(file).extension() == Path::new(like).extension();
        let input = match like == "-" || load.files.iter().chain(&inputs.names()).any(is_alike) {
            true => load.input.clone(),
            false => InputOptions::default(),
        };
        load.infer(&mut load.open(&[like.to_owned()], &input, self.options)?, definition)
    }
}

/// The primary-key and partition columns, which Paimon also takes as options.
fn key_columns(definition: &DefinitionSettings) -> Vec<String> {
    let options = definition.options.iter().filter(|(name, _)| matches!(name.trim(), "primary-key" | "partition"));
    let listed = options.flat_map(|(_, names)| names.split(',').map(str::to_owned));
    definition.primary_key.iter().chain(&definition.partition_by).flatten().cloned().chain(listed).collect()
}
