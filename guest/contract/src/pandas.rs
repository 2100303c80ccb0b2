//! Recognises the JSON in which pandas saves a frame as one object.

pub const PANDAS_ADVICE: &str = "this object looks like a whole pandas frame, and not a row; \
    save the frame with to_json(orient=\"records\"), or put a single row between [ and ]";

/// Takes an object's keys with the texts of their values. By default each member of a frame is a column, keyed by row
/// numbers. The others are the orients `index`, `split` and `table`.
pub fn is_pandas_frame(members: &[(&str, &str)]) -> bool {
    let begins = |value: &str, parts: &[&str]| {
        parts.iter().try_fold(value, |rest, part| rest.trim_start().strip_prefix(part)).is_some()
    };
    match members {
        [] | [_] => false,
        [("columns", names), .., ("data", rows)] => begins(names, &["["]) && begins(rows, &["[", "["]),
        [("schema", schema), ("data", _)] => begins(schema, &["{", "\"fields\""]),
        [("0", _), ("1", _), ..] => members.iter().all(|(_, row)| begins(row, &["{"])),
        _ => members.iter().all(|(_, column)| begins(column, &["{", "\"0\""])),
    }
}
