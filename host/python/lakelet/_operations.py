# `make contract` writes this file from guest/contract/src/calls. Do not edit it.
"""The operations of a table, each of which takes settings and gives a report."""

from typing import Unpack

from lakelet import contract
from lakelet._place import Place


class Operations:
    _place: Place

    def delete_where(
        self,
        **settings: Unpack[contract.EditSettings],
    ) -> contract.CommitReport:
        """Removes the rows for which `where` is true, in one commit."""
        return self._place.call(
            contract.CommitReport,
            "delete-where",
            settings,
        )

    def update(
        self,
        **settings: Unpack[contract.UpdateSettings],
    ) -> contract.CommitReport:
        """Gives new values to the rows for which `where` is true, or to all rows, in one commit."""
        return self._place.call(
            contract.CommitReport,
            "update",
            settings,
        )

    def positions(
        self,
    ) -> contract.Positions:
        """Lists the positions that commits have stored."""
        return self._place.call(
            contract.Positions,
            "positions",
        )

    def advance(
        self,
        **settings: Unpack[contract.PositionSettings],
    ) -> contract.Advanced:
        """Moves positions on without a snapshot, when the source had nothing for this table.
        Each counts for as long as `previous-position` is the committed one."""
        return self._place.call(
            contract.Advanced,
            "advance",
            settings,
        )

    def log(
        self,
        limit: int | None = None,
        **settings: Unpack[contract.LogSettings],
    ) -> contract.Log:
        """Lists the snapshots, newest first."""
        return self._place.call(
            contract.Log,
            "log",
            {"limit": limit},
            settings,
        )

    def files(
        self,
        **settings: Unpack[contract.FilesSettings],
    ) -> contract.Files:
        """Lists the data files of a snapshot."""
        return self._place.call(
            contract.Files,
            "files",
            settings,
        )

    def verify(
        self,
        **settings: Unpack[contract.Point],
    ) -> contract.Verification:
        """Checks a snapshot's claims against its files. In a backup it also checks the files of
        that restore point, or of all if none is chosen."""
        return self._place.call(
            contract.Verification,
            "verify",
            settings,
        )

    def compact(
        self,
        **settings: Unpack[contract.CompactSettings],
    ) -> contract.CompactReport:
        """Places postponed rows and compacts the buckets that need it, also under the table
        option `write-only`."""
        return self._place.call(
            contract.CompactReport,
            "compact",
            settings,
        )

    def rescale(
        self,
        buckets: int,
        **settings: Unpack[contract.RescaleSettings],
    ) -> contract.RescaleReport:
        """Changes the count of buckets, and rewrites the rows to match in one snapshot."""
        return self._place.call(
            contract.RescaleReport,
            "rescale",
            {"buckets": buckets},
            settings,
        )

    def repair(
        self,
        **settings: Unpack[contract.RepairSettings],
    ) -> contract.RepairReport:
        """Mends keys that are live twice or in two buckets, and a hash index, from the rows and
        in one snapshot."""
        return self._place.call(
            contract.RepairReport,
            "repair",
            settings,
        )

    def clean(
        self,
        **settings: Unpack[contract.CleanSettings],
    ) -> contract.CleanReport:
        """Removes expired transactions, and other files with Paimon's names that nothing refers
        to."""
        return self._place.call(
            contract.CleanReport,
            "clean",
            settings,
        )

    def health(
        self,
    ) -> contract.Health:
        """Says from metadata why the table is big, slow or stale. It lists all of the table's
        objects."""
        return self._place.call(
            contract.Health,
            "health",
        )

    def needs(
        self,
    ) -> contract.Needs:
        """Says what `table.maintain` has to do. If nothing has changed since that last finished,
        it takes a few requests."""
        return self._place.call(
            contract.Needs,
            "needs",
        )

    def maintain(
        self,
        **settings: Unpack[contract.MaintainSettings],
    ) -> contract.MaintainReport:
        """Compacts, makes scheduled tags, expires and cleans, as far as the table needs it. It
        works under `write-only` too, and leaves to a streaming job of another engine what
        that job does itself."""
        return self._place.call(
            contract.MaintainReport,
            "maintain",
            settings,
        )

    def expire(
        self,
        **settings: Unpack[contract.ExpireSettings],
    ) -> contract.ExpireReport:
        """Expires partitions, consumers and tags by the table's options, and then old snapshots
        with the files that only they need. Without `keep` and `older-than`, the table's
        options also decide which snapshots go. It works under `write-only` too, and finishes
        an expiry that crashed."""
        return self._place.call(
            contract.ExpireReport,
            "expire",
            settings,
        )

    def rollback(
        self,
        **settings: Unpack[contract.RollbackSettings],
    ) -> contract.RollbackReport:
        """Makes an earlier state the newest, as a new snapshot that copies back the files that
        have left the table. The schema stays. One of `snapshot`, `tag` and `as-of` must be
        given."""
        return self._place.call(
            contract.RollbackReport,
            "rollback",
            settings,
        )

    def create_tag(
        self,
        name: str,
        **settings: Unpack[contract.TagSettings],
    ) -> contract.TagInfo:
        """Names a snapshot, by default the newest, and keeps its files. If the snapshot expires
        first, that is a conflict."""
        return self._place.call(
            contract.TagInfo,
            "create-tag",
            {"name": name},
            settings,
        )

    def delete_tag(
        self,
        name: str,
    ) -> contract.DeleteTagReport:
        """Deletes a tag, and the files that only it needs."""
        return self._place.call(
            contract.DeleteTagReport,
            "delete-tag",
            {"name": name},
        )

    def tags(
        self,
    ) -> contract.Tags:
        """Lists the tags."""
        return self._place.call(
            contract.Tags,
            "tags",
        )

    def create_branch(
        self,
        name: str,
        **settings: Unpack[contract.BranchSettings],
    ) -> contract.NewBranch:
        """Makes a branch that begins at a tag of the main branch, or is empty."""
        return self._place.call(
            contract.NewBranch,
            "create-branch",
            {"name": name},
            settings,
        )

    def delete_branch(
        self,
        name: str,
    ) -> contract.DeleteReport:
        """Deletes a branch, and the files that only it needs."""
        return self._place.call(
            contract.DeleteReport,
            "delete-branch",
            {"name": name},
        )

    def branches(
        self,
    ) -> contract.Branches:
        """Lists the branches, without `main`."""
        return self._place.call(
            contract.Branches,
            "branches",
        )

    def fast_forward(
        self,
        name: str,
        **settings: Unpack[contract.FastForwardSettings],
    ) -> contract.RollbackReport:
        """Gives the main branch the rows of this branch, as a new snapshot with copies of the
        files that it lacks. It also gets the columns that the branch has added."""
        return self._place.call(
            contract.RollbackReport,
            "fast-forward",
            {"name": name},
            settings,
        )

    def consumers(
        self,
    ) -> contract.Consumers:
        """Lists the consumers."""
        return self._place.call(
            contract.Consumers,
            "consumers",
        )

    def delete_consumer(
        self,
        name: str,
    ) -> contract.ConsumerInfo:
        """Deletes a consumer, so that it holds no snapshot back."""
        return self._place.call(
            contract.ConsumerInfo,
            "delete-consumer",
            {"name": name},
        )

    def erase(
        self,
        **settings: Unpack[contract.EraseSettings],
    ) -> contract.EraseReport:
        """Removes the rows that match from every file of the table, and gives up the snapshots
        that had them."""
        return self._place.call(
            contract.EraseReport,
            "erase",
            settings,
        )
