"""What `sync` owes for every database, judged by Java's reading of the tables."""

import re
import signal
import time
import urllib.request

from harness.readers import assert_same_rows
from harness.syncs import Sync, Workload, kill_at_random, make_orders, on

FLAVOURS = ["postgres", "older-postgres", "mysql", "mysql-gtid", "mariadb"]


@on(*FLAVOURS)
def test_a_random_workload_ends_exact_through_kills_and_restarts(sync, source):
    workload = Workload(source, seed=FLAVOURS.index(getattr(source.server, "flavour", "postgres")))
    with workload.running():
        kill_at_random(sync, 1, source.server.restart)
    assert workload.steps > 200
    sync.once()
    sync.check(*workload.tables())


@on(*FLAVOURS)
def test_a_copy_is_followed_by_each_change_once_and_an_idle_run_commits_nothing(sync, source):
    make_orders(source)
    assert sync.once()["tables"]["test.orders"]["rows_copied"] == 3
    source.run(
        "INSERT INTO orders VALUES (4, 'tab\there', 4)",
        "UPDATE orders SET id = 5, units = 50 WHERE id = 1",
        "DELETE FROM orders WHERE id = 2",
    )
    report = sync.once()["tables"]["test.orders"]
    assert (report["rows_copied"], report["changes"], report["commits"]) == (0, 3, 1)
    sync.check("orders")
    snapshots = sync.table("orders").snapshot_ids()
    sync.once()
    assert sync.table("orders").snapshot_ids() == snapshots
    source.run("TRUNCATE orders")
    sync.once()
    assert sync.rows("orders") == []


@on("postgres", "mysql-gtid", "mariadb")
def test_changes_of_the_schema_are_followed_with_no_restart(sync, source):
    make_orders(source)
    widen = "ALTER units TYPE BIGINT" if source.is_postgres else "MODIFY units BIGINT"
    with sync.running() as running:
        running.until_in_step("orders")
        for change in "ADD note TEXT", "RENAME COLUMN item TO name", "DROP COLUMN note":
            source.run(f"ALTER TABLE orders {change}", "UPDATE orders SET units = units + 1")
            running.until_in_step("orders")
        assert "copied again" not in running.log()
        for change in "ADD state VARCHAR(9) DEFAULT 'new'", widen, "RENAME COLUMN id TO k":
            source.run(f"ALTER TABLE orders {change}")
            running.until_in_step("orders")
        source.run("UPDATE orders SET units = 9000000000, state = NULL WHERE k = 1")
        make_orders(source, "later")
        running.until_in_step("orders", "later")
        assert running.stop() == 0


@on("postgres", "mariadb")
def test_a_change_that_cannot_be_followed_stops_that_table_alone(sync, source):
    make_orders(source)
    make_orders(source, "other")
    sync.once()
    before = source.rows("orders")
    retype = "ALTER units TYPE DATE USING NULL" if source.is_postgres else "MODIFY units BLOB"
    source.run(
        f"ALTER TABLE orders {retype}", "DELETE FROM orders WHERE id = 1", "DELETE FROM other"
    )
    error = sync.once(status=5)["tables"]["test.orders"]["error"]
    assert "`units` is INT" in error
    assert_same_rows(sync.rows("orders"), before)
    sync.check("other")
    sync.once(*re.search(r"--copy-again \w+", error)[0].split())
    sync.check("orders", "other")


@on("postgres")
def test_a_key_that_outgrows_its_type_says_what_mends_it(sync, source):
    make_orders(source)
    sync.once()
    source.run("ALTER TABLE orders ALTER id TYPE BIGINT")
    sync.once()
    source.run("INSERT INTO orders VALUES (5000000000)")
    for flags in [], ["--copy-again"]:
        assert "drop the table" in sync.once(*flags, status=5)["tables"]["test.orders"]["error"]
    sync.lakelet("table", "drop", "test.orders", "--catalog", sync.warehouse.location)
    sync.once()
    sync.check("orders")


