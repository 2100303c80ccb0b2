"""What holds for the C library and both database extensions alike, and for all hosts together."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import apsw
import duckdb
import pytest

from harness.command import create_flags
from harness.databases import connect_duckdb, connect_sqlite, copy_target, declare, quoted
from harness.hosts import HostError
from harness.javascript import EDGE, lines, serving
from harness.minio import PASSWORD, USER
from harness.plugin_hosts import CSubject, DuckDbSubject, SqliteSubject
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, labelled
from harness.tables import Definition
from harness.tools import ROOT

PLUGINS = [CSubject, DuckDbSubject, SqliteSubject]
ROUNDS = 6


def test_five_hosts_upsert_into_one_table_on_minio_at_the_same_time(
    lakelet, java, readers, s3, sink
):
    table = s3.table("t")
    lakelet.create(table, KEYED)

    def upserts(name, number):
        """Each round hits a key of all writers, one that all write in that round, and its own."""
        return [labelled(f"{name} {n}", 0, 10 + n, 1000 * number + n) for n in range(1, ROUNDS + 1)]

    with serving(EDGE / "serve.js", 0, env=s3.environment | {"WAREHOUSE_URL": s3.location}) as edge:
        writers = {
            "duckdb": DuckDbSubject(table).write,
            "sqlite": SqliteSubject(table).write,
            "worker": lambda rows: edge.send("POST", "/test/t", lines(rows)).json["snapshot"],
            "command": lambda rows: lakelet.write(table, rows),
        }
        batches = {name: upserts(name, n) for n, name in enumerate(writers, 1)}
        batches["checkpoint"] = [
            labelled(f"checkpoint {n}", *range(400)) for n in range(1, ROUNDS + 1)
        ]
        with ThreadPoolExecutor(5) as pool:
            command, environment = [sink, str(table), str(ROUNDS)], os.environ | s3.environment
            running = [pool.submit(subprocess.run, command, env=environment, check=True)]
            running += [
                pool.submit(list, map(write, batches[name])) for name, write in writers.items()
            ]
            for each in running:
                each.result()

    # Every batch has the key 0, so the row that Java finds there says whose commit a snapshot is.
    by_label = {batch[0]["v"]: batch for each in batches.values() for batch in each}
    model, order = {}, []
    for snapshot in table.append_ids():
        found = {row["id"]: row for row in java.rows(table, snapshot)}
        order.append(found[0]["v"])
        model |= {row["id"]: row for row in by_label[order[-1]]}
        assert found == model
    for name, each in batches.items():
        assert [label for label in order if label.startswith(name)] == [
            rows[0]["v"] for rows in each
        ]
    readers.expect(table, model.values())
    readers.expect_sound(table)


KINDS = {
    "bucketed append": Definition(
        "id INT, p STRING, n INT", options={"bucket": 2, "bucket-key": "id"}
    ),
    "dynamic buckets": Definition("id INT, p STRING, n INT", "id"),
    "across partitions": Definition("id INT, p STRING, n INT", "id", "p"),
    "postponed buckets": Definition("id INT, p STRING, n INT", "id", options={"bucket": -2}),
    "first row": Definition("id INT, p STRING, n INT", "id", options={"merge-engine": "first-row"}),
    "partial update": Definition(
        "id INT, p STRING, n INT", "id", options={"merge-engine": "partial-update"}
    ),
}


@pytest.mark.parametrize("plugin", PLUGINS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_gets_the_rows_that_the_command_gives_it(
    lakelet, java, readers, table, twin, plugin, kind
):
    subject = plugin(table)
    subject.create(KINDS[kind])
    lakelet.create(twin, KINDS[kind])
    for rows in (
        [{"id": n, "p": "a", "n": n} for n in (1, 2)],
        [{"id": n, "p": "b", "n": None} for n in (2, 3)],
    ):
        subject.write(rows)
        lakelet.write(twin, rows)
    subject.report("compact")
    lakelet.compact(twin, full=False)
    expected = java.rows(twin)
    assert {row["id"] for row in expected} == {1, 2, 3}
    readers.expect(table, expected, by=["java"])
    assert sorted(map(json.dumps, subject.rows())) == sorted(map(json.dumps, expected))


@pytest.mark.parametrize("plugin", PLUGINS)
def test_tags_branches_rollback_and_expiry(readers, table, plugin):
    subject = plugin(table)
    subject.create(KEYED)
    subject.write(labelled("tagged", 1))
    subject.report("create_tag", name="first")
    subject.report("create_branch", name="side", tag="first")
    subject.write(labelled("main", 1))
    subject.write(labelled("side", 2), branch="side")
    assert subject.rows(tag="first") == labelled("tagged", 1)
    assert subject.rows(as_of="2200-01-01 00:00:00") == labelled("main", 1)
    assert_same_rows(subject.rows(branch="side"), labelled("tagged", 1) + labelled("side", 2))

    subject.report("rollback", tag="first")
    for kind, plural, name in ("branch", "branches", "side"), ("tag", "tags", "first"):
        assert [each["name"] for each in subject.report(plural)[plural]] == [name]
        subject.report(f"delete_{kind}", name=name)
    assert subject.report("expire", keep=1)["snapshots"] > 0
    readers.expect(table, labelled("tagged", 1))
    readers.expect_sound(table)


@pytest.mark.parametrize("plugin", PLUGINS)
def test_making_or_altering_a_table_shows_its_warnings(table, plugin, capfd):
    subject = plugin(table)
    subject.create(APPEND.with_options({"our.own.remark": "x"}))
    warning = "lakelet: warning: Paimon has no table option `our.own.remark`"
    assert capfd.readouterr().err.count(warning) == 1
    subject.report("alter", add_column="n INT")
    assert capfd.readouterr().err.count(warning) == 1


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_compaction_that_fails_after_its_commit_is_a_warning(table, plugin, capfd):
    subject = plugin(table)
    subject.create(KEYED.with_options({"bucket": 1, "num-sorted-run.compaction-trigger": 2}))
    subject.write(labelled("a", 1))
    for file in Path(table.root).glob("bucket-0/*"):
        file.write_bytes(b"damaged")
    for _ in range(3):
        subject.write(labelled("b", 1))
    assert "the commit landed, but the compaction after it failed" in capfd.readouterr().err


@pytest.mark.parametrize("plugin", PLUGINS)
def test_rows_that_lack_a_column_erase_none_of_its_values(readers, table, plugin):
    subject = plugin(table)
    subject.create(KEYED)
    subject.write(labelled("kept", 1, 2))
    with pytest.raises(HostError, match="missing-columns") as caught:
        subject.write([{"id": 1}])
    assert caught.value.column == "v"
    subject.write([{"id": 2, "v": None}])
    readers.expect(table, labelled("kept", 1) + labelled(None, 2), by=["java"])


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_lost_hash_index_is_repaired(readers, table, plugin):
    subject = plugin(table)
    subject.create(KEYED.with_options({"bucket": -1}))
    subject.write(labelled("a", 1, 2))
    for path in table.objects("index"):
        Path(table.root, path).unlink()
    assert subject.report("repair")["snapshot"] == 2
    subject.write(labelled("b", 1))
    readers.expect(table, labelled("b", 1) + labelled("a", 2), by=["java"])


@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_compaction_rewrites_every_file_on_request(table, plugin):
    subject = plugin(table)
    subject.create(KEYED)
    subject.write(labelled("a", 1))
    subject.report("compact", full=True)
    assert subject.report("compact", full=True)["files_removed"] == 0
    assert subject.report("compact", rewrite=True)["files_removed"] == 1


@pytest.mark.parametrize("plugin", PLUGINS)
def test_no_error_shows_a_credential(s3, plugin):
    wrong = replace(s3, environment=s3.environment | {"AWS_SECRET_ACCESS_KEY": "wrong-secret-key"})
    in_url = replace(s3, root=f"{USER}:{PASSWORD}@{s3.root}")
    for warehouse, cause in (wrong, "access was denied"), (in_url, "credentials"):
        with pytest.raises(HostError, match=cause) as caught:
            plugin(warehouse.table("t")).create(APPEND)
        # DuckDB goes on to quote the user's own statement.
        assert not any(
            secret in str(caught.value).split("LINE 1")[0] for secret in ("wrong-secret", PASSWORD)
        )


def test_neither_database_shows_or_stores_its_storage_settings(s3, tmp_path):
    table = s3.table("t")
    with closing(connect_sqlite(table, tmp_path / "own.db")) as db:
        declare(db, table, APPEND)
        with pytest.raises(apsw.SQLError, match=r"go to lakelet_storage\(\)") as caught:
            declare(db, table, name="u", aws_secret_access_key=PASSWORD)
        assert PASSWORD not in str(caught.value)
        db.execute("SELECT lakelet_storage('aws_secret_access_key', 'revoked')").fetchall()
        with pytest.raises(apsw.SQLError, match="access was denied"):
            db.execute("SELECT * FROM t")
        with pytest.raises(apsw.SQLError, match="unsafe use"):
            db.execute(
                "CREATE VIEW v AS SELECT lakelet_storage('aws_region', 'x'); SELECT * FROM v"
            )
    assert USER.encode() not in (tmp_path / "own.db").read_bytes()

    with closing(connect_duckdb(table)) as db:
        db.execute("SET lakelet_storage = current_setting('lakelet_storage')")
        shown = str(
            db.execute(
                "SELECT *, current_setting('lakelet_storage') FROM duckdb_settings()"
            ).fetchall()
        )
        assert (s3.environment["AWS_ENDPOINT_URL"] in shown, USER in shown) == (True, False)
        assert db.execute(f"FROM lakelet_scan({quoted(table)})").fetchall() == []


def test_a_trap_amid_a_write_fails_only_its_statement(lakelet, readers, table):
    """The component passes a limit on its memory."""
    lakelet.create(table, APPEND)
    with closing(connect_duckdb()) as db:
        query = "SELECT 1 AS id, repeat('x', ?) AS v"
        sql = f"COPY ({query}) TO {copy_target(table)} (FORMAT paimon, MEMORY_LIMIT '16MiB')"
        with pytest.raises(duckdb.Error, match=r"\[sandbox\].*limit on memory"):
            db.execute(sql, [20_000_000])
        db.execute(sql, [1])
    with closing(connect_sqlite()) as db:
        declare(db, table, memory_limit="16MiB")
        for begin in "", "BEGIN; INSERT INTO t VALUES (2, 'x');":
            with pytest.raises(apsw.SQLError, match=r"\[sandbox\].*limit on memory"):
                db.execute(f"{begin} INSERT INTO t VALUES (9, printf('%.20000000c', 'x'))")
        db.execute("INSERT INTO t VALUES (3, 'x'); COMMIT")
    readers.expect(table, labelled("x", 1, 2, 3))


def test_a_rogue_components_traps_leave_all_three_running(lakelet, table, monkeypatch):
    """They come as signals, which each library's wasmtime must pass on to the right one."""
    rogue = Path(os.environ.get("LAKELET_ROGUE_COMPONENT") or ROOT / "target/tmp/rogue-guest.wasm")
    if "LAKELET_ROGUE_COMPONENT" not in os.environ:
        subprocess.run([ROOT / "scripts/build-component", "rogue-guest", rogue], check=True)
    lakelet.create(table, APPEND)
    for plugin in PLUGINS * 2:
        with monkeypatch.context() as patch:
            patch.setenv("LAKELET_PLUGIN_COMPONENT", str(rogue))
            for step, cause in ("trap", "it has a bug: on purpose"), ("recurse", "stack"):
                with pytest.raises(HostError, match=cause) as caught:
                    plugin(table).report("verify", **{step: "on purpose"})
                assert caught.value.kind == "sandbox"
        plugin(table).write(labelled("after"))
    assert len(table.append_ids()) == 6


FIRST_RUN = """
import sys
from pathlib import Path
from harness.plugin_hosts import CSubject, DuckDbSubject, SqliteSubject
from harness.tables import Table

for _ in range(3):
    for plugin in [CSubject, DuckDbSubject, SqliteSubject]:
        plugin(Table.at(Path(sys.argv[1]))).write([{"id": 1}])
    print(Path("/proc/self/maps").read_text().count(" r-xp "))
"""


def test_a_first_run_compiles_nothing(lakelet, table, tmp_path):
    """Nor does a library load the component again, however many connections come and go."""
    cache = {"LAKELET_CACHE": str(tmp_path / "cache")}
    lakelet("create", table, *create_flags(APPEND), env=cache)
    environment = os.environ | cache | {"PYTHONPATH": str(ROOT / "tests")}
    command = [sys.executable, "-c", FIRST_RUN, str(table)]
    mapped = subprocess.check_output(command, env=environment).split()
    assert mapped == mapped[:1] * 3 != []
    assert not (tmp_path / "cache/compiled").exists()
