"""Input that looks like something else: versions, nulls as empty lines, infinity, hidden files."""

import datetime

import duckdb
import polars as pl
import pytest


def values(lakelet, table):
    return [row["v"] for row in lakelet.rows(table)]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["1.9", "1.10", "2.0"], ["1.9", "1.10", "2.0"]),
        (["2024.1", "2024.10"], ["2024.1", "2024.10"]),
        (["1.10", "41.40"], [1.1, 41.4]),
        (["2.5", "3.50"], [2.5, 3.5]),
        (["1.9", "1.10", "1.05"], [1.9, 1.1, 1.05]),
    ],
)
def test_versions_stay_text_and_prices_become_numbers(lakelet, table, texts, expected):
    lakelet("write", table, "-", "--create", stdin="\n".join(["v", *texts]).encode())
    assert values(lakelet, table) == expected


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("program", ["duckdb", "polars"])
def test_empty_lines_in_one_column_may_be_nulls(lakelet, table, tmp_path, program, header):
    frame, path = pl.DataFrame({"v": (given := [None, 1, None, 2, None])}), tmp_path / "a.csv"
    if program == "polars":
        frame.write_csv(path, include_header=header)
    else:
        duckdb.from_arrow(frame.to_arrow()).write_csv(str(path), header=header)
    lakelet("create", table, "--schema=v INT")
    write = ["write", table, path, "--overwrite", *([] if header else ["--no-header"])]
    error = lakelet.error(*write)
    assert (error["row"], "--empty-rows null" in error["message"]) == (1 + header, True)
    lakelet(*write, "--empty-rows=null")
    assert values(lakelet, table) == given
    lakelet(*write, "--empty-rows=skip")
    assert values(lakelet, table) == [1, 2]


@pytest.mark.parametrize(("text", "warnings"), [(b"v\n1\n2\n\n", 1), (b"v\r\r\n1\r\r\n2\r\r\n", 0)])
def test_empty_lines_at_the_end_and_doubled_line_ends_are_no_error(lakelet, table, text, warnings):
    result = lakelet("write", table, "-", "--create", stdin=text)
    assert result.stderr.count("empty end of the file, from line 4") == warnings
    assert values(lakelet, table) == [1, 2]


def test_a_row_of_only_delimiters_can_be_a_row_of_nulls(lakelet, table):
    lakelet("write", table, "-", "--create", "--empty-rows=null", stdin=b"v,w\n1,a\n,\n\n2,b\n")
    assert values(lakelet, table) == [1, None, 2]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP", "TIMESTAMPTZ"])
def test_duckdbs_infinity_is_text_or_is_refused(lakelet, table, tmp_path, kind):
    rows = duckdb.sql(f"SELECT unnest(['infinity', '-infinity'])::{kind} AS v")
    rows.write_parquet(path := str(tmp_path / "a.parquet"))
    assert "found infinity" in lakelet.error("write", table, path, "--create")["message"]
    lakelet("write", table, path, "--create", "--schema=v STRING")
    assert values(lakelet, table) == [text for (text,) in rows.select("v::VARCHAR").fetchall()]


@pytest.mark.parametrize(
    ("end", "warns"), [("", True), ("/*.csv", True), ("/**/*.csv", True), ("/a*", False)]
)
def test_a_hidden_file_that_looks_like_data_is_named(lakelet, table, tmp_path, end, warns):
    (folder := tmp_path / "in").mkdir()
    for name in "a.csv", "_x.csv", "_SUCCESS", ".a.csv":
        (folder / name).write_text("v\n1\n")
    result = lakelet("write", table, f"{folder}{end}", "--create")
    assert result.stderr.count(f"left out {folder}/_x.csv, since") == warns
    assert values(lakelet, table) == [1]


@pytest.mark.parametrize(
    ("kind", "text", "expected"),
    [
        ("DATE", "25.03.1969 00:00", datetime.date(1969, 3, 25)),
        ("TIME(3)", "2:30:05.25 PM", datetime.time(14, 30, 5, 250_000)),
        ("TIMESTAMP(6)", "25.03.1969 14:30:00,000001", "1969-03-25 14:30:00.000001"),
        ("TIMESTAMP(0)", "3/25/2024 2:30 PM UTC", "2024-03-25 14:30:00"),
        ("TIMESTAMP_LTZ(3)", "25 Mar 2024 00:30 +0530", "2024-03-24 19:00:00+00:00"),
    ],
)
def test_dates_in_local_spellings_keep_their_value(lakelet, table, kind, text, expected):
    rows = f'id,v\n1,"{text}"\n2,NA\n'.encode()
    lakelet("write", table, "-", "--create", f"--schema=id INT, v {kind}", stdin=rows)
    stored = lakelet.scan(table)["v"].to_pylist()
    assert (str(stored[0]), stored[1]) == (str(expected), None)


@pytest.mark.parametrize(
    ("kind", "text", "cause"),
    [
        ("DATE", "25.03.2024 14:30", "would lose its time of day"),
        ("TIMESTAMP(6)", "25.03.2024 14:30 +02", "is not in UTC"),
        ("TIMESTAMP(0)", "25.03.2024 14:30:00.5", "--truncate-fractions"),
        ("TIMESTAMP(6)", "25.03.2024 14:30:00.1234567", "--truncate-fractions"),
        ("TIMESTAMP(9)", "25.03.2300 14:30", "out of range"),
        ("DATE", "30.02.2024", "30.02.2024"),
    ],
)
def test_a_local_date_that_does_not_fit_is_refused_at_its_line(lakelet, table, kind, text, cause):
    rows = f"id,v\n1,24.03.2024\n2,{text}\n".encode()
    flags = ["--create", f"--schema=id INT, v {kind}"]
    errors = lakelet("write", table, "-", *flags, stdin=rows, status=1).stderr
    assert "line 3, column v" in errors
    assert cause in errors
