// Runs a worker in workerd on this machine, with an emulated R2 and no other connection of its own.

import { readFile } from "node:fs/promises";
import { join, relative, resolve } from "node:path";

import { build } from "esbuild";
import { Miniflare } from "miniflare";

const ROOT = resolve(import.meta.dirname, "../..");

export const settings = JSON.parse(await readFile(join(import.meta.dirname, "wrangler.json"), "utf8"));

/** Bundles as wrangler does: one script, and each WebAssembly module by itself. */
export async function bundle(entry = join(import.meta.dirname, settings.main)) {
  const binaries = new Set();
  const keepApart = ({ path, resolveDir }) => {
    const name = relative(ROOT, resolve(resolveDir, path));
    binaries.add(name);
    return { path: `./${name}`, external: true };
  };
  const { outputFiles } = await build({
    entryPoints: [entry],
    bundle: true,
    write: false,
    format: "esm",
    target: "es2024",
    minify: settings.minify,
    conditions: ["workerd", "worker", "browser"],
    external: ["cloudflare:workers"],
    plugins: [{ name: "wasm", setup: (builder) => builder.onResolve({ filter: /\.wasm$/ }, keepApart) }],
  });
  const modules = [{ type: "ESModule", path: join(ROOT, "worker.js"), contents: outputFiles[0].text }];
  for (const name of binaries) {
    modules.push({ type: "CompiledWasm", path: join(ROOT, name), contents: await readFile(join(ROOT, name)) });
  }
  return modules;
}

/** `options` are Miniflare's. The URL leads straight to the worker, past Miniflare's own front. */
export async function start({ entry, port = 0, ...options } = {}) {
  const miniflare = new Miniflare({
    host: "127.0.0.1",
    cf: false,
    modulesRoot: ROOT,
    modules: options.modules ?? (await bundle(entry)),
    compatibilityDate: settings.compatibility_date,
    r2Buckets: Object.fromEntries(settings.r2_buckets.map((bucket) => [bucket.binding, bucket.bucket_name])),
    inspectorHost: "127.0.0.1",
    unsafeDirectSockets: [{ host: "127.0.0.1", port }],
    ...options,
  });
  try {
    return { miniflare, url: (await miniflare.unsafeGetDirectURL()).origin };
  } catch (error) {
    await miniflare.dispose().catch(() => undefined);
    throw error;
  }
}

/** The environment variables that the worker reads. */
export function variables() {
  const isWanted = (name) => /^(LAKELET_(TOKENS?|CORS)|WAREHOUSE_URL|AWS_.*)$/.test(name);
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => isWanted(name)));
}
