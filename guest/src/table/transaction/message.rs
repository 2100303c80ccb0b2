//! Commit messages: a prepared transaction, in pieces that may be joined end to end.
//!
//! A piece is `LKLM`, a version and the body's length, the body in postcard, and a
//! CRC-32 of all that. The three numbers are little-endian and 32 bits wide.
//! The body is a `Piece`, and from version 2 on the transaction's `Gaps` after it. Version 3 is laid out likewise,
//! and is that of a transaction which retracts, since an older lakelet would add its rows.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Gaps, Header, Transaction};
use crate::base::env::Id;
use crate::base::error::{Error, Result};
use crate::base::limits::MAX_MESSAGE_PIECE_BYTES;
use crate::format::manifest::Entry;
use crate::table::Fingerprint;

const MAGIC: &[u8; 4] = b"LKLM";
const VERSION: u32 = 2;
const RETRACTING_VERSION: u32 = 3;
const HEAD_BYTES: usize = 12;

/// Room in a piece for all but its entries and gaps.
const OVERHEAD_BYTES: usize = 256;

#[derive(Serialize, Deserialize)]
struct Piece<'a> {
    table: Fingerprint,
    header: Header,
    index: u32,
    count: u32,
    is_changelog: bool,
    entries: Cow<'a, [Entry]>,
    #[serde(skip)]
    retracts: bool,
}

pub fn encode(table: Fingerprint, transaction: &Transaction) -> Result<Vec<Vec<u8>>> {
    encode_within(table, transaction, MAX_MESSAGE_PIECE_BYTES)
}

fn encode_within(table: Fingerprint, transaction: &Transaction, limit: usize) -> Result<Vec<Vec<u8>>> {
    let gaps = postcard::to_stdvec(&transaction.gaps).map_err(Error::internal)?;
    let limit = limit.saturating_sub(gaps.len());
    let data = split(&transaction.entries, limit)?.into_iter().map(|entries| (false, entries));
    let changelog = split(&transaction.changelog, limit)?.into_iter().filter(|entries| !entries.is_empty());
    let groups: Vec<_> = data.chain(changelog.map(|entries| (true, entries))).collect();
    let count = groups.len() as u32;
    let Transaction { header, retracts, .. } = *transaction;
    let version = if retracts { RETRACTING_VERSION } else { VERSION };
    let frame = |(index, (is_changelog, entries)): (u32, (bool, &[Entry]))| {
        let piece = Piece { table, header, index, count, is_changelog, entries: entries.into(), retracts };
        let body = [&postcard::to_stdvec(&piece).map_err(Error::internal)?[..], &gaps].concat();
        let mut frame = [MAGIC, &version.to_le_bytes(), &(body.len() as u32).to_le_bytes(), &body[..]].concat();
        frame.extend(crc32fast::hash(&frame).to_le_bytes());
        Ok(frame)
    };
    (0..).zip(groups).map(frame).collect()
}

/// At least one group.
fn split(entries: &[Entry], limit: usize) -> Result<Vec<&[Entry]>> {
    let (mut groups, mut start, mut bytes) = (Vec::new(), 0, OVERHEAD_BYTES);
    for (place, entry) in entries.iter().enumerate() {
        let size = postcard::to_stdvec(entry).map_err(Error::internal)?.len();
        if size + OVERHEAD_BYTES > limit {
            return Err(Error::invalid(format!("one file's keys and statistics pass a message's {limit} bytes")));
        }
        if bytes + size > limit {
            groups.push(&entries[start..place]);
            (start, bytes) = (place, OVERHEAD_BYTES);
        }
        bytes += size;
    }
    groups.push(&entries[start..]);
    Ok(groups)
}

/// Whether these are the first bytes of a message. The version's zeros tell it from text.
pub fn begins(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC) && bytes.get(MAGIC.len()..HEAD_BYTES).is_some_and(|numbers| numbers.contains(&0))
}

/// Each transaction once, in the order of its first piece.
pub fn decode(table: Fingerprint, messages: &[Vec<u8>]) -> Result<Vec<Transaction>> {
    let mut pieces = Vec::new();
    for (place, message) in messages.iter().enumerate() {
        let in_message = |mut error: Error| {
            let number = (place + 1).to_string();
            error.message = format!("message {number} {}", error.message);
            error.with_detail("message-number", &number)
        };
        pieces.extend(pieces_of(message, table).map_err(in_message)?);
    }
    join_all(pieces)
}

