"""Rows of odd shapes, within a small memory budget."""

from bench import writers
from bench.contest import Contender, Setting, take_turns
from bench.destinations import CopiedTable, PaimonTable, lakelet_program
from bench.report import TIMES, Report, Verdict, report_runs
from bench.sections.budget import ALLOWANCE_MIB
from bench.timing import MIB, Command, call
from bench.writers import LAKELET

BUDGET_MIB = 64
MEMORY = f"--memory={BUDGET_MIB}MiB"
KEYED = ["--primary-key=id", "-obucket=1", "-owrite-only=true"]
RUNS = 5


def shapes(setting: Setting) -> Report:
    repeated = setting.inputs.shaped("repeated", setting.shortened(100_000, 1_000))
    wide = setting.inputs.shaped("columns", setting.shortened(1_000, 10))
    timed, loaded = setting.table(), setting.table("loaded")
    PaimonTable(loaded, wide, KEYED).prepare()
    for _ in range(RUNS):
        call(*writers.lakelet(loaded, wide, MEMORY))
    compact: Command = [lakelet_program(), "compact", timed, "--full", MEMORY]
    cases = [
        ("A repeated text of 20 KB", repeated, PaimonTable(timed, repeated), None),
        ("5,000 columns: load", wide, PaimonTable(timed, wide, KEYED), None),
        (f"5,000 columns: compact {RUNS} loads", wide, CopiedTable(timed, loaded), compact),
    ]
    contenders = [
        Contender(work, LAKELET, command or writers.lakelet(timed, rows, MEMORY), table, [rows])
        for work, rows, table, command in cases
    ]
    results, limit = take_turns(contenders, setting.repeats), BUDGET_MIB + ALLOWANCE_MIB
    peaks = {each.work: each.highest_peak_bytes / MIB for each in results}
    verdicts = [
        Verdict(work, f"at most {limit} MiB resident", f"{peak:.0f} MiB", peak <= limit)
        for work, peak in peaks.items()
    ]
    return report_runs(f"Each runs with `{MEMORY}`.", results, verdicts, TIMES)
