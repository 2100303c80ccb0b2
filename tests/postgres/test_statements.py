"""What each statement does to a foreign table."""

import json
import os
import subprocess
from contextlib import closing

import pytest
from sessions import error, rows

from harness.catalogs import TOKEN, CatalogJava, Servers
from harness.samples import APPEND, KEYED, labelled
from harness.tables import Definition, Warehouse
from harness.tools import ROOT


@pytest.mark.parametrize("options", [{}, {"deletion-vectors.enabled": "true"}, {"bucket": -1}])
def test_insert_copy_update_delete_and_truncate(db, make, readers, options):
    table = make(KEYED.with_options(options))
    assert rows(db) == []
    db.execute("INSERT INTO t SELECT n, 'a' FROM generate_series(1, 4) n")
    with db.cursor().copy("COPY t FROM STDIN") as copy:
        copy.write("4\tcopied\n5\t\\N\n")
    assert db.execute("UPDATE t SET v = v || '!' WHERE id < 3").rowcount == 2
    # The join brings each row twice.
    twice = "DELETE FROM t USING (VALUES (2), (2), (3), (3)) gone(id) WHERE t.id = gone.id"
    assert sorted(rows(db, f"{twice} RETURNING t.*")) == [(2, "a!"), (3, "a")]
    assert rows(db) == [(1, "a!"), (4, "copied"), (5, None)]
    readers.expect(
        table, labelled("a!", 1) + labelled("copied", 4) + labelled(None, 5), by=["java"]
    )
    db.execute("TRUNCATE t")
    readers.expect(table, [], by=["java"])


def test_a_foreign_table_is_a_partition(db, readers, s3):
    db.execute("""
        CREATE TABLE events (id int NOT NULL, v text) PARTITION BY RANGE (id);
        CREATE TABLE recent PARTITION OF events DEFAULT;
        CREATE FOREIGN TABLE old PARTITION OF events FOR VALUES FROM (0) TO (10)
            SERVER lake OPTIONS (table 'test.old');
        SELECT lakelet.call('old', 'create', '{"primary_key": "id", "option": {"bucket": 1}}');
        INSERT INTO events VALUES (1, 'a'), (2, 'a'), (11, 'a'), (12, 'a')""")
    with db.cursor().copy("COPY events FROM STDIN") as copy:
        copy.write("3\ta\n13\ta\n")
    db.execute("UPDATE events SET id = 4 WHERE id = 12")
    db.execute("UPDATE events SET v = 'b'")
    db.execute("DELETE FROM events WHERE id IN (2, 13)")
    assert rows(db, "SELECT id FROM events ORDER BY 1") == [(1,), (3,), (4,), (11,)]
    assert error(db, "INSERT INTO old VALUES (10, 'a')").sqlstate == "23514"
    readers.expect(s3.table("old"), labelled("b", 1, 3, 4), by=["java"])


def test_what_a_table_would_not_obey_is_refused(db, make):
    make()
    make(APPEND, "log")
    make(APPEND.with_options({"row-tracking.enabled": "true"}), "tracked")
    make(KEYED.with_options({"merge-engine": "partial-update"}), "patched")
    make(KEYED.with_options({"sequence.field": "v"}), "ranked")
    make(Definition("id INT, v STRING DEFAULT 'x'"), "filled")
    names = ["t", "log", "patched", "ranked", "filled"]
    for name in names:
        db.execute(f"INSERT INTO {name} VALUES (1, 'a')")
    for statement, cause in [
        ("UPDATE t SET id = 2", "cannot change a Paimon table's key"),
        ("INSERT INTO t VALUES (1, 'b') ON CONFLICT DO NOTHING", "ON CONFLICT"),
        ("INSERT INTO t (id) VALUES (1)", "could erase"),
        ("WITH d AS (DELETE FROM t RETURNING *) INSERT INTO t TABLE d", "twice"),
        ("WITH d AS (DELETE FROM log) DELETE FROM log", "twice"),
        ("DELETE FROM log a USING log b WHERE a.ctid < b.ctid", "no ctid"),
        ("DELETE FROM tracked", "row-tracking.enabled"),
        ("DELETE FROM patched", "remove-record-on-delete"),
        ("UPDATE patched SET v = NULL", "as no change"),
        ("UPDATE ranked SET v = 'A'", "sequence.field"),
        ("UPDATE ranked SET v = NULL", "sequence.field"),
        ("UPDATE filled SET v = NULL", "default"),
        ("IMPORT FOREIGN SCHEMA test LIMIT TO (nope) FROM SERVER lake INTO public", '"nope"'),
    ]:
        assert cause in str(error(db, statement))
    assert [rows(db, f"TABLE {name}") for name in names] == [[(1, "a")]] * len(names)


@pytest.mark.parametrize(
    "options",
    [
        {"sequence.field": "v"},
        {"merge-engine": "partial-update", "partial-update.remove-record-on-delete": "true"},
    ],
)
def test_other_key_tables_take_what_they_can_obey(db, make, readers, options):
    table = make(KEYED.with_options(options))
    db.execute("INSERT INTO t VALUES (1, 'a'), (2, 'a')")
    db.execute("UPDATE t SET v = 'b'; DELETE FROM t WHERE id = 2")
    readers.expect(table, labelled("b", 1), by=["java"])


