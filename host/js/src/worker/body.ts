import { concat } from "../bytes.js";
import { messageOf } from "../errors.js";
import { sleep } from "../waiting.js";
import type { Allowance } from "./allowance.js";
import { Refusal } from "./refusal.js";

const DISCARD_MILLIS = 2000;

async function* chunksOf({ body }: Request): AsyncGenerator<Uint8Array> {
  try {
    yield* body?.values({ preventCancel: true }) ?? [];
  } catch (error) {
    throw new Refusal(400, "invalid-input", `cannot read the body: ${messageOf(error)}`);
  }
}

export async function bodyOf(request: Request, limit: number, allowance: Allowance): Promise<Uint8Array> {
  const tooLarge = () => new Refusal(413, "invalid-input", `the body may have at most ${limit >> 20} MiB`);
  const stated = Number(request.headers.get("content-length"));
  if (stated > limit) throw tooLarge();
  await allowance.take(stated);
  // With a stated length, the body is never held twice.
  const [start, rest] = [new Uint8Array(stated), [] as Uint8Array[]];
  let bytes = 0;
  for await (const chunk of chunksOf(request)) {
    if (bytes + chunk.length > limit) throw tooLarge();
    if (stated) {
      start.set(chunk, bytes);
    } else {
      await allowance.take(chunk.length);
      rest.push(chunk);
    }
    bytes += chunk.length;
  }
  if (bytes < stated) throw new Refusal(400, "invalid-input", "the body is shorter than its Content-Length");
  return stated ? start : concat(rest);
}

/** A client that is answered while it still sends gets a reset connection, and never sees the answer. */
export async function discardBody({ body }: Request): Promise<void> {
  const isOver = new AbortController();
  await Promise.race([body?.pipeTo(new WritableStream()).catch(() => undefined), sleep(DISCARD_MILLIS, isOver.signal)]);
  isOver.abort();
}
