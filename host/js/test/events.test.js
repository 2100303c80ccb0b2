import assert from "node:assert/strict";
import { describe, it } from "node:test";

import { survey } from "lakelet";

import { collect, tableFor } from "./support.js";

const format = "maxwell-json";
const event = (type, data) => ({ database: "shop", table: "orders", type, data, primary_key_columns: ["id"] });

describe("change events", () => {
  it("make a table, and change its rows", async (t) => {
    const events = [event("insert", { id: 1, v: "a" }), event("insert", { id: 2 }), event("delete", { id: 2 })];
    const { tables } = await survey(events.map((each) => JSON.stringify(each)).join("\n"), { format });
    const [{ name, sql: schema, primary_key: primaryKey }] = tables;
    assert.equal(name, "orders");
    const table = await tableFor(t, { definition: { schema, primaryKey } });
    await table.write(events, { format });
    assert.deepEqual(await collect(table.scan()), [{ id: 1, v: "a" }]);
    await assert.rejects(table.write([events[2], { id: 3 }], { format }), { kind: "invalid-input", row: 2 });
  });

  it("carry a position that fences off a rival", async (t) => {
    const table = await tableFor(t);
    await table.write([{ id: 1 }], { position: { feed: "7" } });
    await assert.rejects(table.write([{ id: 1 }], { position: { feed: "7" } }), { kind: "conflict" });
    await table.advance({ position: { feed: "9" }, previousPosition: { feed: "7" } });
    assert.deepEqual((await table.positions()).positions, [{ name: "feed", committed: "7", advanced: "9" }]);
  });
});
