import { type ErrorKind, LakeletError, type RowOptions } from "lakelet";

import type { Allowance } from "./allowance.js";

const LONGEST_KEY = 256;
/** Encoding a row takes about ten times its size. */
const LONGEST_LINE = 2 << 20;
const NEWLINE = 10;
const DISCARD_MILLIS = 2000;

const STATUSES: Record<ErrorKind, number> = {
  "invalid-input": 400,
  "not-found": 404,
  "already-exists": 409,
  unsupported: 422,
  corrupt: 500,
  internal: 500,
  sandbox: 500,
  cancelled: 503,
  conflict: 503,
  storage: 503,
  "unknown-outcome": 504,
};

export class HttpError extends Error {
  constructor(
    readonly status: number,
    readonly kind: string,
    message: string,
    readonly headers: Record<string, string> = {},
  ) {
    super(message);
  }
}

/** The way on, in this worker's terms. */
function adviceOn({ kind, setting }: LakeletError): string {
  if (kind === "unknown-outcome") return "; repeat the request with the same Idempotency-Key";
  if (setting !== "missing-columns") return "";
  return "; this worker has no `merge`, so send whole rows, or add `?missing-columns=null` to the URL";
}

export function responseTo(error: unknown): Response {
  if (error instanceof HttpError) {
    const { status, kind, message, headers } = error;
    return Response.json({ error: { kind, message } }, { status, headers });
  }
  if (!(error instanceof LakeletError)) {
    console.error(error);
    return responseTo(new HttpError(500, "internal", "the worker failed; repeat with the same Idempotency-Key"));
  }
  const { kind, row, column, option, path } = error;
  const status = STATUSES[kind];
  if (status >= 500) console.error(error.message);
  const headers = status > 500 ? { "retry-after": "1" } : undefined;
  const message = error.message + adviceOn(error);
  return Response.json({ error: { kind, message, row, column, option, path } }, { status, headers });
}

function digest(text: string): Promise<ArrayBuffer> {
  return crypto.subtle.digest("SHA-256", new TextEncoder().encode(text));
}

export async function checkToken(request: Request, secret: string | undefined): Promise<void> {
  const token = secret?.trim();
  const given = /^Bearer +(.+)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
  // Digests have one length, so the time taken tells nothing of the token's.
  if (token && given && crypto.subtle.timingSafeEqual(await digest(given), await digest(token))) return;
  const message = token ? "send the token as `Authorization: Bearer <token>`" : "the worker has no LAKELET_TOKEN";
  throw new HttpError(401, "unauthorized", message, { "www-authenticate": "Bearer" });
}

export type Query = Pick<RowOptions, "missingColumns" | "format" | "sourceTable" | "decimals">;

const QUERY = new Map<string, keyof Query>([
  ["missing-columns", "missingColumns"],
  ["format", "format"],
  ["source-table", "sourceTable"],
  ["decimals", "decimals"],
]);

/** The component judges the values. */
export function queryOf({ method, url }: Request): Query {
  const query: Record<string, string> = {};
  for (const [name, value] of new URL(url).searchParams) {
    const option = QUERY.get(name);
    if (method !== "POST" || !option || option in query) {
      const message = `only a POST has a query, with each of these at most once: ${[...QUERY.keys()].join(", ")}`;
      throw new HttpError(400, "invalid-input", message);
    }
    query[option] = value;
  }
  return query;
}

export function idempotencyKey(request: Request): string | undefined {
  const key = request.headers.get("idempotency-key");
  if (key === null) return undefined;
  // Bytes that are not UTF-8 all become this character, so different keys would count as one.
  if (key.includes("\ufffd")) throw new HttpError(400, "invalid-input", "an Idempotency-Key must be UTF-8");
  if (key && new TextEncoder().encode(key).length <= LONGEST_KEY) return key;
  throw new HttpError(400, "invalid-input", `an Idempotency-Key has 1 to ${LONGEST_KEY} bytes`);
}

async function* chunksOf(request: Request): AsyncGenerator<Uint8Array> {
  const encoding = request.headers.get("content-encoding")?.toLowerCase() ?? "identity";
  if (encoding !== "identity") {
    throw new HttpError(415, "invalid-input", `send the body plain, not as ${encoding}`);
  }
  const body = request.body as ReadableStream<Uint8Array> | null;
  try {
    yield* body?.values({ preventCancel: true }) ?? [];
  } catch (error) {
    throw new HttpError(400, "invalid-input", `cannot read the body: ${(error as Error).message}`);
  }
}

/** The whole body, in chunks. */
export async function bodyOf(request: Request, limit: number, allowance: Allowance): Promise<Uint8Array[]> {
  const tooLarge = () => new HttpError(413, "invalid-input", `the body may have at most ${limit >> 20} MiB`);
  let allowed = Number(request.headers.get("content-length"));
  if (allowed > limit) throw tooLarge();
  await allowance.take(allowed);
  const chunks = [];
  let bytes = 0;
  for await (const chunk of chunksOf(request)) {
    bytes += chunk.length;
    if (bytes > limit) throw tooLarge();
    if (bytes > allowed) await allowance.take(bytes - allowed);
    allowed = Math.max(allowed, bytes);
    chunks.push(chunk);
  }
  return chunks;
}

export function checkLineLengths(chunks: Uint8Array[]): void {
  let [line, length] = [1, 0];
  for (const chunk of chunks) {
    for (let at = 0; at < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, at);
      length += (newline < 0 ? chunk.length : newline) - at;
      if (length > LONGEST_LINE) {
        throw new HttpError(413, "invalid-input", `line ${line} has more than ${LONGEST_LINE >> 20} MiB`);
      }
      if (newline < 0) break;
      [line, length, at] = [line + 1, 0, newline + 1];
    }
  }
}

/** A client that is answered while it still sends gets a reset connection, and never sees the answer. */
export async function discardBody({ body }: Request): Promise<void> {
  const discarding = body?.pipeTo(new WritableStream()).catch(() => undefined);
  await Promise.race([discarding, scheduler.wait(DISCARD_MILLIS)]);
}
