"""What a small commit costs, and whether that grows with the table. The rows are made up here."""

import itertools
import json
import subprocess
import threading
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.contest import Setting, WrongResultError
from bench.destinations import lakelet_program
from bench.link import Link, running
from bench.report import FLAT, Report, Verdict, at_least, at_most, verdict_table
from bench.store import running_store, through
from bench.timing import MIB, Command, call, job, time_process

COLUMNS = "--schema=id BIGINT, p INT, v STRING"
KEY = "--primary-key=id"
WRITERS = 32
# It spans several compactions and merges of manifests.
WINDOW = 24
NEW_KEYS = itertools.count(1)


def _run(*arguments: str | Path) -> None:
    call(lakelet_program(), *arguments)


def _write(table: str | Path, source: Path, *flags: str) -> Command:
    return [lakelet_program(), "write", table, source, *flags]


def _rows(setting: Setting, keys: Iterable[int], partitions: int = 1, name: str = "rows") -> Path:
    path = setting.folder / f"{name}.csv"
    with path.open("w") as file:
        file.write("id,p,v\n")
        file.writelines(f"{key},{key % partitions},{key * 2654435761:x}\n" for key in keys)
    return path


def _sizes(folder: Path) -> dict[Path, int]:
    return {file: file.stat().st_size for file in folder.iterdir()}


def _report(note: str, verdicts: list[Verdict]) -> Report:
    return Report(f"{note}\n\n{verdict_table(verdicts)}", verdicts, [])


def _upserts(setting: Setting, table: str, port: int, writers: int) -> tuple[float, float]:
    """The requests for each commit, and the commits in a second."""
    count = max(WINDOW, 2 * writers)
    sources = [_rows(setting, [0, next(NEW_KEYS)], name=f"turn-{turn}") for turn in range(count)]
    with running(Link(), port) as link, ThreadPoolExecutor(writers) as pool:
        started = time.perf_counter()
        # As on Amazon's own S3, no probe of conditional puts comes first.
        vouched = "--storage-option=aws_conditional_put=etag"
        list(pool.map(lambda it: call(*through(link, _write(table, it, vouched))), sources))
        return link.requests.total() / count, count / (time.perf_counter() - started)


def requests(setting: Setting) -> Report:
    verdicts = []
    with running_store(setting.folder) as store:
        for kind, flags in {"default": [], "fixed": ["-obucket=1"]}.items():
            table, work = store.table(kind), f"Small upsert on S3: {kind} buckets"
            _run("create", table, COLUMNS, KEY, *flags)
            _upserts(setting, table, store.port, 1)
            alone, rate = _upserts(setting, table, store.port, 1)
            verdicts.append(Verdict(work, "at most 25 requests", f"{alone:.1f}", alone <= 25))
        crowded, shared_rate = _upserts(setting, table, store.port, WRITERS)
    work = f"{WRITERS} such writers at once"
    verdicts.append(at_most(work, "one writer's requests", crowded / alone, 2))
    verdicts.append(at_least(work, "one writer's rate", shared_rate / rate, 1))
    return _report(
        "Each commit is a process with one old and one new key, and its upkeep.", verdicts
    )


def _full_compaction(setting: Setting, table: Path) -> Verdict:
    source, stop = _rows(setting, [0]), threading.Event()

    def keep_writing() -> None:
        while not stop.wait(0.1):
            call(*_write(table, source))

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        command: Command = [lakelet_program(), "compact", table, "--rewrite", "--json"]
        done = subprocess.run([*command, "--commit-timeout=1min"], capture_output=True, check=False)
        stop.set()
        writer.result()
    landed = done.returncode == 0 and json.loads(done.stdout)["pending"] == 0
    return Verdict("A full compaction beside a busy writer", "lands", str(landed).lower(), landed)


