//! The background workers. One watches for databases with work, and starts another for each, which then ends.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::fs;
use std::panic::AssertUnwindSafe;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use lakelet::{CancelToken, ErrorKind};
use pgrx::bgworkers::{BackgroundWorker, BackgroundWorkerBuilder, SignalWakeFlags};
use pgrx::pg_sys::panic::CaughtError;
use pgrx::{PgTryBuilder, pg_guard, pg_sys};

use super::entry::Entry;
use super::intent::{self, DUE, Intent, RETRY};
use super::{ledger, transaction};
use crate::errors::{OrRaise, warn};
use crate::remote::Remote;
use crate::threads::blocking;

const PAUSE: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// It never takes connections.
const TEMPLATE_0: u32 = 4;

static IS_REGISTERED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// PostgreSQL's usual handler of SIGTERM, which only sets a flag.
    fn die(signal: c_int);
}

fn builder(name: &str, function: &str) -> BackgroundWorkerBuilder {
    BackgroundWorkerBuilder::new(name).set_library("lakelet").set_function(function).enable_spi_access()
}

pub fn register() {
    builder("lakelet launcher", "lakelet_launch").set_restart_time(Some(RETRY_PAUSE)).load();
    IS_REGISTERED.store(true, Ordering::Relaxed);
}

