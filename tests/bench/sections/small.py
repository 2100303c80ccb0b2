"""Processes that commit 100 rows."""

from bench import writers
from bench.contest import Contender, Result, Setting, take_turns
from bench.destinations import TABLES, PaimonTable
from bench.report import FLAT, TIMES, Report, at_most, report_runs
from bench.timing import call, settle_disk, time_process
from bench.writers import LAKELET, PYPAIMON_RUST

ROWS = 100
# Runs this short vary more, and cost little.
MORE_REPEATS = 5
# It spans several compactions and merges of manifests.
WINDOW = 20


def small(setting: Setting) -> Report:
    [source] = setting.inputs.slices(1, ROWS)
    repeats, results, verdicts = MORE_REPEATS * setting.repeats, [], []
    for kind, flags in TABLES.items():
        table = PaimonTable(setting.table(), source, flags)
        commands = {
            LAKELET: writers.lakelet(table.location, source),
            PYPAIMON_RUST: writers.pypaimon_rust(table.location, source),
        }
        contenders = [Contender(kind, *each, table, [source]) for each in commands.items()]
        ours, theirs = take_turns(contenders, repeats)
        results += [ours, theirs]
        work = f"{ROWS} rows: {kind}"
        verdicts.append(at_most(work, "pypaimon-rust's time", ours.seconds / theirs.seconds, 0.2))
    note = f"{ROWS} rows into an empty table, from start to exit; the median run of {repeats}."
    return report_runs(note, results, verdicts, TIMES)


def first_run(setting: Setting) -> Report:
    [source] = setting.inputs.slices(1, ROWS)
    table = PaimonTable(setting.table(), source)
    write = writers.lakelet(table.location, source)
    # No cache can be made under a file.
    homeless = ["env", "-u", "LAKELET_CACHE", "-u", "XDG_CACHE_HOME", f"HOME={source}"]
    contenders = [
        Contender("no home folder", LAKELET, [*homeless, *write], table, [source]),
        Contender("a later run", LAKELET, ["env", *write], table, [source]),
    ]
    cold, warm = take_turns(contenders, MORE_REPEATS * setting.repeats)
    verdict = at_most("First run", "a later run's time", cold.seconds / warm.seconds, 3)
    return report_runs(f"{ROWS} rows into an empty table.", [cold, warm], [verdict], TIMES)


def _early_and_late(setting: Setting, kind: str, middle: int) -> tuple[Result, Result]:
    """A new table and an old one take turns, so that both meet the machine in the same state."""
    earlier = middle - WINDOW // 2
    sources = setting.inputs.slices(earlier + WINDOW, ROWS)
    new, old = (PaimonTable(setting.table(age), sources[0], TABLES[kind]) for age in ("new", "old"))
    new.prepare()
    old.prepare()
    for source in sources[:earlier]:
        call(*writers.lakelet(old.location, source))
    early = Result(f"{kind}: commits 1 to {WINDOW}", LAKELET)
    late = Result(f"{kind}: commits {earlier + 1:,} to {len(sources):,}", LAKELET)
    settle_disk()
    for source in sources[earlier:]:
        early.runs.append(time_process(writers.lakelet(new.location, source)))
        late.runs.append(time_process(writers.lakelet(old.location, source)))
    new.check(sources[earlier:])
    old.check(sources)
    new.remove()
    old.remove()
    return early, late


def _mean_seconds(result: Result) -> float:
    return sum(run.wall_seconds for run in result.runs) / len(result.runs)


def history(setting: Setting) -> Report:
    middle, results, verdicts = setting.shortened(2_000, least=2 * WINDOW), [], []
    for kind in TABLES:
        early, late = _early_and_late(setting, kind, middle)
        results += [early, late]
        work = f"{ROWS} rows, around commit {middle:,}: {kind}"
        what = f"the time around commit {WINDOW // 2}"
        verdicts.append(at_most(work, what, late.seconds / early.seconds, FLAT))
    note = f"Each commit is a process that adds {ROWS} new rows; the median run of {WINDOW}."
    columns = TIMES | {"Mean s": lambda result: f"{_mean_seconds(result):.3f}"}
    return report_runs(note, results, verdicts, columns)
