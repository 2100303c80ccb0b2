"""The SQLite extension. The conformance suite has its ordinary work."""

import random
import subprocess
from contextlib import closing

import apsw
import pytest

from harness.databases import connect_sqlite, declare, quoted, sqlite_rows
from harness.proxy import PUBLISH, refuse
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, NESTED, SCALARS, labelled, side_by_side
from harness.tables import Definition, Table
from harness.tools import ROOT, built_plugin

NUMBERS = "WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {})"


@pytest.fixture
def db():
    with closing(connect_sqlite()) as connection:
        yield connection


def select(db, sql="SELECT * FROM t ORDER BY 1, 2", *values):
    return db.execute(sql, values).fetchall()


def test_the_example_runs_in_the_systems_shell(readers, tmp_path):
    shell = ["sqlite3", "-bail", "-cmd", f".load {quoted(built_plugin('lakelet_sqlite.so'))}"]
    subprocess.run(
        shell, input=(ROOT / "examples/sqlite/orders.sql").read_bytes(), cwd=tmp_path, check=True
    )
    table = Table.at(tmp_path / "warehouse/shop.db/sqlite_orders")
    rows = [
        {"id": 1, "status": "paid", "total": "19.99"},
        {"id": 3, "status": "new", "total": "120.50"},
    ]
    readers.expect(table, rows)
    assert table.append_ids() == [1, 2]


def test_every_type_is_read_and_survives_an_update(db, lakelet, readers, table):
    schema, rows = side_by_side(SCALARS | NESTED | {"DOUBLE ": ["NaN", -0.0]})
    lakelet.create(table, Definition(schema, "id", options={"bucket": 1}))
    lakelet.write(table, rows)
    declare(db, table)
    assert_same_rows(sqlite_rows(db, table.columns()), rows)
    db.execute("UPDATE t SET id = id + 1")
    readers.expect(table, [row | {"id": row["id"] + 1} for row in rows])


def test_values_have_the_form_that_sqlite_computes_with(db, table):
    declare(
        db,
        table,
        Definition(
            "b BOOLEAN, d DECIMAL(30, 2), f FLOAT, at TIMESTAMPTZ, data BYTES, tags ARRAY<INT>"
        ),
    )
    db.execute(
        "INSERT INTO t VALUES (true, 19.99, 0.1, '2024-05-14T12:15+02', x'00ff', json_array(1))"
    )
    db.execute("INSERT INTO t (d, f, data) VALUES ('12345678901234567890.12', 9e999, x'')")
    assert select(db, "SELECT * FROM t WHERE at = datetime('2024-05-14 10:15') AND d < '100'") == [
        (1, 19.99, 0.1, "2024-05-14 10:15:00", b"\0\xff", "[1]")
    ]
    assert select(db, "SELECT d, f, data FROM t WHERE b IS NULL") == [
        ("12345678901234567890.12", float("inf"), b"")
    ]


@pytest.mark.parametrize("begin", ["", "BEGIN"])
@pytest.mark.parametrize(
    ("column", "value"),
    [
        ("n", "1.5"),
        ("n", "1 << 40"),
        ("n", "x'01'"),
        ("v", "'long'"),
        ("v", "CAST(x'ff' AS TEXT)"),
        ("data", "'00'"),
    ],
)
def test_a_bad_value_fails_its_statement_and_names_its_column(
    db, readers, table, begin, column, value
):
    declare(db, table, Definition("id INT, n INT, v VARCHAR(3), data BYTES"))
    db.execute(f"{begin}; INSERT INTO t (id) VALUES (1)")
    with pytest.raises(apsw.SQLError, match=f"column {column}: "):
        db.execute(f"INSERT INTO t (id, {column}) VALUES (2, NULL), (3, {value})")
    db.execute(f"INSERT INTO t (id) VALUES (4); {begin and 'COMMIT'}")
    readers.expect(
        table, [{"id": n, "n": None, "v": None, "data": None} for n in (1, 4)], by=["java"]
    )
    assert len(table.snapshot_ids()) == (1 if begin else 2)


