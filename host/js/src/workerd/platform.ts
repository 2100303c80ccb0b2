import { instantiate } from "../../generated/suspending/lakelet.js";
import { modules } from "../../generated/suspending/modules.js";
import { MiB } from "../bytes.js";
import { startGuest } from "../sandbox/guest.js";
import type { Platform } from "../sandbox/protocol.js";
import { sustain } from "./sustain.js";

// An isolate has 128 MB for all its requests, and each request six connections.
export const platform: Platform = {
  launch: (link, memoryLimit) => startGuest(instantiate, modules, link, memoryLimit),
  sustain,
  connections: 6,
  uploadBytes: 10 * MiB,
  memoryLimit: 96 * MiB,
  workMemory: 32 * MiB,
};
