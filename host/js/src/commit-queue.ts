import { MiB, totalLength } from "./bytes.js";
import type { Committer } from "./committer.js";
import { hasKind, invalid, LakeletError } from "./errors.js";
import type { CommitReport, Mismatch } from "./contract/reports.js";
import { countRows, type JsonLines, type Rows, slicesOfLines, slicesOfRows } from "./rows.js";
import { type Sustain, Turns } from "./waiting.js";
import type { Writer } from "./writer.js";

const MOST_REQUESTS = 1000;
const MOST_BYTES = 16 * MiB;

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

  fail(error: unknown): void {
    this.outcome ??= error as Error;
  }
}

const unanswered = (requests: Request[]) => requests.filter(({ outcome }) => !outcome);
const keysOf = (requests: Request[]) => requests.flatMap(({ key }) => key ?? []);

/**
 * Lets concurrent requests share commits. Those that arrive during one commit go into the next.
 * Each is written whole or not at all, is answered once it is durable, and fails for no other's bad rows.
 */
export class CommitQueue implements AsyncDisposable {
  readonly #committer: Committer;
  readonly #newWriter: () => Promise<Writer>;
  readonly #turns: Turns;
  #waiting: Request[] = [];

  /** @internal */
  constructor(committer: Committer, newWriter: () => Promise<Writer>, sustain: Sustain) {
    this.#committer = committer;
    this.#newWriter = newWriter;
    this.#turns = new Turns(sustain);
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
    return this.#turns.run(() => this.#committer.close());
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

    // Requests take turns to lead, so no commit depends on one that has been answered.
    let batch: Request[] = [];
    const lead = async () => {
      while (!request.outcome) await this.#settle((batch = this.#takeBatch()));
      return request.outcome;
    };
    this.#waiting.push(request);
    const outcome = await this.#turns.run(lead, () => {
      const error = new LakeletError("unknown-outcome", "the request that led this commit was ended");
      for (const member of batch) member.fail(error);
    });
    if (outcome instanceof Error) throw outcome;
    return outcome;
  }

  /** The oldest requests, with no key twice. */
  #takeBatch(): Request[] {
    const [batch, keys] = [new Set<Request>(), new Set<string>()];
    let bytes = 0;
    for (const request of this.#waiting) {
      if (request.key !== undefined && keys.has(request.key)) continue;
      bytes += request.bytes;
      if (batch.size === MOST_REQUESTS || (batch.size && bytes > MOST_BYTES)) break;
      batch.add(request);
      if (request.key !== undefined) keys.add(request.key);
    }
    this.#waiting = this.#waiting.filter((request) => !batch.has(request));
    return [...batch];
  }

  /** Answers every request of the batch, and those that wait with a key that it has committed. */
  async #settle(batch: Request[]): Promise<void> {
    let left = batch;
    try {
      while (left.length) left = unanswered(await this.#attempt(left));
    } catch (error) {
      // Nothing was committed, and any one of them may be the cause.
      if (left.length > 1 && hasKind(error, "invalid-input", "sandbox")) {
        const half = Math.ceil(left.length / 2);
        for (const some of [left.slice(0, half), left.slice(half)]) await this.#settle(unanswered(some));
      }
      for (const request of left) request.fail(error);
    }
    const outcomes = new Map(batch.map(({ key, outcome }) => [key, outcome]));
    for (const request of this.#waiting) {
      const outcome = request.key === undefined ? undefined : outcomes.get(request.key);
      if (outcome && !(outcome instanceof Error)) request.succeed(outcome.snapshot, true, outcome);
    }
    this.#waiting = unanswered(this.#waiting);
  }

  /** Answers at least one request, or throws. Gives the order in which to try the others. */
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
          request.fail(invalid(error.reason, { row, column, option, setting }));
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
