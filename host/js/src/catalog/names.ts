// Names of databases, tables and branches. Each becomes a part of a path or a URL.

import { invalid } from "../errors.js";

/** With `.db` or `branch-`, it still fits a file system's 255. */
const LONGEST = 240;

export interface TableName {
  database: string;
  table: string;
}

/** Hadoop's paths take no colon, and `$` sets off Paimon's branches and system tables. */
export function checkName(what: "database" | "table" | "branch", name: unknown): string {
  const isFit = typeof name === "string" && !/^$|^[.\s]|\s$|[/\\:$\p{Cc}\p{Cs}]/u.test(name);
  if (!isFit || new TextEncoder().encode(name).length > LONGEST) {
    const rule = "none of / \\ : $, no dot at its start and no space at either end";
    throw invalid(`a ${what}'s name has 1 to ${LONGEST} bytes, ${rule}`);
  }
  if (what === "database" && name.includes(".")) throw invalid("a database's name has no dot");
  if (what === "database" && name === "sys") throw invalid("Paimon keeps the database `sys` for its system tables");
  return name;
}

/** As in Paimon, the first dot divides. */
export function parseName(name: unknown): TableName {
  const [, database, table] = (typeof name === "string" && /^([^.]*)\.(.*)$/s.exec(name)) || [];
  if (database === undefined) throw invalid("in a catalog, a table is named as database.table");
  return { database: checkName("database", database), table: checkName("table", table) };
}
