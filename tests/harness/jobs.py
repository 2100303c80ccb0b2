"""A streaming job of Java Paimon that stays open between calls. See tests/java/StreamJob.java."""

import uuid
from typing import Self

from harness.java import Java
from harness.tables import Table
from harness.values import Row

BATCH_IDENTIFIER = 2**63 - 1


class Job:
    """`hints` are table options that only this job has."""

    def __init__(
        self, java: Java, table: Table, assigners: int = 2, hints: dict[str, str] | None = None
    ) -> None:
        self.user = f"job-{uuid.uuid4()}"
        self._java, self._table, self._identifier = java, table, 0
        self._start = {"assigners": assigners, "hints": hints or {}}
        self._is_running = False
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _step(self, step: str, **arguments: object) -> None:
        self._java.job(self._table, self.user, step, **arguments)

    def start(self) -> None:
        """After `stop` it goes on as from a savepoint: with its user, and no state in memory."""
        self._step("start", **self._start)
        self._is_running = True

    def stop(self) -> None:
        if self._is_running:
            self._is_running = False
            self._step("stop")

    def take(self, rows: list[Row]) -> None:
        """The rows wait for the next checkpoint. A row may have a `_kind`, such as `-D`."""
        self._step("write", rows=rows)

    def checkpoint(self, times: int = 1) -> None:
        for _ in range(times):
            self._identifier += 1
            self._step("checkpoint", identifier=self._identifier)

    def write(self, rows: list[Row]) -> None:
        self.take(rows)
        self.checkpoint()

    def compact(self) -> None:
        """One round of a dedicated compactor."""
        self._step("follow")
        self.checkpoint()

    def finish(self) -> None:
        """Ends as a job does whose input is bounded."""
        self._step("checkpoint", identifier=BATCH_IDENTIFIER)
        self.stop()

    def last_snapshot(self) -> int:
        ids = self._table.snapshot_ids()
        return max(n for n in ids if self._table.snapshot(n)["commitUser"] == self.user)
