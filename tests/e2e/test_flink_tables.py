"""Ordinary tables of Flink's, made by Java Paimon and written in turns."""

import random
from contextlib import closing

import pytest

from harness.databases import connect_sqlite, declare
from harness.filters import Where
from harness.java import Java
from harness.readers import assert_same_rows
from harness.samples import labelled
from harness.tables import Definition

BOTH = ["java", "lakelet"]
LEGACY = "orc.timestamp-ltz.legacy.type"
INSTANT = "TIMESTAMP(3) WITH LOCAL TIME ZONE"
# On New York's clocks, the last of these does not exist.
MOMENTS = ["2024-01-15T12:00:00Z", "2024-07-15T12:00:00.25Z", "2024-03-10T02:30:00Z"]
MOVING = Definition("id INT, day STRING, v INT", "id", "day")


@pytest.fixture(scope="module")
def new_york(tmp_path_factory):
    with closing(Java(tmp_path_factory.mktemp("new_york"), zone="America/New_York")) as java:
        yield java


def test_without_a_metastore_its_option_changes_nothing(lakelet, java, readers, table):
    options = {"metastore.partitioned-table": True}
    java.create(table, Definition("id INT, v STRING", partition_by="v", options=options))
    java.write(table, labelled("a", 1))
    lakelet.write(table, labelled("b", 2))
    lakelet.run("truncate", table, "--partition=v=a")
    readers.expect(table, labelled("b", 2), by=BOTH)


def test_a_default_in_an_option_is_ignored_as_in_java(lakelet, java, readers, table):
    java.create(
        table, Definition("id INT, v STRING", "id", options={"fields.v.default-value": "a"})
    )
    java.write(table, labelled(None, 1))
    result = lakelet.run("write", table, lakelet.input(table, labelled(None, 2)))
    assert "fields.v.default-value" in result.stderr
    readers.expect(table, labelled(None, 1, 2), by=BOTH)


def test_a_hadoop_catalogs_metadata_may_lie_beside_the_table(lakelet, java, readers, table):
    options = {"storage": "hadoop-catalog", "storage-location": "table-location"}
    options = {f"metadata.iceberg.{key}": value for key, value in options.items()}
    java.create(table, Definition("id INT, v STRING", options=options))
    for turn, writer in enumerate([java, lakelet, java], 1):
        writer.write(table, labelled("a", turn))
        assert table.read("metadata/version-hint.text") == str(turn).encode()
    readers.expect(table, labelled("a", 1, 2, 3), by=BOTH)


@pytest.mark.parametrize("form", ["csv", "jsonl", "arrow"])
def test_milliseconds_in_time_0_are_written_back(lakelet, java, readers, table, twin, form):
    rows = [{"t": time, "p": time, "a": [time]} for time in ("10:15:00", "10:15:00.25")]
    for place in table, twin:
        java.create(place, Definition("t TIME(0), p TIME(0), a ARRAY<TIME(0)>", "t,p", "p"))
    java.write(twin, rows)
    output = lakelet.run("scan", twin, f"--format={form}").data
    lakelet.run("write", table, "-", f"--format={form}", stdin=output)
    java.write(table, rows[1:])
    readers.expect(table, rows, by=BOTH)
    readers.expect_filtered(table, rows, Where("t", "=", "10:15:00.25"), by=["java"])


@pytest.mark.parametrize("key", ["", "id"])
def test_instants_in_an_orc_table_are_right_in_every_zone(lakelet, java, new_york, table, key):
    options = {"file.format": "orc", "file.compression": "zlib"}
    java.create(table, Definition(f"id INT, z {INSTANT}, a ARRAY<{INSTANT}>", key, options=options))
    rows = [{"id": number, "z": time, "a": [time]} for number, time in enumerate(MOMENTS)]
    assert LEGACY in lakelet.run("write", table, lakelet.input(table, rows[:1])).stderr
    lakelet.write(table, rows[1:])
    lakelet.compact(table)
    for reader in java, new_york, lakelet:
        assert_same_rows(reader.rows(table), rows)
    assert new_york.rows(table, where=Where("z", "=", MOMENTS[0])) != []


@pytest.mark.parametrize("change", [["compact", "--full"], ["rescale", "--buckets=2"]])
def test_instants_of_an_unknown_zone_are_left_to_java(lakelet, new_york, table, change):
    options = {"file.format": "orc", "bucket": 1}
    new_york.create(table, Definition(f"id INT, z {INSTANT}", "id", options=options))
    rows = [{"id": number, "z": MOMENTS[number % 2]} for number in range(4)]
    new_york.write(table, rows[:3])
    lakelet.write(table, rows[2:])
    snapshots = table.snapshot_ids()
    assert LEGACY in lakelet.error(change[0], table, *change[1:])["message"]
    assert (table.snapshot_ids(), len(lakelet.scan(table, "--columns=id"))) == (snapshots, 4)
    assert_same_rows(new_york.rows(table), rows)
    new_york.compact(table)
    assert_same_rows(new_york.rows(table), rows)


