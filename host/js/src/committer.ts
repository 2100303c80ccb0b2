import { checkBytes } from "./bytes.js";
import { invalid } from "./errors.js";
import { reportOf } from "./json.js";
import type { CommitOptions, CommitterOptions, Size, TruncateOptions } from "./options.js";
import type { AbortReport, CommitReport } from "./contract/reports.js";
import { Handle } from "./sandbox/handle.js";
import type { Exported } from "./sandbox/protocol.js";
import type { Generation } from "./sandbox/session.js";
import { settingsOf } from "./settings.js";
import type { Writer } from "./writer.js";

function checkMessages(messages: readonly Uint8Array[]): Uint8Array[] {
  if (!Array.isArray(messages)) throw invalid("messages must be an array");
  return messages.map((message) => checkBytes(message, "a message"));
}

/** Makes atomic commits. */
export class Committer implements AsyncDisposable {
  readonly #handle: Handle<Exported.Committer>;
  /** Messages bring no writer whose memory the compaction could have, so this one has the runtime's default. */
  readonly #forMessages: Handle<Exported.Committer>;

  private constructor(table: Handle<Exported.Table>, options: CommitterOptions) {
    const handleWith = (compactMemory: Size | undefined) => {
      const settings = settingsOf({ ...options, compactMemory });
      const make = (generation: Generation) => table.callIn(generation, "committer", [settings]);
      return new Handle<Exported.Committer>(table.session, "committer", make);
    };
    this.#handle = handleWith(options.compactMemory);
    this.#forMessages = handleWith(options.compactMemory ?? table.session.platform.workMemory);
  }

  /** @internal */
  static async open(table: Handle<Exported.Table>, options: CommitterOptions): Promise<Committer> {
    const committer = new Committer(table, options);
    await committer.#handle.opened();
    return committer;
  }

  /** Commits a writer's rows in one phase. Unless the outcome is unknown, a failure removes their files. */
  async commitWriter(writer: Writer, options: CommitOptions = {}): Promise<CommitReport> {
    const [{ session }, settings] = [this.#handle, settingsOf(options)];
    const commit = (rows: Handle<Exported.Writer>) =>
      session.use(async (generation) =>
        this.#handle.callIn(generation, "commitWriter", [await rows.resourceIn(generation), settings]),
      );
    return reportOf(writer.end(session, commit) as Promise<string>);
  }

  /** Phase two. Where transactions share a key, the later in the list wins. A failure leaves them prepared. */
  async commit(messages: readonly Uint8Array[], options: CommitOptions = {}): Promise<CommitReport> {
    return reportOf(this.#forMessages.call("commit", checkMessages(messages), settingsOf(options)));
  }

  /** Removes all rows, or those of some partitions. */
  async truncate(options: TruncateOptions = {}): Promise<CommitReport> {
    return reportOf(this.#handle.call("truncate", settingsOf(options)));
  }

  /** Voids prepared transactions and removes their files. */
  async abort(messages: readonly Uint8Array[]): Promise<AbortReport> {
    return reportOf(this.#handle.call("abort", checkMessages(messages)));
  }

  /** The highest identifier that the user has committed. */
  lastIdentifier(): Promise<bigint | undefined> {
    return this.#handle.call("lastIdentifier");
  }

  /** For each idempotency key, the snapshot that committed it in the last day. */
  async findKeys(keys: readonly string[]): Promise<(number | undefined)[]> {
    const snapshots = await this.#handle.call("findKeys", keys.map(String));
    return snapshots.map((snapshot) => (snapshot === undefined ? undefined : Number(snapshot)));
  }

  async close(): Promise<void> {
    await Promise.all([this.#handle.close(), this.#forMessages.close()]);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
