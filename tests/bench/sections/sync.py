"""`sync` from PostgreSQL, beside what the server can send at best."""

import json
import subprocess
from pathlib import Path
from statistics import median
from typing import Any

from bench.contest import Setting
from bench.report import Report, Verdict, at_most, markdown_table
from bench.timing import MIB, job

MOST_MIB = 300
MOST_SECONDS = 2
NOTE = "The server is on the same cores, and every client connects without TLS."


def _measured(setting: Setting, work: str, *arguments: str | Path) -> Any:
    command = job("sync", work, setting.folder, str(setting.repeats), *arguments)
    return json.loads(subprocess.check_output(command))


def _report(times: dict[str, list[float]], verdicts: list[Verdict]) -> Report:
    rows = (
        [name, f"{median(runs):.2f}", f"{min(runs):.2f} to {max(runs):.2f}"]
        for name, runs in times.items()
    )
    table = markdown_table(["Client", "Wall s", "Range"], rows, text_columns=1)
    return Report(f"{NOTE}\n\n{table}", verdicts, [times])


def copy(setting: Setting) -> Report:
    times = _measured(setting, "copy", setting.inputs.lineitem("csv"), setting.inputs.lineitem())
    ratio = median(times["lakelet"]) / median(times["binary COPY"])
    return _report(times, [at_most("The first copy of lineitem", "a binary COPY's time", ratio, 2)])


def backlog(setting: Setting) -> Report:
    transactions = setting.shortened(1000, least=10)
    times = _measured(setting, "backlog", str(transactions))
    work, ours = f"A backlog of {transactions * 1000:,} changes", median(times["lakelet"])
    verdicts = [
        at_most(work, f"{peer}'s time", ours / median(times[peer]), target)
        for peer, target in [("pg_recvlogical", 2), ("Debezium", 1)]
    ]
    return _report(times, verdicts)


def steady(setting: Setting) -> Report:
    found = _measured(setting, "steady", str(setting.shortened(30, least=3)))
    peak, delays = found["peak_bytes"] / MIB, found["delays"]
    shown = f"{max(delays):.2f} s, and {median(delays):.2f} s in the median"
    verdicts = [
        Verdict("100 busy tables", f"at most {MOST_MIB} MiB", f"{peak:.0f} MiB", peak <= MOST_MIB),
        Verdict("A change", f"visible in {MOST_SECONDS} s", shown, max(delays) <= MOST_SECONDS),
    ]
    return Report(f"{NOTE} The commit interval is one second.", verdicts, [found])
