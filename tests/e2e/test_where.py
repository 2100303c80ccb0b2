"""`--where` gives the rows that DuckDB gives on a copy, and reads no more than it must.

LAKELET_WHERE_SEEDS asks for more random conditions on each kind of table.
"""

import os
import random

import duckdb
import pyarrow as pa
import pytest

from harness import values
from harness.conditions import SCHEMA, condition, copy_of, rows, unskippable
from harness.tables import Definition

SEEDS = int(os.environ.get("LAKELET_WHERE_SEEDS", "12"))
KEY = ["--primary-key=id,p", "-owrite-only=true"]
INDEXES = ["-ofile-index.bitmap.columns=n,day,b,x", "-ofile-index.bloom-filter.columns=s,t,id"]
BTREE = [
    "-orow-tracking.enabled=true",
    "-odata-evolution.enabled=true",
    "-oglobal-index.btree.columns=n,s,t",
]
KINDS = {
    "append": [],
    "indexed": INDEXES,
    "orc": ["-ofile.format=orc", "-ometadata.stats-mode=truncate(1)"],
    "btree": BTREE,
    "fixed": [*KEY, "-obucket=2", *INDEXES],
    "dynamic": [*KEY, "-odynamic-bucket.target-row-num=1500"],
    "vectors": ["--primary-key=id,p", "-obucket=1", "-odeletion-vectors.enabled=true"],
    "partial": [*KEY, "-obucket=1", "-omerge-engine=partial-update"],
}


def make(lakelet, folder, flags):
    table, chance = folder / "t", random.Random(1)
    lakelet("create", table, "--schema", SCHEMA, "--partition-by=p", *flags)
    for era, ids in enumerate([range(4500), range(2000, 2600), range(5000, 6000), range(0, 90, 3)]):
        lakelet("write", table, lakelet.save(rows(chance, list(ids), era)))
    return table


def found(rows):
    return sorted(zip(rows["id"].to_pylist(), map(str, rows["n"].to_pylist()), strict=True))


@pytest.mark.parametrize("kind", KINDS)
def test_random_conditions_match_duckdb(lakelet, tmp_path, kind):
    table = make(lakelet, tmp_path, KINDS[kind])
    assert_matches_duckdb(lakelet, table, kind)


def test_files_that_java_wrote_are_skipped_rightly(lakelet, java, table):
    options = dict(flag.removeprefix("-o").split("=") for flag in INDEXES)
    lakelet.create(table, Definition(SCHEMA, partition_by="p", options=options))
    chance = random.Random(1)
    for era, ids in enumerate([range(2500), range(2500, 3000), range(5000, 5300), range(90)]):
        java.write(table, values.from_arrow(rows(chance, list(ids), era)))
    assert_matches_duckdb(lakelet, table, "java")
    for text, count in {"s = 'aa'": 0, "x = 1": 0, "s = 'a'": 4, "n = 25": 2}.items():
        assert len(lakelet.json("files", table, "--where", text)["files"]) == count, text


def assert_matches_duckdb(lakelet, table, kind):
    database = copy_of(lakelet.scan(table))
    for seed in range(SEEDS):
        text = condition(random.Random(f"{kind} {seed}"))
        expected = found(database.sql(f"SELECT id, n FROM copy WHERE {text}").to_arrow_table())
        for form in [text, unskippable(text)][: 1 + (seed % 3 == 0)]:
            assert found(lakelet.scan(table, "--columns=id,n", "--where", form)) == expected, form


@pytest.mark.parametrize(
    ("kind", "counts"),
    [
        ("append", {"p + 1 = 1": 4, "n = 25": 2, "CAST(t AS DATE) = '2023-12-31'": 2, "n < 0": 0}),
        ("indexed", {"s = 'aa'": 0, "x = 1": 0, "s = 'a'": 4}),
        ("btree", {"n = 25": 2, "s = 'aa'": 0}),
        # The older versions of a key must be read with the newest, whatever their values.
        ("fixed", {"id = 5500 AND p = 0": 1, "n = 25": 4, "n = 15": 12}),
        ("dynamic", {"id IN (2001, 5501) AND p = 0": 0, "id IN (2001, 5500) AND p = 0": 1}),
    ],
)
def test_files_are_skipped(lakelet, tmp_path, kind, counts):
    table = make(lakelet, tmp_path, KINDS[kind])
    total = len(lakelet.json("files", table)["files"])
    for text, count in counts.items():
        report = lakelet.json("files", table, "--where", text)
        assert (len(report["files"]), report["skipped"]["files"]) == (count, total - count), text


def test_pages_that_cannot_match_are_not_decoded(lakelet, tmp_path):
    table, ids = tmp_path / "t", list(range(100_000))
    given = lakelet.save(pa.table({"id": ids, "n": ids}))
    lakelet("write", table, given, "--create")
    failing = "1 // (n - 5) < 9 AND id = 90000"
    assert found(lakelet.scan(table, "--where", failing)) == [(90000, "90000")]
    error = lakelet.run("scan", table, "--where", failing.replace("90000", "5"), status=1).stderr
    assert "division by zero" in error


def test_changes_parameters_and_changed_columns(lakelet, tmp_path):
    table = tmp_path / "t"
    lakelet("write", table, lakelet.save(pa.table({"id": [1, 2], "n": [5, 6]})), "--create")
    later = pa.table({"id": [3, 4], "n": [5, 7], "s": ["it's", "x' OR true"]})
    lakelet("write", table, lakelet.save(later), "--merge-schema")
    chosen = lakelet.scan(table, "--where=s = $who", "--parameter=who=x' OR true")
    assert found(chosen) == [(4, "7")]
    assert found(lakelet.scan(table, "--where=s IS NULL")) == [(1, "5"), (2, "6")]
    changes = lakelet.changes(table, "--where=N = 5", "--columns=id")
    assert [(row["id"], row["_snapshot"]) for row in changes] == [(1, 1), (3, 2)]
    assert len(lakelet.changes(table, "--limit=3")) == 3


