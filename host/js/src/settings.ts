import { KEYS } from "./contract/keys.js";
import { invalid } from "./errors.js";
import type { Settings } from "./sandbox/protocol.js";

function spelled(name: string, value: unknown): string {
  if (name === "asOf" && value instanceof Date) return value.toJSON() || "an invalid date";
  if (["string", "number", "bigint", "boolean"].includes(typeof value)) return String(value);
  throw invalid(`\`${name}\` must be a string, a number or a boolean`);
}

function repeated(name: string, value: unknown): Settings {
  return (Array.isArray(value) ? value : [value]).map((each) => [name, spelled(name, each)]);
}

function family(name: string, prefix: string, members: unknown, selects: boolean): Settings {
  if (!members || typeof members !== "object" || Array.isArray(members)) throw invalid(`\`${name}\` must be an object`);
  // Selecting nothing must not come to mean everything.
  if (selects && !Object.keys(members).length) throw invalid(`\`${name}\` names no column`);
  return Object.entries(members).flatMap(([member, value]): Settings => {
    const setting = prefix + member;
    if (!selects) return [[setting, spelled(setting, value)]];
    if (Array.isArray(value) && !value.length) throw invalid(`\`${setting}\` has no value`);
    return repeated(setting, value);
  });
}

function typed(name: string, value: unknown): string {
  if (value === null) return "null";
  if (typeof value === "string") return `text:${value}`;
  if (typeof value === "boolean") return `boolean:${String(value)}`;
  if (typeof value === "bigint" || Number.isSafeInteger(value)) return `integer:${spelled(name, value)}`;
  if (typeof value === "number") return `double:${String(value)}`;
  if (value instanceof Date) return `instant:${value.toJSON() || "an invalid date"}`;
  if (value instanceof Uint8Array) {
    return `bytes:${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}`;
  }
  if (!Array.isArray(value)) throw invalid(`\`${name}\` is of no type that a parameter can have`);
  return `list:${value.map((each) => typed(name, each).replace(/[%,]/g, encodeURIComponent)).join(",")}`;
}

function parameters(prefix: string, values: unknown): Settings {
  if (!values || typeof values !== "object") throw invalid("`parameters` must be an object or an array");
  return Object.entries(values).map(([name, value]) => {
    const setting = prefix + (Array.isArray(values) ? String(Number(name) + 1) : name);
    return [setting, typed(setting, value)];
  });
}

/** Spells options as the component's settings. It refuses any that it does not know. */
export function settingsOf(options: object): Settings {
  return Object.entries(options).flatMap(([name, value]: [string, unknown]): Settings => {
    if (value === undefined || (name === "overwrite" && value === false)) return [];
    const [key, form] = KEYS.get(name) ?? [name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`), "value"];
    if (form === "value") return [[key, spelled(name, value)]];
    if (form === "repeated") return repeated(key, value);
    if (form === "parameters") return parameters(key, value);
    if (form !== "names") return family(name, key, value, form === "partitions");
    if (!Array.isArray(value) || !value.every((column) => typeof column === "string" && !column.includes(","))) {
      throw invalid(`\`${name}\` must be an array of column names, none with a comma`);
    }
    return value.length || name === "columns" || name === "on" ? [[key, value.join(",")]] : [];
  });
}

/** Gives the options that have these names, and the rest. */
export function split<Given extends object, Name extends keyof Given>(options: Given, names: readonly Name[]) {
  const part = (isNamed: boolean) =>
    Object.fromEntries(Object.entries(options).filter(([name]) => names.includes(name as Name) === isNamed));
  return [part(true) as Pick<Given, Name>, part(false) as Omit<Given, Name>] as const;
}
