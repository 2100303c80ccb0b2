//! Finds the tables to look after.

use glob::Pattern;

use super::Maintenance;
use crate::{Error, ErrorKind, Result};

/// The names of the tables, and the databases that could not be listed.
type Found = (Vec<String>, Vec<(String, Error)>);

/// A database's name stands for all its tables.
fn patterns(texts: &[String]) -> Result<Vec<Pattern>> {
    let pattern = |text: &String| {
        let whole = if text.contains('.') { text.trim().to_owned() } else { format!("{}.*", text.trim()) };
        Pattern::new(&whole).map_err(|error| Error::invalid(format!("`{text}` is no pattern of tables: {}", error.msg)))
    };
    texts.iter().map(pattern).collect()
}

impl Maintenance {
    pub(super) fn find_tables(&self) -> Result<Found> {
        let (wanted, unwanted, databases) =
            (patterns(&self.tables)?, patterns(&self.exclude)?, self.catalog.databases()?);
        if databases.is_empty() {
            let message = "there is no database here; a warehouse is the folder that holds `shop.db` and its like";
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        let (mut names, mut failures) = (Vec::new(), Vec::new());
        for database in databases.into_iter().filter(|name| name != "sys") {
            match self.catalog.tables(&database) {
                Ok(tables) => names.extend(tables.iter().map(|table| format!("{database}.{table}"))),
                Err(error) => failures.push((format!("{database}.*"), error)),
            }
        }
        // After a slip in a pattern, a table would go without upkeep, or get what it was to be spared.
        let is_idle = |pattern: &&Pattern| failures.is_empty() && !names.iter().any(|name| pattern.matches(name));
        if let Some(pattern) = wanted.iter().chain(&unwanted).find(is_idle) {
            return Err(Error::new(ErrorKind::NotFound, format!("no table is named like `{pattern}`")));
        }
        let fits = |patterns: &[Pattern], name: &str| patterns.iter().any(|pattern| pattern.matches(name));
        names.retain(|name| (wanted.is_empty() || fits(&wanted, name)) && !fits(&unwanted, name));
        Ok((names, failures))
    }
}
