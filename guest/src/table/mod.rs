//! A table in its store: its schemas, snapshots and manifests.

mod branch;
pub mod consumers;
pub mod definition;
mod deletions;
mod enclosed;
mod files;
mod floor;
pub mod garbage;
mod head;
mod identity;
mod index;
mod key_bounds;
mod losses;
mod point;
mod publish;
pub mod read;
mod recent;
mod renames;
mod schemas;
mod scope;
mod spans;
pub mod transaction;
mod turns;
mod vacancy;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Deref;
use std::rc::Rc;

use lakelet_contract::{CreateSettings, Millis, OpenSettings, Settings};

pub use branch::{MAIN_BRANCH, ORIGIN, branch_files, no_such_branch};
pub use deletions::Deletions;
pub use enclosed::SMALL_BYTES as ENCLOSED_FILE_BYTES;
pub use floor::{FOLDER as FLOORS, Floor};
pub use head::Head;
pub use key_bounds::KeyBounds;
pub use losses::check_lists_are_explained;
pub use point::Point;
pub use publish::{Winner, publish_own, publish_settled};
pub use renames::{is_foreign, other_engine_millis};
pub use scope::Scope;
pub use spans::{Span, overlap};
pub use turns::holds_work;

use self::recent::Recent;
use self::renames::Renames;
use self::turns::Turns;
use crate::base::env::{Platform, Retry, Storage};
use crate::base::error::{Error, ErrorKind, Result};
use crate::format::snapshot::{LATEST_HINT, numbered, parse_hint};
use crate::format::tag::check_name;
use crate::model::schema::{Layout, Schema};
use crate::model::types::Field;

/// How many schemas are looked for by name before their folder is listed.
const SCHEMAS_PROBED: u64 = 4;

/// Clones share what is known of the table.
#[derive(Clone)]
pub struct Table {
    state: Rc<State>,
    ignores_live_writers: bool,
    /// A schema that files were written in, though it may not be stored yet.
    written_schema: Option<Rc<Schema>>,
}

pub struct State {
    pub storage: Storage,
    newest_schema: RefCell<Rc<Schema>>,
    older_schemas: RefCell<BTreeMap<u64, Rc<Schema>>>,
    /// The inputs of deferred `merge_schema` calls, whose changes are not stored yet.
    awaited_columns: RefCell<Vec<Vec<Field>>>,
    /// Paimon has no table id, so a hash of the first schema file stands for one.
    fingerprint: Cell<Fingerprint>,
    /// False until a deferred table's schema is published.
    stored: Cell<bool>,
    newest_snapshot_seen: Cell<u64>,
    earliest_hint: Cell<u64>,
    known_floor: Cell<u64>,
    /// The checksum of the last snapshot that this handle made.
    last_made: Cell<Option<u32>>,
    /// The ids of those that it has made since `take_new_snapshots`.
    new_snapshots: RefCell<Vec<u64>>,
    previous_commit_millis: Cell<Option<i64>>,
    /// The last answer of `time_of`, with its snapshot's id.
    last_time: Cell<(u64, i64)>,
    cache: RefCell<files::Cache>,
    location: Option<String>,
    pub reaches_iceberg_catalogs: bool,
    renames: Renames,
    recent: Recent,
    turns: Turns,
}

pub type Fingerprint = (u64, u64);

fn fingerprint(first_schema: &[u8]) -> Fingerprint {
    mur3::murmurhash3_x64_128(first_schema, 0)
}

/// The files that `fingerprint_from` needs.
fn identity_paths(storage: &Storage) -> Vec<String> {
    [Schema::path(0)].into_iter().chain(storage.branch().map(|_| ORIGIN.to_owned())).collect()
}

/// A branch has the table's first schema, so its name and origin count too.
fn fingerprint_from(storage: &Storage, files: &[Option<Vec<u8>>]) -> Option<Fingerprint> {
    let origin = files.get(1).and_then(Option::as_deref).unwrap_or_default();
    Some(fingerprint(&[files[0].as_deref()?, storage.branch().unwrap_or_default().as_bytes(), origin].concat()))
}

