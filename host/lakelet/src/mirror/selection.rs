//! Which of a source's tables a run takes, and what the warehouse calls them.

use glob::{MatchOptions, Pattern};
use xxhash_rust::xxh3::xxh3_64;

use super::Mirror;
use crate::{Error, Result};

/// A table of the source.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct SourceName {
    /// Its schema in PostgreSQL, and otherwise its database.
    pub qualifier: String,
    pub table: String,
    /// Whether the warehouse needs the qualifier too, to tell it from others.
    pub is_qualified: bool,
    /// That of its schema, where records may come from several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
}

impl SourceName {
    pub fn in_warehouse(&self) -> String {
        if self.is_qualified { format!("{}_{}", self.qualifier, self.table) } else { self.table.clone() }
    }
}

impl std::fmt::Display for SourceName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_qualified { write!(f, "{}.{}", self.qualifier, self.table) } else { f.write_str(&self.table) }
    }
}

/// Names in which `*` stands for any text.
pub struct Patterns(Vec<(String, Pattern)>);

impl Patterns {
    pub fn new(texts: &[String]) -> Result<Self> {
        let pattern = |text: &String| {
            let pieces: Vec<_> = text.trim().split('*').map(Pattern::escape).collect();
            let pattern = Pattern::new(&pieces.join("*")).ok().filter(|_| !text.trim().is_empty());
            Ok((text.trim().to_owned(), pattern.ok_or_else(|| Error::invalid(format!("`{text}` names no table")))?))
        };
        texts.iter().map(pattern).collect::<Result<_>>().map(Self)
    }

    pub fn hold(&self, name: &SourceName) -> bool {
        self.0.iter().any(|(_, pattern)| matches(pattern, name))
    }

    /// Refuses a name that fits none of these tables, since it is most likely misspelt. A pattern may wait for its own.
    pub fn check(&self, flag: &str, names: &[&SourceName]) -> Result<()> {
        let is_idle =
            |(text, pattern): &&(String, _)| !text.contains('*') && !names.iter().any(|it| matches(pattern, it));
        let Some((text, _)) = self.0.iter().find(is_idle) else { return Ok(()) };
        let some: Vec<_> = names.iter().take(20).map(ToString::to_string).collect();
        let listed = if some.is_empty() { "no tables".to_owned() } else { some.join(", ") };
        let more = if names.len() > some.len() { " and more" } else { "" };
        Err(Error::invalid(format!("{flag}: the source shows this user no table `{text}`; it shows {listed}{more}")))
    }
}

fn matches(pattern: &Pattern, name: &SourceName) -> bool {
    // SQL's names are typed in any case.
    let options = MatchOptions { case_sensitive: false, ..MatchOptions::new() };
    [name.to_string(), format!("{}.{}", name.qualifier, name.table)].iter().any(|it| pattern.matches_with(it, options))
}

pub struct Selection {
    pub tables: Patterns,
    pub exclude: Patterns,
    share: Option<(u32, u32)>,
}

impl Selection {
    pub fn new(mirror: &Mirror) -> Result<Self> {
        if mirror.share.is_some_and(|(own, all)| !(1..=all).contains(&own)) {
            return Err(Error::invalid("--share is counted from 1, up to the count of shares"));
        }
        Ok(Self {
            tables: Patterns::new(&mirror.tables)?,
            exclude: Patterns::new(&mirror.exclude)?,
            share: mirror.share,
        })
    }

    pub fn holds(&self, name: &SourceName) -> bool {
        let is_own = |(own, all)| xxh3_64(name.in_warehouse().as_bytes()) % u64::from(all) + 1 == u64::from(own);
        (self.tables.0.is_empty() || self.tables.hold(name))
            && !self.exclude.hold(name)
            && self.share.is_none_or(is_own)
    }

    /// Tells it from other selections.
    pub fn digest(&self) -> u32 {
        let texts = |patterns: &Patterns| patterns.0.iter().map(|it| it.0.clone()).collect::<Vec<_>>().join(",");
        let (own, all) = self.share.unwrap_or((1, 1));
        xxh3_64(format!("{}/{}/{own}/{all}", texts(&self.tables), texts(&self.exclude)).as_bytes()) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(qualifier: &str, table: &str) -> SourceName {
        SourceName {
            qualifier: qualifier.into(),
            table: table.into(),
            is_qualified: qualifier != "public",
            database: None,
        }
    }

    #[test]
    fn a_bare_name_is_of_the_usual_schema_and_only_a_star_is_special() {
        let patterns = Patterns::new(&[" Orders".into(), "sales.*".into(), "a[1]".into()]).unwrap();
        let names = [name("public", "orders"), name("sales", "x"), name("public", "a[1]"), name("old", "orders")];
        assert_eq!(names.map(|name| patterns.hold(&name)), [true, true, true, false]);
    }

    #[test]
    fn each_table_is_in_exactly_one_share() {
        let share = |own| Selection::new(&Mirror { share: Some((own, 3)), ..Mirror::new("") }).unwrap();
        for table in (0..50).map(|number| name("public", &format!("t{number}"))) {
            assert_eq!((1..=3).filter(|&own| share(own).holds(&table)).count(), 1);
        }
    }
}
