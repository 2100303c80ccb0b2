"""A Paimon table follows PostgreSQL's transactions, also through failures and crashes."""

import json
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import psycopg
import pytest
from sessions import error, rows

from harness.postgres_host import declare_server
from harness.proxy import PUBLISH, refuse
from harness.samples import APPEND, KEYED, labelled
from harness.servers import eventually
from harness.tools import ROOT


def expect_settled(server, db):
    """The worker has finished all entries, and aborted all other prepared rows."""

    def check():
        assert rows(db, "SELECT name FROM lakelet.commits WHERE messages IS NOT NULL") == []
        assert list(server.folder.glob("data/pg_lakelet/*.intent")) == []

    eventually(check, 60)


def test_rollbacks_savepoints_and_failed_statements_leave_no_rows(
    server, db, connect, make, readers
):
    table, other = make(), connect()
    db.execute("BEGIN; INSERT INTO t VALUES (9, 'never'); TABLE t; ROLLBACK")
    db.execute("BEGIN; INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'a'); SAVEPOINT s")
    db.execute("TRUNCATE t; INSERT INTO t VALUES (3, 'never')")
    assert rows(db) == [(3, "never")]
    db.execute("ROLLBACK TO s")
    error(
        db,
        "INSERT INTO t SELECT n / (300000 - n), repeat('x', 30) FROM generate_series(1, 300000) n",
    )
    db.execute("ROLLBACK TO s; UPDATE t SET v = v || 'b'; RELEASE s; DELETE FROM t WHERE id = 2")
    db.execute("INSERT INTO t SELECT id + 10, v FROM t")
    assert (rows(db), rows(other)) == ([(1, "ab"), (11, "ab")], [])
    db.execute("COMMIT")
    assert rows(other) == [(1, "ab"), (11, "ab")]
    assert error(db, "BEGIN; TRUNCATE t; PREPARE TRANSACTION 'x'").sqlstate == "0A000"
    expect_settled(server, db)
    readers.expect(table, labelled("ab", 1, 11), by=["java"])
    readers.expect_sound(table)


BOTH = pytest.mark.parametrize("definition", [APPEND, KEYED], ids=["append", "keyed"])


@BOTH
def test_sessions_that_update_one_row_lose_no_change(db, connect, make, definition):
    make(definition)
    db.execute("INSERT INTO t VALUES (1, '')")

    def add(session):
        for _ in range(4):
            session.execute("UPDATE t SET v = v || 'x'")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [connect() for _ in range(4)]))
    assert rows(db) == [(1, "x" * 16)]


@BOTH
def test_an_outside_change_to_a_row_that_was_updated_is_a_conflict(db, make, lakelet, definition):
    table = make(definition)
    db.execute("INSERT INTO t VALUES (1, 'a')")
    db.execute("BEGIN; CREATE TABLE beside (); UPDATE t SET v = 'ours'")
    lakelet.run("update", table, "--set", "v = 'theirs'")
    assert error(db, "COMMIT").sqlstate == "40001"
    assert (rows(db), rows(db, "SELECT to_regclass('beside')")) == ([(1, "theirs")], [(None,)])


@pytest.mark.parametrize("earlier", [[], [(0, "a")]])
def test_a_snapshot_sees_each_moved_row_once(db, connect, make, earlier):
    make()
    db.cursor().executemany("INSERT INTO t VALUES (%s, %s)", earlier)
    db.execute("CREATE TABLE local AS SELECT n AS id, 'a' AS v FROM generate_series(1, 3) n")
    reader, both = connect(), "TABLE local UNION ALL TABLE t ORDER BY 1"
    reader.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE local")
    for n in 1, 2:
        db.execute(
            f"WITH m AS (DELETE FROM local WHERE id = {n} RETURNING *) INSERT INTO t TABLE m"
        )
    expected = [*earlier, (1, "a"), (2, "a"), (3, "a")]
    assert rows(reader, both) == expected
    reader.execute("INSERT INTO t VALUES (4, 'own')")
    assert rows(reader, both) == [*expected, (4, "own")]
    assert error(reader, "UPDATE t SET v = 'stale'").sqlstate == "40001"


