import { invalid } from "../errors.js";

export interface ByteRange {
  offset: number;
  length: number;
}

export interface ObjectInfo {
  path: string;
  size: number;
  /** Milliseconds since 1970, by the store's clock. */
  modified: number;
}

export interface Page {
  objects: ObjectInfo[];
  /** Absent on the last page. */
  next?: string | undefined;
}

/** A store in a bucket. At a warehouse's root, it can find the databases and tables. */
export interface BucketStore extends Store {
  /** A page of the names of the folders just under a prefix, which is empty or ends in `/`. */
  folders(prefix: string, next?: string): Promise<{ folders: string[]; next?: string | undefined }>;
}

/** A large object on its way up. All parts but the last have the same size. */
export interface Parts {
  /** Parts are numbered from 1. They may overlap in time, and may be sent again. */
  add(number: number, offset: number, bytes: Uint8Array): Promise<void>;
  complete(): Promise<void>;
  abort(): Promise<void>;
}

export type PublishOutcome = "created" | "exists" | "unknown";

/** What a catalog does for one table. `wit/storage.wit` says what each call owes. */
export interface CatalogTable {
  /** Whether it knows the newest snapshot, and makes the branches. */
  readonly isManaged: boolean;
  /** Gives `undefined` for an object that is created in the store as usual. */
  publish(
    path: string,
    bytes: Uint8Array,
    context: Record<string, string | undefined>,
  ): Promise<PublishOutcome | undefined>;
  latestSnapshot(branch: string): Promise<Uint8Array | undefined>;
  createBranch(branch: string, tag: string | undefined): Promise<void>;
  deleteBranch(branch: string): Promise<void>;
}

/**
 * The objects of one table. Paths are relative to it, and literal.
 *
 * Each method makes one attempt; the host retries. A write is durable when it resolves, and every later
 * read and listing sees it. Throw a `StoreRefusal` only when it is certain that the call had no effect
 * and never will. After any other error, the host assumes that it may have.
 */
export interface Store {
  /** Names the table in messages, so it holds no credential. */
  readonly location: string;
  /** How other engines name the table. Iceberg metadata needs it. */
  readonly url?: string | undefined;
  /** Has the host test, before it first publishes, that `create` does not overwrite. */
  readonly needsProbe?: boolean;
  /** @internal */
  readonly catalog?: CatalogTable;
  /** Gives `undefined` only if the store says that there is no such object. A range is never empty. */
  get(path: string, range?: ByteRange): Promise<Uint8Array | undefined>;
  head(path: string): Promise<ObjectInfo | undefined>;
  /** The objects at any depth under a prefix, which is empty or ends in `/`. */
  list(prefix: string, next?: string): Promise<Page>;
  /** Creates an object atomically. Gives false, and changes nothing, if it or a rival request is there. */
  create(path: string, bytes: Uint8Array): Promise<boolean>;
  createInParts(path: string): Promise<Parts>;
  replace(path: string, bytes: Uint8Array): Promise<void>;
  /** Takes at most 1,000 paths. A missing object is no failure. */
  delete(paths: string[]): Promise<void>;
  /** Where folders are real or marked, removes those at and under a prefix that hold no object. */
  removeEmptyFolders?(prefix: string): Promise<void>;
}

/** A call that had no effect. One that is `busy` is tried again; `denied` and `failed` are final. */
export class StoreRefusal extends Error {
  override readonly name = "StoreRefusal";

  constructor(
    readonly kind: "busy" | "denied" | "failed",
    message: string,
  ) {
    super(message);
  }
}

/** Whether `fetch` failed before it had sent anything. Only Node tells. */
export function neverConnected(error: unknown): boolean {
  const code = (error as { cause?: { code?: string } }).cause?.code;
  return ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"].includes(code ?? "");
}

export function staysInside(path: string): boolean {
  return !path.includes("\0") && path.split("/").every((part) => !["", ".", ".."].includes(part));
}

/** What the keys of a table in a bucket begin with. */
export function keyPrefix(folder: string): string {
  const trimmed = folder.replace(/^\/|\/$/g, "");
  if (!trimmed) return "";
  if (!staysInside(trimmed)) throw invalid(`${JSON.stringify(folder)} has an empty part, or one that is . or ..`);
  return `${trimmed}/`;
}

/** The objects of a bucket's listing by their paths in the table, without the markers that Hadoop leaves for folders. */
export function underPrefix(prefix: string, objects: ObjectInfo[]): ObjectInfo[] {
  return objects
    .filter(({ path }) => path.startsWith(prefix) && !path.endsWith("/"))
    .map((object) => ({ ...object, path: object.path.slice(prefix.length) }));
}

/** The paths of those markers that have no object under them. */
export function emptyFolders(prefix: string, keys: string[]): string[] {
  const objects = keys.filter((key) => !key.endsWith("/"));
  const empty = keys.filter((key) => key.endsWith("/") && !objects.some((object) => object.startsWith(key)));
  return empty.map((key) => key.slice(prefix.length));
}

/** The name that every host gives a temporary file, so that `clean` knows it. */
export function temporaryName(name: string): string {
  // Even at four bytes a character, this fits the 255 that file systems allow.
  return `.${Array.from(name).slice(0, 50).join("")}.${crypto.randomUUID()}.tmp`;
}
