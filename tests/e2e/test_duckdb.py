"""The DuckDB extension. The conformance suite has its ordinary work."""

import subprocess
import sys
import time
from contextlib import closing

import duckdb
import pytest

from harness import values
from harness.databases import connect_duckdb, copy_target, quoted
from harness.proxy import PUBLISH, meanwhile
from harness.samples import APPEND, KEYED, NESTED, SCALARS, labelled, side_by_side
from harness.tables import Definition
from harness.tools import ROOT

MANY = "SELECT range::INT AS id, md5(range::VARCHAR) AS v FROM range(400_000)"


@pytest.fixture
def db():
    with closing(connect_duckdb()) as connection:
        yield connection


def copy(db, query, table, options=""):
    """Gives DuckDB's count of rows."""
    mode = "" if "MODE" in options else ", MODE 'append'"
    sql = f"COPY ({query}) TO {copy_target(table)} (FORMAT paimon{mode}{options and ', '}{options})"
    return db.execute(sql).fetchone()[0]


def scan(db, table, rest=""):
    return values.from_arrow(db.sql(f"FROM lakelet_scan({quoted(table)}{rest})").to_arrow_table())


def test_the_example_runs(readers, table):
    subprocess.run([sys.executable, ROOT / "examples/duckdb/orders.py", str(table)], check=True)
    rows = [
        {"id": 1, "status": "paid", "total": "19.99"},
        {"id": 3, "status": "new", "total": "120.50"},
    ]
    readers.expect(table, rows)


def test_columns_are_matched_by_name_and_never_by_place(db, lakelet, readers, table):
    lakelet.create(table, Definition("a INT, b INT, c INT DEFAULT 7"))
    assert copy(db, "SELECT 2 AS B, 1 AS a", table) == 1
    for query in "SELECT 1, 2, 3", "SELECT 1 AS a, 2 AS a", "SELECT 1 AS d WHERE false":
        with pytest.raises(duckdb.InvalidInputException, match=r"column (1|a_1|d): "):
            copy(db, query, table)
    readers.expect(table, [{"a": 1, "b": 2, "c": 7}])


def test_the_last_row_of_a_key_in_the_querys_order_wins_in_one_commit(db, lakelet, readers, table):
    lakelet.create(table, KEYED)
    db.execute("CREATE TABLE source AS SELECT range % 3 AS id, range AS v FROM range(600_000)")
    copy(db, "FROM source", table, "MEMORY '8MiB', THREADS 3")
    readers.expect(table, [{"id": n, "v": str(599_997 + n)} for n in range(3)])
    copy(db, "FROM source ORDER BY v DESC", table, "COMPACT false")
    readers.expect(table, [{"id": n, "v": str(n)} for n in range(3)])
    assert len(table.append_ids()) == 2


def test_every_paimon_type_is_read_and_written_back(db, lakelet, readers, table, twin):
    schema, rows = side_by_side(SCALARS | NESTED)
    for each in table, twin:
        lakelet.create(each, Definition(schema))
    lakelet.write(table, rows)
    db.execute("SET TimeZone = 'Asia/Tokyo'")
    assert sorted(scan(db, table), key=lambda row: row["id"]) == rows
    copy(db, f"FROM lakelet_scan({quoted(table)})", twin)
    readers.expect(twin, rows)


# Values of the types that Paimon lacks, with what is stored.
STAND_INS = {
    "255::UTINYINT": ("SMALLINT", 255),
    "18446744073709551615::UBIGINT": ("DECIMAL(20, 0)", "18446744073709551615"),
    "-(10::HUGEINT * 9223372036854775807)": ("DECIMAL(38, 0)", "-92233720368547758070"),
    "7::UHUGEINT": ("DECIMAL(38, 0)", "7"),
    f"'{10**50}'::BIGNUM": ("STRING", str(10**50)),
    "'0198f3a0-0000-7000-8000-00000000000a'::UUID": (
        "STRING",
        "0198f3a0-0000-7000-8000-00000000000a",
    ),
    "INTERVAL '1 month 2 days'": ("STRING", "1 month 2 days"),
    "'10:15:00+02'::TIMETZ": ("STRING", "10:15:00+02"),
    "'10:15:00.25'::TIME_NS": ("TIME(3)", "10:15:00.25"),
    "'0101'::BIT": ("STRING", "0101"),
    "'b'::ENUM('a', 'b')": ("STRING", "b"),
    "'POINT (1 2)'::GEOMETRY": ("STRING", "POINT (1 2)"),
    "'[1]'::JSON": ("STRING", "[1]"),
    "union_value(n := 1)": ("STRING", '{"n":1}'),
    "{a: [1]}::VARIANT": ("STRING", '{"a":[1]}'),
    "NULL": (None, None),
    "[1, 2]::INT[2]": (None, [1, 2]),
    "(1, 'a')": (None, {"f0": 1, "f1": "a"}),
    """{'a "b"': [MAP {'1'::BIT: INTERVAL 1 DAY}], n: 1}""": (
        None,
        {'a "b"': [{"1": "1 day"}], "n": 1},
    ),
}


