//! The rows to write so that the table's engine arrives at the wanted ones, or else the option that forbids it.
//!
//! What an engine that folds rows will make of them is found by trying.

use std::cmp::Ordering;

use arrow_array::{Array, ArrayRef, UInt32Array, new_null_array};
use arrow_select::take::take;

use crate::base::error::{Error, Result};
use crate::model::datum::{self, Cells, Datum};
use crate::model::schema::{EngineKind, EngineOptions, Layout, Options};
use crate::rows::convert::{placeholder, without_row};
use crate::rows::engine::{Aggregator, Input, ReplacedBy};
use crate::rows::sort_merge::{DELETE, INSERT, Merger, retracts};

const ROW_KINDS: &str = "rowkind.field";

/// Its methods take and give the table's columns.
pub struct Engine<'a> {
    layout: &'a Layout,
    pub rules: EngineOptions,
    aggregator: Option<Aggregator>,
    /// The place of `rowkind.field`.
    kinds: Option<usize>,
}

impl<'a> Engine<'a> {
    pub fn new(layout: &'a Layout) -> Result<Self> {
        let (rules, name) = (EngineOptions::new(&layout.schema)?, layout.schema.options.text(ROW_KINDS));
        let kinds = layout.fields().iter().position(|field| Some(field.name.as_str()) == name);
        Ok(Self { layout, aggregator: Aggregator::new(&layout.schema, &rules)?, rules, kinds })
    }

    pub fn folds(&self) -> bool {
        self.aggregator.is_some()
    }

    /// Whether a row that follows a delete of its key is always seen as it is.
    pub fn forgets_deletes(&self) -> bool {
        !self.folds() && self.rules.sequence_fields.is_empty()
    }

    /// Whether its methods need the stored values of a column for every change. An update needs those that stay too.
    pub fn needs(&self, place: usize) -> bool {
        self.folds() || self.rules.sequence_fields.contains(&place) || self.kinds == Some(place)
    }

    /// A delete has the whole stored row where that does no harm.
    pub fn deletes(&self, stored: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let (layout, rows, groups) = (self.layout, stored[0].len(), self.aggregator.as_ref().map(Aggregator::groups));
        if self.rules.ignore_delete && !self.rules.refuses_deletes {
            return Err(Options::fault("ignore-delete", "is set, so this table's rows cannot be deleted"));
        }
        if self
            .aggregator
            .as_ref()
            .is_some_and(|it| !it.delete_removes_row() && !it.groups().iter().any(|it| it.deletes_row))
        {
            let engine = self.rules.engine.name();
            let reason = format!("is {engine}, which removes no row without `{engine}.remove-record-on-delete`");
            return Err(Options::fault("merge-engine", &reason));
        }
        Merger::new(layout)?.check_retraction(DELETE)?;
        let orders = groups.into_iter().flatten().flat_map(|group| &group.sequence);
        let kept: Vec<_> =
            layout.key.iter().chain(&layout.partition).chain(&self.rules.sequence_fields).chain(orders).collect();
        let column = |(place, column): (usize, &ArrayRef)| match () {
            // A later row may start from the values of a delete, under an engine that folds.
            () if kept.contains(&&place) || !self.folds() => Ok(column.clone()),
            () if self.kinds == Some(place) => {
                Datum::Bytes(b"-D".into()).repeat(&layout.fields()[place].data_type.kind, rows)
            }
            () => self.blank(place, rows),
        };
        let deletes = stored.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        if self
            .fold(&[(stored, &vec![INSERT; rows]), (&deletes, &vec![DELETE; rows])])?
            .is_some_and(|it| it.1.contains(&INSERT))
        {
            let reason = "removes no row whose sequence in that group is null";
            return Err(Options::fault("partial-update.remove-record-on-sequence-group", reason));
        }
        Ok(deletes)
    }

