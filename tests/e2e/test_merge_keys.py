"""`lakelet merge` into tables with a primary key."""

import random
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

from harness import metadata
from harness.readers import assert_same_rows
from harness.samples import POSTPONING
from harness.tables import Definition

COLUMNS = "id INT, p INT, v STRING, n BIGINT"
VECTORS = {"deletion-vectors.enabled": True}
PARTIAL = {"merge-engine": "partial-update"}
FIXED = Definition(COLUMNS, "p,id", "p", {"bucket": 2})
SMALL = {"dynamic-bucket.target-row-num": 4}
TABLES = {
    "fixed": FIXED,
    "dynamic": Definition(COLUMNS, "p,id", "p", SMALL),
    "cross": Definition(COLUMNS, "id", "p", SMALL),
    "postponed": FIXED.with_options(POSTPONING),
    "vectors": FIXED.with_options(VECTORS),
    "lookup": FIXED.with_options({"changelog-producer": "lookup"}),
}
BOTH = ["java", "lakelet"]


def merge(lakelet, table, rows, *flags):
    return lakelet.json("merge", table, lakelet.input(table, rows), *flags)["merge"]


def counts(updated=0, inserted=0, deleted=0):
    return {"updated": updated, "inserted": inserted, "deleted": deleted}


def refusal(lakelet, table, rows, *flags):
    before = table.objects()
    error = lakelet.error("merge", table, lakelet.input(table, rows), *flags)
    assert table.objects() == before
    return error


@pytest.mark.parametrize("name", TABLES)
def test_random_merges_equal_a_model(lakelet, java, readers, table, name):
    chance, model = random.Random(name), {}
    lakelet.create(table, TABLES[name])
    for step in range(7):
        full = [
            {"id": id, "p": id % 2, "v": f"{step}", "n": chance.choice([step, None])}
            for id in chance.sample(range(16), 8)
        ]
        if name == "cross":
            full = [row | {"p": chance.randrange(3)} for row in full]
        known = sum(row["id"] in model for row in full)
        if step % 3 == 0:
            (java if step == 3 and name == "fixed" else lakelet).write(table, full)
            model |= {row["id"]: row for row in full}
        elif step == 4:
            assert merge(lakelet, table, full, "--delete") == counts(deleted=known)
            model = {id: row for id, row in model.items() if all(id != it["id"] for it in full)}
        else:
            rows = [{key: row[key] for key in ("id", "p", "vn"[step % 2])} for row in full]
            assert merge(lakelet, table, rows) == counts(known, 8 - known)
            for row in rows:
                model[row["id"]] = model.get(row["id"], {"v": None, "n": None}) | row
        if name == "postponed":
            lakelet.compact(table, full=False)
        readers.expect(table, model.values(), by=BOTH)
    if name == "postponed":
        assert lakelet.json("verify", table)["ok"]
    else:
        readers.expect_sound(table)


@pytest.mark.parametrize("name", ["fixed", "dynamic", "cross", "vectors"])
def test_racing_merges_lose_no_update(lakelet, readers, table, name):
    columns = [f"c{number}" for number in range(5)]
    schema = ", ".join(f"{column} INT" for column in ["id", "p", *columns])
    like = TABLES[name]
    lakelet.create(table, Definition(schema, like.primary_key, "p", like.options))
    lakelet.write(table, [{"id": id, "p": 0} for id in range(2000)])
    files = [
        lakelet.input(table, [{"id": id, "p": 0, column: id} for id in range(2010)])
        for column in columns
    ]
    with ThreadPoolExecutor(len(files)) as pool:
        reports = list(pool.map(lambda file: lakelet.json("merge", table, file), files))
    assert sum(report["merge"]["inserted"] for report in reports) == 10
    rows = [{"id": id, "p": 0} | dict.fromkeys(columns, id) for id in range(2010)]
    readers.expect(table, rows, by=BOTH)
    assert metadata.strays(table) == []


