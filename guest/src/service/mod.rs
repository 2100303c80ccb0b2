//! The HTTP service, as far as it is the same behind every front. `wit/service.wit` says what a front does.

mod access;
mod body;
mod call;
mod columns;
mod cors;
mod definition;
mod download;
mod endpoint;
mod handover;
mod member;
mod post;
mod rejects;
mod response;
mod sift;
mod upkeep;
mod write;

#[cfg(test)]
mod tests;

use lakelet_contract::Settings;
use serde_json::json;

pub use self::endpoint::Endpoint;
pub use self::response::Response;

use self::access::Tokens;
use self::call::{Action, Call, TableName};
use self::response::Outcome;
use crate::base::env::Storage;
use crate::model::schema::Schema;

const OPENAPI: &str = include_str!("openapi.json");

pub type Headers = Vec<(String, String)>;

#[derive(Clone, Default)]
pub struct Head {
    pub method: String,
    pub target: String,
    pub headers: Headers,
}

#[derive(Clone)]
pub struct Request {
    pub head: Head,
    pub body: Vec<u8>,
}

pub enum Verdict {
    Answer(Response),
    List(Vec<String>),
    Table { folder: String, rejects_folder: String, most_body_bytes: usize, writes: bool },
}

impl Head {
    /// Several of one name are joined, as HTTP has it.
    fn header(&self, name: &str) -> Option<String> {
        let values = self.headers.iter().filter(|(given, _)| given.eq_ignore_ascii_case(name));
        values.map(|(_, value)| value.trim().to_owned()).reduce(|all, value| format!("{all}, {value}"))
    }

    fn path(&self) -> &str {
        self.target.split('?').next().unwrap_or_default().trim_end_matches('/')
    }
}

/// Also gives the headers that any answer to this request needs.
pub fn admit(head: &Head, settings: &Settings) -> (Verdict, Headers) {
    let refused = |failure| Verdict::Answer(Response::from(failure));
    match cors::headers(head, settings) {
        Ok(Some(headers)) if head.method == "OPTIONS" => (Verdict::Answer(cors::preflight()), headers),
        Ok(headers) => (judge(head, settings).unwrap_or_else(refused), headers.unwrap_or_default()),
        Err(failure) => (refused(failure), Headers::new()),
    }
}

fn judge(head: &Head, settings: &Settings) -> Outcome<Verdict> {
    let tokens = Tokens::from_settings(settings)?;
    match (head.method.as_str(), head.path()) {
        ("GET" | "HEAD", "/health") => {
            return tokens.check_any().map(|()| Verdict::Answer(Response::json(200, &json!({"status": "ok"}))));
        }
        ("GET", "/openapi.json") => return Ok(Verdict::Answer(Response::new(200, "application/json", OPENAPI.into()))),
        _ => {}
    }
    let token = tokens.find(head)?;
    if head.path() == "/tables" {
        return call::check_listing(head).map(|()| Verdict::List(token.tables.clone()));
    }
    let Call { table, action, .. } = Call::parse(head)?;
    token.check(&table, action)?;
    Ok(Verdict::Table {
        folder: table.folder(),
        rejects_folder: table.rejects().folder(),
        most_body_bytes: body::limit(action),
        writes: action == Action::Write,
    })
}

pub fn list_tables(warehouse: &Storage, folders: &[String], patterns: &[String]) -> Response {
    let list = || -> Outcome<Response> {
        let mut names: Vec<_> = folders.iter().filter_map(|folder| TableName::of_folder(folder)).collect();
        names.retain(|name| access::covers(patterns, name));
        names.sort();
        let schemas: Vec<_> = names.iter().map(|name| format!("{}/{}", name.folder(), Schema::path(0))).collect();
        let tables = names.iter().zip(warehouse.inspect(&schemas)?).filter(|(_, schema)| schema.is_some());
        Ok(Response::json(200, &json!({"tables": tables.map(|(name, _)| name).collect::<Vec<_>>()})))
    };
    list().unwrap_or_else(Response::from)
}
