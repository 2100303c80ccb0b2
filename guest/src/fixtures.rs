//! Tables in memory, for unit tests. Settings and options are written as `key=value` pairs with spaces between.

use std::cell::Cell;
use std::fmt::Debug;
use std::rc::Rc;

use lakelet_contract::Settings;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::env::{MemoryStore, Platform, Storage};
use crate::base::error::Result;
use crate::format::binary_row;
use crate::format::manifest::{DataFile, Entry, SOURCE_APPEND};
use crate::format::stats::Stats;
use crate::model::datum::Datum;
use crate::model::schema::Layout;
use crate::model::types::{TypeKind, parse_columns};
use crate::ops::{self, Committer, Writer};
use crate::table::definition::define;
use crate::table::read::Reader;
use crate::table::transaction::records::{from_json, to_json};
use crate::table::{Scope, Table};
use crate::write::RowFormat;

/// A key table of one bucket.
pub const KEYED: &str = "primary-key=k option.bucket=1";

/// Asserts that a stored record is written as the line of a golden file, and read back from it.
pub fn check_golden<T: Serialize + DeserializeOwned + PartialEq + Debug>(golden: &str, record: T) {
    assert_eq!(to_json(&record).unwrap(), golden);
    assert_eq!(from_json::<T>("golden", golden.as_bytes()).unwrap(), record);
}

/// Its time passes only when someone pauses, and its random numbers are always the same.
#[derive(Default)]
pub struct Clock {
    pub millis: Cell<i64>,
    draws: Cell<u64>,
}

impl Platform for Clock {
    fn now(&self) -> i64 {
        self.millis.get()
    }

    fn ticks(&self) -> u64 {
        self.millis.get() as u64 * 1_000_000
    }

    fn random(&self) -> u64 {
        mur3::murmurhash3_x64_128(&self.draws.replace(self.draws.get() + 1).to_le_bytes(), 0).0
    }

    fn pause(&self, milliseconds: u32) {
        self.millis.set(self.millis.get() + i64::from(milliseconds) + 1);
    }

    fn cancelled(&self) -> bool {
        false
    }

    fn progress(&self, _: &str, _: u64, _: u64) {}
}

pub fn storage() -> Storage {
    Storage::new(Rc::new(MemoryStore::default()), Rc::new(Clock::default()))
}

pub fn settings(pairs: &str) -> Settings {
    let pairs = pairs.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.fold(Settings::default(), |settings, (key, value)| settings.with(key, value))
}

pub fn layout(columns: &str, definition: &str) -> Layout {
    Layout::new(define(parse_columns(columns).unwrap(), settings(definition).parse().unwrap(), 0).unwrap()).unwrap()
}

/// The entry of a file that is stored nowhere, in a table without partitions whose key is one INT.
pub fn entry(name: &str, level: i32, size: u64, (first, last): (i32, i32)) -> Entry {
    let key = |key: i32| binary_row::encode(&[TypeKind::Int], &[Datum::Int(key.into())]);
    let file = DataFile {
        name: name.to_owned(),
        size,
        rows: 10,
        min_key: key(first),
        max_key: key(last),
        key_stats: Stats::new([]),
        value_stats: Stats::new([]),
        min_sequence: 0,
        max_sequence: 0,
        schema_id: 0,
        level,
        extra_files: Vec::new(),
        creation_time: Some(0),
        deleted_rows: Some(0),
        embedded_index: None,
        source: Some(SOURCE_APPEND),
        value_stats_columns: None,
        external_path: None,
        first_row_id: None,
        write_columns: None,
        write_column_sequences: None,
    };
    Entry { deletes: false, partition: binary_row::empty(), bucket: 0, total_buckets: 1, file }
}

pub fn names(files: &[Entry]) -> String {
    files.iter().map(|entry| entry.file.name.as_str()).collect::<Vec<_>>().join(" ")
}

/// Rows are written as `1,"a"; 2,null`: JSON values in the order of the columns. A short row lacks the last columns.
/// A row may begin with its kind, as in `-D 1`.
pub struct TestTable(pub Table);

impl TestTable {
    pub fn new(columns: &str, definition: &str) -> Self {
        Self(Table::create(storage(), parse_columns(columns).unwrap(), settings(definition)).unwrap())
    }