/// Like `decode`, for the one message in a file. Any fault is that of the file, and the error names it.
pub fn decode_file(table: Fingerprint, name: &str, bytes: &[u8]) -> Result<Vec<Transaction>> {
    let pieces = pieces_of(bytes, table).map_err(|error| Error::invalid(format!("{name} {}", error.message)))?;
    join_all(pieces).map_err(|error| Error::invalid(format!("{name}: {}", error.message)))
}

/// An error's message lacks its subject, which the caller supplies.
fn pieces_of(mut message: &[u8], table: Fingerprint) -> Result<Vec<(Piece<'static>, Gaps)>> {
    let mut pieces = vec![take_piece(&mut message, table)?];
    while !message.is_empty() {
        pieces.push(take_piece(&mut message, table)?);
    }
    Ok(pieces)
}

fn join_all(pieces: Vec<(Piece, Gaps)>) -> Result<Vec<Transaction>> {
    let (mut order, mut by_transaction) = (Vec::new(), BTreeMap::<Id, BTreeMap<u32, _>>::new());
    for (piece, gaps) in pieces {
        let siblings = by_transaction.entry(piece.header.id).or_default();
        if siblings.is_empty() {
            order.push(piece.header.id);
        }
        siblings.insert(piece.index, (piece, gaps));
    }
    order.into_iter().filter_map(|id| by_transaction.remove(&id)).map(join).collect()
}

fn take_piece(rest: &mut &[u8], table: Fingerprint) -> Result<(Piece<'static>, Gaps)> {
    let damaged = |cause: &str| Error::invalid(format!("is damaged: {cause}"));
    if !rest.starts_with(MAGIC) {
        return Err(Error::invalid("is not a commit message, or is damaged"));
    }
    let number = |at: usize| {
        let bytes = rest.get(at..).and_then(<[u8]>::first_chunk);
        bytes.map(|bytes| u32::from_le_bytes(*bytes)).ok_or_else(|| damaged("it is cut short"))
    };
    let end = HEAD_BYTES + (number(8)? as usize).min(MAX_MESSAGE_PIECE_BYTES);
    if number(end)? != crc32fast::hash(&rest[..end]) {
        return Err(damaged("its checksum is wrong"));
    }
    let version = number(4)?;
    if !(1..=RETRACTING_VERSION).contains(&version) {
        return Err(Error::unsupported(format!("has version {version}, which needs a newer lakelet")));
    }
    let unreadable = |cause: postcard::Error| damaged(&cause.to_string());
    let (piece, after): (Piece, _) = postcard::take_from_bytes(&rest[HEAD_BYTES..end]).map_err(unreadable)?;
    let gaps = if version == 1 { Gaps::default() } else { postcard::from_bytes(after).map_err(unreadable)? };
    if piece.table != table {
        return Err(Error::invalid("was prepared for another table or branch"));
    }
    // An abort deletes by these names.
    let is_own = |entry: &Entry| {
        !entry.deletes && !entry.file.name.contains('/') && Id::within(&entry.file.name) == Some(piece.header.id)
    };
    if !piece.entries.iter().all(is_own) {
        return Err(damaged("it names a file of another transaction"));
    }
    *rest = &rest[end + size_of::<u32>()..];
    Ok((Piece { retracts: version == RETRACTING_VERSION, ..piece }, gaps))
}

