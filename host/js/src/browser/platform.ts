import { files } from "../../generated/suspending/files.js";
import { instantiate } from "../../generated/suspending/lakelet.js";
import { MiB } from "../bytes.js";
import { startGuest } from "../sandbox/guest.js";
import type { Platform } from "../sandbox/protocol.js";

let compiled: Promise<Record<string, WebAssembly.Module>> | undefined;

async function compile(): Promise<Record<string, WebAssembly.Module>> {
  if (!("Suspending" in WebAssembly)) {
    throw new Error("this browser lacks JavaScript Promise Integration, which Chromium has from version 137");
  }
  const module = async ([name, file]: [string, URL]) =>
    [name, await WebAssembly.compileStreaming(fetch(file))] as const;
  return Object.fromEntries(await Promise.all(Object.entries(files).map(module)));
}

export const platform: Platform = {
  async launch(link, memoryLimit) {
    // After a failed download, the next table tries again.
    compiled ??= compile().catch((error: unknown) => {
      compiled = undefined;
      throw error;
    });
    return startGuest(instantiate, await compiled, link, memoryLimit);
  },
  sustain: (work) => work,
  // A browser opens no more to one host.
  connections: 6,
  uploadBytes: 32 * MiB,
  memoryLimit: 2048 * MiB,
  workMemory: 256 * MiB,
};
