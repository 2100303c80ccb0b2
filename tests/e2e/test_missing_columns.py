"""Input that lacks a column erases no stored value, and empty input overwrites nothing."""

import json

import pyarrow as pa
import pytest

from harness import metadata
from harness.samples import POSTPONING
from harness.tables import Definition

COLUMNS = "id INT, name STRING, status STRING"
PEOPLE = Definition(COLUMNS, "id")
ANN = {"id": 1, "name": "Ann", "status": "new"}
PAID = {"id": 1, "status": "paid"}
BOTH = ["java", "lakelet"]
PARTIAL = {"merge-engine": "partial-update"}


def save(lakelet, name, *rows):
    path = lakelet.folder / name
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write(lakelet, table, rows, *flags):
    """With the command's own defaults, which `lakelet.write` relaxes."""
    lakelet("write", table, lakelet.input(table, rows), *flags)


def prepare(lakelet, table, rows, *flags):
    path = lakelet.input(table, rows)
    lakelet("prepare", table, path, "--out", path.with_suffix(".message"), *flags)
    return path.with_suffix(".message")


def refusal(lakelet, table, command, *args):
    """The error of a command that must leave the table as it was."""
    before = table.objects()
    error = lakelet.error(command, table, *args)
    assert (error["kind"], table.objects()) == ("invalid-input", before)
    return error


def refused_column(lakelet, table, rows, *flags):
    error = refusal(lakelet, table, "write", save(lakelet, "rows.jsonl", *rows), *flags)
    assert "--missing-columns null" in error["message"]
    return error["column"]


@pytest.mark.parametrize(
    "options",
    [
        {"bucket": 2},
        {"bucket": -1},
        POSTPONING,
        {"deletion-vectors.enabled": True},
        {"metadata.stats-mode": "none"},
        {"metadata.stats-mode": "counts"},
        {"merge-engine": "aggregation", "fields.name.aggregate-function": "last_value"},
    ],
    ids=str,
)
def test_a_header_that_lacks_a_column_is_refused_and_the_ways_on_work(lakelet, table, options):
    lakelet.create(table, PEOPLE.with_options(options))
    write(lakelet, table, [{"id": 2, "status": "new"}])
    write(lakelet, table, [{"id": 2, "status": "paid"}])
    write(lakelet, table, [ANN])
    (path := lakelet.folder / "paid.csv").write_text("id,status\n1,paid\n")
    error = refusal(lakelet, table, "write", path)
    assert error["column"] == "name"
    assert "`merge`" in error["message"]
    assert "--missing-columns null" in error["message"]
    for command, name in (["merge"], "Ann"), (["write", "--missing-columns=null"], None):
        lakelet.compact(table)
        lakelet(*command, table, path)
        lakelet.compact(table)
        assert PAID | {"name": name} in lakelet.rows(table)


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (Definition(COLUMNS), [ANN, PAID | {"name": None}]),
        (PEOPLE.with_options(PARTIAL), [ANN | PAID]),
        (PEOPLE.with_options({"merge-engine": "aggregation"}), [ANN | PAID]),
        (PEOPLE.with_options({"merge-engine": "first-row"}), [ANN]),
    ],
)
def test_tables_that_keep_their_values_take_such_input(
    lakelet, readers, table, definition, expected
):
    lakelet.create(table, definition)
    write(lakelet, table, [ANN])
    write(lakelet, table, [PAID])
    readers.expect(table, expected, by=BOTH)


def test_what_cannot_erase_goes_through(lakelet, readers, table):
    lakelet.create(table, Definition(f"p INT, {COLUMNS}", "p,id", "p"))
    write(lakelet, table, [ANN | {"p": 0}, ANN | {"p": 0, "id": 2}, ANN | {"p": 1}])
    write(lakelet, table, [{"p": 0, "id": 2}], "--delete")
    write(lakelet, table, [{"p": 0, "id": 3, "op": "-D"}], "--row-kind-column=op")
    write(lakelet, table, [PAID | {"p": 1}], "--overwrite")
    write(lakelet, table, [PAID | {"p": 2}])
    lakelet("write", table, lakelet.save(pa.table({"p": [0], "id": [1]}).slice(0, 0)))
    paid = [PAID | {"p": p, "name": None} for p in (1, 2)]
    readers.expect(table, [ANN | {"p": 0}, *paid], by=BOTH)


