import { equal } from "../bytes.js";
import { messageOf } from "../errors.js";
import { type PublishOutcome, type Store, StoreRefusal, temporaryName } from "../stores/store.js";
import { sleep, Turns } from "../waiting.js";

/** With the pauses between them, these take three to six seconds. */
const TRIES = 8;

/** Random, so that rivals part ways. The ceiling doubles from 50 ms. */
function backOff(tries: number): Promise<void> {
  return sleep(25 * 2 ** tries * (0.5 + Math.random() / 2));
}

export function isFinal(error: unknown): boolean {
  return error instanceof StoreRefusal && error.kind !== "busy";
}

export async function retrying<T>(
  attempt: () => Promise<T>,
  mayPass = (error: unknown) => !isFinal(error),
): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await attempt();
    } catch (error) {
      if (!mayPass(error) || tries === TRIES) throw error;
    }
    await backOff(tries);
  }
}

/** Sends a store's requests, a few at a time, and tries them again. */
export class Requests {
  readonly #connections: Turns;
  #isProven: boolean;
  #hasProbed = false;
  /** The objects that tests of the store have left. The next publish removes them, or else `clean`. */
  readonly #probes: string[] = [];

  constructor(
    readonly store: Store,
    connections: number,
  ) {
    this.#connections = new Turns(undefined, connections);
    this.#isProven = !store.needsProbe;
  }

  /** For a request that is safe to repeat. */
  async send<T>(verb: string, path: string, request: (store: Store) => Promise<T>): Promise<T> {
    return retrying(() => this.#connections.run(() => request(this.store))).catch((error: unknown) => {
      throw this.failure(verb, path, error);
    });
  }

  /** Creates an object under a new name, and settles every doubt by itself. */
  async put(path: string, bytes: Uint8Array): Promise<void> {
    let mayBeOurs = false;
    await this.send("write", path, async (store) => {
      const wasInDoubt = mayBeOurs;
      mayBeOurs = true;
      if (await store.create(path, bytes)) return;
      mayBeOurs = wasInDoubt;
      const found = await store.head(path);
      // S3 can answer 409 and keep nothing.
      if (!found) throw new StoreRefusal("busy", "the store keeps reporting a conflict");
      const stored = mayBeOurs && found.size === bytes.length ? await store.get(path) : undefined;
      if (!stored || !equal(stored, bytes)) throw new StoreRefusal("failed", "it exists already");
    });
  }

  /** Fails only if every try was refused. The component settles the first doubt by reading back. */
  async publish(path: string, bytes: Uint8Array): Promise<PublishOutcome> {
    if (!this.#isProven) await this.#probe();
    const removal = this.#removeProbes();
    return this.send<PublishOutcome>("write", path, async (store) => {
      try {
        return (await store.create(path, bytes)) ? "created" : "exists";
      } catch (error) {
        if (error instanceof StoreRefusal) throw error;
        return "unknown";
      }
    }).finally(() => removal);
  }

  failure(verb: string, path: string, error: unknown): StoreRefusal {
    const kind = error instanceof StoreRefusal && error.kind === "denied" ? "denied" : "failed";
    return new StoreRefusal(kind, `cannot ${verb} ${this.store.location}/${path}: ${messageOf(error)}`);
  }

  /** Gives the test of the store if none has begun, so that it can run beside the writes before a publish. */
  earlyProbe(): (() => Promise<void>) | undefined {
    if (this.#isProven || this.#hasProbed || this.store.catalog?.isManaged) return undefined;
    this.#hasProbed = true;
    // The publish tests again, and then says why it fails.
    return () => this.#probe().catch(() => undefined);
  }

  /** Some stores that speak S3 ignore the condition in silence. So create one object twice, and see that refused. */
  async #probe(): Promise<void> {
    const path = `manifest/${temporaryName("probe")}`;
    const create = () => this.send("write", path, (store) => store.create(path, new Uint8Array()));
    const [first, second] = await Promise.all([create(), create()]);
    // Once more, since a cleaner may have removed the object.
    this.#isProven = !(first && second && (await create()));
    this.#probes.push(path);
    if (this.#isProven) return;
    await this.#removeProbes();
    const cause =
      "the store ignores conditional puts (If-None-Match), without which one commit could overwrite another";
    throw new StoreRefusal("denied", `cannot write to ${this.store.location}: ${cause}`);
  }

  async #removeProbes(): Promise<void> {
    const paths = this.#probes.splice(0);
    if (paths.length) await this.send("delete", "manifest", (store) => store.delete(paths)).catch(() => undefined);
  }
}
