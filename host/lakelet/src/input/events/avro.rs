//! Debezium's events in Avro: in a container file, or as Kafka's messages one after another.

use std::io::{BufRead, BufReader, Cursor};
use std::sync::Arc;

use anyhow::ensure;

use super::Events;
use super::connect::Restater;
use super::registry::{Registry, RegistryAddress};
use crate::input::columnar::Blocks;
use crate::input::error::{InputError, Result};
use crate::input::origin::Position;
use crate::input::source::{Stream, unreadable};

pub(in crate::input) struct Container {
    file: Arc<str>,
    blocks: Blocks,
    schema: Restater,
    block: Cursor<Vec<u8>>,
    left_in_block: u64,
    count: u64,
}

impl Container {
    pub fn open(file: Arc<str>, stream: Stream) -> Result<Self> {
        let opened = Blocks::open(stream).and_then(|blocks| Ok((Restater::new(blocks.schema()?)?, blocks)));
        let (schema, blocks) = opened.map_err(|error| InputError::unreadable(&file, Some("Avro"), error))?;
        Ok(Self { file, blocks, schema, block: Cursor::default(), left_in_block: 0, count: 0 })
    }

    fn read(&mut self) -> anyhow::Result<Option<(String, u64)>> {
        while self.left_in_block == 0 {
            ensure!(self.block.fill_buf()?.is_empty(), "it is damaged: a block holds more than its count of rows");
            let Some((rows, block)) = self.blocks.next_block()? else { return Ok(None) };
            (self.left_in_block, self.block) = (rows, Cursor::new(block));
        }
        (self.left_in_block, self.count) = (self.left_in_block - 1, self.count + 1);
        Ok(Some((self.schema.restate(&mut self.block)?, self.count)))
    }
}

impl Events for Container {
    fn next_event(&mut self) -> Result<Option<(String, u64)>> {
        self.read().map_err(|error| InputError::unreadable(&self.file, Some("Avro"), error))
    }
}

pub(in crate::input) struct Messages {
    file: Arc<str>,
    stream: BufReader<Stream>,
    registry: Registry,
    count: u64,
}

impl Messages {
    pub fn open(file: Arc<str>, stream: Stream, registry: Option<&RegistryAddress>) -> Result<Self> {
        let registry = Registry::new(registry).map_err(|error| InputError::refused(&file, &error))?;
        Ok(Self { file, stream: BufReader::new(stream), registry, count: 0 })
    }
}

impl Events for Messages {
    fn next_event(&mut self) -> Result<Option<(String, u64)>> {
        // Kafka's tools end each message with a line break, and a tombstone has nothing else.
        loop {
            match self.stream.fill_buf().map_err(|error| unreadable(&self.file, &error))? {
                [] => return Ok(None),
                [b'\n', ..] => self.stream.consume(1),
                _ => break,
            }
        }
        self.count += 1;
        let position = Position { line: Some(("message", self.count)), row: None };
        let event = self.registry.restate(&mut self.stream);
        Ok(Some((event.map_err(|error| InputError::refused_at(&self.file, position, &error))?, self.count)))
    }
}