def test_a_key_that_moves_would_lose_its_values_in_any_partition(lakelet, table):
    lakelet.create(table, Definition(f"p INT, {COLUMNS}", "id", "p"))
    write(lakelet, table, [ANN | {"p": 0}])
    assert refused_column(lakelet, table, [PAID | {"p": 1}]) == "name"
    assert refused_column(lakelet, table, [PAID | {"p": 1}], "--overwrite") == "name"
    write(lakelet, table, [PAID | {"p": 0}], "--overwrite")


def test_an_old_producer_works_until_the_added_column_has_values(lakelet, table):
    lakelet.create(table, Definition("id INT, status STRING", "id"))
    write(lakelet, table, [PAID])
    lakelet("alter", table, "add-column", "name STRING")
    write(lakelet, table, [PAID])
    write(lakelet, table, [PAID | {"name": None}])
    lakelet.compact(table)
    write(lakelet, table, [PAID])
    write(lakelet, table, [ANN])
    assert refused_column(lakelet, table, [PAID]) == "name"


@pytest.mark.parametrize("is_added_later", [False, True])
def test_values_that_arrive_before_the_commit_are_safe(lakelet, table, is_added_later):
    lakelet.create(table, Definition("id INT, status STRING" if is_added_later else COLUMNS, "id"))
    slip, meant = (
        prepare(lakelet, table, [PAID], *flags) for flags in ([], ["--missing-columns=null"])
    )
    if is_added_later:
        lakelet("alter", table, "add-column", "name STRING")
    write(lakelet, table, [ANN])
    assert refusal(lakelet, table, "commit", slip)["column"] == "name"
    error = refusal(lakelet, table, "prepare", lakelet.input(table, [PAID]), "--out=message")
    assert error["column"] == "name"
    lakelet("commit", table, meant)
    assert lakelet.rows(table) == [PAID | {"name": None}]


def test_earlier_rows_of_the_same_commit_are_safe(lakelet, table):
    whole, part = save(lakelet, "whole.jsonl", ANN), save(lakelet, "part.jsonl", PAID)
    error = refusal(lakelet, table, "write", whole, part, "--create", "--primary-key=id")
    assert error["column"] == "name"
    assert "part.jsonl" in json.dumps(error)
    lakelet.create(table, PEOPLE)
    messages = [prepare(lakelet, table, [row]) for row in (ANN, PAID)]
    assert refusal(lakelet, table, "commit", *messages)["column"] == "name"
    lakelet("write", table, part, whole)
    assert lakelet.rows(table) == [ANN]


def test_a_refusal_adds_no_column(lakelet, table):
    lakelet.create(table, PEOPLE)
    write(lakelet, table, [ANN])
    assert refused_column(lakelet, table, [PAID | {"age": 3}], "--merge-schema") == "name"


def test_json_lacks_only_what_no_object_of_the_file_has(lakelet, table):
    lakelet.create(table, PEOPLE)
    write(lakelet, table, [ANN])
    assert refused_column(lakelet, table, [PAID, PAID | {"id": 2}]) == "name"
    batches = [{"id": id, "status": "x" * 100_000} for id in range(2, 60)]
    lakelet("write", table, save(lakelet, "sparse.jsonl", *batches, PAID | {"name": None}))
    assert PAID | {"name": None} in lakelet.rows(table)


