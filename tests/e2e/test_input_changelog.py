"""Under `changelog-producer=input`, what Java streams adds up to the table, as Flink assumes."""

import random
from collections import Counter

import pytest

from harness.racing import at_once
from harness.tables import Definition

INPUT = Definition("id INT, p INT, n INT", "id", options={"changelog-producer": "input"})
FIXED = INPUT.with_options({"bucket": 2})
TABLES = {
    "fixed": FIXED,
    "dynamic": INPUT,
    "postponed": INPUT.with_options({"bucket": -2}),
    "cross-partition": Definition(INPUT.schema, "id", "p", INPUT.options),
    "vectors": FIXED.with_options({"deletion-vectors.enabled": True}),
    "sequenced": FIXED.with_options({"sequence.field": "n", "write-only": True}),
    "snapshots": FIXED.with_options({"sequence.snapshot-ordering": True, "write-only": True}),
    "no deletes": FIXED.with_options({"ignore-delete": True}),
    "small files": FIXED.with_options({"target-file-row-num": 1}),
}


def assert_adds_up(java, table):
    """Nothing is retracted that is not there, and what remains is the table."""
    rows = Counter()
    for change in java.changes(table):
        row = change["id"], change["p"], change["n"]
        rows[row] += 1 if change["_kind"][0] == "+" else -1
        assert rows[row] in (0, 1), change
    assert +rows == Counter((row["id"], row["p"], row["n"]) for row in java.rows(table))


@pytest.mark.parametrize("name", TABLES)
def test_any_input_adds_up(lakelet, java, readers, table, name):
    chance = random.Random(name)
    lakelet.create(table, TABLES[name])
    for _ in range(6):
        rows = [
            {"id": chance.randrange(10), "p": chance.randrange(2), "n": chance.randrange(50)}
            | {"_kind": chance.choice(["+I", "+I", "+U", "-U", "-D"])}
            for _ in range(25)
        ]
        lakelet.write(table, rows)
        assert_adds_up(java, table)
    assert java.rows(table)
    assert lakelet.json("verify", table)["ok"]
    assert lakelet.json("clean", table, "--older-than=0s")["paths"] == []


def test_an_upsert_and_a_delete_retract_the_stored_row(lakelet, java, readers, table):
    java.create(table, FIXED)
    old, new = ({"id": 1, "p": 0, "n": n} for n in (10, 20))
    java.write(table, [old])
    lakelet.write(table, [new])
    lakelet.write(table, [{"id": 1}, {"id": 2}], "--delete")
    expected = [("+I", old), ("-U", old), ("+U", new), ("-D", new)]
    assert readers.changes(table) == [row | {"_kind": kind} for kind, row in expected]
    readers.expect_sound(table)


def test_a_whole_changelog_passes_as_it_does_through_java(lakelet, java, readers, table, twin):
    batches = [[("+I", 1), ("-U", 1), ("+U", 2)], [("-U", 2), ("+U", 3), ("-D", 3), ("+I", 4)]]
    for writer, each in (lakelet, table), (java, twin):
        writer.create(each, FIXED)
        for batch in batches:
            writer.write(each, [{"id": 1, "p": 0, "n": n, "_kind": kind} for kind, n in batch])
    assert readers.changes(table) == readers.changes(twin)


def test_many_messages_add_up_against_the_snapshot_that_they_land_on(lakelet, java, readers, table):
    lakelet.create(table, FIXED)
    batches = ([{"id": key, "p": 0, "n": n} for key in (1, n % 3 + 2)] for n in range(10))
    messages = [lakelet.prepare(table, rows) for rows in batches]
    java.write(table, [{"id": 1, "p": 0, "n": -1}])
    lakelet.run("commit", table, *messages)
    assert_adds_up(java, table)
    readers.expect_sound(table)


def test_racing_upserts_add_up(lakelet, java, table):
    lakelet.create(table, FIXED)

    def upsert(writer):
        for turn in range(4):
            keys = [10 + writer, 20 + writer, *[15] * (turn % 2)]
            lakelet.write(table, [{"id": key, "p": writer, "n": turn} for key in keys])

    at_once(3, upsert)
    assert_adds_up(java, table)
