//! Fetches a large row group as it is decoded, with a window that slides along each column chunk.

use std::cell::RefCell;
use std::fmt::Display;
use std::io::{self, Read};
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};
use send_wrapper::SendWrapper;

use crate::base::error::{Error, Result};
use crate::format::ranged::RangedFile;

const LEAST_WIDTH: u64 = 16 << 10;

/// The library asks for `Send`, although it starts no thread.
#[derive(Clone)]
pub struct Windows(SendWrapper<Rc<RefCell<State>>>);

struct State {
    source: RangedFile,
    /// In the order of the file.
    windows: Vec<Window>,
    /// The library would make it a text, which passes for damage.
    failure: Option<Error>,
}

struct Window {
    chunk: Range<u64>,
    width: u64,
    /// Where the decoder has got to, and the bytes from there.
    start: u64,
    bytes: Bytes,
}

impl Window {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }

    fn move_to(&mut self, start: u64) {
        let is_ahead = (self.start..self.end()).contains(&start);
        self.bytes = if is_ahead { self.bytes.slice((start - self.start) as usize..) } else { Bytes::new() };
        self.start = start;
    }

    /// What it lacks of its width, and of the bytes before `needed`.
    fn lack(&self, needed: u64) -> Range<u64> {
        self.end()..(self.start + self.width).max(needed).min(self.chunk.end)
    }
}

impl Windows {
    /// They hold about `bytes` together.
    pub fn open<'a>(
        source: &RangedFile,
        chunks: impl Iterator<Item = &'a ColumnChunkMetaData>,
        bytes: u64,
    ) -> Result<Self> {
        let mut chunks: Vec<_> = chunks.map(|chunk| (chunk.byte_range(), chunk.data_page_offset() as u64)).collect();
        chunks.sort_unstable();
        let total = chunks.iter().map(|((_, length), _)| *length).fold(1, u64::saturating_add);
        let (mut windows, mut lacks) = (Vec::new(), Vec::new());
        for (place, ((start, length), dictionary_end)) in chunks.into_iter().enumerate() {
            let width = (length.saturating_mul(bytes) / total).max(LEAST_WIDTH);
            let window = Window { chunk: start..start + length, width, start, bytes: Bytes::new() };
            lacks.push((place, window.lack(dictionary_end)));
            windows.push(window);
        }
        let mut state = State { source: source.clone(), windows, failure: None };
        state.fetch(lacks)?;
        Ok(Self(SendWrapper::new(Rc::new(state.into()))))
    }

    /// Before any decoding, each begins with its chunk's dictionary.
    pub fn held(&self) -> (Vec<Range<u64>>, Vec<Bytes>) {
        self.0.borrow().windows.iter().map(|window| (window.start..window.end(), window.bytes.clone())).unzip()
    }

    /// The error behind one of the decoder's.
    pub fn blame(&self, cause: impl Display) -> Error {
        let state = self.0.borrow();
        state.failure.clone().unwrap_or_else(|| state.source.damaged(cause))
    }

    /// Gives less than `length` only at the end of a chunk.
    fn read(&self, start: u64, length: usize) -> io::Result<Bytes> {
        let state = &mut *self.0.borrow_mut();
        state.read(start, length as u64).map_err(|error| io::Error::other(state.failure.insert(error).clone()))
    }
}

impl State {
    fn read(&mut self, start: u64, length: u64) -> Result<Bytes> {
        let place = self.windows.partition_point(|window| window.chunk.start <= start).checked_sub(1);
        let place = place.filter(|&place| start <= self.windows[place].chunk.end);
        let place = place.ok_or_else(|| self.source.damaged("a page lies outside its column chunk"))?;
        let window = &mut self.windows[place];
        let end = start.saturating_add(length).min(window.chunk.end);
        window.move_to(start);
        if window.end() < end {
            // The columns advance together, so the others would soon need a round trip of their own.
            let windows = self.windows.iter().enumerate();
            let low = windows.filter(|(at, window)| *at == place || (window.bytes.len() as u64) < window.width / 2);
            self.fetch(low.map(|(at, window)| (at, window.lack(if at == place { end } else { 0 }))).collect())?;
        }
        let window = &mut self.windows[place];
        let bytes = window.bytes.slice(..(end - start) as usize);
        window.move_to(end);
        Ok(bytes)
    }

    fn fetch(&mut self, lacks: Vec<(usize, Range<u64>)>) -> Result<()> {
        let (places, ranges): (Vec<_>, Vec<_>) = lacks.into_iter().filter(|(_, lack)| !lack.is_empty()).unzip();
        for (place, more) in places.into_iter().zip(self.source.read(&ranges)?) {
            let bytes = &mut self.windows[place].bytes;
            *bytes = if bytes.is_empty() { more } else { [&bytes[..], &more].concat().into() };
        }
        Ok(())
    }
}

impl Length for Windows {
    fn len(&self) -> u64 {
        self.0.borrow().source.size
    }
}

impl ChunkReader for Windows {
    type T = Cursor;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Cursor> {
        Ok(Cursor { windows: self.clone(), position })
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        let bytes = Some(self.read(start, length)?).filter(|bytes| bytes.len() == length);
        bytes.ok_or_else(|| ParquetError::EOF("a page goes past its column chunk".into()))
    }
}

pub struct Cursor {
    windows: Windows,
    position: u64,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let bytes = self.windows.read(self.position, buffer.len())?;
        buffer[..bytes.len()].copy_from_slice(&bytes);
        self.position += bytes.len() as u64;
        Ok(bytes.len())
    }
}
