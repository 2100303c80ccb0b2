// A table's endpoint in an instance of the component, and those that this isolate keeps between requests.

import { waitUntil } from "cloudflare:workers";

import { Batches, type Member } from "../batches.js";
import { MiB } from "../bytes.js";
import { Grant } from "../sandbox/grant.js";
import { Handle } from "../sandbox/handle.js";
import { Hints } from "../sandbox/hints.js";
import type { Service } from "../sandbox/protocol.js";
import { Session } from "../sandbox/session.js";
import { settingsOf } from "../settings.js";
import { platform } from "../workerd/platform.js";
import { storeAt, type WarehouseSettings } from "./warehouse.js";

/** Half of the isolate's. Past it one request fails; past the isolate's own limit, all of them would. */
const MEMORY_LIMIT = 64 * MiB;
/** An instance's memory never shrinks, so idle ones are closed once together they hold more than this. */
const IDLE_BYTES = 24 * MiB;

type Waiting = Member<Service.Response> & { request: Service.Request };

export class Endpoint {
  readonly session: Session;
  readonly #handle: Handle<Service.Endpoint>;
  readonly #batches: Batches<Service.Response, Waiting>;
  users = 0;

  constructor(settings: WarehouseSettings, route: Pick<Service.Route, "folder" | "rejectsFolder">) {
    const [table, rejects] = [storeAt(settings, route.folder), storeAt(settings, route.rejectsFolder)];
    const hints = new Hints(rejects, platform.sustain);
    this.session = new Session(platform, table, { memoryLimit: MEMORY_LIMIT });
    this.#handle = new Handle(this.session, "endpoint", (generation) =>
      generation.call("Endpoint", "open", [
        this.session.lendTable(generation),
        generation.lend(rejects, new Grant("other"), hints),
        settingsOf({ location: table.url, rejectsLocation: rejects.url }),
      ]),
    );
    const attempt = async (batch: Waiting[]) => {
      const responses = await this.#handle.call(
        "answer",
        batch.map(({ request }) => request),
      );
      for (const [place, member] of batch.entries()) member.outcome ??= responses[place] ?? new Error("no answer");
      return batch;
    };
    this.#batches = new Batches(platform.sustain, { mostBytes: 8 * MiB, attempt });
  }

  answer(request: Service.Request): Promise<Service.Response> {
    return this.#batches.submit({ request, bytes: request.body.length });
  }

  more(): Promise<Uint8Array | undefined> {
    return this.#handle.call("more");
  }
}

/** The endpoints that take rows. They stay open, so that requests share commits and those need few storage calls. */
export class OpenEndpoints {
  /** By their folders, with the least recently used first. */
  readonly #endpoints = new Map<string, Endpoint>();

  async answer(settings: WarehouseSettings, route: Service.Route, request: Service.Request): Promise<Service.Response> {
    const endpoint = this.#endpoints.get(route.folder) ?? new Endpoint(settings, route);
    this.#endpoints.delete(route.folder);
    this.#endpoints.set(route.folder, endpoint);
    endpoint.users++;
    try {
      return await endpoint.answer(request);
    } finally {
      endpoint.users--;
      this.#closeSurplus();
    }
  }

  #closeSurplus(): void {
    let kept = 0;
    for (const [folder, { session, users }] of [...this.#endpoints].reverse()) {
      if (users) continue;
      if (session.memoryBytes && kept + session.memoryBytes <= IDLE_BYTES) {
        kept += session.memoryBytes;
      } else {
        this.#endpoints.delete(folder);
        waitUntil(session.close());
      }
    }
  }
}
