//! Splits a table's stored bytes by what needs them.

use std::collections::BTreeMap;

use lakelet_contract::{Health, Holder, Millis, Settings, Share};

use crate::base::env::{Id, ObjectInfo};
use crate::base::error::{ErrorKind, Result};
use crate::format::names::{Kind, Names};
use crate::format::paths::file_name;
use crate::model::schema::Layout;
use crate::ops::expire::Retention;
use crate::ops::tags::tags;
use crate::table::transaction::records::{self, Lease};
use crate::table::transaction::references::References;
use crate::table::{Head, Table};

const SHARES: [&str; 11] = [
    "live",
    "history",
    "consumers",
    "tags",
    "branches",
    "expirable",
    "prepared",
    "unfinished",
    "orphans",
    "records",
    "foreign",
];

#[derive(Default)]
struct Split {
    /// The objects that are in no share yet, or in that of a holder.
    open: Vec<Open>,
    shares: BTreeMap<&'static str, (u64, u64)>,
    holders: Vec<Holder>,
}

struct Open {
    object: ObjectInfo,
    is_paimons: bool,
    /// The first that holds it, and whether it is the only one.
    holder: Option<(usize, bool)>,
}

impl Split {
    fn count(&mut self, share: &'static str, bytes: u64) {
        let (files, total) = self.shares.entry(share).or_default();
        (*files, *total) = (*files + 1, total.saturating_add(bytes));
    }

    fn take(&mut self, share: &'static str, is_its: &dyn Fn(&Open) -> bool) {
        let taken: Vec<_> = self.open.extract_if(.., |open| open.holder.is_none() && is_its(open)).collect();
        taken.into_iter().for_each(|open| self.count(share, open.object.size));
    }

    fn hold(&mut self, share: &'static str, mut holder: Holder, holds: &dyn Fn(&str) -> bool) {
        let mut fresh = Vec::new();
        for open in self.open.iter_mut().filter(|open| holds(&open.object.path)) {
            holder.bytes = holder.bytes.saturating_add(open.object.size);
            fresh.extend(open.holder.is_none().then_some(open.object.size));
            open.holder = Some(open.holder.map_or((self.holders.len(), true), |(first, _)| (first, false)));
        }
        fresh.into_iter().for_each(|bytes| self.count(share, bytes));
        self.holders.push(holder);
    }
}

fn holder(kind: &str, name: &str, expires_millis: Option<i64>) -> Holder {
    Holder { kind: kind.to_owned(), name: name.to_owned(), expires_millis, ..Holder::default() }
}

/// A holder that is damaged, or was deleted meanwhile, counts with what could be read of it.
fn references(add: impl FnOnce(&mut References) -> Result<()>) -> Result<References> {
    let mut found = References::default();
    match add(&mut found) {
        Err(error) if !matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) => Err(error),
        _ => Ok(found),
    }
}

/// Needs the report's consumers.
pub fn split(
    table: &Table,
    (layout, head): (&Layout, &Head),
    objects: Vec<ObjectInfo>,
    health: &mut Health,
) -> Result<()> {
    let now = table.platform().now();
    let (names, mut split) = (Names::read(&table.storage, layout, &objects)?, Split::default());
    for object in objects {
        match names.kind_of(&object.path) {
            Kind::Record => split.count("records", object.size),
            kind => split.open.push(Open { object, is_paimons: kind == Kind::Content, holder: None }),
        }
    }
    let (earliest, kept) = Retention::of(&layout.schema.options)?.overdue(table, head.id())?;
    // From the newest back, so that each snapshot is read once.
    let (mut log, mut unread) = (References::default(), head.id());
    let mut reach = |log: &mut References, first: u64| match std::mem::replace(&mut unread, first) {
        last if last > 0 => log.add_snapshots(table, first.min(last)..=last),
        _ => Ok(()),
    };
    head.0.iter().try_for_each(|snapshot| log.add_state(table, snapshot).map(drop))?;
    split.take("live", &|open| log.contains(&open.object.path));
    reach(&mut log, kept)?;
    split.take("history", &|open| log.contains(&open.object.path));
    for consumer in health.consumers.iter().rev() {
        reach(&mut log, consumer.next_snapshot.unwrap_or(earliest).clamp(earliest, kept))?;
        split.hold("consumers", holder("consumer", &consumer.name, None), &|path| log.contains(path));
    }
    for tag in tags(table, Settings::default())?.tags {
        let needed = references(|it| it.add_state(table, &table.tag(&tag.name)?.0.snapshot).map(drop))?;
        split.hold("tags", holder("tag", &tag.name, tag.expires_millis), &|path| needed.contains(path));
    }
    let branches = table.all_branches()?;
    for branch in branches.iter().filter(|branch| branch.branch() != table.branch()) {
        let needed = references(|it| it.add_branch(branch, true))?;
        split.hold("branches", holder("branch", branch.branch(), None), &|path| needed.contains(path));
    }
    // Snapshots that are newer than the head are in this too.
    let rest = references(|it| it.add_branch(table, true))?;
    reach(&mut log, earliest)?;
    split.take("expirable", &|open| log.contains(&open.object.path));
    split.take("history", &|open| rest.contains(&open.object.path));
    let owner = |path: &str| Id::within(file_name(path));
    for branch in &branches {
        let paths = Vec::from_iter(branch.storage.list(records::LEASES)?.into_iter().map(|lease| lease.path));
        for (path, Lease { expires_millis }) in records::read(&branch.storage, &paths)? {
            let Some(id) = owner(path) else { continue };
            if expires_millis < now {
                split.take("orphans", &|open| owner(&open.object.path) == Some(id));
            } else {
                let holder = holder("prepared", &id.to_string(), Some(expires_millis));
                split.hold("prepared", holder, &|path| owner(path) == Some(id));
            }
        }
    }
    split.take("foreign", &|open| !open.is_paimons);
    split.take("orphans", &|open| open.object.modified <= now.saturating_sub(Millis::DAY));
    split.take("unfinished", &|_| true);

    for Open { object, holder, .. } in split.open {
        if let Some((only, true)) = holder {
            split.holders[only].own_bytes += object.size;
        }
    }
    split.holders.sort_by_key(|holder| std::cmp::Reverse(holder.bytes));
    let share = |name: &str| {
        let (files, bytes) = split.shares.get(name).copied().unwrap_or_default();
        Share { name: name.to_owned(), files, bytes }
    };
    (health.storage, health.holders) = (SHARES.map(share).into(), split.holders);
    Ok(())
}
