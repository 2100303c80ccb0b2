import type { Store } from "../stores/store.js";
import { sleep, type Sustain } from "../waiting.js";
import { isFinal } from "./requests.js";

/** R2 takes one write a second to a key. */
const INTERVAL_MILLIS = 1000;
const TRIES = 5;

interface Hint {
  newest: Uint8Array;
  notBefore: number;
}

/** Writes `LATEST`, and what confirms a ledger's copy, behind the commits' backs. Readers cope with the loss of either. */
export class Hints {
  readonly #hints = new Map<string, Hint>();
  readonly #pending = new Set<Promise<void>>();

  constructor(
    private readonly store: Store,
    private readonly sustain: Sustain,
  ) {}

  /** Each offer is a task of its own request. One loop for all would die with the request that began it. */
  offer(path: string, bytes: Uint8Array): void {
    const hint = this.#hints.get(path) ?? { newest: bytes, notBefore: 0 };
    hint.newest = bytes;
    this.#hints.set(path, hint);
    this.#start(path, hint);
  }

  /** For a path that gets no later value. */
  offerOnce(path: string, bytes: Uint8Array): void {
    this.#start(path, { newest: bytes, notBefore: 0 });
  }

  async settle(): Promise<void> {
    await Promise.all(this.#pending);
  }

  #start(path: string, hint: Hint): void {
    const forget = () => this.#pending.delete(task);
    const task: Promise<void> = this.sustain(this.#write(path, hint, hint.newest).finally(forget), forget);
    this.#pending.add(task);
  }

  async #write(path: string, hint: Hint, bytes: Uint8Array): Promise<void> {
    for (let tries = 0; tries < TRIES; tries++) {
      const wait = Math.min(hint.notBefore - Date.now(), INTERVAL_MILLIS);
      if (wait > 0) await sleep(wait);
      if (hint.newest !== bytes) return;
      hint.notBefore = Date.now() + INTERVAL_MILLIS;
      try {
        await this.store.replace(path, bytes);
        return;
      } catch (error) {
        if (isFinal(error)) return;
      }
    }
  }
}
