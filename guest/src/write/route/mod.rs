//! The jobs that check a batch of input and split it by partition and bucket.

pub mod assign;
pub mod dynamic;
pub mod partitions;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, Int8Array, RecordBatch};
use arrow_select::concat::concat_batches;
use lakelet_contract::SPARSE_KEY;
use lakelet_kernels::{order, picked};
use serde::{Deserialize, Serialize};

use self::partitions::Partitions;
use super::buffer::pieces::{self, Piece, PieceReader, PieceWriter, Target};
use super::files::segments::bytes_of;
use super::input::Spooled;
use super::jobs::RowFormat;
use crate::base::env::Storage;
use crate::base::error::{Error, Result};
use crate::format::manifest::BucketId;
use crate::format::{binary_row, bucket};
use crate::model::datum::Datum;
use crate::model::schema::{BucketMode, EngineOptions, Layout, POSTPONED, STAGED};
use crate::model::types::arrow_schema;
use crate::rows::convert::{Converted, Presence, RowConverter, RowRules, read_ipc};
use crate::rows::engine::Aggregator;
use crate::rows::expression::{Columns, Condition, Statement};
use crate::rows::sort_merge::{DELETE, Merger, UPDATE_BEFORE};

/// For each bucket, its pieces in the order of the input.
pub type Pieces = Vec<(BucketId, Piece)>;

#[derive(Serialize, Deserialize)]
pub struct RouteJob {
    pub target: Target,
    pub format: RowFormat,
    /// How many rows the transaction had before these.
    pub earlier_rows: u64,
    /// The file that they come from, or nothing.
    pub path: String,
    /// When the transaction began, for computed columns that read the clock.
    pub now: i64,
    /// In place of a payload.
    pub spooled: Option<Spooled>,
}

/// Splits pieces, each with its partition, by the bucket that the payload has for each row.
#[derive(Serialize, Deserialize)]
pub struct SplitJob {
    pub target: Target,
    pub pieces: Vec<(Vec<u8>, Piece)>,
}

#[derive(Serialize, Deserialize)]
pub struct Routed {
    pub pieces: Pieces,
    /// Where buckets are dynamic and yet to be given, each row's hash, piece after piece.
    #[serde(with = "serde_bytes")]
    pub hashes: Vec<u8>,
    /// For a key table.
    pub presence: Presence,
}

/// Where rows go.
#[derive(Default)]
pub struct Destinations {
    partitions: Partitions,
    /// Each row's `destination`.
    rows: Vec<u64>,
}

/// For the rows of a write that come from `path`.
pub fn converter(layout: &Layout, rules: RowRules, path: &str) -> Result<RowConverter> {
    let sequence = EngineOptions::new(&layout.schema)?.sequence_fields;
    RowConverter::new(layout.fields(), rules)?.with_roles(&layout.partition, &sequence).in_file(path)
}

pub fn route(
    layout: &Layout,
    mut rules: RowRules,
    job: &RouteJob,
    payload: Vec<u8>,
    scratch: &Storage,
) -> Result<Routed> {
    let payload = job.spooled.as_ref().map_or(Ok(payload), |spooled| spooled.take(scratch))?;
    rules.computed.now = job.now;
    let bind = |(text, parameters): (String, _)| {
        Statement::new(parameters, job.now).condition("where", &text, &Columns::of(layout.fields()))
    };
    let within = rules.within.take().map(bind).transpose()?;
    let mut converter = converter(layout, rules, &job.path)?.noting_presence(layout.has_key());
    let schema = arrow_schema(&pieces::fields(layout));
    let (mut destinations, mut batches) = (Destinations::default(), Vec::new());
    let options = EngineOptions::new(&layout.schema)?;
    let aggregator = if layout.has_key() { Aggregator::new(&layout.schema, &options)? } else { None };
    let (lines, given) = match job.format {
        RowFormat::JsonLines => (Some(payload), Vec::new()),
        RowFormat::Arrow => (None, read_ipc(payload.into())?),
    };
    // Only the packing of pieces understands dictionaries.
    if given.len() == 1 && within.is_none() && aggregator.is_none() {
        let bucket_key = layout.buckets.as_ref().map_or(&[][..], |buckets| &buckets.columns);
        converter.keep_dictionaries(&[&layout.key, &layout.partition, bucket_key].concat());
    }
    let (mut earlier_rows, mut presence) = (job.earlier_rows, Presence::default());
    let mut accept = |converted: Result<Converted>, is_sparse: bool| {
        let in_transaction = |error: Error| error.after_rows(earlier_rows);
        let mut converted = converted.map_err(in_transaction)?;
        if is_sparse {
            converted.presence.make_sparse();
        }
        let in_input = |error: Error| in_transaction(converted.locate(error));
        check_retractions(layout, &converted).map_err(in_input)?;
        within.iter().try_for_each(|condition| check_within(condition, &converted.columns)).map_err(in_input)?;
        aggregator.iter().try_for_each(|it| it.check_values(&converted.columns)).map_err(in_input)?;
        destinations.add(layout, &converted.columns, None).map_err(in_input)?;
        earlier_rows += converted.input_rows as u64;
        presence.add(&converted.presence);
        batches.push(stored_columns(layout, converted));
        Ok::<_, Error>(())
    };
    lines.iter().try_for_each(|lines| accept(converter.convert_json_lines(lines), true))?;
    for batch in given {
        accept(converter.convert(&batch), batch.schema_ref().metadata().contains_key(SPARSE_KEY))?;
    }
    let columns = match <[_; 1]>::try_from(batches) {
        Ok([columns]) => columns,
        Err(batches) => {
            let batches = batches.into_iter().map(|columns| RecordBatch::try_new(schema.clone(), columns));
            concat_batches(&schema, &batches.collect::<std::result::Result<Vec<_>, _>>()?)?.columns().to_vec()
        }
    };
    drop(lines);
    Ok(Routed { presence, ..store(layout, &columns, destinations, job.target, scratch)? })
}

