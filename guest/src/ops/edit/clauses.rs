//! What a statement does to each row: its clauses as text, and bound to columns.

use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use lakelet_contract::{Filter, RowKind, WriterSettings};
use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::model::schema::Layout;
use crate::model::types::{Field, arrow_schema};
use crate::rows::compute::with_stored_rules;
use crate::rows::convert::{RowConverter, RowRules};
use crate::rows::expression::{Assignment, ColumnAt, Columns, Condition, Statement};

/// Clauses in a form that can go to a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClauseText {
    statement: Statement,
    /// Tells most statements apart by their clauses and parameters, and is too short to give away their values.
    pub digest: u16,
    /// Whether it changes stored rows that no source row matches.
    has_rest: bool,
    condition: Option<String>,
    /// For the matched rows of a merge, and otherwise for the rest.
    set: Vec<String>,
    is_merge: bool,
    match_nulls: bool,
    /// Whether a merge only deletes.
    deletes: bool,
    delete_if: Option<String>,
    update_if: Option<String>,
    insert_if: Option<String>,
    /// Empty until the source has a row.
    pub source_fields: Vec<Field>,
    /// For each column that the source can give to a stored row, its slot in the source and its place in the table.
    given: Vec<(usize, usize)>,
}

#[derive(Clone)]
pub struct Clauses {
    pub text: ClauseText,
    pub merge: Option<MergeClauses>,
    pub rest: Option<Rest>,
}

/// The clause for stored rows that no source row matches. Its places are the table's.
#[derive(Clone)]
pub struct Rest {
    /// Absent for all rows.
    pub condition: Option<Condition>,
    /// Absent for a delete.
    pub set: Option<Vec<Assignment>>,
}

#[derive(Clone)]
pub enum When {
    Never,
    Always,
    If(Condition),
}

/// The clauses for the source's rows. In their expressions the source's places follow the table's, but those of
/// `insert_if` are the source's alone.
#[derive(Clone)]
pub struct MergeClauses {
    pub match_nulls: bool,
    pub delete_if: When,
    pub update_if: When,
    pub insert_if: When,
    /// Absent if an update takes the source's columns.
    pub set: Option<Vec<Assignment>>,
    /// The places of the columns that an update changes.
    pub changed: Vec<usize>,
    /// Without `set`, the source's slot for each of `changed`.
    slots: Vec<usize>,
    /// The fields of `changed`, if the source's values have yet to be checked for nulls.
    unchecked: Option<Vec<Field>>,
    table_width: usize,
}

/// What becomes of pairs of a stored row and the source row that matches it. No pair is in both.
pub struct Decision {
    pub deletes: BooleanBuffer,
    pub updates: BooleanBuffer,
}

fn digest(texts: &[&str]) -> u16 {
    crc32fast::hash(texts.join("\0").as_bytes()) as u16
}

