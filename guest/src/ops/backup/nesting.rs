//! Keeps a copy apart from its source, with which it would otherwise be moved, copied and lost.
//!
//! Many URLs and paths can name one folder, so they cannot be compared. Instead, the source is searched for the record
//! that was written to the target.

use super::target::Target;
use crate::base::env::Storage;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::names::nested_table;

/// `claim` is the path of the record that reserved the target. If this call's run wrote it, a refusal deletes it again.
pub fn check_apart(source: &Storage, target: &Target, claim: &str, bytes: &[u8]) -> Result<()> {
    let source = source.on_branch(None);
    let refusal = || {
        if let Some(folder) = target.found.keys().find_map(|path| nested_table(path)) {
            return Err(Error::invalid(format!("the destination holds another table, at {folder}; move that away")));
        }
        let mut claims: Vec<_> = source.list("")?.into_iter().map(|object| object.path).collect();
        claims.retain(|path| path.ends_with(claim));
        if source.read_optional(&claims)?.iter().flatten().any(|found| found == bytes) {
            let message = "the destination lies inside the source, and would be lost with it; choose a folder outside";
            return Err(Error::invalid(message));
        }
        Ok(())
    };
    refusal().inspect_err(|error| {
        if target.found.is_empty() && error.kind == ErrorKind::InvalidInput {
            target.storage.discard(&[claim.to_owned()]);
        }
    })
}
