// The example worker, on a bucket that counts its calls and fails on request. Paths under /-/ control it.

import worker from "../../examples/edge/src/worker.ts";

let calls = [];
let faults = [];
let memories = [];
/** The longest chain of calls that has ended, each begun after the last had ended. */
let depth = 0;

WebAssembly.Memory = new Proxy(WebAssembly.Memory, {
  construct(Memory, args) {
    const memory = new Memory(...args);
    memories.push(new WeakRef(memory));
    return memory;
  },
});

const intervals = [];
globalThis.setInterval = new Proxy(setInterval, {
  apply(set, _, args) {
    intervals.push(set(...args));
    return intervals.at(-1);
  },
});

const EFFECTS = {
  // With no timer left, workerd finds the request hung and ends it, as a real limit would.
  end: () => new Promise(() => intervals.splice(0).forEach((interval) => clearInterval(interval))),
  throttle: () => Promise.reject(new Error("put: Reduce your concurrent request rate for the same object. (10058)")),
  deny: () => Promise.reject(new Error("put: Access Denied (10003)")),
  fail: () => Promise.reject(new Error("put: We encountered an internal error. Please try again. (10001)")),
  "keep-but-fail": (forward) => forward().then(EFFECTS.fail),
  delay: (forward, { millis }) => scheduler.wait(millis).then(forward),
};

async function watch(method, key, forward) {
  const call = { request: `${method} ${key}`, depth: depth + 1, time: Date.now() };
  calls.push(call);
  const isDue = ({ times, after }) => times !== 0 && (!after || calls.some(({ request }) => request.match(after)));
  const fault = faults.find((each) => call.request.match(each.pattern) && isDue(each));
  if (fault?.times) fault.times--;
  try {
    return await (fault ? EFFECTS[fault.effect](forward, fault) : forward());
  } finally {
    depth = Math.max(depth, call.depth);
  }
}

function watched(env) {
  const method = (name) => [
    name,
    (...args) => watch(name, args[0].prefix ?? args[0], () => env.WAREHOUSE[name](...args)),
  ];
  const methods = ["head", "get", "put", "list", "delete", "createMultipartUpload"].map(method);
  return { ...env, WAREHOUSE: Object.fromEntries(methods) };
}

const CONTROLS = {
  /** Sets the faults, and begins a new record of calls. Each has a `pattern` and an `effect`, and may have `times` and `after`. */
  async faults(request) {
    [faults, calls, depth] = [await request.json(), [], 0];
  },
  calls: () => calls,
  memories() {
    memories = memories.filter((memory) => memory.deref());
    return memories.map((memory) => memory.deref().buffer.byteLength);
  },
  scheduled: (_request, env) => worker.scheduled({}, env),
};

export default {
  async fetch(request, env) {
    const [, first, control] = new URL(request.url).pathname.split("/");
    if (first === "-") return Response.json((await CONTROLS[control](request, watched(env))) ?? null);
    return worker.fetch(request, watched(env));
  },
};
