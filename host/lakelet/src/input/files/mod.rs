//! From what a user names to its files: one file, a folder or a glob, on disk or on a store.

mod names;
mod tables;
mod tree;

use std::collections::{BTreeSet, HashMap};
use std::fs;

use glob::Pattern;

use self::names::{is_companion, is_hidden, order};
use self::tables::TableFolder;
use self::tree::{Entry, Tree, join};
use super::detect::by_extension;
use super::error::{InputError, Result};
use super::source::Source;
use crate::{ErrorKind, Options, storage};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// In the order in which they are read. A file or folder of this very name wins over a glob.
///
/// `warnings` gets a line if files that look like data were left out.
pub(super) fn find(name: &str, options: &Options, warnings: &mut Vec<String>) -> Result<Vec<Source>> {
    if name == "-" {
        return Ok(vec![Source::standard_input(options)]);
    }
    if let Some(path) = storage::local_path(name)? {
        let path = path.to_string_lossy();
        return match fs::metadata(&*path) {
            Ok(found) if found.is_dir() => {
                Search::run(name, &Tree::Local, &path, options, warnings)?.ok_or_else(|| no_data(name))
            }
            Err(_) if path.contains(WILDCARDS) => {
                Search::run(name, &Tree::Local, &path, options, warnings)?.ok_or_else(|| no_match(name))
            }
            _ => Ok(vec![Source::local(&path, options)?]),
        };
    }
    let (root, path) = name.match_indices('/').nth(2).map_or((name, ""), |(at, _)| (&name[..at], &name[at + 1..]));
    let object = match (!path.is_empty() && !path.ends_with('/')).then(|| storage::remote_file(name, options)) {
        Some(Ok(object)) if object.len() > 0 => return Ok(vec![Source::remote(name, object, options)]),
        Some(Err(error)) if error.kind() != ErrorKind::NotFound => return Err(error.into()),
        // An empty object may only mark a folder.
        other => other,
    };
    let tree = Tree::Remote(storage::open(root, options)?, root.to_owned());
    match (Search::run(name, &tree, path, options, warnings)?, object) {
        (Some(sources), _) => Ok(sources),
        (None, Some(Ok(object))) => Ok(vec![Source::remote(name, object, options)]),
        (None, _) if path.contains(WILDCARDS) => Err(no_match(name)),
        (None, None) => Err(no_data(name)),
        (None, Some(Err(_))) => {
            Err(InputError::about(name, "does not exist, or holds no data file").of_kind(ErrorKind::NotFound))
        }
    }
}

fn no_data(name: &str) -> InputError {
    InputError::about(name, "holds no data file; if a table is to be emptied, use `lakelet truncate`")
}

fn no_match(name: &str) -> InputError {
    InputError::in_file(name, "no such file, and no data file matches it as a glob")
}

struct Search<'a> {
    /// As the user gave it.
    name: &'a str,
    tree: &'a Tree,
    found: Vec<Entry>,
    /// A file that is in `found` only for its folder, and has no extension of a format.
    doubtful: Option<String>,
    /// Files such as `_x.csv`, which have a format's extension but a hidden name.
    hidden: BTreeSet<String>,
}

