import { invalid, messageOf } from "../errors.js";
import type { BucketStore, ByteRange, ObjectInfo, Page, Parts } from "./store.js";
import { emptyFolders, keyPrefix, StoreRefusal, underPrefix } from "./store.js";

interface R2Object {
  key: string;
  size: number;
  uploaded: Date;
}

interface R2Part {
  partNumber: number;
  etag: string;
}

/** The part of a Worker's `R2Bucket` that lakelet uses. */
export interface R2Binding {
  head(key: string): Promise<R2Object | null>;
  get(key: string, options: { range?: ByteRange }): Promise<{ arrayBuffer(): Promise<ArrayBuffer> } | null>;
  put(key: string, value: Uint8Array, options?: { onlyIf: { etagDoesNotMatch: string } }): Promise<R2Object | null>;
  list(options: { prefix: string; cursor?: string; delimiter?: string }): Promise<{
    objects: R2Object[];
    delimitedPrefixes: string[];
    truncated: boolean;
    cursor?: string;
  }>;
  delete(keys: string[]): Promise<void>;
  createMultipartUpload(key: string): Promise<{
    uploadPart(partNumber: number, value: Uint8Array): Promise<R2Part>;
    complete(parts: R2Part[]): Promise<unknown>;
    abort(): Promise<void>;
  }>;
}

/** The codes that mean a 4xx, from https://developers.cloudflare.com/r2/api/error-codes/. Any other leaves a doubt. */
const REFUSALS: Record<string, StoreRefusal["kind"]> = {
  10002: "denied", // Unauthorized
  10003: "denied", // AccessDenied
  10042: "denied", // NotEntitled
  10006: "failed", // NoSuchBucket
  10020: "failed", // InvalidObjectName
  10024: "failed", // NoSuchUpload
  10039: "failed", // InvalidRange
  10058: "busy", // TooManyRequests: a key takes one write a second
};

/** The table in a folder of an R2 binding, such as `shop.db/orders`. */
export function r2(bucket: R2Binding, folder: string): BucketStore {
  if (!(bucket as R2Binding | undefined)?.put) throw invalid("the R2 binding is missing");
  return new R2Store(bucket, keyPrefix(folder));
}

/** A binding's error has its code at the end of the message. */
async function sorted<T>(request: Promise<T>): Promise<T> {
  try {
    return await request;
  } catch (error) {
    const kind = REFUSALS[/\((\d+)\)$/.exec(messageOf(error))?.[1] ?? ""];
    throw kind ? new StoreRefusal(kind, messageOf(error)) : error;
  }
}

function info(path: string, { size, uploaded }: R2Object): ObjectInfo {
  return { path, size, modified: uploaded.getTime() };
}

class R2Store implements BucketStore {
  readonly location: string;

  constructor(
    private readonly bucket: R2Binding,
    private readonly prefix: string,
  ) {
    this.location = `r2:/${prefix}`.replace(/\/$/, "");
  }

  async get(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    const object = await sorted(this.bucket.get(this.prefix + path, range ? { range } : {}));
    return object ? new Uint8Array(await object.arrayBuffer()) : undefined;
  }

  async head(path: string): Promise<ObjectInfo | undefined> {
    const object = await sorted(this.bucket.head(this.prefix + path));
    return object ? info(path, object) : undefined;
  }

  async list(prefix: string, cursor?: string): Promise<Page> {
    const page = await sorted(this.bucket.list({ prefix: this.prefix + prefix, ...(cursor && { cursor }) }));
    const objects = page.objects.map((object) => info(object.key, object));
    return { objects: underPrefix(this.prefix, objects), next: page.truncated ? page.cursor : undefined };
  }

  async folders(under: string, cursor?: string) {
    const prefix = this.prefix + under;
    const page = await sorted(this.bucket.list({ prefix, delimiter: "/", ...(cursor && { cursor }) }));
    const folders = page.delimitedPrefixes.map((folder) => folder.slice(prefix.length, -1));
    return { folders, next: page.truncated ? page.cursor : undefined };
  }

  async create(path: string, bytes: Uint8Array): Promise<boolean> {
    return (await sorted(this.bucket.put(this.prefix + path, bytes, { onlyIf: { etagDoesNotMatch: "*" } }))) !== null;
  }

  async createInParts(path: string): Promise<Parts> {
    const upload = await sorted(this.bucket.createMultipartUpload(this.prefix + path));
    const parts: R2Part[] = [];
    return {
      add: async (number, _offset, bytes) => {
        parts[number - 1] = await sorted(upload.uploadPart(number, bytes));
      },
      complete: async () => {
        await sorted(upload.complete(parts));
      },
      abort: () => sorted(upload.abort()),
    };
  }

  async replace(path: string, bytes: Uint8Array): Promise<void> {
    await sorted(this.bucket.put(this.prefix + path, bytes));
  }

  delete(paths: string[]): Promise<void> {
    return sorted(this.bucket.delete(paths.map((path) => this.prefix + path)));
  }

  async removeEmptyFolders(prefix: string): Promise<void> {
    const { objects } = await sorted(this.bucket.list({ prefix: this.prefix + prefix }));
    const keys = objects.map(({ key }) => key);
    await this.delete(emptyFolders(this.prefix, keys));
  }
}
