//! Lists and deletes consumers.

use lakelet_contract::{ConsumerInfo, Consumers, Settings};

use crate::base::error::{Error, ErrorKind, Result};
use crate::table::{Table, consumers as stored};

pub fn consumers(table: &Table, settings: Settings) -> Result<Consumers> {
    settings.parse::<()>()?;
    let (newest, now, mut consumers) = (table.head()?.id(), table.platform().now(), Vec::new());
    for consumer in stored::list(table)? {
        let next_snapshot = consumer.next.ok();
        let unread = next_snapshot.filter(|&next| next <= newest);
        let made = unread.map_or(Ok(Some(now)), |next| table.time_of(next))?;
        consumers.push(ConsumerInfo {
            name: consumer.id,
            next_snapshot,
            lag_snapshots: unread.map_or(0, |next| newest + 1 - next),
            lag_millis: made.map(|made| now.saturating_sub(made).max(0)),
            time_millis: consumer.modified,
        });
    }
    consumers.sort_by(|a, b| (a.next_snapshot, &a.name).cmp(&(b.next_snapshot, &b.name)));
    Ok(Consumers { consumers })
}

pub fn delete_consumer(table: &Table, name: &str, settings: Settings) -> Result<ConsumerInfo> {
    let found = consumers(table, settings)?.consumers.into_iter().find(|consumer| consumer.name == name);
    let found = found.ok_or_else(|| Error::new(ErrorKind::NotFound, format!("the table has no consumer `{name}`")))?;
    table.storage.delete(&[stored::path(name)]).map(|()| found)
}
