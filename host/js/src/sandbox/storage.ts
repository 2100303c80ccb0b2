import { messageOf } from "../errors.js";
import { type ObjectInfo as StoredInfo, type PublishOutcome, StoreRefusal } from "../stores/store.js";
import { type Grant, isHint, topFolder } from "./grant.js";
import type { Hints } from "./hints.js";
import type { CatalogAnswer, Failure, ObjectInfo, Page, ReadRequest, Result, Settings } from "./protocol.js";
import type { Requests } from "./requests.js";
import { Upload, type Writes } from "./writes.js";

const DELETES_IN_ONE = 1000;
const BRANCH_FOLDER = /^branch\/branch-[^/]+$/;

class Missing extends Error {}

export function failureOf(error: unknown): Failure {
  const isDenied = error instanceof StoreRefusal && error.kind === "denied";
  return { kind: error instanceof Missing ? "not-found" : isDenied ? "denied" : "failed", message: messageOf(error) };
}

export async function resultOf<T>(work: () => Promise<T>): Promise<Result<T, Failure>> {
  try {
    return { tag: "ok", val: await work() };
  } catch (error) {
    return { tag: "err", val: failureOf(error) };
  }
}

function widened({ path, size, modified }: StoredInfo): ObjectInfo {
  if (!Number.isFinite(size + modified)) throw new Error(`the store gave no size or time for ${path}`);
  return { path, size: BigInt(size), modified: BigInt(Math.floor(modified)) };
}

/** A store as wit/storage.wit describes it, under a grant. Failures are thrown. */
export class Storage {
  constructor(
    private readonly requests: Requests,
    private readonly grant: Grant,
    private readonly writes: Writes,
    private readonly hints?: Hints,
  ) {}

  /** The answers together may hold at most `mostBytes`. */
  read(requests: ReadRequest[], mostBytes: number): Promise<Result<Uint8Array, Failure>[]> {
    let left = mostBytes;
    const spend = (bytes: number) => {
      left -= bytes;
      if (left < 0) throw new StoreRefusal("failed", `one read may fetch at most ${mostBytes} bytes`);
    };
    return Promise.all(requests.map((request) => resultOf(() => this.#readOne(request, spend))));
  }

  inspect(paths: string[]): Promise<Result<ObjectInfo, Failure>[]> {
    return Promise.all(paths.map((path) => resultOf(() => this.#inspectOne(path))));
  }

  async list(folder: string, next: string | undefined): Promise<Page> {
    this.grant.checkListing(folder);
    const page = await this.requests.send("list", folder, (store) => store.list(folder && `${folder}/`, next));
    return { objects: page.objects.map(widened), next: page.next };
  }

  async put(path: string, bytes: Uint8Array): Promise<void> {
    this.grant.check("put", path);
    const write = async () => {
      await this.requests.put(path, bytes);
      this.grant.noteWritten(path);
    };
    // The component reads scratch space without a flush.
    if (this.grant.role === "scratch") return write();
    // Manifest lists are written just before a publish.
    const probe = path.startsWith("manifest/manifest-list-") && this.requests.earlyProbe();
    if (probe) await this.writes.start(0, probe);
    await this.writes.start(bytes.length, write);
  }

  upload(path: string): Upload {
    this.grant.check("put", path);
    return new Upload(this.requests, this.writes, path, () => {
      this.grant.noteWritten(path);
    });
  }

  flush(): Promise<void> {
    return this.writes.flush();
  }

  async publish(path: string, bytes: Uint8Array, context: Settings): Promise<PublishOutcome> {
    this.grant.check("publish", path);
    const outcome = await this.requests.store.catalog?.publish(path, bytes, Object.fromEntries(context));
    return outcome ?? this.requests.publish(path, bytes);
  }

  async latestSnapshot(branch: string): Promise<CatalogAnswer> {
    const { catalog } = this.requests.store;
    if (!catalog?.isManaged) return { tag: "unmanaged" };
    const snapshot = await catalog.latestSnapshot(branch);
    return snapshot ? { tag: "snapshot", val: snapshot } : { tag: "empty" };
  }

  async replace(path: string, bytes: Uint8Array): Promise<void> {
    this.grant.check("replace", path);
    if (this.hints && isHint(path)) {
      this.hints.offer(path, bytes);
      return;
    }
    if (this.hints && path.startsWith("_lakelet/ledgers/")) {
      this.hints.offerOnce(path, bytes);
      return;
    }
    await this.requests.send("write", path, (store) => store.replace(path, bytes));
    if (topFolder(path) === "_lakelet") this.grant.noteWritten(path);
  }

  async delete(paths: string[]): Promise<void> {
    // An upload under way must not land after its own deletion.
    await this.writes.settle();
    for (const path of paths) this.grant.check("delete", path);
    for (let start = 0; start < paths.length; start += DELETES_IN_ONE) {
      const some = paths.slice(start, start + DELETES_IN_ONE);
      const what = some.length === 1 ? String(some[0]) : `${String(some[0])} and others`;
      await this.requests.send("delete", what, (store) => store.delete(some));
      this.grant.noteDeleted(some);
    }
    for (const folder of paths.filter((path) => BRANCH_FOLDER.test(path))) {
      await this.requests.send("delete", folder, async (store) => store.removeEmptyFolders?.(`${folder}/`));
    }
  }

  async #inspectOne(path: string): Promise<ObjectInfo> {
    this.grant.check("read", path);
    return widened((await this.requests.send("read", path, (store) => store.head(path))) ?? this.#missing(path));
  }

  async #readOne({ path, range: wide }: ReadRequest, spend: (bytes: number) => void): Promise<Uint8Array> {
    this.grant.check("read", path);
    const range = wide && { offset: Number(wide.offset), length: Number(wide.length) };
    const tooShort = () => this.requests.failure("read", path, "the range goes past its end");
    // HTTP has no empty range.
    if (range?.length === 0) {
      if ((await this.#inspectOne(path)).size < range.offset) throw tooShort();
      return new Uint8Array();
    }
    if (range && !Number.isSafeInteger(range.offset + range.length)) throw tooShort();
    spend(range?.length ?? 0);
    const found = await this.requests.send("read", path, async (store) => {
      spend(0);
      const bytes = await store.get(path, range);
      if (!range) spend(bytes?.length ?? 0);
      return bytes;
    });
    if (found && range && found.length !== range.length) throw tooShort();
    return found ?? this.#missing(path);
  }

  #missing(path: string): never {
    throw new Missing(`${this.requests.store.location}/${path} does not exist`);
  }
}
