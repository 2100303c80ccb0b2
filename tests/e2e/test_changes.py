"""Changelog images, and the `changes` command with its ranges, followers and consumers."""

import json
import random
import signal
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness.command import create_flags
from harness.model import Model
from harness.readers import assert_same_changes, assert_same_rows
from harness.samples import APPEND, KEYED, numbered
from harness.tables import Definition

LOOKUP = KEYED.with_options({"changelog-producer": "lookup"})
WAL = {"table.changelog.image": "wal"}
VECTORS = {"deletion-vectors.enabled": True}


def brief(changes):
    """Such as `+U(1,a)`."""
    values = (",".join(str(row[name]) for name in row if name[0] != "_") for row in changes)
    return [f"{row['_kind']}({text})" for row, text in zip(changes, values, strict=True)]


def letters(changes):
    return "".join(row["v"] for row in changes)


def place(table, consumer):
    return json.loads(table.read(f"consumer/consumer-{consumer}"))["nextSnapshot"]


@pytest.fixture
def four(lakelet, table):
    """Snapshots 1 to 4 append the rows a to d."""
    lakelet.create(table, APPEND)
    for row in numbered("abcd"):
        lakelet.write(table, [row])
    return table


@contextmanager
def following(lakelet, table, *flags):
    with lakelet.start("changes", table, "--follow", *flags) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ["+I(1,v11)", "-U(1,v11)", "+U(1,v12)", "-D(1,v12)"]),
        (WAL, ["+U(1,v11)", "+U(1,v12)", "-D(1,v12)"]),
        (WAL | VECTORS, ["+U(1,v11)", "+U(1,v12)", "-D(1,v12)"]),
    ],
    ids=["full", "wal", "wal with vectors"],
)
def test_the_images_of_puts_and_deletes(lakelet, readers, table, options, expected):
    lakelet.create(table, LOOKUP.with_options(options))
    for value in "v11", "v12":
        lakelet.write(table, [{"id": 1, "v": value}])
    for missing_or_not in 1, 1, 2:
        lakelet.write(table, [{"id": missing_or_not}], "--delete")
    assert brief(readers.changes(table)) == expected


def test_the_wal_image_of_partial_updates(lakelet, readers, table):
    options = {"bucket": 1, "merge-engine": "partial-update"} | WAL
    definition = Definition("k INT, a STRING, b STRING", "k", options=options)
    assert "Flink" in lakelet.run("create", table, *create_flags(definition)).stderr
    for row in {"k": 1}, {"k": 1, "a": "v1"}, {"k": 1, "b": "hello"}:
        lakelet.write(table, [row])
    assert brief(readers.changes(table)) == ["+I(1,None,None)", "+U(1,v1,None)", "+U(1,v1,hello)"]


@pytest.mark.parametrize("image", ["full", "wal"])
def test_a_late_version_changes_nothing(lakelet, readers, table, image):
    options = {
        "table.merge-engine": "versioned",
        "table.merge-engine.versioned.ver-column": "v",
        "table.changelog.image": image,
    }
    lakelet.create(table, Definition("id INT, v INT", "id", options=LOOKUP.options | options))
    for version in 2, 1, 2, 3:
        lakelet.write(table, [{"id": 1, "v": version}])
    before = ["-U(1,2)"] if image == "full" else []
    assert brief(readers.changes(table)) == ["+I(1,2)", *before, "+U(1,3)"]


@pytest.mark.parametrize("options", [{}, WAL], ids=["full", "wal"])
def test_a_keyed_consumer_ends_with_the_tables_rows(lakelet, readers, anywhere, options):
    lakelet.create(anywhere, LOOKUP.with_options(options))
    chance, written, consumer = random.Random(5), Model(["id"]), Model(["id"])
    for turn in range(6):
        rows = [{"id": chance.randrange(20), "v": f"{turn}.{n}"} for n in range(15)]
        kinds = chance.choices(["+I", "+U", "-D"], k=len(rows))
        lakelet.write(anywhere, [row | {"_kind": k} for row, k in zip(rows, kinds, strict=True)])
        for row, kind in zip(rows, kinds, strict=True):
            written.write([row], kind)
    for change in readers.changes(anywhere):
        kind = change.pop("_kind")
        consumer.write([change], kind)
    assert_same_rows(consumer.rows(), written.rows())
    readers.expect(anywhere, written.rows())


def test_an_input_changelog_keeps_the_order_of_prepared_writes(lakelet, readers, table):
    lakelet.create(table, KEYED.with_options({"changelog-producer": "input"}))
    messages = [lakelet.prepare(table, [{"id": 1, "v": v} for v in part]) for part in ("bc", "de")]
    lakelet.write(table, [{"id": 1, "v": "a"}])
    lakelet.run("commit", table, *messages)
    assert letters(readers.changes(table)) == "aabbccdde"
    readers.expect_sound(table)


@pytest.mark.parametrize("streamed", [False, True])
def test_an_overwrite_is_streamed_only_if_the_table_says_so(lakelet, readers, table, streamed):
    lakelet.create(table, KEYED.with_options({"bucket": 1, "streaming-read-overwrite": streamed}))
    lakelet.write(table, numbered("a"))
    lakelet.write(table, numbered("b"), "--overwrite")
    assert brief(readers.changes(table)) == ["+I(0,a)", *["-D(0,a)", "+I(0,b)"] * streamed]


