"""DuckDB and SQLite give the rows of a plain copy, and read only the files that they must.

LAKELET_PUSHDOWN_SEEDS asks for more random conditions.
"""

import os
import random
import shutil
import subprocess
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import apsw
import duckdb
import pyarrow as pa
import pytest

from harness.command import Lakelet
from harness.databases import connect_duckdb, connect_sqlite, quoted
from harness.tools import built_plugin

SEEDS = int(os.environ.get("LAKELET_PUSHDOWN_SEEDS", "80"))
SCHEMA = (
    "id BIGINT NOT NULL, p INT NOT NULL, n SMALLINT, x DOUBLE, f FLOAT, d DECIMAL(9, 2), s STRING, "
    "c CHAR(2), day DATE, t TIMESTAMP(3), z TIMESTAMP_LTZ(9), b BOOLEAN, y BYTES, "
    "w TIMESTAMP_LTZ(6)"
)
TEXTS = ["", " ", "05", "5", "10", "!", "a", "A", "a ", "a%b", "a_", "é", "Ā", "x' OR true"]
FLOATS = [0.0, -0.0, 0.1, 1.5, -2.25, float("nan"), float("inf")]
START = datetime(2024, 3, 9)
KINDS = {"append": [], "key": ["--primary-key=id,p", "-obucket=1", "-owrite-only=true"]}


