//! Completes a commit's `input` changelog against the snapshot that it lands on.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::placement::appended_since;
use super::publisher::Attempt;
use crate::base::env::Id;
use crate::base::error::{ErrorKind, Result};
use crate::format::manifest::{BucketId, Entry};
use crate::model::schema::{EngineKind, EngineOptions};
use crate::table::read::{Projection, sorted_runs};
use crate::table::{Deletions, Head, KeyBounds, Scope, Table};
use crate::write::Workspace;
use crate::write::compact::InputLog;

/// Keeps each bucket's result for as long as rivals leave its keys alone, so that they cannot starve a large write.
#[derive(Default)]
pub struct CompletedLogs {
    head: Head,
    /// The changelog as it was written, and as it is to be committed.
    buckets: BTreeMap<BucketId, (Vec<Entry>, Vec<Entry>)>,
}

impl CompletedLogs {
    /// The files to commit in place of `changelog`. The engines that fold rows log parts of rows, which stay as they are.
    pub fn complete(
        &mut self,
        table: &Table,
        attempt: &mut Attempt,
        workspace: &Workspace,
        (data, changelog): (&[Entry], Vec<Entry>),
    ) -> Result<Vec<Entry>> {
        let (layout, head) = (attempt.layout, attempt.head);
        let Some(owner) = changelog.first().and_then(|entry| Id::within(&entry.file.name)) else {
            return Ok(changelog);
        };
        let rules = EngineOptions::new(&layout.schema)?;
        if rules.engine != EngineKind::Deduplicate {
            return Ok(changelog);
        }
        let (logged, mut data) = (by_bucket(changelog), by_bucket(data.to_vec()));
        let mut stored = by_bucket(table.live_files(layout, head, &Scope::buckets(layout, logged.keys().cloned())?)?);
        let index = if rules.deletion_vectors { table.index_files(head)? } else { Vec::new() };
        let projection = Rc::new(Projection::new(table, layout, layout.fields(), Deletions::new(layout, &index)?)?);
        let log = InputLog { projection: &projection, owner, memory: workspace.own_memory() };

        let (since, mut earlier) = (std::mem::replace(&mut self.head, head.clone()), std::mem::take(&mut self.buckets));
        let rivals = if earlier.is_empty() { None } else { appended_since(table, &since, head)? };
        // A rival's rows count even where a later one has masked them.
        let unmasked = Rc::new(Projection::new(table, layout, layout.fields(), Deletions::default())?);
        let (mut rivals, mut all) = (rivals.map(by_bucket), Vec::new());
        for (bucket, logged) in logged {
            let ours = data.remove(&bucket).unwrap_or_default();
            let bounds = ours.iter().map(|entry| KeyBounds::of(layout, entry)).collect::<Result<Vec<_>>>()?;
            let mut near = Vec::new();
            for entry in stored.remove(&bucket).unwrap_or_default() {
                let theirs = KeyBounds::of(layout, &entry)?;
                near.extend(bounds.iter().any(|ours| ours.overlaps(&theirs)).then_some(entry));
            }
            let rows = |files: &[Entry]| files.iter().map(|entry| entry.file.rows).fold(0, u64::saturating_add);
            let has_only_new_keys = near.is_empty()
                && rows(&logged) == rows(&ours)
                && ours.iter().all(|entry| entry.file.deleted_rows == Some(0))
                && sorted_runs(layout, ours.clone())?.len() == 1;
            if has_only_new_keys {
                all.extend(logged);
                continue;
            }
            // In one phase, the files may still be on their way.
            table.storage.flush()?;
            let mut kept = None;
            if let Some((rivals, (written, completed))) = rivals.as_mut().zip(earlier.remove(&bucket))
                && written == logged
            {
                let theirs = rivals.remove(&bucket).unwrap_or_default();
                match (InputLog { projection: &unmasked, ..log }).share_a_key(theirs, ours) {
                    Ok(false) => kept = Some(completed),
                    // The rival's files may have expired.
                    Err(error) if error.kind != ErrorKind::Corrupt => return Err(error),
                    _ => {}
                }
            }
            let completed = kept.map_or_else(|| log.complete(&logged, near, attempt.written), Ok)?;
            all.extend_from_slice(&completed);
            self.buckets.insert(bucket, (logged, completed));
        }
        Ok(all)
    }
}

fn by_bucket(files: Vec<Entry>) -> BTreeMap<BucketId, Vec<Entry>> {
    let mut buckets = BTreeMap::<_, Vec<_>>::new();
    files.into_iter().for_each(|entry| buckets.entry(entry.bucket_id()).or_default().push(entry));
    buckets
}
