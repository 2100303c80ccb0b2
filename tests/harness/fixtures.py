"""The fixtures of every end-to-end test."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

from harness import tools
from harness.accounts import hide_cloud_accounts
from harness.c_library import compile_program
from harness.catalogs import Servers
from harness.command import Lakelet
from harness.java import Java
from harness.javascript import SCRIPTS, Service, serving
from harness.kafka import Kafka, Registry
from harness.minio import Minio, running_minio
from harness.proxy import Proxy, running_proxy
from harness.readers import Readers
from harness.sources import Database, Mysql, Postgres
from harness.stores import Hdfs, as_gcs, as_oss, running_azurite
from harness.syncs import Sync
from harness.tables import Table, Warehouse
from harness.tools import ROOT


def pytest_configure() -> None:
    hide_cloud_accounts()


@pytest.fixture
def lakelet(tmp_path: Path) -> Lakelet:
    """The command, run in the test's own folder."""
    return Lakelet(tmp_path)


@pytest.fixture(scope="session")
def java(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Java]:
    with closing(Java(tmp_path_factory.mktemp("java"))) as driver:
        yield driver


@pytest.fixture(scope="session")
def minio(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Minio]:
    with running_minio(tmp_path_factory.mktemp("minio")) as server:
        yield server


@pytest.fixture(scope="session")
def node() -> Iterator[Service]:
    """The JavaScript host in Node, for a `JavaScriptSubject`."""
    with serving(SCRIPTS / "node-driver.js") as driver:
        yield driver


@pytest.fixture(scope="session")
def workerd() -> Iterator[Service]:
    """The same in workerd."""
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "workerd-driver.js") as driver:
        yield driver


@pytest.fixture(scope="module")
def catalog_servers(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Servers]:
    with closing(Servers(tmp_path_factory.mktemp("catalogs"))) as running:
        yield running


@pytest.fixture(scope="session")
def deno() -> Iterator[Service]:
    with serving(SCRIPTS / "node-driver.js", runtime="deno") as driver:
        yield driver


@pytest.fixture(scope="session")
def bun() -> Iterator[Service]:
    with serving(SCRIPTS / "node-driver.js", runtime="bun") as driver:
        yield driver


@pytest.fixture(scope="session")
def chromium() -> Iterator[Service]:
    with serving(SCRIPTS / "browser/driver.js", tools.chromium()) as driver:
        yield driver


@pytest.fixture(scope="session")
def sink(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """The C example."""
    return compile_program(ROOT / "examples/c/sink.c", tmp_path_factory.mktemp("c"))


@pytest.fixture
def proxy(minio: Minio) -> Iterator[Proxy]:
    with running_proxy(minio) as server:
        yield server


@pytest.fixture
def readers(java: Java, lakelet: Lakelet) -> Readers:
    return Readers(java, lakelet)


@pytest.fixture
def disk(tmp_path: Path) -> Warehouse:
    return Warehouse(str(tmp_path / "warehouse"))


@pytest.fixture
def s3(minio: Minio) -> Warehouse:
    return minio.warehouse(uuid.uuid4().hex)


@pytest.fixture(scope="session")
def hdfs_cluster(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Warehouse]:
    with closing(Hdfs(tmp_path_factory.mktemp("hdfs"))) as cluster:
        yield cluster.warehouse()


@pytest.fixture
def hdfs(hdfs_cluster: Warehouse) -> Warehouse:
    return hdfs_cluster.within(uuid.uuid4().hex)


@pytest.fixture(scope="session")
def azurite(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Warehouse]:
    with running_azurite(tmp_path_factory.mktemp("azurite")) as root:
        yield root


@pytest.fixture
def azure(azurite: Warehouse) -> Warehouse:
    return azurite.within(uuid.uuid4().hex)


@pytest.fixture
def oss(minio: Minio, proxy: Proxy) -> Warehouse:
    return as_oss(minio, proxy).within(uuid.uuid4().hex)


@pytest.fixture
def gcs(minio: Minio, proxy: Proxy) -> Warehouse:
    return as_gcs(minio, proxy).within(uuid.uuid4().hex)


@pytest.fixture
def table(disk: Warehouse) -> Table:
    """A place on disk for a table."""
    return disk.table("t")


@pytest.fixture(params=["disk", "s3"])
def anywhere(request: pytest.FixtureRequest) -> Table:
    """A place for a table. The test runs twice: on disk, and on MinIO."""
    warehouse: Warehouse = request.getfixturevalue(request.param)
    return warehouse.table("t")


@pytest.fixture
def twin(disk: Warehouse) -> Table:
    """A second place on disk, for the table that Java writes from the same rows."""
    return disk.table("twin")


@pytest.fixture(scope="session")
def servers() -> Iterator[Callable[[str], Postgres | Mysql]]:
    """Gives the server of a flavour, which starts when it is first asked for."""
    with ExitStack() as started:

        @cache
        def server(flavour: str) -> Postgres | Mysql:
            programs = {"postgres": tools.postgres, "older-postgres": tools.older_postgres}
            made = Postgres(programs[flavour]()) if flavour in programs else Mysql(flavour)
            started.callback(made.close)
            return made

        yield server


@pytest.fixture
def source(
    request: pytest.FixtureRequest, servers: Callable[[str], Postgres | Mysql]
) -> Iterator[Database]:
    """An empty database. A test's parameter names the flavour, which is otherwise `postgres`."""
    server = servers(getattr(request, "param", "postgres"))
    yield server.new_database()
    if isinstance(server, Postgres):
        server.drop_slots()


@pytest.fixture
def sync(lakelet: Lakelet, java: Java, source: Database, disk: Warehouse) -> Sync:
    return Sync(lakelet, java, source, disk)


@pytest.fixture(scope="session")
def kafka() -> Iterator[Kafka]:
    with closing(Kafka()) as broker:
        yield broker


@pytest.fixture
def registry() -> Iterator[Registry]:
    with closing(Registry()) as server:
        yield server
