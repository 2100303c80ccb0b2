"""DuckDB and SQLite, with their extensions loaded."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import apsw
import duckdb
import psycopg

from harness import values
from harness.columns import Type
from harness.hosts import HostError
from harness.tables import Definition, Table
from harness.tools import built_plugin
from harness.values import Row

_ERROR = re.compile(r"lakelet \[([\w-]+)\]: (?:row (\d+))?(?:, )?(?:column ([^:]+): )?")


def quoted(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def copy_target(table: object) -> str:
    """A table as DuckDB's COPY names it."""
    return quoted(f"paimon:{table}")


@contextmanager
def host_errors() -> Iterator[None]:
    """Finds the kind, row and column in the text of a SQL error."""
    try:
        yield
    except (apsw.Error, duckdb.Error, psycopg.Error) as error:
        if not (found := _ERROR.search(str(error))):
            raise
        place = {"row": found[2] and int(found[2]), "column": found[3]}
        raise HostError({"kind": found[1], "message": str(error)} | place) from None


def duckdb_literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{quoted(k)}: {duckdb_literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(duckdb_literal, value)) + "]"
    return quoted(value)


def connect_duckdb(table: Table | None = None) -> duckdb.DuckDBPyConnection:
    """With the storage settings for a table."""
    db = duckdb.connect(
        config={"allow_unsigned_extensions": True, "autoinstall_known_extensions": False}
    )
    db.load_extension(str(built_plugin("lakelet.duckdb_extension")))
    if table and table.warehouse.environment:
        db.execute(f"SET lakelet_storage = {duckdb_literal(table.warehouse.environment)}")
    return db


def connect_sqlite(table: Table | None = None, file: object = ":memory:") -> apsw.Connection:
    """With the storage settings for a table."""
    db = apsw.Connection(str(file))
    db.enable_load_extension(True)
    db.load_extension(str(built_plugin("lakelet_sqlite.so")))
    for setting in table.warehouse.environment.items() if table else []:
        db.execute("SELECT lakelet_storage(?, ?)", setting).fetchall()
    return db


def declare(
    db: apsw.Connection,
    table: Table,
    definition: Definition | None = None,
    name: str = "t",
    **more: Any,
) -> None:
    """Makes a virtual table, and with a definition also the Paimon table."""
    if definition:
        more |= {"schema": definition.schema}
        more |= {"primary_key": definition.primary_key, "partition_by": definition.partition_by}
        more |= {f"option.{key}": value for key, value in definition.spelled_options().items()}
    arguments = [
        quoted(table),
        *(f"{quoted(key)} = {quoted(value)}" for key, value in more.items() if value),
    ]
    db.execute(f"CREATE VIRTUAL TABLE {name} USING lakelet({', '.join(arguments)})")


def to_sqlite(kind: Type, value: Any) -> Any:
    """From the form of `harness.values`."""
    if isinstance(value, dict | list):
        return json.dumps(value)
    return bytes.fromhex(value) if isinstance(value, str) and "BINARY" in _family(kind) else value


def _family(kind: Type) -> str:
    return "BINARY" if kind.name == "BYTES" else kind.name


def _from_sqlite(kind: Type, value: Any) -> Any:
    if value is None:
        return None
    if kind.children:
        return json.loads(value, parse_float=str)
    if kind.name == "DECIMAL":
        return str(value)
    return (
        value.hex()
        if isinstance(value, bytes)
        else bool(value)
        if kind.name == "BOOLEAN"
        else value
    )


def sqlite_rows(db: apsw.Connection, columns: dict[str, Type], rest: str = "") -> list[Row]:
    """The rows of `t`, in the form of `harness.values`."""
    found = db.execute(f"SELECT {', '.join(columns)} FROM t {rest}")
    rows = [
        dict(zip(columns, map(_from_sqlite, columns.values(), row), strict=True)) for row in found
    ]
    return values.from_arrow(values.to_arrow(columns, rows))
