"""Times passes of `maintain` over many tables, and watches a warehouse under constant writes."""

import argparse
import json
import shutil
import signal
import subprocess
import time
from pathlib import Path

from bench.timing import MIB, describe_machine, work_folder
from harness.command import Lakelet
from harness.python_host import package
from harness.tables import Definition, Table

# The writers leave all upkeep to `maintain`.
OPTIONS = {"write-only": True, "snapshot.num-retained.min": 2, "snapshot.num-retained.max": 2}
APPEND = Definition("id INT, v STRING", options=OPTIONS)
KEYED = Definition("id INT, v STRING", "id", options=OPTIONS)
KINDS = [
    APPEND,
    APPEND.with_options({"bucket": 2, "bucket-key": "id"}),
    KEYED,
    KEYED.with_options({"bucket": 2, "deletion-vectors.enabled": True}),
]
KEYS = 20


def rows(round_number: int) -> list[dict[str, object]]:
    return [{"id": key, "v": str(round_number)} for key in range(KEYS)]


def fill(warehouse: Path, lakelet: Lakelet, tables: int, commits: int) -> list[Path]:
    folders = [warehouse / f"shop.db/t{number}" for number in range(tables)]
    for folder, kind in zip(folders, KINDS, strict=False):
        lakelet.create(Table.at(folder), kind)
        for number in range(commits):
            lakelet.write(Table.at(folder), rows(number))
    for number, folder in list(enumerate(folders))[len(KINDS) :]:
        shutil.copytree(folders[number % len(KINDS)], folder)
    return folders


def passes(tables: int) -> str:
    with work_folder() as folder:
        lakelet, cells = Lakelet(folder), []
        fill(folder / "lake", lakelet, tables, 6)
        for has_work in True, False:
            began = time.monotonic()
            turns = lakelet.json("maintain", folder / "lake")["turns"]
            cells.append(f"{time.monotonic() - began:.2f}")
            assert len(turns) == (tables if has_work else 0)
        return f"| {tables:,} | {' | '.join(cells)} |"


def stored(warehouse: Path) -> str:
    sizes = subprocess.run(
        ["find", warehouse, "-type", "f", "-printf", "%s\n"], capture_output=True
    )
    each = [int(size) for size in sizes.stdout.split()]
    return f"{len(each):,} | {sum(each) / MIB:.1f}"


def under_writes(tables: int, rounds: int) -> list[str]:
    with work_folder() as folder:
        lakelet, lines = Lakelet(folder), []
        opened = [package().Table(str(each)) for each in fill(folder / "lake", lakelet, tables, 0)]
        watch = [str(lakelet.program), "maintain", f"{folder}/lake", "--watch", "--interval=1s"]
        with subprocess.Popen([*watch, "--json"], stdout=(log := folder / "log").open("wb")) as run:
            began = time.monotonic()
            for number in range(1, rounds + 1):
                for table in opened:
                    table.write(rows(number))
                if number % (rounds // 5) == 0:
                    seconds = time.monotonic() - began
                    lines.append(
                        f"| {number * tables:,} | {seconds:.0f} | {stored(folder / 'lake')} |"
                    )
            run.send_signal(signal.SIGINT)
        assert not any(json.loads(line)["failed"] for line in log.read_text().splitlines())
        lakelet.run("maintain", folder / "lake")
        for number in range(tables):
            found = lakelet.scan(Table.at(folder / f"lake/shop.db/t{number}"))["v"].to_pylist()
            kept = [rounds] if KINDS[number % len(KINDS)].primary_key else range(1, rounds + 1)
            assert sorted(map(int, found)) == sorted(list(kept) * KEYS)
        return lines


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.upkeep", description=__doc__)
    parser.add_argument("--rounds", type=int, default=50, help="commits to each of 200 tables")
    rounds = parser.parse_args().rounds
    lines = [f"Tables on a local disk; one run; {describe_machine()}.", ""]
    lines += ["| Tables | Pass with work for all, s | Pass with none, s |", "|--:|--:|--:|"]
    lines += [passes(100), passes(1000), ""]
    lines += [
        "| Commits | Seconds | Files | MiB |",
        "|--:|--:|--:|--:|",
        *under_writes(200, rounds),
    ]
    print("\n".join(lines))


if __name__ == "__main__":
    main()
