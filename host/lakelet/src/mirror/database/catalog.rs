//! Compares the source's catalog with the tables: finds new ones, and those whose definitions have changed.

use std::collections::BTreeMap;
use std::time::Instant;

use super::follower::{Follower, State};
use super::session::Session;
use super::shape::Stored;
use super::{Difference, Link, Position, Server, Shape};
use crate::mirror::Run;
use crate::mirror::warehouse::{COMMITS_AT_ONCE, side_by_side};
use crate::{Error, Result};

pub fn name_in_warehouse(run: &Run, server: &dyn Server, shape: &Shape) -> String {
    format!("{}.{}", run.mirror.database.as_deref().unwrap_or(server.database()), shape.name.in_warehouse())
}

pub fn read_stored(run: &Run, names: &[String]) -> Vec<Result<Stored>> {
    side_by_side(names, COMMITS_AT_ONCE, |name| {
        run.warehouse.with_table(name, |table| Ok(table.as_ref().map(Stored::of).transpose()?.unwrap_or_default()))
    })
}

impl Session {
    pub(super) fn look_at_catalog(&mut self, link: &mut dyn Link) -> Result<()> {
        self.tables.doubts_catalog = false;
        let mut shapes = self.chosen(link.tables()?);
        if link.publish(&shapes.values().filter(|shape| shape.facts.obstacle.is_none()).collect::<Vec<_>>())? {
            shapes = self.chosen(link.tables()?);
        }
        let mut differences = Vec::new();
        for (place, table) in self.tables.all.iter_mut().enumerate() {
            match shapes.remove(&table.name) {
                Some(shape) => differences.push((place, see(table, shape, link)?)),
                None if table.state == State::Gone => {}
                None => {
                    self.run.monitor.warn(&gone(&table.name));
                    table.hold = None;
                    table.set_state(State::Gone);
                }
            }
        }
        for (name, shape) in shapes {
            let mut table = Follower::new(&self.run, name, &shape);
            table.is_replaced = self.is_starting && self.copy_again.hold(&shape.name);
            see(&mut table, shape, link)?;
            self.tables.all.push(table);
        }
        differences
            .into_iter()
            .try_for_each(|(place, difference)| take_note(&mut self.tables.all[place], difference, link))
    }

    /// Reads the checkpoints of the tables that need it, and decides how each goes on.
    pub(super) fn read_checkpoints(&mut self, link: &mut dyn Link) -> Result<()> {
        let is_due = |it: &Follower| it.state == State::Unread && it.busy.is_none() && it.not_before <= Instant::now();
        let places: Vec<_> = (0..self.tables.all.len()).filter(|&place| is_due(&self.tables.all[place])).collect();
        let names: Vec<_> = places.iter().map(|&place| self.tables.all[place].name.clone()).collect();
        let end = if places.is_empty() { return Ok(()) } else { link.end()? };
        for (place, stored) in places.into_iter().zip(read_stored(&self.run, &names)) {
            match stored {
                Ok(stored) => self.begin(place, stored, (link, &end))?,
                Err(error) => self.after_failure(place, error)?,
            }
        }
        Ok(())
    }