impl Deref for Table {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Table {
    fn new(
        storage: Storage,
        schema: Schema,
        fingerprint: Fingerprint,
        stored: bool,
        (location, is_locked, reaches_iceberg_catalogs): (Option<String>, bool, bool),
    ) -> Self {
        let state = Rc::new(State {
            storage,
            newest_schema: RefCell::new(schema.into()),
            older_schemas: RefCell::default(),
            awaited_columns: RefCell::default(),
            fingerprint: fingerprint.into(),
            stored: stored.into(),
            newest_snapshot_seen: Cell::new(0),
            earliest_hint: Cell::new(0),
            known_floor: Cell::new(0),
            last_made: Cell::new(None),
            new_snapshots: RefCell::default(),
            previous_commit_millis: Cell::new(None),
            last_time: Cell::new((0, 0)),
            cache: RefCell::default(),
            renames: Renames::new(location.as_deref(), is_locked),
            recent: Recent::default(),
            turns: Turns::default(),
            location,
            reaches_iceberg_catalogs,
        });
        Self { state, ignores_live_writers: false, written_schema: None }
    }

    pub fn create(storage: Storage, fields: Vec<Field>, settings: Settings) -> Result<Self> {
        let CreateSettings { definition, deferred, location, locked, iceberg_catalogs, .. } = settings.parse()?;
        let schema = definition::define(fields, definition, storage.platform().now())?;
        vacancy::check_vacant(&storage)?;
        let json = schema.to_json()?;
        let table = Self::new(storage, schema, fingerprint(&json), false, (location, locked, iceberg_catalogs));
        if !deferred && table.publish_first_schema()?.is_some() {
            return Err(exists_already(""));
        }
        Ok(table)
    }

    pub fn open(storage: Storage, settings: Settings) -> Result<Self> {
        let OpenSettings { branch, location, locked, iceberg_catalogs, max_age, trust_hint } = settings.parse()?;
        let branch = branch.filter(|name| name != MAIN_BRANCH);
        branch.iter().try_for_each(|name| check_name("branch", name))?;
        let storage = storage.on_branch(branch.as_deref());
        let later = [Schema::path(1), LATEST_HINT.to_owned()];
        let mut files =
            storage.read_optional(&identity_paths(&storage).into_iter().chain(later).collect::<Vec<_>>())?;
        let hint = files.pop().flatten().as_deref().and_then(parse_hint);
        let mut later = files.split_off(files.len() - 1);
        if later[0].is_some() {
            later.extend(storage.read_optional(&Vec::from_iter((2..SCHEMAS_PROBED).map(Schema::path)))?);
        }
        let fingerprint = fingerprint_from(&storage, &files);
        let schemas: Vec<_> = files.into_iter().take(1).chain(later).map_while(|file| file).collect();
        let (Some(fingerprint), Some(newest)) = (fingerprint, schemas.last()) else {
            return Err(match (branch, newest_schema_id(&storage.on_branch(None))?) {
                (Some(name), Some(_)) => no_such_branch(&storage, &name),
                (None, Some(1..)) => Error::corrupt("schema", "it lacks schema-0"),
                _ => Error::new(ErrorKind::NotFound, "there is no Paimon table here"),
            });
        };
        let table = Self::new(
            storage,
            parse_schema(schemas.len() as u64 - 1, newest)?,
            fingerprint,
            true,
            (location, locked, iceberg_catalogs),
        );
        table.saw_snapshot(hint.unwrap_or(0));
        table.recent.allow(max_age, trust_hint, hint.map(|_| table.platform().ticks()));
        if schemas.len() as u64 == SCHEMAS_PROBED {
            table.load_newest_schema()?;
        }
        Ok(table)
    }

