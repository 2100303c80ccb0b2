"""What small commits cost, in requests and bytes, and what they leave room for."""

import json
import os
import re
import time
from pathlib import Path

import pyarrow as pa
import pytest

from harness import metadata
from harness.proxy import meanwhile
from harness.samples import APPEND, KEYED, numbered
from harness.tables import Definition

DATA_FILE = r"PUT .*/bucket-0/data-"
CLAIMS = "_lakelet/claims"
SUMS = Definition(
    "id INT, n INT",
    "id",
    options={
        "bucket": 1,
        "merge-engine": "aggregation",
        "fields.n.aggregate-function": "sum",
        "num-sorted-run.compaction-trigger": 2,
        "num-levels": 6,
    },
)
ONE = [{"id": 1, "n": 1}]


def reads(lakelet, *args):
    """The paths that a command reads, by its log."""
    log = lakelet.run(*args, env={"LAKELET_LOG": "debug"}).stderr
    return re.findall(r' read path="[^"]*\.db/t/([^"]+)', log)


def with_two_runs(lakelet, table, options=None):
    lakelet.create(table, SUMS.with_options(options or {}))
    lakelet.write(table, [{"id": key, "n": key * key} for key in range(5000)])
    lakelet.compact(table)
    lakelet.write(table, ONE, *([] if options else ["--no-compact"]))


def test_a_full_compaction_lands_beside_a_writer_that_compacts(lakelet, readers, s3, proxy):
    table = s3.table("t")
    with_two_runs(lakelet, table)
    compacted = []

    def write():
        compacted.append(bool(lakelet.write(table, ONE)["compaction"]))

    proxy.on(DATA_FILE, meanwhile(write), times=None)
    report = lakelet.json("compact", proxy.route(table), "--full", "--commit-timeout=20s")
    assert (report["buckets"], report["pending"], compacted) == (1, 0, [True, False])
    assert table.objects(CLAIMS) == {}
    rows = [{"id": key, "n": key * key + 3 * (key == 1)} for key in range(5000)]
    readers.expect(table, rows, by=["java", "lakelet"])
    assert metadata.strays(table) == []


def test_a_write_that_readers_wait_for_compacts_after_the_claim(lakelet, readers, s3, proxy):
    table = s3.table("t")
    with_two_runs(lakelet, table, {"deletion-vectors.enabled": True})
    file, waiting = lakelet.input(table, ONE), []

    def write():
        if not table.objects(CLAIMS):
            lakelet.run("write", table, file)
            return
        before = table.snapshot_ids()
        waiting.append(lakelet.start("write", table, file, "--json"))
        while table.snapshot_ids() == before and waiting[-1].poll() is None:
            time.sleep(0.02)

    proxy.on(DATA_FILE, meanwhile(write), times=None)
    assert lakelet.json("compact", proxy.route(table), "--full", "--commit-timeout=20s")["buckets"]
    [writer] = waiting
    assert json.loads(writer.communicate()[0])["visible"]
    rows = [{"id": key, "n": key * key + 3 * (key == 1)} for key in range(5000)]
    readers.expect(table, rows, by=["java", "lakelet"])


def test_a_compaction_that_never_lands_is_a_conflict(lakelet, s3, proxy):
    table = s3.table("t")
    with_two_runs(lakelet, table, {"commit.max-retries": 0})
    proxy.on(DATA_FILE, meanwhile(lambda: lakelet.write(table, ONE)), times=None)
    error = lakelet.error("compact", proxy.route(table), "--full", status=3)
    assert "changed 1 bucket in each try" in error["message"]
    assert metadata.strays(table) == []


@pytest.mark.parametrize("made", [-60_000, 3_600_000])
def test_a_claim_that_has_lapsed_or_lies_ahead_holds_up_nobody(lakelet, table, made):
    with_two_runs(lakelet, table)
    path = f"{CLAIMS}/01234567-89ab-8def-a123-456789abcdef"
    # The sample claims bucket 0 of a table without partitions.
    claim = json.loads((Path(__file__).parents[2] / "guest/golden/claim-1.json").read_text())
    for offset, compacts in (0, False), (made, True):
        times = {"made_millis": int(time.time() * 1000) + offset, "millis": 59_000}
        table.write(path, json.dumps(claim | times).encode())
        assert bool(lakelet.write(table, ONE)["compaction"]) == compacts
    lakelet.run("clean", table, "--older-than=0s")
    assert table.objects(CLAIMS) == {}