def test_a_range_includes_both_ends(lakelet, java, four):
    assert lakelet.changes(four) == java.changes(four)
    assert letters(lakelet.changes(four, "--from=2", "--to=3")) == "bc"
    assert lakelet.changes(four, "--from=5") == []
    assert lakelet.error("changes", four, "--to=5")["kind"] == "not-found"
    assert lakelet.error("changes", four, "--from=3", "--to=2", status=2)["kind"] == "usage"
    java.expire(four, keep=2)
    assert letters(lakelet.changes(four)) == "cd"
    assert "expired" in lakelet.error("changes", four, "--from=1")["message"]


def test_columns_and_partitions_are_chosen(lakelet, table):
    lakelet.create(table, Definition("id INT, v STRING", partition_by="v"))
    lakelet.write(table, numbered("ab"))
    found = lakelet.changes(table, "--columns=id", "--partition=v=b")
    assert found == [{"id": 1, "_snapshot": 1, "_kind": "+I"}]


def test_each_format_is_one_document(lakelet, four):
    def printed(name):
        return lakelet.run("changes", four, "--from=3", f"--format={name}", f"--consumer={name}")

    rows = lakelet.changes(four, "--from=3")
    assert printed("csv").stdout == "id,v,_snapshot,_kind\n2,c,3,+I\n3,d,4,+I\n"
    assert printed("csv").stdout == "id,v,_snapshot,_kind\n"
    assert list(map(json.loads, printed("jsonl").stdout.splitlines())) == rows
    assert pa.ipc.open_stream(printed("arrow").data).read_all().to_pylist() == rows
    assert pq.read_table(pa.BufferReader(printed("parquet").data)).to_pylist() == rows
    grid = printed("table").stdout
    assert (grid.count("_kind"), grid.count("+I"), grid.splitlines()[-1]) == (1, 2, "2 rows")
    assert {place(four, name) for name in ("csv", "jsonl", "arrow", "parquet", "table")} == {5}
    assert lakelet.error("changes", four, "--follow", "--format=parquet", status=2)


def test_a_follower_prints_each_commit_and_ends_on_ctrl_c(lakelet, anywhere):
    lakelet.create(anywhere, LOOKUP)
    with following(lakelet, anywhere, "--format=csv", "--consumer=search") as follower:
        assert follower.stdout.readline() == b"id,v,_snapshot,_kind\n"
        assert place(anywhere, "search") == 1
        for value, lines in ("a", [b"0,a,2,+I\n"]), ("b", [b"0,a,4,-U\n", b"0,b,4,+U\n"]):
            lakelet.write(anywhere, numbered(value))
            assert [follower.stdout.readline() for _ in lines] == lines
        follower.send_signal(signal.SIGINT)
        assert (follower.stdout.read(), follower.wait()) == (b"", 0)
    lakelet.write(anywhere, numbered("c"))
    resumed = brief(lakelet.changes(anywhere, "--consumer=search"))
    # The signal may have come before the follower saw that snapshot 4 had no more rows.
    assert resumed in ([*again, "-U(0,b)", "+U(0,c)"] for again in ([], ["-U(0,a)", "+U(0,b)"]))


def test_a_follower_waits_for_its_range(lakelet, four):
    with following(lakelet, four, "--format=csv", "--from=6", "--to=6") as follower:
        follower.stdout.readline()
        for row in numbered("efg", 4):
            lakelet.write(four, [row])
        assert (follower.stdout.read(), follower.wait()) == (b"5,f,6,+I\n", 0)


def test_a_follower_stops_before_rows_that_its_header_does_not_fit(lakelet, java, four):
    with following(lakelet, four, "--format=csv", "--from=5") as follower:
        follower.stdout.readline()
        java.alter(four, "add-column", "n", "INT")
        lakelet.write(four, [{"id": 4, "n": 1}])
        assert follower.stdout.read().startswith(b"lakelet failed")
        assert follower.wait() == 3


def test_javas_expiry_keeps_what_a_consumer_has_not_read(lakelet, java, four):
    assert letters(lakelet.changes(four, "--consumer=slow", "--to=2")) == "ab"
    java.expire(four, keep=1)
    lakelet.run("clean", four, "--older-than=0s")
    assert four.snapshot_ids() == [3, 4]
    assert letters(lakelet.changes(four, "--consumer=slow", "--from=1")) == "cd"
    assert lakelet.changes(four, "--consumer=slow") == []
    java.expire(four, keep=1)
    assert four.snapshot_ids() == [4]


def test_java_and_lakelet_share_a_consumer(lakelet, java, table):
    lakelet.create(table, LOOKUP)
    seen = []
    for value in "abc":
        lakelet.write(table, numbered(value * 3))
        ours = value != "b"
        seen += lakelet.changes(table, "--consumer=both") if ours else java.consume(table, "both")
    assert len(seen) == 15
    assert_same_changes(seen, java.changes(table), ["id"])


def test_a_consumer_stays_before_rows_that_could_not_be_written(lakelet, four):
    lakelet.write(four, numbered(["long " * 100] * 2000))
    for name in "jsonl", "arrow":
        flags = "--from=5", f"--format={name}", f"--consumer={name}"
        with lakelet.start("changes", four, *flags) as process:
            process.stdout.read(10)
            process.stdout.close()
            assert process.wait() == 0
        assert place(four, name) == 5


@pytest.mark.parametrize(
    "flag", ["--columns=absent", "--from=1", "--from=9", "--to=9", "--consumer=a/b", "--consumer="]
)
def test_a_refused_run_leaves_no_consumer(lakelet, java, four, flag):
    java.expire(four, keep=2)
    consumer = [] if flag.startswith("--consumer") else ["--consumer=new"]
    lakelet.run("changes", four, flag, *consumer, status=1)
    assert not Path(four.root, "consumer").exists()
