"""The one file for DuckDB's stable API, in each release. test_duckdb.py tests what is shared."""

import json
import re
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from harness import tools, values
from harness.databases import duckdb_literal, quoted
from harness.duckdb_releases import DuckDbError, Release
from harness.manual import DOCS, blocks, furnish
from harness.proxy import PUBLISH, meanwhile
from harness.samples import APPEND, KEYED, NESTED, SCALARS, labelled, side_by_side
from harness.tables import Definition

pytestmark = pytest.mark.xdist_group("duckdb-stable")

JAVA = ["java"]
ONE = "SELECT 1 AS id, 'a' AS v"
RELEASES = {
    "duckdb-oldest": tools.duckdb_oldest,
    "duckdb-previous": tools.duckdb_previous,
    "dev": lambda: None,
}
NANOSECONDS = "TIMESTAMP(9) WITH LOCAL TIME ZONE"


@pytest.fixture(scope="module", params=RELEASES)
def release(request, tmp_path_factory):
    with closing(Release(RELEASES[request.param](), tmp_path_factory.mktemp("duckdb"))) as process:
        process.connect()
        [(version,)] = process("SELECT version()")
        assert f"duckdb=={version[1:]}" in tools.pinned(request.param)
        yield process


@pytest.fixture
def db(release):
    release.connect()
    return release


@pytest.fixture
def is_before_2(db):
    return db("SELECT version() LIKE 'v1.%'") == [(True,)]


def copying(query, table, options="MODE 'append'", target="paimon:"):
    options = f"FORMAT paimon, LOCATION {quoted(table)}, {options}"
    return f"COPY (SELECT struct_pack(*COLUMNS(*)) FROM ({query})) TO {quoted(target)} ({options})"


def scanning(table, rest=""):
    return f"FROM lakelet_scan({quoted(table)}{rest})"


def test_the_manuals_example_runs(db, lakelet, readers, disk):
    [example] = [it for it in blocks(DOCS / "guides/duckdb.md", "sql") if ".stable." in it]
    furnish(lakelet, [example])
    sql = re.sub(r"'(?=warehouse/|orders\.csv)", f"'{lakelet.folder}/", example)
    db(sql.replace("'target/", f"'{tools.ROOT}/target/"))
    found = readers.rows("java", disk.table("archive", "shop"))
    given = db(f"SELECT id FROM '{lakelet.folder}/orders.csv' ORDER BY id")
    assert sorted((row["id"],) for row in found) == given != []


def test_the_query_runs_in_the_callers_session_and_keeps_its_order(db, readers, table):
    db("SET threads = 4; SET TimeZone = 'Asia/Tokyo'; CREATE SCHEMA s; USE s; BEGIN")
    db("CREATE TEMP TABLE source AS SELECT range % 3 AS id, range AS n FROM range(260_000)")
    db("CREATE VIEW zoned AS SELECT *, hour(to_timestamp(0)) AS hour FROM source")
    for order, first in ("", 259_997), ("ORDER BY n DESC", 0):
        db(f"SET preserve_insertion_order = {not order}")
        options = "CREATE, PRIMARY_KEY id, MODE 'append'"
        assert db(copying(f"FROM zoned {order}", table, options)) == [(260_000,)]
        rows = [{"id": n % 3, "n": n, "hour": 9} for n in range(first, first + 3)]
        readers.expect(table, rows, by=JAVA)
    assert len(table.append_ids()) == 2


def test_modes_and_calls_change_what_they_name(db, readers, table):
    def write(options, *rows):
        query = f"FROM (VALUES {', '.join(map(str, rows))}) AS given (day, id, v)"
        db(copying(query, table, options))

    def call(name, settings):
        sql = f"FROM lakelet_call({quoted(table)}, '{name}', settings := {settings})"
        return json.loads(db(sql)[0][0])

    create = "CREATE, PRIMARY_KEY (day, id), PARTITION_KEYS day, OPTIONS {bucket: 2}"
    write(create, *[(day, 1, "a") for day in range(1, 6)])
    with pytest.raises(DuckDbError, match="has rows, so give MODE"):
        write("OVERWRITE", (1, 1, "lost"))
    write("MODE 'overwrite_partitions'", (1, 2, "b"))
    write("MODE 'overwrite', PARTITION {day: [2, 3]}", (2, 2, "c"))
    write("MODE 'delete'", (4, 1, ""))
    for label in "d", "repeated":
        write("MODE 'merge', COMMIT_USER 'job', COMMIT_ID 1", (5, 1, label))
    # A value is whole, also past a zero byte.
    call("delete-where", "{'where': 'v = $v', parameters: {v: 'b' || chr(0)}}")
    call("alter", "{rename_column: 'v', 'to': 'label'}")
    rows = [(1, 2, "b"), (2, 2, "c"), (5, 1, "d")]
    readers.expect(table, [{"day": d, "id": n, "label": v} for d, n, v in rows], by=JAVA)
    assert db(scanning(table, ", snapshot := 1, partition := {day: 3}")) == [(3, 1, "a")]
    db(copying(f"{scanning(table)} WHERE false", table, "MODE 'overwrite'"))
    readers.expect(table, [], by=JAVA)


