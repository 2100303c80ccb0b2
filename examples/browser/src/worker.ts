// All that touches the table. It runs in a worker, so that the page stays lively and may use the private files.

import { expose } from "comlink";
import { createTable, LakeletError, openTable, opfs, type Row, type Table } from "lakelet";

import { columnsOf, rowsIn } from "./file.js";

const FOLDER = "example-table";
const SHOWN_ROWS = 200;

async function withTable<T>(opening: Promise<Table>, work: (table: Table) => Promise<T>): Promise<T> {
  const table = await opening;
  return work(table).finally(() => table.close());
}

const calls = {
  /** The columns that could be the key of a table for this file. */
  async keys(file: File) {
    return columnsOf(await rowsIn(file)).flatMap(({ name, type, isUnique }) =>
      isUnique && type !== "DOUBLE" ? name : [],
    );
  },

  async create(file: File, key: string) {
    const rows = await rowsIn(file);
    const schema = columnsOf(rows).map(({ name, type }) => `\`${name.replaceAll("`", "``")}\` ${type}`);
    // A deferred table is stored only with its first rows, so a bad file leaves nothing behind.
    const definition = { schema: schema.join(", "), primaryKey: key ? [key] : [], deferred: true };
    return withTable(createTable(opfs(FOLDER), definition), (table) => table.write(rows));
  },

  async upsert(source: File | Row) {
    const rows = source instanceof File ? await rowsIn(source) : [source];
    return withTable(openTable(opfs(FOLDER)), (table) => table.write(rows));
  },

  /** Nothing, if there is no table yet. */
  async view(snapshot?: number) {
    const opening = openTable(opfs(FOLDER));
    if (
      await opening.then(
        () => false,
        (error: unknown) => error instanceof LakeletError && error.kind === "not-found",
      )
    )
      return undefined;
    return withTable(opening, async (table) => {
      const rows = [];
      for await (const row of table.scan({ snapshot, limit: SHOWN_ROWS + 1 })) rows.push(row);
      const [description, { snapshots }] = [await table.describe(), await table.log({ limit: 30 })];
      return { description, snapshots, rows: rows.slice(0, SHOWN_ROWS), hasMore: rows.length > SHOWN_ROWS };
    });
  },

  async drop() {
    await (await navigator.storage.getDirectory()).removeEntry(FOLDER, { recursive: true });
  },
};

export type Calls = typeof calls;
expose(calls);
