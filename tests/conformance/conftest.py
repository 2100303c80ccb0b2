from contextlib import closing

import pytest

from harness import tools
from harness.hosts import JavaScriptSubject, RustSubject
from harness.plugin_hosts import CSubject, DuckDbSubject, SqliteSubject
from harness.postgres_host import LakePostgres
from harness.postgres_subject import PostgresSubject
from harness.python_host import PythonSubject
from harness.readers import assert_same_rows

# Every host with every store that it has.
LIBRARIES = [
    "rust-local",
    "rust-s3",
    "rust-oss",
    "rust-gcs",
    pytest.param("rust-hdfs", marks=pytest.mark.xdist_group("hdfs")),
    pytest.param("rust-azure", marks=pytest.mark.xdist_group("azure")),
    "python-local",
    "python-s3",
    "c-local",
    "c-s3",
    "node-local",
    "node-s3",
    "node-memory",
    "workerd-r2",
    "workerd-s3",
    "workerd-memory",
    "deno-local",
    "deno-s3",
    "bun-local",
    "bun-s3",
    pytest.param("chromium-opfs", marks=pytest.mark.xdist_group("chromium")),
    pytest.param("chromium-s3", marks=pytest.mark.xdist_group("chromium")),
]
DATABASES = ["duckdb-local", "duckdb-s3", "sqlite-local", "sqlite-s3"]
DATABASES += [pytest.param("postgres-s3", marks=pytest.mark.xdist_group("lake-postgres"))]
PLUGINS = {"c": CSubject, "duckdb": DuckDbSubject, "sqlite": SqliteSubject}


def pytest_generate_tests(metafunc):
    """A scenario that is marked `library` needs calls that SQL does not have."""
    if "subject" in metafunc.fixturenames and not metafunc.definition.get_closest_marker(
        "parametrize"
    ):
        databases = [] if metafunc.definition.get_closest_marker("library") else DATABASES
        metafunc.parametrize("subject", LIBRARIES + databases, indirect=True)


@pytest.fixture(scope="session")
def lake_postgres():
    with closing(LakePostgres(tools.postgres())) as server:
        yield server


@pytest.fixture
def subject(request, lakelet):
    """A place for a table."""
    host, store = request.param.split("-")
    warehouse = request.getfixturevalue(
        "disk" if store in ("local", "memory", "r2", "opfs") else store
    )
    table = warehouse.table("t")
    if host == "rust":
        return RustSubject(lakelet, table)
    if host == "python":
        return PythonSubject(table)
    if host == "postgres":
        database = request.getfixturevalue("lake_postgres").new_database()
        return PostgresSubject(database=database, table=table).install()
    if host in PLUGINS:
        return PLUGINS[host](table)
    return JavaScriptSubject(request.getfixturevalue(host), store, table)


@pytest.fixture
def expect(subject, readers):
    """Java and the host itself read exactly these rows, and no claim is false or file stray."""

    def check(rows):
        table = subject.stored()
        readers.expect(table, rows, by=["java"])
        assert_same_rows(subject.arrow_rows(), rows, "the host")
        readers.expect_sound(table)

    return check
