//! Reads tables from MySQL's catalog.

use std::collections::BTreeMap;

use mysql::Conn;
use mysql::prelude::{FromRow, Queryable};

use super::statements::{Edit, clauses, eat, name, tokens};
use super::values::Reader;
use super::{failure, quoted};
use crate::Result;
use crate::contract::type_for_mysql;
use crate::mirror::database::{Cascade, Column, Facts, Shape};
use crate::mirror::outage;
use crate::mirror::selection::SourceName;

/// The tables of the connection's database, or only the one with this name. That one lacks its cascades.
pub fn tables(connection: &mut Conn, database: &str, only: Option<&str>) -> Result<Vec<Shape>> {
    let filter = format!(
        "TABLE_SCHEMA = DATABASE(){}",
        only.map(|name| format!(" AND TABLE_NAME = {}", literal(name))).unwrap_or_default()
    );
    if let Some(name) = only {
        // MariaDB logs an ALTER before its catalog has it. This waits for its end, and fails if the table is gone.
        let _ = connection.query_drop(format!("SELECT 1 FROM {} LIMIT 0", quoted(name)));
    }
    let mut shapes = BTreeMap::new();
    let sql = format!(
        "SELECT TABLE_NAME, TABLE_TYPE, IFNULL(ENGINE, ''), TABLE_COMMENT, CAST(IFNULL(DATA_LENGTH, 0) AS UNSIGNED)
        FROM information_schema.TABLES WHERE {filter} AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')"
    );
    for (table, kind, engine, comment, bytes) in rows::<(String, String, String, String, u64)>(connection, &sql)? {
        let obstacle = match (kind.as_str(), engine.as_str()) {
            // MariaDB shows no engine while a statement is altering the table.
            ("BASE TABLE", "InnoDB" | "") => None,
            ("BASE TABLE", _) => Some(format!("its engine, {engine}, has no consistent reads; change it to InnoDB")),
            _ => Some("its log has the rows of its history too; drop its system versioning".to_owned()),
        };
        let facts = Facts { comment: Some(comment).filter(|it| !it.is_empty()), obstacle, bytes, ..Facts::default() };
        let name = SourceName { qualifier: database.to_owned(), table: table.clone(), ..SourceName::default() };
        shapes.insert(table, Shape { name, columns: Vec::new(), key: Vec::new(), marks: None, facts });
    }
    add_columns(connection, &filter, &mut shapes)?;
    add_keys(connection, &filter, &mut shapes)?;
    if only.is_none() {
        add_cascades(connection, database, &mut shapes)?;
    }
    // One without columns was dropped between the queries.
    Ok(shapes.into_values().filter(|shape| !shape.columns.is_empty()).collect())
}

/// Ids play no part, since the catalog has none.
pub fn are_alike(one: &Shape, other: &Shape) -> bool {
    let essence =
        |shape: &Shape| shape.columns.iter().map(|it| (it.name.clone(), it.declared.clone())).collect::<Vec<_>>();
    essence(one) == essence(other) && one.key == other.key
}

/// The shape after these edits, if they lead from `then` to `now`.
pub fn edited(then: &Shape, edits: &[Edit], now: &Shape) -> Option<Shape> {
    let (mut columns, mut next_id) = (then.columns.clone(), then.columns.iter().map(|column| column.id).max()?);
    for edit in edits {
        let place = |name: &str| columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        match edit {
            Edit::Add(name, after) => {
                let place = after.as_ref().map_or(Some(columns.len()), |after| Some(place(after)? + 1))?;
                next_id += 1;
                columns.insert(place, Column { id: next_id, ..now.named(name)?.clone() });
            }
            Edit::Drop(name) => drop(columns.remove(place(name)?)),
            Edit::Rename(from, to) => {
                let place = place(from)?;
                columns[place].name.clone_from(to);
            }
        }
    }
    let shape = Shape { columns, ..now.clone() };
    (are_alike(&shape, now) && shape.has_key_of(then) && !shape.reuses_a_name_of(then)).then_some(shape)
}

pub fn rows<T: FromRow>(connection: &mut Conn, sql: &str) -> Result<Vec<T>> {
    let rows = connection.query_opt(sql).map_err(failure)?.into_iter();
    rows.map(|row| row.map_err(|_| outage("MySQL has sent an answer that cannot be read"))).collect()
}

/// For a session without `NO_BACKSLASH_ESCAPES`.
pub fn literal(text: &str) -> String {
    mysql::Value::from(text).as_sql(false)
}