    /// `wanted` differs from `stored` at the places `changed` at most.
    pub fn updates(&self, stored: &[ArrayRef], wanted: &[ArrayRef], changed: &[usize]) -> Result<Vec<ArrayRef>> {
        if self.rules.engine == EngineKind::FirstRow {
            return Err(Options::fault("merge-engine", "is first-row, which keeps each row as it first came"));
        }
        if self.kinds.is_some_and(|place| changed.contains(&place) && *stored[place] != *wanted[place]) {
            return Err(Options::fault(ROW_KINDS, "names this column, so it says what a row did and cannot be set"));
        }
        self.check_order(stored, wanted, "row")?;
        let (mut written, live) = (self.parts(wanted, changed, true)?, vec![INSERT; stored[0].len()]);
        let Some((folded, _)) = self.fold(&[(stored, &live), (&written, &live)])? else { return Ok(written) };
        // A sum takes the difference. With any other function the next trial fails.
        for place in (0..wanted.len()).filter(|&place| *folded[place] != *wanted[place]) {
            written[place] = self.difference(place, &wanted[place], &stored[place]).ok_or_else(|| self.fault(place))?;
        }
        self.check_result(&[(stored, &live), (&written, &live)], wanted).map(|()| written)
    }

    /// Refuses new rows that would be seen otherwise. `deleted` is what the table still holds of their keys.
    pub fn check_inserts(&self, deleted: Option<(&[ArrayRef], &[i8])>, wanted: &[ArrayRef]) -> Result<()> {
        let (Some(aggregator), new) = (&self.aggregator, (wanted, &vec![INSERT; wanted[0].len()][..])) else {
            return deleted.map_or(Ok(()), |deleted| self.check_order(deleted.0, wanted, "delete"));
        };
        match deleted {
            // A row that is alone stays as it is, unless a lookup folds it.
            None if self.rules.needs_lookup => self.check_result(&[new], wanted),
            None => Ok(()),
            Some(deleted) => {
                self.check_order(deleted.0, wanted, "delete")?;
                // `first_value` remembers that a row came before the delete, so one stands in for that.
                let skipped =
                    usize::from(!aggregator.delete_removes_row() || deleted.1.iter().any(|&kind| kind != DELETE));
                self.check_result(&[new, deleted, new][skipped..], wanted)
            }
        }
    }

    /// Rows that leave all but the `changed` columns as they are, and hand those to the engine.
    /// `is_tried` says whether the caller will check the result.
    pub fn parts(&self, wanted: &[ArrayRef], changed: &[usize], is_tried: bool) -> Result<Vec<ArrayRef>> {
        let (layout, Some(aggregator)) = (self.layout, &self.aggregator) else { return Ok(wanted.to_vec()) };
        let column = |(place, column): (usize, &ArrayRef)| {
            let field = &layout.fields()[place];
            let is_given =
                [changed, &layout.partition, &self.rules.sequence_fields].iter().any(|it| it.contains(&place));
            match (aggregator.replaced_by(place), field.data_type.nullable) {
                _ if is_given => Ok(column.clone()),
                (ReplacedBy::ValuesAndNulls, _) | (ReplacedBy::Values, false) => Ok(column.clone()),
                (ReplacedBy::Nothing, false) if !is_tried => {
                    let message =
                        "the input lacks this column, which is NOT NULL, and its function would take any value in";
                    Err(Error::invalid(message).in_column(&field.name))
                }
                // Most functions give the stored value back for itself. For a sum, the difference is taken next.
                (_, false) => Ok(column.clone()),
                (_, true) => Ok(new_null_array(column.data_type(), column.len())),
            }
        };
        let parts = wanted.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
        self.check_values(&parts).map(|()| parts)
    }

    pub fn check_values(&self, columns: &[ArrayRef]) -> Result<()> {
        self.aggregator.as_ref().map_or(Ok(()), |aggregator| aggregator.check_values(columns))
    }

    /// For each new row, whether it loses by `sequence.field` to the stored one. To lose by a null is an error.
    pub fn are_late(&self, stored: &[ArrayRef], new: &[ArrayRef], what: &str) -> Result<Vec<bool>> {
        let places = &self.rules.sequence_fields;
        let (olds, news) = (Cells::of(stored, places)?, Cells::of(new, places)?);
        let is_late = |row: usize| {
            for ((old, new), &place) in olds.iter().zip(&news).zip(places) {
                let (new, old) = (new.get(row), old.get(row));
                match new.cmp(&old) {
                    Ordering::Equal => {}
                    _ if new.is_null() => {
                        let message = format!(
                            "this row needs a value in this column of `sequence.field`, since a null loses to \
                            the stored {what} of its key"
                        );
                        let error = Error::invalid(message).in_column(&self.layout.fields()[place].name);
                        return Err(error.for_option("sequence.field").at_index(row));
                    }
                    order => return Ok(!old.is_null() && order.is_lt() != self.rules.sequence_descends),
                }
            }
            Ok(false)
        };
        (0..new[0].len()).map(is_late).collect()
    }