/// The table's columns, and then for a key table the row kinds.
pub fn stored_columns(layout: &Layout, Converted { mut columns, kinds, .. }: Converted) -> Vec<ArrayRef> {
    if layout.has_key() {
        columns.push(Arc::new(kinds.unwrap_or_else(|| Int8Array::from_value(0, columns[0].len()))));
    }
    columns
}

/// For rows that need no checks: the table's columns, and then for a key table the row kinds.
pub fn route_checked(layout: &Layout, columns: Vec<ArrayRef>, target: Target, scratch: &Storage) -> Result<Routed> {
    let mut destinations = Destinations::default();
    destinations.add(layout, &columns, None)?;
    let batch = RecordBatch::try_new(arrow_schema(&pieces::fields(layout)), columns)?;
    store(layout, batch.columns(), destinations, target, scratch)
}

fn store(
    layout: &Layout,
    columns: &[ArrayRef],
    mut destinations: Destinations,
    target: Target,
    scratch: &Storage,
) -> Result<Routed> {
    if layout.mode == BucketMode::CrossPartition {
        destinations.stage(layout);
    }
    let (pieces, order) = destinations.store(layout, columns, target, scratch)?;
    let mut hashes = Vec::new();
    if layout.mode == BucketMode::Dynamic {
        let of_rows = bucket::hashes(&layout.key_types, columns, &layout.key)?;
        hashes.extend(order.iter().flat_map(|&row| of_rows[row as usize].to_le_bytes()));
    }
    Ok(Routed { pieces, hashes, presence: Presence::default() })
}

pub fn split(layout: &Layout, job: &SplitJob, buckets: &[u8], scratch: &Storage) -> Result<Pieces> {
    let mut buckets = buckets.as_chunks().0.iter().map(|bytes| i32::from_le_bytes(*bytes));
    let reader = PieceReader::new(layout, scratch, job.target.transaction);
    let mut writer = PieceWriter::new(&arrow_schema(&pieces::fields(layout)), job.target.object)?;
    let mut split = Vec::new();
    for (partition, piece) in &job.pieces {
        let mut destinations = Destinations::default();
        let place = destinations.partitions.place_of(partition);
        destinations.rows.extend(buckets.by_ref().take(piece.rows as usize).map(|bucket| destination(place, bucket)));
        split.extend(destinations.write(&reader.joined(&[*piece])?, job.target, &mut writer)?.0);
    }
    writer.store(scratch, job.target.transaction).map(|()| split)
}

fn check_within(condition: &Condition, columns: &[ArrayRef]) -> Result<()> {
    let outside = !&condition.matches(columns[0].len(), &|place| columns[place].clone())?;
    let Some(row) = outside.set_indices().next() else { return Ok(()) };
    let message = "the condition `where` is not true of this row, so it is outside what the overwrite replaces";
    Err(Error::invalid(message).at_index(row))
}

