//! Damages a table's file or a message, and then reads, writes and maintains the table in memory.

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use lakelet_contract::Settings;
use lakelet_guest::base::env::{MemoryStore, Platform, Storage, Store};
use lakelet_guest::base::error::{ErrorKind, Result};
use lakelet_guest::ops::{self, Committer, Writer};
use lakelet_guest::table::Table;
use lakelet_guest::table::read::Reader;
use lakelet_guest::write::RowFormat;

use crate::damage::{damage, pick};
use crate::{Trial, guards};

type Files = Vec<(String, Vec<u8>)>;
type Step = fn(&Table) -> Result<()>;

const STEPS: [Step; 8] = [
    |table| ops::describe(table).map(drop),
    |table| drain(Reader::new(table, Settings::default().with("format", "json-lines"))?),
    |table| drain(Reader::changes(table, Settings::default())?),
    |table| ops::verify(table, Settings::default()).map(drop),
    write,
    |table| ops::compact(table, Settings::default().with("full", true), None, None).map(drop),
    |table| ops::expire(table, Settings::default().with("keep", 1)).map(drop),
    |table| ops::clean(table, Settings::default()).map(drop),
];

pub fn files(corpus: &Path) -> io::Result<Trial> {
    let mut tables = Vec::new();
    for entry in fs::read_dir(corpus.join("golden.db"))? {
        let entry = entry?;
        tables.push((entry.file_name().display().to_string(), load(&entry.path(), "")?));
    }
    tables.sort();
    Ok(Box::new(move |random| {
        let (name, mut files) = pick(random, &tables).clone();
        let victim = pick(random, &files).0.clone();
        guards::name_subject(&format!("{name}/{victim}"));
        files.iter_mut().filter(|(path, _)| *path == victim).for_each(|(_, bytes)| damage(random, bytes));
        match open(files) {
            Ok(table) => STEPS.iter().filter(|step| is_refused(step(&table))).count() > 0,
            Err(error) => is_refused(Err(error)),
        }
    }))
}

pub fn messages(corpus: &Path) -> io::Result<Trial> {
    const HEAD_BYTES: usize = 12;
    let (files, whole) = (load(&corpus.join("golden.db/dynamic"), "")?, fs::read(corpus.join("dynamic.message"))?);
    Ok(Box::new(move |random| {
        let mut body = whole[HEAD_BYTES..whole.len() - 4].to_vec();
        damage(random, &mut body);
        let mut message = [&whole[..HEAD_BYTES - 4], &(body.len() as u32).to_le_bytes(), &body].concat();
        message.extend(crc32fast::hash(&message).to_le_bytes());
        is_refused(open(files.clone()).and_then(|table| {
            Committer::new(&table, Settings::default())?.commit(&[message], Settings::default())?;
            STEPS.iter().try_for_each(|step| step(&table))
        }))
    }))
}

pub fn is_refused(result: Result<()>) -> bool {
    result.inspect_err(|error| assert!(error.kind != ErrorKind::Internal, "{error}")).is_err()
}

fn drain(mut reader: Reader) -> Result<()> {
    while reader.next_chunk()?.is_some() {}
    Ok(())
}

fn write(table: &Table) -> Result<()> {
    let has_days = table.schema().fields.iter().any(|field| field.name == "day");
    let row = if has_days { r#"{"id": 7, "day": "2026-01-02", "v": "new"}"# } else { r#"{"id": 7}"# };
    let mut writer = Writer::new(table, Settings::default().with("missing-columns", "null"), None, None)?;
    writer.write(RowFormat::JsonLines, row.into())?;
    let committer = Committer::new(table, Settings::default().with("user", "golden"))?;
    committer.commit_writer(&mut writer, Settings::default().with("identifier", 3)).map(drop)
}

fn load(folder: &Path, prefix: &str) -> io::Result<Files> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let path = format!("{prefix}{}", entry.file_name().display());
        match entry.file_type()?.is_dir() {
            true => files.extend(load(&entry.path(), &format!("{path}/"))?),
            false => files.push((path, fs::read(entry.path())?)),
        }
    }
    files.sort();
    Ok(files)
}

fn open(files: Files) -> Result<Table> {
    let store = MemoryStore::default();
    for (path, bytes) in files {
        let _ = store.put(&path, bytes);
    }
    Table::open(Storage::new(Rc::new(store), Rc::new(Counters::default())), Settings::default())
}

/// Time passes only in pauses, and chance is a count, so that a seed replays.
#[derive(Default)]
struct Counters {
    millis: Cell<u64>,
    draws: Cell<u64>,
}

impl Platform for Counters {
    fn now(&self) -> i64 {
        const YEAR_2030: i64 = 1_893_456_000_000;
        YEAR_2030 + self.millis.get() as i64
    }

    fn ticks(&self) -> u64 {
        self.millis.get() * 1_000_000
    }

    fn random(&self) -> u64 {
        self.draws.update(|draws| draws + 1);
        self.draws.get().wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    fn pause(&self, milliseconds: u32) {
        self.millis.update(|millis| millis + u64::from(milliseconds) + 1000);
    }

    fn cancelled(&self) -> bool {
        false
    }

    fn progress(&self, _stage: &str, _done: u64, _total: u64) {}
}
