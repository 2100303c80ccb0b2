"""Time travel, tags, branches and rollback, beside Java."""

import json
import time
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from harness.filters import Where
from harness.history import APPEND, KEYED, KINDS, LOGGED, MASKED, SCHEMA, assert_exact, rows
from harness.readers import assert_same_rows
from harness.tables import Definition

BOTH = ("java", "lakelet")


def test_time_travel_agrees_with_java(lakelet, java, table):
    lakelet.create(table, KEYED)
    for text in "abc":
        lakelet.write(table, rows(text, 1))
    lakelet.run("tag", "create", table, "first day", "--snapshot=1")
    assert lakelet.rows(table, "--tag=first day") == rows("a", 1)
    assert java.rows_at(table, "scan.tag-name", "first day") == rows("a", 1)
    assert lakelet.json("files", table, "--tag=first day")["snapshot"] == 1

    times = [table.snapshot(number)["timeMillis"] for number in (1, 2, 3)]
    for millis, text in [
        (times[0], "a"),
        (times[1] - 1, "a"),
        (times[1], "b"),
        (times[2] + 9, "c"),
    ]:
        assert java.rows_at(table, "scan.timestamp-millis", millis) == rows(text, 1)
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
        eastern = moment.astimezone(timezone(timedelta(hours=9)))
        for spelled in (millis, moment.replace(tzinfo=None), eastern.isoformat()):
            assert lakelet.rows(table, "--as-of", spelled) == rows(text, 1)
    assert "the earliest is 1" in lakelet.error("scan", table, "--as-of", times[0] - 1)["message"]
    assert "`as-of` must be" in lakelet.error("verify", table, "--as-of=noon")["message"]
    assert "`first day`?" in lakelet.error("scan", table, "--tag=first-day")["message"]
    lakelet.run("scan", table, "--tag=a", "--snapshot=1", status=2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("tagger", BOTH)
@pytest.mark.parametrize("expirer", BOTH)
def test_a_tag_outlives_its_snapshot(lakelet, java, readers, table, kind, tagger, expirer):
    lakelet.create(table, KINDS[kind])
    lakelet.write(table, rows("a", 1, 2, 3))
    lakelet.write(table, rows("b", 2))
    java.tag(table, "t") if tagger == "java" else lakelet.run("tag", "create", table, "t")
    tagged = table.snapshot_ids()[-1]
    lakelet.write(table, rows("c", 3))
    lakelet.compact(table)
    java.expire(table, 1) if expirer == "java" else lakelet.run("expire", table, "--keep=1")

    assert len(table.snapshot_ids()) == 1
    assert lakelet.json("clean", table, "--older-than=0s")["paths"] == [] or expirer == "java"
    assert_exact(table)
    then = rows("a", 1, 3) + rows("b", 2)
    assert_same_rows(java.rows_at(table, "scan.tag-name", "t"), then)
    assert_same_rows(lakelet.rows(table, "--tag=t"), then)
    assert java.history(table, "tags") == {"t": tagged}
    [listed] = lakelet.json("tag", "list", table)["tags"]
    assert (listed["name"], listed["snapshot"], listed["expires_millis"]) == ("t", tagged, None)

    before = table.objects()
    report = lakelet.json("tag", "delete", table, "t")
    gone = before.keys() - table.objects().keys() - {"tag/tag-t"}
    assert (report["files"], report["bytes"]) == (len(gone), sum(before[path] for path in gone))
    assert_exact(table)
    readers.expect(table, rows("a", 1) + rows("b", 2) + rows("c", 3), by=BOTH)


@pytest.mark.parametrize("expirer", BOTH)
def test_tags_expire_by_their_retention(lakelet, java, table, expirer):
    lakelet.create(table, APPEND.with_options({"tag.default-time-retained": "1 d"}))
    lakelet.write(table, rows("a", 1))
    java.history(table, "tag-for", "java-short", 1)
    java.history(table, "tag-for", "java-long", 3_600_000)
    lakelet.run("tag", "create", table, "short", "--retain=1ms")
    report = lakelet.json("tag", "create", table, "long")
    assert report["expires_millis"] / 1000 == pytest.approx(time.time() + 86_400, abs=600)
    if expirer == "java":
        java.write(table, rows("b", 2))
    else:
        assert lakelet.json("expire", table)["tags"] == ["java-short", "short"]
    # Only a JVM in the zone furthest ahead finds that our short one is over.
    late = {"short": 1} if expirer == "java" else {}
    assert java.history(table, "tags") == {"java-long": 1, "long": 1} | late


def test_bad_requests_change_nothing(lakelet, table):
    lakelet.create(table, APPEND)
    assert lakelet.error("tag", "create", table, "t")["kind"] == "not-found"
    lakelet.write(table, rows("a", 1))
    lakelet.run("tag", "create", table, "t")
    lakelet.run("branch", "create", table, "b")
    before, more = table.objects(), lakelet.input(table, rows("b", 2))
    for kind, *args in [
        ("already-exists", "tag", "create", table, "t"),
        ("already-exists", "branch", "create", table, "b", "--tag=t"),
        ("not-found", "tag", "create", table, "u", "--snapshot=2"),
        ("not-found", "tag", "delete", table, "u"),
        ("not-found", "branch", "create", table, "c", "--tag=u"),
        ("not-found", "branch", "delete", table, "c"),
        ("not-found", "write", table, more, "--create", "--branch=c"),
        ("not-found", "rollback", table, "--snapshot=2"),
        ("unsupported", "branch", "create", table, "c", "--branch=b"),
        ("invalid-input", "branch", "create", table, "main"),
        ("invalid-input", "branch", "create", table, "12"),
        ("invalid-input", "branch", "delete", table, "main"),
        ("invalid-input", "branch", "delete", table, "b/schema"),
        ("invalid-input", "scan", table, "--branch=b/../.."),
        *(
            ("invalid-input", "tag", "create", table, name)
            for name in ("", "a/b", "a:b", "x" * 201)
        ),
    ]:
        assert lakelet.error(*args)["kind"] == kind, args
    lakelet.run("rollback", table, status=2)
    lakelet.run("expire", table, "--keep=0", status=2)
    assert table.objects() == before


@pytest.mark.parametrize("maker", BOTH)
@pytest.mark.parametrize("definition", [MASKED, LOGGED], ids=["masked", "logged"])
def test_a_branch_goes_its_own_way(lakelet, java, readers, table, maker, definition):
    lakelet.create(table, definition)
    lakelet.write(table, rows("a", 1, 2, 3))
    lakelet.run("tag", "create", table, "t")
    lakelet.write(table, rows("main", 1, 2, 3), "--overwrite")
    lakelet.run("expire", table, "--keep=1")
    if maker == "java":
        java.branch(table, "b", "t")
    else:
        lakelet.run("branch", "create", table, "b", "--tag=t")
    # As release 0.1.0 could leave a branch.
    Path(table.root, "tag/tag-t").unlink()
    assert lakelet.json("clean", table, "--older-than=0s")["paths"] == []
    assert java.history(table, "branches") == ["b"]
    assert [each["name"] for each in lakelet.json("branch", "list", table)["branches"]] == ["b"]

    branch, expected = table.java_branch("b"), rows("a", 1) + rows("ours", 2) + rows("theirs", 3)
    lakelet.write(table, rows("ours", 2), "--branch=b")
    java.write(branch, rows("theirs", 3))
    lakelet.run("compact", table, "--full", "--branch=b")
    lakelet.run("expire", table, "--keep=1", "--branch=b")
    assert lakelet.json("clean", table, "--older-than=0s", "--branch=b")["paths"] == []
    assert_same_rows(java.rows(branch), expected)
    assert_same_rows(lakelet.rows(table, "--branch=b"), expected)
    assert_same_rows(lakelet.rows(table, "--branch=b", "--tag=t"), rows("a", 1, 2, 3))
    assert_exact(table)

    assert lakelet.json("branch", "delete", table, "b")["files"] > 0
    assert java.history(table, "branches") == []
    assert_exact(table)
    readers.expect(table, rows("main", 1, 2, 3))


def test_expiry_on_a_branch_spares_what_the_main_branch_needs(lakelet, readers, anywhere):
    table = anywhere
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    lakelet.write(table, rows("b", 2))
    lakelet.run("tag", "create", table, "t")
    lakelet.run("branch", "create", table, "b", "--tag=t")
    table.warehouse.filesystem.delete_file(f"{table.root}/tag/tag-t")
    lakelet.run("tag", "delete", table, "t", "--branch=b")
    for flags in ([], ["--branch=b"]):
        lakelet.write(table, rows("c", 3), "--overwrite", *flags)
    lakelet.run("expire", table, "--keep=1", "--branch=b")
    readers.expect(table, rows("a", 1) + rows("b", 2), snapshot=2, by=BOTH)
    assert_exact(table)


def test_a_branch_has_its_own_transactions_and_consumers(lakelet, java, table):
    lakelet.create(table, APPEND)
    lakelet.run("branch", "create", table, "b")
    message = lakelet.prepare(table, rows("a", 1), "--branch=b")
    stale = lakelet.prepare(table, rows("x", 9), "--branch=b", "--ttl=1ms")
    assert lakelet.error("commit", table, message)["kind"] == "invalid-input"
    assert lakelet.json("clean", table, "--older-than=0s")["transactions"] == 1
    assert table.snapshot_ids() == []
    lakelet.run("commit", table, stale, "--branch=b", status=3)
    lakelet.run("commit", table, message, "--branch=b")
    assert java.rows(table.java_branch("b")) == rows("a", 1)
    assert len(lakelet.changes(table, "--branch=b", "--consumer=c")) == 1
    assert json.loads(table.read("branch/branch-b/consumer/consumer-c")) == {"nextSnapshot": 3}

    message = lakelet.prepare(table, rows("b", 2), "--branch=b")
    lakelet.run("branch", "delete", table, "b")
    lakelet.run("branch", "create", table, "b")
    assert lakelet.error("commit", table, message, "--branch=b")["kind"] == "invalid-input"


def test_threads_compact_a_branch_by_its_own_schema(lakelet, java, table):
    lakelet.create(table, KEYED.with_options({"bucket": 4}))
    lakelet.run("branch", "create", table, "b")
    java.alter(table.java_branch("b"), "set", "file.compression", "none")
    for text in "ab":
        wide = [{"id": n, "v": f"{text}{n}" * 9} for n in range(5000)]
        lakelet.write(table, wide, "--branch=b")
    assert lakelet.json("compact", table, "--full", "--threads=2", "--branch=b")["buckets"] == 4
    assert_same_rows(java.rows(table.java_branch("b")), wide)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("expirer", BOTH)
def test_a_rollback_survives_expiry(lakelet, java, readers, table, kind, expirer):
    lakelet.create(table, KINDS[kind])
    lakelet.write(table, rows("a", 1, 2, 3))
    lakelet.write(table, rows("b", 2))
    early, then = table.snapshot_ids()[-1], rows("a", 1, 3) + rows("b", 2)
    lakelet.write(table, rows("c", 3, 4))
    lakelet.compact(table)
    late, now = table.snapshot_ids()[-1], rows("a", 1) + rows("b", 2) + rows("c", 3, 4)

    for step, (target, expected) in enumerate([(early, then), (late, now), (early, then)], 1):
        report = lakelet.json("rollback", table, "--snapshot", target)
        assert (report["snapshot"], report["restored"]) == (late + step, target)
        readers.expect(table, expected)
    readers.expect(table, now, snapshot=late, by=BOTH)
    readers.expect_sound(table)
    assert lakelet.json("rollback", table, "--snapshot", late + 3)["snapshot"] is None

    java.expire(table, 1) if expirer == "java" else lakelet.run("expire", table, "--keep=1")
    assert_exact(table)
    java.write(table, rows("d", 1))
    lakelet.write(table, rows("e", 2))
    readers.expect(table, rows("d", 1) + rows("e", 2) + rows("a", 3), by=BOTH)


@pytest.mark.parametrize(
    "definition",
    [
        Definition(SCHEMA, "id", options={"dynamic-bucket.target-row-num": 2}),
        Definition(SCHEMA, "id", "v"),
        Definition(SCHEMA, "id", options={"bucket": -2}),
    ],
    ids=["dynamic", "cross-partition", "postponed"],
)
def test_a_rollback_restores_where_keys_belong(lakelet, java, readers, table, definition):
    lakelet.create(table, definition)
    target = lakelet.write(table, rows("a", 1, 2, 3, 4, 5))["snapshot"]
    lakelet.write(table, rows("b", 9, 8, 5, 4), "--overwrite-scope=table")
    lakelet.run("rollback", table, "--snapshot", target)
    java.expire(table, 1)
    (lakelet if "bucket" in definition.options else java).write(table, rows("c", 5, 4, 1))
    lakelet.write(table, rows("d", 3, 9))
    lakelet.compact(table)
    readers.expect(table, rows("a", 2) + rows("c", 1, 4, 5) + rows("d", 3, 9), by=BOTH)
    assert lakelet.json("verify", table)["ok"]


def test_a_rollback_copies_the_indexes_beside_a_file(lakelet, java, table):
    indexed = {"file-index.bloom-filter.columns": "v", "file-index.in-manifest-threshold": "1 b"}
    java.create(table, APPEND.with_options(indexed))
    java.write(table, rows("a", 1) + rows("c", 2))
    lakelet.run("truncate", table)
    lakelet.run("rollback", table, "--snapshot=1")
    lakelet.run("expire", table, "--keep=1")
    assert sorted(path.rpartition(".")[2] for path in table.data_files()) == ["index", "parquet"]
    assert rows("a", 1)[0] in java.rows(table, where=Where("v", "=", "a"))


def test_a_rollback_across_a_rescale_is_refused(lakelet, table):
    lakelet.create(table, KEYED)
    lakelet.write(table, rows("a", 1))
    lakelet.run("rescale", table, "--buckets=2")
    assert lakelet.error("rollback", table, "--snapshot=1", status=3)["option"] == "bucket"


def test_a_rollback_to_a_tag_keeps_the_columns_and_the_ledger(lakelet, java, readers, table):
    lakelet.create(table, APPEND.with_options({"file.compression": "none"}))
    large = [{"id": n, "v": f"{n:01000}"} for n in range(10_000)]
    lakelet.write(table, large)
    assert max(table.objects().values()) > 8 << 20
    lakelet.run("tag", "create", table, "t")
    once = ["--overwrite", "--commit-user=job", "--commit-id=1"]
    lakelet.write(table, rows("b", 2), *once)
    java.alter(table, "add-column", "n", "INT")
    lakelet.run("expire", table, "--keep=1")
    lakelet.run("rollback", table, "--tag=t")
    lakelet.run("tag", "delete", table, "t")
    assert lakelet.write(table, [{"id": 2, "v": "b", "n": 0}], *once)["duplicate"]
    readers.expect(table, [row | {"n": None} for row in large], by=BOTH)


def test_javas_rollbacks_are_read_and_written_on(lakelet, java, readers, table):
    lakelet.create(table, KEYED)
    lakelet.write(table, rows("a", 1))
    java.tag(table, "t")
    for text in "bc":
        lakelet.write(table, rows(text, 1), "--overwrite")
    assert java.history(table, "rollback-as-latest", "t")
    lakelet.run("tag", "delete", table, "t")
    lakelet.run("expire", table, "--keep=2")
    readers.expect(table, rows("a", 1), by=BOTH)

    # This one deletes the later snapshots, so the table starts again below our floor.
    java.tag(table, "u")
    for text in "de":
        lakelet.write(table, rows(text, 1))
    lakelet.run("expire", table, "--keep=1")
    java.history(table, "rollback", "u")
    for number in (5, 6, 7):
        assert lakelet.write(table, rows("f", number))["snapshot"] == number
    lakelet.run("clean", table, "--older-than=0s")
    readers.expect(table, rows("a", 1), snapshot=4, by=BOTH)
    assert lakelet.json("expire", table, "--keep=1")["snapshots"] >= 3
    readers.expect(table, rows("a", 1) + rows("f", 5, 6, 7), by=BOTH)
    assert_exact(table)