def large_table(setting: Setting) -> Report:
    table, keys = setting.table(), round(1_900_000 * setting.scale)
    call(*_write(table, _rows(setting, range(keys)), "--create", COLUMNS, KEY))
    before = _sizes(table / "index")
    call(*_write(table, _rows(setting, [-1])))
    added = sum(size for file, size in _sizes(table / "index").items() if file not in before)
    work = f"One new key into {keys:,}"
    index = Verdict(work, "at most 1 MiB of index", f"{added:,} bytes", added <= MIB)
    return _report("A key table with default options.", [index, _full_compaction(setting, table)])


def _bytes_of_users(setting: Setting, users: int) -> float:
    table, source = setting.table(f"users_{users}"), _rows(setting, [0])
    _run("create", table, COLUMNS)
    for user in range(users):
        call(*_write(table, source, f"--commit-user=job-{user}", "--commit-id=1"))
    files = [*table.glob("snapshot/*"), *table.glob("_lakelet/keys/*")]
    return sum(file.stat().st_size for file in files) / users


def _reads_beside_tags(setting: Setting, tags: int) -> float:
    table, source = setting.table(f"tags_{tags}"), _rows(setting, [0])
    _run("create", table, COLUMNS, "-osnapshot.num-retained.max=10")
    for tag in range(tags):
        call(*_write(table, source))
        _run("tag", "create", table, f"t{tag}")
    # The last tags must be two seconds old to join the digest.
    time.sleep(2.1)
    call(*_write(table, source))
    logged: Command = ["env", "LAKELET_LOG=debug", *_write(table, source)]
    logs = (subprocess.run(logged, capture_output=True, check=True).stderr for _ in range(WINDOW))
    return sum(log.count(b" read path=") for log in logs) / WINDOW


def _seconds_beside_keys(setting: Setting, keys: int) -> float:
    table = setting.table(f"keys_{keys}")
    _run("create", table, COLUMNS)
    return float(subprocess.check_output(job("keyed_commits", table, str(keys))))


def _seconds_beside_partitions(setting: Setting, partitions: int) -> float:
    table = setting.table(f"partitions_{partitions}")
    _run("create", table, COLUMNS, "--primary-key=id,p", "--partition-by=p")
    call(*_write(table, _rows(setting, range(partitions), partitions)))
    runs = (time_process(_write(table, _rows(setting, [-1 - turn]))) for turn in range(WINDOW))
    return sum(run.cpu_seconds for run in runs) / WINDOW


def _seconds_across_partitions(setting: Setting, keys: int) -> float:
    table = setting.table(f"cross_{keys}")
    _run("create", table, COLUMNS, KEY, "--partition-by=p")
    source = _rows(setting, (key * 2654435761 % (1 << 32) for key in range(keys)), 8)
    seconds = time_process(_write(table, source)).cpu_seconds
    if json.loads((table / "snapshot/snapshot-1").read_text())["totalRecordCount"] != keys:
        raise WrongResultError(f"{table} does not have {keys} rows")
    return seconds / keys * 1e6


def growth(setting: Setting) -> Report:
    works = [
        ("commit users", "bytes stored for a commit", _bytes_of_users, 1_500),
        ("tags", "reads of an expiring commit", _reads_beside_tags, 300),
        ("idempotency keys", "CPU s of a commit", _seconds_beside_keys, 1_000_000),
        ("partitions", "CPU s of a small write", _seconds_beside_partitions, 10_000),
        ("keys across partitions", "CPU s for a million", _seconds_across_partitions, 12_000_000),
    ]
    verdicts = []
    for things, what, measure, most in works:
        many = setting.shortened(most, least=100)
        small, large = measure(setting, many // 10), measure(setting, many)
        measured = f"{large / small:.2f} times: {small:.4g} and {large:.4g}"
        work, target = f"{many // 10:,} and {many:,} {things}", f"flat {what}"
        verdicts.append(Verdict(work, target, measured, large / small <= FLAT))
    return _report("Each cost is measured once, and again at ten times the size.", verdicts)
