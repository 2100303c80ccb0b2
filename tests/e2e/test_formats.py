"""ORC, Avro and `row` data files, written by lakelet and by Java."""

import io
import json
import random
from contextlib import closing
from dataclasses import replace

import fastavro
import pyarrow as pa
import pytest
from pyarrow import orc

from harness.audit import stored_rows
from harness.command import create_flags
from harness.filters import Where
from harness.java import Java
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED, NESTED, SCALARS, labelled, numbered, side_by_side
from harness.tables import Definition
from harness.workloads import ENGINES, comparable

FORMATS = ["orc", "avro", "row"]
BOTH = ["java", "lakelet"]
every_format = pytest.mark.parametrize("name", FORMATS)
for_keys = pytest.mark.parametrize("name", ["orc", "avro"])


def samples_for(name):
    text = json.dumps(SCALARS | NESTED)
    if name == "orc":
        # ORC has no spelling for the one, and Java's writer shifts the other by two days.
        text = text.replace("1969-12-31T23:59:59.", "1969-12-31T23:59:58.")
        text = text.replace("0001-01-01T", "1600-01-01T")
    samples = json.loads(text).items()
    return {sql: each for sql, each in samples if name != "avro" or "TIMESTAMP(9)" not in sql}


def in_format(definition, name, **more):
    return definition.with_options({"file.format": name, **more})


@pytest.mark.parametrize(
    ("name", "key"), [*((name, "") for name in FORMATS), ("orc", "id"), ("avro", "id")]
)
def test_every_type_goes_both_ways(lakelet, java, readers, table, twin, name, key):
    schema, rows = side_by_side(samples_for(name))
    definition = in_format(Definition(schema, key, options={"bucket": 1} if key else {}), name)
    lakelet.create(table, definition)
    java.create(twin, replace(definition, options=table.schema()["options"]))
    for writer, place in (lakelet, table), (java, twin):
        writer.write(place, rows)
        assert [path.rpartition(".")[2] for path in place.data_files()] == [name]
        readers.expect(place, rows, by=BOTH)
        assert lakelet.json("verify", place)["problems"] == []


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *(("orc", codec) for codec in ["zstd", "zlib", "snappy", "lz4", "none"]),
        *(("avro", codec) for codec in ["zstd", "deflate", "snappy", "null"]),
        ("row", "zstd"),
    ],
)
def test_many_rows_in_each_codec(lakelet, java, readers, table, twin, name, codec):
    chance = random.Random(codec)
    # These make Java choose each of ORC's integer runs, and both encodings of strings.
    rows = [
        {
            "id": n,
            "spiky": chance.randrange(-50, 50) if n % 97 else chance.getrandbits(45),
            "falling": -n * n,
            "same": n // 7 if n % 1000 else None,
            "word": chance.choice(["a", "bb", "", None]),
            "text": chance.randbytes(20).hex(),
            "items": [{"flag": chance.random() < 0.5}, None][: n % 3] if n % 11 else None,
        }
        for n in range(9000)
    ]
    columns = "id INT, spiky BIGINT, falling BIGINT, same INT, word STRING, text STRING, "
    options = {"file.compression": codec, "orc.stripe.size": 300_000}
    definition = Definition(columns + "items ARRAY<ROW<flag BOOLEAN>>")
    for writer, place in (lakelet, table), (java, twin):
        writer.create(place, in_format(definition, name, **options))
        writer.write(place, rows)
    readers.expect(table, rows, by=BOTH if name == "row" else [*BOTH, "pypaimon"])
    assert lakelet.rows(twin) == rows
    assert lakelet.rows(twin, "--columns=same") == [{"same": row["same"]} for row in rows]


