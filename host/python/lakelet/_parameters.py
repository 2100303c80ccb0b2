"""Python's values as the typed parameters of expressions."""

from collections.abc import Mapping, Sequence, Set
from datetime import UTC, date, datetime, time
from decimal import Decimal
from numbers import Integral, Real

from lakelet._dicts import builtin


def _typed(value: object) -> str:
    if (value := builtin(value)) is None:
        return "null"
    if isinstance(value, str):
        return "text:" + value
    if isinstance(value, bool):
        return f"boolean:{value}"
    if isinstance(value, Integral):
        return f"integer:{int(value)}"
    if isinstance(value, Decimal):
        return f"decimal:{value:f}"
    if isinstance(value, Real):
        return f"double:{float(value)!r}"
    if isinstance(value, bytes | bytearray | memoryview):
        return f"bytes:{value.hex()}"
    if isinstance(value, datetime):
        if value.utcoffset() is None:
            return f"timestamp:{value.isoformat()}"
        return f"instant:{value.astimezone(UTC).isoformat()}"
    if isinstance(value, date):
        return f"date:{value.isoformat()}"
    if isinstance(value, time):
        return f"time:{value.isoformat()}"
    if isinstance(value, Sequence | Set):
        members = (_typed(each).replace("%", "%25").replace(",", "%2C") for each in value)
        return "list:" + ",".join(members)
    raise TypeError(f"a parameter cannot be of type {type(value).__name__}")


def by_name(parameters: object) -> dict[object, object]:
    """Takes a mapping of values, or a sequence, whose first is `$1`."""
    if isinstance(parameters, Sequence) and not isinstance(parameters, str | bytes):
        parameters = dict(enumerate(parameters, 1))
    if not isinstance(parameters, Mapping):
        raise TypeError("parameters are a mapping or a list")
    return dict(parameters)


def spelled(parameters: object) -> dict[str, str]:
    return {f"parameter.{name}": _typed(value) for name, value in by_name(parameters).items()}
