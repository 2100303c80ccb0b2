//! Column lists and types written as SQL, in Flink's or Spark's spelling.

use super::{DataType, Field, MAX_LENGTH, TypeKind};
use crate::base::error::{Error, Result, suggestion};
use crate::base::limits::{MAX_NESTING, MAX_SCHEMA_BYTES};

const TYPE_NAMES: [&str; 21] = [
    "VARIANT",
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL",
    "CHAR",
    "VARCHAR",
    "STRING",
    "BINARY",
    "VARBINARY",
    "BYTES",
    "DATE",
    "TIME",
    "TIMESTAMP",
    "ARRAY",
    "MAP",
    "ROW",
];

/// Parses `name TYPE [NOT NULL] [DEFAULT literal] [COMMENT 'text'], ...`. Ids are left unset.
pub fn parse_columns(sql: &str) -> Result<Vec<Field>> {
    let mut parser = Parser::new(sql)?;
    let fields = parser.fields(0)?;
    parser.end("a comma")?;
    Ok(fields)
}

pub fn parse_type(sql: &str) -> Result<DataType> {
    let mut parser = Parser::new(sql)?;
    let data_type = parser.data_type(0)?;
    parser.end("the end of the type")?;
    Ok(data_type)
}

/// Where a column goes among its siblings.
pub enum Position {
    First,
    Last,
    Before(String),
    After(String),
}

/// A new column or member, with its path.
pub type Addition = (Vec<String>, Field, Option<Position>);

/// Like `parse_columns`, with a path for each name, and perhaps a position at the end.
pub fn parse_additions(sql: &str) -> Result<Vec<Addition>> {
    let (mut parser, mut additions) = (Parser::new(sql)?, Vec::new());
    loop {
        let path = parser.path()?;
        let field = parser.field(&path[path.len() - 1], 0).map_err(|error| error.in_column(path.join(".")))?;
        additions.push((path, field, parser.position()?));
        if !parser.symbol(',') {
            return parser.end("a comma").map(|()| additions);
        }
    }
}

pub fn parse_path(sql: &str) -> Result<Vec<String>> {
    let mut parser = Parser::new(sql)?;
    let path = parser.path()?;
    parser.end("a dot").map(|()| path)
}

pub fn parse_position(sql: &str) -> Result<Position> {
    let mut parser = Parser::new(sql)?;
    let position = parser.position()?.filter(|_| parser.rest.is_empty());
    position.ok_or_else(|| Error::invalid(format!("a position is first, last, before NAME or after NAME, not `{sql}`")))
}

/// What follows DEFAULT. Nothing for NULL.
pub fn parse_default(sql: &str) -> Result<Option<String>> {
    let mut parser = Parser::new(sql)?;
    let literal = parser.literal()?;
    parser.end("the end of the default").map(|()| literal)
}

