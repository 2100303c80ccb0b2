// Calls every function, also in ways that fail, so that the sanitizers see each path. Usage: every_call FOLDER

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "lakelet.h"

static void expect(lakelet_error_kind kind, lakelet_error *error, int line) {
    if (lakelet_error_get_kind(error) != kind) fprintf(stderr, "line %d: %s\n", line, lakelet_error_get_message(error));
    assert(lakelet_error_get_kind(error) == kind);
    lakelet_error_free(error);
}

#define OK(call) expect(LAKELET_OK, call, __LINE__)
#define FAILS(kind, call) expect(LAKELET_##kind, call, __LINE__)
#define SETTINGS(...) ((const char *[]){__VA_ARGS__, NULL})

static lakelet_error *write_text(lakelet_writer *writer, const char *lines) {
    return lakelet_writer_write_json_lines(writer, lines, strlen(lines));
}

static void null_pointers_are_errors(lakelet_table *table, lakelet_writer *writer) {
    lakelet_table *none = table;
    char *report = (char *)"stale";
    FAILS(INVALID_INPUT, lakelet_open(NULL, NULL, &none));
    assert(none == NULL);
    FAILS(INVALID_INPUT, lakelet_open("t", NULL, NULL));
    FAILS(INVALID_INPUT, lakelet_open("\xff", NULL, &none));
    FAILS(INVALID_INPUT, lakelet_open("t", SETTINGS("threads"), &none));
    FAILS(INVALID_INPUT, lakelet_create("t", NULL, NULL, &none));
    FAILS(INVALID_INPUT, lakelet_create_from_arrow("t", &(struct ArrowSchema){0}, NULL, &none));
    FAILS(INVALID_INPUT, lakelet_arrow_schema(table, NULL));
    FAILS(INVALID_INPUT, lakelet_scan(NULL, NULL, &(struct ArrowArrayStream){0}));
    FAILS(INVALID_INPUT, lakelet_call(table, NULL, NULL, &report));
    assert(report == NULL);
    FAILS(INVALID_INPUT, lakelet_commit(table, NULL, 1, NULL, NULL));
    FAILS(INVALID_INPUT, lakelet_abort(table, &(lakelet_message){NULL, 1}, 1, NULL));
    FAILS(INVALID_INPUT, lakelet_writer_prepare(writer, NULL, NULL));
    FAILS(INVALID_INPUT, lakelet_writer_keep_alive(NULL));
    FAILS(INVALID_INPUT, lakelet_writer_write(writer, NULL, NULL));
    OK(lakelet_writer_abort(writer));
    FAILS(INVALID_INPUT, lakelet_writer_write_stream(writer, &(struct ArrowArrayStream){0}));
    OK(lakelet_writer_abort(writer));
    lakelet_cancel(NULL);
    lakelet_table_free(NULL);
    lakelet_writer_free(NULL);
    lakelet_message_free(NULL);
    lakelet_string_free(NULL);
}

static void a_bad_value_is_located(lakelet_writer *writer) {
    lakelet_error *error = write_text(writer, "{\"id\": 8}\n{\"id\": \"nine\"}");
    if (error == NULL) error = lakelet_writer_commit(writer, NULL, NULL);
    assert(lakelet_error_get_row(error) == 2 && strcmp(lakelet_error_get_column(error), "id") == 0);
    assert(!lakelet_error_get_option(error) && !lakelet_error_get_path(error));
    assert(!lakelet_error_get_setting(error));
    FAILS(INVALID_INPUT, error);
    OK(lakelet_writer_abort(writer));
}

static void two_phases(lakelet_table *table, lakelet_writer *writer) {
    lakelet_message kept, dropped;
    char *report;
    OK(write_text(writer, "{\"id\": 1, \"v\": \"one\"}"));
    OK(lakelet_writer_keep_alive(writer));
    OK(lakelet_writer_prepare(writer, &kept, &report));
    lakelet_string_free(report);
    OK(write_text(writer, "{\"id\": 2}"));
    OK(lakelet_writer_prepare(writer, &dropped, NULL));
    FAILS(INVALID_INPUT, lakelet_commit(table, &(lakelet_message){kept.data, kept.length - 1}, 1, NULL, NULL));
    OK(lakelet_commit(table, &kept, 1, SETTINGS("user", "test", "identifier", "1"), NULL));
    OK(lakelet_abort(table, &dropped, 1, &report));
    lakelet_string_free(report);
    FAILS(CONFLICT, lakelet_commit(table, &dropped, 1, NULL, &report));
    lakelet_message_free(&kept);
    lakelet_message_free(&dropped);
    lakelet_message_free(&dropped);
}