    fn check_order(&self, stored: &[ArrayRef], new: &[ArrayRef], what: &str) -> Result<()> {
        self.are_late(stored, new, what)?.iter().position(|&is_late| is_late).map_or(Ok(()), |row| {
            let reason = format!("would make a new row lose to the stored {what} of its key, whose sequence is later");
            Err(Options::fault("sequence.field", &reason).at_index(row))
        })
    }

    /// What each key's rows become, given as one batch for each of its versions. Nothing if the engine does not fold.
    fn fold(&self, versions: &[(&[ArrayRef], &[i8])]) -> Result<Option<(Vec<ArrayRef>, Vec<i8>)>> {
        let Some(aggregator) = &self.aggregator else { return Ok(None) };
        let inputs: Vec<_> = versions.iter().map(|&(columns, kinds)| Input { columns, kinds }).collect();
        let rows = (0..versions[0].1.len()).flat_map(|row| (0..versions.len()).map(move |batch| (batch, row)));
        let rows: Vec<_> = rows.collect();
        aggregator
            .fold(&inputs, &mut rows.chunks(versions.len()).map(|group| (group, false)))
            .map(Some)
            .map_err(without_row)
    }

    fn check_result(&self, versions: &[(&[ArrayRef], &[i8])], wanted: &[ArrayRef]) -> Result<()> {
        let Some((folded, kinds)) = self.fold(versions)? else { return Ok(()) };
        if kinds.iter().any(|&kind| retracts(kind)) {
            let reason = "keeps a deleted key away until a row has a later sequence in that group";
            return Err(Options::fault("partial-update.remove-record-on-sequence-group", reason));
        }
        let moves = |place: &&usize| versions.iter().any(|version| *version.0[**place] != *wanted[**place]);
        if let Some(&place) = self.layout.partition.iter().find(moves) {
            let reason = format!("is {}, under which a key stays in its first partition", self.rules.engine.name());
            return Err(Options::fault("merge-engine", &reason).in_column(&self.layout.fields()[place].name));
        }
        (0..wanted.len()).find(|&place| *folded[place] != *wanted[place]).map_or(Ok(()), |place| Err(self.fault(place)))
    }

    /// Of whole numbers and decimals, if it fits their type.
    fn difference(&self, place: usize, wanted: &ArrayRef, stored: &ArrayRef) -> Option<ArrayRef> {
        let kind = Some(&self.layout.fields()[place].data_type.kind).filter(|_| wanted.data_type().is_numeric())?;
        let (news, olds) = (Cells::new(wanted).ok()?, Cells::new(stored).ok()?);
        let difference = |row| match (news.get(row), olds.get(row)) {
            (Datum::Int(new), Datum::Int(old)) => new.checked_sub(old).map(Datum::Int),
            (Datum::Float(new), Datum::Float(old)) if new == old => Some(Datum::Float(0.0)),
            (new, Datum::Null) => Some(new),
            _ => None,
        };
        datum::column(kind, &(0..wanted.len()).map(difference).collect::<Option<Vec<_>>>()?).ok()
    }

    fn blank(&self, place: usize, rows: usize) -> Result<ArrayRef> {
        let data_type = &self.layout.fields()[place].data_type;
        match data_type.nullable {
            true => Ok(new_null_array(&data_type.kind.arrow_type(), rows)),
            false => Ok(take(&placeholder(&data_type.kind)?, &UInt32Array::from_value(0, rows), None)?),
        }
    }

    /// Names the option by which a column's values are merged.
    fn fault(&self, place: usize) -> Error {
        let (options, name) = (&self.layout.schema.options, self.layout.fields()[place].name.as_str());
        let is_its_group = |key: &&String| {
            let sequence = key.strip_prefix("fields.").and_then(|rest| rest.strip_suffix(".sequence-group"));
            sequence.is_some_and(|sequence| sequence.split(',').chain(options.names(key)).any(|it| it == name))
        };
        let (own, group) = (format!("fields.{name}.aggregate-function"), options.0.keys().find(is_its_group));
        let keys = [own.as_str(), group.map_or("", String::as_str), "fields.default-aggregate-function"];
        let key = keys.into_iter().find(|key| options.text(key).is_some()).unwrap_or("merge-engine");
        let reason = format!(
            "is `{}`, so the stored value and the new one would be merged into another than this statement asks for",
            options.text(key).unwrap_or_default()
        );
        Options::fault(key, &reason).in_column(name)
    }
}
