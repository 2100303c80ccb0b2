//! What a file's name says of it, and the order of names.

use crate::contract::natural_key;

/// Checksums, markers, and files that are still on their way.
const WORKING_ENDS: [&str; 13] = [
    ".crc",
    ".md5",
    ".sha256",
    ".success",
    ".done",
    "_$folder$",
    ".tmp",
    ".part",
    ".partial",
    ".crdownload",
    ".inprogress",
    "._copying_",
    "~",
];

const NOTE_NAMES: [&str; 6] = ["readme", "license", "licence", "notice", "thumbs.db", "desktop.ini"];
const NOTE_EXTENSIONS: [&str; 12] =
    ["md", "html", "pdf", "png", "jpg", "log", "sql", "py", "sh", "yaml", "yml", "avsc"];

/// As Hive and Spark have it, and Office's lock files. `_day=1` is a partition.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with("~$") || name.starts_with('_') && !name.contains('=')
}

/// Whether a file lies beside data without being any.
pub(super) fn is_companion(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    WORKING_ENDS.iter().any(|end| name.ends_with(end))
        || NOTE_NAMES.contains(&name.strip_suffix(".txt").unwrap_or(&name))
        || name.rsplit_once('.').is_some_and(|(_, extension)| NOTE_EXTENSIONS.contains(&extension))
}

/// Sorts folder by folder, with `part-9` before `part-10`.
pub(super) fn order(path: &str) -> (Vec<String>, String) {
    (path.split('/').map(natural_key).collect(), path.to_owned())
}