pub(super) fn quote_name(name: &str) -> String {
    if !name.is_empty() && name.chars().all(is_word_char) {
        name.to_owned()
    } else {
        format!("`{}`", name.replace('`', "``"))
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn new(sql: &'a str) -> Result<Self> {
        if sql.len() > MAX_SCHEMA_BYTES {
            return Err(Error::invalid(format!("a schema is at most {} MiB of text", MAX_SCHEMA_BYTES >> 20)));
        }
        Ok(Self { rest: sql.trim() })
    }

    fn fields(&mut self, depth: usize) -> Result<Vec<Field>> {
        let mut fields = Vec::new();
        loop {
            self.refuse_key()?;
            let name = self.name()?;
            let field = self.field(&name, depth);
            fields.push(if depth == 0 { field.map_err(|error| error.in_column(name)) } else { field }?);
            if !self.symbol(',') || self.rest.is_empty() {
                return Ok(fields);
            }
        }
    }

    fn field(&mut self, name: &str, depth: usize) -> Result<Field> {
        self.symbol(':');
        let mut field = Field::new(0, name, self.data_type(depth)?);
        loop {
            if self.keywords(&["NOT", "NULL"]) {
                field.data_type.nullable = false;
            } else if self.keywords(&["DEFAULT"]) {
                field.default_value = self.literal()?;
            } else if self.keywords(&["COMMENT"]) || self.rest.starts_with('\'') {
                field.description = Some(self.quoted('\'')?);
            } else {
                return self.refuse_key().map(|()| field);
            }
        }
    }

    fn refuse_key(&mut self) -> Result<()> {
        if self.keywords(&["PRIMARY", "KEY"]) {
            return Err(Error::invalid("give the primary key apart from the columns, as `primary-key`")
                .for_setting("primary-key"));
        }
        Ok(())
    }

    fn data_type(&mut self, depth: usize) -> Result<DataType> {
        if depth > MAX_NESTING {
            return Err(Error::invalid(format!("types nest at most {MAX_NESTING} deep")));
        }
        let kind = self.kind(depth)?;
        let nullable = !self.keywords(&["NOT", "NULL"]);
        if nullable {
            self.keywords(&["NULL"]);
        }
        Ok(DataType { kind, nullable })
    }

    fn kind(&mut self, depth: usize) -> Result<TypeKind> {
        let word = self.word().ok_or_else(|| self.expected("a type"))?.to_ascii_uppercase();
        Ok(match word.as_str() {
            "BOOLEAN" | "BOOL" => TypeKind::Boolean,
            "TINYINT" => TypeKind::TinyInt,
            "SMALLINT" => TypeKind::SmallInt,
            "INT" | "INTEGER" => TypeKind::Int,
            "BIGINT" | "LONG" => TypeKind::BigInt,
            "FLOAT" | "REAL" => TypeKind::Float,
            "DOUBLE" => {
                self.keywords(&["PRECISION"]);
                TypeKind::Double
            }
            "DECIMAL" | "DEC" | "NUMERIC" => self.decimal()?,
            "CHAR" => TypeKind::Char(self.length()?.unwrap_or(1)),
            // Flink takes a bare VARCHAR for one character, which nobody means.
            "VARCHAR" => TypeKind::VarChar(self.length()?.unwrap_or(MAX_LENGTH)),
            "STRING" | "TEXT" => TypeKind::VarChar(MAX_LENGTH),
            "BINARY" => self.length()?.map_or(TypeKind::VarBinary(MAX_LENGTH), TypeKind::Binary),
            "VARBINARY" => TypeKind::VarBinary(self.length()?.unwrap_or(MAX_LENGTH)),
            "BYTES" => TypeKind::VarBinary(MAX_LENGTH),
            "DATE" => TypeKind::Date,
            "TIME" => {
                let precision = self.precision(0)?;
                self.keywords(&["WITHOUT", "TIME", "ZONE"]);
                TypeKind::Time(precision)
            }
            "TIMESTAMP" | "TIMESTAMP_NTZ" | "DATETIME" => {
                let precision = self.precision(6)?;
                self.keywords(&["WITHOUT", "TIME", "ZONE"]);
                let instant =
                    self.keywords(&["WITH", "LOCAL", "TIME", "ZONE"]) || self.keywords(&["WITH", "TIME", "ZONE"]);
                TypeKind::Timestamp { precision, instant }
            }
            "TIMESTAMP_LTZ" | "TIMESTAMPTZ" => TypeKind::Timestamp { precision: self.precision(6)?, instant: true },
            "ARRAY" => TypeKind::Array(self.bracketed(|parser| parser.data_type(depth + 1))?.into()),
            "MULTISET" => TypeKind::Multiset(self.bracketed(|parser| parser.data_type(depth + 1))?.into()),
            "MAP" => self.bracketed(|parser| {
                let key = parser.data_type(depth + 1)?;
                parser.require(',')?;
                Ok(TypeKind::Map(key.into(), parser.data_type(depth + 1)?.into()))
            })?,
            "ROW" | "STRUCT" => TypeKind::Row(self.bracketed(|parser| parser.fields(depth + 1))?),
            "VARIANT" => TypeKind::Variant,
            "BLOB" => TypeKind::BLOB,
            "GEOMETRY" | "GEOGRAPHY" | "VECTOR" => {
                return Err(Error::unsupported(format!("this build does not support the type {word}")));
            }
            "JSON" | "JSONB" => return Err(Error::invalid(format!("there is no type {word}; use VARIANT or STRING"))),
            _ => return Err(Error::invalid(format!("there is no type {word}{}", suggestion(&word, TYPE_NAMES)))),
        })
    }

    fn decimal(&mut self) -> Result<TypeKind> {
        if !self.symbol('(') {
            return Ok(TypeKind::Decimal { precision: 10, scale: 0 });
        }
        let precision = self.number("precision", 1, 38)?;
        let scale = if self.symbol(',') { self.number("scale", 0, precision)? } else { 0 };
        self.require(')')?;
        Ok(TypeKind::Decimal { precision: precision as u8, scale: scale as u8 })
    }

    fn length(&mut self) -> Result<Option<u32>> {
        self.argument("length", 1, MAX_LENGTH)
    }

    fn precision(&mut self, default: u8) -> Result<u8> {
        Ok(self.argument("precision", 0, 9)?.map_or(default, |precision| precision as u8))
    }

    fn argument(&mut self, what: &str, min: u32, max: u32) -> Result<Option<u32>> {
        if !self.symbol('(') {
            return Ok(None);
        }
        let number = self.number(what, min, max)?;
        self.require(')')?;
        Ok(Some(number))
    }

    fn number(&mut self, what: &str, min: u32, max: u32) -> Result<u32> {
        let word = self.word().ok_or_else(|| self.expected(&format!("a {what}")))?;
        word.parse()
            .ok()
            .filter(|number| (min..=max).contains(number))
            .ok_or_else(|| Error::invalid(format!("the {what} must be from {min} to {max}, not {word}")))
    }

    fn bracketed<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let close = if self.symbol('(') {
            ')'
        } else {
            self.require('<')?;
            '>'
        };
        let value = inner(self)?;
        self.require(close)?;
        Ok(value)
    }

    /// A default as Paimon stores it. Java's `DefaultValueUtils` strips the outer quotes and undoes no escape.
    fn literal(&mut self) -> Result<Option<String>> {
        if self.keywords(&["NULL"]) {
            return Ok(None);
        }
        let typed = ["DATE", "TIMESTAMP", "TIME"].into_iter().any(|keyword| self.keywords(&[keyword]));
        if typed || self.rest.starts_with('\'') {
            return Ok(Some(format!("'{}'", self.quoted('\'')?)));
        }
        let bare = self.take_while(|c| is_word_char(c) || "+-.".contains(c));
        if bare.is_empty() {
            return Err(self.expected("a number, TRUE, FALSE or a 'quoted' value"));
        }
        if bare.parse::<f64>().is_err() && !["true", "false"].contains(&bare.to_ascii_lowercase().as_str()) {
            return Err(Error::invalid(format!("a default is a constant, with text in 'quotes', not {bare}")));
        }
        Ok(Some(bare.to_owned()))
    }

    fn position(&mut self) -> Result<Option<Position>> {
        Ok(Some(match () {
            () if self.keywords(&["FIRST"]) => Position::First,
            () if self.keywords(&["LAST"]) => Position::Last,
            () if self.keywords(&["BEFORE"]) => Position::Before(self.name()?),
            () if self.keywords(&["AFTER"]) => Position::After(self.name()?),
            () => return Ok(None),
        }))
    }

    fn path(&mut self) -> Result<Vec<String>> {
        let mut path = vec![self.name()?];
        while self.symbol('.') {
            path.push(self.name()?);
        }
        Ok(path)
    }

    fn name(&mut self) -> Result<String> {
        match self.rest.chars().next() {
            Some(quote @ ('`' | '"')) => self.quoted(quote),
            Some('@' | '$' | '#') => Err(self.expected("a name in backticks")),
            _ => self.word().map(str::to_owned).ok_or_else(|| self.expected("a column name")),
        }
    }

    /// Text between quotes, where a doubled quote stands for one.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let mut rest = self.rest.strip_prefix(quote).ok_or_else(|| self.expected(&format!("text in {quote}")))?;
        let mut text = String::new();
        loop {
            let (part, after) = rest.split_once(quote).ok_or_else(|| self.expected(&format!("a closing {quote}")))?;
            text.push_str(part);
            match after.strip_prefix(quote) {
                Some(more) => rest = more,
                None => {
                    self.rest = after.trim_start();
                    return Ok(text);
                }
            }
            text.push(quote);
        }
    }

    /// Takes these words if all come next, and otherwise nothing.
    fn keywords(&mut self, words: &[&str]) -> bool {
        let start = self.rest;
        let found = words.iter().all(|wanted| self.word().is_some_and(|word| word.eq_ignore_ascii_case(wanted)));
        if !found {
            self.rest = start;
        }
        found
    }

    fn word(&mut self) -> Option<&'a str> {
        Some(self.take_while(is_word_char)).filter(|word| !word.is_empty())
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len()));
        self.rest = rest.trim_start();
        taken
    }

    fn symbol(&mut self, symbol: char) -> bool {
        self.rest.strip_prefix(symbol).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn require(&mut self, symbol: char) -> Result<()> {
        if self.symbol(symbol) { Ok(()) } else { Err(self.expected(&format!("`{symbol}`"))) }
    }

    fn end(&self, otherwise: &str) -> Result<()> {
        if self.rest.is_empty() { Ok(()) } else { Err(self.expected(otherwise)) }
    }

    fn expected(&self, what: &str) -> Error {
        let found: String = self.rest.chars().take(24).collect();
        if found.is_empty() {
            Error::invalid(format!("expected {what} at the end of the schema"))
        } else {
            Error::invalid(format!("expected {what} at `{found}`"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn types_take_paimons_spelling() {
        for (given, stored) in [
            ("integer not null", "INT NOT NULL"),
            ("decimal(5,2)", "DECIMAL(5, 2)"),
            ("varchar", "STRING"),
            ("timestamp", "TIMESTAMP(6)"),
            ("timestamp_ltz(3)", "TIMESTAMP(3) WITH LOCAL TIME ZONE"),
            ("struct<a: int, `b c` array<char(2) not null>>", "ROW<a INT, `b c` ARRAY<CHAR(2) NOT NULL>>"),
            ("map<string,time>", "MAP<STRING, TIME(0)>"),
        ] {
            assert_eq!(parse_type(given).unwrap().to_string(), stored);
            assert_eq!(parse_type(stored).unwrap().to_string(), stored);
        }
    }

    #[test]
    fn columns_keep_defaults_and_comments() {
        let fields =
            parse_columns("`a``b` STRING DEFAULT 'it''s, ok' NOT NULL COMMENT 'why', n INT DEFAULT -1").unwrap();
        assert_eq!(fields[0].name, "a`b");
        assert!(!fields[0].data_type.nullable);
        assert_eq!(fields[0].default_value.as_deref(), Some("'it's, ok'"));
        assert_eq!(fields[0].description.as_deref(), Some("why"));
        assert_eq!(fields[1].default_value.as_deref(), Some("-1"));
    }

    #[test]
    fn mistakes_are_named() {
        for (sql, message) in [
            ("id BIGNT", "column id: there is no type BIGNT; did you mean `BIGINT`?"),
            ("d DECIMAL(39)", "column d: the precision must be from 1 to 38, not 39"),
            ("id INT, PRIMARY KEY (id)", "give the primary key apart from the columns, as `primary-key`"),
            ("a INT b INT", "expected a comma at `b INT`"),
            ("t DATE DEFAULT now", "column t: a default is a constant, with text in 'quotes', not now"),
            (&format!("a {}", "ARRAY<".repeat(100_000)), "column a: types nest at most 32 deep"),
        ] {
            assert_eq!(parse_columns(sql).unwrap_err().to_string(), message);
        }
    }
}
