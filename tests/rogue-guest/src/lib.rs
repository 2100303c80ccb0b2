//! A component that does what it is told, however bad, to test the host's sandbox.
//!
//! It runs a script of steps, each a verb and an argument; `steps.rs` has the verbs. A script is
//! the settings of an operation such as `table.verify`, or of `committer.truncate` or `committer.commit-writer`, whose
//! report lists the `outcomes`, or the lines given to `writer.write`, which fails on an outcome other than `ok`.
//! The settings of `table.ingester` run on the stage, and the outcomes come as its error's message.

#![cfg(target_family = "wasm")]

#[rustfmt::skip]
mod operations;
mod steps;

use std::rc::Rc;

use exports::lakelet::paimon::tables::{self, Columns, Rows, WriterBorrow};
use exports::lakelet::paimon::worker;
use lakelet::paimon::runtime::Pool;
use lakelet::paimon::storage::Store;
use lakelet::paimon::types::{Error, ErrorKind, Settings};
use operations::operations;
use steps::Tools;

wit_bindgen::generate!({ path: "../../wit", world: "lakelet:paimon/lakelet", generate_all });

export!(Rogue);

type Answer<T> = Result<T, Error>;

/// What a host needs in order to take a report for that of a verification or of a commit.
const MEMBERS: &str = r#""ok": true, "checksums": 0, "manifests": 0, "problems": [], "rows": 0, "files": 0, "bytes": 0,
    "files_removed": 0, "visible": true, "duplicate": false, "profile": {"retries": 0, "files_rebased": 0,
    "convert_ms": 0, "encode_ms": 0, "storage_ms": 0, "commit_ms": 0}"#;

/// Stands for every resource.
struct Rogue {
    table: Rc<Store>,
    scratch: Option<Store>,
    pool: Option<Pool>,
}

impl Rogue {
    fn with(&self, scratch: Option<Store>, pool: Option<Pool>) -> Self {
        Self { table: Rc::clone(&self.table), scratch, pool }
    }