def random_statement(pick, savepoints, in_transaction):
    """`{t}` is the table. The statements mean the same for one of SQLite's own."""
    key, text = pick.randrange(8), quoted(pick.random())
    match pick.randrange(12):
        case 0:
            savepoints.append(f"s{len(savepoints)}")
            return f"SAVEPOINT {savepoints[-1]}"
        case 1 if savepoints:
            del savepoints[pick.randrange(len(savepoints)) + 1 :]
            return f"ROLLBACK TO {savepoints[-1]}"
        case 2 if savepoints:
            return f"RELEASE {savepoints.pop()}"
        case 3:
            savepoints.clear()
            return pick.choice(["COMMIT", "ROLLBACK"]) if in_transaction else "BEGIN"
        case 4:
            return f"UPDATE {{t}} SET v = v || 'u' WHERE id % 3 = {key % 3}"
        case 5:
            return f"DELETE FROM {{t}} WHERE id IN ({key}, {key + 1})"
        case 6:
            return f"REPLACE INTO {{t}} VALUES ({key}, {text}), (NULL, 'no key')"
        case 7:
            return "REPLACE INTO {t} SELECT (id + 1) % 8, v FROM {t}"
        case 8:
            # It makes SQLite reload its schema, and connect again.
            return f"ALTER TABLE other ADD c{pick.getrandbits(32)}"
        case _:
            return f"REPLACE INTO {{t}} VALUES ({key}, {text})"


@pytest.mark.parametrize("seed", range(4))
def test_random_transactions_equal_those_on_a_table_of_sqlites_own(db, readers, table, seed):
    modes = [
        {},
        {"deletion-vectors.enabled": True},
        {"bucket": -1},
        {"changelog-producer": "input"},
    ]
    declare(db, table, KEYED.with_options(modes[seed]))
    db.execute("CREATE TABLE model (id INT NOT NULL PRIMARY KEY, v TEXT); CREATE TABLE other (a)")
    pick, savepoints = random.Random(seed), []
    for _ in range(150):
        sql = random_statement(pick, savepoints, db.in_transaction)
        for name in ["t", "model"] if "{t}" in sql else [""]:
            if "no key" in sql:
                with pytest.raises(apsw.Error, match="NULL"):
                    db.execute(sql.format(t=name))
            else:
                db.execute(sql.format(t=name))
        if pick.random() < 0.5:
            assert select(db) == select(db, "SELECT * FROM model ORDER BY id"), sql
    db.execute("COMMIT" if db.in_transaction else "")
    readers.expect(
        table, [{"id": n, "v": v} for n, v in select(db, "SELECT * FROM model")], by=["java"]
    )
    readers.expect_sound(table)


def test_a_large_transaction_is_rolled_back_in_part_and_stored_only_at_its_commit(
    db, lakelet, table
):
    declare(db, table, APPEND, memory="4MiB")
    insert = f"{NUMBERS.format(3000)} INSERT INTO t SELECT i, printf('%s%.4000c', ?, 'x') FROM n"
    db.execute("BEGIN")
    for step, label in [("SAVEPOINT a", "a"), ("SAVEPOINT b", "b"), ("ROLLBACK TO b", "c")]:
        db.execute(f"{step}; {insert}", [label])
    counts = "SELECT substr(v, 1, 1), count(*) FROM t GROUP BY 1"
    assert select(db, counts) == [("a", 3000), ("c", 3000)]
    assert list(table.objects()) == ["schema/schema-0"]
    db.execute("COMMIT")
    assert select(db, counts) == [("a", 3000), ("c", 3000)]
    assert (table.snapshot_ids(), len(lakelet.scan(table))) == ([1], 6000)


