use std::rc::Rc;

use super::Edit;
use super::keyed::{KeyedMerge, ReadSet};
use crate::base::error::{Error, ErrorKind, Result};
use crate::commit::change::{Change, Committed};
use crate::commit::request::Request;
use crate::table::Head;

pub fn commit_at(edit: &Edit, head: &Head) -> Result<Option<Committed>> {
    let (Edit { session, workspace, .. }, Some(source)) = (*edit, edit.source.filter(|_| edit.clauses.text.is_plain()))
    else {
        return Err(Error::unsupported("this statement is not built yet"));
    };
    let table = &session.table;
    let read_set = Rc::new(ReadSet::new(source, head)?);
    let (finished, counts) = KeyedMerge::new(table, source, workspace)?.run(&read_set, head)?;
    let request = Request { precondition: Some(read_set.clone()), ..edit.request() };
    let paths = finished.paths.clone();
    let change = Change::of_writer(session, request, finished, workspace.clone());
    match change.store_schema(&source.layout.schema).and_then(|()| change.commit()) {
        Ok(mut committed) => {
            (committed.report.rows, committed.report.merge) = (source.rows, Some(counts));
            Ok(Some(committed))
        }
        Err(error) if error.kind == ErrorKind::UnknownOutcome => Err(error),
        Err(error) => {
            table.storage.discard(&paths);
            if read_set.is_stale() { Ok(None) } else { Err(error) }
        }
    }
}
