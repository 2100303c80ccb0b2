//! All that the actors share: the store's objects, the time, chance, and a record of what happened.

use std::collections::BTreeMap;

use lakelet_guest::format::snapshot::{BATCH_IDENTIFIER, Snapshot, numbered};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::Counts;
use crate::history::History;
use crate::model::{Batch, Operation};

pub const MINUTE: i64 = 60_000;
pub const HOUR: i64 = 60 * MINUTE;

/// A safeguard to take out. All but `ConditionalPublish` blind the guest to a part of the store.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Sabotage {
    Barriers,
    TransactionIds,
    Ledger,
    ConditionalPublish,
    /// A committer that wins a freed id sees no sign of the expiry
    FreedIds,
    /// The floor's record seems to carry no ledger
    ExpiredLedger,
    /// Expiry finds no leases to end
    EndedLeases,
    /// Expiry finds no pins
    Pins,
    /// Nobody waits out the job's renames
    RenameWait,
    /// Listings lack the temporary file of a slow rename
    TemporaryFiles,
    /// The job's snapshots seem to be a batch's
    LiveWriters,
}

/// The chance of each at a storage call.
#[derive(Clone, Copy, Debug, Default)]
pub struct Faults {
    pub crash: f64,
    pub stall: f64,
    pub failure: f64,
    pub switch: f64,
    /// Between operations.
    pub idle: f64,
}

pub struct Object {
    pub bytes: Vec<u8>,
    pub modified: i64,
    /// The operation, where it is known.
    pub writer: usize,
}

/// A request that nobody waits for any more, and that may still arrive.
pub struct Straggler {
    pub path: String,
    pub bytes: Vec<u8>,
    /// The operation that it publishes for, or else it is a plain write.
    pub operation: Option<usize>,
}

pub struct World {
    pub random: Xoshiro256PlusPlus,
    pub now: i64,
    pub objects: BTreeMap<String, Object>,
    pub stragglers: Vec<Straggler>,
    pub faults: Faults,
    pub sabotage: Option<Sabotage>,
    /// Whether another engine's streaming job writes to the table.
    pub has_job: bool,
    pub trace: bool,
    pub counts: Counts,
    pub batches: Vec<Batch>,
    pub operations: Vec<Operation>,
    /// The operation that made each snapshot, from the first.
    pub log: Vec<usize>,
    /// Prepared batches, which anyone may commit or abort any number of times.
    pub mailbox: Vec<(usize, Vec<u8>)>,
    pub history: History,
    /// The operations that have won a freed id, and every snapshot that really had one.
    sleepers: Vec<usize>,
    real_snapshots: BTreeMap<String, Vec<u8>>,
    /// Whether each change of the schema took effect, if its actor was told.
    pub alters: Vec<Option<bool>>,
}

impl World {
    pub fn new(seed: u64, sabotage: Option<Sabotage>, trace: bool) -> Self {
        Self {
            random: Xoshiro256PlusPlus::seed_from_u64(seed),
            now: 1_800_000_000_000,
            objects: BTreeMap::new(),
            stragglers: Vec::new(),
            faults: Faults::default(),
            sabotage,
            has_job: false,
            trace,
            counts: Counts::new(),
            batches: Vec::new(),
            operations: Vec::new(),
            log: Vec::new(),
            mailbox: Vec::new(),
            history: History::default(),
            sleepers: Vec::new(),
            real_snapshots: BTreeMap::new(),
            alters: Vec::new(),
        }
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability.min(1.0))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn count(&mut self, event: &'static str, times: u64) {
        if times > 0 {
            *self.counts.entry(event).or_default() += times;
        }
    }

    pub fn put(&mut self, path: &str, bytes: Vec<u8>) {
        self.objects.insert(path.to_owned(), Object { bytes, modified: self.now, writer: usize::MAX });
    }

