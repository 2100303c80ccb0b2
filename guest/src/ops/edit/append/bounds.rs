//! What the keys of a source have in common, as a filter that skips files and pages.

use std::collections::BTreeSet;
use std::rc::Rc;

use arrow_array::ArrayRef;
use lakelet_contract::Parameter;

use crate::base::error::Result;
use crate::format::stats::ColumnStats;
use crate::model::datum::{Cells, Datum, column};
use crate::model::schema::Layout;
use crate::model::types::TypeKind;
use crate::rows::convert::to_text;
use crate::rows::expression::{Columns, Statement};
use crate::table::Table;
use crate::table::read::Filter;

/// More values are known only by their bounds.
const MOST_VALUES: usize = 1000;

/// For each column of the key.
pub struct KeyValues(Vec<(ColumnStats, Option<BTreeSet<Datum<'static>>>)>);

impl KeyValues {
    pub fn new(columns: usize) -> Self {
        Self(vec![(ColumnStats::default(), Some(BTreeSet::new())); columns])
    }

    pub fn add(&mut self, keys: &[ArrayRef]) -> Result<()> {
        for ((stats, distinct), key) in self.0.iter_mut().zip(keys) {
            stats.merge(ColumnStats::of(key)?);
            let cells = Cells::new(key)?;
            for row in 0..key.len() {
                let Some(values) = distinct else { break };
                values.insert(cells.get(row).into_owned());
                distinct.take_if(|values| values.len() > MOST_VALUES);
            }
        }
        Ok(())
    }

    /// `places` are the key's in the table. Gives nothing if no column lends itself to it.
    pub fn filter(self, table: &Table, layout: &Layout, places: &[usize]) -> Option<Rc<Filter>> {
        let (mut tests, mut parameters) = (Vec::new(), Vec::new());
        for ((stats, distinct), &place) in self.0.into_iter().zip(places).filter(|((stats, _), _)| stats.nulls == 0) {
            let (field, (least, greatest)) = (&layout.fields()[place], stats.bounds?);
            let values = distinct.as_ref().map_or(vec![least, greatest], |values| values.iter().cloned().collect());
            let Some(values) = spelled(&field.data_type.kind, &values) else { continue };
            let name = format!("\"{}\"", field.name.replace('"', "\"\""));
            if distinct.is_some() {
                tests.push(format!("{name} IN ($among{place})"));
                parameters.push((format!("among{place}"), values.into()));
            } else {
                tests.push(format!("{name} BETWEEN $least{place} AND $greatest{place}"));
                parameters.extend([format!("least{place}"), format!("greatest{place}")].into_iter().zip(values));
            }
        }
        let text = Some(tests.join(" AND ")).filter(|text| !text.is_empty())?;
        let condition = Statement::new(parameters, 0).condition("on", &text, &Columns::of(layout.fields())).ok()?;
        condition.columns().iter().all(|place| places.contains(place)).then(|| Filter::new(table, layout, condition))
    }
}

fn spelled(kind: &TypeKind, values: &[Datum]) -> Option<Vec<Parameter>> {
    let name = match kind {
        TypeKind::TinyInt | TypeKind::SmallInt | TypeKind::Int | TypeKind::BigInt => "integer",
        TypeKind::Decimal { .. } => "decimal",
        TypeKind::VarChar(_) => "text",
        TypeKind::Date => "date",
        TypeKind::Timestamp { instant: false, .. } => "timestamp",
        TypeKind::Timestamp { instant: true, .. } => "instant",
        _ => return None,
    };
    let texts = to_text(&column(kind, values).ok()?, kind).ok()?;
    texts.iter().map(|text| Some(Parameter::typed(name, text?))).collect()
}
