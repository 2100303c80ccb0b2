"""The arguments that Python takes from deltalake, with deltalake's meaning."""

import datetime as dt
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pytest

from harness.python_host import opened, package
from harness.samples import APPEND, KEYED, labelled
from harness.tables import Definition

TRICKY = "x' OR '1' = '1"
ROWS = labelled("a", 1, 2) + labelled(TRICKY, 3) + labelled(None, 4)


@pytest.fixture(params=[APPEND, KEYED], ids=["append", "key"])
def own(lakelet, table, request):
    lakelet.create(table, request.param)
    lakelet.write(table, ROWS)
    return opened(table)


def state(own, **settings):
    return {row["id"]: row["v"] for row in own.to_pyarrow_table(**settings).to_pylist()}


def test_filters_choose_rows(own):
    for filters, ids in [
        ([("v", "=", TRICKY)], [3]),
        ([("id", ">", 1), ("v", "==", "a")], [2]),
        ([[("id", "<", 3), ("id", "!=", 1)], [("v", "=", None)]], [2, 4]),
        ([("v", "in", {"a", None})], [1, 2, 4]),
        ([("v", "not in", ["a"])], [3]),
        ([("v", "in", [])], []),
        ([("v", "not in", ())], [1, 2, 3, 4]),
        ([("id", "in", pd.Series([1, 3]))], [1, 3]),
        ([("v", "=", pd.NA)], [4]),
        ([], [1, 2, 3, 4]),
        ("id % 2 = 0", [2, 4]),
    ]:
        assert sorted(state(own, filters=filters)) == ids, filters
    both = {"where": "id = $1 OR id = 3 -- odd", "parameters": [1]}
    assert list(own.to_pandas(filters=[("v", "=", "a")], **both)["id"]) == [1]
    for wrong in [("id", "= 1 OR id >", 1)], [("id", "in", 1)], [[]], ("id", "=", 1):
        with pytest.raises(package().InvalidInputError):
            own.scan(filters=wrong)


def test_predicates_choose_what_is_deleted_updated_and_replaced(own):
    assert own.update({"v": "v || id"}, predicate="id < 3")["merge"]["updated"] == 2
    own.update(new_values={"v": TRICKY}, predicate="id = $1", parameters=[4])
    assert own.delete("id=1")["merge"]["deleted"] == 1
    own.delete(predicate="v = $v AND id < 4", parameters={"v": TRICKY})
    assert state(own) == {2: "a2", 4: TRICKY}
    package().write(own.location, labelled("b", 5), mode="overwrite", predicate="id > 3")
    assert state(own) == {2: "a2", 5: "b"}
    for cause, call in [
        ("truncate", own.delete),
        ("not both", lambda: own.delete(labelled("a", 2), predicate="id = 5")),
        ("overwrite", lambda: own.write(labelled("c", 5), predicate="id = 5")),
        ("outside", lambda: own.overwrite(labelled("c", 6), predicate="id = 5")),
        ("new values", lambda: own.update(predicate="id = 5")),
    ]:
        with pytest.raises(package().InvalidInputError, match=cause):
            call()
    assert state(own) == {2: "a2", 5: "b"}


def test_a_text_that_names_files_still_deletes_their_keys(lakelet, table, monkeypatch):
    lakelet.create(table, KEYED)
    lakelet.write(table, ROWS)
    monkeypatch.chdir(lakelet.folder)
    (lakelet.folder / "gone = 1.csv").write_text("id\n1\n")
    (lakelet.folder / "k2.csv").write_text("id\n2\n")
    own = opened(table)
    own.delete("gone = 1.csv")
    own.delete("k*.csv")
    with pytest.raises(package().LakeletError, match=r"missing\.csv"):
        own.delete("missing.csv")
    assert sorted(state(own)) == [3, 4]


