// Reads a dropped file, and proposes columns for it.

import { isLosslessNumber, parse, stringify } from "lossless-json";
import Papa from "papaparse";

/** Values are text, which lakelet reads as the column's type. */
export type TextRow = Record<string, string | null>;

/** The first that takes every value wins. A leading zero is a sign of text, as in a postal code. */
const TYPES: [string, RegExp][] = [
  ["BOOLEAN", /^(true|false)$/i],
  ["BIGINT", /^-?(0|[1-9]\d{0,17})$/],
  ["DOUBLE", /^(?=.{1,16}$)-?(0|[1-9]\d*)(\.\d+)?$/],
  ["DATE", /^\d{4}-\d\d-\d\d$/],
];

function fromCsv(text: string): TextRow[] {
  const { data, errors } = Papa.parse<Record<string, string>>(text, { header: true, skipEmptyLines: "greedy" });
  const fault = errors.find(({ code }) => code !== "UndetectableDelimiter");
  if (fault) throw new Error(`row ${(fault.row ?? 0) + 1}: ${fault.message}`);
  return data.map((row) => Object.fromEntries(Object.entries(row).map(([name, value]) => [name, value || null])));
}

function fromJson(text: string): TextRow[] {
  const isLines = /^\s*\{.*\}\s*\n\s*\{/.test(text);
  const values = (isLines ? text.trim().split(/\s*\n\s*/) : [text]).flatMap((json) => parse(json));
  return values.map((value, index) => {
    if (!(value instanceof Object) || Array.isArray(value) || isLosslessNumber(value)) {
      throw new Error(`row ${index + 1} is no JSON object`);
    }
    const spelled = (member: unknown) => (member === null || typeof member === "string" ? member : stringify(member));
    return Object.fromEntries(Object.entries(value).map(([name, member]) => [name, spelled(member) ?? null]));
  });
}

export async function rowsIn(file: File): Promise<TextRow[]> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(await file.arrayBuffer());
  const rows = /^\s*[[{]/.test(text) ? fromJson(text) : fromCsv(text);
  if (!rows.length) throw new Error("it has no rows");
  return rows;
}

export function columnsOf(rows: TextRow[]) {
  return [...new Set(rows.flatMap((row) => Object.keys(row)))].map((name) => {
    const values = rows.flatMap((row) => row[name] ?? []);
    const type = TYPES.find(([, pattern]) => values.length && values.every((value) => pattern.test(value)))?.[0];
    return { name, type: type ?? "STRING", isUnique: new Set(values).size === rows.length };
  });
}