@pytest.mark.parametrize("options", [{}, PARTIAL, {"metadata.stats-mode": "none"}], ids=str)
def test_a_default_may_replace_only_itself(lakelet, table, options):
    lakelet.create(table, Definition("id INT, v INT, via STRING DEFAULT 'web'", "id", "", options))
    for v in 1, 2:
        write(lakelet, table, [{"id": 1, "v": v}])
    write(lakelet, table, [{"id": 1, "v": 3, "via": "shop"}])
    assert refused_column(lakelet, table, [{"id": 1, "v": 4}]) == "via"


@pytest.mark.parametrize(
    ("kind", "wrap"),
    [
        ("{}", lambda row: row),
        ("ARRAY<{}>", lambda row: [row]),
        ("MAP<STRING, {}>", lambda row: {"k": row}),
    ],
)
@pytest.mark.parametrize("options", [{}, PARTIAL], ids=str)
def test_members_of_a_row_are_as_safe_as_columns(lakelet, table, kind, wrap, options):
    home = kind.format("ROW<city STRING, zip INT>")
    lakelet.create(table, Definition(f"id INT, home {home}", "id", options=options))
    short = [{"id": 1, "home": wrap({"city": "Oslo"})}]
    for _ in range(2):
        lakelet("write", table, save(lakelet, "short.jsonl", *short))
    write(lakelet, table, [{"id": 1, "home": wrap({"city": "Oslo", "zip": 150})}])
    assert refused_column(lakelet, table, short) == "home.zip"
    typed = lakelet.save(pa.Table.from_pylist(short))
    for command in "write", "merge":
        assert refusal(lakelet, table, command, typed)["column"] == "home.zip"
    cleared = {"id": 1, "home": wrap({"city": "Oslo", "zip": None})}
    lakelet("write", table, save(lakelet, "null.jsonl", cleared))
    assert lakelet.rows(table) == [cleared]


def test_a_merge_into_an_append_table_erases_no_member(lakelet, table):
    lakelet.create(table, Definition("id INT, home ROW<city STRING, zip INT>"))
    write(lakelet, table, [{"id": 1, "home": {"city": "Oslo", "zip": 150}}])
    short = save(lakelet, "short.jsonl", {"id": 1, "home": {"city": "Bergen"}})
    assert refusal(lakelet, table, "merge", short, "--on=id")["column"] == "home.zip"
    lakelet("merge", table, short, "--on=id", "--missing-columns=null")
    assert lakelet.rows(table) == [{"id": 1, "home": {"city": "Bergen", "zip": None}}]


@pytest.mark.parametrize("options", [{}, PARTIAL], ids=str)
def test_rows_without_their_sequence_would_lose(lakelet, table, options):
    options = options | {"sequence.field": "seen"}
    lakelet.create(table, Definition("id INT, status STRING, seen INT", "id", options=options))
    write(lakelet, table, [{"id": 1, "status": "new", "seen": 5}])
    assert refused_column(lakelet, table, [PAID]) == "seen"


@pytest.mark.parametrize("seen", ["seen INT", "seen INT DEFAULT 0"])
def test_a_delete_needs_a_sequence(lakelet, table, seen):
    lakelet.create(table, Definition(f"id INT, {seen}", "id", options={"sequence.field": "seen"}))
    write(lakelet, table, [{"id": 1, "seen": 5}])
    rows = [{"id": 2, "seen": 1}, {"id": 1, "seen": None}]
    marked = [row | {"op": "-D"} for row in rows]
    for given, flag in (rows, "--delete"), (marked, "--row-kind-column=op"):
        error = refusal(lakelet, table, "write", lakelet.input(table, given), flag)
        assert (error["row"], error["column"]) == (2, "seen")
    write(lakelet, table, [{"id": 1, "seen": 5}], "--delete")
    assert lakelet.rows(table) == []


