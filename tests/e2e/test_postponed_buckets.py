"""Postponed rows show once a compaction, ours or Java's, has given them buckets."""

import pytest

from harness import metadata
from harness.filters import Where
from harness.model import Model
from harness.racing import at_once
from harness.samples import NESTED, POSTPONING, SCALARS, labelled, numbered, side_by_side
from harness.tables import Definition

POSTPONED = Definition("id INT, v STRING", "id", options=POSTPONING)


def counts(java, table):
    return {(*file["partition"].values(), file["total_buckets"]) for file in java.files(table)}


def test_rows_show_after_a_compaction(lakelet, readers, anywhere):
    lakelet.create(anywhere, POSTPONED.with_options({"postpone.default-bucket-num": 3}))
    assert lakelet.write(anywhere, numbered("abcdef"))["visible"] is False
    assert all(path.startswith("bucket-postpone/") for path in anywhere.data_files())
    assert lakelet.json("verify", anywhere)["ok"]
    readers.expect(anywhere, [], by=["java", "lakelet"])
    assert lakelet.compact(anywhere, full=False)["files_removed"] == 1
    readers.expect(anywhere, numbered("abcdef"))
    readers.expect_filtered(anywhere, numbered("abcdef"), Where("id", "=", 4), by=["java"])
    assert lakelet.json("verify", anywhere)["ok"]
    assert metadata.strays(anywhere) == []


@pytest.mark.parametrize("compactor", ["lakelet", "java"])
@pytest.mark.parametrize("writer", ["lakelet", "java"])
def test_each_places_the_rows_of_the_other(lakelet, java, readers, table, writer, compactor):
    writer, compactor = ({"lakelet": lakelet, "java": java}[name] for name in (writer, compactor))
    writer.create(table, POSTPONED.with_options({"postpone.target-row-num-per-bucket": 2}))
    model = Model(["id"])
    for turn in range(3):
        changes = [(turn, "+I"), (9, "+I"), (5, "+I"), (9, "-D"), (turn, "+U"), (turn - 1, "-D")]
        rows = [{"id": key, "v": f"{turn}.{n}", "_kind": k} for n, (key, k) in enumerate(changes)]
        writer.write(table, rows)
        for row in rows:
            model.write([{"id": row["id"], "v": row["v"]}], row["_kind"])
        compactor.compact(table, full=False)
        readers.expect(table, model.rows(), by=["java", "lakelet"])
    assert counts(java, table) == {(3,)}
    java.expire(table, keep=1)
    assert lakelet.json("verify", table)["ok"]
    assert metadata.strays(table) == []


@pytest.mark.parametrize("compactor", ["lakelet", "java"])
def test_the_order_is_that_of_the_commits(lakelet, java, readers, table, compactor):
    lakelet.create(table, POSTPONED)
    messages = [lakelet.prepare(table, labelled(label)) for label in "abc"]
    lakelet.run("commit", table, messages[2])
    lakelet.run("commit", table, messages[1], messages[0])
    (java if compactor == "java" else lakelet).compact(table)
    readers.expect(table, labelled("a"), by=["java"])


def test_javas_avro_files_hold_every_type(lakelet, java, readers, table):
    samples = {sql: values for sql, values in (SCALARS | NESTED).items() if "(9)" not in sql}
    schema, rows = side_by_side(samples)
    java.create(table, Definition(schema, "id", options=POSTPONING))
    java.write(table, rows)
    (path,) = table.data_files()
    assert path.endswith(".avro")
    assert lakelet.json("verify", table)["ok"]

    whole = table.read(path)
    table.write(path, whole[:-40] + bytes(40))
    assert path in lakelet.error("compact", table)["message"]
    table.write(path, whole)
    lakelet.compact(table)
    readers.expect(table, rows, by=["java", "lakelet"])


@pytest.mark.parametrize("producer", ["none", "input", "lookup", "full-compaction"])
def test_streams_see_each_row_once(lakelet, readers, table, producer):
    lakelet.create(table, POSTPONED.with_options({"changelog-producer": producer}))
    for label in "ab":
        lakelet.write(table, labelled(label))
        lakelet.compact(table, full=False)
    added = [change["v"] for change in readers.changes(table) if change["_kind"][0] == "+"]
    assert added == ["a", "b"]


def test_each_partition_has_its_own_count(lakelet, java, readers, table):
    options = POSTPONING | {"postpone.target-row-num-per-bucket": 2, "bucket-key": "id"}
    lakelet.create(table, Definition("id INT, v STRING", "id,v", "v", options))
    rows = labelled("few", 1) + labelled("many", *range(7))
    lakelet.write(table, rows)
    lakelet.compact(table)
    assert counts(java, table) == {("few", 1), ("many", 4)}
    lakelet.write(table, labelled("few", 2, 3, 4))
    lakelet.run("rescale", table, "--buckets=2", "--partition=v=few")
    lakelet.compact(table)
    assert counts(java, table) == {("few", 2), ("many", 4)}
    assert table.schema()["id"] == 0
    readers.expect_filtered(table, rows + labelled("few", 2, 3, 4), Where("id", "=", 3), ["java"])
    assert lakelet.json("verify", table)["ok"]


def test_a_rescale_gives_postponed_rows_their_first_count(lakelet, java, readers, table):
    lakelet.create(table, POSTPONED)
    lakelet.write(table, numbered("abcdef"))
    assert lakelet.json("rescale", table, "--buckets=4")["rows"] == 6
    assert counts(java, table) == {(4,)}
    readers.expect(table, numbered("abcdef"))


def test_racing_compactions_place_each_row_once(lakelet, readers, table):
    options = {"bucket": -2, "merge-engine": "aggregation", "fields.v.aggregate-function": "sum"}
    lakelet.create(table, Definition("id INT, v INT", "id", options=options))

    def count_up(_):
        for _ in range(4):
            lakelet.write(table, numbered([1, 2]))
            lakelet.compact(table, full=False)

    at_once(4, count_up)
    readers.expect(table, numbered([16, 32]), by=["java", "lakelet"])
    assert metadata.strays(table) == []
