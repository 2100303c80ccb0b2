"""Transactions that take rows piece by piece."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Self, Unpack

from lakelet import _native
from lakelet._settings import Committing, Location, Report, decode, encode, of_commit
from lakelet._sources import ArrowData, Source, batches_of, sources_of
from lakelet._warnings import heeded
from lakelet.contract import CommitReport, PrepareReport
from lakelet.errors import InvalidInputError


@dataclass(frozen=True)
class Message:
    """A prepared transaction. Pickle it, or send `bytes(message)` to any other lakelet."""

    data: bytes = field(repr=False)
    report: Report = field(default_factory=dict, compare=False)

    def __bytes__(self) -> bytes:
        return self.data


def joined(messages: Message | bytes | Iterable[Message | bytes]) -> list[bytes]:
    several = [messages] if isinstance(messages, Message | bytes) else list(messages)
    if not all(isinstance(each, Message | bytes) for each in several):
        raise TypeError("a message is what `prepare` gave, or its bytes")
    return list(map(bytes, several))


def merges_schema(settings: dict[str, Any]) -> bool:
    """Moves out `schema_mode`."""
    mode = settings.pop("schema_mode", None)
    if mode not in (None, "merge"):
        raise InvalidInputError(f'schema_mode is "merge" or None, not {mode!r}')
    return mode is not None


def are_events(settings: dict[str, Any]) -> bool:
    return str(settings.get("format")).endswith("-json")


class Writer:
    """Writes one transaction after another. `commit`, `prepare` and `abort` each end one.

    After a failed write, every call fails until `abort`. Leaving a `with` block closes it.
    """

    def __init__(self, table: _native.Table, settings: dict[str, Any]) -> None:
        self._table, self._settings = table, dict(settings)
        self._merges_schema = merges_schema(self._settings)
        if self._merges_schema and are_events(self._settings):
            raise InvalidInputError('with events, schema_mode="merge" needs them in files')
        self._has_failed = self._is_open = False
        # The columns that it computes may only come with the merged schema.
        is_early = self._merges_schema and self._settings.get("compute")
        self._made = None if is_early else table.writer(encode(self._settings))

    @property
    def _writer(self) -> _native.Writer:
        if self._made is None:
            self._made = self._table.writer(encode(self._settings))
        return self._made

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Aborts the open transaction, unless that may have been committed."""
        if self._made:
            self._made.close()

    def write(self, data: ArrowData) -> None:
        """Adds rows, matched to the table's columns by name."""
        self._write_sources(sources_of(data))

    def _write_sources(self, sources: Iterable[Source]) -> None:
        is_first = not self._is_open
        with self._taking_rows():
            for source in sources:
                if self._merges_schema and is_first:
                    self._merge_schema(source)
                is_first = False
                source.send(self._writer, self._table)

    def _merge_schema(self, source: Source) -> None:
        columns, sample = source.sample()
        columns = columns.with_integers(self._table.schema(), sample).loosened()
        columns = columns.without(self._settings.get("row_kind_column") or "")
        settings = {"deferred": True, "write_compute": self._settings.get("compute")}
        self._table.merge_schema(columns, encode(settings))

    def begin_file(self, path: Location) -> None:
        """The next rows come from this path. Its `key=value` folders fill columns they lack."""
        self._check()
        self._writer.begin_file(os.fsdecode(path))

    def write_json_lines(self, lines: str | bytes) -> None:
        """Adds whole lines, with one JSON object on each."""
        with self._taking_rows():
            self._writer.write_json_lines(lines.encode() if isinstance(lines, str) else lines)

    def _route(self, rows: ArrowData) -> _native.Batch | None:
        source = batches_of(rows)
        assert source
        return self._writer.route(source.columns, list(source.batches))

    @contextmanager
    def _taking_rows(self) -> Iterator[None]:
        self._check()
        # The library knows nothing of rows that failed to arrive, and would commit the rest.
        self._has_failed = self._is_open = True
        yield
        self._has_failed = False

    def _check(self) -> None:
        if self._has_failed:
            raise InvalidInputError("an earlier write failed; abort this transaction")

    def keep_alive(self) -> None:
        """Extends the transaction's life by its `ttl`, as a write does."""
        self._writer.keep_alive()

    def commit(self, **settings: Unpack[Committing]) -> CommitReport:
        """Commits the rows in one phase."""
        self._check()
        report = self._writer.commit(encode(of_commit(settings)))
        self._is_open = False
        return heeded(decode(CommitReport, report))

    def prepare(self) -> Message:
        """Phase one: makes the rows durable but not visible."""
        self._check()
        data, report = self._writer.prepare()
        self._is_open = False
        return Message(data, decode(PrepareReport, report))

    def abort(self) -> None:
        """Discards the rows since the last transaction ended, their files, and any failure."""
        if self._made:
            self._made.abort()
        self._has_failed = self._is_open = False
