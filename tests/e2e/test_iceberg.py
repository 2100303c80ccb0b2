"""Iceberg metadata, as pyiceberg and DuckDB read it."""

import json
import pickle
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import pyarrow as pa
import pytest
from pyiceberg.table import StaticTable

from harness import tools
from harness.command import create_flags
from harness.python_host import opened
from harness.readers import assert_same_rows
from harness.samples import labelled
from harness.tables import Definition

STORAGE = "metadata.iceberg.storage"
ICEBERG = {STORAGE: "table-location"}
PLAIN = Definition("id INT, v STRING", options=ICEBERG)


def in_iceberg(table, where="true"):
    version = table.read("metadata/version-hint.text").decode()
    assert int(version) == table.snapshot()["id"]
    return (
        StaticTable.from_metadata(f"{table}/metadata/v{version}.metadata.json")
        .scan(where)
        .to_arrow()
    )


DUCKDB = """
import json, pathlib, pickle, sys
sys.path.insert(0, folder := sys.argv[1])
import duckdb
connection = duckdb.connect(config={"autoinstall_known_extensions": False})
for name in "avro", "iceberg":
    connection.load_extension(str(next(pathlib.Path(folder).rglob(f"{name}.duckdb_extension"))))
for table, where in map(json.loads, sys.stdin):
    rows = connection.execute(f"FROM iceberg_scan(?) WHERE {where}", [table]).to_arrow_table()
    pickle.dump(rows.to_pylist(), sys.stdout.buffer)
    sys.stdout.flush()
"""


@cache
def duckdb_process():
    """It is another release than the tests' own, and ends with its input."""
    command = [sys.executable, "-c", DUCKDB, tools.duckdb_iceberg()]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def in_duckdb(table, where="true"):
    process = duckdb_process()
    process.stdin.write(json.dumps([str(table), where]).encode() + b"\n")
    process.stdin.flush()
    return pickle.load(process.stdout)


def expect(table, rows):
    assert_same_rows(in_iceberg(table).to_pylist(), rows)
    assert_same_rows(in_duckdb(table), rows, "DuckDB")


def test_types_partitions_and_filters(lakelet, table):
    columns = {
        "b BOOLEAN": [True, False],
        "`a b` SMALLINT": [-1, 2],
        "n BIGINT": [-(1 << 40), 5],
        "d DECIMAL(20, 2)": ["-1.50", "128.00"],
        "s STRING": ["a" * 40, "é"],
        "day DATE": ["1969-12-31", "2024-02-29"],
        "t TIMESTAMP(3)": ["1969-12-31T23:59:59.5", "2024-01-01T00:00:00"],
        "z TIMESTAMP(6) WITH LOCAL TIME ZONE": ["2024-01-01T00:00:00.000001Z", None],
        "f DOUBLE": [1.5, None],
        "x BYTES": ["00ff", None],
        "items ARRAY<ROW<k INT, more ARRAY<STRING>>>": [[{"k": 1, "more": ["a", None]}], []],
    }
    lakelet.create(table, Definition(", ".join(columns), "", "b,a b,n,d,s,day,t", options=ICEBERG))
    for values in zip(*columns.values(), strict=True):
        lakelet.write(table, [dict(zip(table.columns(), values, strict=True))])
    expected = lakelet.scan(table).sort_by("n").to_pylist()
    assert in_iceberg(table).sort_by("n").to_pylist() == expected
    assert sorted(in_duckdb(table), key=lambda row: row["n"]) == expected
    filters = ["b = true", "n < 0", "d < 0.00", "s < 'b'", "day < '1970-01-01'", "f is not null"]
    for where in [*filters, "t < '1970-01-01T00:00:00'", "z > '2024-01-01T00:00:00+00:00'"]:
        assert in_iceberg(table, where).to_pylist() == expected[:1], where
        assert in_duckdb(table, where) == expected[:1], where


def test_every_kind_of_commit_is_followed_and_java_takes_turns(lakelet, java, table):
    # pyiceberg needs a further package for snappy, which Java would choose.
    lakelet.create(table, PLAIN.with_options({"metadata.iceberg.manifest-compression": "deflate"}))
    for id, writer in enumerate([lakelet, java, lakelet]):
        writer.write(table, labelled("a", id))
        expect(table, labelled("a", *range(id + 1)))
    java.compact(table)
    expect(table, labelled("a", 0, 1, 2))
    lakelet("merge", table, lakelet.input(table, labelled("b", 1)), "--on=id")
    expect(table, labelled("a", 0, 2) + labelled("b", 1))
    lakelet.run("rollback", table, "--snapshot=2")
    expect(table, labelled("a", 0, 1))
    lakelet.run("alter", table, "rename-column", "v", "w")
    lakelet.run("alter", table, "set-type", "id", "BIGINT")
    assert lakelet.error("alter", table, "set-type", "id", "STRING")["option"] == STORAGE
    lakelet.compact(table)
    java.write(table, [{"id": 2, "w": "a"}])
    expect(table, [{"id": id, "w": "a"} for id in range(3)])
    lakelet.run("truncate", table)
    expect(table, [])


MASKING = {
    "deletion-vectors.enabled": "true",
    "deletion-vectors.bitmap64": "true",
    "metadata.iceberg.format-version": 3,
    "metadata.iceberg.manifest-compression": "deflate",
}


