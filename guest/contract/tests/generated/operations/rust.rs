//! The operations in the component, in the Rust library, in the plug-ins and in the sandbox's test component.

use lakelet_contract::declare::Extra;

use super::{Operation, all, doc_comment};
use crate::NOTICE;

/// A catalog may do these itself, so `host/lakelet/src/branches.rs` has their methods.
const WRITTEN_BY_HAND: [&str; 2] = ["create-branch", "delete-branch"];

/// A macro, since a trait's methods must all stand in one `impl`.
fn exports(answer: &str, body: impl Fn(&Operation) -> String) -> String {
    let methods = all().map(|it| {
        let name = it.if_extra("name: String, ", "");
        let workspace = it.if_extra("", ", scratch: Option<Store>, pool: Option<Pool>");
        let signature = format!("fn {}(&self, {name}settings: Settings{workspace}) -> {answer}", it.snake_case());
        format!("        {signature} {{\n            {}\n        }}\n", body(&it))
    });
    let methods = methods.collect::<Vec<_>>().join("\n");
    format!(
        "// {NOTICE}\n\nmacro_rules! operations {{\n    () => {{\n{methods}    }};\n}}\n\npub(crate) use operations;\n"
    )
}

pub fn guest() -> String {
    exports("Result<String>", |it| {
        let name = it.if_extra("&name, ", "");
        let workspace = it.if_extra("", ", scratch.map(imported::owned), pool.map(shared)");
        format!("report(ops::{}(self, {name}settings.into(){workspace}))", it.snake_case())
    })
}

pub fn test_component() -> String {
    exports("Answer<String>", |it| {
        let (name, runner) = (it.if_extra("drop(name);\n            ", ""), it.if_extra("", ".with(scratch, pool)"));
        format!("{name}self{runner}.report(settings)")
    })
}

pub fn library() -> String {
    let methods: Vec<_> = all().filter(|it| !WRITTEN_BY_HAND.contains(&it.name)).map(|it| method(&it)).collect();
    let imports = "use crate::{Report, Result, Settings, Table, contract};";
    format!(
        "// {NOTICE}\n\n{imports}\n\n/// Inspection, upkeep and history.\nimpl Table {{\n{}}}\n",
        methods.join("\n")
    )
}

fn method(operation: &Operation) -> String {
    let takes = operation.settings.map(|it| format!(" It takes [`contract::{}`].", it.name)).unwrap_or_default();
    let doc = doc_comment(&format!("{}{takes}", operation.doc), "    ");
    let (method, report) = (operation.snake_case(), operation.report);
    let (parameter, name) = (operation.if_extra("name: &str, ", ""), operation.if_extra("name, ", ""));
    let call = format!("guest.call_{method}(store, table, {name}&settings.pairs");
    let body = match operation.extra {
        Extra::Workspace => format!(
            "self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {{
            {call}, Some(scratch), pool)
        }})"
        ),
        Extra::Nothing | Extra::Name => format!("self.ask(|store, guest, table| {call}))"),
    };
    format!(
        "{doc}    pub fn {method}(&self, {parameter}settings: &Settings) -> Result<Report<contract::{report}>> {{
        Report::parse(&{body}?)
    }}
"
    )
}

pub fn plugins() -> String {
    let rows = all().map(|it| {
        let (binding, name) = (it.if_extra("mut ", ""), it.if_extra("&given.require(\"name\")?, ", ""));
        let call = format!("table.{}({name}&given.settings())?", it.snake_case());
        let answer = if it.report == "CommitReport" { "committed" } else { "quiet" };
        format!("    (\"{}\", |table, {binding}given| {answer}({call})),\n", it.name)
    });
    let imports = "use super::{Call, committed, quiet};";
    format!("// {NOTICE}\n\n{imports}\n\npub const OPERATIONS: &[(&str, Call)] = &[\n{}];\n", rows.collect::<String>())
}
