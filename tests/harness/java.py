"""Java Paimon, through one long-lived process of tests/java/Driver.java."""

import hashlib
import json
import os
import subprocess
import threading
from dataclasses import asdict
from pathlib import Path
from typing import Any

from harness import tools
from harness.columns import Type, parse_columns
from harness.filters import Where
from harness.tables import Definition, Table, Warehouse
from harness.values import Row


class JavaError(Exception):
    """Holds Java's stack trace."""


def _is_within_reach(table: Table) -> bool:
    return not table.warehouse.scheme or table.warehouse.scheme.startswith("hdfs:")


class Java:
    def __init__(
        self, folder: Path, main: str = "Driver", more_classes: str = "", zone: str = "UTC"
    ) -> None:
        self._folder, self._turn = folder, threading.Lock()
        # The runs are short, so quick start-up counts for more than peak speed.
        flags = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx2g"]
        properties = [f"-Duser.timezone={zone}", f"-Djava.io.tmpdir={folder}"]
        classes = ":".join(filter(None, [f"{tools.java()}:{tools.jars()}/*", more_classes]))
        self._process = subprocess.Popen(
            ["java", *flags, *properties, "-cp", classes, main],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            # Java spells file names in the locale's encoding.
            env=os.environ | {"LC_ALL": "C.UTF-8"},
        )

    def close(self) -> None:
        with self._process:
            self._process.kill()

    def _call(self, action: str, table: Table, **arguments: object) -> Any:
        requests, answers = self._process.stdin, self._process.stdout
        assert requests
        assert answers
        assert _is_within_reach(table), "Java changes tables on disk and in HDFS only"
        place = {"warehouse": table.warehouse.location, "table": table.identifier}
        with self._turn:
            print(json.dumps({"action": action, **place, **arguments}), file=requests, flush=True)
            answer = json.loads(answers.readline() or '{"error": "the JVM has exited"}')
        if "error" in answer:
            raise JavaError(answer["error"])
        return answer["result"]

    def _on_disk(self, table: Table) -> Table:
        """Java runs without its cloud plug-ins, so it reads a copy with the same object names."""
        if _is_within_reach(table):
            return table
        name = hashlib.sha256(table.warehouse.location.encode()).hexdigest()
        copy = Warehouse(str(self._folder / name)).table(table.name, table.database)
        present, wanted = copy.objects(), table.objects()
        for path in present.keys() - wanted.keys():
            Path(copy.root, path).unlink()
        for path in wanted:
            if path not in present or path.endswith(("/LATEST", "/EARLIEST")):
                copy.write(path, table.read(path))
        return copy

    def _scan(
        self, action: str, table: Table, snapshot: int | None, where: Where | None, **more: str
    ) -> Any:
        condition = asdict(where) if where else None
        return self._call(action, self._on_disk(table), snapshot=snapshot, where=condition, **more)

    def export(self, table: Table, snapshot: int | None = None, where: Where | None = None) -> Path:
        """Gives a file of JSON lines, which the next read replaces."""
        target = self._folder / "rows.jsonl"
        self._scan("export", table, snapshot, where, to=str(target))
        return target

    def rows(
        self, table: Table, snapshot: int | None = None, where: Where | None = None
    ) -> list[Row]:
        with self.export(table, snapshot, where).open("rb") as lines:
            return list(map(json.loads, lines))

    def lineage(self, table: Table) -> list[Row]:
        """The rows, each with its `_ROW_ID` and `_SEQUENCE_NUMBER`."""
        target = self._folder / "rows.jsonl"
        self._call("export", self._on_disk(table), lineage=True, to=str(target))
        return list(map(json.loads, target.read_bytes().splitlines()))

    def update(self, table: Table, first_id: int, rows: list[Row]) -> None:
        """Writes some columns of one file's rows anew."""
        self._call("update", table, first=first_id, rows=rows)

    def rows_at(self, table: Table, option: str, value: object) -> list[Row]:
        """Travels in time by an option such as `scan.tag-name`."""
        target = self._folder / "rows.jsonl"
        self._call("export", self._on_disk(table), option=option, snapshot=value, to=str(target))
        return list(map(json.loads, target.read_bytes().splitlines()))

    def history(self, table: Table, *words: object) -> Any:
        """Such as `("delete-tag", "a")`; see History.java."""
        return self._call("history", table, words=words)

    def files(self, table: Table, snapshot: int | None = None, where: Where | None = None) -> Any:
        """The manifests' claims about the files that a scan would open; see Reads.java."""
        return self._scan("files", table, snapshot, where)

    def changes(self, table: Table, start: int = 1) -> Any:
        """What a streaming read gives from a snapshot on, with `_snapshot` and `_kind`."""
        return self._call("changes", self._on_disk(table), start=start)

    def consume(self, table: Table, consumer: str) -> Any:
        """The changes from a consumer's place on. Stores its new place."""
        return self._call("consume", table, consumer=consumer)

    def places_on_curve(self, table: Table) -> dict[int, str]:
        """By each row's id, in hex; see Curves.java."""
        return {int(key): place for key, place in self._call("curve", table).items()}

    def buckets(self, table: Table, rows: list[Row]) -> Any:
        """The bucket that Java would send each row to."""
        return self._call("buckets", self._on_disk(table), rows=rows)

    def create(self, table: Table, definition: Definition) -> None:
        self._call(
            "create",
            table,
            fields=Type("ROW", children=parse_columns(definition.schema)).to_json()["fields"],
            primary_key=definition.primary_key.replace(",", " ").split(),
            partition_by=definition.partition_by.replace(",", " ").split(),
            options=definition.spelled_options(),
        )

    def alter(self, table: Table, *change: str) -> None:
        """Such as `("rename-column", "a", "b")`; see Driver.java."""
        self._call("alter", table, change=change)

    def write(self, table: Table, rows: list[Row]) -> None:
        """A row may have a `_kind`, such as `-U`."""
        self._call("write", table, rows=rows)

    def write_to_real_buckets(self, table: Table, rows: list[Row]) -> None:
        """As Flink's batch INSERT does where buckets are postponed."""
        self._call("write-to-real-buckets", table, rows=rows)

    def delete(self, table: Table, rows: list[Row]) -> None:
        self._call("delete", table, rows=rows)

    def job(self, table: Table, user: str, step: str, **arguments: object) -> None:
        """A step of a streaming job; see jobs.py."""
        self._call("job", table, user=user, step=step, **arguments)

    def mask(self, table: Table, position: int) -> None:
        """Deletes the row at this position of each file of an append table with one bucket."""
        self._call("mask", table, position=position)

    def compact(self, table: Table, full: bool = True) -> None:
        """Compacts every bucket: fully, or as far as it needs."""
        self._call("compact", table, full=full)

    def start_racing(self, table: Table, interval: int, stall: int = 0) -> None:
        """Commits every `interval` ms. With `stall`, it overwrites our next snapshot that late."""
        self._call("race", table, step="start", interval=interval, stall=stall)

    def stop_racing(self, table: Table) -> int:
        """Gives the count of Java's acknowledged commits; see Racer.java."""
        return int(self._call("race", table, step="stop"))

    def expire(self, table: Table, keep: int) -> None:
        self._call("expire", table, keep=keep)

    def tag(self, table: Table, name: str) -> None:
        """Tags the newest snapshot."""
        self._call("tag", table, name=name)

    def branch(self, table: Table, name: str, tag: str) -> None:
        self._call("branch", table, name=name, tag=tag)
