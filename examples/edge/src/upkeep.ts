// What the scheduled handler does for every table.

import type { Table } from "lakelet";

import { type Env, open, tableNames } from "./warehouse.js";

const TIMEOUT = "1min";
/** For each table. The isolate may be serving requests meanwhile. */
const COMPACTION = { maxBytes: "64MiB", memory: "16MiB", timeout: TIMEOUT };
/** Each snapshot takes about five storage calls, of which an invocation has a limited number. */
const MOST_EXPIRED = 100;

async function compact(table: Table, label: string): Promise<void> {
  const { buckets, pending } = await table.compact(COMPACTION);
  if (buckets || pending) console.log(`compacted ${label}: ${buckets} buckets, ${pending} left for later`);
}

async function expire(table: Table, label: string): Promise<void> {
  const { snapshots, files } = await table.expire({ limit: MOST_EXPIRED, timeout: TIMEOUT });
  if (snapshots) console.log(`expired ${label}: ${snapshots} snapshots, ${files} files`);
}

async function clean(table: Table, label: string): Promise<void> {
  const { files, bytes } = await table.clean({ timeout: TIMEOUT });
  if (files) console.log(`cleaned ${label}: ${files} files, ${bytes} bytes`);
}

/** Whether another engine's streaming job stands in the way. That job does its own upkeep. */
function isLeftToJob(error: unknown): boolean {
  return (error as { setting?: string }).setting === "beside-live-writer";
}

/** A failure stops neither the table's next step nor the other tables' upkeep. */
export async function keepUp(env: Env): Promise<void> {
  const failures = new Set<string>();
  // Cleaning one long history can use up the invocation's storage calls, so it comes last.
  for (const steps of [[compact, expire], [clean]]) {
    for await (const name of tableNames(env)) {
      const label = `${name.database}.${name.table}`;
      const note = (error: unknown) => {
        const text = `${label}: ${(error as Error).message}`;
        if (isLeftToJob(error)) console.log(`skipped ${text}`);
        else failures.add(text);
      };
      const warn = (warning: string) => {
        console.warn(warning);
      };
      try {
        await using table = await open(env, name, steps.includes(clean) ? null : warn);
        for (const step of steps) await step(table, label).catch(note);
      } catch (error) {
        if ((error as { kind?: string }).kind !== "not-found") note(error);
      }
    }
  }
  if (failures.size) throw new Error(`upkeep failed for ${[...failures].join("; ")}`);
}
