import type { ErrorKind as ComponentErrorKind } from "../generated/blocking/interfaces/lakelet-paimon-types.js";

/** What went wrong, sorted by what to do next. `sandbox` is a trap or a passed limit; wit/world.wit explains the rest. */
export type ErrorKind = ComponentErrorKind | "sandbox";

export interface ErrorPlace {
  /** Counted from 1 over the transaction, or over one request to a `CommitQueue`. */
  row?: number | undefined;
  /** A path such as `address.zip` or `tags[2]`. */
  column?: string | undefined;
  /** The table option at fault. */
  option?: string | undefined;
  /** The file, relative to the table. */
  path?: string | undefined;
  /** The setting at fault, or the one that would allow the call, as in `missing-columns`. */
  setting?: string | undefined;
}

/** A failed call has committed nothing, unless its kind is `unknown-outcome`. */
export class LakeletError extends Error implements ErrorPlace {
  override readonly name = "LakeletError";
  readonly row: number | undefined;
  readonly column: string | undefined;
  readonly option: string | undefined;
  readonly path: string | undefined;
  readonly setting: string | undefined;

  /** @param reason The message without its row and column. */
  constructor(
    readonly kind: ErrorKind,
    readonly reason: string,
    { row, column, option, path, setting }: ErrorPlace = {},
  ) {
    const place = [row && `row ${row}`, column && `column ${column}`].filter(Boolean).join(", ");
    super(place ? `${place}: ${reason}` : reason);
    this.row = row;
    this.column = column;
    this.option = option;
    this.path = path;
    this.setting = setting;
  }
}

export function invalid(reason: string, place?: ErrorPlace): LakeletError {
  return new LakeletError("invalid-input", reason, place);
}

export function hasKind(error: unknown, ...kinds: ErrorKind[]): error is LakeletError {
  return error instanceof LakeletError && kinds.includes(error.kind);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
