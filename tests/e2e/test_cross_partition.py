"""A key that lacks a partition column lives in one partition at a time, as in Java."""

import random

import pyarrow as pa
import pytest

from harness import metadata
from harness.command import create_flags
from harness.readers import assert_same_rows
from harness.tables import Definition

CROSS = Definition("id INT, p STRING, n INT", "id", "p", {"dynamic-bucket.target-row-num": 3})
ENGINES = {
    "deduplicate": {},
    "vectors": {"deletion-vectors.enabled": True},
    "input": {"changelog-producer": "input"},
    "lookup": {"changelog-producer": "lookup"},
    "first-row": {"merge-engine": "first-row"},
    "partial-update": {"merge-engine": "partial-update"},
    "aggregation": {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"},
}


def row(key, partition, n=0):
    return {"id": key, "p": partition, "n": n}


@pytest.mark.parametrize("engine", ENGINES)
def test_the_rows_are_those_that_java_ends_with(lakelet, java, readers, table, twin, engine):
    chance, definition = random.Random(engine), CROSS.with_options(ENGINES[engine])
    kinds = ["+I"] if "merge-engine" in ENGINES[engine] else ["+I", "+I", "+U", "-U", "-D"]
    lakelet.create(table, definition)
    java.create(twin, definition)
    for turn, writer in enumerate([lakelet, lakelet, java, lakelet, java, lakelet]):
        rows = [
            row(chance.randrange(12), chance.choice(["a", "b", None]), 100 * turn + n)
            | {"_kind": chance.choice(kinds)}
            for n in range(14)
        ]
        writer.write(table, rows)
        java.write(twin, rows)
        readers.expect(table, java.rows(twin), by=["java", "lakelet"])
    lakelet.compact(table)
    java.expire(table, keep=1)
    readers.expect(table, java.rows(twin))
    assert lakelet.json("verify", table)["ok"]
    assert metadata.strays(table) == []


def test_a_move_is_a_delete_and_an_insert(lakelet, readers, anywhere):
    lakelet.create(anywhere, CROSS.with_options({"changelog-producer": "lookup"}))
    lakelet.write(anywhere, [row(1, "a", 1), row(2, "a", 2)])
    lakelet.write(anywhere, [row(1, "b", 3)])
    readers.expect(anywhere, [row(1, "b", 3), row(2, "a", 2)])
    moved = [row(1, "a", 1) | {"_kind": "-D"}, row(1, "b", 3) | {"_kind": "+I"}]
    assert_same_rows(readers.changes(anywhere)[2:], moved)
    readers.expect_sound(anywhere)


def test_a_delete_needs_only_the_key(lakelet, readers, table):
    lakelet.create(table, Definition("id INT, p STRING NOT NULL, n INT", "id", "p"))
    lakelet.write(table, [row(1, "a"), row(2, "b")])
    (lakelet.folder / "gone.csv").write_text("id\n2\n7\n")
    lakelet.run("write", table, "gone.csv", "--delete")
    readers.expect(table, [row(1, "a")])
    assert {path.split("/")[0] for path in table.data_files()} == {"p=a", "p=b"}


def test_partition_columns_in_the_key_keep_keys_apart(lakelet, readers, table):
    lakelet.create(table, Definition("id INT, p STRING, n INT", "id,n", "n,p"))
    lakelet.write(table, [row(1, "a", 1), row(1, "a", 2)])
    lakelet.write(table, [row(1, "b", 1)])
    readers.expect(table, [row(1, "b", 1), row(1, "a", 2)])


def test_a_key_is_found_where_it_is_at_the_commit(lakelet, java, readers, table):
    lakelet.create(table, CROSS)
    lakelet.write(table, [row(1, "a")])
    messages = [lakelet.prepare(table, [row(1, p, 1), row(2, p, 1)]) for p in "bc"]
    aborted = lakelet.prepare(table, [row(1, "x")])
    java.write(table, [row(1, "d"), row(2, "e"), row(3, "e")])
    lakelet.run("commit", table, *messages)
    assert lakelet.json("commit", table, messages[1])["duplicate"]
    lakelet.run("abort", table, aborted)
    readers.expect(table, [row(1, "c", 1), row(2, "c", 1), row(3, "e")])
    readers.expect_sound(table)


def test_clean_takes_the_rows_of_an_expired_write(lakelet, table):
    lakelet.create(table, CROSS)
    lakelet.prepare(table, [row(1, "a")], "--ttl=1ms")
    assert lakelet.json("clean", table)["transactions"] == 1
    assert table.objects("_lakelet") == {}


@pytest.mark.parametrize("flags", [[], ["--partition=p=b"]], ids=["dynamic", "static"])
def test_an_overwrite_takes_its_keys_from_other_partitions(lakelet, readers, table, flags):
    lakelet.create(table, CROSS)
    lakelet.write(table, [row(1, "a"), row(2, "a"), row(3, "b")])
    lakelet.write(table, [row(1, "b", 1)], "--overwrite", *flags)
    readers.expect(table, [row(1, "b", 1), row(2, "a")])
    outside = lakelet.input(table, [row(2, "c")])
    assert (
        "p=c" in lakelet.error("write", table, outside, "--overwrite", "--partition=p=b")["message"]
    )
    readers.expect_sound(table)


@pytest.mark.parametrize("engine", ["first-row", "partial-update", "aggregation"])
def test_other_engines_cannot_overwrite_a_key_that_is_elsewhere(lakelet, readers, table, engine):
    lakelet.create(table, CROSS.with_options(ENGINES[engine]))
    lakelet.write(table, [row(1, "a", 1), row(2, "b", 1)])
    error = lakelet.error("write", table, lakelet.input(table, [row(1, "b", 9)]), "--overwrite")
    assert "p=a" in error["message"]
    lakelet.write(table, [row(3, "b", 9)], "--overwrite")
    readers.expect(table, [row(1, "a", 1), row(3, "b", 9)], by=["java", "lakelet"])


def test_no_merge_may_change_a_partition_column(lakelet, table):
    numbers = Definition("id INT, p INT, n INT", "id", "p")
    summed = {"merge-engine": "aggregation", "fields.default-aggregate-function": "sum"}
    for options in summed, {"merge-engine": "partial-update", "fields.n.sequence-group": "p"}:
        error = lakelet.error("create", table, *create_flags(numbers.with_options(options)))
        assert "partition column `p`" in error["message"]
    lakelet.create(table, numbers.with_options(summed | {"fields.p.aggregate-function": "max"}))
    error = lakelet.error("write", table, lakelet.input(table, [row(1, 2)]), "--delete")
    assert (error["option"], table.snapshot_ids()) == ("merge-engine", [])


@pytest.mark.parametrize("phases", [1, 2])
def test_more_keys_than_memory_holds(lakelet, java, table, phases):
    lakelet.create(table, Definition("id INT, p INT, n INT", "id", "p"))
    chance, expected = random.Random(1), {}
    for turn in range(2):
        ids = [chance.randrange(20_000) for _ in range(30_000)]
        partitions = [chance.randrange(4) for _ in ids]
        file = lakelet.save(pa.table({"id": ids, "p": partitions, "n": [turn] * len(ids)}))
        if phases == 1:
            lakelet.run("write", table, file, "--memory=2MiB")
        else:
            lakelet.run("prepare", table, file, f"--out=message-{turn}")
            lakelet.run("commit", table, f"message-{turn}", "--memory=2MiB")
        expected |= {key: row(key, p, turn) for key, p in zip(ids, partitions, strict=True)}
    assert_same_rows(java.rows(table), expected.values())
    assert metadata.strays(table) == []
