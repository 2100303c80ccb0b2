"""What this build cannot honour is refused by name, and the table stays as it was."""

import pytest

from harness import metadata
from harness.command import create_flags
from harness.samples import APPEND, KEYED, numbered
from harness.tables import Definition

UNSUPPORTED = [
    (Definition("id INT, v STRING", "id", "v"), {"ignore-delete": True}),
    (APPEND, {"manifest.format": "orc"}),
    (APPEND, {"commit.strict-mode.last-safe-snapshot": 100}),
]
IDS = ["{}={}".format(*next(iter(options.items()))) for _, options in UNSUPPORTED]


@pytest.mark.parametrize(("definition", "options"), UNSUPPORTED, ids=IDS)
def test_an_unsupported_option_is_refused_by_name(lakelet, java, table, definition, options):
    name, definition = next(iter(options)), definition.with_options(options)
    errors = [lakelet.error("create", table, *create_flags(definition))]
    assert table.objects() == {}

    java.create(table, definition)
    before, file = table.objects(), lakelet.input(table, numbered("a"))
    errors += [lakelet.error("write", table, file), lakelet.error("truncate", table)]
    errors.append(lakelet.error("prepare", table, file, "--out=message"))
    for error in errors:
        assert (error["kind"], error["option"]) == ("unsupported", name)
        assert name in error["message"]
    assert table.objects() == before
    assert name in lakelet.run("show", table).stdout


def test_an_option_set_after_prepare_stops_the_commit(lakelet, java, table):
    lakelet.create(table, KEYED)
    message = lakelet.prepare(table, numbered("a"))
    java.alter(table, "set", "changelog-producer", "input")
    error = lakelet.error("commit", table, message, status=3)
    assert (error["kind"], error["option"]) == ("conflict", "changelog-producer")
    assert table.snapshot_ids() == []


def test_a_type_of_a_later_paimon_is_refused_by_column(lakelet, table):
    lakelet.create(table, APPEND)
    file = lakelet.input(table, [{"id": 1}])
    metadata.edit_schema(
        table, lambda schema: schema["fields"][1].update(type="GEOMETRY(OGC:CRS84)")
    )
    error = lakelet.error("write", table, file)
    assert (error["kind"], error["column"]) == ("unsupported", "v")


@pytest.mark.parametrize(
    ("definition", "named"),
    [
        (APPEND.with_options({"bucket": 2}), "bucket-key"),
        (APPEND.with_options({"bucket": "many"}), "bucket"),
        (APPEND.with_options({"file.compression": "zip"}), "file.compression"),
        (APPEND.with_options({"metadata.stats-mode": "some"}), "metadata.stats-mode"),
        (APPEND.with_options({"target-file-size": "big"}), "target-file-size"),
        (KEYED.with_options({"bucket-key": "v"}), "bucket-key"),
        (KEYED.with_options({"rowkind.field": "absent"}), "rowkind.field"),
        (Definition("k STRING", "k", "", {"bucket": 2, "bucket-function.type": "mod"}), "mod"),
        (Definition("id INT", "absent", options={"bucket": 1}), "absent"),
        (Definition("id INT, tags ARRAY<INT>", partition_by="tags"), "tags"),
        (Definition("id INT, _SEQUENCE_NUMBER BIGINT"), "_SEQUENCE_NUMBER"),
        (Definition("twice INT, twice INT"), "twice"),
        (Definition("n INT DEFAULT 'many'"), "many"),
        (Definition("d DECIMAL(39, 0)"), "38"),
        (Definition("deep " + "ARRAY<" * 5000 + "INT" + ">" * 5000), "32"),
        (Definition(", ".join(f"c{n} INT" for n in range(10_001))), "10000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_definition_is_refused_by_name(lakelet, table, definition, named):
    assert named in lakelet.run("create", table, *create_flags(definition), status=1).stderr
    assert table.objects() == {}


def test_a_table_is_created_once(lakelet, anywhere):
    lakelet.create(anywhere, KEYED)
    schema = anywhere.schema()
    assert lakelet.error("create", anywhere, "--schema=other INT")["kind"] == "already-exists"
    assert anywhere.schema() == schema
