"""Clustering puts rows in the order of Java's curves, so that filters skip files."""

import random

import pyarrow.parquet as pq
import pytest

from harness.filters import Where
from harness.tables import Definition

COLUMNS = {
    "b BOOLEAN": lambda n: n % 2 == 0,
    "t TINYINT": lambda n: n % 128 - 64,
    "n BIGINT": lambda n: n * 7919,
    "f FLOAT": lambda n: n / 4,
    "x DOUBLE": lambda n: n / 3,
    "d DECIMAL(20, 2)": lambda n: f"{n}.25",
    "s STRING": lambda n: "é" * (n % 5) + str(n),
    "ts TIMESTAMP(6)": lambda n: f"{1970 + n % 99 - 9}-01-01T00:00:00.000501",
}
GRID = Definition("id INT, x INT, y INT", options={"clustering.columns": "x,y"})
LEVELS = GRID.with_options({"clustering.incremental": True, "target-file-row-num": 256})


def grid(seed, count=4096):
    chance = random.Random(seed)
    ids = range(seed * 10_000, seed * 10_000 + count)
    return [{"id": n, "x": chance.randrange(64), "y": chance.randrange(64)} for n in ids]


def assert_each_file_is_in_javas_order(lakelet, java, table):
    places = java.places_on_curve(table)
    for file in lakelet.json("files", table)["files"]:
        ids = pq.read_table(f"{table}/{file['path']}")["id"].to_pylist()
        assert [places[n] for n in ids] == sorted(places[n] for n in ids)


@pytest.mark.parametrize("strategy", ["zorder", "hilbert"])
@pytest.mark.parametrize("by", ["b,t,s", "n,d", "f,x", "ts,s,n,t,b"])
def test_a_write_is_in_javas_order(lakelet, java, readers, table, strategy, by):
    options = {"clustering.columns": by, "clustering.strategy": strategy}
    options["zorder.var-length-contribution"] = 12 if by == "b,t,s" else 8
    lakelet.create(table, Definition(", ".join(["id INT", *COLUMNS]), options=options))
    chance = random.Random(1)

    def value(make):
        return None if chance.random() < 0.1 else make(chance.randrange(-300, 300))

    rows = [{"id": n} | {c.split()[0]: value(v) for c, v in COLUMNS.items()} for n in range(500)]
    lakelet.write(table, rows)
    assert_each_file_is_in_javas_order(lakelet, java, table)
    readers.expect(table, rows, by=["java"])


@pytest.mark.parametrize("strategy", ["zorder", "hilbert"])
def test_a_curve_lets_either_column_skip_files(lakelet, java, readers, table, strategy):
    lakelet.create(table, Definition(GRID.schema, options={"target-file-row-num": 256}))
    lakelet.write(table, rows := grid(1))
    lakelet.run("compact", table, "--sort-by=x,y", f"--sort-strategy={strategy}")
    for column in "xy":
        skipped = len(java.files(table, where=Where(column, "=", 5)))
        assert skipped <= 8 < len(java.files(table)) // 2 + 1
        assert len(lakelet.json("files", table, f"--where={column} = 5")["files"]) == skipped
    readers.expect(table, rows)


def test_incremental_clustering_leaves_the_large_run_alone(lakelet, java, readers, table):
    def levels():
        return {file["path"]: file["level"] for file in lakelet.json("files", table)["files"]}

    lakelet.create(table, LEVELS)
    lakelet.write(table, rows := grid(1))
    lakelet.compact(table)
    large = levels()
    assert set(large.values()) == {5}
    for seed in range(2, 7):
        (java if seed == 3 else lakelet).write(table, new := grid(seed, 50))
        rows += new
    lakelet.compact(table, full=False)
    assert levels().items() >= large.items()
    assert [level for path, level in levels().items() if path not in large] == [4]
    assert_each_file_is_in_javas_order(lakelet, java, table)
    lakelet.compact(table)
    assert set(levels().values()) == {5}
    assert lakelet.compact(table)["snapshot"] is None
    lakelet.run("alter", table, "set", "clustering.columns=y,id")
    assert lakelet.compact(table)["snapshot"]
    assert_each_file_is_in_javas_order(lakelet, java, table)
    readers.expect(table, rows)


def test_upkeep_clusters_an_idle_partition_in_full(lakelet, readers, table):
    idle = {"clustering.history-partition.idle-to-full-sort": "1ms"}
    lakelet.create(table, LEVELS.with_options(idle))
    lakelet.write(table, rows := grid(1, 100))
    lakelet.run("maintain", table.warehouse.location)
    assert [file["level"] for file in lakelet.json("files", table)["files"]] == [5]
    readers.expect(table, rows)


@pytest.mark.parametrize(
    "options",
    [
        {"clustering.columns": "tags"},
        {"clustering.columns": "id", "clustering.strategy": "spiral"},
        {"clustering.columns": "id", "clustering.strategy": "hilbert"},
    ],
)
def test_what_has_no_order_is_refused_by_name(lakelet, table, options):
    flags = [f"-o{key}={value}" for key, value in options.items()]
    error = lakelet.error("create", table, "--schema=id INT, tags ARRAY<INT>", *flags)
    assert error["option"] == list(options)[-1]
