"""Change events in files and requests. Those of Debezium come from the real one."""

import io
import json
from contextlib import closing
from pathlib import Path

import fastavro
import pytest

from harness.javascript import SCRIPTS, definition_json, lines, serving
from harness.kafka import Debezium
from harness.python_host import opened, package
from harness.readers import assert_same_rows
from harness.samples import APPEND, KEYED
from harness.syncs import Workload, on
from harness.tables import Definition

DEBEZIUM = "--format=debezium-json"
# The source's type, a literal, the column that is made, and its value.
IN_POSTGRES = [
    ("NUMERIC(12, 3)", "-1234.5", "DECIMAL(12, 3)", "-1234.500"),
    ("NUMERIC", "0.000000000000000000001", "STRING", "0.000000000000000000001"),
    ("DATE", "'1969-12-31'", "DATE", "1969-12-31"),
    ("TIME(6)", "'23:59:59.000001'", "STRING", "23:59:59.000001"),
    ("TIMESTAMP(6)", "'1901-02-03 04:05:06.000007'", "TIMESTAMP(6)", "1901-02-03T04:05:06.000007"),
    ("TIMESTAMP(3)", "'2024-02-03 04:05:06.5'", "TIMESTAMP(3)", "2024-02-03T04:05:06.5"),
    ("TIMESTAMPTZ", "'2024-01-01 00:30+01'", "TIMESTAMP_LTZ(6)", "2023-12-31T23:30:00Z"),
    ("BYTEA", r"'\x00ff'", "BYTES", "00ff"),
    ("JSONB", """'{"a": [1]}'""", "STRING", '{"a": [1]}'),
    ("INT[]", "'{1,NULL}'", "ARRAY<INT>", [1, None]),
    ("BOOLEAN", "TRUE", "BOOLEAN", True),
]
IN_MYSQL = [
    ("DECIMAL(12, 3)", "1234.5", "DECIMAL(12, 3)", "1234.500"),
    ("DATE", "'2024-02-29'", "DATE", "2024-02-29"),
    ("DATETIME(6)", "'1901-02-03 04:05:06.000007'", "TIMESTAMP(6)", "1901-02-03T04:05:06.000007"),
    ("TIMESTAMP NULL", "'2024-01-01 00:30:00'", "TIMESTAMP_LTZ(6)", "2024-01-01T00:30:00Z"),
    ("TIME(6)", "'-100:00:00.5'", "STRING", "-100:00:00.500"),
    ("ENUM('a', 'b')", "'b'", "STRING", "b"),
    ("BLOB", "0x00ff", "BYTES", "00ff"),
]


def saved(lakelet, events, form, registry=None):
    """As a console consumer writes them, with `null` for a tombstone."""
    path = lakelet.folder / f"{form}.events"
    values = [event.value for event in events]
    if form == "container":
        values = [event.value for event in events if event.topic.endswith(".t")]
        with path.open("wb") as file:
            schema = json.loads(next(it.avro_schema for it in values if it.avro))
            read = [
                fastavro.schemaless_reader(io.BytesIO(it.avro), schema) for it in values if it.avro
            ]
            fastavro.writer(file, schema, read)
    elif form == "avro":
        path.write_bytes(b"".join(it.spelled(form, registry) + b"\n" for it in values if it.avro))
    else:
        path.write_bytes(b"".join((it.spelled(form) or b"null") + b"\n" for it in values))
    return path


@on("older-postgres", "mysql")
def test_debeziums_types_are_the_same_in_every_spelling(lakelet, java, disk, source, registry):
    types = IN_POSTGRES if source.is_postgres else IN_MYSQL
    values = ", ".join(literal for _, literal, _, _ in types)
    columns = ", ".join(f"c{place} {it[0]}" for place, it in enumerate(types))
    source.run(
        f"CREATE TABLE t (id INT PRIMARY KEY, {columns})",
        f"INSERT INTO t VALUES (1, {values}), (2, {values})",
    )
    with closing(Debezium(source, lakelet.folder)) as debezium:
        source.run(f"INSERT INTO t VALUES (3, {values})", "DELETE FROM t WHERE id = 2")
        source.run("INSERT INTO t (id) VALUES (4)", "UPDATE t SET id = 5 WHERE id = 1")
        events = debezium.events()
    full = {f"c{place}": it[3] for place, it in enumerate(types)}
    expected = [{"id": 3} | full, {"id": 5} | full, {"id": 4} | dict.fromkeys(full)]
    avro = ["--format=debezium-avro", "--schema-registry", registry.url]
    for form, flags in ("with-schema", [DEBEZIUM]), ("avro", avro), ("container", avro[:1]):
        file = saved(lakelet, events, form, registry)
        lakelet("write", disk.table(form), file, "--create", "--primary-key=id", *flags)
        assert_same_rows(java.rows(disk.table(form)), expected, form)
    declared = ", ".join(f"c{place} {it[2]}" for place, it in enumerate(types))
    lakelet.create(disk.table("bare"), Definition(f"id INT, {declared}", "id"))
    assert disk.table("bare").columns() == disk.table("with-schema").columns()
    lakelet("write", disk.table("bare"), saved(lakelet, events, "bare"), DEBEZIUM)
    # Without a schema, nothing says that a number is a time of day.
    times = [name for name, it in zip(full, types, strict=True) if it[0] == "TIME(6)"]
    found, wanted = (
        [row | dict.fromkeys(times) for row in it]
        for it in (java.rows(disk.table("bare")), expected)
    )
    assert_same_rows(found, wanted)


