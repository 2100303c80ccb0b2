"""A full disk, a denied permission and a damaged file are named, and nothing is lost."""

import errno
import itertools
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import golden, metadata
from harness.readers import assert_same_rows
from harness.samples import KEYED, labelled
from harness.tables import Definition
from harness.tools import ROOT

OLD, NEW = labelled("old", 1, 2, 3), labelled("new", 3, 4)
BOTH = OLD[:2] + NEW


def preloadable(name, folder):
    library, source = folder / f"{name}.so", ROOT / f"tests/c/{name}.c"
    subprocess.run(
        ["cc", "-Wall", "-Werror", "-shared", "-fPIC", source, "-o", library], check=True
    )
    return library


@pytest.fixture(scope="module")
def failing_disk(tmp_path_factory):
    return preloadable("failing_disk", tmp_path_factory.mktemp("c"))


@pytest.fixture
def filled(lakelet, table):
    lakelet.create(table, KEYED)
    lakelet.write(table, OLD)
    return table


@pytest.mark.parametrize("job", ["write", "compact"])
def test_a_disk_that_fills_at_any_step_loses_nothing(
    lakelet, java, filled, twin, failing_disk, job
):
    if job == "compact":
        lakelet.write(filled, NEW)
    arguments = {
        "write": [lakelet.input(filled, NEW), "--commit-user=job", "--commit-id=1"],
        "compact": ["--full"],
    }[job]
    fault = {"LD_PRELOAD": str(failing_disk), "FAULT_FOLDER": twin.root}
    for step in itertools.count():
        shutil.rmtree(twin.root, ignore_errors=True)
        shutil.copytree(filled.root, twin.root)
        fault |= {"FAULT_ERRNO": str(errno.ENOSPC), "FAULT_AFTER": str(step)}
        result = lakelet.run(job, twin, *arguments, status=None, env=fault)
        if result.status == 0:
            break
        assert result.status in (1, 4), result.stderr
        assert ("No space left" in result.stderr, twin.root in result.stderr) == (True, True), (
            result
        )
        if result.status == 1:
            assert twin.objects() == filled.objects()
        lakelet.run(job, twin, *arguments)
        assert_same_rows(java.rows(twin), BOTH)
    assert step > 5
    assert_same_rows(java.rows(twin), BOTH)


@pytest.mark.parametrize(
    ("folder", "mode"),
    [("bucket-0", 0o555), ("manifest", 0o555), ("snapshot", 0o555), ("schema", 0)],
)
def test_a_denied_permission_is_named_and_changes_nothing(lakelet, readers, filled, folder, mode):
    # Without these capabilities, root is as bound by a file's mode as any owner.
    bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.getuid() == 0 else []
    file, before = lakelet.input(filled, labelled("new", *range(20))), filled.objects()
    Path(filled.root, folder).chmod(mode)
    command = [*bound, lakelet.program, "write", filled.root, file, "--json"]
    result = subprocess.run(command, capture_output=True)
    Path(filled.root, folder).chmod(0o755)
    error = json.loads(result.stdout)["error"]
    assert (result.returncode, error["kind"]) == (1, "storage")
    assert f"{filled.root}/{folder}" in error["message"]
    assert "Permission denied" in error["message"]
    assert filled.objects() == before
    readers.expect(filled, OLD, by=["java"])


@pytest.mark.parametrize(
    "name", ["keyed", "dynamic", "vectors", "indexed", "btree", "blobs", "avro"]
)
def test_any_file_that_is_cut_short_is_named_or_not_needed(lakelet, tmp_path, name):
    rows = golden.unpack(golden.archives()[-1], tmp_path)[name]
    table, named = golden.table(tmp_path, name), 0
    for path in table.objects():
        whole = table.read(path)
        table.write(path, whole[: len(whole) * 2 // 3])
        for verb, *flags in ["scan", "--format=csv"], ["verify"]:
            result = lakelet.run(verb, table, *flags, status=None)
            if result.status:
                assert (result.status, path in result.stdout + result.stderr) == (1, True), result
                named += 1
            elif verb == "scan":
                assert_same_rows(lakelet.rows(table), rows, path)
        table.write(path, whole)
    assert named > 8


def with_a_garbled_column_name(lakelet, table, form):
    options = {"file.format": form, "file.compression": "none"}
    lakelet.create(table, Definition("id INT, remark STRING", options=options))
    lakelet.write(table, [{"id": 1, "remark": "a"}])
    [path] = table.objects("bucket-0")
    table.write(path, table.read(path).replace(b"remark", b"remarx"))
    return path


@pytest.mark.parametrize("form", ["parquet", "orc", "avro"])
def test_a_column_that_a_file_has_lost_is_never_read_as_null(lakelet, table, form):
    path = with_a_garbled_column_name(lakelet, table, form)
    lakelet.write(table, [{"id": 2, "remark": "b"}])
    before = table.objects()
    assert path in lakelet.run("scan", table, "--format=csv", status=1).stderr
    error = lakelet.error("compact", table, "--full")
    assert (error["kind"], error["path"], error["column"]) == ("corrupt", path, "remark")
    assert table.objects() == before


def test_a_file_taken_over_from_hive_may_lack_a_column(lakelet, readers, table):
    path = with_a_garbled_column_name(lakelet, table, "parquet")
    table.write("bucket-0/000000_0.parquet", table.read(path))
    metadata.edit_entry(table, lambda entry: entry["_FILE"].update(_FILE_NAME="000000_0.parquet"))
    for found in readers.java.rows(table), lakelet.rows(table):
        assert found == [{"id": 1, "remark": None}]


def test_a_tag_that_nfs_remembers_as_missing_keeps_its_files(lakelet, java, filled, tmp_path):
    lakelet.run("tag", "create", filled, "old")
    lakelet.write(filled, NEW, "--overwrite")
    nfs = {"LD_PRELOAD": str(preloadable("cached_absence", tmp_path))}
    nfs["CACHED_ABSENT"] = f"{filled.root}/tag"
    assert subprocess.run(
        ["ls", nfs["CACHED_ABSENT"]], env=os.environ | nfs, check=False
    ).returncode
    lakelet.run("expire", filled, "--keep", 1, env=nfs)
    assert filled.snapshot_ids() == [2]
    assert_same_rows(java.rows_at(filled, "scan.tag-name", "old"), OLD)
