//! The arguments of `CREATE VIRTUAL TABLE t USING lakelet('table', name = value, …)`.

use lakelet::contract::{Point, PublishSettings, WriterSettings};
use lakelet::{Options, Settings};
use lakelet_plugin::{Arguments, Definition, Failure, Result};

const USAGE: &str = "write lakelet('location', name = 'value', …), with each list in quotes";
/// The writer's settings that each statement decides, and those for commits in two phases.
#[rustfmt::skip]
const NOT_FOR_TABLES: &[&str] = &[
    "row-kind", "row-kind-column", "on", "merge", "delete-if", "update-if", "insert-if", "set", "delete-missing",
    "match-nulls", "where", "parameter.", "ttl", "prepared-ttl", "worker", "retract", "previous-prefix",
];

pub struct Declaration {
    /// The arguments as they were written.
    pub text: String,
    pub location: String,
    pub definition: Definition,
    /// Without the storage settings.
    pub options: Options,
    /// The point in history, if it is not the present.
    pub past: Option<Settings>,
    pub text_decimals: bool,
    pub writer: Settings,
    pub committer: Settings,
}

impl Declaration {
    pub fn parse(words: &[&str]) -> Result<Self> {
        let (location, rest) = words.split_first().ok_or_else(|| Failure::invalid(USAGE))?;
        if !location.starts_with(['\'', '"']) {
            return Err(Failure::invalid(format!("the location comes first, in quotes; {USAGE}")));
        }
        let mut arguments = Arguments::default();
        for word in rest {
            let (name, value) = word.split_once('=').ok_or_else(|| Failure::invalid(USAGE))?;
            arguments.add(&unquote(name)?, unquote(value)?);
        }
        let past = arguments.take_declared::<Point>(&[]);
        let decimals = arguments.take("decimals");
        if decimals.as_ref().is_some_and(|form| !form.eq_ignore_ascii_case("text")) {
            return Err(Failure::invalid("`decimals` can only be 'text'"));
        }
        let declaration = Self {
            text: words.join(","),
            location: unquote(location)?,
            definition: Definition::take(&mut arguments),
            options: arguments.take_options()?,
            past: (!past.is_empty()).then(|| past.settings()),
            text_decimals: decimals.is_some(),
            writer: arguments.take_declared::<WriterSettings>(NOT_FOR_TABLES).settings(),
            committer: arguments.take_declared::<PublishSettings>(&[]).settings(),
        };
        arguments.finish(&known_arguments()).map(|()| declaration)
    }
}

fn known_arguments() -> String {
    format!(
        "the table takes schema, primary_key, partition_by, option.<name>, comment, {}, branch, decimals, {}, {}, \
         memory_limit and threads. Storage settings go to lakelet_storage(), and a catalog's to lakelet_catalog()",
        Arguments::list_declared::<Point>(&[]),
        Arguments::list_declared::<WriterSettings>(NOT_FOR_TABLES),
        Arguments::list_declared::<PublishSettings>(&[]),
    )
}

/// SQLite passes each argument on as it was written.
fn unquote(word: &str) -> Result<String> {
    let word = word.trim();
    let Some(quote) = ["'", "\""].into_iter().find(|quote| word.starts_with(quote)) else { return Ok(word.to_owned()) };
    let doubled = quote.repeat(2);
    let inside = word[1..].strip_suffix(quote).filter(|inside| !inside.replace(&doubled, "").contains(quote));
    Ok(inside
        .ok_or_else(|| Failure::invalid(format!("an argument goes on after its closing quote; {USAGE}")))?
        .replace(&doubled, quote))
}