@pytest.mark.parametrize(
    "options", [{}, {"deletion-vectors.enabled": "true"}, {"bucket": 2, "bucket-key": "id"}]
)
def test_an_append_table_changes_as_a_local_one_does(db, make, readers, options):
    table = make(
        Definition("id INT, v STRING, part INT", partition_by="part").with_options(options)
    )
    db.execute("CREATE TABLE local AS TABLE t")
    for statements in [
        "INSERT INTO {t} SELECT n % 9, nullif(n % 4, 0), n % 2 FROM generate_series(1, 90) n",
        "DELETE FROM {t} USING (VALUES (2), (2), (3)) gone(id) WHERE {t}.id = gone.id",
        "UPDATE {t} SET id = id + 1, part = 1 - part WHERE id < 6",
        "UPDATE {t} SET v = v",
        "INSERT INTO {t} VALUES (20, 'own', 0), (20, 'own', 0), (21, 'own', 0);"
        "UPDATE {t} SET v = v || '!' WHERE id IN (1, 20); DELETE FROM {t} WHERE id IN (7, 21)",
        "WITH d AS (DELETE FROM {t} WHERE v IS NULL RETURNING *) "
        "INSERT INTO {t} SELECT DISTINCT * FROM d",
        "SAVEPOINT s; DELETE FROM {t}; ROLLBACK TO s; DELETE FROM {t} WHERE part = 1",
        "TRUNCATE {t}; INSERT INTO {t} VALUES (1, 'a', 0), (2, 'b', 0);"
        "DELETE FROM {t} WHERE id = 1",
    ]:
        db.execute("BEGIN")
        counts = [db.execute(statements.format(t=name)).rowcount for name in ("t", "local")]
        expected = rows(db, "TABLE local ORDER BY 1, 2, 3")
        assert (counts[0], rows(db, "TABLE t ORDER BY 1, 2, 3")) == (counts[1], expected)
        db.execute("COMMIT")
        named = [dict(zip(["id", "v", "part"], row, strict=True)) for row in expected]
        readers.expect(table, named, by=["java"])
    readers.expect_sound(table)


def test_one_of_several_equal_rows_can_go(db, make, lakelet):
    table = make(Definition("m MAP<STRING, DOUBLE>, a ARRAY<ROW<x INT>>, at TIMESTAMP(9), f FLOAT"))
    row = {
        "m": {"long": 1.0, "z": -0.5},
        "a": [{"x": 1}, None],
        "at": "2026-01-02 03:04:05.123456789",
    }
    lakelet.write(table, [row | {"f": "NaN"}] * 3)
    db.execute("CREATE SEQUENCE turn")
    assert db.execute("DELETE FROM t WHERE nextval('turn') = 2").rowcount == 1
    assert len(lakelet.rows(table)) == 2


@pytest.mark.parametrize("key", ["", "id"])
def test_a_declared_type_respells_no_value_that_a_statement_leaves(db, make, lakelet, key):
    table = make(Definition("id STRING, v STRING, n INT", key))
    upper = "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A1"
    stored = [{"id": f"{upper}{n}", "v": '{"b":1,"a":2}', "n": n} for n in range(3)]
    lakelet.write(table, stored)
    db.execute("ALTER FOREIGN TABLE t ALTER id TYPE uuid, ALTER v TYPE jsonb")
    db.execute("DELETE FROM t USING (VALUES (0), (0)) gone(n) WHERE t.n = gone.n")
    db.execute("UPDATE t SET n = n + 10, v = CASE n WHEN 1 THEN v ELSE v - 'a' END")
    expected = [stored[1] | {"n": 11}, stored[2] | {"n": 12, "v": '{"b": 1}'}]
    assert sorted(lakelet.rows(table), key=lambda row: row["n"]) == expected


def test_a_trigger_sees_its_statements_rows_and_writes_after_them(db, make):
    make()
    db.execute("""
        CREATE FUNCTION follow() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            BEGIN PERFORM 1 / count(*) FROM t WHERE id < 0;
            EXCEPTION WHEN division_by_zero THEN END;
            IF TG_OP = 'DELETE' THEN INSERT INTO t VALUES (old.id, 'deleted');
            ELSE UPDATE t SET v = v || '!' WHERE id = new.id; END IF;
            RETURN NULL;
        END $$;
        CREATE TRIGGER follow AFTER INSERT OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION follow()""")
    db.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')")
    db.execute("DELETE FROM t WHERE id = 1")
    assert rows(db) == [(1, "deleted!"), (2, "b!")]


