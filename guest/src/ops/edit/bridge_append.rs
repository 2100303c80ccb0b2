use lakelet_contract::CommitReport;

use super::{Edit, append};
use crate::base::error::{Error, Result};
use crate::commit::change::{Added, Committed};
use crate::table::Head;

pub fn commit_at(edit: &Edit, head: &Head) -> Result<Option<Committed>> {
    let (Edit { session, workspace, .. }, Some(source)) = (*edit, edit.source.filter(|_| edit.clauses.text.is_plain()))
    else {
        return Err(Error::unsupported("this statement is not built yet"));
    };
    Ok(append::commit_at(session, head, source, workspace)?.map(|(snapshot, result, counts)| {
        let report = CommitReport {
            snapshot,
            files: result.files,
            bytes: result.bytes,
            files_removed: result.files_removed,
            visible: true,
            merge: Some(counts),
            ..CommitReport::default()
        };
        Committed { report, snapshot, added: Added::Nothing }
    }))
}