@on("older-postgres", "mysql")
def test_a_workloads_events_make_and_widen_its_tables(lakelet, java, disk, source):
    workload = Workload(source, seed=3, is_gentle=True)
    with closing(Debezium(source, lakelet.folder)) as debezium, closing(source.connect()) as link:
        for _ in range(5):
            for _ in range(50):
                workload.step(link)
            file = saved(lakelet, debezium.events(), "with-schema")
            for name in "t0", "t1":
                flags = ["--create", "--merge-schema", "--primary-key=id", f"--source-table={name}"]
                lakelet("write", disk.table(name), file, DEBEZIUM, *flags)
                assert_same_rows(java.rows(disk.table(name)), source.rows(name), name)
    assert "choose one with" in lakelet.error("write", disk.table("t0"), file, DEBEZIUM)["message"]


def canal(kind, *data, old=None):
    types = {"id": "int(11)", "v": "varchar(9)"}
    about = {
        "database": "shop",
        "table": "t",
        "isDdl": False,
        "pkNames": ["id"],
        "mysqlType": types,
    }
    return about | {
        "type": kind,
        "data": [{k: str(v) for k, v in it.items()} for it in data],
        "old": old,
    }


def maxwell(kind, data, **more):
    return {"database": "shop", "table": "t", "type": kind, "ts": 1, "data": data} | more


def debezium(op, before=None, after=None):
    return {"op": op, "before": before, "after": after}


A, B, MOVED = {"id": 1, "v": "a"}, {"id": 2, "v": "b"}, {"id": 3, "v": "a"}
# Each leaves only MOVED.
STORIES = {
    "canal-json": [
        canal("INSERT", A, B),
        canal("UPDATE", MOVED, old=[{"id": "1"}]),
        canal("DELETE", B),
    ],
    "maxwell-json": [
        *(maxwell("insert", row) for row in (A, B)),
        maxwell("update", MOVED, old={"id": 1}),
        maxwell("delete", B),
    ],
    "debezium-json": [
        *(debezium("r", after=row) for row in (A, B)),
        debezium("u", A, MOVED),
        debezium("d", {"id": 2}),
    ],
}


@pytest.mark.parametrize("name", STORIES)
def test_every_way_in_takes_the_format(lakelet, readers, disk, name):
    events, file, inbox = STORIES[name], lakelet.folder / "events.json", disk.table("inbox")
    file.write_text(json.dumps(events, indent=2))
    written, ingested, made, fed = map(disk.table, ["written", "ingested", "made", "fed"])
    for table in written, ingested, fed:
        lakelet.create(table, KEYED)
    lakelet("write", written, "-", "--format", name, stdin=lines(events).encode())
    lakelet("stage", inbox, file)
    lakelet("ingest", ingested, inbox, "--format", name)
    package().write(str(made), file, format=name, primary_key="id", infer_types=True)
    opened(fed).write(events, format=name)
    for table in written, ingested, made, fed:
        readers.expect(table, [MOVED])


def test_debeziums_events_without_a_schema_make_no_column_unasked(lakelet, java, table):
    def write(row, *flags, status=0):
        event = lines([debezium("c", after=row)]).encode()
        return lakelet.run("write", table, "-", DEBEZIUM, *flags, stdin=event, status=status).stderr

    assert "--infer-types" in write({"id": 1}, "--create", status=1)
    assert not table.objects()
    write({"id": 1}, "--create", "--infer-types")
    write({"id": 2}, "--merge-schema")
    assert "`day`" in write({"id": 3, "day": 19000}, "--merge-schema", status=1)
    assert_same_rows(java.rows(table), [{"id": 1}, {"id": 2}])


def test_the_edge_takes_every_format():
    with serving(SCRIPTS / "run-worker.js", SCRIPTS / "watched-worker.js") as worker:
        for name, events in STORIES.items():
            path = f"/test/{name.replace('-', '_')}"
            worker.send("PUT", path, definition_json(KEYED))
            for event in events:
                assert worker.send("POST", f"{path}?format={name}", event).status == 200
            assert worker.send("GET", path).json == MOVED
        assert worker.send("POST", f"{path}?format=xml", {}).status == 400


@pytest.mark.parametrize(
    ("definition", "flags", "text", "cause"),
    [
        (KEYED, [], "", "--format debezium-json"),
        (KEYED, [DEBEZIUM], '{"id": 7}\n', "line 5"),
        (KEYED, [DEBEZIUM], '{"op": "c", "after": {"id": "x"}}\n', "line 5, column id"),
        (KEYED, [DEBEZIUM], '{"op": "c", "af', "line 5"),
        (KEYED, ["--format=canal-json"], "", "Canal"),
        (APPEND, [DEBEZIUM], "", "primary key"),
    ],
)
def test_bad_events_are_refused_and_change_nothing(lakelet, table, definition, flags, text, cause):
    lakelet.create(table, definition)
    file = Path(lakelet.folder, "events.jsonl")
    file.write_text(lines(STORIES["debezium-json"]) + text)
    assert cause in lakelet.run("write", table, file, *flags, status=1).stderr
    assert table.snapshot_ids() == []
