"""`health`, the commands that its findings name, and consumers."""

import os
import random
from pathlib import Path

import pyarrow as pa

from harness.python_host import opened
from harness.samples import APPEND, KEYED, labelled
from harness.tables import Definition


def shares(health):
    return {share["name"]: share for share in health["storage"]}


def mend(lakelet, table, health):
    for finding in health["findings"]:
        if finding["warning"]:
            lakelet.run(*finding["command"], table, *finding["arguments"])


def test_every_stored_byte_is_in_the_share_that_needs_it(lakelet, table):
    options = {"write-only": True, "snapshot.num-retained.min": 2, "snapshot.time-retained": "0s"}
    lakelet.create(table, APPEND.with_options(options))
    sizes, noise = {}, random.Random(1)
    # Each overwrite leaves one file to the holder of its snapshot, and their sizes tell them apart.
    order = ["expirable", "tags", "consumers", "history", "live"]
    for power, share in enumerate(order):
        rows = labelled(noise.randbytes(40_000 << power).hex(), 1)
        sizes[share] = lakelet.write(table, rows, "--overwrite")["bytes"]
    lakelet.run("tag", "create", table, "kept", "--snapshot=2")
    table.write("consumer/consumer-slow", b'{"nextSnapshot": 3}')
    lakelet.run("branch", "create", table, "side")
    sizes["branches"] = lakelet.write(table, labelled("b" * 9, 1), "--branch=side")["bytes"]
    lakelet.prepare(table, labelled("p", 1))
    orphan = "bucket-0/data-0b0e9d43-3c54-4a7c-9b6f-0123456789ab-0.parquet"
    table.write(orphan, b"x" * 7)
    os.utime(f"{table}/{orphan}", (0, 0))
    table.write("notes.txt", b"mine")

    health = lakelet.json("health", table)
    found = shares(health)
    assert sum(it["files"] for it in found.values()) == len(table.objects())
    assert sum(it["bytes"] for it in found.values()) == sum(
        len(table.read(it)) for it in table.objects()
    )
    for share, size in sizes.items():
        assert (share, 0 <= found[share]["bytes"] - size < 30_000) == (share, True)
    assert [found[it]["bytes"] for it in ("orphans", "foreign")] == [7, 4]
    assert found["prepared"]["files"] == 1
    held = {it["kind"]: it for it in health["holders"]}
    assert [held[it]["name"] for it in ("tag", "consumer", "branch")] == ["kept", "slow", "side"]
    assert held["tag"]["own_bytes"] >= sizes["tags"]
    assert health["consumers"][0]["lag_snapshots"] == 3
    text = lakelet.run("health", table).stdout
    assert "█" in text
    assert f"lakelet clean {table}" in text


def test_the_named_commands_mend_the_warnings(lakelet, disk):
    hidden = {"bucket": -2, "postpone.batch-write-fixed-bucket": False}
    for kind, definition, count in [
        ("small-files", APPEND, 70),
        ("sorted-runs", KEYED.with_options({"bucket": 1}), 12),
        ("hidden-rows", KEYED.with_options(hidden), 1),
    ]:
        table = disk.table(kind)
        lakelet.create(table, definition.with_options({"write-only": True}))
        handle = opened(table)
        for _ in range(count):
            handle.write(pa.Table.from_pylist(labelled("a", 1)))
        health = lakelet.json("health", table, status=6)
        assert [it["kind"] for it in health["findings"]] == [kind]
        mend(lakelet, table, health)
        assert lakelet.json("health", table)["findings"] == []


def test_skew_is_measured(lakelet, table):
    lakelet.create(table, Definition("id INT, v STRING", options={"bucket": 4, "bucket-key": "v"}))
    lakelet.write(table, labelled("same", *range(1000)))
    skew = lakelet.json("health", table)["skew"]
    assert (skew["buckets"], skew["mean_bytes"]) == (4, 0)
    assert skew["largest_bytes"] > 1000


def test_consumers_are_listed_and_deleted(lakelet, table):
    lakelet.create(table, APPEND)
    assert lakelet.json("health", table)["healthy"]
    for id in range(3):
        lakelet.write(table, labelled("a", id))
    lakelet.run("changes", table, "--consumer=reader", "--to=1")
    table.write("consumer/consumer-broken", b"{")
    listed = lakelet.json("consumer", "list", table)["consumers"]
    assert [(it["name"], it["lag_snapshots"]) for it in listed] == [("broken", 0), ("reader", 2)]
    mend(lakelet, table, lakelet.json("health", table, status=6))
    assert lakelet.json("expire", table, "--keep=1")["held_by"] == "reader"
    assert lakelet.error("consumer", "delete", table, "raeder")["kind"] == "not-found"
    lakelet.run("consumer", "delete", table, "reader")
    lakelet.run("expire", table, "--keep=1")
    assert table.snapshot_ids() == [3]


def test_a_lost_data_file_is_a_warning(lakelet, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, labelled("a", 1))
    Path(table.root, *table.data_files()).unlink()
    [finding] = lakelet.json("health", table, status=6)["findings"]
    assert finding["kind"] == "missing-files"
