"""The JavaScript package on Paimon's REST server, beside Java Paimon."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import pytest

from harness.catalogs import Catalog, CatalogJava, json_reply
from harness.hosts import HostError
from harness.javascript import Service, definition_json
from harness.minio import PASSWORD
from harness.proxy import keep_but_answer, refuse, running_proxy
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, labelled

pytestmark = pytest.mark.xdist_group("catalogs")


@dataclass(frozen=True)
class Client:
    driver: Service
    catalog: Catalog
    storage: dict = field(default_factory=dict)

    def __call__(self, action, name="t", /, **arguments):
        store = {"location": f"{self.catalog.database}.{name}", "settings": self.storage}
        request = {"action": action, "store": store, "catalog": self.catalog.options}
        answer = self.driver.send("POST", "/", request | arguments).json
        if "error" in answer:
            raise HostError(answer["error"])
        return answer["result"]

    def ask(self, method, *names):
        return self("on_catalog", method=method, names=names)

    def create(self, definition, name="t", **more):
        return self("create", name, definition=definition_json(definition) | more)

    def using(self, options):
        return replace(self, catalog=self.catalog.with_options(options))


def failure(call, *arguments, **more):
    with pytest.raises(HostError) as caught:
        call(*arguments, **more)
    return caught.value


@pytest.fixture
def catalog(catalog_servers):
    return catalog_servers.rest()


@pytest.fixture
def client(node, catalog):
    made = Client(node, catalog)
    made.ask("createDatabase", catalog.database)
    return made


@pytest.fixture
def java(catalog_servers, catalog):
    return CatalogJava(catalog_servers, catalog)


@pytest.fixture
def table(catalog, client):
    client.create(KEYED)
    return catalog.table()


@pytest.fixture
def proxy(catalog):
    with running_proxy(catalog.port) as running:
        yield running


@pytest.fixture
def proxied(client, catalog, proxy):
    return replace(client, catalog=catalog.behind(proxy))


def test_databases_and_tables_are_made_listed_and_dropped(catalog, client, java):
    database, odd = catalog.database, "a b+c#?é"
    client.using({"table-default.write-only": "true"}).create(KEYED, odd)
    java.create(catalog.table(), APPEND)
    assert client.ask("databases") == java.databases()
    assert client.ask("tables", database) == java.tables() == [odd, "t"]
    assert client("describe", odd)["options"]["write-only"] == "true"
    assert failure(client.create, KEYED).kind == "already-exists"
    assert client.create(APPEND, ifNotExists=True)["schema_id"] == 0
    assert failure(client.ask, "createDatabase", database).kind == "already-exists"
    assert "still has tables" in str(failure(client.ask, "dropDatabase", database))

    catalog.table().write("bucket-0/photo.jpg", b"mine")
    assert "photo.jpg" in str(failure(client.ask, "dropTable", f"{database}.t"))
    java.drop(catalog.table())
    client("write", odd, rows=labelled("a"))
    client.ask("dropTable", f"{database}.{odd}")
    assert (java.tables(), failure(client, "describe", odd).kind) == ([], "not-found")
    client.ask("dropDatabase", database)
    assert database not in java.databases()
    assert failure(client.create, KEYED).kind == "not-found"


@pytest.mark.parametrize("runtime", ["node", "deno", "bun"])
def test_java_and_the_package_take_turns(request, table, client, java, runtime):
    client = replace(client, driver=request.getfixturevalue(runtime))
    client("write", rows=labelled("first", 1, 2))
    java.write(table, labelled("java", 2))
    client("alter", changes=[{"addColumn": "n INT"}])
    java.alter(table, "rename-column", "v", "w")
    client("write", rows=[{"id": 3, "n": 3, "w": "last"}])
    client("compact", options={"full": True})
    rows = [{"id": 1, "w": "first", "n": None}, {"id": 2, "w": "java", "n": None}]
    rows.append({"id": 3, "w": "last", "n": 3})
    assert_same_rows(java.rows(table), rows)
    assert_same_rows(client("rows"), rows)
    assert client("verify")["ok"]


def test_java_and_the_package_commit_at_once_and_lose_no_snapshot(catalog, client, java):
    table, theirs = catalog.table(), [100]
    java.create(table, APPEND)
    java.write(table, labelled("java", 100))
    with ThreadPoolExecutor(3) as pool:
        ours = [pool.submit(client, "write", rows=labelled("ours", n)) for n in range(15)]
        while not all(each.done() for each in ours) and len(theirs) < 100:
            theirs.append(100 + len(theirs))
            java.write(table, labelled("java", theirs[-1]))
    assert len({each.result()["snapshot"] for each in ours}) == 15
    assert_same_rows(java.rows(table), labelled("java", *theirs) + labelled("ours", *range(15)))


def test_a_branch_is_shared_with_java(table, client, java):
    client("write", rows=labelled("old"))
    client("create_tag", name="first")
    client("create_branch", name="side", options={"tag": "first"})
    client("write", rows=labelled("side", 1), branch="side")
    assert_same_rows(java.rows(table.java_branch("side")), labelled("old") + labelled("side", 1))
    client("delete_branch", name="side")
    assert failure(client, "rows", branch="side").kind == "not-found"
    assert java.rows(table) == labelled("old")


def test_bad_options_and_names_are_refused_and_no_secret_is_shown(client):
    error = str(failure(client.using({"lock.kind": "hunter2"}).ask, "databases"))
    assert ("`lock.kind`" in error, "hunter2" in error) == (True, False)
    error = str(failure(client.using({"token": "the-wrong-token"}).ask, "databases"))
    assert ("`token`" in error, "the-wrong-token" in error) == (True, False)
    for name in ["t", "../up.t", "db.t$files", "sys.t"]:
        assert failure(client.ask, "openTable", name).kind == "invalid-input"


def test_all_pages_are_listed_under_the_servers_prefix(proxied, proxy):
    first = {"databases": ["b", "a"], "nextPageToken": "after b&c"}
    proxy.on(r"GET /v1/paimon/databases$", lambda _: json_reply(first))
    proxy.on(r"GET .*\?pageToken=after b&c$", lambda _: json_reply({"databases": ["c"]}))
    assert proxied.ask("databases") == ["a", "b", "c"]


@pytest.mark.parametrize(
    "fault", [*map(keep_but_answer, [None, 503, 429]), refuse(503), refuse(429)]
)
def test_a_commit_without_a_clear_reply_lands_once(table, java, proxied, proxy, fault):
    rule = proxy.on("POST .*/commit$", fault)
    assert proxied("write", rows=labelled("a"))["snapshot"] == rule.hits == 1
    assert (table.snapshot_ids(), java.rows(table)) == ([1], labelled("a"))


@pytest.mark.parametrize("runtime", ["node", "workerd"])
def test_vended_credentials_are_used_and_renewed(
    request, table, proxied, proxy, s3, lakelet, runtime
):
    """The server keeps its tables on disk, so the proxy names a place on MinIO."""
    elsewhere = s3.table("t")
    lakelet.create(elsewhere, KEYED)
    lakelet.write(elsewhere, labelled("a"))

    def moved(forward):
        return json_reply(json.loads(forward().body) | {"path": str(elsewhere)})

    def vend(secret, seconds):
        token = s3.catalog_options | {"s3.secret-key": secret}
        end = int((time.time() + seconds) * 1000)
        return lambda _: json_reply({"token": token, "expiresAtMillis": end})

    proxy.on(r"GET .*/tables/t$", moved, times=None)
    newest = {"snapshot": {"snapshot": elsewhere.snapshot()}}
    proxy.on(r"GET .*/snapshot$", lambda _: json_reply(newest), times=None)
    expired = proxy.on(r"GET .*/token$", vend("an-expired-secret", -1))
    fresh = proxy.on(r"GET .*/token$", vend(PASSWORD, 3600), times=None)
    vending = replace(
        proxied.using({"data-token.enabled": "true"}),
        driver=request.getfixturevalue(runtime),
        storage={"AWS_ALLOW_HTTP": "true"},
    )
    assert vending("rows") == labelled("a")
    assert (expired.hits, fresh.hits) == (1, 1)

    fresh.fault = vend("a-revoked-secret", 3600)
    assert "a-revoked-secret" not in str(failure(vending, "rows"))
