import { Batches } from "./batches.js";
import { MiB, totalLength } from "./bytes.js";
import type { Committer } from "./committer.js";
import { hasKind, invalid, LakeletError } from "./errors.js";
import type { CommitReport, Mismatch } from "./contract/reports.js";
import { countRows, type JsonLines, type Rows, slicesOfLines, slicesOfRows } from "./rows.js";
import type { Sustain } from "./waiting.js";
import type { Writer } from "./writer.js";

/** What became of a commit's rows afterwards. */
type AfterCommit = Pick<CommitReport, "visible" | "compaction">;

export interface Receipt extends AfterCommit {
  /** The snapshot that holds the rows. Null if they changed nothing. */
  snapshot: number | null;
  /** How many rows the request had. */
  rows: number;
  /** Whether the key was known, so that these rows were not written. */
  duplicate: boolean;
  /** If the first had another count of rows. That is known only when neither shared its commit. */
  mismatch?: Mismatch;
}

class Request {
  readonly rows: number;
  readonly bytes: number;
  outcome: Receipt | Error | undefined;

  constructor(
    readonly slices: Uint8Array[],
    readonly key: string | undefined,
  ) {
    this.rows = slices.reduce((sum, slice) => sum + countRows(slice), 0);
    this.bytes = totalLength(slices);
  }

  succeed(
    snapshot: number | null,
    duplicate: boolean,
    { visible, compaction }: AfterCommit,
    mismatch?: Mismatch | null,
  ): void {
    this.outcome ??= { snapshot, rows: this.rows, duplicate, visible, compaction, ...(mismatch && { mismatch }) };
  }
}

const keysOf = (requests: Request[]) => requests.flatMap(({ key }) => key ?? []);

/** Answers those that wait with a key that the batch has committed. */
function answerRepeats(batch: Request[], waiting: Request[]): void {
  const outcomes = new Map(batch.map(({ key, outcome }) => [key, outcome]));
  for (const request of waiting) {
    const outcome = request.key === undefined ? undefined : outcomes.get(request.key);
    if (outcome && !(outcome instanceof Error)) request.succeed(outcome.snapshot, true, outcome);
  }
}

/**
 * Lets concurrent requests share commits. Those that arrive during one commit go into the next.
 * Each is written whole or not at all, is answered once it is durable, and fails for no other's bad rows.
 */
export class CommitQueue implements AsyncDisposable {
  readonly #committer: Committer;
  readonly #newWriter: () => Promise<Writer>;
  readonly #batches: Batches<Receipt, Request>;

  /** @internal */
  constructor(committer: Committer, newWriter: () => Promise<Writer>, sustain: Sustain) {
    this.#committer = committer;
    this.#newWriter = newWriter;
    const attempt = (requests: Request[]) => this.#attempt(requests);
    this.#batches = new Batches(sustain, { mostBytes: 16 * MiB, attempt, settled: answerRepeats });
  }

  /** With a `key`, a repeat within a day has no second effect. */
  write(rows: Rows, options: { key?: string | undefined } = {}): Promise<Receipt> {
    return this.#submit(slicesOfRows(rows, 0), options);
  }

  writeJsonLines(lines: JsonLines, options: { key?: string | undefined } = {}): Promise<Receipt> {
    return this.#submit(slicesOfLines(lines), options);
  }

  /** Waits for the requests in the queue. */
  close(): Promise<void> {
    return this.#batches.turns.run(() => this.#committer.close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #submit(input: AsyncIterable<Uint8Array>, { key, ...rest }: { key?: unknown }): Promise<Receipt> {
    if (Object.keys(rest).length || !(key === undefined || typeof key === "string")) {
      throw invalid("a request's only option is `key`, a string");
    }
    // They are kept, since another request's failure has them written again.
    const slices = [];
    for await (const slice of input) slices.push(slice);
    const request = new Request(slices, key);
    if (!request.rows) return { snapshot: null, rows: 0, duplicate: false, visible: true, compaction: null };
    return this.#batches.submit(request);
  }

  async #attempt(requests: Request[]): Promise<Request[]> {
    const writer = await this.#newWriter();
    try {
      let earlierRows = 0;
      for (const [index, request] of requests.entries()) {
        // Or one request's columns would hide those that another lacks.
        await writer.beginFile("");
        try {
          await writer.writeJsonLines(request.slices);
        } catch (error) {
          const row = hasKind(error, "invalid-input") && error.row ? error.row - earlierRows : 0;
          if (!(error instanceof LakeletError) || row < 1) throw error;
          const { column, option, setting } = error;
          request.outcome ??= invalid(error.reason, { row, column, option, setting });
          // With the unchecked ones first, many bad requests do not have the good ones written many times.
          return [...requests.slice(index + 1), ...requests.slice(0, index)];
        }
        earlierRows += request.rows;
      }
      await this.#commit(writer, requests);
      return requests;
    } finally {
      // The answers stand whatever becomes of the writer.
      await writer.close().catch(() => undefined);
    }
  }

  async #commit(writer: Writer, requests: Request[]): Promise<void> {
    const key = keysOf(requests);
    let refusal = new LakeletError("conflict", "a key was forgotten during its repeat");
    let repeat: CommitReport | undefined;
    try {
      const report = await this.#committer.commitWriter(writer, { key });
      // A duplicate commit writes nothing, not even for the requests that have no key.
      if (!report.duplicate || requests.length === 1) {
        for (const request of requests) request.succeed(report.snapshot, report.duplicate, report, report.mismatch);
        return;
      }
      repeat = report;
    } catch (error) {
      if (!hasKind(error, "conflict") || !key.length) throw error;
      refusal = error;
    }
    const snapshots = await this.#committer.findKeys(key);
    if (snapshots.every((snapshot) => snapshot === undefined)) throw refusal;
    if (!repeat) {
      // The first commit may have died before its rows were visible. A repeat of just the known keys sees to that.
      await writer.abort();
      repeat = await this.#committer.commitWriter(writer, { key: key.filter((_, at) => snapshots[at] !== undefined) });
    }
    for (const [index, request] of requests.filter((each) => each.key !== undefined).entries()) {
      const snapshot = snapshots[index];
      if (snapshot !== undefined) request.succeed(snapshot, true, repeat);
    }
  }
}
