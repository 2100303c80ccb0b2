//! The sizes of a table's live files, and how they lie in its buckets.

use std::collections::BTreeMap;

use lakelet_contract::{Health, SizeClass, Skew};

use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::model::schema::{EngineOptions, Layout};
use crate::table::read::sorted_runs;

const CLASSES: [Option<u64>; 5] = [Some(64 << 10), Some(1 << 20), Some(16 << 20), Some(64 << 20), None];

fn bytes(files: &[Entry]) -> u64 {
    files.iter().map(|entry| entry.file.size).fold(0, u64::saturating_add)
}

pub fn describe(layout: &Layout, files: Vec<Entry>, health: &mut Health) -> Result<()> {
    let rules = EngineOptions::new(&layout.schema)?;
    health.sizes = CLASSES.map(|below| SizeClass { below, files: 0, bytes: 0 }).into();
    let mut partitions = BTreeMap::<_, BTreeMap<_, Vec<Entry>>>::new();
    for entry in files {
        let size = entry.file.size;
        if let Some(class) = health.sizes.iter_mut().find(|class| class.below.is_none_or(|below| size < below)) {
            (class.files, class.bytes) = (class.files + 1, class.bytes.saturating_add(size));
        }
        if entry.is_hidden(&rules) {
            health.hidden_rows = health.hidden_rows.saturating_add(entry.file.rows);
        }
        if entry.bucket >= 0 {
            partitions.entry(entry.partition.clone()).or_default().entry(entry.bucket).or_default().push(entry);
        }
    }
    for (partition, buckets) in partitions {
        let sizes = Vec::from_iter(buckets.values().map(|files| bytes(files)));
        let count = buckets.values().map(|files| files[0].total_buckets).fold(0, i32::max) as u64;
        let largest_bytes = sizes.iter().copied().fold(0, u64::max);
        let others = sizes.into_iter().fold(0, u64::saturating_add) - largest_bytes;
        let mean_bytes = others / count.saturating_sub(1).max(1);
        let excess = |skew: &Skew| skew.largest_bytes.saturating_sub(skew.mean_bytes);
        if count > 1 && health.skew.as_ref().is_none_or(|worst| excess(worst) + mean_bytes < largest_bytes) {
            let partition = paths::partition_texts(layout, &partition)?.into_iter().collect();
            health.skew = Some(Skew { partition, buckets: count, largest_bytes, mean_bytes });
        }
        health.buckets += buckets.len() as u64;
        for files in buckets.into_values().filter(|_| layout.has_key()) {
            health.most_sorted_runs = health.most_sorted_runs.max(sorted_runs(layout, files)?.len() as u64);
        }
    }
    Ok(())
}