@pytest.mark.parametrize("engine", ["deduplicate", "partial-update"])
def test_instants_of_an_unknown_zone_are_read_only_with_that_zone(lakelet, new_york, table, engine):
    options = {"file.format": "orc", "bucket": 1, "merge-engine": engine}
    new_york.create(table, Definition(f"id INT, z {INSTANT}", "id", options=options))
    rows = [{"id": number, "z": time} for number, time in enumerate([None, *MOMENTS[:2]])]
    new_york.write(table, rows[:1])
    assert_same_rows(lakelet.rows(table), rows[:1])
    new_york.write(table, rows[1:])
    for command in "scan", "changes":
        assert "orc-time-zone" in lakelet.run(command, table, status=1).stderr
        lakelet.run(command, table, "--columns=id", "--where=z IS NULL OR id > 0", status=1)
        lakelet.run(command, table, "--columns=id")
    zone = "--orc-time-zone=America/New_York"
    assert_same_rows(lakelet.rows(table, zone), rows)
    assert [row["z"] for row in lakelet.changes(table, zone)] == [row["z"] for row in rows]
    assert "must be a zone" in lakelet.run("scan", table, "--orc-time-zone=Oz", status=1).stderr
    lakelet.run("alter", table, "set", f"{LEGACY}=false")
    assert len(lakelet.rows(table, "--snapshot=2")) == 3


def test_no_changelog_gets_an_instant_of_an_unknown_zone(lakelet, new_york, table):
    options = {"file.format": "orc", "bucket": 1, "changelog-producer": "lookup"}
    new_york.create(table, Definition(f"id INT, z {INSTANT}", "id", options=options))
    old, new = ({"id": 1, "z": time} for time in MOMENTS[:2])
    new_york.write(table, [old])
    assert LEGACY in lakelet.write(table, [new])["compaction"]["error"]
    new_york.compact(table)
    changes = [(change["_kind"], change["z"]) for change in new_york.changes(table)]
    assert changes == [("+I", old["z"]), ("-U", old["z"]), ("+U", new["z"])]


@pytest.mark.parametrize(
    ("column", "key", "cause"),
    [("ARRAY<BLOB>", "", "within another type"), ("BLOB", "id", "primary key")],
)
def test_blobs_that_only_java_writes_are_refused_with_the_cause(
    lakelet, java, table, column, key, cause
):
    evolving = {} if key else {"row-tracking.enabled": True, "data-evolution.enabled": True}
    java.create(
        table, Definition(f"id INT, b {column}", key, options=evolving | {"blob-field": "b"})
    )
    error = lakelet.error("write", table, "-", "--format=jsonl", stdin=b'{"id": 1}')
    assert (error["kind"], error["column"], cause in error["message"]) == ("unsupported", "b", True)


def test_instants_from_utc_are_compacted_once_the_table_says_so(lakelet, java, new_york, table):
    java.create(table, Definition(f"id INT, z {INSTANT}", "id", options={"file.format": "orc"}))
    rows = [{"id": number, "z": time} for number, time in enumerate(MOMENTS)]
    java.write(table, rows[:2])
    lakelet.write(table, rows[1:])
    assert LEGACY in lakelet.run("scan", table, status=1).stderr
    assert lakelet.json("verify", table)["ok"]
    lakelet.run("alter", table, "set", f"{LEGACY}=false")
    assert_same_rows(lakelet.rows(table), rows)
    lakelet.compact(table)
    assert_same_rows(new_york.rows(table), rows)


@pytest.mark.parametrize(
    "options",
    [
        {"bucket": 3},
        {"bucket": -2},
        {"bucket": 2, "changelog-producer": "input"},
        {"bucket": 2, "deletion-vectors.enabled": True},
        {"bucket": 2, "merge-engine": "partial-update"}
        | {"partial-update.remove-record-on-delete": True},
    ],
    ids=str,
)
def test_a_changelog_moves_keys_between_partitions(lakelet, java, readers, table, options):
    java.create(table, MOVING.with_options(options))
    chance, stored = random.Random(7), {}
    for turn, writer in enumerate([lakelet, java, lakelet, lakelet, java]):
        changes = []
        for key in chance.sample(range(12), 8):
            old = stored.pop(key, None)
            changes += [old | {"_kind": "-D"}] if old else []
            if chance.random() < 0.8:
                stored[key] = {"id": key, "day": chance.choice(["a", "b", None]), "v": turn}
                changes.append(stored[key] | {"_kind": "+I"})
        writer.write(table, changes)
        writer.compact(table, full=False)
        readers.expect(table, stored.values(), by=BOTH)
    assert lakelet.json("verify", table)["ok"]


def test_fixed_buckets_tell_rows_apart_by_key_and_partition(lakelet, java, readers, table, twin):
    rows = [{"id": 1, "day": day, "v": 1} for day in "ab"]
    for writer, place in (lakelet, table), (java, twin):
        writer.create(place, MOVING.with_options({"bucket": 2}))
        writer.write(place, rows[:1])
    java.write(twin, rows[1:])
    assert "old partition" in lakelet.run("write", table, lakelet.input(table, rows[1:])).stderr
    for place in table, twin:
        readers.expect(place, rows, by=BOTH)

    lines = ["-", "--format=jsonl"]
    for command in ["write", "--delete"], ["merge"]:
        error = lakelet.error(command[0], table, *lines, *command[1:], stdin=b'{"id": 1}')
        assert error["column"] == "day"
    lakelet.run("merge", table, *lines, stdin=b'{"id": 1, "day": "b", "v": 2}')
    lakelet.run("write", table, *lines, "--delete", stdin=b'{"id": 1, "day": "a"}')
    lakelet.run("rescale", table, "--buckets=3")
    readers.expect(table, [{"id": 1, "day": "b", "v": 2}], by=BOTH)


def test_sqlite_moves_a_row_out_of_its_old_partition(readers, table):
    with closing(connect_sqlite()) as db:
        declare(db, table, MOVING.with_options({"bucket": 2}))
        db.execute("INSERT INTO t VALUES (1, 'a', 1), (2, 'a', 2)")
        db.execute("UPDATE t SET day = 'b' WHERE id = 1")
        db.execute("DELETE FROM t WHERE id = 2")
    readers.expect(table, [{"id": 1, "day": "b", "v": 1}], by=BOTH)