def test_types_that_paimon_lacks_have_stand_ins(db, readers, table):
    query = "SELECT " + ", ".join(f"{sql} AS c{n}" for n, sql in enumerate(STAND_INS))
    copy(db, query, table, "CREATE")
    for field, (kind, _) in zip(table.schema()["fields"], STAND_INS.values(), strict=True):
        assert kind in (None, field["type"]), field
    db.execute("SET arrow_lossless_conversion = true; SET arrow_large_buffer_size = true")
    copy(db, query, table)
    readers.expect(table, [{f"c{n}": value for n, (_, value) in enumerate(STAND_INS.values())}] * 2)


def test_each_of_duckdbs_types_is_stored_whole_or_refused_by_its_column(db, disk):
    """`test_all_types` has each type's least and greatest value."""
    refused = set()
    for name, kind, *_ in db.execute("DESCRIBE FROM test_all_types()").fetchall():
        query, table = f'SELECT "{name}" FROM test_all_types()', disk.table(name)
        try:
            copy(db, query, table, "CREATE")
        except duckdb.InvalidInputException as error:
            refused.add((name, f"column {name}" in str(error)))
            continue
        via = "::JSON" if name in ("union", "empty_struct") else ""
        back = f'SELECT "{name}"{via}::{kind} FROM lakelet_scan({quoted(table)})'
        assert db.execute(f"{query} EXCEPT ALL {back}").fetchall() == [], name
    # Their extremes lie past 38 digits, the years 0 to 9999, or the end of the day.
    beyond = "hugeint uhugeint date time time_ns timestamp timestamp_s timestamp_ms timestamp_tz"
    beyond += " date_array timestamp_array timestamptz_array"
    assert refused == {(name, True) for name in beyond.split()}


def test_the_schema_grows_only_with_a_query_that_succeeds(db, lakelet, readers, table):
    lakelet.create(table, Definition("id INT"))
    with pytest.raises(duckdb.Error, match="late"):
        copy(
            db,
            f"SELECT *, if(id < 9999, 0, error('late')) AS n FROM ({MANY})",
            table,
            "MERGE_SCHEMA",
        )
    assert list(table.objects()) == ["schema/schema-0"]
    copy(db, "SELECT 1::BIGINT << 40 AS id, 'a' AS name", table, "MERGE_SCHEMA")
    db.execute(
        """CALL lakelet_call(?, 'alter', rename_column := 'name', "to" := 'v')""", [str(table)]
    )
    assert scan(db, table) == labelled("a", 1 << 40)
    assert scan(db, table, ", snapshot := 1") == [{"id": 1 << 40, "name": "a"}]
    readers.expect(table, labelled("a", 1 << 40), by=["java"])


def test_modes_replace_and_delete_what_they_name(db, readers, table):
    def rows(*pairs):
        return f"FROM (VALUES {', '.join(map(str, pairs))}) AS given (day, id)"

    def expect(*pairs):
        readers.expect(table, [{"day": day, "id": key} for day, key in pairs], by=["java"])

    create = "CREATE, PRIMARY_KEY (day, id), PARTITION_KEYS day, OPTIONS {bucket: 2}"
    copy(db, rows((1, 1), (2, 1), (3, 1)), table, create)
    copy(db, rows((1, 2)), table, f"{create}, MODE 'overwrite_partitions'")
    expect((1, 2), (2, 1), (3, 1))
    copy(db, rows((2, 2)), table, "MODE 'overwrite', PARTITION {day: [2, 3]}")
    expect((1, 2), (2, 2))
    assert scan(db, table, ", partition := {day: 2}") == [{"day": 2, "id": 2}]
    copy(
        db,
        "SELECT 1 AS day, 2 AS id, '-D' AS op UNION ALL SELECT 4, 4, '+I'",
        table,
        "ROW_KIND_COLUMN op",
    )
    copy(db, rows((2, 2)), table, "MODE 'delete'")
    expect((4, 4))
    for _ in range(2):
        copy(db, rows((5, 5)), table, "MODE 'overwrite', COMMIT_USER 'job', COMMIT_ID 1")
    expect((5, 5))
    assert table.commit_kinds().count("OVERWRITE") == 3


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("MODE 'replace'", "MODE must be"),
        ("PARTITION {v: 'a'}", "PARTITION needs MODE"),
        ("PRIMARY_KEY id", "need CREATE"),
        ("CREATE, PRIMARY_KEY (id, v)", "the table exists"),
        ("CREATE, OPTIONS {'file.compression': 'lz4'}", "differs in its option file.compression"),
        ("CREATE, SCHEMA 'id BIGINT, v STRING'", r"it has \(id INT, v STRING\), not \(id BIGINT"),
        ("COMPRESSION zstd", "no setting `compression`"),
        ("PARTITION_BY v, OVERWRITE", "column v: .*leave out PARTITION_BY"),
        ("MERGE_ON id", "MERGE_ON needs MODE 'merge'"),
        ("USE_TMP_FILE", "takes none of"),
    ],
)
def test_options_that_cannot_be_honoured_change_nothing(db, lakelet, table, options, cause):
    lakelet.create(table, Definition("id INT, v STRING", partition_by="v"))
    with pytest.raises(duckdb.Error, match=cause):
        copy(db, "SELECT 1 AS id, 'a' AS v", table, options)
    assert list(table.objects()) == ["schema/schema-0"]


