// The side of the component. In Node it runs on a thread of its own.

import type { ImportObject, instantiate } from "../../generated/blocking/lakelet.js";
import { initialPages } from "../../generated/memory.js";
import { messageOf } from "../errors.js";
import { importsFor } from "./imports.js";
import type { Answer, Call, HostLink, Instance, Loan, Resource } from "./protocol.js";

const PAGE_BYTES = 65_536;
const MOST_PAGES = 65_536;

export const LEAST_MEMORY = initialPages * PAGE_BYTES;

type Methods = Record<string | symbol, (...args: unknown[]) => unknown>;

export async function startGuest(
  bindings: (...args: Parameters<typeof instantiate>) => unknown,
  modules: Record<string, WebAssembly.Module>,
  host: HostLink,
  memoryLimit: number,
): Promise<Instance> {
  const maximum = Math.min(Math.floor(memoryLimit / PAGE_BYTES), MOST_PAGES);
  const memory = new WebAssembly.Memory({ initial: initialPages, maximum });
  const imports = importsFor(host);
  const {
    tables,
    service,
    _util: control,
  } = (await bindings(
    (name) => modules[name] as WebAssembly.Module,
    imports as unknown as ImportObject,
    (module, given) => WebAssembly.instantiate(module, { ...(given as WebAssembly.Imports), host: { memory } }),
  )) as Awaited<ReturnType<typeof instantiate>>;

  // Holding them keeps jco's finalizers from entering the instance in the middle of another call.
  const resources = new Map<number, Methods>();
  const owners = { tables, service, Table: tables.Table, Endpoint: service.Endpoint };
  const kinds = [tables.Table, tables.Writer, tables.Committer, tables.Ingester, tables.Reader, service.Endpoint];
  let made = 0;

  function lowered(arg: unknown): unknown {
    const { resource, loan } = (arg ?? {}) as Partial<Resource & Loan>;
    return resource ? resources.get(resource) : loan ? new imports["lakelet:paimon/storage"].Store(loan) : arg;
  }

  function lifted(value: unknown): unknown {
    if (!kinds.some((kind) => value instanceof kind)) return value;
    resources.set(++made, value as Methods);
    return { resource: made };
  }

  async function perform({ on, method, args }: Call): Promise<Answer> {
    try {
      const target = (typeof on === "string" ? owners[on] : resources.get(on.resource)) as Methods;
      const action = target[method === "drop" ? Symbol.dispose : method];
      if (!action) throw new Error(`the component has no function ${method}`);
      if (typeof on !== "string" && method === "drop") resources.delete(on.resource);
      return { value: lifted(await action.apply(target, args.map(lowered))) };
    } catch (thrown) {
      // The bindings throw the component's own errors as plain records.
      const isRecord = !(thrown instanceof Error) && thrown instanceof Object && "details" in thrown;
      return isRecord ? ({ error: thrown } as Answer) : { trap: messageOf(thrown) };
    }
  }

  return {
    call: async (call) => ({ ...(await perform(call)), memoryBytes: memory.buffer.byteLength }),
    stop() {
      control.stop();
    },
  };
}
