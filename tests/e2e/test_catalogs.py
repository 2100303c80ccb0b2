"""Warehouses, Paimon's REST server and a Hive metastore, each shared with Java Paimon."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pyarrow as pa
import pytest

from harness.catalogs import TOKEN, Catalog, CatalogJava, CatalogLakelet, json_reply
from harness.command import Lakelet, create_flags
from harness.databases import connect_duckdb, connect_sqlite, duckdb_literal
from harness.jobs import Job
from harness.minio import PASSWORD
from harness.proxy import keep_but_answer, refuse, running_proxy
from harness.python_host import package
from harness.readers import Readers, assert_same_rows
from harness.samples import APPEND, KEYED, labelled
from harness.tables import Definition

pytestmark = pytest.mark.xdist_group("catalogs")

BOTH = ["java", "lakelet"]
every_kind = pytest.mark.parametrize("catalog", ["filesystem", "rest", "hive"], indirect=True)
served = pytest.mark.parametrize("catalog", ["rest", "hive"], indirect=True)
rest = pytest.mark.parametrize("catalog", ["rest"], indirect=True)
hive = pytest.mark.parametrize("catalog", ["hive"], indirect=True)


@pytest.fixture
def catalog(request, catalog_servers, disk, tmp_path):
    """It has an empty database."""
    if request.param == "filesystem":
        found = Catalog({"warehouse": disk.root}, disk)
    else:
        found = getattr(catalog_servers, request.param)()
    CatalogLakelet(tmp_path, found).run("database", "create", found.database)
    return found


@pytest.fixture
def lakelet(catalog, tmp_path):
    return CatalogLakelet(tmp_path, catalog)


@pytest.fixture
def java(catalog_servers, catalog):
    return CatalogJava(catalog_servers, catalog)


@pytest.fixture
def table(catalog, lakelet):
    lakelet.create(catalog.table(), KEYED)
    return catalog.table()


@pytest.fixture
def proxy(catalog):
    with running_proxy(catalog.port) as running:
        yield running


@pytest.fixture
def proxied(catalog, proxy, tmp_path):
    return CatalogLakelet(tmp_path, catalog.behind(proxy))


@rest
def test_a_catalog_does_not_make_a_live_writer_safe(catalog, lakelet, java):
    table, ours = catalog.table(), labelled("ours", *range(10))
    lakelet.create(table, replace(KEYED, options={}))
    with Job(java, table) as job:
        job.write(labelled("first", *range(100, 110)))
        error = lakelet.error("write", table, lakelet.input(table, ours), status=3)
        assert job.user in error["message"]
        lakelet.write(table, ours, "--beside-live-writer")
        job.write(labelled("last", *range(10)))
    assert len(java.rows(table)) > 20


@every_kind
def test_databases_and_tables_are_made_listed_and_dropped(catalog, lakelet, java):
    ours, theirs, database = catalog.table("ours"), catalog.table("theirs"), catalog.database
    lakelet.create(ours, KEYED)
    java.create(theirs, APPEND)
    assert database in java.databases()
    assert lakelet.json("database", "list")["databases"] == java.databases()
    assert lakelet.json("table", "list", database)["tables"] == java.tables() == ["ours", "theirs"]
    assert lakelet.error("create", ours, *create_flags(APPEND))["kind"] == "already-exists"
    assert lakelet.error("database", "create", database)["kind"] == "already-exists"
    assert "cascade" in lakelet.error("database", "drop", database)["message"]

    lakelet.write(ours, labelled("a"))
    lakelet.run("table", "drop", ours)
    assert (java.tables(), ours.objects()) == (["theirs"], {})
    assert lakelet.error("show", ours)["kind"] == "not-found"
    assert lakelet.json("table", "drop", ours, "--if-exists")["changed"] is False
    lakelet.run("database", "drop", database, "--cascade")
    assert database not in java.databases()
    assert lakelet.error("create", ours, *create_flags(APPEND))["kind"] == "not-found"


@every_kind
def test_nothing_is_dropped_while_a_table_holds_another_file(catalog, table, lakelet, java):
    first = catalog.table("a")
    lakelet.create(first, KEYED)
    lakelet.write(table, labelled("a"))
    table.write("bucket-0/photo.jpg", b"mine")
    before = first.objects(), table.objects()
    for command in ["table", "drop", table], ["database", "drop", catalog.database, "--cascade"]:
        assert "bucket-0/photo.jpg" in lakelet.error(*command)["message"]
    assert (java.tables(), first.objects(), table.objects()) == (["a", "t"], *before)


@every_kind
def test_a_renamed_table_keeps_its_rows(catalog, lakelet, java):
    old, new, other = (catalog.table(name) for name in ("old", "new", "other"))
    for table in old, other:
        lakelet.create(table, KEYED)
    lakelet.write(old, labelled("a", 1))
    assert lakelet.error("table", "rename", old, other)["kind"] == "already-exists"
    lakelet.run("table", "rename", old, new)
    assert lakelet.error("table", "rename", old, catalog.table("x"))["kind"] == "not-found"
    assert java.tables() == ["new", "other"]
    if catalog.options.get("metastore") == "rest":
        # Paimon's test server moves the folder, and goes on naming the old one.
        lakelet.run("table", "rename", new, new := old)
    lakelet.write(new, labelled("b", 2))
    assert java.rows(new) == labelled("a", 1) + labelled("b", 2)


@every_kind
def test_java_and_lakelet_take_turns_through_a_catalog(catalog, lakelet, java):
    table = catalog.table()
    definition = Definition("id INT, v STRING, p INT", "id,p", "p", {"bucket": 2})
    (lakelet.folder / "rows.csv").write_text("id,v,p\n1,first,1\n2,first,1\n")
    lakelet.run("write", table, "rows.csv", "--create", *create_flags(definition))
    java.write(table, [{"id": 2, "v": "java", "p": 1}])
    lakelet.run("alter", table, "add-column", "n INT")
    java.alter(table, "rename-column", "v", "w")
    lakelet.run("alter", table, "set-type", "n", "BIGINT")
    lakelet.write(table, [{"id": 3, "n": 1 << 40, "w": "wide", "p": 2}])
    lakelet.compact(table)
    lakelet.run("expire", table, "--keep=1")
    java.write(table, [{"id": 4, "n": 4, "w": "last", "p": 2}])
    rows = [(1, None, "first", 1), (2, None, "java", 1), (3, 1 << 40, "wide", 2), (4, 4, "last", 2)]
    expected = [dict(zip(["id", "n", "w", "p"], row, strict=True)) for row in rows]
    Readers(java, lakelet).expect(table, expected, by=BOTH)
    assert lakelet.json("verify", table)["ok"]


@rest
def test_the_server_follows_every_kind_of_change_to_a_schema(catalog, lakelet):
    table = catalog.table()
    columns = "id INT, n INT NOT NULL, gone INT, r ROW<x INT>, l ARRAY<INT>"
    lakelet.create(table, Definition(columns, options={"fields.n.stats-mode": "none"}))
    for changes in [
        ["add-column", "a ROW<b INT> FIRST, r.y STRING, c INT DEFAULT 1", "drop-column", "gone"],
        ["rename-column", "n", "m", "drop-not-null", "m", "set-type", "l.element", "BIGINT"],
        ["move-column", "c", "after a", "set-comment", "id", "key", "set-table-comment", "all"],
        ["set", "write-only=true"],
    ]:
        lakelet.run("alter", table, *changes)
    swap = ["rename-column", "m", "t", "rename-column", "c", "m", "rename-column", "t", "c"]
    assert "swap their names" in lakelet.error("alter", table, *swap)["message"]
    shown = lakelet.json("show", table)
    assert [column["name"] for column in shown["columns"]] == ["a", "c", "id", "m", "r", "l"]
    assert (shown["schema_id"], shown["comment"]) == (4, "all")
    assert shown["options"]["fields.m.stats-mode"] == "none"


@served
@pytest.mark.parametrize("definition", [APPEND, KEYED.with_options({"write-only": True})])
def test_java_and_lakelet_commit_at_once_and_lose_no_snapshot(catalog, lakelet, java, definition):
    table, theirs = catalog.table(), []
    java.create(table, definition)
    java.write(table, labelled("java", -1))
    ours = []
    with ThreadPoolExecutor(3) as pool:
        for wave in range(5):
            numbers = range(3 * wave, 3 * wave + 3)
            ours += [pool.submit(lakelet.write, table, labelled("lakelet", n)) for n in numbers]
            enough = len(theirs) + 2
            while not all(each.done() for each in ours) or len(theirs) < enough:
                theirs.append(100 + len(theirs))
                java.write(table, labelled("java", theirs[-1]))
    snapshots = sorted(each.result()["snapshot"] for each in ours)
    assert len(table.append_ids()) == 1 + len(theirs) + len(set(snapshots)) == len(theirs) + 16
    assert snapshots[-1] - snapshots[0] >= 15, "Java committed in between"
    rows = labelled("java", -1, *theirs) + labelled("lakelet", *range(15))
    Readers(java, lakelet).expect(table, rows, by=BOTH)


@every_kind
def test_tags_and_branches_are_shared_with_java(table, lakelet, java):
    lakelet.write(table, labelled("old"))
    lakelet.run("tag", "create", table, "first")
    lakelet.run("branch", "create", table, "side", "--tag=first")
    lakelet.write(table, labelled("side", 1), "--branch=side")
    lakelet.write(table, labelled("new"))
    assert_same_rows(java.rows(table.java_branch("side")), labelled("old") + labelled("side", 1))
    lakelet.run("rollback", table, "--tag=first")
    lakelet.run("branch", "delete", table, "side")
    assert lakelet.json("branch", "list", table)["branches"] == []
    assert java.rows(table) == labelled("old")


@every_kind
def test_the_libraries_and_databases_name_tables(catalog, table, java):
    own = package().Catalog(options=catalog.options)
    assert own.tables(catalog.database) == ["t"]
    package().Table(table.identifier, catalog=own).write(pa.table({"id": [1], "v": ["python"]}))
    with closing(connect_sqlite()) as connection:
        for pair in catalog.options.items():
            connection.execute("SELECT lakelet_catalog(?, ?)", pair).fetchall()
        connection.execute(f"CREATE VIRTUAL TABLE t USING lakelet('{table.identifier}')")
        connection.execute("INSERT INTO t VALUES (2, 'sqlite')")
    with closing(connect_duckdb()) as connection:
        connection.execute(f"SET lakelet_catalog = {duckdb_literal(catalog.options)}")
        connection.execute(
            f"COPY (SELECT 3 id, 'duckdb' v) TO 'paimon:{table.identifier}' "
            "(FORMAT paimon, MODE 'append')"
        )
        assert TOKEN not in str(connection.execute("FROM duckdb_settings()").fetchall())
    rows = labelled("python", 1) + labelled("sqlite", 2) + labelled("duckdb", 3)
    assert_same_rows(java.rows(table), rows)


@every_kind
def test_unknown_options_and_bad_names_are_refused(catalog, lakelet):
    other = lakelet.with_options({"lock.kind": "hunter2"}).error("database", "list")["message"]
    assert ("`lock.kind`" in other, "hunter2" in other) == (True, False)
    for name in ["t", "../up.t", f"{catalog.database}.t$files", "sys.t"]:
        assert lakelet.error("show", name)["kind"] == "invalid-input"


def test_a_warehouse_on_s3_takes_paimons_options(s3, tmp_path):
    catalog = Catalog(
        {"warehouse": s3.location, "table-default.bucket": "3"} | s3.catalog_options, s3
    )
    run = CatalogLakelet(tmp_path, catalog)
    http, table = "--storage-option=allow_http=true", catalog.table()
    run("database", "create", catalog.database, http)
    run("create", table, "--schema=id INT, v STRING", "--primary-key=id", http)
    assert table.schema()["options"] == {"bucket": "3"}
    run("database", "drop", catalog.database, "--cascade", http)
    assert run.json("database", "list", http) == {"databases": []}


@rest
def test_a_wrong_token_is_told_and_not_shown(lakelet):
    error = lakelet.with_options({"token": "the-wrong-token"}).error("database", "list")
    assert ("`token`" in error["message"], "the-wrong-token" in str(error)) == (True, False)
    bare = replace(lakelet.catalog, options=lakelet.catalog.options.copy())
    del bare.options["token"]
    CatalogLakelet(lakelet.folder, bare).run(
        "database", "list", env={"LAKELET_CATALOG_TOKEN": TOKEN}
    )


@rest
def test_all_pages_are_listed_under_the_servers_prefix(proxied, proxy):
    first = {"databases": ["b", "a"], "nextPageToken": "after b&c"}
    proxy.on(r"GET /v1/paimon/databases$", lambda _: json_reply(first))
    proxy.on(r"GET .*\?pageToken=after b&c$", lambda _: json_reply({"databases": ["c"]}))
    assert proxied.json("database", "list") == {"databases": ["a", "b", "c"]}
    assert proxy.requests[0] == "GET /v1/config?warehouse=lake"


@rest
def test_names_stay_text_in_urls(catalog, lakelet, java):
    table = catalog.table("a b+c#?é")
    lakelet.create(table, KEYED)
    assert java.tables() == [table.name]
    lakelet.run("table", "drop", table)
    assert java.tables() == []


@rest
@pytest.mark.parametrize(
    "fault", [*map(keep_but_answer, [None, 503, 429]), refuse(503), refuse(429)]
)
def test_a_commit_without_a_clear_reply_lands_once(table, java, proxied, proxy, fault):
    rule = proxy.on("POST .*/commit$", fault)
    assert proxied.write(table, labelled("a"))["snapshot"] == rule.hits == 1
    assert (table.snapshot_ids(), java.rows(table)) == ([1], labelled("a"))
    assert not proxy.seen("PUT")


@rest
def test_a_catalog_that_falls_silent_leaves_an_unknown_outcome(table, java, proxied, proxy):
    def fall_silent(forward):
        proxy.on("", refuse(403), times=None)
        forward()

    proxy.on("POST .*/commit$", fall_silent)
    flags = [proxied.input(table, labelled("a")), "--commit-user=job", "--commit-id=1"]
    error = proxied.error("write", table, *flags, "--commit-timeout=1s", status=4)
    assert error["kind"] == "unknown-outcome"
    proxy.rules.clear()
    assert proxied.json("write", table, *flags)["duplicate"]
    assert (table.snapshot_ids(), java.rows(table)) == ([1], labelled("a"))


@rest
def test_vended_credentials_are_used_and_renewed(catalog, table, proxy, s3, tmp_path):
    """The server keeps its tables on disk, so the proxy names a place on MinIO."""
    elsewhere = s3.table("t")
    Lakelet(tmp_path).create(elsewhere, KEYED)
    Lakelet(tmp_path).write(elsewhere, labelled("a"))

    def moved(forward):
        return json_reply(json.loads(forward().body) | {"path": str(elsewhere)})

    def vend(secret, seconds):
        token = s3.catalog_options | {"s3.secret-key": secret}
        return lambda _: json_reply(
            {"token": token, "expiresAtMillis": int((time.time() + seconds) * 1000)}
        )

    proxy.on(r"GET .*/tables/t$", moved, times=None)
    newest = {"snapshot": {"snapshot": elsewhere.snapshot()}}
    proxy.on(r"GET .*/snapshot$", lambda _: json_reply(newest), times=None)
    expired = proxy.on(r"GET .*/token$", vend("an-expired-secret", -1))
    fresh = proxy.on(r"GET .*/token$", vend(PASSWORD, 3600), times=None)
    vending = catalog.behind(proxy).with_options({"data-token.enabled": "true"})
    run = CatalogLakelet(tmp_path, vending)
    assert run.rows(table, "--storage-option=allow_http=true") == labelled("a")
    assert (expired.hits, fresh.hits) == (1, 1)

    fresh.fault = vend("a-revoked-secret", 3600)
    error = run.error("show", table, "--storage-option=allow_http=true")
    assert ("denied" in error["message"], "a-revoked-secret" in str(error)) == (True, False)


@hive
def test_hive_holds_the_entry_that_java_would_make(catalog, catalog_servers, lakelet, java):
    columns = "id INT, p STRING, d DECIMAL(9, 2), c CHAR(3), t TIMESTAMP(3), b BYTES, "
    columns += "r ROW<x ARRAY<BIGINT>, m MAP<STRING, DOUBLE>>"
    definition = Definition(columns, "id,p", "p", {"bucket": 2})
    ours, theirs = catalog.table("ours"), catalog.table("theirs")

    def entry(table):
        text = json.dumps(catalog_servers.ask("entry", table)).replace(table.name, "name")
        found = json.loads(text)
        counted = re.compile("transient_lastDdlTime|numFiles|totalSize")
        found["properties"] = {k: v for k, v in found["properties"].items() if not counted.match(k)}
        return found

    lakelet.create(ours, definition)
    java.create(theirs, definition)
    assert entry(ours) == entry(theirs)
    lakelet.run("alter", ours, "rename-column", "b", "data")
    java.alter(theirs, "rename-column", "b", "data")
    assert entry(ours) == entry(theirs)


@hive
def test_a_change_that_the_metastore_refuses_changes_nothing(table, catalog_servers, lakelet):
    before = catalog_servers.ask("entry", table)["columns"], table.objects()
    error = lakelet.error("alter", table, "add-column", "n INT AFTER id")
    assert "incompatible" in error["message"]
    assert (catalog_servers.ask("entry", table)["columns"], table.objects()) == before


@hive
def test_a_commit_waits_for_the_lock_that_java_holds(table, catalog_servers, lakelet, java):
    rows = lakelet.input(table, labelled("a"))
    with ThreadPoolExecutor(1) as pool, java.locking(table):
        hasty = lakelet.with_options({"lock-acquire-timeout": "200ms"})
        assert "lock-acquire-timeout" in hasty.error("write", table, rows)["message"]
        assert list(table.objects()) == ["schema/schema-0"]
        patient = pool.submit(lakelet.json, "write", table, rows)
        while catalog_servers.ask("locks", table) != ["ACQUIRED", "WAITING"]:
            assert not patient.done()
        assert table.snapshot_ids() == []
    assert (patient.result()["snapshot"], catalog_servers.ask("locks", table)) == (1, [])


@hive
@pytest.mark.parametrize("call", ["lock", "unlock", "create_table"])
def test_a_lost_reply_of_the_metastore_leaves_no_lock(
    catalog, catalog_servers, lakelet, java, call
):
    table = catalog.table()
    catalog_servers.ask("lose-reply", table, call=call)
    lakelet.create(table, KEYED)
    lakelet.write(table, labelled("a"))
    assert catalog_servers.ask("lose-reply", table, call=None) is None
    assert (java.rows(table), catalog_servers.ask("locks", table)) == (labelled("a"), [])


@hive
@pytest.mark.parametrize(
    "properties", [{}, {"transactional": "true", "transactional_properties": "insert_only"}]
)
def test_hives_own_tables_and_external_files_are_left_alone(
    catalog, catalog_servers, lakelet, properties
):
    external = lakelet.with_options({"table.type": "external"})
    external.create(catalog.table(), KEYED)
    catalog_servers.ask("create-text-table", catalog.table("text"), properties=properties)
    assert lakelet.json("table", "list", catalog.database)["tables"] == ["t"]
    assert lakelet.error("table", "drop", catalog.table("text"))["kind"] == "unsupported"
    assert "text" in lakelet.error("database", "drop", catalog.database, "--cascade")["message"]
    lakelet.run("table", "drop", catalog.table())
    assert list(catalog.table().objects()) == ["schema/schema-0"]
