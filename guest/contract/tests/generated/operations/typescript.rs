//! The operations as methods of JavaScript's `Table`.

use lakelet_contract::declare::Extra;

use super::{Operation, all};
use crate::NOTICE;
use crate::types::members;
use crate::typescript::{camel_case, comment, name_of};

const PREAMBLE: &str = r#"import { operate, operateOn, operateWithWorkspace } from "../operate.js";
import type { Handle } from "../sandbox/handle.js";
import type { Exported } from "../sandbox/protocol.js";
import type * as Options from "./options.js";
import type * as Reports from "./reports.js";

/** The operations of a table, each of which takes options and gives a report. */
export class Operations {
  readonly #handle: Handle<Exported.Table>;

  /** @internal */
  constructor(handle: Handle<Exported.Table>) {
    this.#handle = handle;
  }
"#;

pub fn class() -> String {
    format!("// {NOTICE}\n\n{PREAMBLE}{}}}\n", all().map(|it| method(&it)).collect::<String>())
}

fn method(operation: &Operation) -> String {
    let method = camel_case(&operation.snake_case());
    let options = operation.settings.map(|settings| {
        let default = if members(settings).iter().all(|member| member.may_be_absent) { " = {}" } else { "" };
        format!("options: Options.{}{default}", name_of(settings))
    });
    let given = if options.is_some() { "options" } else { "{}" };
    let name = (operation.extra == Extra::Name).then(|| "name: string".to_owned());
    let parameters: Vec<_> = name.into_iter().chain(options).collect();
    let head = |parameters: String| format!("  {method}({parameters}): Promise<Reports.{}> {{", operation.report);
    // As the formatter breaks a long line.
    let head = Some(head(parameters.join(", ")))
        .filter(|line| line.len() <= 120)
        .unwrap_or_else(|| head(format!("\n    {},\n  ", parameters.join(",\n    "))));
    let (variant, name) = (operation.if_extra("On", "WithWorkspace"), operation.if_extra("name, ", ""));
    let call = format!("operate{variant}(this.#handle, \"{method}\", {name}{given})");
    format!("\n{}{head}\n    return {call};\n  }}\n", comment(operation.doc, "  "))
}
