//! Checks that each key is live once, and that a hash index leads to it.

use super::Problems;
use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::manifest::Entry;
use crate::format::paths;
use crate::model::schema::Layout;
use crate::ops::repair::{groups, survey};
use crate::table::{Head, Table};
use crate::write::Workspace;
use crate::write::assign::{HashIndex, Keys, in_groups};

const WAY_ON: &str = "`lakelet repair` mends that";

/// A key whose hash is not recorded for its bucket would be doubled by its next write.
pub(super) fn check_hashes(
    table: &Table,
    layout: &Layout,
    head: &Head,
    live: &[Entry],
    problems: &mut Problems,
) -> Result<()> {
    let (owner, memory) = (Id::random(&**table.platform()), Workspace::default().memory);
    let index = HashIndex::new(table, layout, owner, memory, &table.index_files(head)?);
    for group in in_groups(live, memory) {
        for (entry, strays) in group.iter().zip(index.count_strays(&Keys::of_files(table, layout, group)?)?) {
            if strays > 0 {
                let message =
                    format!("{strays} of its keys are not in the hash index of bucket {}; {WAY_ON}", entry.bucket);
                problems.add(&paths::data_file(layout, entry)?, message);
            }
        }
    }
    Ok(())
}

/// Our own reader merges a bucket's rows, and so hides what Java's shows: under deletion vectors it merges nothing.
pub(super) fn check_uniqueness(table: &Table, layout: &Layout, head: &Head, problems: &mut Problems) -> Result<()> {
    for group in groups(table, layout, head)?.values() {
        let damage = survey(table, layout, group, Workspace::default().memory)?;
        let surplus = damage.surplus.iter().map(|(&place, hashes)| (place, hashes.len() as u64)).collect();
        for (counts, fault) in [
            (&damage.doubled, "keys are live twice, since no deletion vector masks their older rows"),
            (&damage.split, "keys are in another bucket too"),
            (&surplus, "hashes belong in the hash index of another bucket"),
        ] {
            for (&place, count) in counts {
                let (partition, bucket) = &group[place].id;
                let folder = paths::bucket_folder(layout, partition, *bucket)?;
                problems.add(&folder, format!("{count} of its {fault}; {WAY_ON}"));
            }
        }
    }
    Ok(())
}
