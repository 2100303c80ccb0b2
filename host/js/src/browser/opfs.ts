// A store in the origin's private file system. A file is written under a temporary name and then moved, so none is
// ever seen in part. A Web Lock on its path makes that one step for all tabs and workers.

import { invalid, messageOf } from "../errors.js";
import type { ByteRange, ObjectInfo, Page, Parts, Store } from "../stores/store.js";
import { keyPrefix, StoreRefusal, temporaryName } from "../stores/store.js";

interface Movable extends FileSystemFileHandle {
  move(name: string): Promise<void>;
}

/** The table in a folder of the origin's private file system, such as `shop.db/orders`. */
export function opfs(folder: string): Store {
  const handles = (globalThis as { FileSystemFileHandle?: { prototype: object } }).FileSystemFileHandle?.prototype;
  if (!handles || !("createSyncAccessHandle" in handles && "move" in handles)) {
    throw invalid("`opfs` works only in a Web Worker of a page that comes over HTTPS or from localhost");
  }
  if (!keyPrefix(folder)) throw invalid("`opfs` needs a folder, such as shop.db/orders");
  return new OpfsStore(keyPrefix(folder));
}

async function unlessAbsent<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (["NotFoundError", "TypeMismatchError"].includes((error as Error).name)) return undefined;
    throw error;
  }
}

/** Trying again would not help with a full disk, or with a name that no file can have. */
function refused(error: unknown): never {
  const isFinal = ["QuotaExceededError", "TypeError"].includes((error as Error).name);
  throw isFinal ? new StoreRefusal("failed", messageOf(error)) : error;
}

class OpfsStore implements Store {
  readonly location: string;

  constructor(private readonly prefix: string) {
    this.location = `opfs:${prefix.slice(0, -1)}`;
  }

  get(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return this.#read(path, async (file) => {
      return new Uint8Array(await file.slice(range?.offset, range && range.offset + range.length).arrayBuffer());
    });
  }

  head(path: string): Promise<ObjectInfo | undefined> {
    return this.#read(path, ({ size, lastModified }) => ({ path, size, modified: lastModified }));
  }

  async list(prefix: string): Promise<Page> {
    const objects: ObjectInfo[] = [];
    for await (const [name, { kind }] of (await unlessAbsent(this.#folderOf(prefix, false))) ?? []) {
      const found = kind === "file" ? [await this.head(prefix + name)] : (await this.list(`${prefix}${name}/`)).objects;
      for (const object of found) if (object) objects.push(object);
    }
    return { objects };
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.#place(path, bytes, false);
  }

  async createInParts(path: string): Promise<Parts> {
    const draft = await this.#draft(path);
    return {
      add: (_number, offset, bytes) => draft.write(offset, bytes),
      complete: async () => {
        if (!(await draft.place(false))) throw new StoreRefusal("failed", "it exists already");
      },
      abort: draft.discard,
    };
  }

  async replace(path: string, bytes: Uint8Array): Promise<void> {
    await this.#place(path, bytes, true);
  }

  async delete(paths: string[]): Promise<void> {
    const remove = async (path: string) => (await this.#folderOf(path, false)).removeEntry(nameOf(path));
    for (const path of paths)
      await this.#locked(path, "exclusive", async () => (await this.#find(path)) && remove(path));
  }

  #locked<T>(path: string, mode: LockMode, work: () => Promise<T>): Promise<T> {
    return navigator.locks.request(`lakelet ${this.prefix}${path}`, { mode }, work).catch(refused);
  }

  async #folderOf(path: string, create: boolean): Promise<FileSystemDirectoryHandle> {
    let folder = await navigator.storage.getDirectory();
    for (const name of (this.prefix + path).split("/").slice(0, -1)) {
      folder = await folder.getDirectoryHandle(name, { create });
    }
    return folder;
  }

  #find(path: string): Promise<File | undefined> {
    const file = async () => (await (await this.#folderOf(path, false)).getFileHandle(nameOf(path))).getFile();
    return unlessAbsent(file());
  }

  #read<T>(path: string, read: (file: File) => T | Promise<T>): Promise<T | undefined> {
    return this.#locked(path, "shared", async () => {
      const file = await this.#find(path);
      return file && read(file);
    });
  }

  async #place(path: string, bytes: Uint8Array, replaces: boolean): Promise<boolean> {
    const draft = await this.#draft(path);
    try {
      await draft.write(0, bytes);
      return await draft.place(replaces);
    } finally {
      await draft.discard();
    }
  }

  async #draft(path: string) {
    const [folder, name] = [await this.#folderOf(path, true).catch(refused), temporaryName(nameOf(path))];
    const handle = (await folder.getFileHandle(name, { create: true }).catch(refused)) as Movable;
    const file = await handle.createSyncAccessHandle();
    let isOpen = true;
    const write = (at: number, bytes: Uint8Array) => {
      if (file.write(bytes, { at }) < bytes.length) throw new StoreRefusal("failed", "the origin's storage is full");
    };
    return {
      write: (at: number, bytes: Uint8Array) =>
        Promise.resolve()
          .then(write.bind(null, at, bytes))
          .catch(refused),
      place: (replaces: boolean) =>
        this.#locked(path, "exclusive", async () => {
          if (isOpen) file.flush();
          isOpen = false;
          file.close();
          if (!replaces && (await this.#find(path))) return false;
          await handle.move(nameOf(path));
          return true;
        }),
      discard: async () => {
        file.close();
        // If it stays, `clean` removes it.
        await folder.removeEntry(name).catch(() => undefined);
      },
    };
  }
}

function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}
