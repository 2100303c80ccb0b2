//! Iceberg's metadata repeats the statistics and the partitions of the files that it lists.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::Erasure;
use super::survey::{Survey, read_each};
use crate::base::error::Result;
use crate::commit::iceberg;
use crate::format::iceberg::place::CATALOG_FOLDER;
use crate::format::iceberg::schema::is_wanted;
use crate::format::iceberg::{FOLDER, manifests};
use crate::format::names::split;
use crate::format::paths::file_name;
use crate::format::snapshot::numbered;
use crate::table::transaction::references::References;

impl Erasure<'_> {
    /// `verdicts` says by their names which of the known data files are traces.
    pub(super) fn trace_iceberg(
        &self,
        verdicts: &BTreeMap<String, bool>,
        references: &References,
        survey: &mut Survey,
    ) -> Result<()> {
        let (mut versions, mut lists, mut others) = (Vec::new(), Vec::new(), Vec::new());
        let outside = iceberg::files_outside(self.table, self.layout)?;
        survey.objects.extend(outside.into_iter().map(|object| (object.path.clone(), object)));
        for path in survey.objects.keys().filter(|path| [FOLDER, CATALOG_FOLDER].contains(&split(path).0)) {
            match file_name(path) {
                name if name.ends_with(".metadata.json") => versions.push(path.clone()),
                name if !name.ends_with(".avro") => {}
                name if name.starts_with("snap-") => lists.push(path.clone()),
                _ => others.push(path.clone()),
            }
        }
        let mut traced = BTreeSet::new();
        read_each(self.table, &others, &mut |path, bytes| {
            // Nothing tells what a file held that the table has forgotten, and no reader can use its manifest.
            let is_trace = |url: &String| verdicts.get(file_name(url)).copied().unwrap_or(!references.contains(url));
            traced.extend(manifests::data_files(path, bytes)?.iter().any(is_trace).then(|| file_name(path).to_owned()));
            Ok(())
        })?;
        read_each(self.table, &lists, &mut |path, bytes| {
            if manifests::decode_list(path, bytes)?.iter().any(|listed| traced.contains(file_name(&listed.url))) {
                traced.insert(file_name(path).to_owned());
            }
            Ok(())
        })?;
        read_each(self.table, &versions, &mut |path, json| {
            let version: Value = serde_json::from_slice(json).unwrap_or_default();
            let snapshots = version["snapshots"].as_array().into_iter().flatten();
            if snapshots.filter_map(|it| it["manifest-list"].as_str()).any(|url| traced.contains(file_name(url))) {
                traced.insert(file_name(path).to_owned());
            }
            Ok(())
        })?;
        let number = |path: &&String| numbered(file_name(path).trim_end_matches(".metadata.json"), "v");
        let is_shown = versions.iter().max_by_key(number).is_some_and(|newest| traced.contains(file_name(newest)));
        survey.needs_commit |= is_shown && is_wanted(&self.layout.schema);
        survey.iceberg = [versions, lists, others];
        survey.iceberg.iter_mut().for_each(|paths| paths.retain(|path| traced.contains(file_name(path))));
        // Vectors name their data files, whose paths hold the values of partitions.
        let vectors = Vec::from_iter(survey.iceberg[2].iter().map(|manifest| iceberg::puffin_of(manifest)));
        survey.iceberg[2].splice(..0, vectors.into_iter().filter(|path| survey.objects.contains_key(path)));
        Ok(())
    }
}
