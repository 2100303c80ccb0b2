// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

export type Form = "value" | "names" | "repeated" | "partitions" | "parameters" | "record";

/** Each option's key in the pairs, and the form of its value. */
export const KEYS = new Map<string, readonly [string, Form]>([
  ["asOf", ["as-of", "value"]],
  ["besideLiveWriter", ["beside-live-writer", "value"]],
  ["branch", ["branch", "value"]],
  ["buckets", ["buckets", "value"]],
  ["cascade", ["cascade", "value"]],
  ["columns", ["columns", "names"]],
  ["comment", ["comment", "value"]],
  ["compact", ["compact", "value"]],
  ["compactMaxBytes", ["compact.max-bytes", "value"]],
  ["compactMemory", ["compact.memory", "value"]],
  ["compute", ["compute", "repeated"]],
  ["deferred", ["deferred", "value"]],
  ["deleteIf", ["delete-if", "value"]],
  ["deleteMissing", ["delete-missing", "value"]],
  ["dryRun", ["dry-run", "value"]],
  ["expire", ["expire", "value"]],
  ["folder", ["folder", "value"]],
  ["format", ["format", "value"]],
  ["from", ["from", "value"]],
  ["full", ["full", "value"]],
  ["identifier", ["identifier", "value"]],
  ["ifNotExists", ["if-not-exists", "value"]],
  ["insertIf", ["insert-if", "value"]],
  ["keep", ["keep", "value"]],
  ["key", ["key", "repeated"]],
  ["limit", ["limit", "value"]],
  ["location", ["location", "value"]],
  ["locked", ["locked", "value"]],
  ["matchColumns", ["match-columns", "value"]],
  ["matchNulls", ["match-nulls", "value"]],
  ["maxAge", ["max-age", "value"]],
  ["maxBytes", ["max-bytes", "value"]],
  ["maxFiles", ["max-files", "value"]],
  ["memory", ["memory", "value"]],
  ["merge", ["merge", "value"]],
  ["missingColumns", ["missing-columns", "value"]],
  ["olderThan", ["older-than", "value"]],
  ["on", ["on", "names"]],
  ["options", ["option.", "record"]],
  ["orcTimeZone", ["orc-time-zone", "value"]],
  ["overwrite", ["overwrite", "value"]],
  ["parameters", ["parameter.", "parameters"]],
  ["partition", ["partition.", "partitions"]],
  ["partitionBy", ["partition-by", "names"]],
  ["primaryKey", ["primary-key", "names"]],
  ["readSnapshot", ["read-snapshot", "value"]],
  ["retain", ["retain", "value"]],
  ["rewrite", ["rewrite", "value"]],
  ["rowKind", ["row-kind", "value"]],
  ["rowKindColumn", ["row-kind-column", "value"]],
  ["set", ["set", "repeated"]],
  ["snapshot", ["snapshot", "value"]],
  ["sortBy", ["sort-by", "names"]],
  ["tag", ["tag", "value"]],
  ["timeout", ["timeout", "value"]],
  ["to", ["to", "value"]],
  ["ttl", ["ttl", "value"]],
  ["updateIf", ["update-if", "value"]],
  ["user", ["user", "value"]],
  ["wait", ["wait", "value"]],
  ["where", ["where", "value"]],
  ["worker", ["worker", "value"]],
  ["writeCompute", ["write-compute", "repeated"]],
]);

/** The members of `PublishOptions`. */
export const PUBLISH = [
  "timeout",
  "expire",
  "compact",
  "compactMaxBytes",
  "compactMemory",
  "besideLiveWriter",
] as const;

/** The members of `CommitterOptions`. */
export const COMMITTER = [
  "user",
  "timeout",
  "expire",
  "compact",
  "compactMaxBytes",
  "compactMemory",
  "besideLiveWriter",
] as const;

/** The members of `CommitOptions`. */
export const COMMIT = ["identifier", "key", "overwrite", "partition", "readSnapshot"] as const;
