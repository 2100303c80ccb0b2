import type { ReadReport } from "./contract/reports.js";
import { reportOf } from "./json.js";
import type { Handle } from "./sandbox/handle.js";
import type { Exported } from "./sandbox/protocol.js";

/** The rows of one snapshot or the changes of several, in chunks: each a whole Arrow IPC stream, or whole lines. */
export class Reader implements AsyncIterable<Uint8Array>, AsyncDisposable {
  readonly #handle: Handle<Exported.Reader>;
  #lastReport: ReadReport | undefined;

  /** @internal */
  constructor(handle: Handle<Exported.Reader>) {
    this.#handle = handle;
  }

  /** An Arrow IPC stream with no rows. */
  arrowSchema(): Promise<Uint8Array> {
    return this.#handle.call("arrowSchema");
  }

  /** The next chunk, or nothing at the end. */
  next(): Promise<Uint8Array | undefined> {
    return this.#handle.call("next");
  }

  /** How much has been read and skipped so far. After a loop, it tells of all that the loop read. */
  async report(): Promise<ReadReport> {
    return this.#lastReport ?? reportOf(this.#handle.call("report"));
  }

  /** Closes the reader when the loop ends. */
  async *[Symbol.asyncIterator](): AsyncGenerator<Uint8Array> {
    try {
      for (let chunk = await this.next(); chunk; chunk = await this.next()) yield chunk;
    } finally {
      // A failure here must not hide the one that ended the loop.
      this.#lastReport = await this.report().catch(() => undefined);
      await this.close();
    }
  }

  close(): Promise<void> {
    return this.#handle.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
