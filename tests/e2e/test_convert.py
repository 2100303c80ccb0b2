"""`convert` copies the files that Java reads as they are, and rewrites the others."""

from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from harness.filters import Where
from harness.readers import assert_same_rows

SHARED = {
    "b": pa.array([True, None, False]),
    "t": pa.array([-1, None, 2], pa.int8()),
    "n": pa.array([1, None, 1 << 40]),
    "f": pa.array([1.5, None, float("inf")]),
    "s": pa.array(["a", None, "é" * 40]),
    "bytes": pa.array([b"\xff", None, b""]),
    "day": pa.array([date(1969, 1, 1), None, date(2024, 2, 29)]),
    "price": pa.array([Decimal("-1.50"), None, Decimal("2.25")], pa.decimal128(7, 2)),
    "wide": pa.array([Decimal("-1.50"), None, Decimal("2.25")], pa.decimal128(30, 2)),
    "tags": pa.array([["a", None], None, []]),
    "pairs": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int32())),
    "point": pa.array([{"x": 1}, None, {"x": None}]),
}
TIMES = {
    "at": pa.array([datetime(2024, 1, 1, 0, 0, 0, 1), None, None], pa.timestamp("us")),
    "instant": pa.array([datetime(2024, 1, 1, tzinfo=UTC), None, None], pa.timestamp("ms", "UTC")),
}


def by_duckdb(rows, path):
    duckdb.from_arrow(rows).write_parquet(str(path))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_as_if_written(lakelet, readers, table, twin, folder, **judges):
    lakelet.run("write", twin, folder, "--create")
    assert table.schema()["fields"] == twin.schema()["fields"]
    readers.expect(table, readers.java.rows(twin), **judges)
    assert lakelet.json("verify", table)["problems"] == []


@pytest.mark.parametrize(
    ("name", "save", "more"),
    [
        ("a.parquet", pq.write_table, TIMES),
        ("a.parquet", by_duckdb, TIMES),
        ("0_0", orc.write_table, {}),
    ],
    ids=["pyarrow", "duckdb", "orc"],
)
@pytest.mark.parametrize("as_is", [False, True])
def test_files_are_kept_and_folders_are_partitions(
    lakelet, java, readers, table, twin, tmp_path, name, save, more, as_is
):
    source = tmp_path / "source"
    for number, folder in enumerate(["a%2Fb", "c", "__HIVE_DEFAULT_PARTITION__"]):
        (place := source / f"region={folder}" / "year=2024").mkdir(parents=True)
        ids = pa.array(range(3 * number, 3 * number + 3))
        save(pa.table({"id": ids} | SHARED | more), place / name)
    before = contents(source)
    report = lakelet.json("convert", source, table, *["--as-is"] * as_is)
    counts = report["copied"], report["extended"], len(report["rewritten"])
    assert counts == ((3, 0, 0) if as_is else (0, 3, 0) if more else (0, 0, 3))
    assert (report["rows"], contents(source)) == (9, before)
    if as_is:
        assert sorted(map(table.read, table.data_files())) == sorted(before.values())
    judges = {"by": ["java", "lakelet"]} if as_is else {}
    assert table.schema()["partitionKeys"] == ["region", "year"]
    assert_as_if_written(lakelet, readers, table, twin, source, **judges)
    assert len(java.files(table, where=Where("id", "=", 4))) == 1
    assert lakelet.error("convert", source, table)["kind"] == "already-exists"

    for place in table, twin:
        lakelet.run("alter", place, "rename-column", "s", "text")
        lakelet.run("delete", place, "--where=id = 4")
    readers.expect(table, java.rows(twin), **judges)
    lakelet.run("compact", table, "--rewrite")
    lakelet.run("expire", table, "--keep=1")
    assert lakelet.json("clean", table, "--older-than=0s")["files"] == 0
    readers.expect(table, java.rows(twin))


