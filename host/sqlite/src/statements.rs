//! What SQLite does not tell a virtual table, and only the running statement's text shows.

use crate::columns::quote;
use crate::connection::Connection;
use crate::tokens::{Token, tokens};

/// The indices of the columns that the running INSERT does not name. SQLite hands them over as NULL.
pub fn left_out<'a>(connection: &Connection, table: &str, columns: impl Iterator<Item = &'a str>) -> Vec<usize> {
    // SAFETY: the statements are only read, and no SQL runs meanwhile.
    let named = unsafe { connection.database.running_writes() }.find_map(|text| column_list(tokens(text), table));
    let Some(named) = named else { return Vec::new() };
    let is_named = |column: &str| named.iter().any(|token| token.names(column));
    columns.enumerate().filter(|(_, column)| !is_named(column)).map(|(index, _)| index).collect()
}

/// From `INTO [database.]table [AS alias] (a, b)`.
fn column_list(tokens: impl Iterator<Item = Token>, table: &str) -> Option<Vec<Token>> {
    let mut tokens = tokens.skip_while(|token| !token.is_keyword("into")).skip(1).peekable();
    let mut name = tokens.next()?;
    if tokens.next_if_eq(&Token::Punctuation(b'.')).is_some() {
        name = tokens.next()?;
    }
    if tokens.next_if(|token| token.is_keyword("as")).is_some() {
        tokens.next();
    }
    let has_list = name.names(table) && tokens.next()? == Token::Punctuation(b'(');
    has_list.then(|| tokens.take_while(|token| *token != Token::Punctuation(b')')).collect())
}

/// Whether the running statement names a column only to cast it to text, test it for NULL or set it.
pub fn keeps_digits(connection: &Connection, column: &str) -> bool {
    const EXACT_USES: [&[&str]; 3] = [&["as", "text"], &["is", "null"], &["is", "not", "null"]];
    let mut uses = Vec::new();
    // SAFETY: the statements are only read, and no SQL runs meanwhile.
    for text in unsafe { connection.database.running_writes() } {
        let tokens: Vec<_> = tokens(text).collect();
        for index in (1..tokens.len()).filter(|index| tokens[*index].names(column)) {
            let follows = |words: &&[&str]| {
                (index + 1..).zip(*words).all(|(at, word)| tokens.get(at).is_some_and(|token| token.is_keyword(word)))
            };
            uses.push(tokens[index - 1].is_keyword("set") || EXACT_USES.iter().any(follows));
        }
    }
    !uses.is_empty() && !uses.contains(&false)
}

/// SQLite reports BINARY for `name IN (SELECT other COLLATE NOCASE …)`, although the subquery's collation decides.
pub fn names_collation(connection: &Connection) -> bool {
    let database = &connection.database;
    // SAFETY: the statements are only read, and no SQL runs meanwhile.
    let is_written = unsafe { database.running(false) }.flat_map(tokens).any(|token| token.is_keyword("collate"));
    // The statement's text lacks that of its views and triggers.
    let is_stored = |schema: &String| {
        let query = "sqlite_master WHERE type IN ('view', 'trigger') AND sql LIKE '%collate%'";
        !database.select(&format!("SELECT name FROM {}.{query}", quote(schema)), 0).is_ok_and(|it| it.is_empty())
    };
    is_written || !database.select("PRAGMA database_list", 1).is_ok_and(|schemas| !schemas.iter().any(is_stored))
}
