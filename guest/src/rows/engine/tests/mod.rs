mod functions;
mod options;
mod partial_update;

use serde_json::Value;

use super::*;
use crate::rows::convert::{RowConverter, RowKindSource, RowRules, to_json_lines};

const KINDS: [&str; 4] = ["+I", "-U", "+U", "-D"];

struct Table {
    schema: Schema,
    aggregator: Aggregator,
}

impl Table {
    /// A table with the key `k` before the given columns.
    fn new(engine: &str, columns: &str, options: &str) -> Result<Self> {
        let schema = Schema::sketch(&format!("k INT NOT NULL, {columns}"), &format!("merge-engine={engine} {options}"));
        let aggregator = Aggregator::new(&schema, &EngineOptions::new(&schema)?)?.unwrap();
        Ok(Self { schema, aggregator })
    }

    /// Rows are spelled `+I 1,"a"; -D 2,null`, without their key. Each becomes a batch that holds it twice.
    fn batches(&self, rows: &str) -> Vec<(Vec<ArrayRef>, [i8; 2])> {
        let rules = RowRules {
            kinds: RowKindSource::Insert,
            needed_to_retract: Vec::new(),
            accepts_retractions: true,
            ..Default::default()
        };
        let converter = RowConverter::new(&self.schema.fields, rules).unwrap();
        let batch = |row: &str| {
            let (kind, values) = row.split_once(' ').unwrap();
            let values: Vec<Value> = serde_json::from_str(&format!("[7,{values}]")).unwrap();
            let line = Value::from_iter(self.schema.fields.iter().map(|field| field.name.clone()).zip(values));
            let columns = converter.convert_json_lines(format!("{line}\n{line}\n").as_bytes()).unwrap().columns;
            (columns, [KINDS.iter().position(|known| *known == kind).unwrap() as i8; 2])
        };
        rows.split("; ").map(batch).collect()
    }

    /// Folds the rows as two keys, with a stored row between them, so that state which leaks shows.
    fn fold(&self, rows: &str) -> Result<[(String, i8); 3]> {
        let batches = self.batches(rows);
        let inputs: Vec<_> = batches.iter().map(|(columns, kinds)| Input { columns, kinds }).collect();
        let [first, second] = [0, 1].map(|row| (0..inputs.len()).map(|batch| (batch, row)).collect::<Vec<_>>());
        let groups = [(&first[..], false), (&first[..1], true), (&second[..], false)];
        let (columns, kinds) = self.aggregator.fold(&inputs, &mut groups.into_iter())?;
        for (column, field) in columns.iter().zip(&self.schema.fields) {
            assert_eq!(*column.data_type(), field.data_type.kind.arrow_type());
        }
        Ok([0, 1, 2].map(|row| (self.spell(&columns, row), kinds[row])))
    }

    fn spell(&self, columns: &[ArrayRef], row: usize) -> String {
        let lines = String::from_utf8(to_json_lines(&self.schema.fields, columns).unwrap()).unwrap();
        lines.lines().nth(row).unwrap().to_owned()
    }

    /// A case is spelled `rows => result`.
    fn check(&self, case: &str) {
        let (rows, result) = case.split_once(" => ").unwrap();
        let first =
            |rows| self.batches(rows).first().map(|(columns, kinds)| (self.spell(columns, 0), kinds[0])).unwrap();
        assert_eq!(self.fold(rows).unwrap(), [first(result), first(rows), first(result)], "{case}");
    }
}

#[test]
fn nothing_folds_to_empty_columns() {
    let options = "fields.a.aggregate-function=sum fields.b.aggregate-function=collect";
    let table = Table::new("aggregation", "a INT, b ARRAY<INT>, c STRING", options).unwrap();
    let (columns, kinds) = table.aggregator.fold(&[], &mut std::iter::empty()).unwrap();
    assert_eq!((columns.iter().map(|column| column.len()).collect(), kinds), (vec![0; 4], vec![]));
}
