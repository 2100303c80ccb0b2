"""A table, and the ways in and out for its rows."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, Unpack, overload

from lakelet import _native
from lakelet._arrow import ArrowSchema, Scan, columns_of
from lakelet._dicts import Dicts, builtin, is_nan
from lakelet._files import Decoding, Files, Reading, commit_files, files_of, prepare_files
from lakelet._merger import Merger
from lakelet._place import Opening, Place
from lakelet._predicates import (
    Filters,
    assignments,
    bind,
    is_predicate,
    with_filters,
    with_predicate,
)
from lakelet._settings import (
    OR_OPEN,
    Committing,
    Loading,
    Location,
    Truncating,
    check_names,
    decode,
    encode,
    of_commit,
    of_definition,
    take,
)
from lakelet._sources import ArrowData, Source, sources_of
from lakelet._upkeep import Upkeep
from lakelet._warnings import heeded
from lakelet._writer import Message, Writer, are_events, joined
from lakelet.contract import (
    AbortReport,
    AlterReport,
    ChangesSettings,
    CommitIdentity,
    CommitReport,
    CommitterSettings,
    DefinitionSettings,
    EraseReport,
    EraseSettings,
    EventSettings,
    Filter,
    MergeClauses,
    Names,
    Partitions,
    ScanSettings,
    Size,
    UpdateSettings,
    WriterSettings,
)
from lakelet.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    import pandas
    import pyarrow


class Creating(DefinitionSettings, Opening, total=False):
    compute: str | Sequence[str] | None


# The `format` of files has more values than that of a writer, and the first base decides.
class Writing(Reading, Loading, total=False):  # type: ignore[misc]
    predicate: str | None


class Merging(MergeClauses, Filter, CommitterSettings, CommitIdentity, Decoding, total=False):
    memory: Size | None
    missing_columns: Literal["null"] | None
    compute: Names | None
    schema_mode: Literal["merge"] | None
    merge_schema: bool


class Scanning(ScanSettings, total=False):
    filters: Filters | None


class Following(ChangesSettings, total=False):
    filters: Filters | None


class Preparing(Reading, WriterSettings, total=False):  # type: ignore[misc]
    pass


class CreatingAndWriting(DefinitionSettings, Opening, Writing, total=False):
    pass


class Table(Upkeep):
    """A Paimon table at a path or URL, or `database.table` in a `catalog`.

    Every call sees the newest snapshot. Threads may share a table, and it pickles, with the
    credentials that it was given.
    """

    def __init__(self, location: Location, **opening: Unpack[Opening]) -> None:
        self._place = Place(location, opening)
        self._place.give_back(self._place.announce(self._place.take()))

    def __repr__(self) -> str:
        return f"Table({self.location!r})"

    @property
    def location(self) -> str:
        return self._place.location

    @classmethod
    def create(
        cls,
        location: Location,
        schema: str | ArrowSchema,
        *,
        if_not_exists: bool = False,
        **settings: Unpack[Creating],
    ) -> Self:
        """`schema` is Arrow's, or SQL such as `id BIGINT NOT NULL, tags ARRAY<STRING>`.

        With `if_not_exists`, a table that is there must have the stated keys and options.
        """
        opening: dict[str, Any] = dict(settings)
        definition = of_definition(take(opening, DefinitionSettings))
        definition["compute"] = opening.pop("compute", None)
        place = Place(location, opening)
        stated = encode(definition, OR_OPEN if if_not_exists else {})
        table = _native.Table.create(place.location, place.opening, columns_of(schema), stated)
        place.give_back(place.announce(table))
        return cls._at(place)

    @classmethod
    def _at(cls, place: Place) -> Self:
        this = cls.__new__(cls)
        this._place = place
        return this

    def schema(self) -> "pyarrow.Schema":
        import pyarrow

        with self._place.borrow() as table:
            return pyarrow.schema(table.schema())

    def merge_schema(
        self, schema: str | ArrowSchema, *, beside_live_writer: bool | None = None
    ) -> AlterReport:
        """Adds and widens columns until the table can hold these."""
        settings = encode({"beside_live_writer": beside_live_writer})
        with self._place.borrow() as table:
            return decode(AlterReport, table.merge_schema(columns_of(schema), settings))

    def write(self, data: ArrowData | Files, **settings: Unpack[Writing]) -> CommitReport:
        """Appends or upserts rows as one atomic commit. They are streamed, not collected.

        `data` may also name files, folders and globs, as a path or a list of paths.
        """
        check_names(settings, Writing)
        return self._write(data, _of_write(settings))

    def _write(self, data: ArrowData | Files, settings: dict[str, Any]) -> CommitReport:
        if files := files_of(data):
            return commit_files(self._place, files, settings)
        with self._place.borrow() as table:
            return _load(table, sources_of(data), settings)

    def overwrite(self, data: ArrowData | Files, **settings: Unpack[Writing]) -> CommitReport:
        """Replaces all rows, or those that `predicate`, `partition` or `overwrite_scope` says."""
        settings["mode"] = "overwrite"
        return self.write(data, **settings)

    def delete(
        self, keys: ArrowData | Files | None = None, **settings: Unpack[Writing]
    ) -> CommitReport:
        """Removes the rows for which `predicate` is true, or those with these primary keys.

        A text in place of `keys` is the predicate, unless it names files.
        """
        if isinstance(keys, str) and settings.get("predicate") is None and is_predicate(keys):
            keys, settings["predicate"] = None, keys
        if keys is None:
            return heeded(self.delete_where(**with_predicate(settings)))
        if settings.get("predicate") is not None or settings.get("where") is not None:
            raise InvalidInputError("a delete takes keys or a predicate, not both")
        settings["row_kind"] = "delete"
        return self.write(keys, **settings)

    def update(
        self,
        updates: Mapping[str, str] | None = None,
        new_values: Mapping[str, object] | None = None,
        predicate: str | None = None,
        **settings: Unpack[UpdateSettings],
    ) -> CommitReport:
        """Changes the rows for which `predicate` is true, or all rows.

        `updates` maps columns to SQL, and `new_values` maps them to plain values.
        """
        rest = with_predicate({**settings, "predicate": predicate})
        values = {name: self._settled(name, value) for name, value in (new_values or {}).items()}
        bound = {name: bind(rest, value) for name, value in values.items()}
        own = [rest["set"]] if isinstance(rest.get("set"), str) else rest.get("set") or []
        rest["set"] = [*own, *assignments(updates or {}), *assignments(bound)]
        return heeded(super().update(**rest))

    def _settled(self, column: str, value: object) -> object:
        """As in dicts, NaN is a missing value unless the column has floats."""
        if not is_nan(builtin(value)):
            return value
        with self._place.borrow() as table:
            return float("nan") if table.schema().has_float_at([column.strip("`")]) else None

    def erase(self, predicate: str | None = None, **settings: Unpack[EraseSettings]) -> EraseReport:
        """Removes the rows that match from every file, and the snapshots that had them."""
        return super().erase(**with_predicate({**settings, "predicate": predicate}))

    @overload
    def merge(
        self,
        data: ArrowData | Files,
        on: Names | None = None,
        *,
        delete: bool = False,
        **settings: Unpack[Merging],
    ) -> CommitReport: ...

    @overload
    def merge(
        self,
        data: ArrowData | Files = ...,
        on: str = ...,
        source_alias: str | None = None,
        target_alias: str | None = None,
        *,
        source: ArrowData | Files = ...,
        predicate: str = ...,
        **settings: Unpack[Merging],
    ) -> Merger: ...

    def merge(
        self,
        data: ArrowData | Files | None = None,
        on: Names | None = None,
        source_alias: str | None = None,
        target_alias: str | None = None,
        *,
        delete: bool = False,
        source: ArrowData | Files | None = None,
        predicate: str | None = None,
        **settings: Unpack[Merging],
    ) -> CommitReport | Merger:
        """Updates the rows that match and inserts the rest, or deletes those that match.

        Columns that `data` lacks keep their values. `on` is by default the primary key.

        With a `predicate` or an alias it follows deltalake, and gives a `Merger` for the clauses.
        """
        check_names(settings, Merging)
        rows, rest = source if data is None else data, dict(settings)
        if rows is None or (data is not None and source is not None):
            raise TypeError("a merge takes its rows once, as `data` or as `source`")
        if rest.pop("merge_schema", False):
            rest["schema_mode"] = "merge"
        if predicate is None and source_alias is None and target_alias is None:
            matching: dict[str, Any] = {"merge": True} if on is None else {"on": on}
            return self._write(rows, rest | matching | {"row_kind": "delete" if delete else None})
        condition = on if predicate is None else predicate
        if not isinstance(condition, str) or (predicate is not None and on is not None):
            raise TypeError("a merge with aliases takes one `predicate`, in place of `on`")
        if delete or rest.keys() & {*MergeClauses.__annotations__, "where"}:
            raise TypeError("with a `predicate`, the clauses are methods of the merge's result")
        return Merger(
            lambda clauses: self._write(rows, rest | clauses), condition, source_alias, target_alias
        )

    def truncate(
        self, partition: Partitions | None = None, **settings: Unpack[Truncating]
    ) -> CommitReport:
        """Removes all rows, or those of some partitions."""
        return self._place.call(CommitReport, "truncate", {"partition": partition}, settings)

    def writer(
        self, *, schema_mode: Literal["merge"] | None = None, **settings: Unpack[WriterSettings]
    ) -> Writer:
        """For rows that come piece by piece, and for streams of commits."""
        return Writer(self._place.take(), {"schema_mode": schema_mode, **settings})

    def prepare(self, data: ArrowData | Files, **settings: Unpack[Preparing]) -> Message:
        """Phase one: makes the rows durable but not visible, for `ttl` (an hour by default)."""
        lasting = {**settings, "ttl": settings.get("ttl") or "1h"}
        if files := files_of(data):
            return prepare_files(self._place, files, lasting)
        with self._place.borrow() as table, Writer(table, lasting) as writer:
            writer._write_sources(sources_of(data))
            return writer.prepare()

    def commit(
        self, messages: Message | bytes | Iterable[Message | bytes], **settings: Unpack[Committing]
    ) -> CommitReport:
        """Phase two: commits prepared transactions as one. Of equal keys, the later wins."""
        with self._place.borrow() as table:
            return heeded(
                decode(CommitReport, table.commit(joined(messages), encode(of_commit(settings))))
            )

    def abort(self, messages: Message | bytes | Iterable[Message | bytes]) -> AbortReport:
        """Voids prepared transactions and removes their files. Committed ones are left alone."""
        with self._place.borrow() as table:
            return decode(AbortReport, table.abort(joined(messages)))

    def last_identifier(self, user: str) -> int | None:
        """The highest identifier that a user has committed."""
        return self._place.call(dict[str, int | None], "last-identifier", {"user": user})[
            "identifier"
        ]

    def scan(self, **settings: Unpack[Scanning]) -> Scan:
        """The rows of the newest snapshot, or of an earlier one."""
        chosen = encode(with_filters(settings))
        return Scan(lambda: self._place.take().scan(chosen))

    def changes(
        self, start: int | None = None, end: int | None = None, **settings: Unpack[Following]
    ) -> Scan:
        """The changes of the snapshots `start` to `end`, with `_snapshot` and `_kind`."""
        chosen = encode({"from": start, "to": end}, with_filters(settings))
        return Scan(lambda: self._place.take().changes(chosen))

    def to_pyarrow_table(self, **settings: Unpack[Scanning]) -> "pyarrow.Table":
        return self.scan(**settings).to_pyarrow_table()

    def to_pandas(self, **settings: Unpack[Scanning]) -> "pandas.DataFrame":
        return self.scan(**settings).to_pandas()


def write(
    location: Location, data: ArrowData | Files, **settings: Unpack[CreatingAndWriting]
) -> CommitReport:
    """Like `Table.write`, but first makes the table from the rows' columns if it is not there.

    A table that is there must have the stated keys and options.
    """
    check_names(settings, CreatingAndWriting)
    if Path(location).is_file() and settings.get("catalog") is None:
        raise InvalidInputError(f"{location} is a file; name the table first, then the rows")
    rest = _of_write(settings)
    place, definition = (
        Place(location, take(rest, Opening)),
        of_definition(take(rest, DefinitionSettings)),
    )
    if files := files_of(data):
        return commit_files(place, files, rest, definition)
    sources = sources_of(data)
    first = next(sources, None)
    if first is None:
        return _load(place.announce(place.take()), [], rest)
    if are_events(rest):
        raise InvalidInputError("only files of events make a table; for others, use Table.write")
    if rest.get("row_kind") == "delete":
        raise InvalidInputError("the keys to delete cannot make a table; use Table.delete")
    columns = _columns_for(place, first).without(rest.get("row_kind_column") or "")
    stated = encode(definition, OR_OPEN, {"deferred": True, "write_compute": rest.get("compute")})
    table = _native.Table.create(place.location, place.opening, columns, stated)
    return _load(place.announce(table), chain([first], sources), rest)


def _of_write(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = with_predicate(given)
    if settings.get("where") is not None and settings.get("mode") != "overwrite":
        raise InvalidInputError(
            'a predicate chooses the rows to replace, so it needs mode="overwrite"'
        )
    return settings


def _columns_for(place: Place, source: Source) -> _native.Schema:
    if isinstance(source, Dicts):
        # A table that is there takes dicts whose types could not be inferred.
        with suppress(NotFoundError):
            return place.take().schema()
    # That these rows have no nulls says nothing of the next.
    return source.schema().loosened()


def _load(table: _native.Table, rows: Iterable[Source], settings: dict[str, Any]) -> CommitReport:
    events = take(settings, EventSettings) if are_events(settings) else {}
    for name in (name for name, it in take(settings, Reading).items() if it is not None):
        raise InvalidInputError(f"`{name}` says how to read files, and these rows are not in one")
    committing = take(settings, Committing)
    # A mistake here should not cost the whole write.
    encode(of_commit(committing))
    with Writer(table, settings | events) as writer:
        writer._write_sources(rows)
        return writer.commit(**committing)
