import { settingsOfChanges } from "./schema-changes.js";
import { CommitQueue } from "./commit-queue.js";
import { Committer } from "./committer.js";
import { COMMIT, COMMITTER, PUBLISH } from "./contract/keys.js";
import { Operations } from "./contract/operations.js";
import { hasKind, invalid, LakeletError } from "./errors.js";
import { Ingester } from "./ingester.js";
import { parseExactly, reportOf } from "./json.js";
import type * as Options from "./options.js";
import { Reader } from "./reader.js";
import type {
  AlterReport,
  BackupReport,
  CommitReport,
  DeleteReport,
  Description,
  NewBranch,
  RestoreReport,
  Support,
} from "./contract/reports.js";
import type { Change, Row, Rows } from "./rows.js";
import { Grant } from "./sandbox/grant.js";
import { Handle } from "./sandbox/handle.js";
import type { Exported, Platform, Resource } from "./sandbox/protocol.js";
import { type Generation, Session, type TableOptions } from "./sandbox/session.js";
import { settingsOf, split } from "./settings.js";
import { checkStore } from "./staged.js";
import type { Store } from "./stores/store.js";
import { Writer } from "./writer.js";

async function* objectsIn<T>(lines: Reader): AsyncGenerator<T> {
  for await (const chunk of lines) {
    for (const line of new TextDecoder().decode(chunk).split("\n")) if (line) yield parseExactly(line) as T;
  }
}

/** The bindings would wrap a number that does not fit. */
function checkSnapshot(id: number | bigint): bigint {
  if ((typeof id === "bigint" || Number.isSafeInteger(id)) && id >= 0 && id < 2 ** 64) return BigInt(id);
  throw invalid(`there can be no snapshot ${String(id)}: give a whole number from 1`);
}

/** A Paimon table, with an instance of the component. Its calls, and those of its handles, take turns. */
export class Table extends Operations implements AsyncDisposable {
  readonly #handle: Handle<Exported.Table>;
  readonly #branch: string;

  /** @internal */
  constructor(handle: Handle<Exported.Table>, branch = "main") {
    super(handle);
    this.#handle = handle;
    this.#branch = branch;
  }

  /** The size of the component's memory. It does not shrink until the table is closed. */
  get memoryBytes(): number {
    return this.#handle.session.memoryBytes;
  }

