"""`rbm64`, `hll_sketch` and `theta_sketch` unite Java's values to the sets that Java does."""

import random
from contextlib import closing

import pytest

from harness.java import Java
from harness.tables import Definition

FORMS = {
    "rbm64": ["plain", "runs"],
    "hll_sketch": ["HLL_4", "HLL_6", "HLL_8", "HLL_4 updatable", "HLL_8 updatable"],
    "theta_sketch": ["ordered", "unordered", "updatable", "compressed"],
}
KEYS = 60


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    with closing(Java(tmp_path_factory.mktemp("sketches"), "Sketches")) as driver:
        yield driver


def definition(function):
    options = {"merge-engine": "aggregation", "fields.v.aggregate-function": function, "bucket": 1}
    return Definition("id INT, v BYTES", "id", options=options)


def made_by_java(java, table, function, chance, key):
    """Some keys stay small, so that each form of a sketch and of a tree's node is a result."""
    count = chance.choice([0, 1, 1, 3, 12, 40, 200, 5000, 40_000][: 2 + key % 8])
    step = chance.choice([1, 3] if count > 200 else [1, 3, 1 << 16, 5 << 24, 1 << 55])
    ranges = [[chance.choice([0, 2500, -7, 1 << 40]), count, step]]
    form, size = chance.choice(FORMS[function]), chance.choice([12, 12, 12, 4, 8, 14])
    return java._call("make", table, function=function, form=form, size=size, ranges=ranges)


@pytest.mark.parametrize("function", FORMS)
def test_the_union_is_javas(lakelet, java, table, twin, function):
    def described(reader, place):
        values = {row["id"]: row["v"] for row in reader.rows(place)}
        assert len(values) == KEYS
        return [
            java._call("describe", place, function=function, value=values[key])
            for key in range(KEYS)
        ]

    chance = random.Random(function)
    for place in table, twin:
        java.create(place, definition(function))
    for writer in lakelet, lakelet, java, lakelet:
        rows = [
            {"id": key, "v": made_by_java(java, table, function, chance, key)}
            for key in range(KEYS)
        ]
        for engine, place in (writer, table), (java, twin):
            engine.write(place, rows)
            engine.compact(place)
        for ours, theirs in zip(described(java, table), described(java, twin), strict=True):
            if function == "hll_sketch":
                # Java's last figure may be a running count, which depends on the order of items.
                assert ours.pop() == pytest.approx(theirs.pop(), rel=4 / 2 ** (ours[0] / 2))
            assert ours == pytest.approx(theirs, rel=1e-12)
    lakelet.write(table, [{"id": key, "v": None} for key in range(KEYS)])
    assert described(lakelet, table) == described(java, table)


@pytest.mark.parametrize("function", FORMS)
def test_other_bytes_are_refused(lakelet, table, function):
    lakelet.create(table, definition(function))
    portable_bitmap = "0100000000000000" + "00000000" + "3a3000000100000000000000100000000100"
    error = lakelet.error("write", table, lakelet.input(table, [{"id": 1, "v": portable_bitmap}]))
    assert (error["column"], error["row"], table.snapshot_ids()) == ("v", 1, [])