    /// Whether the object was absent.
    pub fn publish(&mut self, path: &str, bytes: Vec<u8>, operation: usize) -> bool {
        if self.objects.contains_key(path) && self.sabotage != Some(Sabotage::ConditionalPublish) {
            return false;
        }
        let text = String::from_utf8_lossy(&bytes);
        let compacts = text.contains("COMPACT");
        let has_no_rows = !text.contains("transactions");
        // The empty snapshot that follows one which was replaced.
        let is_fence = self.has_job && text.contains("APPEND") && has_no_rows;
        if self.sabotage == Some(Sabotage::FreedIds) && path.starts_with("snapshot/") {
            self.real_snapshots.entry(path.to_owned()).or_insert(bytes.clone());
        }
        self.put(path, bytes);
        match numbered(path, "snapshot/snapshot-") {
            Some(id) if id == self.log.len() as u64 + 1 && (compacts || is_fence) => {
                self.count("compactions", compacts.into());
                self.log.push(self.operations.len());
                self.operations.push(Operation::default());
            }
            Some(id) if id == self.log.len() as u64 + 1 => {
                if let Some(statement) = self.operations.get_mut(operation).and_then(|it| it.statement.as_mut()) {
                    statement.is_only_recorded = has_no_rows;
                }
                self.log.push(operation);
            }
            Some(_) => {
                self.count("snapshots under a freed id", 1);
                self.sleepers.push(operation);
            }
            None if compacts => {
                self.history.note_published(path, &self.log, self.operations.len());
                self.operations.push(Operation::default());
            }
            None => self.history.note_published(path, &self.log, operation),
        }
        true
    }

    /// Puts the job's snapshot in place, whatever is there.
    pub fn rename(&mut self, id: u64, bytes: Vec<u8>, operation: usize) {
        if self.trace {
            println!("the job renames snapshot {id}");
        }
        self.put(&Snapshot::path(id), bytes);
        match self.log.get_mut(id as usize - 1) {
            Some(maker) => {
                *maker = operation;
                self.count("snapshots replaced", 1);
            }
            None => self.log.push(operation),
        }
    }

    pub fn land_a_straggler(&mut self) {
        let place = self.below(self.stragglers.len());
        let Straggler { path, bytes, operation } = self.stragglers.remove(place);
        if self.trace {
            println!("late: {path}");
        }
        match operation {
            Some(operation) => drop(self.publish(&path, bytes, operation)),
            None => self.put(&path, bytes),
        }
    }

    /// Whether a listing of this folder seems empty.
    pub fn hides(&self, folder: &str, operation: usize) -> bool {
        match self.sabotage {
            Some(Sabotage::FreedIds) => folder == "_lakelet/floors" && self.sleepers.contains(&operation),
            Some(Sabotage::EndedLeases) => folder == "_lakelet/transactions",
            Some(Sabotage::Pins) => folder == "_lakelet/pins",
            _ => false,
        }
    }

    /// An object as an operation sees it.
    pub fn read(&self, path: &str, operation: usize) -> Option<Vec<u8>> {
        if path.starts_with("snapshot/") && self.hides("_lakelet/floors", operation) {
            return self.real_snapshots.get(path).cloned();
        }
        let bytes = self.objects.get(path)?.bytes.clone();
        if self.sabotage == Some(Sabotage::ExpiredLedger) && path.starts_with("_lakelet/floors/") {
            return Some(String::from_utf8(bytes).unwrap().replace("users", "hidden").into_bytes());
        }
        if self.sabotage == Some(Sabotage::LiveWriters)
            && path.starts_with("snapshot/")
            && let Ok(snapshot) = Snapshot::parse(path, &bytes)
            && snapshot.commit_user == crate::job::USER
        {
            return Snapshot { commit_identifier: BATCH_IDENTIFIER, ..snapshot }.to_json().ok();
        }
        let maker = numbered(path, "snapshot/snapshot-").and_then(|id| self.log.get(id as usize - 1));
        let hidden = match self.sabotage.filter(|_| maker.is_some_and(|&maker| maker != operation)) {
            Some(Sabotage::Barriers) => "void",
            Some(Sabotage::TransactionIds) => "transactions",
            Some(Sabotage::Ledger) => "users",
            _ => return Some(bytes),
        };
        Some(String::from_utf8(bytes).unwrap().replace(hidden, "hidden").into_bytes())
    }
}
