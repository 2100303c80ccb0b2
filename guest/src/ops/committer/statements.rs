//! Commits the statements that change stored rows.

use lakelet_contract::{CommitIdentity, CommitReport, CommitSettings, Filter, Overwrite, Settings};

use super::Committer;
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::change::Committed;
use crate::commit::request::Request;
use crate::model::schema::Layout;
use crate::ops::edit::{ClauseText, Clauses, Edit, MergeSource};
use crate::table::{Head, Scope};
use crate::write::{TableWriter, Workspace};

impl Committer {
    /// A delete or an update.
    pub(in crate::ops) fn commit_statement(
        &self,
        layout: &Layout,
        clauses: &Clauses,
        identity: CommitIdentity,
        workspace: &Workspace,
    ) -> Result<CommitReport> {
        let (session, identity) = (&self.session, &self.identity(identity)?);
        let committed = Edit { session, layout, clauses, source: None, written: None, workspace, identity }.commit()?;
        Ok(self.after_commit(committed, workspace, None))
    }

    pub(super) fn commit_merge(
        &self,
        source: &MergeSource,
        workspace: &Workspace,
        settings: Settings,
    ) -> Result<Committed> {
        let CommitSettings { identity, overwrite, partition, read_snapshot, .. } = without_positions(settings)?;
        if overwrite.is_some_and(|it| it != Overwrite::False) || !partition.is_empty() || read_snapshot.is_some() {
            return Err(Error::invalid("a merge is committed with no `overwrite`, `partition` or `read-snapshot`"));
        }
        let (session, identity) = (&self.session, &self.identity(identity)?);
        let MergeSource { layout, clauses, .. } = source;
        Edit { session, layout, clauses, source: Some(source), written: None, workspace, identity }.commit()
    }

    /// Replaces the rows that the filter chooses with the writer's.
    pub(super) fn commit_overwrite(
        &self,
        writer: &mut TableWriter,
        filter: &Filter,
        settings: Settings,
    ) -> Result<Committed> {
        let (session, table) = (&self.session, &self.session.table);
        let identity = &self.overwrite_identity(settings).inspect_err(|_| writer.abort())?;
        let (now, written) = (writer.now(), writer.finish()?);
        let (layout, workspace) = (writer.layout(), &writer.workspace);
        let run = || {
            identity.check(table, (layout, &Head(None)), &[&written.transaction], Some(&Scope::Table))?;
            let clauses = &ClauseText::of_filter(filter.clone(), Vec::new(), now).bind(layout)?;
            Edit { session, layout, clauses, source: None, written: Some(&written), workspace, identity }.commit()
        };
        let result = run();
        let is_unused = match &result {
            Ok(committed) => committed.is_duplicate(),
            Err(error) => error.kind != ErrorKind::UnknownOutcome,
        };
        if is_unused {
            table.storage.discard(&written.paths);
        }
        result
    }

    fn overwrite_identity(&self, settings: Settings) -> Result<Request> {
        let CommitSettings { identity, overwrite, partition, read_snapshot, .. } = without_positions(settings)?;
        if !matches!(overwrite, Some(Overwrite::True | Overwrite::Table))
            || !partition.is_empty()
            || read_snapshot.is_some()
        {
            let message = "`where` chooses the rows that an overwrite replaces, so it needs an overwrite \
                that is not dynamic, and has no `partition` or `read-snapshot`";
            return Err(Error::invalid(message).for_setting("where"));
        }
        self.identity(identity)
    }

    fn identity(&self, identity: CommitIdentity) -> Result<Request> {
        Request::to_write(&self.session.table, self.user.clone(), CommitSettings { identity, ..Default::default() })
    }
}

fn without_positions(settings: Settings) -> Result<CommitSettings> {
    let settings: CommitSettings = settings.parse()?;
    if settings.positions != Default::default() {
        return Err(Error::invalid("a statement is committed with no `position`").for_setting("position"));
    }
    Ok(settings)
}
