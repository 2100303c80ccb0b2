"""What lakelet leaves in a table holds when Java has its turn, in any time zone."""

import json
import random
import struct
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness.history import APPEND, assert_exact, rows
from harness.java import Java
from harness.python_host import opened
from harness.readers import assert_same_rows
from harness.tables import Definition

BOTH = ("java", "lakelet")
POSTPONED = Definition("id INT, v STRING", "id", options={"bucket": -2})
EAGER = {"partition.expiration-time": "2 h", "partition.expiration-check-interval": "0 s"}
BY_UPDATE = EAGER | {"partition.expiration-strategy": "update-time"}


@pytest.fixture(scope="module")
def east(tmp_path_factory):
    with closing(Java(tmp_path_factory.mktemp("east"), zone="GMT+14")) as driver:
        yield driver


@pytest.fixture(scope="module")
def west(tmp_path_factory):
    with closing(Java(tmp_path_factory.mktemp("west"), zone="GMT-12")) as driver:
        yield driver


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({}, []),
        ({}, ["--no-compact"]),
        ({"write-only": True}, []),
        ({"deletion-vectors.enabled": True}, []),
    ],
)
def test_a_later_batch_insert_beats_our_write(lakelet, java, readers, table, options, flags):
    java.create(table, POSTPONED.with_options(options))
    java.write(table, rows("streamed", 1, 2, 3))
    assert lakelet.write(table, rows("ours", 1, 2), *flags)["visible"]
    java.write_to_real_buckets(table, rows("batch", 1))
    lakelet.compact(table)
    readers.expect(table, rows("batch", 1) + rows("ours", 2) + rows("streamed", 3), by=BOTH)


def test_rows_that_stay_postponed_are_ordered_in_any_zone(lakelet, east, west, readers, disk):
    for name, other in ("east", east), ("west", west):
        table = disk.table(name)
        lakelet.create(table, POSTPONED.with_options({"postpone.batch-write-fixed-bucket": False}))
        assert not lakelet.write(table, rows("first", 1, 2, 3))["visible"]
        other.write(table, rows("java", 2, 3))
        lakelet.write(table, rows("last", 3))
        lakelet.compact(table)
        readers.expect(table, rows("first", 1) + rows("java", 2) + rows("last", 3), by=BOTH)


@pytest.mark.parametrize(
    ("kind", "formatter", "value"),
    [
        ("DATE", None, "2020-01-01"),
        ("DATE", "yyyy-MM-dd", "2020-01-01"),
        ("TIMESTAMP(0)", None, "2020-01-01 12:00:00"),
        ("STRING", "yyyyMMdd", "00000101"),
        ("STRING", "yyyyMd", "20201111"),
    ],
)
def test_a_write_keeps_the_partitions_that_java_keeps(lakelet, java, table, kind, formatter, value):
    options = EAGER | ({"partition.timestamp-formatter": formatter} if formatter else {})
    java.create(table, Definition(f"d {kind}, id INT", "", "d", options))
    lakelet.run("write", table, "-", "--format=csv", stdin=f"d,id\n{value},1\n".encode())
    lakelet.run("expire", table, "--keep=1", status=None)
    java.write(table, [{"d": None, "id": 2}])
    assert sorted(row["id"] for row in java.rows(table)) == [1, 2]


def test_a_write_keeps_what_is_young_in_the_west(lakelet, west, table):
    def hour(ago):
        time = datetime.now(UTC) - timedelta(hours=ago)
        return [{"d": time.strftime("%Y-%m-%d %H:%M:%S"), "id": ago}]

    west.create(table, Definition("d STRING, id INT", "", "d", EAGER))
    west.write(table, hour(13))
    lakelet.write(table, hour(0) + hour(15))
    assert sorted(row["id"] for row in west.rows(table)) == [0, 13]


def test_a_partitions_age_is_the_same_in_any_zone(lakelet, east, west, table):
    lakelet.create(table, Definition("d STRING, id INT", "", "d", BY_UPDATE))
    west.write(table, [{"d": "west", "id": 1}])
    lakelet.write(table, [{"d": "ours", "id": 1}])
    assert lakelet.json("expire", table)["partitions"] == []
    lakelet.run("truncate", table, "--partition=d=west")
    east.write(table, [{"d": "east", "id": 1}])
    assert sorted(row["d"] for row in east.rows(table)) == ["east", "ours"]
    lakelet.run("alter", table, "set", "partition.expiration-time=1ms")
    assert len(lakelet.json("expire", table)["partitions"]) == 2