@on("postgres")
def test_what_happens_between_two_runs_is_noticed(sync, source):
    for name in "orders", "emptied", "dropped":
        make_orders(source, name)
    sync.once()
    sync.lakelet("truncate", sync.table("emptied"))
    source.run("DROP TABLE dropped")
    report = sync.once(status=5)
    assert "no longer has test.dropped" in report["log"]
    assert "--copy-again emptied" in report["tables"]["test.emptied"]["error"]
    slots = source.run("SELECT slot_name FROM pg_replication_slots")
    assert "--copy-again" in sync.run("--once", "--slot=other", status=1).stderr
    slip = sync.lakelet.run("sync", sync.url, sync.table("orders"), status=1, env=sync.environment)
    assert "is a table" in slip.stderr
    assert source.run("SELECT slot_name FROM pg_replication_slots") == slots


@on("postgres", "mysql")
def test_a_table_without_a_key_takes_inserts_once_and_stops_at_an_update(sync, source):
    source.run("CREATE TABLE events (n INT)", "INSERT INTO events VALUES (1), (1)")
    if source.is_postgres:
        assert "no primary key" in sync.once(status=5)["tables"]["test.events"]["error"]
        # It was not published, or the source would refuse this.
        source.run("UPDATE events SET n = 1", "ALTER TABLE events REPLICA IDENTITY FULL")
    for _ in range(3):
        sync.once()
        sync.check("events")
        source.run("INSERT INTO events VALUES (1)")
    source.run("UPDATE events SET n = 2")
    assert "no key" in sync.once(status=5)["tables"]["test.events"]["error"]


@on("postgres", "mysql-gtid")
def test_a_transaction_larger_than_memory_is_one_snapshot(sync, source):
    source.run("CREATE TABLE big (id INT PRIMARY KEY, body TEXT)", "INSERT INTO big VALUES (0, '')")
    sync.once()
    doublings = [
        f"INSERT INTO big SELECT id + {2**n}, REPEAT(MD5(body), 32) FROM big" for n in range(16)
    ]
    if not source.is_postgres:
        doublings = [sql.replace("MD5(body)", "LEFT(SHA2(body, 256), 32)") for sql in doublings]
    source.run("BEGIN", *doublings, "COMMIT")
    sync.once("--memory=32mb", "--commit-size=1mb")
    table = sync.table("big")
    assert len(table.append_ids()) == 2
    assert len(sync.java.rows(table, where=None)) == 2**16


@on("postgres", "mariadb")
def test_of_two_copies_the_second_is_fenced_off(sync, source):
    make_orders(source)
    with sync.running() as first:
        first.until_in_step("orders")
        assert "another process is running" in sync.run(status=3).stderr
        source.run("DELETE FROM orders WHERE id = 1")
        first.until_in_step("orders")


@on("mariadb")
def test_a_process_that_hung_commits_nothing_after_it_was_replaced(sync, source):
    source.run("CREATE TABLE events (n INT)", "INSERT INTO events VALUES (0)")
    with sync.running("--slot=only") as old:
        old.until_in_step("events")
        old.process.send_signal(signal.SIGSTOP)
        source.run("INSERT INTO events VALUES (1)")
        # As the server would after a minute.
        (holder,) = source.run("SELECT IS_USED_LOCK('only') AS id")
        source.run(f"KILL {holder['id']}")
        with sync.running("--slot=only") as new:
            new.until_in_step("events")
            old.process.send_signal(signal.SIGCONT)
            assert old.process.wait(120) == 3
            source.run("INSERT INTO events VALUES (2)")
            new.until_in_step("events")


@on("postgres", "mysql")
def test_processes_divide_the_tables(sync, source):
    names = [f"t{number}" for number in range(6)]
    for name in names:
        make_orders(source, name)
    with sync.running("--share=1/2") as one, sync.running("--share=2/2") as other:
        one.until_in_step(*names)
        source.run(*(f"DELETE FROM {name} WHERE id = 1" for name in names))
        other.until_in_step(*names)
        copied = [set(re.findall(r"Copied test\.(\w+)", it.log())) for it in (one, other)]
    assert all(copied)
    assert sorted([*copied[0], *copied[1]]) == names


@on("postgres")
def test_a_table_with_other_rows_is_left_alone_and_an_empty_one_keeps_its_options(sync, source):
    make_orders(source)
    make_orders(source, "mine")
    schema = "--schema=id INT, item STRING, units BIGINT"
    options = ["-o", "bucket=2", "-o", "changelog-producer=input"]
    sync.lakelet("create", sync.table("orders"), schema, "--primary-key=id", *options)
    sync.lakelet("write", sync.table("mine"), "-", "--create", "--format=csv", stdin=b"id\n7\n")
    assert "did not come from this source" in sync.once(status=5)["tables"]["test.mine"]["error"]
    assert sync.rows("mine") == [{"id": 7}]
    source.run("UPDATE orders SET units = 9 WHERE id = 1")
    sync.once("--exclude=mine")
    assert sync.java.changes(sync.table("orders"))[-1]["_kind"] == "+U"
    sync.check("orders")