def test_a_transaction_reads_its_own_rows_as_the_engine_merges_them(db, lakelet, readers, table):
    options = {"bucket": 1, "merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
    declare(db, table, Definition("id INT, n INT DEFAULT 1", "id", options=options))
    db.execute("INSERT INTO t VALUES (1, 10); BEGIN; INSERT INTO t (id) VALUES ('01'), (2)")
    assert select(db) == [(1, 11), (2, 1)]
    for _ in range(2):
        lakelet.write(table, [{"id": 1, "n": 100}])
    db.execute("INSERT INTO t VALUES (2, 5)")
    assert select(db) == [(1, 11), (2, 6)]
    db.execute("COMMIT")
    readers.expect(table, [{"id": 1, "n": 211}, {"id": 2, "n": 6}], by=["java", "lakelet"])


def keyed(options):
    return Definition("id INT, v STRING, n INT", "id", options={"bucket": 1} | options)


PARTIAL = {"merge-engine": "partial-update"}
REMOVING = PARTIAL | {"partial-update.remove-record-on-delete": True}


@pytest.mark.parametrize(
    ("definition", "sql", "cause"),
    [
        (Definition("id INT, v STRING, n INT"), "DELETE FROM t", "no primary key"),
        (Definition("id INT, v STRING, n INT"), "UPDATE t SET n = 2", "no primary key"),
        (keyed({}), "INSERT OR IGNORE INTO t VALUES (1, 'b', 2)", "would be merged"),
        (keyed({"ignore-delete": True}), "DELETE FROM t", "ignore-delete"),
        (keyed({"ignore-delete": True}), "UPDATE t SET id = 2", "UPDATE of the key"),
        (keyed({"merge-engine": "first-row"}), "UPDATE t SET n = 2", "first-row"),
        (keyed({"merge-engine": "aggregation"}), "UPDATE t SET n = 2", "aggregation"),
        (keyed({"merge-engine": "aggregation"}), "DELETE FROM t", "remove-record-on-delete"),
        (keyed({}), "UPDATE OR IGNORE t SET id = 2", "would be replaced"),
        (keyed({"sequence.field": "n"}), "UPDATE t SET n = n - 1", "would win over it"),
        (keyed({"sequence.field": "n"}), "UPDATE t SET id = id + 1", "merged with an earlier"),
        (keyed(REMOVING), "UPDATE t SET id = id + 1", "merged with an earlier"),
        (
            Definition("id INT, v STRING, n INT", "id", "v", PARTIAL),
            "UPDATE t SET v = 'b'",
            "column v: .*UPDATE of the partition",
        ),
        (keyed(PARTIAL), "UPDATE t SET v = NULL", "column v: .*no change"),
        (
            keyed(PARTIAL | {"fields.n.sequence-group": "v"}),
            "UPDATE t SET v = 'b'",
            "sequence-group",
        ),
    ],
)
def test_a_change_that_the_table_would_not_obey_is_refused(db, table, definition, sql, cause):
    declare(db, table, definition)
    db.execute("INSERT INTO t VALUES (1, '+I', 1)")
    with pytest.raises(apsw.SQLError, match=cause):
        db.execute(sql)
    assert select(db) == [(1, "+I", 1)]


def test_deleted_values_do_not_come_back(db, table):
    declare(db, table, keyed(REMOVING))
    db.execute("INSERT INTO t VALUES (1, 'secret', 1)")
    db.execute("BEGIN; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s")
    db.execute("INSERT INTO t VALUES (2, 'b', 2); DELETE FROM t WHERE id = 1")
    with pytest.raises(apsw.SQLError, match="INSERT after DELETE"):
        db.execute("INSERT INTO t VALUES (1, NULL, 5)")
    db.execute("COMMIT; INSERT INTO t VALUES (1, NULL, 5)")
    assert select(db) == [(1, None, 5), (2, "b", 2)]


def test_an_update_fills_in_no_default(db, lakelet, table):
    lakelet.create(table, KEYED)
    lakelet.write(table, [{"id": 1, "v": "a"}])
    lakelet.run("alter", table, "add-column", "n INT DEFAULT 7")
    declare(db, table)
    with pytest.raises(apsw.SQLError, match=r"column n: .*its default"):
        db.execute("UPDATE t SET v = 'b'")
    db.execute("UPDATE t SET v = 'b', n = 8")
    assert select(db) == [(1, "b", 8)]


def test_twins_keep_their_own_rows_when_the_schema_reloads(db, lakelet, table):
    lakelet.create(table, KEYED)
    for name in "one", "two":
        db.execute(f"CREATE VIRTUAL TABLE {name} USING lakelet({quoted(table)})")
    db.execute(
        """
        BEGIN; INSERT INTO two VALUES (9, 'z'); INSERT INTO one VALUES (1, 'old');
        SAVEPOINT s; CREATE TABLE other (a); ROLLBACK TO s;
        INSERT INTO one VALUES (1, 'new'); COMMIT
        """
    )
    assert select(db, "SELECT * FROM one ORDER BY 1") == [(1, "new"), (9, "z")]


@pytest.mark.parametrize("options", [{"sequence.field": "n"}, {"rowkind.field": "v"}, REMOVING])
def test_updates_and_deletes_carry_what_the_table_needs(db, readers, table, options):
    declare(db, table, keyed(options))
    db.execute("INSERT INTO t VALUES (1, '+I', 5), (2, '+I', 5), (3, '+I', 5)")
    moved = 4 if "rowkind.field" in options else 2
    db.execute(f"UPDATE t SET n = 6 WHERE id = 1; UPDATE t SET id = {moved} WHERE id = 2")
    db.execute("DELETE FROM t WHERE id = 3")
    rows = [{"id": 1, "v": "+I", "n": 6}, {"id": moved, "v": "+I", "n": 5}]
    readers.expect(table, rows, by=["java", "lakelet"])


def test_equal_partition_values_prune_files_and_never_rows(s3, proxy):
    table = s3.table("t")
    with closing(connect_sqlite(proxy.route(table))) as db:
        declare(db, table, Definition("n INT, v STRING, day DATE, id INT", partition_by="n,v,day"))
        db.execute("CREATE TABLE model (n INTEGER, v TEXT, day TEXT, id INTEGER)")
        rows = [
            (n, v, "2024-05-14", 0) for n in (1, 2, None) for v in ("a", "A", "1", "", None)
        ] * 2
        db.executemany("INSERT INTO model VALUES (?, ?, ?, ?)", rows)
        db.execute("INSERT INTO t SELECT * FROM model")
        tests = [
            "n = 1 OR v = 'a'",
            "n IN (1, '2', 1 << 40, 'x')",
            "v = 'a' COLLATE NOCASE",
            "v = 1",
            "v = ''",
        ]
        for test in [*tests, "n = 1.0", "day = 'never'", "day = '2024-05-14'", "n = NULL"]:
            ours, theirs = (
                select(db, f"SELECT id, n FROM {name} WHERE {test} ORDER BY n")
                for name in ("t", "model")
            )
            assert ours == theirs, test
        proxy.requests.clear()
        assert select(db, "SELECT sum(id) FROM t WHERE n = 2 AND v = 'a'") == [(0,)]
        assert {"/n=2/v=a/" in request for request in proxy.seen(r"GET .*\.parquet")} == {True}


def test_a_failed_publish_fails_the_commit_and_rolls_back_sqlites_own_tables(s3, proxy):
    table = s3.table("t")
    with closing(connect_sqlite(proxy.route(table))) as db:
        declare(db, table, KEYED)
        db.execute(
            """
            CREATE TABLE own (id INT);
            CREATE TRIGGER mirror AFTER INSERT ON own BEGIN INSERT INTO t (id) VALUES (new.id); END
        """
        )
        proxy.on(PUBLISH, refuse(403))
        with pytest.raises(apsw.SQLError, match=r"\[storage\].*denied"):
            db.execute("BEGIN; INSERT INTO own VALUES (1); COMMIT")
        assert (db.in_transaction, list(table.objects())) == (False, ["schema/schema-0"])
        db.execute("INSERT INTO own VALUES (2)")
        assert select(db, "SELECT id FROM t UNION ALL SELECT id FROM own") == [(2,), (2,)]


def test_a_commit_that_finds_the_file_busy_is_repeated_without_a_second_effect(table, tmp_path):
    file = tmp_path / "own.db"
    with closing(connect_sqlite(file=file)) as db, closing(connect_sqlite(file=file)) as reader:
        declare(db, table, APPEND)
        reader.execute("BEGIN; SELECT count(*) FROM sqlite_schema").fetchall()
        with pytest.raises(apsw.BusyError):
            db.execute("BEGIN; CREATE TABLE own (a); INSERT INTO t VALUES (1, 'a'); COMMIT")
        reader.execute("COMMIT")
        db.execute("COMMIT")
        assert select(reader) == [(1, "a")]


def test_an_interrupted_statement_commits_nothing(db, table):
    declare(db, table, APPEND)
    db.create_scalar_function("stop_at", lambda n, last: n if n < last else db.interrupt())
    for last in 5000, 10_000:
        with pytest.raises(apsw.InterruptError):
            db.execute(
                f"{NUMBERS.format(10_000)} INSERT INTO t (id) SELECT stop_at(i, {last}) FROM n"
            )
    assert list(table.objects()) == ["schema/schema-0"]


def test_rows_go_with_a_creation_that_is_rolled_back(db, table):
    db.execute("BEGIN; SAVEPOINT a")
    declare(db, table, APPEND)
    db.execute("INSERT INTO t VALUES (1, 'gone'); ROLLBACK TO a")
    declare(db, table, APPEND)
    db.execute("INSERT INTO t VALUES (2, 'kept')")
    assert db.changes() == 1
    with pytest.raises(apsw.LockedError):
        db.execute("DROP TABLE t")
    db.execute("COMMIT")
    assert select(db) == [(2, "kept")]


def test_a_database_file_keeps_its_virtual_tables_and_can_drop_them(
    lakelet, readers, disk, tmp_path
):
    table, file = disk.table("it's"), tmp_path / "own.db"
    with closing(connect_sqlite(file=file)) as db:
        declare(db, table, KEYED)
        db.execute("INSERT INTO t VALUES (1, 'old'); UPDATE t SET v = 'new'")
        declare(db, table, name="past", snapshot=1)
        declare(db, disk.table("lost"), APPEND, name="lost")
        with pytest.raises(apsw.SQLError, match="differs in its option bucket"):
            declare(db, table, KEYED.with_options({"bucket": 3}), name="other")
    disk.filesystem.delete_dir(disk.table("lost").root)
    with closing(connect_sqlite(file=file)) as db:
        assert select(db, "SELECT v FROM t UNION ALL SELECT v FROM past") == [("new",), ("old",)]
        with pytest.raises(apsw.SQLError, match="earlier snapshot"):
            db.execute("DELETE FROM past")
        with pytest.raises(apsw.SQLError, match="no Paimon table"):
            select(db, "SELECT * FROM lost")
        db.execute("DROP TABLE t; DROP TABLE past; DROP TABLE lost")
    readers.expect(table, labelled("new", 1), by=["lakelet"])


def test_a_branchs_transaction_reads_its_own_rows(db, table):
    declare(db, table, KEYED, name="trunk")
    select(db, "SELECT lakelet_call(?, 'create-branch', json_object('name', 'side'))", str(table))
    declare(db, table, KEYED, branch="side")
    db.execute("INSERT INTO t VALUES (1, 'a'); BEGIN; INSERT INTO trunk VALUES (9, 'z')")
    db.execute("UPDATE t SET v = v || 'b'; UPDATE t SET v = v || 'c'; COMMIT")
    assert (select(db), select(db, "SELECT * FROM trunk")) == ([(1, "abc")], [(9, "z")])


def test_a_table_that_is_made_anew_is_found_again(db, lakelet, disk, table):
    declare(db, table, KEYED)
    db.execute("INSERT INTO t VALUES (1, 'old')")
    disk.filesystem.delete_dir(table.root)
    lakelet.create(table, KEYED)
    db.execute("INSERT INTO t VALUES (2, 'new')")
    assert select(db) == [(2, "new")]


def test_a_table_whose_columns_changed_is_not_written_with_the_old_ones(db, table):
    declare(db, table, KEYED)
    db.execute("INSERT INTO t VALUES (1, 'a')")
    changes = '[{"add-column": "more INT"}, {"rename-column": "more", "to": "extra"}]'
    select(db, "SELECT lakelet_call(?, 'alter', ?)", str(table), changes)
    with pytest.raises(apsw.SQLError, match="columns have changed"):
        db.execute("UPDATE t SET v = 'b'")
    db.execute("DROP TABLE t")
    declare(db, table)
    assert select(db) == [(1, "a", None)]
