// The component's imports in the shape that jco's bindings expect. Each hands its call to the host.

import type { Failure, HostLink, ReadRequest, Result, Settings } from "./protocol.js";

/** The most that one call of `getRandomValues` gives. */
const RANDOM_BYTES = 65_536;

export function importsFor(host: HostLink) {
  let uploads = 0;

  class Upload {
    readonly id = ++uploads;
    write = (bytes: Uint8Array) => host("writeUpload", this.id, bytes);
    finish = () => host("finishUpload", this.id);
    [Symbol.dispose] = () => host("dropUpload", this.id);
  }

  class Store {
    constructor(readonly loan: number) {}
    read = (requests: ReadRequest[]) => host("read", this.loan, requests);
    inspect = (paths: string[]) => host("inspect", this.loan, paths);
    list = (folder: string, next: string | undefined) => host("list", this.loan, folder, next);
    put = (path: string, bytes: Uint8Array) => host("put", this.loan, path, bytes);
    flush = () => host("flush", this.loan);
    publish = (path: string, bytes: Uint8Array, context: Settings) => host("publish", this.loan, path, bytes, context);
    replace = (path: string, bytes: Uint8Array) => host("replace", this.loan, path, bytes);
    delete = (paths: string[]) => host("delete", this.loan, paths);
    latestSnapshot = (branch: string) => host("latestSnapshot", this.loan, branch);
    [Symbol.dispose] = () => host("dropStore", this.loan);

    upload(path: string) {
      const upload = new Upload();
      const begun = host("beginUpload", this.loan, upload.id, path) as Result<undefined, Failure>;
      return begun.tag === "ok" ? upload : begun;
    }
  }

  /** This host makes none: an instance has one thread. */
  class Pool {
    threads = () => 0;
  }

  return {
    "lakelet:paimon/storage": { Store, Upload },
    "lakelet:paimon/runtime": {
      Pool,
      pause: (milliseconds: number) => host("pause", milliseconds),
      cancelled: () => host("cancelled"),
      progress: (stage: string, done: bigint, total: bigint) => host("progress", stage, done, total),
      reportBug: (message: string) => host("reportBug", message),
    },
    "wasi:clocks/monotonic-clock": { now: () => BigInt(Math.floor(performance.now() * 1000)) * 1000n },
    "wasi:clocks/wall-clock": {
      now() {
        const millis = Date.now();
        return { seconds: BigInt(Math.floor(millis / 1000)), nanoseconds: (millis % 1000) * 1e6 };
      },
    },
    "wasi:random/random": {
      getRandomBytes(length: bigint) {
        if (length > RANDOM_BYTES) throw new Error(`the component asked for more than ${RANDOM_BYTES} random bytes`);
        return crypto.getRandomValues(new Uint8Array(Number(length)));
      },
    },
  };
}
