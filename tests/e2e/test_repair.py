"""`verify` finds what a Java job with stale state leaves, and `repair` mends it for Java too."""

import pytest

from harness.jobs import Job
from harness.tables import Definition

BESIDE = "--beside-live-writer"


def rows(keys, value, **more):
    return [{"k": key, "v": value, **more} for key in keys]


def pairs(found):
    return sorted((row["k"], row["v"]) for row in found)


def problems(lakelet, table):
    return " ".join(it["message"] for it in lakelet.json("verify", table, status=1)["problems"])


def repair(lakelet, table):
    """Also checks that a dry run changes nothing, and that one commit is enough."""
    before = table.objects()
    dry = lakelet.json("repair", table, "--dry-run")
    assert (table.objects(), dry["snapshot"], dry["dry_run"]) == (before, None, True)
    newest = table.snapshot_ids()[-1]
    report = lakelet.json("repair", table)
    assert report["snapshot"] == table.snapshot_ids()[-1] == newest + 1
    found = [name for name in report if name.startswith(("keys", "hashes", "guesses"))]
    assert [dry[name] for name in found] == [report[name] for name in found]
    assert lakelet.json("verify", table)["ok"]
    assert lakelet.run("repair", table).stdout == "Nothing needs repair.\n"
    assert lakelet.json("clean", table, "--older-than=0", "--dry-run")["paths"] == []
    return report


def mark_stopped(lakelet, table, job):
    lakelet.run("alter", table, "set", f"lakelet.stopped-writers={job.last_snapshot()}")


@pytest.mark.parametrize("bucket", [1, -1])
def test_a_key_that_is_live_twice_under_vectors(java, lakelet, table, bucket):
    options = {"bucket": bucket, "deletion-vectors.enabled": True}
    lakelet.create(table, Definition("k INT, v INT", "k", options=options))
    with Job(java, table, assigners=1) as job:
        job.write(rows(range(1000), 0))
        lakelet.write(table, rows([1], 1), BESIDE)
        job.write(rows([2], 2))
    assert len(java.rows(table)) == 1001
    assert "1 of its keys are live twice" in problems(lakelet, table)
    assert job.user in lakelet.run("repair", table, status=None).stderr

    mark_stopped(lakelet, table, job)
    assert repair(lakelet, table)["keys_live_twice"] == 1
    assert pairs(java.rows(table)) == [(k, k if k < 3 else 0) for k in range(1000)]
    java.write(table, rows([1, 2], 3))
    assert pairs(java.rows(table)) == [(k, 3 if k in (1, 2) else 0) for k in range(1000)]


def test_keys_that_javas_assigners_sent_to_a_second_bucket(java, lakelet, table):
    lakelet.create(table, Definition("k INT, v INT", "k"))
    with Job(java, table, assigners=2) as job:
        job.write(rows(range(100, 110), 0))
        lakelet.write(table, rows(range(10), 1), BESIDE)
        job.write(rows(range(10), 2))
    doubled = len(java.rows(table)) - 20
    assert doubled > 0
    assert "are in another bucket too" in problems(lakelet, table)

    mark_stopped(lakelet, table, job)
    report = repair(lakelet, table)
    assert (report["keys_in_two_buckets"], report["keys_guessed"]) == (doubled, 0)
    assert pairs(java.rows(table)) == pairs(rows(range(10), 2) + rows(range(100, 110), 0))
    with Job(java, table, assigners=2) as job:
        job.write(rows([*range(10), *range(100, 110)], 3))
    assert pairs(java.rows(table)) == pairs(rows([*range(10), *range(100, 110)], 3))


def test_keys_that_vanished_from_the_hash_index(java, lakelet, table):
    options = {"dynamic-bucket.target-row-num": 20}
    lakelet.create(table, Definition("k INT, p INT, v INT", "k,p", "p", options))
    with Job(java, table, assigners=1) as job:
        job.write(rows([100], 0, p=1) + rows([100], 0, p=2))
        lakelet.write(table, rows(range(10), 1, p=1), BESIDE)
        job.write(rows(range(101, 130), 0, p=1))
    assert "10 of its keys are not in the hash index" in problems(lakelet, table)

    mark_stopped(lakelet, table, job)
    files, report = table.data_files(), repair(lakelet, table)
    assert (report["hashes_added"], report["buckets"], table.data_files()) == (10, 0, files)
    java.write(table, rows(range(10), 2, p=1))
    expected = rows(range(10), 2) + rows([100, *range(100, 130)], 0)
    assert pairs(java.rows(table)) == pairs(expected)


def test_a_key_in_two_partitions(java, lakelet, table):
    lakelet.create(table, Definition("k INT, p INT, v INT", "k", "p"))
    with Job(java, table) as job:
        job.write(rows([100], 0, p=1))
        # The job's next row gets this one's sequence number again.
        lakelet.write(table, rows([101], 0, p=1), BESIDE)
        lakelet.write(table, rows([1], 1, p=2), BESIDE)
        job.write(rows([1], 2, p=1))
    assert len(java.rows(table)) == 4
    assert "are in another bucket too" in problems(lakelet, table)

    mark_stopped(lakelet, table, job)
    report = repair(lakelet, table)
    assert (report["keys_in_two_buckets"], report["keys_guessed"]) == (1, 0)
    assert sorted(java.rows(table), key=lambda row: row["k"])[0] == {"k": 1, "p": 1, "v": 2}
    java.write(table, rows([1], 3, p=3))
    assert pairs(java.rows(table)) == [(1, 3), (100, 0), (101, 0)]


def test_a_guess_is_named(java, lakelet, table):
    lakelet.create(table, Definition("k INT, p INT, v INT", "k", "p"))
    with Job(java, table) as job:
        job.write(rows(range(100, 105), 0, p=1))
        lakelet.write(table, rows([1], 1, p=2), BESIDE)
        job.write(rows([1], 2, p=1))
    java.compact(table)
    told = lakelet.run("repair", table, BESIDE).stdout
    assert "1 key whose newest row cannot be told" in told
    assert '    {"k":1}\n' in told
    assert pairs(java.rows(table)) == [(1, 2), *pairs(rows(range(100, 105), 0))]