def test_long_conditions_work_and_deep_ones_are_refused(lakelet, tmp_path):
    table = tmp_path / "t"
    lakelet("write", table, lakelet.save(pa.table({"id": [1, 9000], "n": [5, 6]})), "--create")
    for text in [
        " OR ".join(f"id={id}" for id in range(8000)),
        " AND ".join(f"id+n<>{id}" for id in range(9000, 15000)),
        f"id IN ({','.join(map(str, range(9000)))})",
        "abs(" * 48 + "id" + ")" * 48 + " = 1",
        "CASE WHEN true THEN " * 48 + "id = 1" + " END" * 48,
        "id" + " + 0" * 48 + " = 1",
    ]:
        assert found(lakelet.scan(table, "--where", text)) == [(1, "5")], text[:40]
    for text in [
        *(
            start * 9000 + "1"
            for start in ["(", "NOT ", "abs(", "- ", "CASE WHEN ", "id IN (", "(SELECT "]
        ),
        *("id" + end * 9000 for end in [" + 1", " IS NULL", "::INT", "[1]"]),
        "position(" * 45 + "1" + ", 1)" * 45,
        "nullif(" * 45 + "id" + ", 1)" * 45,
    ]:
        error = lakelet.run("scan", table, "--where", text, status=1).stderr
        assert "in --where at" in error, (text[:40], error)


VALUES = r"""
-7 // 2; -7 % 2; 7.5 % 2; 1.5 / 2; 1e0 / 0; 1.25 * -1.5; 0.1::FLOAT = 0.1; 0.1::FLOAT = 0.1::DOUBLE
1.255::DECIMAL(5, 2); 1.255::DOUBLE::DECIMAL(5, 2); 1e20; 1e-5; 2::BOOLEAN; TRY_CAST('x' AS INT)
round(-2.5); round(2.345, 2); round(125, -1); round(2.345::DOUBLE, 2); floor(-2.5); ceil(2.1)
trunc(-2.7); sign(-2.5); abs(-3); power(2, 3); sqrt(2); greatest(1, 2.5); nullif(1, 1.0)
if(NULL, 1, 2); CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END; coalesce(NULL, NULL, 3)
'a' || 1 + 2; 1 = 1 IS NULL; NULL IS DISTINCT FROM 1 AND false; 2 NOT BETWEEN 1 AND NULL
upper('ßé'); lower('İΣ'); substring('héllo', -4, 2); substring('hello' FROM 2); left('hello', 2)
right('hello', 9); trim(' a '); trim(LEADING 'x' FROM 'xax'); rtrim('axy', 'yx'); repeat('ab', 2)
replace('aba', 'a', ''); split_part('a,b', ',', -1); split_part('ab', '', 2); lpad('a', 4, 'xy')
rpad('abc', 2, 'x'); concat('a', 1); concat_ws('-', 'a', NULL, 'b'); position('l' IN 'héllo')
'a_' LIKE 'a\_' ESCAPE '\'; 'ab' LIKE 'a\_' ESCAPE '\'; 'É' ILIKE 'é'; contains('abc', 'b')
starts_with('abc', 'b'); regexp_matches('abc', 'b+c$'); octet_length(X'cafe')
DATE '2024-01-31' + INTERVAL 1 MONTH; DATE '2024-01-31' + 1; DATE '2024-03-01' - DATE '2024-01-01'
TIMESTAMP '2024-03-31 10:00:00.5' - INTERVAL '1 month 2 hours'; TIME '23:00:00' + INTERVAL 2 HOUR
date_trunc('week', DATE '2024-01-31'); date_trunc('quarter', TIMESTAMP '1969-08-31 10:00:00')
EXTRACT(second FROM TIMESTAMP '2024-01-01 10:00:01.5'); week(DATE '2021-01-03')
isodow(DATE '2024-01-07'); last_day(DATE '2024-02-03'); make_date(2024, 2, 29); epoch_ms(1500)
date_diff('month', DATE '2023-12-31', DATE '2024-01-01'); to_timestamp(1.5)
date_diff('hour', TIMESTAMP '1969-12-31 23:30:00', TIMESTAMP '1970-01-01 00:30:00')
strftime(TIMESTAMP '2024-01-01 10:00:01.5', '%Y-%m-%d %H:%M:%S.%f %j')
TIMESTAMPTZ '2024-01-01 23:00:00+01' AT TIME ZONE 'Asia/Tokyo'; '2024-01-01 10:00:00'::DATE
TIMESTAMP '2024-10-27 02:30:00' AT TIME ZONE 'Europe/Berlin'
"""


def test_functions_give_duckdbs_values(lakelet, tmp_path):
    table, database = tmp_path / "t", duckdb.connect()
    database.execute("SET TimeZone = 'UTC'")
    texts = [f"CAST(({it}) AS VARCHAR)" for it in VALUES.strip().replace("\n", ";").split(";")]
    expected = [database.sql(f"SELECT {text}").fetchall()[0][0] for text in texts]
    given = pa.table({"id": range(len(texts)), "s": expected})
    lakelet("write", table, lakelet.save(given), "--create")
    branches = " ".join(f"WHEN {id} THEN {text}" for id, text in enumerate(texts))
    wrong = lakelet.scan(table, "--where", f"s IS DISTINCT FROM CASE id {branches} END")
    assert [(texts[row["id"]], row["s"]) for row in wrong.to_pylist()] == []
