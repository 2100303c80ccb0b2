"""Python loads files, folders and globs as the command does."""

import datetime
import os
import signal
import subprocess
import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from harness import python_package
from harness.python_host import opened, package
from harness.samples import KEYED, labelled

DAY = datetime.date(2024, 4, 3)


@pytest.fixture
def save(tmp_path):
    def save(name, text):
        (path := tmp_path / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return save


@pytest.fixture
def keyed(lakelet, table):
    lakelet.create(table, KEYED)
    return opened(table)


def test_files_of_several_programs_make_a_table_in_one_commit(readers, table, tmp_path):
    rows = [{"id": n, "day": DAY, "total": n + 0.5, "region": "north"} for n in range(4)]
    (out := tmp_path / "in").mkdir()
    duckdb.from_arrow(pa.Table.from_pylist(rows[:2])).write_parquet(
        str(out / "export"), partition_by=["region"]
    )
    pl.DataFrame(rows[2:3]).write_ndjson(out / "a.jsonl")
    pd.DataFrame(rows[3:]).to_csv(out / "b.csv.gz", index=False)
    files = [out / "export", str(out / "*.jsonl"), out / "b.csv.gz"]
    inferred = pa.schema({"id": "int64", "day": "date32", "total": "double", "region": "string"})
    assert package().infer_schema(files) == inferred
    report = package().write(str(table), files, primary_key="id", options={"bucket": 2})
    assert (report["snapshot"], report["rows"]) == (1, 4)
    readers.expect(table, [row | {"day": str(DAY)} for row in rows], by=["java", "pypaimon"])


def test_every_way_to_write_takes_a_path(lakelet, keyed, table, save):
    keyed.write(save("a.csv", "id,v\n1,old\n9,old\n"))
    keyed.overwrite(str(save("b.csv", "id,v\n1,a\n2,a\n3,a\n")))
    keyed.delete(save("c.csv", "id\n2\n"))
    assert keyed.merge(save("d.csv", "title\nid\n3\n4\n"), skip_rows=1)["merge"]["inserted"] == 1
    keyed.commit(keyed.prepare(save("e.txt", "5:-\n"), delimiter=":", no_header=True, null="-"))
    again = [keyed.write(save("f.csv", "id,v\n6,a\n"), user="u", identifier=1) for _ in range(2)]
    assert [report["duplicate"] for report in again] == [False, True]
    rows = sorted(lakelet.rows(table), key=lambda row: row["id"])
    assert rows == labelled("a", 1, 3) + labelled(None, 4, 5) + labelled("a", 6)


def test_a_glob_on_a_store_loads(lakelet, anywhere):
    export = anywhere.warehouse.table("export")
    export.write("v=a/1.csv", b"id\n1\n")
    store = {"storage_options": anywhere.warehouse.environment}
    assert package().infer_schema(f"{export}/*/*.csv", **store).names == ["id", "v"]
    package().write(str(anywhere), f"{export}/*/*.csv", **store)
    assert lakelet.rows(anywhere) == labelled("a", 1)


@pytest.mark.parametrize(
    ("text", "row", "column", "remedy"),
    [
        ("id,day\n1,2024-04-03\n\nx,2024-04-03\n", 4, "id", ""),
        ("id,day\n1,03/04/2024\n", 2, "day", ""),
        ("id,day\n1,2024-04-03\n2,2024-04-03,x\n", 3, None, ""),
        ("id,day,new\n1,2024-04-03,x\n", None, "new", "; --merge-schema adds it to the table"),
    ],
)
def test_an_error_is_that_of_the_command(lakelet, table, save, text, row, column, remedy):
    made = package().Table.create(str(table), "id INT, day DATE")
    files = [save("good.csv", "id,day\n7,2024-04-03\n"), save("bad.csv", text)]
    with pytest.raises(package().InvalidInputError) as caught:
        made.write(files)
    error = caught.value
    assert (error.path, error.row, error.column) == (str(files[1]), row, column)
    assert str(error) == lakelet.error("write", table, *files)["message"] + remedy
    assert made.describe()["snapshot"] is None


def test_the_schema_grows_only_with_good_rows(lakelet, keyed, table, save):
    with pytest.raises(package().InvalidInputError, match="line 2, column id"):
        keyed.write(save("bad.csv", "id,v,extra\n,a,1\n"), schema_mode="merge")
    wider = save("wider.csv", "id,v,day\n1,a,03/04/2024\n")
    keyed.write(wider, schema_mode="merge", date_order="dmy")
    assert lakelet.rows(table) == [{"id": 1, "v": "a", "day": str(DAY)}]


def test_a_refused_file_makes_no_table_and_another_definition_is_refused(table, save):
    lakelet, path = package(), save("a.csv", "id,v\n1,a\n,b\n")
    with pytest.raises(lakelet.InvalidInputError, match="line 3, column id"):
        lakelet.write(str(table), path, primary_key="id")
    with pytest.raises(lakelet.NotFoundError):
        opened(table)
    lakelet.write(str(table), path)
    with pytest.raises(lakelet.AlreadyExistsError):
        lakelet.write(str(table), path, primary_key="v")


def test_guesses_are_warnings_at_the_callers_line(keyed, save):
    folder = save("a.csv", "Orders of March\nid,v\n1,a\n").parent
    save("_b.csv", "id,v\n2,a\n")
    with pytest.warns(package().LakeletWarning) as heard:
        assert keyed.write(folder)["rows"] == 1
    hidden, title = heard
    assert "_b.csv" in str(hidden.message)
    assert "--skip-rows" in str(title.message)
    assert title.filename == __file__


def test_files_that_rows_name_become_blobs(lakelet, table, save):
    options = {"row-tracking.enabled": True, "data-evolution.enabled": True}
    made = package().Table.create(str(table), "id INT, image BLOB", options=options)
    made.write(save("a.csv", f"id,image\n1,{save('a.png', 'pixels')}\n"), blob_paths="image")
    assert lakelet.rows(table) == [{"id": 1, "image": b"pixels".hex()}]


def test_mistakes_in_the_call_are_named(keyed, save):
    path, invalid = save("a.csv", "id,v\n1,a\n"), package().InvalidInputError
    for kind, match, call in [
        (invalid, "absent.csv: no such file", lambda: keyed.write("absent.csv")),
        (invalid, "`date_order`.*dmy", lambda: keyed.write(path, date_order="ymd")),
        (invalid, "`delimiter`.*one ASCII", lambda: keyed.write(path, delimiter="||")),
        (invalid, "`sep`", lambda: keyed.write(path, sep=";")),
        (invalid, "delimiter", lambda: keyed.write(labelled("a", 1), delimiter=";")),
        (invalid, "to delete", lambda: keyed.delete(path, schema_mode="merge")),
        (TypeError, "list of only paths", lambda: keyed.write(path.parent.glob("*"))),
        (TypeError, "list of only paths", lambda: keyed.write([*labelled("a", 1), path])),
        (invalid, "names a column", lambda: keyed.write(path, key="id")),
        (invalid, "did you mean `date_order`", lambda: keyed.write(path, date_oder="dmy")),
        (invalid, 'schema_mode="merge"', lambda: keyed.write(path, merge_schema=True)),
        (invalid, "a map from names", lambda: keyed.overwrite(path, partition="id=1")),
        (invalid, "not in one", lambda: keyed.write(labelled("a"), date_order="dmy")),
        (invalid, "table first", lambda: package().write(path, keyed.location)),
        (TypeError, "a Writer takes", lambda: keyed.writer().write(path)),
        (TypeError, "at least one", lambda: package().infer_schema([])),
    ]:
        with pytest.raises(kind, match=match):
            call()
    assert keyed.describe()["snapshot"] is None


def test_ctrl_c_stops_a_load_that_waits_for_a_pipe(keyed, table, tmp_path):
    os.mkfifo(pipe := tmp_path / "rows.csv")
    program = "import lakelet, sys; lakelet.Table(sys.argv[1]).write(sys.argv[2])"
    with (
        subprocess.Popen(
            [sys.executable, "-c", program, str(table), pipe],
            env=os.environ | {"PYTHONPATH": str(python_package.installed())},
            stderr=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
        pipe.open("w") as rows,
    ):
        print("id,v\n1,a", file=rows, flush=True)
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate()[1]
    assert keyed.describe()["snapshot"] is None
