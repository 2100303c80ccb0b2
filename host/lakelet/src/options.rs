use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::{Access, CancelToken, Catalog, Limits};

type OnProgress = dyn Fn(&str, u64, u64) + Send + Sync;

/// How the host runs the component for one [`Table`](crate::Table).
#[derive(Clone, Default)]
#[must_use]
pub struct Options {
    pub(crate) storage: Vec<(String, String)>,
    pub(crate) catalog: Option<Catalog>,
    pub(crate) branch: Option<String>,
    threads: usize,
    pub(crate) component: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) access: Access,
    pub(crate) scratch_dir: Option<PathBuf>,
    pub(crate) draft: bool,
    pub(crate) withholds_iceberg_catalogs: bool,
    /// Whether the look on opening the table may serve the load's first steps, which would each look again.
    pub(crate) serves_one_load: bool,
    pub(crate) cancel: CancelToken,
    on_progress: Option<Arc<OnProgress>>,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// A setting for a cloud store or HDFS, such as `aws_endpoint_url`. It beats the environment variable of that name.
    pub fn storage_option(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.storage.push((key.into(), value.into()));
        self
    }

    /// Finds and makes tables in this catalog, by the name `database.table` in place of a path.
    pub fn catalog(self, catalog: impl Into<Option<Catalog>>) -> Self {
        Self { catalog: catalog.into(), ..self }
    }

    /// Opens this branch of the table in place of `main`.
    pub fn branch(self, name: impl Into<String>) -> Self {
        Self { branch: Some(name.into()), ..self }
    }

    /// How many instances work on a write or a compaction at once. The default, also given by 0, is one for each core.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Runs the component in this file in place of the embedded one.
    pub fn component(self, path: impl Into<PathBuf>) -> Self {
        Self { component: Some(path.into()), ..self }
    }

    /// Caps the component's memory, time and bytes.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// What the component may do at the table's location.
    pub fn access(self, access: Access) -> Self {
        Self { access, ..self }
    }

    /// The folder for rows that do not fit a writer's memory. The default is the system's temporary folder.
    pub fn scratch_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { scratch_dir: Some(path.into()), ..self }
    }

    /// Keeps all that the [`Table`](crate::Table) writes in scratch space, and drops it with the last handle.
    ///
    /// The table reads as if its commits had landed, and from the first of them it sees no one else's.
    pub fn draft(self, draft: bool) -> Self {
        Self { draft, ..self }
    }

    /// Whether a table's options may have its Iceberg metadata kept outside its folder, or sent to a catalog's address.
    /// By default they may. If not, such a table refuses writes.
    pub fn iceberg_catalogs(self, allowed: bool) -> Self {
        Self { withholds_iceberg_catalogs: !allowed, ..self }
    }

    /// Lets another thread stop the table's calls.
    pub fn cancel(self, token: CancelToken) -> Self {
        Self { cancel: token, ..self }
    }

    /// Is told how far a long stage is: its name, the work done and the total.
    ///
    /// It runs inside a call, on any thread, and must not use the table or its handles.
    pub fn on_progress(self, callback: impl Fn(&str, u64, u64) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(callback)), ..self }
    }

    pub(crate) fn thread_count(&self) -> usize {
        const MOST_THREADS: usize = 1024;
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            given => given.min(MOST_THREADS),
        }
    }

    pub(crate) fn scratch_folder(&self) -> PathBuf {
        self.scratch_dir.clone().unwrap_or_else(std::env::temp_dir)
    }

    pub(crate) fn report_progress(&self, stage: &str, done: u64, total: u64) {
        tracing::debug!(stage, done, total, "progress");
        if let Some(callback) = &self.on_progress {
            callback(stage, done, total);
        }
    }
}

/// Leaves out the storage options, which hold credentials.
impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("catalog", &self.catalog)
            .field("branch", &self.branch)
            .field("threads", &self.threads)
            .field("component", &self.component)
            .field("limits", &self.limits)
            .field("access", &self.access)
            .field("scratch_dir", &self.scratch_dir)
            .field("draft", &self.draft)
            .finish_non_exhaustive()
    }
}
