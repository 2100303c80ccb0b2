//! Whole rows: matches input columns to the table's, and applies kinds and defaults.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, Int8Array, RecordBatch, Scalar, UInt32Array, new_empty_array};
use arrow_schema::Schema;
use arrow_select::filter::filter;
use arrow_select::take::take;
use arrow_select::zip::zip;

use super::column::{Source, checked_dictionary};
use super::computed::{Operand, compute};
use super::defaults::{default_value, placeholder};
use super::fault::{with_first_bad_row, within};
use super::folders::{FolderValue, folders_of};
use super::ipc_schema::check_schema;
use super::json::{count_json_rows, split_lines};
use super::kinds::{Kinds, RowKindSource, RowRules, no_retractions};
use super::names::Names;
use super::presence::Presence;
use super::size::{Tally, bytes_in, ensure_fits, ensure_input_fits};
use crate::base::error::{Error, Result};
use crate::model::types::{Field, MAX_LENGTH, TypeKind, fields_from_arrow};
use crate::rows::compute::{Rule, field_named};

/// Rows that are fit to store.
#[derive(Clone, Debug)]
pub struct Converted {
    /// Every table column in order, of exactly `TypeKind::arrow_type` unless its dictionary was to be kept.
    /// A null's slot holds any bits.
    pub columns: Vec<ArrayRef>,
    /// 0 for +I, 1 for -U, 2 for +U and 3 for -D. Absent when all are +I.
    pub kinds: Option<Int8Array>,
    pub input_rows: usize,
    /// The input index of each row, if the ignore rules dropped any.
    pub kept: Option<UInt32Array>,
    /// Empty unless the converter was asked to note it.
    pub presence: Presence,
}

impl Converted {
    /// Restates an error's row as that of the input.
    pub fn locate(&self, error: Error) -> Error {
        match error.place.row {
            Some(row) => error.at_index(self.input_row(row as usize - 1)),
            None => error,
        }
    }

    /// Where a row was in the input.
    pub fn input_row(&self, row: usize) -> usize {
        self.kept.as_ref().map_or(row, |kept| kept.value(row) as usize)
    }
}

pub struct RowConverter {
    /// The table's columns, and then the input's columns that are not kept: that of kinds, those that rules read,
    /// and the previous sequence.
    columns: Vec<Column>,
    stored: usize,
    kind_slot: Option<usize>,
    names: Names,
    rules: RowRules,
    notes_presence: bool,
}

struct Column {
    field: Field,
    /// A default that we cannot read fails only the rows that need it.
    default: Option<Result<ArrayRef>>,
    /// Likewise, for the value in the path of the file at hand.
    folder: Option<Result<FolderValue>>,
    needed_to_retract: bool,
    partitions: bool,
    is_sequence: bool,
    keeps_dictionary: bool,
}

impl RowConverter {
    pub fn new(fields: &[Field], rules: RowRules) -> Result<Self> {
        let mut columns = fields.iter().map(|field| Column::new(field, &rules)).collect::<Result<Vec<_>>>()?;
        let slot_of = |name: &str| fields.iter().position(|field| field.name == name);
        let kind_slot = match &rules.kinds {
            RowKindSource::Delete if !rules.accepts_retractions && !rules.ignore_delete => return Err(no_retractions()),
            RowKindSource::Insert | RowKindSource::Delete => None,
            RowKindSource::Column(name) if slot_of(name).is_none() => {
                columns.push(Column::new(&Field::new(-1, name, TypeKind::VarChar(MAX_LENGTH).nullable()), &rules)?);
                Some(fields.len())
            }
            RowKindSource::Column(name) | RowKindSource::Field(name) => {
                let slot = slot_of(name).filter(|&slot| fields[slot].data_type.kind.is_text());
                Some(slot.ok_or_else(|| Error::invalid("row kinds need a text column of this name").in_column(name))?)
            }
        };
        for name in rules.computed.all.iter().flat_map(|rule| &rule.reads).filter(|name| slot_of(name).is_none()) {
            let unkept: Vec<_> = columns[fields.len()..].iter().map(|column| column.field.clone()).collect();
            if field_named(&unkept, name).is_none() {
                columns.push(Column::new(&Field::new(-1, name, TypeKind::VarChar(MAX_LENGTH).nullable()), &rules)?);
            }
        }
        if let Some(previous) = &rules.previous {
            for field in previous.places.iter().map(|&place| &fields[place]) {
                let (name, kind) = (format!("{}{}", previous.prefix, field.name), field.data_type.kind.clone());
                columns.push(Column::new(&Field::new(-1, name, kind.nullable()), &rules)?);
            }
        }
        let names = Names::of_columns(columns.iter().map(|column| column.field.name.as_str()));
        Ok(Self { columns, stored: fields.len(), kind_slot, names, rules, notes_presence: false })
    }

