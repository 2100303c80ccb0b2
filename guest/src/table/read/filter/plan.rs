//! The files of a snapshot that a filtered scan must read.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::Skipped;

use super::{Filter, Matches, claims};
use crate::base::error::Result;
use crate::format::manifest::{Entry, SOURCE_COMPACT};
use crate::model::datum::Row;
use crate::rows::sort_merge::Merger;
use crate::table::read::{by_keys, visible_files};
use crate::table::{Deletions, Head, Scope};

pub struct Plan {
    pub files: Vec<Entry>,
    pub deletions: Deletions,
    pub skipped: Skipped,
}

impl Filter {
    /// Of the files that batch readers see.
    pub fn plan(&self, head: &Head, scope: &Scope) -> Result<Plan> {
        let (layout, mut skipped, mut files) = (&self.layout, Skipped::default(), Vec::new());
        let all = self.table.manifests(head)?;
        let mut manifests: Vec<_> = all.iter().filter(|manifest| scope.may_be_in(layout, manifest)).collect();
        manifests.retain(|manifest| claims::of_manifest(layout, manifest).may_pass(&self.tests[0], layout.fields()));
        skipped.manifests = (all.len() - manifests.len()) as u64;
        let mut skip = |entry: &Entry| {
            skipped.files += 1;
            skipped.rows = skipped.rows.saturating_add(entry.file.rows);
            skipped.bytes = skipped.bytes.saturating_add(entry.file.size);
        };
        self.table.visit_live_in(layout, manifests, scope, &mut |entry| {
            match self.of_entry(entry, !layout.has_key())? {
                Matches::None => skip(entry),
                _ => files.push(entry.clone()),
            }
            Ok(())
        })?;
        let (mut files, deletions) = visible_files(&self.table, layout, head, files)?;
        let (buckets, names) = (self.buckets_without_keys(head, &files)?, self.files_without_ids(head, &files)?);
        let is_absent = |entry: &mut Entry| buckets.contains(&entry.bucket_id()) || names.contains(&entry.file.name);
        files.extract_if(.., is_absent).for_each(|entry| skip(&entry));
        let sections = match layout.has_key() {
            true => self.sections(&files)?,
            false => files.iter().map(|entry| vec![entry.clone()]).collect(),
        };
        // An engine that folds can make a row that matches of versions that do not.
        let (folds, mut needless) = (Merger::new(layout)?.folds(), BTreeSet::new());
        for section in sections.into_iter().filter(|section| !folds || is_alone(section)) {
            self.table.platform().check_cancelled()?;
            if self.has_no_match(&section)? {
                needless.extend(section.iter().map(Entry::identity));
            }
        }
        files.extract_if(.., |entry| needless.contains(&entry.identity())).for_each(|entry| skip(&entry));
        Ok(Plan { files, deletions, skipped })
    }

    fn has_no_match(&self, files: &[Entry]) -> Result<bool> {
        for entry in files {
            if self.of_file(entry)? != Matches::None && !self.is_ruled_out_by_index(entry)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The names of those among a key table's files that hold the only version of each of their keys.
    pub fn files_alone(&self, files: &[Entry]) -> Result<BTreeSet<String>> {
        let sections = self.sections(files)?.into_iter().filter(|section| is_alone(section));
        Ok(sections.flatten().map(|entry| entry.file.name).collect())
    }

    /// Groups of files, so that all unmasked versions of a key are in one group.
    fn sections(&self, files: &[Entry]) -> Result<Vec<Vec<Entry>>> {
        let rules = Merger::new(&self.layout)?.rules;
        let (mut buckets, mut sections) = (BTreeMap::<_, Vec<Entry>>::new(), Vec::<Vec<Entry>>::new());
        for entry in files.iter().filter(|entry| entry.bucket >= 0) {
            buckets.entry(entry.bucket_id()).or_default().push(entry.clone());
        }
        for files in buckets.into_values() {
            // Above level 0, vectors mask every version but the newest.
            let are_masked = rules.deletion_vectors && files.iter().all(|entry| entry.file.level > 0);
            let mut end = None::<Row>;
            for ((first, last), entry) in by_keys(&self.layout, files)? {
                match sections.last_mut().filter(|_| !are_masked && end.as_ref().is_some_and(|end| first <= *end)) {
                    Some(section) => section.push(entry),
                    None => sections.push(vec![entry]),
                }
                end = end.max(Some(last));
            }
        }
        Ok(sections)
    }
}

fn is_alone(section: &[Entry]) -> bool {
    matches!(section, [only] if only.file.level > 0 || only.file.source != Some(SOURCE_COMPACT))
}
