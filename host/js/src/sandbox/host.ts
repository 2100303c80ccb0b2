import { StoreRefusal } from "../stores/store.js";
import { sleep } from "../waiting.js";
import { topFolder } from "./grant.js";
import type { Failure, Loan, ReadRequest, Result, Settings } from "./protocol.js";
import { failureOf, resultOf, type Storage } from "./storage.js";
import type { Upload } from "./writes.js";

/** Each holds up to a part outside the component's memory. */
const MOST_UPLOADS = 128;
const LONGEST_BUG_REPORT = 2000;

export interface Observers {
  /** Once it aborts, calls fail with `cancelled` where they can stop cleanly. Aborts still work. */
  signal?: AbortSignal | undefined;
  /** Gets a long stage's name, such as `encode`, the work done and the total. */
  onProgress?: ((stage: string, done: number, total: number) => void) | undefined;
}

/** What one instance holds, and what its running call has done. */
export class Holdings {
  readonly stores = new Map<number, Storage>();
  readonly uploads = new Map<number, Upload>();
  triedToCommit = false;
  bug: string | undefined;
  #loans = 0;

  lend(storage: Storage): Loan {
    this.stores.set(++this.#loans, storage);
    return { loan: this.#loans };
  }

  release(): void {
    for (const upload of this.uploads.values()) upload.discard();
    this.uploads.clear();
    this.stores.clear();
  }
}

function held<T>(handles: Map<number, T>, id: number): T {
  const found = handles.get(id);
  if (!found) throw new Error("the component used a handle that it does not hold");
  return found;
}

/** The component's imports, with resources as numbers. A method that throws stops the instance. */
export class Host {
  readonly #holdings: Holdings;
  readonly #memoryLimit: number;
  readonly #observers: Observers;

  constructor(holdings: Holdings, memoryLimit: number, observers: Observers) {
    this.#holdings = holdings;
    this.#memoryLimit = memoryLimit;
    this.#observers = observers;
  }

  read(loan: number, requests: ReadRequest[]) {
    return held(this.#holdings.stores, loan).read(requests, this.#memoryLimit);
  }

  inspect(loan: number, paths: string[]) {
    return held(this.#holdings.stores, loan).inspect(paths);
  }

  list(loan: number, folder: string, next: string | undefined) {
    return this.#use(loan, (storage) => storage.list(folder, next));
  }

  put(loan: number, path: string, bytes: Uint8Array) {
    return this.#use(loan, (storage) => storage.put(path, bytes));
  }

  flush(loan: number) {
    return this.#use(loan, (storage) => storage.flush());
  }

  publish(loan: number, path: string, bytes: Uint8Array, context: Settings) {
    this.#holdings.triedToCommit ||= topFolder(path) === "snapshot";
    return this.#use(loan, (storage) => storage.publish(path, bytes, context));
  }

  latestSnapshot(loan: number, branch: string) {
    return this.#use(loan, (storage) => storage.latestSnapshot(branch));
  }

  replace(loan: number, path: string, bytes: Uint8Array) {
    return this.#use(loan, (storage) => storage.replace(path, bytes));
  }

  delete(loan: number, paths: string[]) {
    return this.#use(loan, (storage) => storage.delete(paths));
  }

  dropStore(loan: number): void {
    this.#holdings.stores.delete(loan);
  }

  beginUpload(loan: number, id: number, path: string): Result<undefined, Failure> {
    const { stores, uploads } = this.#holdings;
    try {
      if (uploads.size >= MOST_UPLOADS) throw new StoreRefusal("denied", `at most ${MOST_UPLOADS} uploads may be open`);
      uploads.set(id, held(stores, loan).upload(path));
      return { tag: "ok", val: undefined };
    } catch (error) {
      return { tag: "err", val: failureOf(error) };
    }
  }

  writeUpload(id: number, bytes: Uint8Array) {
    return resultOf(() => held(this.#holdings.uploads, id).write(bytes));
  }

  finishUpload(id: number) {
    return resultOf(() => held(this.#holdings.uploads, id).finish());
  }

  dropUpload(id: number): void {
    this.#holdings.uploads.get(id)?.discard();
    this.#holdings.uploads.delete(id);
  }

  pause(milliseconds: number): Promise<void> {
    return sleep(milliseconds, this.#observers.signal);
  }

  cancelled(): boolean {
    return this.#observers.signal?.aborted ?? false;
  }

  progress(stage: string, done: bigint, total: bigint): void {
    this.#observers.onProgress?.(stage, Number(done), Number(total));
  }

  reportBug(message: string): void {
    this.#holdings.bug = message.slice(0, LONGEST_BUG_REPORT);
  }

  #use<T>(loan: number, work: (storage: Storage) => Promise<T>): Promise<Result<T, Failure>> {
    const storage = held(this.#holdings.stores, loan);
    return resultOf(() => work(storage));
  }
}
