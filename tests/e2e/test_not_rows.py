"""Input that parses, but whose rows are not those that the user sees in it."""

import io

import pandas as pd
import pytest

from harness.workbooks import xlsx

FRAME = pd.DataFrame({"id": [1, 2], "v": ["a", "b"]})


def refusal(lakelet, table, data):
    message = lakelet.error("write", table, "-", "--create", stdin=data)["message"]
    assert table.objects() == {}
    return message


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table"])
@pytest.mark.parametrize("indent", [0, 2])
def test_a_frame_in_one_object_is_no_row(lakelet, table, orient, indent):
    text = FRAME.to_json(orient=orient, indent=indent)
    assert 'orient="records"' in refusal(lakelet, table, text.encode())


def test_the_box_that_scan_draws_is_no_csv(lakelet, table, disk):
    source = disk.table("source")
    lakelet("write", source, "-", "--create", stdin=b"id,v\n1,a\n")
    assert "--format arrow" in refusal(lakelet, table, lakelet("scan", source).data)


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("has_index", [False, True])
def test_parquet_files_that_were_joined_are_refused(lakelet, table, count, has_index):
    joined = io.BytesIO()
    for number in range(count):
        joined.write(FRAME.assign(id=FRAME.id + number).to_parquet(write_page_index=has_index))
    assert "several files" in refusal(lakelet, table, joined.getvalue())


@pytest.mark.parametrize("orient", ["columns", "index"])
def test_a_frame_with_an_index_of_texts_is_no_row(lakelet, table, orient):
    text = FRAME.set_axis([f"r{n}" for n in FRAME.index]).to_json(orient=orient)
    assert 'orient="records"' in refusal(lakelet, table, text.encode())
    assert lakelet.json("write", table, "-", "--create", stdin=f"[{text}]".encode())["rows"] == 1


def test_change_events_are_no_frame(lakelet, table):
    event = b'{"before": {"id": 1, "n": 1}, "after": {"id": 1, "n": 2}}\n'
    assert lakelet.json("write", table, "-", "--create", stdin=event * 2)["rows"] == 2


SUMS = FRAME.groupby("v").agg({"id": ["sum", "mean"]})


@pytest.mark.parametrize(
    "data",
    [
        SUMS.to_csv().encode(),
        SUMS.reset_index().to_csv(index=False).encode(),
        xlsx({"sums": {1: ["", "id", ""], 2: ["", "sum", "mean"], 3: ["v"], 4: ["a", 1, 1.5]}}),
    ],
    ids=["csv", "flat csv", "excel"],
)
def test_a_second_row_of_names_is_no_data(lakelet, table, data):
    assert "second row of names" in refusal(lakelet, table, data)