def test_no_zone_ends_a_tag_early(lakelet, east, west, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    lakelet.run("tag", "create", table, "ours", "--retain=1h")
    east.history(table, "tag-for", "east", 3_600_000)
    east.write(table, rows("b", 2))
    west.history(table, "tag-for", "west", 3_600_000)
    assert lakelet.json("expire", table)["tags"] == []
    assert east.history(table, "tags") == {"ours": 1, "east": 1, "west": 2}
    in_an_hour = pytest.approx(datetime.now(UTC).timestamp() + 3600, abs=600)
    listed = lakelet.json("tag", "list", table)["tags"]
    assert [tag["expires_millis"] / 1000 for tag in listed] == [in_an_hour] * 3


@pytest.mark.parametrize("maker", BOTH)
def test_the_tag_of_a_branch_stays_for_as_long_as_the_branch(lakelet, java, table, maker):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    lakelet.run("tag", "create", table, "t")
    if maker == "java":
        java.branch(table, "b", "t")
    else:
        lakelet.run("branch", "create", table, "b", "--tag=t")
        lakelet.run("tag", "delete", table, "t", "--branch=b")
    lakelet.write(table, rows("main", 2), "--overwrite")
    assert "the branch `b`" in lakelet.error("tag", "delete", table, "t")["message"]
    java.expire(table, keep=1)
    assert java.rows(table.java_branch("b")) == rows("a", 1)
    lakelet.run("branch", "delete", table, "b")
    assert lakelet.json("tag", "delete", table, "t")["files"] > 0


def test_a_branch_outlives_the_retention_of_its_tag(lakelet, east, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    lakelet.run("tag", "create", table, "t", "--retain=1ms")
    lakelet.run("branch", "create", table, "b", "--tag=t")
    lakelet.write(table, rows("main", 2), "--overwrite")
    east.write(table, rows("main", 3))
    assert east.history(table, "tags") == {"lakelet-branch-b": 1}
    assert "the branch `b`" in lakelet.error("tag", "delete", table, "lakelet-branch-b")["message"]
    east.expire(table, keep=1)
    assert east.rows(table.java_branch("b")) == rows("a", 1)
    lakelet.run("branch", "delete", table, "b")
    assert east.history(table, "tags") == {}
    assert_exact(table)


ONCE = "--commit-user=job", "--commit-id=7"


def lose_our_snapshots(java, table, compacts=False):
    java.write(table, rows("java", 9))
    if compacts:
        java.compact(table)
    java.expire(table, keep=1)


def unconfirm(table):
    """Leaves the newest commit as a crash just behind its snapshot would."""
    snapshot = table.snapshot()
    (path,) = (p for p in table.objects("_lakelet/ledgers") if f"/{snapshot['id']}-" in p)
    copy = json.loads(table.read(path)) | {"pending": snapshot["deltaManifestList"]}
    table.write(path, json.dumps(copy).encode())


def test_idempotency_keys_survive_javas_expiry(lakelet, java, table):
    """Enough of them to fill a file of keys, which `clean` must then leave alone."""
    lakelet.create(table, APPEND)
    handle = opened(table)
    for number in range(70):
        handle.write(rows("a", number), key=str(number))
    assert table.objects("_lakelet/keys")
    assert len(table.objects("_lakelet/ledgers")) <= 16
    for upkeep in ["clean", "--older-than=0s"], ["expire", "--keep=1"]:
        lose_our_snapshots(java, table)
        java.write(table, [{"id": 0, "v": "java"}])
        lakelet.run(upkeep[0], table, upkeep[1])
        for number in 0, 69:
            assert opened(table).write(rows("a", number), key=str(number))["duplicate"]
    assert not opened(table).write(rows("a", 70), key="70")["duplicate"]
    assert sorted(row["id"] for row in java.rows(table) if row["v"] == "a") == list(range(71))


def test_our_expiry_after_javas_keeps_an_identifier(lakelet, java, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1), *ONCE)
    lose_our_snapshots(java, table)
    java.write(table, rows("java", 8))
    assert lakelet.json("expire", table, "--keep=1")["snapshots"] == 1
    assert lakelet.write(table, rows("a", 1), *ONCE)["duplicate"]
    assert_same_rows(java.rows(table), rows("a", 1) + rows("java", 8, 9))


def test_an_identifier_survives_a_crash_and_javas_expiry(lakelet, java, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1), *ONCE)
    unconfirm(table)
    lose_our_snapshots(java, table)
    assert lakelet.write(table, rows("a", 1), *ONCE)["duplicate"]
    assert_same_rows(java.rows(table), rows("a", 1) + rows("java", 9))


