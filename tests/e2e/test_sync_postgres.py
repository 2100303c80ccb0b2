"""What is particular to PostgreSQL as the source of `sync`."""

import subprocess
from contextlib import closing

import pytest

from harness import tools
from harness.readers import assert_same_rows
from harness.servers import PASSWORD
from harness.sources import USER, Database, Postgres
from harness.syncs import Sync

pytestmark = pytest.mark.xdist_group("postgres")

BIG = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"

# The source's type, a literal, and what the table has.
TYPES = [
    ("boolean", "true", True),
    ("smallint", "-32768", -32768),
    ("bigint", "9223372036854775807", 2**63 - 1),
    ("real", "'-Infinity'", "-Infinity"),
    ("float8", "0.30000000000000004", 0.30000000000000004),
    ("numeric(12, 4)", "-1.5", "-1.5000"),
    ("numeric(3, -2)", "12300", "12300"),
    ("numeric", "1e40 + 0.10", "1" + "0" * 40 + ".10"),
    ("money", "1234.5", "$1,234.50"),
    ("uuid", "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ("json", """'{"a":  1e400}'""", '{"a":  1e400}'),
    ("text", r"E'a\tb\n\\N é😀'", "a\tb\n\\N é😀"),
    ("varchar(4)", "'NULL'", "NULL"),
    ("char(3)", "'a'", "a  "),
    ("bytea", r"'\x00ff'", "00ff"),
    ("bytea", "''", ""),
    ("date", "'0001-01-01'", "0001-01-01"),
    ("time", "'23:59:59.999999'", "23:59:59.999999"),
    ("time(3)", "'01:02:03.5'", "01:02:03.5"),
    ("timestamp", "'1969-12-31 23:59:59.000001'", "1969-12-31T23:59:59.000001"),
    ("timestamptz", "'2024-01-01 00:00+05:30'", "2023-12-31T18:30:00Z"),
    ("interval", "'1 year -2 days 3 seconds'", "P1Y-2DT3S"),
    ("mood", "'glad'", "glad"),
    ("price", "9.9", "9.90"),
    ("int[]", "'{1,NULL}'", [1, None]),
    ("text[]", r"""ARRAY['a,"b\', 'NULL', '', NULL]""", ['a,"b\\', "NULL", "", None]),
    ("bytea[]", r"ARRAY['\xff'::bytea]", ["ff"]),
    ("mood[]", "'{}'", []),
    ("int4range", "'[1,5]'", "[1,6)"),
]


def slots(source):
    ours = "database = current_database() AND NOT temporary"
    return source.run(
        f"SELECT *, confirmed_flush_lsn - '0/0' AS at FROM pg_replication_slots WHERE {ours}"
    )


@pytest.mark.parametrize("source", ["postgres", "older-postgres"], indirect=True)
def test_values_are_the_same_by_copy_and_by_log_and_lose_nothing(sync, source):
    columns = ", ".join(f"c{place} {kind}" for place, (kind, _, _) in enumerate(TYPES))
    insert = (
        "INSERT INTO t VALUES ({}, "
        + ", ".join(it[1] for it in TYPES).replace("{", "{{").replace("}", "}}")
        + ")"
    )
    source.run(
        f"ALTER DATABASE {source.name} SET DateStyle = German",
        "CREATE TYPE mood AS ENUM ('sad', 'glad')",
        "CREATE DOMAIN price AS numeric(5, 2)",
        f"CREATE TABLE t (id int PRIMARY KEY, {columns})",
        "COMMENT ON TABLE t IS 'it''s all'",
        r"COMMENT ON COLUMN t.c0 IS 'a ''flag'' \'",
        insert.format(1),
    )
    assert "warning" not in sync.once()["log"]
    source.run(insert.format(2), "INSERT INTO t VALUES (3)")
    sync.once()
    full = {f"c{place}": value for place, (_, _, value) in enumerate(TYPES)}
    assert_same_rows(
        sync.rows("t"), [{"id": 1} | full, {"id": 2} | full, {"id": 3} | dict.fromkeys(full)]
    )
    schema = sync.table("t").schema()
    assert (schema["comment"], schema["fields"][1]["description"]) == ("it's all", "a 'flag' \\")


def test_a_value_that_no_type_holds_makes_its_column_text(sync, source):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, till date, grid int[], n numeric(5, 1))",
        "INSERT INTO t VALUES (1, 'infinity', '{{1},{2}}', 1.5)",
    )
    assert "column till" in sync.once()["log"]
    source.run("INSERT INTO t VALUES (2, '2024-01-01', '{3}', 'NaN')")
    assert "--copy-again t" in sync.once(status=5)["tables"]["test.t"]["error"]
    sync.once("--copy-again=t")
    expected = [(1, "infinity", "{{1},{2}}", "1.5"), (2, "2024-01-01", '["3"]', "NaN")]
    assert (
        sorted((row["id"], row["till"], row["grid"], row["n"]) for row in sync.rows("t"))
        == expected
    )