    /// Takes the places of the partition columns, and of those of `sequence.field`.
    pub fn with_roles(mut self, partition: &[usize], sequence: &[usize]) -> Self {
        partition.iter().for_each(|&place| self.columns[place].partitions = true);
        sequence.iter().for_each(|&place| self.columns[place].is_sequence = true);
        self
    }

    /// Lets text stay in a dictionary that `picked` takes, but for the columns in these places.
    pub fn keep_dictionaries(&mut self, except: &[usize]) {
        for (place, column) in self.columns.iter_mut().enumerate() {
            column.keeps_dictionary = column.default.is_none() && !column.is_sequence && !except.contains(&place);
        }
    }

    pub fn noting_presence(self, notes_presence: bool) -> Self {
        Self { notes_presence, ..self }
    }

    /// From now on, this path's `key=value` folders give the columns that rows lack.
    pub fn in_file(mut self, path: &str) -> Result<Self> {
        let folders = folders_of(path, &self.names)?;
        for (slot, column) in self.columns.iter_mut().enumerate() {
            let own: Vec<_> = folders.iter().filter(|(named, _)| *named == slot).map(|(_, folder)| *folder).collect();
            column.folder = (!own.is_empty()).then(|| FolderValue::new(&own, &column.field));
        }
        Ok(self)
    }

    /// Finds what is wrong whatever the rows hold: names, missing columns and types that never convert.
    pub fn check_columns(&self, input: &Schema) -> Result<()> {
        check_schema(input)?;
        for (slot, (column, place)) in self.columns.iter().zip(self.bind(input)?).enumerate() {
            if let Some(place) = place.filter(|_| !self.is_only_for_rules(slot)) {
                let no_rows = Source::of(input.field(place), new_empty_array(input.field(place).data_type()));
                no_rows.convert(&column.field.data_type.kind, None).map_err(|error| column.name(error))?;
            }
        }
        Ok(())
    }

    pub fn convert(&self, batch: &RecordBatch) -> Result<Converted> {
        let places = self.bind(batch.schema_ref())?;
        let unkept = (0..places.len()).filter(|&slot| self.is_only_for_rules(slot)).filter_map(|slot| places[slot]);
        let declared = fields_from_arrow(&unkept.map(|place| batch.schema_ref().fields()[place].clone()).collect())?;
        with_first_bad_row(batch.num_rows(), |rows| {
            let source = |place: &Option<usize>| match *place {
                Some(place) => Source::of(batch.schema_ref().field(place), batch.column(place).slice(0, rows)),
                None => Source::Absent(rows),
            };
            self.convert_sources(places.iter().map(source).collect(), &declared, rows)
        })
    }

    pub fn convert_json_lines(&self, lines: &[u8]) -> Result<Converted> {
        ensure_input_fits(lines.len() as u64)?;
        with_first_bad_row(count_json_rows(lines), |rows| {
            self.convert_sources(split_lines(lines, rows, &self.names)?, &[], rows)
        })
    }

