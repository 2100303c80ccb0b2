// What passes between the host and an instance of the component. All of it can cross a thread boundary.

import type { Error as ComponentError } from "../../generated/blocking/interfaces/lakelet-paimon-types.js";
import type { Sustain } from "../waiting.js";
import type { Host } from "./host.js";

export type * as Exported from "../../generated/blocking/interfaces/exports/lakelet-paimon-tables.js";
export type * as Service from "../../generated/blocking/interfaces/exports/lakelet-paimon-service.js";
export type {
  CatalogAnswer,
  Failure,
  ObjectInfo,
  Page,
  ReadRequest,
  Result,
} from "../../generated/blocking/interfaces/lakelet-paimon-storage.js";
export type { Settings } from "../../generated/blocking/interfaces/lakelet-paimon-types.js";

/** Stands for one of the component's resources. */
export interface Resource {
  resource: number;
}

/** Stands for a store that the host lends. */
export interface Loan {
  loan: number;
}

export interface Call {
  /** A resource, or else the interface or the class that has the function. */
  on: Resource | "tables" | "Table" | "service" | "Endpoint";
  /** `drop` drops the resource. */
  method: string;
  args: unknown[];
}

export type Answer = ({ value: unknown } | { error: ComponentError } | { trap: string }) & { memoryBytes?: number };

/** Reaches the host from the component's side. Where the host gives a promise, a link may block instead. */
export type HostLink = (...request: HostRequest) => unknown;
export type HostRequest = { [Name in keyof Host]: [Name, ...Parameters<Host[Name]>] }[keyof Host];

export interface Instance {
  /** Never rejects. One call must end before the next begins. */
  call(call: Call): Promise<Answer>;
  /** A call under way ends as a trap. */
  stop(): void;
}

/** What differs between runtimes. */
export interface Platform {
  launch(link: HostLink, memoryLimit: number): Promise<Instance>;
  sustain: Sustain;
  /** Stops the instance of a table that was never closed, where collecting its garbage would not. */
  unclosed?: FinalizationRegistry<{ stop(): void }>;
  /** How many of a table's requests are sent at once. */
  connections: number;
  /** How many bytes of a table may be on their way up. */
  uploadBytes: number;
  memoryLimit: number;
  /** The default for the `memory` of a writer or a compaction. */
  workMemory: number;
}
