//! Reads tables from PostgreSQL's catalog, and tells what a change there has done to their rows.
//!
//! The log says nothing of a change of the schema, nor of the rows that one rewrites. The catalog's marks show both.

use std::collections::HashMap;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::connection::{Connection, malformed};
use super::values::{Type, is_array, kind_of};
use crate::Result;
use crate::mirror::database::{Column, Difference, Facts, Marks, Shape};
use crate::mirror::selection::SourceName;

/// The first version whose log can carry stored generated columns.
pub const LOGS_GENERATED: u32 = 18;

const PAGE_BYTES: u64 = 8192;

pub struct Catalog {
    pub connection: Connection,
    /// The server's major one.
    pub version: u32,
    pub publication: String,
    user: String,
    types: HashMap<u32, Type>,
}

/// A row of `tables.sql`.
#[derive(Deserialize)]
struct Found {
    oid: u32,
    schema: String,
    name: String,
    comment: Option<String>,
    columns_ever: u32,
    files: Vec<(u32, u32)>,
    pages: u64,
    is_logged: bool,
    identity: char,
    identities: Vec<char>,
    may_read: bool,
    hides_rows: bool,
    may_publish: bool,
    membership: u32,
    is_filtered: bool,
    key: Vec<String>,
    columns: Vec<FoundColumn>,
}

#[derive(Deserialize)]
struct FoundColumn {
    id: u32,
    name: String,
    r#type: u32,
    modifier: i32,
    revision: u32,
    generated: String,
    comment: Option<String>,
    is_backfilled: bool,
    labels: Vec<i32>,
}

/// A column's type, as the log states it too.
pub fn declared(oid: u32, modifier: i32) -> String {
    format!("{oid} {modifier}")
}

pub fn in_sql(name: &SourceName) -> String {
    format!("{}.{}", escape_identifier(&name.qualifier), escape_identifier(&name.table))
}

impl Catalog {
    pub fn new(mut connection: Connection, user: &str, publication: &str) -> Result<Self> {
        let version = connection.value("SHOW server_version_num")?.and_then(|text| text.parse::<u32>().ok());
        let (version, types) = (version.ok_or_else(malformed)? / 10_000, HashMap::new());
        Ok(Self { connection, version, publication: publication.to_owned(), user: user.to_owned(), types })
    }

