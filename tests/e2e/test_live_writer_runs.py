"""Seeded runs of a streaming job and lakelet on one table, judged by what Java reads.

The job never fails, and the table holds the job's rows and those of each change of ours that was
not refused. LAKELET_LIVE_SEEDS asks for more runs of each kind.
"""

import os
import random
from collections import Counter

import pytest

from harness.java import JavaError
from harness.jobs import Job
from harness.tables import Definition

SEEDS = range(int(os.environ.get("LAKELET_LIVE_SEEDS", "1")))
STEPS = 30

BASE = Definition(
    "p INT, id INT, v INT, w INT",
    primary_key="p,id",
    partition_by="p",
    options={"num-sorted-run.compaction-trigger": 3},
)
FIXED = BASE.with_options({"bucket": 2})
SMALL_BUCKETS = {"dynamic-bucket.target-row-num": 3}
WRITE_ONLY = FIXED.with_options({"write-only": True})
KINDS = {
    "fixed": FIXED,
    "unpartitioned": Definition(BASE.schema, "p,id", options=FIXED.options),
    "dynamic": BASE.with_options(SMALL_BUCKETS),
    "cross-partition": Definition(BASE.schema, "id", "p", BASE.options | SMALL_BUCKETS),
    "postponed": BASE.with_options({"bucket": -2}),
    "vectors": FIXED.with_options({"deletion-vectors.enabled": True}),
    "lookup": FIXED.with_options({"changelog-producer": "lookup"}),
    "first-row": FIXED.with_options({"merge-engine": "first-row"}),
    "partial-update": FIXED.with_options({"merge-engine": "partial-update"}),
    "aggregation": FIXED.with_options(
        {"merge-engine": "aggregation", "fields.v.aggregate-function": "sum"}
    ),
    "sequence-field": FIXED.with_options({"sequence.field": "v"}),
    "write-only": WRITE_ONLY,
    "write-only-by-field": WRITE_ONLY.with_options({"sequence.field": "v"}),
    "write-only-by-snapshot": WRITE_ONLY.with_options({"sequence.snapshot-ordering": True}),
}
NEVER_REFUSED = {"postponed", "write-only-by-field", "write-only-by-snapshot"}


class Model:
    """The rows that the commits give, in their order."""

    def __init__(self, definition):
        self.key, self.options, self.rows = (
            definition.primary_key.split(","),
            definition.options,
            {},
        )

    def apply(self, rows):
        engine = self.options.get("merge-engine")
        for change in rows:
            row = {name: value for name, value in change.items() if name != "_kind"}
            key = tuple(row[name] for name in self.key)
            old = self.rows.get(key)
            if change["_kind"] == "-D":
                self.rows.pop(key, None)
            elif old is None:
                self.rows[key] = row
            elif engine in ("partial-update", "aggregation"):
                self.rows[key] = old | {name: v for name, v in row.items() if v is not None}
                self.rows[key]["v"] += old["v"] if engine == "aggregation" else 0
            elif "sequence.field" in self.options:
                self.rows[key] = max(old, row, key=lambda it: it["v"])
            elif engine != "first-row":
                self.rows[key] = row

    def drop(self, partition):
        self.rows = {key: row for key, row in self.rows.items() if row["p"] != partition}


