//! The table `lakelet.commits`, and the lock that orders each Paimon table's changes.

use std::ffi::CStr;
use std::ptr::null_mut;

use pgrx::pg_sys::{self, Datum, Oid, Snapshot};
use pgrx::{FromDatum, IntoDatum};
use xxhash_rust::xxh3::xxh3_64;

use super::entry::{Change, Entry};
use crate::errors::{Code, raise};
use crate::remote::Target;

/// Sets ours apart from the advisory locks of SQL, which have 1 or 2 here.
const LOCK_CLASS: u16 = 0x6c6b;
const SUPERUSER: u32 = 10;

// They run as a superuser under the caller's search path, so every name is qualified.
const READ: &CStr = c"SELECT location, commit_user, number, server, role, name, branch, truncates, messages \
    FROM lakelet.commits WHERE location OPERATOR(pg_catalog.=) $1";
const READ_DUE: &CStr = c"SELECT location, commit_user, number, server, role, name, branch, truncates, messages \
    FROM lakelet.commits WHERE messages IS NOT NULL";
const WRITE: &CStr = c"INSERT INTO lakelet.commits VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9) \
    ON CONFLICT (location) DO UPDATE SET (commit_user, number, server, role, name, branch, truncates, messages) \
    = ($2, $3, $4, $5, $6, $7, $8, $9)";

/// It is held until the transaction ends. False if it is taken and `waits` is false.
pub unsafe fn lock(location: &str, waits: bool) -> bool {
    let hash = xxh3_64(location.as_bytes());
    let tag = pg_sys::LOCKTAG {
        locktag_field1: pg_sys::MyDatabaseId.to_u32(),
        locktag_field2: (hash >> 32) as u32,
        locktag_field3: hash as u32,
        locktag_field4: LOCK_CLASS,
        locktag_type: pg_sys::LockTagType::LOCKTAG_ADVISORY as u8,
        locktag_lockmethodid: pg_sys::USER_LOCKMETHOD as u8,
    };
    let result = pg_sys::LockAcquire(&tag, pg_sys::ExclusiveLock as i32, false, !waits);
    result != pg_sys::LockAcquireResult::LOCKACQUIRE_NOT_AVAIL
}

pub unsafe fn read(location: &str, snapshot: Snapshot) -> Option<Entry> {
    run(READ, &[argument(location)], snapshot).pop().map(|(_, entry)| entry)
}

/// Whatever the transaction's level of isolation.
pub unsafe fn read_latest(location: &str) -> Option<Entry> {
    read(location, pg_sys::GetLatestSnapshot())
}

/// The locations whose entries may not have landed.
pub unsafe fn due() -> Vec<String> {
    run(READ_DUE, &[], pg_sys::GetLatestSnapshot()).into_iter().map(|(location, _)| location).collect()
}

/// Needs the lock.
pub unsafe fn write(location: &str, Entry { target, user, number, change }: &Entry) {
    let arguments = [
        argument(location),
        argument(user.as_str()),
        argument(*number),
        argument(Oid::from(target.server)),
        argument(Oid::from(target.role)),
        argument(target.name.as_str()),
        argument(target.branch.as_deref()),
        argument(change.as_ref().is_some_and(|change| change.truncates)),
        argument(change.as_ref().map(|change| change.messages.as_slice())),
    ];
    run(WRITE, &arguments, pg_sys::GetLatestSnapshot());
}

fn argument<T: IntoDatum>(value: T) -> (Oid, Option<Datum>) {
    (T::type_oid(), value.into_datum())
}

unsafe fn run(sql: &CStr, arguments: &[(Oid, Option<Datum>)], snapshot: Snapshot) -> Vec<(String, Entry)> {
    let mut types: Vec<_> = arguments.iter().map(|(kind, _)| *kind).collect();
    let mut values: Vec<_> = arguments.iter().map(|(_, value)| value.unwrap_or(0.into())).collect();
    let nulls: Vec<_> = arguments.iter().map(|(_, value)| if value.is_some() { b' ' } else { b'n' }).collect();
    pg_sys::PushActiveSnapshot(snapshot);
    // An error's rollback undoes all three steps.
    let (mut role, mut context) = (pg_sys::InvalidOid, 0);
    pg_sys::GetUserIdAndSecContext(&mut role, &mut context);
    pg_sys::SetUserIdAndSecContext(SUPERUSER.into(), context | pg_sys::SECURITY_LOCAL_USERID_CHANGE as i32);
    pg_sys::SPI_connect();
    let plan = pg_sys::SPI_prepare(sql.as_ptr(), types.len() as i32, types.as_mut_ptr());
    let (snapshot, reads) = (pg_sys::GetActiveSnapshot(), sql != WRITE);
    if pg_sys::SPI_execute_snapshot(
        plan,
        values.as_mut_ptr(),
        nulls.as_ptr().cast(),
        snapshot,
        null_mut(),
        reads,
        false,
        0,
    ) < 0
    {
        raise(Code::ERRCODE_INTERNAL_ERROR, "cannot use the table lakelet.commits");
    }
    let rows = (0..if reads { pg_sys::SPI_processed as usize } else { 0 }).map(|row| {
        entry(row).unwrap_or_else(|| raise(Code::ERRCODE_DATA_CORRUPTED, "a row of lakelet.commits is incomplete"))
    });
    let rows = rows.collect();
    pg_sys::SPI_finish();
    pg_sys::SetUserIdAndSecContext(role, context);
    pg_sys::PopActiveSnapshot();
    rows
}

unsafe fn cell<T: FromDatum>(row: usize, column: i32) -> Option<T> {
    let (table, mut is_null) = (pg_sys::SPI_tuptable, false);
    let value = pg_sys::SPI_getbinval(*(*table).vals.add(row), (*table).tupdesc, column, &mut is_null);
    T::from_datum(value, is_null)
}

unsafe fn entry(row: usize) -> Option<(String, Entry)> {
    let (server, role) = (cell::<Oid>(row, 4)?.to_u32(), cell::<Oid>(row, 5)?.to_u32());
    let (target, truncates) = (Target { server, role, name: cell(row, 6)?, branch: cell(row, 7) }, cell(row, 8)?);
    let change = cell(row, 9).map(|messages| Change { truncates, messages });
    Some((cell(row, 1)?, Entry { target, user: cell(row, 2)?, number: cell(row, 3)?, change }))
}
