// Where tables are: in the bound R2 bucket, or under WAREHOUSE_URL on any S3 endpoint.

import { LakeletError, messageOf } from "../errors.js";
import { Grant } from "../sandbox/grant.js";
import type { Service } from "../sandbox/protocol.js";
import { Requests } from "../sandbox/requests.js";
import { Session } from "../sandbox/session.js";
import { r2, type R2Binding } from "../stores/r2.js";
import type { S3Settings } from "../stores/s3-settings.js";
import { s3 } from "../stores/s3.js";
import type { BucketStore } from "../stores/store.js";
import { platform } from "../workerd/platform.js";
import { Refusal } from "./refusal.js";

export interface WarehouseSettings extends S3Settings {
  /** The R2 bucket that holds the tables. */
  WAREHOUSE?: R2Binding | undefined;
  /** Such as `s3://lake/warehouse`. It takes the place of the R2 bucket. */
  WAREHOUSE_URL?: string | undefined;
}

export function storeAt(settings: WarehouseSettings, folder: string): BucketStore {
  try {
    if (settings.WAREHOUSE_URL) return s3(`${settings.WAREHOUSE_URL.replace(/\/$/, "")}/${folder}`, settings);
    if (settings.WAREHOUSE) return r2(settings.WAREHOUSE, folder);
    throw new Error("it has neither an R2 binding WAREHOUSE nor a WAREHOUSE_URL");
  } catch (error) {
    throw new Refusal(500, "internal", `the service's settings are wrong: ${messageOf(error)}`);
  }
}

/** The folders just under a prefix, without listing what they hold. */
async function foldersIn(store: BucketStore, prefix: string): Promise<string[]> {
  const [requests, folders] = [new Requests(store, 1), [] as string[]];
  let next: string | undefined;
  do {
    const page = await requests
      .send("list", prefix, () => store.folders(prefix, next))
      .catch((error: unknown) => {
        throw new LakeletError("storage", messageOf(error));
      });
    folders.push(...page.folders);
    next = page.next;
  } while (next);
  return folders;
}

export async function listTables(settings: WarehouseSettings, patterns: string[]): Promise<Service.Response> {
  const warehouse = storeAt(settings, "");
  let folders: string[] = [];
  for (const database of (await foldersIn(warehouse, "")).filter((name) => name.endsWith(".db"))) {
    folders = folders.concat((await foldersIn(warehouse, `${database}/`)).map((table) => `${database}/${table}`));
  }
  const session = new Session(platform, warehouse, {});
  try {
    return (await session.use((generation) =>
      generation.call("service", "listTables", [
        generation.lend(warehouse, new Grant("other", ["read"])),
        folders,
        patterns,
      ]),
    )) as Service.Response;
  } finally {
    await session.close();
  }
}
