"""File indexes and Parquet's Bloom filters: Java's filtered reads use them, and lose no row."""

import random

import duckdb
import pytest

from harness import metadata
from harness.filters import Where
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, SCALARS, labelled, side_by_side
from harness.tables import Definition

UNFIT = {
    "bloom-filter": ("BOOLEAN", "DECIMAL"),
    "bitmap": ("DECIMAL", "BINARY", "VARBINARY", "BYTES"),
    "range-bitmap": ("BINARY", "VARBINARY", "BYTES"),
}
every_kind = pytest.mark.parametrize("kind", list(UNFIT))


def indexed(definition, kind, columns, **more):
    # Without statistics, only an index can rule out a file.
    own = {f"file-index.{kind}.columns": columns, "metadata.stats-mode": "none"}
    return definition.with_options(own | more)


def index_of(table):
    [manifest] = metadata.records(table, table.snapshot()["deltaManifestList"])
    file = metadata.records(table, manifest["_FILE_NAME"])[-1]["_FILE"]
    extra = [table.read(f"bucket-0/{name}") for name in file["_EXTRA_FILES"]]
    return file["_EMBEDDED_FILE_INDEX"] or extra[0]


@pytest.mark.parametrize(("kind", "version"), [("bloom-filter", 2), ("bitmap", 1), ("bitmap", 2)])
def test_every_value_of_every_type_is_found(lakelet, java, readers, table, kind, version):
    samples = {sql: each for sql, each in SCALARS.items() if not sql.startswith(UNFIT[kind])}
    schema, rows = side_by_side(samples)
    names = [f"c{number}" for number in range(len(samples))]
    setting = ("version", version) if kind == "bitmap" else ("items", 200)
    options = {f"file-index.{kind}.{name}.{setting[0]}": setting[1] for name in names}
    lakelet.create(table, indexed(Definition(schema), kind, ",".join(names), **options))
    rows += [row | {"id": row["id"] + 100} for row in rows[::2]]
    lakelet.write(table, rows)
    for name, values in zip(names, samples.values(), strict=True):
        wheres = [Where(name, "=", value) for value in values]
        for where in [*wheres, Where(name, "is null"), Where(name, "<>", values[0])]:
            readers.expect_filtered(table, rows, where, by=["java"])
    assert java.rows(table, where=Where("c3", "=", 12345)) == []
    readers.expect_sound(table)


def test_a_bloom_filter_has_javas_bytes(lakelet, java, table, twin):
    rows = [{"id": number, "v": str(number)} for number in range(500)]
    for writer, place in (lakelet, table), (java, twin):
        writer.create(place, indexed(APPEND, "bloom-filter", "v"))
        writer.write(place, rows)
    assert index_of(table) == index_of(twin)


def test_a_bitmap_of_many_blocks_gives_java_exactly_the_rows(lakelet, java, table):
    options = {"file-index.bitmap.v.index-block-size": "200b", "file.block-size": "20kb"}
    lakelet.create(table, indexed(APPEND, "bitmap", "v", **options))
    rows = [{"id": number, "v": str(number % 997 * 2)} for number in range(70_000)]
    lakelet.write(table, rows, "--memory=2MiB")
    for value in ["0", "1", "1000", "1992", "998"]:
        found = java.rows(table, where=Where("v", "=", value))
        assert found == [row for row in rows if row["v"] == value]


@every_kind
def test_indexes_stay_true_through_a_tables_life(lakelet, java, readers, table, kind):
    options = {
        "bucket": 1,
        "deletion-vectors.enabled": True,
        "file-index.in-manifest-threshold": "1b",
    }
    lakelet.create(table, indexed(KEYED, kind, "v", **options))
    message = lakelet.prepare(table, labelled("late", 1, 2))
    lakelet.write(table, labelled("early", 2, 3))
    lakelet.run("commit", table, message)
    lakelet.run("abort", table, lakelet.prepare(table, labelled("never", 1)))
    java.write(table, labelled("java", 4))
    rows = labelled("late", 1, 2) + labelled("early", 3) + labelled("java", 4)
    for step in ["compact", "--full"], ["rescale", "--buckets=2"], ["expire", "--keep=1"]:
        for label in "late", "early", "java":
            readers.expect_filtered(table, rows, Where("v", "=", label), by=["java"])
        assert java.rows(table, where=Where("v", "=", "never")) == []
        lakelet.run(step[0], table, step[1])
    assert lakelet.json("clean", table, "--older-than=0s")["files"] == 0
    assert metadata.strays(table) == []
    lakelet.run("truncate", table)
    lakelet.run("expire", table, "--keep=1")
    assert table.data_files() == []


