//! Tokens, and what each may do.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lakelet_contract::Settings;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Head;
use super::call::{Action, TableName, is_name};
use super::response::{Failure, Outcome};

const SHAPE: &str = r#"[{"token": "...", "tables": ["shop.orders", "logs.*"], "access": ["read", "write", "admin"]}]"#;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Access {
    Read,
    Write,
    Admin,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Token {
    token: String,
    pub tables: Vec<String>,
    access: Vec<Access>,
}

pub struct Tokens(Vec<Token>);

/// A pattern is `*`, or a database and a table, of which either may be `*`.
fn parts(pattern: &str) -> Option<[&str; 2]> {
    let parts: [&str; 2] = if pattern == "*" { ["*"; 2] } else { pattern.split_once('.')?.into() };
    parts.iter().all(|part| *part == "*" || is_name(part)).then_some(parts)
}

pub fn covers(patterns: &[String], name: &TableName) -> bool {
    let fits =
        |[database, table]: [&str; 2]| ["*", &name.database].contains(&database) && ["*", &name.table].contains(&table);
    patterns.iter().filter_map(|pattern| parts(pattern)).any(fits)
}

impl Tokens {
    pub fn from_settings(settings: &Settings) -> Outcome<Self> {
        let given = |name| settings.get(name).filter(|text| !text.is_empty());
        let wrong = |reason: &str| Failure::of_setting("LAKELET_TOKENS", reason);
        // The parser's own message could quote a token.
        let mut tokens: Vec<Token> =
            serde_json::from_str(given("LAKELET_TOKENS").unwrap_or("[]")).map_err(|error| {
                wrong(&format!("is wrong at line {}, column {}; write it like {SHAPE}", error.line(), error.column()))
            })?;
        let all = vec![Access::Read, Access::Write, Access::Admin];
        tokens.extend(given("LAKELET_TOKEN").map(|it| Token {
            token: it.into(),
            tables: vec!["*".into()],
            access: all,
        }));
        for (place, Token { token, tables, .. }) in tokens.iter().enumerate() {
            if token.trim().is_empty() || tokens[..place].iter().any(|earlier| earlier.token.trim() == token.trim()) {
                return Err(wrong("has a token that is empty, or that is given twice"));
            }
            if tables.iter().any(|pattern| parts(pattern).is_none()) {
                return Err(wrong(&format!(
                    "has a wrong name in entry {}; write `db.table`, `db.*` or `*`",
                    place + 1
                )));
            }
        }
        Ok(Self(tokens))
    }

    pub fn check_any(&self) -> Outcome<()> {
        if self.0.is_empty() { Err(Failure::of_setting("LAKELET_TOKEN", "is missing")) } else { Ok(()) }
    }

    pub fn find(&self, head: &Head) -> Outcome<&Token> {
        // Digests have one length and all are compared, so the time taken tells nothing of any token.
        let given = Sha256::digest(presented(head).unwrap_or_default());
        let is_given = |it: &&Token| Sha256::digest(it.token.trim())[..].ct_eq(&given[..]).into();
        self.0.iter().filter(is_given).fold(None, |_, token| Some(token)).ok_or_else(|| {
            let message = match self.0[..] {
                [] => "the service has no LAKELET_TOKEN",
                _ if presented(head).is_some() => "the token is none of the service's",
                _ => "send the token as `Authorization: Bearer <token>`",
            };
            Failure::new(401, "unauthorized", message).with("www-authenticate", "Bearer")
        })
    }
}

/// Many webhooks can only put a password in their URL, which then comes as `Basic`.
fn presented(head: &Head) -> Option<Vec<u8>> {
    let header = head.header("authorization")?;
    let (scheme, credentials) = header.split_once(' ')?;
    match scheme.to_ascii_lowercase().as_str() {
        "bearer" => Some(credentials.trim().into()),
        "basic" => Some(STANDARD.decode(credentials.trim()).ok()?.splitn(2, |&byte| byte == b':').nth(1)?.into()),
        _ => None,
    }
}

impl Token {
    pub fn check(&self, table: &TableName, action: Action) -> Outcome<()> {
        let (is_allowed, verb) = match action {
            Action::Describe => (!self.access.is_empty(), "describe"),
            Action::Read => (self.access.contains(&Access::Read), "read"),
            Action::Write => (self.access.contains(&Access::Write), "write to"),
            Action::Create | Action::Alter | Action::Upkeep => (self.access.contains(&Access::Admin), "administer"),
        };
        if is_allowed && covers(&self.tables, table) {
            return Ok(());
        }
        Err(Failure::new(403, "forbidden", format!("this token may not {verb} {table}")))
    }
}