def test_new_values_keep_their_types(lakelet, table):
    columns = '"a ""b" INT, d DECIMAL(5,2), f DOUBLE, day DATE, at TIMESTAMP_LTZ(6), v STRING'
    lakelet.create(table, Definition(columns.replace('"a ""b"', '`a "b`')))
    own, noon = opened(table), dt.datetime(2026, 3, 1, 12)
    own.write([{"v": "a"}])
    values = {'a "b': 1, "d": Decimal("1.25"), "f": 0.1, "day": noon.date(), "at": noon, "v": None}
    own.update(new_values=values)
    assert own.to_pyarrow_table().to_pylist() == [values | {"at": noon.replace(tzinfo=dt.UTC)}]


def test_a_merge_takes_conditions_as_keywords(own):
    rows = [{"id": 1, "v": "b", "op": "D"}, {"id": 2, "v": "b", "op": "U"}]
    settings = {"delete_if": "op = $op", "parameters": {"op": "D"}, "key": "batch-1"}
    assert own.merge(rows, "id", set="v = target.v || source.v", **settings)["rows"] == 2
    assert own.merge(rows, "id", set="v = target.v || source.v", **settings)["duplicate"]
    assert state(own) == {2: "ab", 3: TRICKY, 4: None}


def test_the_first_clause_of_a_merge_that_fits_decides(own):
    rows = pa.table({"id": [1, 2, 5, 6], "v": ["s.v", "b", "c", None]})
    merger = own.merge(source=rows, predicate="t.id = s.id", source_alias="s", target_alias="t")
    merger.when_matched_update({"v": "t.v || s.v"}, predicate="s.v = 's.v'").when_matched_delete()
    merger.when_not_matched_insert_all("s.v IS NOT NULL")
    report = merger.when_not_matched_by_source_delete("t.v IS NULL").execute()
    assert report["merge"] == {"updated": 1, "inserted": 1, "deleted": 2}
    assert state(own) == {1: "as.v", 3: TRICKY, 5: "c"}

    merger = own.merge(rows, "(new.id = target.`id`)", source_alias="new")
    merger.when_matched_update_all().execute()
    assert state(own) == {1: "s.v", 3: TRICKY, 5: "c"}
    for predicate in "t.id = s.v", "t.id = s.id OR t.v = s.v", "t.id = s.id AND t.v = 'a'", "":
        with pytest.raises(package().UnsupportedError, match="same name"):
            own.merge(rows, predicate=predicate, source_alias="s", target_alias="t")


def test_restore_rolls_back_and_vacuum_frees_what_a_compaction_replaced(readers, own, table):
    first, then = own.version(), dt.datetime.now(dt.UTC)
    own.write(labelled("b", 5))
    for target in first, then.replace(tzinfo=None), then.isoformat():
        own.write(labelled("b", 6))
        assert own.restore(target)["restored"] == first
    own.compact(rewrite=True)
    assert own.vacuum(dry_run=False) == []
    with pytest.raises(package().InvalidInputError, match="time-retained"):
        own.vacuum(0, dry_run=False)

    before = set(table.objects())
    listed = own.vacuum(0, enforce_retention_duration=False)
    assert set(table.objects()) == before
    assert own.vacuum(0, dry_run=False, enforce_retention_duration=False) == listed
    assert set(listed) == {it for it in before - set(table.objects()) if "snapshot/" not in it}
    assert len(table.data_files()) == len(own.files()["files"])
    readers.expect(table, ROWS, by=["java"])


def test_a_retry_with_a_spent_reader_empties_no_table(own):
    before, reader = state(own), own.to_pyarrow_table().to_reader()
    with pytest.raises(package().InvalidInputError):
        own.write(reader, mode="overwrite", predicate="id > 1")
    with pytest.raises(package().InvalidInputError, match="make a new one"):
        own.write(reader, mode="overwrite", predicate="id > 0")
    assert state(own) == before


def test_arguments_come_in_deltalakes_order(own):
    own.merge(labelled("b", 1), "t.id = s.id", "s", "t").when_matched_update_all().execute()
    own.erase("id > 2")
    assert state(own) == {1: "b", 2: "a"}
    with pytest.raises(TypeError):
        own.vacuum(0, dry_run=None, enforce_retention_duration=False)