def rows(era):
    """Each write has values of its own, so that statistics can tell the files apart."""
    chance, ids = random.Random(era), range(era * 30, era * 30 + 40)

    def column(make):
        return [None if chance.random() < 0.1 else make(era * 4 + chance.randrange(5)) for _ in ids]

    def moment(n):
        return START + timedelta(hours=n * 6, milliseconds=chance.choice([0, 0, 250]))

    return pa.table(
        {
            "id": ids,
            "p": [id % 3 for id in ids],
            "n": column(lambda n: n),
            "x": column(lambda n: FLOATS[n % 7]),
            "f": pa.array(column(lambda n: FLOATS[n % 7]), pa.float32()),
            "d": column(lambda n: Decimal(n * 10) / 100),
            "s": column(lambda n: TEXTS[n % len(TEXTS)]),
            "c": column(lambda n: ["ab", "a "][n % 2]),
            "day": column(lambda n: date(2024, 3, 1) + timedelta(n)),
            "t": column(moment),
            "z": column(lambda n: moment(n).replace(tzinfo=UTC)),
            "w": column(lambda n: moment(n).replace(tzinfo=UTC)),
            "b": column(lambda n: n > 6),
            "y": column(lambda n: bytes([n * 15] * (n % 3))),
        }
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pushdown")
    lakelet = Lakelet(folder)
    for kind, flags in KINDS.items():
        lakelet.run("create", folder / kind, "--schema", SCHEMA, "--partition-by=p", *flags)
        for era in 0, 1, 2, 3, 3:
            lakelet.run("write", folder / kind, lakelet.save(rows(era)))
    return folder


@pytest.fixture
def thinned(made, lakelet, tmp_path):
    """An append table that has lost the files of all writes but its first."""
    table = shutil.copytree(made / "append", tmp_path / "thinned")
    kept = {file["path"] for file in lakelet.json("files", table, "--snapshot=1")["files"]}
    for path in table.glob("p=*/*/*"):
        if str(path.relative_to(table)) not in kept:
            path.unlink()
    return table


def condition(chance, constants, operators, depth=2):
    pick = chance.choice
    if depth and chance.random() < 0.5:
        parts = [condition(chance, constants, operators, depth - 1) for _ in range(2)]
        return pick(["({}) AND ({})", "({}) AND ({})", "({}) OR ({})", "NOT ({})"]).format(*parts)
    column, values = pick(list(constants(chance).items()))
    one, other, operator = pick(values), pick(values), pick(operators)
    return pick(
        [
            *[f"{column} {operator} {one}"] * 5,
            f"{one} {operator} {column}",
            f"{column} {pick(['', 'NOT '])}BETWEEN {one} AND {other}",
            f"{column} > {one} AND {column} < {other}",
            f"{column} {pick(['', '', 'NOT '])}IN ({one}, {other}, {pick([one, 'NULL'])})",
            f"{column} IS {pick(['', 'NOT '])}NULL",
        ]
    )


def shared_constants(chance):
    n = chance.randrange(18)
    day, moment = date(2024, 3, 1) + timedelta(n), START + timedelta(hours=n * 6)
    moments = [f"'{moment}'", f"'{moment}.25'", f"'{moment.date()}'", "'9999-12-31'"]
    texts = [quoted(text) for text in chance.sample(TEXTS, 3)]
    return {
        "id": [n * 7, n * 7 + 0.5, f"'{n}'", 2**63 - 1],
        "p": [n % 4],
        "n": [n, n + 0.5, f"{n}e0", 70000],
        "d": [n / 10, f"{n}e-1", n // 9, n / 10 + 0.001],
        "x": ["0", "-0.0", "0.1", "1.5", "-2.25e0"],
        "f": ["0", "0.1", "0.1e0", "1.5"],
        "s": texts,
        "s COLLATE NOCASE": texts,
        "c": ["'a'", "'a '", "'ab'"],
        "day": [f"'{day}'", f"'{day} 10:00:00'"],
        "t": moments,
        "z": moments,
        "b": ["true", "false"],
    }


def duckdb_constants(chance):
    found = shared_constants(chance)
    typed = [f"{kind} {found['t'][1]}" for kind in ("TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_NS")]
    found["day"] = [found["day"][0], *typed[:2], "DATE 'infinity'", "DATE '0044-03-15 (BC)'"]
    found["t"] = [*found["t"], *typed[:2], "DATE '2024-03-10'", "TIMESTAMP '-infinity'"]
    found["z"] = [*found["z"][:3], "'2024-03-10 00:00:00.000000001+00'"]
    found["w"] = [*found["z"][:3], typed[1]]
    found["id"].pop(2)
    casts = {"d::DECIMAL(9, 0)": ["1"], "TRY_CAST(n AS DECIMAL(1, 0))": ["5"], "d::INT": ["1"]}
    for column in "xf":
        found[column] += ["'nan'::DOUBLE", "'inf'::DOUBLE", "'-0'::DOUBLE", "0.1::FLOAT"]
    return found | {"y": ["''::BLOB", r"'\x87'::BLOB"], "t::DATE": ["DATE '2024-03-10'"]} | casts


def sqlite_constants(chance):
    found = shared_constants(chance)
    odd = ["5", "'5'", "' 5'", "5.0", "''", "'NaN'", "x'3c'", "NULL", "9e999", "'2024-02-31'"]
    found |= {"y": ["x''", "x'87'", "x'c3'"], "s COLLATE RTRIM": found["s"]}
    found["t"] = [*found["t"], "'2024-03'", "'2024-03-10T00:00:00'", "'2024-03-10 06:00'"]
    return {column: [*values, *values, chance.choice(odd)] for column, values in found.items()}


@pytest.mark.parametrize("kind", KINDS)
def test_duckdb_gives_the_rows_of_a_copy(made, kind):
    operators = ["=", "=", "<>", "<", "<=", ">", ">=", "IS NOT DISTINCT FROM", "IS DISTINCT FROM"]
    chance = random.Random(kind)
    texts = [condition(chance, duckdb_constants, operators) for _ in range(SEEDS)]
    texts += ["b", "NOT b", "s LIKE 'a%'", "starts_with(s, 'a_')", "s ILIKE 'a%'", "s LIKE 'a_%'"]
    with closing(connect_duckdb()) as db:
        db.execute("SET TimeZone = 'America/New_York'")
        db.execute(f"CREATE VIEW t AS FROM lakelet_scan({quoted(made / kind)})")
        db.execute("CREATE TABLE plain AS FROM t; SET threads = 1")
        for number, text in enumerate(texts):
            db.execute(f"SET default_collation = '{'binary' if number % 4 else 'nocase'}'")
            query = f"SELECT id FROM {{}} WHERE {text} ORDER BY id"
            expected = db.execute(query.format("plain")).fetchall()
            assert db.execute(query.format("t")).fetchall() == expected, text


def test_duckdb_shares_no_filter_between_scans_that_it_merges(made):
    many = f"n IN ({', '.join(map(str, range(0, 40, 2)))})"
    with closing(connect_duckdb()) as db:
        db.execute(f"CREATE VIEW t AS FROM lakelet_scan({quoted(made / 'append')})")
        db.execute("CREATE TABLE plain AS FROM t")
        for query in [
            f"SELECT id FROM {{0}} WHERE p = 0 AND {many} UNION ALL "
            f"SELECT id FROM {{0}} WHERE p = 1 AND {many}",
            f"SELECT id FROM {{0}} WHERE id < 9 AND ({many} OR b) UNION ALL "
            f"SELECT id FROM {{0}} WHERE id > 99 AND ({many} OR b)",
            "SELECT sum(id) FROM {0} WHERE p = 0 UNION ALL SELECT sum(id) FROM {0} WHERE p = 1",
            "WITH c AS (FROM {0} WHERE n > 3) SELECT a.id FROM c a JOIN c b ON a.id = b.id + 1 "
            "WHERE a.p = 1 AND b.p = 0",
            "SELECT id FROM (FROM {0} ORDER BY id LIMIT 5) WHERE p = 1",
        ]:
            expected = sorted(db.execute(query.format("plain")).fetchall())
            assert sorted(db.execute(query.format("t")).fetchall()) == expected != [], query


SKIPPING = [
    "id = 5",
    "id IN (1, 2, 3) AND p = 1",
    "id BETWEEN 3 AND 20 AND length(s) >= 0",
    "n < 3.5",
    "d <= 0.305",
    "day < '2024-03-04'",
    "t <= '2024-03-09 12:00:00' AND c <> 'a'",
    "id < 20 AND c >= 'a'",
    "s = '' AND id < 25",
]


def test_duckdb_reads_only_the_files_that_may_match(thinned):
    with closing(connect_duckdb()) as db:
        db.execute("SET TimeZone = 'UTC'")
        source = f"SELECT count(id) FROM lakelet_scan({quoted(thinned)})"
        for text in [*SKIPPING, "w < '2024-03-09 13:00:00+01'", "id = 1 OR t::DATE = '2024-03-09'"]:
            assert db.execute(f"{source} WHERE {text}").fetchone()[0] > 0, text
        db.execute(f"PREPARE lookup AS {source} WHERE id = $1")
        for id in 1, 2:
            assert db.execute(f"{source} WHERE id = ?", [id]).fetchall() == [(1,)]
            assert db.execute(f"EXECUTE lookup({id})").fetchall() == [(1,)]
            assert db.sql(source.replace("count(id)", "id")).filter(f"id = {id}").fetchall()
        with pytest.raises(duckdb.IOException, match="missing"):
            db.execute(f"{source} WHERE id = 50")


def with_copy(table, encoding="UTF-8"):
    """A connection with the virtual table `t`, and its rows in the ordinary table `plain`."""
    db = connect_sqlite()
    db.execute(f"PRAGMA encoding = '{encoding}'")
    db.execute(f"CREATE VIRTUAL TABLE t USING lakelet({quoted(table)})")
    columns = ", ".join(f"{row[1]} {row[2]}" for row in db.execute("PRAGMA table_info(t)"))
    db.execute(f"CREATE TABLE plain ({columns}); INSERT INTO plain SELECT * FROM t")
    return closing(db)


@pytest.mark.parametrize(("kind", "encoding"), [("append", "UTF-8"), ("key", "UTF-16le")])
def test_sqlite_gives_the_rows_of_a_copy(made, kind, encoding):
    chance, operators = random.Random(kind), ["=", "=", "<>", "<", "<=", ">", ">=", "IS", "IS NOT"]
    texts = [condition(chance, sqlite_constants, operators) for _ in range(3 * SEEDS)]
    queries = [f"SELECT id FROM {{0}} WHERE {text}" for text in texts]
    queries += [
        "SELECT id FROM {0} WHERE s IN (SELECT 'a' COLLATE NOCASE)",
        "SELECT id FROM {0} WHERE s IN (SELECT v FROM numeric)",
        "SELECT id FROM {0} WHERE s < (SELECT v FROM numeric WHERE v = '!')",
        "SELECT (SELECT count(*) FROM {0} WHERE s <= v) FROM numeric",
        "SELECT id FROM {0} WHERE s < 'a'",
        "SELECT id FROM {0} WHERE (p = 1 AND id > 95) OR (p = 1 AND n > 13) OR (p = 2 AND b)",
        "SELECT id FROM {0} WHERE (p = 1 AND id = 100) OR (p = 1 AND id IN (97, 100))",
        "SELECT id FROM {0} WHERE (id, p) IN (VALUES (1, 1), (100, 1), (2, 0))",
        "SELECT id FROM numeric CROSS JOIN {0} ON id = v AND p = 2",
        "SELECT coalesce(id, -1) FROM numeric FULL JOIN {0} ON p = v - 4 AND id > v * 20",
        "SELECT count(*) FROM (SELECT id FROM {0} LIMIT 7 OFFSET 3)",
        "SELECT count(*) FROM (SELECT id FROM {0} WHERE day > '2024-03-02' LIMIT 50 OFFSET 9)",
        "SELECT count(*) FROM (SELECT id FROM {0} WHERE id = n LIMIT 2)",
        "SELECT count(*) FROM (SELECT id FROM {0} LIMIT -1 OFFSET 3)",
    ]
    with with_copy(made / kind, encoding) as db:
        db.execute("CREATE TABLE numeric (v INT); INSERT INTO numeric VALUES (5), ('!'), ('a')")
        for query in queries:
            expected = sorted(db.execute(query.format("plain")))
            assert sorted(db.execute(query.format("t"))) == expected, query
        folded = "SELECT id FROM {} WHERE s IN (SELECT 'A' COLLATE NOCASE)"
        db.execute(f"CREATE TEMP VIEW folded AS {folded.format('t')}")
        expected = sorted(db.execute(folded.format("plain")))
        assert sorted(db.execute("SELECT * FROM folded")) == expected != []
        later = "SELECT id FROM t WHERE day > '2024-03-02'"
        assert list(db.execute(f"{later} LIMIT 30 OFFSET 2")) == list(db.execute(later))[2:32]


def test_sqlite_reads_only_the_files_that_may_match(thinned):
    create = f"CREATE VIRTUAL TABLE t USING lakelet({quoted(thinned)})"
    queries = [f"SELECT count(*) > 0 FROM t WHERE {text}" for text in SKIPPING]
    with closing(connect_sqlite()) as db:
        db.execute(create)
        assert [db.execute(query).get for query in queries] == [1] * len(queries)
        assert db.execute("SELECT id FROM t WHERE id = ?", [7]).get == 7
        with pytest.raises(apsw.Error, match="missing"):
            db.execute("SELECT id FROM t WHERE id = 50")
    shell = ["sqlite3", "-bail", "-cmd", f".load {quoted(built_plugin('lakelet_sqlite.so'))}"]
    script = ";\n".join([create, *queries, ""])
    printed = subprocess.run(shell, input=script, text=True, capture_output=True, check=True)
    assert printed.stdout.split() == ["1"] * len(queries)


def test_sqlite_changes_the_rows_that_it_would_in_a_copy(made, tmp_path):
    table = shutil.copytree(made / "key", tmp_path / "t")
    with with_copy(table) as db:
        for statement in [
            "UPDATE {} SET n = n + 1 WHERE id = 35 AND p = 2",
            "UPDATE {} SET s = 'new' WHERE (id = 4 AND p = 1) OR (id IN (4, 7) AND p = 1)",
            "DELETE FROM {} WHERE day > '2024-03-12' AND s IN ('a', '5', '')",
            "BEGIN; UPDATE {0} SET n = 99 WHERE n = 5; DELETE FROM {0} WHERE n = 99 AND p = 0; END",
        ]:
            for name in "plain", "t":
                db.execute(statement.format(name))
            expected = list(db.execute("SELECT * FROM plain ORDER BY id"))
            assert list(db.execute("SELECT * FROM t ORDER BY id")) == expected, statement
        for path in table.glob("p=0/*/*"):
            path.unlink()
        db.execute("DELETE FROM t WHERE id = 1 AND p > 0")
        assert db.changes() == 1