def test_more_rows_than_memory_holds(lakelet, table):
    ids = list(range(40_000))
    random.Random(1).shuffle(ids)
    lakelet.create(table, Definition("id BIGINT, v STRING, n BIGINT", "id", "", {"bucket": 2}))
    lakelet("write", table, lakelet.save(pa.table({"id": ids, "v": ["old"] * len(ids), "n": ids})))
    new = range(10_000, 45_000)
    source = pa.table({"id": new, "v": [f"{id:040}" for id in new]})
    report = lakelet.json("merge", table, lakelet.save(source), "--memory=1MiB")
    assert report["merge"] == counts(30_000, 5_000)
    found = lakelet.scan(table).sort_by("id")
    assert found["v"].to_pylist() == ["old"] * 10_000 + source["v"].to_pylist()
    assert found["n"].to_pylist() == [*range(40_000), *[None] * 5_000]


def test_kept_nulls_stay_and_new_rows_get_defaults(lakelet, table):
    lakelet.create(table, Definition("id INT, v STRING", "id"))
    lakelet.write(table, [{"id": 1, "v": "old"}])
    lakelet("alter", table, "add-column", "n INT")
    lakelet("alter", table, "set-default", "n", "7")
    merge(lakelet, table, [{"id": id, "v": "new"} for id in (1, 2)], "--on=ID")
    expected = [{"id": 1, "v": "new", "n": None}, {"id": 2, "v": "new", "n": 7}]
    assert_same_rows(lakelet.rows(table), expected)


def test_a_key_that_can_move_keeps_its_partition_and_a_new_one_needs_one(lakelet, table):
    lakelet.create(table, TABLES["cross"])
    lakelet.write(table, [{"id": 1, "p": 5, "v": "old", "n": 1}])
    merge(lakelet, table, [{"id": 1, "v": "new"}])
    assert lakelet.rows(table, "--partition=p=5") == [{"id": 1, "p": 5, "v": "new", "n": 1}]
    error = refusal(lakelet, table, [{"id": id, "v": "newer"} for id in (1, 0)])
    assert (error["row"], error["column"]) == (2, "p")


@pytest.mark.parametrize("producer", ["input", "lookup"])
def test_streaming_readers_see_whole_rows_before_and_after(lakelet, readers, table, producer):
    lakelet.create(table, FIXED.with_options({"changelog-producer": producer}))
    old = {"id": 1, "p": 0, "v": "old", "n": 1}
    new = old | {"v": "new"}
    lakelet.write(table, [old])
    merge(lakelet, table, [{"id": 1, "p": 0, "v": "new"}])
    merge(lakelet, table, [{"id": 1, "p": 0}], "--delete")
    expected = [("+I", old), ("-U", old), ("+U", new), ("-D", new)]
    assert readers.changes(table) == [row | {"_kind": kind} for kind, row in expected]


@pytest.mark.parametrize(("order", "sign"), [("ascending", 1), ("descending", -1)])
def test_the_sequence_field_still_decides(lakelet, readers, table, order, sign):
    options = {"sequence.field": "n", "sequence.field.sort-order": order}
    lakelet.create(table, Definition("id INT, v STRING, n INT", "id", "", options))
    lakelet.write(table, [{"id": id, "v": "old", "n": 5 * sign} for id in (1, 2, 3, 4)])
    assert merge(lakelet, table, [{"id": 1, "v": "kept"}]) == counts(updated=1)
    rows = [{"id": id, "v": "new", "n": n * sign} for id, n in [(2, 4), (3, 6)]]
    assert merge(lakelet, table, rows) == counts(updated=1)
    assert merge(lakelet, table, rows[:1], "--delete") == counts()
    assert merge(lakelet, table, [{"id": 4}], "--delete") == counts(deleted=1)
    for row in {"id": 1, "n": None}, {"id": 4, "v": "back"}:
        assert refusal(lakelet, table, [row])["column"] == "n"
    assert merge(lakelet, table, [{"id": 4, "n": 4 * sign}]) == counts()
    expected = [(1, "kept", 5), (2, "old", 5), (3, "new", 6)]
    readers.expect(table, [{"id": id, "v": v, "n": n * sign} for id, v, n in expected], by=BOTH)