impl<'a> Search<'a> {
    /// Nothing if there is no data file.
    fn run(
        name: &'a str,
        tree: &'a Tree,
        path: &str,
        options: &Options,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Vec<Source>>> {
        let mut search = Self { name, tree, found: Vec::new(), doubtful: None, hidden: BTreeSet::new() };
        let mut steps: Vec<_> = path.split('/').filter(|step| !step.is_empty()).collect();
        steps.dedup_by(|one, other| *one == "**" && *other == "**");
        steps.extend((steps.last() == Some(&"**")).then_some("*"));
        search.enter(if path.starts_with('/') { "/" } else { "" }, &steps)?;
        search.found.sort_by_cached_key(|file| order(&file.path));
        search.found.dedup_by(|one, other| one.path == other.path);
        search.check_alike()?;
        search.check_distinct()?;
        warnings.extend(search.warning());
        let sources = search.found.iter().map(|file| tree.source(file, options)).collect::<Result<Vec<_>>>()?;
        Ok(Some(sources).filter(|sources| !sources.is_empty()))
    }

    /// Goes down the steps that are plain names without listing, since that may not be allowed.
    fn enter(&mut self, folder: &str, steps: &[&str]) -> Result<()> {
        let plain = steps.iter().take_while(|step| !step.contains(WILDCARDS)).count();
        let folder = steps[..plain].iter().fold(folder.to_owned(), |folder, step| join(&folder, step));
        let before = self.found.len();
        self.visit(&folder, &steps[plain..])?;
        match (self.found.len() > before).then(|| TableFolder::above(self.tree, &folder)).flatten() {
            Some(table) => Err(table.refusal(self.name)),
            None => Ok(()),
        }
    }

    /// Takes what the steps lead to from a folder, or with none, all of the folder.
    fn visit(&mut self, folder: &str, steps: &[&str]) -> Result<()> {
        let (entries, before) = (self.tree.entries(folder)?, self.found.len());
        let table = TableFolder::at(self.tree, folder, &entries)?;
        if table.is_none() || !steps.is_empty() {
            self.follow(&entries, steps)?;
        }
        match table {
            Some(table) if steps.is_empty() || self.found.len() > before => Err(table.refusal(self.name)),
            _ => Ok(()),
        }
    }

    fn follow(&mut self, entries: &[Entry], steps: &[&str]) -> Result<()> {
        // Spark and Hadoop leave an empty file for a task that had no rows, and the marker shows that none failed.
        let has_succeeded = entries.iter().any(|entry| entry.name() == "_SUCCESS");
        let entries = || entries.iter().filter(|entry| !(has_succeeded && entry.size == Some(0)));
        let visible = || entries().filter(|entry| !is_hidden(entry.name()));
        match steps {
            [] => {
                entries().for_each(|entry| self.note_if_hidden(entry));
                visible().try_for_each(|entry| self.take_with_folder(entry))
            }
            ["**", step, rest @ ..] => {
                // The walk reaches each folder anyway.
                self.follow_step(entries().filter(|entry| entry.size.is_some() || !rest.is_empty()), step, rest)?;
                visible().filter(|entry| entry.size.is_none()).try_for_each(|folder| self.visit(&folder.path, steps))
            }
            [step, rest @ ..] => self.follow_step(entries(), step, rest),
        }
    }

    fn follow_step<'e>(
        &mut self,
        entries: impl Iterator<Item = &'e Entry> + Clone,
        step: &str,
        rest: &[&str],
    ) -> Result<()> {
        let is_exact = entries.clone().any(|entry| entry.name() == step);
        let pattern = Pattern::new(step).ok().filter(|_| !is_exact);
        // What is usually left out is taken where the pattern spells it out.
        let matches = |name: &str| match &pattern {
            Some(pattern) => pattern.matches(name) && (is_hidden(step) || !is_hidden(name)),
            None => name == step,
        };
        if let Some(pattern) = pattern.as_ref().filter(|_| rest.is_empty() && !is_hidden(step)) {
            entries.clone().filter(|entry| pattern.matches(entry.name())).for_each(|entry| self.note_if_hidden(entry));
        }
        for entry in entries.filter(|entry| matches(entry.name())) {
            match entry.size {
                None => self.visit(&entry.path, rest)?,
                Some(_) if rest.is_empty() && (is_companion(step) || !is_companion(entry.name())) => {
                    self.found.push(entry.clone());
                }
                Some(_) => {}
            }
        }
        Ok(())
    }

    fn take_with_folder(&mut self, entry: &Entry) -> Result<()> {
        if entry.size.is_none() {
            return self.visit(&entry.path, &[]);
        }
        if !is_companion(entry.name()) {
            if by_extension(entry.name()).is_none() {
                self.doubtful = Some(self.tree.spell(&entry.path));
            }
            self.found.push(entry.clone());
        }
        Ok(())
    }

    fn note_if_hidden(&mut self, entry: &Entry) {
        let name = entry.name();
        if entry.size.is_some() && name.starts_with('_') && is_hidden(name) && by_extension(name).is_some() {
            self.hidden.insert(self.tree.spell(&entry.path));
        }
    }

    fn warning(&self) -> Option<String> {
        let (name, first) = (self.name, self.hidden.first()?);
        let others = if self.hidden.len() > 1 { format!(" and {} more", self.hidden.len() - 1) } else { String::new() };
        Some(format!("{name}: left out {first}{others}, since a name that begins with _ is hidden; name it to load it"))
    }

    /// Hive's files have no extension. But among files that have one, such a file may as well be a note.
    fn check_alike(&self) -> Result<()> {
        if let Some(doubtful) = &self.doubtful
            && let Some(known) = self.found.iter().find(|file| by_extension(file.name()).is_some())
        {
            let (name, folder) = (self.name, self.name.trim_end_matches('/'));
            let extension = known.name().rsplit('.').next().unwrap_or_default();
            let fault = format!(
                "holds {doubtful}, which may be data or not; \
                 give '{folder}/**/*.{extension}' to leave it out, or '{folder}/**/*' to load it too"
            );
            return Err(InputError::about(name, fault));
        }
        Ok(())
    }

    /// A link such as `latest` would load its rows a second time.
    fn check_distinct(&self) -> Result<()> {
        let mut seen = HashMap::new();
        for file in self.found.iter().filter(|_| matches!(self.tree, Tree::Local)) {
            if let Some(first) = fs::canonicalize(&file.path).ok().and_then(|real| seen.insert(real, &file.path)) {
                let path = &file.path;
                let fault =
                    format!("holds one file twice, as {first} and as {path}; give a glob that matches only one");
                return Err(InputError::about(self.name, fault));
            }
        }
        Ok(())
    }
}
