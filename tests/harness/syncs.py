"""Runs `lakelet sync`, and random work on its source."""

import json
import os
import random
import signal
import subprocess
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import pytest

from harness.command import Lakelet, Result
from harness.java import Java, JavaError
from harness.readers import assert_same_rows
from harness.servers import PASSWORD, eventually
from harness.sources import FAILURES, Database, run_on
from harness.tables import Table, Warehouse
from harness.values import Row


def on(*flavours: str) -> pytest.MarkDecorator:
    """The tests of one flavour share a process, and so a server."""
    marked = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in flavours]
    return pytest.mark.parametrize("source", marked, indirect=True)


def make_orders(source: Database, name: str = "orders") -> None:
    source.run(
        f"CREATE TABLE {name} (id INT PRIMARY KEY, item VARCHAR(20), units INT)",
        f"INSERT INTO {name} VALUES (1, 'kettle', 1), (2, NULL, 2), (3, '', 3)",
    )


class Sync:
    """One mirror, whose tables are in the warehouse's database `test`."""

    def __init__(
        self, lakelet: Lakelet, java: Java, source: Database | str, warehouse: Warehouse
    ) -> None:
        self.lakelet, self.java, self.source, self.warehouse = lakelet, java, source, warehouse
        self.url = source if isinstance(source, str) else source.url
        own = {} if isinstance(source, str) else source.environment
        self.environment = warehouse.environment | own | {"HOME": str(lakelet.folder)}

    def arguments(self, *flags: object) -> list[str]:
        return ["sync", self.url, self.warehouse.location, "--database=test", *map(str, flags)]

    def run(self, *flags: object, status: int = 0) -> Result:
        result = self.lakelet.run(*self.arguments(*flags), status=status, env=self.environment)
        assert PASSWORD not in result.stdout + result.stderr
        return result

    def once(self, *flags: object, status: int = 0) -> Any:
        """The report, with what was said on the way as `log`."""
        result = self.run("--once", "--json", *flags, status=status)
        return json.loads(result.data) | {"log": result.stderr}

    @contextmanager
    def running(self, *flags: object, interval: str = "200ms") -> Iterator["Running"]:
        """The process is killed at the end."""
        with closing(Running(self, ["--commit-interval", interval, *flags])) as process:
            yield process

    def table(self, name: str) -> Table:
        return self.warehouse.table(name)

    def rows(self, name: str) -> list[Row]:
        """As Java reads them. It fails as an assertion, so that `eventually` tries again."""
        try:
            return self.java.rows(self.table(name))
        except JavaError as error:
            raise AssertionError(error) from None

    def check(self, *names: str) -> None:
        assert isinstance(self.source, Database)
        for name in names:
            assert_same_rows(self.rows(name), self.source.rows(name), name)


class Running:
    def __init__(self, sync: Sync, flags: list[object]) -> None:
        self.sync, self._log = sync, sync.lakelet.folder / f"{uuid.uuid4().hex}.log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sync.lakelet.program, *sync.arguments(*flags)],
                cwd=sync.lakelet.folder,
                env=os.environ | sync.environment,
                stdout=log,
                stderr=log,
            )

    def log(self) -> str:
        return self._log.read_text()

    def until(self, check: Callable[[], object]) -> None:
        def while_running() -> None:
            if self.process.poll() is not None:
                raise RuntimeError(f"sync has ended with {self.process.returncode}")
            check()

        eventually(while_running)

    def until_it_says(self, text: str) -> None:
        def check() -> None:
            assert text in self.log()

        self.until(check)

    def until_in_step(self, *names: str) -> None:
        self.until(lambda: self.sync.check(*names))

    def stop(self) -> int:
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(120)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        print(self.log())
        assert PASSWORD not in self.log()


