//! Which calls the component may make on a store, and on which paths.

use std::sync::Arc;

use crate::Access;
use crate::storage::{Failure, Outcome, OwnObjects, Store, Writes};

const LONGEST_PATH: usize = 4096;
const PUBLISHED_FOLDERS: [&str; 3] = ["snapshot", "schema", "tag"];
const HINTS: [&str; 3] = ["snapshot/LATEST", "snapshot/EARLIEST", "metadata/version-hint.text"];
/// They lead outside the table's folder, to Iceberg's catalogs.
const ICEBERG: [&str; 2] = ["_iceberg/metadata/version-hint.text", "_iceberg/registration"];
const RECORDS: &str = "_lakelet/";
const CONSUMERS: &str = "consumer/";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Read,
    Put,
    Publish,
    Replace,
    Delete,
}

/// A store, with the rules for its use.
pub(crate) struct Grant {
    pub store: Arc<dyn Store>,
    access: Access,
    is_table: bool,
    /// What may be deleted, where not everything may.
    own: Option<Arc<OwnObjects>>,
    /// Those of a second location, which a flush of the table's must neither sync nor report.
    separate_writes: Option<Arc<Writes>>,
}

impl Grant {
    pub(super) fn table(store: Arc<dyn Store>, access: Access) -> Self {
        let own = (!access.contains(Access::DELETE)).then(Arc::default);
        Self { store, access, is_table: true, own, separate_writes: None }
    }

    /// A location beside the table's, such as a stage folder. It may hold a table, so it has a table's rules.
    pub(super) fn other(store: Arc<dyn Store>) -> Self {
        Self { store, access: Access::ALL, is_table: true, own: None, separate_writes: Some(Writes::new(None)) }
    }

    pub(super) fn scratch(store: Arc<dyn Store>) -> Self {
        Self { store, access: Access::ALL, is_table: false, own: None, separate_writes: None }
    }

    /// For a path that the component asks the host to read.
    pub fn check_path(path: &str) -> crate::Result<()> {
        check_form(path).map_err(crate::storage::storage_error)
    }

    /// Where this store's writes are entered, given those of the running call.
    pub(super) fn writes<'a>(&'a self, of_call: &'a Arc<Writes>) -> &'a Arc<Writes> {
        self.separate_writes.as_ref().unwrap_or(of_call)
    }

    pub fn new_writes(&self) -> Arc<Writes> {
        Writes::new(self.own.clone())
    }

    /// A scratch store has no writes under way, and must not take the table's failures.
    pub(super) fn flush(&self, writes: &Writes) -> Outcome<()> {
        if self.is_table { writes.flush(&*self.store) } else { Ok(()) }
    }

    /// Keeps an upload under way from landing after its own deletion.
    pub(super) fn settle(&self, writes: &Writes) {
        if self.is_table {
            writes.wait();
        }
    }

    /// Lets the component delete one of lakelet's records that it has written. It could replace it anyway.
    pub(super) fn note_record(&self, path: &str) {
        if let Some(own) = self.own.as_ref().filter(|_| top_folder(path) == RECORDS.trim_end_matches('/')) {
            own.add(path);
        }
    }

    pub(super) fn note_deleted(&self, paths: &[String]) {
        if let Some(own) = &self.own {
            paths.iter().for_each(|path| own.remove(path));
        }
    }

    pub(super) fn is_snapshot(&self, path: &str) -> bool {
        self.is_table && top_folder(path).eq_ignore_ascii_case("snapshot")
    }

    pub(super) fn is_branch_folder(&self, path: &str) -> bool {
        self.is_table && path.strip_prefix("branch/branch-").is_some_and(|name| !name.contains('/'))
    }

    pub(super) fn check_listing(&self, folder: &str) -> Outcome<()> {
        if folder.is_empty() {
            self.require(Access::READ, "read", "the table")
        } else {
            self.check(Action::Read, folder)
        }
    }

    pub(super) fn check(&self, action: Action, path: &str) -> Outcome<()> {
        let verdict = self.permit(action, path);
        verdict.inspect_err(|failure| tracing::info!(failure = failure.message, "refused a storage call"))
    }

    fn permit(&self, action: Action, path: &str) -> Outcome<()> {
        check_form(path)?;
        match action {
            Action::Read => return self.require(Access::READ, "read", path),
            Action::Delete if self.own.as_ref().is_some_and(|own| own.contains(path)) => return Ok(()),
            Action::Delete => return self.require(Access::DELETE, "delete", path),
            Action::Put | Action::Publish | Action::Replace => self.require(Access::WRITE, "write", path)?,
        }
        match action {
            Action::Put if self.is_table && is_published(path) => {
                Err(Failure::denied(format!("{path} can only be published")))
            }
            Action::Replace if self.is_table && !is_replaceable(path) => {
                Err(Failure::denied(format!("{path} may not be replaced")))
            }
            _ => Ok(()),
        }
    }

    fn require(&self, needed: Access, verb: &str, path: &str) -> Outcome<()> {
        if self.access.contains(needed) {
            return Ok(());
        }
        Err(Failure::denied(format!("cannot {verb} {path}: the table was opened without {verb} access")))
    }
}

/// No write may go on behind the back of a caller who thinks that the location is given back.
impl Drop for Grant {
    fn drop(&mut self) {
        self.separate_writes.iter().for_each(|writes| writes.wait());
    }
}

fn check_form(path: &str) -> Outcome<()> {
    if path.len() > LONGEST_PATH {
        return Err(Failure::denied(format!("a path has {} bytes; the limit is {LONGEST_PATH}", path.len())));
    }
    if path.contains('\0') || path.split('/').any(|part| matches!(part, "" | "." | "..")) {
        return Err(Failure::denied(format!("{path:?} is not a path inside the store")));
    }
    Ok(())
}

/// The path's first part, counted from its branch if it is in one.
fn top_folder(path: &str) -> &str {
    let mut parts = path.split('/');
    match parts.next() {
        Some(first) if first.eq_ignore_ascii_case("branch") => parts.nth(1).unwrap_or(first),
        first => first.unwrap_or(path),
    }
}

fn is_replaceable(path: &str) -> bool {
    let path = path.strip_prefix("branch/").and_then(|rest| rest.split_once('/')).map_or(path, |(_, within)| within);
    HINTS.contains(&path) || ICEBERG.contains(&path) || path.starts_with(RECORDS) || path.starts_with(CONSUMERS)
}

/// Ignores case as some file systems do, where even `ſ` is an `s`.
fn is_published(path: &str) -> bool {
    let folded = path.to_uppercase().to_lowercase();
    PUBLISHED_FOLDERS.contains(&top_folder(&folded))
}