def test_names_stay_text(sync, source):
    source.run(
        'CREATE SCHEMA "Sales"',
        """CREATE TABLE "Sales"."a ""b'c" ("my `key`" text PRIMARY KEY, "x.y" int, "X" int)""",
        """INSERT INTO "Sales"."a ""b'c" VALUES ('k', 1, 2)""",
    )
    sync.once()
    source.run('''ALTER TABLE "Sales"."a ""b'c" RENAME "x.y" TO "z.`"''')
    sync.once()
    assert sync.rows("Sales_a \"b'c") == [{"my `key`": "k", "z.`": 1, "X": 2}]


def test_an_unchanged_toast_value_keeps_what_is_stored(sync, source):
    source.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int, body text)",
        f"INSERT INTO t VALUES (1, 0, {BIG})",
    )
    sync.once()
    source.run(
        f"INSERT INTO t VALUES (5, 0, 'x' || {BIG})",
        "UPDATE t SET n = 1",
        "UPDATE t SET id = id + 1",
        "ALTER TABLE t RENAME body TO text",
        "UPDATE t SET n = 2",
    )
    assert sync.once()["tables"]["test.t"]["changes"] >= 2
    sync.check("t")


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t ALTER n TYPE int USING n * 2",
        "ALTER TABLE t DROP n, ADD n int",
        "ALTER TABLE t ADD r float8 DEFAULT random()",
        "ALTER TABLE t ADD d int DEFAULT 5; VACUUM FULL t",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        "ALTER TABLE t DETACH PARTITION low",
        "TRUNCATE low",
        "CREATE TABLE high (LIKE t); INSERT INTO high VALUES (25, 1); "
        "ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (20) TO (30)",
        "ALTER TABLE t RENAME TO old; CREATE TABLE t (LIKE old INCLUDING ALL)",
    ],
)
def test_rows_that_change_without_a_word_in_the_log_are_followed(sync, source, change):
    source.run(
        "CREATE TYPE mood AS ENUM ('sad')",
        "CREATE TABLE t (id int PRIMARY KEY, n int, m mood) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE middle PARTITION OF t FOR VALUES FROM (10) TO (20)",
        "INSERT INTO t VALUES (1, 1, 'sad'), (2, 2, 'sad')",
    )
    sync.once("--tables=t")
    source.run("UPDATE t SET id = 12 WHERE id = 2", *change.split("; "))
    sync.once("--tables=t")
    sync.check("t")


def test_upkeep_of_the_source_causes_no_copy(sync, source):
    source.run("CREATE TABLE t (id int PRIMARY KEY, s varchar(3))", "INSERT INTO t VALUES (1, 'a')")
    sync.once()
    for step in "VACUUM FULL t", "CREATE INDEX ON t (s)", "ALTER TABLE t ALTER s TYPE varchar(9)":
        source.run(step, "UPDATE t SET s = s || 'a'")
        assert sync.once()["tables"]["test.t"]["rows_copied"] == 0
    sync.check("t")


def test_under_pgbench_every_snapshot_is_a_state_that_the_source_had(sync, source):
    server = source.server
    pgbench = [
        server.programs / "pgbench",
        "-h127.0.0.1",
        f"-p{server.port}",
        "-Uadmin",
        source.name,
    ]
    subprocess.run([*pgbench, "--initialize", "--quiet"], check=True, capture_output=True)
    source.run(f"ALTER ROLE {USER} SUPERUSER", as_admin=True)
    try:
        # The branch's row is locked till the commit, so these numbers are in the commits' order.
        source.run(
            "ALTER TABLE pgbench_history ADD id serial PRIMARY KEY",
            "DELETE FROM pgbench_accounts WHERE aid > 2000",
            as_admin=True,
        )
        with subprocess.Popen(
            [*pgbench, "-n", "-c4", "-R500", "-T8", "-Dscale=1"], stdout=subprocess.PIPE
        ) as load:
            with sync.running(interval="500ms"):
                load.communicate()
            assert load.returncode == 0
        sync.once()
    finally:
        source.run(f"ALTER ROLE {USER} NOSUPERUSER", as_admin=True)
    history = source.run("SELECT * FROM pgbench_history ORDER BY id", as_admin=True)
    for name, key, balance in ("accounts", "aid", "abalance"), ("tellers", "tid", "tbalance"):
        table = sync.table(f"pgbench_{name}")
        state = dict.fromkeys((row[key] for row in sync.java.rows(table)), 0)
        states = [hash(frozenset(state.items()))]
        for step in (step for step in history if step[key] in state):
            state[step[key]] += step["delta"]
            states.append(hash(frozenset(state.items())))
        seen = [
            states.index(
                hash(frozenset((row[key], row[balance]) for row in sync.java.rows(table, it)))
            )
            for it in table.append_ids()
        ]
        assert len(seen) > 5
        assert seen == sorted(seen)
        assert states[seen[-1]] == states[-1]
    table = sync.table("pgbench_history")
    for snapshot in table.append_ids():
        ids = sorted(row["id"] for row in sync.java.rows(table, snapshot))
        assert ids == list(range(1, len(ids) + 1))