def test_paimons_types_are_read_and_written_back(db, is_before_2, lakelet, readers, table, twin):
    samples = {sql: it for sql, it in (SCALARS | NESTED).items() if sql != NANOSECONDS}
    schema, rows = side_by_side(samples if is_before_2 else SCALARS | NESTED)
    for each in table, twin:
        lakelet.create(each, Definition(schema))
    lakelet.write(table, rows)
    db("SET TimeZone = 'Asia/Tokyo'")
    assert values.from_arrow(db.arrow(f"{scanning(table)} ORDER BY id")) == rows
    db("SET arrow_lossless_conversion = true")
    db(copying(scanning(table), twin))
    readers.expect(twin, rows, by=JAVA)


def test_an_instant_is_never_cut(db, is_before_2, lakelet, table):
    lakelet.create(table, Definition(f"id INT, v ARRAY<{NANOSECONDS}>"))
    lakelet.write(table, [{"id": 1, "v": ["1970-01-01T00:00:00.000001001Z"]}])
    assert db(f"SELECT id {scanning(table)}") == [(1,)]
    if is_before_2:
        with pytest.raises(DuckDbError, match="column v: an instant has nanoseconds"):
            db(scanning(table))
    else:
        assert db(f"SELECT epoch_ns(v[1]) {scanning(table)}") == [(1001,)]


def test_each_of_duckdbs_types_is_stored_whole_or_refused_by_its_column(db, disk):
    """`test_all_types` has each type's least and greatest value."""
    refused, kinds = set(), {name: kind for name, kind, *_ in db("DESCRIBE FROM test_all_types()")}
    for name in kinds:
        try:
            db(copying(f'SELECT "{name}" FROM test_all_types()', disk.table(name), "CREATE"))
        except DuckDbError as error:
            refused.add((name, f"column {name}" in str(error)))
            continue
        back = f'SELECT "{name}"::{kinds[name]} {scanning(disk.table(name))}'
        assert db(f'SELECT "{name}" FROM test_all_types() EXCEPT ALL {back}') == [], name
    beyond = "hugeint date time time_ns timestamp timestamp_s timestamp_ms timestamp_tz"
    beyond += " date_array timestamp_array timestamptz_array"
    uncast = "uhugeint bignum time_tz interval bit union geometry empty_struct tuple"
    assert refused == {(name, True) for name in f"{beyond} {uncast}".split() if name in kinds}


def test_nested_values_keep_their_rows_over_many_chunks(db, readers, table):
    kind = "['a', 'b', NULL][range % 3 + 1]::ENUM('a', 'b')"
    nested = f"{{s: repeat('x', range % 20), m: MAP {{range: {kind}}}, b: range % 5 = 0}}"
    db(
        f"CREATE TABLE given AS SELECT range % 7 = 0 AS odd, range AS id, {kind} AS e, "
        f"if(range % 11 = 0, NULL, [{nested} FOR _ IN range(range % 3)]) AS l FROM range(9000)"
    )
    db(copying("FROM given", table, "CREATE"))
    assert db(scanning(table)) == db("FROM given")
    readers.expect(table, values.from_arrow(db.arrow(scanning(table))), by=JAVA)


def test_a_variant_keeps_its_values(db, is_before_2, lakelet, table, twin):
    for each in table, twin:
        lakelet.create(each, Definition("id INT, v VARIANT"))
    query = "SELECT 1 AS id, {n: [1], s: 'x'}::VARIANT AS v"
    if is_before_2:
        with pytest.raises(DuckDbError, match=r"column v: .*cast that to JSON"):
            db(copying(query, table))
    db(copying(f"SELECT id, v{'::JSON' * is_before_2} AS v FROM ({query})", table))
    db(copying(scanning(table), twin))
    assert lakelet.json("scan", twin)["v"] == {"n": [1], "s": "x"}


def test_each_scan_has_its_own_condition_and_a_prepared_one_sees_new_rows(db, lakelet, table):
    def where(condition, value):
        rest = f""", "where" := '{condition}', parameters := [{value}]"""
        return f"SELECT count(v), max(v) {scanning(table, rest)}"

    lakelet.create(table, APPEND)
    db(f"PREPARE counting AS SELECT count(*) {scanning(table)}")
    db(copying("SELECT range AS id, 'v' || range AS v FROM range(10)", table))
    assert db("EXECUTE counting") == [(10,)]
    both = f"{where('id < $1', 3)} UNION ALL {where('id < $1', 5)}"
    assert db(both) == [(3, "v2"), (5, "v4")]
    with pytest.raises(DuckDbError, match="missing"):
        db(where("missing = $1", 1))


