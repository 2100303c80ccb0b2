"""SQLite's commits beside readers of its file and other writers of the Paimon table."""

import subprocess
import threading
from contextlib import closing

import apsw
import pytest

from harness.databases import connect_sqlite, declare, quoted
from harness.samples import APPEND, KEYED, POSTPONING, labelled
from harness.tables import Definition
from harness.tools import built_plugin

HOLD = "BEGIN; SELECT count(*) FROM sqlite_master"
ACCOUNTS = Definition("id INT, p STRING, n INT", "id", options={"bucket": 1})


@pytest.fixture
def db(tmp_path):
    with closing(connect_sqlite(file=tmp_path / "own.db")) as connection:
        yield connection


@pytest.fixture
def reader(tmp_path):
    with closing(connect_sqlite(file=tmp_path / "own.db")) as connection:
        yield connection


def accounts(*pairs):
    return [{"id": key, "p": "a", "n": n} for key, n in pairs]


def test_a_statement_that_fails_as_busy_has_published_nothing(db, reader, readers, table):
    declare(db, table, APPEND)
    reader.execute(HOLD).fetchall()
    with pytest.raises(apsw.BusyError):
        db.execute("INSERT INTO t VALUES (1, 'a')")
    with pytest.raises(apsw.BusyError):
        db.execute("BEGIN; INSERT INTO t VALUES (2, 'undone'); COMMIT")
    assert db.execute("SELECT id FROM t").fetchall() == [(2,)]
    db.execute("ROLLBACK")
    assert list(table.objects()) == ["schema/schema-0"]
    reader.execute("COMMIT")
    db.execute("INSERT INTO t VALUES (1, 'a')")
    assert reader.execute("SELECT id FROM t").fetchall() == [(1,)]
    readers.expect(table, labelled("a", 1), by=["java"])


def test_the_systems_shell_publishes_nothing_while_an_attached_file_is_busy(db, table, tmp_path):
    db.execute(f"CREATE TABLE own (a); {HOLD}").fetchall()
    script = f"""
        CREATE VIRTUAL TABLE t USING lakelet({quoted(table)}, schema = 'id INT');
        ATTACH 'own.db' AS other;
        BEGIN; INSERT INTO t VALUES (1); INSERT INTO own VALUES (1); COMMIT;
    """
    shell = ["sqlite3", "-cmd", f".load {quoted(built_plugin('lakelet_sqlite.so'))}"]
    done = subprocess.run(shell, input=script, cwd=tmp_path, capture_output=True, text=True)
    assert ("database is locked" in done.stderr, table.snapshot_ids()) == (True, [])


def test_a_commit_waits_for_its_busy_timeout(db, reader, table):
    declare(db, table, APPEND)
    db.set_busy_timeout(200_000)
    reader.execute(HOLD).fetchall()
    waits = threading.Event()

    def watch(_action, name, *_):
        if name == "busy_timeout":
            waits.set()
        return apsw.SQLITE_OK

    db.authorizer = watch
    release = threading.Thread(target=lambda: waits.wait(200) and reader.execute("COMMIT"))
    release.start()
    db.execute("INSERT INTO t VALUES (1, 'a')")
    release.join()
    assert table.snapshot_ids() == [1]


def test_in_wal_mode_a_reader_holds_up_no_commit(db, reader, table):
    db.execute("PRAGMA journal_mode = WAL").fetchall()
    declare(db, table, APPEND)
    reader.execute(HOLD).fetchall()
    db.execute("INSERT INTO t VALUES (1, 'a')")
    assert table.snapshot_ids() == [1]


