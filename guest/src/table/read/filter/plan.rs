//! The files of a snapshot that a filtered scan must read.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::Skipped;

use super::{Filter, Matches, claims};
use crate::base::error::Result;
use crate::format::manifest::{Entry, SOURCE_COMPACT};
use crate::model::datum::Row;
use crate::rows::sort_merge::Merger;
use crate::table::read::tally::count_skipped;
use crate::table::read::{by_keys, visible_files};
use crate::table::{Deletions, Head, Scope};

/// How many files' indexes are read side by side.
const INDEXES_AT_ONCE: usize = 32;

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
        let mut skip = |entry: &Entry| count_skipped(&mut skipped, entry);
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
        let judged: Vec<_> = sections.into_iter().filter(|section| !folds || is_alone(section)).collect();
        let matchless =
            BTreeSet::from_iter(self.files_without_match(judged.iter().flatten())?.into_iter().map(Entry::identity));
        for section in judged.iter().filter(|it| it.iter().all(|entry| matchless.contains(&entry.identity()))) {
            needless.extend(section.iter().map(Entry::identity));
        }
        files.extract_if(.., |entry| needless.contains(&entry.identity())).for_each(|entry| skip(&entry));
        Ok(Plan { files, deletions, skipped })
    }

    /// Those of which no stored row matches, by their statistics or their own indexes.
    fn files_without_match<'a>(&self, files: impl Iterator<Item = &'a Entry>) -> Result<Vec<&'a Entry>> {
        let (mut matchless, mut unsure) = (Vec::new(), Vec::new());
        for entry in files {
            match self.of_file(entry)? {
                Matches::None => matchless.push(entry),
                Matches::Some => unsure.push(entry),
                Matches::All => {}
            }
        }
        for files in unsure.chunks(INDEXES_AT_ONCE) {
            self.table.platform().check_cancelled()?;
            for (&entry, indexes) in files.iter().zip(self.indexes_of(files)?) {
                if indexes.map_or(Ok(false), |indexes| self.is_ruled_out_by(&indexes, entry))? {
                    matchless.push(entry);
                }
            }
        }
        Ok(matchless)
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
