//! Clears a committed plan's files out of the stage folder. Anyone may do it, any number of times.

use std::collections::BTreeSet;

use chrono::DateTime;

use super::contents::{FILES_AT_ONCE, unchanged};
use super::folder::{Listing, SET_ASIDE, marker_of};
use super::records::{BINDING, Binding, Plan, Receipt, Staged, is_same_time};
use crate::base::env::{ReadRequest, Storage, Transfer, transfer};
use crate::base::error::Result;
use crate::table::transaction::records;

const COPY_WINDOW: u64 = 8 << 20;

/// Where a bad file is moved. The path is the same for every ingester, and differs for a later file of the same name.
pub fn place_aside(file: &Staged) -> String {
    let time = DateTime::from_timestamp_millis(file.modified).unwrap_or_default().format("%Y%m%d-%H%M%S%.3f");
    format!("{SET_ASIDE}/{time}-{:08x}/{}", file.sample, file.name)
}

/// Who finishes a plan. Its maker has just seen its files, and anyone else trusts only their bytes.
#[derive(Clone, Copy, PartialEq)]
pub enum Finisher {
    Maker,
    Successor,
}

/// The plan is deleted last, so that it marks its files as loaded for as long as any of them remains.
///
/// Gives the files that were written again while their markers went, and that now have none.
pub fn finish(stage: &Storage, binding: &Binding, identifier: i64, plan: &Plan, by: Finisher) -> Result<Vec<Staged>> {
    let listing = Listing::of(stage)?;
    let is_copy = plan.bound.zip(listing.find(BINDING)).is_some_and(|(then, now)| !is_same_time(then, now.modified));
    let alike_in = |listing: &Listing, files: &[Staged]| -> Vec<Staged> {
        let is_alike = |file: &&Staged| {
            listing.find(&file.name).is_some_and(|found| file.looks_like(found) || is_copy && found.size == file.size)
        };
        files.iter().filter(is_alike).cloned().collect()
    };
    let alike = alike_in(&listing, &plan.files);
    look_at_markers(stage, &alike);
    let same = unchanged(stage, &alike, |file| by == Finisher::Successor || file.is_racy())?;
    for file in &same {
        file.error.as_ref().map_or(Ok(()), |error| set_aside(stage, file, error))?;
    }
    // A marker that outlived its file must not vouch for the next of that name.
    let is_stale = |file: &&Staged| {
        listing.find(&marker_of(&file.name)).is_some_and(|marker| {
            is_same_time(marker.modified, file.marked)
                && listing.find(&file.name).is_none_or(|successor| successor.modified > marker.modified)
        })
    };
    let marked: BTreeSet<_> =
        same.iter().chain(plan.files.iter().filter(is_stale)).map(|file| marker_of(&file.name)).collect();
    stage.delete(&Vec::from_iter(marked))?;

    // Each file gets a last look after its marker has gone. One that arrives later still keeps its own marker.
    let later = Listing::of(stage)?;
    let mut removed = BTreeSet::new();
    for group in alike_in(&later, &same).chunks(FILES_AT_ONCE) {
        let names: Vec<_> = unchanged(stage, group, Staged::is_racy)?.into_iter().map(|file| file.name).collect();
        stage.delete(&names)?;
        removed.extend(names);
    }
    records::write(stage, &binding.receipt_path(identifier), &Receipt {})?;
    let outdated = later.objects.iter().filter(|object| binding.is_outdated(&object.path, identifier));
    stage.delete(&outdated.map(|object| object.path.clone()).collect::<Vec<_>>())?;
    left_unmarked(stage, same.into_iter().filter(|file| !removed.contains(&file.name)))
}

/// Some stores delete an object only if it is unchanged since we read it. Reading the markers therefore protects any
/// that is written again after this.
fn look_at_markers(stage: &Storage, files: &[Staged]) {
    for group in files.chunks(FILES_AT_ONCE) {
        let first_bytes = |file: &Staged| ReadRequest { path: marker_of(&file.name), range: Some(0..0) };
        stage.try_read(&group.iter().map(first_bytes).collect::<Vec<_>>());
    }
}

fn left_unmarked(stage: &Storage, files: impl Iterator<Item = Staged>) -> Result<Vec<Staged>> {
    let mut left = Vec::new();
    for file in files {
        if let [Some(_), None] = stage.inspect(&[file.name.clone(), marker_of(&file.name)])?[..] {
            let error = format!(
                "{} was written again while it was being removed; once it is complete, mark it again",
                file.name
            );
            left.push(Staged { error: Some(error), ..file });
        }
    }
    Ok(left)
}

/// Copies the file, and writes its error beside the copy.
fn set_aside(stage: &Storage, file: &Staged, error: &str) -> Result<()> {
    let place = place_aside(file);
    let paths = [place.clone(), format!("{place}.error")];
    let found = stage.inspect(&paths)?;
    let write = || {
        if found[0].is_none() {
            let copy = Transfer { from: file.name.clone(), to: Some(place.clone()), size: file.size, expected: None };
            transfer(stage, stage, &[copy], COPY_WINDOW, &|_| {})?;
        }
        if found[1].is_none() {
            stage.put(&paths[1], format!("{error}\n").into_bytes())?;
        }
        stage.flush()
    };
    // A rival may be doing the same, and may have removed the original by now.
    write().or_else(|failure| {
        let _ = stage.flush();
        if stage.inspect(&paths)?.iter().all(Option::is_some) { Ok(()) } else { Err(failure) }
    })
}
