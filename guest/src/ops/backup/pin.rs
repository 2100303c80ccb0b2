//! Keeps the source's snapshot from expiring while it is copied, with a tag that itself expires if the backup crashes.

use lakelet_contract::{Millis, Settings};

use crate::base::env::Id;
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::tag;
use crate::ops::tags::{delete_tag, tag_snapshot};
use crate::table::read::View;
use crate::table::{Point, Table};

const RETENTION: i64 = 3 * Millis::DAY;
/// How often the newest snapshot may expire before we have pinned it.
const TRIES: usize = 8;

pub struct Pin {
    backup: Id,
    snapshot: u64,
    /// Ours, if it may exist.
    tag: Option<String>,
    pub refusal: Option<String>,
}

fn prefix(backup: Id) -> String {
    format!("backup-pin-{backup}-")
}

impl Pin {
    pub fn take(source: &Table, backup: Id, point: &Point) -> Result<(View, Self)> {
        let mut tries = 1;
        loop {
            let view = View::chosen(source, point)?;
            let mut pin = Self { backup, snapshot: view.head.id(), tag: None, refusal: None };
            // A tag is a pin already.
            let Some(snapshot) = view.head.0.as_ref().filter(|_| !matches!(point, Point::Tag(_))) else {
                return Ok((view, pin));
            };
            let name = format!("{}{}-{:08x}", prefix(backup), snapshot.id, source.platform().random() as u32);
            match tag_snapshot(source, &name, snapshot, Some(RETENTION)) {
                Ok(_) => pin.tag = Some(name),
                Err(error) if error.kind == ErrorKind::Conflict && *point == Point::Newest && tries < TRIES => {
                    tries += 1;
                    continue;
                }
                Err(error) if matches!(error.kind, ErrorKind::Conflict | ErrorKind::Cancelled) => return Err(error),
                Err(error) => {
                    pin.tag = (error.kind == ErrorKind::UnknownOutcome).then_some(name);
                    pin.refusal = Some(error.to_string());
                }
            }
            return Ok((view, pin));
        }
    }

    /// Says why a file has gone from the source, if it went with its snapshot.
    pub fn explain(&self, source: &Table, error: Error) -> Error {
        let id = self.snapshot;
        let Some(path) = error.place.path.as_ref().filter(|_| error.kind == ErrorKind::Corrupt) else { return error };
        let has_expired = || {
            let is_gone = source.storage.inspect(std::slice::from_ref(path))?[0].is_none();
            Ok(is_gone && source.snapshots(id..=id)? == [None])
        };
        match has_expired() {
            Ok(true) => {}
            Ok(false) => return error,
            // Damage is reported only where expiry is ruled out.
            Err(failure) => return failure,
        }
        let cause = match &self.refusal {
            Some(refusal) => format!("it could not be pinned ({refusal})"),
            None => "the tag that kept it was deleted or has lapsed".to_owned(),
        };
        let message =
            format!("snapshot {id} of the source expired while it was copied, since {cause}: {}", error.message);
        Error { kind: ErrorKind::NotFound, message, ..error }
    }

    /// Deletes our tag, and after a success also those of interrupted runs. A tag that cannot be deleted expires by
    /// itself.
    pub fn release(&self, source: &Table, has_succeeded: bool) {
        match &self.tag {
            _ if has_succeeded && self.refusal.is_none() => Self::remove_all(source, self.backup, self.snapshot),
            Some(name) => drop(delete_tag(source, name, Settings::default())),
            None => {}
        }
    }

    /// Deletes this backup's tags up to a snapshot. A later one may belong to a run that is still going.
    pub fn remove_all(source: &Table, backup: Id, up_to: u64) {
        let (prefix, tags) = (prefix(backup), source.storage.list(tag::FOLDER).unwrap_or_default());
        for name in tags.iter().filter_map(|object| tag::name_of(&object.path)) {
            let snapshot = name.strip_prefix(&prefix).and_then(|rest| rest.split('-').next()?.parse::<u64>().ok());
            if snapshot.is_some_and(|snapshot| snapshot <= up_to) {
                let _ = delete_tag(source, name, Settings::default());
            }
        }
    }
}
