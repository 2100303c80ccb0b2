// The front of the HTTP service in a Cloudflare Worker. wit/service.wit says what a front does.

import { waitUntil } from "cloudflare:workers";

import { MiB } from "../bytes.js";
import type { Service } from "../sandbox/protocol.js";
import { Session } from "../sandbox/session.js";
import { memory } from "../stores/memory.js";
import { platform } from "../workerd/platform.js";
import { Allowance } from "./allowance.js";
import { bodyOf, discardBody } from "./body.js";
import { Endpoint, OpenEndpoints } from "./endpoint.js";
import { responseTo } from "./refusal.js";
import { keepUp } from "./upkeep.js";
import { listTables, storeAt, type WarehouseSettings } from "./warehouse.js";

/** What a request with an instance of its own counts for. */
const INSTANCE_BYTES = 4 * MiB;

export interface LimitedToken {
  token: string;
  /** Such as `shop.orders`, `logs.*` or `*`. */
  tables: string[];
  access: ("read" | "write" | "admin")[];
}

/** Each is also read from the worker's variable, secret or binding of that name. */
export interface WorkerSettings extends WarehouseSettings {
  /** The token that may do anything. */
  LAKELET_TOKEN?: string | undefined;
  /** A list, or its JSON. */
  LAKELET_TOKENS?: string | LimitedToken[] | undefined;
  /** The origins whose pages may call the service, with commas, or `*`. */
  LAKELET_CORS?: string | undefined;
}

export interface Handlers<Env> {
  fetch(request: Request, env: Env): Promise<Response>;
  scheduled(controller: unknown, env: Env): Promise<void>;
}

function accessSettings({ LAKELET_TOKEN, LAKELET_TOKENS, LAKELET_CORS }: WorkerSettings): [string, string][] {
  const given = Object.entries({ LAKELET_TOKEN, LAKELET_TOKENS, LAKELET_CORS }).filter(([, value]) => value);
  return given.map(([name, value]) => [name, typeof value === "string" ? value : JSON.stringify(value)]);
}

function whole({ status, headers, body, notes }: Service.Response, stream?: ReadableStream): Response {
  for (const note of notes) console.error(note);
  return new Response(stream ?? (body as BodyInit), { status, headers });
}

/** It has an instance of its own, so that it neither delays commits nor takes them down with it. */
async function answerApart(endpoint: Endpoint, request: Service.Request, allowance: Allowance): Promise<Response> {
  let sent: Promise<unknown> = Promise.resolve();
  try {
    await allowance.take(INSTANCE_BYTES);
    const response = await endpoint.answer(request);
    const length = Number(new Headers(response.headers).get("content-length"));
    if (response.body.length === length) return whole(response);
    const { readable, writable } = new FixedLengthStream(length);
    const send = async (output: WritableStreamDefaultWriter<Uint8Array>) => {
      try {
        for (let part: Uint8Array | undefined = response.body; part; part = await endpoint.more())
          await output.write(part);
        await output.close();
      } catch (error) {
        await output.abort(error);
      }
    };
    // It fails if the client has gone.
    sent = send(writable.getWriter()).catch(() => undefined);
    return whole(response, readable);
  } finally {
    waitUntil(sent.then(() => endpoint.session.close()).finally(allowance.keep()));
  }
}

/** Makes a worker's default export. What `configure` gives takes the place of the worker's own variables. */
export function createWorker<Env = unknown>(configure?: (env: Env) => WorkerSettings): Handlers<Env> {
  const settingsIn = (env: Env): WorkerSettings => ({ ...env, ...configure?.(env) });
  // The one instance that sees the service's tokens. It is lent no store.
  const [gate, writers] = [new Session(platform, memory(), {}), new OpenEndpoints()];

  async function follow(request: Request, head: Service.Head, verdict: Service.Verdict, settings: WorkerSettings) {
    const allowance = new Allowance();
    const release = allowance.keep();
    try {
      if (verdict.tag === "answer") {
        // So that the health route tells of wrong settings.
        if (verdict.val.status === 200) storeAt(settings, "");
        return whole(verdict.val);
      }
      if (verdict.tag === "list") {
        await allowance.take(INSTANCE_BYTES);
        return whole(await listTables(settings, verdict.val));
      }
      const [route, body] = [verdict.val, await bodyOf(request, verdict.val.mostBodyBytes, allowance)];
      if (route.writes) return whole(await writers.answer(settings, route, { head, body }));
      return await answerApart(new Endpoint(settings, route), { head, body }, allowance);
    } finally {
      release();
    }
  }

  async function answer(request: Request, settings: WorkerSettings): Promise<Response> {
    const { pathname, search } = new URL(request.url);
    const head = { method: request.method, target: pathname + search, headers: [...request.headers] };
    const { verdict, headers } = (await gate.use((generation) =>
      generation.call("service", "admit", [head, accessSettings(settings)]),
    )) as Service.Admission;
    const response = await follow(request, head, verdict, settings).catch(responseTo);
    for (const [name, value] of headers) response.headers.set(name, value);
    await discardBody(request);
    return response;
  }

  return {
    fetch(request, env) {
      const response = answer(request, settingsIn(env)).catch(responseTo);
      // A commit that others share must go on if this client hangs up.
      waitUntil(response);
      return response;
    },
    scheduled: (_controller, env) => keepUp(settingsIn(env)),
  };
}
