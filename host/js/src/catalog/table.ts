// One table of a REST catalog: its files, with the catalog behind its commits, its schemas and its branches.

import { stringify } from "lossless-json";

import { invalid, LakeletError } from "../errors.js";
import { retrying } from "../sandbox/requests.js";
import type { ByteRange, CatalogTable, PublishOutcome, Store } from "../stores/store.js";
import { StoreRefusal } from "../stores/store.js";
import { type Client, explained, hasStatus } from "./client.js";
import { checkName, type TableName } from "./names.js";

const ENTRY = /^(?:branch\/branch-([^/]+)\/)?(snapshot|schema)\/\2-(\d+)$/;

/** What the catalog says of a table. */
export interface Description {
  id?: string;
  path: string;
  isExternal?: boolean;
  schemaId?: unknown;
  schema?: { options?: Record<string, string> };
}

/** A snapshot's or a schema's file. */
interface Entry {
  path: string;
  branch: string | undefined;
  id: number;
}

const textOf = (bytes: Uint8Array) => new TextDecoder().decode(bytes);

/** Whether two schema files define the same table. */
function areAlike(...files: Uint8Array[]): boolean {
  const sorted = (_: string, value: unknown) =>
    value instanceof Object && !Array.isArray(value) ? Object.fromEntries(Object.entries(value).sort()) : value;
  const [one, other] = files.map((bytes) => {
    const { fields, partitionKeys, primaryKeys, options, comment } = JSON.parse(textOf(bytes)) as Record<
      string,
      unknown
    >;
    return JSON.stringify([fields, partitionKeys, primaryKeys, options, comment ?? ""], sorted);
  });
  return one === other;
}

export class RestTable implements Store, CatalogTable {
  readonly location: string;
  readonly url: string | undefined;
  readonly needsProbe: boolean | undefined;
  readonly catalog: CatalogTable = this;
  /** The snapshot files whose commits got no clear answer. */
  readonly #unsettled = new Map<string, Entry>();

  constructor(
    private readonly client: Client,
    private readonly name: TableName,
    private readonly description: Description,
    first: Store,
    /** Asked before every call, since credentials may have changed. */
    private readonly files: () => Promise<Store>,
  ) {
    ({ location: this.location, url: this.url, needsProbe: this.needsProbe } = first);
  }