def explained(db, query):
    [[[plan]]] = rows(db, f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")
    node = plan["Plan"]
    return node["Plans"][0] if node["Node Type"] != "Foreign Scan" else node


def test_conditions_skip_files_only_where_they_mean_the_same(db, make):
    make(Definition("id INT, v STRING, day DATE, at TIMESTAMP_LTZ(3), total DECIMAL(9, 2)"))
    db.execute("""
        CREATE TABLE local AS SELECT * FROM t; SET DateStyle = German; SET TimeZone = 'Asia/Tokyo';
        CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        INSERT INTO local VALUES (1, 'a', '2026-01-02', '2026-01-02 01:00', 1.5),
            (2, 'B', '2026-02-01', '2026-01-02 02:00', 2.5), (3, NULL, NULL, NULL, NULL)""")
    for n in 1, 2, 3:
        db.execute(f"INSERT INTO t SELECT * FROM local WHERE id = {n}")
    for condition, skipped in {
        "id = 1": 2,
        "2 <= id": 1,
        "id IN (1, 3, NULL)": 1,
        "id = 1 OR v IS NULL": 1,
        "id = (SELECT 2)": 2,
        "id = 1 OR length(v) = 1": 0,
        "id < 5000000000": 0,
        "v = 'a'": 2,
        "v < 'a' COLLATE \"C\"": 2,
        "v > 'a' COLLATE \"und-x-icu\"": 0,
        "v = 'b' COLLATE loose": 0,
        "day = '2026-01-02'": 2,
        "day < 'infinity'": 0,
        "at > '2026-01-02 01:00:00.0001'": 2,
        "total > 1.505": 2,
        "total < 'NaN'": 0,
    }.items():
        query = f"SELECT id FROM t WHERE {condition}"
        assert sorted(rows(db, query)) == sorted(rows(db, query.replace(" t ", " local ")))
        [[[plan]]] = rows(db, f"EXPLAIN (ANALYZE, FORMAT JSON) {query}")
        assert (condition, plan["Plan"]["Files Skipped"]) == (condition, skipped)
    scan = explained(db, "SELECT v FROM t LIMIT 1 OFFSET 1")
    assert (scan["Columns Read"], scan["Row Limit"]) == ("v", 2)
    assert rows(db, "SELECT id FROM t ORDER BY id DESC LIMIT 1") == [(3,)]
    assert rows(db, "SELECT count(*) FROM t LIMIT 1") == [(3,)]
    assert "Files Skipped: 2" in str(rows(db, "EXPLAIN SELECT * FROM t WHERE id = 1"))


def test_history_upkeep_and_a_changed_schema(db, make, lakelet):
    table = make()
    for value in "ab":
        db.execute(f"INSERT INTO t VALUES (1, '{value}')")
    [[report]] = rows(db, "SELECT lakelet.call('t', 'compact', '{\"full\": true}')")
    assert report["buckets"] == 1
    first = "OPTIONS (table 'test.t', snapshot '1')"
    db.execute(f"CREATE FOREIGN TABLE first (id int, v text) SERVER lake {first}")
    assert rows(db, "TABLE first") == [(1, "a")]
    assert "read-only" in str(error(db, "TRUNCATE first"))
    change = json.dumps({"add-column": "Note STRING"})
    db.execute(
        f"SELECT lakelet.call('t', 'alter', '{change}'); ALTER FOREIGN TABLE t ADD note text"
    )
    assert rows(db) == [(1, "b", None)]
    db.execute("UPDATE t SET note = 'n'")
    assert lakelet.rows(table) == [{"id": 1, "v": "b", "Note": "n"}]


def test_the_example_runs_on_a_local_warehouse(server, connect, java):
    warehouse = Warehouse(str(server.folder / "example"))
    place = f"host=127.0.0.1 port={server.port} user=admin dbname={connect().info.dbname}"
    flags = ["-X", "-v", "ON_ERROR_STOP=1", "-v", f"warehouse={warehouse.root}"]
    script = ROOT / "examples/postgres/archive.sql"
    subprocess.run([server.programs / "psql", *flags, "-f", script, place], check=True)
    assert sorted(row["id"] for row in java.rows(warehouse.table("old_events", "shop"))) == [1, 2]


def test_a_rest_catalog_is_shared_with_java(server, db):
    folder = server.folder / "catalog"
    # The two servers run as different users, and share the tables' folders.
    mask = os.umask(0)
    folder.mkdir()
    with closing(Servers(folder)) as servers:
        catalog = servers.rest()
        os.umask(mask)
        java, table = CatalogJava(servers, catalog), catalog.table()
        db.execute(f"""
            CREATE SERVER rest FOREIGN DATA WRAPPER lakelet
                OPTIONS (uri '{catalog.options["uri"]}', warehouse 'lake');
            CREATE USER MAPPING FOR CURRENT_USER SERVER rest OPTIONS (token '{TOKEN}');
            CREATE TABLE local (id int PRIMARY KEY, v text);
            SELECT lakelet.create_table('t', 'local', 'rest', '{table.identifier}',
                '{{"option": {{"bucket": 1}}}}')""")
        java.write(table, labelled("java", 1))
        db.execute("BEGIN; INSERT INTO t VALUES (2, 'a'); UPDATE t SET v = v || '!'; COMMIT")
        assert java.rows(table) == labelled("java!", 1) + labelled("a!", 2)
