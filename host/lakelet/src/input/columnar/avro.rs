//! Avro's container files.
//!
//! Arrow decodes the records. The blocks are read here, since Arrow's own reader takes a file
//! that is cut within a block as whole, and never ends on a block whose count is too low.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::iter;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::RecordBatch;
use arrow_avro::reader::{self, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use arrow_schema::DataType;
use flate2::Crc;
use flate2::read::DeflateDecoder;

use super::calendar::Hybrid;
use super::{Decoder, leaves};
use crate::input::BATCH_BYTES;
use crate::input::source::Stream;

const MAX_BLOCK_BYTES: u64 = 1 << 30;
const ROWS_AT_ONCE: usize = 16_384;

pub(super) fn open(stream: Stream) -> Result<Decoder> {
    let blocks = Blocks::open(stream)?;
    let calendar = Hybrid::of_spark(|key: &str| blocks.text(key), false);
    let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    schemas.set(Fingerprint::Id(0), AvroSchema::new(blocks.schema()?.to_owned()))?;
    let builder = ReaderBuilder::new().with_writer_schema_store(schemas).with_batch_size(ROWS_AT_ONCE);
    let records = builder.with_decoder_mode(DecoderMode::UnframedDatum).build_decoder()?;
    let schema = records.schema();
    let mut file = File { blocks, records, block: Vec::new(), position: 0, rows_left: 0 };
    let decoder =
        Decoder { schema, rows: None, batches: Box::new(iter::from_fn(move || file.next_batch().transpose())) };

    Ok(leaves::restate(decoder, |leaf| {
        let is_local = matches!(leaf.data_type(), DataType::Timestamp(_, None));
        // Arrow leaves this key on the logical types that it does not turn into types of its own.
        let leaf = match leaf.metadata().get("logicalType").cloned() {
            Some(name) if name == "uuid" => leaves::extended(leaf, "arrow.uuid"),
            Some(name) => leaves::extended(leaf, &format!("avro.{name}")),
            None => leaf,
        };
        (leaf, calendar.filter(|_| !is_local))
    }))
}

#[derive(Clone, Copy)]
enum Codec {
    None,
    Deflate,
    Snappy,
    Zstd,
}

pub(in crate::input) struct Blocks {
    stream: BufReader<Stream>,
    metadata: HashMap<Vec<u8>, Vec<u8>>,
    codec: Codec,
    /// Follows each block.
    sync: [u8; 16],
}

struct File {
    blocks: Blocks,
    records: reader::Decoder,
    block: Vec<u8>,
    position: usize,
    rows_left: u64,
}

impl File {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut bytes = 0;
        while bytes < BATCH_BYTES / 2 && !self.records.batch_is_full() {
            if self.rows_left > 0 {
                let length = self.records.decode(&self.block[self.position..]);
                let length = length.map_err(|error| anyhow!("a row is damaged ({error})"))?;
                (self.position, self.rows_left, bytes) = (self.position + length, self.rows_left - 1, bytes + length);
                continue;
            }
            ensure!(self.position == self.block.len(), "it is damaged: a block holds more than its count of rows");
            let Some((rows, block)) = self.blocks.next_block()? else { break };
            (self.block, self.position, self.rows_left) = (block, 0, rows);
        }
        Ok(self.records.flush()?)
    }
}

impl Blocks {
    pub fn open(stream: Stream) -> Result<Self> {
        let mut stream = BufReader::new(stream);
        let header = ReaderBuilder::new().build(&mut stream)?.avro_header().clone();
        let codec = match &*String::from_utf8_lossy(header.get("avro.codec").unwrap_or(b"null")) {
            "null" => Codec::None,
            "deflate" => Codec::Deflate,
            "snappy" => Codec::Snappy,
            "zstandard" => Codec::Zstd,
            other => bail!("its codec is {other:.20}; write it with deflate, snappy or zstandard"),
        };
        let metadata = header.metadata().map(|(key, value)| (key.to_vec(), value.to_vec())).collect();
        Ok(Self { stream, metadata, codec, sync: header.sync() })
    }

    pub fn schema(&self) -> Result<&str> {
        self.text("avro.schema").context("it has no schema")
    }

    fn text(&self, key: &str) -> Option<&str> {
        str::from_utf8(self.metadata.get(key.as_bytes())?).ok()
    }

    /// Its count of records, and their bytes.
    pub fn next_block(&mut self) -> Result<Option<(u64, Vec<u8>)>> {
        if self.stream.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let (rows, length) = (self.read_count()?, self.read_count()?);
        let (packed, mut sync) = (read_whole(self.stream.by_ref().take(length))?, [0; 16]);
        self.stream.read_exact(&mut sync)?;
        ensure!(sync == self.sync, "it is damaged, or is several files joined: a block lacks its end marker");
        Ok(Some((rows, self.codec.unpack(packed)?)))
    }

    /// A zigzag number that may not be negative.
    fn read_count(&mut self) -> Result<u64> {
        let (mut number, mut byte) = (0, [0]);
        for shift in (0..u64::BITS).step_by(7) {
            self.stream.read_exact(&mut byte)?;
            number |= u64::from(byte[0] & 0x7F) << shift;
            if byte[0] < 0x80 {
                break;
            }
        }
        ensure!(byte[0] < 0x80 && number % 2 == 0, "it is damaged, or is several files joined: a block has no count");
        Ok(number / 2)
    }
}

impl Codec {
    fn unpack(self, packed: Vec<u8>) -> Result<Vec<u8>> {
        match self {
            Self::None => Ok(packed),
            Self::Deflate => read_whole(DeflateDecoder::new(&packed[..])),
            Self::Zstd => read_whole(zstd::Decoder::with_buffer(&packed[..])?),
            Self::Snappy => {
                let (packed, checksum) = packed.split_last_chunk().context("it is damaged")?;
                ensure!(snap::raw::decompress_len(packed)? as u64 <= MAX_BLOCK_BYTES, too_large());
                let (block, mut crc) = (snap::raw::Decoder::new().decompress_vec(packed)?, Crc::new());
                crc.update(&block);
                ensure!(
                    crc.sum() == u32::from_be_bytes(*checksum),
                    "it is damaged: a block does not match its checksum"
                );
                Ok(block)
            }
        }
    }
}

fn read_whole(block: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ensure!(block.take(MAX_BLOCK_BYTES + 1).read_to_end(&mut bytes)? as u64 <= MAX_BLOCK_BYTES, too_large());
    Ok(bytes)
}

fn too_large() -> anyhow::Error {
    anyhow!("a block has more than {} GiB; write it with a smaller sync interval", MAX_BLOCK_BYTES >> 30)
}
