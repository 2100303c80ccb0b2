//! Reads the files of a load.
//!
//! Parquet and Arrow pass through as they are. Values of CSV, JSON and sheets become text that the component
//! checks and converts. Only dates in other spellings than ISO's, and values of a long file that surely fit their
//! column, are parsed here. Each error names its file, line and cause.

mod chunks;
mod columnar;
mod csv;
mod cutter;
mod detect;
mod encoding;
mod error;
mod events;
mod files;
mod heading;
mod infer;
mod json;
mod options;
mod origin;
mod parallel;
mod ranges;
mod source;
mod spelling;
mod stamp;
mod survey;
mod target;
#[cfg(test)]
mod tests;
mod text;
mod text_rows;
mod typed;
mod workbook;

use std::sync::Arc;
use std::{mem, vec};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use self::detect::Content;
pub use self::error::InputError;
use self::error::Result;
#[cfg(feature = "kafka")]
pub(crate) use self::events::Registry;
pub use self::events::RegistryAddress;
pub(crate) use self::events::{check_types, lines_of};
pub use self::infer::{loosened, with_integers};
pub use self::options::*;
pub use self::origin::{Origin, Origins};
use self::source::Source;
pub use self::spelling::flag_hint;
use self::spelling::{Clocks, Conventions, Mark, Respeller};
use crate::Options;
use crate::contract::loose_name;
use crate::storage::RemoteFile;

/// The size that batches aim for. The component is fastest with it. Unit tests reach these two sizes sooner.
const BATCH_BYTES: usize = if cfg!(test) { 256 << 10 } else { 4 << 20 };

/// Bytes of one CSV row or JSON object.
const MAX_RECORD_BYTES: usize = if cfg!(test) { 1 << 20 } else { 64 << 20 };

/// Columns of one file. A table has no more.
const MAX_COLUMNS: usize = 10_000;

/// Rows of one file.
#[derive(Debug)]
pub struct Batch {
    pub rows: RecordBatch,
    pub origin: Origin,
    /// Of its file. Call [`Writer::begin_file`](crate::Writer::begin_file) before writing it.
    pub is_first: bool,
    /// So far, over all inputs.
    pub bytes_read: u64,
}

/// A file's rows, a batch at a time.
trait Rows: Send {
    fn next_rows(&mut self) -> Result<Option<(RecordBatch, Origin)>>;

    /// Hears what is settled so far, so that the values which depend on it need no longer be given as text.
    fn settle(&mut self, _: Conventions) {}
}

#[derive(Clone)]
struct File {
    source: Source,
    conventions: Conventions,
    notes: Notes,
}

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
struct Notes {
    listener: Option<Listener>,
    /// A file that is read twice is remarked on once.
    told_of_titles: bool,
}

impl Notes {
    fn tell_of_titles(&mut self, note: Option<&str>) {
        if let (Some(note), Some(listener), false) = (note, &self.listener, self.told_of_titles) {
            listener(note);
            self.told_of_titles = true;
        }
    }
}

/// The files of one write. A clone can read a pipe only once its columns were inferred.
#[derive(Clone)]
pub struct Inputs {
    files: Vec<File>,
    flags: InputOptions,
    options: Options,
    /// Warnings of files that look like data, and that a folder or glob has left out.
    left_out: Vec<String>,
}

impl Inputs {
    /// Takes paths or store URLs of files, folders and globs, or `-` for standard input.
    ///
    /// Finds the files, and reads nothing yet. One that changes from now on is an error when it is read.
    pub fn open(names: &[String], flags: &InputOptions, options: &Options) -> Result<Self> {
        if names.iter().filter(|name| *name == "-").count() > 1 {
            return Err(InputError::new("standard input can be read only once"));
        }
        flags.check()?;
        let conventions = flags.conventions();
        let mut left_out = Vec::new();
        let found = names.iter().map(|name| files::find(name, options, &mut left_out)).collect::<Result<Vec<_>>>()?;
        let files = found.into_iter().flatten().map(|source| File { source, conventions, notes: Notes::default() });
        Ok(Self { files: files.collect(), flags: flags.clone(), options: options.clone(), left_out })
    }

    /// One object of a store. The flags must have passed `open`.
    pub(crate) fn of_object(name: &str, file: RemoteFile, flags: &InputOptions, options: &Options) -> Self {
        let file = File {
            source: Source::of_object(name, file, options),
            conventions: flags.conventions(),
            notes: Notes::default(),
        };
        Self { files: vec![file], flags: flags.clone(), options: options.clone(), left_out: Vec::new() }
    }

