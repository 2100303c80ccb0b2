//! One seed: sets a table up, lets the actors loose, and judges what they leave.

use std::collections::BTreeMap;
use std::error::Error;
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lakelet_contract::Settings;
use lakelet_guest::format::snapshot::{LATEST_HINT, numbered};
use lakelet_guest::model::schema::{EngineOptions, Producer};
use lakelet_guest::model::types::parse_columns;
use lakelet_guest::ops::{self, compact};
use lakelet_guest::table::Table;
use lakelet_guest::table::transaction::keys;
use lakelet_guest::table::transaction::note::Note;
use serde_json::json;

use crate::actors::Actor;
use crate::actors::traps::Trap;
use crate::job::{self, Job};
use crate::model::{Answer, Buckets, Engine, Operation, Row, Shape};
use crate::reading::{read, replay_changes};
use crate::scheduler::Scheduler;
use crate::store::Process;
use crate::world::{HOUR, MINUTE, Sabotage, World};
use crate::{Counts, Scenario, altering, foreign, history, shapes};

pub type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

#[derive(Default)]
pub struct Config {
    pub scenario: Scenario,
    pub export: Option<PathBuf>,
    pub sabotage: Option<Sabotage>,
    pub trap: Option<Trap>,
    pub trace: bool,
}

#[derive(Clone, Copy)]
enum Role {
    Writer,
    Editor,
    Cleaner,
    Compactor,
    Alterer,
    Reader,
    OtherEngine,
    Job,
    Historian,
}

pub fn run(seed: u64, config: &Config) -> Result<Counts, String> {
    if let Some(trap) = config.trap {
        return run_trap(seed, config, trap);
    }
    let mut world = World::new(seed, config.sabotage, config.trace);
    world.has_job = matches!(config.scenario, Scenario::Job);
    let has_statements = matches!(config.scenario, Scenario::Statements);
    let (shape, settings) = loop {
        let mut shape = shapes::draw_shape(&mut world);
        if has_statements && world.chance(0.3) {
            shape = Shape { engine: Engine::Append, buckets: Buckets::Fixed, ..shape };
        }
        let settings = shapes::draw_table(&mut world, shape);
        if !world.has_job || job::suits(shape, &settings) {
            break (shape, settings);
        }
    };
    let settings = history::draw_retention(&mut world, shape, settings);
    let settings = if has_statements { shapes::draw_appending(&mut world, shape, settings) } else { settings };
    world.faults = shapes::draw_faults(&mut world);
    let mut roles = vec![Role::Writer; 2 + world.below(3)];
    if has_statements {
        roles.splice(2.., vec![Role::Editor; 2 + world.below(2)]);
    }
    roles.extend([Role::Reader, Role::Compactor, if world.has_job { Role::Job } else { Role::OtherEngine }]);
    roles.extend(vec![Role::Cleaner; 1 + world.below(2)]);
    roles.extend(vec![Role::Historian; if world.history.expires { 2 } else { shape.overwrites.into() }]);
    roles.extend(vec![Role::Alterer; world.below(3)]);
    let scheduler = Arc::new(Scheduler::new(world, roles.len()));
    let observer = Process::new(&scheduler, None, 0);
    let whole_run = || {
        Table::create(observer.storage(), parse_columns(shapes::COLUMNS)?, settings.clone())?;
        act_all(&scheduler, shape, &roles)?;
        let shown = judge(&observer, shape)?;
        config.export.as_ref().map_or(Ok(()), |folder| export(&observer, &shown, folder, seed))
    };
    whole_run().map_err(|fault| format!("{fault} ({shape:?}, {settings:?})"))?;
    Ok(std::mem::take(&mut scheduler.world().counts))
}

