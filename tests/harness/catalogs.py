"""Catalogs' servers on loopback, and the command and Java Paimon as their clients."""

import json
import socket
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from harness import tools
from harness.command import Lakelet
from harness.java import Java
from harness.minio import LOOPBACK
from harness.proxy import Proxy, Reply
from harness.servers import Server
from harness.tables import Table, Warehouse

TOKEN = "bearer-token-of-the-tests"


@dataclass(frozen=True)
class Catalog:
    """`options` have Paimon's names. Java and lakelet get the same ones."""

    options: dict[str, str]
    # Where its tables' files are.
    warehouse: Warehouse
    port: int = 0
    # The servers outlive a test, so each test has a database of its own.
    database: str = field(default_factory=lambda: f"db_{uuid.uuid4().hex[:12]}")

    def table(self, name: str = "t") -> Table:
        return self.warehouse.table(name, self.database)

    def with_options(self, options: dict[str, str]) -> "Catalog":
        return replace(self, options=self.options | options)

    def behind(self, proxy: Proxy) -> "Catalog":
        return self.with_options({"uri": f"http://{LOOPBACK}:{proxy.port}"})

    def flags(self) -> list[str]:
        options = dict(self.options)
        address = options.pop("uri", None) or options.pop("warehouse")
        return [f"--catalog={address}", *(f"--catalog-option={k}={v}" for k, v in options.items())]


class CatalogLakelet(Lakelet):
    """The command with `--catalog`. It is given a `Table`'s name, and nothing of its store."""

    def __init__(self, folder: Path, catalog: Catalog) -> None:
        super().__init__(folder)
        self.catalog = catalog

    def with_options(self, options: dict[str, str]) -> "CatalogLakelet":
        return CatalogLakelet(self.folder, self.catalog.with_options(options))

    def start(self, *args: object, env: dict[str, str] | None = None) -> subprocess.Popen[bytes]:
        named = (arg.identifier if isinstance(arg, Table) else arg for arg in args)
        return super().start(*self.catalog.flags(), *named, env=env)


class Servers(Java):
    """One JVM with both servers, each started when it is first needed. See CatalogDriver.java."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "CatalogDriver", f"{tools.catalogs()}:{tools.catalogs()}/*")

    def _serve(self, kind: str) -> tuple[Warehouse, int]:
        warehouse = Warehouse(str(self._folder / kind))
        Path(warehouse.root).mkdir()
        port = self.ask(f"serve-{kind}", warehouse.table("t"), folder=warehouse.root, token=TOKEN)
        return warehouse, port

    @cached_property
    def _rest(self) -> tuple[Warehouse, int]:
        return self._serve("rest")

    @cached_property
    def _hive(self) -> tuple[Warehouse, int]:
        return self._serve("hive")

    def rest(self) -> Catalog:
        warehouse, port = self._rest
        options = {"metastore": "rest", "uri": f"http://{LOOPBACK}:{port}", "warehouse": "lake"}
        return Catalog(options | {"token.provider": "bear", "token": TOKEN}, warehouse, port)

    def hive(self) -> Catalog:
        warehouse, port = self._hive
        options = {"metastore": "hive", "uri": f"thrift://{LOOPBACK}:{port}"}
        # Java locks by default only on object stores.
        locking = {"lock.enabled": "true", "lock-check-max-sleep": "50ms"}
        return Catalog(options | locking | {"warehouse": warehouse.root}, warehouse, port)

    def ask(self, action: str, table: Table, **arguments: object) -> Any:
        return self._call(action, Warehouse("").table(table.name, table.database), **arguments)


class IcebergRest(Server):
    """See IcebergServer.java."""

    def __init__(self) -> None:
        super().__init__()
        self.uri, classes = f"http://{LOOPBACK}:{self.port}", tools.iceberg()
        flags = ["-XX:TieredStopAtLevel=1", "-cp", f"{classes}:{classes}/*"]
        self.command = ["java", *flags, "IcebergServer", str(self.port)]
        self.start()

    def is_ready(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, self.port)) == 0


class CatalogJava(Java):
    """Java Paimon through a catalog. It runs in the servers' JVM."""

    def __init__(self, servers: Servers, catalog: Catalog) -> None:
        self._servers, self._catalog, self._folder = servers, catalog, servers._folder

    def _call(self, action: str, table: Table, **arguments: object) -> Any:
        return self._servers.ask(action, table, catalog=self._catalog.options, **arguments)

    def databases(self) -> list[str]:
        return sorted(self._call("databases", self._catalog.table()))

    def tables(self) -> list[str]:
        return sorted(self._call("tables", self._catalog.table()))

    def partitions(self, table: Table) -> Any:
        """The values of each, by column."""
        return self._call("catalog-partitions", table)

    def add_partition(self, table: Table, values: dict[str, str]) -> None:
        self._call("add-partition", table, values=values)

    def drop(self, table: Table) -> None:
        self._call("drop", table)

    @contextmanager
    def locking(self, table: Table) -> Iterator[None]:
        """Holds the Hive lock under which Java commits."""
        self._call("lock", table)
        try:
            yield
        finally:
            self._call("unlock", table)


def json_reply(body: object, status: int = 200) -> Reply:
    data = json.dumps(body).encode()
    return Reply(status, [("Content-Length", str(len(data)))], data)
