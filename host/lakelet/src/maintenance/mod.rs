//! Looks after all tables of a catalog. The component decides what each needs, and this decides the order.

mod status;
mod tables;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use self::status::Totals;
pub use self::status::{Pass, TableUpkeep};
use crate::contract::{MaintainReport, MaintainSettings, Size, Step};
use crate::metrics::Serving;
use crate::sync::lock;
use crate::{Catalog, Error, ErrorKind, Options, Result, Settings, Table};

/// A look mostly waits for the store.
const LOOKS_AT_ONCE: usize = 16;
/// After reading so much, a table lets the others have their turns.
const TURN_BYTES: u64 = 1 << 30;

/// Compacts, expires and cleans the tables of a catalog that need it, the neediest first.
///
/// ```no_run
/// use lakelet::{Catalog, Maintenance, Options, Settings};
///
/// # fn main() -> lakelet::Result<()> {
/// let catalog = Catalog::new("s3://lake", &Settings::new(), &Options::new())?;
/// let pass = Maintenance::new(catalog, Options::new()).run(&mut |_| {})?;
/// println!("{} of {} tables failed", pass.failed, pass.tables);
/// # Ok(())
/// # }
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Maintenance {
    catalog: Catalog,
    options: Options,
    /// Patterns such as `shop.*` for the tables to look after. Without any, it takes all.
    pub tables: Vec<String>,
    /// Patterns for the tables to leave alone.
    pub exclude: Vec<String>,
    /// They hold for each table, but `max_bytes` holds for a whole pass.
    pub settings: MaintainSettings,
    /// After so long, a pass begins no more work.
    pub max_time: Option<Duration>,
    /// Begins a pass this often, until the options' token is cancelled. Without it, there is one pass.
    pub watch: Option<Duration>,
    /// Where to serve Prometheus metrics, as `host:port`.
    pub metrics: Option<String>,
}

/// Something that a [`Maintenance`] has to say.
#[derive(Debug)]
#[non_exhaustive]
pub enum MaintenanceEvent<'a> {
    /// News for an operator.
    Note(&'a str),
    /// A pass could not list the tables, and the next will try again.
    Failed(&'a Error),
    /// Work on this table begins.
    Begins(&'a str),
    /// A table's turn has ended, or the table has failed.
    Table(&'a TableUpkeep),
    /// While watching, a pass has ended.
    Pass(&'a Pass),
}

type Listener<'a> = &'a mut dyn FnMut(MaintenanceEvent<'_>);

impl Maintenance {
    /// For one pass over all tables, without bounds.
    pub fn new(catalog: Catalog, options: Options) -> Self {
        let (tables, exclude, settings, max_time, watch, metrics) = Default::default();
        Self { options: options.catalog(catalog.clone()), catalog, tables, exclude, settings, max_time, watch, metrics }
    }

    /// Gives the last pass. A table that fails is in that, and is no error.
    pub fn run(&self, listener: Listener<'_>) -> Result<Pass> {
        let totals = Arc::new(Mutex::new(Totals::default()));
        let (shown, cancel) = (totals.clone(), &self.options.cancel);
        let serving =
            self.metrics.as_deref().map(|at| Serving::start(at, move || lock(&shown).metrics())).transpose()?;
        serving.iter().for_each(|serving| listener(MaintenanceEvent::Note(&serving.announcement())));
        let mut last = None;
        loop {
            let began = Instant::now();
            let pass = self.pass(listener);
            let Some(interval) = self.watch else { return pass };
            lock(&totals).add(pass.as_ref().ok());
            match pass {
                Ok(pass) => listener(MaintenanceEvent::Pass(last.insert(pass))),
                // A wrong address shows at once. Later, the store may well come back.
                Err(error) if last.is_none() => return Err(error),
                Err(error) if cancel.is_cancelled() => drop(error),
                Err(error) => listener(MaintenanceEvent::Failed(&error)),
            }
            cancel.sleep(interval.saturating_sub(began.elapsed()));
            if let Some(pass) = last.take_if(|_| cancel.is_cancelled()) {
                return Ok(pass);
            }
        }
    }

    fn pass(&self, listener: Listener<'_>) -> Result<Pass> {
        let (began, (names, mut failures)) = (Instant::now(), self.find_tables()?);
        let (mut pass, mut due) = (Pass { tables: names.len() as u64, ..Pass::default() }, Vec::new());
        for (name, urgency) in self.look_at(names) {
            match urgency {
                Ok(0) => {}
                Ok(urgency) => due.push((std::cmp::Reverse(urgency), name)),
                Err(error) => failures.push((name, error)),
            }
        }
        due.sort_unstable();
        failures.into_iter().for_each(|(name, error)| self.record(&mut pass, name, Err(error), listener));
        let mut bytes_left = self.settings.max_bytes.map_or(u64::MAX, |Size(bytes)| bytes);
        let mut queue = VecDeque::from_iter(due.into_iter().map(|(_, name)| name));
        let has_time =
            || self.max_time.is_none_or(|most| began.elapsed() < most) && !self.options.cancel.is_cancelled();
        while bytes_left > 0
            && has_time()
            && let Some(name) = queue.pop_front()
        {
            listener(MaintenanceEvent::Begins(&name));
            let settings =
                MaintainSettings { max_bytes: Some(Size(bytes_left.min(TURN_BYTES))), ..self.settings.clone() };
            let report = Table::open(&name, &self.options).and_then(|table| table.maintain(&settings.into()));
            if let Ok(report) = &report {
                bytes_left = bytes_left.saturating_sub(report.bytes_read);
                let compaction = report.compaction.as_ref().and_then(Step::done);
                queue
                    .extend(compaction.is_some_and(|it| it.pending > 0 && it.snapshot.is_some()).then(|| name.clone()));
            }
            self.record(&mut pass, name, report.map(|report| report.into_inner()), listener);
        }
        (pass.left, pass.seconds) = (queue.into(), began.elapsed().as_secs_f64());
        Ok(pass)
    }

    /// Gives each table's urgency.
    fn look_at(&self, names: Vec<String>) -> Vec<(String, Result<u64>)> {
        let (count, waiting, found) = (names.len(), Mutex::new(names), Mutex::new(Vec::new()));
        let (options, next) = (self.options.clone().threads(1), || lock(&waiting).pop());
        let look = || {
            while let Some(name) = next() {
                let needs = Table::open(&name, &options).and_then(|table| table.needs(&Settings::new()));
                lock(&found).push((name, needs.map(|needs| needs.urgency)));
            }
        };
        std::thread::scope(|scope| {
            // Without further threads, this one does it all.
            (1..LOOKS_AT_ONCE.min(count)).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, look)));
            look();
        });
        std::mem::take(&mut lock(&found))
    }

    fn record(&self, pass: &mut Pass, table: String, report: Result<MaintainReport>, listener: Listener<'_>) {
        let upkeep = match report {
            // It was dropped meanwhile, or the run is ending.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Cancelled) => return,
            Err(error) => TableUpkeep { table, errors: vec![error.to_string()], report: None },
            Ok(report) => TableUpkeep { table, errors: report.errors(), report: Some(report) },
        };
        listener(MaintenanceEvent::Table(&upkeep));
        pass.failed += u64::from(!upkeep.errors.is_empty());
        pass.turns.push(upkeep);
    }
}