class Run:
    def __init__(self, lakelet, java, table, kind, seed, flags=()):
        self.lakelet, self.java, self.table, self.flags = lakelet, java, table, flags
        self.definition, self.random = KINDS[kind], random.Random(f"{kind} {seed}")
        self.model, self.outcomes, self.stopped = Model(self.definition), Counter(), []
        # The job's partition, its rows that wait for a checkpoint, and a value that only rises.
        self.current, self.waiting, self.clock = 0, [], 0
        lakelet.create(table, self.definition)
        self.job = Job(java, table)

    def rows(self, partition, may_delete=True):
        options = self.definition.options
        # Under `sequence.field`, whether a delete outranks a late row depends on compaction.
        may_delete &= not options.keys() & {"merge-engine", "sequence.field"}
        rows = []
        for key in self.random.sample(range(8), self.random.randint(1, 5)):
            self.clock += 1
            kind = "-D" if may_delete and self.random.random() < 0.2 else "+I"
            w = self.random.choice([None, self.clock])
            rows.append({"p": partition, "id": key, "v": self.clock, "w": w, "_kind": kind})
        return rows

    def take(self):
        rows = self.rows(self.current)
        self.job.take(rows)
        self.waiting += rows

    def checkpoint(self):
        self.job.checkpoint()
        self.model.apply(self.waiting)
        self.waiting = []

    def stream(self):
        self.take()
        self.checkpoint()

    def move(self):
        """Nothing shows a job in a partition before it commits there, so it does that at once."""
        self.current = self.random.randrange(3)
        rows = self.rows(self.current, may_delete=False)
        self.job.take(rows)
        self.waiting += rows
        self.checkpoint()

    def ours(self, *args):
        """Whether it took effect."""
        result = self.lakelet.run(args[0], self.table, *args[1:], *self.flags, status=None)
        assert result.status == 0 or (result.status, self.job.user in result.stderr) == (3, True), (
            result.stderr
        )
        self.outcomes[result.status] += 1
        return result.status == 0

    def partition(self):
        return self.random.choice([self.current, self.random.randrange(4)])

    def write(self):
        rows = self.rows(self.partition())
        if self.ours("write", self.lakelet.input(self.table, rows), "--row-kind-column=_kind"):
            self.model.apply(rows)

    def write_in_two_phases(self):
        rows, message = self.rows(self.partition()), self.lakelet.folder / f"{self.clock}.message"
        source = self.lakelet.input(self.table, rows)
        self.lakelet.run("prepare", self.table, source, "--row-kind-column=_kind", "--out", message)
        self.move()
        if self.ours("commit", message):
            self.model.apply(rows)

    def overwrite(self):
        if not self.definition.partition_by:
            return
        partition = self.partition()
        rows = self.rows(partition, may_delete=False)
        source = self.lakelet.input(self.table, rows)
        if self.ours("write", source, "--row-kind-column=_kind", "--overwrite"):
            self.model.drop(partition)
            self.model.apply(rows)

    def compact(self):
        scope = [f"--partition=p={self.partition()}"] if self.definition.partition_by else []
        self.ours("compact", "--full", *scope)

    def expire(self):
        self.lakelet.run("expire", self.table, "--keep=2")

    def take_turns(self):
        """The job stops with a savepoint, and goes on after a write that must not be refused."""
        self.move()
        self.job.stop()
        self.stopped.append(str(self.job.last_snapshot()))
        option = f"lakelet.stopped-writers={','.join(self.stopped)}"
        self.lakelet.run("alter", self.table, "set", option)
        refusals = self.outcomes[3]
        self.write()
        assert self.outcomes[3] == refusals
        self.job.start()
        self.move()

    def play(self):
        """Gives Java's rows and the model's."""
        weights = {
            self.take: 2,
            self.checkpoint: 2,
            self.stream: 6,
            self.move: 1,
            self.write: 8,
            self.write_in_two_phases: 1,
            self.overwrite: 1,
            self.compact: 2,
            self.expire: 0.5,
        }
        steps = self.random.choices(list(weights), list(weights.values()), k=STEPS)
        steps.insert(self.random.randrange(STEPS), self.take_turns)
        with self.job:
            for step in self.move, *steps, self.stream:
                step()
        if self.definition.options.get("bucket") == -2:
            self.lakelet.compact(self.table)
        return sorted(map(values, self.java.rows(self.table))), sorted(
            map(values, self.model.rows.values())
        )


def values(row):
    return row["p"], row["id"], row["v"], row["w"] or 0


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", KINDS)
def test_each_change_is_refused_or_right(lakelet, java, table, kind, seed):
    run = Run(lakelet, java, table, kind, seed)
    found, expected = run.play()
    assert found == expected
    assert run.outcomes[0]
    assert bool(run.outcomes[3]) == (kind not in NEVER_REFUSED)
    lakelet.run("verify", table)
    if "write-only" in run.definition.options:
        with Job(java, table, hints={"write-only": "false"}) as compactor:
            compactor.compact()
    else:
        java.compact(table)
    assert sorted(map(values, java.rows(table))) == expected


@pytest.mark.parametrize("kind", ["fixed", "dynamic", "vectors"])
def test_a_run_goes_wrong_without_the_refusals(lakelet, java, table, kind):
    try:
        found, expected = Run(lakelet, java, table, kind, 0, ["--beside-live-writer"]).play()
    except JavaError as failure:
        has_gone_wrong = "conflicts detected" in str(failure)
    else:
        has_gone_wrong = found != expected
    assert has_gone_wrong