fn add_columns(connection: &mut Conn, filter: &str, shapes: &mut BTreeMap<String, Shape>) -> Result<()> {
    let sql = format!(
        "SELECT TABLE_NAME, COLUMN_NAME, COLUMN_TYPE, CHARACTER_SET_NAME, COLUMN_COMMENT
        FROM information_schema.COLUMNS WHERE {filter} ORDER BY ORDINAL_POSITION"
    );
    for (table, name, declared, character_set, comment) in
        rows::<(String, String, String, Option<String>, String)>(connection, &sql)?
    {
        let Some(Shape { columns, facts, .. }) = shapes.get_mut(&table) else { continue };
        facts.comments.extend((!comment.is_empty()).then(|| (name.clone(), comment)));
        let (id, kind) = (columns.len() as u32 + 1, type_for_mysql(&declared));
        let declared = character_set.map_or(declared.clone(), |set| format!("{declared} character set {set}"));
        let column = Column { id, name, declared, kind, revision: None, labels: Vec::new() };
        facts.obstacle =
            facts.obstacle.take().or(Reader::of(&column).err().map(|cause| format!("{cause}; change that type")));
        columns.push(column);
    }
    Ok(())
}

/// The primary key, or else the first unique index whose columns cannot be null.
fn add_keys(connection: &mut Conn, filter: &str, shapes: &mut BTreeMap<String, Shape>) -> Result<()> {
    let sql = format!(
        "SELECT TABLE_NAME, INDEX_NAME, COLUMN_NAME, NULLABLE
        FROM information_schema.STATISTICS WHERE {filter} AND NON_UNIQUE = 0 ORDER BY SEQ_IN_INDEX"
    );
    let mut indexes = BTreeMap::<_, Vec<_>>::new();
    for (table, index, column, nullable) in rows::<(String, String, Option<String>, String)>(connection, &sql)? {
        indexes.entry((table, index != "PRIMARY", index)).or_default().push(column.filter(|_| nullable != "YES"));
    }
    for ((table, ..), columns) in indexes {
        if let Some((shape, key)) =
            shapes.get_mut(&table).filter(|it| it.key.is_empty()).zip(columns.into_iter().collect())
        {
            shape.key = key;
        }
    }
    Ok(())
}

/// InnoDB does not log the rows that a foreign key's action changes.
fn add_cascades(connection: &mut Conn, database: &str, shapes: &mut BTreeMap<String, Shape>) -> Result<()> {
    let sql = "SELECT DISTINCT TABLE_NAME FROM information_schema.KEY_COLUMN_USAGE
        WHERE TABLE_SCHEMA = DATABASE() AND REFERENCED_TABLE_NAME IS NOT NULL";
    let mut direct = BTreeMap::new();
    for table in rows::<String>(connection, sql)? {
        // MariaDB shows the actions in its catalog only to those who may write.
        let definitions = match rows::<(String, String)>(connection, &format!("SHOW CREATE TABLE {}", quoted(&table))) {
            Err(error) if error.kind() != crate::ErrorKind::Storage => continue,
            definitions => definitions?,
        };
        let found: Vec<_> =
            definitions.iter().flat_map(|(_, definition)| cascades_in(definition, database, shapes)).collect();
        direct.insert(table, found);
    }
    for (table, shape) in shapes {
        let (all, mut unseen) = (&mut shape.facts.cascades, vec![table]);
        while let Some(child) = unseen.pop() {
            for cascade in direct.get(child).into_iter().flatten() {
                if !all.contains(cascade) {
                    all.push(cascade.clone());
                    unseen.extend(Some(&cascade.table).filter(|_| cascade.database == database));
                }
            }
        }
    }
    Ok(())
}

fn cascades_in(definition: &str, database: &str, shapes: &BTreeMap<String, Shape>) -> Vec<Cascade> {
    let tokens = tokens(definition);
    let start = tokens.iter().position(|token| token.is("(")).map_or(0, |place| place + 1);
    let cascade = |clause: &[_]| {
        let mut rest: &[_] =
            &clause[clause.iter().position(|token: &super::statements::Token| token.is("REFERENCES"))? + 1..];
        let (theirs, table) = name(&mut rest);
        let acts_on = |action: &str| {
            let acts = |mut rest| {
                eat(&mut rest, &["ON", action]) && (eat(&mut rest, &["CASCADE"]) || eat(&mut rest, &["SET"]))
            };
            (0..rest.len()).any(|place| acts(&rest[place..]))
        };
        let parent = shapes.get(&table).filter(|_| theirs.as_ref().is_none_or(|it| it == database));
        let columns = rest.iter().take_while(|token| !token.is(")")).filter(|token| token.quote.is_some());
        let places = columns.map(|token| parent?.columns.iter().position(|column| column.name == token.text));
        let on_update = if acts_on("UPDATE") { places.collect() } else { Some(Vec::new()) };
        let cascade =
            Cascade { database: theirs.unwrap_or(database.to_owned()), table, on_delete: acts_on("DELETE"), on_update };
        (cascade.on_delete || acts_on("UPDATE")).then_some(cascade)
    };
    clauses(&tokens[start..]).into_iter().filter_map(cascade).collect()
}
