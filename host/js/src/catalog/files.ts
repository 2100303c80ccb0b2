// A table's own store, with the options and the short-lived credentials that its catalog hands out.

import { LakeletError, messageOf } from "../errors.js";
import type { S3Settings } from "../stores/s3-settings.js";
import { s3 } from "../stores/s3.js";
import { type Store, StoreRefusal } from "../stores/store.js";
import type { Config } from "./client.js";

/** Java's `RESTTokenFileIO` asks again this long before a token expires, so servers have a new one by then. */
const LONGEST_MARGIN = 3_600_000;

const OF_S3 = /^(?:hadoop\.)?(?:fs\.)?s3a?\.(.+)$/;

/** By Paimon's and Hadoop's names, without their prefix and punctuation. Every endpoint is addressed by path. */
const S3_SETTINGS = new Map<string, keyof S3Settings | null>([
  ["accesskey", "AWS_ACCESS_KEY_ID"],
  ["secretkey", "AWS_SECRET_ACCESS_KEY"],
  ["sessiontoken", "AWS_SESSION_TOKEN"],
  ["endpoint", "AWS_ENDPOINT_URL_S3"],
  ["endpointregion", "AWS_REGION"],
  ["region", "AWS_REGION"],
  ["pathstyleaccess", null],
]);

/** The settings of S3, or a function that gives the store at a location. */
export type CatalogStorage = S3Settings | ((location: string) => Store);

export interface Token {
  token: Config;
  expiresAtMillis: unknown;
}

export function isOfS3(option: string): boolean {
  return OF_S3.test(option);
}

function s3Settings(config: Config): S3Settings {
  const settings: S3Settings = {};
  for (const [option, value] of Object.entries(config).filter(([option]) => isOfS3(option))) {
    const name = S3_SETTINGS.get(option.replace(OF_S3, "$1").replace(/[.-]/g, ""));
    if (name === undefined) throw new LakeletError("unsupported", `the package cannot honour the option \`${option}\``);
    if (name) settings[name] = name === "AWS_ENDPOINT_URL_S3" && !value.includes("://") ? `https://${value}` : value;
  }
  return settings;
}

/** Whoever gives a key or an endpoint gives all that goes with it. */
function overlaid(weaker: S3Settings, stronger: S3Settings): S3Settings {
  return {
    ...weaker,
    ...(stronger.AWS_ACCESS_KEY_ID && { AWS_SESSION_TOKEN: undefined }),
    ...(stronger.AWS_ENDPOINT_URL && { AWS_ENDPOINT_URL_S3: undefined }),
    ...Object.fromEntries(Object.entries(stronger).filter(([, value]) => value)),
  };
}

export class Stores {
  constructor(
    private readonly config: Config,
    private readonly storage: CatalogStorage,
    private readonly local: ((path: string) => Store) | undefined,
  ) {}

  at(location: string, credentials: Config = {}): Store {
    if (typeof this.storage === "function") return this.storage(location);
    if (this.local && location.startsWith("/")) return this.local(location);
    if (!/^s3a?:\/\//.test(location)) {
      const way = "give the catalog a function that makes the store at a location";
      throw new LakeletError("unsupported", `the package has no store for ${location}; ${way}`);
    }
    if (Object.keys(credentials).length && !Object.keys(credentials).some(isOfS3)) {
      const names = Object.keys(credentials).join(", ");
      throw new LakeletError("unsupported", `the package cannot use the credentials that the catalog gives (${names})`);
    }
    return s3(location, overlaid(overlaid(s3Settings(this.config), this.storage), s3Settings(credentials)));
  }

  /** Gives a function for the store at each moment, whose credentials it renews before they end. */
  leased(location: string, newToken: () => Promise<Token>): () => Promise<Store> {
    let lease: { files: Store; end: number } | undefined;
    let renewal = 0;
    // Half of the time that is left stays for the uploads under way.
    const postpone = (end: number) => (renewal = end - Math.min(Math.max(0, end - Date.now()) / 2, LONGEST_MARGIN));
    const renew = async () => {
      // Other calls go on with the old credentials meanwhile.
      if (lease) postpone(lease.end);
      try {
        const { token, expiresAtMillis } = await newToken();
        lease = { files: this.at(location, token), end: Number(String(expiresAtMillis)) };
        postpone(lease.end);
      } catch (error) {
        if (!lease) throw error;
        if (Date.now() >= lease.end) throw new StoreRefusal("failed", messageOf(error));
      }
      return lease.files;
    };
    let renewing: Promise<Store> | undefined;
    return async () => {
      if (lease && Date.now() < renewal) return lease.files;
      return (renewing ??= renew().finally(() => (renewing = undefined)));
    };
  }
}
