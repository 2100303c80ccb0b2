"""The calls of a table that neither take nor give rows, besides the generated operations."""

import re
import sys
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from numbers import Integral
from typing import Any, Unpack, cast, overload

from lakelet import contract
from lakelet._catalog import anchored
from lakelet._operations import Operations
from lakelet._settings import Location, decode, encode
from lakelet._warnings import warn
from lakelet.errors import InvalidInputError

_INSTANT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")


class Upkeep(Operations):
    def describe(self) -> contract.Description:
        """The columns, keys, options, newest snapshot and any warnings."""
        return self._place.call(contract.Description, "describe")

    def support(self) -> contract.Support:
        """Whether this build can `read` and `write` the table, and the `obstacles`."""
        return self._place.call(contract.Support, "support")

    def version(self) -> int | None:
        """The newest snapshot's id."""
        return next((snapshot["id"] for snapshot in self.history(1)), None)

    def history(self, limit: int | None = None) -> list[contract.SnapshotInfo]:
        """The snapshots of `log`."""
        return self.log(limit)["snapshots"]

    def alter(
        self, *changes: tuple[str, object] | tuple[str, object, object]
    ) -> contract.AlterReport:
        """Makes changes such as `("add-column", "c INT")` and `("set", "bucket", 4)` as one."""
        pairs: list[Mapping[str, object]] = []
        for name, subject, *to in changes:
            pairs += [{name: subject}, *({"to": value} for value in to)]
        report = self._place.call(contract.AlterReport, "alter", *pairs)
        warn(self._place.location, report["warnings"])
        return report

    def vacuum(
        self,
        retention_hours: float | None = None,
        dry_run: bool = True,
        enforce_retention_duration: bool = True,
    ) -> list[str]:
        """`expire` and `clean` as deltalake spells them: gives the paths of the files that the
        table has not needed for so long, and by default deletes nothing.

        The default retention is the table's, and a shorter one is refused unless it is forced.
        """
        if not isinstance(dry_run, bool):
            raise TypeError("`dry_run` is True or False")
        age = None if retention_hours is None else timedelta(hours=retention_hours)
        # With a limit, an expiry drops no more partitions than a commit would.
        expiry = contract.ExpireSettings(
            older_than=age, limit=sys.maxsize, enforce_retention=enforce_retention_duration
        )
        try:
            paths = self.expire(**expiry | {"dry_run": True}).get("paths") or []
        except InvalidInputError as error:
            if error.option == "snapshot.time-retained":
                error.add_note("pass enforce_retention_duration=False to give up that history")
            raise
        if not dry_run:
            self.expire(**expiry)
        return sorted({*paths, *self.clean(older_than=age, dry_run=dry_run)["paths"]})

    def consumer(self, name: str, next_snapshot: int | None = None) -> int | None:
        """The next snapshot that a consumer will read. Stores `next_snapshot` first, if given."""
        settings = {"id": name, "next": next_snapshot}
        return self._place.call(dict[str, int | None], "consumer", settings)["next"]

    def backup(
        self, destination: Location, **settings: Unpack[contract.BackupSettings]
    ) -> contract.BackupReport:
        """Copies one snapshot to a path or URL, as a restore point of the table there."""
        with self._place.borrow() as table:
            report = table.backup(anchored(destination), encode(settings))
        return decode(contract.BackupReport, report)

    @overload
    def restore(
        self, target: int | datetime, **settings: Unpack[contract.RollbackSettings]
    ) -> contract.RollbackReport: ...

    @overload
    def restore(
        self, target: Location, **settings: Unpack[contract.RestoreSettings]
    ) -> contract.RestoreReport: ...

    def restore(
        self, target: int | datetime | Location, **settings: Any
    ) -> contract.RollbackReport | contract.RestoreReport:
        """As in deltalake, rolls this table back to a version or a time, by default one in UTC.

        Given an empty path or URL, makes a table there from a restore point of this backup.
        """
        if isinstance(target, Integral):
            return self.rollback(snapshot=int(target), **settings)
        if isinstance(target, datetime):
            return self.rollback(as_of=target.replace(tzinfo=target.tzinfo or UTC), **settings)
        if isinstance(target, str) and _INSTANT.fullmatch(target):
            return self.rollback(as_of=target, **settings)
        with self._place.borrow() as table:
            report = table.restore(anchored(cast(Location, target)), encode(settings))
        return decode(contract.RestoreReport, report)
