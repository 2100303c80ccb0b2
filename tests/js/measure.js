// Measures the example worker in workerd, and prints JSON: its size, its start, its storage calls and its memory.
// The targets for calls leave upkeep aside, so those tables are `write-only`. Memory is measured with compaction on.

import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";

import WebSocket from "ws";

import { bundle, start } from "../../examples/edge/local.js";

const TOKEN = "measure";
const SCHEMA = "id BIGINT NOT NULL, at TIMESTAMP(3), user_id INT, path STRING, amount DECIMAL(10, 2), trace STRING";
const TABLES = {
  append: { schema: SCHEMA },
  keyed: { schema: SCHEMA, primaryKey: ["id"], options: { bucket: 4 } },
};
/** Long enough for calls that are sent together to overlap. */
const LATENCY = { pattern: ".", effect: "delay", millis: 40 };
const HISTORY = Number(process.argv[2] ?? 1000);
/** Until the last hint has been written. */
const QUIET_MILLIS = 1300;

let seed = 1;
const random = () => (seed = (seed * 48271) % 2147483647);

function line() {
  const [id, at, trace] = [random(), new Date(1.7e12 + random()), random().toString(16) + random().toString(16)];
  const row = { id, at, user_id: id % 9973, path: `/shop/item/${id % 500}`, amount: (id % 99999) / 100, trace };
  return `${JSON.stringify(row)}\n`;
}

const entry = join(import.meta.dirname, "watched-worker.js");
const options = { entry, bindings: { LAKELET_TOKEN: TOKEN }, name: "measured", inspectorPort: 0 };

async function launch(r2Persist) {
  const { miniflare, url } = await start({ ...options, r2Persist });
  async function send(method, path, body, headers) {
    const response = await fetch(url + path, {
      method,
      body,
      headers: { authorization: `Bearer ${TOKEN}`, ...headers },
    });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.json();
  }
  const post = (table, body) => send("POST", `/m/${table}`, body, { "idempotency-key": String(random()) });
  return { miniflare, send, post };
}

async function size() {
  const contents = (await bundle()).map((module) => Buffer.from(module.contents));
  return { bytes: Buffer.concat(contents).length, gzipped_bytes: gzipSync(Buffer.concat(contents)).length };
}

/** Of a new isolate: until its script has run, and then until its first answer, which starts the component. */
async function startMillis() {
  const timed = async (work) => {
    const began = performance.now();
    return [await work(), performance.now() - began];
  };
  const modules = await bundle(entry);
  const empty = [{ ...modules[0], contents: "export default {fetch: () => new Response()}" }];
  const [bare, without] = await timed(() => start({ ...options, modules: empty }));
  await bare.miniflare.dispose();
  const [{ miniflare, url }, loaded] = await timed(() => start({ ...options, modules }));
  const [, first_answer] = await timed(() => fetch(`${url}/health`));
  await miniflare.dispose();
  return { with_emulator: loaded, emulator_alone: without, first_answer };
}

async function callsOfOneCommit({ send, post }, table) {
  await send("POST", "/-/faults", JSON.stringify([LATENCY]));
  await post(table, line());
  await sleep(QUIET_MILLIS);
  const calls = await send("POST", "/-/calls");
  if (process.env.TRACE) console.error(calls.map(({ depth, request }) => `${depth} ${request}`).join("\n"));
  return { sequential: Math.max(...calls.map(({ depth }) => depth)), all: calls.length };
}

async function calls(folder) {
  let worker = await launch(folder);
  await Promise.all(
    Object.entries(TABLES).map(async ([table, definition]) => {
      const options = { ...definition.options, "write-only": true };
      await worker.send("PUT", `/m/${table}`, JSON.stringify({ ...definition, options }));
      for (let commit = 0; commit < HISTORY; commit++) await worker.post(table, line());
    }),
  );
  await sleep(QUIET_MILLIS);
  await worker.miniflare.dispose();
  worker = await launch(folder);
  const found = { history: HISTORY, compaction: "not counted" };
  for (const table of Object.keys(TABLES)) {
    found[table] = { cold: await callsOfOneCommit(worker, table), open: await callsOfOneCommit(worker, table) };
  }
  await worker.miniflare.dispose();
  return found;
}

async function inspect(miniflare) {
  const socket = new WebSocket(`${await miniflare.getInspectorURL()}core:user:measured`);
  await once(socket, "open");
  const waiting = new Map();
  socket.on("message", (data) => {
    const { id, result } = JSON.parse(data);
    waiting.get(id)?.(result);
  });
  return (method) =>
    new Promise((resolve) => {
      waiting.set(waiting.size + 1, resolve);
      socket.send(JSON.stringify({ id: waiting.size, method }));
    });
}

/** The peaks during one request of 10 MB to a fresh isolate. JavaScript's include garbage not yet collected. */
async function memory(table) {
  const { miniflare, send, post } = await launch();
  await send("PUT", `/m/${table}`, JSON.stringify(TABLES[table]));
  await send("POST", "/-/faults", JSON.stringify([{ ...LATENCY, millis: 100 }]));
  let body = "";
  while (body.length < 10e6) body += line();
  const ask = await inspect(miniflare);
  const peak = { component_bytes: 0, javascript_bytes: 0 };
  let receipt;
  const posted = post(table, body).then((answer) => (receipt = answer));
  while (!(await Promise.race([posted, sleep(5)]))) {
    const { usedSize, backingStorageSize } = await ask("Runtime.getHeapUsage");
    peak.javascript_bytes = Math.max(peak.javascript_bytes, usedSize + backingStorageSize);
    peak.component_bytes = Math.max(peak.component_bytes, ...(await send("POST", "/-/memories")));
  }
  await miniflare.dispose();
  return { rows: receipt.rows, ...peak, total_bytes: peak.component_bytes + peak.javascript_bytes };
}

const folder = await mkdtemp(join(tmpdir(), "lakelet-measure-"));
try {
  const report = { size: await size(), start_millis: await startMillis(), calls: await calls(folder), memory: {} };
  for (const table of Object.keys(TABLES)) report.memory[table] = await memory(table);
  console.log(JSON.stringify(report, null, 2));
} finally {
  await rm(folder, { recursive: true });
}
