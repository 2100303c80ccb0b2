"""Deletes, updates and merges beside deltalake's, and the lookup of one key."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from bench import writers
from bench.contest import Contender, Result, Setting, WrongResultError, take_turns
from bench.destinations import (
    KEY,
    TABLES,
    CopiedTable,
    PaimonTable,
    ParquetFolder,
    lakelet_program,
)
from bench.inputs import Inputs
from bench.report import FLAT, TIMES, Report, Verdict, at_least, at_most, report_runs
from bench.timing import KEY_FLAG, MIB, Command, call, time_process
from bench.writers import DELTALAKE, LAKELET

# Scattered, so that no statistics rule out a page.
ONE_PERCENT = "l_partkey % 100 = 7"
COLUMN, VALUE = "l_suppkey", "l_suppkey + 1"
# The default budget, and what a process may take beyond it.
MOST_BYTES = (512 + 150) * MIB
ONE_KEY = "l_orderkey = 35 AND l_linenumber = 3"
LOOKUPS = 30


@dataclass(frozen=True)
class CopiedDelta(ParquetFolder):
    like: Path

    def prepare(self) -> None:
        shutil.copytree(self.like, self.location)

    def check(self, expected: Sequence[str | Path]) -> None:
        call(*writers.deltalake_statement(self.location, "vacuum"))
        super().check(expected)


@dataclass(frozen=True)
class Statement:
    ours: Command
    theirs: Command
    # What jobs/check.py makes the expected rows with.
    result: Command


def _loaded(setting: Setting, name: str, source: Path, flags: Sequence[str]) -> Path:
    PaimonTable(setting.table(name), source, flags).prepare()
    call(*writers.lakelet(setting.table(name), source))
    return setting.table(name)


def _statements(upsert: Path) -> dict[str, Statement]:
    updated = f"SELECT * REPLACE (if({ONE_PERCENT}, {VALUE}, {COLUMN}) AS {COLUMN}) FROM lineitem"
    return {
        "delete 1%": Statement(
            ["delete", "--where", ONE_PERCENT],
            ["delete", ONE_PERCENT],
            ["--query", f"FROM lineitem WHERE NOT {ONE_PERCENT}"],
        ),
        "update 1%": Statement(
            ["update", "--where", ONE_PERCENT, "--set", f"{COLUMN} = {VALUE}"],
            ["update", ONE_PERCENT, COLUMN, VALUE],
            ["--query", updated],
        ),
        "merge 10%": Statement(
            ["merge", upsert, "--on=l_orderkey,l_linenumber"],
            ["merge", upsert],
            ["--upsert", upsert],
        ),
    }


def statements(setting: Setting) -> Report:
    lineitem = setting.inputs.lineitem()
    tables = {
        kind: CopiedTable(setting.table(), _loaded(setting, f"loaded{number}", lineitem, flags))
        for number, (kind, flags) in enumerate(TABLES.items())
    }
    delta = CopiedDelta(setting.folder / "timed", setting.folder / "loaded")
    call(*writers.deltalake(delta.like, lineitem))

    results: list[Result] = []
    verdicts: list[Verdict] = []
    for work, statement in _statements(setting.inputs.upsert()).items():
        (name, *flags), expected = statement.ours, [lineitem, *statement.result]
        ours: Command = [lakelet_program(), name, setting.table(), *flags]
        theirs = writers.deltalake_statement(delta.location, *statement.theirs)
        contenders = [
            *(
                Contender(work, f"{LAKELET}, {kind}", ours, tables[kind], expected)
                for kind in tables
            ),
            Contender(work, DELTALAKE, theirs, delta, expected),
        ]
        turns = dict(
            zip([*tables, DELTALAKE], take_turns(contenders, setting.repeats), strict=True)
        )
        results += turns.values()
        speed = turns[DELTALAKE].seconds / turns[KEY].seconds
        peak = max(turns[kind].highest_peak_bytes for kind in tables)
        verdicts += [
            at_least(f"{work}: {KEY}", "deltalake's speed", speed, 3),
            at_most(work, "the memory budget plus 150 MiB", peak / MOST_BYTES, 1),
        ]
    note = f"Each runs on a copy of one loaded table. The 1% are the rows with `{ONE_PERCENT}`."
    return report_runs(note, results, verdicts, TIMES)


def lookup(setting: Setting) -> Report:
    small, large = setting.inputs.lineitem(), Inputs(10 * setting.scale).lineitem()
    PaimonTable(setting.table("empty"), small, TABLES[KEY]).prepare()
    tables = {
        "an empty table": setting.table("empty"),
        KEY: _loaded(setting, "fixed", small, TABLES[KEY]),
        "key, dynamic buckets": _loaded(setting, "dynamic", small, [KEY_FLAG]),
        f"{KEY}, ten times the rows": _loaded(setting, "large", large, TABLES[KEY]),
    }
    scans: list[Command] = [
        [lakelet_program(), "scan", table, "--where", ONE_KEY, "--format=csv"]
        for table in tables.values()
    ]
    if [len(subprocess.check_output(scan).splitlines()) for scan in scans[1:]] != [2, 2, 2]:
        raise WrongResultError("a lookup did not give a header and one row")
    empty, fixed, dynamic, larger = results = [Result(kind, LAKELET) for kind in tables]
    for _ in range(LOOKUPS):
        for scan, result in zip(scans, results, strict=True):
            result.runs.append(time_process(scan))
    verdicts = [
        *(
            at_most(f"Lookup: {it.work}", "an empty scan's time", it.seconds / empty.seconds, 3)
            for it in (fixed, dynamic)
        ),
        at_most("Lookup at ten times the rows", "the time", larger.seconds / fixed.seconds, FLAT),
    ]
    note = f"A process scans with `{ONE_KEY}`; the median run of {LOOKUPS}."
    return report_runs(note, results, verdicts, TIMES)
