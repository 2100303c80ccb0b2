//! What a statement in the log does to tables. One that is not understood counts as changing all that it names.

/// A word, a name or text without its quotes, or a sign.
#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub text: String,
    /// The quote that it stood in.
    pub quote: Option<char>,
}

/// A table, with its database if the statement gives that.
pub type Name = (Option<String>, String);

#[derive(Debug, PartialEq)]
pub enum Effect {
    None,
    Truncate(Name),
    /// They leave the values in all other columns alone.
    Edit(Name, Vec<Edit>),
    Unknown(Vec<Name>),
    DropDatabase(String),
}

#[derive(Debug, PartialEq)]
pub enum Edit {
    /// A column that is null in all rows, and the one that it follows unless it is the last.
    Add(String, Option<String>),
    Drop(String),
    Rename(String, String),
}

/// The words after ADD and DROP that begin something else than a column.
const NOT_COLUMNS: [&str; 14] = [
    "INDEX",
    "KEY",
    "UNIQUE",
    "FULLTEXT",
    "SPATIAL",
    "VECTOR",
    "CHECK",
    "CONSTRAINT",
    "FOREIGN",
    "PRIMARY",
    "PARTITION",
    "SYSTEM",
    "PERIOD",
    "IF",
];

/// Those that may give a new column values, or that are too rare to follow.
const GIVE_VALUES: [&str; 9] =
    ["DEFAULT", "NOT", "AUTO_INCREMENT", "AS", "PRIMARY", "KEY", "SERIAL", "TIMESTAMP", "FIRST"];

impl Token {
    pub fn is(&self, word: &str) -> bool {
        self.quote.is_none() && self.text.eq_ignore_ascii_case(word)
    }

    fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.is(word))
    }
}

pub fn tokens(sql: &str) -> Vec<Token> {
    let (mut tokens, mut rest) = (Vec::new(), sql.trim_start());
    let is_in_word = |c: char| c.is_alphanumeric() || "_$".contains(c) || !c.is_ascii();
    while let Some(first) = rest.chars().next() {
        let after = |end: &str| rest.split_once(end).map_or("", |(_, after)| after);
        rest = match first {
            // The server runs what is in such a comment.
            _ if let Some(code) = rest.strip_prefix("/*!").or(rest.strip_prefix("/*M!")) => {
                code.trim_start_matches(|c: char| c.is_ascii_digit())
            }
            _ if rest.starts_with("/*") || rest.starts_with("*/") => after("*/"),
            _ if first == '#' || rest.strip_prefix("--").is_some_and(|it| it.starts_with(char::is_whitespace)) => {
                after("\n")
            }
            '\'' | '"' | '`' => {
                let (text, after) = quoted(&rest[1..], first);
                tokens.push(Token { text, quote: Some(first) });
                after
            }
            _ => {
                let (text, after) =
                    rest.split_at(rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()).max(first.len_utf8()));
                tokens.push(Token { text: text.to_owned(), quote: None });
                after
            }
        }
        .trim_start();
    }
    tokens
}

