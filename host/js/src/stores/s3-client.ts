import { AwsV4Signer } from "aws4fetch";
import { XMLParser } from "fast-xml-parser";

import { invalid, messageOf } from "../errors.js";
import { encryptionHeaders, endpointOf, refuseUnread, type S3Settings } from "./s3-settings.js";
import { neverConnected, StoreRefusal } from "./store.js";

export interface S3Request {
  method: "GET" | "HEAD" | "PUT" | "POST" | "DELETE";
  key: string;
  query?: Record<string, string>;
  headers?: Record<string, string>;
  body?: Uint8Array | string;
}

/** The members of S3's XML answers that lakelet reads. */
export interface S3Document {
  Error?: { Code?: string; Message?: string };
  InitiateMultipartUploadResult?: { UploadId?: string };
  CompleteMultipartUploadResult?: unknown;
  ListBucketResult?: {
    Contents?: { Key: string; Size: string; LastModified: string }[];
    CommonPrefixes?: { Prefix: string }[];
    EncodingType?: string;
    IsTruncated?: string;
    NextContinuationToken?: string;
  };
}

export interface S3Answer {
  status: number;
  headers: Headers;
  body: Uint8Array;
}

const TIMEOUT_MILLIS = 90_000;

export function documentOf({ body }: S3Answer): S3Document {
  const options = { parseTagValue: false, trimValues: false, htmlEntities: true };
  const parser = new XMLParser({ ...options, isArray: (name) => name === "Contents" || name === "CommonPrefixes" });
  try {
    return parser.parse(new TextDecoder().decode(body)) as S3Document;
  } catch {
    return {};
  }
}

function bucketUrl(bucket: string, region: string, settings: S3Settings): string {
  const endpoint = endpointOf(settings);
  if (!endpoint) {
    if (!/^[a-z0-9-]+$/.test(region)) throw invalid("AWS_REGION is not the name of a region");
    const host = `s3.${region}.amazonaws.com`;
    // Amazon's certificate does not cover a bucket with dots in its name.
    return bucket.includes(".") ? `https://${host}/${bucket}` : `https://${bucket}.${host}`;
  }
  if (!/^https?:\/\/[^@?#]+$/i.test(endpoint) || !URL.canParse(endpoint)) {
    throw invalid("the S3 endpoint must be a plain http or https URL");
  }
  if (/^http:/i.test(endpoint) && settings.AWS_ALLOW_HTTP?.toLowerCase() !== "true") {
    throw invalid("the S3 endpoint has no TLS; set AWS_ALLOW_HTTP=true to permit that");
  }
  return `${endpoint.replace(/\/$/, "")}/${bucket}`;
}

/** Signs and sends the requests for one bucket. */
export class S3Client {
  readonly #url: string;
  readonly #signing;
  readonly #encryption: Record<string, string>;

  constructor(bucket: string, settings: S3Settings) {
    refuseUnread(settings);
    const { AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey } = settings;
    if (!accessKeyId || !secretAccessKey) throw invalid("S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    const region = settings.AWS_REGION || settings.AWS_DEFAULT_REGION || "us-east-1";
    const sessionToken = settings.AWS_SESSION_TOKEN;
    if (/[^!-~]/.test(accessKeyId + (sessionToken ?? ""))) {
      throw invalid("AWS_ACCESS_KEY_ID or AWS_SESSION_TOKEN holds a space, a line break or a character beyond ASCII");
    }
    this.#url = bucketUrl(bucket, region, settings);
    this.#encryption = encryptionHeaders(settings);
    const cache = new Map<string, ArrayBuffer>();
    this.#signing = { accessKeyId, secretAccessKey, sessionToken, region, service: "s3", cache };
  }

  /** Reads the whole answer, which also frees the connection. Throws unless it is a success or `isExpected`. */
  async send(request: S3Request, isExpected?: (answer: S3Answer) => boolean): Promise<S3Answer> {
    const { method, key, query = {}, body } = request;
    const search = Object.entries(query).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
    const path = key.split("/").map(encodeURIComponent).join("/");
    const url = `${this.#url}/${path}${search.length ? "?" : ""}${search.join("&")}`;
    const makesObject = method === "PUT" ? !("partNumber" in query) : "uploads" in query;
    const unsigned = { ...request.headers, ...(makesObject && this.#encryption) };
    const { headers } = await new AwsV4Signer({ ...this.#signing, method, url, headers: unsigned }).sign();
    let answer: S3Answer;
    try {
      const signal = AbortSignal.timeout(TIMEOUT_MILLIS);
      const options = { method, headers, body: body as BodyInit | undefined, signal };
      // A cached "not found" would be taken as evidence.
      const response = await fetch(url, { ...options, redirect: "manual", cache: "no-store" });
      answer = {
        status: response.status,
        headers: response.headers,
        body: new Uint8Array(await response.arrayBuffer()),
      };
    } catch (error) {
      const cause = (error as { cause?: { code?: string } }).cause;
      const message = messageOf(cause ?? error) || String(cause?.code);
      throw neverConnected(error) ? new StoreRefusal("busy", message) : new Error(message);
    }
    if (answer.status >= 300 && !isExpected?.(answer)) throw this.errorOf(answer);
    return answer;
  }

  errorOf(answer: S3Answer): Error {
    const { status } = answer;
    const { Code: code, Message: text } = documentOf(answer).Error ?? {};
    let message = [`the store answered ${status}`, code, text].filter(Boolean).join(": ");
    const { accessKeyId, secretAccessKey, sessionToken } = this.#signing;
    for (const secret of [sessionToken, secretAccessKey, accessKeyId]) {
      if (secret) message = message.replaceAll(secret, "***");
    }
    if (status === 501) return new StoreRefusal("denied", `${message} (it must support If-None-Match on puts)`);
    // 408 and 499 are timeouts, and S3 can report an error in the body of a 200.
    if (status < 300 || status === 408 || status >= 499) return new Error(message);
    if (status === 429 || code === "RequestTimeout") return new StoreRefusal("busy", message);
    return new StoreRefusal(status === 401 || status === 403 ? "denied" : "failed", message);
  }
}