impl ClauseText {
    /// An update, or without `set` a delete.
    pub fn of_filter(filter: Filter, set: Vec<String>, now: i64) -> Self {
        let mut parameters: Vec<_> = filter.parameters.iter().map(|(name, value)| [name, value.as_str()]).collect();
        parameters.sort_unstable();
        let mut texts = vec![filter.r#where.as_deref().unwrap_or_default()];
        texts.extend(set.iter().map(String::as_str).chain(parameters.concat()));
        Self {
            digest: digest(&texts),
            statement: Statement::new(filter.parameters, now),
            has_rest: true,
            condition: filter.r#where,
            set,
            is_merge: false,
            match_nulls: false,
            deletes: false,
            delete_if: None,
            update_if: None,
            insert_if: None,
            source_fields: Vec::new(),
            given: Vec::new(),
        }
    }

    /// For rows that are chosen in another way.
    pub(super) fn of_nothing() -> Self {
        Self { has_rest: false, ..Self::of_filter(Filter::default(), Vec::new(), 0) }
    }

    pub(super) fn of_merge(settings: &WriterSettings, now: i64) -> Self {
        let (clauses, deletes) = (settings.clauses.clone(), settings.rows.row_kind == Some(RowKind::Delete));
        let own = Self::of_filter(settings.filter.clone(), clauses.set, now);
        let [delete_if, update_if, insert_if] =
            [&clauses.delete_if, &clauses.update_if, &clauses.insert_if].map(|it| it.as_deref().unwrap_or_default());
        let flags = [deletes, clauses.delete_missing, clauses.match_nulls].map(|is_set| if is_set { "1" } else { "" });
        Self {
            digest: own.digest ^ digest(&[&[delete_if, update_if, insert_if], &flags[..]].concat()),
            has_rest: clauses.delete_missing,
            is_merge: true,
            match_nulls: clauses.match_nulls,
            deletes,
            delete_if: clauses.delete_if,
            update_if: clauses.update_if,
            insert_if: clauses.insert_if,
            ..own
        }
    }

    pub(super) fn with_source(&self, source_fields: Vec<Field>, given: Vec<(usize, usize)>) -> Self {
        Self { source_fields, given, ..self.clone() }
    }

    /// Whether an expression may read the source.
    pub fn has_source_expressions(&self) -> bool {
        self.is_merge
            && (self.sets() || self.delete_if.is_some() || self.update_if.is_some() || self.insert_if.is_some())
    }

    pub(super) fn sets(&self) -> bool {
        !self.set.is_empty()
    }

    /// Whether it is a merge with no clause of its own.
    pub fn is_plain(&self) -> bool {
        self.is_merge && !(self.has_source_expressions() || self.has_rest || self.match_nulls)
    }

    pub fn bind(&self, layout: &Layout) -> Result<Clauses> {
        let rest = self.has_rest.then(|| self.bind_rest(layout)).transpose()?;
        let merge = self.is_merge.then(|| self.bind_merge(layout)).transpose()?;
        Ok(Clauses { text: self.clone(), merge, rest })
    }

    fn bind_set(&self, layout: &Layout, columns: &Columns) -> Result<Vec<Assignment>> {
        with_stored_rules(&layout.schema, self.statement.assignments("set", &self.set, layout.fields(), columns)?)
    }

    fn bind_rest(&self, layout: &Layout) -> Result<Rest> {
        let fields = layout.fields();
        let columns = if self.is_merge { Columns::sides(&[("target", fields)]) } else { Columns::of(fields) };
        let condition = self.condition.as_ref().map(|text| self.statement.condition("where", text, &columns));
        let set = (self.sets() && !self.is_merge).then(|| self.bind_set(layout, &columns));
        Ok(Rest { condition: condition.transpose()?, set: set.transpose()? })
    }

    fn bind_merge(&self, layout: &Layout) -> Result<MergeClauses> {
        let fields = layout.fields();
        let (source, is_empty) = (&self.source_fields[..], self.source_fields.is_empty());
        let both = Columns::sides(&[("target", fields), ("source", source)]);
        let when = |setting, text: &Option<String>, columns: &Columns, by_default| match text {
            _ if is_empty => Ok(When::Never),
            Some(text) if text.trim().eq_ignore_ascii_case("false") => Ok(When::Never),
            Some(text) => self.statement.condition(setting, text, columns).map(When::If),
            None => Ok(if by_default { When::Always } else { When::Never }),
        };
        let set = (self.sets() && !is_empty).then(|| self.bind_set(layout, &both));
        let (set, (slots, given)): (_, (_, Vec<_>)) = (set.transpose()?, self.given.iter().copied().unzip());
        let changed = set.as_ref().map_or(given, |set| set.iter().map(|assignment| assignment.place).collect());
        let update_if = when("update-if", &self.update_if, &both, !self.deletes)?;
        Ok(MergeClauses {
            match_nulls: self.match_nulls,
            delete_if: when("delete-if", &self.delete_if, &both, self.deletes)?,
            update_if: if changed.is_empty() { When::Never } else { update_if },
            insert_if: when("insert-if", &self.insert_if, &Columns::sides(&[("source", source)]), !self.deletes)?,
            unchecked: self.has_source_expressions().then(|| changed.iter().map(|&it| fields[it].clone()).collect()),
            set,
            changed,
            slots,
            table_width: fields.len(),
        })
    }
}

impl When {
    fn columns(&self) -> &[usize] {
        if let Self::If(condition) = self { condition.columns() } else { &[] }
    }

