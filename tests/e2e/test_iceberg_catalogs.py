"""Iceberg metadata in Iceberg's catalogs, where pyiceberg finds each commit's rows."""

import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from pyiceberg.catalog.rest import RestCatalog
from pyiceberg.table import StaticTable

from harness import golden
from harness.catalogs import CatalogLakelet, IcebergRest
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, labelled
from harness.servers import free_port


def stored_in(kind, definition=KEYED, **options):
    options |= {"storage": f"{kind}-catalog", "manifest-compression": "deflate"}
    return definition.with_options({f"metadata.iceberg.{k}": v for k, v in options.items()})


def folder_of(table):
    return Path(table.warehouse.root, "iceberg", table.database, table.name, "metadata")


def rows_at(metadata):
    return StaticTable.from_metadata(str(metadata)).scan().to_arrow().to_pylist()


def by_hint(folder):
    return rows_at(folder / f"v{(folder / 'version-hint.text').read_text()}.metadata.json")


@pytest.fixture(scope="module")
def rest():
    with closing(IcebergRest()) as server:
        yield server


@pytest.fixture
def table(disk):
    """The servers outlive a test."""
    return disk.table("t", f"db_{uuid.uuid4().hex[:12]}")


def test_java_takes_turns_in_a_hadoop_catalog(lakelet, java, table):
    lakelet.create(table, stored_in("hadoop", APPEND))
    for id, writer in enumerate([lakelet, java, lakelet, java]):
        writer.write(table, labelled("a", id))
        assert_same_rows(by_hint(folder_of(table)), labelled("a", *range(id + 1)))
    assert table.objects("metadata") == {}
    lakelet.write(table, labelled("secret", 9))
    lakelet.run("erase", table, "--where=id = 9")
    assert_same_rows(by_hint(folder_of(table)), labelled("a", *range(4)))
    versions = list(folder_of(table).glob("*.metadata.json"))
    assert all(row["id"] != 9 for version in versions for row in rows_at(version))
    lakelet.run("table", "drop", table.identifier, f"--catalog={table.warehouse.location}")
    assert list(folder_of(table).glob("*")) == []


def test_a_hadoop_catalog_on_a_store(lakelet, s3):
    lakelet.create(table := s3.table("t"), stored_in("hadoop"))
    version = lakelet.write(table, labelled("a", 1))["iceberg"]["version"]
    hint = f"{s3.root}/iceberg/test/t/metadata/version-hint.text"
    with s3.filesystem.open_input_stream(hint) as stream:
        assert int(stream.read()) == version


@pytest.mark.parametrize("version", [2, 3])
def test_a_rest_catalog_follows_rows_and_columns(lakelet, rest, table, version):
    options = {"rest.uri": rest.uri, "format-version": version, "rest.credential": "id:secret"}
    lakelet.create(table, stored_in("rest", **options))

    def write(label, *ids):
        assert "error" not in lakelet.write(table, labelled(label, *ids))["iceberg"]

    def expect(rows):
        found = RestCatalog("lake", uri=rest.uri).load_table(table.identifier)
        assert_same_rows(found.scan().to_arrow().to_pylist(), rows)

    for number in range(12):
        write(str(number), 1, 2)
        expect(labelled(str(number), 1, 2))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda id: write("b", id), range(1, 5)))
    expect(labelled("b", 1, 2, 3, 4))
    lakelet.run("alter", table, "rename-column", "v", "w")
    lakelet.run("delete", table, "--where=id > 1")
    expect([{"id": 1, "w": "b"}])
    lakelet.run("alter", table, "rename-column", "w", "v")
    write("c", 1)
    expect(labelled("c", 1))


def test_a_table_made_again_takes_its_old_entry(lakelet, rest, table):
    for labels in "abc", "d":
        lakelet.create(table, stored_in("rest", APPEND, **{"rest.uri": rest.uri}))
        for label in labels:
            assert "error" not in lakelet.write(table, labelled(label, 1))["iceberg"]
        found = RestCatalog("lake", uri=rest.uri).load_table(table.identifier)
        assert sorted(found.scan().to_arrow()["v"].to_pylist()) == list(labels)
        lakelet.run("table", "drop", table.identifier, f"--catalog={table.warehouse.location}")


@pytest.mark.parametrize("shares_entry", [False, True])
def test_a_hive_catalog_names_the_newest_metadata(lakelet, catalog_servers, table, shares_entry):
    catalog = catalog_servers.hive()
    if shares_entry:
        lakelet, table = CatalogLakelet(lakelet.folder, catalog), catalog.table()
        lakelet.run("database", "create", catalog.database)
    lakelet.create(table, stored_in("hive", uri=catalog.options["uri"]))
    for label in "ab":
        assert "error" not in lakelet.write(table, labelled(label, 1))["iceberg"]
        properties = catalog_servers.ask("entry", table)["properties"]
        assert properties["table_type"] == "ICEBERG"
        assert rows_at(properties["metadata_location"]) == labelled(label, 1)


@pytest.mark.parametrize("kind", ["hive", "rest"])
def test_another_tables_entry_is_left_alone(lakelet, catalog_servers, rest, table, kind):
    address = {"rest.uri": rest.uri, "uri": catalog_servers.hive().options["uri"]}
    other = table.warehouse.table("other", table.database)
    for place in table, other:
        lakelet.create(place, stored_in(kind, table="t", **address))
    lakelet.write(table, labelled("a", 1))
    error = lakelet.write(other, labelled("b", 1))["iceberg"]["error"]
    assert "metadata.iceberg.table" in str(error)


def test_a_catalog_that_is_down_fails_no_commit_and_is_told_later(lakelet, catalog_servers, table):
    lakelet.create(table, stored_in("hive", uri=f"thrift://127.0.0.1:{free_port()}"))
    assert "cannot reach" in str(lakelet.write(table, labelled("a", 1))["iceberg"]["error"])
    lakelet.run(
        "alter", table, "set", f"metadata.iceberg.uri={catalog_servers.hive().options['uri']}"
    )
    lakelet.run("maintain", table.warehouse.location)
    properties = catalog_servers.ask("entry", table)["properties"]
    assert rows_at(properties["metadata_location"]) == labelled("a", 1)


def test_golden_metadata_is_carried_on(lakelet, tmp_path):
    for name, rows in golden.unpack(golden.ICEBERG_ARCHIVE, tmp_path).items():
        table = golden.table(tmp_path, name)
        folder = Path(table.root, "metadata")

        def identity(folder=folder):
            newest = f"v{(folder / 'version-hint.text').read_text()}.metadata.json"
            return StaticTable.from_metadata(str(folder / newest)).metadata.table_uuid

        before = identity()
        lakelet.write(table, new := golden.rows(range(50, 52), "new"))
        assert identity() == before
        found = [(row["id"], row["v"]) for row in by_hint(folder)]
        assert sorted(found) == sorted((row["id"], row["v"]) for row in rows + new)
        assert lakelet.json("verify", table)["problems"] == []


def test_the_metadata_follows_a_renamed_table(lakelet, table):
    lakelet.create(table, stored_in("hadoop"))
    lakelet.write(table, labelled("a", 1))
    renamed, catalog = table.warehouse.table("u", table.database), table.warehouse.location
    lakelet.run("table", "rename", table.identifier, renamed.identifier, f"--catalog={catalog}")
    assert by_hint(folder_of(renamed)) == labelled("a", 1)