    /// The places of the columns that a batch gives, unless it has no row.
    pub fn given_in(&self, batch: &RecordBatch) -> Result<Option<Vec<usize>>> {
        let places = self.names.bind(batch.schema_ref().fields())?;
        let is_given = |&slot: &usize| places[slot].is_some() || self.columns[slot].folder.is_some();
        Ok((batch.num_rows() > 0).then(|| (0..self.stored).filter(is_given).collect()))
    }

    /// Every line must give the same columns.
    pub fn given_in_json_lines(&self, lines: &[u8]) -> Result<Option<Vec<usize>>> {
        let rows = count_json_rows(lines);
        let sources = self.with_folders(split_lines(lines, rows, &self.names)?, rows)?;
        for (column, source) in self.columns[..self.stored].iter().zip(&sources) {
            if let Some(odd) = (1..rows).find(|&row| source.lacks(row) != source.lacks(0)) {
                return Err(uneven_rows(&column.field.name).at_index(odd));
            }
        }
        Ok((rows > 0).then(|| (0..self.stored).filter(|&slot| !sources[slot].lacks(0)).collect()))
    }

    /// The place of each column in the input, which must have those that every row needs.
    fn bind(&self, input: &Schema) -> Result<Vec<Option<usize>>> {
        let places = self.names.bind(input.fields())?;
        for (slot, column) in self.columns.iter().enumerate().filter(|(slot, _)| places[*slot].is_none()) {
            let needed_to_add = !column.field.data_type.nullable && column.default.is_none();
            let reason = match self.rules.kinds {
                _ if column.folder.is_some() => continue,
                _ if self.rules.computed.all.iter().any(|rule| rule.column == column.field.name) => continue,
                _ if self.kind_slot == Some(slot) && column.default.is_none() => "which holds the row kinds",
                RowKindSource::Delete if column.needed_to_retract => "which is needed to delete a row",
                RowKindSource::Delete => continue,
                _ if needed_to_add && (self.kind_slot.is_none() || column.needed_to_retract) => {
                    "which is NOT NULL and has no default"
                }
                _ => continue,
            };
            return Err(column.name(Error::invalid(format!("the input lacks this column, {reason}"))));
        }
        Ok(places)
    }

    fn with_folders<'a>(&'a self, sources: Vec<Source<'a>>, rows: usize) -> Result<Vec<Source<'a>>> {
        let fill = |(column, source): (&'a Column, Source<'a>)| match &column.folder {
            Some(Ok(folder)) => Ok(folder.fill(source)),
            Some(Err(error)) => match (0..rows).find(|&row| source.lacks(row)) {
                Some(row) => Err(column.name(error.clone()).at_index(row)),
                None => Ok(source),
            },
            None => Ok(source),
        };
        self.columns.iter().zip(sources).map(fill).collect()
    }

    fn is_only_for_rules(&self, slot: usize) -> bool {
        slot >= self.stored && self.kind_slot != Some(slot)
    }

