//! What a request's method and URL ask for.

use std::fmt;

use lakelet_contract::Settings;
use serde::Serialize;

use super::Head;
use super::response::{Failure, Outcome};
use crate::base::error::suggestion;
use crate::rows::convert::quoted;

const LONGEST_NAME: usize = 128;
const REJECTS_SUFFIX: &str = "_rejects";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Create,
    Alter,
    Write,
    Read,
    Describe,
    Upkeep,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct TableName {
    pub database: String,
    pub table: String,
}

pub struct Call {
    pub table: TableName,
    pub action: Action,
    pub query: Settings,
}

/// Whether every engine can spell it.
pub fn is_name(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.strip_suffix(REJECTS_SUFFIX).unwrap_or(name).len().max(name.len().min(1)))
        && !name.starts_with('-')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl TableName {
    /// Engines find a table only there.
    pub fn folder(&self) -> String {
        format!("{}.db/{}", self.database, self.table)
    }

    pub fn of_folder(folder: &str) -> Option<Self> {
        let (database, table) = folder.split_once(".db/").filter(|names| is_name(names.0) && is_name(names.1))?;
        Some(Self { database: database.into(), table: table.into() })
    }

    pub fn rejects(&self) -> Self {
        Self { database: self.database.clone(), table: format!("{}{REJECTS_SUFFIX}", self.table) }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

impl Action {
    fn parameters(self) -> &'static [&'static str] {
        match self {
            Self::Write => {
                &["missing-columns", "format", "source-table", "decimals", "epoch-unit", "truncate-fractions"]
            }
            Self::Read => &["where", "columns", "limit"],
            Self::Upkeep => &["clean"],
            Self::Create | Self::Alter | Self::Describe => &[],
        }
    }
}

impl Call {
    pub fn parse(head: &Head) -> Outcome<Self> {
        let nowhere =
            || Failure::new(404, "not-found", "a table's path is /{database}/{table}, and /tables lists them");
        let parts: Vec<_> = head.path().split('/').collect();
        let ["", database, table, rest @ ..] = &parts[..] else { return Err(nowhere()) };
        let action = match (rest, head.method.as_str()) {
            _ if database.is_empty() || table.is_empty() => return Err(nowhere()),
            ([], "GET") => Action::Read,
            ([], "POST") => Action::Write,
            ([], "PUT") => Action::Create,
            ([], "PATCH") => Action::Alter,
            ([], _) => return Err(not_allowed("GET, POST, PUT, PATCH")),
            (["description"], "GET") => Action::Describe,
            (["description"], _) => return Err(not_allowed("GET")),
            (["upkeep"], "POST") => Action::Upkeep,
            (["upkeep"], _) => return Err(not_allowed("POST")),
            _ => return Err(nowhere()),
        };
        if let Some(wrong) = [database, table].into_iter().find(|name| !is_name(name)) {
            let rule = format!("use up to {LONGEST_NAME} ASCII letters, digits, _ and -, and do not begin with -");
            return Err(Failure::invalid(400, format!("{} is not a name: {rule}", quoted(wrong))));
        }
        let table = TableName { database: (*database).into(), table: (*table).into() };
        Ok(Self { table, action, query: query(head, action.parameters())? })
    }
}

pub fn check_listing(head: &Head) -> Outcome<()> {
    if head.method == "GET" { query(head, &[]).map(drop) } else { Err(not_allowed("GET")) }
}

fn not_allowed(methods: &'static str) -> Failure {
    Failure::invalid(405, format!("this path takes only {methods}")).with("allow", methods)
}

fn query(head: &Head, known: &[&str]) -> Outcome<Settings> {
    let mut query = Settings::new();
    for (name, value) in form_urlencoded::parse(head.target.split_once('?').unwrap_or_default().1.as_bytes()) {
        let fault = match known {
            [] => "this request takes no query".to_owned(),
            _ if !known.contains(&&*name) => {
                let near = suggestion(&name, known.iter().copied());
                format!("the query takes {}, but not {}{near}", known.join(", "), quoted(&name))
            }
            _ if query.get(&name).is_some() => format!("the query has `{name}` twice"),
            _ if value.contains(char::REPLACEMENT_CHARACTER) => format!("`{name}` in the query is not UTF-8"),
            _ => {
                query.set(name, value);
                continue;
            }
        };
        return Err(Failure::invalid(400, fault));
    }
    query.pairs.sort();
    Ok(query)
}