fn join(pieces: BTreeMap<u32, (Piece, Gaps)>) -> Result<Transaction> {
    let (first, gaps) = pieces.values().next().ok_or_else(|| Error::internal("no piece"))?;
    let (header, count) = (first.header, first.count);
    if !pieces.keys().copied().eq(0..count) {
        let given = pieces.len();
        return Err(Error::invalid(format!("transaction {} has {count} pieces, and {given} were given", header.id)));
    }
    let mut joined = Transaction { gaps: gaps.clone(), retracts: first.retracts, ..Transaction::empty(header) };
    for (piece, _) in pieces.into_values() {
        if piece.is_changelog { &mut joined.changelog } else { &mut joined.entries }.extend(piece.entries.into_owned());
    }
    Ok(joined)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::format::manifest::DataFile;
    use crate::format::stats::Stats;
    use crate::table::transaction::{Base, Gap, Profile};

    const TABLE: Fingerprint = (1, 2);
    const GOLDEN: &[u8] = include_bytes!("../../../golden/message-2.bin");

    fn transaction(files: usize) -> Transaction {
        let id = Id::parse("01234567-89ab-8def-a123-456789abcdef").unwrap();
        let stats = |tag| Stats { min_values: vec![tag], max_values: vec![tag, 1], null_counts: vec![Some(3), None] };
        let file = |place| DataFile {
            name: format!("data-{id}-{place}.parquet"),
            size: 1000,
            rows: 10,
            min_key: vec![4],
            max_key: vec![5],
            key_stats: stats(6),
            value_stats: stats(7),
            min_sequence: 8,
            max_sequence: 9,
            schema_id: 1,
            level: 2,
            extra_files: vec!["extra".into()],
            creation_time: Some(11),
            deleted_rows: Some(12),
            embedded_index: Some(vec![13]),
            source: Some(0),
            value_stats_columns: Some(vec!["v".into()]),
            external_path: None,
            first_row_id: Some(14),
            write_columns: Some(vec!["w".into()]),
            write_column_sequences: Some(vec![15]),
        };
        let entry =
            |place| Entry { deletes: false, partition: vec![16], bucket: 3, total_buckets: 4, file: file(place) };
        let profile = Profile { convert: 17, encode: 18, storage: 19 };
        Transaction {
            header: Header { id, base: Base { id: 20, checksum: 23 }, expires_millis: 21, rows: 22, profile },
            entries: (0..files).map(entry).collect(),
            changelog: (2..files).map(entry).collect(),
            retracts: false,
            gaps: Gaps {
                is_blank: false,
                are_meant: true,
                fields: vec![Gap { field_id: 24, row: Some(25), hits_own_rows: true, is_sparse: true }],
            },
        }
    }

    #[test]
    fn version_1_stays_readable() {
        let message = include_bytes!("../../../golden/message-1.bin").to_vec();
        assert_eq!(decode(TABLE, &[message]).unwrap(), [Transaction { gaps: Gaps::default(), ..transaction(2) }]);
    }

    #[test]
    fn version_2_stays_readable() {
        assert_eq!(encode(TABLE, &transaction(2)).unwrap(), [GOLDEN]);
        assert_eq!(decode(TABLE, &[GOLDEN.to_vec()]).unwrap(), [transaction(2)]);
    }

    #[test]
    fn version_3_stays_readable() {
        let message = include_bytes!("../../../golden/message-3.bin").to_vec();
        let retracting = Transaction { retracts: true, ..transaction(2) };
        assert_eq!(encode(TABLE, &retracting).unwrap(), std::slice::from_ref(&message));
        assert_eq!(decode(TABLE, &[message]).unwrap(), [retracting]);
    }

    #[test]
    fn pieces_join_in_any_order_and_count_once() {
        let mut pieces = encode_within(TABLE, &transaction(20), 600).unwrap();
        assert!(pieces.len() > 5 && pieces.iter().all(|piece| piece.len() <= 600));
        pieces.reverse();
        assert_eq!(decode(TABLE, &[pieces.concat(), pieces[1].clone()]).unwrap(), [transaction(20)]);
        assert!(decode(TABLE, &pieces[1..]).unwrap_err().message.contains("pieces"));
    }

    #[test]
    fn a_fault_in_a_file_names_the_file() {
        assert_eq!(decode_file(TABLE, "a.msg", GOLDEN).unwrap(), [transaction(2)]);
        let foreign = decode_file((1, 3), "a.msg", GOLDEN).unwrap_err();
        assert_eq!(foreign.message, "a.msg was prepared for another table or branch");
        let first_piece = encode_within(TABLE, &transaction(20), 600).unwrap().remove(0);
        assert!(decode_file(TABLE, "a.msg", &first_piece).unwrap_err().message.starts_with("a.msg: transaction "));
    }

    #[test]
    fn damaged_and_foreign_messages_are_refused() {
        assert_eq!(
            decode((1, 3), &[GOLDEN.to_vec()]).unwrap_err().message,
            "message 1 was prepared for another table or branch"
        );
        for place in 0..GOLDEN.len() {
            let mut flipped = GOLDEN.to_vec();
            flipped[place] ^= 0x10;
            for message in [flipped, GOLDEN[..place].to_vec()] {
                assert!(decode(TABLE, &[message]).unwrap_err().message.contains("damaged"));
            }
        }
    }
}