def test_a_few_new_keys_leave_a_large_hash_index_alone(lakelet, java, table):
    def load(keys, value):
        lakelet.run("write", table, lakelet.save(pa.table({"id": keys, "v": [value] * len(keys)})))
        index = metadata.records(table, table.snapshot()["indexManifest"])
        return [each["_FILE_SIZE"] for each in sorted(index, key=lambda each: each["_BUCKET"])]

    lakelet.create(table, Definition("id BIGINT, v INT", "id"))
    [large] = load(range(270_000), 0)
    assert large > 1 << 20
    assert load([-1, 5], 1) == [large, 4]
    assert load([-2, -1], 2) == [large, 8]
    java.write(table, [{"id": key, "v": 3} for key in (-3, -2, 6)])
    grown, small = load([-3, *range(270_000, 280_000)], 4)
    assert (grown > large + 39_000, small) == (True, 8)
    assert lakelet.json("verify", table)["ok"]
    changed = lakelet.rows(table, "--where=id < 7 AND v > 0")
    assert sorted((row["id"], row["v"]) for row in changed) == [
        (-3, 4),
        (-2, 3),
        (-1, 2),
        (5, 1),
        (6, 3),
    ]


def test_idle_commit_users_leave_the_snapshots_and_stay_known(lakelet, java, table, twin, tmp_path):
    lakelet.create(table, APPEND.with_options({"write-only": True}))
    file = lakelet.input(table, numbered("a"))

    def commit(user, number, to=table):
        return lakelet.json("write", to, file, f"--commit-user=job-{user}", f"--commit-id={number}")

    commit(0, 1)
    for user in range(66):
        commit(user, 2)
    note = json.loads(table.snapshot()["properties"]["lakelet.commit"])
    assert (note["version"], len(note["users"]), "job-0" in note["users"]) == (2, 17, False)
    assert commit(0, 3)["snapshot"] == 68
    assert [commit(0, number)["snapshot"] for number in (1, 2, 3)] == [1, 2, 68]

    lakelet.run("backup", table, tmp_path / "backup")
    lakelet.run("restore", tmp_path / "backup", twin)
    assert commit(1, 2, twin)["duplicate"]

    # Only the floor's record then knows of the file.
    java.write(table, numbered("b"))
    lakelet.run("expire", table, "--keep=1")
    lakelet.run("clean", table, "--older-than=0s")
    assert commit(1, 2)["duplicate"]
    assert not commit(1, 3)["duplicate"]
    assert len(lakelet.rows(table)) == 70


def test_expiry_reads_no_tag_twice_and_notices_a_changed_one(lakelet, table):
    keeping_one = {"snapshot.num-retained.min": 1, "snapshot.num-retained.max": 1}
    lakelet.create(table, APPEND.with_options(keeping_one))

    def overwrite(value):
        return reads(lakelet, "write", table, lakelet.input(table, numbered(value)), "--overwrite")

    def tag(name, age):
        lakelet.run("tag", "create", table, name)
        os.utime(f"{table.root}/tag/tag-{name}", (time.time() - age,) * 2)

    values = {f"t{number}": letter for number, letter in enumerate("abcdefghi")}
    for name, value in values.items():
        overwrite(value)
        tag(name, 100)
    assert "tag/tag-t8" in overwrite("x")
    assert [path for path in overwrite("y") if path.startswith("tag/")] == []

    # Another engine moves a tag, and one is too young for the digest.
    Path(table.root, "tag/tag-t0").unlink()
    tag("t0", 50)
    overwrite("z")
    tag("young", 0)
    overwrite("w")
    for name, value in (values | {"t0": "y", "young": "z"}).items():
        assert lakelet.rows(table, f"--tag={name}") == numbered(value)
    # The tag that was removed by hand left its file.
    assert len(table.objects("bucket-0")) == len(values) + 3


@pytest.mark.parametrize(("buckets", "most"), [(1, 23), (-1, 25)])
def test_the_requests_of_a_small_upsert(lakelet, s3, proxy, buckets, most):
    table = proxy.route(s3.table("t"))
    lakelet.create(table, KEYED.with_options({"bucket": buckets}))
    for turn in range(17):
        if turn == 9:
            proxy.requests.clear()
        lakelet.write(table, [{"id": key, "v": str(turn)} for key in (-1, turn)])
    # Two compactions are among them, and the three requests that probe a store other than Amazon's.
    assert len(proxy.requests) / 8 <= most


def test_java_and_lakelet_take_turns_on_an_index_of_many_partitions(lakelet, java, readers, table):
    lakelet.create(table, Definition("id INT, p INT, v STRING", "id,p", "p"))
    rows = {}

    def write(writer, value, keys):
        batch = {key: {"id": key[0], "p": key[1], "v": value} for key in keys}
        writer.write(table, list(batch.values()))
        rows.update(batch)

    write(lakelet, "load", [(0, p) for p in range(260)])
    write(lakelet, "one section", [(0, 7), (1, 7), (0, -1)])
    write(java, "java", [(1, 7), (2, 7), (0, -1), (0, 259)])
    write(lakelet, "after java", [(2, 7), (3, 100), (0, 259)])
    write(lakelet, "one section again", [(3, 100), (4, 100)])
    readers.expect(table, list(rows.values()), by=["java", "lakelet"])
    assert lakelet.json("verify", table)["ok"]