def test_orc_statistics_are_true_and_skip_stripes(lakelet, java, readers, table):
    samples = {sql: each for sql, each in samples_for("orc").items() if sql in SCALARS}
    samples["STRING"].append("😀" * 2000)
    # Java's filter spells older days by another calendar than its files.
    samples["DATE"] = [day for day in samples["DATE"] if day > "1600"]
    samples["DOUBLE"].append("NaN")
    schema, rows = side_by_side(samples)
    # One row for each stripe, and nothing in the manifest to prune by.
    options = {"orc.stripe.size": 64, "metadata.stats-mode": "none"}
    lakelet.create(table, in_format(Definition(schema), "orc", **options))
    lakelet.write(table, rows)
    [path] = table.data_files()
    assert orc.ORCFile(pa.BufferReader(table.read(path))).nstripes == len(rows)
    assert java.rows(table, where=Where("id", "=", 2)) == [rows[2]]
    for number, values in enumerate(samples.values()):
        wheres = [Where(f"c{number}", "is null"), Where(f"c{number}", "is not null")]
        wheres += [Where(f"c{number}", "=", value) for value in values]
        wheres += [Where(f"c{number}", sign, values[1]) for sign in ("<=", ">=")]
        for where in wheres:
            readers.expect_filtered(table, rows, where, by=["java"])


def test_pyarrow_finds_a_key_tables_claims_true_in_orc(lakelet, readers, table):
    lakelet.create(table, in_format(KEYED, "orc"))
    lakelet.write(table, numbered("abcdef"))
    lakelet.write(table, [{"id": 1}], "--delete")
    files = readers.expect_sound(table)
    assert [*stored_rows(table, files[0]["path"])[0]][:3] == [
        "_KEY_id",
        "_SEQUENCE_NUMBER",
        "_VALUE_KIND",
    ]
    readers.expect(table, [row for row in numbered("abcdef") if row["id"] != 1])


@for_keys
@pytest.mark.parametrize("mode", ["lookup", "vectors"])
def test_lookups_and_compactions_equal_javas(lakelet, java, table, twin, name, mode):
    engine, chance = ENGINES["deduplicate"], random.Random(name)
    options = {
        "lookup": {"changelog-producer": "lookup"},
        "vectors": {"deletion-vectors.enabled": True},
    }
    definition = in_format(engine.definition(), name, **options[mode])
    lakelet.create(table, definition)
    java.create(twin, definition)
    for step in range(6):
        rows = engine.batch(chance)
        [lakelet, lakelet, java][step % 3].write(table, rows)
        java.write(twin, rows)
    for _ in range(2):
        for reader in java, lakelet:
            assert_same_rows(comparable(reader.rows(table)), comparable(java.rows(twin)))
        lakelet.compact(table)


@for_keys
def test_a_late_commit_is_renumbered(lakelet, readers, table, name):
    lakelet.create(table, in_format(KEYED, name))
    message = lakelet.prepare(table, labelled("later", 1, 2))
    lakelet.write(table, labelled("earlier", 1, 2, 3))
    assert lakelet.json("commit", table, message)["profile"]["files_rebased"] > 0
    readers.expect(table, labelled("later", 1, 2) + labelled("earlier", 3), by=BOTH)


def test_one_table_mixes_formats_and_schemas(lakelet, java, readers, table):
    lakelet.create(table, in_format(APPEND, "row"))
    for number, name in enumerate(["orc", "avro", "parquet", None]):
        [java, lakelet][number % 2].write(table, [{"id": number, "v": "a"}])
        if name:
            lakelet.run("alter", table, "set", f"file.format={name}")
    lakelet.run("alter", table, "rename-column", "v", "w")
    lakelet.run("alter", table, "add-column", "n INT")
    assert {path.rpartition(".")[2] for path in table.data_files()} == {*FORMATS, "parquet"}
    rows = [{"id": number, "w": "a", "n": None} for number in range(4)]
    readers.expect(table, rows, by=BOTH)
    lakelet.compact(table)
    readers.expect(table, rows, by=BOTH)


def test_levels_and_changelogs_have_their_own_formats(lakelet, readers, table):
    options = {"file.format.per.level": "0:avro", "changelog-file.format": "parquet", "bucket": 1}
    lakelet.create(table, in_format(KEYED, "orc", **options, **{"changelog-producer": "input"}))
    for label in "ab":
        lakelet.write(table, labelled(label, 1))
    lakelet.compact(table)
    kinds = sorted(path.rpartition(".")[2] for path in table.data_files())
    assert kinds == ["avro", "avro", "orc", "parquet", "parquet"]
    assert [change["v"] for change in readers.changes(table)] == ["a", "a", "b"]


