//! The functions that carry each operation from a host's user to `guest/src/ops`.

pub mod python;
pub mod rust;
pub mod typescript;
pub mod wit;

use lakelet_contract::TOPICS;
use lakelet_contract::declare::{Extra, Struct};

use crate::types::{find, members, wrap};

pub struct Operation {
    /// As WIT spells it, such as `create-tag`.
    name: &'static str,
    doc: &'static str,
    settings: Option<&'static Struct>,
    report: &'static str,
    extra: Extra,
}

impl Operation {
    fn snake_case(&self) -> String {
        self.name.replace('-', "_")
    }

    /// One of two texts if it takes a name or a workspace, and otherwise an empty one.
    fn if_extra(&self, name: &'static str, workspace: &'static str) -> &'static str {
        match self.extra {
            Extra::Nothing => "",
            Extra::Name => name,
            Extra::Workspace => workspace,
        }
    }
}

fn all() -> impl Iterator<Item = Operation> {
    TOPICS.iter().flat_map(|topic| topic.calls).filter_map(|call| {
        let (extra, settings) = (call.operation?, call.settings.and_then(find));
        let has_memory = settings.is_some_and(|it| members(it).iter().any(|member| member.name == "memory"));
        assert!(has_memory || extra != Extra::Workspace, "{} needs the setting `memory`", call.name);
        let (Some(name), Some(report)) = (call.name.strip_prefix("table."), call.report) else {
            panic!("{} must be a call of `table` that has a report", call.name);
        };
        Some(Operation { name, doc: call.doc, settings, report, extra })
    })
}

/// Whether these are the settings of an operation that takes a workspace.
pub fn has_workspace(settings: &Struct) -> bool {
    all().any(|it| it.extra == Extra::Workspace && it.settings.is_some_and(|own| own.name == settings.name))
}

/// A comment for Rust or WIT.
fn doc_comment(text: &str, indent: &str) -> String {
    wrap(text, 116 - indent.len()).iter().map(|line| format!("{indent}/// {line}\n")).collect()
}
