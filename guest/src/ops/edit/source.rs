//! The rows of a merge, checked and kept until its commit, which may have to match them more than once.

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use lakelet_contract::{RowKind, WriterSettings};
use roaring::RoaringBitmap;

use crate::base::error::{Error, Result};
use crate::base::features::require;
use crate::format::bucket;
use crate::model::schema::{DATA_EVOLUTION, EngineOptions, Layout, Options};
use crate::model::types::{Field, TypeKind, arrow_schema};
use crate::rows::compute::Rules;
use crate::rows::convert::{Converted, RowConverter, RowRules, read_ipc, respelled};
use crate::rows::engine::Aggregator;
use crate::rows::sort_merge::{DELETE, Merger};
use crate::table::transaction::{Gap, Gaps};
use crate::write::{GapFinder, Input, RowFormat, SpilledBatches, TableWriter};

/// What a writer's settings say of its merges.
#[derive(Clone)]
pub struct Matching {
    on: Vec<usize>,
    deletes: bool,
}

impl Matching {
    pub fn from_settings(layout: &Layout, settings: &WriterSettings) -> Result<Option<Self>> {
        let (names, merges) = (settings.on.clone(), settings.merge);
        if names.is_none() && merges != Some(true) {
            return Ok(None);
        }
        require!(Merge);
        if merges == Some(false) {
            return Err(Error::invalid("`on` is for a merge, and cannot go with `merge=false`"));
        }
        let columns = layout.fields().iter().map(|it| it.name.as_str());
        let named = names.map(|names| layout.schema.positions(&respelled(names, columns), "`on`")).transpose()?;
        let on = match named {
            named if layout.has_key() => whole_key(layout, named)?,
            Some(named) => named,
            None => {
                let message = "this table has no primary key, so name the columns on which rows match with `on`";
                return Err(Error::invalid(format!("{message} (`--on`)")));
            }
        };
        if on.is_empty() {
            return Err(Error::invalid("`on` names no column"));
        }
        if let Some(field) = on
            .iter()
            .map(|&place| &layout.fields()[place])
            .find(|it| it.data_type.kind.is_nested() || it.data_type.kind == TypeKind::BLOB)
        {
            return Err(
                Error::invalid(format!("rows cannot be matched on {}", field.data_type.kind)).in_column(&field.name)
            );
        }
        let deletes = settings.rows.row_kind == Some(RowKind::Delete);
        if settings.rows.row_kind_column.is_some() || settings.rows.sort_by.is_some() {
            return Err(Error::invalid("a merge takes neither `row-kind-column` nor `sort-by`"));
        }
        if deletes && layout.evolves() && !EngineOptions::new(&layout.schema)?.deletion_vectors {
            let message = format!("with `{DATA_EVOLUTION}`, deleting rows needs `deletion-vectors.enabled=true`");
            return Err(Error::unsupported(message).for_option("deletion-vectors.enabled"));
        }
        if layout.has_key() {
            check_row_kinds(layout, deletes)?;
        }
        Ok(Some(Self { on, deletes }))
    }
}

/// The columns that tell a key table's rows apart. Unless keys move, the same one in two partitions is two rows.
fn whole_key(layout: &Layout, named: Option<Vec<usize>>) -> Result<Vec<usize>> {
    let key = layout.schema.positions(&layout.schema.key_columns(), "the primary key")?;
    if named.is_some_and(|named| named.len() != key.len() || named.iter().any(|place| !key.contains(place))) {
        let names: Vec<_> = key.iter().map(|&place| layout.fields()[place].name.as_str()).collect();
        let names = names.join(",");
        return Err(Error::invalid(format!(
            "a table with a primary key is merged on that key; leave `on` (`--on`) out, or give `{names}`"
        )));
    }
    Ok(key)
}

/// A merge must be able to say what becomes of each row.
fn check_row_kinds(layout: &Layout, deletes: bool) -> Result<()> {
    let (rules, refuse) = (EngineOptions::new(&layout.schema)?, |key: &str, reason| Err(Options::fault(key, reason)));
    if layout.schema.options.text("rowkind.field").is_some() {
        return refuse("rowkind.field", "lets each row say what it does, so this table takes writes and no merge");
    }
    if !deletes {
        return Ok(());
    }
    if rules.ignore_delete && !rules.refuses_deletes {
        return refuse("ignore-delete", "is set, so a merge cannot delete this table's rows");
    }
    if Aggregator::new(&layout.schema, &rules)?.is_some_and(|aggregator| !aggregator.delete_removes_row()) {
        return refuse(
            "merge-engine",
            "removes no row by its key without `remove-record-on-delete`; write the deletes",
        );
    }
    Merger::new(layout)?.check_retraction(DELETE)
}

