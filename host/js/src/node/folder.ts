import { existsSync } from "node:fs";
import { lstat, open, opendir, rmdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";

import { StoreRefusal } from "../stores/store.js";

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return codes.includes((error as NodeJS.ErrnoException).code ?? "");
}

export async function unlessAbsent<T>(work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (hasCode(error, "ENOENT", "ENOTDIR")) return undefined;
    throw error;
  }
}

export function linkRefused(link: string): StoreRefusal {
  return new StoreRefusal("denied", `${link} is a symbolic link, and none is followed inside a table`);
}

/** A table's folder and those under it. */
export class Folder {
  readonly root: string;
  /** The nearest folder that existed at first. Those below it are ours to sync and remove. */
  readonly #base: string;

  constructor(path: string) {
    this.root = this.#base = resolve(path);
    while (!existsSync(this.#base) && dirname(this.#base) !== this.#base) this.#base = dirname(this.#base);
  }

  /** The full path, unless a link is on the way. */
  async locate(path: string): Promise<string> {
    let full = this.root;
    for (const part of path.split("/").filter(Boolean)) {
      const parent = full;
      full = join(parent, part);
      // On Windows, a backslash would begin another part.
      if (dirname(full) !== parent) throw new StoreRefusal("denied", "it is not a path inside the table");
      if ((await unlessAbsent(lstat(full)))?.isSymbolicLink()) throw linkRefused(full);
    }
    return full;
  }

  /**
   * An NFS client remembers for up to a minute that a name was missing, which could hide a new tag from expiry.
   * Opening a folder makes it ask the server whether the folder has changed, so an absence is checked again then.
   */
  async lookUp<T>(full: string, look: (full: string) => Promise<T>): Promise<T> {
    const found = await unlessAbsent(look(full));
    if (found !== undefined) return found;
    for (const folder of this.#above(full).reverse()) await (await opendir(folder).catch(() => undefined))?.close();
    return look(full);
  }

  /** Makes names durable. That takes every folder on the way, since whoever made one may not have synced it yet. */
  async syncAbove(files: string[]): Promise<void> {
    // Windows cannot sync a folder, and keeps names in its file system's journal.
    if (process.platform === "win32") return;
    const folders = new Set(files.flatMap((file) => this.#above(file)));
    for (const folder of folders) {
      try {
        const handle = await open(folder);
        await handle.sync().finally(() => handle.close());
      } catch (error) {
        // Some network file systems cannot sync a folder, and have made its changes durable already.
        if (hasCode(error, "ENOENT", "EINVAL", "ENOTSUP")) continue;
        if (!hasCode(error, "EACCES") || folder.startsWith(this.root)) throw error;
      }
    }
  }

  /** Removal fails on a folder that holds anything, and a writer whose empty folder vanishes makes it again. */
  async removeEmptyAbove(file: string): Promise<void> {
    try {
      for (const folder of this.#above(file).slice(0, -1)) await rmdir(folder);
    } catch {
      return;
    }
  }

  #above(file: string): string[] {
    return file === this.#base ? [] : [dirname(file), ...this.#above(dirname(file))];
  }
}
