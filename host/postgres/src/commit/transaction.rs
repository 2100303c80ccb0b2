//! What the running transaction has done to Paimon tables, and what becomes of that at its end.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::null_mut;

use arrow_array::RecordBatch;
use lakelet::{CancelToken, Settings};
use lakelet_plugin::{Result, warnings};
use pgrx::pg_guard;
use pgrx::pg_sys::{self, SubTransactionId, SubXactEvent, XactEvent};

use super::entry::{Change, Entry, without_upkeep};
use super::parts::{Manner, Parts, random_id, without_row};
use super::{intent, ledger, pending, worker};
use crate::errors::{Code, OrRaise, raise, refuse, warn};
use crate::remote::{Remote, Target};
use crate::threads::blocking;

/// For so long, the answer to COMMIT waits for other writers. The worker goes on from there.
const PUBLISH_TIMEOUT: &str = "30s";

/// Snapshots of a Paimon table, where 0 is the empty table.
#[derive(Clone, Copy, Default)]
pub struct Reads {
    /// The one that a transaction with a single snapshot keeps to.
    pub pinned: Option<u64>,
    /// The first from which it has read rows to change them.
    pub changed: Option<u64>,
}

/// All by location, which is also the order in which locks are taken.
#[derive(Default)]
struct Transaction {
    parts: BTreeMap<String, Parts>,
    reads: BTreeMap<String, Reads>,
    entries: BTreeMap<String, Entry>,
    /// Committed rows that could not be published before a drop.
    guarded: BTreeMap<String, Target>,
}

thread_local! {
    // The process may exit in a transaction, when no thread can be started for a drop.
    static TRANSACTION: std::mem::ManuallyDrop<RefCell<Transaction>> = Default::default();
    static IS_FOLLOWED: Cell<bool> = const { Cell::new(false) };
}

/// From now on, this session's transactions tell of their ends.
pub fn follow() {
    if !IS_FOLLOWED.replace(true) {
        // SAFETY: the callbacks take no argument.
        unsafe {
            pg_sys::RegisterXactCallback(Some(on_end), null_mut());
            pg_sys::RegisterSubXactCallback(Some(on_subtransaction), null_mut());
        }
    }
}

/// `work` must not run SQL.
fn with<T>(work: impl FnOnce(&mut Transaction) -> T) -> T {
    follow();
    TRANSACTION.with(|transaction| work(&mut transaction.borrow_mut()))
}

fn with_parts<T>(remote: &Remote, work: impl FnOnce(&mut Parts) -> Result<T>) -> T {
    let new = || Parts::new(remote.clone());
    with(|it| work(it.parts.entry(remote.location.clone()).or_insert_with(new))).or_raise(remote.name())
}

pub fn check_can_write() {
    if !worker::is_registered() {
        let message = "to write Paimon tables, add lakelet to shared_preload_libraries and restart the server, \
            so that its worker can finish commits after a crash";
        raise(Code::ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, message);
    }
}

pub fn write(remote: &Remote, batch: (&RecordBatch, u64), manner: &Manner, level: SubTransactionId) {
    with_parts(remote, |parts| parts.write(remote, batch, manner, level));
}

pub fn prepare(remote: &Remote) {
    with_parts(remote, Parts::prepare);
}

pub unsafe fn truncate(remote: &Remote) {
    check_can_write();
    ledger::lock(&remote.location, true);
    pending::flush_all(remote);
    with_parts(remote, |parts| parts.truncate(pg_sys::GetCurrentSubTransactionId()));
}

pub fn own_change(remote: &Remote) -> Option<Change> {
    pending::flush_all(remote);
    with(|it| it.parts.get_mut(&remote.location).map_or(Ok(None), Parts::change)).or_raise(remote.name())
}

pub fn reads<T>(remote: &Remote, work: impl FnOnce(&mut Reads) -> T) -> T {
    with(|it| work(it.reads.entry(remote.location.clone()).or_default()))
}

/// Takes the table's lock, and publishes what PostgreSQL has committed to it. Gives that entry.
pub unsafe fn take_turn(remote: &Remote) -> Option<Entry> {
    ledger::lock(&remote.location, true);
    ledger::read_latest(&remote.location).inspect(|entry| land(remote, entry))
}

pub fn land(remote: &Remote, entry: &Entry) {
    if entry.change.is_some() {
        let cancel = CancelToken::new();
        let publish = || entry.publish_if_due(&remote.open(&cancel, |it| it)?, committer(remote));
        blocking(&cancel, publish).or_raise(&format!("{}, which has an earlier commit to finish", remote.name()));
    }
}

fn committer(remote: &Remote) -> Settings {
    Settings::new().with("compact.memory", remote.memory)
}

pub fn guard(location: &str, target: Option<&Target>) {
    with(|it| match target {
        Some(target) => it.guarded.insert(location.to_owned(), target.clone()),
        None => it.guarded.remove(location),
    });
}

