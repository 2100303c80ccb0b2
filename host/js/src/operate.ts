// The three ways in which the generated operations call the component.

import { invalid } from "./errors.js";
import { reportOf } from "./json.js";
import type { Size } from "./options.js";
import { Grant } from "./sandbox/grant.js";
import type { Handle } from "./sandbox/handle.js";
import type { Exported } from "./sandbox/protocol.js";
import type { Generation } from "./sandbox/session.js";
import { settingsOf } from "./settings.js";
import type { Store } from "./stores/store.js";

type Table = Handle<Exported.Table>;
type Method = keyof Exported.Table & string;

function call<Report>(table: Table, method: Method, args: (generation: Generation) => unknown[]): Promise<Report> {
  return reportOf(
    table.session.use((generation) => table.callIn(generation, method, args(generation))) as Promise<string>,
  );
}

export async function operate<Report>(table: Table, method: Method, options: object): Promise<Report> {
  const settings = settingsOf(options);
  return call(table, method, () => [settings]);
}

export async function operateOn<Report>(table: Table, method: Method, name: string, options: object): Promise<Report> {
  if (typeof name !== "string") throw invalid("the name of a tag or a branch must be a string");
  const settings = settingsOf(options);
  return call(table, method, () => [name, settings]);
}

export async function operateWithWorkspace<Report>(
  table: Table,
  method: Method,
  { scratch, ...options }: { scratch?: Store; memory?: Size },
): Promise<Report> {
  const settings = settingsOf({ ...options, memory: options.memory ?? table.session.platform.workMemory });
  return call(table, method, (generation) => [
    settings,
    scratch && generation.lend(scratch, new Grant("scratch")),
    undefined,
  ]);
}
