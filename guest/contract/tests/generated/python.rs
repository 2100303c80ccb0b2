//! The module `lakelet.contract`.

use std::collections::BTreeSet;

use lakelet_contract::declare::Struct;

use crate::NOTICE;
use crate::types::{Member, Type, all_reports, all_settings, bases, is_settings, own_members, quoted, wrap};

const PREAMBLE: &str = r#""""The keyword arguments that each call takes, and the members of its report."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Literal, NotRequired, TypeAlias, TypedDict

Names: TypeAlias = str | Sequence[str]
Size: TypeAlias = str | int
Duration: TypeAlias = str | timedelta
Partitions: TypeAlias = Mapping[str, object]
"""For each column a value, or a list of any of several."""
Parameters: TypeAlias = Mapping[str, object] | Sequence[object]
"""Values by the names of their placeholders, or in the order of `$1`, `$2` and so on."""


class FailedStep(TypedDict):
    """A step after a commit that failed. The rows have landed all the same."""

    error: str
"#;

/// Settings that are no keywords, since the package takes them by position or decides them itself.
const NOT_KEYWORDS: &[(&str, &[&str])] = &[
    ("ChangesSettings", &["from", "to"]),
    ("CommitSettings", &["overwrite"]),
    ("LogSettings", &["limit"]),
    ("RescaleSettings", &["buckets"]),
    ("Selection", &["format"]),
    ("TruncateSettings", &["partition"]),
    ("WriterSettings", &["on", "merge"]),
];

pub fn is_keyword(settings: &Struct, member: &Member) -> bool {
    !NOT_KEYWORDS.iter().any(|(owner, names)| *owner == settings.name && names.contains(&member.name))
}

pub fn module() -> String {
    let (mut text, mut defined) = (format!("# {NOTICE}\n{PREAMBLE}"), BTreeSet::new());
    all_settings().chain(all_reports()).for_each(|declared| define(declared, &mut text, &mut defined));
    text
}

/// Adds a class, after those that it names.
fn define(declared: &'static Struct, text: &mut String, defined: &mut BTreeSet<&str>) {
    if !defined.insert(declared.name) {
        return;
    }
    let (bases, mut members) = (bases(declared), own_members(declared));
    members.retain(|member| is_keyword(declared, member));
    let named = bases.iter().copied().chain(members.iter().filter_map(|member| member.kind.inner_struct()));
    named.for_each(|other| define(other, text, defined));

    let bases: Vec<_> = bases.iter().map(|base| base.name).collect();
    let bases = if bases.is_empty() { "TypedDict".to_owned() } else { bases.join(", ") };
    let total = if is_settings(declared) { ", total=False" } else { "" };
    *text += &format!("\n\nclass {}({bases}{total}):\n{}", declared.name, docstring(declared.doc));
    *text += if members.is_empty() { "" } else { "\n" };
    for member in members {
        let kind = match spell(&member.kind) {
            kind if is_settings(declared) => format!("{kind} | None"),
            kind if member.may_be_absent => format!("NotRequired[{kind}]"),
            kind => kind,
        };
        *text += &format!("    {}: {kind}\n{}", member.name, docstring(member.doc));
    }
}

pub fn spell(kind: &Type) -> String {
    match kind {
        Type::Plain(spelling) => spelling.python.to_owned(),
        Type::Words(words) => format!("Literal[{}]", quoted(*words, ", ")),
        Type::Struct(declared) => declared.name.to_owned(),
        Type::Nullable(inner) => format!("{} | None", spell(inner)),
        Type::List(inner) => format!("list[{}]", spell(inner)),
        Type::Step(inner) => format!("{} | FailedStep", spell(inner)),
    }
}

fn docstring(doc: &str) -> String {
    format!("    \"\"\"{}\"\"\"\n", wrap(doc, 90).join("\n    "))
}
