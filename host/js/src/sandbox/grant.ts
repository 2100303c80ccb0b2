import { staysInside, StoreRefusal } from "../stores/store.js";

export type Access = "read" | "write" | "delete";
export type Action = "read" | "put" | "publish" | "replace" | "delete";

const LONGEST_PATH = 4096;
const PUBLISHED_FOLDERS = ["snapshot", "schema", "tag"];
const HINTS = ["snapshot/LATEST", "snapshot/EARLIEST", "metadata/version-hint.text"];
const REPLACEABLE_FOLDERS = ["_lakelet/", "consumer/"];

/** The one object that may be written late. Expiry relies on `EARLIEST`, and a branch's could outlive the branch. */
export function isHint(path: string): boolean {
  return path === "snapshot/LATEST";
}

function isReplaceable(path: string): boolean {
  const withinBranch = path.replace(/^branch\/[^/]+\//, "");
  return HINTS.includes(withinBranch) || REPLACEABLE_FOLDERS.some((folder) => withinBranch.startsWith(folder));
}

/** The path's first part, counted from its branch if it is in one. Case is folded, as some file systems do. */
export function topFolder(path: string): string {
  const [first = "", , inBranch] = path.toUpperCase().toLowerCase().split("/");
  return first === "branch" ? (inBranch ?? first) : first;
}

function deny(message: string): never {
  throw new StoreRefusal("denied", message);
}

/** Which calls the component may make on a store, and on which paths. */
export class Grant {
  /** What may be deleted, where not everything may. */
  readonly #own = new Set<string>();

  constructor(
    /** An `other` location, such as a stage, may hold a table, and so has a table's rules. */
    readonly role: "table" | "scratch" | "other",
    private readonly access: readonly Access[] = ["read", "write", "delete"],
  ) {}

  check(action: Action, path: string): void {
    if (new TextEncoder().encode(path).length > LONGEST_PATH) deny(`a path may have at most ${LONGEST_PATH} bytes`);
    if (!staysInside(path)) deny(`${JSON.stringify(path)} is not a path inside the store`);
    if (action === "delete" && this.#own.has(path)) return;
    this.#require(action === "read" || action === "delete" ? action : "write", path);
    if (this.role === "scratch") return;
    if (action === "put" && PUBLISHED_FOLDERS.includes(topFolder(path))) deny(`${path} can only be published`);
    if (action === "replace" && !isReplaceable(path)) deny(`${path} may not be replaced`);
  }

  allows(access: Access): boolean {
    return this.access.includes(access);
  }

  checkListing(folder: string): void {
    if (folder) this.check("read", folder);
    else this.#require("read", "the table");
  }

  /** For an object that this table has put, or one that it could replace anyway. */
  noteWritten(path: string): void {
    if (!this.allows("delete")) this.#own.add(path);
  }

  noteDeleted(paths: string[]): void {
    for (const path of paths) this.#own.delete(path);
  }

  #require(needed: Access, what: string): void {
    if (!this.allows(needed)) deny(`cannot ${needed} ${what}: the table was opened without ${needed} access`);
  }
}
