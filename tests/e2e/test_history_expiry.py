"""Snapshots, consumers and partitions expire as they do in Java."""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness.history import APPEND, KEYED, KINDS, LOGGED, assert_exact, rows
from harness.readers import assert_same_rows
from harness.tables import Definition

BOTH = ("java", "lakelet")
THREE = {"snapshot.num-retained.min": 2, "snapshot.num-retained.max": 3}


def backdate(table, numbers, hours):
    for number in numbers:
        snapshot = table.snapshot(number)
        snapshot["timeMillis"] -= hours * 3_600_000
        table.write(f"snapshot/snapshot-{number}", json.dumps(snapshot).encode())


@pytest.mark.parametrize("kind", KINDS)
def test_commits_of_both_engines_expire_each_other(lakelet, java, readers, table, kind):
    lakelet.create(table, KINDS[kind].with_options(THREE | {"manifest.merge-min-count": 3}))
    for number in range(12):
        (java if number % 4 == 2 else lakelet).write(table, rows(str(number), 0, number + 1))
        assert len(table.snapshot_ids()) <= 3
        assert_exact(table)
    assert int(table.read("snapshot/EARLIEST")) == table.snapshot_ids()[0]
    readers.expect(table, rows("11", 0) + [row for n in range(12) for row in rows(str(n), n + 1)])
    readers.expect_sound(table)


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, 1),
        ({"snapshot.num-retained.min": 1}, 4),
        ({"snapshot.num-retained.min": 5}, 3),
        ({"snapshot.num-retained.min": 1, "snapshot.expire.limit": 2}, 3),
        ({"snapshot.num-retained.min": 1, "snapshot.time-retained": "3 h"}, 1),
        ({"snapshot.num-retained.min": 1, "write-only": True}, 1),
    ],
)
def test_the_options_mean_what_they_do_to_java(lakelet, java, table, twin, options, left):
    for writer, each in (lakelet, table), (java, twin):
        writer.create(each, APPEND.with_options(options))
        for number in range(6):
            writer.write(each, rows("a", number))
        backdate(each, [1, 2, 3, 4], hours=2)
        writer.write(each, rows("a", 6))
        assert each.snapshot_ids() == list(range(left, 8))


def test_the_command_replaces_the_options(lakelet, readers, anywhere):
    table = anywhere
    lakelet.create(table, KEYED.with_options({"write-only": True}))
    for number in range(8):
        lakelet.write(table, rows("a", number), "--overwrite")
    backdate(table, [1, 2, 3, 4, 5], hours=2)
    assert lakelet.run("expire", table).stdout == "Nothing to expire.\n"
    for flags, earliest in [
        (["--keep=1", "--limit=1"], 2),
        (["--keep=6", "--older-than=1h"], 3),
        (["--older-than=1h"], 5),
        (["--keep=99"], 5),
        (["--keep=2"], 7),
    ]:
        before = table.objects()
        report = lakelet.json("expire", table, *flags)
        assert (report["earliest"], table.snapshot_ids()) == (earliest, list(range(earliest, 9)))
        gone = [path for path in before.keys() - table.objects().keys() if path[0] in "mb"]
        assert (report["files"], report["bytes"]) == (len(gone), sum(map(before.get, gone)))
    assert_exact(table)
    readers.expect(table, rows("a", 7))


def test_a_consumer_holds_snapshots_until_it_expires(lakelet, java, table):
    lakelet.create(table, LOGGED.with_options({"consumer.expiration-time": "1 h"}))
    lakelet.write(table, rows("a", 1))
    java.consume(table, "slow")
    for text in "bcd":
        lakelet.write(table, rows(text, 1))
    report = lakelet.json("expire", table, "--keep=1")
    assert (report["earliest"], report["held_by"]) == (2, "slow")
    assert [change["v"] for change in lakelet.changes(table)] == list("abbccd")

    os.utime(Path(table.root, "consumer/consumer-slow"), (0, 0))
    report = lakelet.json("expire", table, "--keep=1")
    assert (report["earliest"], report["consumers"], report["held_by"]) == (4, ["slow"], None)
    assert_exact(table)


@pytest.mark.parametrize("definition", [APPEND, LOGGED], ids=["append", "logged"])
def test_changelogs_are_kept_for_as_long_as_asked(lakelet, java, table, definition):
    longer = {"snapshot.num-retained.min": 1, "snapshot.num-retained.max": 1}
    longer |= {"changelog.num-retained.max": 3}
    lakelet.create(table, definition.with_options(longer))
    for number in range(3):
        java.write(table, rows("a", number))
    assert table.objects("changelog")
    lakelet.run("clean", table, "--older-than=0s")
    assert [change["id"] for change in lakelet.changes(table, "--from=1")] == [0, 1, 2]
    assert lakelet.error("expire", table, "--keep=1")["option"] == "changelog.num-retained.max"
    for number in range(3, 7):
        lakelet.write(table, rows("a", number), "--no-compact")
    assert [change["id"] for change in java.changes(table, 5)] == [4, 5, 6]
    assert (table.snapshot_ids(), table.objects("changelog")) == ([5, 6, 7], {})


