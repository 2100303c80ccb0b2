"""The calls of a table that neither take nor give rows, besides the generated operations."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Unpack

from lakelet import contract
from lakelet._catalog import anchored
from lakelet._operations import Operations
from lakelet._settings import Location, decode, encode
from lakelet._warnings import warn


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

    def vacuum(self, retention_hours: float | None = None, dry_run: bool = True) -> list[str]:
        """`clean` as deltalake spells it: gives the paths, and by default deletes nothing."""
        age = None if retention_hours is None else timedelta(hours=retention_hours)
        return self.clean(older_than=age, dry_run=dry_run)["paths"]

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

    def restore(
        self, target: Location, **settings: Unpack[contract.RestoreSettings]
    ) -> contract.RestoreReport:
        """Makes a table at an empty path or URL from a restore point of this backup."""
        with self._place.borrow() as table:
            report = table.restore(anchored(target), encode(settings))
        return decode(contract.RestoreReport, report)
