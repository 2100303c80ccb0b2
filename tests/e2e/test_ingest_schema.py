"""`ingest --create` and `--merge-schema`."""

from concurrent.futures import ThreadPoolExecutor

import pytest


@pytest.fixture
def stage(tmp_path):
    def add(name, text):
        (add.folder / name).write_text(text)
        (add.folder / f"{name}.success").touch()

    add.folder = tmp_path / "inbox"
    add.folder.mkdir()
    return add


def test_the_marked_files_make_the_table(lakelet, readers, table, stage):
    command = ["ingest", table, stage.folder, "--create", "--primary-key=id"]
    assert lakelet.json(*command)["loaded"] == 0
    assert table.objects() == {}
    stage("a.csv", "id,v\n1,2\n")
    stage("b.csv", "id,v\n2,x\n")
    assert lakelet.json(*command)["loaded"] == 2
    stage("c.csv", "id,v\n2,y\n")
    lakelet.run(*command)
    readers.expect(table, [{"id": 1, "v": "2"}, {"id": 2, "v": "y"}])
    assert lakelet.error(*command[:-1], "--primary-key=v")["kind"] == "already-exists"


def test_a_bad_file_keeps_no_table_from_being_made(lakelet, readers, table, stage):
    stage("a.parquet", "PAR1 cut short")
    stage("b.csv", "id\n1\n")
    report = lakelet.json("ingest", table, stage.folder, "--create", status=5)
    assert [file["name"] for file in report["set_aside"]] == ["a.parquet"]
    readers.expect(table, [{"id": 1}])


def test_only_good_files_change_the_columns(lakelet, readers, table, stage):
    lakelet.run("create", table, "--schema=id INT NOT NULL")
    stage("a.csv", "id\n1\n")
    stage("b.csv", "id,junk\n,1\n")
    stage("c.jsonl", '{"id": 5000000000, "note": "new"}\n')
    report = lakelet.json("ingest", table, stage.folder, "--merge-schema", status=5)
    [bad] = report["set_aside"]
    assert bad["name"] == "b.csv"
    assert "column id" in bad["error"]
    readers.expect(table, [{"id": 1, "note": None}, {"id": 5_000_000_000, "note": "new"}])
    readers.expect_sound(table)


def test_two_ingesters_load_each_file_once(lakelet, readers, table, stage):
    for n in range(6):
        stage(f"{n}.csv", f"id,c{n}\n{n},x\n")
    command = ["ingest", table, stage.folder, "--create", "--schema=id INT", "--merge-schema"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: lakelet.run(*command), range(2)))
    rows = [{"id": n} | {f"c{m}": "x" if m == n else None for m in range(6)} for n in range(6)]
    readers.expect(table, rows, by=["java"])


def test_a_new_type_holds_the_rounds_earlier_values(lakelet, table, stage):
    lakelet.run("create", table, "--schema=v BIGINT")
    stage("a.csv", "v\n9007199254740993\n")
    stage("b.csv", "v\n1,2\n")
    stage("c.csv", "v\n1.5\n")
    lakelet.run("ingest", table, stage.folder, "--merge-schema", status=5)
    assert sorted(row["v"] for row in lakelet.rows(table)) == ["1.5", "9007199254740993.0"]


def test_a_slip_in_the_tables_name_makes_no_table(lakelet, table, twin, stage):
    stage("a.csv", "id\n1\n")
    assert (
        "within" in lakelet.error("ingest", stage.folder / "t", stage.folder, "--create")["message"]
    )
    lakelet.run("ingest", table, stage.folder, "--create")
    stage("b.csv", "id\n2\n")
    assert "another table" in lakelet.error("ingest", twin, stage.folder, "--create")["message"]
    assert twin.objects() == {}