@pytest.mark.parametrize("options", [{}, MASKING], ids=["compacting", "masking"])
def test_a_key_table_shows_its_rows_after_each_of_100_upserts(lakelet, table, options):
    lakelet.create(
        table, Definition("id INT, v STRING", "id", options=ICEBERG | {"bucket": 2} | options)
    )
    chance, handle = random.Random(1), opened(table)
    handle.write(
        pa.Table.from_pylist([{"id": id, "v": chance.randbytes(20).hex()} for id in range(3000)])
    )
    rows = {row["id"]: row["v"] for row in lakelet.rows(table)}
    for step in range(100):
        ids = chance.sample(range(3020), 5)
        handle.write(pa.Table.from_pylist(labelled(f"step {step}", *ids)))
        rows |= dict.fromkeys(ids, f"step {step}")
        if step % 10 == 0:
            lakelet.write(table, [{"id": ids[0]}], "--delete")
            del rows[ids[0]]
            assert sorted(in_iceberg(table)["id"].to_pylist()) == sorted(rows)
        assert sorted((it["id"], it["v"]) for it in in_duckdb(table)) == sorted(rows.items())
    assert any(it.endswith(".puffin") for it in table.objects("metadata")) == bool(options)
    assert len(table.objects("metadata")) < 130


def test_java_takes_turns_with_vectors(lakelet, java, table):
    lakelet.create(
        table, Definition("id INT, v STRING", "id", options=ICEBERG | {"bucket": 1} | MASKING)
    )
    rows = [{"id": id, "v": random.Random(id).randbytes(20).hex()} for id in range(3000)]
    lakelet.write(table, rows)
    for id, writer in enumerate([lakelet, java, lakelet]):
        writer.write(table, labelled("new", id))
        rows[id] = {"id": id, "v": "new"}
        assert_same_rows(in_duckdb(table) if writer is lakelet else java.rows(table), rows)


def test_an_append_table_shows_its_vectors(lakelet, table):
    lakelet.create(table, PLAIN.with_options(MASKING))
    lakelet.write(table, labelled("a", 1, 2, 3))
    lakelet.run("delete", table, "--where=id = 2")
    lakelet.write(table, labelled("b", 4))
    expect(table, labelled("a", 1, 3) + labelled("b", 4))


def test_a_compaction_that_is_put_off_is_told_and_made_up_for(lakelet, table):
    lakelet.create(table, Definition("id INT, v STRING", "id", options=ICEBERG))
    assert (
        "left for later"
        in lakelet.write(table, labelled("a", 1), "--no-compact")["iceberg"]["error"]
    )
    lakelet.run("maintain", table.warehouse.location)
    expect(table, labelled("a", 1))


def test_each_snapshot_of_each_operation_gets_its_version(lakelet, table):
    options = ICEBERG | {"bucket": 1, "num-sorted-run.compaction-trigger": 2}
    lakelet.create(table, Definition("id INT, v STRING", "id", options=options))
    for value in "abc":
        lakelet.write(table, [{"id": 1, "v": value}])
    assert "COMPACT" in table.commit_kinds()
    lakelet.run("compact", table, "--rewrite")
    lakelet.run("rollback", table, "--snapshot=1")
    lakelet.run("rescale", table, "--buckets=2")
    lakelet.run("abort", table, lakelet.prepare(table, [{"id": 2, "v": "d"}]))
    versions = {path for path in table.objects("metadata") if path.endswith(".metadata.json")}
    assert versions == {f"metadata/v{it}.metadata.json" for it in table.snapshot_ids()}
    assert in_iceberg(table).to_pylist() == [{"id": 1, "v": "a"}]


def test_racing_writers_leave_it_current_and_old_versions_go(lakelet, table):
    lakelet.create(table, PLAIN)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda id: lakelet.write(table, labelled("a", id)), range(30)))
    expect(table, labelled("a", *range(30)))
    assert len([path for path in table.objects("metadata") if path.endswith(".json")]) < 22


def test_a_repeated_commit_mends_what_a_crash_left_out(lakelet, table):
    lakelet.create(table, PLAIN)
    flags = ["--commit-user=job", "--commit-id=1"]
    lakelet.write(table, labelled("a", 1), *flags)
    table.write("metadata/v1.metadata.json", b"")
    report = lakelet.write(table, labelled("a", 1), *flags)
    assert (report["duplicate"], report["iceberg"]) == (True, {"version": 1})
    expect(table, labelled("a", 1))


@pytest.mark.parametrize(
    ("definition", "option"),
    [
        (PLAIN.with_options({"deletion-vectors.enabled": True}), "deletion-vectors.enabled"),
        (PLAIN.with_options({"file.format": "orc"}), "file.format"),
        (Definition("t TIMESTAMP(9)", options=ICEBERG), STORAGE),
    ],
)
def test_what_iceberg_would_misread_is_refused(lakelet, table, definition, option):
    assert lakelet.error("create", table, *create_flags(definition))["option"] == option


@pytest.mark.parametrize(
    ("options", "change"),
    [({"file.format": "orc"}, ["unset", "file.format"]), ({}, ["set-type", "id", "STRING"])],
)
def test_it_is_not_switched_on_over_files_that_iceberg_would_misread(
    lakelet, table, options, change
):
    lakelet.create(table, Definition(PLAIN.schema, options=options))
    lakelet.write(table, labelled("a", 1))
    lakelet.run("alter", table, *change)
    assert lakelet.error("alter", table, "set", f"{STORAGE}=table-location")["option"] == STORAGE
