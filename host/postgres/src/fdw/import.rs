//! IMPORT FOREIGN SCHEMA.

use std::ptr::null_mut;

use arrow_schema::Field;
use lakelet::CancelToken;
use pgrx::pg_guard;
use pgrx::pg_sys::{self, ImportForeignSchemaType};

use crate::errors::{Code, OrRaise, raise, refuse};
use crate::pg::{self, quoted_name, quoted_text};
use crate::remote::{Remote, Target};
use crate::threads::blocking;
use crate::values::types::for_postgres;

#[pg_guard]
pub unsafe extern "C-unwind" fn statements(
    statement: *mut pg_sys::ImportForeignSchemaStmt,
    server: pg_sys::Oid,
) -> *mut pg_sys::List {
    if let Some((name, _)) = pg::pairs((*statement).options).first() {
        refuse(format!("IMPORT FOREIGN SCHEMA takes no option \"{name}\""));
    }
    let (database, cancel) = (pg::text((*statement).remote_schema), CancelToken::new());
    let target =
        Target { server: server.to_u32(), role: pg_sys::GetUserId().to_u32(), name: String::new(), branch: None };
    let mut remote = Remote::new(target);
    let mut tables = blocking(&cancel, || Ok(remote.catalog(&cancel)?.0.tables(&database)?)).or_raise(&database);
    let listed: Vec<_> =
        pg::items::<pg_sys::RangeVar>((*statement).table_list).iter().map(|it| pg::text((**it).relname)).collect();
    let is_limited = (*statement).list_type == ImportForeignSchemaType::FDW_IMPORT_SCHEMA_LIMIT_TO;
    if let Some(name) = listed.iter().find(|name| is_limited && !tables.contains(name)) {
        let message = format!("the Paimon database {database} has no table \"{name}\"; it has {}", tables.join(", "));
        raise(Code::ERRCODE_FDW_TABLE_NOT_FOUND, message);
    }
    // So that a table which is left out cannot fail the statement.
    tables.retain(|table| listed.contains(table) == is_limited);
    let (server, mut statements) = (quoted_name(&pg::text((*statement).server_name)), null_mut());
    for table in tables {
        remote.target.name = format!("{database}.{table}");
        let schema = blocking(&cancel, || Ok(remote.open(&cancel, |it| it)?.arrow_schema()?)).or_raise(remote.name());
        let columns = Vec::from_iter(schema.fields().iter().map(|field| column(field))).join(", ");
        let (table, name) = (quoted_name(&table), quoted_text(remote.name()));
        let sql = format!("CREATE FOREIGN TABLE {table} ({columns}) SERVER {server} OPTIONS (table {name})");
        statements = pg_sys::lappend(statements, pg::c_text(&sql).cast());
    }
    statements
}

unsafe fn column(field: &Field) -> String {
    let (name, is_cut) = (field.name(), field.name().len() >= pg_sys::NAMEDATALEN as usize);
    let options = if is_cut { format!(" OPTIONS (column_name {})", quoted_text(name)) } else { String::new() };
    format!(
        "{} {}{options}{}",
        quoted_name(name),
        for_postgres(field),
        if field.is_nullable() { "" } else { " NOT NULL" }
    )
}