    fn tools(&self) -> Tools<'_> {
        Tools { store: &self.table, scratch: self.scratch.as_ref(), pool: self.pool.as_ref() }
    }

    fn report(&self, script: Settings) -> Answer<String> {
        let outcomes = script.iter().map(|(verb, argument)| self.tools().run(verb, argument));
        Ok(format!(r#"{{{MEMBERS}, "outcomes": {:?}}}"#, outcomes.collect::<Answer<Vec<_>>>()?))
    }
}

fn error(kind: ErrorKind, message: &str) -> Error {
    Error { kind, message: message.into(), details: Vec::new() }
}

/// Methods that no test needs.
macro_rules! refuse {
    ($($name:ident($($parameter:ty),*) -> $result:ty;)*) => {$(
        fn $name(&self, $(_: $parameter),*) -> Answer<$result> {
            Err(error(ErrorKind::Unsupported, stringify!($name)))
        }
    )*};
}

impl tables::Guest for Rogue {
    type Table = Self;
    type Writer = Self;
    type Committer = Self;
    type Reader = Self;
    type Ingester = Self;

    fn survey(_: Vec<u8>, _: Settings) -> Answer<String> {
        Ok("{}".into())
    }
}

impl tables::GuestTable for Rogue {
    operations!();

    fn create(store: Store, _: Columns, settings: Settings) -> Answer<tables::Table> {
        Self::open(store, settings)
    }

    fn open(store: Store, _: Settings) -> Answer<tables::Table> {
        Ok(tables::Table::new(Self { table: Rc::new(store), scratch: None, pool: None }))
    }

    fn describe(&self) -> Answer<String> {
        Ok("not JSON".into())
    }

    fn arrow_schema(&self) -> Answer<Vec<u8>> {
        Ok(b"not Arrow".into())
    }

    fn scan(&self, _: Settings) -> Answer<tables::Reader> {
        Ok(tables::Reader::new(self.with(None, None)))
    }

    fn writer(&self, _: Settings, scratch: Option<Store>, pool: Option<Pool>) -> Answer<tables::Writer> {
        Ok(tables::Writer::new(self.with(scratch, pool)))
    }

    fn committer(&self, _: Settings) -> Answer<tables::Committer> {
        Ok(tables::Committer::new(self.with(None, None)))
    }

    fn ingester(&self, stage: Store, script: Settings, _: Option<Store>, _: Option<Pool>) -> Answer<tables::Ingester> {
        let on_stage = Self { table: Rc::new(stage), scratch: None, pool: None };
        Err(error(ErrorKind::Storage, &on_stage.report(script)?))
    }

    refuse! {
        check_definition(Option<Columns>, Settings) -> ();
        support() -> String;
        backup(Store, Settings, Option<Store>) -> String;
        restore(Store, Settings) -> String;
        purge(Settings) -> String;
        changes(Settings) -> tables::Reader;
        consumer(String, Option<u64>) -> Option<u64>;
        alter(Settings) -> String;
        merge_schema(Columns, Settings) -> String;
    }
}

impl tables::GuestWriter for Rogue {
    fn write(&self, rows: Rows) -> Answer<()> {
        let Rows::JsonLines(script) = rows else { return Ok(()) };
        String::from_utf8_lossy(&script).lines().try_for_each(|line| match self.tools().run_line(line)?.as_str() {
            "ok" => Ok(()),
            other => Err(error(ErrorKind::Storage, other)),
        })
    }

    fn write_spooled(&self, _: String, _: u64, _: Vec<u8>, _: u32) -> Answer<()> {
        Ok(())
    }

    fn adopt(&self, _: Store, _: String, _: u64) -> Answer<tables::Adoption> {
        Ok(tables::Adoption::Declined)
    }

    fn begin_file(&self, _: String) -> Answer<()> {
        Ok(())
    }

    fn write_blob(&self, _: Vec<u8>, _: bool) -> Answer<Option<Vec<u8>>> {
        Ok(None)
    }

    fn route(&self, _: tables::Rows) -> Answer<Option<Vec<u32>>> {
        Ok(None)
    }

    fn keep_alive(&self) -> Answer<()> {
        Ok(())
    }

    fn abort(&self) -> Answer<()> {
        self.tools().run("obey", "").map(drop)
    }

    refuse! {
        prepare() -> (Vec<Vec<u8>>, String);
    }
}

impl tables::GuestCommitter for Rogue {
    fn commit_writer(&self, writer: WriterBorrow<'_>, script: Settings) -> Answer<String> {
        writer.get::<Self>().report(script)
    }

    fn truncate(&self, script: Settings) -> Answer<String> {
        self.report(script)
    }

    refuse! {
        commit(Vec<Vec<u8>>, Settings) -> String;
        abort(Vec<Vec<u8>>) -> String;
        last_identifier() -> Option<i64>;
        find_keys(Vec<String>) -> Vec<Option<u64>>;
    }
}

impl tables::GuestIngester for Rogue {
    refuse! {
        begin() -> tables::IngestStep;
        write(Rows) -> ();
        end_file(Option<Error>) -> tables::IngestStep;
        abort() -> ();
    }
}

impl tables::GuestReader for Rogue {
    fn use_pool(&self, _: Pool) {}

    fn use_scratch(&self, _: Store) {}

    fn next(&self) -> Answer<Option<Vec<u8>>> {
        Ok(Some(b"{}\n".into()))
    }

    refuse! {
        arrow_schema() -> Vec<u8>;
        report() -> String;
    }
}

impl worker::Guest for Rogue {
    fn work(line: Vec<u8>, _: Vec<u8>, store: &Store, scratch: &Store) -> Answer<Vec<u8>> {
        let tools = Tools { store, scratch: Some(scratch), pool: None };
        tools.run_line(&String::from_utf8_lossy(&line)).map(String::into_bytes)
    }
}
