"""The PostgreSQL extension as a host of the conformance suite."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from harness import values
from harness.databases import host_errors, quoted
from harness.javascript import definition_json
from harness.plugin_hosts import SqlSubject
from harness.postgres_host import declare_server, options_sql
from harness.tables import Definition, Table


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def _from_text(kind: Any, text: str | None) -> Any:
    is_json = kind.to_arrow().num_fields or kind.name in (
        "BOOLEAN",
        "TINYINT",
        "SMALLINT",
        "INT",
        "BIGINT",
    )
    if text is None or is_json:
        return text and json.loads(text)
    return text.removeprefix("0x") if kind.to_arrow() == "binary" else text


@dataclass(frozen=True)
class PostgresSubject(SqlSubject):
    """Its columns are text, which takes any value as the suite spells it."""

    database: Any
    table: Table

    @contextmanager
    def _declared(self, names: Iterable[str], **options: Any) -> Iterator[tuple[Any, str]]:
        name, columns = f"t_{uuid.uuid4().hex}", ", ".join(f"{it} text" for it in names)
        given = options_sql({"table": "test.t"} | options)
        with host_errors(), closing(self.database.connect(as_admin=True)) as db:
            db.execute(f"CREATE FOREIGN TABLE {name} ({columns}) SERVER lake OPTIONS ({given})")
            yield db, name

    def _create(self, definition: Definition) -> None:
        given = definition_json(definition)
        settings = {"primary_key": given["primaryKey"], "partition_by": given["partitionBy"]}
        settings = {name: value for name, value in settings.items() if value}
        self.report("create", schema=definition.schema, option=definition.options, **settings)

    def report(self, call: str, **options: Any) -> Any:
        with self._declared([]) as (db, name):
            arguments = [name, call, json.dumps(options)]
            return db.execute("SELECT lakelet.call(%s, %s, %s)", arguments).fetchone()[0]

    def write(self, rows: list[Any], **options: Any) -> None:
        self._write(rows, **options)

    def _write(self, rows: list[Any], overwrite: bool = False, row_kind: str | None = None) -> None:
        names = list({name: None for row in rows for name in row})
        if overwrite:
            keys = self.table.schema()["partitionKeys"]
            self.report("truncate", partition={key: [row[key] for row in rows] for key in keys})
        with self._declared(names) as (db, name):
            if row_kind == "delete":
                db.execute(
                    f"DELETE FROM {name} WHERE id = ANY (%s)", [[str(it["id"]) for it in rows]]
                )
                return
            with db.cursor().copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row([_as_text(row.get(it)) for it in names])

    def write_arrow(self, rows: Any) -> None:
        self.write(values.from_arrow(rows))

    def rows(
        self, columns: Any = None, partition: Any = None, limit: Any = "ALL", **point: Any
    ) -> Any:
        kinds = self.table.columns()
        tests = [
            "true",
            *(f"{name} = {quoted(value)}" for name, value in (partition or {}).items()),
        ]
        with self._declared(kinds, **point) as (db, name):
            kinds = {it: kinds[it] for it in columns or kinds}
            query = (
                f"SELECT {', '.join(kinds)} FROM {name} WHERE {' AND '.join(tests)} LIMIT {limit}"
            )
            found = [
                dict(zip(kinds, map(_from_text, kinds.values(), row), strict=True))
                for row in db.execute(query)
            ]
        return values.from_arrow(values.to_arrow(kinds, found))

    def install(self) -> "PostgresSubject":
        with closing(self.database.connect(as_admin=True)) as db:
            db.execute("CREATE EXTENSION lakelet")
            declare_server(db, self.table.warehouse)
        return self
