// Usage: node serve.js [PORT] [FOLDER]. The emulated bucket is kept in FOLDER, or else lasts as long as the process.

import { start, variables } from "./local.js";

const [port = "8787", folder] = process.argv.slice(2);

if (!process.env.LAKELET_TOKEN && !process.env.LAKELET_TOKENS)
  console.error("LAKELET_TOKEN is not set, so every request will be refused.");
try {
  const { url } = await start({ port: Number(port), bindings: variables(), r2Persist: folder });
  console.log(`Listening on ${url}`);
} catch (error) {
  console.error(`Cannot serve on port ${port}: ${error.message}`);
  process.exitCode = 1;
}
