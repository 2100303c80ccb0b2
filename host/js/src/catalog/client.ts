// Requests to a REST catalog, and what their failures allow us to conclude.

import { parse } from "lossless-json";

import { invalid, LakeletError, messageOf } from "../errors.js";
import { retrying } from "../sandbox/requests.js";
import { neverConnected, StoreRefusal } from "../stores/store.js";

const TIMEOUT_MILLIS = 90_000;

/** Options by Paimon's names. */
export type Config = Record<string, string>;

/** The catalog has surely changed nothing. Any other error leaves that in doubt. */
export class CatalogRefusal extends StoreRefusal {
  constructor(
    readonly status: number,
    /** What kind of thing is missing or in the way, in upper case. */
    readonly resource: string,
    message: string,
  ) {
    super(status === 429 ? "busy" : status === 401 || status === 403 ? "denied" : "failed", message);
  }
}

export function hasStatus(error: unknown, status: number): error is CatalogRefusal {
  return error instanceof CatalogRefusal && error.status === status;
}

export function withPrefix(config: Config, prefix: string): Config {
  const members = Object.entries(config).filter(([name]) => name.startsWith(prefix));
  return Object.fromEntries(members.map(([name, value]) => [name.slice(prefix.length), value]));
}

/** For a call of the user's own. `meanings` has the errors that some statuses stand for. */
export async function explained<T>(call: Promise<T>, meanings: Record<number, LakeletError> = {}): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof LakeletError) throw error;
    if (!(error instanceof StoreRefusal)) {
      throw new LakeletError("unknown-outcome", `cannot tell whether the catalog made the change: ${messageOf(error)}`);
    }
    const status = error instanceof CatalogRefusal ? error.status : 0;
    const kind = status === 400 ? "invalid-input" : status === 501 ? "unsupported" : "storage";
    throw meanings[status] ?? new LakeletError(kind, error.message);
  }
}

export class Client {
  readonly #base: string;
  readonly #headers: Headers;
  readonly #secrets: string[];

  constructor(
    readonly config: Config,
    uri = config.uri ?? "",
  ) {
    // The URL is not repeated, since what is wrong with it may be a password.
    if (!/^https?:\/\/[^@?#]+$/i.test(uri) || !URL.canParse(uri)) {
      throw invalid("write the catalog's `uri` as https://host/path, and give credentials as the option `token`");
    }
    this.#base = uri.replace(/\/$/, "");
    const own = { ...withPrefix(config, "header."), ...(config.token && { authorization: `Bearer ${config.token}` }) };
    try {
      this.#headers = new Headers({ "content-type": "application/json", ...own });
    } catch {
      throw invalid("the catalog's token or one of its headers has a character that HTTP forbids");
    }
    // Any header may hold a key, alone or after a word such as `Basic`. Short ones would blank out ordinary words.
    const words = Object.values(withPrefix(config, "header.")).flatMap((value) => value.split(" "));
    this.#secrets = [...words.filter((word) => word.length >= 6), ...(config.token ? [config.token] : [])];
  }

  /** A client with the server's defaults under the user's options, and its overrides above them. */
  async configured(): Promise<Client> {
    const { warehouse } = this.config;
    const url = `${this.#base}/v1/config${warehouse ? `?warehouse=${encodeURIComponent(warehouse)}` : ""}`;
    const missing = invalid(`${this.#base} is no Paimon REST catalog, or has no such \`warehouse\``);
    const served = (await explained(this.#read(url), { 404: missing })) as Record<string, object | null>;
    const all = Object.entries({ ...served.defaults, ...this.config, ...served.overrides } as Record<string, unknown>);
    return new Client(Object.fromEntries(all.filter(([, value]) => typeof value === "string")) as Config, this.#base);
  }

  /** Its numbers keep their digits, as `lossless-json` has them. It fails only with a `StoreRefusal`. */
  get(path: string[], query = ""): Promise<unknown> {
    return this.#read(this.#url(path) + query);
  }

  /** The names on all pages. The answer's member is called like the path's last part. */
  async list(path: string[]): Promise<string[]> {
    const [names, seen] = [[] as string[][], new Set<string>()];
    for (let query = ""; ;) {
      const page = (await this.get(path, query)) as Record<string, string[] | undefined> & { nextPageToken?: string };
      names.push(page[path.at(-1) ?? ""] ?? []);
      if (!page.nextPageToken) return names.flat().sort();
      if (seen.has(page.nextPageToken)) throw new StoreRefusal("failed", "the catalog's pages go round in a circle");
      seen.add(page.nextPageToken);
      query = `?pageToken=${encodeURIComponent(page.nextPageToken)}`;
    }
  }

  /** It is sent again only if it surely had no effect. */
  change(method: "POST" | "DELETE", path: string[], body?: string): Promise<unknown> {
    const isBusy = (error: unknown) => error instanceof StoreRefusal && error.kind === "busy";
    return retrying(() => this.#send(method, this.#url(path), body), isBusy);
  }

  #url(path: string[]): string {
    const parts = [...(this.config.prefix ? [this.config.prefix] : []), ...path];
    return `${this.#base}/v1/${parts.map(encodeURIComponent).join("/")}`;
  }

  #read(url: string): Promise<unknown> {
    return retrying(() => this.#send("GET", url)).catch((error: unknown) => {
      throw error instanceof CatalogRefusal ? error : new StoreRefusal("failed", messageOf(error));
    });
  }

  async #send(method: string, url: string, body?: string): Promise<unknown> {
    let status: number, text: string;
    try {
      const options = { method, headers: this.#headers, body, signal: AbortSignal.timeout(TIMEOUT_MILLIS) };
      const response = await fetch(url, { ...options, redirect: "manual", cache: "no-store" });
      [status, text] = [response.status, await response.text()];
    } catch (error) {
      const message = `the catalog at ${this.#base} gave no answer: ${messageOf((error as Error).cause ?? error)}`;
      throw neverConnected(error) ? new StoreRefusal("busy", message) : new Error(message);
    }
    let answer: unknown;
    try {
      answer = parse(text || "{}");
    } catch {
      // The parser's message would quote the text, which may hold a credential.
    }
    if (status < 200 || status >= 300) throw this.#errorOf(status, url, answer);
    if (!(answer instanceof Object)) throw new Error("the catalog's answer does not follow Paimon's REST API");
    return answer;
  }

  /** Of the body only `message` is shown, since a gateway's page may repeat the request. */
  #errorOf(status: number, url: string, answer: unknown): Error {
    const { message: said, resourceType } = (answer ?? {}) as Record<string, unknown>;
    const shown = typeof said === "string" && this.#secrets.reduce((text, key) => text.replaceAll(key, "***"), said);
    const advice =
      status === 401 ? "; check the option `token`" : status === 403 ? "; check what the token permits" : "";
    const message = `the catalog answered ${status}${shown ? `: ${shown}` : ""}${advice}`;
    // 408 and 499 are timeouts. A proxy may answer 429 after passing a commit on.
    const isUnclear =
      status === 408 || (status >= 499 && status !== 501) || (status === 429 && url.endsWith("/commit"));
    return isUnclear ? new Error(message) : new CatalogRefusal(status, String(resourceType).toUpperCase(), message);
  }
}
