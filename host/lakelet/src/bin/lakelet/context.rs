//! What every command needs: the library's options, and the state of the terminal.

use lakelet::{CancelToken, Catalog, ErrorKind, Options, Settings, Table};

use crate::args::{self, Global};
use crate::failure::{Failure, Result};
use crate::interrupt;
use crate::terminal::Progress;

/// Unlike a flag, it is hidden from other users' lists of processes.
const TOKEN_VARIABLE: &str = "LAKELET_CATALOG_TOKEN";

pub struct Context {
    pub json: bool,
    pub options: Options,
    pub catalog: Option<Catalog>,
    pub on_branch: bool,
    /// The flags that a command needs to find the same table, but for those that may hold credentials.
    pub naming: Vec<String>,
    pub cancel: CancelToken,
    pub progress: Progress,
}

impl Context {
    pub fn new(global: Global, progress: Progress) -> Result<Self> {
        let cancel = CancelToken::new();
        interrupt::install(cancel.clone(), progress.clone(), global.json)?;
        let stages = progress.clone();
        let mut options = Options::default()
            .cancel(cancel.clone())
            .on_progress(move |name, done, total| stages.stage(name, done, total));
        for (key, value) in split("--storage-option", &global.storage_option)? {
            options = options.storage_option(key, value);
        }
        if let Some(component) = global.component {
            options = options.component(component);
        }
        let flags = [("--catalog", &global.catalog), ("--branch", &global.branch)].into_iter();
        let naming = flags.filter_map(|(flag, value)| Some([flag.to_owned(), value.clone()?])).flatten().collect();
        let catalog = catalog(global.catalog, &global.catalog_option, &options)?;
        options = options.catalog(catalog.clone());
        let on_branch = global.branch.as_ref().is_some_and(|name| name != "main");
        if let Some(name) = global.branch {
            options = options.branch(name);
        }
        Ok(Self { json: global.json, options, catalog, on_branch, naming, cancel, progress })
    }

    pub fn with_threads(mut self, threads: Option<u16>) -> Self {
        if let Some(threads) = threads {
            self.options = self.options.threads(threads.into());
        }
        self
    }

    /// The table, or nothing if there is none at the location.
    pub fn find(&self, location: &str) -> Result<Option<Table>> {
        self.progress.activity("opening the table");
        match Table::open(location, &self.options) {
            Ok(table) => Ok(Some(table)),
            Err(error) if error.kind() == ErrorKind::NotFound && !self.on_branch => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub fn open(&self, location: &str) -> Result<Table> {
        self.find(location)?.ok_or_else(|| self.no_table(location))
    }

    pub fn no_table(&self, location: &str) -> Failure {
        let what = if self.catalog.is_some() { "name" } else { "path" };
        Failure::no_table(location).hint(format!("check the {what}, or make the table with `lakelet write --create`"))
    }
}

/// Unlike clap's, its error does not repeat the text, which may hold a credential.
pub fn split(flag: &str, pairs: &[String]) -> Result<Vec<(String, String)>> {
    pairs.iter().map(|text| args::pair(text).map_err(|how| Failure::usage(format!("{flag}: {how}")))).collect()
}

fn catalog(address: Option<String>, pairs: &[String], options: &Options) -> Result<Option<Catalog>> {
    if address.is_none() && pairs.is_empty() {
        return Ok(None);
    }
    let pairs = split("--catalog-option", pairs)?;
    let mut addresses = address.iter().chain(pairs.iter().filter(|(key, _)| key == "uri").map(|(_, uri)| uri));
    let is_rest = addresses.any(|it| it.starts_with("https://") || it.starts_with("http://"));
    let token = std::env::var(TOKEN_VARIABLE).ok().filter(|_| is_rest).map(|token| ("token".to_owned(), token));
    let settings =
        token.into_iter().chain(pairs).fold(Settings::new(), |settings, (key, value)| settings.with(key, value));
    Ok(Some(Catalog::new(&address.unwrap_or_default(), &settings, options)?))
}
