// lakelet writes Apache Paimon tables. docs/guides/c.md is the manual.
//
// Errors    A function that can fail returns NULL, or a lakelet_error for the caller to free. After a failure,
//           the pointers that it would have given are NULL.
// Pointers  Each is NULL, or valid until the call returns. NULL in place of a required argument is an error.
// Text      All text is UTF-8 and ends in a zero byte. The library copies what it needs.
// Settings  An array of names and values in turn, ended by NULL: {"memory", "256MiB", NULL}. NULL alone is none.
//           An unknown name is an error.
// Reports   A JSON object, to be freed with lakelet_string_free. Pass NULL if you want none.
// Threads   A table may be used by many threads, whose calls take turns. A writer serves one thread at a time.
// Freeing   Every free function takes NULL, and handles may be freed in any order.

#ifndef LAKELET_H
#define LAKELET_H

// Generated from host/c/src by `make header`.

#include <stddef.h>
#include <stdint.h>

// Arrow's C Data and Stream interfaces, under the guards that all their definitions share.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
#define ARROW_FLAG_DICTIONARY_ORDERED 1
#define ARROW_FLAG_NULLABLE 2
#define ARROW_FLAG_MAP_KEYS_SORTED 4

struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
    int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
    const char *(*get_last_error)(struct ArrowArrayStream *);
    void (*release)(struct ArrowArrayStream *);
    void *private_data;
};
#endif

// What went wrong, sorted by what the caller does next. Later versions may add kinds.
typedef enum {
    // The kind of a NULL error.
    LAKELET_OK = 0,
    // Fix the rows, the definition, the settings or the message.
    LAKELET_INVALID_INPUT = 1,
    // The table or its location needs a feature that this build lacks.
    LAKELET_UNSUPPORTED = 2,
    // The table or snapshot does not exist.
    LAKELET_NOT_FOUND = 3,
    // The table exists already.
    LAKELET_ALREADY_EXISTS = 4,
    // Other work came first. Start the transaction again.
    LAKELET_CONFLICT = 5,
    // The commit may have landed. Repeat it with the same user and identifier, or the same messages.
    LAKELET_UNKNOWN_OUTCOME = 6,
    // A store failed or refused.
    LAKELET_STORAGE = 7,
    // A file of the table is damaged or missing.
    LAKELET_CORRUPT = 8,
    // lakelet_cancel was called.
    LAKELET_CANCELLED = 9,
    // A bug.
    LAKELET_INTERNAL = 10,
    // The component trapped or passed a limit. The table's handle still works.
    LAKELET_SANDBOX = 11,
} lakelet_error_kind;

// A failed call. Its texts live until it is freed, and hold no credential.
typedef struct lakelet_error lakelet_error;

// An open table, with one instance of the component. Open it again for work that should run at the same time.
typedef struct lakelet_table lakelet_table;

// Writes one transaction after another. Preparing, committing and aborting each end one.
//
// Values are checked in the background, so a bad one may fail a later call. Once a write has
// failed, every call repeats its error until lakelet_writer_abort.
typedef struct lakelet_writer lakelet_writer;

// A prepared transaction. Its bytes are opaque, checksummed and bound to their table.
typedef struct {
    const uint8_t *data;
    size_t length;
} lakelet_message;

// Takes one warning, whose text lasts until it returns. It runs on the thread of the call that warns.
typedef void (*lakelet_warning_handler)(const char *text, void *data);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". Do not free it.
const char *lakelet_version(void);

// Frees a report.
void lakelet_string_free(char *text);

// Phase two: commits prepared transactions as one. Where they share a key, the later in the list wins.
// Repeating it has no second effect, and a failure leaves them prepared.
//
// Settings: `user` with `identifier`, `key`, `overwrite`, `partition.<column>`, `read-snapshot`, `timeout`,
// `compact`, `expire`.
lakelet_error *lakelet_commit(const lakelet_table *table,
                              const lakelet_message *messages,
                              size_t count,
                              const char *const *settings,
                              char **report);

// Voids prepared transactions and removes their files. Committed ones are left alone.
lakelet_error *lakelet_abort(const lakelet_table *table, const lakelet_message *messages, size_t count, char **report);

// Frees the bytes of a message that lakelet_writer_prepare gave, and empties it.
void lakelet_message_free(lakelet_message *message);

// What the caller does next.
lakelet_error_kind lakelet_error_get_kind(const lakelet_error *error);

// The cause for people, with its row and column.
const char *lakelet_error_get_message(const lakelet_error *error);

// The row at fault, counted from 1 over the whole transaction, or 0.
uint64_t lakelet_error_get_row(const lakelet_error *error);

// The column at fault, such as "address.zip", or NULL.
const char *lakelet_error_get_column(const lakelet_error *error);

// The table option at fault, or NULL.
const char *lakelet_error_get_option(const lakelet_error *error);

// The table's file at fault, or NULL.
const char *lakelet_error_get_path(const lakelet_error *error);

