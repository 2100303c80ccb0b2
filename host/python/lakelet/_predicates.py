"""deltalake's ways to choose rows and values, as the component's SQL and parameters."""

import glob
import os
import re
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Any, TypeAlias

from lakelet._dicts import builtin
from lakelet._parameters import by_name
from lakelet.errors import InvalidInputError

Comparison: TypeAlias = tuple[str, str, object]
Filters: TypeAlias = str | Sequence[Comparison] | Sequence[Sequence[Comparison]]
"""SQL, or comparisons that must all hold, or lists of those of which one must."""

_OPERATORS = ("=", "==", "!=", "<", "<=", ">", ">=", "in", "not in")


def quoted(column: str) -> str:
    return '"' + column.replace('"', '""') + '"'


def assignments(updates: Mapping[str, str]) -> list[str]:
    if not all(isinstance(it, str) for it in (*updates, *updates.values())):
        raise TypeError("`updates` maps columns to SQL; for plain values, pass `new_values`")
    # deltalake takes a name in backticks, too.
    return [quoted(re.sub(r"^`(.*)`$", r"\1", name)) + " = " + sql for name, sql in updates.items()]


def bind(settings: dict[str, Any], value: object) -> str:
    """Adds a parameter, and gives its placeholder."""
    parameters = by_name(settings.get("parameters") or {})
    name = f"lakelet_{len(parameters)}"
    settings["parameters"] = parameters | {name: value}
    return f"${name}"


def with_predicate(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Gives `predicate` the component's name."""
    rest = dict(settings)
    if (predicate := rest.pop("predicate", None)) is not None:
        if rest.get("where") is not None:
            raise InvalidInputError("`predicate` and `where` are the same; pass one of them")
        rest["where"] = predicate
    return rest


def with_filters(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Adds `filters` to `where`."""
    rest = dict(settings)
    filters = rest.pop("filters", None)
    if not isinstance(filters, str | Sequence | None):
        raise TypeError("`filters` is SQL, or a list of tuples such as ('id', '>', 5)")
    if isinstance(filters, str) or filters:
        sql = filters if isinstance(filters, str) else _disjunction(rest, filters)
        # A line's end closes any comment.
        rest["where"] = sql if rest.get("where") is None else f"({rest['where']}\n) AND ({sql}\n)"
    return rest


def _disjunction(settings: dict[str, Any], filters: Sequence[Any]) -> str:
    groups = [filters] if all(map(_is_comparison, filters)) else filters
    if not all(isinstance(it, Sequence) and it and all(map(_is_comparison, it)) for it in groups):
        raise InvalidInputError(
            "`filters` is a list of (column, operator, value), or a list of such lists"
        )
    terms = (" AND ".join(_compare(settings, *each) for each in group) for group in groups)
    return " OR ".join(terms)


def _is_comparison(given: object) -> bool:
    return isinstance(given, tuple | list) and len(given) == 3 and isinstance(given[0], str)


def _compare(settings: dict[str, Any], name: str, operator: str, value: Any) -> str:
    """As in deltalake, `=`, `!=` and `in` find nulls by None, and `not in` follows SQL."""
    if operator not in _OPERATORS:
        raise InvalidInputError(f"an operator is one of {', '.join(_OPERATORS)}, not {operator!r}")
    # NumPy's arrays and pandas' series.
    value = list(map(builtin, value)) if getattr(value, "ndim", 0) else builtin(value)
    takes_list = operator.endswith("in")
    if takes_list != isinstance(value, list | tuple | range | Set):
        raise InvalidInputError(f"`{operator}` takes {'a list' if takes_list else 'one value'}")
    column = quoted(name)
    if operator == "not in":
        return f"{column} NOT IN ({bind(settings, value)})" if value else "TRUE"
    if operator == "in":
        values = [each for each in value if each is not None]
        sql = f"{column} IN ({bind(settings, values)})" if values else "FALSE"
        return sql if len(values) == len(value) else f"({sql} OR {column} IS NULL)"
    if value is None and operator in ("=", "==", "!="):
        return f"{column} IS {'NOT NULL' if operator == '!=' else 'NULL'}"
    return f"{column} {operator} {bind(settings, value)}"


def is_predicate(text: str) -> bool:
    """Whether a text is SQL, and not the path, glob or URL of files."""
    path = os.path.expanduser(text)  # noqa: PTH111
    if text == "-" or re.match(r"\w+://", text) or (text and os.path.lexists(path)):
        return False
    if re.search(r"[\s<>(']", text) is None and ("/" in text or Path(text).suffix[1:2].isalpha()):
        return False
    return next(glob.iglob(path, recursive=True), None) is None  # noqa: PTH207
