//! Lends `lakelet.wasm` a store on S3 and a runtime, where there is nothing but WASI.

#![cfg(target_family = "wasm")]

mod client;
mod config;
mod http;
mod store;
mod tasks;
mod upload;
mod writes;

#[allow(clippy::all, clippy::unwrap_used, clippy::expect_used, clippy::panic)]
mod wit {
    wit_bindgen::generate!({ path: "../../../wit", world: "s3-store", generate_all });

    use super::Component;
    export!(Component);
}

use self::store::S3Store;
use self::wit::exports::lakelet::paimon::storage::{self, Failure, FailureKind};
use self::wit::exports::lakelet::paimon::types::{Error, ErrorKind, Settings};
use self::wit::exports::lakelet::paimon::{runtime, s3};

struct Component;

fn failed(message: impl Into<String>) -> Failure {
    Failure { kind: FailureKind::Failed, message: message.into() }
}

fn denied(message: impl Into<String>) -> Failure {
    Failure { kind: FailureKind::Denied, message: message.into() }
}

impl storage::Guest for Component {
    type Store = S3Store;
    type Upload = upload::Upload;
}

impl s3::Guest for Component {
    fn open(url: String, settings: Settings) -> Result<storage::Store, Failure> {
        Ok(storage::Store::new(S3Store::new(config::Config::new(&url, &settings).map_err(denied)?)))
    }

    fn folders(store: storage::StoreBorrow, folder: String) -> Result<Vec<String>, Failure> {
        store.get::<S3Store>().folders(&folder)
    }
}

impl runtime::Guest for Component {
    type Pool = NoPool;

    fn pause(milliseconds: u32) {
        tasks::block_on(tasks::sleep(milliseconds.into()));
    }

    fn cancelled() -> bool {
        false
    }

    fn progress(_: String, _: u64, _: u64) {}

    fn report_bug(message: String) {
        let line: Vec<_> = message.bytes().take(4000).chain([b'\n']).collect();
        // There is nowhere else to say it.
        let _ = wasip2::cli::stderr::get_stderr().blocking_write_and_flush(&line);
    }
}

/// An instance has one thread, so none is ever made.
struct NoPool;

impl runtime::GuestPool for NoPool {
    fn threads(&self) -> u32 {
        0
    }

    fn submit(&self, _: Vec<u8>, _: Vec<u8>) -> u64 {
        0
    }

    fn ready(&self, _: u64) -> bool {
        true
    }

    fn wait(&self, _: u64) -> Result<Vec<u8>, Error> {
        Err(Error { kind: ErrorKind::Internal, message: "there is no pool".into(), details: Vec::new() })
    }
}
