//! The end of the resource `table` in `wit/tables.wit`.

use super::{all, doc_comment};

const MARK: &str = "        // `make contract` writes the rest of this resource from guest/contract/src/calls.\n";

/// The file as it is stored, with current operations.
pub fn tables(stored: &str) -> String {
    let (before, rest) = stored.split_once(MARK).unwrap();
    let after = &rest[rest.find("\n    }\n").unwrap()..];
    let functions = all().map(|it| {
        let name = it.if_extra("name: string, ", "");
        let workspace = it.if_extra("", ", scratch: option<store>, pool: option<pool>");
        let signature = format!("func({name}settings: settings{workspace}) -> result<report, error>");
        format!("\n{}        {}: {signature};\n", doc_comment(it.doc, "        "), it.name)
    });
    format!("{before}{MARK}{}{after}", functions.collect::<String>().trim_end())
}
