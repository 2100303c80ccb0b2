// `make contract` writes this file from guest/contract/src/calls. Do not edit it.

use crate::{Report, Result, Settings, Table, contract};

/// Inspection, upkeep and history.
impl Table {
    /// Removes the rows for which `where` is true, in one commit. It takes [`contract::EditSettings`].
    pub fn delete_where(&self, settings: &Settings) -> Result<Report<contract::CommitReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_delete_where(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }

    /// Gives new values to the rows for which `where` is true, or to all rows, in one commit. It takes
    /// [`contract::UpdateSettings`].
    pub fn update(&self, settings: &Settings) -> Result<Report<contract::CommitReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_update(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }

    /// Lists the positions that commits have stored.
    pub fn positions(&self, settings: &Settings) -> Result<Report<contract::Positions>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_positions(store, table, &settings.pairs))?)
    }

    /// Moves positions on without a snapshot, when the source had nothing for this table. Each counts for as long as
    /// `previous-position` is the committed one. It takes [`contract::PositionSettings`].
    pub fn advance(&self, settings: &Settings) -> Result<Report<contract::Advanced>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_advance(store, table, &settings.pairs))?)
    }

    /// Lists the snapshots, newest first. It takes [`contract::LogSettings`].
    pub fn log(&self, settings: &Settings) -> Result<Report<contract::Log>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_log(store, table, &settings.pairs))?)
    }

    /// Lists the data files of a snapshot. It takes [`contract::FilesSettings`].
    pub fn files(&self, settings: &Settings) -> Result<Report<contract::Files>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_files(store, table, &settings.pairs))?)
    }

    /// Checks a snapshot's claims against its files. In a backup it also checks the files of that restore point, or of
    /// all if none is chosen. It takes [`contract::Point`].
    pub fn verify(&self, settings: &Settings) -> Result<Report<contract::Verification>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_verify(store, table, &settings.pairs))?)
    }

    /// Places postponed rows and compacts the buckets that need it, also under the table option `write-only`. It takes
    /// [`contract::CompactSettings`].
    pub fn compact(&self, settings: &Settings) -> Result<Report<contract::CompactReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_compact(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }

    /// Changes the count of buckets, and rewrites the rows to match in one snapshot. It takes
    /// [`contract::RescaleSettings`].
    pub fn rescale(&self, settings: &Settings) -> Result<Report<contract::RescaleReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_rescale(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }

    /// Mends keys that are live twice or in two buckets, and a hash index, from the rows and in one snapshot. It takes
    /// [`contract::RepairSettings`].
    pub fn repair(&self, settings: &Settings) -> Result<Report<contract::RepairReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_repair(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }

    /// Removes expired transactions, and other files with Paimon's names that nothing refers to. It takes
    /// [`contract::CleanSettings`].
    pub fn clean(&self, settings: &Settings) -> Result<Report<contract::CleanReport>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_clean(store, table, &settings.pairs))?)
    }

    /// Says from metadata why the table is big, slow or stale. It lists all of the table's objects.
    pub fn health(&self, settings: &Settings) -> Result<Report<contract::Health>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_health(store, table, &settings.pairs))?)
    }

    /// Says what `table.maintain` has to do. If nothing has changed since that last finished, it takes a few requests.
    pub fn needs(&self, settings: &Settings) -> Result<Report<contract::Needs>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_needs(store, table, &settings.pairs))?)
    }

    /// Compacts, makes scheduled tags, expires and cleans, as far as the table needs it. It works under `write-only`
    /// too, and leaves to a streaming job of another engine what that job does itself. It takes
    /// [`contract::MaintainSettings`].
    pub fn maintain(&self, settings: &Settings) -> Result<Report<contract::MaintainReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_maintain(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }

    /// Expires partitions, consumers and tags by the table's options, and then old snapshots with the files that only
    /// they need. Without `keep` and `older-than`, the table's options also decide which snapshots go. It works under
    /// `write-only` too, and finishes an expiry that crashed. It takes [`contract::ExpireSettings`].
    pub fn expire(&self, settings: &Settings) -> Result<Report<contract::ExpireReport>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_expire(store, table, &settings.pairs))?)
    }

    /// Makes an earlier state the newest, as a new snapshot that copies back the files that have left the table. The
    /// schema stays. One of `snapshot`, `tag` and `as-of` must be given. It takes [`contract::RollbackSettings`].
    pub fn rollback(&self, settings: &Settings) -> Result<Report<contract::RollbackReport>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_rollback(store, table, &settings.pairs))?)
    }

    /// Names a snapshot, by default the newest, and keeps its files. If the snapshot expires first, that is a conflict.
    /// It takes [`contract::TagSettings`].
    pub fn create_tag(&self, name: &str, settings: &Settings) -> Result<Report<contract::TagInfo>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_create_tag(store, table, name, &settings.pairs))?)
    }

    /// Deletes a tag, and the files that only it needs.
    pub fn delete_tag(&self, name: &str, settings: &Settings) -> Result<Report<contract::DeleteTagReport>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_delete_tag(store, table, name, &settings.pairs))?)
    }

    /// Lists the tags.
    pub fn tags(&self, settings: &Settings) -> Result<Report<contract::Tags>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_tags(store, table, &settings.pairs))?)
    }

    /// Lists the branches, without `main`.
    pub fn branches(&self, settings: &Settings) -> Result<Report<contract::Branches>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_branches(store, table, &settings.pairs))?)
    }

    /// Gives the main branch the rows of this branch, as a new snapshot with copies of the files that it lacks. It also
    /// gets the columns that the branch has added. It takes [`contract::FastForwardSettings`].
    pub fn fast_forward(&self, name: &str, settings: &Settings) -> Result<Report<contract::RollbackReport>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_fast_forward(store, table, name, &settings.pairs))?)
    }

    /// Lists the consumers.
    pub fn consumers(&self, settings: &Settings) -> Result<Report<contract::Consumers>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_consumers(store, table, &settings.pairs))?)
    }

    /// Deletes a consumer, so that it holds no snapshot back.
    pub fn delete_consumer(&self, name: &str, settings: &Settings) -> Result<Report<contract::ConsumerInfo>> {
        Report::parse(&self.ask(|store, guest, table| guest.call_delete_consumer(store, table, name, &settings.pairs))?)
    }

    /// Removes the rows that match from every file of the table, and gives up the snapshots that had them. It takes
    /// [`contract::EraseSettings`].
    pub fn erase(&self, settings: &Settings) -> Result<Report<contract::EraseReport>> {
        Report::parse(&self.ask_with_workspace(settings, |store, guest, table, scratch, pool| {
            guest.call_erase(store, table, &settings.pairs, Some(scratch), pool)
        })?)
    }
}
