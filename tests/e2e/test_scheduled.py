"""What a table's options ask for as time passes: tags on a schedule, and the expiry of rows."""

import json
import shutil
import time
from datetime import UTC, datetime

import pytest

from harness.command import create_flags
from harness.samples import APPEND, labelled
from harness.tables import Definition

HOUR = 3_600_000
SCHEDULE = "tag.automatic-creation"


def tags(lakelet, table):
    return {it["name"]: it["snapshot"] for it in lakelet.json("tag", "list", table)["tags"]}


def twin(table):
    other = table.warehouse.table("twin")
    shutil.copytree(str(table), str(other))
    return other


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tag.automatic-completion": "true", "sink.process-time-zone": "Asia/Kolkata"},
        {"tag.creation-period": "two-hours", "tag.creation-delay": "50m"},
        {"tag.creation-period": "hourly", "tag.period-formatter": "without_dashes"},
        {"tag.creation-period-duration": "45m", "tag.num-retained-max": 3},
        {SCHEDULE: "watermark", "sink.watermark-time-zone": "GMT-05:00"},
    ],
)
def test_a_schedule_gives_javas_tags(lakelet, java, table, options):
    lakelet.create(table, APPEND.with_options({"snapshot.time-retained": "9999d"}))
    for id, hours in enumerate([0, 0.4, 2.5, 23, 24.2, 25, 100], 1):
        lakelet.write(table, labelled("a", id))
        moment = 1_772_323_200_000 + int(hours * HOUR)
        dated = table.snapshot(id) | {"timeMillis": moment, "watermark": moment - 3 * HOUR}
        table.write(f"snapshot/snapshot-{id}", json.dumps(dated).encode())
    options = {SCHEDULE: "process-time", "sink.process-time-zone": "UTC"} | options
    lakelet.run(
        "alter", table, *(it for pair in options.items() for it in ("set", "{}={}".format(*pair)))
    )
    theirs = twin(table)
    report = lakelet.write(table, labelled("a", 8))
    java.write(theirs, labelled("a", 8))

    def without_the_last(it):
        """Its name depends on the moment of the write."""
        return {name: id for name, id in tags(lakelet, it).items() if id < 8}

    assert len(without_the_last(table)) > 1
    assert without_the_last(table) == without_the_last(theirs)
    assert set(tags(lakelet, table)) <= set(report["tagging"]["created"])
    assert len(tags(lakelet, table)) == len(tags(lakelet, theirs))


def test_a_batch_moves_its_tag_and_leaves_others(lakelet, table):
    options = {SCHEDULE: "batch", "tag.batch.customized-name": "last", "tag.num-retained-max": 1}
    lakelet.create(table, APPEND.with_options(options))
    lakelet.write(table, labelled("a", 1))
    lakelet.run("tag", "create", table, "mine")
    lakelet.write(table, labelled("a", 2))
    assert tags(lakelet, table) == {"mine": 1, "last": 2}


TIMES = {
    "INT": lambda seconds: seconds,
    "BIGINT": lambda seconds: seconds * 1000 ** (seconds % 2),
    "TIMESTAMP(3)": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%F %T}",
    "TIMESTAMP_LTZ(3)": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%FT%T}Z",
}
EXPIRING = {"bucket": 1, "record-level.expire-time": "1h", "record-level.time-field": "t"}


@pytest.mark.parametrize("kind", TIMES)
@pytest.mark.parametrize("options", [{}, {"deletion-vectors.enabled": "true"}])
def test_a_full_compaction_expires_the_rows_that_javas_does(lakelet, java, table, kind, options):
    now, spell = int(time.time()), TIMES[kind]
    definition = Definition(f"id INT, t {kind}", "id", options={"bucket": 1} | options)
    lakelet.create(table, definition)
    for ages in {1: 9000, 2: 9001, 3: 10, 4: 11, 5: 9000}, {5: 20, 6: 8000, 7: None}:
        lakelet.write(
            table, [{"id": id, "t": age and spell(now - age)} for id, age in ages.items()]
        )
    expiring = [f"{key}={value}" for key, value in EXPIRING.items()][::-1]
    lakelet.run("alter", table, *(it for option in expiring[:2] for it in ("set", option)))
    theirs = twin(table)
    lakelet.compact(table)
    java.compact(theirs)
    assert [row["id"] for row in java.rows(table)] == [3, 4, 5, 7]
    assert java.rows(table) == java.rows(theirs)


def test_an_old_delete_brings_no_row_back(lakelet, table):
    lakelet.create(table, Definition("id INT, t INT", "id", options=EXPIRING))
    lakelet.write(table, [{"id": 1, "t": int(time.time())}])
    lakelet.write(table, [{"id": 1, "t": 0}], "--delete")
    lakelet.compact(table)
    assert lakelet.rows(table) == []


def test_upkeep_expires_rows_once(lakelet, table):
    lakelet.create(table, Definition("id INT, t INT", "id", options=EXPIRING))
    lakelet.write(table, [{"id": 1, "t": 5}])
    lakelet.json("maintain", table.warehouse.location)
    assert lakelet.rows(table) == []
    assert lakelet.json("maintain", table.warehouse.location)["turns"] == []


@pytest.mark.parametrize(
    ("options", "option"),
    [
        (EXPIRING, "record-level.time-field"),
        ({SCHEDULE: "process-time", "tag.creation-delay": "1d"}, "tag.creation-delay"),
        ({SCHEDULE: "process-time", "sink.process-time-zone": "Mars"}, "sink.process-time-zone"),
    ],
)
def test_what_cannot_be_followed_is_refused(lakelet, table, options, option):
    flags = create_flags(Definition("id INT, t STRING", "id", options=options))
    assert lakelet.error("create", table, *flags)["option"] == option


def test_upkeep_drops_old_rows_that_were_just_loaded(lakelet, table):
    options = {"record-level.expire-time": "30d", "record-level.time-field": "t", "bucket": 1}
    lakelet.create(table, Definition("id INT, t BIGINT", "id", options=options))
    lakelet.write(table, [{"id": 1, "t": 1}, {"id": 2, "t": 5_000_000_000_000}])
    lakelet.run("maintain", table.warehouse.location)
    assert [row["id"] for row in lakelet.rows(table)] == [2]