def test_a_prepared_write_outlives_the_snapshot_that_it_began_on(lakelet, readers, table):
    lakelet.create(table, KEYED)
    lakelet.write(table, rows("a", 1))
    message = lakelet.prepare(table, rows("prepared", 1))
    for text in "bc":
        lakelet.write(table, rows(text, 1, 2))
    lakelet.run("expire", table, "--keep=1")
    lakelet.run("clean", table, "--older-than=0s")
    assert not lakelet.json("commit", table, message)["duplicate"]
    readers.expect(table, rows("prepared", 1) + rows("c", 2), by=BOTH)


def test_the_ledger_outlives_all_of_our_snapshots(lakelet, java, readers, table):
    lakelet.create(table, APPEND)
    once = ["--commit-user=job", "--commit-id=7"]
    lakelet.write(table, rows("a", 1), *once)
    # The floor's record must do without these.
    for copy in table.objects("_lakelet/ledgers"):
        Path(table.root, copy).unlink()
    for number in (2, 3):
        java.write(table, rows("b", number))
        lakelet.run("expire", table, "--keep=1")
    report = lakelet.write(table, rows("a", 1), *once)
    assert (report["duplicate"], report["snapshot"]) == (True, 1)
    readers.expect(table, rows("a", 1) + rows("b", 2, 3), by=BOTH)


def day(ago, pattern="%Y-%m-%d"):
    return (datetime.now(UTC) - timedelta(days=ago)).strftime(pattern)


EAGER = {"partition.expiration-time": "5 d", "partition.expiration-check-interval": "0 s"}


@pytest.mark.parametrize(
    ("options", "kept", "dropped"),
    [
        ({}, [day(1), "latest", day(9, "%Y%m%d"), None], [day(9), day(8, "%Y-%m-%d 1:2:3.45")]),
        ({"partition.timestamp-formatter": "yyyyMMdd"}, [day(1, "%Y%m%d"), day(9)], ["20200101"]),
        (
            {
                "partition.timestamp-pattern": "$d $d2:00",
                "partition.timestamp-formatter": "dd.MM.yy HH:mm",
            },
            [day(1, "%d.%m.%y")],
            ["31.01.20"],
        ),
        ({"partition.expiration-max-num": 1}, [day(8)], [day(9)]),
        ({"partition.expiration-strategy": "update-time"}, [day(9)], []),
    ],
)
def test_partitions_expire_as_in_java(lakelet, java, readers, table, twin, options, kept, dropped):
    def filled(days):
        return [{"d": each, "d2": "07", "id": 1} for each in days]

    for writer, each in (lakelet, table), (java, twin):
        writer.create(each, Definition("d STRING, d2 STRING, id INT", "", "d,d2", EAGER | options))
        writer.write(each, filled(kept + dropped))
        readers.expect(each, filled(kept), by=BOTH)
    assert table.commit_kinds() == twin.commit_kinds()


def test_partitions_expire_on_request_and_once_in_each_interval(lakelet, java, table):
    options = {"partition.expiration-time": "5 d", "deletion-vectors.enabled": True, "bucket": 1}
    lakelet.create(table, Definition("d STRING, id INT", "d,id", "d", options))
    old, new = [{"d": day(9), "id": n} for n in (1, 2)], [{"d": day(0), "id": 1}]
    lakelet.write(table, old + new)
    report = lakelet.json("expire", table)
    assert (report["partitions"], report["snapshot"]) == ([{"d": day(9)}], 3)
    lakelet.run("expire", table, "--keep=1")
    assert_exact(table)
    backdate(table, [3], hours=1)
    assert lakelet.write(table, old)["expiry"]["partitions"] == [{"d": day(9)}]
    assert_same_rows(java.rows(table), new)

    java.alter(table, "set", "partition.expiration-strategy", "update-time")
    java.alter(table, "set", "partition.expiration-time", "1 ms")
    assert lakelet.json("expire", table)["partitions"] == [{"d": day(0)}]


def test_a_date_column_expires_only_when_that_is_all_that_is_asked(lakelet, java, table):
    lakelet.create(table, Definition("d DATE, id INT", "", "d", EAGER))
    lakelet.write(table, [{"d": day(9), "id": 1}, {"d": day(0), "id": 2}])
    assert lakelet.json("expire", table, "--limit=5")["partitions"] == []
    assert lakelet.json("expire", table)["partitions"] == [{"d": day(9)}]
    assert [row["id"] for row in java.rows(table)] == [2]


def test_a_formatter_that_we_cannot_read_is_named(lakelet, table):
    options = EAGER | {"partition.timestamp-formatter": "dd MMM yyyy"}
    lakelet.create(table, Definition("d STRING, id INT", "", "d", options))
    report = lakelet.write(table, [{"d": "01 Jan 2020", "id": 1}])
    assert "partition.timestamp-formatter" in report["expiry"]["error"]
    assert lakelet.error("expire", table)["option"] == "partition.timestamp-formatter"
