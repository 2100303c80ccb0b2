//! The functions that `extension/lakelet--0.1.0.sql` declares.

use lakelet::{CancelToken, Columns, ErrorKind, Settings, Table};
use lakelet_plugin::{Arguments, upkeep};
use pgrx::pg_sys::{self, Datum, FunctionCallInfo, Oid};
use pgrx::{FromDatum, IntoDatum, pg_guard};

use crate::commit::{transaction, worker};
use crate::errors::{Code, OrRaise, raise, refuse, warn};
use crate::remote::Remote;
use crate::threads::blocking;
use crate::values::{remote_name, types};
use crate::{fdw, options, pg, settings};

macro_rules! version_1 {
    ($($record:ident),*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $record() -> &'static pg_sys::Pg_finfo_record {
            &pg_sys::Pg_finfo_record { api_version: 1 }
        }
    )*};
}

version_1!(pg_finfo_lakelet_handler, pg_finfo_lakelet_validator, pg_finfo_lakelet_call, pg_finfo_lakelet_finish_commit);

/// The functions are STRICT, so none is null.
unsafe fn argument<T: FromDatum + Default>(call: FunctionCallInfo, index: usize) -> T {
    pgrx::pg_getarg(call, index).unwrap_or_default()
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn lakelet_handler(_call: FunctionCallInfo) -> Datum {
    fdw::routine().into()
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn lakelet_validator(call: FunctionCallInfo) -> Datum {
    let pairs = pg::pairs(pg_sys::untransformRelOptions(pgrx::pg_getarg_datum_raw(call, 0)));
    options::validate(&pairs, argument(call, 1), pg_sys::GetUserId());
    0.into()
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn lakelet_finish_commit(call: FunctionCallInfo) -> Datum {
    worker::finish_before_drop(&argument::<String>(call, 0));
    0.into()
}

#[pg_guard]
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn lakelet_call(call: FunctionCallInfo) -> Datum {
    let (id, name, settings): (Oid, String, String) = (argument(call, 0), argument(call, 1), argument(call, 2));
    pg_sys::PreventCommandIfReadOnly(c"lakelet.call()".as_ptr());
    let lock = pg_sys::AccessShareLock as i32;
    let relation = pg_sys::table_open(id, lock);
    if !pg::owns(id) {
        raise(Code::ERRCODE_INSUFFICIENT_PRIVILEGE, "only the foreign table's owner may call lakelet on it");
    }
    let wrapper = (pg_sys::get_rel_relkind(id) as u8 == pg_sys::RELKIND_FOREIGN_TABLE).then(|| {
        pg_sys::GetForeignDataWrapper((*pg_sys::GetForeignServer(pg_sys::GetForeignServerIdByRelId(id))).fdwid)
    });
    if wrapper.is_none_or(|wrapper| pg::text((*wrapper).fdwname) != "lakelet") {
        raise(Code::ERRCODE_WRONG_OBJECT_TYPE, "this is no foreign table of lakelet");
    }
    let (remote, cancel) = (Remote::of_table(id, pg_sys::GetUserId()).0, CancelToken::new());
    let mut arguments = Arguments::parse(&settings).or_raise(remote.name());
    let (report, warnings) = if name == "create" {
        let columns = Columns::Sql(
            arguments.take("schema").unwrap_or_else(|| types::for_paimon((*relation).rd_att, remote_name)),
        );
        blocking(&cancel, || create(&remote, columns, &arguments.settings(), &cancel))
    } else {
        if transaction::own_change(&remote).is_some() {
            refuse("a call acts at once, so commit this transaction's changes to the table first");
        }
        transaction::take_turn(&remote);
        let threads = settings::threads();
        blocking(&cancel, || {
            upkeep::call_with_warnings(&remote.open(&cancel, |it| it.threads(threads))?, &name, arguments)
        })
    }
    .or_raise(remote.name());
    warnings.iter().for_each(|warning| warn(warning));
    pg_sys::table_close(relation, pg_sys::NoLock as i32);
    report.into_datum().unwrap_or(0.into())
}

fn create(
    remote: &Remote,
    columns: Columns,
    settings: &Settings,
    cancel: &CancelToken,
) -> lakelet_plugin::Result<(String, Vec<String>)> {
    let create =
        || Table::create(remote.name(), columns.clone(), settings, &remote.options(cancel)?).map_err(Into::into);
    let created: lakelet_plugin::Result<Table> = create();
    let table = match created {
        Err(failure) if failure.kind == ErrorKind::NotFound => {
            let database = remote.name().split('.').next().unwrap_or_default();
            match remote.catalog(cancel)?.0.create_database(database, &Settings::new()) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => return Err(error.into()),
                _ => create()?,
            }
        }
        created => created?,
    };
    let description = table.describe()?;
    Ok((description.to_string(), description.warnings.clone()))
}
