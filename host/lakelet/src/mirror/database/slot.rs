//! The name that a mirror has on its server, and the lock that keeps a second copy of it out.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{name_in_warehouse, read_stored};
use super::{Link, Server, Shape};
use crate::mirror::Run;
use crate::{Error, ErrorKind, Result};

/// How long the server may take to notice that an earlier process was killed.
const LOCK_WAIT: Duration = Duration::from_secs(8);

/// The name that is given, or that the tables remember, or else a new one.
pub fn choose(run: &Run, server: &dyn Server, link: &dyn Link, shapes: &[Shape]) -> Result<String> {
    if let Some(given) = &run.mirror.slot {
        let is_fit = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'_';
        if !(1..=63).contains(&given.len()) || !given.bytes().all(is_fit) {
            return Err(Error::invalid("--slot has up to 63 small letters, digits and underscores"));
        }
        return Ok(given.clone());
    }
    let chosen = shapes.iter().filter(|shape| run.selection.holds(&shape.name));
    let names: Vec<_> = chosen.map(|shape| name_in_warehouse(run, server, shape)).collect();
    let mut remembered = BTreeSet::new();
    for stored in read_stored(run, &names) {
        match stored {
            Err(error) if error.kind() == ErrorKind::Storage => return Err(error),
            // The table will be stopped with that error.
            Err(_) => {}
            Ok(stored) => {
                remembered.extend(stored.checkpoint.filter(|it| it.source == link.identity()).map(|it| it.slot))
            }
        }
    }
    let share = run.mirror.share.map(|(own, all)| format!("_{own}of{all}")).unwrap_or_default();
    let (own, former): (Vec<_>, Vec<_>) = remembered.into_iter().partition(|name| name.ends_with(&share));
    for name in former {
        run.monitor
            .warn(&format!("tables of this share were under the slot {name}; drop it with --drop-slot --slot {name}"));
    }
    let database = run.mirror.database.as_deref().unwrap_or_default();
    let digest = xxh3_64(
        format!("{} {} {database} {}", link.identity(), run.warehouse.address, run.selection.digest()).as_bytes(),
    );
    match &own[..] {
        [] => Ok(format!("lakelet_{:012x}{share}", digest >> 16)),
        [only] => Ok(only.clone()),
        _ => Err(Error::invalid(format!(
            "these tables were mirrored under several slots: {}; choose one with --slot, and drop the others \
            with --drop-slot",
            own.join(", ")
        ))),
    }
}

pub fn lock(run: &Run, link: &mut dyn Link, slot: &str) -> Result<()> {
    let started = Instant::now();
    while !link.try_lock(slot)? {
        if started.elapsed() > LOCK_WAIT {
            let message = format!(
                "another process is running this mirror, as {slot}; if that one hangs, the server lets go of it \
                within a minute, and to divide the tables, give each process its own --share or --slot"
            );
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        run.options.cancel.sleep(Duration::from_millis(100));
        run.check_cancelled()?;
    }
    Ok(())
}

pub fn drop_slot(run: &Run, server: &Arc<dyn Server>) -> Result<Option<String>> {
    let mut link = server.connect()?;
    let shapes = link.tables()?;
    let slot = choose(run, &**server, &*link, &shapes)?;
    lock(run, &mut *link, &slot)?;
    Ok(link.release_log()?.then_some(slot))
}