static void copy(lakelet_table *table, const char *location) {
    struct ArrowSchema schema;
    struct ArrowArray rows;
    struct ArrowArrayStream stream;
    lakelet_table *target;
    lakelet_writer *writer;
    OK(lakelet_arrow_schema(table, &schema));
    OK(lakelet_create_from_arrow(location, &schema, NULL, &target));
    OK(lakelet_writer_new(target, NULL, &writer));
    lakelet_table_free(target);

    OK(lakelet_scan(table, NULL, &stream));
    OK(lakelet_writer_write_stream(writer, &stream));
    assert(stream.release == NULL);
    OK(lakelet_scan(table, NULL, &stream));
    assert(stream.get_next(&stream, &rows) == 0);
    stream.release(&stream);
    OK(lakelet_read_report(table, NULL));
    OK(lakelet_writer_write(writer, &rows, &schema));
    assert(rows.release == NULL);
    schema.release(&schema);
    OK(lakelet_writer_commit(writer, NULL, NULL));

    OK(lakelet_changes(table, NULL, &stream));
    FAILS(INVALID_INPUT, lakelet_writer_write_stream(writer, &stream));
    lakelet_writer_free(writer);
}

static void count_warning(const char *text, void *count) {
    assert(strstr(text, "our.own.remark"));
    ++*(int *)count;
}

static void warnings_reach_the_handler(lakelet_table *table) {
    int count = 0;
    lakelet_set_warning_handler(count_warning, &count);
    OK(lakelet_call(table, "alter", "{\"set\": \"our.own.remark\", \"to\": \"x\"}", NULL));
    lakelet_set_warning_handler(NULL, NULL);
    assert(count == 1);
}

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    struct ArrowArrayStream *source = stream->private_data;
    return source->get_schema(source, out);
}

static int fail_at_the_end(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    struct ArrowArrayStream *source = stream->private_data;
    return source->get_next(source, out) || !out->release ? EIO : 0;
}

static const char *no_message(struct ArrowArrayStream *stream) {
    (void)stream;
    return NULL;
}

static void release_source(struct ArrowArrayStream *stream) {
    struct ArrowArrayStream *source = stream->private_data;
    source->release(source);
    stream->release = NULL;
}

static void a_stream_that_fails_midway_is_not_committed(lakelet_table *table, lakelet_writer *writer) {
    struct ArrowArrayStream source, stream = {give_schema, fail_at_the_end, no_message, release_source, &source};
    OK(lakelet_scan(table, NULL, &source));
    FAILS(INVALID_INPUT, lakelet_writer_write_stream(writer, &stream));
    FAILS(INVALID_INPUT, lakelet_writer_commit(writer, NULL, NULL));
    OK(lakelet_writer_abort(writer));
}

int main(int count, char **arguments) {
    assert(count == 2 && strchr(lakelet_version(), '.'));
    char location[4096], second[4096], *report;
    snprintf(location, sizeof location, "%s/t", arguments[1]);
    snprintf(second, sizeof second, "%s/copy", arguments[1]);

    lakelet_table *table;
    lakelet_writer *writer;
    FAILS(NOT_FOUND, lakelet_open(location, NULL, &table));
    OK(lakelet_create(location, "id INT, v STRING", SETTINGS("threads", "2"), &table));
    OK(lakelet_writer_new(table, SETTINGS("ttl", "1h"), &writer));
    null_pointers_are_errors(table, writer);
    a_bad_value_is_located(writer);
    two_phases(table, writer);
    a_stream_that_fails_midway_is_not_committed(table, writer);
    copy(table, second);
    warnings_reach_the_handler(table);
    OK(lakelet_call(table, "verify", "{\"snapshot\": 1}", &report));
    assert(strstr(report, "\"ok\":true"));
    lakelet_string_free(report);
    FAILS(INVALID_INPUT, lakelet_call(table, "verify", "{", &report));

    OK(write_text(writer, "{\"id\": 3}"));
    lakelet_cancel(table);
    FAILS(CANCELLED, lakelet_writer_commit(writer, NULL, NULL));
    lakelet_table_free(table);
    lakelet_writer_free(writer);
    return 0;
}