@pytest.mark.parametrize("zone", ["America/New_York", "GMT+05:30"])
def test_orc_times_do_not_depend_on_javas_zone(lakelet, disk, tmp_path, zone):
    times = [
        "1850-06-01T01:02:03",
        "1960-01-01T00:00:00.5",
        "2024-01-15T12:00:00",
        "2024-07-15T12:00:00.25",
    ]
    rows = [{"t": time, "z": f"{time}Z"} for time in times]
    definition = in_format(Definition("t TIMESTAMP(3), z TIMESTAMP(3) WITH LOCAL TIME ZONE"), "orc")
    ours, theirs = disk.table("ours"), disk.table("theirs")
    with closing(Java(tmp_path, zone=zone)) as java:
        for writer, place in (lakelet, ours), (java, theirs):
            writer.create(place, definition)
            writer.write(place, rows)
        assert java.rows(ours) == lakelet.rows(theirs) == rows
        lakelet.write(theirs, rows)
        lakelet.compact(theirs)
        assert_same_rows(java.rows(theirs), rows * 2)


@pytest.mark.parametrize(
    ("name", "column", "cause"),
    [
        ("orc", "x VARIANT", "VARIANT"),
        ("avro", "x TIMESTAMP(9)", "TIMESTAMP(9)"),
        ("avro", "`x y` INT", "ASCII"),
    ],
)
def test_a_column_that_a_format_cannot_hold_is_refused(lakelet, table, name, column, cause):
    error = lakelet.error("create", table, *create_flags(in_format(Definition(column), name)))
    assert (error["option"], cause in error["message"]) == ("file.format", True)


def test_row_files_are_refused_for_keys_since_java_misreads_its_own(lakelet, java, table):
    java.create(table, in_format(KEYED, "row"))
    java.write(table, labelled("value", 1))
    assert lakelet.rows(table) == labelled("value", 1) != java.rows(table)
    assert (
        lakelet.error("write", table, lakelet.input(table, labelled("a", 2)))["option"]
        == "file.format"
    )


def test_the_last_second_of_1969_is_refused_in_orc(lakelet, table):
    lakelet.create(table, in_format(Definition("t TIMESTAMP(3)"), "orc"))
    error = lakelet.error("write", table, lakelet.input(table, [{"t": "1969-12-31T23:59:59.5"}]))
    assert (error["kind"], error["column"], table.data_files()) == ("invalid-input", "t", [])


@every_format
def test_a_damaged_file_is_named_and_never_traps(lakelet, table, name):
    schema, rows = side_by_side(samples_for(name))
    codec = {"orc": "none", "avro": "null"}.get(name, "zstd")
    lakelet.create(table, in_format(Definition(schema), name, **{"file.compression": codec}))
    lakelet.write(table, rows)
    [path], chance, refused = table.data_files(), random.Random(1), 0
    whole = table.read(path)
    for _ in range(20):
        damaged = bytearray(whole)
        for _ in range(8):
            damaged[chance.randrange(len(whole))] = chance.choice([0, 0x7F, 0x80, 0xFF])
        table.write(path, bytes(damaged))
        result = lakelet.run("scan", table, "--format=arrow", status=None)
        assert result.status == 0 or path in result.stderr, result.stderr
        refused += result.status
    assert refused > 0


def test_orc_manifests_are_read(lakelet, table):
    lakelet.create(table, APPEND)
    lakelet.write(table, numbered("abc"))
    for path in table.objects("manifest"):
        records = list(fastavro.reader(io.BytesIO(table.read(path))))
        # A column of nothing but nulls has no type here. Old manifests lack those members.
        text = pa.Table.from_pylist(list(map(without_nulls, records)))
        text = text.cast(pa.schema(map(narrowed, text.schema)))
        if records:
            orc.write_table(text, sink := pa.BufferOutputStream(), compression="zstd")
            table.write(path, bytes(sink.getvalue()))
    assert lakelet.rows(table) == numbered("abc")


def narrowed(field):
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(narrowed, field.type)))
    is_int = field.name.endswith(("VERSION", "KIND", "BUCKET", "BUCKETS", "LEVEL", "SOURCE"))
    return field.with_type(pa.int32()) if is_int else field


def without_nulls(value):
    if not isinstance(value, dict):
        return value
    kept = {name: without_nulls(each) for name, each in value.items() if each not in (None, [])}
    return kept | ({"_EXTRA_FILES": ["unused.index"]} if "_EXTRA_FILES" in value else {})
