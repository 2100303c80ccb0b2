import { invalid, LakeletError, messageOf } from "./errors.js";
import { parseExactly } from "./json.js";
import type { IngesterOptions } from "./options.js";
import type { IngestReport } from "./contract/reports.js";
import { Grant } from "./sandbox/grant.js";
import { Handle } from "./sandbox/handle.js";
import type { Exported } from "./sandbox/protocol.js";
import { Requests } from "./sandbox/requests.js";
import { settingsOf } from "./settings.js";
import { checkStore, type Decoder, rowsIn, StoredFile } from "./staged.js";
import type { Store } from "./stores/store.js";
import { Turns } from "./waiting.js";

type Fault = Parameters<Exported.Ingester["endFile"]>[0];

/** Loads the marked files of a stage, each exactly once. Any number may share one. */
export class Ingester implements AsyncDisposable {
  readonly #handle: Handle<Exported.Ingester>;
  /** A round is many calls to the component, and another must not come between them. */
  readonly #turns: Turns;
  readonly #requests: Requests;
  readonly #decode: Decoder | undefined;
  #isInRound = false;

  private constructor(table: Handle<Exported.Table>, stage: Store, { scratch, decode, ...options }: IngesterOptions) {
    const { platform } = table.session;
    const memory = options.memory ?? platform.workMemory;
    const settings = settingsOf({ ...options, memory, compactMemory: options.compactMemory ?? memory });
    if (decode !== undefined && typeof decode !== "function") throw invalid("`decode` must be a function");
    this.#turns = new Turns(platform.sustain);
    this.#requests = new Requests(checkStore(stage, "a stage"), 1);
    this.#decode = decode;
    this.#handle = new Handle(table.session, "ingester", (generation) => {
      if (this.#isInRound) throw new LakeletError("sandbox", "the component stopped; begin another round");
      const workspace = scratch && generation.lend(scratch, new Grant("scratch"));
      return table.callIn(generation, "ingester", [
        generation.lend(stage, new Grant("other")),
        settings,
        workspace,
        undefined,
      ]);
    });
  }

  /** @internal */
  static async open(table: Handle<Exported.Table>, stage: Store, options: IngesterOptions): Promise<Ingester> {
    const ingester = new Ingester(table, stage, options);
    await ingester.#handle.opened();
    return ingester;
  }

  /** Loads the oldest marked files as one commit, and sets the bad ones aside. After any failure, call it again. */
  round(): Promise<IngestReport> {
    return this.#turns.run(async () => {
      this.#isInRound = false;
      let step = await this.#handle.call("begin");
      this.#isInRound = true;
      while (step.tag === "decode") {
        const [name, size] = step.val;
        step = await this.#handle.call("endFile", await this.#send(new StoredFile(this.#requests, name, Number(size))));
      }
      return parseExactly(step.val) as IngestReport;
    });
  }

  close(): Promise<void> {
    return this.#turns.run(() => this.#handle.close("abort"));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #send(file: StoredFile): Promise<Fault> {
    let fault: Fault;
    try {
      const { memoryLimit } = this.#handle.session;
      for await (const rows of rowsIn(file, memoryLimit, this.#decode)) await this.#handle.call("write", rows);
    } catch (error) {
      if (error instanceof LakeletError && ["sandbox", "unknown-outcome"].includes(error.kind)) throw error;
      // The component remembers its own failures, so this kind counts only for ours.
      fault = { kind: "invalid-input", message: `${file.name}: ${messageOf(error)}`, details: [] };
    }
    return file.failure === undefined ? fault : { kind: "storage", message: file.failure, details: [] };
  }
}
