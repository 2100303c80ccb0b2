use crate::contract::{DeleteReport, NewBranch};
use crate::{Report, Result, Settings, Table};

/// Making and deleting branches, which a catalog may do itself.
impl Table {
    /// Makes a branch that begins at the setting `tag`, or is empty. [`Options::branch`](crate::Options::branch) opens it.
    pub fn create_branch(&self, name: &str, settings: &Settings) -> Result<Report<NewBranch>> {
        if let Some(catalog) = self.session.sandbox.table.store.branches() {
            return self.create_branch_in(catalog, name, settings);
        }
        Report::parse(&self.ask(|store, guest, table| guest.call_create_branch(store, table, name, &settings.pairs))?)
    }

    /// Deletes a branch, and the files that only it needs.
    pub fn delete_branch(&self, name: &str, settings: &Settings) -> Result<Report<DeleteReport>> {
        if let Some(catalog) = self.session.sandbox.table.store.branches() {
            return self.delete_branch_in(catalog, name, settings);
        }
        Report::parse(&self.ask(|store, guest, table| guest.call_delete_branch(store, table, name, &settings.pairs))?)
    }
}