    /// Converts a column for a rule, unless `ready` has it. `declared` has the types of columns that are not kept.
    fn operand<'a>(
        &self,
        (slot, source): (usize, &'a Source),
        ready: &mut Option<ArrayRef>,
        declared: &[Field],
        kinds: &Kinds,
    ) -> Result<Operand<'a>> {
        let column = &self.columns[slot];
        let mut field = column.field.clone();
        if let Some(own) = field_named(declared, &field.name).filter(|_| self.is_only_for_rules(slot)) {
            field.data_type = own.data_type.clone();
        }
        let values = ready.take().map_or_else(|| source.convert(&field.data_type.kind, kinds.kept.as_ref()), Ok);
        let values = ready.insert(values.map_err(|error| column.name(error))?).clone();
        Ok(Operand { field, source, values })
    }

    /// Gives the slot of the rule's column, and its new values.
    fn apply(
        &self,
        rule: &Rule,
        sources: &[Source],
        ready: &mut [Option<ArrayRef>],
        declared: &[Field],
        kinds: &Kinds,
    ) -> Result<Option<(usize, Source<'static>)>> {
        let slot = self.names.find(&rule.column)?;
        let target = self.operand((slot, &sources[slot]), &mut ready[slot], declared, kinds)?;
        let adds_rows = kinds.additions.as_ref().map_or(0, |it| it.null_count()) < target.values.len();
        let mut inputs = Vec::<Operand>::new();
        for name in &rule.reads {
            let slot = self.names.find(name)?;
            if adds_rows && self.is_only_for_rules(slot) && matches!(sources[slot], Source::Absent(_)) {
                return Err(rule
                    .refusal("reads this column, which neither the table nor the input has")
                    .in_column(name));
            }
            let mut input = self.operand((slot, &sources[slot]), &mut ready[slot], declared, kinds)?;
            if let Some(default) = self.columns[slot].default.as_ref().filter(|_| input.values.null_count() > 0) {
                input.values = fill_nulls(&input.values, default.clone()?)?;
            }
            if inputs.iter().all(|earlier| earlier.field.name != input.field.name) {
                inputs.push(input);
            }
        }
        Ok(compute((rule, &self.rules.computed), &target, &inputs, kinds)?.map(|source| (slot, source)))
    }

    fn convert_sources(&self, sources: Vec<Source>, declared: &[Field], rows: usize) -> Result<Converted> {
        ensure_fits(rows as u64 * size_of::<u64>() as u64)?;
        let mut sources = self.with_folders(sources, rows)?;
        let kinds = match self.kind_slot {
            Some(slot) => {
                let column = &self.columns[slot];
                (column.convert(&sources[slot], None, &Kinds::default()))
                    .and_then(|texts| Kinds::parse(texts.as_string(), &self.rules))
                    .map_err(|error| column.name(error))?
            }
            None if self.rules.kinds == RowKindSource::Delete => Kinds::deletes(rows, &self.rules)?,
            None => Kinds::default(),
        };
        let mut ready = vec![None; sources.len()];
        for rule in &self.rules.computed.all {
            if let Some((slot, source)) = self.apply(rule, &sources, &mut ready, declared, &kinds)? {
                (sources[slot], ready[slot]) = (source, None);
            }
        }
        let (mut tally, mut presence) = (Tally::default(), Presence::default());
        let adds_rows = kinds.additions.as_ref().map_or(0, |additions| additions.null_count()) < rows;
        let mut columns = Vec::with_capacity(self.stored);
        for ((column, source), ready) in self.columns[..self.stored].iter().zip(&sources).zip(ready) {
            let ready = ready.or_else(|| column.dictionary(source).filter(|_| kinds.kept.is_none()));
            let array = column.convert(source, ready, &kinds).map_err(|error| column.name(error))?;
            tally.add(&array)?;
            if self.notes_presence && adds_rows {
                presence.see_column(&column.field, source, &array);
            }
            columns.push(array);
        }
        let kept = kinds.kept.as_ref().map(|kept| kept.valid_indices().map(|index| index as u32).collect());
        let old = self.columns.iter().zip(&sources).skip(sources.len() - self.previous_columns());
        let old = old.map(|(column, source)| column.convert(source, None, &kinds)).collect::<Result<Vec<_>>>()?;
        let converted = Converted { columns, kinds: kinds.into_array(), input_rows: rows, kept, presence };
        if let Some(previous) = &self.rules.previous {
            let new: Vec<_> = previous.places.iter().map(|&place| converted.columns[place].clone()).collect();
            previous.check(&old, &new).map_err(|error| converted.locate(error))?;
        }
        Ok(converted)
    }

    fn previous_columns(&self) -> usize {
        self.rules.previous.as_ref().map_or(0, |previous| previous.places.len())
    }
}

