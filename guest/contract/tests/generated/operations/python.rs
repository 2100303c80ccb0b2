//! The operations as methods of Python's `Table`.

use lakelet_contract::declare::Extra;

use super::{Operation, all};
use crate::NOTICE;
use crate::python::{is_keyword, spell};
use crate::types::{own_members, wrap};

const PREAMBLE: &str = r#""""The operations of a table, each of which takes settings and gives a report."""

from typing import Unpack

from lakelet import contract
from lakelet._place import Place


class Operations:
    _place: Place
"#;

pub fn module() -> String {
    format!("# {NOTICE}\n{PREAMBLE}{}", all().map(|it| method(&it)).collect::<String>())
}

/// Each list ends in a comma, after which the formatter leaves it as it is.
fn method(operation: &Operation) -> String {
    let report = format!("contract.{}", operation.report);
    let (mut parameters, mut arguments) =
        (vec!["self".to_owned()], vec![report.clone(), format!("{:?}", operation.name)]);
    let mut by_position = |name: &str, kind: &str| {
        parameters.push(format!("{name}: {kind}"));
        arguments.push(format!("{{\"{name}\": {name}}}"));
    };
    if operation.extra == Extra::Name {
        by_position("name", "str");
    }
    if let Some(settings) = operation.settings {
        for member in own_members(settings).iter().filter(|member| !is_keyword(settings, member)) {
            let default = if member.may_be_absent { " | None = None" } else { "" };
            by_position(member.name, &format!("{}{default}", spell(&member.kind)));
        }
        parameters.push(format!("**settings: Unpack[contract.{}]", settings.name));
        arguments.push("settings".to_owned());
    }
    let lines =
        |items: &[String], indent: &str| items.iter().map(|it| format!("{indent}    {it},\n")).collect::<String>();
    format!(
        r#"
    def {}(
{}    ) -> {report}:
        """{}"""
        return self._place.call(
{}        )
"#,
        operation.snake_case(),
        lines(&parameters, "    "),
        wrap(operation.doc, 86).join("\n        "),
        lines(&arguments, "        "),
    )
}
