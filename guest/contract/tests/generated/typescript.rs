//! The files of `host/js/src/contract`.

use std::collections::BTreeMap;

use lakelet_contract::Verb;
use lakelet_contract::declare::Struct;

use crate::NOTICE;
use crate::operations::has_workspace;
use crate::types::{Type, all_reports, all_settings, bases, find, is_settings, members, own_members, quoted, wrap};

/// The structs among which one call's options are dealt out.
const DEALT_OUT: [(&str, &str); 3] =
    [("PUBLISH", "PublishSettings"), ("COMMITTER", "CommitterSettings"), ("COMMIT", "CommitSettings")];

const FORMS: [&str; 6] = ["value", "names", "repeated", "partitions", "parameters", "record"];

const SCRATCH: &str = "  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
";

pub fn options() -> String {
    let imports = r#"import type { Duration, Parameters, Partitions, Size } from "../options.js";
import type { Store } from "../stores/store.js";"#;
    format!("// {NOTICE}\n\n{imports}\n{}{}", all_settings().map(interface).collect::<String>(), schema_change())
}

fn schema_change() -> String {
    let variants = Verb::ALL.iter().map(|verb| {
        let to = match verb.to() {
            Some("LITERAL" | "VALUE") => "; to: string | number | bigint | boolean",
            Some(_) => "; to: string",
            None => "",
        };
        format!("\n{}  | {{ {}: string{to} }}", comment(verb.doc(), "  "), camel_case(&verb.name().replace('-', "_")))
    });
    let doc = "A column is named by its path, such as `address.zip`, `items.element.price` or `prices.value`.";
    format!(
        "\n{}export type SchemaChange ={}\n  | Required<AlterOptions>;\n",
        comment(doc, ""),
        variants.collect::<String>()
    )
}

pub fn reports() -> String {
    format!("// {NOTICE}\n{}", all_reports().map(interface).collect::<String>())
}

/// What `settings.ts` needs in order to spell options as pairs.
pub fn keys() -> String {
    let mut keys = BTreeMap::new();
    for member in all_settings().flat_map(own_members) {
        let form = match member.rust_type.as_str() {
            "Names" => "names",
            "Repeated" => "repeated",
            "Partitions" => "partitions",
            "Parameters" => "parameters",
            "TableOptions" | "NamedPositions" => "record",
            _ => "value",
        };
        let earlier = keys.insert(camel_case(member.name), (member.key, form));
        assert!(earlier.is_none_or(|it| it == (member.key, form)), "`{}` has two meanings", member.name);
    }
    let mut text = format!("// {NOTICE}\n\nexport type Form = {};\n\n", quoted(FORMS, " | "));
    text += "/** Each option's key in the pairs, and the form of its value. */\n";
    text += "export const KEYS = new Map<string, readonly [string, Form]>([\n";
    text.extend(keys.iter().map(|(name, (key, form))| format!("  [\"{name}\", [\"{key}\", \"{form}\"]],\n")));
    text += "]);\n";
    for (constant, name) in DEALT_OUT {
        let names: Vec<_> = members(find(name).unwrap()).into_iter().map(|member| camel_case(member.name)).collect();
        text += &format!("\n/** The members of `{}`. */\n", name.replace("Settings", "Options"));
        let line = |items: String| format!("export const {constant} = [{items}] as const;\n");
        // As the formatter breaks a long line.
        let short = Some(line(quoted(&names, ", "))).filter(|line| line.trim_end().len() <= 120);
        text += &short.unwrap_or_else(|| line(format!("\n  {},\n", quoted(&names, ",\n  "))));
    }
    text
}

fn interface(declared: &Struct) -> String {
    let bases: Vec<_> = bases(declared).into_iter().map(name_of).collect();
    let extends = if bases.is_empty() { String::new() } else { format!(" extends {}", bases.join(", ")) };
    let mut text = format!("\n{}export interface {}{extends} {{\n", comment(declared.doc, ""), name_of(declared));
    for member in own_members(declared) {
        let name = if is_settings(declared) { camel_case(member.name) } else { member.name.to_owned() };
        let mark = if member.may_be_absent { "?" } else { "" };
        text += &format!("{}  {name}{mark}: {};\n", comment(member.doc, "  "), spell(&member.kind));
    }
    text += if has_workspace(declared) { SCRATCH } else { "" };
    text.strip_suffix("{\n").map_or_else(|| format!("{text}}}\n"), |empty| format!("{empty}{{}}\n"))
}

fn spell(kind: &Type) -> String {
    match kind {
        Type::Plain(spelling) => spelling.typescript.to_owned(),
        Type::Words(words) => quoted(*words, " | ").replace(r#""false" | "true""#, "boolean"),
        Type::Struct(declared) => name_of(declared),
        Type::Nullable(inner) => format!("{} | null", spell(inner)),
        Type::List(inner) => format!("{}[]", spell(inner)),
        Type::Step(inner) => format!("{} | {{ error: string }}", spell(inner)),
    }
}

pub fn name_of(declared: &Struct) -> String {
    declared.name.replace("Settings", "Options")
}

pub fn camel_case(name: &str) -> String {
    let words = name.split('_').map(str::to_owned);
    words.reduce(|text, word| format!("{text}{}{}", word[..1].to_uppercase(), &word[1..])).unwrap()
}

pub fn comment(doc: &str, indent: &str) -> String {
    match &wrap(doc, 111)[..] {
        [line] => format!("{indent}/** {line} */\n"),
        lines => format!("{indent}/**\n{indent} * {}\n{indent} */\n", lines.join(&format!("\n{indent} * "))),
    }
}
