"""Row ids, data evolution and the BTree global index."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import metadata
from harness.audit import parquet_file
from harness.filters import Where
from harness.readers import assert_same_rows
from harness.samples import SCALARS, labelled, side_by_side
from harness.tables import Definition

TRACKED = Definition("id INT, v STRING", options={"row-tracking.enabled": True})
EVOLVING = TRACKED.with_options({"data-evolution.enabled": True})
BTREE = "global-index.btree.columns"
either_kind = pytest.mark.parametrize("definition", [TRACKED, EVOLVING], ids=["ids", "evolution"])


def lineage(lakelet, java, table):
    """For each `id`, its row id and its last snapshot, on which both readers agree."""
    rows = java.lineage(table)
    assert_same_rows(lakelet.rows(table, "--columns", ",".join(rows[0])), rows)
    return {row["id"]: (row["_ROW_ID"], row["_SEQUENCE_NUMBER"]) for row in rows}


def merge(lakelet, table, rows, *flags, on="id"):
    return lakelet.json("merge", table, lakelet.input(table, rows), "--on", on, *flags)


@either_kind
@pytest.mark.parametrize("form", ["parquet", "orc"])
def test_ids_outlast_merges_compactions_and_rollbacks(lakelet, java, table, definition, form):
    lakelet.create(table, definition.with_options({"file.format": form}))
    early = lakelet.prepare(table, labelled("a", 40))
    lakelet.write(table, labelled("a", 10, 20))
    java.write(table, labelled("a", 30))
    lakelet.json("commit", table, early)
    first = {10: (0, 1), 20: (1, 1), 30: (2, 2), 40: (3, 3)}
    assert lineage(lakelet, java, table) == first
    merge(lakelet, table, labelled("b", 20, 50))
    merged = first | {20: (1, 4), 50: (4, 4)} | ({10: (0, 4)} if definition is EVOLVING else {})
    assert lineage(lakelet, java, table) == merged
    assert lakelet.compact(table)["files"] == 1
    compacted = lineage(lakelet, java, table)
    if definition is EVOLVING:
        # There a file has one number for all its rows.
        merged = {id: (row_id, 4) for id, (row_id, _) in merged.items()}
    assert compacted == merged
    assert lakelet.json("verify", table)["problems"] == []
    lakelet.run("rollback", table, "--snapshot=3")
    lakelet.write(table, labelled("c", 60))
    assert lineage(lakelet, java, table) == first | {60: (5, 7)}


@either_kind
def test_racing_writers_get_distinct_ids(lakelet, java, table, definition):
    lakelet.create(table, definition)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: lakelet.write(table, labelled("a", n, n + 10)), range(6)))
    assert sorted(row_id for row_id, _ in lineage(lakelet, java, table).values()) == [*range(12)]


def test_columns_come_from_their_newest_files(lakelet, java, readers, table):
    lakelet.create(table, EVOLVING)
    lakelet.write(table, labelled("a", 1, 2))
    lakelet.run("alter", table, "add-column", "n INT")
    java.update(table, 0, [{"n": 10}, {"n": 20}])
    lakelet.run("alter", table, "rename-column", "v", "w")
    before = set(table.data_files())
    lakelet("merge", table, "-", "--format=csv", "--on=id", stdin=b"id,w\n2,b\n")
    [partial] = set(table.data_files()) - before
    assert parquet_file(table, partial).schema_arrow.names == ["w"]
    rows = [{"id": 1, "w": "a", "n": 10}, {"id": 2, "w": "b", "n": 20}]
    for _ in range(2):
        readers.expect(table, rows)
        readers.expect_filtered(table, rows, Where("w", "=", "b"), by=["java"])
        lakelet.compact(table)
    changes = [(it["_snapshot"], it["_kind"], it["id"], it["w"]) for it in lakelet.changes(table)]
    assert changes == [(1, "+I", 1, "a"), (1, "+I", 2, "a"), (3, "-D", 2, "a"), (3, "+I", 2, "b")]


def test_a_btree_finds_every_type(lakelet, java, table):
    samples = {sql: each for sql, each in SCALARS.items() if "BINARY" not in sql and sql != "BYTES"}
    schema, rows = side_by_side(samples)
    names = ",".join(f"c{number}" for number in range(len(samples)))
    options = {**EVOLVING.options, BTREE: names, "metadata.stats-mode": "none"}
    lakelet.create(table, Definition(schema, options=options))
    lakelet.write(table, rows)
    for (name, kind), values in zip(
        list(table.columns().items())[1:], samples.values(), strict=True
    ):
        wheres = [Where(name, "is null"), Where(name, ">=", values[1]), Where(name, "=", values[0])]
        for where in wheres:
            # Only an index makes Java's scan give exactly the rows that match.
            assert_same_rows(java.rows(table, where=where), where.keep(kind, rows), str(where))


def test_a_btree_is_kept_true(lakelet, java, table):
    options = {**EVOLVING.options, "deletion-vectors.enabled": True, "metadata.stats-mode": "none"}
    lakelet.create(table, Definition("id INT, p INT, v STRING", "", "p", options=options))

    def rows(ids, label=""):
        return [
            {"id": id, "p": id % 2, "v": f"{label}{id % 9000:020}" if id % 50 else None}
            for id in ids
        ]

    def check():
        everything, kind = java.rows(table), table.columns()["v"]
        values = [f"{label}{number:020}" for label in ("", "x") for number in (7, 8998)]
        wheres = [Where("v", "=", value) for value in values]
        for where in [*wheres, Where("v", "is null"), Where("v", ">", values[1])]:
            assert_same_rows(
                java.rows(table, where=where), where.keep(kind, everything), str(where)
            )

    lakelet.write(table, rows(range(10_000)))
    lakelet.run("alter", table, "set", f"{BTREE}=v")
    steps = [
        lambda: lakelet.compact(table),
        lambda: lakelet.write(table, rows(range(18_000, 18_020))),
        lambda: merge(lakelet, table, rows([7, 8998, 27_007], "x"), on="id,p"),
        lambda: merge(lakelet, table, rows([9007]), "--delete"),
        lambda: (java.write(table, rows([36_007])), lakelet.compact(table)),
        lambda: lakelet.run("truncate", table, "--partition=p=1"),
        lambda: lakelet.run("rollback", table, "--snapshot=4"),
        lambda: (lakelet.run("truncate", table), lakelet.write(table, rows(range(20)))),
    ]
    for step in steps:
        step()
        check()
    lakelet.run("alter", table, "set", f"{BTREE}=")
    assert "global index" in lakelet.error("alter", table, "drop-column", "v")["message"]
    lakelet.run("expire", table, "--keep=1")
    assert len(table.objects("index")) == 2
    assert lakelet.json("verify", table)["problems"] == metadata.strays(table) == []
    lakelet.compact(table)
    assert len(java.rows(table, where=Where("v", "=", f"{7:020}"))) > 1


def test_an_update_drops_its_partitions_whole_index_of_another_kind(lakelet, readers, table):
    option = "global-index.column-update-action"
    options = {**EVOLVING.options, BTREE: "v"}
    lakelet.create(table, Definition("id INT, p INT, v STRING", "", "p", options=options))
    rows = [{"id": id, "p": id % 2, "v": "a"} for id in range(3)]
    for row in rows:
        lakelet.write(table, [row])
    lakelet.run("alter", table, "set", f"{BTREE}=")
    metadata.edit_index_entries(table, lambda entry: entry.update(_INDEX_TYPE="bitmap"))

    def indexed_rows():
        entries = metadata.records(table, table.snapshot()["indexManifest"])
        return sorted(entry["_GLOBAL_INDEX"]["_ROW_RANGE_START"] for entry in entries)

    assert indexed_rows() == [0, 1, 2]
    rows[0]["v"] = "b"
    refusal = lakelet.error("merge", table, lakelet.input(table, rows[:1]), "--on=id,p")
    assert (refusal["kind"], refusal["option"]) == ("unsupported", option)
    lakelet.run("alter", table, "set", f"{option}=DROP_PARTITION_INDEX")
    merge(lakelet, table, rows[:1], on="id,p")
    assert indexed_rows() == [1]
    readers.expect(table, rows, by=["java"])


def test_a_rollback_builds_again_the_btree_of_a_widened_column(lakelet, java, table):
    lakelet.create(table, EVOLVING.with_options({BTREE: "id", "metadata.stats-mode": "none"}))
    lakelet.write(table, labelled("a", 1, 2))
    lakelet.run("alter", table, "set", f"{BTREE}=")
    lakelet.write(table, labelled("a", 3))
    lakelet.run("alter", table, "set-type", "id", "BIGINT", "set", f"{BTREE}=id")
    lakelet.run("rollback", table, "--snapshot=1")
    assert java.rows(table, where=Where("id", "=", 2)) == labelled("a", 2)


def test_a_prepared_write_commits_after_a_widening(lakelet, readers, table):
    lakelet.create(table, Definition("id INT, n BIGINT", options=EVOLVING.options))
    message = lakelet.prepare(table, [{"id": 1, "n": 2}])
    lakelet.run("alter", table, "set-type", "n", "DOUBLE")
    lakelet.run("commit", table, message)
    readers.expect(table, [{"id": 1, "n": 2.0}], by=["java", "lakelet"])


def test_changed_columns_are_no_new_rows_once_the_parent_has_expired(lakelet, table):
    lakelet.create(table, EVOLVING.with_options({"streaming-read-append-overwrite": True}))
    lakelet.write(table, labelled("a", 1, 2))
    merge(lakelet, table, labelled("b", 2, 3))
    lakelet.run("expire", table, "--keep=1")
    assert [(row["id"], row["v"]) for row in lakelet.changes(table)] == [(3, "b")]
