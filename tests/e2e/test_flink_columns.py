"""Flink's computed columns and watermark outlive every `alter`.

Java Paimon makes and reads the tables. Its Flink connector is not among the tests' jars, so
`flink_columns` stands in for how `FlinkCatalog` loads a table.
"""

import json

import pytest

from harness.tables import Definition

FLINK = Definition(
    "id INT, b INT, c INT, ts TIMESTAMP(3)",
    options={
        "schema.2.name": "pt",
        "schema.2.expr": "PROCTIME()",
        "schema.2.data-type": "TIMESTAMP(3) WITH LOCAL TIME ZONE NOT NULL",
        "schema.5.name": "twice",
        "schema.5.expr": "`c` * 2 + CHAR_LENGTH('`b`')",
        "schema.5.data-type": "INT",
        "schema.5.comment": "doubled",
        "schema.watermark.0.rowtime": "ts",
        "schema.watermark.0.strategy.expr": "`ts` - INTERVAL '5' SECOND",
        "schema.watermark.0.strategy.data-type": "TIMESTAMP(3)",
    },
)


def flink_columns(table):
    options, stored = table.schema()["options"], list(table.columns())
    derived = {
        int(key.split(".")[1]): name
        for key, name in options.items()
        if key.startswith("schema.") and key.endswith(".name") and name not in stored
    }
    count = len(stored) + len(derived)
    assert all(n < count and f"schema.{n}.expr" in options for n in derived)
    return " ".join(derived.get(n) or stored.pop(0) for n in range(count))


@pytest.fixture
def flinks(java, table):
    java.create(table, FLINK)
    java.write(table, [{"id": 1, "b": 2, "c": 3, "ts": None}])
    assert flink_columns(table) == "id b pt c ts twice"
    return table


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (["drop-column", "b"], "id pt c ts twice"),
        (["drop-column", "b", "drop-column", "id"], "pt c ts twice"),
        (["add-column", "x INT"], "id b pt c ts twice x"),
        (["add-column", "x INT FIRST, y INT AFTER c"], "x id b pt c y ts twice"),
        (["move-column", "id", "last"], "b pt c ts twice id"),
        (["move-column", "ts", "first"], "ts id b pt c twice"),
        (["rename-column", "b", "z", "set-type", "z", "BIGINT"], "id z pt c ts twice"),
    ],
)
def test_flinks_columns_keep_their_places(lakelet, java, flinks, change, expected):
    lakelet.run("alter", flinks, *change)
    assert flink_columns(flinks) == expected
    number = expected.split().index("twice")
    assert flinks.schema()["options"][f"schema.{number}.comment"] == "doubled"
    assert [row["c"] for row in java.rows(flinks)] == [3]


def test_a_change_that_flink_could_not_load_is_refused(lakelet, flinks):
    before = flinks.objects()
    for option, *change in [
        ("schema.5.expr", "drop-column", "c"),
        ("schema.5.expr", "rename-column", "c", "d"),
        ("schema.5.expr", "set-type", "c", "STRING"),
        ("schema.5.expr", "drop-column", "c", "add-column", "c INT"),
        ("schema.watermark.0.rowtime", "drop-column", "ts"),
        ("schema.watermark.0.rowtime", "set-type", "ts", "TIMESTAMP(6)"),
        ("schema.2.name", "add-column", "pt INT"),
        ("schema.2.name", "rename-column", "b", "pt"),
        ("schema.2.name", "unset", "schema.2.expr"),
        ("schema.watermark.0.strategy.data-type", "unset", "schema.watermark.0.rowtime"),
    ]:
        assert lakelet.error("alter", flinks, *change)["option"] == option, change
    assert flinks.objects() == before

    freed = "unset", "schema.5.name", "unset", "schema.5.expr"
    lakelet.run("alter", flinks, *freed, "drop-column", "c")
    assert flink_columns(flinks) == "id b pt ts"


def test_a_merged_schema_follows_the_same_rules(lakelet, java, flinks):
    def write(row):
        return "write", flinks, "-", "--format=jsonl", "--merge-schema", json.dumps(row).encode()

    for row, column in ({"pt": 1}, "pt"), ({"c": 2**40}, "c"):
        *args, text = write(row)
        assert lakelet.error(*args, stdin=text)["column"] == column
    *args, text = write({"b": 2**40, "c": 4, "x": "new"})
    lakelet.run(*args, stdin=text)
    assert flink_columns(flinks) == "id b pt c ts twice x"
    assert flinks.columns()["c"].name == "INT"
    assert sorted(row["b"] for row in java.rows(flinks)) == [2, 2**40]


def test_a_merged_column_before_the_partition_moves_flinks(lakelet, java, table):
    options = {"schema.2.name": "pt", "schema.2.expr": "PROCTIME()"}
    options["add-column-before-partition"] = "true"
    java.create(table, Definition("id INT, p INT", "", "p", options))
    lakelet.run("write", table, "-", "--format=csv", "--merge-schema", stdin=b"id,p,x\n1,2,3\n")
    assert flink_columns(table) == "id x p pt"


def test_numbers_that_were_left_behind_are_mended(lakelet, java, table):
    options = {"schema.2.name": "pt", "schema.2.expr": "PROCTIME()", "schema.0.name": "id"}
    java.create(table, Definition("id INT", options=options))
    lakelet.write(table, [{"id": 1}])
    lakelet.run("alter", table, "rename-column", "id", "k")
    assert flink_columns(table) == "k pt"
    assert java.rows(table) == [{"k": 1}]