  describe(): Promise<Description> {
    return reportOf(this.#handle.call("describe"));
  }

  /** The columns, as an Arrow IPC stream with no rows. */
  arrowSchema(): Promise<Uint8Array> {
    return this.#handle.call("arrowSchema");
  }

  /** What this build can do with the table. */
  support(): Promise<Support> {
    return reportOf(this.#handle.call("support"));
  }

  /** Changes the definition: all changes, in order, as one new schema. */
  async alter(changes: Options.SchemaChange | readonly Options.SchemaChange[]): Promise<AlterReport> {
    const report = await reportOf<AlterReport>(this.#handle.call("alter", settingsOfChanges(changes)));
    this.#handle.session.warn(report.warnings);
    return report;
  }

  /** Adds and widens columns until the table can hold these, which are given as to `createTable`. */
  async mergeSchema(schema: string | Uint8Array, options: Options.MergeSchemaOptions = {}): Promise<AlterReport> {
    return reportOf(this.#handle.call("mergeSchema", columnsOf(schema), settingsOf(options)));
  }

  /** Writes rows as one commit. */
  async write(
    rows: Rows,
    options: Options.WriterOptions & Options.CommitterOptions & Options.CommitOptions = {},
  ): Promise<CommitReport> {
    const [forCommitter, rest] = split(options, COMMITTER);
    const [forCommit, forWriter] = split(rest, COMMIT);
    const committer = await this.committer(forCommitter);
    let writer: Writer | undefined;
    try {
      writer = await this.writer(forWriter);
      await writer.write(rows);
      return await committer.commitWriter(writer, forCommit);
    } finally {
      // A failure here must not hide how the commit ended.
      await Promise.allSettled([writer?.close(), committer.close()]);
    }
  }

  /** The rows as objects, spelled as in JSON. A number that would lose digits is a string. */
  async *scan(options: Options.ScanOptions = {}): AsyncGenerator<Row> {
    yield* objectsIn<Row>(await this.scanReader({ ...options, format: "json-lines" }));
  }

  scanReader({ scratch, ...options }: Options.ScanReaderOptions = {}): Promise<Reader> {
    return this.#read("scan", options, scratch);
  }

  /** What a streaming reader sees, as objects that are spelled like those of `scan`. */
  async *changes(options: Options.ChangesOptions = {}): AsyncGenerator<Change> {
    yield* objectsIn<Change>(await this.changesReader({ ...options, format: "json-lines" }));
  }

  /** What a streaming reader sees, with the columns `_snapshot` and `_kind` added. */
  changesReader(options: Options.ChangesReaderOptions = {}): Promise<Reader> {
    return this.#read("changes", options);
  }

  /** The next snapshot that a consumer will read, which expiry keeps. With `next`, stores that first. */
  async consumer(id: string, next?: number | bigint): Promise<number | undefined> {
    if (typeof id !== "string") throw invalid("a consumer's id must be a string");
    const stored = await this.#handle.call("consumer", id, next === undefined ? undefined : checkSnapshot(next));
    return stored === undefined ? undefined : Number(stored);
  }

  writer(options: Options.WriterOptions = {}): Promise<Writer> {
    return Writer.open(this.#handle, options);
  }

  committer(options: Options.CommitterOptions = {}): Promise<Committer> {
    return Committer.open(this.#handle, options);
  }

  /** Copies one snapshot, as a restore point of the table in `destination`. After a failure, the same call resumes. */
  backup(destination: Store, { scratch, ...options }: Options.BackupOptions = {}): Promise<BackupReport> {
    return this.#copy("backup", destination, options, (generation) => [
      scratch && generation.lend(scratch, new Grant("scratch")),
    ]);
  }

  /** Makes a table in the empty store `target`, from a restore point of this backup. */
  restore(target: Store, options: Options.RestoreOptions = {}): Promise<RestoreReport> {
    return this.#copy("restore", target, options, () => []);
  }

  /** For the files in `stage` that have a marker `<name>.success`. */
  ingester(stage: Store, options: Options.IngesterOptions = {}): Promise<Ingester> {
    return Ingester.open(this.#handle, stage, options);
  }

  async commitQueue(options: Options.CommitQueueOptions = {}): Promise<CommitQueue> {
    const { sustain } = this.#handle.session.platform;
    const [forCommitter, forWriter] = split(options, PUBLISH);
    return new CommitQueue(await this.committer(forCommitter), () => this.writer(forWriter), sustain);
  }

  override async createBranch(name: string, options: Options.BranchOptions = {}): Promise<NewBranch> {
    const { store, grant } = this.#handle.session;
    if (!store.catalog?.isManaged) return super.createBranch(name, options);
    const { tag, ...others } = options;
    if (settingsOf(others).length) throw invalid("a branch's only option is `tag`");
    if (this.#branch !== "main") throw new LakeletError("unsupported", "branches are made from the main branch only");
    if (!grant.allows("write")) throw invalid("the table was opened without write access");
    const found = tag === undefined ? undefined : (await this.tags()).tags.find((known) => known.name === tag);
    if (tag !== undefined && !found) throw new LakeletError("not-found", `there is no tag \`${tag}\``);
    const { schema_id } = found ?? (await this.describe());
    await store.catalog.createBranch(name, tag);
    return { name, snapshot: found?.snapshot ?? null, schema_id };
  }

  /** A catalog leaves the files that only this branch needed for `clean`. */
  override async deleteBranch(name: string): Promise<DeleteReport> {
    const { store, grant } = this.#handle.session;
    if (!store.catalog?.isManaged) return super.deleteBranch(name);
    if (!grant.allows("delete")) throw invalid("the table was opened without delete access");
    await store.catalog.deleteBranch(name);
    return { name, files: 0, bytes: 0 };
  }

  /**
   * Fails if its store holds a file that is not the table's.
   * @internal
   */
  async checkOwnsFolder(): Promise<void> {
    await this.#handle.call("purge", settingsOf({ dryRun: true }));
  }

  /** Waits for the calls under way and the last hint, and frees the instance. Open transactions are left for `clean`. */
  close(): Promise<void> {
    return this.#handle.session.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #copy<Report>(
    method: "backup" | "restore",
    to: Store,
    options: Options.RestoreOptions,
    more: (generation: Generation) => unknown[],
  ): Promise<Report> {
    const { session } = this.#handle;
    const settings = settingsOf({ ...options, memory: options.memory ?? session.platform.workMemory });
    checkStore(to, "a destination");
    const copy = (generation: Generation) =>
      this.#handle.callIn(generation, method, [generation.lend(to, new Grant("other")), settings, ...more(generation)]);
    return reportOf(session.use(copy) as Promise<string>);
  }

  async #read(method: "scan" | "changes", options: object, scratch?: Store): Promise<Reader> {
    const settings = settingsOf(options);
    let hasBegun = false;
    const handle = new Handle<Exported.Reader>(this.#handle.session, "reader", async (generation) => {
      if (hasBegun) throw new LakeletError("sandbox", "the component stopped; read the table again");
      hasBegun = true;
      const reader = (await this.#handle.callIn(generation, method, [settings])) as Resource;
      if (scratch) await generation.call(reader, "useScratch", [generation.lend(scratch, new Grant("scratch"))]);
      return reader;
    });
    return new Reader(await handle.opened());
  }
}

export interface Tables {
  createTable: (store: Store, definition: Options.Definition, options?: TableOptions) => Promise<Table>;
  /** Also opens a table that this build cannot write. */
  openTable: (store: Store, options?: TableOptions & { branch?: string | undefined }) => Promise<Table>;
}

function columnsOf(schema: unknown): Exported.Columns {
  if (typeof schema === "string") return { tag: "sql", val: schema };
  if (schema instanceof Uint8Array) return { tag: "arrow", val: schema };
  throw invalid('`schema` must be a list of columns, such as "id INT, v STRING"');
}

async function begin(
  session: Session,
  branch: string | undefined,
  make: (generation: Generation) => Promise<unknown>,
): Promise<Table> {
  try {
    const table = new Table(await new Handle<Exported.Table>(session, "table", make).opened(), branch);
    // A damaged table must still open, to be verified.
    const description = session.wantsWarnings ? await table.describe().catch(() => undefined) : undefined;
    session.warn(description?.warnings ?? []);
    return table;
  } catch (error) {
    await session.close();
    if (!hasKind(error, "not-found", "already-exists")) throw error;
    throw new LakeletError(error.kind, `${session.store.location}: ${error.reason}`, error);
  }
}

export function tablesOn(platform: Platform): Tables {
  const open = (session: Session, generation: Generation, branch?: string) =>
    generation.call("Table", "open", [
      session.lendTable(generation),
      settingsOf({ branch, location: session.store.url }),
    ]);
  return {
    async createTable(store, { schema, ...definition }, options = {}) {
      const [columns, settings] = [columnsOf(schema), settingsOf({ ...definition, location: store.url })];
      const session = new Session(platform, store, options);
      let isFirst = true;
      return begin(session, definition.branch, async (generation) => {
        const create = () => generation.call("Table", "create", [session.lendTable(generation), columns, settings]);
        if (isFirst) return create().finally(() => (isFirst = false));
        // After a trap. A deferred table may not be stored yet.
        return open(session, generation, definition.branch).catch((error: unknown) => {
          if (definition.deferred && hasKind(error, "not-found")) return create();
          throw error;
        });
      });
    },

    async openTable(store, { branch, ...options } = {}) {
      const session = new Session(platform, store, options);
      return begin(session, branch, (generation) => open(session, generation, branch));
    },
  };
}
