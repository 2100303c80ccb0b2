// Usage: node driver.js CHROMIUM. Serves actions.js from a worker of a page.

import { createServer } from "node:http";
import { text } from "node:stream/consumers";

import { openSite } from "./site.js";

const { page, close } = await openSite(import.meta.dirname, process.argv[2]);
// Vite has a listener of its own, which would not wait for the browser.
process.removeAllListeners("SIGTERM").on("SIGTERM", () => close().finally(process.exit));
const server = createServer(async (request, response) => {
  response.end(await page.evaluate((json) => globalThis.perform(json), await text(request)));
});
server.listen(0, "127.0.0.1", () => console.log(`Listening on http://127.0.0.1:${server.address().port}`));
