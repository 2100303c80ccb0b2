//! Copies a file without some of its records. The others are not merged, so the copy stands for the file under any
//! merge engine, and no changelog is due.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::filter;

use crate::base::env::Id;
use crate::base::error::Result;
use crate::format::blob::{BlobWriter, EXTENSION};
use crate::format::deletion::Vector;
use crate::format::manifest::{DataFile, Entry, SOURCE_COMPACT};
use crate::format::paths;
use crate::format::stats::Stats;
use crate::model::schema::{Layout, POSTPONED};
use crate::table::read::{Projection, TableRows};
use crate::table::{Deletions, Span, Table};
use crate::write::{Destination, RollingWriter};

pub struct Copier<'a> {
    pub table: &'a Table,
    pub layout: &'a Layout,
    pub owner: Id,
    pub memory: u64,
}

/// One new data file, with its blob files.
struct Piece<'a> {
    data: RollingWriter<'a>,
    /// Each with its column's place and its name.
    blobs: Vec<(usize, String, BlobWriter)>,
    /// The positions in the original of its first row, and after its last.
    start: u64,
    end: u64,
}

impl Copier<'_> {
    /// Gives one file or none. Under data evolution a row's position is its id, so each gap begins another file.
    pub fn copy(&self, span: &Span, erased: &Vector, paths: &mut Vec<String>) -> Result<Vec<Entry>> {
        let (table, layout, mut entries) = (self.table, self.layout, Vec::new());
        if erased.len() >= span.anchor().file.rows {
            return Ok(entries);
        }
        let read = if layout.tracks_rows() && !layout.evolves() { layout.with_lineage() } else { layout.clone() };
        let (places, written) = read.without_blobs().unwrap_or(((0..read.fields().len()).collect(), read.clone()));
        let projection = Rc::new(Projection::new(table, layout, read.fields(), Deletions::default())?);
        let mut rows = TableRows::new(&projection, [&span.files[..], &span.blobs].concat())?;
        let (mut open, mut first) = (None::<Piece>, 0);
        while let Some(columns) = rows.next_columns()? {
            let kept = BooleanBuffer::collect_bool(columns[0].len(), |row| !erased.contains(first + row as u64));
            let runs = if layout.evolves() { kept.set_slices().collect() } else { vec![(0, kept.len())] };
            for (start, end) in runs {
                if let Some(ended) = open.take_if(|piece| piece.end != first + start as u64) {
                    entries.extend(self.finish(span, &written, ended, paths)?);
                }
                let piece = match &mut open {
                    Some(piece) => piece,
                    closed => closed.insert(self.begin(span, &written, first + start as u64, paths)?),
                };
                piece.end = first + end as u64;
                let chosen = BooleanArray::new(kept.slice(start, end - start), None);
                let part = |place: usize| Ok(filter(&columns[place].slice(start, end - start), &chosen)?);
                // A key table's files end with the row kinds and the sequence numbers.
                let system = (1..=2).filter(|_| layout.has_key()).map(|back| columns.len() - back);
                piece.data.add(places.iter().copied().chain(system).map(part).collect::<Result<_>>()?, paths)?;
                for (place, _, writer) in &mut piece.blobs {
                    add_blobs(writer, &part(*place)?)?;
                }
            }
            first += kept.len() as u64;
        }
        entries.extend(open.map(|piece| self.finish(span, &written, piece, paths)).transpose()?.unwrap_or_default());
        Ok(entries)
    }

    fn begin<'l>(&self, span: &Span, written: &'l Layout, start: u64, paths: &mut Vec<String>) -> Result<Piece<'l>> {
        let (storage, old) = (&self.table.storage, span.anchor());
        // Java replays a postponed file among those of the writer that its name tells.
        let name = old.file.name.find("-u-").zip(old.file.name.rfind("-w-")).filter(|_| old.bucket == POSTPONED);
        let writer = name.and_then(|(start, end)| old.file.name.get(start..end + "-w-".len())).unwrap_or_default();
        let stem = format!("{writer}{}-{:016x}", self.owner, self.table.platform().random());
        let (options, mut blobs) = (written.file_options(old.file.level)?, Vec::new());
        for place in self.layout.blob_places() {
            let name = format!("{}{stem}-{place}{EXTENSION}", options.prefix);
            let path = format!("{}/{name}", paths::bucket_folder(self.layout, &old.partition, old.bucket)?);
            blobs.push((place, name, BlobWriter::new(storage.create(&path))));
            paths.push(path);
        }
        let (bucket, total_buckets, level) = (old.bucket_id(), old.total_buckets, old.file.level);
        let to = Destination { stem, bucket, total_buckets, level, source: SOURCE_COMPACT, memory: self.memory };
        Ok(Piece { data: RollingWriter::new(storage, written, options, to).in_one_file(), blobs, start, end: start })
    }

    fn finish(&self, span: &Span, written: &Layout, piece: Piece, paths: &mut Vec<String>) -> Result<Vec<Entry>> {
        let (layout, old) = (self.layout, &span.anchor().file);
        let Some(mut data) = piece.data.finish(paths)?.pop() else { return Ok(Vec::new()) };
        let file = &mut data.file;
        // The time orders postponed files, and dates partitions.
        file.creation_time = old.creation_time;
        if layout.evolves() {
            file.first_row_id = Some(span.ids().start.saturating_add_unsigned(piece.start));
        } else {
            file.source = old.source;
        }
        if layout.tracks_rows() {
            (file.min_sequence, file.max_sequence) = (old.min_sequence, span.files[0].file.max_sequence);
        } else if !layout.has_key() {
            let last = old.min_sequence.saturating_add_unsigned(file.rows - 1);
            (file.min_sequence, file.max_sequence) = (old.min_sequence, last);
        }
        if written.fields().len() != layout.fields().len() {
            file.name_columns(written);
        }
        let mut entries = vec![data.clone()];
        for (place, name, writer) in piece.blobs {
            let file = DataFile {
                name,
                size: writer.finish()?,
                value_stats: Stats::new([]),
                value_stats_columns: Some(Vec::new()),
                write_columns: Some(vec![layout.fields()[place].name.clone()]),
                extra_files: Vec::new(),
                embedded_index: None,
                ..data.file.clone()
            };
            entries.push(Entry { file, ..data.clone() });
        }
        Ok(entries)
    }
}

fn add_blobs(writer: &mut BlobWriter, column: &ArrayRef) -> Result<()> {
    for value in column.as_binary::<i32>() {
        match value {
            Some(bytes) => writer.add([Ok(bytes)].into_iter())?,
            None => writer.add_null(),
        }
    }
    Ok(())
}