pub fn is_registered() -> bool {
    IS_REGISTERED.load(Ordering::Relaxed)
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn lakelet_launch(_argument: pg_sys::Datum) {
    BackgroundWorker::attach_signal_handlers(SignalWakeFlags::SIGTERM);
    BackgroundWorker::connect_worker_to_spi(None, None);
    // After a crash or a promotion, any of them may have entries.
    databases().into_iter().filter(|(id, _)| *id != TEMPLATE_0).for_each(|(id, _)| drop(intent::mark(id, DUE)));
    loop {
        let mut due = intent::files();
        due.retain(|(_, path)| !intent::is_intent(path) || Intent::adopt(path).is_some());
        let existing = if due.is_empty() { BTreeMap::new() } else { databases() };
        due.iter()
            .filter(|(database, _)| !existing.contains_key(database))
            .for_each(|(_, path)| drop(fs::remove_file(path)));
        for (database, _) in existing.into_iter().filter(|(id, is_open)| *is_open && due.iter().any(|it| it.0 == *id)) {
            let failed = fs::metadata(intent::marker(database, RETRY)).and_then(|it| it.modified());
            if failed.is_ok_and(|time| time.elapsed().is_ok_and(|since| since < RETRY_PAUSE)) {
                continue;
            }
            let worker = builder("lakelet worker", "lakelet_finish").set_argument(Some(database.into()));
            // Without a free slot, the files stay for the next round.
            if let Ok(worker) = worker.set_notify_pid(pg_sys::MyProcPid).load_dynamic() {
                let _ = worker.wait_for_shutdown();
            }
        }
        if !BackgroundWorker::wait_latch(Some(PAUSE)) {
            // With any other status, the postmaster starts it again.
            pg_sys::proc_exit(1);
        }
    }
}

/// Each with whether it takes connections.
unsafe fn databases() -> BTreeMap<u32, bool> {
    let (lock, mut found) = (pg_sys::AccessShareLock as i32, BTreeMap::new());
    pg_sys::StartTransactionCommand();
    pg_sys::GetTransactionSnapshot();
    let catalog = pg_sys::table_open(pg_sys::DatabaseRelationId, lock);
    let scan = pg_sys::table_beginscan_catalog(catalog, 0, null_mut());
    while let Some(tuple) = pg_sys::heap_getnext(scan, pg_sys::ScanDirection::ForwardScanDirection).as_mut() {
        let database = &*pg_sys::heap_tuple_get_struct::<pg_sys::FormData_pg_database>(tuple);
        // -2 marks one whose drop was interrupted.
        found.insert(database.oid.to_u32(), database.datallowconn && database.datconnlimit != -2);
    }
    pg_sys::heap_endscan(scan);
    pg_sys::table_close(catalog, lock);
    pg_sys::CommitTransactionCommand();
    found
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn lakelet_finish(argument: pg_sys::Datum) {
    let database = argument.value() as u32;
    libc::signal(libc::SIGTERM, die as *const () as libc::sighandler_t);
    pg_sys::BackgroundWorkerUnblockSignals();
    let _ = intent::mark(database, RETRY).and_then(|()| fs::remove_file(intent::marker(database, DUE)));
    pg_sys::BackgroundWorkerInitializeConnectionByOid(database.into(), pg_sys::InvalidOid, 0);
    let is_installed = || pg_sys::get_extension_oid(c"lakelet".as_ptr(), true) != pg_sys::InvalidOid;
    let Some(due) = attempt(|| is_installed().then(|| ledger::due())) else { return };
    let mut outcomes: Vec<_> = due.iter().flatten().map(|location| attempt(|| finish_entry(location))).collect();
    for (_, path) in intent::files().into_iter().filter(|(owner, path)| *owner == database && intent::is_intent(path)) {
        outcomes.extend(Intent::adopt(&path).map(|intent| attempt(|| abort_rest(intent))));
    }
    if outcomes.contains(&Some(false)) {
        let _ = intent::mark(database, DUE);
    }
    if !outcomes.contains(&None) {
        let _ = fs::remove_file(intent::marker(database, RETRY));
    }
}

/// In a transaction of its own, so that one table's failure holds up no other.
unsafe fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    let run = AssertUnwindSafe(|| {
        pg_sys::StartTransactionCommand();
        pg_sys::GetTransactionSnapshot();
        let done = work();
        pg_sys::CommitTransactionCommand();
        Ok(done)
    });
    let outcome = PgTryBuilder::new(run).catch_others(|caught| {
        let (CaughtError::PostgresError(error)
        | CaughtError::ErrorReport(error)
        | CaughtError::RustPanic { ereport: error, .. }) = caught;
        Err(format!("{} {}", error.message(), error.detail().unwrap_or_default()))
    });
    let failed = |message: &String| {
        pg_sys::AbortCurrentTransaction();
        warn(&format!("cannot finish a transaction yet: {message}"));
    };
    outcome.execute().inspect_err(failed).ok()
}

/// False if a session has the table's lock.
unsafe fn finish_entry(location: &str) -> bool {
    let is_locked = ledger::lock(location, false);
    if let Some(entry) = ledger::read_latest(location).filter(|entry| is_locked && entry.change.is_some()) {
        land(&entry);
        ledger::write(location, &Entry { change: None, ..entry });
    }
    is_locked
}

/// Before a drop that could take away the entry, or the way to its table. If this fails, the transaction may still
/// drop other things.
pub unsafe fn finish_before_drop(location: &str) {
    let Some(entry) = ledger::read_latest(location) else { return };
    transaction::guard(location, Some(&entry.target));
    if !finish_entry(location) {
        land(&entry);
    }
    transaction::guard(location, None);
}

/// A server is dropped only after its entries have landed.
unsafe fn land(entry: &Entry) {
    if has_server(entry.target.server) {
        transaction::land(&Remote::new(entry.target.clone()), entry);
    }
}

pub(super) unsafe fn has_server(server: u32) -> bool {
    !pg_sys::GetForeignServerExtended(server.into(), pg_sys::FSV_MISSING_OK as u16).is_null()
}

/// An abort leaves alone what has landed, so all that PostgreSQL has committed must land first.
unsafe fn abort_rest(mut intent: Intent) -> bool {
    if let Some((target, messages)) =
        intent.contents().filter(|(it, messages)| !messages.is_empty() && has_server(it.server))
    {
        let (remote, cancel) = (Remote::new(target), CancelToken::new());
        // The entry may be under the location that the server had before an ALTER.
        let is_same =
            |it: &String| ledger::read_latest(it).is_some_and(|entry| entry.target.name == remote.target.name);
        if !finish_entry(&remote.location) || ledger::due().iter().any(is_same) {
            return false;
        }
        match blocking(&cancel, || {
            Ok(remote.open(&cancel, |it| it)?.committer(&Default::default())?.abort(&messages)?)
        }) {
            // The table is gone, or is another.
            Err(failure) if matches!(failure.kind, ErrorKind::NotFound | ErrorKind::InvalidInput) => {}
            aborted => drop(aborted.or_raise(remote.name())),
        }
    }
    intent.remove();
    true
}
