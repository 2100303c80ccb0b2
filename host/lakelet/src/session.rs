//! The one instance that a table shares with its writers, committers and readers.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};

use wasmtime::component::ResourceAny;

use crate::bindings::tables::{self, Columns};
use crate::contract::{Size, Spelled};
use crate::sandbox::{Answer, Call, Instance, Sandbox, WasmStore};
use crate::storage::{self, ScratchStore, Store};
use crate::sync::lock;
use crate::{Catalog, Error, ErrorKind, Options, Result, Settings, catalog};

/// The default of the `memory` setting, as [`RowSettings`](crate::contract::RowSettings) has it.
const DEFAULT_MEMORY: u64 = 512 << 20;

/// The arguments of `table.create`.
pub(crate) struct Definition {
    pub columns: Columns,
    pub settings: Settings,
}

pub(crate) struct Session {
    pub sandbox: Arc<Sandbox>,
    /// A deferred table lives only in its instance at first, so the next instance needs it again.
    deferred: Option<Definition>,
    current: Mutex<OpenTable>,
}

/// An instance, with the table open in it.
pub(crate) struct OpenTable {
    instance: Instance,
    pub table: ResourceAny,
    /// Rises with each new instance. Handles of an earlier one are dead.
    generation: u64,
}

impl OpenTable {
    fn start(sandbox: &Arc<Sandbox>, definition: Option<&Definition>, generation: u64) -> Result<Self> {
        let branch = sandbox.options.branch.clone().filter(|name| name != "main");
        let is_locked = sandbox.options.catalog.as_ref().is_some_and(Catalog::locks);
        let given = [
            ("branch", branch),
            ("location", sandbox.url.clone()),
            ("locked", is_locked.then(|| "true".into())),
            ("iceberg-catalogs", (!sandbox.options.withholds_iceberg_catalogs).then(|| "true".into())),
        ];
        let opening: Vec<_> = given.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect();
        let step = if definition.is_some() { "creating the table" } else { "opening the table" };
        let Options { branch, draft, .. } = &sandbox.options;
        tracing::info!(url = sandbox.url, branch, draft, threads = sandbox.options.thread_count(), "{step}");
        let mut instance = Instance::new(sandbox)?;
        let table = instance.call(Call::default(), |store, guest| {
            let location = store.data_mut().lend_table()?;
            let tables = guest.lakelet_paimon_tables().table();
            match definition {
                Some(Definition { columns, settings }) => {
                    tables.call_create(store, location, columns, &[&settings.pairs[..], &opening].concat())
                }
                None => {
                    let brief =
                        [("max-age", "1s"), ("trust-hint", "true")].map(|(key, value)| (key.into(), value.into()));
                    let brief = if sandbox.options.serves_one_load { &brief[..] } else { &[] };
                    tables.call_open(store, location, &[&opening[..], brief].concat())
                }
            }
        })?;
        Ok(Self { instance, table, generation })
    }

    pub fn call<T>(&mut self, call: Call, run: impl FnOnce(&mut WasmStore, &tables::Guest) -> Answer<T>) -> Result<T> {
        self.instance.call(call, |store, guest| run(store, guest.lakelet_paimon_tables()))
    }

    /// Calls a function that makes a writer, a committer or a reader.
    pub fn make(
        &mut self,
        run: impl FnOnce(&mut WasmStore, tables::GuestTable<'_>, ResourceAny) -> Answer<ResourceAny>,
    ) -> Result<Handle> {
        let table = self.table;
        let resource = self.call(Call::default(), |store, guest| run(store, guest.table(), table))?;
        Ok(Handle { resource, generation: self.generation })
    }

    /// What its instance has taken.
    #[cfg(feature = "mirror")]
    pub fn memory(&self) -> u64 {
        self.instance.memory()
    }

    /// The handle's resource, unless its instance is gone.
    pub fn find(&self, handle: Handle) -> Option<ResourceAny> {
        (handle.generation == self.generation && self.instance.is_alive()).then_some(handle.resource)
    }
}

/// A writer, committer or reader inside one instance.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Handle {
    pub resource: ResourceAny,
    generation: u64,
}

impl Session {
    pub fn start(location: &str, definition: Option<Definition>, options: &Options) -> Result<Arc<Self>> {
        let (store, definition) = match &options.catalog {
            Some(catalog) => catalog.locate(location, definition, options)?,
            None => (storage::open(location, options)?, definition),
        };
        Self::on(catalog::with_iceberg(store, Some(location), options), definition, options)
    }

    pub fn on(store: Arc<dyn Store>, definition: Option<Definition>, options: &Options) -> Result<Arc<Self>> {
        let sandbox = Sandbox::new(store, options)?;
        let current = Mutex::new(OpenTable::start(&sandbox, definition.as_ref(), 0)?);
        let is_true = |value: &str| value.eq_ignore_ascii_case("true");
        let deferred = definition.filter(|definition| definition.settings.get("deferred").is_some_and(is_true));
        Ok(Arc::new(Self { sandbox, deferred, current }))
    }

    /// Waits for the instance, which may have trapped.
    pub fn current(&self) -> MutexGuard<'_, OpenTable> {
        lock(&self.current)
    }

    /// Waits for the instance, and replaces it if it has trapped.
    pub fn enter(&self) -> Result<MutexGuard<'_, OpenTable>> {
        let mut current = self.current();
        if !current.instance.is_alive() {
            let generation = current.generation + 1;
            *current = match (OpenTable::start(&self.sandbox, None, generation), &self.deferred) {
                (Err(error), Some(definition)) if error.kind() == ErrorKind::NotFound => {
                    OpenTable::start(&self.sandbox, Some(definition), generation)?
                }
                (opened, _) => opened?,
            };
        }
        Ok(current)
    }

    /// A scratch store for a writer or a compaction with these settings.
    pub fn new_scratch(&self, settings: &Settings) -> Arc<ScratchStore> {
        // The component refuses a size that it cannot read, so a fallback here hides nothing.
        let memory = settings.get("memory").and_then(|size| Size::parse_for("memory", size).ok());
        let in_memory = memory.map_or(DEFAULT_MEMORY, |Size(bytes)| bytes) / 5 * 2;
        Arc::new(ScratchStore::new(in_memory, self.sandbox.options.scratch_folder()))
    }

    /// Drops a handle's resource. A trap here is met by the next call.
    pub fn release(&self, handle: Handle, call: Call) {
        let mut current = self.current();
        if let Some(resource) = current.find(handle) {
            let _ = current.call(call, |store, _| resource.resource_drop(store).map(Ok));
        }
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}

/// The error for a handle whose state went with its instance.
pub(crate) fn lost(what: &str) -> Error {
    Error::stopped(format_args!("it trapped in an earlier call on this table, and {what}"))
}