    fn begin(&mut self, place: usize, stored: Stored, (link, end): (&mut dyn Link, &Position)) -> Result<()> {
        let table = &mut self.tables.all[place];
        let way_on = format!("--copy-again {} replaces its rows with a new copy", table.latest.name);
        table.resume(stored.clone());
        let cause = match stored.checkpoint {
            None if stored.has_snapshot && !table.is_replaced => "its last rows did not come from this source".into(),
            Some(checkpoint) if !table.is_replaced && checkpoint.source != self.source => {
                "it mirrors another server or database".into()
            }
            Some(checkpoint) if checkpoint.slot != self.slot && !self.is_starting => {
                table.hold = None;
                let cause =
                    format!("another process mirrors it now, as {}; leave it out of one of them", checkpoint.slot);
                table.stop(&Error::invalid(cause));
                return Ok(());
            }
            Some(checkpoint) if !table.is_replaced => {
                let difference = link.compare(&checkpoint.shape, &table.latest)?;
                let has_log = link.has_log_from(&checkpoint.position)?;
                table.hold = Some(if has_log { checkpoint.position } else { end.clone() });
                if has_log || matches!(difference, Difference::NeedsCopy(_)) {
                    table.set_state(State::Ready);
                    return take_note(table, difference, link);
                }
                String::from("the source no longer has its log from the table's position")
            }
            _ => {
                table.hold = Some(end.clone());
                table.set_state(State::Due);
                return Ok(());
            }
        };
        table.hold = None;
        table.stop(&Error::invalid(format!("{cause}; {way_on}")));
        Ok(())
    }

    /// Warns of the mirror's tables that the source has dropped or renamed since the last run.
    pub(super) fn look_for_gone(&self) -> Result<()> {
        let Run { mirror, warehouse, selection, monitor, .. } = &*self.run;
        let mut names = warehouse.tables(Some(mirror.database.as_deref().unwrap_or(self.server.database())))?;
        names.retain(|name| self.tables.all.iter().all(|table| table.name != *name));
        for (name, stored) in names.iter().zip(read_stored(&self.run, &names)) {
            let checkpoint = stored.ok().and_then(|stored| stored.checkpoint);
            if checkpoint.is_some_and(|it| it.slot == self.slot && selection.holds(&it.shape.name)) {
                monitor.warn(&gone(name));
            }
        }
        Ok(())
    }

    /// By their names in the warehouse.
    fn chosen(&self, shapes: Vec<Shape>) -> BTreeMap<String, Shape> {
        let mut chosen = BTreeMap::<String, Shape>::new();
        for mut shape in shapes.into_iter().filter(|shape| self.run.selection.holds(&shape.name)) {
            if !shape.facts.unlogged.is_empty() && !self.run.mirror.skip_generated {
                let names = shape.facts.unlogged.join(", ");
                let cause =
                    format!("the log lacks its generated columns {names}; mirror the rest with --skip-generated");
                shape.facts.obstacle.get_or_insert(cause);
            }
            let name = name_in_warehouse(&self.run, &*self.server, &shape);
            let twin = format!("{} gets the same name in the warehouse; rename either", shape.name);
            chosen.entry(name).and_modify(|first| first.facts.obstacle = Some(twin)).or_insert(shape);
        }
        chosen
    }
}

fn gone(name: &str) -> String {
    format!("the source no longer has {name}, which stays as it is")
}

/// Takes in what the catalog says of a table.
fn see(table: &mut Follower, shape: Shape, link: &mut dyn Link) -> Result<Difference> {
    table.latest = shape;
    match (table.latest.facts.obstacle.clone(), table.state) {
        (Some(_), State::Blocked | State::Stopped | State::Copying) => {}
        (Some(obstacle), _) => {
            table.hold = None;
            table.halt(State::Blocked, format!("{obstacle}, or leave it out with --exclude {}", table.latest.name));
        }
        (None, State::Blocked | State::Gone) => table.set_state(State::Unread),
        (None, _) if table.is_active() => return link.compare(&table.shape, &table.latest),
        (None, _) => {}
    }
    Ok(Difference::None)
}

fn take_note(table: &mut Follower, difference: Difference, link: &mut dyn Link) -> Result<()> {
    let outcome = match difference {
        Difference::None => {
            table.pending = None;
            return Ok(());
        }
        Difference::NeedsCopy(reason) => {
            table.copy_again(&reason);
            return Ok(());
        }
        Difference::Harmless(shape) => Ok(*shape),
        Difference::Unexplained(reason) => Err(reason),
    };
    if table.pending.as_ref().is_none_or(|(_, known)| *known != outcome) {
        table.pending = Some((link.end()?, outcome));
    }
    Ok(())
}
