import { invalid, LakeletError, messageOf } from "../errors.js";
import type { Store } from "../stores/store.js";
import { Turns } from "../waiting.js";
import { type Access, Grant } from "./grant.js";
import { LEAST_MEMORY } from "./guest.js";
import { Hints } from "./hints.js";
import { Holdings, Host, type Observers } from "./host.js";
import type { Call, HostLink, Instance, Loan, Platform } from "./protocol.js";
import { Requests } from "./requests.js";
import { Storage } from "./storage.js";
import { Writes } from "./writes.js";

export interface TableOptions extends Observers {
  /** The most bytes of memory that the component may have. The default is 4 GiB, and less in workerd and browsers. */
  memoryLimit?: number | undefined;
  /** The default is all three. Without `delete`, only what this table has uploaded may be removed. */
  access?: readonly Access[] | undefined;
  /**
   * Gets each warning, such as about an unknown option, when the table is opened, made or altered.
   * The default is `console.warn`. With `null`, opening spares the storage calls that look for them.
   */
  onWarning?: ((warning: string) => void) | null | undefined;
}

/** One instance of the component, from its start until a trap or the table's closing. */
export class Generation {
  memoryBytes = 0;
  isOver = false;
  readonly #holdings = new Holdings();
  readonly #writes: Writes;
  #instance: Instance | undefined;

  constructor(
    private readonly platform: Platform,
    private readonly memoryLimit: number,
  ) {
    this.#writes = this.#newWrites();
  }

  async start(observers: Observers): Promise<void> {
    const host = new Host(this.#holdings, this.memoryLimit, observers);
    const link: HostLink = (name, ...args) => (host[name] as (...args: unknown[]) => unknown).apply(host, args);
    try {
      this.#instance = await this.platform.launch(link, this.memoryLimit);
    } catch (error) {
      this.stop();
      throw new LakeletError("sandbox", `cannot start the component: ${messageOf(error)}`);
    }
  }

  lend(store: Store, grant: Grant, hints?: Hints): Loan {
    const writes = grant.role === "table" ? this.#writes : this.#newWrites();
    return this.#holdings.lend(new Storage(new Requests(store, this.platform.connections), grant, writes, hints));
  }

  async call(on: Call["on"], method: string, args: unknown[]): Promise<unknown> {
    if (!this.#instance) throw new LakeletError("sandbox", "the component was stopped");
    this.#holdings.triedToCommit = false;
    const answer = await this.#instance.call({ on, method, args });
    this.memoryBytes = answer.memoryBytes ?? 0;
    if ("value" in answer) return answer.value;
    if ("trap" in answer) throw this.#trapped(answer.trap);
    const { row, ...place } = Object.fromEntries(answer.error.details);
    throw new LakeletError(answer.error.kind, answer.error.message, { ...place, row: row ? Number(row) : undefined });
  }

  stop(): void {
    const instance = this.#instance;
    [this.isOver, this.#instance] = [true, undefined];
    this.platform.unclosed?.unregister(this);
    instance?.stop();
    this.#holdings.release();
  }

  settle(): Promise<void> {
    return this.#writes.settle();
  }

  /** No flush could end once a write is lost, so the instance goes with it. */
  #newWrites(): Writes {
    return new Writes(this.platform.uploadBytes, (work) => {
      return new Promise((resolve) => {
        const onLost = () => {
          this.stop();
          resolve();
        };
        void this.platform.sustain(work, onLost).then(resolve);
      });
    });
  }

  #trapped(trap: string): LakeletError {
    const { bug, triedToCommit } = this.#holdings;
    // Rust aborts without a word when it gets no memory.
    const isSilent = trap.includes("unreachable");
    const cause =
      bug ?? (isSilent ? `it probably needed more than its memoryLimit of ${this.memoryLimit} bytes` : trap);
    this.stop();
    return triedToCommit
      ? new LakeletError("unknown-outcome", `the component stopped while it committed: ${cause}`)
      : new LakeletError("sandbox", `the component stopped: ${cause}`);
  }
}

/** A table's use of the component. Calls take turns, and the one after a trap gets a new instance. */
export class Session {
  readonly #turns: Turns;
  readonly grant: Grant;
  readonly #hints: Hints;
  readonly memoryLimit: number;
  #generation: Generation | undefined;
  #isClosed = false;

  constructor(
    readonly platform: Platform,
    readonly store: Store,
    private readonly options: TableOptions,
  ) {
    if (!(store as Store | undefined)?.create)
      throw invalid("a table needs a store, such as local(path) or s3(url, settings)");
    const unknown = Object.keys(options).find(
      (key) => !["memoryLimit", "access", "signal", "onProgress", "onWarning"].includes(key),
    );
    if (unknown) throw invalid(`a table has no option \`${unknown}\``);
    this.memoryLimit = options.memoryLimit ?? platform.memoryLimit;
    if (!(this.memoryLimit >= LEAST_MEMORY)) throw invalid(`memoryLimit must be at least ${LEAST_MEMORY} bytes`);
    this.#turns = new Turns(platform.sustain);
    this.grant = new Grant("table", options.access);
    this.#hints = new Hints(store, platform.sustain);
  }

  get memoryBytes(): number {
    return this.#generation?.isOver === false ? this.#generation.memoryBytes : 0;
  }

  get wantsWarnings(): boolean {
    return this.options.onWarning !== null;
  }

  warn(warnings: readonly string[]): void {
    const { onWarning = console.warn } = this.options;
    for (const warning of warnings) onWarning?.(`${this.store.location}: ${warning}`);
  }

  lendTable(generation: Generation): Loan {
    return generation.lend(this.store, this.grant, this.#hints);
  }

  /** Runs work with the instance to itself. */
  use<T>(work: (generation: Generation) => Promise<T>): Promise<T> {
    return this.turn(async () => {
      if (this.#isClosed) throw invalid("the table is closed");
      if (!this.#generation || this.#generation.isOver) {
        this.#generation = new Generation(this.platform, this.memoryLimit);
        // A call under way holds the turns, though perhaps not the session.
        this.platform.unclosed?.register(this.#turns, this.#generation, this.#generation);
        await this.#generation.start(this.options);
      }
      return work(this.#generation);
    });
  }

  /** Like `use`, but starts no instance. */
  turn<T>(work: () => Promise<T>): Promise<T> {
    return this.#turns.run(work, () => this.#generation?.stop());
  }

  async close(): Promise<void> {
    await this.turn(async () => {
      const generation = this.#generation;
      [this.#isClosed, this.#generation] = [true, undefined];
      generation?.stop();
      await generation?.settle();
    });
    await this.#hints.settle();
  }
}