@pytest.mark.parametrize(
    ("last", "cause"),
    [("error('a late failure')", "a late failure"), ("'x'", "row 400000, column id: expected INT")],
)
def test_a_failed_query_leaves_no_rows_no_files_and_no_table(db, table, last, cause):
    query = f"SELECT if(id < 399_999, id::VARCHAR, {last}) AS id, v FROM ({MANY})"
    with pytest.raises(duckdb.Error, match=cause):
        copy(db, query, table, "CREATE, SCHEMA 'id INT, v STRING', MEMORY '2MiB'")
    assert table.objects() == {}
    with pytest.raises(duckdb.IOException, match=r"no Paimon table.*add the option CREATE"):
        copy(db, MANY, table)


@pytest.mark.parametrize("moment", [r"PUT .*\.parquet", r"PUT .*/manifest-list"])
def test_an_interrupted_query_commits_nothing(lakelet, s3, proxy, moment):
    """The second moment is within the commit, when DuckDB has no more rows to check between."""
    table = s3.table("t")
    lakelet.create(table, KEYED)
    with closing(connect_duckdb(proxy.route(table))) as db:
        proxy.on(moment, meanwhile(lambda: (db.interrupt(), time.sleep(1))))
        with pytest.raises(duckdb.InterruptException):
            copy(db, MANY, table, "MEMORY '4MiB'")
        assert (proxy.seen(PUBLISH), list(table.objects())) == ([], ["schema/schema-0"])
        assert copy(db, f"{MANY} LIMIT 1", table) == 1


def test_a_scan_reads_only_its_columns_and_a_prepared_one_sees_new_rows(db, lakelet, table):
    lakelet.create(table, Definition("id INT, v STRING, `a,b` INT"))
    db.execute(f"PREPARE counting AS SELECT count(*), max(id) FROM lakelet_scan({quoted(table)})")
    assert db.execute("EXECUTE counting").fetchall() == [(0, None)]
    copy(db, f'SELECT *, -id AS "a,b" FROM ({MANY})', table)
    assert db.execute("EXECUTE counting").fetchall() == [(400_000, 399_999)]
    query = "SELECT \"a,b\", id FROM lakelet_scan(?) WHERE v = md5('300000')"
    assert db.execute(query, [str(table)]).fetchall() == [(-300_000, 300_000)]
    with pytest.raises(duckdb.Error, match="no setting `snapshots`"):
        scan(db, table, ", snapshots := 1")


def test_duckdbs_limits_on_file_access_hold(db, lakelet, disk, s3):
    inside, outside = disk.table("t", "inside"), disk.table("t", "outside")
    for each in inside, outside:
        lakelet.create(each, APPEND)
    with closing(connect_duckdb(s3.table("t"))) as db:
        db.execute(
            f"SET allowed_directories = ['{disk.root}/inside.db', 'paimon:'];"
            "SET enable_external_access = false"
        )
        copy(db, "SELECT 1 AS id, 'a' AS v", inside)
        assert scan(db, inside) == labelled("a", 1)
        lakelet.run("alter", inside, "set", "metadata.iceberg.storage=hadoop-catalog")
        with pytest.raises(duckdb.Error, match="reaches no Iceberg catalog"):
            copy(db, "SELECT 2 AS id, 'a' AS v", inside)
        for place in outside, f"file://{outside}", f"{inside}/../../outside.db/t", s3.table("t"):
            for sql in (
                "FROM lakelet_scan({})",
                "FROM lakelet_call({}, 'clean')",
                "COPY (SELECT 1 AS id) TO {} (FORMAT paimon)",
            ):
                with pytest.raises(duckdb.PermissionException):
                    db.execute(sql.format(copy_target(place) if "COPY" in sql else quoted(place)))


def test_a_variant_is_duckdbs_own_in_both_directions(db, lakelet, table, twin):
    for each in table, twin:
        lakelet.create(each, Definition("id INT, v VARIANT, r ROW<a ARRAY<VARIANT>>"))
    value = "{n: range, day: DATE '2024-05-14', s: 'x'}::VARIANT"
    rest = f"CASE WHEN range % 7 > 0 THEN {value} END AS v, {{a: [range::VARIANT, NULL]}} AS r"
    db.execute(f"CREATE TABLE given AS SELECT range AS id, {rest} FROM range(5000)")
    copy(db, "FROM given", table)
    copy(db, f"FROM lakelet_scan({quoted(table)})", twin)
    query = "SELECT id, v.n::INT, variant_typeof(v.day), v IS NULL, r::JSON FROM {} ORDER BY id"
    expected = db.sql(query.format("given")).fetchall()
    assert db.sql(query.format(f"lakelet_scan({quoted(twin)})")).fetchall() == expected
    assert lakelet.json("scan", twin, "--where=id = 1")["v"] == {
        "n": 1,
        "day": "2024-05-14",
        "s": "x",
    }