pub struct MergeSource {
    pub layout: Layout,
    pub deletes: bool,
    /// The places of the columns that are kept: those to match on, and then those to change.
    pub places: Vec<usize>,
    pub keys: usize,
    pub batches: SpilledBatches,
    pub rows: u64,
    fields: Vec<Field>,
    /// The places of the input's columns, once there is a row.
    given: Option<Vec<usize>>,
    /// Of the keys, unless they are too many to hold.
    pub hashes: Option<RoaringBitmap>,
    most_hashes: u64,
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
    pub(super) fn new(writer: &TableWriter, Matching { on, deletes }: Matching) -> Result<Self> {
        let (table, layout, workspace) = (writer.table(), writer.layout(), &writer.workspace);
        let to_match = if layout.has_key() { Field::clone } else { keeping_nulls };
        Ok(Self {
            fields: on.iter().map(|&place| to_match(&layout.fields()[place])).collect(),
            layout: layout.clone(),
            deletes,
            keys: on.len(),
            places: on,
            batches: SpilledBatches::new(&workspace.scratch_or_memory(table)),
            rows: 0,
            given: None,
            hashes: Some(RoaringBitmap::new()),
            most_hashes: workspace.own_memory() / 32,
            gaps: Gaps { are_meant: writer.allows_gaps(), ..Gaps::default() },
            finder: GapFinder::new(layout)?,
            computed: writer.computed(),
        })
    }

    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub fn may_have(&self, hash: i32) -> bool {
        self.hashes.as_ref().is_none_or(|hashes| hashes.contains(hash as u32))
    }

    /// One of `batches` as the table's columns. Those that are not kept are null.
    pub fn in_table_order(&self, batch: usize) -> Result<Vec<ArrayRef>> {
        let kept = self.batches.get(batch)?;
        let column = |(place, field): (usize, &Field)| match self.places.iter().position(|&one| one == place) {
            Some(slot) => kept[slot].clone(),
            None => new_null_array(&field.data_type.kind.arrow_type(), kept[0].len()),
        };
        Ok(self.layout.fields().iter().enumerate().map(column).collect())
    }

    /// The table's columns for rows that match none, from those in `fields`. The others get their defaults.
    pub fn to_insert(&self, columns: Vec<ArrayRef>) -> Result<Vec<ArrayRef>> {
        let batch = RecordBatch::try_new(arrow_schema(&self.fields), columns)?;
        let converter = RowConverter::new(self.layout.fields(), computing(self.computed.only_stored()))?;
        Ok(converter.with_roles(&self.layout.partition, &[]).convert(&batch)?.columns)
    }

    pub(super) fn end_input(&mut self) {
        // No two rows of a merge are for the same stored row.
        self.gaps.fields = self.finder.finish().into_iter().map(|gap| Gap { hits_own_rows: false, ..gap }).collect();
    }

    pub(super) fn write(&mut self, input: &Input, format: RowFormat, rows: Vec<u8>) -> Result<()> {
        if input.begins_with(format) {
            self.finder.begin_input(self.rows);
        }
        let whole = RowConverter::new(self.layout.fields(), computing(self.computed.clone()))?.in_file(input.path())?;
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

    fn add(
        &mut self,
        mut given: Vec<usize>,
        path: &str,
        convert: &dyn Fn(&RowConverter) -> Result<Converted>,
    ) -> Result<()> {
        let on = &self.places[..self.keys];
        let computed = self.computed.for_merge(self.layout.fields(), &mut given, on, self.deletes)?;
        if self.given.is_none() {
            self.settle_columns(&given)?;
        }
        let first = self.given.get_or_insert_with(|| given.clone());
        if let Some(&odd) = first.iter().chain(&given).find(|place| first.contains(place) != given.contains(place)) {
            return Err(crate::rows::convert::uneven_rows(&self.layout.fields()[odd].name).at_index(0));
        }
        let field = |place: &usize| match self.places.iter().position(|kept| kept == place) {
            Some(kept) => self.fields[kept].clone(),
            None => self.layout.fields()[*place].clone(),
        };
        let fields: Vec<_> = given.iter().map(field).collect();
        let converter = RowConverter::new(&fields, computing(computed))?.in_file(path)?;
        let Converted { columns: converted, presence, .. } =
            convert(&converter.noting_presence(!self.deletes && !self.gaps.are_meant))?;
        self.finder.add(&presence);
        let column = |place: &usize| Some(converted[given.binary_search(place).ok()?].clone());
        let columns: Vec<_> = self.places.iter().filter_map(column).collect();
        self.rows += columns[0].len() as u64;
        self.hashes.take_if(|_| self.rows > self.most_hashes);
        if let Some(hashes) = &mut self.hashes {
            let (types, places): (Vec<_>, Vec<_>) =
                self.fields.iter().map(|it| it.data_type.kind.clone()).zip(0..self.keys).unzip();
            hashes.extend(bucket::hashes(&types, &columns, &places)?.into_iter().map(|hash| hash as u32));
        }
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
        let counts = |place: &usize| !self.deletes || rules.sequence_fields.contains(place);
        let changed: Vec<_> = given.iter().copied().filter(|it| counts(it) && !self.places.contains(it)).collect();
        let aggregator = if self.layout.has_key() { Aggregator::new(&self.layout.schema, &rules)? } else { None };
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
        self.fields.extend(changed.iter().map(|&place| self.layout.fields()[place].clone()));
        self.places.extend(changed);
        Ok(())
    }
}
