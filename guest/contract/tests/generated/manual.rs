//! The page `docs/reference/settings.md`.

use lakelet_contract::declare::{Call, Struct};
use lakelet_contract::{TOPICS, Verb};

use crate::NOTICE;
use crate::types::{Type, all_reports, bases, find, members, own_members, wrap};

pub fn page() -> String {
    let mut text = format!("{}\n<!-- {NOTICE} -->\n", include_str!("introduction.md"));
    for topic in TOPICS {
        text += &format!("\n## {}\n", topic.title);
        text.extend(topic.calls.iter().map(call));
    }
    text + "\n## Reports\n" + &all_reports().map(report).collect::<String>()
}

fn call(call: &Call) -> String {
    let gives = call.report.map(|name| format!(" Its report is {}.", link(name))).unwrap_or_default();
    let mut text = format!("\n### {}\n\n{}\n", call.name, wrap(&format!("{}{gives}", call.doc), 120).join("\n"));
    if let Some(settings) = call.settings.and_then(find) {
        text += "\n| Setting | Value | Meaning |\n|---|---|---|\n";
        for setting in members(settings) {
            let rest = if setting.key.ends_with('.') { "<name>" } else { "" };
            text += &format!("| `{}{rest}` | {} | {} |\n", setting.key, spell(&setting.kind), setting.doc);
        }
    }
    if call.name == "table.alter" {
        text += "\n| Change | Its value | The value of the pair `to` that follows | Meaning |\n|---|---|---|---|\n";
        for verb in Verb::ALL {
            let to = verb.to().unwrap_or("none").to_lowercase();
            text += &format!("| `{}` | {} | {to} | {} |\n", verb.name(), verb.subject().to_lowercase(), verb.doc());
        }
    }
    text
}

fn report(report: &Struct) -> String {
    let bases = bases(report).into_iter().map(|base| format!(" It also has the members of {}.", link(base.name)));
    let about = wrap(&format!("{}{}", report.doc, bases.collect::<String>()), 120).join("\n");
    let mut text = format!("\n### {}\n\n{about}\n\n| Member | Value | Meaning |\n|---|---|---|\n", report.name);
    for member in own_members(report) {
        let absent = if member.may_be_absent { ", or absent" } else { "" };
        text += &format!("| `{}` | {}{absent} | {} |\n", member.name, spell(&member.kind), member.doc);
    }
    text
}

fn spell(kind: &Type) -> String {
    match kind {
        Type::Plain(spelling) => spelling.words.to_owned(),
        Type::Words(words) => words.iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(" or "),
        Type::Struct(declared) => link(declared.name),
        Type::Nullable(inner) => format!("{} or null", spell(inner)),
        Type::List(inner) => format!("list of {}", spell(inner)),
        Type::Step(inner) => format!("{} or a failed step", spell(inner)),
    }
}

fn link(name: &str) -> String {
    format!("[{name}](#{})", name.to_lowercase())
}
