import { lstat, open, readdir, rmdir, unlink } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

import { invalid } from "../errors.js";
import { type ByteRange, type ObjectInfo, type Page, type Parts, type Store, StoreRefusal } from "../stores/store.js";
import { Draft, refusing } from "./draft.js";
import { Folder, hasCode, linkRefused, unlessAbsent } from "./folder.js";

const PAGE_SIZE = 10_000;

/** The table in a folder, given as a path or a `file:` URL. The folder is made with its first file. */
export function local(path: string | URL): Store {
  const text = String(path);
  if (text.startsWith("file:")) return new LocalStore(new Folder(fileURLToPath(text)));
  // A URL may hold a secret, so only its scheme is quoted.
  const scheme = /^[a-z][a-z0-9+.-]+:\/\//i.exec(text)?.[0];
  if (!text || scheme) throw invalid(`"${scheme ? `${scheme}…` : ""}" is not a local path`);
  return new LocalStore(new Folder(text));
}

class LocalStore implements Store {
  readonly location: string;
  readonly url: string;

  constructor(private readonly folder: Folder) {
    this.location = this.url = folder.root;
  }

  get(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    return refusing(unlessAbsent(this.#read(path, range)));
  }

  head(path: string): Promise<ObjectInfo | undefined> {
    return refusing(unlessAbsent(this.#find(path)));
  }

  list(prefix: string, next?: string): Promise<Page> {
    return refusing(this.#page(prefix, next));
  }

  create(path: string, bytes: Uint8Array): Promise<boolean> {
    return this.#place(path, bytes, (draft) => draft.create());
  }

  async createInParts(path: string): Promise<Parts> {
    const draft = await Draft.begin(this.folder, path);
    return {
      add: (_number, offset, bytes) => draft.write(offset, bytes),
      complete: async () => {
        if (!(await draft.create())) throw new StoreRefusal("failed", "it exists already");
        await draft.discard();
      },
      abort: () => draft.discard(),
    };
  }

  replace(path: string, bytes: Uint8Array): Promise<void> {
    return this.#place(path, bytes, (draft) => draft.replace());
  }

  async delete(paths: string[]): Promise<void> {
    const removed = [];
    for (const path of paths) {
      if (!(await this.head(path))) continue;
      const full = join(this.folder.root, path);
      await refusing(unlessAbsent(unlink(full)));
      await this.folder.removeEmptyAbove(full);
      removed.push(full);
    }
    await this.folder.syncAbove(removed);
  }

  async removeEmptyFolders(prefix: string): Promise<void> {
    const full = await this.folder.locate(prefix);
    for (const entry of (await unlessAbsent(readdir(full, { withFileTypes: true }))) ?? []) {
      if (entry.isDirectory()) await this.removeEmptyFolders(`${prefix}${entry.name}/`);
    }
    await unlessAbsent(rmdir(full)).catch((error: unknown) => {
      if (!hasCode(error, "ENOTEMPTY")) throw error;
    });
  }

  /** Only regular files are objects. Opening a pipe would wait for ever. */
  async #find(path: string): Promise<ObjectInfo | undefined> {
    const found = await this.folder.lookUp(await this.folder.locate(path), (full) => lstat(full));
    return found.isFile() ? { path, size: found.size, modified: Math.floor(found.mtimeMs) } : undefined;
  }

  async #read(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    if (!(await this.#find(path))) return undefined;
    const file = await open(join(this.folder.root, path));
    try {
      // The size of what was opened, since a hint may have been replaced meanwhile.
      const { size } = await file.stat();
      const { offset, length } = range ?? { offset: 0, length: size };
      const bytes = new Uint8Array(Math.max(0, Math.min(length, size - offset)));
      for (let done = 0; done < bytes.length;) {
        const { bytesRead } = await file.read(bytes, done, bytes.length - done, offset + done);
        // Java's catalogs write a hint in place, and readers cope with part of one.
        if (!bytesRead) return bytes.subarray(0, done);
        done += bytesRead;
      }
      return bytes;
    } finally {
      await file.close();
    }
  }

  async #place<T>(path: string, bytes: Uint8Array, place: (draft: Draft) => Promise<T>): Promise<T> {
    const draft = await Draft.begin(this.folder, path);
    try {
      await draft.write(0, bytes);
      return await place(draft);
    } finally {
      await draft.discard();
    }
  }

  async #page(prefix: string, after?: string): Promise<Page> {
    const objects = [];
    for await (const object of this.#walk(prefix, after?.slice(prefix.length).split("/") ?? [])) {
      if (objects.push(object) === PAGE_SIZE) return { objects, next: object.path };
    }
    return { objects };
  }

  /**
   * The files in order, from just after the one with these parts. What vanishes meanwhile is left out.
   * A link is a failure: a listing that silently lacked a tag would let `clean` delete that tag's files.
   */
  async *#walk(prefix: string, [first = "", ...deeper]: string[]): AsyncGenerator<ObjectInfo> {
    const full = await this.folder.locate(prefix);
    const names = await unlessAbsent(this.folder.lookUp(full, (folder) => readdir(folder)));
    for (const name of (names ?? []).sort()) {
      if (name < first || (name === first && !deeper.length)) continue;
      const found = await unlessAbsent(lstat(join(full, name)));
      if (found?.isSymbolicLink()) throw linkRefused(join(full, name));
      if (found?.isDirectory()) yield* this.#walk(`${prefix}${name}/`, name === first ? deeper : []);
      if (found?.isFile()) yield { path: prefix + name, size: found.size, modified: Math.floor(found.mtimeMs) };
    }
  }
}