    /// Stores a deferred table. A rival's will do if it has the same definition.
    pub fn store(&self) -> Result<()> {
        if self.stored.get() {
            return Ok(());
        }
        let Some(rival) = self.publish_first_schema()? else { return Ok(()) };
        let (ours, theirs) = (self.schema(), parse_schema(0, &rival)?);
        if *ours != (Schema { time_millis: ours.time_millis, ..theirs }) {
            return Err(exists_already(", made meanwhile with another definition"));
        }
        self.fingerprint.set(fingerprint(&rival));
        self.stored.set(true);
        Ok(())
    }

    /// Gives the file of a rival that came first.
    fn publish_first_schema(&self) -> Result<Option<Vec<u8>>> {
        let mut retry = Retry::new(self.platform().clone(), Millis::MINUTE);
        match publish_settled(&self.storage, &Schema::path(0), &self.schema().to_json()?, &[], &mut retry)? {
            Winner::Rival(theirs) => Ok(Some(theirs)),
            Winner::We => {
                self.stored.set(true);
                Ok(None)
            }
        }
    }

    /// Its URL as other engines know it, if the host has told.
    pub fn location(&self) -> Option<String> {
        self.location.as_ref().map(|url| url.trim_end_matches('/').to_owned())
    }

    pub fn is_same_handle(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.state, &other.state)
    }

    /// A clone for the calls that were given this value of the setting `beside-live-writer`.
    pub fn beside_live_writer(&self, ignores_live_writers: bool) -> Self {
        Self { ignores_live_writers, ..self.clone() }
    }

    /// A handle that reads files of this schema, whether or not it is stored.
    pub fn knowing(&self, written: &Schema) -> Self {
        Self { written_schema: Some(written.clone().into()), ..self.clone() }
    }

    pub fn ignores_live_writers(&self) -> bool {
        self.ignores_live_writers
    }

    pub fn platform(&self) -> &Rc<dyn Platform> {
        self.storage.platform()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        self.fingerprint.get()
    }

    /// The newest schema as of the last look at the head.
    pub fn schema(&self) -> Rc<Schema> {
        self.newest_schema.borrow().clone()
    }

    pub fn schema_at(&self, id: u64) -> Result<Rc<Schema>> {
        let known = self.written_schema.iter().cloned().chain([self.schema()]).find(|schema| schema.id == id);
        if let Some(schema) = known.or_else(|| self.older_schemas.borrow().get(&id).cloned()) {
            return Ok(schema);
        }
        let schema = Rc::new(parse_schema(id, &self.storage.read_all(&[Schema::path(id)])?[0])?);
        self.older_schemas.borrow_mut().insert(id, schema.clone());
        Ok(schema)
    }

    pub fn layout_at(&self, schema_id: u64) -> Result<Layout> {
        Layout::new(Schema::clone(&*self.schema_at(schema_id)?))
    }

    pub fn writable_layout(&self) -> Result<Layout> {
        definition::check_writable(&self.schema())?;
        self.layout_at(self.schema().id)
    }

    fn load_newest_schema(&self) -> Result<()> {
        if let Some(id) = newest_schema_id(&self.storage)? {
            let schema = self.schema_at(id)?;
            self.newest_schema.replace(schema);
        }
        Ok(())
    }
}

fn parse_schema(id: u64, bytes: &[u8]) -> Result<Schema> {
    let path = Schema::path(id);
    let schema = Schema::parse(&path, bytes)?;
    if schema.id == id { Ok(schema) } else { Err(Error::corrupt(&path, format!("its id is {}", schema.id))) }
}

fn newest_schema_id(storage: &Storage) -> Result<Option<u64>> {
    Ok(storage.list("schema")?.iter().filter_map(|object| numbered(&object.path, "schema/schema-")).max())
}

fn exists_already(detail: &str) -> Error {
    Error::new(ErrorKind::AlreadyExists, format!("the table exists already{detail}"))
}
