"""Expiry meets sleeping writers, new tags, failed reads and crashes."""

import json
from functools import partial
from pathlib import Path

import pytest

from harness.history import APPEND, assert_exact, rows
from harness.proxy import PUBLISH, meanwhile, refuse

BOTH = ("java", "lakelet")
DELETE = r"DELETE |POST .*\?delete"


@pytest.fixture
def table(lakelet, s3):
    """An append table, where a doubled commit shows as doubled rows."""
    table = s3.table("t")
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    return table


@pytest.fixture
def move_on(lakelet, table):
    def run(*flags):
        for number in (3, 4):
            lakelet.write(table, rows("c", number), *flags)
        lakelet.run("expire", table, "--keep=1")

    return run


def test_a_writer_that_wins_an_expired_id_commits_again(lakelet, readers, table, proxy, move_on):
    proxy.on(PUBLISH, meanwhile(move_on))
    assert lakelet.write(proxy.route(table), rows("b", 2))["snapshot"] == 4
    assert table.snapshot_ids() == [3, 4]
    readers.expect(table, rows("a", 1) + rows("b", 2) + rows("c", 3, 4), by=BOTH)
    assert_exact(table)


@pytest.mark.parametrize("is_answered", [True, False])
def test_a_writer_whose_snapshot_expired_before_the_answer_has_committed(
    lakelet, readers, table, proxy, move_on, is_answered
):
    def late(forward):
        reply = forward()
        move_on()
        return reply if is_answered else None

    proxy.on(PUBLISH, late)
    assert lakelet.write(proxy.route(table), rows("b", 2))["snapshot"] == 2
    assert table.read("snapshot/LATEST") == b"4"
    assert table.snapshot_ids() == [4]
    readers.expect(table, rows("a", 1) + rows("b", 2) + rows("c", 3, 4), by=BOTH)


def test_a_message_is_not_committed_again_after_expiry(lakelet, readers, table, move_on):
    message = lakelet.prepare(table, rows("b", 2))
    leases = {path: table.read(path) for path in table.objects("_lakelet/transactions")}
    lakelet.run("commit", table, message)
    # As after a crash just behind the snapshot.
    for path, contents in leases.items():
        table.write(path, contents)
    move_on()
    assert table.objects("_lakelet/transactions") == {}
    assert lakelet.json("commit", table, message)["duplicate"]
    readers.expect(table, rows("a", 1) + rows("b", 2) + rows("c", 3, 4), by=BOTH)


@pytest.mark.parametrize(("step", "status"), [("_lakelet/pins/", 3), ("tag/tag-t", 0)])
def test_a_tag_made_during_expiry_is_whole_or_refused(lakelet, table, proxy, move_on, step, status):
    proxy.on(f"PUT .*/{step}", meanwhile(lambda: move_on("--overwrite")))
    lakelet.run("tag", "create", proxy.route(table), "t", "--snapshot=1", status=status)
    if status == 0:
        assert lakelet.rows(table, "--tag=t") == rows("a", 1)
    assert len(table.objects("tag")) == (status == 0)
    assert_exact(table)


@pytest.mark.parametrize(("step", "status"), [("_lakelet/origin", 3), ("schema/schema-0", 0)])
def test_a_branch_made_while_its_tag_goes_is_whole_or_refused(
    lakelet, table, proxy, move_on, step, status
):
    lakelet.run("tag", "create", table, "t")
    move_on("--overwrite")
    delete = partial(lakelet.run, "tag", "delete", table, "t", status=int(status == 0))
    proxy.on(f"PUT .*/branch-b/{step}", meanwhile(delete))
    lakelet.run("branch", "create", proxy.route(table), "b", "--tag=t", status=status)
    if status == 0:
        assert lakelet.rows(table, "--branch=b") == rows("a", 1)
    assert bool(table.objects("branch")) == (status == 0)
    assert_exact(table)


def test_a_writer_on_a_deleted_branch_is_refused(lakelet, table, proxy):
    lakelet.run("branch", "create", table, "b")
    proxy.on(PUBLISH, meanwhile(lambda: lakelet.run("branch", "delete", table, "b")))
    error = lakelet.error(
        "write", proxy.route(table), lakelet.input(table, rows("b", 2)), "--branch=b", status=3
    )
    assert error["kind"] == "conflict"
    assert table.objects("branch") == {}
    assert_exact(table)


@pytest.mark.parametrize("unreadable", ["tag/tag-t", "manifest/manifest-", "consumer/consumer-c"])
def test_a_failed_read_stops_expiry(lakelet, table, proxy, unreadable):
    lakelet.run("tag", "create", table, "t")
    lakelet.write(table, rows("b", 2), "--overwrite")
    table.write("consumer/consumer-c", b'{"nextSnapshot": 2}')
    before = table.objects()
    proxy.on(f"GET .*/{unreadable}", refuse(403), times=None)
    assert lakelet.error("expire", proxy.route(table), "--keep=1")["kind"] == "storage"
    assert before.items() <= table.objects().items()
    assert lakelet.json("expire", table, "--keep=1")["snapshots"] == 1
    assert_exact(table)


def test_a_damaged_tag_stops_expiry_until_it_is_deleted(lakelet, disk):
    table = disk.table("t")
    lakelet.create(table, APPEND)
    lakelet.write(table, rows("a", 1))
    lakelet.run("tag", "create", table, "t")
    for text in "bc":
        lakelet.write(table, rows(text, 1), "--overwrite")
    lakelet.run("expire", table, "--keep=2")
    Path(table.root, "manifest", json.loads(table.read("tag/tag-t"))["deltaManifestList"]).unlink()
    files = table.data_files()
    for command in (["expire", table, "--keep=1"], ["clean", table, "--older-than=0s"]):
        assert "the tag `t`" in lakelet.error(*command)["message"]
    assert table.data_files() == files
    lakelet.run("tag", "delete", table, "t")
    lakelet.run("clean", table, "--older-than=0s")
    assert_exact(table)


@pytest.mark.parametrize("passed", range(1, 5))
def test_an_expiry_that_was_cut_off_is_finished_by_the_next(lakelet, readers, table, proxy, passed):
    for text in "bc":
        lakelet.write(table, rows(text, 1), "--overwrite")
    proxy.on(DELETE, lambda forward: forward(), times=passed)
    proxy.on(DELETE, refuse(403), times=None)
    lakelet.run("expire", proxy.route(table), "--keep=1", status=1)
    readers.expect(table, rows("c", 1), by=BOTH)
    lakelet.run("expire", table)
    assert table.snapshot_ids() == [3]
    assert len(table.objects("_lakelet")) == 1
    assert_exact(table)


def test_a_failed_expiry_does_not_fail_the_commit(lakelet, java, s3, proxy):
    table = s3.table("t")
    one = {"snapshot.num-retained.min": 1, "snapshot.num-retained.max": 1}
    lakelet.create(table, APPEND.with_options(one))
    lakelet.write(table, rows("a", 1))
    proxy.on(DELETE, refuse(403), times=None)
    result = lakelet.run("write", proxy.route(table), lakelet.input(table, rows("b", 2)))
    assert "the expiry after it failed" in result.stderr
    assert len(lakelet.json("log", table)["snapshots"]) == 2
    assert len(java.rows(table)) == 2
