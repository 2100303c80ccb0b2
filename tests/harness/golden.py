"""What each release stored: a table of each kind, a prepared write and a backup.

Run as a program, it saves tests/golden/<version>.tar.xz. A released archive never changes. With
the argument `iceberg`, it saves the archive of tables with Iceberg metadata instead.
"""

import json
import sys
import tarfile
import tempfile
from pathlib import Path

from harness import samples, tools
from harness.command import Lakelet
from harness.tables import Definition, Table
from harness.values import Row

FOLDER = tools.ROOT / "tests/golden"
ICEBERG_ARCHIVE = FOLDER / "iceberg/1.tar.xz"
USER = "--commit-user=golden"

# Without compression, a fuzzer's changes reach the decoders.
_BARE = {"manifest.compression": "null", "file.compression": "none"}
_COLUMNS = "id INT, day DATE, v STRING, n BIGINT, price DECIMAL(20, 2), tags ARRAY<STRING>"
_APPEND = Definition(_COLUMNS, options=_BARE)
_DYNAMIC = Definition(_COLUMNS, "id", options=_BARE)
_KEYED = _DYNAMIC.with_options({"bucket": 1})
_TRACKED = _APPEND.with_options({"row-tracking.enabled": True})
_EVOLVING = _TRACKED.with_options({"data-evolution.enabled": True})
_SUMS = {"merge-engine": "aggregation", "fields.n.aggregate-function": "sum"}
_INDEXES = {
    "file-index.bitmap.columns": "v",
    "file-index.bloom-filter.columns": "id",
    "file-index.bloom-filter.id.items": 100,
}

KINDS = {
    "append": Definition(_COLUMNS, partition_by="day,v"),
    "bucketed": _APPEND.with_options({"bucket": 2, "bucket-key": "id"}),
    "keyed": Definition(_COLUMNS, "id,day", "day", _BARE | {"bucket": 2}),
    "dynamic": _DYNAMIC,
    "cross_partition": Definition(_COLUMNS, "id", "day", _BARE),
    "postponed": _DYNAMIC.with_options({"bucket": -2}),
    "partial_update": _KEYED.with_options({"merge-engine": "partial-update"}),
    "aggregation": _KEYED.with_options(_SUMS),
    "first_row": _KEYED.with_options({"merge-engine": "first-row"}),
    "changelog": _KEYED.with_options({"changelog-producer": "lookup"}),
    "vectors": _KEYED.with_options({"deletion-vectors.enabled": True}),
    "orc": _KEYED.with_options({"file.format": "orc"}),
    "avro": _KEYED.with_options({"file.format": "avro"}),
    "row": _APPEND.with_options({"file.format": "row"}),
    "indexed": _APPEND.with_options(_INDEXES),
    "tracked": _TRACKED,
    "btree": _EVOLVING.with_options({"global-index.btree.columns": "v"}),
    "blobs": Definition(f"{_COLUMNS}, image BLOB", options=_EVOLVING.options),
}


def rows(ids: range, label: str) -> list[Row]:
    def row(n: int) -> Row:
        key = {"id": n, "day": f"2026-01-0{n % 2 + 1}"}
        return key | {"v": label, "n": n, "price": f"{n}.50", "tags": [label] * (n % 3)}

    return [row(n) for n in ids]


def table(folder: Path, name: str) -> Table:
    return Table.at(folder / "golden.db" / name)


def archives() -> list[Path]:
    return sorted(FOLDER.glob("*.tar.xz"))


def unpack(archive: Path, folder: Path) -> dict[str, list[Row]]:
    """Gives each table's rows."""
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return dict(json.loads((folder / "rows.json").read_text()))


def _make(folder: Path, lakelet: Lakelet) -> None:
    def write(name: str, new: list[Row], *flags: object, verb: str = "write") -> None:
        lines = "".join(json.dumps(each) + "\n" for each in new).encode()
        lakelet.run(verb, table(folder, name), "-", "--format=jsonl", *flags, stdin=lines)

    for name, definition in KINDS.items():
        lakelet.create(table(folder, name), definition)
        image = {"image": "00ff80"} if name == "blobs" else {}
        write(name, [each | image for each in rows(range(8), "a")], USER, "--commit-id=1")
        write(name, rows(range(6, 10), "b"), USER, "--commit-id=2")
    lakelet.compact(table(folder, "postponed"))
    for name in "tracked", "btree":
        write(name, [{"id": 1, "v": "c"}], "--on=id", verb="merge")

    keyed = table(folder, "keyed")
    lakelet.run("tag", "create", keyed, "kept")
    lakelet.run("branch", "create", keyed, "side", "--tag=kept")
    lakelet.run("alter", keyed, "add-column", "extra VARIANT")
    write("keyed", [{"id": 1, "day": "2026-01-02", "extra": {"a": [1, 2.5, "x", None]}}])
    lakelet.run("expire", keyed, "--keep=2")
    lakelet.run("backup", table(folder, "vectors"), table(folder, "backup"))
    message = f"--out={folder}/dynamic.message"
    write("dynamic", rows(range(100, 101), "m"), message, "--ttl=36500d", verb="prepare")

    schema, values = samples.side_by_side(samples.SCALARS | samples.NESTED)
    for form in "parquet", "orc":
        options = _BARE | {"file.format": form}
        if form == "orc":
            # ORC cannot store the last second of 1969.
            values = [each for each in values if "1969-12-31T" not in json.dumps(each)]
        lakelet.create(table(folder, f"types_{form}"), Definition(schema, options=options))
        lakelet.write(table(folder, f"types_{form}"), values)


def _make_iceberg(folder: Path, lakelet: Lakelet) -> None:
    masked = {"deletion-vectors.enabled": True, "deletion-vectors.bitmap64": True}
    versions = {
        "append": KINDS["append"],
        "keyed": _KEYED,
        "masked": _KEYED.with_options(masked | {"metadata.iceberg.format-version": 3}),
    }
    for name, definition in versions.items():
        mirrored = definition.with_options({"metadata.iceberg.storage": "table-location"})
        lakelet.create(table(folder, name), mirrored)
        lakelet.write(table(folder, name), rows(range(40), "a"))
        lakelet.write(table(folder, name), rows(range(6, 7), "b"))


def _list_rows(folder: Path, lakelet: Lakelet) -> None:
    names = sorted(path.name for path in (folder / "golden.db").iterdir())
    stored = {name: lakelet.rows(table(folder, name)) for name in names}
    (folder / "rows.json").write_text(json.dumps(stored))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as made, tempfile.TemporaryDirectory() as inputs:
        command = Lakelet(Path(inputs))
        is_iceberg = sys.argv[1:] == ["iceberg"]
        (_make_iceberg if is_iceberg else _make)(Path(made), command)
        _list_rows(Path(made), command)
        version = command.run("--version").stdout.split()[-1]
        archive = ICEBERG_ARCHIVE if is_iceberg else FOLDER / f"{version}.tar.xz"
        with tarfile.open(archive, "x:xz") as packed:
            for part in sorted(Path(made).iterdir()):
                packed.add(part, part.name)