def test_a_sequence_group_comes_whole_or_not_at_all(lakelet, table):
    options = PARTIAL | {"fields.seen.sequence-group": "a,b"}
    lakelet.create(table, Definition("id INT, seen INT, a INT, b INT, c INT", "id", "", options))
    assert refused_column(lakelet, table, [{"id": 1, "a": 1, "b": 1}]) == "seen"
    write(lakelet, table, [{"id": 1, "seen": 1, "a": 1, "b": 1}])
    assert refused_column(lakelet, table, [{"id": 1, "seen": 2, "a": 2}]) == "b"
    delete = lakelet.input(table, [{"id": 1}])
    assert refusal(lakelet, table, "write", delete, "--delete")["column"] == "seen"
    write(lakelet, table, [{"id": 1, "c": 3}])
    assert lakelet.rows(table) == [{"id": 1, "seen": 1, "a": 1, "b": 1, "c": 3}]


@pytest.mark.parametrize("text", ["", "[]"])
def test_input_with_no_rows_and_no_header_overwrites_nothing(lakelet, table, text):
    lakelet.create(table, PEOPLE)
    write(lakelet, table, [ANN])
    (path := lakelet.folder / "export.json").write_text(text)
    assert "truncate" in refusal(lakelet, table, "write", path, "--overwrite")["message"]
    path.write_text("[]")
    lakelet("prepare", table, path, "--out=blank")
    assert "truncate" in refusal(lakelet, table, "commit", "blank", "--overwrite")["message"]
    lakelet("commit", table, "blank", prepare(lakelet, table, []), "--overwrite")
    assert (lakelet.rows(table), metadata.strays(table)) == ([], [])


@pytest.mark.parametrize(
    ("key", "bucket"), [("id,p", 2), ("id,p", -1), ("id,p", -2), ("id", -1)], ids=str
)
def test_json_may_leave_out_its_nulls_where_that_erases_nothing(lakelet, table, key, bucket):
    lakelet.create(table, Definition("id INT, p INT, note STRING", key, "p", {"bucket": bucket}))
    stored = [{"id": n, "p": 1, "note": "x" if n % 2 else None} for n in (1, 2, 9)]
    lakelet.write(table, stored)
    for compacts in False, True:
        if compacts:
            lakelet.compact(table)
        lakelet("write", table, save(lakelet, "new.jsonl", {"id": 2, "p": 1}, {"id": 5, "p": 1}))
        assert refused_column(lakelet, table, [{"id": 6, "p": 1}, {"id": 9, "p": 1}]) == "note"
    lakelet.compact(table)
    rows = sorted(lakelet.rows(table), key=lambda row: row["id"])
    assert rows == [*stored[:2], {"id": 5, "p": 1, "note": None}, stored[2]]
    # A header states that the producer does not know the column.
    (lakelet.folder / "new.csv").write_text("id,p\n7,1\n")
    assert refusal(lakelet, table, "write", "new.csv")["column"] == "note"


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("id\n", []),
        ("ERROR: connection refused\n", ["--merge-schema"]),
        ("id\n7\n", ["--delete"]),
    ],
)
def test_a_slip_in_an_overwrite_does_not_empty_the_table(lakelet, table, text, flags):
    lakelet.create(table, Definition(COLUMNS, "id" if "--delete" in flags else ""))
    write(lakelet, table, [ANN])
    (lakelet.folder / "a.csv").write_text(text)
    error = refusal(lakelet, table, "write", "a.csv", "--overwrite", *flags)
    assert "truncate" in error["message"]


def test_a_short_header_overwrites_when_its_gaps_are_meant(lakelet, table):
    lakelet.create(table, PEOPLE)
    write(lakelet, table, [ANN])
    lakelet("write", table, "-", "--overwrite", "--missing-columns=null", stdin=b"id\n")
    assert lakelet.rows(table) == []


def test_an_empty_object_overwrites_nothing(lakelet, table):
    lakelet.create(table, Definition(COLUMNS))
    write(lakelet, table, [ANN])
    error = refusal(lakelet, table, "write", save(lakelet, "a.json", {}), "--overwrite")
    assert "truncate" in error["message"]
