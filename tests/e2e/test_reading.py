"""What readers report, and scans that read ahead on several threads."""

import json
import random

import pyarrow as pa
import pytest

KEY = ["--primary-key=k,id", "-obucket=2", "-owrite-only=true"]
KINDS = {
    "append": [],
    "key": KEY,
    "partial": [*KEY, "-omerge-engine=partial-update"],
    "vectors": ["--primary-key=id", "-obucket=1", "-odeletion-vectors.enabled=true"],
}


def numbered(ids, era=0, width=100):
    return pa.table(
        {
            "k": [f"{id // 3:07}" for id in ids],
            "id": ids,
            "s": [None if (id + era) % 5 == 0 else str(era) * width for id in ids],
        }
    )


def report(lakelet, command, table, *flags):
    result = lakelet.run(command, table, "--json", "--report", *flags)
    return result.stdout.splitlines(), json.loads(result.stderr.splitlines()[-1])


def test_a_report_says_what_was_read_and_skipped(lakelet, tmp_path):
    table = tmp_path / "t"
    for ids in range(50_000), range(50_000, 50_010):
        lakelet("write", table, lakelet.save(numbered(ids, width=1)), "--create")
    for command in "scan", "changes":
        lines, found = report(lakelet, command, table, "--where=id = 30000")
        assert found.pop("skipped").items() >= {"files": 1, "rows": 10}.items()
        assert found == {
            "snapshot": 2,
            "rows": 1,
            "files": 1,
            "stored_rows": 50_000,
            "rows_read": 1,
        }
        assert len(lines) == 1
    lines, found = report(lakelet, "changes", table, "--consumer=c")
    assert (found["rows"], found["files"], len(lines)) == (50_010, 2, 50_010)
    for form in "table", "csv", "arrow", "parquet":
        result = lakelet.run("scan", table, "--report", "--where=id > 50005", f"--format={form}")
        assert "Read 10 of 10 stored rows in 1 file, and gave 4 rows." in result.stderr
        assert b"Read" not in result.data


def test_a_query_in_a_condition_is_named(lakelet, tmp_path):
    lakelet("create", tmp_path / "t", "--schema=id INT")
    error = lakelet.run("scan", tmp_path / "t", "--where=id IN (SELECT 1)", status=1).stderr
    assert "cannot hold a query" in error


@pytest.mark.parametrize("kind", KINDS)
def test_threads_change_neither_the_rows_nor_their_order(lakelet, tmp_path, kind):
    table, count = tmp_path / "t", 300_000
    lakelet("write", table, lakelet.save(numbered(range(count))), "--create", *KINDS[kind])
    lakelet("write", table, lakelet.save(numbered(random.Random(1).sample(range(count), 5000), 1)))
    for flags in [], ["--where=id % 7 <> 1 AND s < '1' AND id > 9", "--columns=s,id"]:
        alone = lakelet.scan(table, "--threads=1", *flags)
        result = lakelet.run("scan", table, "--threads=3", "--format=arrow", "-v", *flags)
        assert pa.ipc.open_stream(result.data).read_all() == alone
        assert flags or "job" in result.stderr
        assert "succeeded=false" not in result.stderr
    assert "job" not in lakelet.run("scan", table, "--where=id = 5", "--threads=3", "-v").stderr


def test_pieces_that_outgrow_a_job_or_fail_are_read_as_on_one_thread(lakelet, tmp_path):
    table = tmp_path / "t"
    for ids, width in (range(50_000), 1), (range(50_000, 60_000), 5000), (range(9), 1):
        lakelet("write", table, lakelet.save(numbered(ids, width=width)), "--create")
    assert lakelet.scan(table, "--threads=2") == lakelet.scan(table, "--threads=1")
    (table / lakelet.json("files", table)["files"][-1]["path"]).unlink()
    errors = [lakelet.run("scan", table, f"--threads={n}", status=1).stderr for n in (1, 2)]
    assert errors[0] == errors[1]
