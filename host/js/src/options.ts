// The options of each call are its settings in camel case. This file adds what only this package has.

import type * as Declared from "./contract/options.js";
import type { Decoder } from "./staged.js";
import type { Store } from "./stores/store.js";

export type * from "./contract/options.js";

/** Such as `90s` or `1h`. */
export type Duration = string;

/** Such as `256MiB`, or a number of bytes. */
export type Size = string | number;

export type PartitionValue = string | number | bigint | boolean;

/** Selects partitions by column: one value, or any of several. Null is the table's `partition.default-name`. */
export type Partitions = Record<string, PartitionValue | readonly PartitionValue[]>;

/** A whole number is an integer, and a `Date` is an instant. Text is read as the type that it is compared with. */
export type Parameter = string | number | bigint | boolean | Date | Uint8Array | null;

/** Values by the names of their placeholders, or in the order of `$1`, `$2` and so on. An array is a list for IN. */
export type Parameters =
  Record<string, Parameter | readonly Parameter[]> | readonly (Parameter | readonly Parameter[])[];

export interface Definition extends Omit<Declared.CreateOptions, "location" | "locked" | "icebergCatalogs"> {
  /** Such as `id BIGINT NOT NULL, tags ARRAY<STRING>`, or an Arrow IPC stream, of which only the schema is read. */
  schema: string | Uint8Array;
}

interface Scratch {
  /** An empty store for temporary data. Without one, that data waits in memory. */
  scratch?: Store;
}

export interface WriterOptions extends Declared.WriterOptions, Scratch {}

export interface BackupOptions extends Declared.BackupOptions, Scratch {}

export interface IngesterOptions extends Declared.IngesterOptions, Scratch {
  /** For formats other than JSON lines and Arrow IPC streams. */
  decode?: Decoder;
}

/** `scan` and `changes` always give objects, so only their readers take `format`. */
export type ScanOptions = Omit<Declared.ScanOptions, "format"> & Scratch;
export type ScanReaderOptions = ScanOptions & Pick<Declared.Selection, "format">;
export type ChangesOptions = Omit<Declared.ChangesOptions, "format">;
export type ChangesReaderOptions = ChangesOptions & Pick<Declared.Selection, "format">;

export type CommitQueueOptions = Declared.RowOptions & Declared.PublishOptions;
