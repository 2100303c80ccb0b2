//! Lists a table's positions, and moves them on without a snapshot.

use std::collections::BTreeMap;

use lakelet_contract::{Advanced, Position, Positions, Settings};

use crate::base::error::Result;
use crate::commit::find_ledger;
use crate::table::Table;
use crate::table::transaction::positions::{Move, bookmarks};

pub fn positions(table: &Table, settings: Settings) -> Result<Positions> {
    settings.parse::<()>()?;
    let ledger = table.at_head(None, |head| find_ledger(table, head))?;
    let mut all = BTreeMap::<String, Position>::new();
    for bookmark in bookmarks(&table.storage, &ledger.positions)? {
        all.entry(bookmark.name).or_default().advanced = Some(bookmark.to);
    }
    for (name, position) in &ledger.positions {
        ledger.check_certain(position.snapshot)?;
        all.entry(name.clone()).or_default().committed = Some(position.value.clone());
    }
    Ok(Positions { positions: all.into_iter().map(|(name, position)| Position { name, ..position }).collect() })
}

pub fn advance(table: &Table, settings: Settings) -> Result<Advanced> {
    let moves = Move::all_of(settings.parse()?)?;
    // A record in the folder of a dropped table would keep another from being made there.
    table.store().and_then(|()| table.check_stands()).map_err(|error| table.conflict_if_gone(error))?;
    moves.iter().try_for_each(|step| step.bookmark(&table.storage))?;
    Ok(Advanced { positions: moves.len() as u64 })
}
