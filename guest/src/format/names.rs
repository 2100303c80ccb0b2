//! Tells the files that Paimon and lakelet make from all others, by their places and names.
//!
//! A file that snapshots refer to has a UUID in its name, at a place where no person would put one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::paths;
use super::snapshot::numbered;
use crate::base::env::{Id, ObjectInfo, Storage};
use crate::base::error::Result;
use crate::model::schema::Layout;

const UUID_LENGTH: usize = 36;
const SCHEMAS_AT_ONCE: usize = 64;
const PREFIX_OPTIONS: [&str; 2] = ["data-file.prefix", "changelog-file.prefix"];
/// What can begin a name in a bucket under any options.
const USUAL_PREFIXES: [&str; 5] = ["data-", "changelog-", "index-", "compacted-changelog-", "tmp-compacted-changelog-"];
const EXTENSIONS: [&str; 11] =
    ["parquet", "orc", "avro", "row", "vortex", "blob", "index", "lance", "mosaic", "csv", "json"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Found by its name, as schemas, snapshots and tags are.
    Record,
    /// Needed only while a snapshot refers to it. Nothing refers to a temporary file.
    Content,
    /// A name that is not Paimon's, in a folder of data or manifests. The file is the table's only if a snapshot refers
    /// to it, as with a file migrated from Hive.
    Unproven,
    Foreign,
}

/// How one table names its files.
pub struct Names {
    layout: Layout,
    prefixes: BTreeSet<String>,
    /// The folders of other tables and backups within this one's.
    pub nested: BTreeSet<String>,
}

impl Names {
    /// By one schema alone, for a folder that holds no other table.
    pub fn of(layout: &Layout) -> Self {
        let given = PREFIX_OPTIONS.into_iter().filter_map(|key| layout.schema.options.text(key));
        let prefixes = given.chain(USUAL_PREFIXES).map(str::to_owned).collect();
        Self { layout: layout.clone(), prefixes, nested: BTreeSet::new() }
    }

    /// `objects` are all that the table's folder holds.
    pub fn read(storage: &Storage, layout: &Layout, objects: &[ObjectInfo]) -> Result<Self> {
        let mut names = Self::of(layout);
        let paths = || objects.iter().map(|object| &object.path);
        let schemas = paths().filter(|path| numbered(within_branch(path), "schema/schema-").is_some());
        for group in schemas.cloned().collect::<Vec<_>>().chunks(SCHEMAS_AT_ONCE) {
            for bytes in storage.on_branch(None).read_optional(group)?.into_iter().flatten() {
                let schema: Value = serde_json::from_slice(&bytes).unwrap_or_default();
                let given = PREFIX_OPTIONS.map(|key| schema["options"][key].as_str());
                names.prefixes.extend(given.into_iter().flatten().map(str::to_owned));
            }
        }
        names.nested = paths().filter_map(|path| nested_table(path)).map(str::to_owned).collect();
        Ok(names)
    }

    pub fn kind_of(&self, path: &str) -> Kind {
        if path.match_indices('/').any(|(end, _)| self.nested.contains(&path[..end])) {
            return Kind::Foreign;
        }
        let (folder, name) = split(path);
        // Hadoop's local file system keeps a checksum beside each file.
        if let Some(summed) = name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".crc")) {
            let is_ours = self.kind_of_file(folder, summed) != Kind::Foreign;
            return if is_ours { Kind::Record } else { Kind::Foreign };
        }
        self.kind_of_file(folder, name)
    }

    fn kind_of_file(&self, folder: &str, name: &str) -> Kind {
        let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| is_generated(name, prefix));
        let is_ours = match folder {
            _ if is_placeholder(name) || name == "_SUCCESS" && paths::file_name(folder).contains('=') => {
                return Kind::Record;
            }
            "manifest" => has_prefix(&["manifest-", "manifest-list-", "index-manifest-"]),
            "statistics" => has_prefix(&["stat-"]),
            "index" => {
                has_prefix(&["index-"])
                    || name.split_once("-global-index").is_some_and(|(_, rest)| is_generated(rest, "-"))
            }
            "_lakelet/keys" => is_generated(name, ""),
            _ if paths::is_in_bucket(&self.layout, &format!("{folder}/{name}")) || is_any_bucket(folder, name) => {
                self.prefixes.iter().any(|prefix| is_generated(name, prefix))
            }
            _ => return record_kind(within_branch(folder), name),
        };
        if is_ours || is_temporary(name) { Kind::Content } else { Kind::Unproven }
    }
}

/// A first write that crashed may have had other partitions than the table that was made after it.
fn is_any_bucket(folder: &str, name: &str) -> bool {
    let mut parts = folder.rsplit('/');
    parts.next().is_some_and(is_bucket) && parts.all(|part| part.contains('=')) && Id::within(name).is_some()
}

fn is_bucket(folder_name: &str) -> bool {
    folder_name == "bucket-postpone" || numbered(folder_name, "bucket-").is_some()
}