ODD = {
    "unsigned": ({"v": pa.array([1 << 31], pa.uint32())}, {}),
    "nanoseconds": ({"v": pa.array([1], pa.timestamp("ns"))}, {}),
    "int96": ({"v": pa.array([1], pa.timestamp("us"))}, {"use_deprecated_int96_timestamps": True}),
    "time": ({"v": pa.array([1000], pa.time64("us"))}, {}),
    "old lists": ({"v": pa.array([[1]])}, {"use_compliant_nested_type": False}),
    "brotli": ({"v": pa.array([1])}, {"compression": "brotli"}),
    "split": ({"v": pa.array([1.5])}, {"use_byte_stream_split": True, "use_dictionary": False}),
}


@pytest.mark.parametrize("case", ODD)
def test_a_file_that_java_could_misread_is_rewritten(lakelet, readers, table, twin, tmp_path, case):
    columns, options = ODD[case]
    (source := tmp_path / "source").mkdir()
    pq.write_table(pa.table(columns), source / "a.parquet", **options)
    assert lakelet.json("convert", source, table)["rewritten"] == [str(source / "a.parquet")]
    assert_as_if_written(lakelet, readers, table, twin, source)


def test_old_dates_in_sparks_legacy_calendar_are_rewritten(lakelet, table, tmp_path):
    (source := tmp_path / "source").mkdir()
    for year in 1000, 2000:
        rows = pa.table({"day": [date(year, 1, 6)]}, metadata={"org.apache.spark.version": "2.4.8"})
        pq.write_table(rows, source / f"{year}.parquet")
    assert lakelet.json("convert", source, table)["copied"] == 1
    assert_same_rows(lakelet.rows(table), [{"day": "1000-01-01"}, {"day": "2000-01-06"}])


def test_only_the_files_that_differ_are_rewritten(lakelet, readers, table, twin, tmp_path):
    (source := tmp_path / "source").mkdir()
    files = {
        "fits": {"id": [1, 2], "k": ["a", "a"], "v": ["x", None]},
        "narrow": {"id": pa.array([3], pa.int32()), "k": ["a"], "v": ["y"]},
        "older": {"id": [4], "k": ["b"]},
        "spans": {"id": [5, 6], "k": ["a", "b"], "v": ["z", "z"]},
        "turned": {"v": ["w"], "k": ["b"], "id": [7]},
    }
    for name, columns in files.items():
        pq.write_table(pa.table(columns), source / f"{name}.parquet")
    report = lakelet.json("convert", source, table, "--partition-by=k")
    assert [Path(name).stem for name in report["rewritten"]] == ["narrow", "older", "spans"]
    assert report["rows"] == 7
    assert_as_if_written(lakelet, readers, table, twin, source)
    assert "compact --rewrite" in str(
        lakelet.error("alter", table, "set", "metadata.iceberg.storage=table-location")
    )


def test_a_slip_makes_no_table(lakelet, table, tmp_path):
    (source := tmp_path / "source").mkdir()
    pq.write_table(pa.table({"id": [1]}), source / "a.parquet")
    assert "within" in lakelet.error("convert", source, source / "shop.db/t")["message"]
    (source / "b.parquet").write_bytes((source / "a.parquet").read_bytes()[:-9])
    assert "b.parquet" in str(lakelet.error("convert", source, table))
    assert table.objects() == {}
    assert len(contents(source)) == 2


def test_the_server_makes_the_copies(lakelet, readers, s3, tmp_path):
    source, table = s3.table("source", "hive"), s3.table("t")
    pq.write_table(pa.table({"id": [1, 2], "day": ["a b"] * 2}), tmp_path / "a.parquet")
    source.write("day=a b/a.parquet", (tmp_path / "a.parquet").read_bytes())
    log = lakelet.run("convert", source, table, "--verbose").stderr
    assert "copy" in log
    assert "upload" not in log
    readers.expect(table, [{"id": 1, "day": "a b"}, {"id": 2, "day": "a b"}])


def test_two_runs_at_once_double_no_row(lakelet, disk, tmp_path):
    (source := tmp_path / "source").mkdir()
    pq.write_table(pa.table({"id": [1]}), source / "a.parquet")
    for table in map(disk.table, "abcde"):
        runs = [lakelet.start("convert", source, table) for _ in range(2)]
        for run in runs:
            run.communicate()
        assert sorted(run.returncode for run in runs) == [0, 1]
        assert (lakelet.rows(table), len(table.data_files())) == ([{"id": 1}], 1)
