//! `lakelet._native`. Settings arrive and reports leave as JSON; the package's Python gives them names and types.

mod arrow;
mod call;
mod catalog;
mod handle;
mod load;
mod table;
mod writer;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        arrow::{Batch, ReadProgress, Reader, Schema},
        catalog::Catalog,
        load::Load,
        table::Table,
        writer::Writer,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
