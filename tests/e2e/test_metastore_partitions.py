"""Under `metastore.partitioned-table`, a catalog lists the partitions that Java would give it."""

import json

import pytest

from harness.catalogs import CatalogJava, CatalogLakelet
from harness.command import Lakelet
from harness.readers import assert_same_rows
from harness.samples import labelled
from harness.tables import Definition

pytestmark = pytest.mark.xdist_group("metastore_partitions")

OPTION = "metastore.partitioned-table"
LISTED = Definition("id INT, v STRING", partition_by="v", options={OPTION: True})


@pytest.fixture
def catalog(request, catalog_servers):
    kind, options = getattr(request, "param", ("hive", {}))
    return getattr(catalog_servers, kind)().with_options(options)


@pytest.fixture
def lakelet(catalog, tmp_path):
    lakelet = CatalogLakelet(tmp_path, catalog)
    lakelet.run("database", "create", catalog.database)
    return lakelet


@pytest.fixture
def java(catalog_servers, catalog):
    return CatalogJava(catalog_servers, catalog)


@pytest.fixture
def table(catalog):
    return catalog.table()


@pytest.fixture
def listed(catalog_servers, table):
    return lambda: sorted(each["values"][0] for each in catalog_servers.ask("partitions", table))


@pytest.mark.parametrize(
    ("catalog", "options"),
    [
        (("hive", {}), {}),
        (("hive", {}), {"partition.legacy-name": False, "data-file.path-directory": "data"}),
        (("hive", {"location-in-properties": "true"}), {}),
    ],
    indirect=["catalog"],
)
def test_hive_holds_what_java_would_enter(catalog, catalog_servers, lakelet, java, options):
    definition = Definition("day DATE, id INT, shop STRING", "id,shop,day", "shop,day", options)
    rows = [{"day": "2024-05-14", "id": 1, "shop": shop} for shop in ("plain", "a/b=c 50%", "")]
    ours, theirs = catalog.table("ours"), catalog.table("theirs")
    for writer, table in (lakelet, ours), (java, theirs):
        writer.create(table, definition.with_options({OPTION: True, "bucket": 1}))
        writer.write(table, rows[:2])
        writer.write(table, rows[1:])

    def seen(table):
        entry = catalog_servers.ask("entry", table)
        found = [
            entry["columns"],
            entry["partition_keys"],
            catalog_servers.ask("partitions", table),
        ]
        return json.loads(json.dumps(found).replace(table.name, "name"))

    assert (seen(ours), len(seen(ours)[2])) == (seen(theirs), 3)
    lakelet.run("alter", ours, "add-column", "n INT")
    java.alter(theirs, "add-column", "n", "INT")
    assert seen(ours) == seen(theirs)
    lakelet.run("table", "drop", ours)
    assert java.tables() == ["theirs"]


def test_a_partition_is_listed_while_it_has_files(lakelet, java, table, listed):
    java.create(table, LISTED)
    java.write(table, labelled("a") + labelled(None))
    lakelet.write(table, labelled("") + labelled("b") + labelled("c"))
    null = "__DEFAULT_PARTITION__"
    assert listed() == [null, "a", "b", "c"]
    lakelet.run("truncate", table, "--partition=v=a")
    lakelet.write(table, labelled("b", 1), "--overwrite")
    lakelet.run("merge", table, "-", "--format=jsonl", "--on=v", "--delete", stdin=b'{"v": ""}')
    assert listed() == [null, "b", "c"]
    assert_same_rows(java.rows(table), labelled(None) + labelled("b", 1) + labelled("c"))
    lakelet.run("rollback", table, "--snapshot=1")
    assert listed() == [null, "a"]
    assert_same_rows(java.rows(table), labelled("a") + labelled(None))


def test_a_partition_stays_while_a_branch_has_it(lakelet, java, table, listed):
    lakelet.create(table, LISTED)
    lakelet.write(table, labelled("a"))
    java.tag(table, "first")
    java.branch(table, "trial", "first")
    lakelet.write(table, labelled("b"))
    lakelet.write(table, labelled("c"), "--branch=trial")
    assert listed() == ["a", "b", "c"]
    lakelet.run("truncate", table)
    assert listed() == ["a", "c"]
    lakelet.run("truncate", table, "--branch=trial")
    assert listed() == []


def test_an_expired_partition_goes_with_its_done_marker(lakelet, java, table, listed):
    options = {"partition.expiration-time": "5 d", "partition.mark-done-action": "done-partition"}
    lakelet.create(table, LISTED.with_options(options | {"write-only": True}))
    lakelet.write(table, labelled("2001-01-01") + labelled("2999-01-01"))
    java.add_partition(table, {"v": "2001-01-01.done"})
    assert listed() == ["2001-01-01", "2001-01-01.done", "2999-01-01"]
    lakelet.run("expire", table)
    assert (listed(), java.rows(table)) == (["2999-01-01"], labelled("2999-01-01"))


def test_lost_replies_change_the_list_once(catalog_servers, lakelet, table, listed):
    lakelet.create(table, LISTED)
    catalog_servers.ask("lose-reply", table, call="add_partitions_req")
    lakelet.write(table, labelled("a") + labelled("b"))
    assert catalog_servers.ask("lose-reply", table, call="drop_partition") is None
    lakelet.run("truncate", table, "--partition=v=a")
    assert (listed(), catalog_servers.ask("lose-reply", table, call=None)) == (["b"], None)


def test_a_partition_that_the_metastore_refuses_is_not_committed(
    catalog_servers, lakelet, table, listed
):
    lakelet.create(table, LISTED)
    catalog_servers.ask("refuse", table, call="add_partitions_req")
    error = lakelet.error("write", table, lakelet.input(table, labelled("a")))
    assert ("add_partitions" in error["message"], listed(), table.snapshot_ids()) == (True, [], [])


def test_the_option_is_settled_when_the_table_is_made(lakelet, java, table, listed, tmp_path):
    lakelet.create(table, Definition(LISTED.schema, partition_by="v"))
    assert OPTION in lakelet.error("alter", table, "set", f"{OPTION}=true")["message"]
    Lakelet(tmp_path).run("alter", table, "set", f"{OPTION}=true")
    lakelet.run("alter", table, "set", "write-only=true")
    lakelet.write(table, labelled("a"))
    assert (listed(), java.rows(table)) == ([], labelled("a"))


@pytest.mark.parametrize("catalog", [("rest", {})], indirect=True)
def test_a_rest_server_learns_partitions_from_commits(lakelet, java, table):
    java.create(table, LISTED)
    lakelet.write(table, labelled("a") + labelled("b"))
    assert_same_rows(java.partitions(table), [{"v": "a"}, {"v": "b"}])
    lakelet.run("truncate", table, "--partition=v=a")
    assert (java.partitions(table), java.rows(table)) == ([{"v": "b"}], labelled("b"))