@on("mariadb")
def test_a_table_that_was_rolled_back_or_dropped_comes_back(sync, source):
    source.run("CREATE TABLE events (n INT)", "INSERT INTO events VALUES (1)")
    sync.once()
    source.run("INSERT INTO events VALUES (2)")
    sync.once()
    sync.lakelet("rollback", sync.table("events"), "--snapshot=1")
    sync.once()
    sync.check("events")
    with sync.running() as running:
        running.until_it_says("Mirroring")
        sync.lakelet("table", "drop", "test.events", "--catalog", sync.warehouse.location)
        source.run("INSERT INTO events VALUES (3)")
        running.until_in_step("events")


@on("postgres")
def test_it_works_on_s3_and_serves_metrics(lakelet, java, source, s3):
    make_orders(source)
    sync = Sync(lakelet, java, source, s3)
    with sync.running("--metrics=127.0.0.1:0") as running:
        running.until_it_says("Copied")
        source.run("UPDATE orders SET units = 0")

        def check():
            with urllib.request.urlopen(re.search(r"http://\S+", running.log())[0]) as answer:
                lines = answer.read().decode().splitlines()
            assert 'lakelet_sync_changes_total{table="test.orders"} 3' in lines
            assert {"lakelet_sync_connected 1", "lakelet_sync_lag_seconds 0"} <= set(lines)

        running.until(check)
    sync.check("orders")


@on("mariadb")
def test_its_tables_stay_compacted_and_expired(sync, source):
    make_orders(source)
    source.run("CREATE TABLE events (n INT)")
    keep = ["-o", "snapshot.num-retained.min=2", "-o", "snapshot.num-retained.max=5"]
    with sync.running(*keep, interval="1ms") as running:
        running.until_in_step("orders", "events")
        while min(sync.table(name).snapshot_ids()[-1] for name in ("orders", "events")) < 60:
            source.run("UPDATE orders SET units = units + 1", "INSERT INTO events VALUES (1)")
            time.sleep(0.02)
        running.until_in_step("orders", "events")
        running.stop()
    for table in sync.table("orders"), sync.table("events"):
        assert len(table.snapshot_ids()) <= 6
        assert len(sync.java.files(table)) <= 20


@on("postgres", "mysql")
def test_slips_are_refused_before_anything_is_made(sync, source):
    make_orders(source)
    assert "no table `ordres`; it shows orders" in sync.run("--tables=ordres", status=1).stderr
    assert "only for Kafka" in sync.run("--group=g", status=1).stderr
    assert "bucket" in sync.run("--once", "-o", "bucket=many", status=1).stderr
    sync.environment[source.server.password_variable] = "wrong"
    assert re.search("authentication failed|Access denied", sync.run(status=1).stderr)
    sync.url = sync.url.replace("@", ":pass/hunter2-secret@")
    assert "%2F" in sync.run(status=1).stderr
    assert not sync.table("orders").objects()
    assert not source.is_postgres or source.run("SELECT * FROM pg_publication") == []


@on("postgres", "older-postgres")
def test_a_generated_column_is_mirrored_or_left_out_only_on_request(sync, source):
    column = "twice INT GENERATED ALWAYS AS (id * 2) STORED"
    source.run(f"CREATE TABLE t (id INT PRIMARY KEY, {column})", "INSERT INTO t VALUES (1)")
    (server,) = source.run("SELECT current_setting('server_version_num')::int AS version")
    is_logged = server["version"] >= 180000
    flags = [] if is_logged else ["--skip-generated"]
    if not is_logged:
        assert "generated columns twice" in sync.once(status=5)["tables"]["test.t"]["error"]
        assert not sync.table("t").objects()
    sync.once(*flags)
    source.run("INSERT INTO t VALUES (2)")
    sync.once(*flags)
    kept = "*" if is_logged else "id"
    assert_same_rows(sync.rows("t"), source.run(f"SELECT {kept} FROM t"))