@pytest.mark.parametrize(
    ("definition", "sql"),
    [
        (ACCOUNTS, "UPDATE t SET n = n + 1 WHERE id = 1"),
        (ACCOUNTS, "REPLACE INTO t SELECT id, p, n + 1 FROM t WHERE id = 1"),
        (ACCOUNTS, "INSERT INTO t VALUES (2, 'a', 0); UPDATE t SET n = n + 1 WHERE id = 1"),
        (ACCOUNTS.with_options({"bucket": -1}), "UPDATE t SET n = n + 1 WHERE id = 1"),
        (Definition(ACCOUNTS.schema, "id", "p"), "UPDATE t SET n = n + 1 WHERE id = 1"),
    ],
)
def test_a_racing_update_is_a_conflict_and_its_repeat_loses_nothing(
    db, lakelet, readers, table, definition, sql
):
    declare(db, table, definition)
    lakelet.write(table, accounts((1, 10), (2, 0)))
    db.execute(f"BEGIN; {sql}")
    lakelet.write(table, accounts((1, 100)))
    with pytest.raises(apsw.SQLError, match=r"\[conflict\].*run the transaction again"):
        db.execute("COMMIT")
    db.execute(f"BEGIN; {sql}; COMMIT")
    readers.expect(table, accounts((1, 101), (2, 0)), by=["java"])
    readers.expect_sound(table)


def test_a_lone_statement_neither_deletes_a_changed_row_nor_revives_a_removed_one(
    db, lakelet, table
):
    declare(db, table, ACCOUNTS)
    lakelet.write(table, accounts((1, 0)))
    db.create_scalar_function("pay", lambda n: lakelet.write(table, accounts((1, 5))) and n)
    db.create_scalar_function("empty", lambda n: lakelet.json("truncate", table) and n)
    with pytest.raises(apsw.SQLError, match="conflict"):
        db.execute("DELETE FROM t WHERE pay(n) = 0")
    assert lakelet.rows(table) == accounts((1, 5))
    with pytest.raises(apsw.SQLError, match="conflict"):
        db.execute("UPDATE t SET n = empty(n)")
    assert lakelet.rows(table) == []


def test_other_keys_compactions_and_blind_inserts_are_no_conflict(db, lakelet, readers, table):
    declare(db, table, ACCOUNTS)
    lakelet.write(table, accounts((1, 10), (2, 20)))
    db.execute("BEGIN; UPDATE t SET n = n + 1 WHERE id = 1")
    lakelet.write(table, accounts((2, 200)))
    lakelet.compact(table)
    db.execute("COMMIT; BEGIN; INSERT INTO t VALUES (3, 'a', 3)")
    lakelet.write(table, accounts((3, 300)))
    db.execute("COMMIT")
    readers.expect(table, accounts((1, 11), (2, 200), (3, 3)), by=["java"])


@pytest.mark.parametrize("options", [{"deletion-vectors.enabled": True}, POSTPONING])
def test_an_update_does_not_undo_a_change_that_waits_for_compaction(db, lakelet, table, options):
    declare(db, table, ACCOUNTS.with_options(options), compact="false")
    db.execute("INSERT INTO t VALUES (1, 'a', 10)")
    lakelet.compact(table)
    db.execute("UPDATE t SET n = n + 1")
    with pytest.raises(apsw.SQLError, match="compact the table"):
        db.execute("UPDATE t SET n = n + 1")
    lakelet.compact(table)
    assert lakelet.rows(table) == accounts((1, 11))


def test_a_conflict_in_one_table_publishes_no_rows_in_another(db, lakelet, table, twin):
    declare(db, twin, APPEND, name="log")
    declare(db, table, ACCOUNTS)
    lakelet.write(table, accounts((1, 10)))
    db.execute("BEGIN; INSERT INTO log VALUES (1, 'paid'); UPDATE t SET n = n - 1")
    lakelet.write(table, accounts((1, 100)))
    with pytest.raises(apsw.SQLError, match="conflict"):
        db.execute("COMMIT")
    assert twin.snapshot_ids() == []


def test_a_failure_names_the_tables_that_have_landed(db, lakelet, table, twin):
    declare(db, twin, APPEND, name="log")
    declare(db, table, KEYED)
    lakelet.write(table, labelled("kept", 1))
    with pytest.raises(apsw.SQLError, match=r'the rows for "main"\."log" are committed'):
        db.execute("BEGIN; INSERT INTO log VALUES (1, 'a'); INSERT INTO t (id) VALUES (1); COMMIT")


def test_a_connection_may_ask_for_callbacks_on_empty_results(db, lakelet, table):
    db.execute("PRAGMA empty_result_callbacks = ON")
    declare(db, table, ACCOUNTS)
    db.execute("INSERT INTO t VALUES (1, 'x', 10)")
    assert [row["n"] for row in lakelet.rows(table)] == [10]
