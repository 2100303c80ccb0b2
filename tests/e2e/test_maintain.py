"""Upkeep as tables are written, and `maintain` over a warehouse."""

import json
import os
import signal
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from harness.jobs import Job
from harness.python_host import opened
from harness.samples import APPEND, KEYED, labelled
from harness.servers import eventually, free_port

BRIEF = {"snapshot.num-retained.min": 2, "snapshot.time-retained": "0s"}
NEGLECTED = BRIEF | {"write-only": "true"}


def fill(table, count):
    """One commit for each row."""
    handle = opened(table)
    for id in range(count):
        handle.write(pa.Table.from_pylist(labelled("a", id)))


def live_files(lakelet, table):
    return len(lakelet.json("files", table)["files"])


def maintain(lakelet, warehouse, *flags, status=0):
    return lakelet.json("maintain", warehouse.location, *flags, status=status)


def test_an_append_table_compacts_as_it_is_written(lakelet, readers, table):
    lakelet.create(table, APPEND)
    fill(table, 120)
    assert live_files(lakelet, table) <= 32
    assert table.commit_kinds().count("COMPACT") == 3
    readers.expect(table, labelled("a", *range(120)), by=["java"])


def test_it_leaves_that_to_a_streaming_job(lakelet, java, table):
    lakelet.create(table, APPEND)
    with Job(java, table) as job:
        job.write(labelled("job", -1))
        fill(table, 35)
        assert maintain(lakelet, table.warehouse)["failed"] == 0
    assert "COMPACT" not in table.commit_kinds()


def test_the_neediest_go_first_and_a_bad_table_holds_up_no_other(lakelet, readers, disk):
    kinds = {
        "log": (APPEND, 20),
        "keyed": (KEYED, 9),
        "late": (KEYED.with_options({"bucket": -2, "postpone.batch-write-fixed-bucket": False}), 3),
        "bad": (APPEND, 1),
    }
    for name, (definition, count) in kinds.items():
        lakelet.create(disk.table(name), definition.with_options(NEGLECTED))
        fill(disk.table(name), count)
    disk.table("bad").write("snapshot/snapshot-1", b"{")
    orphan = "bucket-0/data-0b0e9d43-3c54-4a7c-9b6f-0123456789ab-0.parquet"
    disk.table("log").write(orphan, b"left by a crash")
    os.utime(f"{disk.table('log')}/{orphan}", (0, 0))

    before = [disk.table(name).objects() for name in kinds]
    plan = {
        it["table"]: it["report"] for it in maintain(lakelet, disk, "--dry-run", status=5)["turns"]
    }
    assert [disk.table(name).objects() for name in kinds] == before
    log = plan["test.log"]
    assert (log["needs"]["files"], log["expiry"]["snapshots"], log["cleaning"]["paths"]) == (
        20,
        18,
        [orphan],
    )

    bounded = maintain(lakelet, disk, "--max-bytes=1B", "--exclude=test.bad,test.late")
    assert [it["table"] for it in bounded["turns"]] == ["test.log"]
    assert "test.keyed" in bounded["left"]
    turns = maintain(lakelet, disk, status=5)["turns"]
    assert [it["table"] for it in turns][:2] == ["test.bad", "test.late"]
    assert "snapshot-1" in turns[0]["errors"][0]
    for name, (_, count) in list(kinds.items())[:3]:
        table = disk.table(name)
        assert live_files(lakelet, table) < 5
        assert len(table.snapshot_ids()) <= 2
        readers.expect(table, labelled("a", *range(count)), by=["java"])
    readers.expect_sound(disk.table("log"))
    assert maintain(lakelet, disk, "--exclude=test.bad")["turns"] == []


def test_a_table_with_nothing_to_do_costs_a_few_requests(lakelet, s3, proxy):
    table = s3.table("t")
    lakelet.create(table, KEYED)
    fill(table, 3)
    routed = proxy.route(table)
    run = ["maintain", routed.warehouse.location]
    flags = [f"--storage-option={key}={it}" for key, it in routed.warehouse.environment.items()]
    lakelet.run(*run, *flags)
    before = len(proxy.seen(".*/test.db/t/"))
    assert lakelet.json(*run, *flags)["turns"] == []
    assert 0 < len(proxy.seen(".*/test.db/t/")) - before <= 13


def test_several_runs_keep_up_with_writers(lakelet, readers, disk):
    tables, port = [disk.table(f"t{n}") for n in range(4)], free_port()
    for n, table in enumerate(tables):
        lakelet.create(table, (APPEND, KEYED)[n % 2].with_options(NEGLECTED))
    watch = ["maintain", disk.location, "--watch", "--interval=100ms", "--json"]
    runs = [lakelet.start(*watch, *flags) for flags in ([f"--metrics=127.0.0.1:{port}"], [])]

    def check():
        assert all(len(it.data_files()) <= 20 and len(it.snapshot_ids()) <= 2 for it in tables)
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as page:
            assert "\nlakelet_maintain_tables 4\n" in page.read().decode()

    try:
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda table: fill(table, 30), tables))
        eventually(check, 30)
    finally:
        for run in runs:
            run.send_signal(signal.SIGINT)
        outputs = [run.communicate()[0] for run in runs]
    assert all(json.loads(line)["failed"] == 0 for it in outputs for line in it.splitlines())
    for table in tables:
        readers.expect(table, labelled("a", *range(30)), by=["java"])


def test_a_backup_is_left_as_it_is(lakelet, disk, table):
    lakelet.create(table, APPEND.with_options(NEGLECTED))
    fill(table, 6)
    lakelet.run("backup", table, disk.table("copy"))
    before = disk.table("copy").objects()
    maintain(lakelet, disk)
    assert disk.table("copy").objects() == before


@pytest.mark.parametrize(
    ("folder", "flags"),
    [("/test.db", []), ("/nope", []), ("", ["--tables=shop"]), ("", ["--exclude=test.u"])],
)
def test_a_slip_is_no_success(lakelet, disk, table, folder, flags):
    lakelet.create(table, APPEND)
    assert lakelet.error("maintain", disk.location + folder, *flags)["kind"] == "not-found"


def test_a_dry_run_of_expiry_names_all_that_is_due(lakelet, table):
    options = {"partition.expiration-time": "1d", "write-only": True}
    lakelet.run("create", table, "--schema=id INT, v STRING", "--partition-by=v")
    lakelet.run(
        "alter", table, *(it for pair in options.items() for it in ("set", "{}={}".format(*pair)))
    )
    lakelet.write(table, labelled("2020-01-01", 1))
    lakelet.run("tag", "create", table, "brief", "--retain=1ms")
    time.sleep(0.01)
    planned, done = (lakelet.json("expire", table, *flags) for flags in (["--dry-run"], []))
    for report in planned, done:
        assert (report["partitions"], report["tags"]) == ([{"v": "2020-01-01"}], ["brief"])


def test_a_pass_out_of_time_leaves_tables_for_the_next(lakelet, disk):
    for name in "abc":
        lakelet.create(disk.table(name), APPEND.with_options(NEGLECTED))
        fill(disk.table(name), 6)
    left = maintain(lakelet, disk, "--max-time=1ms")["left"]
    assert len(left) >= 2
    assert sorted(it["table"] for it in maintain(lakelet, disk)["turns"]) == sorted(left)
