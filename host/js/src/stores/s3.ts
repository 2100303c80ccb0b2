import { invalid } from "../errors.js";
import { Turns } from "../waiting.js";
import { documentOf, type S3Answer, S3Client } from "./s3-client.js";
import { endpointOf, type S3Settings } from "./s3-settings.js";
import type { BucketStore, ByteRange, ObjectInfo, Page, Parts } from "./store.js";
import { emptyFolders, keyPrefix, underPrefix } from "./store.js";

const DELETES_AT_ONCE = 6;

/** The table at a URL such as `s3://lake/shop.db/orders`, whose path is literal. */
export function s3(url: string, settings: S3Settings): BucketStore {
  const [, bucket, folder = ""] = /^s3a?:\/\/([a-z0-9][\w.-]*)(\/.*)?$/is.exec(url) ?? [];
  if (!bucket) throw invalid("an S3 location is spelled s3://bucket/path");
  const needsProbe = Boolean(endpointOf(settings)) && settings.AWS_CONDITIONAL_PUT !== "etag";
  return new S3Store(new S3Client(bucket, settings), keyPrefix(folder), url.replace(/\/$/, ""), needsProbe);
}

/** A missing bucket, or a gateway's own 404, says nothing about the object. */
function isMissingObject(answer: S3Answer): boolean {
  return answer.status === 404 && documentOf(answer).Error?.Code === "NoSuchKey";
}

function escapeXml(text: string): string {
  return text.replace(/[<>&]/g, (character) => `&#${character.charCodeAt(0)};`);
}

class S3Store implements BucketStore {
  constructor(
    private readonly client: S3Client,
    private readonly prefix: string,
    readonly location: string,
    readonly needsProbe: boolean,
  ) {}

  get url(): string {
    return this.location;
  }

  async get(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
    const headers = range && { range: `bytes=${range.offset}-${range.offset + range.length - 1}` };
    const answer = await this.client.send({ method: "GET", key: this.prefix + path, headers }, isMissingObject);
    if (answer.status === 404) return undefined;
    const ignoredRange = range && answer.status !== 206;
    return ignoredRange ? answer.body.slice(range.offset, range.offset + range.length) : answer.body;
  }

  async head(path: string): Promise<ObjectInfo | undefined> {
    const request = { method: "HEAD", key: this.prefix + path } as const;
    const { status, headers } = await this.client.send(request, (answer) => answer.status === 404);
    if (status === 404) return undefined;
    const [size, modified] = [headers.get("content-length"), headers.get("last-modified")];
    return { path, size: Number(size ?? NaN), modified: Date.parse(modified ?? "") };
  }

  async list(prefix: string, token?: string): Promise<Page> {
    const { page, decode, next } = await this.#listing({ prefix: this.prefix + prefix }, token);
    const objects = (page.Contents ?? []).map(({ Key, Size, LastModified }) => {
      return { path: decode(Key), size: Number(Size), modified: Date.parse(LastModified) };
    });
    return { objects: underPrefix(this.prefix, objects), next };
  }

  async folders(under: string, token?: string) {
    const prefix = this.prefix + under;
    const { page, decode, next } = await this.#listing({ prefix, delimiter: "/" }, token);
    return { folders: (page.CommonPrefixes ?? []).map(({ Prefix }) => decode(Prefix).slice(prefix.length, -1)), next };
  }

  async create(path: string, body: Uint8Array): Promise<boolean> {
    const request = { method: "PUT", key: this.prefix + path, headers: { "if-none-match": "*" }, body } as const;
    return (await this.client.send(request, ({ status }) => status === 412 || status === 409)).status < 300;
  }

  async createInParts(path: string): Promise<Parts> {
    const key = this.prefix + path;
    const begun = await this.client.send({ method: "POST", key, query: { uploads: "" } });
    const uploadId = documentOf(begun).InitiateMultipartUploadResult?.UploadId;
    if (!uploadId) throw this.client.errorOf(begun);
    const parts: string[] = [];
    return {
      add: async (number, _offset, body) => {
        const query = { partNumber: String(number), uploadId };
        const tag = (await this.client.send({ method: "PUT", key, query, body })).headers.get("etag") ?? "";
        parts[number - 1] = `<Part><PartNumber>${number}</PartNumber><ETag>${escapeXml(tag)}</ETag></Part>`;
      },
      complete: async () => {
        const body = `<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`;
        const answer = await this.client.send({ method: "POST", key, query: { uploadId }, body });
        if (!documentOf(answer).CompleteMultipartUploadResult) throw this.client.errorOf(answer);
      },
      abort: async () => {
        await this.client.send({ method: "DELETE", key, query: { uploadId } });
      },
    };
  }

  async replace(path: string, body: Uint8Array): Promise<void> {
    await this.client.send({ method: "PUT", key: this.prefix + path, body });
  }

  /** One request for each, since a bulk delete needs MD5, which Web Crypto lacks. */
  async delete(paths: string[]): Promise<void> {
    const turns = new Turns(undefined, DELETES_AT_ONCE);
    let failure: Error | undefined;
    const remove = async (path: string) => {
      if (failure) return;
      await this.client.send({ method: "DELETE", key: this.prefix + path }, isMissingObject).catch((error: unknown) => {
        failure = error as Error;
      });
    };
    await Promise.all(paths.map((path) => turns.run(() => remove(path))));
    if (failure) throw failure;
  }

  async removeEmptyFolders(prefix: string): Promise<void> {
    const { page, decode } = await this.#listing({ prefix: this.prefix + prefix }, undefined);
    const keys = (page.Contents ?? []).map(({ Key }) => decode(Key));
    await this.delete(emptyFolders(this.prefix, keys));
  }

  async #listing(selection: Record<string, string>, token: string | undefined) {
    const query = {
      "list-type": "2",
      "encoding-type": "url",
      ...selection,
      ...(token && { "continuation-token": token }),
    };
    const page = documentOf(await this.client.send({ method: "GET", key: "", query })).ListBucketResult;
    const isLast = page?.IsTruncated === "false";
    // Part of a listing must never pass for the whole.
    if (!page || !(isLast || page.NextContinuationToken)) throw new Error("the store's listing is malformed");
    const decode = (key: string) => (page.EncodingType === "url" ? decodeURIComponent(key.replaceAll("+", " ")) : key);
    return { page, decode, next: isLast ? undefined : page.NextContinuationToken };
  }
}
