//! What ORC's footers say, and its reader keeps to itself or takes on trust.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use orc_rust::compression::{Compression, Decompressor};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{CalendarKind, CompressionKind, Footer, PostScript, StripeFooter, Type};
use orc_rust::reader::metadata::read_metadata;
use orc_rust::stripe::Stripe;
use prost::Message;

use crate::input::columnar::calendar::{Hybrid, is_utc};
use crate::input::ranges::Ranges;

/// A postscript and the byte that holds its length.
const TAIL_BYTES: u64 = 256;
const MAX_BLOCK_BYTES: u64 = 1 << 23;
const MAX_DEPTH: usize = 64;
const JAVA_WRITER: u32 = 0;
const CPP_WRITER: u32 = 1;

pub(super) struct Facts {
    /// The types that are not nested, in the order of the leaves.
    pub leaves: Vec<Type>,
    pub calendar: Option<Hybrid>,
    /// For each timestamp leaf, whether it may have negative fractions, as Arrow's C++ writer gives those before 1970.
    pub signed_fractions: Vec<bool>,
}

pub(super) fn read(ranges: &Ranges) -> Result<Facts> {
    let tail = ranges.read(ranges.size().saturating_sub(TAIL_BYTES)..ranges.size())?;
    let script = tail.split_last().and_then(|(length, rest)| rest.get(rest.len().checked_sub((*length).into())?..));
    let script = script.unwrap_or_default();
    let footer_end = ranges.size().saturating_sub(script.len() as u64 + 1);
    let script = PostScript::decode(script).ok().filter(|script| script.footer_length.is_some());
    let script = script.context("it is truncated, or still being written")?;
    ensure!(script.compression_block_size() <= MAX_BLOCK_BYTES, "it is damaged");
    let compression = compression(&script)?;
    let footer: Footer =
        decode(ranges.read(footer_end.saturating_sub(script.footer_length())..footer_end)?, compression)?;
    ensure!(footer.encryption.is_none(), "it has encrypted columns; decrypt it first");

    let root = footer.types.first().filter(|root| root.kind() == Kind::Struct).context("its rows have no columns")?;
    let (mut leaves, mut next) = (Vec::new(), 1);
    for (name, column) in root.field_names.iter().zip(&root.subtypes) {
        ensure!(*column == next, "it is damaged");
        gather_leaves(&footer.types, name, &mut next, 0, &mut leaves)?;
    }
    ensure!(root.field_names.len() == root.subtypes.len(), "it is damaged");

    let mut zone = None;
    if let Some(stripe) = footer.stripes.first() {
        let start = stripe.offset().saturating_add(stripe.index_length()).saturating_add(stripe.data_length());
        let bytes = ranges.read(start..start.saturating_add(stripe.footer_length()))?;
        zone = decode::<StripeFooter>(bytes, compression)?.writer_timezone;
    }
    if let Some(zone) = zone.as_deref().filter(|zone| !parses_as(Stripe::writer_tz, zone)) {
        bail!("its writer's time zone, {zone:.40}, has no IANA name; have its engine write it as Parquet");
    }
    // ORC's Java `WriterImpl` marks the hybrid calendar by default, though some engines hand it Gregorian days. Spark
    // does not.
    let may_be_hybrid = footer.writer() == JAVA_WRITER && footer.calendar() != CalendarKind::ProlepticGregorian;
    let is_certain = footer.metadata.iter().any(|item| item.name() == "org.apache.spark.version");
    let calendar = may_be_hybrid.then(|| Hybrid { is_certain, in_utc: zone.as_deref().is_none_or(is_utc) });
    let timestamps = footer.types.iter().enumerate();
    let timestamps = timestamps.filter(|(_, it)| matches!(it.kind(), Kind::Timestamp | Kind::TimestampInstant));
    let signed_fractions = timestamps.map(|(number, _)| {
        let bounds = footer.statistics.get(number).and_then(|it| it.timestamp_statistics.as_ref());
        footer.writer() == CPP_WRITER && bounds.is_none_or(|bounds| bounds.minimum_utc() < 0)
    });
    Ok(Facts { leaves, calendar, signed_fractions: signed_fractions.collect() })
}

/// Types are numbered depth first. The reader follows a damaged number round in circles.
fn gather_leaves(types: &[Type], column: &str, next: &mut u32, depth: usize, leaves: &mut Vec<Type>) -> Result<()> {
    ensure!(depth < MAX_DEPTH, "column {column} nests more than {MAX_DEPTH} deep");
    let this = types.get(*next as usize).context("it is damaged")?;
    *next += 1;
    match this.kind() {
        Kind::Union => {
            bail!("column {column} has a union, which Paimon has no type for; first make it a struct, or text")
        }
        Kind::Struct | Kind::List | Kind::Map => {}
        _ => leaves.push(this.clone()),
    }
    this.subtypes.iter().try_for_each(|child| {
        ensure!(child == next, "it is damaged");
        gather_leaves(types, column, next, depth + 1, leaves)
    })
}

fn decode<M: Message + Default>(packed: Bytes, compression: Option<Compression>) -> Result<M> {
    let mut bytes = Vec::new();
    Decompressor::new(packed, compression, Vec::new()).read_to_end(&mut bytes)?;
    M::decode(&bytes[..]).ok().context("it is damaged")
}

/// The reader makes this value only by reading a footer, so it is given one of no columns.
fn compression(script: &PostScript) -> Result<Option<Compression>> {
    if script.compression() == CompressionKind::None {
        return Ok(None);
    }
    let root = Type { kind: Some(Kind::Struct.into()), ..Type::default() };
    let footer = Footer { types: vec![root], ..Footer::default() }.encode_to_vec();
    // A block's header has its length, and a low bit for one that is stored as it is.
    let footer = [vec![(footer.len() as u8) << 1 | 1, 0, 0], footer].concat();
    let script = PostScript { footer_length: Some(footer.len() as u64), metadata_length: Some(0), ..script.clone() };
    let file = [footer, script.encode_to_vec(), vec![script.encoded_len() as u8]].concat();
    Ok(read_metadata(&mut Bytes::from(file))?.compression())
}

/// The reader does not export its type of time zones, and panics on a name that the type lacks.
fn parses_as<Zone: std::str::FromStr>(_: fn(&Stripe) -> Option<Zone>, name: &str) -> bool {
    name.parse::<Zone>().is_ok()
}
