// The HTTP service as a Cloudflare Worker. docs/guides/edge.md describes it.

import { createWorker } from "lakelet/worker";

export default createWorker() satisfies ExportedHandler;
