"""Values come back as they went, or are refused."""

import random

import pytest
from sessions import error, rows

from harness.samples import SCALARS
from harness.tables import Definition

VALUES = {
    "boolean": ["true"],
    "smallint": ["-32768"],
    "bigint": ["9223372036854775807"],
    "real": ["0.1", "-Infinity"],
    "float8": ["1e-300", "NaN", "-0"],
    "numeric(38, 10)": ["-9999999999999999999999999999.9999999999", "0.0000000001", "0"],
    "numeric": ["1" + "0" * 60 + ".000000000000000000001", "NaN"],
    "text": ["é雪", "", "NULL", "x" * 100_000],
    "char(4)": ["a"],
    "bytea": ["\\x", "\\x00ff"],
    "date": ["0001-01-01 BC", "9999-12-31"],
    "time": ["24:00:00", "01:02:03.000004"],
    "time(3)": ["01:02:03.004"],
    "timestamp": ["1969-12-31 23:59:59.999999"],
    "timestamptz": ["2026-03-29 02:30:00.000001+05:45", "0001-06-01 00:00Z BC"],
    "interval": ["-1 year +2 days -00:00:00.000001"],
    "uuid": ["01234567-89ab-cdef-0123-456789abcdef"],
    "json": ['{"a": 1,  "a": 1e400}', "null"],
    "jsonb": ['{"n": 12345678901234567890123456789012345678901.5}'],
    "int[]": ["{}", "{1,NULL}"],
    "text[]": ['{"","a,\\"b",NULL,"NULL"}'],
    "bytea[]": ['{"\\\\x","\\\\x01"}'],
    "mood": ["sad"],
    "positive": ["1"],
    "daterange": ["[2026-01-02,2026-02-01)"],
    "address": ['("a b",1,"{sad}")', "(,,)"],
    "address[]": ['{"(a,1,)",NULL}'],
}


def test_a_table_like_a_local_one_loses_nothing(db, java, s3):
    columns = ", ".join(f"c{n} {kind}" for n, kind in enumerate(VALUES))
    db.execute(f"""
        CREATE TYPE mood AS ENUM ('sad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0);
        CREATE TYPE address AS (street text, number positive, moods mood[]);
        CREATE TABLE local (id int PRIMARY KEY, {columns});
        SELECT lakelet.create_table('t', 'local', 'lake', 'test.t')""")
    for n in range(5):
        row = [values[n] if n < len(values) else None for values in VALUES.values()]
        db.execute(f"INSERT INTO local VALUES ({n}{', %s' * len(row)})", row)
    db.execute("SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard")
    db.execute("INSERT INTO t TABLE local")
    db.execute("RESET ALL")
    db.execute("UPDATE t SET id = id")
    query = "SELECT it::text FROM {} it ORDER BY id"
    assert rows(db, query.format("t")) == rows(db, query.format("local"))
    first = min(java.rows(s3.table("t")), key=lambda row: row["id"])
    assert [first["c5"], first["c25"]] == [
        VALUES["numeric(38, 10)"][0],
        {"street": "a b", "number": 1, "moods": ["sad"]},
    ]


def test_an_imported_table_of_every_type_is_copied_whole(db, make, lakelet, readers):
    samples = SCALARS | {
        "ARRAY<ARRAY<INT>>": [[[1], []], None],
        "MAP<STRING, INT>": [{"a": 1}, None],
        "ROW<a INT>": [None, {"a": 1}],
    }
    definition = Definition(", ".join(f"c{n} {kind}" for n, kind in enumerate(samples)))
    source, copy = make(definition, "source"), make(definition, "copy")
    given = [{f"c{n}": each[end] for n, each in enumerate(samples.values())} for end in (0, -1)]
    given = [{name: None if "\0" in str(it) else it for name, it in row.items()} for row in given]
    lakelet.write(source, given)
    db.execute("INSERT INTO copy TABLE source")
    readers.expect(copy, given, by=["java"])


def test_decimals_of_every_size_keep_their_digits(db, make):
    make(Definition("id INT, v DECIMAL(38, 17)"))
    db.execute("ALTER FOREIGN TABLE t ALTER v TYPE numeric; CREATE TABLE local AS TABLE t")
    choose = random.Random(1).randint
    numbers = [
        f"{choose(-(10**d) + 1, 10**d - 1)}e{choose(-17, 21 - d)}" for d in [*range(1, 39)] * 20
    ]
    db.execute(
        "INSERT INTO local SELECT n, v FROM unnest(%s::numeric[]) WITH ORDINALITY a(v, n)",
        [numbers],
    )
    db.execute("INSERT INTO t TABLE local")
    assert rows(db) == rows(db, "SELECT * FROM local ORDER BY 1")


@pytest.mark.parametrize(
    ("stored", "declared", "value", "state"),
    [
        ("TINYINT", "int", "128", "22003"),
        ("DECIMAL(3, 1)", "numeric", "100", "22003"),
        ("DECIMAL(3, 1)", "numeric", "0.01", "22003"),
        ("DECIMAL(3, 1)", "numeric", "'NaN'", "22003"),
        ("VARCHAR(2)", "text", "'abc'", "22001"),
        ("INT NOT NULL", "int", "NULL", "23502"),
        ("DATE", "date", "'infinity'", "22008"),
        ("DATE", "date", "'10000-01-01'", "22008"),
        ("TIMESTAMP(3)", "timestamp", "'-infinity'", "22008"),
        ("TIMESTAMP(3)", "timestamp", "'2026-01-01 00:00:00.0001'", "22008"),
        ("ARRAY<INT>", "int[]", "'{{1},{2}}'", "2202E"),
        ("ARRAY<INT>", "int[]", "'[0:0]={1}'", "2202E"),
    ],
)
def test_a_value_that_does_not_fit_fails_its_statement(
    db, lakelet, s3, stored, declared, value, state
):
    lakelet.create(s3.table("t"), Definition(f"amount {stored}"))
    db.execute(f"CREATE FOREIGN TABLE t (amount {declared}) SERVER lake OPTIONS (table 'test.t')")
    db.execute("BEGIN")
    failure = error(db, f"INSERT INTO t VALUES ({value})")
    assert (failure.sqlstate, "column amount" in str(failure)) == (state, True), failure


def test_a_read_rounds_nothing(db, make, lakelet):
    lakelet.write(make(Definition("v DECIMAL(5, 3)")), [{"v": "1.005"}])
    db.execute("ALTER FOREIGN TABLE t ALTER v TYPE numeric(5, 2)")
    assert "column v: 1.005 would be rounded" in str(error(db, "TABLE t"))