    /// With the columns `k INT, v INT`, and more options such as `merge-engine=first-row`.
    pub fn keyed(options: &str) -> Self {
        let options: String = options.split_whitespace().map(|pair| format!(" option.{pair}")).collect();
        Self::new("k INT, v INT", &format!("{KEYED}{options}"))
    }

    /// Another process's handle, which shares nothing but the store.
    pub fn rival(&self) -> Self {
        Self(Table::open(self.0.storage.clone(), Settings::default()).unwrap())
    }

    pub fn writer(&self, pairs: &str) -> Writer {
        Writer::new(&self.0, settings(pairs), None, None).unwrap()
    }

    pub fn committer(&self, pairs: &str) -> Committer {
        Committer::new(&self.0, settings(pairs)).unwrap()
    }

    pub fn add(&self, writer: &mut Writer, rows: &str) -> Result<()> {
        let schema = self.0.schema();
        let line = |row: &str| {
            let (kind, values) =
                row.trim().split_once(' ').map_or((None, row.trim()), |(kind, values)| (Some(kind), values));
            let pairs =
                schema.fields.iter().zip(values.split(',')).map(|(field, value)| format!("\"{}\":{value}", field.name));
            let pairs = pairs.chain(kind.map(|kind| format!("\"kind\":\"{kind}\"")));
            format!("{{{}}}\n", pairs.collect::<Vec<_>>().join(","))
        };
        writer.write(RowFormat::JsonLines, rows.split(';').map(line).collect::<String>().into_bytes())
    }

    /// A writer that holds these rows, which are not yet committed.
    pub fn begin(&self, rows: &str) -> Writer {
        let mut writer = self.writer(if rows.contains("-D ") { "row-kind-column=kind" } else { "" });
        self.add(&mut writer, rows).unwrap();
        writer
    }

    pub fn commit(&self, writer: &mut Writer, pairs: &str) -> Result<()> {
        self.committer("").commit_writer(writer, settings(pairs)).map(drop)
    }

    pub fn write(&self, rows: &str) {
        self.commit(&mut self.begin(rows), "").unwrap();
    }

    pub fn prepare(&self, rows: &str) -> Vec<Vec<u8>> {
        self.begin(rows).prepare().unwrap().0
    }

    pub fn commit_messages(&self, messages: &[Vec<u8>]) -> Result<()> {
        self.committer("").commit(messages, Settings::default()).map(drop)
    }

    pub fn compact(&self, pairs: &str) {
        ops::compact(&self.0, settings(pairs), None, None).unwrap();
    }

    pub fn alter(&self, changes: &[(&str, &str)]) -> Result<()> {
        let changes: Vec<_> = changes.iter().map(|&(verb, subject)| (verb.to_owned(), subject.to_owned())).collect();
        ops::alter(&self.0, &changes).map(drop)
    }

    pub fn rows(&self) -> String {
        self.scan("")
    }

    pub fn scan(&self, pairs: &str) -> String {
        spelled(Reader::new(&self.0, settings(pairs).with("format", "json-lines")).unwrap())
    }

    /// Each row ends with its snapshot and its kind.
    pub fn changes(&self) -> String {
        spelled(Reader::changes(&self.0, settings("format=json-lines")).unwrap())
    }

    pub fn snapshot(&self) -> u64 {
        self.0.head().unwrap().id()
    }

    pub fn files(&self) -> Vec<Entry> {
        let head = self.0.head().unwrap();
        self.0.live_files(&self.0.writable_layout().unwrap(), &head, &Scope::Table).unwrap()
    }

    /// Counts the data files in the store, live or not.
    pub fn stored_files(&self) -> usize {
        self.0.storage.list("").unwrap().iter().filter(|object| object.path.contains("bucket-")).count()
    }
}

fn spelled(mut reader: Reader) -> String {
    let text = String::from_utf8(std::iter::from_fn(|| reader.next_chunk().unwrap()).flatten().collect()).unwrap();
    let row = |line: &str| {
        let values = line.trim_end_matches('}').split(',').map(|pair| pair.split_once(':').unwrap().1);
        values.collect::<Vec<_>>().join(",")
    };
    text.lines().map(row).collect::<Vec<_>>().join("; ")
}
