//! `lakelet_scan('table', "where" := 'id > 7')`. This API shows a table function nothing of the query's WHERE.

use std::sync::Mutex;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampNanosecondType;
use arrow_array::{Array, RecordBatch, new_null_array};
use arrow_schema::{DataType, TimeUnit};
use lakelet::ErrorKind;
use lakelet::contract::ScanSettings;
use lakelet_plugin::{Arguments, Failure};

use super::api::{self, Bind, Callee, Chunk, Context, DROP, Exec, Init, c_text, made};
use super::arrow::Import;
use super::table_function::{self, Bound, TableFunction};
use super::types;
use crate::error::Result;
use crate::foreign::{Owned, State};
use crate::scan::{CHUNK_ROWS, Plan, Rows};

pub const FUNCTION: TableFunction<1> =
    TableFunction { name: "lakelet_scan", parameters: ["location"], named, bind, init, exec };

fn named() -> Vec<String> {
    let declared = Arguments::list_declared::<ScanSettings>(&["columns", "format", "limit"]);
    let names = declared.split(", ").map(|name| name.trim_end_matches('_')).chain(Arguments::OPENING);
    names.map(|name| name.replace('-', "_")).collect()
}

struct Scan {
    rows: Rows,
    /// The rows of the last batch that DuckDB has not had yet.
    rest: RecordBatch,
    /// The columns whose buffers the output refers to.
    columns: Vec<Owned<Chunk>>,
    import: Import,
}

impl Scan {
    fn fill(&mut self, context: &Context, output: &Chunk) -> Result<()> {
        if self.rest.num_rows() == 0 {
            let Some(batch) = self.rows.next_batch(context)? else { return Ok(()) };
            check_instants(&batch)?;
            self.rest = batch;
        }
        let count = self.rest.num_rows().min(CHUNK_ROWS as usize);
        self.columns = self.import.convert(self.rest.slice(0, count).columns())?;
        self.rest = self.rest.slice(count, self.rest.num_rows() - count);
        for (index, column) in (0..).zip(&self.columns) {
            let (to, from) = (api::data_chunk_get_vector(output, index), api::data_chunk_get_vector(column, 0));
            // SAFETY: the output's types were converted from the same Arrow types, as `Plan::start` has checked.
            unsafe { api::unchecked::vector_reference_vector(made(to)?, made(from)?) };
        }
        api::data_chunk_set_size(output, count as u64);
        Ok(())
    }
}

/// An older DuckDB would cut an instant to microseconds, and say nothing.
fn check_instants(batch: &RecordBatch) -> Result<()> {
    let mut columns = batch.schema_ref().fields().iter().zip(batch.columns()).filter(|_| types::is_before_2());
    let Some((field, _)) = columns.find(|(_, array)| has_nanoseconds(array)) else { return Ok(()) };
    let cause = "an instant has nanoseconds, which DuckDB holds only from 2.0 on; leave the column out";
    Err(Failure::new(ErrorKind::Unsupported, cause).in_column(field.name()).into())
}

fn has_nanoseconds(array: &dyn Array) -> bool {
    match array.data_type() {
        DataType::Timestamp(TimeUnit::Nanosecond, Some(_)) => {
            array.as_primitive::<TimestampNanosecondType>().iter().flatten().any(|nanos| nanos % 1000 != 0)
        }
        DataType::Struct(_) => array.as_struct().columns().iter().any(|member| has_nanoseconds(member)),
        DataType::List(_) => has_nanoseconds(array.as_list::<i32>().values()),
        DataType::Map(..) => has_nanoseconds(array.as_map().entries()),
        _ => false,
    }
}

extern "C" fn bind(info: &Bind) {
    info.respond(|| {
        let (context, [location]) = (table_function::context(info)?, FUNCTION.texts(info)?);
        let mut arguments = Arguments::default();
        FUNCTION.given(info)?.iter().try_for_each(|(name, value)| arguments.add_json(name, value))?;
        let plan = Plan::new(&*context, &location, arguments)?;
        // A converted schema does not show its types, but a row of nulls does.
        let (import, fields) = (Import::new(&plan.schema)?, plan.schema.fields());
        let nulls: Vec<_> = fields.iter().map(|field| new_null_array(field.data_type(), 1)).collect();
        for (field, column) in fields.iter().zip(import.convert(&nulls)?) {
            let of = api::vector_get_column_type(made(api::data_chunk_get_vector(&column, 0))?);
            api::bind_add_result_column(info, (&c_text(field.name())?).into(), &of);
        }
        api::bind_set_bind_data(info, State::new(Bound { plan, context }), DROP);
        Ok(())
    });
}

extern "C" fn init(info: &Init) {
    info.respond(|| {
        let Bound::<Plan> { plan, context } = api::init_get_bind_data(info).get()?;
        let indices =
            (0..api::init_get_column_count(info)).map(|index| api::init_get_column_index(info, index) as usize);
        let rows = plan.start(&**context, &indices.collect::<Vec<_>>(), &[])?;
        let (import, rest) = (Import::new(&rows.schema)?, RecordBatch::new_empty(rows.schema.clone().into()));
        api::init_set_init_data(info, State::new(Mutex::new(Scan { rows, rest, columns: Vec::new(), import })), DROP);
        Ok(())
    });
}

extern "C" fn exec(info: &Exec, output: &Chunk) {
    info.respond(|| {
        let bound: &Bound<Plan> = api::function_get_bind_data(info).get()?;
        api::function_get_init_data(info).lock::<Scan>()?.fill(&bound.context, output)
    });
}
