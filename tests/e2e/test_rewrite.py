"""A full compaction leaves nothing of a dropped column, and `--rewrite` takes every file."""

import pytest

from harness import metadata
from harness.samples import POSTPONING
from harness.tables import Definition

BY = ["java", "lakelet"]
SECRET = b"@secret"
# So that a search of the bytes would find the values.
PLAIN = {"file.compression": "none", "manifest.compression": "null"}
TRACKED = {"row-tracking.enabled": True}
EVOLVING = TRACKED | {"data-evolution.enabled": True}
KINDS = {
    "append": ("", {}),
    "append in buckets": ("", {"bucket": 2, "bucket-key": "id"}),
    "tracked": ("", TRACKED),
    "evolving": ("", EVOLVING),
    "key": ("id", {"bucket": 1}),
    "dynamic": ("id", {}),
    "postponed": ("id", POSTPONING),
    "vectors": ("id", {"bucket": 1, "deletion-vectors.enabled": True}),
    "changelog": ("id", {"bucket": 1, "changelog-producer": "lookup"}),
}


def holders(table):
    return [path for path in table.objects() if SECRET in table.read(path)]


def people(*ids):
    return [{"id": n, "email": f"{n}@secret", "name": f"n{n}"} for n in ids]


def names(*ids):
    return [{"id": n, "name": f"n{n}"} for n in ids]


def create(lakelet, table, key, options):
    schema = "id INT, email STRING, name STRING"
    lakelet.create(table, Definition(schema, key, options=PLAIN | options))


def forget(lakelet, table, *columns):
    assert holders(table)
    lakelet.run("alter", table, *columns)
    lakelet.compact(table)
    lakelet.run("expire", table, "--keep=1")
    lakelet.run("clean", table)
    assert holders(table) == []
    assert lakelet.compact(table)["snapshot"] is None


@pytest.mark.parametrize("settled", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_dropped_column_leaves_the_store(lakelet, readers, table, kind, settled):
    create(lakelet, table, *KINDS[kind])
    lakelet.write(table, people(1, 2))
    if settled:
        lakelet.write(table, people(3))
        lakelet.compact(table)
    assert any(path.startswith("manifest/") for path in holders(table))
    forget(lakelet, table, "drop-column", "email")
    readers.expect(table, names(1, 2, 3) if settled else names(1, 2), by=BY)
    assert lakelet.json("verify", table)["ok"]
    assert metadata.strays(table) == []


@pytest.mark.parametrize("threshold", ["1b", "1mb"])
def test_so_does_its_file_index(lakelet, table, threshold):
    options = {"file-index.bitmap.columns": "email", "file-index.in-manifest-threshold": threshold}
    create(lakelet, table, "", options | {"metadata.stats-mode": "none"})
    lakelet.write(table, people(1, 2))
    assert len(holders(table)) == 2
    forget(lakelet, table, "unset", "file-index.bitmap.columns", "drop-column", "email")


def test_so_do_the_statistics_of_files_that_are_long_gone(lakelet, table):
    create(lakelet, table, "", {})
    lakelet.write(table, people(1))
    lakelet.run("truncate", table)
    forget(lakelet, table, "drop-column", "email")


def test_so_does_its_iceberg_metadata(lakelet, table):
    create(lakelet, table, "", {"metadata.iceberg.storage": "table-location"})
    lakelet.write(table, people(1))
    forget(lakelet, table, "drop-column", "email")


def test_so_does_a_column_whose_name_is_used_again(lakelet, table):
    create(lakelet, table, "id", {})
    lakelet.write(table, people(1))
    forget(lakelet, table, "drop-column", "email", "add-column", "email STRING")


def test_so_does_a_member_of_a_row(lakelet, readers, table):
    schema = "id INT, people ARRAY<ROW<email STRING, name STRING>>"
    lakelet.create(table, Definition(schema, options=PLAIN))
    lakelet.write(table, [{"id": 1, "people": [{"email": "a@secret", "name": "a"}]}])
    forget(lakelet, table, "drop-column", "people.element.email")
    readers.expect(table, [{"id": 1, "people": [{"name": "a"}]}], by=BY)


def test_so_does_a_blob(lakelet, table):
    lakelet.create(table, Definition("id INT, scan BLOB, photo BLOB", options=PLAIN | EVOLVING))
    lakelet.write(table, [{"id": 1, "scan": SECRET.hex(), "photo": "01"}])
    forget(lakelet, table, "drop-column", "scan")
    assert lakelet.rows(table) == [{"id": 1, "photo": "01"}]


@pytest.mark.parametrize("kind", KINDS)
def test_rewrite_takes_files_that_need_nothing(lakelet, readers, table, kind):
    create(lakelet, table, *KINDS[kind])
    lakelet.write(table, people(1, 2, 3))
    lakelet.compact(table)
    lakelet.run("alter", table, "add-column", "age INT", "set", "file.compression=zstd")
    assert lakelet.compact(table)["snapshot"] is None
    before = table.data_files()
    assert lakelet.json("compact", table, "--rewrite")["files"] > 0
    lakelet.run("expire", table, "--keep=1")
    assert not set(before) & set(table.data_files())
    readers.expect(table, [row | {"age": None} for row in people(1, 2, 3)], by=BY)
    assert lakelet.json("verify", table)["ok"]
    assert metadata.strays(table) == []
