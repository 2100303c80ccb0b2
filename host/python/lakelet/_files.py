"""Files, folders and globs as rows. The library finds, reads and checks them."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict, Unpack

from lakelet import _native
from lakelet._place import Place
from lakelet._settings import Committing, Location, decode, encode, of_commit, take
from lakelet._warnings import heeded, warn
from lakelet._writer import Message, merges_schema
from lakelet.contract import CommitReport, Names, PrepareReport

if TYPE_CHECKING:
    import pyarrow

Files: TypeAlias = Location | Sequence[Location]
"""The path or store URL of a file, a folder or a glob, or a list of those."""


class Decoding(TypedDict, total=False):
    """The command's flags for reading files, so `date_order="dmy"` is `--date-order dmy`."""

    format: (
        Literal["csv", "tsv", "json", "jsonl", "excel", "parquet", "arrow", "avro", "orc"]
        | Literal["debezium-json", "debezium-avro", "canal-json", "maxwell-json"]
        | None
    )
    delimiter: str | None
    dialect: Literal["csv", "unquoted", "spark", "postgres", "mysql"] | None
    null: str | Sequence[str] | None
    sheet: str | None
    encoding: str | None
    date_order: Literal["dmy", "mdy"] | None
    decimal_mark: Literal[".", ","] | None
    epoch_unit: Literal["s", "ms", "us", "ns"] | None
    truncate_fractions: bool
    skip_rows: int | None
    no_header: bool
    empty_rows: Literal["skip", "null"] | None
    no_end_marker: bool
    source_table: str | None
    decimals: Literal["base64", "digits"] | None
    infer_types: bool
    schema_registry: str | None


class Reading(Decoding, total=False):
    blob_paths: str | Sequence[str] | None


def files_of(data: Any) -> list[str] | None:
    """None unless `data` is one path or a list of them."""
    several = data if isinstance(data, Sequence) and not isinstance(data, str) else [data]
    if several and all(isinstance(each, str | os.PathLike) for each in several):
        return list(map(_spelled, several))
    return None


def _spelled(location: Location) -> str:
    """It stays relative, since the `key=value` folders above it would give columns."""
    text = os.fsdecode(location)
    return str(Path(text).expanduser()) if text.startswith("~/") else text


def _listed(texts: str | Sequence[str] | None) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or [])


def _load_of(files: list[str], settings: Mapping[str, Any]) -> _native.Load:
    rest = dict(settings)
    decoding = {name: it for name, it in take(rest, Decoding).items() if it is not None}
    decoding["null"] = _listed(decoding.get("null"))
    blob_paths, merges = _listed(rest.pop("blob_paths", None)), merges_schema(rest)
    return _native.Load(files, json.dumps(decoding), encode(rest), merges, blob_paths)


def commit_files(
    place: Place,
    files: list[str],
    settings: Mapping[str, Any],
    definition: Mapping[str, Any] | None = None,
) -> CommitReport:
    """With a `definition`, it makes the table if that is missing."""
    rest = dict(settings)
    committing = encode(of_commit(take(rest, Committing)))
    stated = None if definition is None else encode(definition)
    report, texts = _load_of(files, rest).commit(place.location, place.opening, committing, stated)
    warn(place.location, texts)
    return heeded(decode(CommitReport, report))


def prepare_files(place: Place, files: list[str], settings: Mapping[str, Any]) -> Message:
    (data, report), texts = _load_of(files, settings).prepare(place.location, place.opening)
    warn(place.location, texts)
    return Message(data, decode(PrepareReport, report))


def infer_schema(
    files: Files,
    *,
    primary_key: Names | None = None,
    partition_by: Names | None = None,
    storage_options: Mapping[str, object] | None = None,
    **decoding: Unpack[Decoding],
) -> "pyarrow.Schema":
    """The columns that `write` would give a new table. It reads all rows, and writes nothing.

    In key and partition columns, distinct spellings such as `1` and `1.0` stay distinct.
    """
    import pyarrow

    names = files_of(files)
    if names is None:
        raise TypeError("files must be a path or a list of at least one")
    keys = encode({"primary_key": primary_key, "partition_by": partition_by})
    schema, texts = _load_of(names, decoding).infer_schema(
        encode({"storage": storage_options}), keys
    )
    warn("infer_schema", texts)
    return pyarrow.schema(schema)
