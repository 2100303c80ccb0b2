//! How far each table has got in each partition.
//!
//! A partition is read from the least offset among its tables, and each table skips what it has. That is sound only if
//! no table is missing, so each position also says how many there were. If one is missing, reading starts at the first.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::client::Partition;
use crate::contract::PositionSettings;
use crate::mirror::Run;
use crate::mirror::selection::SourceName;
use crate::mirror::warehouse::{COMMITS_AT_ONCE, VERSION, parse_position, side_by_side};
use crate::{Error, ErrorKind, Result, Table};

/// One table's position in one partition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    version: u32,
    /// The table has all its records before this offset.
    pub next: i64,
    /// How many tables had records in the partition by then, under which selection of tables.
    tables: usize,
    selection: u32,
    source: SourceName,
    /// Of two rivals, the one with the higher goes on.
    run: u64,
}

#[derive(Default)]
struct Marks {
    source: Option<SourceName>,
    /// Each with the text that its last commit stored.
    partitions: BTreeMap<Partition, (Option<Mark>, Option<String>)>,
}

#[derive(Default)]
pub struct Progress {
    /// By their names in the warehouse.
    tables: BTreeMap<String, Marks>,
    selection: u32,
    pub run: u64,
}

impl Progress {
    /// Looks at every table that the records could be for.
    pub fn read(run: &Run, partitions: &BTreeSet<Partition>) -> Result<Self> {
        let names =
            if partitions.is_empty() { Vec::new() } else { run.warehouse.tables(run.mirror.database.as_deref())? };
        let read = |name: &String| {
            run.warehouse
                .with_table(name, |table| table.as_ref().map_or(Ok(Marks::default()), |it| Marks::of(it, partitions)))
        };
        // With another database or kind of record, a partition has other tables, which need it from its start.
        let are_rows = run.mirror.input.format.is_some_and(|format| format.events().is_none());
        let routing = format!("{} {are_rows} {}", run.selection.digest(), run.mirror.database.as_deref().unwrap_or(""));
        let mut progress = Self { selection: xxh3_64(routing.as_bytes()) as u32, ..Self::default() };
        for (name, marks) in names.iter().zip(side_by_side(&names, COMMITS_AT_ONCE, read)) {
            let marks = marks
                .map_err(|error| Error::new(error.kind(), format!("cannot read the position of {name}: {error}")))?;
            if marks.source.as_ref().is_some_and(|source| run.selection.holds(source)) {
                progress.tables.insert(name.clone(), marks);
            }
        }
        Ok(progress)
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.tables.keys()
    }

    /// Whether some table is named after its topic, as one of plain rows is.
    pub fn has_rows(&self) -> bool {
        let is_topic = |marks: &Marks| {
            marks.partitions.keys().any(|it| marks.source.as_ref().is_some_and(|source| source.qualifier == it.0))
        };
        self.tables.values().any(is_topic)
    }

    pub fn latest_run(&self) -> u64 {
        let all = self.tables.values().flat_map(|marks| marks.partitions.values());
        all.filter_map(|(mark, _)| Some(mark.as_ref()?.run)).max().unwrap_or(0)
    }

    /// Where to read a partition from, whose records lie between these offsets.
    pub fn start(&self, partition: &Partition, (first, end): (i64, i64)) -> Result<i64> {
        let marks: Vec<_> = self
            .tables
            .iter()
            .filter_map(|(name, it)| Some((name, it.partitions.get(partition)?.0.as_ref()?)))
            .collect();
        if let Some((name, mark)) = marks.iter().find(|(_, mark)| !(first..=end).contains(&mark.next)) {
            return Err(Error::invalid(format!(
                "{name} needs partition {} of {} from offset {}, and Kafka has only {first} to {end}, so records were \
                purged or the topic was made anew; to copy again, drop the table, and have the producer send all its rows",
                partition.1, partition.0, mark.next
            )));
        }
        let is_whole = marks.iter().all(|(_, mark)| mark.selection == self.selection && mark.tables <= marks.len());
        Ok(marks.iter().map(|(_, mark)| mark.next).min().filter(|_| is_whole).unwrap_or(first))
    }