@pytest.mark.parametrize("cleans", [False, True])
def test_a_commit_that_died_before_its_snapshot_lands_later(lakelet, java, table, cleans):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("first", 0))
    lakelet.write(table, rows("a", 1), *ONCE)
    unconfirm(table)
    Path(table.root, "snapshot/snapshot-2").unlink()
    table.write("snapshot/LATEST", b"1")
    if cleans:
        assert lakelet.json("clean", table, "--older-than=0s")["files"] > 0
    lose_our_snapshots(java, table, compacts=True)
    assert not lakelet.write(table, rows("a", 1), *ONCE)["duplicate"]
    assert_same_rows(java.rows(table), rows("first", 0) + rows("a", 1) + rows("java", 9))


def test_a_repeat_is_refused_if_nothing_shows_whether_the_first_landed(lakelet, java, table):
    java.create(table, APPEND.with_options({"manifest.full-compaction-threshold-size": "1b"}))
    lakelet.write(table, rows("a", 1), *ONCE)
    unconfirm(table)
    lose_our_snapshots(java, table, compacts=True)
    lose_our_snapshots(java, table)
    for _ in range(2):
        error = lakelet.error("write", table, lakelet.input(table, rows("a", 1)), *ONCE, status=3)
        assert "cannot tell whether" in error["message"]
        lakelet.write(table, rows("other", 2))
    assert not lakelet.write(table, rows("b", 3), ONCE[0], "--commit-id=8")["duplicate"]
    assert java.rows(table).count(*rows("a", 1)) == 1


def test_an_identifier_that_the_release_stored_still_counts(lakelet, java, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    result = {"rows": 1, "files": 1, "bytes": 1, "files_removed": 0}
    landed = {"identifier": 7, "snapshot": 1, "result": result}
    record = json.dumps({"version": 1, "user": "hello", "landed": landed})
    table.write("_lakelet/users/cbd8a7b341bd9b025b1e906a48ae1d19", record.encode())
    lose_our_snapshots(java, table)
    assert lakelet.write(table, rows("a", 1), "--commit-user=hello", ONCE[1])["duplicate"]


def floats(kind, chance):
    """Round numbers of every size, powers of two, and any bits."""
    code, most = ("f", 38) if kind == "FLOAT" else ("d", 45)
    values = [float(f"{chance.randrange(1, 30)}e{n}") for n in range(-6, most - 1, 2)]
    values += [2.0 ** chance.randrange(-100, 100) for _ in range(6)]
    values += [chance.random() * 10 ** chance.randrange(-5, 30) for _ in range(6)]
    return {struct.unpack(code, struct.pack(code, value))[0] for value in [*values, 2e23, 1e15]}


@pytest.mark.parametrize("kind", ["FLOAT", "DOUBLE"])
def test_a_float_partition_opens_in_java_or_is_refused(lakelet, java, table, kind):
    lakelet.create(table, Definition(f"p {kind}, id INT", "", "p"))
    taken, refused = [], []
    for value in sorted(floats(kind, random.Random(kind))):
        file = lakelet.input(table, [{"p": value, "id": 1}])
        result = lakelet.run("write", table, file, "--json", status=None)
        (refused if result.status else taken).append(value)
        assert not result.status or json.loads(result.data)["error"]["column"] == "p"
    assert refused
    assert all(not 1e-3 < value < 1e7 for value in refused)
    assert len(table.data_files()) == len(java.rows(table)) == len(taken)


def test_a_float_partition_that_has_our_spelling_takes_more_rows(lakelet, java, table):
    java.create(table, Definition("p DOUBLE, id INT", "", "p"))
    java.write(table, [{"p": 2e23, "id": 1}])
    (folder,) = Path(table.root).glob("p=*")
    folder.rename(folder.with_name("p=2.0E23"))
    lakelet.write(table, [{"p": 2e23, "id": 2}])
    assert sorted(row["id"] for row in lakelet.rows(table)) == [1, 2]