def test_a_statement_that_is_refused_or_fails_changes_nothing(db, lakelet, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, labelled("old", 1))
    before, overwrite = table.objects(), "MODE 'overwrite'"
    late = "SELECT range AS id, if(range < 300_000, md5(range::TEXT), error('late')) AS v"
    named = f"(FORMAT paimon, LOCATION {quoted(table)}, {overwrite})"
    for sql, cause in [
        (copying(f"{late} FROM range(300_001)", table, f"{overwrite}, MEMORY '2MiB'"), "late"),
        (f"COPY ({ONE}) TO 'paimon:' {named}", "one struct with names"),
        (f"COPY (SELECT (1, 'a')) TO 'paimon:' {named}", "one struct with names"),
        (f"COPY (SELECT NULL::STRUCT(id INT)) TO 'paimon:' {named}", "struct of a row is NULL"),
        (
            f"COPY (SELECT struct_pack(*COLUMNS(*)) FROM ({ONE})) TO {quoted(table)} "
            "(FORMAT paimon, PER_THREAD_OUTPUT, OVERWRITE)",
            "LOCATION must name the table",
        ),
        (copying(ONE, table, overwrite, target=table), "'paimon:' alone"),
        (copying(ONE, table, f"{overwrite}, PER_THREAD_OUTPUT, OVERWRITE"), "takes none of"),
        (copying(ONE, table, f"{overwrite}, USE_TMP_FILE"), "takes none of"),
        (copying(ONE, table, f"{overwrite}, COMPRESSION zstd"), "no setting `compression`"),
        (copying(ONE, table, f"{overwrite}, WHERE NULL"), "NULL is not supported|`WHERE` takes"),
        (f"FROM lakelet_call({quoted(table)}, 'truncate', settings := NULL)", "takes a struct"),
        (scanning(table, ", snapshot := NULL"), "`snapshot` takes"),
        ("FROM lakelet_scan(NULL)", "the location is NULL"),
    ]:
        with pytest.raises(DuckDbError, match=cause):
            db(sql)
        assert table.objects() == before, sql


def test_an_interrupted_query_commits_nothing(db, lakelet, readers, s3, proxy):
    table = s3.table("t")
    lakelet.create(table, APPEND.with_options({"target-file-size": "1mb"}))
    db(f"SET lakelet_storage = {duckdb_literal(proxy.route(table).warehouse.environment)}")
    proxy.on(r"(PUT|POST) .*\.parquet", meanwhile(db.interrupt))
    endless = "SELECT 1 AS id, md5(range::TEXT) AS v FROM range(1 << 30)"
    with pytest.raises(DuckDbError, match="Interrupt"):
        db(copying(endless, table, "MEMORY '4MiB'"))
    assert (proxy.seen(PUBLISH), list(table.objects())) == ([], ["schema/schema-0"])
    db(copying(ONE, table))
    readers.expect(table, labelled("a", 1), by=JAVA)


def test_duckdbs_limits_on_file_access_hold(db, lakelet, readers, disk, s3):
    inside, outside = disk.table("t", "inside"), disk.table("t", "outside")
    for each in inside, outside:
        lakelet.create(each, KEYED)
    db(f"SET lakelet_storage = {duckdb_literal(s3.environment)}")
    db(f"SET lakelet_catalog = {{warehouse: {quoted(disk.root)}}}")
    db(copying(ONE, "inside.t"))
    db(f"SET home_directory = {quoted(disk.root)}; PREPARE early AS {scanning(outside)}")
    db(f"SET allowed_directories = ['{disk.root}/inside.db']; SET allowed_paths = ['paimon:']")
    db("SET enable_external_access = false")
    db(copying("SELECT 2 AS id, 'a' AS v", f"file://{inside}"))
    assert db(f"SELECT count(*) {scanning('~/inside.db/t')}") == [(2,)]
    statements = ["EXECUTE early"]
    dotted = f"{inside}/../../outside.db/t"
    for place in outside, f"file://{outside}", dotted, s3.table("t"), "outside.t":
        statements += [scanning(place), copying(ONE, place)]
        statements += [f"FROM lakelet_call({quoted(place)}, 'clean')"]
    for sql in statements:
        with pytest.raises(DuckDbError, match="disabled by configuration"):
            db(sql)
    readers.expect(inside, labelled("a", 1, 2), by=JAVA)


def test_the_extension_does_not_keep_a_database_open(db, table, tmp_path):
    db.connect(file := tmp_path / "own.duckdb")
    db(f"{copying(ONE, table, 'CREATE')}; CREATE TABLE kept AS {scanning(table)}")
    db.connect()
    assert not Path(f"{file}.wal").exists()
    with duckdb.connect(file) as other:
        assert other.execute("FROM kept").fetchall() == [(1, "a")]