impl Column {
    fn new(field: &Field, rules: &RowRules) -> Result<Self> {
        if let Some(kind) = field.data_type.kind.find(&|kind| matches!(kind, TypeKind::Unsupported(_))) {
            return Err(
                Error::unsupported(format!("this build does not support the type {kind}")).in_column(&field.name)
            );
        }
        let needed_to_retract = rules.needed_to_retract.contains(&field.name);
        let default = default_value(field).filter(|_| !rules.ignores_defaults);
        Ok(Self {
            field: field.clone(),
            default,
            folder: None,
            needed_to_retract,
            partitions: false,
            is_sequence: false,
            keeps_dictionary: false,
        })
    }

    fn name(&self, error: Error) -> Error {
        within(error, &self.field.name)
    }

    fn dictionary(&self, source: &Source) -> Option<ArrayRef> {
        let (Source::Arrow(array), data_type) = (source, &self.field.data_type) else { return None };
        let is_kept = self.keeps_dictionary && (data_type.nullable || array.null_count() == 0);
        is_kept.then(|| checked_dictionary(array, &data_type.kind))?
    }

    /// The values of the kept rows. `ready` is the source in the column's type, if a rule has needed that.
    fn convert(&self, source: &Source, ready: Option<ArrayRef>, kinds: &Kinds) -> Result<ArrayRef> {
        let data_type = &self.field.data_type;
        let mut array = ready.map_or_else(|| source.convert(&data_type.kind, kinds.kept.as_ref()), Ok)?;
        if self.needed_to_retract
            && let Some(&index) = kinds.retractions.iter().find(|&&index| source.lacks(index))
        {
            return Err(Error::invalid("the input lacks this column, which is needed to delete a row").at_index(index));
        }
        if self.is_sequence
            && let Some(&index) = kinds.retractions.iter().find(|&&index| array.is_null(index))
        {
            let message = "a -D or -U row needs a value in this column of `sequence.field`, since a null loses to \
                the stored row; give one that does not, or delete by the key alone with `merge`";
            return Err(Error::invalid(message).at_index(index));
        }
        if self.default.is_none() {
            let required = if self.needed_to_retract { &kinds.kept } else { &kinds.additions };
            source.check_nulls(&array, data_type, required.as_ref())?;
            let adds = |index: usize| kinds.additions.as_ref().is_none_or(|additions| additions.is_valid(index));
            if self.partitions
                && array.null_count() > 0
                && let Some(index) = (0..array.len()).find(|&index| source.lacks(index) && adds(index))
            {
                let message = format!(
                    "the input lacks this partition column; add it, with nulls for the null partition, \
                    or put the file in a folder `{}=VALUE`",
                    self.field.name
                );
                return Err(Error::invalid(message).at_index(index));
            }
        }
        if let Some(kept) = &kinds.kept {
            array = filter(&array, &BooleanArray::from(kept.inner().clone()))?;
        }
        match &self.default {
            _ if array.null_count() == 0 => Ok(array),
            Some(default) => fill_nulls(&array, default.clone()?),
            None if data_type.nullable => Ok(array),
            None => fill_nulls(&array, placeholder(&data_type.kind)?),
        }
    }
}

pub fn uneven_rows(column: &str) -> Error {
    Error::invalid("some rows have this column and others lack it; all rows of a merge need the same").in_column(column)
}

fn fill_nulls(array: &ArrayRef, value: ArrayRef) -> Result<ArrayRef> {
    let Some(nulls) = array.nulls() else { return Ok(Arc::clone(array)) };
    ensure_fits(bytes_in(array, 0..array.len()) + bytes_in(&value, 0..1) * nulls.null_count() as u64)?;
    if nulls.null_count() == array.len() {
        return Ok(take(&value, &UInt32Array::from_value(0, array.len()), None)?);
    }
    Ok(zip(&BooleanArray::from(nulls.inner().clone()), array, &Scalar::new(value))?)
}