class Workload:
    """Random transactions and changes of the schema. With `is_gentle`, only those that Debezium's
    events show in full: columns are added or widened, and none is dropped or renamed."""

    def __init__(self, database: Database, seed: int, is_gentle: bool = False) -> None:
        self.database, self.random, self.is_gentle = database, random.Random(seed), is_gentle
        self.columns: dict[str, list[str]] = {}
        self.steps = 0
        for _ in range(2):
            database.run(*self._create())

    def tables(self) -> list[str]:
        schema = "current_schema()" if self.database.is_postgres else "DATABASE()"
        names = (
            f"SELECT table_name AS n FROM information_schema.tables WHERE table_schema = {schema}"
        )
        return [row["n"] for row in self.database.run(names) if row["n"] in self.columns]

    def step(self, connection: Any) -> None:
        """A statement may be refused, as for a key that is taken."""
        self.steps += 1
        table = self.random.choice(list(self.columns))
        statements = self._alter(table) if self.steps % 40 == 0 else self._transaction(table)
        try:
            run_on(connection, statements)
        except FAILURES:
            run_on(connection, ["ROLLBACK"])

    @contextmanager
    def running(self) -> Iterator[None]:
        """It goes on through restarts of the server."""
        ended = threading.Event()

        def work() -> None:
            while not ended.wait(0.1):
                with suppress(*FAILURES), closing(self.database.connect()) as connection:
                    while not ended.wait(0.01):
                        self.step(connection)

        worker = threading.Thread(target=work)
        worker.start()
        try:
            yield
        finally:
            ended.set()
            worker.join()

    def _create(self) -> list[str]:
        name = f"t{len(self.columns)}"
        self.columns[name] = ["n"]
        columns = "id INT PRIMARY KEY, n INT, price DECIMAL(8, 2), body TEXT"
        return [f"CREATE TABLE {name} ({columns})", self._insert(name, 0)]

    def _body(self) -> str:
        # PostgreSQL keeps a long one apart, and leaves it out of an update that does not change it.
        return self.random.randbytes(self.random.choice([3, 3, 4000])).hex()

    def _insert(self, table: str, key: int) -> str:
        values = f"{key}, {self.steps}, {self.random.randrange(9999) / 100}, '{self._body()}'"
        return f"INSERT INTO {table} (id, n, price, body) VALUES ({values})"

    def _transaction(self, table: str) -> list[str]:
        def change() -> str:
            key, other = self.random.randrange(60), self.random.randrange(60)
            column = self.random.choice(self.columns[table])
            return self.random.choice(
                [
                    self._insert(table, key),
                    self._insert(table, key),
                    f"UPDATE {table} SET {column} = {self.steps} WHERE ABS(id - {key}) < 3",
                    f"UPDATE {table} SET body = '{self._body()}', price = NULL WHERE id = {key}",
                    f"UPDATE {table} SET id = {other} WHERE id = {key}",
                    f"DELETE FROM {table} WHERE id = {key}",
                ]
            )

        changes = [change() for _ in range(self.random.randint(1, 3))]
        return ["BEGIN", *changes, "ROLLBACK" if self.random.random() < 0.1 else "COMMIT"]

    def _alter(self, table: str) -> list[str]:
        new, added = f"c{self.steps}", self.columns[table]
        old = self.random.choice(added)
        widen = "ALTER n TYPE BIGINT" if self.database.is_postgres else "MODIFY n BIGINT"
        changes = [
            f"ADD {new} INT",
            f"ADD {new} INT DEFAULT {self.steps}",
            widen,
            "create",
            "truncate",
        ]
        if old != "n" and not self.is_gentle:
            changes += [f"DROP COLUMN {old}", f"RENAME COLUMN {old} TO {new}"] * 2
        change = self.random.choice(changes)
        added[:] = [name for name in added if name == "n" or f"COLUMN {name}" not in change]
        added += [new] if new in change else []
        if change == "create":
            return self._create()
        return [f"TRUNCATE {table}" if change == "truncate" else f"ALTER TABLE {table} {change}"]


def kill_at_random(sync: Sync, seed: int, restart: Callable[[], None], *flags: object) -> None:
    """Runs and kills it a dozen times. Twice the server restarts under it."""
    dice = random.Random(seed)
    for round_number in range(int(os.environ.get("LAKELET_KILLS", "12"))):
        with sync.running(*flags, interval="100ms") as running:
            time.sleep(dice.uniform(0.05, 2.5))
            if round_number % 6 == 3:
                running.until_it_says("ing ")
                restart()
                time.sleep(dice.uniform(1, 3))
            assert running.process.poll() is None
            assert "is stopped" not in running.log()