def test_a_large_table_is_copied_in_parts_while_it_changes(sync, source):
    source.run("CREATE TABLE t (id int PRIMARY KEY, n int, pad text) WITH (fillfactor = 10)")
    source.run("INSERT INTO t SELECT n, 0, repeat('x', 300) FROM generate_series(1, 30000) n")
    with sync.running("--threads=6") as running:
        while "Copied" not in running.log():
            source.run("UPDATE t SET n = n + 1 WHERE id % 5000 = 0")
        running.until_in_step("t")


def test_an_idle_slot_advances_with_no_snapshot(sync, source):
    source.run("CREATE TABLE t (id int PRIMARY KEY)", "CREATE TABLE busy (id int)")
    with sync.running("--tables=t") as running:
        running.until_it_says("Copied")
        source.run("INSERT INTO busy SELECT generate_series(1, 10000)")
        (end,) = source.run("SELECT pg_current_wal_lsn() - '0/0' AS at")

        def check():
            assert int(slots(source)[0]["at"]) >= int(end["at"])

        running.until(check)
    assert sync.table("t").snapshot_ids() == [1]
    assert "warning" not in sync.once("--tables=t")["log"]


def test_it_lets_the_server_shut_down_and_goes_on_afterwards(sync, source):
    source.run("CREATE TABLE t (id int PRIMARY KEY)")
    with sync.running() as running:
        running.until_it_says("Copied")
        source.run("INSERT INTO t VALUES (1)")
        source.server.restart(crashes=False)
        source.run("INSERT INTO t VALUES (2)")
        running.until_in_step("t")


@pytest.mark.parametrize("is_made_again", [False, True])
def test_a_lost_slot_is_an_error_that_says_how_to_copy_again(sync, source, is_made_again):
    source.run("CREATE TABLE t (id int PRIMARY KEY)")
    sync.once()
    name = slots(source)[0]["slot_name"]
    source.run(f"SELECT pg_drop_replication_slot('{name}')", "INSERT INTO t VALUES (1)")
    if is_made_again:
        source.run(f"SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')")
    assert "--copy-again" in sync.once(status=5 if is_made_again else 1)["log"]
    sync.once("--copy-again")
    sync.check("t")


def test_the_tables_remember_the_slot_and_it_can_be_dropped(sync, source):
    source.run("CREATE TABLE a (id int PRIMARY KEY)", "CREATE TABLE b (id int PRIMARY KEY)")
    sync.once("--tables=a,b")
    sync.once("--tables=a")
    source.run("INSERT INTO b VALUES (1)")
    sync.once()
    sync.check("a", "b")
    assert len(slots(source)) == 1
    sync.run("--drop-slot")
    assert slots(source) == source.run("SELECT * FROM pg_publication") == []


def test_a_user_who_owns_nothing_is_told_what_to_ask_for(sync, source):
    source.run(
        f"ALTER DATABASE {source.name} OWNER TO admin",
        "CREATE TABLE t (id int PRIMARY KEY)",
        "INSERT INTO t VALUES (1)",
        as_admin=True,
    )
    advice = sync.run("--once", "--slot=given", status=1).stderr
    source.run(
        advice[advice.index("CREATE PUBLICATION") :].replace("FOR TABLE …", ""), as_admin=True
    )
    assert "SELECT" in sync.once("--slot=given", status=5)["log"]
    source.run(f"GRANT SELECT ON t TO {USER}", as_admin=True)
    assert "ALTER PUBLICATION given ADD TABLE" in sync.once("--slot=given", status=5)["log"]
    source.run("ALTER PUBLICATION given ADD TABLE t", as_admin=True)
    sync.once("--slot=given")
    sync.check("t")


def test_settings_and_grants_are_checked_first(lakelet, java, disk):
    with closing(Postgres(tools.postgres(), "wal_level=replica")) as server:
        Database(server, "postgres").run(f"ALTER ROLE {USER} NOREPLICATION")
        error = Sync(lakelet, java, server.new_database(), disk).run(status=1).stderr
    assert "ALTER SYSTEM SET wal_level = logical" in error
    assert f'ALTER ROLE "{USER}" REPLICATION' in error


def test_tls_is_verified_and_the_password_file_is_read_and_never_stored(sync, source):
    source.run("CREATE TABLE t (id int PRIMARY KEY)")
    del sync.environment["PGPASSWORD"]
    assert "~/.pgpass" in sync.run(status=1).stderr
    (file := sync.lakelet.folder / ".pgpass").write_text(f"*:*:*:{USER}:{PASSWORD}\n")
    file.chmod(0o600)
    sync.url = f"{source.url}?sslmode=verify-full"
    assert "UnknownIssuer" in sync.run(status=1).stderr
    sync.url += f"&channel_binding=require&sslrootcert={source.server.authority}"
    sync.once("--verbose")
    sync.url = sync.url.replace("127.0.0.1", "localhost")
    assert "not valid for name" in sync.run(status=1).stderr
    table = sync.table("t")
    assert not any(PASSWORD.encode() in table.read(path) for path in table.objects())
