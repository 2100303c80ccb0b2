// What the Python tests can ask of the package, the same in every runtime. Bytes travel as base64.

import { checkStore } from "./store-contract.js";

const decode = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));

function encode(bytes) {
  let text = "";
  for (let at = 0; at < bytes.length; at += 8192) text += String.fromCharCode(...bytes.subarray(at, at + 8192));
  return btoa(text);
}

async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}

async function commitWith(table, { user, ...options }, write) {
  const writer = await table.writer();
  await write(writer);
  return (await table.committer({ user })).commitWriter(writer, options);
}

const ON_TABLE = {
  describe: (table) => table.describe(),
  log: (table) => table.log(),
  files: (table) => table.files(),
  verify: (table) => table.verify(),
  alter: (table, { changes }) => table.alter(changes),
  create_tag: (table, { name }) => table.createTag(name),
  create_branch: (table, { name, options }) => table.createBranch(name, options),
  delete_branch: (table, { name }) => table.deleteBranch(name),
  clean: (table, { options }) => table.clean(options),
  compact: (table, { options }) => table.compact(options),
  changes: (table, { options }) => collect(table.changes(options)),
  write: (table, { rows, options }) => table.write(rows, options),
  write_lines: (table, { text, options }) => commitWith(table, options, (writer) => writer.writeJsonLines(text)),
  write_arrow: (table, { bytes, options }) => commitWith(table, options, (writer) => writer.writeArrow(decode(bytes))),
  rows: (table, { options }) => collect(table.scan(options)),
  read_arrow: async (table) => (await collect(await table.scanReader())).map(encode),
  truncate: async (table, { options }) => (await table.committer()).truncate(options),
  abort: async (table, { messages }) => (await table.committer()).abort(messages.map(decode)),
  last_identifier: async (table, { user }) => Number(await (await table.committer({ user })).lastIdentifier()),

  async prepare(table, { rows, options }) {
    const writer = await table.writer({ ttl: "1h", ...options });
    await writer.write(rows);
    return (await writer.prepare()).messages.map(encode);
  },

  async commit(table, { messages, options: { user, ...options } }) {
    return (await table.committer({ user })).commit(messages.map(decode), options);
  },
};

/** Every object of a store, for readers that cannot reach it. */
export async function dump(store) {
  const objects = {};
  let page = {};
  do {
    page = await store.list("", page.next);
    for (const { path } of page.objects) objects[path] = encode(await store.get(path));
  } while (page.next);
  return objects;
}

/** `stores` makes those of the runtime's own kinds. */
export function driverOf(lakelet, stores) {
  const inMemory = new Map();
  const memory = (name) => inMemory.get(name) ?? inMemory.set(name, lakelet.memory()).get(name);
  const makers = { ...stores, memory, s3: lakelet.s3 };

  /** With a catalog's options, the location is a table's name. */
  async function perform({ action, store: { kind, location, settings }, catalog, branch, ...args }) {
    const [api, place] = catalog
      ? [lakelet.restCatalog(catalog, settings), location]
      : [lakelet, makers[kind](location, settings)];
    if (action === "dump") return dump(place);
    if (action === "check_store") return checkStore(place);
    if (action === "on_catalog") return (await api[args.method](...args.names)) ?? null;
    const table = await (action === "create"
      ? api.createTable(place, args.definition)
      : api.openTable(place, { branch }));
    try {
      return await (action === "create" ? table.describe() : ON_TABLE[action](table, args));
    } finally {
      await table.close();
    }
  }

  return (request) =>
    perform(request).then(
      (result) => ({ result }),
      ({ kind = "crash", message, row, column, stack }) => ({ error: { kind, message, row, column, stack } }),
    );
}
