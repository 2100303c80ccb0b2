//! The rows of a merge, checked and kept until its commit, which may have to match them more than once.

use std::collections::BTreeMap;

use arrow_array::{ArrayRef, RecordBatch};
use serde_json::value::RawValue;

use super::clauses::{ClauseText, Clauses, with_nulls};
use super::matching::Matching;
use crate::base::error::{Error, Result};
use crate::model::schema::{DATA_EVOLUTION, EngineOptions, Layout};
use crate::model::types::{Field, MAX_LENGTH, TypeKind, arrow_schema, fields_from_arrow};
use crate::rows::compute::{Rules, field_named};
use crate::rows::convert::{Converted, Names, RowConverter, RowRules, peek_ipc, read_ipc};
use crate::rows::engine::Aggregator;
use crate::table::transaction::{Gap, Gaps};
use crate::write::{GapFinder, Input, RowFormat, SpilledBatches, TableWriter};

pub struct MergeSource {
    pub layout: Layout,
    pub deletes: bool,
    /// The places of the columns that are kept: those to match on, and then those to change.
    pub places: Vec<usize>,
    pub keys: usize,
    pub batches: SpilledBatches,
    pub rows: u64,
    /// Bound to the source's columns once there is a row.
    pub clauses: Clauses,
    /// Those of `places`, and then the columns that only expressions read.
    fields: Vec<Field>,
    /// The table's columns, and then those of the input that the table lacks.
    known: Vec<Field>,
    /// For each of `fields`, its place in `known`.
    kept: Vec<usize>,
    /// The places of the input's columns in `known`, once there is a row.
    given: Option<Vec<usize>>,
    /// Of ROW members alone, since a merge keeps the columns that it lacks. Whole once the input has ended.
    pub gaps: Gaps,
    finder: GapFinder,
    computed: Rules,
}

fn computing(computed: Rules) -> RowRules {
    RowRules { computed, ..RowRules::default() }
}

/// A null key matches nothing, so it may not become the default until its row is inserted.
fn keeping_nulls(field: &Field) -> Field {
    let mut field = field.clone();
    field.data_type.nullable |= field.default_value.take().is_some();
    field
}