/// For a file outside the folders of contents, named as within its branch.
pub fn record_kind(folder: &str, name: &str) -> Kind {
    let is_hint = matches!(name, "LATEST" | "EARLIEST");
    let is_record = match folder {
        _ if is_placeholder(name) => true,
        "schema" => numbered(name, "schema-").is_some(),
        "snapshot" => is_hint || numbered(name, "snapshot-").is_some(),
        "changelog" => is_hint || numbered(name, "changelog-").is_some(),
        "tag" | "consumer" | "service" => name.strip_prefix(folder).is_some_and(|rest| rest.starts_with('-')),
        "tag/tag-success-file" => name.ends_with("_SUCCESS"),
        "metadata" => is_icebergs(name),
        _ if folder.split('/').next() == Some("_lakelet") => !is_temporary(name),
        _ => return Kind::Foreign,
    };
    match name.strip_prefix('.').and_then(|rest| rest.strip_suffix(".crc")) {
        _ if is_record => Kind::Record,
        _ if is_temporary(name) => Kind::Content,
        Some(summed) if !summed.ends_with(".crc") && record_kind(folder, summed) != Kind::Foreign => Kind::Record,
        _ => Kind::Foreign,
    }
}

fn is_icebergs(name: &str) -> bool {
    let is_version = |stem: &str| numbered(stem, "v").is_some() || has_uuid(stem);
    let is_manifest = |stem: &str| has_uuid(stem) || stem.len() > UUID_LENGTH && stem.bytes().all(is_counting);
    name == "version-hint.text"
        || name.strip_suffix(".metadata.json").is_some_and(is_version)
        || name.strip_suffix(".avro").or(name.strip_suffix(".puffin")).is_some_and(is_manifest)
}

/// Whether a folder with this file can still take a new table. A first write stores its rows before its schema.
pub fn is_harmless_to_new_table(path: &str) -> bool {
    let (folder, name) = split(path);
    let holds_rows =
        is_bucket(paths::file_name(folder)) || matches!(folder, "index" | "_lakelet/transactions" | "_lakelet/staged");
    is_placeholder(name)
        || holds_rows && Id::within(name).is_some()
        || (holds_rows || matches!(folder, "schema" | "manifest")) && is_temporary(name)
}

/// The folder of the table or backup that this file shows to lie below the top, unless that is a branch.
pub fn nested_table(path: &str) -> Option<&str> {
    let signs = ["/schema/schema-0", "/_lakelet/backup/origin", "/_lakelet/restoring"];
    let folder = signs.iter().find_map(|sign| path.strip_suffix(sign))?;
    folder.strip_prefix("branch/branch-").is_none_or(|name| name.contains('/')).then_some(folder)
}

/// The folder, which is empty at the top, and the name.
pub fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn within_branch(path: &str) -> &str {
    path.strip_prefix("branch/branch-").and_then(|rest| rest.split_once('/')).map_or(path, |(_, within)| within)
}

/// Files that other tools leave in folders, such as markers that keep an empty folder in existence.
fn is_placeholder(name: &str) -> bool {
    matches!(name, ".DS_Store" | ".gitkeep" | ".keep") || name.ends_with("_$folder$")
}

/// The name under which a file is written before it is renamed: its own, a UUID and `.tmp`.
pub fn is_temporary(name: &str) -> bool {
    name.strip_suffix(".tmp").and_then(|stem| stem.as_bytes().last_chunk::<UUID_LENGTH>()).is_some_and(is_uuid)
}

pub fn is_manifest_list(path: &str) -> bool {
    is_generated(path, "manifest/manifest-list-")
}

/// The prefix, a UUID, counters and perhaps an extension, as in Java's `DataFilePathFactory`.
fn is_generated(name: &str, prefix: &str) -> bool {
    let Some(rest) = name.strip_prefix(prefix) else { return false };
    // A postponed file first names its writer.
    let rest = rest.strip_prefix("-u-").and_then(|writer| writer.rsplit_once("-w-")).map_or(rest, |(_, rest)| rest);
    let Some(tail) = rest.as_bytes().first_chunk().filter(|start| is_uuid(start)).and(rest.get(UUID_LENGTH..)) else {
        return false;
    };
    let counters = tail.split('.').next().unwrap_or(tail);
    let extension = tail.rsplit_once('.').map(|(_, last)| last.trim_start_matches("cc-"));
    (counters.starts_with(['-', '$']) || tail == ".index")
        && counters.bytes().all(|byte| is_counting(byte) || byte == b'$')
        && extension.is_none_or(|extension| EXTENSIONS.contains(&extension))
}

fn is_counting(byte: u8) -> bool {
    byte == b'-' || byte.is_ascii_hexdigit()
}

fn has_uuid(name: &str) -> bool {
    name.as_bytes().windows(UUID_LENGTH).any(|window| window.first_chunk().is_some_and(is_uuid))
}

fn is_uuid(text: &[u8; UUID_LENGTH]) -> bool {
    let fits = |(place, byte): (usize, &u8)| match place {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => byte.is_ascii_hexdigit(),
    };
    text.iter().enumerate().all(fits)
}
