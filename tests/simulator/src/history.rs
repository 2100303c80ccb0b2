//! What was promised of tags and branches, and whether it held.

use std::collections::{BTreeMap, BTreeSet};

use lakelet_contract::Settings;
use lakelet_guest::base::error::Result;
use lakelet_guest::format::snapshot::{Snapshot, numbered};
use lakelet_guest::ops::{delete_branch, delete_tag};
use lakelet_guest::table::transaction::keys;
use lakelet_guest::table::transaction::note::Note;
use lakelet_guest::table::transaction::records::Expiry;
use lakelet_guest::table::{Point, Table, branch_files};

use crate::foreign::files_of;
use crate::model::{Answer, Model, Operation, Shape};
use crate::reading::{read, read_at};
use crate::run::Outcome;
use crate::store::Process;
use crate::world::World;

/// A tag or branch that was acknowledged.
#[derive(Clone)]
pub struct Promise {
    pub name: String,
    pub snapshot: u64,
    pub may_be_gone: bool,
}

#[derive(Default)]
pub struct History {
    /// Whether lakelet expires snapshots, and the other engine does not.
    pub expires: bool,
    pub tags: Vec<Promise>,
    pub branches: Vec<Promise>,
    /// For each branch, the operation that made each snapshot from the table's first.
    logs: BTreeMap<String, Vec<usize>>,
    /// Whether `clean` may have taken the pin of a tag that was being made.
    pub pin_was_cleaned: bool,
}

/// Adds the options that say when snapshots expire.
pub fn draw_retention(world: &mut World, shape: Shape, settings: Settings) -> Settings {
    world.history.expires = shape.expires && world.chance(0.7);
    match if world.history.expires { world.below(4) } else { 0 } {
        0 | 1 => settings.with("option.snapshot.time-retained", "1000 d"),
        2 => settings.with("option.snapshot.num-retained.min", 1).with("option.snapshot.time-retained", "1 s"),
        _ => settings.with("option.snapshot.num-retained.min", 1).with("option.snapshot.num-retained.max", 3),
    }
}

impl History {
    pub fn note_published(&mut self, path: &str, main_log: &[usize], maker: usize) {
        let Some((name, path)) = path.strip_prefix("branch/branch-").and_then(|rest| rest.split_once('/')) else {
            return;
        };
        let Some(id) = numbered(path, "snapshot/snapshot-") else { return };
        let log = self.logs.entry(name.to_owned()).or_insert_with(|| main_log[..id as usize].to_vec());
        log.extend((id == log.len() as u64 + 1).then_some(maker));
    }
}

/// Reads a tag, for the model to judge.
pub fn sight_tag(observer: &Process, name: &str) -> Result<()> {
    let answer = read_at(&observer.open("main")?, ("tag", name))?;
    observer.world().operations.push(Operation { answer, ..Operation::default() });
    Ok(())
}

pub fn sight_branch(observer: &Process, name: &str) -> Result<()> {
    let table = observer.open(name)?;
    let answer = read(&table, table.head()?.id())?;
    observer.world().operations.push(Operation { answer, branch: Some(name.into()), ..Operation::default() });
    Ok(())
}

/// Checks that each tag and branch is whole or was refused, and deletes the remains that the manual leaves to the user.
pub fn settle(observer: &Process) -> Outcome<()> {
    let table = observer.open("main")?;
    let (tags, branches) = {
        let history = &observer.world().history;
        (history.tags.clone(), history.branches.clone())
    };
    for tag in tags.iter().filter(|tag| !tag.may_be_gone) {
        sight_tag(observer, &tag.name).map_err(|error| format!("the tag {} is lost: {error}", tag.name))?;
    }
    for branch in branches.iter().filter(|branch| !branch.may_be_gone) {
        sight_branch(observer, &branch.name).map_err(|error| format!("the branch {} is lost: {error}", branch.name))?;
    }
    for name in tag_names(&table)? {
        let is_excused = observer.world().history.pin_was_cleaned && !tags.iter().any(|tag| tag.name == name);
        match sight_tag(observer, &name) {
            Err(_) if is_excused => drop(delete_tag(&table, &name, Settings::default())?),
            result => result.map_err(|error| format!("the tag {name} is not whole: {error}"))?,
        }
    }
    for name in branch_files(&table.storage)?.keys() {
        match table.open_branch(name)? {
            Some(_) => {
                sight_branch(observer, name).map_err(|error| format!("the branch {name} is not whole: {error}"))?
            }
            None => drop(delete_branch(&table, name, Settings::default())?),
        }
    }
    Ok(())
}