def test_a_rewritten_backup_has_its_index_files(lakelet, java, disk, table):
    options = {"file-index.bitmap.columns": "id", "file-index.in-manifest-threshold": "1b"}
    lakelet.create(table, Definition("id INT", options=options))
    lakelet.write(table, [{"id": 1}, {"id": 3}])
    lakelet.run("backup", table, vault := disk.table("vault"), "--rewrite")
    lakelet.run("restore", vault, restored := disk.table("restored"))
    assert java.rows(restored, where=Where("id", "=", 3)) == [{"id": 3}]
    assert len([path for path in restored.objects() if path.endswith(".index")]) == 1


SLICED = {
    "t TINYINT": lambda n: n,
    "n BIGINT": lambda n: n * 10**15,
    "d DECIMAL(18, 2)": lambda n: f"{n}.25",
    "day DATE": lambda n: f"{1970 + n}-01-02",
    "ms TIMESTAMP(3)": lambda n: f"{1970 + n}-01-02T00:00:00.5",
    "us TIMESTAMP(6)": lambda n: f"{1970 + n}-01-02T00:00:00.000001",
}
CODED = {"s STRING": lambda n: "é" * (n % 4) + str(n), "f DOUBLE": lambda n: n / 8}


@pytest.mark.parametrize("kind", ["bsi", "range-bitmap"])
def test_sliced_indexes_give_the_rows_and_skip_the_files_that_javas_do(
    lakelet, java, readers, table, twin, kind
):
    columns = SLICED | (CODED if kind == "range-bitmap" else {})
    values = {column.split()[0]: value for column, value in columns.items()}
    options = {"file-index.in-manifest-threshold": "1mb"}
    if kind == "range-bitmap":
        options |= {f"file-index.{kind}.{name}.chunk-size": "30b" for name in ("s", "n")}
    definition = Definition(", ".join(["id INT", *columns]))
    chance, rows = random.Random(3), []
    lakelet.create(table, indexed(definition, kind, ",".join(values), **options))
    java.create(twin, indexed(definition, kind, ",".join(values), **options))
    for numbers in range(-60, -20, 2), [*range(-9, 30, 3), None], range(20, 60, 5), [None]:
        picked = [*numbers, *chance.choices(numbers, k=30)]
        new = [
            {"id": len(rows) + at} | {k: None if n is None else v(n) for k, v in values.items()}
            for at, n in enumerate(picked)
        ]
        lakelet.write(table, new)
        java.write(twin, new)
        rows += new
    for name, value in values.items():
        wheres = [Where(name, op, value(n)) for op in ("=", "<", ">=") for n in (-59, -20, 0, 25)]
        for where in [*wheres, Where(name, "is null"), Where(name, "<>", value(0))]:
            wanted = where.keep(table.columns()[name], rows)
            assert_same_rows(java.rows(table, where=where), java.rows(twin, where=where))
            files = len(java.files(twin, where=where))
            assert len(java.files(table, where=where)) == files, where
            literal = "" if where.value is None else f"'{where.value}'"
            for place in table, twin:
                flag = f"--where=`{name}` {where.operator} {literal}"
                assert len(lakelet.json("files", place, flag)["files"]) == files, where
                assert sorted(lakelet.scan(place, flag)["id"].to_pylist()) == [
                    row["id"] for row in wanted
                ], where
    readers.expect_sound(table)


def test_a_file_with_a_value_beyond_bsi_has_no_such_index(lakelet, java, table):
    lakelet.create(table, indexed(Definition("n BIGINT"), "bsi", "n"))
    lakelet.write(table, [{"n": -(1 << 63)}, {"n": 1}])
    assert {"n": -(1 << 63)} in java.rows(table, where=Where("n", "<", 0))


@pytest.mark.parametrize("key", ["", "id"])
def test_parquets_bloom_filters_hold_every_value(lakelet, readers, table, key):
    schema, rows = side_by_side(SCALARS)
    options = {"parquet.bloom.filter.enabled": True, "parquet.bloom.filter.enabled#c4": False}
    lakelet.create(table, Definition(schema, key, options=options | {"file.block-size": "1kb"}))
    lakelet.write(table, rows)
    for number, values in enumerate(SCALARS.values()):
        for value in values:
            readers.expect_filtered(table, rows, Where(f"c{number}", "=", value), by=["java"])
    [file] = [f"{table}/{path}" for path in table.data_files()]
    offsets = "SELECT path_in_schema FROM parquet_metadata(?) WHERE bloom_filter_offset > 0"
    filtered = {name for (name,) in duckdb.execute(offsets, [file]).fetchall()}
    assert {"id", "c3"} <= filtered
    assert "c4" not in filtered
    probe = "SELECT bool_and(bloom_filter_excludes) FROM parquet_bloom_probe(?, 'id', ?)"
    excluded = [duckdb.execute(probe, [file, n]).fetchall()[0][0] for n in (rows[0]["id"], 4242)]
    assert excluded == [False, True]
