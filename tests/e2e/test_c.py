"""The C library. The conformance suite has its ordinary work."""

import ctypes
import json
import os
import re
import subprocess

import pyarrow as pa
import pytest

from harness import c_library as c
from harness.hosts import HostError
from harness.proxy import PUBLISH, keep_but_answer, refuse
from harness.samples import APPEND, labelled
from harness.tools import ROOT

EVERY_CALL = ROOT / "tests/c/every_call.c"


def run_sink(sink, table, *arguments, status=0):
    environment = os.environ | table.warehouse.environment
    done = subprocess.run(
        [sink, str(table), *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "Sanitizer" not in done.stderr
    return list(map(json.loads, done.stdout.splitlines()))


def test_the_example_commits_each_checkpoint_once_and_leaks_nothing(sink, readers, anywhere):
    assert [report["rows"] for report in run_sink(sink, anywhere, "2")] == [400, 400]
    assert len(run_sink(sink, anywhere)) == 1
    assert [anywhere.snapshot(n)["commitIdentifier"] for n in anywhere.append_ids()] == [1, 2, 3]
    readers.expect(anywhere, labelled("checkpoint 3", *range(400)))
    readers.expect_sound(anywhere)


def test_the_example_aborts_all_workers_when_one_fails(sink, readers, s3, proxy):
    table = s3.table("t")
    proxy.on(PUBLISH, keep_but_answer(500))
    run_sink(sink, proxy.route(table), "1")
    proxy.on(r"PUT .*\.parquet", refuse(403))
    assert run_sink(sink, proxy.route(table), status=1) == []
    readers.expect(table, labelled("checkpoint 1", *range(400)))
    readers.expect_sound(table)


def test_no_call_leaks_or_misuses_memory(readers, disk, tmp_path):
    declared = re.findall(r"(lakelet_\w+)\(", (ROOT / "host/c/include/lakelet.h").read_text())
    assert [name for name in declared if f"{name}(" not in EVERY_CALL.read_text()] == []
    subprocess.run([c.compile_program(EVERY_CALL, tmp_path), f"{disk.root}/test.db"], check=True)
    readers.expect(disk.table("t"), labelled("one", 1))
    readers.expect(disk.table("copy"), labelled("one", 1, 1))
    readers.expect_sound(disk.table("t"))


def test_the_leak_checker_finds_a_handle_that_is_not_freed(tmp_path):
    leaky = tmp_path / "leaky.c"
    body = "for (int n = 0; n < 9; n++) lakelet_open(NULL, NULL, NULL);"
    leaky.write_text(f'#include "lakelet.h"\nint main(void) {{ {body} }}\n')
    done = subprocess.run([c.compile_program(leaky, tmp_path)], capture_output=True, text=True)
    assert "detected memory leaks" in done.stderr


def broken_stream(writer):
    def batches():
        yield pa.RecordBatch.from_pylist(labelled("lost", 2))
        raise OSError("the source is gone")

    schema = pa.RecordBatch.from_pylist(labelled("")).schema
    c.write_stream(writer, pa.RecordBatchReader.from_batches(schema, batches()))


def stream_with_a_null_row(writer):
    capsule = pa.chunked_array([[{"id": 1}, None]]).__arrow_c_stream__()
    unwrap = ctypes.pythonapi["PyCapsule_GetPointer"]
    unwrap.restype = ctypes.c_void_p
    stream = unwrap(ctypes.py_object(capsule), b"arrow_array_stream")
    c.call("writer_write_stream", writer, ctypes.c_void_p(stream))


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (broken_stream, "the source is gone"),
        (stream_with_a_null_row, "row is null"),
        (lambda writer: c.write_batch(writer, pa.array([1, 2])), "struct"),
        (lambda writer: c.write_batch(writer, pa.array([{"id": 1}, None])), "row is null"),
    ],
)
def test_rows_that_fail_to_arrive_fail_their_transaction(lakelet, readers, table, write, cause):
    lakelet.create(table, APPEND)
    with c.opened(table) as opened, c.handle("writer", "writer_new", opened, None) as writer:
        c.write_lines(writer, '{"id": 1}')
        for step in write, c.prepare, lambda writer: c.report("writer_commit", writer, None):
            with pytest.raises(HostError, match=cause):
                step(writer)
        c.call("writer_abort", writer)
        c.write_batch(writer, pa.RecordBatch.from_pylist(labelled("kept", 3, 4, 5)).slice(1))
        c.write_batch(writer, pa.array(labelled("kept", 6, 7)).slice(1))
        c.report("writer_commit", writer, None)
    readers.expect(table, labelled("kept", 4, 5, 7))
    readers.expect_sound(table)


def test_an_overwrite_with_no_rows_needs_their_columns(lakelet, readers, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, labelled("old", 1))
    schema = pa.RecordBatch.from_pylist(labelled("")).schema
    with c.opened(table) as opened, c.handle("writer", "writer_new", opened, None) as writer:
        with pytest.raises(HostError, match="truncate"):
            c.report("writer_commit", writer, {"overwrite": "table"})
        c.call("writer_abort", writer)
        c.write_stream(writer, pa.RecordBatchReader.from_batches(schema, []))
        c.report("writer_commit", writer, {"overwrite": "table"})
    readers.expect(table, [], by=["java"])


def test_unknown_calls_and_settings_are_named(lakelet, table):
    lakelet.create(table, APPEND)
    with pytest.raises(HostError, match="no setting `thread`"), c.opened(table, thread=1):
        pass
    with c.opened(table) as opened:
        with pytest.raises(HostError, match=r"no call `vacuum`.*compact"):
            c.report("call", opened, "vacuum", None)
        with pytest.raises(HostError, match="no setting `ful`"):
            c.report("call", opened, "compact", '{"ful": true}')
        assert c.report("call", opened, "consumer", '{"id": "a"}') == {"next": None}
        assert c.report("call", opened, "consumer", '[{"id": "a"}, {"next": 1}]') == {"next": 1}


def test_a_stream_takes_a_condition_and_is_reported_after_its_release(lakelet, table):
    lakelet.create(table, APPEND)
    for id in 1, 2:
        lakelet.write(table, labelled("a", id))
    with c.handle("table", "open", str(table), {}) as opened:
        with pytest.raises(HostError, match="no scan"):
            c.report("read_report", opened)
        rows = c.read(opened, **{"where": "id = $id", "parameter.id": "integer:2"})
        report = c.report("read_report", opened)
    assert (len(rows), report["rows"], report["files"], report["skipped"]["files"]) == (1, 1, 1, 1)