def test_rows_that_cannot_be_published_yet_are_seen_and_land_later(
    server, connect, lakelet, readers, s3, proxy
):
    table, db, notices = s3.table("t"), connect(), []
    lakelet.create(table, APPEND)
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("CREATE EXTENSION lakelet")
    declare_server(db, proxy.route(table).warehouse)
    db.execute("IMPORT FOREIGN SCHEMA test FROM SERVER lake INTO public")
    proxy.on(PUBLISH, refuse(403), times=None)
    db.execute("INSERT INTO t VALUES (1, 'a')")
    assert "the rows are committed" in notices[0]
    assert (rows(connect()), lakelet.rows(table)) == ([(1, "a")], [])
    assert "earlier commit" in str(error(db, "INSERT INTO t VALUES (2, 'a')"))
    for drop in "DROP SERVER lake CASCADE", "DROP EXTENSION lakelet CASCADE":
        assert error(db, drop).sqlstate == "55006"
    db.execute("CREATE SCHEMA other; DROP SCHEMA other")
    lakelet.run("clean", table, "--older-than=0s")
    proxy.rules.clear()
    expect_settled(server, db)
    proxy.on(PUBLISH, refuse(403), times=None)
    db.execute("UPDATE t SET v = 'b'")
    # The row is in another file by the time that its update lands.
    lakelet.write(table, labelled("theirs", 2))
    lakelet.run("compact", table, "--rewrite")
    assert rows(db) == [(1, "b"), (2, "theirs")]
    proxy.rules.clear()
    db.execute("DO $$ BEGIN EXECUTE 'DROP EXTENSION lake' || 'let CASCADE'; END $$")
    readers.expect(table, labelled("b", 1) + labelled("theirs", 2), by=["java"])
    readers.expect_sound(table)


def test_a_database_that_is_restored_loses_no_new_row(server, db, make, lakelet):
    table = make(APPEND)
    for n in range(3):
        db.execute(f"INSERT INTO t VALUES ({n}, 'a')")
    expect_settled(server, db)
    db.execute("UPDATE lakelet.commits SET number = 1")
    db.execute("INSERT INTO t VALUES (3, 'a')")
    assert len(lakelet.rows(table)) == len(rows(db)) == 4


@BOTH
def test_eight_sessions_move_rows_while_the_server_is_killed(
    server, db, connect, make, java, definition
):
    table, count, is_over = make(definition), 100_000, threading.Event()
    name = db.info.dbname
    db.execute(f"CREATE TABLE local AS SELECT n AS id, 'a' AS v FROM generate_series(1, {count}) n")
    chosen = "SELECT ctid FROM local LIMIT 10 FOR UPDATE SKIP LOCKED"
    gone = f"DELETE FROM local WHERE ctid = ANY (ARRAY({chosen})) RETURNING *"
    move = f"WITH m AS ({gone}) INSERT INTO t TABLE m"
    acknowledged = []

    def keep_moving(number):
        while not is_over.is_set():
            try:
                with closing(server.connect(name)) as session:
                    session.execute(f"SET synchronous_commit = {number % 2}")
                    while not is_over.is_set():
                        acknowledged.append(session.execute(move).rowcount)
            except psycopg.OperationalError:
                time.sleep(0.1)

    def check_progress(before):
        assert len(acknowledged) > before

    pauses = random.Random(1)
    with ThreadPoolExecutor(8) as pool:
        movers = [pool.submit(keep_moving, number) for number in range(8)]
        try:
            for round_ in range(8):
                eventually(partial(check_progress, len(acknowledged)), 60)
                time.sleep(pauses.uniform(0, 0.5))
                server.kill()
                if round_ == 7:
                    is_over.set()
                server.start()
        finally:
            is_over.set()
    assert [mover.result() for mover in movers] == [None] * 8
    db = connect()
    expect_settled(server, db)
    stayed, moved = (
        [n for (n,) in rows(db, "SELECT id FROM local")],
        [it["id"] for it in java.rows(table)],
    )
    assert sorted(stayed + moved) == list(range(1, count + 1))
    assert sorted(moved) == [n for (n,) in rows(db, "SELECT id FROM t ORDER BY 1")]
    assert len(moved) >= sum(acknowledged)


def test_prepared_rows_outlive_a_writer_that_is_only_running(db, make):
    table = make(APPEND)

    def days_left():
        leases = [path for path in table.objects() if path.startswith("_lakelet/transactions/")]
        [expiry] = (json.loads(table.read(path))["expires_millis"] for path in leases)
        return round((expiry / 1000 - time.time()) / 86_400)

    db.execute("BEGIN; INSERT INTO t VALUES (1, 'a')")
    assert days_left() == 1
    db.execute("TABLE t")
    assert days_left() == 365_000


def test_an_intent_of_version_1_has_its_rows_aborted(server, db, make, lakelet):
    table = make(APPEND)
    message = lakelet.prepare(table, labelled("never")).read_bytes()
    both = "SELECT s.oid, d.oid FROM pg_foreign_server s, pg_database d"
    [(lake, database)] = rows(db, f"{both} WHERE datname = current_catalog")
    header = (ROOT / "host/postgres/golden/intent-1.json").read_text().replace("16400", str(lake))
    draft = server.folder / "intent"
    draft.write_bytes(header.encode() + len(message).to_bytes(8, "little") + message)
    assert table.data_files()
    draft.rename(server.folder / f"data/pg_lakelet/{database}.golden.intent")
    expect_settled(server, db)
    assert not table.data_files()
