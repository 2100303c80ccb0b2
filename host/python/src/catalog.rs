use lakelet::{CancelToken, Options, Settings};
use lakelet_plugin::{Arguments, Result};
use pyo3::prelude::*;

use crate::call::run;

/// A catalog's settings, as JSON. Each call connects anew, because an interrupt cancels a `lakelet::Catalog` for good.
#[pyclass(frozen, module = "lakelet._native")]
pub struct Catalog(String);

impl Catalog {
    fn run_call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(lakelet::Catalog) -> Result<T> + Send,
    ) -> PyResult<T> {
        let cancel = CancelToken::new();
        run(py, &cancel, || {
            let mut settings = Arguments::parse(&self.0)?;
            let options = settings.take_storage(Options::new().cancel(cancel.clone()));
            settings.rename("catalog.", "");
            work(lakelet::Catalog::new("", &settings.settings(), &options)?)
        })
    }
}

#[pymethods]
impl Catalog {
    #[new]
    fn new(py: Python<'_>, settings: String) -> PyResult<Self> {
        let this = Self(settings);
        this.run_call(py, |_| Ok(())).map(|()| this)
    }

    fn databases(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.run_call(py, |catalog| Ok(catalog.databases()?))
    }

    fn create_database(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.run_call(py, |catalog| Ok(catalog.create_database(name, &Settings::new())?))
    }

    fn drop_database(&self, py: Python<'_>, name: &str, cascade: bool) -> PyResult<()> {
        self.run_call(py, |catalog| Ok(catalog.drop_database(name, &Settings::new().with("cascade", cascade))?))
    }

    fn tables(&self, py: Python<'_>, database: &str) -> PyResult<Vec<String>> {
        self.run_call(py, |catalog| Ok(catalog.tables(database)?))
    }

    fn rename_table(&self, py: Python<'_>, name: &str, new_name: &str) -> PyResult<()> {
        self.run_call(py, |catalog| Ok(catalog.rename_table(name, new_name)?))
    }

    fn drop_table(&self, py: Python<'_>, name: &str) -> PyResult<()> {
        self.run_call(py, |catalog| Ok(catalog.drop_table(name)?))
    }
}
