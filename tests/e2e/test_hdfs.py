"""HDFS, on Hadoop's mini cluster."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.command import create_flags
from harness.minio import LOOPBACK
from harness.samples import APPEND, KEYED, labelled

pytestmark = pytest.mark.xdist_group("hdfs")


def test_java_and_lakelet_commit_to_hdfs_at_once_and_lose_nothing(lakelet, java, readers, hdfs):
    table = hdfs.table("t")
    java.create(table, APPEND)
    with ThreadPoolExecutor(3) as pool:
        theirs = pool.submit(lambda: [java.write(table, labelled("java", n)) for n in range(10)])
        list(pool.map(lambda n: lakelet.write(table, labelled("lakelet", n)), range(10)))
        theirs.result()
    assert len(table.append_ids()) == 20
    rows = labelled("java", *range(10)) + labelled("lakelet", *range(10))
    readers.expect(table, rows, by=["java", "lakelet"])


def test_hdfs_holds_a_warehouse_and_input_files(lakelet, readers, hdfs):
    table, catalog = hdfs.table("t"), f"--catalog={hdfs.location}"
    hdfs.table("files", "input").write("rows #1.csv", b"id,v\n1,a\n")
    source = f"{hdfs.table('files', 'input')}/rows #1.csv"
    lakelet.run(catalog, "database", "create", "test")
    lakelet.run(catalog, "write", "test.t", source, "--create", *create_flags(KEYED))
    readers.expect(table, labelled("a", 1), by=["java", "lakelet"])
    lakelet.run(catalog, "database", "drop", "test", "--cascade")
    assert lakelet.json(catalog, "database", "list") == {"databases": ["input"]}


def test_hdfs_is_found_through_hadoops_files_and_denies_another_user(lakelet, hdfs, tmp_path):
    table = hdfs.table("t")
    lakelet.create(table, APPEND)
    setting = f"<property><name>fs.defaultFS</name><value>{hdfs.scheme}</value></property>"
    (tmp_path / "core-site.xml").write_text(f"<configuration>{setting}</configuration>")
    url, rows = f"hdfs://{table.root}", lakelet.input(table, labelled("a"))
    lakelet.run("write", url, rows, env={"HADOOP_CONF_DIR": str(tmp_path)})
    before = table.objects()
    error = lakelet.error("write", table, rows, "--storage-option=hadoop_user_name=stranger")
    assert "Permission denied: user=stranger" in error["message"]
    assert (table.snapshot_ids(), table.objects()) == ([1], before)


def test_a_name_node_that_is_not_there_is_named(lakelet):
    with socket.socket() as ours:
        ours.bind((LOOPBACK, 0))
        url = f"hdfs://{LOOPBACK}:{ours.getsockname()[1]}/t"
        error = lakelet.error("show", url, "--storage-option=dfs.client.failover.max.attempts=0")
    assert (error["kind"], url in error["message"]) == ("storage", True)


def site_file(path, settings, more=""):
    properties = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>"
        for name, value in settings.items()
    )
    namespace = 'xmlns:xi="http://www.w3.org/2001/XInclude"'
    path.write_text(f"<configuration {namespace}>{properties}{more}</configuration>")
    return {"HADOOP_CONF_DIR": str(path.parent)}


def statuses(table):
    return {table.warehouse.filesystem.status(f"{table.root}/{path}") for path in table.objects()}


@pytest.mark.parametrize("umask", ["027", "u=rwx,g=r-x,o="])
def test_files_get_the_sites_umask_and_replication(lakelet, readers, hdfs, tmp_path, umask):
    table = hdfs.table("t")
    settings = {"fs.permissions.umask-mode": umask, "dfs.replication": 2}
    site = site_file(tmp_path / "core-site.xml", settings)
    lakelet.run("create", table, *create_flags(KEYED), env=site)
    lakelet.run("write", table, lakelet.input(table, labelled("a")), env=site)
    assert statuses(table) == {("rw-r-----", 2, False)}
    readers.expect(table, labelled("a"), by=["java"])


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("fs.permissions.umask-mode=private", "fs.permissions.umask-mode"),
        ("hadoop_conf_dir=no-such-folder", "no-such-folder"),
    ],
)
def test_settings_that_cannot_be_read_are_refused(lakelet, hdfs, option, cause):
    table = hdfs.table("t")
    error = lakelet.error("create", table, *create_flags(KEYED), "--storage-option", option)
    assert (cause in error["message"], table.objects()) == (True, {})


def test_an_encryption_zone_is_shared_with_java(lakelet, java, hdfs):
    kms, table = hdfs.filesystem.encryption_zone(hdfs.root), hdfs.table("t")
    key = f"--storage-option=hadoop.security.key.provider.path={kms}"
    error = lakelet.error("create", table, *create_flags(KEYED))
    assert ("hadoop.security.key.provider.path" in error["message"], table.objects()) == (True, {})
    java.create(table, KEYED)
    java.write(table, labelled("java", 1, 2))
    lakelet.run("write", table, lakelet.input(table, labelled("ours", 2, 3)), key)
    lakelet.run("compact", table, "--full", key)
    assert java.rows(table) == labelled("java", 1) + labelled("ours", 2, 3)
    assert {is_encrypted for *_, is_encrypted in statuses(table)} == {True}


def test_viewfs_follows_the_nearest_link_of_an_included_mount_table(
    lakelet, readers, hdfs, tmp_path
):
    links = {"/lake": f"{hdfs.location}/other", "/lake/shop": hdfs.location, "/s3": "s3a://lake"}
    links = {f"fs.viewfs.mounttable.all.link.{path}": to for path, to in links.items()}
    site_file(tmp_path / "mounts.xml", links)
    include = '<xi:include href="mounts.xml"/>'
    site = site_file(tmp_path / "core-site.xml", {"fs.defaultFS": "viewfs://all/"}, include)
    table = hdfs.table("t")
    lakelet.run("create", "viewfs://all/lake/shop/test.db/t", *create_flags(KEYED), env=site)
    rows = lakelet.input(table, labelled("a"))
    lakelet.run("write", "viewfs:///lake/shop/test.db/t", rows, env=site)
    readers.expect(table, labelled("a"), by=["java"])
    for path, cause in [("lake", "inside it"), ("s3/t", "HDFS"), ("lakes/t", "HADOOP_CONF_DIR")]:
        assert cause in lakelet.run("show", f"viewfs://all/{path}", env=site, status=1).stderr


def test_java_cleans_and_uses_the_name_again_after_a_branch_is_deleted(lakelet, java, hdfs):
    table = hdfs.table("t")
    lakelet.create(table, KEYED)
    lakelet.write(table, labelled("a"))
    lakelet.run("tag", "create", table, "v1")
    lakelet.run("branch", "create", table, "b", "--tag", "v1")
    hdfs.filesystem.create_dir(f"{table.root}/branch/branch-b/consumer")
    lakelet.run("branch", "delete", table, "b")
    assert (java.history(table, "branches"), java.history(table, "remove-orphans")) == ([], 0)
    java.branch(table, "b", "v1")
    assert java.rows(table.java_branch("b")) == labelled("a")
