// What the scheduled handler does for every table.

import { messageOf } from "../errors.js";
import type { Service } from "../sandbox/protocol.js";
import { Endpoint } from "./endpoint.js";
import { listTables, type WarehouseSettings } from "./warehouse.js";

/** An invocation may last 15 minutes. What is left then waits for the next. */
const STEPPING_MILLIS = 10 * 60_000;

interface TableName {
  database: string;
  table: string;
}

interface Step {
  finished: boolean;
  warnings: string[];
}

function reportOf({ status, body }: Service.Response): unknown {
  const report = JSON.parse(new TextDecoder().decode(body)) as { error?: Error };
  if (status !== 200) throw new Error(report.error?.message);
  return report;
}

async function step(settings: WarehouseSettings, { database, table }: TableName, cleans: boolean): Promise<Step> {
  const folder = `${database}.db/${table}`;
  const endpoint = new Endpoint(settings, { folder, rejectsFolder: folder });
  const head = { method: "POST", target: `/${database}/${table}/upkeep?clean=${String(cleans)}`, headers: [] };
  try {
    return reportOf(await endpoint.answer({ head, body: new Uint8Array() })) as Step;
  } finally {
    await endpoint.session.close();
  }
}

/** The tables take turns, so that neither a large one nor a failure holds up the others. */
export async function keepUp(settings: WarehouseSettings): Promise<void> {
  const [began, failures] = [Date.now(), [] as string[]];
  const { tables } = reportOf(await listTables(settings, ["*"])) as { tables: TableName[] };
  // An invocation can run out of storage calls, so no table is always the last.
  tables.push(...tables.splice(0, Math.floor(Math.random() * tables.length)));
  // Cleaning one long history can use those up, so each table is cleaned last.
  const [stepping, cleaning] = [tables, [] as TableName[]];
  while (Date.now() - began < STEPPING_MILLIS) {
    const cleans = !stepping.length;
    const name = (cleans ? cleaning : stepping).shift();
    if (!name) break;
    const label = `${name.database}.${name.table}`;
    try {
      const { finished, warnings, ...counts } = await step(settings, name, cleans);
      if (Object.values(counts).some(Boolean)) console.log(`${label}: ${JSON.stringify(counts)}`);
      if (cleans) for (const warning of warnings) console.warn(`${label}: ${warning}`);
      else (finished ? cleaning : stepping).push(name);
    } catch (error) {
      failures.push(`${label}: ${messageOf(error)}`);
    }
  }
  if (failures.length) throw new Error(`upkeep failed for ${failures.join("; ")}`);
}
