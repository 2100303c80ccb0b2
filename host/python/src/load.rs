//! Files into a table, through the library's `Load`.

use std::sync::mpsc;

use lakelet::contract::{CommitSettings, DefinitionSettings, Setting};
use lakelet::serde_json::{self, Map, Value};
use lakelet::{CancelToken, InputOptions, LoadEvent, NewColumns, Options, Settings};
use lakelet_plugin::{Arguments, Failure, Result};
use pyo3::prelude::*;

use crate::arrow::Schema;
use crate::call::{raise, run};
use crate::writer::joined;

/// A call's result, and its warnings.
type Warned<T> = (T, Vec<String>);

#[pyclass(frozen, module = "lakelet._native")]
pub struct Load(lakelet::Load);

impl Load {
    /// With `announces`, the warnings include those about the table.
    fn run_call<T: Send>(
        &self,
        py: Python<'_>,
        (location, opening): (&str, &str),
        announces: bool,
        work: impl FnOnce(lakelet::Load, &Options) -> Result<T> + Send,
    ) -> PyResult<Warned<T>> {
        let (cancel, (sender, warnings)) = (CancelToken::new(), mpsc::channel());
        let load = self.0.clone().on_event(move |event| match event {
            LoadEvent::Warning(text) => drop(sender.send(vec![text.to_owned()])),
            LoadEvent::Opened(table) | LoadEvent::Creating(table) if announces => {
                drop(sender.send(table.warnings.clone()));
            }
            _ => {}
        });
        let result = run(py, &cancel, || work(load, &crate::table::options(location, opening, &cancel)?))?;
        Ok((result, warnings.try_iter().flatten().collect()))
    }
}

#[pymethods]
impl Load {
    #[new]
    fn new(
        py: Python<'_>,
        files: Vec<String>,
        input: &str,
        writer: &str,
        merge_schema: bool,
        blob_paths: Vec<String>,
    ) -> PyResult<Self> {
        let load = || -> Result<_> {
            let load = lakelet::Load::new(files).input(input_options(input)?).writer_settings(parse(writer)?);
            Ok(Self(load.merge_schema(merge_schema).blob_paths(blob_paths)))
        };
        load().map_err(|failure| raise(py, failure))
    }

    fn infer_schema(&self, py: Python<'_>, opening: &str, definition: &str) -> PyResult<Warned<Schema>> {
        self.run_call(py, ("", opening), false, |load, options| {
            Ok(Schema(load.infer_schema(&parse(definition)?, options)?))
        })
    }

    /// With a `definition`, it makes the table if that is missing.
    fn commit(
        &self,
        py: Python<'_>,
        location: &str,
        opening: &str,
        settings: &str,
        definition: Option<&str>,
    ) -> PyResult<Warned<String>> {
        self.run_call(py, (location, opening), definition.is_some(), |mut load, options| {
            if let Some(definition) = definition {
                load = load.create(NewColumns::Inferred, parse::<DefinitionSettings>(definition)?);
            }
            let mut settings = Arguments::parse(settings)?;
            load = load.committer_settings(typed(settings.take_committer())?);
            load = load.commit_settings(typed::<CommitSettings>(settings.settings())?);
            Ok(load.commit(location, options)?.outcome.to_string())
        })
    }

    fn prepare(&self, py: Python<'_>, location: &str, opening: &str) -> PyResult<Warned<(Vec<u8>, String)>> {
        self.run_call(py, (location, opening), false, |load, options| {
            Ok(joined(&load.prepare(location, options)?.outcome))
        })
    }
}

fn parse<T: Setting>(json: &str) -> Result<T> {
    typed(Arguments::parse(json)?.settings())
}

fn typed<T: Setting>(settings: Settings) -> Result<T> {
    Ok(settings.parse().map_err(lakelet::Error::from)?)
}

fn input_options(json: &str) -> Result<InputOptions> {
    let invalid = |cause: serde_json::Error| Failure::invalid(cause.to_string());
    let given: Map<String, Value> = serde_json::from_str(json).map_err(invalid)?;
    // serde's errors do not name the field, so each is tried alone first.
    for (name, value) in &given {
        let alone = serde_json::from_value::<InputOptions>(Map::from_iter([(name.clone(), value.clone())]).into());
        alone.map_err(|cause| Failure::invalid(format!("`{name}`: {cause}")))?;
    }
    serde_json::from_value(given.into()).map_err(invalid)
}