impl MergeSource {
    pub(super) fn new(writer: &TableWriter, Matching { on, deletes }: Matching, text: ClauseText) -> Result<Self> {
        let (table, layout, workspace) = (writer.table(), writer.layout(), &writer.workspace);
        let to_match = if layout.has_key() { Field::clone } else { keeping_nulls };
        Ok(Self {
            fields: on.iter().map(|&place| to_match(&layout.fields()[place])).collect(),
            layout: layout.clone(),
            deletes,
            keys: on.len(),
            clauses: text.bind(layout)?,
            known: layout.fields().to_vec(),
            kept: on.clone(),
            places: on,
            batches: SpilledBatches::new(&workspace.scratch_or_memory(table)),
            rows: 0,
            given: None,
            gaps: Gaps { are_meant: writer.allows_gaps(), is_blank: true, ..Gaps::default() },
            finder: GapFinder::new(layout)?,
            computed: writer.computed(),
        })
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The table's columns for rows that match none, from those in `fields`. The others get their defaults.
    pub fn to_insert(&self, mut columns: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        columns.truncate(self.places.len());
        let batch = RecordBatch::try_new(arrow_schema(&self.fields[..self.places.len()]), columns)?;
        let converter = RowConverter::new(self.layout.fields(), computing(self.computed.only_stored()))?;
        Ok(converter.with_roles(&self.layout.partition, &[]).convert(&batch)?.columns)
    }

    pub(super) fn end_input(&mut self) -> Result<()> {
        if self.gaps.is_blank && self.clauses.rest.is_some() {
            let message = "the input has no rows, and no header or schema with the columns to match on, as after a \
                failed export, so no row counts as missing; to remove rows, use `delete` or `truncate`";
            return Err(Error::invalid(message).for_setting("delete-missing"));
        }
        // No two rows of a merge are for the same stored row.
        self.gaps.fields = self.finder.finish().into_iter().map(|gap| Gap { hits_own_rows: false, ..gap }).collect();
        Ok(())
    }

    pub(super) fn write(&mut self, input: &Input, format: RowFormat, rows: Vec<u8>) -> Result<()> {
        if input.begins_with(format) {
            self.finder.begin_input(self.rows);
        }
        if self.given.is_none() {
            self.see_columns(format, &rows)?;
        }
        let whole = RowConverter::new(&self.known, computing(self.computed.clone()))?.in_file(input.path())?;
        let mut add = |given: Result<Option<Vec<usize>>>, convert: &dyn Fn(&RowConverter) -> Result<Converted>| {
            let earlier = self.rows;
            given
                .and_then(|given| given.map_or(Ok(()), |given| self.add(given, input.path(), convert)))
                .map_err(|it| it.after_rows(earlier))
        };
        match format {
            RowFormat::JsonLines => add(whole.given_in_json_lines(&rows), &|some| some.convert_json_lines(&rows)),
            RowFormat::Arrow => read_ipc(rows.into())?
                .iter()
                .try_for_each(|batch: &RecordBatch| add(whole.given_in(batch), &|some| some.convert(batch))),
        }
    }

    /// Notes a header, and the columns that the table lacks, which an expression may read.
    fn see_columns(&mut self, format: RowFormat, rows: &[u8]) -> Result<()> {
        let table = self.layout.fields();
        let names = Names::of_columns(table.iter().map(|field| field.name.as_str()));
        let takes_others = self.clauses.text.has_source_expressions();
        let others = match format {
            RowFormat::Arrow => {
                let (schema, _) = peek_ipc(rows)?;
                let has = |place: &usize| schema.fields().iter().any(|it| names.find(it.name()).ok() == Some(*place));
                let is_computed = |place: usize| self.computed.all.iter().any(|it| it.column == table[place].name);
                let has_key =
                    |place: &usize| has(place) || self.layout.partition.contains(place) || is_computed(*place);
                // Any column would not do: a merged schema takes the text of an error for one.
                self.gaps.is_blank &= !(self.places.iter().any(has) && self.places.iter().all(has_key));
                let others = schema.fields().iter().filter(|field| takes_others && !names.knows(field.name()));
                fields_from_arrow(&others.cloned().collect())?
            }
            RowFormat::JsonLines => {
                fields_of_first_line(rows).filter(|it| takes_others && !names.knows(&it.name)).collect()
            }
        };
        let others = others.iter().zip(1..).map(|(field, number)| Field { id: -number, ..with_nulls(field) });
        self.known = table.iter().cloned().chain(others).collect();
        Ok(())
    }

    fn add(
        &mut self,
        mut given: Vec<usize>,
        path: &str,
        convert: &dyn Fn(&RowConverter) -> Result<Converted>,
    ) -> Result<()> {
        let on = &self.places[..self.keys];
        let computed =
            self.computed.for_merge(&self.known, &mut given, on, (self.deletes, self.clauses.text.sets()))?;
        if self.given.is_none() {
            self.settle_columns(&given)?;
        }
        let first = self.given.get_or_insert_with(|| given.clone());
        if let Some(&odd) = first.iter().chain(&given).find(|place| first.contains(place) != given.contains(place)) {
            return Err(crate::rows::convert::uneven_rows(&self.known[odd].name).at_index(0));
        }
        let field = |place: &usize| match self.kept.iter().position(|kept| kept == place) {
            Some(kept) => self.fields[kept].clone(),
            None => self.known[*place].clone(),
        };
        let fields: Vec<_> = given.iter().map(field).collect();
        let converter = RowConverter::new(&fields, computing(computed))?.in_file(path)?;
        let Converted { columns: converted, presence, .. } =
            convert(&converter.noting_presence(!self.deletes && !self.gaps.are_meant && !self.clauses.text.sets()))?;
        self.finder.add(&presence);
        let column = |place: &usize| Some(converted[given.binary_search(place).ok()?].clone());
        let columns: Vec<_> = self.kept.iter().filter_map(column).collect();
        self.gaps.is_blank = false;
        self.rows += columns[0].len() as u64;
        self.batches.put(columns).map(drop)
    }

    fn settle_columns(&mut self, given: &[usize]) -> Result<()> {
        let name = |place: usize| &self.layout.fields()[place].name;
        if let Some(&absent) = self.places.iter().find(|place| !given.contains(place)) {
            return Err(
                Error::invalid("the input lacks this column, on which rows are matched").in_column(name(absent))
            );
        }
        let rules = EngineOptions::new(&self.layout.schema)?;
        let width = self.layout.fields().len();
        let counts = |place: &usize| *place < width && (!self.deletes || rules.sequence_fields.contains(place));
        let changed: Vec<_> = given.iter().copied().filter(|it| counts(it) && !self.places.contains(it)).collect();
        if !self.clauses.text.sets() {
            self.check_changed(&changed, &rules)?;
        }
        let slots = (self.keys..).zip(changed.iter().copied()).filter(|_| !self.deletes).collect();
        self.places.extend(changed);
        // A row that a condition passes over or deletes may have nulls anywhere.
        let has_expressions = self.clauses.text.has_source_expressions();
        let read = given.iter().filter(|place| has_expressions && !self.places.contains(place));
        self.kept = self.places.iter().chain(read).copied().collect();
        let field = if has_expressions { with_nulls } else { Field::clone };
        self.fields.extend(self.kept[self.keys..].iter().map(|&place| field(&self.known[place])));
        self.clauses = self.clauses.text.with_source(self.fields.clone(), slots).bind(&self.layout)?;

        let is_read = |slot: usize| {
            let mut by_rules = self.computed.all.iter().flat_map(|rule| &rule.reads);
            self.clauses.merge.as_ref().is_some_and(|merge| merge.accounts_for(slot))
                || by_rules.any(|name| field_named(&self.fields[slot..=slot], name).is_some())
        };
        match (0..self.kept.len()).find(|&slot| self.kept[slot] >= width && !is_read(slot)) {
            Some(slot) => {
                let names = Names::of_columns(self.layout.fields().iter().map(|field| field.name.as_str()));
                names.find(&self.fields[slot].name).map(drop)
            }
            None => Ok(()),
        }
    }

    /// Refuses columns whose values an update cannot take from the input.
    fn check_changed(&self, changed: &[usize], rules: &EngineOptions) -> Result<()> {
        let name = |place: usize| &self.layout.fields()[place].name;
        let aggregator = if self.layout.has_key() { Aggregator::new(&self.layout.schema, rules)? } else { None };
        for group in aggregator.iter().flat_map(Aggregator::groups) {
            if group.sequence.iter().chain(&group.members).any(|place| changed.contains(place))
                && let Some(&absent) = group.sequence.iter().find(|place| !changed.contains(place))
            {
                let message = "the input lacks this column, which orders a sequence group that it changes";
                return Err(Error::invalid(message).in_column(name(absent)));
            }
        }
        if let Some(&place) =
            changed.iter().find(|place| self.layout.evolves() && self.layout.partition.contains(place))
        {
            let message =
                format!("with `{DATA_EVOLUTION}` a row cannot change its partition; match on this column too");
            return Err(Error::unsupported(message).in_column(name(place)).for_option(DATA_EVOLUTION));
        }
        Ok(())
    }
}

/// JSON has no schema, so the first row's values tell the types. A faulty line is left to the conversion.
fn fields_of_first_line(lines: &[u8]) -> impl Iterator<Item = Field> {
    let lines = lines.strip_prefix("\u{feff}".as_bytes()).unwrap_or(lines).trim_ascii_start();
    let line = lines.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let members: BTreeMap<String, &RawValue> = serde_json::from_slice(line).unwrap_or_default();
    members.into_iter().map(|(name, value)| {
        let kind = match value.get() {
            "true" | "false" => TypeKind::Boolean,
            text if text.parse::<i64>().is_ok() => TypeKind::BigInt,
            text if text.parse::<f64>().is_ok() => TypeKind::Double,
            _ => TypeKind::VarChar(MAX_LENGTH),
        };
        Field::new(0, name, kind.nullable())
    })
}