  async get(path: string, range?: ByteRange) {
    const [bytes, entry] = [await (await this.files()).get(path, range), this.#unsettled.get(path)];
    // A server that failed half way may have written the file, and not recorded it.
    if (bytes && entry && !(await this.#hasReached(entry)))
      throw new StoreRefusal("failed", "the catalog does not show it");
    if (bytes) this.#unsettled.delete(path);
    return bytes;
  }

  head = async (path: string) => (await this.files()).head(path);
  list = async (prefix: string, next?: string) => (await this.files()).list(prefix, next);
  create = async (path: string, bytes: Uint8Array) => (await this.files()).create(path, bytes);
  createInParts = async (path: string) => (await this.files()).createInParts(path);
  replace = async (path: string, bytes: Uint8Array) => (await this.files()).replace(path, bytes);
  delete = async (paths: string[]) => (await this.files()).delete(paths);
  removeEmptyFolders = async (prefix: string) => (await this.files()).removeEmptyFolders?.(prefix);

  /** Java's `CatalogUtils` has an external table commit by its files alone. */
  get isManaged(): boolean {
    return !this.description.isExternal;
  }

  async publish(path: string, bytes: Uint8Array, context: Record<string, string | undefined>) {
    const [, branch, folder, id] = ENTRY.exec(path) ?? [];
    const entry = { path, branch, id: Number(id) };
    if (folder === "schema") return this.#publishSchema(entry, bytes, context);
    return folder && this.isManaged ? this.#publishSnapshot(entry, bytes, context) : undefined;
  }

  async latestSnapshot(branch: string): Promise<Uint8Array | undefined> {
    const snapshot = await this.#newest(branch === "main" ? undefined : branch);
    return snapshot && new TextEncoder().encode(stringify(snapshot));
  }

  async createBranch(branch: string, tag: string | undefined): Promise<void> {
    if (/^(main|\d+)$/.test(checkName("branch", branch)))
      throw invalid("a branch's name is neither `main` nor a number");
    const made = this.client.change(
      "POST",
      this.#path(undefined, "branches"),
      JSON.stringify({ branch, fromTag: tag }),
    );
    await explained(made, { 409: new LakeletError("already-exists", `the branch \`${branch}\` exists already`) });
  }

  async deleteBranch(branch: string): Promise<void> {
    const deleted = this.client.change("DELETE", this.#path(undefined, "branches", checkName("branch", branch)));
    await explained(deleted, { 404: new LakeletError("not-found", `there is no branch \`${branch}\``) });
  }

  #path(branch: string | undefined, ...rest: string[]): string[] {
    const { database, table } = this.name;
    return ["databases", database, "tables", branch === undefined ? table : `${table}$branch_${branch}`, ...rest];
  }

  #gone(): StoreRefusal {
    const { database, table } = this.name;
    return new StoreRefusal("failed", `the catalog has no table \`${database}.${table}\`, or another than was opened`);
  }

  async #newest(branch: string | undefined): Promise<{ id: unknown } | undefined> {
    try {
      const answer = await this.client.get(this.#path(branch, "snapshot"));
      return (answer as { snapshot?: { snapshot?: { id: unknown } | null } | null }).snapshot?.snapshot ?? undefined;
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
      if (error.resource === "SNAPSHOT") return undefined;
      throw this.#gone();
    }
  }

  async #hasReached({ branch, id }: Entry): Promise<boolean> {
    return Number(String((await this.#newest(branch))?.id)) >= id;
  }

  async #publishSnapshot(entry: Entry, bytes: Uint8Array, context: Record<string, string | undefined>) {
    const statistics = context["partition-statistics"];
    if (!statistics) throw new StoreRefusal("denied", "a REST catalog takes snapshots only as commits");
    // Parsing the snapshot would round its identifiers.
    const names = JSON.stringify({
      tableId: this.description.id ?? null,
      baseSnapshotUuid: context["parent-uuid"] ?? null,
    });
    const body = `${names.slice(0, -1)},"snapshot":${textOf(bytes)},"statistics":${statistics}}`;
    let success: unknown;
    try {
      ({ success } = (await this.client.change("POST", this.#path(entry.branch, "commit"), body)) as {
        success: unknown;
      });
    } catch (error) {
      if (hasStatus(error, 409)) success = false;
      else if (error instanceof StoreRefusal) throw hasStatus(error, 404) ? this.#gone() : error;
    }
    if (success === true) return "created";
    if (success !== false) {
      this.#unsettled.set(entry.path, entry);
      return "unknown";
    }
    if (await this.#hasReached(entry)) return "exists";
    const cause = "the table was rolled back, or written by its path";
    throw new StoreRefusal("failed", `the catalog refuses ${entry.path} but has no such snapshot; ${cause}`);
  }

  /** The API takes changes and no schema, nor a condition. So we look before, and compare afterwards. */
  async #publishSchema(
    entry: Entry,
    bytes: Uint8Array,
    context: Record<string, string | undefined>,
  ): Promise<PublishOutcome> {
    const { "schema-changes": changes, "schema-changes-obstacle": obstacle } = context;
    if (!changes)
      throw new StoreRefusal("denied", obstacle ?? "a REST catalog takes a schema only as a list of changes");
    // A schema like ours may be our own earlier try, and serves as well if it is not.
    const look = async () => {
      const stored = await retrying(() => this.get(entry.path));
      return stored && (areAlike(stored, bytes) ? "created" : "exists");
    };
    const now = (await this.client.get(this.#path(entry.branch))) as Description;
    if (entry.branch === undefined && now.id !== this.description.id) throw this.#gone();
    const before = await look();
    if (before || Number(String(now.schemaId)) >= entry.id) return before ?? "exists";
    const failure = await this.client.change("POST", this.#path(entry.branch), `{"changes":${changes}}`).then(
      () => undefined,
      (error: unknown) => error,
    );
    const after = await look().catch(() => undefined);
    if (after === "exists" && !failure) {
      const way = "look at the table before repeating it";
      throw new StoreRefusal("denied", `the catalog made the change, but ${entry.path} is not what was meant; ${way}`);
    }
    if (!after && failure instanceof StoreRefusal) throw failure;
    return after ?? "unknown";
  }
}
