// Bundles a page as a user would, and opens it in Chromium.

import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { chromium } from "playwright-core";
import { build, preview } from "vite";

export async function openSite(root, executablePath) {
  const folder = await mkdtemp(join(tmpdir(), "lakelet-browser-"));
  const config = { root, logLevel: "error", build: { outDir: join(folder, "site") }, worker: { format: "es" } };
  await build(config);
  const server = await preview({ ...config, preview: { host: "127.0.0.1", port: 0 } });
  // Without a profile, the origin's private files would be kept in memory.
  const browser = await chromium.launchPersistentContext(join(folder, "profile"), {
    executablePath,
    args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    handleSIGTERM: false,
  });
  const page = await browser.newPage();
  page.on("pageerror", console.error);
  await page.goto(server.resolvedUrls.local[0]);
  async function close() {
    await Promise.all([browser.close(), server.close()]);
    await rm(folder, { recursive: true });
  }
  return { page, close };
}