fn tag_names(table: &Table) -> Result<Vec<String>> {
    Ok(table.storage.list("tag")?.iter().map(|file| file.path["tag/tag-".len()..].to_owned()).collect())
}

/// The paths that tags, branches and the floor account for. It reads them all once more.
pub fn needed(observer: &Process) -> Outcome<BTreeSet<String>> {
    let mut paths = BTreeSet::new();
    for table in observer.open("main")?.all_branches()? {
        let folder = table.storage.branch().map_or(String::new(), |name| format!("branch/branch-{name}/"));
        let mut own = vec!["snapshot/LATEST".to_owned(), "snapshot/EARLIEST".into(), "_lakelet/origin".into()];
        for folder in ["schema", "_lakelet/ledgers"] {
            own.extend(table.storage.list(folder)?.into_iter().map(|file| file.path));
        }
        let mut snapshots = Vec::new();
        for name in tag_names(&table)? {
            read_at(&table, ("tag", &name))?;
            own.push(format!("tag/tag-{name}"));
            snapshots
                .extend(table.at(&Point::Tag(name))?.0.map(|tag| Snapshot { changelog_manifest_list: None, ..tag }));
        }
        if table.storage.branch().is_some() {
            sight_branch(observer, table.branch())?;
            table.walk_back(1..=table.head()?.id(), |snapshot| {
                own.push(Snapshot::path(snapshot.id));
                snapshots.push(snapshot);
                Ok(true)
            })?;
        }
        if let Some((floor, expiry)) = Expiry::read(&table)? {
            own.push(floor.finished().path());
            paths.extend(expiry.ledger.file_names().map(|name| keys::path(name)));
        }
        for snapshot in snapshots {
            paths.extend(Note::of(&snapshot)?.unwrap_or_default().ledger.file_names().map(|name| keys::path(name)));
            for path in files_of(&table, snapshot)?.into_iter().filter(|path| !path.starts_with("snapshot/")) {
                if !observer.world().objects.contains_key(&path) {
                    return Err(format!("{path} is gone, and a tag or the branch {} needs it", table.branch()).into());
                }
                paths.insert(path);
            }
        }
        paths.extend(own.into_iter().map(|path| folder.clone() + &path));
    }
    Ok(paths)
}

/// Judges the answers of each branch by its own log, and gives the main branch's model.
pub fn check_answers(world: &World, shape: Shape) -> Outcome<Model> {
    let check = |branch: Option<&String>, log: &[usize]| {
        let is_gone = world.history.branches.iter().any(|known| Some(&known.name) == branch && known.may_be_gone);
        let mut operations = world.operations.clone();
        for operation in &mut operations {
            if operation.branch.as_ref() != branch || is_gone && !matches!(operation.answer, Answer::Read { .. }) {
                operation.answer = Answer::None;
            }
        }
        let model = Model::replay(shape, &world.batches, &operations, log)?;
        model.check_answers(shape, &world.batches, &operations, log).map(|()| model)
    };
    for (name, log) in &world.history.logs {
        check(Some(name), log).map_err(|fault| format!("on the branch {name}, {fault}"))?;
    }
    Ok(check(None, &world.log)?)
}
