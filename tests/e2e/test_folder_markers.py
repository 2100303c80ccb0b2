"""The empty objects with which Hadoop marks folders in a bucket."""

import pytest
from pyarrow import fs

from harness.hosts import JavaScriptSubject
from harness.samples import KEYED, labelled


def everything(warehouse, path):
    """pyarrow makes the same markers as Hadoop, and lists them as folders."""
    found = warehouse.filesystem.get_file_info(fs.FileSelector(path, True, recursive=True))
    return sorted(each.path.removeprefix(f"{path}/") for each in found)


@pytest.fixture
def marked(lakelet, s3):
    table = s3.table("t")
    lakelet.create(table, KEYED)
    lakelet.write(table, labelled("a"))
    lakelet.run("tag", "create", table, "v1")
    lakelet.run("branch", "create", table, "b.1", "--tag", "v1")
    for folder in "manifest", "bucket-7", "branch/branch-b.1/schema", "branch/branch-b.1/consumer":
        s3.filesystem.create_dir(f"{table.root}/{folder}")
    return table


@pytest.mark.parametrize("host", ["command", "node"])
def test_a_deleted_branch_leaves_no_marker_and_frees_its_name(
    request, lakelet, readers, marked, host
):
    if host == "node":
        node = JavaScriptSubject(request.getfixturevalue("node"), "s3", marked)
        node.call("delete_branch", name="b.1")
    else:
        lakelet.run("branch", "delete", marked, "b.1")
    assert everything(marked.warehouse, f"{marked.root}/branch") == []
    lakelet.run("branch", "create", marked, "b.1", "--tag", "v1")
    readers.expect(marked, labelled("a"))


def test_markers_alone_are_no_branch(lakelet, marked):
    marked.warehouse.filesystem.create_dir(f"{marked.root}/branch/branch-left/schema")
    assert [each["name"] for each in lakelet.json("branch", "list", marked)["branches"]] == ["b.1"]
    assert lakelet.error("branch", "delete", marked, "left")["kind"] == "not-found"
    assert "branch-left" not in everything(marked.warehouse, f"{marked.root}/branch")


def test_a_dropped_table_leaves_no_marker(lakelet, marked, s3):
    lakelet.run(f"--catalog={s3.location}", "table", "drop", "test.t", env=s3.environment)
    assert everything(s3, f"{s3.root}/test.db") == []