@pytest.mark.parametrize(
    ("options", "a"),
    [
        (PARTIAL, 2),
        (PARTIAL | {"fields.g.sequence-group": "a,b,c", "fields.c.aggregate-function": "sum"}, 2),
        (
            {
                "merge-engine": "aggregation",
                "fields.default-aggregate-function": "sum",
                "fields.b.aggregate-function": "last_value",
                "fields.g.aggregate-function": "max",
            },
            3,
        ),
        ({"merge-engine": "first-row"}, 1),
    ],
)
def test_the_engine_takes_what_is_given_and_the_rest_stays(lakelet, readers, table, options, a):
    columns = "id INT, g INT, a INT, b INT, c INT DEFAULT 9"
    lakelet.create(table, Definition(columns, "id", "", options))
    lakelet.write(table, [{"id": 1, "g": 1, "a": 1, "b": 1, "c": 1}])
    report = merge(lakelet, table, [{"id": id, "g": 1, "a": 2} for id in (1, 2)])
    assert report == counts(int(a > 1), 1)
    expected = [
        {"id": 1, "g": 1, "a": a, "b": 1, "c": 1},
        {"id": 2, "g": 1, "a": 2, "b": None, "c": 9},
    ]
    readers.expect(table, expected, by=BOTH)


@pytest.mark.parametrize("engine", ["partial-update", "aggregation"])
def test_a_deleted_row_does_not_come_back_with_its_key(lakelet, readers, table, engine):
    options = {"merge-engine": engine, f"{engine}.remove-record-on-delete": True}
    lakelet.create(table, Definition(COLUMNS, "id", "", options))
    lakelet.write(table, [{"id": 1, "p": 1, "v": "old", "n": 1}])
    assert merge(lakelet, table, [{"id": 1}], "--delete") == counts(deleted=1)
    assert merge(lakelet, table, [{"id": 1, "v": "new"}]) == counts(inserted=1)
    readers.expect(table, [{"id": 1, "p": None, "v": "new", "n": None}], by=BOTH)


@pytest.mark.parametrize(
    ("options", "ids", "flags", "cause"),
    [
        ({}, [1, 2, 1], [], "input row 1 has the same key"),
        ({}, [1], ["--on=v"], "give `id`"),
        (POSTPONING, [1], [], "`compact`"),
        ({"ignore-delete": True}, [1], ["--delete"], "ignore-delete"),
        ({"merge-engine": "first-row"}, [1], ["--delete"], "first-row"),
        ({"merge-engine": "aggregation"}, [1], ["--delete"], "remove-record-on-delete"),
        ({"rowkind.field": "v"}, [1], [], "rowkind.field"),
        (PARTIAL | {"fields.n.sequence-group": "v"}, [1], [], "orders a sequence group"),
    ],
)
def test_what_has_no_clear_meaning_is_refused(lakelet, table, options, ids, flags, cause):
    lakelet.create(table, Definition(COLUMNS, "id", "", options))
    lakelet.write(table, [{"id": 1, "p": 1, "v": "+I", "n": 1}])
    rows = [{"id": id, "v": "+U"} for id in ids]
    assert cause in refusal(lakelet, table, rows, *flags)["message"]


def test_a_table_without_a_key_needs_on(lakelet, table):
    lakelet.create(table, Definition(COLUMNS))
    assert "--on" in refusal(lakelet, table, [{"id": 1}])["message"]


@pytest.mark.parametrize("key", ["id", ""])
def test_merge_schema_adds_the_inputs_new_column(lakelet, readers, table, key):
    lakelet.create(table, Definition("id INT, v STRING", key))
    lakelet.write(table, [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}])
    file = lakelet.save(pa.table({"id": pa.array([1], pa.int32()), "note": ["new"]}))
    assert lakelet.error("merge", table, file, "--on=id")["column"] == "note"
    report = lakelet.json("merge", table, file, "--on=id", "--merge-schema")
    assert (report["merge"], len(report["schema_changes"])) == (counts(updated=1), 1)
    readers.expect(table, [{"id": 1, "v": "a", "note": "new"}, {"id": 2, "v": "b", "note": None}])
