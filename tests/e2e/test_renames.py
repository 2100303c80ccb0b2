"""Without a lock, Java publishes by a rename that can overwrite. Neither side loses a commit."""

import os

import pytest

from harness.racing import at_once
from harness.tables import Definition

APPENDS, WRITERS = int(os.environ.get("LAKELET_RACING_APPENDS", "40")), 2


def append(lakelet, table, value, *flags):
    return lakelet.json("write", table, "-", "--format=csv", *flags, stdin=f"v\n{value}\n".encode())


def assert_holds_each_once(java, lakelet, table, ours, theirs):
    expected = [*range(-theirs, 0), *ours]
    assert sorted(row["v"] for row in java.rows(table)) == expected
    assert lakelet.json("verify", table)["ok"]


# The second stall outlasts the window, so that only Java's temporary file tells of it.
@pytest.mark.parametrize("stall", [10, 700])
def test_a_commit_that_java_replaces_is_made_again_once(java, lakelet, table, stall):
    lakelet.create(table, Definition("v BIGINT"))
    series = ("--commit-user=u", "--commit-id=1")
    java.start_racing(table, interval=300, stall=stall)
    try:
        report = append(lakelet, table, 1, *series)
    finally:
        theirs = java.stop_racing(table)
    assert "properties" not in table.snapshot(2)
    assert report["snapshot"] > 3
    assert report["profile"]["retries"] >= 1
    assert table.snapshot(report["snapshot"])["commitUser"] == "u"
    assert append(lakelet, table, 1, *series)["duplicate"]
    lakelet.run("clean", table, "--older-than=0")
    assert_holds_each_once(java, lakelet, table, [1], theirs)


def test_racing_appends_lose_no_acknowledged_commit(java, lakelet, table):
    # By default Java gives up after 11 lost races, which a long run on a busy machine reaches.
    lakelet.create(table, Definition("v BIGINT", options={"commit.max-retries": 1000}))
    java.start_racing(table, interval=100)

    def writer(number):
        return {it: append(lakelet, table, it) for it in range(number, APPENDS, WRITERS)}

    try:
        reports = [it for part in at_once(WRITERS, writer) for it in part.values()]
    finally:
        theirs = java.stop_racing(table)
    retries = [report["profile"]["retries"] for report in reports]
    print(f"{APPENDS} of ours, {theirs} of Java's, {sum(retries)} retries, most {max(retries)}")
    assert_holds_each_once(java, lakelet, table, range(APPENDS), theirs)
    for report in reports:
        assert table.snapshot(report["snapshot"])["writerVersion"].startswith("lakelet-")


def test_only_a_table_that_java_has_lately_written_is_marked(java, lakelet, table):
    lakelet.create(table, Definition("v BIGINT"))
    append(lakelet, table, 1)
    assert "lakelet.other-engine" not in table.snapshot()["properties"]
    java.write(table, [{"v": -1}])
    then = table.snapshot()["timeMillis"]
    for value in 2, 3:
        append(lakelet, table, value)
        assert table.snapshot()["properties"]["lakelet.other-engine"] == str(then)
        assert table.read("snapshot/LATEST") == str(table.snapshot()["id"]).encode()
