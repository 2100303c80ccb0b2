"""Starts PostgreSQL, times its clients in turns, and prints the figures as JSON."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from bench.destinations import lakelet_program
from bench.timing import Command, call, job, settle_disk, time_process
from harness import tools
from harness.kafka import debezium_settings, java_command
from harness.sources import Database, Postgres

LINEITEM = """l_orderkey BIGINT, l_partkey BIGINT, l_suppkey BIGINT, l_linenumber INT,
    l_quantity NUMERIC(15, 2), l_extendedprice NUMERIC(15, 2), l_discount NUMERIC(15, 2),
    l_tax NUMERIC(15, 2), l_returnflag TEXT, l_linestatus TEXT, l_shipdate DATE, l_commitdate DATE,
    l_receiptdate DATE, l_shipinstruct TEXT, l_shipmode TEXT, l_comment TEXT"""
ORDERS = "id BIGINT PRIMARY KEY, customer INT, total NUMERIC(12, 2), note TEXT, placed TIMESTAMP"


def new_orders(table: str, first: int, count: int) -> str:
    values = "n, n % 9973, n % 100003 / 100.0, md5(n::text), clock_timestamp()"
    return (
        f"INSERT INTO {table} SELECT {values} FROM generate_series({first}, {first + count - 1}) n"
    )


def seconds(command: Command) -> float:
    settle_disk()
    return time_process(command).wall_seconds


class Bench:
    def __init__(self, source: Database, folder: Path, repeats: int) -> None:
        self.source, self.folder, self.repeats = source, folder, repeats
        self.times: dict[str, list[float]] = defaultdict(list)

    def client(self, program: str, *flags: str) -> Command:
        return [tools.postgres() / program, "--dbname", self.source.url, *flags]

    def sync(self, name: str, *flags: str) -> Command:
        places: Command = [self.source.url, self.folder / name, "--database=bench"]
        return [lakelet_program(), "sync", *places, f"--slot={name}", *flags]

    def check(self, warehouse: str, table: str) -> None:
        """By the count of rows and the sum of their totals."""
        path = self.folder / warehouse / "bench.db" / table
        command: Command = [lakelet_program(), "scan", path, "--columns=total", "--format=csv"]
        totals = subprocess.check_output(command, text=True).split()[1:]
        found = {"n": len(totals), "cents": sum(int(it.replace(".", "")) for it in totals)}
        query = f"SELECT count(*) AS n, (sum(total) * 100)::bigint AS cents FROM {table}"
        if [found] != self.source.run(query):
            sys.exit(f"{path} has the wrong rows")

    def copy(self, csv: str, parquet: str) -> Any:
        self.source.run(f"CREATE TABLE lineitem ({LINEITEM})")
        call(*self.client("psql", "-c", f"\\copy lineitem FROM '{csv}' (FORMAT csv, HEADER)"))
        self.source.run("ALTER TABLE lineitem ADD PRIMARY KEY (l_orderkey, l_linenumber)")
        self.source.run("VACUUM ANALYZE lineitem", "CHECKPOINT", as_admin=True)
        for repeat in range(self.repeats):
            binary = self.client("psql", "-c", "COPY lineitem TO STDOUT (FORMAT binary)")
            self.times["binary COPY"].append(seconds(binary))
            self.times["lakelet"].append(seconds(self.sync(f"w{repeat}", "--once")))
            if repeat == 0:
                call(*job("check", "paimon", self.folder / "w0/bench.db/lineitem", parquet))
            shutil.rmtree(self.folder / f"w{repeat}")
        return self.times

    def backlog(self, transactions: str) -> Any:
        """Each transaction has 600 inserts, 300 updates and 100 deletes."""
        source, count = self.source, int(transactions)
        source.run(f"CREATE TABLE orders ({ORDERS})", "CREATE PUBLICATION peers FOR TABLE orders")
        for repeat in range(self.repeats):
            call(*self.sync(f"w{repeat}", "--once"))
            for peer in "plain", "debezium":
                source.run(
                    f"SELECT pg_create_logical_replication_slot('{peer}{repeat}', 'pgoutput')"
                )
        with closing(source.connect()) as connection:
            for first in range(0, 600 * count, 600):
                earlier = f"id BETWEEN {first // 2} AND {first // 2 + 299}"
                connection.execute(
                    f"{new_orders('orders', first, 600)}; UPDATE orders SET total = total + 1 "
                    f"WHERE {earlier}; DELETE FROM orders WHERE {earlier} AND id % 3 = 0"
                )
        [end] = source.run("CHECKPOINT", "SELECT pg_current_wal_lsn() AS lsn", as_admin=True)
        for repeat in range(self.repeats):
            flags = [f"--slot=plain{repeat}", f"--endpos={end['lsn']}", "--file=-", "--start"]
            flags += ["-oproto_version=1", "-opublication_names=peers", "--fsync-interval=0"]
            self.times["pg_recvlogical"].append(seconds(self.client("pg_recvlogical", *flags)))
            self.times["lakelet"].append(seconds(self.sync(f"w{repeat}", "--once")))
            self.times["Debezium"].append(self._debezium(f"debezium{repeat}", 1000 * count))
        self.check("w0", "orders")
        return self.times

    def _debezium(self, slot: str, count: int) -> float:
        """From its first event to its last, which leaves out the start of the JVM."""
        settings = debezium_settings(self.source) | {"slot.name": slot, "count": count}
        settings |= {"publication.name": "peers", "snapshot.mode": "no_data"}
        settings |= {"tombstones.on.delete": "false"}
        command = [*java_command("Capture", False), *(f"{k}={v}" for k, v in settings.items())]
        with running(command) as process:
            assert process.stdout
            first, last = (process.stdout.readline() and time.perf_counter() for _ in range(2))
        if not isinstance(first, float) or not isinstance(last, float):
            sys.exit("Debezium ended early")
        return last - first

    def steady(self, rounds: str) -> Any:
        """Every table gets changes in every second. Then one table gets a change at a time."""
        source, names = self.source, [f"t{number}" for number in range(100)]
        for name in names:
            source.run(f"CREATE TABLE {name} ({ORDERS})", new_orders(name, 0, 10_000))
        with running(self.sync("w", "--commit-interval=1s")) as process:
            self._await_commit(names[-1], lambda: None, 0)
            for first in range(10_000, 10_000 + 50 * int(rounds), 50):
                source.run(*(new_orders(name, first, 50) for name in names))
                source.run(*(f"UPDATE {name} SET total = 1 WHERE id % 200 = 0" for name in names))
                time.sleep(1)
            time.sleep(10)
            delays, dice = [], random.Random(0)
            for number in range(int(rounds)):
                time.sleep(dice.uniform(0.2, 1.2))
                update = f"UPDATE t0 SET total = {number} WHERE id = 1"
                delays.append(self._await_commit("t0", lambda sql=update: source.run(sql)))
            peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        for name in names[::10]:
            self.check("w", name)
        return {"peak_bytes": 1024 * int(peak[0]), "delays": delays}

    def _await_commit(self, table: str, change: Callable[..., object], known: int = -1) -> float:
        folder = self.folder / "w/bench.db" / table / "snapshot"

        def appends() -> int:
            return sum('"COMPACT"' not in path.read_text() for path in folder.glob("snapshot-*"))

        known, started = appends() if known < 0 else known, time.perf_counter()
        change()
        while appends() == known:
            if time.perf_counter() - started > 300:
                sys.exit(f"{table} got no commit")
            time.sleep(0.01)
        return time.perf_counter() - started


@contextmanager
def running(command: Command | list[str]) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def main() -> None:
    work, folder, repeats, *arguments = sys.argv[1:]
    with closing(Postgres(tools.postgres(), "max_wal_size=8GB")) as server:
        source = server.new_database()
        os.environ.update(source.environment, PGSSLMODE="disable")
        print(json.dumps(getattr(Bench(source, Path(folder), int(repeats)), work)(*arguments)))


if __name__ == "__main__":
    main()
