//! Makes a table of existing Parquet and ORC files, which are copied and not encoded again.

use std::sync::Mutex;
use std::thread;

use percent_encoding::percent_decode_str;

use super::{Load, LoadEvent, Run};
use crate::bindings::tables::Adoption;
use crate::contract::{CommitReport, DefinitionSettings};
use crate::input::Inputs;
use crate::storage::{self, RemoteFile};
use crate::sync::lock;
use crate::{Error, ErrorKind, Options, Result, Table, Writer};

const COPIES_AT_ONCE: usize = 16;

/// What [`Load::convert`] did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Converted {
    /// The commit's report.
    pub commit: CommitReport,
    /// How many of the files the table holds as they were.
    pub copied: usize,
    /// How many got their partition columns added, and are otherwise as they were.
    pub extended: usize,
    /// The names of the others, whose rows were written anew.
    pub rewritten: Vec<String>,
}

impl Load {
    /// Makes a new append table of the files, which stay as they are. It is partitioned by their `key=value` folders,
    /// unless `definition` names partition columns.
    ///
    /// A Parquet or ORC file that Paimon's readers can take as it is gets copied, by the server if both are in one
    /// bucket. A Parquet file that lacks only the partition columns gets them added. Any other is
    /// written as [`commit`](Self::commit) would.
    pub fn convert(&self, mut definition: DefinitionSettings, location: &str, options: &Options) -> Result<Converted> {
        let (run, mut inputs) = (Run { load: self, location, options }, self.open(&self.files, &self.input, options)?);
        let exists = || {
            Error::new(ErrorKind::AlreadyExists, format!("there is already a table at {location}"))
                .with_detail("hint", "`convert` makes a new table; to add files to this one, use `write`")
        };
        if run.find()?.is_some() {
            return Err(exists());
        }
        let keys = Some(folder_keys(&inputs)).filter(|keys| !keys.is_empty());
        definition.partition_by = definition.partition_by.or(keys);
        let made =
            run.write_to_new(None, &definition, &mut inputs, &|run, table, inputs| run.copy_files(table, inputs))?;
        made.map(|loaded| loaded.outcome).filter(|it| !it.commit.duplicate).ok_or_else(exists)
    }
}

/// Those of the first file's path.
fn folder_keys(inputs: &Inputs) -> Vec<String> {
    let first = inputs.names().into_iter().next().unwrap_or_default();
    let folders = first.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
    let mut keys = Vec::new();
    for key in folders.filter_map(|folder| Some(percent_decode_str(folder.split_once('=')?.0).decode_utf8_lossy())) {
        keys.extend(Some(key.into_owned()).filter(|key| !key.trim().is_empty() && !keys.contains(key)));
    }
    keys
}

impl Run<'_> {
    fn copy_files(&self, table: &Table, mut inputs: Inputs) -> Result<Converted> {
        self.check_apart(table)?;
        let (schema, mut copies, mut extended) = (inputs.target(table)?, Vec::new(), 0);
        self.load.tell(LoadEvent::Writing);
        let mut writer = table.writer(&self.load.writer.clone().into())?;
        inputs.take_whole(|name, file| {
            // From here on, a change of the file is noticed.
            file.read(0..0)?;
            match writer.adopt(name, &file).map_err(|error| about(name, error))? {
                Adoption::Declined => return Ok(false),
                Adoption::Taken => extended += 1,
                Adoption::Copy(path) => copies.push((name.to_owned(), file, path)),
            }
            Ok(true)
        })?;
        self.copy(table, &copies, &mut writer)?;
        let rewritten = inputs.names();
        // Two runs can both make the table, if they define it alike.
        let once = crate::Settings::new().with("key", "lakelet-convert");
        let mut committer = table.committer(&self.load.committer.clone().into())?;
        let commit = self.finish(inputs, schema, writer, |writer| committer.commit_writer(writer, &once))?;
        Ok(Converted { commit: commit.into_inner(), copied: copies.len(), extended, rewritten })
    }

    /// A table among the source's files would spoil them for their other readers.
    fn check_apart(&self, table: &Table) -> Result<()> {
        for folder in self.load.files.iter().filter(|name| *name != "-") {
            let source = storage::open(folder, self.options).ok().and_then(|store| store.url());
            let is_within =
                |(source, table): (String, &String)| table.starts_with(&format!("{}/", source.trim_end_matches('/')));
            if source.zip(table.session.sandbox.url.as_ref()).is_some_and(is_within) {
                return Err(Error::invalid(format!("the table would lie within {folder}; give it a place outside")));
            }
        }
        Ok(())
    }

    /// Each comes with its name and its path in the table.
    fn copy(&self, table: &Table, copies: &[(String, RemoteFile, String)], writer: &mut Writer) -> Result<()> {
        let (total, mut bytes) = (Some(copies.iter().map(|(_, file, _)| file.len()).sum()), 0);
        let (target, cancel) = (&*table.session.sandbox.table.store, &self.options.cancel);
        for group in copies.chunks(COPIES_AT_ONCE) {
            let outcome = Mutex::new(Ok(()));
            thread::scope(|scope| {
                for (name, file, path) in group {
                    let outcome = &outcome;
                    let fail = move |error| *lock(outcome) = Err(about(name, error));
                    scope.spawn(move || file.copy_to(target, path, cancel).unwrap_or_else(fail));
                }
            });
            lock(&outcome).clone().and_then(|()| writer.keep_alive())?;
            bytes += group.iter().map(|(_, file, _)| file.len()).sum::<u64>();
            self.load.tell(LoadEvent::Read { bytes, total });
        }
        Ok(())
    }
}

fn about(name: &str, error: Error) -> Error {
    if error.kind() == ErrorKind::Cancelled { error } else { Error::new(error.kind(), format!("{name}: {error}")) }
}