    fn of(&self, rows: usize, column: ColumnAt) -> Result<BooleanBuffer> {
        match self {
            Self::Never => Ok(BooleanBuffer::new_unset(rows)),
            Self::Always => Ok(BooleanBuffer::new_set(rows)),
            Self::If(condition) => condition.matches(rows, column),
        }
    }
}

impl MergeClauses {
    /// The table's columns that `decide` asks for.
    pub fn deciding_columns(&self) -> Vec<usize> {
        self.in_table(&[self.delete_if.columns(), self.update_if.columns()].concat())
    }

    /// The table's columns that `new_values` asks for.
    pub fn value_columns(&self) -> Vec<usize> {
        self.in_table(&self.read_by_set())
    }

    /// Whether the source may have this column although the table lacks it: an expression reads it, or no row is made
    /// of the source's columns, so that nobody could expect to find it stored.
    pub(super) fn accounts_for(&self, slot: usize) -> bool {
        if matches!(self.insert_if, When::Never) && (self.set.is_some() || matches!(self.update_if, When::Never)) {
            return true;
        }
        let read = [self.delete_if.columns(), self.update_if.columns(), &self.read_by_set()].concat();
        read.contains(&(self.table_width + slot)) || self.insert_if.columns().contains(&slot)
    }

    /// As in SQL, `update_if` is not computed for the rows that are deleted, whose values may not suit it.
    pub fn decide(&self, rows: usize, target: ColumnAt, source: ColumnAt) -> Result<Decision> {
        let column = |place: usize| place.checked_sub(self.table_width).map_or_else(|| target(place), source);
        let deletes = self.delete_if.of(rows, &column)?;
        let kept = !&deletes;
        let updates = match &self.update_if {
            When::If(condition) if kept.count_set_bits() < rows => matches_among(condition, &kept, &column)?,
            update_if => &update_if.of(rows, &column)? & &kept,
        };
        Ok(Decision { deletes, updates })
    }

    /// The values of `changed`, for pairs that are to be updated.
    pub fn new_values(&self, rows: usize, target: ColumnAt, source: ColumnAt) -> Result<Vec<ArrayRef>> {
        if let Some(set) = &self.set {
            let column = |place: usize| place.checked_sub(self.table_width).map_or_else(|| target(place), source);
            return set.iter().map(|assignment| assignment.evaluate(rows, &column)).collect();
        }
        let values = self.slots.iter().map(|&slot| source(slot)).collect();
        match &self.unchecked {
            Some(fields) if !fields.is_empty() => {
                let loose: Vec<_> = fields.iter().map(with_nulls).collect();
                let batch = RecordBatch::try_new(arrow_schema(&loose), values)?;
                Ok(RowConverter::new(fields, RowRules::default())?.convert(&batch)?.columns)
            }
            _ => Ok(values),
        }
    }

    /// Of source rows that match none, those to insert.
    pub fn inserts(&self, rows: usize, source: ColumnAt) -> Result<BooleanBuffer> {
        self.insert_if.of(rows, source)
    }

    fn read_by_set(&self) -> Vec<usize> {
        self.set.iter().flatten().flat_map(|assignment| assignment.expression.columns()).copied().collect()
    }

    fn in_table(&self, places: &[usize]) -> Vec<usize> {
        (0..self.table_width).filter(|place| places.contains(place)).collect()
    }
}

/// The field as it takes any null, and leaves it a null.
pub(super) fn with_nulls(field: &Field) -> Field {
    let mut field = Field { default_value: None, ..field.clone() };
    field.data_type.nullable = true;
    field
}

/// Computes the condition for the `chosen` rows only.
fn matches_among(condition: &Condition, chosen: &BooleanBuffer, column: ColumnAt) -> Result<BooleanBuffer> {
    let (rows, places) = (chosen.set_indices().collect::<Vec<_>>(), condition.columns());
    let mask = chosen.clone().into();
    let narrowed = places.iter().map(|&place| Ok(arrow_select::filter::filter(&column(place), &mask)?));
    let narrowed = narrowed.collect::<Result<Vec<_>>>()?;
    let found = condition.matches(rows.len(), &|place| narrowed[places.partition_point(|&it| it < place)].clone());
    let found = found.map_err(|error| match error.place.row {
        Some(row) => error.at_index(rows[row as usize - 1]),
        None => error,
    })?;
    let mut found = found.iter();
    Ok(chosen.iter().map(|is_chosen| is_chosen && found.next() == Some(true)).collect())
}
