import { checkBytes } from "./bytes.js";
import { invalid, LakeletError } from "./errors.js";
import { parseExactly } from "./json.js";
import type { WriterOptions } from "./options.js";
import type { PrepareReport } from "./contract/reports.js";
import { countRows, type JsonLines, type Rows, slicesOfLines, slicesOfRows } from "./rows.js";
import { Grant } from "./sandbox/grant.js";
import { Handle } from "./sandbox/handle.js";
import type { Exported } from "./sandbox/protocol.js";
import type { Session } from "./sandbox/session.js";
import { settingsOf } from "./settings.js";
import { Turns } from "./waiting.js";

export interface Prepared {
  /** All of them must go to one `commit` or `abort`. */
  messages: Uint8Array[];
  report: PrepareReport;
}

/**
 * Writes one transaction after another. `prepare`, `abort` and a committer's `commitWriter` each end one.
 * After a failure, every call repeats the error until `abort`.
 */
export class Writer implements AsyncDisposable {
  readonly #handle: Handle<Exported.Writer>;
  /** A write is many calls to the component, and a commit must not come between them. */
  readonly #turns: Turns;
  #hasRows = false;
  /** Unknown once Arrow is among them. */
  #rows = 0;
  #failure: Error | undefined;

  private constructor(table: Handle<Exported.Table>, { scratch, ...options }: WriterOptions) {
    const { platform } = table.session;
    const settings = settingsOf({ ...options, memory: options.memory ?? platform.workMemory });
    this.#turns = new Turns(platform.sustain);
    this.#handle = new Handle(table.session, "writer", (generation) => {
      if (this.#hasRows) throw new LakeletError("sandbox", "the component stopped; abort, and write the rows again");
      return table.callIn(generation, "writer", [
        settings,
        scratch && generation.lend(scratch, new Grant("scratch")),
        undefined,
      ]);
    });
  }

  /** @internal */
  static async open(table: Handle<Exported.Table>, options: WriterOptions): Promise<Writer> {
    const writer = new Writer(table, options);
    await writer.#handle.opened();
    return writer;
  }

  /** The rows that follow are one input, from this path. Its `key=value` folders give the columns that they lack. */
  beginFile(path: string): Promise<void> {
    return this.#feed(async () => {
      if (typeof path !== "string") throw invalid("a file's path must be a string");
      await this.#handle.call("beginFile", path);
      // A new instance would not know the path.
      this.#hasRows = true;
    });
  }

  write(rows: Rows): Promise<void> {
    return this.#feed(() => this.#sendLines(slicesOfRows(rows, this.#rows || 0)));
  }

  writeJsonLines(lines: JsonLines): Promise<void> {
    return this.#feed(() => this.#sendLines(slicesOfLines(lines)));
  }

  /** Takes a whole Arrow IPC stream. About 8 MiB at a time is fastest. */
  writeArrow(stream: Uint8Array): Promise<void> {
    return this.#feed(() => this.#send({ tag: "arrow", val: checkBytes(stream, "an Arrow IPC stream") }));
  }

  /** Takes a blob of any size, and gives a short value that stands for it in a BLOB column of this transaction. */
  async writeBlob(parts: Iterable<Uint8Array> | AsyncIterable<Uint8Array>): Promise<Uint8Array> {
    const send = (part: Uint8Array, isLast: boolean) =>
      this.#handle.session.use(async (generation) => {
        const reference = await this.#handle.callIn(generation, "writeBlob", [part, isLast]);
        this.#hasRows = true;
        return reference as Uint8Array;
      });
    let reference: Uint8Array = new Uint8Array();
    await this.#feed(async () => {
      for await (const part of parts) await send(checkBytes(part, "a part of a blob"), false);
      reference = await send(new Uint8Array(), true);
    });
    return reference;
  }

  /**
   * A number for each row of an Arrow IPC stream, the same for rows that share their files. It writes nothing.
   * There are none if the table has neither partitions nor fixed buckets.
   */
  async route(stream: Uint8Array): Promise<Uint32Array | undefined> {
    return this.#handle.call("route", { tag: "arrow", val: checkBytes(stream, "an Arrow IPC stream") });
  }

  /** Extends the transaction's life, as a write does. */
  keepAlive(): Promise<void> {
    return this.#feed(() => this.#handle.call("keepAlive"));
  }

  /** Phase one: makes the rows durable but not visible. */
  async prepare(): Promise<Prepared> {
    const [messages, report] = await this.end(this.#handle.session, (handle) => handle.call("prepare"));
    return { messages, report: parseExactly(report) as PrepareReport };
  }

  /** Discards the rows since the last transaction ended, and their files. */
  abort(): Promise<void> {
    return this.#turns.run(() => {
      this.#reset();
      return this.#handle.call("abort");
    });
  }

  /** Aborts an open transaction. */
  close(): Promise<void> {
    return this.#turns.run(() => this.#handle.close("abort"));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /**
   * Runs a call that ends the transaction.
   * @internal
   */
  async end<T>(session: Session, call: (handle: Handle<Exported.Writer>) => Promise<T>): Promise<T> {
    if (session !== this.#handle.session) throw invalid("the writer and the committer must come from the same table");
    return this.#turns.run(async () => {
      if (this.#failure) throw this.#failure;
      try {
        const result = await call(this.#handle);
        this.#reset();
        return result;
      } catch (error) {
        // The rows may be gone, and a second try would then report an empty commit as a success.
        this.#failure = error as Error;
        throw error;
      }
    });
  }

  #reset(): void {
    [this.#hasRows, this.#rows, this.#failure] = [false, 0, undefined];
  }

  /** The input itself can fail half-way, which the component would not know. */
  #feed(work: () => Promise<void>): Promise<void> {
    const run = async () => {
      if (this.#failure) throw this.#failure;
      try {
        await work();
      } catch (error) {
        this.#failure = error instanceof Error ? error : new Error(String(error));
        throw error;
      }
    };
    return this.#turns.run(run, () => (this.#failure = new LakeletError("cancelled", "a write's request ended")));
  }

  async #sendLines(slices: AsyncIterable<Uint8Array>): Promise<void> {
    for await (const slice of slices) await this.#send({ tag: "json-lines", val: slice });
  }

  #send(rows: Exported.Rows): Promise<void> {
    return this.#handle.session.use(async (generation) => {
      await this.#handle.callIn(generation, "write", [rows]);
      this.#hasRows = true;
      this.#rows += rows.tag === "arrow" ? NaN : countRows(rows.val);
    });
  }
}