    /// The path or URL of each file, in the order of reading, and `-` for standard input.
    pub fn names(&self) -> Vec<String> {
        self.files.iter().map(|file| file.source.argument().to_owned()).collect()
    }

    /// Leaves only the files that `take` does not. It gets each one's name and object.
    pub(crate) fn take_whole(
        &mut self,
        mut take: impl FnMut(&str, RemoteFile) -> crate::Result<bool>,
    ) -> crate::Result<()> {
        for file in mem::take(&mut self.files) {
            let is_taken = file.source.object()?.map_or(Ok(false), |object| take(file.source.name(), object))?;
            self.files.extend((!file.source.unless_changed(Ok(is_taken))?).then_some(file));
        }
        Ok(())
    }

    /// Each file's bytes as they are.
    pub fn undecoded(self) -> impl Iterator<Item = Result<impl std::io::Read>> {
        self.files.into_iter().map(|file| file.source.stream())
    }

    /// Hears of guesses that the user should check, such as lines skipped as a title.
    pub fn on_note(mut self, listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        let listener: Listener = Arc::new(listener);
        self.left_out.iter().for_each(|note| listener(note));
        self.files.iter_mut().for_each(|file| file.notes.listener = Some(listener.clone()));
        self
    }

    /// Unknown while one of the inputs is a pipe.
    pub fn total_bytes(&self) -> Option<u64> {
        self.files.iter().map(|file| file.source.size()).sum()
    }

    /// Every file's rows in order, spelled for the table's columns. Nothing follows an error.
    pub fn batches(self, table: SchemaRef) -> impl Iterator<Item = Result<Batch>> + Send {
        Batches {
            files: self.files.into_iter(),
            flags: self.flags,
            table,
            current: None,
            is_first: true,
            bytes_before: 0,
        }
    }
}

struct Batches {
    files: vec::IntoIter<File>,
    flags: InputOptions,
    table: SchemaRef,
    current: Option<(Source, Box<dyn Rows>)>,
    /// Whether the current file has yet to give a batch.
    is_first: bool,
    bytes_before: u64,
}

impl Batches {
    fn advance(&mut self) -> Result<Option<Batch>> {
        loop {
            if let Some((source, reader)) = &mut self.current {
                match reader.next_rows() {
                    Ok(Some((rows, origin))) => {
                        let (bytes_read, is_first) =
                            (self.bytes_before + source.bytes_read(), mem::take(&mut self.is_first));
                        return Ok(Some(Batch { rows, origin, is_first, bytes_read }));
                    }
                    ended => drop(source.unless_changed(ended)?),
                }
                self.bytes_before += source.size().unwrap_or(source.bytes_read());
            }
            self.current = None;
            let Some(mut file) = self.files.next() else { return Ok(None) };
            let reader = self.reader(&mut file);
            let reader = file.source.unless_changed(reader)?;
            (self.current, self.is_first) = (Some((file.source, reader)), true);
        }
    }

    fn reader(&self, File { source, conventions, notes }: &mut File) -> Result<Box<dyn Rows>> {
        let (rows, usual_mark): (Box<dyn Rows>, _) = match detect::open(source, &self.flags)? {
            Content::Columnar(data) => {
                return Ok(Clocks::around(Box::new(columnar::Reader::open(source, data)?), &self.table, &self.flags));
            }
            Content::Events(lines) => return Ok(Box::new(lines)),
            Content::Json(text) => (Box::new(json::Loader::new(text, &self.flags, self.table.fields())), None),
            Content::Workbook(workbook) => {
                let reader =
                    workbook::Reader::open(workbook, &self.flags, Some(&self.table))?.for_table(&self.table)?;
                notes.tell_of_titles(reader.title_note.as_deref());
                (Box::new(reader), None)
            }
            Content::Delimited(text, format) => {
                let reader = csv::Reader::open(text, format, &self.flags, Some(&self.table))?;
                let reader = reader.for_table(&self.table, notes.listener.clone())?;
                notes.tell_of_titles(reader.title_note.as_deref());
                let mark = Mark::usual_with(reader.delimiter());
                (Box::new(reader), Some(mark))
            }
        };
        let rows = Clocks::around(rows, &self.table, &self.flags);
        Ok(Box::new(Respeller::new(rows, self.table.clone(), *conventions, usual_mark, source.scratch())))
    }
}

impl Iterator for Batches {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.advance();
        if next.is_err() {
            (self.files, self.current) = Default::default();
        }
        next.transpose()
    }
}

fn is_among(names: &[String], name: &str) -> bool {
    names.iter().any(|other| loose_name(other) == loose_name(name))
}

/// The start of a value, quoted for a message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(60).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{start:?}…"),
        None => format!("{text:?}"),
    }
}
