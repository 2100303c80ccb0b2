"""One table in one store through one host, with the same calls for all.

A new host joins the conformance suite with a subclass of `Subject`, and a new store with a
line in `tests/conformance/conftest.py`.
"""

import base64
import json
import re
import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from harness import values
from harness.command import Lakelet, create_flags
from harness.javascript import Service, definition_json, lines, save_dump
from harness.tables import Definition, Table
from harness.values import Row


class HostError(Exception):
    def __init__(self, error: dict[str, Any]) -> None:
        super().__init__(error.get("stack") or error["message"])
        self.kind = error["kind"].replace("_", "-")
        self.row, self.column = error.get("row"), error.get("column")


class Subject(ABC):
    """Options have the names of the WIT's settings, with `_` for `-`. Failures are `HostError`."""

    @abstractmethod
    def stored(self) -> Table:
        """The table as it is now, where the oracles can read it."""

    @abstractmethod
    def create(self, definition: Definition) -> Any: ...

    @abstractmethod
    def write(self, rows: list[Row], **options: Any) -> Any: ...

    @abstractmethod
    def write_lines(self, text: str) -> Any: ...

    @abstractmethod
    def write_arrow(self, rows: pa.Table) -> Any: ...

    @abstractmethod
    def report(self, call: str, **options: Any) -> Any:
        """Makes one of the calls describe, log, files, verify, clean, compact and truncate."""

    @abstractmethod
    def rows(self, **options: Any) -> list[Row]:
        """The rows as the host gives them in JSON."""

    @abstractmethod
    def arrow_rows(self) -> list[Row]: ...


class LibrarySubject(Subject):
    """A host that also has two phases, reads changes, and gives a report of each write."""

    @abstractmethod
    def prepare(self, rows: list[Row], **options: Any) -> list[str]:
        """Gives the pieces of a message, which any subject of this host takes."""

    @abstractmethod
    def commit(self, messages: list[str], **options: Any) -> Any: ...

    @abstractmethod
    def abort(self, messages: list[str]) -> Any: ...

    @abstractmethod
    def last_identifier(self, user: str) -> Any: ...

    @abstractmethod
    def changes(self) -> list[Row]:
        """What a streaming reader sees, as the host gives it in JSON."""


def _stream(rows: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as stream:
        stream.write_table(rows)
    return bytes(sink.getvalue())


def _flags(options: dict[str, Any]) -> list[str]:
    renamed = {"user": "commit-user", "identifier": "commit-id"}
    flags = []
    for name, value in options.items():
        flag = "--" + renamed.get(name, name.replace("_", "-"))
        if name == "partition":
            flags += [f"{flag}={column}={each}" for column, each in value.items()]
        elif name == "row_kind":
            flags.append(f"--{value}")
        elif isinstance(value, list):
            flags.append(f"{flag}={','.join(value)}")
        else:
            flags.append(flag if value is True else f"{flag}={value}")
    return flags


@dataclass(frozen=True)
class RustSubject(LibrarySubject):
    """The Rust host, through the command."""

    lakelet: Lakelet
    table: Table

    def _run(self, verb: str, *args: object, stdin: bytes = b"") -> Any:
        result = self.lakelet.run(verb, self.table, *args, "--json", status=None, stdin=stdin)
        report = json.loads(result.data)
        if "error" in report:
            raise HostError(report["error"])
        return report

    def stored(self) -> Table:
        return self.table

    def create(self, definition: Definition) -> Any:
        return self._run("create", *create_flags(definition))

    def write(self, rows: list[Row], **options: Any) -> Any:
        return self.write_lines(lines(rows), *_flags(options))

    def write_lines(self, text: str, *flags: str) -> Any:
        return self._run("write", "-", "--format=jsonl", *flags, stdin=text.encode())

    def write_arrow(self, rows: pa.Table) -> Any:
        return self._run("write", "-", "--format=arrow", stdin=_stream(rows))

    def prepare(self, rows: list[Row], **options: Any) -> list[str]:
        message = Path(self.lakelet.folder, uuid.uuid4().hex)
        flags = ["--format=jsonl", "--out", message, *_flags(options)]
        self._run("prepare", "-", *flags, stdin=lines(rows).encode())
        return [str(message)]

    def commit(self, messages: list[str], **options: Any) -> Any:
        return self._run("commit", *messages, *_flags(options))

    def abort(self, messages: list[str]) -> Any:
        return self._run("abort", *messages)

    def report(self, call: str, **options: Any) -> Any:
        return self._run("show" if call == "describe" else call, *_flags(options))

    def last_identifier(self, user: str) -> Any:
        return self._run("show", "--commit-user", user)["last_commit_id"]

    def rows(self, **options: Any) -> list[Row]:
        output = self.lakelet.run("scan", self.table, "--format=jsonl", *_flags(options)).data
        return list(map(json.loads, output.splitlines()))

    def changes(self) -> list[Row]:
        output = self.lakelet.run("changes", self.table, "--format=jsonl").data
        return list(map(json.loads, output.splitlines()))

    def arrow_rows(self) -> list[Row]:
        return self.lakelet.rows(self.table)


@dataclass(frozen=True)
class JavaScriptSubject(LibrarySubject):
    """The JavaScript host, through tests/js/actions.js.

    With a store that the oracles cannot reach, `table` is a place on disk for a copy.
    """

    driver: Service
    store: str
    table: Table

    def call(self, action: str, options: dict[str, Any] | None = None, **arguments: Any) -> Any:
        location = str(self.table).lstrip("/" if self.store in ("r2", "opfs") else "")
        store = {"kind": self.store, "location": location}
        store_settings = {"settings": self.table.warehouse.environment}
        camel_case = {
            re.sub("_(.)", lambda found: found[1].upper(), name): value
            for name, value in (options or {}).items()
        }
        request = {"action": action, "store": store | store_settings, "options": camel_case}
        answer = self.driver.send("POST", "/", request | arguments).json
        if "error" in answer:
            raise HostError(answer["error"])
        return answer["result"]

    def stored(self) -> Table:
        is_within_reach = self.store in ("local", "s3")
        return self.table if is_within_reach else save_dump(self.call("dump"), self.table)

    def create(self, definition: Definition) -> Any:
        return self.call("create", definition=definition_json(definition))

    def write(self, rows: list[Row], **options: Any) -> Any:
        return self.call("write", options, rows=rows)

    def write_lines(self, text: str) -> Any:
        return self.call("write_lines", text=text)

    def write_arrow(self, rows: pa.Table) -> Any:
        return self.call("write_arrow", bytes=base64.b64encode(_stream(rows)).decode())

    def prepare(self, rows: list[Row], **options: Any) -> list[str]:
        return list(self.call("prepare", options, rows=rows))

    def commit(self, messages: list[str], **options: Any) -> Any:
        return self.call("commit", options, messages=messages)

    def abort(self, messages: list[str]) -> Any:
        return self.call("abort", messages=messages)

    def report(self, call: str, **options: Any) -> Any:
        return self.call(call, options)

    def last_identifier(self, user: str) -> Any:
        return self.call("last_identifier", user=user)

    def rows(self, **options: Any) -> list[Row]:
        return list(self.call("rows", options))

    def changes(self) -> list[Row]:
        return list(self.call("changes"))

    def arrow_rows(self) -> list[Row]:
        streams = (pa.ipc.open_stream(base64.b64decode(each)) for each in self.call("read_arrow"))
        return [row for stream in streams for row in values.from_arrow(stream.read_all())]
