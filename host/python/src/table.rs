use lakelet::{CancelToken, Columns, Message, Options};
use lakelet_plugin::{Arguments, Result, upkeep};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

use crate::arrow::{Reader, Schema};
use crate::call::run;
use crate::handle::Handle;
use crate::writer::Writer;

#[derive(FromPyObject)]
enum ColumnsArgument<'py> {
    Sql(String),
    Arrow(PyRef<'py, Schema>),
}

impl From<ColumnsArgument<'_>> for Columns {
    fn from(given: ColumnsArgument<'_>) -> Self {
        match given {
            ColumnsArgument::Sql(text) => Self::Sql(text),
            ColumnsArgument::Arrow(schema) => Self::Arrow(schema.0.clone()),
        }
    }
}

/// One instance of the component. After an interrupt, every call but an abort fails.
#[pyclass(frozen, module = "lakelet._native")]
pub struct Table {
    table: Handle<lakelet::Table>,
    cancel: CancelToken,
}

impl Table {
    fn start(
        py: Python<'_>,
        (location, opening): (&str, &str),
        open: impl FnOnce(&Options) -> Result<lakelet::Table> + Send,
    ) -> PyResult<Self> {
        let cancel = CancelToken::new();
        let table = run(py, &cancel, || open(&options(location, opening, &cancel)?))?;
        Ok(Self { table: Handle::new(table), cancel })
    }

    fn run_call<T: Send>(
        &self,
        py: Python<'_>,
        settings: &str,
        work: impl FnOnce(&lakelet::Table, Arguments) -> Result<T> + Send,
    ) -> PyResult<T> {
        run(py, &self.cancel, || self.table.with(|table| work(table, Arguments::parse(settings)?)))
    }
}

#[pymethods]
impl Table {
    #[staticmethod]
    fn open(py: Python<'_>, location: &str, opening: &str) -> PyResult<Self> {
        Self::start(py, (location, opening), |options| lakelet_plugin::open(location, options))
    }

    #[staticmethod]
    fn create(
        py: Python<'_>,
        location: &str,
        opening: &str,
        columns: ColumnsArgument<'_>,
        settings: &str,
    ) -> PyResult<Self> {
        let columns = columns.into();
        Self::start(py, (location, opening), |options| {
            Ok(lakelet::Table::create(location, columns, &Arguments::parse(settings)?.settings(), options)?)
        })
    }

    fn call(&self, py: Python<'_>, name: &str, settings: &str) -> PyResult<String> {
        self.run_call(py, settings, |table, settings| upkeep::call(table, name, settings))
    }

    fn schema(&self, py: Python<'_>) -> PyResult<Schema> {
        self.run_call(py, "{}", |table, _| Ok(Schema(table.arrow_schema()?)))
    }

    fn merge_schema(&self, py: Python<'_>, columns: ColumnsArgument<'_>, settings: &str) -> PyResult<String> {
        let columns = columns.into();
        self.run_call(py, settings, |table, settings| {
            Ok(table.merge_schema(columns, &settings.settings())?.to_string())
        })
    }

    fn backup(&self, py: Python<'_>, destination: &str, settings: &str) -> PyResult<String> {
        self.run_call(py, settings, |table, settings| Ok(table.backup(destination, &settings.settings())?.to_string()))
    }

    fn restore(&self, py: Python<'_>, target: &str, settings: &str) -> PyResult<String> {
        self.run_call(py, settings, |table, settings| Ok(table.restore(target, &settings.settings())?.to_string()))
    }

    fn scan(&self, py: Python<'_>, settings: &str) -> PyResult<Reader> {
        self.run_call(py, settings, |table, settings| Reader::of_table(table.scan(&settings.settings())?, &self.cancel))
    }

    fn changes(&self, py: Python<'_>, settings: &str) -> PyResult<Reader> {
        self.run_call(py, settings, |table, settings| {
            Reader::of_table(table.changes(&settings.settings())?, &self.cancel)
        })
    }

    fn writer(&self, py: Python<'_>, settings: &str) -> PyResult<Writer> {
        self.run_call(py, settings, |table, settings| Writer::new(table, &settings.settings(), &self.cancel))
    }

    fn commit(&self, py: Python<'_>, messages: Vec<PyBackedBytes>, settings: &str) -> PyResult<String> {
        let messages = owned(&messages);
        self.run_call(py, settings, |table, mut settings| {
            Ok(table.committer(&settings.take_committer())?.commit(&messages, &settings.settings())?.to_string())
        })
    }

    fn abort(&self, py: Python<'_>, messages: Vec<PyBackedBytes>) -> PyResult<String> {
        let messages = owned(&messages);
        self.run_call(py, "{}", |table, none| Ok(table.committer(&none.settings())?.abort(&messages)?.to_string()))
    }

    fn is_interrupted(&self) -> bool {
        self.cancel.is_cancelled()
    }
}

pub fn options(location: &str, opening: &str, cancel: &CancelToken) -> Result<Options> {
    let mut opening = Arguments::parse(opening)?;
    let options = opening.take_all_options(location, cancel)?;
    opening.finish("a table takes branch, threads, scratch_dir and memory_limit")?;
    Ok(options)
}

fn owned(messages: &[PyBackedBytes]) -> Vec<Message> {
    messages.iter().map(|bytes| Message::from_bytes(bytes.to_vec())).collect()
}
