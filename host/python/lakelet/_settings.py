"""Keyword arguments, and their way to the component as settings."""

import json
import os
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from difflib import get_close_matches
from typing import Any, Literal, TypeAlias, TypeVar, cast

from lakelet import _parameters
from lakelet.contract import CommitSettings, CommitterSettings, TruncateSettings, WriterSettings
from lakelet.errors import InvalidInputError

Report: TypeAlias = Mapping[str, Any]
"""What any call did or found. It is a `dict`, and `lakelet.contract` has each call's members."""

Location: TypeAlias = str | os.PathLike[str]
Decoded = TypeVar("Decoded")

OR_OPEN: Mapping[str, object] = {"if_not_exists": True, "match_columns": "any"}
"""Has `create` open a table that exists, which must have the stated keys and options."""


class Committing(CommitterSettings, CommitSettings, total=False):
    mode: Literal["append", "overwrite"]
    overwrite_scope: Literal["table", "dynamic"] | None


class Truncating(CommitterSettings, TruncateSettings, total=False):
    pass


class Loading(WriterSettings, Committing, total=False):
    schema_mode: Literal["merge"] | None


_BORROWED = {
    "merge_schema": 'pass schema_mode="merge"',
    "overwrite_schema": "change the columns with Table.alter",
    "schema": "make the table with Table.create first",
    "sep": "did you mean `delimiter`?",
    "sheet_name": "did you mean `sheet`?",
    "skiprows": "did you mean `skip_rows`?",
}
"""What users of the command, pandas and deltalake type, and the way on."""


def check_names(settings: Mapping[str, object], group: type) -> None:
    """Refuses a keyword in Python's own spelling, which the component does not know."""
    for name in settings.keys() - group.__annotations__.keys():
        near = [f"did you mean `{it}`?" for it in get_close_matches(name, group.__annotations__, 1)]
        hints = [_BORROWED[name]] if name in _BORROWED else near
        error = InvalidInputError("; ".join([f"there is no setting `{name}`", *hints]))
        error.setting = name.replace("_", "-")
        raise error


def _spell(value: object) -> str:
    if isinstance(value, timedelta):
        return f"{value // timedelta(milliseconds=1)}ms"
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Decimal):
        return format(value, "f")
    raise TypeError(f"a setting cannot be of type {type(value).__name__}")


def _plain(value: object) -> object:
    return dict(value) if isinstance(value, Mapping) else _spell(value)


def encode(*groups: Mapping[str, object]) -> str:
    """None stands for the default. Only a list of groups can repeat a name."""
    given = [{name: it for name, it in group.items() if it is not None} for group in groups]
    for group in given:
        group.update(_parameters.spelled(group.pop("parameters", ())))
    return json.dumps(given, default=_plain)


def decode(kind: type[Decoded], report: str) -> Decoded:
    return cast(Decoded, json.loads(report))


def take(settings: dict[str, Any], group: type) -> dict[str, Any]:
    """Moves out the arguments that a TypedDict names."""
    return {name: settings.pop(name) for name in group.__annotations__ if name in settings}


def of_definition(given: Mapping[str, Any]) -> dict[str, Any]:
    return {"option" if name == "options" else name: value for name, value in given.items()}


def of_commit(given: Mapping[str, Any]) -> dict[str, Any]:
    settings = dict(given)
    mode, scope = settings.pop("mode", "append"), settings.pop("overwrite_scope", None)
    if mode not in ("append", "overwrite"):
        raise InvalidInputError(f'mode is "append" or "overwrite", not {mode!r}')
    has_partition = settings.get("partition") is not None
    if mode == "append" and (scope or has_partition):
        raise InvalidInputError('overwrite_scope and partition need mode="overwrite"')
    if mode == "overwrite":
        # deltalake and Spark replace the whole table, whatever Paimon's own default is.
        settings["overwrite"] = scope or has_partition or "table"
    return settings