    /// All of them, or the one with an oid.
    pub fn tables(&mut self, only: Option<u32>) -> Result<Vec<Shape>> {
        let only = only.map_or("true".to_owned(), |oid| format!("c.oid = {oid}"));
        let sql = include_str!("tables.sql")
            .replace(":only", &only)
            .replace(":publication", &escape_literal(&self.publication));
        let tables: Vec<Found> = self.objects(&sql)?;
        self.learn_types(tables.iter().flat_map(|table| &table.columns).map(|column| column.r#type).collect())?;
        Ok(tables.into_iter().map(|table| self.shape(table)).collect())
    }

    pub fn compare(&mut self, then: &Shape, now: &Shape) -> Result<Difference> {
        let (Some(was), Some(is)) = (&then.marks, &now.marks) else { return Ok(Difference::None) };
        if then == now {
            return Ok(Difference::None);
        }
        let is_kept = |file: &(u32, u32)| is.files.contains(file);
        let joined = is.files.iter().map(|file| file.0).filter(|oid| was.files.iter().all(|file| file.0 != *oid));
        let sizes: Vec<_> = joined.map(|oid| format!("pg_relation_size({oid}) > 0")).collect();
        let added: Vec<_> = now.columns.iter().filter(|column| then.column(column.id).is_none()).collect();
        let mut kept = then.columns.iter().filter_map(|old| Some((old, now.column(old.id)?)));
        let is_altered = !added.is_empty() || kept.clone().any(|(old, new)| old.revision != new.revision);
        let reason = match () {
            () if was.oid != is.oid => "the source has replaced it",
            () if was.membership != is.membership => "it has been out of the publication",
            () if !now.has_key_of(then) => "its key has changed",
            () if now.reuses_a_name_of(then) => "a column has taken another's name",
            () if is.columns_ever != was.columns_ever + added.len() as u32 => "a column has come and gone",
            () if added.iter().any(|it| now.facts.backfilled.contains(&it.id)) => "a column was added with a default",
            () if is_altered && !was.files.iter().all(is_kept) => "a change of its columns has rewritten its rows",
            () if was.files.iter().any(|file| file.0 != was.oid && !is_kept(file)) => {
                "a partition has gone or been emptied"
            }
            () if kept.any(|(old, new)| old.labels.iter().any(|it| !new.labels.contains(it))) => "an enum has changed",
            () if !sizes.is_empty() && self.connection.is_true(&sizes.join(" OR "))? => {
                "a partition has joined with rows"
            }
            () => return Ok(Difference::Harmless(now.clone().into())),
        };
        Ok(Difference::NeedsCopy(reason.to_owned()))
    }

    pub fn objects<T: DeserializeOwned>(&mut self, sql: &str) -> Result<Vec<T>> {
        let texts = self.connection.query(sql)?.into_iter().flatten().flatten();
        texts.map(|json| serde_json::from_str(&json).map_err(|_| malformed())).collect()
    }

    fn learn_types(&mut self, mut oids: Vec<u32>) -> Result<()> {
        oids.retain(|oid| !self.types.contains_key(oid));
        oids.sort_unstable();
        oids.dedup();
        if oids.is_empty() {
            return Ok(());
        }
        let types: Vec<Type> = self.objects(&format!(
            "SELECT json_build_object('oid', oid::int8,
                'base', CASE WHEN typtype = 'd' THEN ARRAY[typbasetype::int8, typtypmod] END,
                'element', (SELECT e.oid::int8 FROM pg_type e WHERE e.typarray = t.oid AND e.typdelim = ','))
            FROM pg_type t WHERE oid = ANY (ARRAY{oids:?}::oid[])"
        ))?;
        let within = types.iter().flat_map(|it| it.base.map(|base| base.0).into_iter().chain(it.element)).collect();
        self.types.extend(types.into_iter().map(|it| (it.oid, it)));
        self.learn_types(within)
    }

    fn shape(&self, mut table: Found) -> Shape {
        let is_logged =
            |it: &FoundColumn| it.generated.is_empty() || it.generated == "s" && self.version >= LOGS_GENERATED;
        let unlogged: Vec<_> = table.columns.extract_if(.., |it| !is_logged(it)).map(|it| it.name).collect();
        let name = SourceName {
            is_qualified: table.schema != "public",
            qualifier: table.schema.clone(),
            table: table.name.clone(),
            database: None,
        };
        let column = |found: &FoundColumn| {
            let kind = kind_of(&self.types, found.r#type, found.modifier);
            Column {
                id: found.id,
                name: found.name.clone(),
                declared: declared(found.r#type, found.modifier),
                kind: if is_array(&kind) && table.key.contains(&found.name) { "STRING".into() } else { kind },
                revision: Some(found.revision),
                labels: found.labels.clone(),
            }
        };
        let facts = Facts {
            obstacle: self.obstacle(&table, &in_sql(&name), &unlogged),
            unlogged,
            comments: table.columns.iter().filter_map(|it| Some((it.name.clone(), it.comment.clone()?))).collect(),
            backfilled: table.columns.iter().filter(|it| it.is_backfilled).map(|it| it.id).collect(),
            bytes: table.pages * PAGE_BYTES,
            comment: table.comment.clone(),
            ..Facts::default()
        };
        let columns = table.columns.iter().map(column).collect();
        let Found { oid, membership, columns_ever, files, key, .. } = table;
        Shape { name, columns, key, marks: Some(Marks { oid, membership, columns_ever, files }), facts }
    }

    /// Publishing a table that has no replica identity would also make the source's own updates of it fail.
    fn obstacle(&self, table: &Found, name: &str, unlogged: &[String]) -> Option<String> {
        let (user, is_full) = (escape_identifier(&self.user), table.identity == 'f');
        let identifies = |identity: &char| *identity == 'f' || *identity == table.identity;
        Some(match () {
            () if !table.is_logged => "PostgreSQL does not log it, or one of its partitions; make it LOGGED".into(),
            () if table.columns.is_empty() => "it has no columns; add one".into(),
            () if table.identity == 'n' => {
                format!("it has no replica identity; run ALTER TABLE {name} REPLICA IDENTITY DEFAULT")
            }
            () if table.key.is_empty() && !is_full => format!(
                "it has no primary key, or only a DEFERRABLE one; add one, or if it only gets inserts, run \
                ALTER TABLE {name} REPLICA IDENTITY FULL"
            ),
            () if !table.identities.iter().all(identifies) => "give each of its partitions its replica identity".into(),
            () if unlogged.iter().any(|it| table.key.contains(it) || is_full && self.version >= LOGS_GENERATED) => {
                "its replica identity has a generated column that PostgreSQL does not log; choose another".into()
            }
            () if !table.may_read => {
                format!("this user may not read it; grant {user} SELECT on it and USAGE on its schema")
            }
            () if table.hides_rows => {
                format!("row security would hide rows from its copy; run ALTER ROLE {user} BYPASSRLS")
            }
            () if table.is_filtered => "the publication has only some of its rows or columns; publish all".into(),
            () if table.membership == 0 && !table.may_publish => format!(
                "only the owner of it and of the publication may publish it; have that one run \
                ALTER PUBLICATION {} ADD TABLE ONLY {name}",
                self.publication
            ),
            () => return None,
        })
    }
}
