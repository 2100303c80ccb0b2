import assert from "node:assert/strict";
import { it } from "node:test";

import { collect, tableFor } from "./support.js";

it("binds parameters as values, so a user's text stays text", async (t) => {
  const table = await tableFor(t);
  const rows = ["a", "x' OR '1' = '1", "b,%"].map((v, id) => ({ id, v }));
  await table.write(rows);
  const scan = (where, parameters) => collect(table.scan({ where, parameters }));
  assert.deepEqual(await scan("v = $v", { v: rows[1].v }), [rows[1]]);
  assert.deepEqual(await scan("v IN ($1) AND id > $2", [["a", "b,%"], 0]), [rows[2]]);
  await assert.rejects(scan("v = $absent", {}), { kind: "invalid-input" });
});

it("reports what a reader has skipped, also after its loop", async (t) => {
  const table = await tableFor(t);
  for (const id of [1, 2]) await table.write([{ id, v: "a" }]);
  const reader = await table.scanReader({ where: "id = 2" });
  assert.equal((await reader.report()).skipped.files, 1);
  await collect(reader);
  assert.equal((await reader.report()).rows, 1);
});

it("repairs nothing in a sound table", async (t) => {
  const table = await tableFor(t, { definition: { schema: "id INT, v STRING", primaryKey: ["id"] } });
  await table.write([{ id: 1, v: "a" }]);
  assert.equal((await table.repair()).snapshot, null);
});

it("updates, deletes, merges and overwrites by conditions", async (t) => {
  const table = await tableFor(t);
  await table.write([1, 2, 3, 4].map((id) => ({ id, v: "a" })));
  await table.update({ set: "v = $v", where: "id = 2", parameters: { v: "it's" } });
  assert.equal((await table.deleteWhere({ where: "id = 1" })).merge.deleted, 1);
  await table.write([{ id: 3, rank: 2 }], { on: ["id"], deleteIf: "source.rank > 1" });
  await table.write([{ id: 5, v: "b" }], { overwrite: true, where: "id > 3" });
  await assert.rejects(table.deleteWhere(), /truncate/);
  const rows = (await collect(table.scan())).map(({ id, v }) => `${id} ${v}`);
  assert.deepEqual(rows.sort(), ["2 it's", "5 b"]);
});
