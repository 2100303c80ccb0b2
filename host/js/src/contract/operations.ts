// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

import { operate, operateOn, operateWithWorkspace } from "../operate.js";
import type { Handle } from "../sandbox/handle.js";
import type { Exported } from "../sandbox/protocol.js";
import type * as Options from "./options.js";
import type * as Reports from "./reports.js";

/** The operations of a table, each of which takes options and gives a report. */
export class Operations {
  readonly #handle: Handle<Exported.Table>;

  /** @internal */
  constructor(handle: Handle<Exported.Table>) {
    this.#handle = handle;
  }

  /** Removes the rows for which `where` is true, in one commit. */
  deleteWhere(options: Options.EditOptions = {}): Promise<Reports.CommitReport> {
    return operateWithWorkspace(this.#handle, "deleteWhere", options);
  }

  /** Gives new values to the rows for which `where` is true, or to all rows, in one commit. */
  update(options: Options.UpdateOptions = {}): Promise<Reports.CommitReport> {
    return operateWithWorkspace(this.#handle, "update", options);
  }

  /** Lists the positions that commits have stored. */
  positions(): Promise<Reports.Positions> {
    return operate(this.#handle, "positions", {});
  }

  /**
   * Moves positions on without a snapshot, when the source had nothing for this table. Each counts for as long as
   * `previous-position` is the committed one.
   */
  advance(options: Options.PositionOptions = {}): Promise<Reports.Advanced> {
    return operate(this.#handle, "advance", options);
  }

  /** Lists the snapshots, newest first. */
  log(options: Options.LogOptions = {}): Promise<Reports.Log> {
    return operate(this.#handle, "log", options);
  }

  /** Lists the data files of a snapshot. */
  files(options: Options.FilesOptions = {}): Promise<Reports.Files> {
    return operate(this.#handle, "files", options);
  }

  /**
   * Checks a snapshot's claims against its files. In a backup it also checks the files of that restore point, or of
   * all if none is chosen.
   */
  verify(options: Options.Point = {}): Promise<Reports.Verification> {
    return operate(this.#handle, "verify", options);
  }

  /** Places postponed rows and compacts the buckets that need it, also under the table option `write-only`. */
  compact(options: Options.CompactOptions = {}): Promise<Reports.CompactReport> {
    return operateWithWorkspace(this.#handle, "compact", options);
  }

  /** Changes the count of buckets, and rewrites the rows to match in one snapshot. */
  rescale(options: Options.RescaleOptions): Promise<Reports.RescaleReport> {
    return operateWithWorkspace(this.#handle, "rescale", options);
  }

  /** Mends keys that are live twice or in two buckets, and a hash index, from the rows and in one snapshot. */
  repair(options: Options.RepairOptions = {}): Promise<Reports.RepairReport> {
    return operateWithWorkspace(this.#handle, "repair", options);
  }

  /** Removes expired transactions, and other files with Paimon's names that nothing refers to. */
  clean(options: Options.CleanOptions = {}): Promise<Reports.CleanReport> {
    return operate(this.#handle, "clean", options);
  }

  /** Says from metadata why the table is big, slow or stale. It lists all of the table's objects. */
  health(): Promise<Reports.Health> {
    return operate(this.#handle, "health", {});
  }

  /** Says what `table.maintain` has to do. If nothing has changed since that last finished, it takes a few requests. */
  needs(): Promise<Reports.Needs> {
    return operate(this.#handle, "needs", {});
  }

  /**
   * Compacts, makes scheduled tags, expires and cleans, as far as the table needs it. It works under `write-only`
   * too, and leaves to a streaming job of another engine what that job does itself.
   */
  maintain(options: Options.MaintainOptions = {}): Promise<Reports.MaintainReport> {
    return operateWithWorkspace(this.#handle, "maintain", options);
  }

  /**
   * Expires partitions, consumers and tags by the table's options, and then old snapshots with the files that only
   * they need. Without `keep` and `older-than`, the table's options also decide which snapshots go. It works under
   * `write-only` too, and finishes an expiry that crashed.
   */
  expire(options: Options.ExpireOptions = {}): Promise<Reports.ExpireReport> {
    return operate(this.#handle, "expire", options);
  }

  /**
   * Makes an earlier state the newest, as a new snapshot that copies back the files that have left the table. The
   * schema stays. One of `snapshot`, `tag` and `as-of` must be given.
   */
  rollback(options: Options.RollbackOptions = {}): Promise<Reports.RollbackReport> {
    return operate(this.#handle, "rollback", options);
  }

  /**
   * Names a snapshot, by default the newest, and keeps its files. If the snapshot expires first, that is a
   * conflict.
   */
  createTag(name: string, options: Options.TagOptions = {}): Promise<Reports.TagInfo> {
    return operateOn(this.#handle, "createTag", name, options);
  }

  /** Deletes a tag, and the files that only it needs. */
  deleteTag(name: string): Promise<Reports.DeleteTagReport> {
    return operateOn(this.#handle, "deleteTag", name, {});
  }

  /** Lists the tags. */
  tags(): Promise<Reports.Tags> {
    return operate(this.#handle, "tags", {});
  }

  /** Makes a branch that begins at a tag of the main branch, or is empty. */
  createBranch(name: string, options: Options.BranchOptions = {}): Promise<Reports.NewBranch> {
    return operateOn(this.#handle, "createBranch", name, options);
  }

  /** Deletes a branch, and the files that only it needs. */
  deleteBranch(name: string): Promise<Reports.DeleteReport> {
    return operateOn(this.#handle, "deleteBranch", name, {});
  }

  /** Lists the branches, without `main`. */
  branches(): Promise<Reports.Branches> {
    return operate(this.#handle, "branches", {});
  }

  /**
   * Gives the main branch the rows of this branch, as a new snapshot with copies of the files that it lacks. It
   * also gets the columns that the branch has added.
   */
  fastForward(name: string, options: Options.FastForwardOptions = {}): Promise<Reports.RollbackReport> {
    return operateOn(this.#handle, "fastForward", name, options);
  }

  /** Lists the consumers. */
  consumers(): Promise<Reports.Consumers> {
    return operate(this.#handle, "consumers", {});
  }

  /** Deletes a consumer, so that it holds no snapshot back. */
  deleteConsumer(name: string): Promise<Reports.ConsumerInfo> {
    return operateOn(this.#handle, "deleteConsumer", name, {});
  }

  /** Removes the rows that match from every file of the table, and gives up the snapshots that had them. */
  erase(options: Options.EraseOptions = {}): Promise<Reports.EraseReport> {
    return operateWithWorkspace(this.#handle, "erase", options);
  }
}