fn quoted(sql: &str, quote: char) -> (String, &str) {
    let (mut text, mut characters) = (String::new(), sql.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' if quote != '`' => text.extend(characters.next().map(|escaped| match escaped {
                '0' => '\0',
                'n' => '\n',
                'r' => '\r',
                other => other,
            })),
            _ if character != quote => text.push(character),
            _ if characters.as_str().starts_with(quote) => text.extend(characters.next()),
            _ => break,
        }
    }
    (text, characters.as_str())
}

/// Takes the words if they come next.
pub fn eat(tokens: &mut &[Token], words: &[&str]) -> bool {
    let is_next = tokens.len() >= words.len() && tokens.iter().zip(words).all(|(token, word)| token.is(word));
    *tokens = &tokens[if is_next { words.len() } else { 0 }..];
    is_next
}

pub fn name(tokens: &mut &[Token]) -> Name {
    let next = |tokens: &mut &[Token]| tokens.split_off_first().map(|token| token.text.clone()).unwrap_or_default();
    let first = next(tokens);
    if eat(tokens, &["."]) { (Some(first), next(tokens)) } else { (None, first) }
}

pub fn effect(tokens: &[Token]) -> Effect {
    let mut rest = tokens;
    let rest = &mut rest;
    let unknown = || Effect::Unknown(mentioned(tokens));
    let Some(verb) = rest.split_off_first() else { return Effect::None };
    let replaces = eat(rest, &["OR", "REPLACE"]);
    let is_lax = eat(rest, &["IGNORE"]) | (eat(rest, &["ONLINE"]) && eat(rest, &["IGNORE"]));
    let is_of_table = eat(rest, &["TABLE"]) || eat(rest, &["TABLES"]);
    let is_of_database = eat(rest, &["DATABASE"]) || eat(rest, &["SCHEMA"]);
    let keeps = eat(rest, &["IF", "NOT", "EXISTS"]);
    eat(rest, &["IF", "EXISTS"]);
    match verb.text.to_ascii_uppercase().as_str() {
        "TRUNCATE" => Effect::Truncate(name(rest)),
        "ALTER" if is_of_table && !is_lax => {
            let table = name(rest);
            let edits = clauses(rest).into_iter().map(edit).collect::<Option<Vec<_>>>();
            edits.map_or_else(unknown, |edits| Effect::Edit(table, edits.into_iter().flatten().collect()))
        }
        "CREATE" if is_of_table && !keeps => Effect::Unknown(vec![name(rest)]),
        "CREATE" | "DROP" if is_of_database && (replaces || verb.is("DROP")) => Effect::DropDatabase(name(rest).1),
        "ALTER" | "DROP" if is_of_table => unknown(),
        "CREATE" | "ALTER" | "DROP" | "GRANT" | "REVOKE" | "ANALYZE" | "OPTIMIZE" | "FLUSH" | "SAVEPOINT"
        | "RELEASE" => Effect::None,
        _ => unknown(),
    }
}

/// Whatever could be the name of a table that the statement changes.
fn mentioned(mut tokens: &[Token]) -> Vec<Name> {
    let mut names = Vec::new();
    while let Some(first) = tokens.first() {
        let is_left_alone = eat(&mut tokens, &["REFERENCES"]) || first.quote == Some('\'');
        names.extend(Some(name(&mut tokens)).filter(|_| !is_left_alone));
    }
    names
}

/// The parts between the commas that are in no parentheses.
pub fn clauses(tokens: &[Token]) -> Vec<&[Token]> {
    let mut depth = 0;
    let is_end = |token: &Token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && (token.is(",") || token.is(";"))
    };
    tokens.split(is_end).filter(|clause| !clause.is_empty()).collect()
}

/// Gives nothing if the clause may change values or the key, and no edit if it leaves the columns alone.
fn edit(mut clause: &[Token]) -> Option<Option<Edit>> {
    let verb = clause.split_off_first()?.text.to_ascii_uppercase();
    let is_column = eat(&mut clause, &["COLUMN"]);
    let (first, rest) = clause.split_first()?;
    let is_other = first.is_any(&NOT_COLUMNS) || first.is("(");
    match (verb.as_str(), rest) {
        ("ADD", _) if !is_other => {
            let is_default_null =
                |at: usize| rest[at].is("DEFAULT") && rest.get(at + 1).is_some_and(|it| it.is("NULL"));
            let gives_values = (0..rest.len()).any(|at| rest[at].is_any(&GIVE_VALUES) && !is_default_null(at));
            let after = rest.last_chunk().filter(|[word, _]| word.is("AFTER")).map(|[_, column]| column.text.clone());
            (!gives_values).then(|| Some(Edit::Add(first.text.clone(), after)))
        }
        ("DROP", []) if !is_other => Some(Some(Edit::Drop(first.text.clone()))),
        ("RENAME", [_, to]) if is_column => Some(Some(Edit::Rename(first.text.clone(), to.text.clone()))),
        _ if is_column && verb != "ALTER" || clause.iter().any(|token| token.is_any(&["PRIMARY", "PARTITION"])) => None,
        ("ADD", _) if first.is_any(&NOT_COLUMNS[..9]) => Some(None),
        // The rows that a foreign key has changed before it was dropped would go unnoticed.
        ("DROP" | "RENAME", _) if first.is_any(&["INDEX", "KEY", "CHECK"]) => Some(None),
        ("ALTER" | "ALGORITHM" | "LOCK" | "COMMENT" | "AUTO_INCREMENT" | "ENABLE" | "DISABLE", _) => Some(None),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(sql: &str) -> Effect {
        effect(&tokens(sql))
    }

    fn touches(sql: &str, table: &str) -> bool {
        matches!(of(sql), Effect::Unknown(names) if names.iter().any(|name| name.1 == table))
    }

    #[test]
    fn changes_of_columns_that_keep_the_values_are_understood() {
        let sql = "/* app */ ALTER TABLE `d`.`a``b` ADD c ENUM('x,', 'NOT') DEFAULT NULL AFTER k, DROP COLUMN `key`, \
            RENAME COLUMN e TO f, ADD INDEX i (c, k), ALGORITHM=INSTANT";
        let edits = vec![
            Edit::Add("c".into(), Some("k".into())),
            Edit::Drop("key".into()),
            Edit::Rename("e".into(), "f".into()),
        ];
        assert_eq!(of(sql), Effect::Edit((Some("d".into()), "a`b".into()), edits));
        assert_eq!(of("truncate t -- all"), Effect::Truncate((None, "t".into())));
        for sql in ["CREATE INDEX i ON t (c)", "GRANT ALL ON t TO u", "CREATE TABLE IF NOT EXISTS t (k INT)", ""] {
            assert_eq!(of(sql), Effect::None, "{sql}");
        }
    }

    #[test]
    fn anything_else_counts_as_changing_the_tables_that_it_names() {
        for sql in [
            "ALTER TABLE t ADD c INT NOT NULL",
            "ALTER TABLE t ADD c INT DEFAULT 5",
            "ALTER TABLE t MODIFY c BIGINT",
            "ALTER TABLE t DROP PRIMARY KEY",
            "ALTER TABLE t DROP PARTITION p",
            "ALTER TABLE t ADD (a INT, b INT DEFAULT 1)",
            "ALTER IGNORE TABLE t ADD UNIQUE (c)",
            "ALTER TABLE p EXCHANGE PARTITION x WITH TABLE t",
            "/*!40000 RENAME TABLE t TO old, new TO t */",
            "DROP TABLE IF EXISTS `t` /* generated by server */",
            "UPDATE t SET c = 1",
        ] {
            assert!(touches(sql, "t"), "{sql}");
        }
        assert!(!touches("ALTER TABLE u MODIFY c INT, ADD FOREIGN KEY (c) REFERENCES t (k)", "t"));
    }
}
