//! Makes, lists and deletes tags.
//!
//! Expiry records its floor and then looks for pins. Making a tag writes a pin and then looks
//! at the floor. So one of the two sees the other, before the tag exists.

use lakelet_contract::{DeleteReport, DeleteTagReport, Millis, Settings, TagInfo, TagSettings, Tags};

use super::branches::branch_from;
use crate::base::env::{Id, ObjectInfo};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::Snapshot;
use crate::format::tag::{self, Tag};
use crate::table::garbage::{Candidates, Entries};
use crate::table::transaction::records::{self, Pin};
use crate::table::transaction::tag_digest::TagDigest;
use crate::table::{Point, Table, publish_own};

const TRIES: usize = 4;

pub fn create_tag(table: &Table, name: &str, settings: Settings) -> Result<TagInfo> {
    let TagSettings { point, retain } = settings.parse()?;
    let (point, retain) = (Point::from_settings(point)?, retain.map(|Millis(millis)| millis));
    let mut tries = 1;
    loop {
        let no_snapshot = || Error::new(ErrorKind::NotFound, "the table has no snapshot to tag");
        let snapshot = table.at(&point)?.0.ok_or_else(no_snapshot)?;
        let retain = retain.or(table.schema().options.duration("tag.default-time-retained")?);
        match tag_snapshot(table, name, &snapshot, retain) {
            Err(error) if error.kind == ErrorKind::Conflict && point == Point::Newest && tries < TRIES => tries += 1,
            result => return result,
        }
    }
}

/// Keeps a snapshot's files, for so many milliseconds or for good. It is a conflict if the snapshot has expired.
pub fn tag_snapshot(table: &Table, name: &str, snapshot: &Snapshot, retain: Option<i64>) -> Result<TagInfo> {
    tag::check_new_name("tag", name)?;
    let path = tag::path(name)?;
    check_options(table)?;
    let exists = || Error::new(ErrorKind::AlreadyExists, format!("the tag `{name}` exists already"));
    let expired = || Error::conflict(format!("snapshot {} has expired, so it cannot be tagged", snapshot.id));
    let pin = [records::pin_path(Id::random(&**table.platform()))];
    let publish = || {
        records::write(&table.storage, &pin[0], &Pin { snapshot: snapshot.clone() })?;
        let mut found = table.storage.read_optional(&[path.clone(), Snapshot::path(snapshot.id)])?;
        let source = found.pop().flatten().filter(|bytes| Snapshot::parse("", bytes).as_ref() == Ok(snapshot));
        if found[0].is_some() {
            return Err(exists());
        }
        let source = source.ok_or_else(expired)?;
        if table.is_below_floor(snapshot.id)? {
            return Err(expired());
        }
        let now = table.platform().now();
        let bytes = tag::encode(&source, now, retain)?;
        if !publish_own(&table.storage, &path, &bytes)? {
            return Err(exists());
        }
        // Java's `TagManager` checks that the name is free, and then overwrites.
        if table.replacement_of(&path, &bytes).map_err(|error| unknown(name, &error))?.is_some() {
            return Err(exists());
        }
        // `clean` takes the pin of a call that has stalled for too long.
        let is_whole = || {
            table.check_branch_stands()?;
            Ok(table.storage.read_one(&pin[0])?.is_some() || is_in_log(table, snapshot)?)
        };
        let refusal = match is_whole() {
            Ok(true) => return Ok(describe(name, &Tag::parse(&path, &bytes)?, now)),
            Ok(false) => expired(),
            Err::<_, Error>(error) if error.kind == ErrorKind::NotFound => error,
            Err(error) => return Err(unknown(name, &error)),
        };
        Err(table.withdraw(&path, &bytes).map_or_else(|error| unknown(name, &error), |()| refusal))
    };
    let result = publish();
    // A request that is still on its way needs the pin.
    if !result.as_ref().is_err_and(|error| error.kind == ErrorKind::UnknownOutcome) {
        let _ = table.storage.delete(&pin);
    }
    result
}

fn unknown(name: &str, cause: &Error) -> Error {
    Error::new(ErrorKind::UnknownOutcome, format!("cannot tell whether the tag `{name}` is whole: {cause}"))
}

fn check_options(table: &Table) -> Result<()> {
    let options = table.writable_layout()?.schema.options.clone();
    let has_callbacks = options.text("tag.callbacks").is_some_and(|classes| !classes.trim().is_empty());
    let needs_java = [
        ("tag.callbacks", has_callbacks),
        ("tag.create-success-file", options.flag("tag.create-success-file", false)?),
        ("metastore.tag-to-partition", options.text("metastore.tag-to-partition").is_some()),
    ];
    match needs_java.iter().find(|(_, is_set)| *is_set) {
        Some((key, _)) => {
            Err(Error::unsupported(format!("this build cannot change tags under the option `{key}`")).for_option(*key))
        }
        None => Ok(()),
    }
}

