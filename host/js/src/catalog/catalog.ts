import { hasKind, invalid, LakeletError } from "../errors.js";
import type { Definition } from "../options.js";
import type { Platform } from "../sandbox/protocol.js";
import type { TableOptions } from "../sandbox/session.js";
import { memory } from "../stores/memory.js";
import type { Store } from "../stores/store.js";
import { type Table, type Tables, tablesOn } from "../table.js";
import { Client, type Config, explained, withPrefix } from "./client.js";
import { type CatalogStorage, isOfS3, Stores, type Token } from "./files.js";
import { checkName, parseName, type TableName } from "./names.js";
import { type Description, RestTable } from "./table.js";

const OPTIONS = /^(uri|warehouse|token|prefix|data-token\.enabled|header\..+|table-default\..+)$/;
/** Options with the only value that the package honours: a catalog's, and a table's that leave no trace in its files. */
const OF_CATALOG = new Map([
  ["metastore", "rest"],
  ["token.provider", "bear"],
]);
const OF_TABLE = new Map([
  ["type", "table"],
  ["query-auth.enabled", "false"],
]);

/** They have Paimon's names. There are also `header.<name>`, `table-default.<option>` and those of S3. */
export interface CatalogOptions {
  uri: string;
  warehouse?: string;
  token?: string;
  prefix?: string;
  /** Uses the short-lived storage credentials that the server hands out. */
  "data-token.enabled"?: boolean | string;
  [option: string]: string | boolean | undefined;
}

const noTable = ({ database, table }: TableName) =>
  new LakeletError("not-found", `there is no table \`${database}.${table}\``);
const noDatabase = (name: string) => new LakeletError("not-found", `there is no database \`${name}\``);
const exists = (what: string, name: string) =>
  new LakeletError("already-exists", `the ${what} \`${name}\` exists already`);
const pathOf = ({ database, table }: TableName) => ["databases", database, "tables", table];

/** A Paimon REST catalog. It makes its tables' snapshots, schemas and branches, so Java can commit at the same time. */
export class RestCatalog {
  readonly #unconfigured: Client;
  #configured: Client | undefined;

  /** @internal */
  constructor(
    options: CatalogOptions,
    private readonly storage: CatalogStorage,
    private readonly api: Tables,
    private readonly local: ((path: string) => Store) | undefined,
  ) {
    const config: Config = {};
    for (const [name, value] of Object.entries(options)) {
      if (value === undefined) continue;
      config[name] = String(value);
      if (!OPTIONS.test(name) && !isOfS3(name) && OF_CATALOG.get(name) !== config[name]) {
        throw new LakeletError("unsupported", `the package cannot honour the catalog option \`${name}\``);
      }
    }
    if (!/^(true|false)$/i.test(config["data-token.enabled"] ?? "false")) {
      throw invalid("`data-token.enabled` must be true or false");
    }
    this.#unconfigured = new Client(config);
  }

  async databases(): Promise<string[]> {
    return explained((await this.#client()).list(["databases"]));
  }

  async createDatabase(name: string): Promise<void> {
    const body = JSON.stringify({ name: checkName("database", name), options: {} });
    await explained((await this.#client()).change("POST", ["databases"], body), { 409: exists("database", name) });
  }

  /** It must have no tables. */
  async dropDatabase(name: string): Promise<void> {
    const [table] = await this.tables(name);
    if (table !== undefined) throw invalid(`the database \`${name}\` still has tables, such as \`${table}\``);
    await explained((await this.#client()).change("DELETE", ["databases", name]), { 404: noDatabase(name) });
  }

  async tables(database: string): Promise<string[]> {
    const path = ["databases", checkName("database", database), "tables"];
    return explained((await this.#client()).list(path), { 404: noDatabase(database) });
  }

  /** `name` is `database.table`. Only the catalog knows where the files will lie, so `deferred` has no effect. */
  async createTable(name: string, definition: Definition, options: TableOptions = {}): Promise<Table> {
    const [client, parsed] = [await this.#client(), parseName(name)];
    const path = pathOf(parsed).slice(0, -1);
    const body = JSON.stringify({
      identifier: { database: parsed.database, object: parsed.table },
      schema: await this.#firstSchema(client.config, definition),
    });
    try {
      await explained(client.change("POST", path, body), {
        404: noDatabase(parsed.database),
        409: exists("table", name),
      });
    } catch (error) {
      if (!definition.ifNotExists || !hasKind(error, "already-exists")) throw error;
      return this.api.createTable(await this.#store(parsed), definition, options);
    }
    return this.openTable(name, { ...options, branch: definition.branch });
  }

  async openTable(name: string, options?: TableOptions & { branch?: string | undefined }): Promise<Table> {
    return this.api.openTable(await this.#store(parseName(name)), options);
  }

  /** The server deletes the table's whole folder, so this is refused if that holds any other file. */
  async dropTable(name: string): Promise<void> {
    const parsed = parseName(name);
    const store = await this.#store(parsed);
    if (store.isManaged) {
      const table = await this.api.openTable(store, { onWarning: null });
      await table.checkOwnsFolder().finally(() => table.close());
    }
    await explained((await this.#client()).change("DELETE", pathOf(parsed)), { 404: noTable(parsed) });
  }

  async #client(): Promise<Client> {
    return (this.#configured ??= await this.#unconfigured.configured());
  }

  /** Has the component make the table in memory, so that it does all parsing and checking. */
  async #firstSchema(config: Config, definition: Definition): Promise<object> {
    const [store, options] = [memory(), { ...withPrefix(config, "table-default."), ...definition.options }];
    if ("path" in options) throw invalid("a catalog chooses its tables' places, so the option `path` is refused");
    const plain = { ...definition, options, deferred: undefined, ifNotExists: undefined, branch: undefined };
    await (await this.api.createTable(store, plain, { onWarning: null })).close();
    const schema = JSON.parse(new TextDecoder().decode(await store.get("schema/schema-0"))) as Record<string, unknown>;
    const members = ["fields", "partitionKeys", "primaryKeys", "options", "comment"];
    return Object.fromEntries(members.map((member) => [member, schema[member] ?? null]));
  }

  async #store(name: TableName): Promise<RestTable> {
    const client = await this.#client();
    const description = (await explained(client.get(pathOf(name)), { 404: noTable(name) })) as Description;
    for (const [option, value] of Object.entries(description.schema?.options ?? {})) {
      // Whoever may alter a table could else send the user's credentials to a server of their own.
      const choosesStore = isOfS3(option) && !(option in client.config);
      if (choosesStore || (OF_TABLE.get(option) ?? value.toLowerCase()) !== value.toLowerCase()) {
        throw new LakeletError("unsupported", `the package cannot honour the table option \`${option}\``, { option });
      }
    }
    const stores = new Stores(client.config, this.storage, this.local);
    const location = description.path.replace(/^file:(\/\/)?(?=\/)/, "");
    let files = stores.leased(location, () => client.get([...pathOf(name), "token"]) as Promise<Token>);
    if (client.config["data-token.enabled"]?.toLowerCase() !== "true" || description.isExternal) {
      const own = stores.at(location);
      files = () => Promise.resolve(own);
    }
    return new RestTable(client, name, description, await explained(files()), files);
  }
}

/** Gives the function that connects to a catalog. `local` makes the store of a table on this machine. */
export function restCatalogOn(platform: Platform, local?: (path: string) => Store) {
  return (options: CatalogOptions, storage: CatalogStorage = {}): RestCatalog =>
    new RestCatalog(options, storage, tablesOn(platform), local);
}