// The setting at fault, or the one that would allow the call, or NULL.
const char *lakelet_error_get_setting(const lakelet_error *error);

// Frees an error and its texts.
void lakelet_error_free(lakelet_error *error);

// Reads a snapshot as an Arrow stream, for the caller to release.
//
// Settings: `snapshot`, `tag` or `as-of`; `columns`, `partition.<column>`, `limit`, `orc-time-zone`; and `where`,
// a condition in SQL, with `parameter.<name>` for each `$name` in it, such as `text:Ada` or `integer:5`.
lakelet_error *lakelet_scan(const lakelet_table *table, const char *const *settings, struct ArrowArrayStream *out);

// Reads the changes of the snapshots `from` to `to`, with the further columns `_snapshot` and `_kind`.
//
// Further settings: `columns`, `partition.<column>`, `limit`, `orc-time-zone`, `where`, `parameter.<name>`.
lakelet_error *lakelet_changes(const lakelet_table *table, const char *const *settings, struct ArrowArrayStream *out);

// Reports how much the stream that this handle opened last has read and skipped so far, also after its release.
lakelet_error *lakelet_read_report(const lakelet_table *table, char **report);

// Opens the table at a path or URL, or `database.table` in a catalog.
//
// Settings: `storage.<name>`, `catalog.<name>`, `branch`, `threads`, `scratch-dir`, `memory-limit`.
lakelet_error *lakelet_open(const char *location, const char *const *settings, lakelet_table **out);

// Makes a table with columns such as "id BIGINT NOT NULL, tags ARRAY<STRING>", and opens it.
//
// Settings: those of lakelet_open, and `primary-key`, `partition-by`, `comment`, `option.<name>`, `deferred`.
lakelet_error *lakelet_create(const char *location,
                              const char *columns,
                              const char *const *settings,
                              lakelet_table **out);

// Like lakelet_create, with the members of an Arrow struct as the columns. The schema stays the caller's.
lakelet_error *lakelet_create_from_arrow(const char *location,
                                         const struct ArrowSchema *schema,
                                         const char *const *settings,
                                         lakelet_table **out);

// Gives the table's columns as an Arrow struct, for the caller to release.
lakelet_error *lakelet_arrow_schema(const lakelet_table *table, struct ArrowSchema *out);

// Inspects or maintains the table. `name` is a call such as "describe", "compact" or "clean", and
// `json` is its settings as a JSON object, or NULL.
lakelet_error *lakelet_call(const lakelet_table *table, const char *name, const char *json, char **report);

// Stops the running and future calls of this handle, its writers and its streams. Aborts still work.
//
// Call it from any thread, but not from a signal handler.
void lakelet_cancel(const lakelet_table *table);

// Frees the handle. Its writers and streams go on working.
void lakelet_table_free(lakelet_table *table);

// Says who takes the warnings of all tables, such as of an unknown option, or a compaction that failed after a commit.
// With NULL, as at the start, they go to standard error.
void lakelet_set_warning_handler(lakelet_warning_handler handler, void *data);

// Makes a writer.
//
// Settings: `memory`, `row-kind`, `row-kind-column`, `sort-by`, `missing-columns`, `merge`, `on`, `worker`,
// and `ttl`, which you should give if you will prepare.
lakelet_error *lakelet_writer_new(const lakelet_table *table, const char *const *settings, lakelet_writer **out);

// Adds the rows of an Arrow struct array, whose members are matched to the columns by name.
//
// It takes the array, also when it fails, and releases it at the latest when the transaction ends.
// The schema stays the caller's.
lakelet_error *lakelet_writer_write(lakelet_writer *writer, struct ArrowArray *array, const struct ArrowSchema *schema);

// Adds all rows of an Arrow stream, one batch at a time. It releases the stream, also when it fails.
lakelet_error *lakelet_writer_write_stream(lakelet_writer *writer, struct ArrowArrayStream *stream);

// Adds whole lines with one JSON object on each. They need no zero byte at the end.
lakelet_error *lakelet_writer_write_json_lines(lakelet_writer *writer, const char *lines, size_t length);

// Extends the transaction's life by its `ttl`, as a write does. It is cheap.
lakelet_error *lakelet_writer_keep_alive(lakelet_writer *writer);

// Phase one: makes the rows durable but not visible. Send the message's bytes to whoever will call
// lakelet_commit or lakelet_abort, and free it with lakelet_message_free.
lakelet_error *lakelet_writer_prepare(lakelet_writer *writer, lakelet_message *message, char **report);

// Commits the rows in one phase, with the settings of lakelet_commit.
lakelet_error *lakelet_writer_commit(lakelet_writer *writer, const char *const *settings, char **report);

// Discards the rows since the last transaction ended, their files, and any failure.
lakelet_error *lakelet_writer_abort(lakelet_writer *writer);

// Frees a writer, and aborts its open transaction unless that may have been committed.
void lakelet_writer_free(lakelet_writer *writer);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* LAKELET_H */
