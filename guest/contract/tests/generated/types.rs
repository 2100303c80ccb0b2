//! The declarations, and what each Rust type in them is elsewhere.

use lakelet_contract::declare::{Field, Struct};
use lakelet_contract::{CHOICES, TOPICS};

/// A type without parts, in each language and in the manual.
pub struct Spelling {
    rust: &'static str,
    pub typescript: &'static str,
    pub python: &'static str,
    pub words: &'static str,
}

const fn row(rust: &'static str, typescript: &'static str, python: &'static str, words: &'static str) -> Spelling {
    Spelling { rust, typescript, python, words }
}

const IN_SETTINGS: &[Spelling] = &[
    row("bool", "boolean", "bool", "`true` or `false`"),
    row("i32", "number", "int", "whole number"),
    row("u32", "number", "int", "whole number"),
    row("u64", "number", "int", "whole number"),
    row("i64", "number | bigint", "int", "whole number"),
    row("SnapshotId", "number | bigint", "int", "whole number"),
    row("String", "string", "str", "text"),
    row("Size", "Size", "Size", "size"),
    row("Millis", "Duration", "Duration", "duration"),
    row("Time", "Date | number | string", "str | datetime", "time"),
    row("Names", "readonly string[]", "Names", "columns"),
    row("Repeated", "string | readonly string[]", "str | Sequence[str]", "text, repeatable"),
    row("Partitions", "Partitions", "Partitions", "partition value"),
    row("Parameters", "Parameters", "Parameters", "typed value"),
    row("TableOptions", "Record<string, string | number | boolean>", "Mapping[str, object]", "text"),
    row("NamedPositions", "Record<string, string>", "Mapping[str, str]", "text"),
];

const IN_REPORTS: &[Spelling] = &[
    row("bool", "boolean", "bool", "boolean"),
    row("i32", "number", "int", "number"),
    row("u64", "number", "int", "number"),
    row("i64", "number", "int", "number"),
    row("f64", "number", "float", "number"),
    row("RecordCount", "number", "int", "number"),
    row("Long", "number | string", "int", "number"),
    row("String", "string", "str", "text"),
    row("BTreeMap<String,String>", "Record<string, string>", "dict[str, str]", "object of texts"),
    row("Partition", "Record<string, string | null>", "dict[str, str | None]", "object of texts and nulls"),
];

pub enum Type {
    Plain(&'static Spelling),
    Words(&'static [&'static str]),
    Struct(&'static Struct),
    Nullable(Box<Type>),
    List(Box<Type>),
    Step(Box<Type>),
}

impl Type {
    fn parse(text: &str, plain: &'static [Spelling]) -> Self {
        let inside = |outer| Some(Box::new(Self::parse(text.strip_prefix(outer)?.strip_suffix('>')?, plain)));
        let choice = || CHOICES.iter().find(|(name, _)| *name == text).map(|(_, words)| Self::Words(words));
        (plain.iter().find(|spelling| spelling.rust == text).map(Self::Plain))
            .or_else(choice)
            .or_else(|| find(text).map(Self::Struct))
            .or_else(|| inside("Option<").map(Self::Nullable))
            .or_else(|| inside("Vec<").map(Self::List))
            .or_else(|| inside("Step<").map(Self::Step))
            .unwrap_or_else(|| panic!("add the type `{text}` to a table in {}", file!()))
    }

    /// The struct that it holds, however deep.
    pub fn inner_struct(&self) -> Option<&'static Struct> {
        match self {
            Self::Struct(inner) => Some(inner),
            Self::Nullable(inner) | Self::List(inner) | Self::Step(inner) => inner.inner_struct(),
            Self::Plain(_) | Self::Words(_) => None,
        }
    }
}

/// A setting, or a member of a report.
pub struct Member {
    pub name: &'static str,
    /// A setting's name in the pairs.
    pub key: &'static str,
    pub doc: &'static str,
    /// The Rust type, without the `Option` of a member that may be absent.
    pub rust_type: String,
    pub kind: Type,
    pub may_be_absent: bool,
}

pub fn all_settings() -> impl Iterator<Item = &'static Struct> {
    TOPICS.iter().flat_map(|topic| topic.settings)
}

pub fn all_reports() -> impl Iterator<Item = &'static Struct> {
    TOPICS.iter().flat_map(|topic| topic.reports)
}

pub fn find(name: &str) -> Option<&'static Struct> {
    all_settings().chain(all_reports()).find(|declared| declared.name == name)
}

pub fn is_settings(declared: &Struct) -> bool {
    all_settings().any(|settings| settings.name == declared.name)
}

/// The struct whose members stand in this field's place, if there is one.
fn base(owner: &Struct, field: &Field) -> Option<&'static Struct> {
    let is_flat = if is_settings(owner) { field.wire.is_empty() } else { field.wire.contains("flatten") };
    is_flat.then(|| find(field.rust_type).unwrap())
}

pub fn bases(declared: &Struct) -> Vec<&'static Struct> {
    declared.fields.iter().filter_map(|field| base(declared, field)).collect()
}

pub fn own_members(declared: &Struct) -> Vec<Member> {
    declared.fields.iter().filter(|field| base(declared, field).is_none()).map(|it| member(declared, it)).collect()
}

/// With those of its bases.
pub fn members(declared: &Struct) -> Vec<Member> {
    let of = |field| base(declared, field).map_or_else(|| vec![member(declared, field)], members);
    declared.fields.iter().flat_map(of).collect()
}

fn member(owner: &Struct, field: &Field) -> Member {
    assert!(!field.doc.is_empty(), "{}.{} needs a comment", owner.name, field.name);
    let written = field.rust_type.replace(char::is_whitespace, "");
    let (plain, may_be_absent) = match is_settings(owner) {
        true => (IN_SETTINGS, written != "i32"),
        false => (IN_REPORTS, field.wire.contains("skip_serializing_if")),
    };
    let bare = written.strip_prefix("Option<").and_then(|rest| rest.strip_suffix('>')).filter(|_| may_be_absent);
    let rust_type = bare.unwrap_or(&written).to_owned();
    let (name, kind) = (field.name.trim_start_matches("r#"), Type::parse(&rust_type, plain));
    Member { name, key: field.wire, doc: field.doc.trim(), rust_type, kind, may_be_absent }
}

/// Breaks a text into lines of at most `width` characters.
pub fn wrap(text: &str, width: usize) -> Vec<String> {
    text.split_whitespace().fold(Vec::new(), |mut lines: Vec<String>, word| {
        match lines.last_mut().filter(|line| line.len() + 1 + word.len() <= width) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.to_owned()),
        }
        lines
    })
}

/// Such as `"a", "b"`, with the separator given.
pub fn quoted(words: impl IntoIterator<Item = impl AsRef<str>>, separator: &str) -> String {
    words.into_iter().map(|word| format!("\"{}\"", word.as_ref())).collect::<Vec<_>>().join(separator)
}
