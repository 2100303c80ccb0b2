use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use lakelet::{CancelToken, Committer, Message, Prepared, Settings, Table};
use lakelet_plugin::{Arguments, Result};
use pyo3::prelude::*;

use crate::arrow::{Batch, Schema};
use crate::call::run;
use crate::handle::Handle;

struct State {
    table: Table,
    writer: lakelet::Writer,
    /// The last committer and its settings. It is reused, because its cached state makes the next commit cheap.
    committer: Option<(Settings, Committer)>,
}

#[pyclass(frozen, module = "lakelet._native")]
pub struct Writer {
    state: Handle<State>,
    cancel: CancelToken,
}

impl Writer {
    pub fn new(table: &Table, settings: &Settings, cancel: &CancelToken) -> Result<Self> {
        let state = State { table: table.clone(), writer: table.writer(settings)?, committer: None };
        Ok(Self { state: Handle::new(state), cancel: cancel.clone() })
    }

    fn run_call<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&mut State) -> Result<T> + Send) -> PyResult<T> {
        run(py, &self.cancel, || self.state.with(work))
    }
}

#[pymethods]
impl Writer {
    fn write(&self, py: Python<'_>, batch: &Batch) -> PyResult<()> {
        self.run_call(py, |state| Ok(state.writer.write(&batch.0)?))
    }

    fn write_json_lines(&self, py: Python<'_>, lines: &[u8]) -> PyResult<()> {
        self.run_call(py, |state| Ok(state.writer.write_json_lines(lines)?))
    }

    fn begin_file(&self, py: Python<'_>, path: &str) -> PyResult<()> {
        self.run_call(py, |state| Ok(state.writer.begin_file(path)?))
    }

    /// The route of each row of all the batches, as one column of numbers.
    fn route(&self, py: Python<'_>, schema: &Schema, batches: Vec<PyRef<'_, Batch>>) -> PyResult<Option<Batch>> {
        let batches: Vec<_> = batches.iter().map(|batch| batch.0.clone()).collect();
        self.run_call(py, |state| {
            let no_rows = RecordBatch::new_empty(Arc::clone(&schema.0));
            let Some(mut numbers) = state.writer.route(&no_rows)? else { return Ok(None) };
            for batch in &batches {
                numbers.extend(state.writer.route(batch)?.unwrap_or_default());
            }
            let numbers: ArrayRef = Arc::new(Int32Array::from_iter_values(numbers.into_iter().map(u32::cast_signed)));
            Ok(Some(Batch(RecordBatch::try_from_iter([("route", numbers)])?)))
        })
    }

    fn keep_alive(&self, py: Python<'_>) -> PyResult<()> {
        self.run_call(py, |state| Ok(state.writer.keep_alive()?))
    }

    fn prepare(&self, py: Python<'_>) -> PyResult<(Vec<u8>, String)> {
        self.run_call(py, |state| Ok(joined(&state.writer.prepare()?)))
    }

    fn commit(&self, py: Python<'_>, settings: &str) -> PyResult<String> {
        self.run_call(py, |state| {
            let mut settings = Arguments::parse(settings)?;
            let wanted = settings.take_committer();
            let committer = match state.committer.take() {
                Some((known, committer)) if known == wanted => committer,
                _ => state.table.committer(&wanted)?,
            };
            let (_, committer) = state.committer.insert((wanted, committer));
            Ok(committer.commit_writer(&mut state.writer, &settings.settings())?.to_string())
        })
    }

    fn abort(&self, py: Python<'_>) -> PyResult<()> {
        self.run_call(py, |state| Ok(state.writer.abort()?))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        run(py, &self.cancel, || self.state.take().map(drop).or(Ok(())))
    }
}

/// The commit messages, concatenated, and the report.
pub fn joined(prepared: &Prepared) -> (Vec<u8>, String) {
    let pieces: Vec<_> = prepared.messages.iter().map(Message::as_bytes).collect();
    (pieces.concat(), prepared.report.to_string())
}
