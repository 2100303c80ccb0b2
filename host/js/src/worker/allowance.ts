// The requests of an isolate share 128 MB. A write takes about four times its body, so the bodies are rationed.

import { sleep } from "../waiting.js";
import { Refusal } from "./refusal.js";

const SHARED_BYTES = 20 << 20;
/** Small requests have room of their own, so that large ones and slow scans cannot lock them out. */
const SMALL_BYTES = 256 << 10;
const SPARE_BYTES = 4 << 20;
const PATIENCE_MILLIS = 10_000;
const POLL_MILLIS = 50;
/** The runtime can end a request without a word. Its share then lapses, since nothing renews it. */
const LAPSE_MILLIS = 60_000;

const holders = new Set<Allowance>();

/** One request's share. */
export class Allowance {
  #bytes = 0;
  #renewed = Date.now();
  #keepers = 0;

  /** Holds the share until the returned function is called. */
  keep(): () => void {
    this.#keepers++;
    holders.add(this);
    const timer = setInterval(() => (this.#renewed = Date.now()), LAPSE_MILLIS / 4);
    return () => {
      clearInterval(timer);
      if (!--this.#keepers) holders.delete(this);
    };
  }

  /** Waits for room, and refuses the request if none comes. */
  async take(bytes: number): Promise<void> {
    const room = SHARED_BYTES + (this.#bytes + bytes <= SMALL_BYTES ? SPARE_BYTES : 0);
    for (let waited = 0; Allowance.#taken() + bytes > room; waited += POLL_MILLIS) {
      // One that holds much already must not wait: all the others might be waiting for it.
      if (this.#bytes > SHARED_BYTES / 8 || waited >= PATIENCE_MILLIS) {
        throw new Refusal(503, "busy", "too many large requests at once; nothing was written");
      }
      await sleep(POLL_MILLIS);
    }
    this.#bytes += bytes;
  }

  static #taken(): number {
    let bytes = 0;
    for (const holder of holders) {
      if (Date.now() - holder.#renewed > LAPSE_MILLIS) holders.delete(holder);
      else bytes += holder.#bytes;
    }
    return bytes;
  }
}
