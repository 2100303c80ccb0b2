"""Random rows, and random SQL conditions over them that lakelet and DuckDB both understand."""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random

import duckdb
import pyarrow as pa

SCHEMA = (
    "id BIGINT NOT NULL, p INT NOT NULL, n INT, x DOUBLE, d DECIMAL(9, 2), s STRING, day DATE, "
    "t TIMESTAMP(6), b BOOLEAN, r ROW<a INT>"
)
TEXTS = ["", "a", "ab", "Ab%", "b_c", "é", "zebra crossing at the corner"]
FLOATS = [0.0, -0.0, 1.5, -2.25, float("nan"), float("inf")]


def rows(chance: Random, ids: list[int], era: int) -> pa.Table:
    """Each write has values of its own, so that statistics can tell the files apart."""

    def column(make: Callable[[], object]) -> list[object]:
        return [None if chance.random() < 0.1 else make() for _ in ids]

    def near() -> int:
        return era * 10 + chance.randrange(12)

    return pa.table(
        {
            "id": ids,
            "p": [id % 2 for id in ids],
            "n": column(near),
            "x": column(lambda: chance.choice(FLOATS[: 3 + era])),
            "d": column(lambda: Decimal(near() * 25) / 100),
            "s": column(lambda: chance.choice(TEXTS[era : era + 4])),
            "day": column(lambda: date(2023, 12, 20) + timedelta(near())),
            "t": column(lambda: datetime(2023, 12, 31) + timedelta(hours=near() * 3)),
            "b": column(lambda: chance.random() < era / 3),
            "r": column(lambda: {"a": near()}),
        }
    )


def condition(chance: Random, depth: int = 2, ids: int = 6000) -> str:
    pick = chance.choice
    if depth and chance.random() < 0.7:
        left, right = condition(chance, depth - 1, ids), condition(chance, depth - 1, ids)
        forms = ["({}) AND ({})", "({}) AND ({})", "({}) OR ({})", "NOT ({} AND {})"]
        return pick([*forms, "({} OR {}) IS NOT TRUE"]).format(left, right)
    n, key = chance.randrange(45), chance.randrange(ids)
    moment = f"'{datetime(2023, 12, 31) + timedelta(hours=n * 3)}'"
    day, text = f"'{date(2023, 12, 20) + timedelta(n)}'", f"'{pick(TEXTS)}'"
    subject, value = pick(
        [
            *[("id", key), ("n", n), ("n", n + 0.5), ("p", n % 3), ("d", n / 4), ("s", text)] * 3,
            *[("day", day), ("t", moment), ("t", f"DATE {day}"), ("CAST(t AS DATE)", day)] * 2,
            ("x", pick(["0", "1.5", "'NaN'::DOUBLE", "n", "-d"])),
            ("b", pick(["true", "(n > 9)"])),
            ("r.a", "n"),
            ("(id + p) % 7", "n // 5"),
            ("round(d * 1.5, 1)", "coalesce(n, 2.5)"),
            ("CASE WHEN n > 0 THEN 90 // n END", n),
            ("year(day)", 2024),
            ("date_trunc('day', t)", f"day + INTERVAL {n % 9} DAY"),
            ("upper(s) || CAST(n AS VARCHAR)", "'AB12'"),
            ("length(s)", "strpos(s, 'b')"),
        ]
    )
    return pick(
        [
            *(f"{subject} {sign} {value}" for sign in ["=", "=", "=", "<>", "<", "<=", ">", ">="]),
            f"{subject} IS {pick(['', 'NOT '])}DISTINCT FROM {value}",
            f"{subject} {pick(['', 'NOT '])}IN ({value}, {pick([value, 'NULL'])})",
            f"{subject} IS {pick(['', 'NOT '])}NULL",
            f"id BETWEEN {key} AND {key + n * 20}",
            f"s {pick(['LIKE', 'NOT LIKE', 'ILIKE'])} '{pick(['a%', '%b_', 'ab', 'z%g%'])}'",
        ]
    )


def unskippable(text: str) -> str:
    """Statistics decide nothing about a CASE."""
    return f"CASE WHEN id < 0 THEN false ELSE {text} END"


def copy_of(rows: pa.Table) -> duckdb.DuckDBPyConnection:
    """A table of DuckDB's own, so that Arrow evaluates no part of a filter."""
    database = duckdb.connect()
    database.register("given", rows)
    database.execute("CREATE TABLE copy AS FROM given")
    return database
