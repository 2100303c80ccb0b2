//! The parts of a database's WHERE that a scan can use to skip rows.

use std::fmt::Write;

use lakelet::Settings;
use lakelet::contract::{Filter, Parameter, Parameters};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    Equal,
    Unequal,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Operator {
    /// The same comparison with its sides exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Less => Self::Greater,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::AtLeast => Self::AtMost,
            same => same,
        }
    }

    fn sign(self) -> &'static str {
        ["=", "<>", "<", "<=", ">", ">="][self as usize]
    }
}

/// It holds for every row that the database wants, and perhaps for more, since the database tests each row again.
/// There is no NOT, so any part may be replaced by a weaker one. Each text is the name of a column.
#[derive(Clone, PartialEq)]
pub enum Predicate {
    Compare(String, Operator, Parameter),
    In(String, Vec<Parameter>),
    StartsWith(String, String),
    IsNull(String),
    IsNotNull(String),
    All(Vec<Predicate>),
    Any(Vec<Predicate>),
}

impl Predicate {
    /// The settings with a `where` that asks for all the terms. Values go in as parameters.
    pub(crate) fn added_to(settings: &Settings, terms: &[Self]) -> Settings {
        let (mut sql, mut parameters) = (String::new(), Parameters::new());
        Self::spell_joined(terms, ("TRUE", " AND "), &mut sql, &mut parameters);
        let filter = Settings::from(Filter { r#where: Some(sql), parameters });
        filter.pairs.into_iter().fold(settings.clone(), |settings, (key, value)| settings.with(key, value))
    }

    fn spell_joined(terms: &[Self], (of_none, word): (&str, &str), sql: &mut String, parameters: &mut Parameters) {
        sql.push_str(if terms.is_empty() { of_none } else { "" });
        for (index, term) in terms.iter().enumerate() {
            sql.extend([if index > 0 { word } else { "" }, "("]);
            term.spell(sql, parameters);
            sql.push(')');
        }
    }

    fn spell(&self, sql: &mut String, parameters: &mut Parameters) {
        let mut bind = |value: Parameter| {
            parameters.push(((parameters.len() + 1).to_string(), value));
            parameters.len()
        };
        let quoted = |column: &str| format!("\"{}\"", column.replace('"', "\"\""));
        // Writing to a string cannot fail.
        let _ = match self {
            Self::Compare(column, operator, value) => {
                write!(sql, "{} {} ${}", quoted(column), operator.sign(), bind(value.clone()))
            }
            Self::In(_, values) if values.is_empty() => write!(sql, "FALSE"),
            Self::In(column, values) => write!(sql, "{} IN (${})", quoted(column), bind(values.clone().into())),
            Self::StartsWith(column, start) => {
                let pattern = start.replace('!', "!!").replace('%', "!%").replace('_', "!_") + "%";
                write!(sql, "{} LIKE ${} ESCAPE '!'", quoted(column), bind(pattern.into()))
            }
            Self::IsNull(column) => write!(sql, "{} IS NULL", quoted(column)),
            Self::IsNotNull(column) => write!(sql, "{} IS NOT NULL", quoted(column)),
            Self::All(terms) => return Self::spell_joined(terms, ("TRUE", " AND "), sql, parameters),
            Self::Any(terms) => return Self::spell_joined(terms, ("FALSE", " OR "), sql, parameters),
        };
    }
}