/// Runs the seed once for each storage call of the victim, with no other fault.
fn run_trap(seed: u64, config: &Config, trap: Trap) -> Result<Counts, String> {
    let mut counts = Counts::new();
    for call in 0.. {
        let mut world = World::new(seed, config.sabotage, config.trace);
        let shape = Shape { expires: true, overwrites: true, ..shapes::draw_shape(&mut world) };
        let settings = shapes::draw_table(&mut world, shape).with("option.manifest.merge-min-count", 2);
        world.history.expires = true;
        let observer = Process::new(&Arc::new(Scheduler::new(world, 0)), None, 0);
        let whole_run = || -> Outcome<bool> {
            Table::create(observer.storage(), parse_columns(shapes::COLUMNS)?, settings.clone())?;
            let is_sprung = Actor::new(observer.observer(), shape, "victim".into()).spring(trap, call);
            judge(&observer, shape).map(|_| is_sprung)
        };
        let is_sprung = whole_run().map_err(|fault| format!("at call {call}, {fault} ({shape:?}, {settings:?})"))?;
        observer.world().counts.iter().for_each(|(event, count)| *counts.entry(event).or_default() += count);
        if !is_sprung {
            break;
        }
    }
    Ok(counts)
}

fn act_all(scheduler: &Arc<Scheduler>, shape: Shape, roles: &[Role]) -> Outcome<()> {
    let take_part = |actor: usize| {
        scheduler.await_turn(actor);
        let outcome = catch_unwind(AssertUnwindSafe(|| act(scheduler, actor, shape, roles[actor])));
        scheduler.end(actor);
        outcome.unwrap_or_else(|panic| {
            Err(panic.downcast::<String>().map_or("an actor panicked".into(), |text| (*text).into()))
        })
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..roles.len()).map(|actor| scope.spawn(move || take_part(actor))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

fn act(scheduler: &Arc<Scheduler>, number: usize, shape: Shape, role: Role) -> Outcome<()> {
    // A writer whose clock is a day ahead forgets idempotency keys, as the manual says.
    let worst = if matches!(role, Role::Writer | Role::Editor) { 4 * HOUR } else { 48 * HOUR };
    let skew = scheduler.world().pick(&[0, 0, 0, 0, 5000, -2 * HOUR, 2 * HOUR, worst]);
    // Whether another engine has lately committed is told by the clock.
    let skew = if scheduler.world().has_job { skew.clamp(-20 * MINUTE, 20 * MINUTE) } else { skew };
    let mut actor = Actor::new(Process::new(scheduler, Some(number), skew), shape, format!("user-{number}"));
    let mut job = Job::new(actor.process.clone(), shape);
    let observer = Process::new(scheduler, None, 0);
    let other_engine_expires = shape.expires && !scheduler.world().history.expires;
    let rounds = match role {
        Role::Writer | Role::OtherEngine => 7,
        Role::Editor => 5,
        Role::Job => 12,
        Role::Historian => 6,
        Role::Alterer | Role::Cleaner | Role::Compactor | Role::Reader => 3,
    };
    for _ in 0..rounds {
        if !matches!(role, Role::Job) {
            actor.think();
        }
        if !matches!(role, Role::Writer) {
            // These would otherwise be done before the writers have begun.
            let millis = scheduler.world().below(3000 / rounds);
            scheduler.sleep(number, millis as i64);
        }
        match role {
            Role::Writer => actor.write_something(),
            Role::Editor => actor.run_a_statement(),
            Role::Cleaner => actor.clean(),
            Role::Compactor if scheduler.world().chance(0.15) => actor.rescale(),
            Role::Compactor => actor.compact(),
            Role::Alterer => actor.alter(),
            Role::Reader => actor.read(),
            Role::Historian => actor.tend_history(),
            Role::Job => job.checkpoint()?,
            Role::OtherEngine if other_engine_expires && scheduler.world().chance(0.8) => foreign::expire(&observer)?,
            Role::OtherEngine => foreign::commit(&observer)?,
        }
    }
    Ok(())
}

/// Compacts and cleans once more, long afterwards, and then checks every snapshot, answer and file.
/// Gives the snapshots whose rows are all visible, with those rows.
fn judge(observer: &Process, shape: Shape) -> Outcome<Vec<(u64, Vec<Row>)>> {
    let earliest = foreign::earliest(observer);
    let mut world = observer.world();
    while !world.stragglers.is_empty() {
        world.land_a_straggler();
    }
    world.now += 30 * 24 * HOUR;
    world.operations.push(Operation::default());
    observer.work_on(world.operations.len() - 1);
    // Without a floor, files that only a snapshot under a freed id names would be spared.
    if !world.history.expires {
        world.objects.retain(|path, _| numbered(path, "snapshot/snapshot-").is_none_or(|id| id >= earliest));
    }
    drop(world);
    history::settle(observer)?;
    let table = observer.open("main")?;
    compact(&table, Settings::default().with("full", true), None, None)?;
    // Without the hint, what a failed commit left looks like a half-made copy, and `clean` refuses.
    if table.storage.read_one(LATEST_HINT)?.is_none() {
        table.storage.replace(LATEST_HINT, table.head()?.id().to_string().as_bytes())?;
    }
    ops::clean(&table, Settings::default())?;

    let (earliest, mut needed) = (foreign::earliest(observer), history::needed(observer)?);

    let world = observer.world();
    let model = history::check_answers(&world, shape)?;
    let newest = world.log.len() as u64;
    drop(world);

    table.forget_manifests();
    let producer = EngineOptions::new(&table.schema())?.producer;
    let has_no_changelog = shape.engine != Engine::Append && producer == Producer::None;
    let (mut shown, mut drops_partitions) = (Vec::new(), false);
    for (id, snapshot) in (earliest..).zip(table.snapshots(earliest..=newest)?) {
        let snapshot = snapshot.ok_or(format!("snapshot {id} is gone"))?;
        match (read(&table, id)?, &model.states[id as usize]) {
            (Answer::Read { rows, .. }, expected) if rows != *expected => {
                return Err(format!("snapshot {id} holds {rows:?}, and the model {expected:?}").into());
            }
            (Answer::Read { rows, .. }, _) => shown.push((id, rows)),
            _ if id == newest => return Err("rows are hidden after a full compaction".into()),
            _ => {}
        }
        // On a key table without a changelog, a statement that takes whole partitions is an overwrite.
        drops_partitions |= snapshot.commit_kind == "OVERWRITE" && has_no_changelog;
        let is_barrier = Note::of(&snapshot)?.is_some_and(|note| note.void.is_some());
        observer.world().count("barriers", is_barrier.into());
        needed.extend(Note::of(&snapshot)?.unwrap_or_default().ledger.file_names().map(|name| keys::path(name)));
        needed.extend(foreign::files_of(&table, snapshot)?);
    }
    observer.world().count("snapshots checked", shown.len() as u64);
    // A key that returns to a partition may get another bucket, and a stream has no order between those.
    let is_ordered = shape.buckets != Buckets::CrossPartition || table.schema().options.growth()?.target_rows > 2;
    if !shape.overwrites && !shape.expires && !drops_partitions && is_ordered {
        let (rows, expected) = (replay_changes(&table, shape.engine)??, &model.states[newest as usize]);
        if rows != *expected {
            return Err(format!("the changes add up to {rows:?}, and the model holds {expected:?}").into());
        }
        observer.world().count("changelogs replayed", 1);
    }
    altering::judge(observer, &table, shape)?;
    let report = ops::verify(&table, Settings::default())?;
    if !report.ok {
        return Err(format!("verify found {:?}", report.problems).into());
    }
    let stays = ["schema/", "snapshot/LATEST", "snapshot/EARLIEST", "_lakelet/ledgers/"];
    let is_orphan = |path: &&String| !needed.contains(*path) && !stays.iter().any(|start| path.starts_with(start));
    match observer.world().objects.keys().find(is_orphan) {
        Some(orphan) => Err(format!("{orphan} is left after the last clean").into()),
        None => Ok(shown),
    }
}

fn export(observer: &Process, shown: &[(u64, Vec<Row>)], folder: &Path, seed: u64) -> Outcome<()> {
    for (path, object) in &observer.world().objects {
        let path = folder.join(format!("sim.db/seed_{seed}/{path}"));
        fs::create_dir_all(path.parent().unwrap())?;
        fs::write(path, &object.bytes)?;
    }
    let objects = |rows: &[Row]| rows.iter().map(|(p, k, v)| json!({"p": p, "k": k, "v": v})).collect::<Vec<_>>();
    let snapshots: BTreeMap<_, _> = shown.iter().map(|(id, rows)| (id, objects(rows))).collect();
    Ok(fs::write(folder.join(format!("seed_{seed}.json")), json!({"snapshots": snapshots}).to_string())?)
}