unsafe fn check_drops() {
    let has_extension = || pg_sys::get_extension_oid(c"lakelet".as_ptr(), true) != pg_sys::InvalidOid;
    for Target { server, name, .. } in with(|it| std::mem::take(&mut it.guarded)).into_values() {
        if !worker::has_server(server) || !has_extension() {
            let message = format!(
                "committed rows of {name} are not published yet, so its server must stay; the server's log says why, \
                and a superuser can give them up by deleting their row in lakelet.commits"
            );
            raise(Code::ERRCODE_OBJECT_IN_USE, message);
        }
    }
}

/// After this, nothing may refuse the rows.
unsafe fn record_entries() {
    let remotes: Vec<_> = with(|it| it.parts.values().map(|parts| parts.remote.clone()).collect());
    let changes: Vec<_> = remotes.iter().filter_map(|remote| Some((remote, own_change(remote)?))).collect();
    for (remote, change) in changes {
        let (earlier, cancel) = (take_turn(remote), CancelToken::new());
        let read = reads(remote, |it| it.changed).filter(|_| !change.messages.is_empty());
        let is_ours = blocking(&cancel, || {
            let draft = remote.open(&cancel, |it| it.draft(true))?;
            // A database that was restored or copied is behind its commit user, and needs a new one.
            let is_ours =
                earlier.as_ref().map_or(Ok(false), |it| it.last_landed(&draft).map(|last| last <= it.number))?;
            let settings = read.iter().fold(Settings::new(), |all, id| all.with("read-snapshot", id));
            change.commit(&draft, &without_upkeep(), settings).map(|_| is_ours)
        });
        let is_ours = is_ours.map_err(without_row).or_raise(remote.name());
        let number = earlier.as_ref().map_or(0, |entry| entry.number) + 1;
        let user = earlier.filter(|_| is_ours).map_or_else(|| format!("postgres-{}", random_id()), |entry| entry.user);
        let entry = Entry { target: remote.target.clone(), user, number, change: Some(change) };
        ledger::write(&remote.location, &entry);
        with(|it| it.entries.insert(remote.location.clone(), entry));
        // Under `synchronous_commit = off`, a crash could else undo a transaction whose rows are published.
        pg_sys::ForceSyncCommit();
    }
}

/// Gives the warnings.
fn publish(remote: &Remote, entry: &Entry, change: &Change) -> Result<Vec<String>> {
    let (cancel, committer) = (CancelToken::new(), committer(remote).with("timeout", PUBLISH_TIMEOUT));
    blocking(&cancel, || {
        let table = remote.open(&cancel, |it| it)?;
        let mut report = entry.publish(change, &table, committer.clone())?;
        // Only a copy of this database can have taken the identifier.
        if report.duplicate {
            report = change.commit(&table, &committer.with("beside-live-writer", true), Settings::new())?;
        }
        Ok(warnings::of_commit(&report))
    })
}

/// PostgreSQL has committed, and still holds the locks. An error here would stop the server.
unsafe fn publish_all(Transaction { mut parts, entries, .. }: Transaction) {
    for (location, entry) in &entries {
        let (Some(parts), Some(change)) = (parts.remove(location), &entry.change) else { continue };
        let name = &entry.target.name;
        match publish(&parts.remote, entry, change) {
            Ok(warnings) => {
                warnings.iter().for_each(|warning| warn(&format!("{name}: {warning}")));
                parts.landed();
            }
            Err(failure) => {
                warn(&format!("{name}: the rows are committed, but other engines will see them later: {failure}"))
            }
        }
    }
    if !entries.is_empty() {
        let _ = intent::mark(pg_sys::MyDatabaseId.to_u32(), intent::DUE);
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn on_end(event: XactEvent::Type, _argument: *mut c_void) {
    match event {
        XactEvent::XACT_EVENT_PRE_COMMIT => {
            check_drops();
            record_entries();
        }
        XactEvent::XACT_EVENT_PRE_PREPARE if with(|it| !it.parts.is_empty() || !it.guarded.is_empty()) => {
            refuse("cannot PREPARE a transaction that has written to a Paimon table")
        }
        XactEvent::XACT_EVENT_COMMIT => publish_all(with(std::mem::take)),
        XactEvent::XACT_EVENT_ABORT | XactEvent::XACT_EVENT_PREPARE => {
            pending::roll_back(0);
            drop(with(std::mem::take));
        }
        _ => {}
    }
}

#[pg_guard]
unsafe extern "C-unwind" fn on_subtransaction(
    event: SubXactEvent::Type,
    level: SubTransactionId,
    _parent: SubTransactionId,
    _argument: *mut c_void,
) {
    if event == SubXactEvent::SUBXACT_EVENT_ABORT_SUB {
        pending::roll_back(level);
        with(|it| it.parts.values_mut().for_each(|parts| parts.roll_back(level)));
    }
}