pub fn check_retractions(layout: &Layout, converted: &Converted) -> Result<()> {
    let Some(kinds) = &converted.kinds else { return Ok(()) };
    let first_of = |kind| Some((kinds.values().iter().position(|&one| one == kind)?, kind));
    let mut firsts: Vec<_> = [UPDATE_BEFORE, DELETE].into_iter().filter_map(first_of).collect();
    firsts.sort_unstable();
    for &(row, kind) in &firsts {
        Merger::new(layout)?.check_retraction(kind).map_err(|error| error.at_index(row))?;
    }
    if firsts.is_empty() { Ok(()) } else { check_deletes_reach_a_group(layout, &converted.columns, kinds) }
}

fn check_deletes_reach_a_group(layout: &Layout, columns: &[ArrayRef], kinds: &Int8Array) -> Result<()> {
    let aggregator = Aggregator::new(&layout.schema, &EngineOptions::new(&layout.schema)?)?;
    let sequences: Vec<_> =
        aggregator.iter().flat_map(Aggregator::groups).flat_map(|group| group.sequence.clone()).collect();
    let Some(&first) = sequences.first() else { return Ok(()) };
    let is_idle = |&row: &usize| kinds.value(row) == DELETE && sequences.iter().all(|&it| columns[it].is_null(row));
    (0..kinds.len()).find(is_idle).map_or(Ok(()), |row| {
        let message = "a delete does nothing unless it has a value in the sequence of a group, such as this column";
        Err(Error::invalid(message).in_column(&layout.fields()[first].name).at_index(row))
    })
}

impl Destinations {
    /// Adds rows that go to `buckets`, or else where the layout says.
    pub fn add(&mut self, layout: &Layout, columns: &[ArrayRef], buckets: Option<Vec<i32>>) -> Result<()> {
        let buckets = match (buckets, &layout.buckets) {
            (Some(buckets), _) => buckets,
            (None, Some(buckets)) => bucket::assign(buckets, columns)?,
            (None, None) => vec![if layout.mode == BucketMode::Postponed { POSTPONED } else { 0 }; columns[0].len()],
        };
        let partitions = self.partitions.of(layout, columns)?;
        self.rows.extend(partitions.iter().zip(&buckets).map(|(&partition, &bucket)| destination(partition, bucket)));
        Ok(())
    }

    /// The same in every process, unlike a partition's place.
    pub fn numbers(&self) -> impl Iterator<Item = u32> {
        let starts: Vec<_> = self.partitions.rows.iter().map(|partition| crc32fast::hash(partition)).collect();
        self.rows.iter().map(move |&to| (starts[(to >> 32) as usize] >> 2).wrapping_add(to as u32) & i32::MAX as u32)
    }

    /// Keeps all rows together, since their order across partitions decides where a key ends up.
    fn stage(&mut self, layout: &Layout) {
        let nulls = vec![Datum::Null; layout.partition.len()];
        let partition = self.partitions.place_of(&binary_row::encode(&layout.partition_types, &nulls));
        self.rows.fill(destination(partition, STAGED));
    }

    /// Stores the rows as one scratch object. Gives its pieces, and the rows in the order of those.
    pub fn store(
        &self,
        layout: &Layout,
        columns: &[ArrayRef],
        target: Target,
        scratch: &Storage,
    ) -> Result<(Pieces, Vec<u32>)> {
        let mut writer = PieceWriter::new(&arrow_schema(&pieces::fields(layout)), target.object)?;
        let written = self.write(columns, target, &mut writer)?;
        writer.store(scratch, target.transaction).map(|()| written)
    }

    fn write(&self, columns: &[ArrayRef], target: Target, writer: &mut PieceWriter) -> Result<(Pieces, Vec<u32>)> {
        let bytes = bytes_of(columns) + columns.iter().filter_map(|column| picked::most_bytes(column)).sum::<u64>();
        let piece_rows = target.piece_rows(bytes / self.rows.len().max(1) as u64);
        let sorted = order::by_numbers(&self.rows);
        let lists: Vec<_> = sorted.groups().flat_map(|rows| sorted.rows[rows].chunks(piece_rows)).collect();
        let buckets = lists.iter().map(|rows| {
            let destination = self.rows[rows[0] as usize];
            (self.partitions.rows[(destination >> 32) as usize].clone(), destination as i32)
        });
        let pieces = buckets.zip(writer.add(columns, &lists)?).collect();
        Ok((pieces, sorted.rows))
    }
}

fn destination(partition: u32, bucket: i32) -> u64 {
    u64::from(partition) << 32 | u64::from(bucket as u32)
}