fn is_in_log(table: &Table, snapshot: &Snapshot) -> Result<bool> {
    let found = table.snapshots(snapshot.id..=snapshot.id)?.pop().flatten();
    Ok(found.is_some_and(|found| found.lists() == snapshot.lists()) && !table.is_below_floor(snapshot.id)?)
}

/// Also deletes the files that only this tag needs.
pub fn delete_tag(table: &Table, name: &str, settings: Settings) -> Result<DeleteTagReport> {
    settings.parse::<()>()?;
    table.head()?;
    check_options(table)?;
    let (path, layout) = (tag::path(name)?, table.writable_layout()?);
    let mut candidates = Candidates::new(table, &layout);
    let mut read = || {
        let snapshot = Snapshot { changelog_manifest_list: None, ..table.tag(name)?.0.snapshot };
        candidates.add_snapshots(std::slice::from_ref(&snapshot), Entries::Added).map(|()| snapshot)
    };
    let snapshot = match read() {
        // Deleting it is the way to be rid of a damaged tag.
        Err(error) if error.kind == ErrorKind::Corrupt => None,
        snapshot => Some(snapshot?),
    };
    if let Some(branch) = snapshot.as_ref().map(|snapshot| branch_from(table, name, snapshot)).transpose()?.flatten() {
        return Err(Error::invalid(format!(
            "the branch `{branch}` needs the tag `{name}`, which alone keeps Java's expiry off its files; \
            delete the branch first"
        )));
    }
    table.storage.delete(&[path])?;
    if snapshot.as_ref().is_some_and(|snapshot| is_in_log(table, snapshot) == Ok(true)) {
        candidates.files.clear();
    }
    Ok(DeleteTagReport { deleted: candidates.free(name), snapshot: snapshot.map(|snapshot| snapshot.id) })
}

pub fn tags(table: &Table, settings: Settings) -> Result<Tags> {
    settings.parse::<()>()?;
    table.head()?;
    Ok(Tags { tags: described(table, &listed(table)?)? })
}

pub(super) fn listed(table: &Table) -> Result<Vec<ObjectInfo>> {
    let mut files = table.storage.list(tag::FOLDER)?;
    files.retain(|file| tag::name_of(&file.path).is_some());
    Ok(files)
}

/// By snapshot, then by name.
pub(super) fn described(table: &Table, files: &[ObjectInfo]) -> Result<Vec<TagInfo>> {
    let paths: Vec<_> = files.iter().map(|file| file.path.clone()).collect();
    let mut tags = std::collections::BTreeMap::new();
    for (file, bytes) in files.iter().zip(table.storage.read_optional(&paths)?) {
        if let Some((name, bytes)) = tag::name_of(&file.path).zip(bytes) {
            let tag = Tag::parse(&file.path, &bytes)?;
            tags.insert((tag.snapshot.id, name), describe(name, &tag, file.modified));
        }
    }
    Ok(tags.into_values().collect())
}

fn describe(name: &str, tag: &Tag, modified: i64) -> TagInfo {
    TagInfo {
        name: name.to_owned(),
        snapshot: tag.snapshot.id,
        schema_id: tag.snapshot.schema_id,
        time_millis: tag.snapshot.time_millis,
        total_rows: tag.snapshot.total_record_count,
        expires_millis: tag.expires_millis(modified),
    }
}

/// The tags whose time is up.
pub(super) fn expired_tags(table: &Table) -> Result<Vec<String>> {
    if !table.schema().options.flag("tag.time-expire-enabled", true)? || check_options(table).is_err() {
        return Ok(Vec::new());
    }
    let (mut files, now) = (listed(table)?, table.platform().now());
    if let Some(digest) = TagDigest::read(table, &files)? {
        files.retain(|file| !digest.is_alive(file, now));
    }
    let due = described(table, &files)?.into_iter().filter(|tag| tag.expires_millis.is_some_and(|end| end < now));
    Ok(due.map(|tag| tag.name).collect())
}

/// Deletes those, and gives the report of each.
pub(super) fn expire_tags(table: &Table) -> Result<Vec<DeleteReport>> {
    let mut reports = Vec::new();
    for name in expired_tags(table)? {
        match delete_tag(table, &name, Settings::default()) {
            // It is gone already, or must wait for its branch.
            Err(error) if matches!(error.kind, ErrorKind::NotFound | ErrorKind::InvalidInput) => {}
            report => reports.push(report?.deleted),
        }
    }
    Ok(reports)
}
