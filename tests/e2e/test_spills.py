"""Shuffled keys past the memory budget are sorted in scratch space, and merged into one run."""

import os
import random
import subprocess

import pyarrow as pa
import pytest

from harness.filters import Where
from harness.tables import Definition
from harness.tools import built_program

COLUMNS = "k STRING, n INT, v BIGINT, even BOOLEAN, tags ARRAY<INT>"
ONE_BUCKET = {"bucket": 1, "write-only": True}
LITTLE = "--memory=2MiB"


def rows_for(keys):
    return [
        {"k": key, "n": at * 7 % 11, "v": at, "even": at % 2 == 0, "tags": [at % 3]}
        for at, key in enumerate(keys)
    ]


def shuffled(count, distinct, width=5):
    chance = random.Random(count)
    return [f"{chance.randrange(distinct):0{width}}" for _ in range(count)]


def load(lakelet, table, rows, *flags, options=None):
    lakelet.create(table, Definition(COLUMNS, "k", options=ONE_BUCKET | (options or {})))
    return lakelet.json("write", table, lakelet.save(pa.Table.from_pylist(rows)), *flags)


@pytest.mark.parametrize(
    ("options", "merge"),
    [
        ({}, lambda old, new: new),
        ({"sequence.field": "n"}, lambda old, new: new if new["n"] >= old["n"] else old),
        (
            {"merge-engine": "aggregation", "fields.v.aggregate-function": "sum"},
            lambda old, new: new | {"v": old["v"] + new["v"]},
        ),
    ],
    ids=["deduplicate", "sequence field", "aggregation"],
)
def test_many_runs_become_one_file(lakelet, readers, table, options, merge):
    rows, expected = rows_for(shuffled(40_000, 9_000)), {}
    for row in rows:
        expected[row["k"]] = merge(expected[row["k"]], row) if row["k"] in expected else row
    assert load(lakelet, table, rows, LITTLE, options=options)["files"] == 1
    expected = list(expected.values())
    readers.expect(table, expected, by=["java", "lakelet"])
    readers.expect_filtered(table, expected, Where("k", "=", rows[0]["k"]), by=["java"])
    readers.expect_sound(table)


@pytest.mark.parametrize(
    "keys",
    [
        shuffled(9_000, 2),
        shuffled(300, 100, width=20_000),
        shuffled(250_000, 20_000),
        [*shuffled(9_000, 9_000), *(f"{key:05}" for key in range(9_000)), *shuffled(9_001, 9_000)],
    ],
    ids=["two keys", "long keys", "more runs than one merge takes", "ordered between shuffled"],
)
def test_the_last_row_wins_and_threads_change_no_file(lakelet, readers, disk, keys):
    rows, files = rows_for(keys), []
    for threads in 1, 3:
        table = disk.table(f"t{threads}")
        load(lakelet, table, rows, LITTLE, f"--threads={threads}")
        readers.expect(table, list({row["k"]: row for row in rows}.values()), by=["java"])
        files.append(sorted(file["bytes"] for file in readers.expect_sound(table)))
    assert files[0] == files[1]


def test_a_delete_is_not_folded_into_a_later_run(lakelet, readers, table):
    options = {"merge-engine": "partial-update", "partial-update.remove-record-on-delete": True}
    lakelet.create(table, Definition("k STRING, v STRING", "k", options=ONE_BUCKET | options))
    lakelet.write(table, [{"k": "again", "v": "old"}])
    keys = ["again", *shuffled(20_000, 20_000), "again", *shuffled(500, 20_000)]
    rows = pa.table({"k": keys, "kind": ["-D"] + ["+I"] * (len(keys) - 1)})
    lakelet.run("write", table, lakelet.save(rows), "--row-kind-column=kind", LITTLE)
    readers.expect(table, [{"k": key, "v": None} for key in set(keys)], by=["java", "lakelet"])


def test_an_input_changelog_keeps_each_keys_rows_in_order(lakelet, table):
    rows = rows_for(shuffled(20_000, 3_000))
    load(lakelet, table, rows, LITTLE, options={"changelog-producer": "input"})
    logged = lakelet.run("changes", table, "--format=csv", "--columns=k,v").stdout.splitlines()[1:]
    records = (line.split(",") for line in logged)
    pairs = [(key, int(value)) for key, value, _, kind in records if kind != "-U"]
    assert sorted(pairs, key=lambda pair: pair[0]) == sorted((row["k"], row["v"]) for row in rows)


def test_a_bad_row_after_spilled_runs_leaves_nothing(lakelet, table):
    rows = rows_for([*shuffled(150_000, 50_000), None])
    lakelet.create(table, Definition(COLUMNS, "k", options=ONE_BUCKET))
    error = lakelet.error("write", table, lakelet.save(pa.Table.from_pylist(rows)), LITTLE)
    assert (error["row"], error["column"], table.data_files()) == (len(rows), "k", [])


def test_a_full_scratch_disk_is_named_and_leaves_nothing(lakelet, table, tmp_path):
    """A limit on the size of files fails a write as a full disk does.

    It must leave room for the component's constants, which wasmtime keeps in a file in memory.
    """
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    lakelet.create(table, Definition(COLUMNS, "k", options=ONE_BUCKET))
    file = lakelet.save(pa.Table.from_pylist(rows_for(shuffled(300_000, 300_000))))
    limited = ["bash", "-c", "trap '' XFSZ; ulimit -f 2048; exec \"$@\"", "limited"]
    done = subprocess.run(
        [*limited, built_program("lakelet", "LAKELET"), "write", str(table), file, LITTLE],
        env=os.environ | {"TMPDIR": str(scratch)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert f"cannot use the scratch folder {scratch}" in done.stderr
    assert (table.data_files(), list(scratch.iterdir())) == ([], [])