    /// Notes a record for a table, and says whether it is new to it.
    pub fn admit(&mut self, (name, source): (&str, &SourceName), partition: &Partition, offset: i64) -> Result<bool> {
        let marks = self.tables.entry(name.to_owned()).or_default();
        let known = marks.source.get_or_insert_with(|| source.clone());
        if known != source {
            let [known, other] = [&*known, source].map(|SourceName { database, qualifier, table, .. }| {
                format!("{}{qualifier}.{table}", database.as_ref().map_or(String::new(), |it| format!("{it}.")))
            });
            return Err(Error::invalid(format!(
                "it is of {other}, and {name} mirrors {known}; choose one by its topic or with --tables"
            )));
        }
        Ok(marks.partitions.entry(partition.clone()).or_default().0.as_ref().is_none_or(|mark| mark.next <= offset))
    }

    /// For a table that could not be made.
    pub fn forget(&mut self, name: &str) {
        self.tables.remove(name);
    }

    /// The marks that bring a table up to these offsets.
    pub fn steps(&self, name: &str, offsets: &BTreeMap<Partition, i64>) -> Vec<(Partition, Mark)> {
        let Some(Marks { source: Some(source), partitions }) = self.tables.get(name) else { return Vec::new() };
        let step = |(partition, (mark, _)): (&Partition, &(Option<Mark>, _))| {
            let next = *offsets.get(partition).filter(|next| mark.as_ref().is_none_or(|mark| mark.next < **next))?;
            let tables = self.tables.values().filter(|marks| marks.partitions.contains_key(partition)).count();
            let mark = Mark {
                version: VERSION,
                next,
                tables,
                selection: self.selection,
                source: source.clone(),
                run: self.run,
            };
            Some((partition.clone(), mark))
        };
        partitions.iter().filter_map(step).collect()
    }

    pub fn settings(&self, name: &str, steps: &[(Partition, Mark)]) -> PositionSettings {
        let committed = |partition| self.tables.get(name)?.partitions.get(partition)?.1.clone();
        PositionSettings {
            position: steps.iter().map(|(partition, mark)| (position_name(partition), mark.to_text())).collect(),
            previous_position: steps.iter().filter_map(|(it, _)| Some((position_name(it), committed(it)?))).collect(),
        }
    }

    pub fn saved(&mut self, name: &str, steps: Vec<(Partition, Mark)>, is_commit: bool) {
        let marks = self.tables.entry(name.to_owned()).or_default();
        for (partition, mark) in steps {
            let (known, committed) = marks.partitions.entry(partition).or_default();
            *committed = if is_commit { Some(mark.to_text()) } else { committed.take() };
            *known = Some(mark);
        }
    }
}

impl Mark {
    fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }
}

impl Marks {
    fn of(table: &Table, partitions: &BTreeSet<Partition>) -> Result<Self> {
        let mut marks = Self::default();
        let positions = match table.positions(&Default::default()) {
            // It is of a kind that this build cannot open, so it is none of ours.
            Err(error) if error.kind() == ErrorKind::Unsupported && error.path().is_none() => return Ok(marks),
            positions => positions?.into_inner().positions,
        };
        for position in positions {
            let Some(partition) = partitions.iter().find(|it| position_name(it) == position.name) else { continue };
            let mark = position
                .advanced
                .as_ref()
                .or(position.committed.as_ref())
                .map(|text| parse_position::<Mark>(text))
                .transpose()?;
            marks.source = mark.as_ref().map(|mark| mark.source.clone());
            marks.partitions.insert(partition.clone(), (mark, position.committed));
        }
        Ok(marks)
    }
}

fn position_name((topic, number): &Partition) -> String {
    format!("kafka/{topic}/{number}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_of_the_mark_stays_readable() {
        let golden = include_str!("../../../golden/kafka-mark-1.json").trim();
        let mark: Mark = parse_position(golden).unwrap();
        assert_eq!((mark.next, mark.to_text().as_str()), (12, golden));
    }

    #[test]
    fn a_partition_is_read_from_its_start_while_one_of_its_tables_is_missing() {
        let (mut progress, partition) = (Progress::default(), ("t".to_owned(), 0));
        let source = |table: &str| SourceName { qualifier: "d".into(), table: table.into(), ..Default::default() };
        for name in ["a", "b"] {
            assert!(progress.admit((name, &source(name)), &partition, 5).unwrap());
        }
        let mut commit = |name: &str, next| {
            progress.saved(name, progress.steps(name, &[(partition.clone(), next)].into()), true);
            progress.start(&partition, (2, 20)).unwrap()
        };
        assert_eq!([commit("a", 10), commit("b", 10), commit("a", 15), commit("b", 16)], [2, 10, 10, 15]);
        assert!(progress.start(&partition, (16, 20)).is_err() && progress.start(&partition, (0, 15)).is_err());
    }
}
