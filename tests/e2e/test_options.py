"""`create` refuses an option by name, or else Java opens, reads and writes the table."""

import pytest

from harness.tables import Definition

KEYED = Definition("id INT, v STRING", "id", options={"bucket": 1})
APPEND = Definition("id INT, v STRING")

REFUSED = """
changelog.num-retained.max=3
changelog.num-retained.min=30;snapshot.num-retained.max=20
record-level.time-field=v
record-level.time-field=nope
file-index.bloom-filter.columns=nope
file-index.bloom-filter.columns=v,,id
file-index.bloom-filter.columns=v[a]
file-index.bloom-filter.v.fpp=0.1
file-index.bloom.columns=v
file-index.bsi.columns=v
clustering.incremental=true
manifest-sort.enabled=true
sequence.field=
scan.mode=from-snapshot
scan.mode=lastest
scan.snapshot-id=7
scan.bucket=3
stream-scan-mode=compact-bucket-table
key-value.sequence_number.enabled=true
manifest.full-compaction-threshold-size=0
source.split.target-size=1.5gb
data-file.prefix=a:b
target-file-row-num=18446744073709551615
partition.expiration-time=1 week
tag.automatic-creation=daily
file.compression.per.level=zstd
file.compression.per.level=1:fast
num-sorted-run.compaction-trigger=five
sort-engine=fast
num-levels=1
write-buffer-size=1kb
page-size=1000
branch=MAIN
"""
ACCEPTED = """
parquet.block.size=128mb;parquet.page.size=1mb;parquet.dictionary.page.size=1MiB
snapshot.time-retained=1h30min;commit.timeout=5 mins;consumer.expiration-time=1000
source.split.target-size=1GiB;source.split.open-file-cost=4 MiB;write-buffer-size=192kb
changelog.num-retained.max=3;changelog.num-retained.min=2
record-level.time-field=id
file-index.bloom-filter.columns=v, id;file-index.bloom-filter.v.fpp=0.1
file-index.bitmap.columns=v;file-index.bsi.columns=id;file-index.range-bitmap.columns=v
file.compression.per.level=0: LZ4, 1:zstd;metadata.stats-mode.per.level=0:none
sort-engine= MIN-HEAP ;write-only= True;num-levels= 2;scan.mode=latest-full;branch=main
tag.automatic-creation=process-time;tag.creation-period=hourly;parquet.writer.version=V1
target-file-row-num=9223372036854775807;data-file.prefix=a b%#?
"""


def options(line):
    return dict(pair.split("=") for pair in line.split(";"))


@pytest.mark.parametrize("line", REFUSED.strip().splitlines())
def test_what_java_would_refuse_is_refused_by_name(lakelet, table, line):
    flags = [f"--option={pair}" for pair in ["bucket=1", *line.split(";")]]
    error = lakelet.error("create", table, "--schema", KEYED.schema, "--primary-key=id", *flags)
    assert f"`{line.split('=')[0]}" in error["message"]
    assert not table.objects()


def test_expiry_of_rows_needs_its_column(lakelet, table):
    flags = ["--schema=id INT", "--primary-key=id", "-orecord-level.expire-time=1d"]
    assert lakelet.error("create", table, *flags)["option"] == "record-level.time-field"


@pytest.mark.parametrize("definition", [KEYED, APPEND], ids=["keyed", "append"])
@pytest.mark.parametrize("line", ACCEPTED.strip().splitlines())
def test_java_reads_and_writes_what_is_accepted(lakelet, java, table, definition, line):
    rows = [{"id": 1, "v": "ours"}, {"id": 2, "v": "theirs"}]
    lakelet.create(table, definition.with_options(options(line)))
    lakelet.write(table, rows[:1])
    java.write(table, rows[1:])
    assert sorted(java.rows(table), key=lambda row: row["id"]) == rows
