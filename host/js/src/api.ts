// What the package exports in every runtime.

export type { CatalogOptions, RestCatalog } from "./catalog/catalog.js";
export type { CatalogStorage } from "./catalog/files.js";
export type { CommitQueue, Receipt } from "./commit-queue.js";
export type { Committer } from "./committer.js";
export { type ErrorKind, type ErrorPlace, LakeletError } from "./errors.js";
export type { Ingester } from "./ingester.js";
export type * from "./options.js";
export type { Reader } from "./reader.js";
export type * from "./contract/reports.js";
export type { Change, JsonLines, Row, Rows } from "./rows.js";
export type { Access } from "./sandbox/grant.js";
export type { TableOptions } from "./sandbox/session.js";
export { type Decoder, stage, type StagedFile } from "./staged.js";
export { memory } from "./stores/memory.js";
export { r2, type R2Binding } from "./stores/r2.js";
export type { S3Settings } from "./stores/s3-settings.js";
export { s3 } from "./stores/s3.js";
export {
  type BucketStore,
  type ByteRange,
  type ObjectInfo,
  type Page,
  type Parts,
  type Store,
  StoreRefusal,
} from "./stores/store.js";
export type { Table } from "./table.js";
export type { Prepared, Writer } from "./writer.js";
